"""A time limit for each kernel, while the search takes turns among them."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from gpurepair.deadline import Deadline
from gpurepair.errors import TimeLimitError
from gpurepair.options import Options


class KernelTimeError(TimeLimitError):
    def __init__(self, message: str, kernel: int) -> None:
        super().__init__(message)
        self.kernel = kernel


class TimeBudget(Deadline):
    """A deadline that comes nearer only while its kernel is worked on."""

    def __init__(self, options: Options, kernel: int, spent: float) -> None:
        super().__init__(options.timeout, options.file_end)
        self._kernel = kernel
        self._paused = time.monotonic()
        self._end = min(self._paused + (options.timeout or math.inf) - spent, self._file_end)

    @contextmanager
    def running(self) -> Iterator[TimeBudget]:
        self.postpone(time.monotonic() - self._paused)
        try:
            self.check()
            yield self
        except TimeLimitError as error:
            raise KernelTimeError(str(error), self._kernel) from None
        finally:
            self._paused = time.monotonic()
