"""A call through a pointer is a confirmed defect only if the source itself makes the pointer bad."""

import pytest

import gpurepair

SOURCE = """
typedef int (*Op)(int);
__device__ int up(int x) { return x + 1; }
__device__ int down(int x) { return x - 1; }
__device__ Op table[2] = {up, down};
__device__ Op chosen = up;
__global__ void by_table(int* a) { a[threadIdx.x] = table[threadIdx.x & 1](3); }
__global__ void by_variable(int* a) { a[threadIdx.x] = chosen(3); }
__global__ void by_argument(int* a, Op op) { a[threadIdx.x] = op(3); }
__global__ void maybe_null(int* a, int n) { Op op = n ? up : nullptr; a[threadIdx.x] = op(3); }
__global__ void never_null(int* a, int n) { Op op = n ? up : down; a[threadIdx.x] = op(3); }
"""


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    path = tmp_path_factory.mktemp("pointers") / "calls.cu"
    path.write_text(SOURCE)
    return {kernel.name: kernel.verdict for kernel in gpurepair.verify(path, block_dim=32, grid_dim=1).kernels}


@pytest.mark.parametrize("name", ["by_table", "by_variable", "by_argument"])
def test_a_pointer_that_the_host_may_set_is_neither_trusted_nor_blamed(verdicts, name):
    assert verdicts[name] == "unknown"


def test_a_choice_among_constants_is_decided(verdicts):
    assert (verdicts["maybe_null"], verdicts["never_null"]) == ("conditional", "verified")
