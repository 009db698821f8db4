"""Repairs from source to source, through the real front end and verifier."""

import runpy
from pathlib import Path
from textwrap import dedent, indent

import pytest

import gpurepair
from gpurepair.errors import ExitCode, TimeLimitError
from gpurepair.repairer.oracle import PlacementOracle
from gpurepair.results import Verdict

HEAD = "__global__ void k(int* a, int* b, int n) {\n  __shared__ int s[128];\n  const int t = threadIdx.x;\n"
OPENCL = "__kernel void k(__global int* a, __local int* s) {\n  const int t = get_local_id(0);\n"
SYNC = "__syncthreads();"


def kernel(body, head=HEAD):
    return head + indent(dedent(body).strip("\n"), "  ") + "\n}\n"


def repair(source, block=64, grid=1, **keywords):
    language = keywords.pop("language", "opencl" if "__kernel" in source else "cuda")
    return gpurepair.repair(source=source, language=language, block_dim=block, grid_dim=grid, **keywords)


def check_edits(marked, **keywords):
    """Lines that start with `+` are those that the repair must add, and with `-` those that it must take away."""

    def keeping(sign, other):
        lines = (line for line in marked.splitlines(keepends=True) if not line.lstrip().startswith(other))
        return "".join(line.replace(sign, "", 1) if line.lstrip().startswith(sign) else line for line in lines)

    result = repair(keeping("-", "+"), **keywords)
    assert result.exit_code == ExitCode.SUCCESS, [kernel.reason for kernel in result.kernels]
    assert (result.fixed_source or keeping("-", "+")) == keeping("+", "-")
    return result


def test_barrier_goes_before_the_later_access():
    result = check_edits(kernel(f"int next = a[t + 1];\n+{SYNC}\na[t] = next;"), block=32)
    (change,) = result.changes
    assert (change.action, change.barrier, change.position.line, change.executions) == ("insert", "block", 5, 1)
    assert change.summary == f"Add a barrier at location {Path('kernel.cu').absolute()} 5."
    assert result.verdict == Verdict.REPAIRED
    assert result.defects[0].confirmed
    assert "need [" in result.logs["clauses"] and "weight: 1\n" in result.logs["metrics"]


WEIGHED = {
    "one barrier for two races": "int x = a[t + 1];\nint y = b[t + 1];\na[t] = y;\nb[t] = x;",
    "outside the loop": "int x = a[t + 1];\nfor (int i = 0; i < n; i++) {\n  a[t] = x + i;\n}",
    "both ways round a loop": "for (int i = 0; i < n; i++) {\n  int x = a[t + 1];\n  a[t] = x;\n}",
    "a split statement": "a[t] = a[t + 1];\nb[t] = a[t + 2];",
}


@pytest.mark.parametrize("body", WEIGHED.values(), ids=WEIGHED)
def test_no_lighter_repair_exists(body):
    lighter_repair = runpy.run_path(Path(__file__).parents[2] / "benchmarks/least_weight.py")["lighter_repair"]
    weight, tried, lighter = lighter_repair(repair(kernel(body), search="maxsat"))
    assert weight and tried and lighter is None


def test_brute_force_finds_a_lighter_repair_where_there_is_one():
    lighter_repair = runpy.run_path(Path(__file__).parents[2] / "benchmarks/least_weight.py")["lighter_repair"]
    result = repair(kernel(f"int x = a[t + 1];\n{SYNC}\n{SYNC}\na[t] = x;"), inspect=False)
    assert not result.changes
    assert lighter_repair(result)[2] is not None


@pytest.mark.parametrize("keywords", [{}, {"search": "maxsat"}, {"use_axioms": True}])
def test_one_barrier_in_a_loop_serves_in_place_of_two(keywords):
    body = f"""
        s[t] = a[t];
        for (int d = 64; d > 0; d /= 2) {{
          +{SYNC}
          if (t < d) s[t] += s[t + d];
        }}
        if (t == 0) b[0] = s[0];"""
    check_edits(kernel(body), block=128, **keywords)


def test_plain_sat_also_repairs():
    assert repair(kernel(WEIGHED["one barrier for two races"]), search="sat").verdict == Verdict.REPAIRED


