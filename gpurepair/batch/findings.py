"""What may fail a build: findings with lasting ids, and the comments and baselines that excuse them."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from gpurepair.api.files import write_text
from gpurepair.batch.tasks import Outcome
from gpurepair.errors import AnnotationError, ExitCode, UsageError
from gpurepair.file_result import overall_exit_code
from gpurepair.ir.nodes import Position
from gpurepair.report.grouping import with_own_defects
from gpurepair.report.sources import Sources
from gpurepair.report.wording import describe_conditions, on_architectures
from gpurepair.results import KernelResult, Verdict

BASELINE_SCHEMA = 1

Status = Literal["new", "repaired", "suppressed", "baseline", "tolerated"]

_COMMENT = re.compile(rb"/\*.*?\*/|//.*")
_UNLISTED = "it may have more defects than those listed, which could not be ruled out"
_UNDECIDED_CODES = (ExitCode.BUGLE_ERROR, ExitCode.NOT_ALL_VERIFIED, ExitCode.TIMEOUT, ExitCode.BOOGIE_INTERNAL_ERROR)


@dataclass(frozen=True)
class Finding:
    id: str
    rule: str
    """A defect's kind; `undecided` or `unlisted` for a kernel; `error` for a file; `comment`; or `no-kernel`."""
    file: str
    line: int
    kernel: str | None
    message: str
    exit_code: int
    confirmed: bool = False
    status: Status = "new"
    reason: str | None = None
    """Of the comment that suppresses it."""
    conditional: bool = False
    """Whether the kernel's conditions exclude it. `line` is then the kernel's, and `message` lists them."""
    other_line: int = 0
    """Of a race's earlier access."""

    @property
    def group(self) -> Hashable:
        """The findings of one group are shown as one. Each keeps its id, so a baseline excuses it by itself."""
        if self.kernel is None:
            return self.id
        subject = self.message if self.conditional or self.rule == "undecided" else self.rule
        return subject.replace(self.kernel, ""), self.file, frozenset((self.line, self.other_line)), self.status

    @property
    def is_excusable(self) -> bool:
        return self.rule not in ("comment", "no-kernel")

    @property
    def is_problem(self) -> bool:
        """Whether it is something besides a kernel's defect or verdict, which a file's own report does not show."""
        return self.kernel is None or self.rule == "unlisted"


@dataclass(frozen=True)
class Policy:
    root: Path
    """Ids name files from here, so that they are the same in every checkout."""
    baseline: frozenset[str] = frozenset()
    undecided_fails: bool = True

    def findings_of(self, outcome: Outcome) -> list[Finding]:
        """For each kernel in order, its defects, or else the reason why it is undecided."""
        seen: Counter[str] = Counter()
        findings = []
        for finding in _findings(outcome, self._name(outcome.path)):
            seen[finding.id] += 1
            digest = hashlib.sha256(f"{finding.id} {seen[finding.id]}".encode()).hexdigest()
            findings.append(self.judged(replace(finding, id=digest[:16])))
        return findings

    def judged(self, finding: Finding) -> Finding:
        status: Status = "new"
        if not finding.exit_code:
            status = "repaired"
        elif finding.reason:
            status = "suppressed"
        elif finding.id in self.baseline and finding.is_excusable:
            status = "baseline"
        elif not (self.undecided_fails or finding.confirmed) and finding.exit_code in _UNDECIDED_CODES:
            status = "tolerated"
        return replace(finding, status=status)

    def _name(self, path: str) -> str:
        return Path(os.path.relpath(path, self.root)).as_posix()


def exit_code_of(findings: Iterable[Finding]) -> ExitCode:
    return overall_exit_code(
        KernelResult("", Verdict.DEFECTIVE if finding.confirmed else Verdict.UNKNOWN, ExitCode(finding.exit_code))
        for finding in findings
        if finding.status == "new"
    )


def no_kernel_finding(outcome: Outcome) -> Finding:
    """For the outcome that stands for a run with no kernel."""
    return Finding("no-kernel", "no-kernel", outcome.path, 0, None, outcome.error or "", outcome.error_code)


