"""Predicted against injected silent data corruption, on the kernels of GPU-Trident.

git clone https://github.com/DependableSystemsLab/GPU-Trident
python benchmarks/resilience.py GPU-Trident
"""

from __future__ import annotations

import argparse
import math
import resource
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from trident_inputs import CASES, Case

from gpurepair.analyses.resilience import Resilience, Settings, analyse
from gpurepair.api.inputs import prepare, split_keywords
from gpurepair.api.keywords import source_from
from gpurepair.deadline import Deadline


@dataclass(frozen=True)
class Row:
    case: Case
    predicted: float
    injected: float
    prediction_seconds: float
    injection_seconds: float


def measure(case: Case, checkout: Path, faults: int) -> Row | None:
    options, inputs = split_keywords(kernel=case.kernel, **case.keywords())
    (scenario,) = prepare(source_from(checkout / "benchmarks" / case.name / case.file), options, inputs)

    def timed(settings: Settings) -> tuple[Resilience, float]:
        started = time.process_time()
        return analyse(scenario, settings, Deadline()), time.process_time() - started

    (result, both), (_, prediction) = timed(Settings(inject=faults)), timed(Settings())
    if result.predicted is None or result.injected is None:
        failure = result.defects[0].message if result.defects else result.interruptions[0]
        print(f"| {case.name} | not analysed: {failure} |")
        return None
    launch, injected = scenario.launch, result.injected.fractions
    threads = math.prod(launch.block) * (len(launch.blocks) if launch.blocks else math.prod(launch.grid))
    row = Row(case, 100 * result.predicted.sdc, 100 * injected.sdc, prediction, both - prediction)
    shares = (row.predicted, row.injected, 100 * result.predicted.crash, 100 * injected.crash, *case.published[:2])
    times = f"{prediction:.2f} | {row.injection_seconds:.1f} | {row.injection_seconds / prediction:.0f}"
    print(f"| {case.name} | {threads} | {' | '.join(f'{share:.1f}' for share in shares)} | {times} |", flush=True)
    return row


def summarise(title: str, rows: list[Row]) -> None:
    if len(rows) < 2:
        return
    ours = np.array([(row.predicted, row.injected) for row in rows]).T
    theirs = np.array([row.case.published[::2] for row in rows]).T
    figures = [f"error {np.abs(a - b).mean():.2f}, Pearson {np.corrcoef(a, b)[0, 1]:.3f}" for a, b in (ours, theirs)]
    speed = sum(row.injection_seconds for row in rows) / sum(row.prediction_seconds for row in rows)
    print(f"{title} ({len(rows)}): {figures[0]}; {speed:.0f} times faster in all. GPU-Trident: {figures[1]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--faults", type=int, default=3000)
    parser.add_argument("--only", action="append", choices=[case.name for case in CASES])
    args = parser.parse_args()
    print("| Kernel | Threads | SDC predicted | injected | Crash predicted | injected |", end="")
    print(" Published SDC | crash | Prediction, CPU s | Injection, CPU s | Ratio |")
    chosen = (case for case in CASES if not args.only or case.name in args.only)
    rows = [row for case in chosen if (row := measure(case, args.checkout, args.faults))]
    summarise("All", rows)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB")


if __name__ == "__main__":
    main()