def test_update_in_a_branch_is_split_and_lifted():
    body = f"""
        -if (t > 0) a[t] += a[t - 1];
        +int value = 0;
        +if (t > 0) {{
          +value = a[t - 1];
        +}}
        +{SYNC}
        +if (t > 0) {{
          +a[t] += value;
        +}}"""
    assert [change.action for change in check_edits(kernel(body)).changes] == ["restructure"]


def test_warp_barrier_is_used_within_one_warp_of_many():
    check_edits(kernel("if (t < 32) {\n  int x = a[t + 1];\n  +__syncwarp();\n  a[t] = x;\n}"))


def test_hip_gets_no_warp_barrier():
    result = repair("#include <hip/hip_runtime.h>\n" + kernel("s[t] = 1 + t;\na[t] = s[t ^ 1];"), language="hip")
    assert [change.barrier for change in result.changes] == ["block"]


def test_early_return_becomes_a_guard():
    body = f"""
        -if (t >= n) return;
        -s[t] = a[t];
        +if (t < n) {{
          +s[t] = a[t];
        +}}
        {SYNC}
        +if (t >= n) return;
        a[t] = s[t / 2];"""
    check_edits(kernel(body))


@pytest.mark.parametrize(
    "body",
    [
        f"if (t >= n) return; else {{ s[t] = a[t]; {SYNC} a[t] = s[0]; }}",
        f"if (t >= n) return;\nfor (int i = 0; i < n; i++) {{ s[t] = a[i]; {SYNC} b[t] += s[0]; }}",
    ],
)
def test_threads_that_leave_early_are_kept_until_the_last_barrier(body):
    result = repair(kernel(body))
    assert result.verdict == Verdict.REPAIRED
    assert result.fixed_source.rindex(SYNC) < result.fixed_source.index("return")


def test_barriers_in_both_arms_become_one():
    result = repair(kernel(f"if (t < 9) {{ s[t] = 1; {SYNC} a[t] = s[63]; }} else {{ s[t] = 2; {SYNC} a[t] = s[0]; }}"))
    first, second = result.fixed_source.split(SYNC)
    assert "s[t] = 1" in first and "s[t] = 2" in first and "a[t]" not in first and second.count("a[t]") == 2


def test_loop_that_threads_leave_at_different_times_is_levelled():
    body = "for (int i = t; i < n; i += blockDim.x) {\n  s[t] = a[i];\n  b[i] = s[0];\n}"
    result = repair(kernel(body), requires="n < 100000")
    assert result.verdict == Verdict.REPAIRED
    assert "for (int base = 0; base < n; base += blockDim.x)" in result.fixed_source


def test_helper_is_fixed_once_for_all_kernels():
    head = "template <class T> __device__ void shift(T* p) {\n"
    helper = kernel(f"T x = p[threadIdx.x + 1];\n+{SYNC}\np[threadIdx.x] = x;", head)
    result = check_edits(
        helper + "__global__ void f(int* a) { shift(a); }\n__global__ void g(float* a) { shift(a); }\n"
    )
    assert len(result.changes) == 1
    assert [len(kernel.changes) for kernel in result.kernels] == [1, 1]


def test_helper_that_another_kernel_calls_with_some_threads_gets_no_barrier():
    helper = "__device__ void shift(int* p) {\n  int x = p[threadIdx.x + 1];\n  p[threadIdx.x] = x;\n}\n"
    users = "__global__ void f(int* a) { shift(a); }\n__global__ void g(int* a) { if (threadIdx.x == 0) shift(a); }\n"
    result = repair(helper + users)
    assert result.fixed is None or SYNC not in result.fixed_source.partition("__global__")[0].partition("if")[0]
    assert result.kernels[1].exit_code == ExitCode.SUCCESS


def test_projects_own_barrier_is_written():
    wrapper = f"__device__ void team_wait() {{ {SYNC} }}\n"
    check_edits(wrapper + kernel("int x = a[t + 1];\n+team_wait();\na[t] = x;"), barrier_call="team_wait")


