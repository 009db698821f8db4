"""Tries the rules' proposals, and keeps those after which the defect is gone and no kernel is worse."""

from __future__ import annotations

import difflib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

from gpurepair import diagnose
from gpurepair.errors import GpurepairError
from gpurepair.ir.launch import Launch
from gpurepair.ir.nodes import Kernel, Position, Program
from gpurepair.launches import load_with_launches
from gpurepair.options import Options, Source
from gpurepair.repairer.editing.tree import RewriteError, function_of
from gpurepair.repairer.effects import statements_of
from gpurepair.repairer.faults.proposals import Fault, Rule, Step
from gpurepair.repairer.files import Files, Place, frames_of
from gpurepair.results import Change, KernelResult, Verdict

_MOST_ROUNDS = 4


@dataclass(frozen=True)
class Version:
    """The source as far as it has been edited, and what is known of it."""

    source: Source
    program: Program
    launches: Sequence[Sequence[Launch]]
    results: Sequence[KernelResult]
    changes: tuple[tuple[Change, frozenset[int]], ...] = ()
    """Each with the kernels that it bears on."""


class Mending:
    def __init__(self, original: Files, rules: Sequence[Rule], options: Options) -> None:
        """`original` are the files as the user wrote them, which a change's position is in."""
        self._original, self._rules, self._options = original, rules, options

    def of(self, version: Version, must_prove: bool) -> Version:
        """With `must_prove`, a kernel keeps its edits only if they leave it with no defect."""
        done = set()
        for index, kernel in enumerate(version.program.kernels):
            if not isinstance(kernel, Kernel) or kernel.position[:2] in done or not version.results[index].defects:
                continue
            mended = version
            for _ in range(_MOST_ROUNDS):
                if not mended.results[index].defects or (better := self._improved(mended, index)) is None:
                    break
                mended = better
            if not must_prove or mended.results[index].verdict in (Verdict.VERIFIED, Verdict.CONDITIONAL):
                version = mended
            if mended.results[index].defects:  # the template's other instantiations would fare the same
                done.add(kernel.position[:2])
        return version

    def _improved(self, version: Version, index: int) -> Version | None:
        files, kernel = Files(version.source, version.program), version.program.kernels[index]
        assert isinstance(kernel, Kernel)
        fault = Fault(files, kernel, version.launches[index], version.results[index], self._options.deadline())
        for steps in self._proposals(fault):
            with suppress(GpurepairError, RewriteError):  # such as an edit that does not compile
                edited = self._edited(version, files, steps, index)
                pairs = zip(version.results, edited.results, strict=True)
                if _is_better(version.results[index], edited.results[index]) and not any(map(_is_worse, pairs)):
                    return edited
        return None

    def _proposals(self, fault: Fault) -> Iterator[list[Step]]:
        for rule in self._rules:
            with suppress(RewriteError):
                yield from rule(fault)

    def _edited(self, version: Version, files: Files, steps: list[Step], index: int) -> Version:
        by_file = groupby(sorted(steps, key=lambda step: step.file), key=lambda step: step.file)
        documents = {file: files[file].edited(e for step in own for e in step.edits) for file, own in by_file}
        source = files.source_with(documents)
        program, launches = load_with_launches(source, self._options, self._options.deadline())
        names = [[(each.name, each.architectures) for each in one.kernels] for one in (version.program, program)]
        if names[0] != names[1] or [*map(type, version.program.kernels)] != [*map(type, program.kernels)]:
            raise RewriteError("the edit changes which kernels there are")
        touched = frozenset((index, *_users(version.program, files, steps)))
        results = list(version.results)
        for at, kernel in enumerate(program.kernels):
            # An edit moves the lines below it, and a kernel with defects may be edited next.
            if isinstance(kernel, Kernel) and (at in touched or results[at].defects):
                results[at] = diagnose.verify_kernel(
                    kernel, launches[at], self._options.check, self._options.deadline()
                )
        changes = ((self._change(files, step), touched) for step in steps)
        return Version(source, program, launches, results, (*version.changes, *changes))

    def _change(self, files: Files, step: Step) -> Change:
        line = files.position(Place(step.file, min(step.offset, len(files[step.file].chars) - 1))).line
        before, now = (each[step.file].chars.split("\n") for each in (self._original, files))
        blocks = difflib.SequenceMatcher(None, before, now, autojunk=False).get_opcodes()
        old, last, new = next((old, last, new) for _, old, last, new, end in blocks if new < line <= end)
        position = Position(step.file, min(old + line - new, max(last, old + 1)), 1)
        summary = f"{step.what} at location {os.path.abspath(step.file)} {position.line}."
        return Change(step.action, None, position, summary)


def _users(program: Program, files: Files, steps: Sequence[Step]) -> Iterator[int]:
    """The kernels with code from an edited function."""
    edited: set[tuple[str, int]] = set()
    for step in steps:
        document = files[step.file]
        function = function_of(document.node_at(step.edits[0].start))
        lines = range(document.line_of(function.start_byte), document.line_of(function.end_byte) + 1)
        edited.update((os.path.realpath(step.file), line) for line in lines)
    for index, kernel in enumerate(program.kernels):
        statements = statements_of(kernel) if isinstance(kernel, Kernel) else ()
        places = {frame[:2] for each in statements for frame in frames_of(each.position)}
        if any((os.path.realpath(file), line) in edited for file, line in places):
            yield index


def _defects(result: KernelResult) -> set[tuple[str, str | None]]:
    return {(each.kind, each.array) for each in result.defects if each.confirmed}


def _is_better(before: KernelResult, after: KernelResult) -> bool:
    """A defect may hide others, so one that is gone is enough."""
    is_decided = after.verdict is not Verdict.UNKNOWN
    return is_decided and (bool(_defects(before) - _defects(after)) or len(after.defects) < len(before.defects))


def _is_worse(pair: tuple[KernelResult, KernelResult]) -> bool:
    before, after = (list(Verdict).index(each.verdict) for each in pair)
    return after > max(before, list(Verdict).index(Verdict.REPAIRED))
