"""One project run over a library's files, beside `nvcc -c` on each. Run it on a quiet machine.

python benchmarks/library.py src/*.cu --flag=-Iinclude --flag=-DNDEBUG
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

from timing import GPUREPAIR, NVCC, measure, nvcc_command

from gpurepair.report.table import render_table

LIMIT_S = 4 * 3600


def verify(files, flags, *more):
    words = [*map(str, files), *flags, "--no-config", "--jsonl=-", "--timeout=30", "--file-timeout=300", *more]
    run = measure([*GPUREPAIR, "verify", *words], LIMIT_S)
    records = [json.loads(line) for line in run.output.splitlines()]
    if not records:
        sys.exit(f"exit code {run.exit_code}, and no record")
    return run, records


def compare(files, flags, cache):
    """On the files that nvcc compiles."""
    builds = {file: measure(nvcc_command(file, ["--extended-lambda", *flags]), LIMIT_S) for file in files}
    builds = {file: run for file, run in builds.items() if not run.exit_code}
    if not builds:
        sys.exit("nvcc compiles none of the files; --flag passes it their -I and -D")
    run, records = verify(builds, flags, "--jobs=1", f"--cache-dir={cache}")
    rows = [
        (Path(each["file"]).name, str(len(each["kernels"])), f"{each['seconds']:.1f}", f"{built.wall_s:.1f}")
        for each in sorted(records, key=lambda each: -each["seconds"])
        if (built := builds.get(Path(each["file"])))
    ]
    print(render_table(("file", "kernels", "gpurepair s", "nvcc s"), rows, "<>>>"), end="\n\n")
    verdicts = Counter(kernel["verdict"] for each in records for kernel in each["kernels"])
    print(f"{len(builds)} of {len(files)} files; " + ", ".join(f"{n} {verdict}" for verdict, n in verdicts.items()))
    wall_s, cpu_s = (sum(getattr(each, name) for each in builds.values()) for name in ("wall_s", "cpu_s"))
    print(f"one job {run.wall_s:.1f} s, nvcc {wall_s:.1f} s ({cpu_s:.1f} s of CPU): {run.wall_s / wall_s:.2f}")
    return list(builds), run


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=lambda path: Path(path).resolve(), metavar="FILE")
    parser.add_argument("--flag", action="append", default=[], help="for gpurepair and nvcc alike; repeatable")
    parser.add_argument("--jobs", type=int, metavar="N", help="also time a run with N jobs")
    args = parser.parse_args()
    if not NVCC:
        sys.exit("nvcc is not on the PATH")
    # The commands run in a scratch folder.
    flags = [f"-I{Path(flag[2:]).resolve()}" if flag.startswith("-I") else flag for flag in args.flag]
    with tempfile.TemporaryDirectory() as cache:
        files, first = compare(args.files, flags, cache)
        again, _ = verify(files, flags, "--jobs=1", f"--cache-dir={cache}")
    print(f"again, from the cache: {again.wall_s:.1f} s, {again.wall_s / first.wall_s:.1%} of the first run")
    if args.jobs:
        shared, _ = verify(files, flags, f"--jobs={args.jobs}", "--no-cache")
        print(f"{args.jobs} jobs {shared.wall_s:.1f} s: {first.wall_s / shared.wall_s:.2f} times as fast")


if __name__ == "__main__":
    main()
