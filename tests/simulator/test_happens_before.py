"""The race check, against one that keeps every access and a whole vector clock for each thread."""

import numpy as np

from gpurepair.options import CheckOptions
from gpurepair.results import Witness
from gpurepair.simulator import simulate

SOURCE = r"""
__global__ void script(const int* kinds, const unsigned* operands, int steps, int* memory, int* sink) {
  int t = blockIdx.x * blockDim.x + threadIdx.x;
  for (int i = 0; i < steps; i++) {
    unsigned operand = operands[i * gridDim.x * blockDim.x + t];
    if (!operand) continue;
    switch (kinds[i]) {
      case 0: sink[t] = memory[operand]; break;
      case 1: memory[operand] = t; break;
      case 2: __syncwarp(operand); break;
      case 3: __syncthreads(); break;
    }
  }
}
"""
READ, WRITE, WARP_BARRIER, BLOCK_BARRIER = range(4)
BLOCK, THREADS, STEPS = 64, 128, 12


def random_script(random):
    kinds = random.choice(4, STEPS, p=[0.3, 0.15, 0.35, 0.2])
    operands = np.zeros((STEPS, THREADS), np.uint32)
    cast = random.choice([0, 1, 2, 9, 17, 31, 32, 40, 64], 4, replace=False, p=[0.15] * 6 + [0.04, 0.04, 0.02])
    for kind, row in zip(kinds, operands, strict=True):
        if kind == BLOCK_BARRIER:
            row[:] = random.integers(0, 2, THREADS // BLOCK).repeat(BLOCK)
        elif kind == WARP_BARRIER:
            width = random.choice([8, 16, 32])
            row[:] = (2 ** int(width) - 1) << np.arange(THREADS) % 32 // width * width
        else:
            row[random.choice(cast, 1 if kind == WRITE else 3)] = random.integers(1, 3)
    return kinds.astype(np.int32), operands


def races_in(kinds, operands):
    """Each as the steps and threads of its two accesses."""
    clocks, accesses, races = np.zeros((THREADS, THREADS), int), [], set()
    for step, (kind, row) in enumerate(zip(kinds, operands, strict=True)):
        for t in np.flatnonzero(row) if kind in (READ, WRITE) else ():
            for earlier, u in accesses:
                conflict = u != t and operands[earlier, u] == row[t] and WRITE in (kind, kinds[earlier])
                if conflict and clocks[t, u] <= earlier:
                    races.add(((earlier, u), (step, t)))
            accesses.append((step, t))
        if kind in (WARP_BARRIER, BLOCK_BARRIER):
            groups = row.astype(int) * THREADS + np.arange(THREADS) // (32 if kind == WARP_BARRIER else BLOCK)
            for group in np.unique(groups[row != 0]):
                members = np.flatnonzero(groups == group)
                clocks[members, members] = step
                clocks[members] = clocks[members].max(axis=0)
    return races


def test_the_check_agrees_with_full_vector_clocks(kernels):
    launch = Witness((BLOCK, 1, 1), (THREADS // BLOCK, 1, 1), {"steps": STEPS})
    racy, scripts = 0, 120
    for seed in range(scripts):
        kinds, operands = random_script(np.random.default_rng(seed))
        arrays = {"kinds": kinds, "operands": operands}
        defects = simulate(kernels["script"], launch, arrays, CheckOptions(tolerate_same_value=False)).defects
        expected = races_in(kinds, operands)
        found = {
            tuple((o.iterations[0][1], o.thread.block[0] * BLOCK + o.thread.thread[0]) for o in defect.occurrences)
            for defect in defects
        }
        assert found <= expected, seed
        assert bool(found) == bool(expected), seed
        racy += bool(found)
    assert scripts / 4 < racy < scripts * 3 / 4
