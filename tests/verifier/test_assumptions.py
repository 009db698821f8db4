"""What a proof takes for granted is printed, and can be dropped."""

import pytest

import gpurepair

ROWS = """
__global__ void rows(float* a, int n) {
  int row = threadIdx.x;
  for (int column = 0; column < n; ++column) a[row * n + column] += 1;
}
"""

STRIDED = """
__global__ void strided(float* a, int width) {
  a[blockIdx.x * width + threadIdx.x] += 1;
}
"""

QUIET_MAIN = """
__global__ void smooth(int* out, int mode) { out[mode == 7 ? 0 : threadIdx.x] = threadIdx.x; }
__global__ void fill(int* out, int value) { out[threadIdx.x] = value; }
int main() {
  int* out;
  cudaMalloc(&out, 256);
  smooth<<<1, 64>>>(out, 0);
  fill<<<1, 64>>>(out, 12345);
}
"""


def only_kernel(source, **options):
    (kernel,) = gpurepair.verify(source=source, **options).kernels
    return kernel


def test_a_bound_on_the_arguments_is_listed():
    kernel = only_kernel(ROWS, block_dim=64, grid_dim=1)
    assert kernel.verdict == "verified"
    assert any("|n|" in text and "< 2^31" in text for text in kernel.assumptions)


def test_no_bound_is_assumed_where_the_conditions_rule_overflow_out():
    kernel = only_kernel(ROWS, block_dim=64, grid_dim=1, requires=["n >= 0 && n <= 4096"])
    assert kernel.verdict == "verified"
    assert not any("overflow" in text for text in kernel.assumptions)


def test_strict_overflow_drops_the_bound():
    assert only_kernel(ROWS, block_dim=64, grid_dim=1, strict_overflow=True).verdict != "verified"


def test_a_bound_that_no_permitted_launch_meets_is_not_assumed():
    assert only_kernel(ROWS, block_dim=64, grid_dim=1, requires=["n >= 1073741824"]).verdict != "verified"


@pytest.mark.parametrize("conditions", [["n > 5", "n < 3"], ["n % 2 == 0", "n * n == 49"]])
def test_contradictory_conditions_prove_nothing(conditions):
    kernel = only_kernel(ROWS, block_dim=64, grid_dim=1, requires=conditions)
    assert (kernel.verdict, kernel.exit_code) == ("unknown", 1)


def test_an_inferred_condition_gives_a_proof_once_it_is_stated():
    kernel = only_kernel(STRIDED, block_dim=64, grid_dim=4)
    assert (kernel.verdict, kernel.conditions) == ("conditional", ("width >= 64",))
    assert only_kernel(STRIDED, block_dim=64, grid_dim=4, requires=kernel.suggested_requires).verdict == "verified"


def test_a_kernel_with_no_launch_has_no_axis_that_it_never_reads():
    kernel = only_kernel("__global__ void one(int* a) { a[blockIdx.x * blockDim.x + threadIdx.x] += 1; }")
    assert kernel.verdict == "verified"
    assert (
        "an axis that the kernel never reads is 1: blockDim.y, blockDim.z, gridDim.y, gridDim.z" in kernel.assumptions
    )


def test_the_values_of_a_main_are_assumed_only_where_needed():
    smooth, fill = gpurepair.verify(source=QUIET_MAIN).kernels
    assert (smooth.verdict, fill.verdict) == ("verified", "verified")
    assert "mode == 0" in str(smooth.assumptions)
    assert "mode = 7" in str(smooth.warnings)
    assert "12345" not in str(fill.assumptions)


def test_barriers_matched_by_count():
    swap = """
    __global__ void swap(int* out) {
      __shared__ int s[64];
      if (threadIdx.x < 32) { s[threadIdx.x] = 1 + threadIdx.x; __syncthreads(); }
      else { %s }
    }"""
    read, barrier = "out[threadIdx.x] = s[threadIdx.x - 32];", "__syncthreads();"
    launch = {"block_dim": 64, "grid_dim": 1}
    assert only_kernel(swap % (barrier + read), **launch).verdict == "defective"
    verdicts = [
        only_kernel(swap % body, **launch, match_barriers_by_count=True).verdict
        for body in (barrier + read, read + barrier, barrier + barrier + read)
    ]
    assert verdicts == ["verified", "defective", "conditional"]


def test_a_thread_that_has_exited_stays_concurrent():
    early = """
    __global__ void early(int* out) {
      __shared__ int s[64];
      %s
      __syncthreads();
      out[threadIdx.x] = s[63 - threadIdx.x];
    }"""
    write, leave = "s[threadIdx.x] = threadIdx.x + 1;", "if (threadIdx.x >= 48) return;"
    options = {"block_dim": 64, "grid_dim": 1, "allow_early_exit": True, "memory_checks": False}
    assert only_kernel(early % (leave + write), **options).verdict == "verified"
    assert only_kernel(early % (write + leave), **options).verdict == "defective"


def test_a_grid_of_over_two_billion_threads_counts_as_an_overflow():
    source = """
    __global__ void fill(int* out) {
      size_t wide = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
      out[wide & 0x7fffffff] += 1;
    }
    void launch(int* out, unsigned blocks) { fill<<<blocks, 256>>>(out); }
    """
    kernel = only_kernel(source)
    assert kernel.verdict == "verified"
    assert "gridDim.x * blockDim.x < 2^31" in str(kernel.assumptions)
    assert only_kernel(source, strict_overflow=True).verdict != "verified"


def test_a_surface_access_that_traps_hides_no_earlier_race():
    source = """
    __global__ void early(int* out, cudaSurfaceObject_t surface) {
      out[0] = threadIdx.x;
      surf2Dwrite(1, surface, -4, 0);
    }"""
    kernel = only_kernel(source, block_dim=64, grid_dim=1)
    assert kernel.verdict != "verified"
    assert [defect.kind for defect in kernel.defects] == ["race"]


@pytest.mark.parametrize(
    ("test", "verdict", "is_listed"),
    [
        ("(size_t)a >> 48", "defective", False),
        ("(long)a < -8", "verified", True),
        ("(size_t)a % 4 > 3", "verified", False),
    ],
)
def test_an_array_may_lie_at_any_address(test, verdict, is_listed):
    source = f"__global__ void k(int* a) {{ if ({test}) a[0] = threadIdx.x; }}"
    (kernel,) = gpurepair.verify(source=source, block_dim=32, grid_dim=1).kernels
    assert kernel.verdict == verdict
    assert any("high bits" in each for each in kernel.assumptions) == is_listed
