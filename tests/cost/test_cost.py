"""Counts that were worked out by hand from the hardware's rules, and the bounds that go with them."""

import json
from random import Random

import pytest

import gpurepair
from gpurepair.cli import main
from gpurepair.compat.racuda import parse_parameters

REQUESTS = {
    # A body, with its sectors and its conflicts for one warp.
    "F[t] = 0;": (4, 0),
    "F[t + 1] = 0;": (5, 0),
    "F[8 * t] = 0;": (32, 0),
    "F[0] = F[t / 16];": (2, 0),
    "((float4 *)F)[t] = ((float4 *)F)[t + 32];": (32, 0),
    "((Triple *)F)[t] = Triple{x, x, x};": (36, 0),
    "if (t < 9) atomicAdd(&F[t], 1);": (2, 0),
    "S[2 * t] = 0;": (0, 1),
    "S[32 * t] = 0;": (0, 31),
    "S[33 * t] = 0;": (0, 0),
    "x = S[t % 2 * 32];": (0, 1),
    "((char *)S)[t] = 0;": (0, 0),
    "((double *)S)[t] = 0;": (0, 0),
    "((double *)S)[2 * t] = 0;": (0, 2),
    "((float4 *)S)[2 * t] = float4{x, x, x, x};": (0, 4),
    "if (t % 16 == 0) ((double *)S)[t] = 0;": (0, 0),
    "if (t % 16 == 0) x = ((double *)S)[t];": (0, 1),
}
LOOPS = {
    # A loop around an access of one sector, with the bound on a warp's sectors.
    "for (int i = 0; i < n; i++)": "max(0, n)",
    "for (int i = n; i >= 0; i -= 4)": "max(0, n/4 + 1)",
    "for (unsigned i = u; i > 0; i--)": "u",
    "for (int i = 0; i < n; i++) for (int j = 0; j < 3; j++)": "3*max(0, n)",
    "for (int i = 1; i < n; i *= 2)": "log2(n)",
    "for (unsigned i = 2; i < u; i <<= 1)": "log2((u + 1)/2)",
    "for (int i = n; i > 0; i /= 2)": "log2(n + 1)",
    "for (unsigned i = u; i; i >>= 2)": "log4(u + 1)",
    "for (int i = 0; i < 8; i++) for (int j = 0; j < i; j++)": "28",
    "for (int i = t; i < min(t + 3, n); i++)": "3",
    "for (int i = 0; i < n && D[i]; i++) if (0)": "max(0, n)",
    "if (n > 3) { F[1] = F[2]; } else for (int i = 0; i < 5; i++)": "5",
    "if (int m = D[0]; m < 10) for (int i = 0; i < m; i++)": "10",
}
TRANSPOSE = """\
__global__ void transpose(const float *in, float *out, int n) {
  __shared__ float tile[32][32];
  int x = threadIdx.x, y = threadIdx.y;
  tile[y][x] = in[y * n + x];
  __syncthreads();
  out[x * n + y] = tile[x][y];
}
"""


def kernels_of(bodies):
    heading = "(float *F, int *D, int n, unsigned u, float x) {\n__shared__ __align__(16) float S[1100];\n"
    texts = (f"__global__ void k{n}{heading}int t = threadIdx.x;\n{body}\n}}\n" for n, body in enumerate(bodies))
    return "struct Triple { float a, b, c; };\n" + "".join(texts)


@pytest.mark.parametrize("evaluate", [True, False])
def test_requests_follow_the_hardwares_rules(evaluate):
    costs = gpurepair.cost(source=kernels_of(REQUESTS), block_dim=32, grid_dim=3, evaluate=evaluate, as_written=True)
    found = {body: (k.warp["global"], k.warp["shared"]) for body, k in zip(REQUESTS, costs.kernels, strict=True)}
    assert found == REQUESTS
    assert [k.total["global"] for k in costs.kernels] == [3 * sectors for sectors, _ in REQUESTS.values()]


def test_loops_are_bounded_by_formulas():
    costs = gpurepair.cost(
        source=kernels_of(f"{head} F[0] = 0;" for head in LOOPS), block_dim=32, grid_dim=1, as_written=True
    )
    assert {head: str(k.warp["global"]) for head, k in zip(LOOPS, costs.kernels, strict=True)} == LOOPS
    assert costs["k4"].warp["global"].at({"n": 1000}) == 10


def test_a_loop_without_a_bound_is_named_and_spoils_only_its_own_metrics():
    bodies = ["S[2 * t] = 0;\nwhile (D[t]) F[t]++;", "for (int i = 0; i < 9; i += n) F[i] = 0;"]
    costs = gpurepair.cost(source=kernels_of(bodies), block_dim=32)
    by_data, by_step = costs.kernels
    assert dict(by_data.warp) == {"global": None, "shared": 1, "divwarps": 31, "steps": None}
    assert [(position.line, "data" in reason) for position, reason in by_data.unbounded] == [(6, True)]
    assert by_step.total["global"] is None
    assert costs.exit_code == gpurepair.ExitCode.NOT_ALL_VERIFIED


