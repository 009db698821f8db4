"""One file's share of a batch, and what came of it. Both travel between processes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from gpurepair.errors import ExitCode
from gpurepair.options import Options, Source

if TYPE_CHECKING:
    from gpurepair.api.result import Result


@dataclass(frozen=True)
class Limits:
    seconds: float = 1800
    """For a whole file. 0 is no limit, here and below."""
    memory_mb: int = 4096
    """For each of the processes that check it."""


@dataclass(frozen=True)
class Task:
    source: Source
    options: Options
    repairing: bool
    limits: Limits
    folder: str
    """The working directory, which relative paths start from."""


@dataclass(frozen=True)
class Outcome:
    """A file's result, or why it has none."""

    path: str
    result: Result | None = None
    error: str | None = None
    """None, with no result, for a file that holds no kernel."""
    error_code: ExitCode = ExitCode.SUCCESS
    seconds: float = 0
    cached: bool = False
    key: str = ""
    """A digest of all that the outcome depends on."""

    @property
    def exit_code(self) -> ExitCode:
        return self.result.exit_code if self.result else self.error_code
