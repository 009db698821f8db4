"""Times a tiled matrix product in the simulator, with the race check on.

python benchmarks/simulator.py
"""

from __future__ import annotations

import resource
import time

import numpy as np

from gpurepair.api.inputs import prepare, split_keywords
from gpurepair.options import Source

KERNEL = b"""
__global__ void product(const float* a, const float* b, float* c, int n, int depth) {
  __shared__ float as[16][16], bs[16][16];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, col = blockIdx.x * 16 + x;
  float sum = 0;
  for (int k = 0; k < depth; k += 16) {
    as[y][x] = a[row * depth + k + x];
    bs[y][x] = b[(k + y) * n + col];
    __syncthreads();
    for (int i = 0; i < 16; i++) sum += as[y][i] * bs[i][x];
    __syncthreads();
  }
  c[row * n + col] = sum;
}
"""


def measure(n: int, depth: int) -> float:
    """CPU seconds for an n x depth matrix times a depth x n one, without compiling."""
    random = np.random.default_rng(0)
    a, b = random.random((n, depth), np.float32), random.random((depth, n), np.float32)
    args = {"a": a, "b": b, "n": n, "depth": depth}
    options, inputs = split_keywords(block_dim=(16, 16), grid_dim=(n // 16, n // 16), args=args)
    (scenario,) = prepare(Source("product.cu", KERNEL, "cuda"), options, inputs)
    started = time.process_time()
    run = scenario.run()
    seconds = time.process_time() - started
    assert not run.defects
    np.testing.assert_allclose(run.arrays["c"].reshape(n, n), a @ b, rtol=1e-4)
    return seconds


def main() -> None:
    print("result   depth  threads  CPU s  peak MB")
    for n, depth in ((256, 256), (256, 1024), (512, 256)):
        seconds = measure(n, depth)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        print(f"{n}x{n}  {depth:5}  {n * n:7}  {seconds:5.1f}  {peak:7}")


if __name__ == "__main__":
    main()