def test_own_wrapper_is_lifted_but_removed_only_when_named():
    wrapper = f"__device__ void team_sync() {{ {SYNC} }}\n"
    check_edits(wrapper + kernel("s[t] = 1;\nif (t) {\n  b[t] = 0;\n  -team_sync();\n}\n+team_sync();\na[t] = s[0];"))
    check_edits(wrapper + kernel("team_sync();\na[t] = 0;"))
    check_edits(wrapper + kernel("-team_sync();\na[t] = 0;"), barrier_call="team_sync")


def test_grid_barrier_makes_the_launch_cooperative():
    source = kernel("const int i = blockIdx.x * 64 + t;\nint x = a[i + 1];\na[i] = x;")
    result = gpurepair.repair(source=source + "void run(int* a) {\n  k<<<2, 64>>>(a, nullptr, 1);\n}\n")
    assert "cooperative_groups::this_grid().sync();\n  a[i] = x;" in result.fixed_source
    assert "cudaLaunchCooperativeKernel((void*)k, 2, 64, args);" in result.fixed_source
    assert result.changes[0].summary.startswith("Add a grid-level barrier")
    assert "launch 'k' with cudaLaunchCooperativeKernel" in repair(source, grid=2).changes[0].note
    refused = repair(source, grid=2, grid_barriers=False)
    assert refused.exit_code == ExitCode.REPAIR_ERROR
    assert "second kernel" in refused.kernels[0].reason
    assert "too large for a cooperative launch" in repair(source, grid=65536).kernels[0].reason


@pytest.mark.parametrize(
    ("body", "code", "advice"),
    [
        ("a[0]++;", ExitCode.REPAIR_ERROR, "atomicAdd"),
        ("int x = a[0];\na[0] = x + 1;", ExitCode.REPAIR_ERROR, "atomicAdd"),
        ("a[0] = t;", ExitCode.REPAIR_ERROR, "give each its own"),
        (f"while (a[t]--) {{ s[t] = t; {SYNC} b[t] = s[0]; }}", ExitCode.REPAIR_ERROR, "cannot be lifted"),
        ("if (t) b[t] = __syncthreads_or(a[t]);\na[t] = 0;", ExitCode.REPAIR_ERROR, "part of a macro or expression"),
        ("a[t] = a[t + 1];\nassert(t != 3);", ExitCode.ASSERTION_ERROR, "still not verified"),
    ],
)
def test_what_no_barrier_cures_is_left_alone(body, code, advice):
    result = repair("#include <assert.h>\n" + kernel(body))
    assert (result.exit_code, result.fixed) == (code, None)
    assert advice in result.kernels[0].reason


def test_hopeless_kernel_does_not_stop_its_neighbour():
    result = repair("__global__ void lost(int* a) { a[0]++; }\n" + kernel("a[t] = a[t + 1];"))
    assert {kernel.name: kernel.exit_code for kernel in result.kernels} == {"lost": 202, "k": 0}
    assert SYNC in result.fixed_source


def test_kernel_that_runs_out_of_time_does_not_stop_its_neighbour(monkeypatch):
    real = PlacementOracle.conflicts

    def conflicts(oracle, *args, **keywords):
        if oracle._kernel.name == "slow":
            raise TimeLimitError("timed out")
        return real(oracle, *args, **keywords)

    monkeypatch.setattr(PlacementOracle, "conflicts", conflicts)
    source = kernel("a[t] = a[t + 1];")
    result = repair(source.replace("void k", "void slow") + source)
    assert {kernel.name: kernel.exit_code for kernel in result.kernels} == {"slow": ExitCode.TIMEOUT, "k": 0}
    assert result.fixed_source.count(SYNC) == 1


def test_opencl_barrier_has_the_fewest_flags():
    check_edits(kernel("s[t] = t;\n+barrier(CLK_LOCAL_MEM_FENCE);\na[t] = s[t ^ 1];", OPENCL))


def test_opencl_wrong_flag_has_new_flags_in_place():
    body = "s[t] = t;\n-barrier(CLK_GLOBAL_MEM_FENCE);\n+barrier(CLK_LOCAL_MEM_FENCE);\na[t] = s[t ^ 1];"
    assert len(check_edits(kernel(body, OPENCL)).changes) == 1


