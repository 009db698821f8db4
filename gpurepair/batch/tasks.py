"""One file's share of a batch, and what came of it. Both travel between processes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from gpurepair.errors import ExitCode
from gpurepair.options import Options, Source

if TYPE_CHECKING:
    from gpurepair.api.result import Result
    from gpurepair.batch.comments import Comment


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
    build: str | None = None
    cache_dir: str | None = None
    """Where the results of single kernels are kept."""


@dataclass(frozen=True)
class Outcome:
    """A file's result, or why it has none."""

    path: str
    result: Result | None = None
    error: str | None = None
    """None, with no result, for a file that holds no kernel."""
    error_code: ExitCode = ExitCode.SUCCESS
    ran_out: bool = False
    """Whether the file's time ran out, so that some kernels have no verdict."""
    seconds: float = 0
    cached: bool = False
    key: str = ""
    """A digest of all that the outcome depends on; empty if the outcome must not be used again."""
    build: str | None = None
    """Which entry of a compilation database it is about, for a file that has several."""
    comments: tuple[Comment, ...] = ()

    def _repr_html_(self) -> str | None:
        return self.result._repr_html_() if self.result else None

    @property
    def holds_no_kernel(self) -> bool:
        return self.result is None and self.error is None

    @property
    def exit_code(self) -> ExitCode:
        return self.result.exit_code if self.result else self.error_code
