"""Write generated kernels that gpurepair proves as a program that checks them on a real GPU.

    python benchmarks/gpu_check.py proved.cu [--kernels 500]
    nvcc -arch=native -w -o proved proved.cu && ./proved && compute-sanitizer --tool racecheck ./proved

The program names each kernel that leaves other values than it did in the simulator, and then exits with 1.
"""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from soundness_attack import chunks  # it also puts tests/ on the path

# isort: split
from soundness.attack.cpu import BELOW, initial_contents
from soundness.attack.judge import Batch, Case
from soundness.attack.samples import INDICES, PRELUDES
from soundness.attack.trials import Trial, trials_for

from gpurepair.results import Verdict, Witness

CELLS, SHARED_CELLS, MOST_BLOCKS = 4096, 2048, 5

HARNESS = """\
#include <cstdio>
__device__ const int globals[3][{cells}] = {globals}, shareds[{blocks}][2][{shared_cells}] = {shareds};
__device__ int arrays[3][{cells}];
__device__ void fill_shared(int t, int N) {{
  for (int i = t; i < {shared_cells}; i += N) S[i] = shareds[blockIdx.x][0][i], T[i] = shareds[blockIdx.x][1][i];
  __syncthreads();
}}
int checked, different;
template <class Kernel> void check(const char *name, Kernel kernel, dim3 block, int grid, int n, int m, unsigned sum) {{
  static unsigned result[2 * {cells}];
  int *start, *A;
  cudaGetSymbolAddress((void **)&start, globals), cudaGetSymbolAddress((void **)&A, arrays);
  cudaMemcpy(A, start, sizeof arrays, cudaMemcpyDeviceToDevice);
  kernel<<<grid, block>>>(A, A + {cells}, A + 2 * {cells}, n, m);
  cudaError_t error = cudaMemcpy(result, A, sizeof result, cudaMemcpyDeviceToHost);
  for (int i = 0; i < 2 * {cells}; i++) sum -= result[i] * (2 * i + 1);
  checked++, different += error || sum;
  if (error || sum) printf("%s, n = %d, m = %d: %s\\n", name, n, m, error ? cudaGetErrorString(error) : "differs");
}}
"""
ENDING = '  printf("%d of %d runs differ\\n", different, checked);\n  return different > 0;\n}\n'


def contents(label: str, cells: int = CELLS, block: int = 0) -> np.ndarray:
    return initial_contents(label, Witness((1, 1, 1), (1, 1, 1), {}), block)[BELOW : BELOW + cells]


def initialiser(values: list) -> str:
    return str(np.array(values).tolist()).replace("[", "{").replace("]", "}")


def checksum(case: Case, trial: Trial) -> int | None:
    """Of A and B after a run in the simulator. None if that run did not end cleanly, within these arrays."""
    sized = replace(
        trial.launch, array_bytes=dict.fromkeys({a.label for a in case.kernel.arrays} & {*"ABD"}, 4 * CELLS)
    )
    run = Trial(sized).simulate(case.kernel, replace(case.sample.options, array_bounds=True))
    if run.defects or run.interruptions or run.guesses:
        return None
    arrays = [run.arrays.raw(n)[0].view(np.int32) if n in run.arrays.written else contents(n) for n in "AB"]
    cells = np.concatenate(arrays).view(np.uint32)
    return int((cells * np.arange(1, 2 * len(cells), 2, dtype=np.uint32)).sum(dtype=np.uint32))


def suits_a_gpu(case: Case) -> bool:
    sample, options = case.sample, case.sample.options
    assumes_hardware = options.warp_sync or options.allow_early_exit or options.match_barriers_by_count
    return sample.language == "cuda" and sample.repeatable and not assumes_hardware and "this_grid" not in sample.body


def proved() -> Iterator[tuple[Case, list[tuple[Witness, int]]]]:
    """Each kernel with its launches, and their checksums."""
    for _, samples in chunks(0, set(), sys.maxsize):
        for case in filter(suits_a_gpu, Batch(list(samples)).cases):
            if (result := case.verify()) and result.verdict is Verdict.VERIFIED:
                trials = (Trial(replace(trial.launch, seed=0)) for trial in trials_for(case.sample))
                sums = [(trial.launch, checksum(case, trial)) for trial in trials if trial.meets(result.assumptions)]
                if runs := [(launch, total) for launch, total in sums if total is not None]:
                    yield case, runs


def program(count: int) -> Iterator[str]:
    yield PRELUDES["cuda"]
    shareds = [[contents(label, SHARED_CELLS, block) for label in "ST"] for block in range(MOST_BLOCKS)]
    yield HARNESS.format(
        cells=CELLS, shared_cells=SHARED_CELLS, blocks=MOST_BLOCKS,
        globals=initialiser([contents(label) for label in "ABD"]), shareds=initialiser(shareds),
    )  # fmt: skip
    calls = []
    for number, (case, runs) in enumerate(islice(proved(), count)):
        name = f"kernel{number}"
        yield case.sample.text(name).replace(INDICES, f"{INDICES}\n  fill_shared(t, N);")
        kernel = f"for_{name}::{name}" if case.sample.helpers else name
        for launch, total in runs:
            n, m = launch.arguments["n"], launch.arguments["m"]
            calls.append(f'  check("{name}", {kernel}, dim3{launch.block}, {launch.grid[0]}, {n}, {m}, {total}u);\n')
    yield from ("int main() {\n", *calls, ENDING)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output", type=Path)
    parser.add_argument("--kernels", type=int, default=500)
    args = parser.parse_args()
    args.output.write_text("".join(program(args.kernels)))


if __name__ == "__main__":
    main()
