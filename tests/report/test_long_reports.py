import gpurepair
from gpurepair.report.text import render

MANY = """
__global__ void mirror(int* out) {
  __shared__ int s[64];
  int t = threadIdx.x, sum = 0;
  s[t] = t + 1;
  sum += s[t ^ 1];
  sum += s[t ^ 2];
  sum += s[t ^ 4];
  sum += s[t ^ 8];
  sum += s[t ^ 32];
  out[t] = sum;
}
"""


def test_a_repair_shows_the_first_defects_and_counts_the_rest():
    launch = {"source": MANY, "block_dim": 64, "grid_dim": 1}
    repaired, verified = render(gpurepair.repair(**launch)), render(gpurepair.verify(**launch))
    assert (repaired.count("race on"), verified.count("race on")) == (3, 5)
    assert "mends 2 more" in repaired