def _findings(outcome: Outcome, name: str) -> Iterator[Finding]:
    """The ids here are the facts that a finding is known by. No line number is among them."""
    if outcome.error:
        yield Finding(
            ascii((name, int(outcome.error_code))), "error", outcome.path, 0, None, outcome.error, outcome.error_code
        )
    for comment in outcome.comments:
        if comment.fault:
            file, line, message = comment.position.file, comment.position.line, f"{comment.position}: {comment.fault}"
            yield Finding(ascii((name, "comment")), "comment", file, line, None, message, AnnotationError.exit_code)
    if (result := outcome.result) is None:
        return
    sources = Sources(result.as_checked)

    def finding(kernel: KernelResult, rule: str, message: str, places: Sequence[Position], facts: object) -> Finding:
        place = places[-1 if rule == "race" else 0] if places else kernel.position
        lines = [link for each in (*places, kernel.position) for link in _chain(each)]
        reasons = (each.reason for each in outcome.comments if any(each.excuses(rule, line) for line in lines))
        identity = ascii((name, kernel.name, rule, facts))
        message += on_architectures(kernel)
        return Finding(
            identity, rule, place.file, place.line, kernel.name, message, kernel.exit_code, reason=next(reasons, None)
        )

    for kernel, defects in with_own_defects(result.kernels):
        for defect in defects:
            code = sorted([_code_at(each, sources) for each in _chain(place)] for place in defect.locations)
            found = finding(kernel, defect.kind, defect.message, defect.locations, (defect.array, code))
            if defect.conditional:
                (file, line), conditions = kernel.position[:2], "; ".join(describe_conditions(kernel.conditions))
                found = replace(found, file=file, line=line, message=conditions, conditional=True)
                yield replace(found, exit_code=kernel.exit_code and ExitCode.NOT_ALL_VERIFIED)
            else:
                other_line = defect.locations[0].line if defect.locations else 0
                yield replace(found, confirmed=defect.confirmed, other_line=other_line)
        if not kernel.defects and kernel.verdict == Verdict.UNKNOWN:
            yield finding(kernel, "undecided", kernel.reason or "undecided", (), None)
        elif not kernel.defects and kernel.exit_code:
            yield finding(kernel, "error", f"{kernel.position}: {kernel.name}: {kernel.reason}", (), None)
        elif kernel.exit_code and result.options.check.exhaustive and not kernel.all_defects_listed:
            # Nothing names the defects that were not found, so a baseline excuses them only until the code changes.
            files = dict.fromkeys((result.source.path, *result.dependencies))
            text = b"".join(_COMMENT.sub(b"", line) for file in files for line in sources.lines(file))
            yield finding(kernel, "unlisted", _UNLISTED, (), hashlib.sha256(b"".join(text.split())).hexdigest())


def _chain(position: Position | None) -> Iterator[Position]:
    while position:
        yield position
        position = position.caller


def _code_at(position: Position, sources: Sources) -> bytes:
    lines = sources.lines(position.file)
    line = lines[position.line - 1] if 0 < position.line <= len(lines) else b""
    return b"".join(_COMMENT.sub(b"", line.removeprefix(b"\xef\xbb\xbf")).split())


def read_baseline(path: str) -> frozenset[str]:
    try:
        document = json.loads(Path(path).read_bytes())
        if document["schema"] != BASELINE_SCHEMA:
            raise UsageError(
                f"{path}: this version reads baselines of schema {BASELINE_SCHEMA}; --write-baseline renews it"
            )
        return frozenset(finding["id"] for finding in document["findings"])
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}; --write-baseline makes a baseline") from None
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}:{error.lineno}: not JSON: {error.msg}; --write-baseline makes a baseline") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise UsageError(f"{path}: not a baseline; --write-baseline makes one") from None


def write_baseline(path: str, findings: Iterable[Finding], root: Path) -> None:
    """All but the id is for whoever reviews the file. It has no line numbers, which would change it for nothing."""
    entries = [
        {"file": Path(os.path.relpath(f.file, root)).as_posix(), "kernel": f.kernel, "rule": f.rule, "id": f.id}
        for f in findings
    ]
    entries.sort(key=lambda entry: [str(value) for value in entry.values()])
    write_text(path, json.dumps({"schema": BASELINE_SCHEMA, "findings": entries}, indent=2) + "\n")
