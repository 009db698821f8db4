"""What a batch saves: the cache, a second job, and warm workers. Run it on a quiet machine with two cores or more."""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

from timing import GPUREPAIR, measure

LIMIT_S = 4 * 3600
LAUNCH = ["--blockDim=64", "--gridDim=4"]
KERNEL = """\
__global__ void rotate{number}(const float* in, float* out) {{
  __shared__ float tile[64];
  int i = blockIdx.x * 64 + threadIdx.x;
  tile[threadIdx.x] = in[i] * {number};
  {barrier}
  out[i] = tile[(threadIdx.x + {step}) % 64];
}}
"""


def write_kernels(folder, count):
    """All differ, and one in four has a race."""
    folder.mkdir()
    for number in range(count):
        barrier = "__syncthreads();" if number % 4 else ""
        (folder / f"k{number:05}.cu").write_text(KERNEL.format(number=number, barrier=barrier, step=number % 63 + 1))
    return folder


def run_batch(folder, *flags):
    run = measure([*GPUREPAIR, "verify", str(folder), "--no-config", "--jsonl=-", *flags], LIMIT_S)
    records = [json.loads(line) for line in run.output.splitlines()]
    if not records:
        sys.exit(f"{folder}: exit code {run.exit_code}, and no record")
    return run, records


def small_kernels(scratch, count):
    many, few = write_kernels(scratch / "many", count), write_kernels(scratch / "few", max(count // 10, 1))
    singles = [measure([*GPUREPAIR, "verify", str(path), *LAUNCH]) for path in sorted(many.iterdir())[:21]]
    single_s = statistics.mean(run.wall_s for run in singles[1:] or singles)
    short, _ = run_batch(few, *LAUNCH, "--jobs=1", "--no-cache")
    long, records = run_batch(many, *LAUNCH, "--jobs=1", "--no-cache")
    wrong = sum(record["verdict"] != ("verified" if n % 4 else "defective") for n, record in enumerate(records))
    each_s = long.wall_s / count
    print(f"{count} small kernels, one job: {wrong} wrong verdicts")
    print(f"  {each_s * 1000:.0f} ms each, {each_s / single_s:.0%} of the single command's {single_s * 1000:.0f} ms")
    print(f"  largest process {long.peak_mb:.0f} MB; {short.peak_mb:.0f} MB for a tenth as many")
    return few


def jobs_and_cache(folder, flags, cache):
    two, records = run_batch(folder, *flags, "--jobs=2", f"--cache-dir={cache}")
    again, cached = run_batch(folder, *flags, "--jobs=2", f"--cache-dir={cache}")
    one, _ = run_batch(folder, *flags, "--jobs=1", "--no-cache")
    print(f"{folder}: {len(records)} files")
    print(f"  one job {one.wall_s:.1f} s, two jobs {two.wall_s:.1f} s: {one.wall_s / two.wall_s:.2f} times")
    hits = sum(record["cached"] for record in cached)
    print(f"  again {again.wall_s:.2f} s, {again.wall_s / two.wall_s:.1%} of the first run; {hits} from the cache")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000, help="small kernels to generate; 0 skips them")
    parser.add_argument("--folder", type=Path, help="real files for the cache and the jobs; else the small ones")
    parser.add_argument("--flag", action="append", default=[], help="for the folder's files: --flag=--timeout=20")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        few = small_kernels(Path(scratch), args.count) if args.count else None
        if args.folder:
            jobs_and_cache(args.folder.resolve(), args.flag, Path(scratch, "cache"))
        elif few:
            jobs_and_cache(few, LAUNCH, Path(scratch, "cache"))


if __name__ == "__main__":
    main()
