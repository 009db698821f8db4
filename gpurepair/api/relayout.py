"""`cost --diff`: tries each advised layout on the source, and keeps it if it is proved and lowers the conflicts."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gpurepair.analyses.cost import FileCosts, KernelCost
from gpurepair.analyses.cost.equivalence import obligations
from gpurepair.analyses.cost.layouts import Layout
from gpurepair.analyses.cost.results import Patch, Refusal, Relayout, weight
from gpurepair.analyses.cost.rewriting import NotEditableError, SharedArray
from gpurepair.api.annotated import Loaded, load_annotated
from gpurepair.api.pipeline import load_kernels
from gpurepair.diagnose import verify_kernel
from gpurepair.errors import CompileError, TimeLimitError, UnsupportedError, UsageError
from gpurepair.file_result import EditedFile
from gpurepair.ir.launch import Launch
from gpurepair.ir.nodes import WIDEST_ACCESS, Array, Kernel, Space, Unmodelled
from gpurepair.options import CheckOptions, Options, Source
from gpurepair.results import Verdict

Measure = Callable[[Loaded, Source, Options], tuple[KernelCost, ...]]

_MOST_TRIES = 3
_STATIC_SHARED_BYTES = 48 << 10


class _Version(NamedTuple):
    """One body of a kernel that may use the array, before the edit and after it."""

    old: Kernel
    new: Kernel
    launches: Sequence[Launch]


def patch_layouts(costs: FileCosts, options: Options, measure: Measure) -> Patch:
    if costs.source.language not in ("cuda", "hip", "opencl"):
        raise UsageError(f"{costs.source.path}: only CUDA, HIP and OpenCL source can be edited")
    patcher = _Patcher(costs.source, options, measure)
    edits, refusals = [], []
    for members in costs.families.values():
        # The advice of the instantiation that wastes most goes first.
        wanted = {array.label: (each, array) for each in reversed(members) for array in each.cures}
        for label, (kernel, array) in wanted.items():
            try:
                edit, members = patcher.improve(members, kernel, array)
                edits.append(edit)
            except NotEditableError as error:
                refusals.append(Refusal(kernel.name, label, str(error)))
    return Patch(tuple(edits), tuple(refusals), patcher.edited_files())


class _Patcher:
    def __init__(self, source: Source, options: Options, measure: Measure) -> None:
        self._source, self._options, self._measure = source, options, measure
        self._originals = {source.path: source.content}
        self._loaded: dict[tuple[object, ...], Loaded] = {}

    def edited_files(self) -> tuple[EditedFile, ...]:
        files = (EditedFile(path, before, self._content(path)) for path, before in self._originals.items())
        return tuple(file for file in files if file.before != file.after)

    def _content(self, path: str) -> bytes:
        if path == self._source.path:
            return self._source.content
        if path not in self._originals:
            self._originals[path] = Path(path).read_bytes()
        return self._source.headers.get(path, self._originals[path])

    def improve(
        self, members: Sequence[KernelCost], kernel: KernelCost, array: Array
    ) -> tuple[Relayout, list[KernelCost]]:
        """The edit, and what the kernel's launches and instantiations cost after it."""
        source, file = self._source, os.path.abspath(kernel.position.file)
        path = source.path if file == os.path.abspath(source.path) else file
        lines = [spot.position.line for spot in kernel.hotspots if spot.array == array.label]
        declared = SharedArray(self._content(path), array.label, [kernel.position.line, *lines])
        failures = []
        for layout in _choices(kernel, array):
            try:
                content = declared.with_layout(layout, source.language == "opencl")
                headers = {**source.headers, path: content}
                edited = replace(source, content=content) if path == source.path else replace(source, headers=headers)
                versions = list(self._versions(edited, kernel, declared))
                assumptions = self._prove(versions, array.label, layout)
                after = self._recount(edited, members)
                verdict = self._verify(versions)
            except NotEditableError as error:
                failures.append(error)
            except (CompileError, UnsupportedError, TimeLimitError) as error:
                failures.append(NotEditableError(f"the edit could not be checked: {error}"))
            else:
                self._source = edited
                before, left = (_worst(each, kernel.name).amounts["shared"] for each in (members, after))
                change = layout.describe(array)
                return Relayout(kernel.name, array.label, change, before, left, verdict, assumptions), after
        raise failures[0]

    def _choosing(self, kernel: str | None) -> Options:
        return replace(self._options, compile=replace(self._options.compile, kernel=kernel))

    def _load(self, source: Source, kernel: str | None) -> Loaded:
        """For every architecture. What the user says of one kernel's arguments may not suit another."""
        key = source.content, *source.headers.items(), kernel
        if key not in self._loaded:
            options = self._choosing(kernel)
            options = replace(options, launch=replace(options.launch, for_many_files=True))
            self._loaded[key] = Loaded(*load_kernels(source, options, options.deadline()))
        return self._loaded[key]

    def _versions(self, edited: Source, kernel: KernelCost, declared: SharedArray) -> Iterator[_Version]:
        """Also of the kernels and instantiations that `--kernel` leaves out, since they change too."""
        chosen = self._options.compile.kernel or ""
        instance = [chosen] if "<" in chosen else []
        is_own = kernel.position.line in declared.lines and declared.is_local
        for name in (*instance, kernel.family if is_own else None):
            (old, launches), (new, _) = self._load(self._source, name), self._load(edited, name)
            if len(old.kernels) != len(new.kernels):
                raise NotEditableError("the edit would change more than its layout")
            for before, after, own in zip(old.kernels, new.kernels, launches, strict=True):
                if isinstance(before, Kernel) and isinstance(after, Kernel):
                    yield _Version(before, after, own)
                elif not (instance and before.name == kernel.family):
                    error = next(each.error for each in (before, after) if isinstance(each, Unmodelled))
                    raise NotEditableError(f"'{before.name}' may use it, and cannot be checked: {error}")

    def _prove(self, versions: Sequence[_Version], label: str, layout: Layout) -> tuple[str, ...]:
        assumptions: list[str] = []
        for old, new, launches in versions:
            if _shared_bytes(new) > max(_shared_bytes(old), _STATIC_SHARED_BYTES):
                raise NotEditableError("padding would take the kernel past 48 KiB of static shared memory")
            if (_shared_bytes(new) - _shared_bytes(old)) % WIDEST_ACCESS and len(_static_arrays(old)) > 1:
                raise NotEditableError("padding could misalign the shared array that follows it")
            if (kernel := obligations(old, new, label, layout)) is None:
                continue
            # Whether the runtime accepts each launch is no concern of this proof.
            launches = [replace(launch, oversizes=()) for launch in launches]
            result = verify_kernel(
                kernel, launches, CheckOptions(infer_conditions=False, memory_checks=False), self._options.deadline()
            )
            if result.verdict != Verdict.VERIFIED:
                lines = [f" on line {defect.locations[0].line}" for defect in result.defects if defect.locations]
                hint = "" if all(all(launch.block) for launch in launches) else "; --blockDim may help"
                raise NotEditableError(f"an index{''.join(lines[:1])} is not shown to stay in its row{hint}")
            assumptions += result.assumptions
        return tuple(dict.fromkeys(assumptions))

    def _recount(self, edited: Source, members: Sequence[KernelCost]) -> list[KernelCost]:
        options = self._choosing(self._options.compile.kernel or members[0].family)
        options = replace(options, launch=replace(options.launch, for_many_files=True))
        after = list(self._measure(load_annotated(edited, options), edited, options))
        pairs = [(_worst(members, name), _worst(after, name)) for name in {each.name for each in members}]
        # Fewer conflicts are no gain if the compiler now splits a vector into more requests.
        if any(_wavefronts(new) > _wavefronts(old) for old, new in pairs) or not any(
            weight(new.amounts["shared"]) < weight(old.amounts["shared"]) for old, new in pairs
        ):
            raise NotEditableError("once compiled, the edit saves nothing")
        return after

    def _verify(self, versions: Sequence[_Version]) -> Verdict:
        """The edit adds no defect, but its indices might be beyond the verifier, and fail a build that passes now."""

        def verdict(kernel: Kernel, launches: Sequence[Launch]) -> Verdict:
            return verify_kernel(kernel, launches, self._options.check, self._options.deadline()).verdict

        verdicts = []
        for old, new, launches in versions:
            verdicts.append(verdict(new, launches))
            if verdicts[-1] != Verdict.VERIFIED and _is_worse(verdicts[-1], verdict(old, launches)):
                raise NotEditableError("the kernel would no longer be verified")
        return max(verdicts, key=list(Verdict).index)


def _is_worse(new: Verdict, old: Verdict) -> bool:
    return old in (Verdict.VERIFIED, Verdict.CONDITIONAL) and new != old


def _choices(kernel: KernelCost, array: Array) -> list[Layout]:
    """The best few, and the best of each kind, since what stands in the way of one often stops its like."""
    layouts = list(kernel.cures[array])
    best = {type(layout): layout for layout in reversed(layouts)}.values()
    return [layout for place, layout in enumerate(layouts) if place < _MOST_TRIES - 1 or layout in best]


def _worst(members: Sequence[KernelCost], name: str) -> KernelCost:
    return max((each for each in members if each.name == name), key=lambda each: weight(each.amounts["shared"]))


def _wavefronts(kernel: KernelCost) -> float:
    return sum(weight(line.amounts["shared"]) + weight(line.ideal["shared"]) for line in kernel.lines)


def _static_arrays(kernel: Kernel) -> list[Array]:
    return [array for array in kernel.arrays if array.space is Space.SHARED and array.size]


def _shared_bytes(kernel: Kernel) -> int:
    return sum(array.size or 0 for array in _static_arrays(kernel))