def test_needless_barrier_goes_and_a_misplaced_one_moves():
    (change,) = check_edits(kernel(f"int x = a[t];\n-{SYNC}\na[t] = x + 1;")).changes
    assert (change.action, change.note) == ("remove", None)
    check_edits(kernel(f"s[2 * t] = n;\n-{SYNC}\ns[2 * t + 1] = t;\n+{SYNC}\na[t] = s[127 - t];"))


def test_barriers_do_not_move_into_a_header(tmp_path):
    helper = "__device__ void put(int* p, int t) {\n  int x = p[t];\n  p[t] = x + 1;\n}\n"
    (tmp_path / "put.cuh").write_text(helper)
    source = kernel(f"s[t] = n;\nput(s, t);\n{SYNC}\nput(s, 63 - t);\n{SYNC}\nput(s, t);")
    (tmp_path / "main.cu").write_text('#include "put.cuh"\n' + source)
    assert repair(helper + source).fixed_source.count(SYNC) == 1
    assert not gpurepair.repair(tmp_path / "main.cu", block_dim=64, grid_dim=1).changes


KEPT = {
    "same-value writes": f"s[0] = 1;\n{SYNC}\ns[0] = 1;",
    "atomics on both sides": f"atomicExch(a, 0);\n{SYNC}\natomicAdd(a, 1);",
    "tickets in a loop": f"for (int i = 0; i < 2; i++) {{\n  b[i * 64 + t] = atomicAdd(a, 1);\n  {SYNC}\n}}",
    "a fence": f"a[t] = 1;\n__threadfence();\n{SYNC}\nb[t] = 1;",
    "code that this launch skips": f"if (blockDim.x > 64) {{\n  s[t] = 1;\n  {SYNC}\n  a[t] = s[0];\n}}",
    "code under #if": f"s[t] = 1;\n{SYNC}\n#ifdef OTHER\na[t] = s[0];\n#endif",
    "a block barrier that warps could share": f"s[t] = t;\n{SYNC}\na[t] = s[t ^ 1];",
}


@pytest.mark.parametrize("body", KEPT.values(), ids=KEPT)
def test_barrier_stays(body):
    result = repair(kernel(body))
    assert (result.verdict, result.changes) == (Verdict.VERIFIED, ())


def test_barrier_stays_in_a_helper_that_an_unchecked_kernel_may_use():
    helper = f"__device__ void put(int* a) {{\n  a[threadIdx.x] = 1;\n  {SYNC}\n}}\n"
    unused = "template <int N> __global__ void other(int* a) { put(a); a[threadIdx.x + N] = 0; }\n"
    assert repair(helper + kernel("put(a);")).changes
    assert not repair(helper + unused + kernel("put(a);")).changes


def test_header_gets_barriers_but_loses_none(tmp_path):
    header = tmp_path / "shift.cuh"
    text = f"__device__ void shift(int* p, int t) {{\n  {SYNC}\n  int x = p[t + 1];\n  p[t] = x;\n}}\n"
    header.write_text(text)
    (tmp_path / "main.cu").write_text('#include "shift.cuh"\n' + kernel("shift(a, t);"))
    result = gpurepair.repair(tmp_path / "main.cu", block_dim=64, grid_dim=1)
    assert list(result.fixed.headers.values()) == [text.replace("  p[t]", f"  {SYNC}\n  p[t]").encode()]
    assert any("shift.cuh:2" in warning for warning in result.kernels[0].warnings)
    assert header.read_text() == text


def test_each_barrier_is_explained():
    source = kernel(f"s[t] = a[t];\n{SYNC}\nint x = s[63 - t];\n{SYNC}\nb[t] = x;")
    needed, needless = (
        gpurepair.verify(source=source, block_dim=64, grid_dim=1, explain_barriers=True).kernels[0].barriers
    )
    assert needed.needed and [place.line for place in needed.defect.locations] == [4, 6]
    assert (needless.position.line, needless.needed, needless.defect) == (7, False, None)
