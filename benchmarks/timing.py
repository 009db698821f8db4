"""Running a command, and measuring it."""

import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from typing import NamedTuple

GPUREPAIR = [sys.executable, "-m", "gpurepair"]
NVCC = shutil.which("nvcc")


class Run(NamedTuple):
    exit_code: int
    output: str
    wall_s: float
    cpu_s: float
    peak_mb: float
    """Of the largest single process, the command's children included."""


def measure(command, limit_s=600):
    """Runs in a scratch folder. A command that is past its limit is killed, with its children."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=subprocess.DEVNULL, process_group=0)
        killer = threading.Timer(limit_s, os.killpg, (process.pid, signal.SIGKILL))
        killer.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
        except KeyboardInterrupt:
            os.killpg(process.pid, signal.SIGKILL)
            raise
        finally:
            killer.cancel()
        wall_s = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        return Run(process.returncode, output.read(), wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def nvcc_command(path, flags=()):
    return [NVCC, "-arch=sm_90", "-std=c++17", "-c", "-o", "kernel.o", *flags, str(path)]


def side_by_side(commands, repeats):
    """For each name, the median run. The commands take turns, after one round that warms the caches."""
    runs = {name: [] for name in commands}
    for _ in range(1 + repeats):
        for name, command in commands.items():
            run = measure(command)
            if run.exit_code:
                sys.exit(f"{name}: exit code {run.exit_code} from {' '.join(command)}")
            runs[name].append(run)
    return {name: _median(timed) for name, (_, *timed) in runs.items()}


def _median(runs):
    wall_s, cpu_s = statistics.median(run.wall_s for run in runs), statistics.median(run.cpu_s for run in runs)
    return Run(0, "", wall_s, cpu_s, max(run.peak_mb for run in runs))
