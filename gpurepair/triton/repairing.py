"""Repairs Triton kernels in their Python source. The edited script is run and proved again from scratch."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gpurepair.errors import ExitCode, GpurepairError
from gpurepair.ir.nodes import Position
from gpurepair.options import Source
from gpurepair.results import Change, Defect, KernelResult, Verdict
from gpurepair.triton.checking import Checked
from gpurepair.triton.edits import Insertion, PythonText, proposals

_MOST_TRIALS = 12  # for one kernel; each runs the script
_PROVED = (Verdict.VERIFIED, Verdict.CONDITIONAL)


class Run(NamedTuple):
    """Of a script. Edits keep the kernels in their order."""

    kernels: Sequence[Checked]
    failure: str | None


class Repaired(NamedTuple):
    kernels: tuple[KernelResult, ...]
    changes: tuple[Change, ...]
    fixed: Source | None
    modules: Mapping[str, bytes]
    """The other files that were edited, as they were."""


class _Draft(NamedTuple):
    source: Source
    run: Run
    changes: tuple[Change, ...] = ()
    """At the lines of the input."""

    def first_line(self, file: str, line: int) -> int:
        """Where a line stood in the input. Only a barrier adds one."""
        for added in sorted(each.position.line for each in self.changes if each.barrier and each.position.file == file):
            line -= line > added
        return line


def repair(source: Source, first: Run, run: Callable[[Source], Run]) -> Repaired:
    repairer, draft = _Repairer(source, run), _Draft(source, first)
    own: dict[int, tuple[Change, ...]] = {}
    for index in range(len(first.kernels)):
        mended = repairer.mend(draft, index)
        own[index], draft = mended.changes[len(draft.changes) :], mended
    results = (
        _outcome(old.result, new.result, own[index] or draft.changes)
        for index, (old, new) in enumerate(zip(first.kernels, draft.run.kernels, strict=True))
    )
    changes = tuple(sorted(draft.changes, key=lambda each: each.position[:2]))
    modules = {path: repairer.originals[path] for path in draft.source.headers}
    return Repaired(tuple(results), changes, draft.source if changes else None, modules)


def _outcome(old: KernelResult, new: KernelResult, changes: tuple[Change, ...]) -> KernelResult:
    if new.verdict in _PROVED and _weight(new) < _weight(old):
        verdict = Verdict.REPAIRED if new.verdict is Verdict.VERIFIED else new.verdict
        return replace(new, verdict=verdict, position=old.position, defects=old.defects, changes=changes)
    if old.verdict is not Verdict.DEFECTIVE:
        return old
    is_race = any(each.kind == "race" and each.confirmed for each in old.defects)
    code = ExitCode.REPAIR_ERROR if is_race else ExitCode.ASSERTION_ERROR
    return replace(old, exit_code=code, reason="no barrier, 64-bit index or plain mask gives a proof")


def _weight(result: KernelResult) -> tuple[int, int, int]:
    return list(Verdict).index(result.verdict), len(result.conditions), len(result.defects)


def _key(defect: Defect, draft: _Draft) -> object:
    return defect.kind, frozenset((each.file, draft.first_line(each.file, each.line)) for each in defect.locations)


class _Repairer:
    def __init__(self, source: Source, run: Callable[[Source], Run]) -> None:
        self._run = run
        self.originals = {source.path: source.content}

    def mend(self, start: _Draft, index: int) -> _Draft:
        """The first edit that ends a defect is kept. All are dropped unless they lead to a better proof."""
        draft, best, trials = start, start, 0
        while faulty := draft.run.kernels[index].faulty:
            instance, defect = faulty[0]
            for insertions in proposals(instance, defect, lambda path, draft=draft: self._text(draft.source, path)):  # type: ignore[misc]
                if (trials := trials + 1) > _MOST_TRIALS:
                    return best
                if (trial := self._try(draft, insertions)) and self._helps(draft, trial, index, defect):
                    draft = trial
                    break
            else:
                break
            result = draft.run.kernels[index].result
            if result.verdict in _PROVED and _weight(result) < _weight(best.run.kernels[index].result):
                best = draft
        return best

    @staticmethod
    def _helps(old: _Draft, new: _Draft, index: int, defect: Defect) -> bool:
        pairs = list(zip(old.run.kernels, new.run.kernels, strict=False))
        if [each.result.name for each in old.run.kernels] != [each.result.name for each in new.run.kernels]:
            return False
        if (new.run.failure and not old.run.failure) or pairs[index][1].result.verdict is Verdict.UNKNOWN:
            return False
        if any(
            before.result.verdict in _PROVED and _weight(after.result)[0] > _weight(before.result)[0]
            for before, after in pairs
        ):
            return False
        return _key(defect, old) not in [_key(each, new) for _, each in pairs[index][1].faulty]

    def _text(self, source: Source, path: str) -> PythonText | None:
        """An installed package is not the user's to edit."""
        if path == source.path:
            return PythonText(path, source.content)
        real = Path(path).resolve()
        is_near = any(real.is_relative_to(folder) for folder in (Path.cwd(), Path(source.path).resolve().parent))
        with suppress(OSError, SyntaxError):
            if is_near and {"site-packages", "dist-packages"}.isdisjoint(real.parts):
                return PythonText(path, source.headers.get(path) or self.originals.setdefault(path, real.read_bytes()))
        return None

    def _try(self, draft: _Draft, insertions: Sequence[Insertion]) -> _Draft | None:
        source, by_file = draft.source, defaultdict(list)
        for each in insertions:
            by_file[each.change.position.file].append(each)
        contents = {source.path: source.content, **source.headers}
        for path, edits in by_file.items():
            content = contents.get(path) or self.originals[path]
            for offset, text, _ in sorted(edits, key=lambda each: -each.offset):
                content = content[:offset] + text + content[offset:]
            contents[path] = content
        source = replace(source, content=contents.pop(source.path), headers=contents)
        changes = []
        for change in (each.change for each in insertions):
            file, line = change.position.file, draft.first_line(*change.position[:2])
            summary = f"{change.summary} at location {os.path.abspath(file)} {line}."
            changes.append(replace(change, position=Position(file, line), summary=summary))
        with suppress(GpurepairError):
            return _Draft(source, self._run(source), (*draft.changes, *changes))
        return None
