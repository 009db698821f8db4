"""A time limit that long computations check as they go."""

from __future__ import annotations

import math
import time

from gpurepair.errors import TimeLimitError


class Deadline:
    """Starts to run when it is made. A limit of None or 0 never runs out."""

    def __init__(self, seconds: float | None = None) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + seconds if seconds else math.inf

    @property
    def remaining(self) -> float:
        return max(self._end - time.monotonic(), 0.0)

    def check(self) -> None:
        if time.monotonic() >= self._end:
            raise TimeLimitError(f"timed out after {self.seconds:g} s; --timeout sets the limit")
