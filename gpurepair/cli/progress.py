"""What a terminal shows while the kernels of one file are checked."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from gpurepair.report.terminal import printable
from gpurepair.results import KernelResult

_QUIET_SECONDS = 2
"""A shorter run shows only its report."""


@contextmanager
def kernel_progress(is_shown: bool) -> Iterator[Callable[[KernelResult, int], None]]:
    """A bar on stderr, and above it a line for each kernel as it is decided. A template has one for each verdict."""
    start, count = time.monotonic(), 0
    lines: dict[str, bool] = {}
    bar: Any = None

    def on_result(result: KernelResult, total: int) -> None:
        nonlocal bar, count
        count += 1
        lines.setdefault(f"{result.position}: {result.name.partition('<')[0]}: {result.verdict}", False)
        if is_shown and bar is None and count < total and time.monotonic() - start >= _QUIET_SECONDS:
            from tqdm import tqdm

            tqdm.monitor_interval = 0  # Its thread could hold a lock while a helper is forked.
            bar = tqdm(total=total, initial=count - 1, unit="kernel", leave=False, dynamic_ncols=True)
        if bar is not None:
            for line in [line for line, is_written in lines.items() if not is_written]:
                bar.write(printable(line), file=sys.stderr)
                lines[line] = True
            bar.update()

    try:
        yield on_result
    finally:
        if bar is not None:
            bar.close()
