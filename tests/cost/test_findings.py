"""Counts of optimised code, and what is made of them: findings, remedies and their order."""

import pytest

import gpurepair

PRELUDE = """\
#define FLOAT4(v) (reinterpret_cast<float4 *>(&(v))[0])
struct Point { float x, y, z, w, mass; };
"""
HEADING = """(float *F, float *G, int *D, Point *P, int n) {
__shared__ float S[32][32];
int t = threadIdx.x, y = threadIdx.y, i = blockIdx.x * blockDim.x + t;
"""
COMPILED = {
    # A body, with its sectors and its conflicts for one warp.
    "FLOAT4(S[0][4 * t]) = FLOAT4(F[4 * t]); __syncthreads(); FLOAT4(G[4 * t]) = FLOAT4(S[0][4 * t]);": (32, 0),
    "float r[8]; *(float4 *)&r[4] = *(float4 *)&S[n][4 * t]; FLOAT4(G[4 * t]) = FLOAT4(r[4]);": (16, 0),
    "G[t] = F[t] * F[t] + expf(F[t]) * F[t];": (8, 0),
    "float s = 0; for (int k = 0; k < 32; k++) s += S[t][k]; G[t] = s;": (4, 8 * 4 * 7),
    "G[t] = F[4 * t] + F[4 * t + 1];": (36, 0),
    "S[t][0] = 0;": (0, 31),
}
REMEDIES = {
    "F[t * n + y] = G[t * n];": "swap the axes",
    "F[t * n + y] = G[y * n + t];": "stage it through a tile",
    "F[i] = P[i].mass;": "split the array of structs",
    "F[i] = G[3 * i];": "one aligned vector",
    "float s = 0; for (int k = 0; k < n; k++) s += G[i * n + k]; F[i] = s;": "let a warp share each row",
}


def costs_of(bodies, **keywords):
    source = PRELUDE + "".join(f"__global__ void k{n}{HEADING}{body}\n}}\n" for n, body in enumerate(bodies))
    return gpurepair.cost(source=source, **keywords)


@pytest.mark.parametrize("evaluate", [True, False])
def test_accesses_are_counted_as_a_compiler_leaves_them(evaluate):
    costs = costs_of(COMPILED, block_dim=32, grid_dim=1, args={"n": 1}, evaluate=evaluate)
    assert {
        body: (k.total["global"], k.total["shared"]) for body, k in zip(COMPILED, costs.kernels, strict=True)
    } == COMPILED


def test_a_vector_copy_is_one_request_as_written_too():
    kernels = costs_of(list(COMPILED)[:2], block_dim=32, grid_dim=1, as_written=True).kernels
    assert [(k.total["global"], k.total["shared"]) for k in kernels] == list(COMPILED.values())[:2]


def test_a_loose_bound_is_no_finding():
    bodies = ["F[i] = G[min(n - 1, i)];", "F[i] = G[i / n];", "F[i] = G[i % n];", "F[i] = G[D[i]];"]
    costs = costs_of(bodies, block_dim=128)
    assert costs.findings == []
    assert [k.warp["global"] for k in costs.kernels] == [9, 9, 36, 40]
    assert [spot.cause for k in costs.kernels for spot in k.guesses] == [
        "G: the stride depends on n",
        "G: the index depends on data",
    ]


@pytest.mark.parametrize("launch", [{"grid_dim": 1, "args": {"n": 64}, "evaluate": True}, {}])
def test_an_uncoalesced_access_gets_its_remedy(launch):
    for kernel, remedy in zip(costs_of(REMEDIES, block_dim=(32, 4), **launch).kernels, REMEDIES.values(), strict=True):
        assert remedy in kernel.hotspots[0].remedy


def test_a_file_opens_with_one_ranked_table():
    source = """\
template <int N> __global__ void wide(float *F) { F[N * threadIdx.x] = 0; }
__global__ void narrow(float *F) { F[2 * threadIdx.x] = 0; }
__global__ void fine(float *F) { F[threadIdx.x] = 0; }
void run(float *F) { wide<4><<<1, 32>>>(F), wide<8><<<1, 32>>>(F), wide<8><<<1, 64>>>(F), narrow<<<1, 32>>>(F); }
"""
    costs = gpurepair.cost(source=source)
    assert [(kernel.name, spot.excess) for spot, kernel in costs.findings] == [("wide<8>", 28), ("narrow", 4)]
    lines = str(costs).splitlines()
    assert lines[3].split()[:5] == ["1", "wide", "28", "sectors", "8x"]
    assert len(lines) < 20
    assert [line["ideal"]["global"] for line in costs.to_json()["kernels"][0]["lines"]] == [4]


def test_a_struct_argument_is_optimised_too():
    source = """struct Job { float *a; int steps[4]; };
    __global__ void k(Job job) { float *a = job.a + threadIdx.x; *a = *a * *a + job.steps[threadIdx.x & 3]; }"""
    costs = gpurepair.cost(source=source, block_dim=32, grid_dim=1)
    assert (costs["k"].total["global"], costs.notes) == (8, ())


def test_the_made_up_lanes_of_wmma_are_no_finding():
    source = """#include <mma.h>
    using namespace nvcuda::wmma;
    __global__ void k(float *c) {
      fragment<accumulator, 16, 16, 16, float> part;
      fill_fragment(part, 0);
      store_matrix_sync(c, part, 64, mem_row_major);
    }"""
    costs = gpurepair.cost(source=source, block_dim=32, grid_dim=1)
    assert (costs.findings, len(costs["k"].guesses)) == ([], 1)