def test_a_run_that_does_not_finish_says_so():
    given = {"source": kernels_of(["while (D[t]) F[t]++;"]), "block_dim": 32, "arrays": {"D": 1}, "max_iterations": 9}
    costs, traced = gpurepair.cost(**given, evaluate=True), gpurepair.accesses(**given, trace=True)
    assert "has not ended" in costs["k0"].unbounded[0].reason
    assert "has not ended" in traced["k0"].trace.interruptions[0]
    assert costs.exit_code == traced.exit_code == gpurepair.ExitCode.NOT_ALL_VERIFIED


def test_wide_reads_may_conflict_only_if_scattered_lanes_can_be_left():
    bodies = [f"if ({test}) x = ((double *)S)[t];" for test in ("t < n", "D[t]")]
    assert [
        k.warp["shared"] for k in gpurepair.cost(source=kernels_of(bodies), block_dim=32, as_written=True).kernels
    ] == [0, 1]


def test_a_grid_stride_loop_splits_a_warp_once():
    body = "for (int i = blockIdx.x * blockDim.x + t; i < n; i += blockDim.x * gridDim.x) F[i] = 0;"
    (kernel,) = gpurepair.cost(source=kernels_of([body]), block_dim=128).kernels
    assert kernel.warp["divwarps"] == 1
    assert kernel.total["global"].at({"n": 4096, "gridDim.x": 4}) == 4096 // 8


@pytest.mark.parametrize(("evaluate", "conflicts"), [(True, 32 * 31), (False, 31)])
def test_the_worst_lines_have_causes_and_the_advice_holds(evaluate, conflicts):
    given = {"block_dim": (32, 32), "grid_dim": 1, "args": {"n": 64}, "evaluate": evaluate}
    kernel = gpurepair.cost(source=TRANSPOSE, **given)["transpose"]
    assert [(spot.position.line, spot.cause) for spot in kernel.hotspots] == [
        (6, "out: stride of 256 bytes: 32 sectors where 4 would do"),
        (6, "tile: stride of 32 words: 32-way conflict"),
    ]
    assert kernel.advice == (("tile", "declare it as tile[32][33]", conflicts, 0),)
    assert gpurepair.cost(source=TRANSPOSE.replace("[32][32]", "[32][33]"), **given)["transpose"].total["shared"] == 0


def test_opencl_is_counted_alike():
    text = "kernel void k(global int *A) { local int S[99]; S[2 * get_local_id(0)] = A[get_global_id(0)]; }"
    total = gpurepair.cost(source=text, language="opencl", block_dim=40, grid_dim=1, evaluate=True)["k"].total
    assert (total["global"], total["shared"]) == (5, 1)


def test_racudas_flags_and_parameter_file(tmp_path, capsys):
    kernel, parameters = tmp_path / "k.cu", tmp_path / "parameters"
    kernel.write_text(
        "__global__ void k(int *A, int n) { for (int i = 0; i < n; i++) if (threadIdx.x > 39) A[A[i]]++; }"
    )
    lines = ("\ufeffblockDim 64 1 1", "", "initThread 32 0 0  # the second warp", "valOfInt n 3", "arrInt A 9 9 9")
    parameters.write_bytes("\r\n".join(lines).encode())
    flags = ["cost", "-metric", "global", "-param-file", str(parameters), str(kernel)]
    assert main(flags) == 0
    assert capsys.readouterr().out.endswith("Bound: 3*max(0, n)\nDegree: 1\n")
    assert main([*flags, "-eval", "--json"]) == 0
    out, err = capsys.readouterr()
    assert "Evaluation cost: 9" in err
    assert json.loads(out)["kernels"][0]["total"]["divwarps"] == 3


def test_a_damaged_parameter_file_is_read_or_refused_with_its_line():
    words = "gridDim blockIdx warpSize numSharedBanks valOfInt valOfChar arrFloat arrConstFloat valOfString version"
    values = ["0", "1", "32", "-4", "1e999", "9" * 5000, "#1", "#", "x", "\u0663", "\0", "1.", "\n"]
    random, refused = Random(0), 0
    for _ in range(3000):
        try:
            parse_parameters(
                " ".join([random.choice(words.split()), *random.choices(values, k=random.randrange(4))]), "p"
            )
        except gpurepair.UsageError as error:
            assert str(error).startswith(("p:1: ", "p:2: ", "p:3: "))
            refused += 1
    assert 0 < refused < 3000


def test_a_repair_says_how_often_a_barrier_in_a_loop_runs():
    text = """__global__ void k(int *A, int n) {
  for (int s = n; s > 0; s /= 2) {
    int next = A[threadIdx.x + 1];
    __syncthreads();
    A[threadIdx.x] = next + s;
  }
}"""
    assert [change.executions for change in gpurepair.repair(source=text, block_dim=64, grid_dim=1).changes] == [
        "log2(n + 1)"
    ]
