"""Verdicts, times and memory on a folder of kernels, beside `nvcc -c` on the same files."""

import fnmatch
import json
import math
import re
import statistics
from collections import Counter

from timing import GPUREPAIR, NVCC, measure, nvcc_command
from tqdm import tqdm

from gpurepair import Verdict

QUICK_S = 5


def measure_folder(folder, args):
    """Prints a summary, and returns a row for each file."""
    paths = [
        path
        for path in sorted(folder.rglob("*.c[ul]"))
        if any(fnmatch.fnmatch(str(path.relative_to(folder)), glob) for glob in args.only or ["*"])
        and re.search(rb"__global__|\b(__)?kernel\b", path.read_bytes())
    ][:: args.every]
    if not paths:
        raise SystemExit(f"{folder}: no kernel file selected")
    rows = [_measure_file(path.resolve(), args) for path in tqdm(paths, disable=None, leave=False)]
    print(f"{folder}: {len(rows)} files, {sum(row['kernels'] > 0 for row in rows)} read")
    _summarise(rows)
    return rows


def _own_flags(path):
    """GPUVerify's and GPURepair's kernels carry an expected result on line 1, and their flags on line 2."""
    first, second, *_ = [*path.read_text(errors="replace").splitlines(), "", ""]
    if not re.match(r"//(pass|xfail)", first, re.IGNORECASE):
        return []
    words = second.removeprefix("//").split()
    return [word.replace("${KERNEL_DIR}", str(path.parent)) for word in words if word not in ("verify", "repair")]


def _measure_file(path, args):
    flags = [*_own_flags(path), *args.flag]
    command = ["repair", "--output-dir=."] if args.repair else ["verify"]
    run = measure([*GPUREPAIR, *command, str(path), *flags, "--json"], args.limit)
    kernels = json.loads(run.output)["kernels"] if run.exit_code >= 0 else []
    verdicts = Counter(kernel["verdict"] for kernel in kernels)
    return {
        "file": str(path),
        "exit_code": run.exit_code,
        "kernels": len(kernels),
        **{verdict.value: verdicts[verdict] for verdict in Verdict},
        "wall_s": round(run.wall_s, 3),
        "cpu_s": round(run.cpu_s, 3),
        "peak_mb": round(run.peak_mb),
        "nvcc_s": _nvcc_seconds(path, flags, args.limit) if NVCC and args.nvcc and path.suffix == ".cu" else None,
    }


def _nvcc_seconds(path, flags, limit_s):
    run = measure(nvcc_command(path, [flag for flag in flags if flag.startswith(("-I", "-D"))]), limit_s)
    return None if run.exit_code else round(run.wall_s, 3)


def _summarise(rows):
    kernels = sum(row["kernels"] for row in rows)
    counts = {verdict: sum(row[verdict] for row in rows) for verdict in Verdict}
    print(f"  {kernels} kernels:", ", ".join(f"{n} {name} ({n / kernels:.1%})" for name, n in counts.items() if n))
    codes = sorted(Counter(row["exit_code"] for row in rows).items())
    print("  exit codes:", ", ".join(f"{'killed' if code < 0 else code} for {n}" for code, n in codes))
    times = sorted(row["wall_s"] for row in rows)
    print(
        f"  seconds a file: median {statistics.median(times):.2f},",
        f"95th percentile {times[math.ceil(0.95 * len(times)) - 1]:.2f}, most {times[-1]:.2f};",
        f"{sum(time <= QUICK_S for time in times) / len(times):.1%} within {QUICK_S} s",
    )
    print(f"  peak memory: {max(row['peak_mb'] for row in rows)} MB")
    if both := [row for row in rows if row["nvcc_s"]]:
        ours, theirs = (statistics.median(row[key] for row in both) for key in ("wall_s", "nvcc_s"))
        print(f"  on the {len(both)} files that nvcc compiles: median {ours:.2f} s, and {theirs:.2f} s for nvcc -c")
