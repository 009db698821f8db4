"""The sizes that a kernel's tensor maps must give their boxes. The kernel cannot see them, so they are conditions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from gpurepair.engine.events import Access, Visit
from gpurepair.engine.summary import Summary
from gpurepair.ir import nodes as il
from gpurepair.symbolic.division import wrap
from gpurepair.symbolic.terms import constant_of, content


def needed_boxes(summary: Summary) -> list[str]:
    """A guess from the layout of shared memory and the bytes that barriers expect. The proof then tests it."""
    open_boxes: dict[il.Operand, str] = {
        p.value: p.name for p in summary.inputs.kernel.parameters if _is_open(p, summary)
    }
    copies: dict[il.Operand, list[Access]] = defaultdict(list)
    for access in summary.accesses:
        if (
            isinstance(access.statement, il.BulkCopy)
            and access.statement.length in open_boxes
            and access.kind != "atomic"
        ):
            copies[access.statement.length].append(access)
    sizes = {box: size for box, accesses in copies.items() if (size := _room(accesses, summary))}
    for expected, boxes in _expectations(summary):
        unsure = [box for box in dict.fromkeys(boxes) if box in copies and not _stride(copies[box])] or boxes[-1:]
        rest = expected - sum(sizes.get(box, 0) for box in boxes if box != unsure[-1])
        if unsure[-1] in copies and rest > 0 and not rest % boxes.count(unsure[-1]):
            sizes[unsure[-1]] = rest // boxes.count(unsure[-1])
    return [f"{open_boxes[box]} == {size}" for box, size in sizes.items()]


def _is_open(parameter: il.Parameter, summary: Summary) -> bool:
    lengths = (each.length for each in summary.flow.statements if isinstance(each, il.BulkCopy) and each.coordinates)
    return parameter.value in lengths and not summary.inputs.names[parameter.name].is_const


def _stride(accesses: list[Access]) -> int:
    """The least distance between two places that are copied to or from. Zero if there is just one."""
    starts = sorted({constant_of(each.offset) for each in accesses})
    gaps = [content(each.offset - constant_of(each.offset)) for each in accesses]
    gaps += (later - start for start, later in pairwise(starts))
    return min((gap for gap in gaps if gap > 1), default=0)


def _room(accesses: list[Access], summary: Summary) -> int | None:
    """Up to the next stage, or else the next barrier or copy, or the end of the array."""
    first = accesses[0]
    start = constant_of(first.offset)
    others = (each for each in summary.accesses if each.array is first.array and each not in accesses)
    ends = [constant_of(each.offset) for each in others if isinstance(each.statement, il.BulkCopy | il.Initialise)]
    ends += [first.array.size] if first.array and first.array.size else []
    return _stride(accesses) or min((end - start for end in ends if end > start), default=None)


def _expectations(summary: Summary) -> Iterator[tuple[int, list[il.Operand]]]:
    """Each constant number of bytes that is expected, with the lengths of the copies beside it to that barrier."""
    signals = [each for each in summary.accesses if each.kind == "atomic"]
    for visit in (each for each in summary.timeline if isinstance(each, Visit)):
        if (
            isinstance(visit.node, il.Arrive)
            and visit.node.bytes
            and (total := wrap(visit.values[2], 32, False)).is_const
        ):
            own = next(
                (each for each in reversed(signals) if each.statement is visit.node and each.index < visit.index), None
            )
            copies = {
                (each.position, each.lineage if each.guard is own.guard else None): each.statement.length
                for each in signals
                if own and isinstance(each.statement, il.BulkCopy)
                and (each.array, each.offset, each.loops) == (own.array, own.offset, own.loops)
            }  # fmt: skip
            if copies:
                yield int(total.value), list(copies.values())
