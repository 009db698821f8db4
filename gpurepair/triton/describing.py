"""Says what was checked and what was found in Triton's own terms: programs, tiles, constants and tensors."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from gpurepair.ir.nodes import Position
from gpurepair.results import Defect, Occurrence
from gpurepair.triton.caught import Variant
from gpurepair.triton.launching import Call, Instance

AS_CALLED = "the sizes are those of the script's calls"
AS_FILLED = "the tensors of indices hold what the script puts in them"
_MOST_VALUES = 8
_TIE = re.compile(r"\S+\.(is_contiguous\(\)|(stride\(\)|shape(\[\d+\])?) == )")
_TENSOR = re.compile(r"([^\s(]+)\.(?:is_contiguous|stride|shape)\b")


def in_tiles(defect: Defect, instance: Instance) -> Defect:
    tiles = {op.position: op.operands[0] for op in instance.dependence.accesses}

    def told(occurrence: Occurrence) -> Occurrence:
        if (thread := occurrence.thread) is None:
            return occurrence
        tile = tiles.get(occurrence.position) if defect.kind != "overflow" else None
        element = instance.threads.place(tile, thread.thread) if tile else ()
        return replace(occurrence, thread=replace(thread, element=element))

    witness = defect.witness and replace(defect.witness, constants=dict(instance.variant.constants))
    defect = replace(defect, occurrences=tuple(map(told, defect.occurrences)), witness=witness)
    return replace(defect, advice=defect.advice or _advice(defect))


def is_within_a_program(defect: Defect) -> bool:
    return defect.kind == "race" and len({each.thread and each.thread.block for each in defect.occurrences}) == 1


def _advice(defect: Defect) -> str | None:
    if is_within_a_program(defect) and len(set(defect.locations)) > 1:
        return "the two elements may be held by different threads; tl.debug_barrier() between them orders them"
    if defect.kind == "race" and not is_within_a_program(defect):
        return "programs run in any order; give each its own elements, or use an atomic"
    return (
        "widen a term of the offset with .to(tl.int64) before it is multiplied" if defect.kind == "overflow" else None
    )


def is_about_inputs(condition: str) -> bool:
    """Whether it speaks of the wrapper's tensors, and not, in C, of the kernel's arguments."""
    return condition in (AS_CALLED, AS_FILLED) or _TIE.match(condition) is not None


def tensors_in(condition: str) -> list[str]:
    return _TENSOR.findall(condition)


def alternatives(ties: Iterable[str]) -> list[str]:
    """Different calls may tie one size to different values."""
    by_subject = defaultdict(list)
    for text in ties:
        by_subject[re.sub(r"is_contiguous", "stride", text).partition(" == ")[0]].append(text)
    return [" or ".join(texts) for texts in by_subject.values()]


class Coverage:
    """What the launches that were checked have in common, and so what stayed fixed."""

    def __init__(self) -> None:
        self._calls: dict[Position, dict[str, None]] = defaultdict(dict)
        self._values: dict[str, dict[str, None]] = defaultdict(dict)

    def add(self, call: Call, variants: Sequence[Variant], is_general: bool) -> None:
        if is_general:
            guards = call.describe_guards(variants)
            sizes = "for every size" + (f" with {', '.join(guards)}" if guards else "")
        else:
            sizes = "for " + (
                ", ".join(f"{each.name} of shape {each.shape}" for each in call.caught.inputs) or "its sizes"
            )
        self._calls[call.caught.origin][sizes] = None
        for variant in variants:
            literals = {name: str(each) for name, each in variant.arguments.items() if isinstance(each, int)}
            for name, value in (literals | dict(variant.constants)).items():
                self._values[name][value] = None

    def texts(self) -> Iterator[str]:
        for origin, calls in self._calls.items():
            yield from (f"as launched at {origin}, {sizes}" for sizes in calls)
        fixed = [f"{name} = {next(iter(values))}" for name, values in self._values.items() if len(values) == 1]
        if self._calls:
            yield "these stay as the script has them: " + ", ".join(["the arguments' types and ranks", *fixed])
        for name, values in ((name, sorted(each, key=lambda v: (len(v), v))) for name, each in self._values.items()):
            if values[1:]:
                yield f"{name} is one of {_abridged(values)}"


def _abridged(values: list[str]) -> str:
    is_long = len(values) > _MOST_VALUES and values[0].isdecimal()
    if is_long and values == [str(int(values[0]) << step) for step in range(len(values))]:
        return f"the powers of two from {values[0]} to {values[-1]}"
    return ", ".join(values)
