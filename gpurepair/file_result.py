"""What verifying or repairing one file gave."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from gpurepair.errors import ExitCode
from gpurepair.ir.intervals import Interval
from gpurepair.ir.nodes import Position
from gpurepair.options import Options, Source
from gpurepair.results import Change, Defect, KernelResult, Occurrence, Verdict

_URGENCY = (
    ExitCode.REPAIR_ERROR,
    ExitCode.ASSERTION_ERROR,
    ExitCode.BOOGIE_INTERNAL_ERROR,
    ExitCode.COMMAND_LINE_ERROR,
    ExitCode.CLANG_ERROR,
    ExitCode.GPUVERIFYVCGEN_ERROR,
    ExitCode.NOT_ALL_VERIFIED,
    ExitCode.TIMEOUT,
    ExitCode.BUGLE_ERROR,
)


def overall_exit_code(kernels: Iterable[KernelResult]) -> ExitCode:
    """A defect's code goes before that of an undecided kernel."""

    def rank(kernel: KernelResult) -> tuple[bool, int]:
        code = kernel.exit_code
        return kernel.verdict != Verdict.DEFECTIVE, _URGENCY.index(code) if code in _URGENCY else len(_URGENCY)

    failed = [kernel for kernel in kernels if kernel.exit_code]
    return min(failed, key=rank).exit_code if failed else ExitCode.SUCCESS


class EditedFile(NamedTuple):
    path: str
    before: bytes
    after: bytes


class Problem(NamedTuple):
    """What fails a run and is no kernel's verdict, such as a file that does not compile."""

    rule: str
    position: Position
    message: str


@dataclass(frozen=True, repr=False)
class FileResult:
    source: Source
    options: Options
    kernels: tuple[KernelResult, ...]
    notes: tuple[str, ...] = ()
    """About the file as a whole: what was stood in for, what was left out."""
    dependencies: tuple[str, ...] = ()
    repairing: bool = False
    """Whether a repair was asked for."""
    headers: Mapping[str, bytes] = field(default_factory=dict)
    """The user's included files as they were when a repair began, by path."""
    changes: tuple[Change, ...] = ()
    fixed: Source | None = None
    fixed_il: str | None = None
    logs: Mapping[str, str] = field(default_factory=dict)
    """Of the search for a repair: `metrics` and `clauses`."""
    intervals: Mapping[tuple[Occurrence, ...], Interval] = field(default_factory=dict)
    """For the two accesses of each race, the barriers that they lie between."""

    @property
    def verdict(self) -> Verdict:
        """The worst of the kernels' verdicts."""
        return max((kernel.verdict for kernel in self.kernels), key=list(Verdict).index)

    @property
    def exit_code(self) -> ExitCode:
        return overall_exit_code(self.kernels)

    @property
    def defects(self) -> tuple[Defect, ...]:
        """Those of the input, also when they were repaired."""
        return tuple(defect for kernel in self.kernels for defect in kernel.defects)

    @property
    def fixed_source(self) -> str | None:
        """The repaired text of the input, or None where nothing was changed. Edits to headers are in `diff`."""
        return None if self.fixed is None else self.fixed.content.decode(errors="surrogateescape")

    @property
    def edited_files(self) -> tuple[EditedFile, ...]:
        if self.fixed is None:
            return ()
        before = {os.path.abspath(path): content for path, content in self.headers.items()}
        files = [EditedFile(self.source.path, self.source.content, self.fixed.content)]
        files += [EditedFile(path, before[os.path.abspath(path)], after) for path, after in self.fixed.headers.items()]
        return tuple(file for file in files if file.before != file.after)

    @property
    def diff(self) -> str:
        """The repair as a unified diff; empty where nothing was changed."""
        from gpurepair.patch import make_patch

        return make_patch(self.edited_files).decode(errors="surrogateescape")

    @property
    def as_checked(self) -> Source:
        """The source with its headers as they were read, for a report that is made after they have been edited."""
        return replace(self.source, headers={**self.headers, **self.source.headers})

    def without_repair(self, reason: str) -> Self:
        """As if no repair had been found. `reason` goes to the kernels that needed it."""

        def unrepaired(kernel: KernelResult) -> KernelResult:
            kernel = replace(kernel, changes=())
            if kernel.verdict != Verdict.REPAIRED:
                return kernel
            if kernel.defects and not kernel.unconditional_defects:
                return replace(kernel, verdict=Verdict.UNKNOWN, exit_code=ExitCode.NOT_ALL_VERIFIED, reason=reason)
            if not kernel.defects:
                return replace(kernel, verdict=Verdict.VERIFIED)
            verdict = Verdict.DEFECTIVE if any(defect.confirmed for defect in kernel.defects) else Verdict.UNKNOWN
            return replace(kernel, verdict=verdict, exit_code=ExitCode.REPAIR_ERROR, reason=reason)

        return replace(self, kernels=tuple(map(unrepaired, self.kernels)), changes=(), fixed=None, fixed_il=None)

    def __repr__(self) -> str:
        counts = f"kernels={len(self.kernels)}, defects={len(self.defects)}, changes={len(self.changes)}"
        return f"<Result of {self.source.path!r}: {self.verdict}, {counts}>"
