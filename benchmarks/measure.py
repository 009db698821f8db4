"""Measure the gpurepair command. Run it on a quiet machine.

shift     repairing examples/shift.cu, beside `nvcc -c` on it
scaling   how the time of a proof grows with the launch, the accesses and the barriers
FOLDER    verdicts, times and peak memory on every .cu and .cl file under it, beside `nvcc -c`
"""

import argparse
import csv
import tempfile
from pathlib import Path

from kernel_sets import measure_folder
from timing import GPUREPAIR, NVCC, nvcc_command, side_by_side

from gpurepair.report.table import render_table

SHIFT = Path(__file__).resolve().parents[1] / "examples/shift.cu"


def measure_shift(repeats):
    commands = {"gpurepair": [*GPUREPAIR, str(SHIFT), "--blockDim=32", "--gridDim=1", "--output-dir=."]}
    if NVCC:
        commands["nvcc -c"] = nvcc_command(SHIFT)
    print_runs("shift.cu", side_by_side(commands, repeats))


def kernel_with_accesses(count):
    """Each thread updates its own cells of one array, with no barrier, so every pair of accesses must be told apart."""
    updates = "".join(f"  A[i * {count // 2} + {k}] += {k + 1};\n" for k in range(count // 2))
    return f"__global__ void k(int* A)\n{{\n  size_t i = blockIdx.x * blockDim.x + threadIdx.x;\n{updates}}}\n"


def kernel_with_barriers(count):
    """Threads pass values round a ring in shared memory, and every barrier is needed."""
    rounds = "".join(
        f"  s[t] = value;\n  __syncthreads();\n  value += s[(t + {k + 1}) % blockDim.x];\n  __syncthreads();\n"
        for k in range(count // 2)
    )
    head = "  __shared__ int s[1024];\n  unsigned t = threadIdx.x, i = blockIdx.x * blockDim.x + t;\n"
    return f"__global__ void k(int* A)\n{{\n{head}  int value = A[i];\n{rounds}  s[t] = A[i] = value;\n}}\n"


def measure_scaling(repeats):
    series = {
        "launch": {f"{b} x {g}": (kernel_with_barriers(4), b, g) for b, g in ((32, 1), (1024, 65535))},
        "accesses": {str(count): (kernel_with_accesses(count), 256, 64) for count in (10, 100, 1000)},
        "barriers": {str(count): (kernel_with_barriers(count), 256, 64) for count in (10, 100, 1000)},
    }
    with tempfile.TemporaryDirectory() as folder:
        for title, cases in series.items():
            commands = {}
            for name, (text, block, grid) in cases.items():
                path = Path(folder, f"{title} {name}.cu")
                path.write_text(text)
                commands[name] = [*GPUREPAIR, "verify", str(path), f"--blockDim={block}", f"--gridDim={grid}"]
            print_runs(title, side_by_side(commands, repeats))


def print_runs(title, runs):
    first = next(iter(runs.values()))
    rows = [
        (name, f"{run.wall_s:.2f}", f"{run.cpu_s:.2f}", f"{run.peak_mb:.0f}", f"{run.wall_s / first.wall_s:.2f}")
        for name, run in runs.items()
    ]
    print(render_table((title, "wall s", "CPU s", "peak MB", "x first"), rows, "<>>>>"), end="\n\n", flush=True)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("targets", nargs="*", default=["shift", "scaling"], metavar="shift|scaling|FOLDER")
    add("--repeats", type=int, default=5, metavar="N", help="runs behind each median of shift and scaling")
    add = parser.add_argument_group("for folders").add_argument
    add("--repair", action="store_true", help="repair, where the default is to verify")
    add("--flag", action="append", default=[], help="pass this on, as in --flag=-I/absolute/path; repeatable")
    add("--only", action="append", metavar="GLOB", help="files whose path in the folder matches")
    add("--every", type=int, default=1, metavar="N", help="every Nth file")
    add("--limit", type=float, default=60, metavar="SECONDS", help="kill a run after this long")
    add("--no-nvcc", dest="nvcc", action="store_false", help="do not time nvcc")
    add("--csv", type=Path, metavar="FILE", help="write a row for each file")
    return parser.parse_args()


def main():
    args = parse_arguments()
    if not NVCC:
        print("nvcc is not on the PATH, so gpurepair is measured alone.\n")
    built_in = {"shift": measure_shift, "scaling": measure_scaling}
    rows = []
    for target in args.targets:
        if target in built_in:
            built_in[target](args.repeats)
        else:
            rows += measure_folder(Path(target), args)
    if args.csv and rows:
        with args.csv.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)


if __name__ == "__main__":
    main()
