"""A race that one more statement ends: a fence, a proxy fence, a wait for a group, or a barrier beside split ones."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from gpurepair.frontend.syntax import Node
from gpurepair.ir import nodes as il
from gpurepair.ir.operands import is_pipeline_step
from gpurepair.repairer.editing.layout import insert_after, insert_before
from gpurepair.repairer.editing.tree import ancestors, is_bare_body, is_statement, statements_in
from gpurepair.repairer.faults.proposals import Fault, Spot, Step
from gpurepair.repairer.files import frames_of
from gpurepair.results import Defect

_MOST_PROPOSALS = 6
_SIGNALS = il.Barrier | il.Arrive | il.Await | il.Atomic | il.BulkCopy | il.MatrixRead


class _Cure(NamedTuple):
    name: str
    text: str


def _ptx(name: str, instructions: str) -> _Cure:
    return _Cure(name, f'asm volatile("{instructions}" ::: "memory");')


_FENCE, _BARRIER = _Cure("a fence", "__threadfence();"), _Cure("a barrier", "__syncthreads();")
_CLUSTER = _ptx("a cluster barrier", "barrier.cluster.arrive; barrier.cluster.wait;")
_PROXIES = {
    il.Space.SHARED: _ptx("a proxy fence", "fence.proxy.async.shared::cta;"),
    il.Space.GLOBAL: _ptx("a proxy fence", "fence.proxy.async;"),
}
_WAITS: dict[il.Queue, _Cure] = {
    "copy": _ptx("a wait for the copies", "cp.async.wait_group 0;"),
    "bulk": _ptx("a wait for the bulk copies", "cp.async.bulk.wait_group 0;"),
    "matrix": _ptx("a wait for the products", "wgmma.wait_group.sync.aligned 0;"),
}


def missing_statements(fault: Fault) -> Iterator[list[Step]]:
    races = fault.defects("race") if fault.kernel.language == "cuda" else []
    proposals = (tuple(steps) for defect in races[:1] for steps in _Race(fault, defect).proposals())
    seen = set()
    for steps in islice(proposals, _MOST_PROPOSALS):
        if (key := tuple((step.file, step.offset, step.what) for step in steps)) not in seen:
            seen.add(key)
            yield list(steps)


class _Race:
    def __init__(self, fault: Fault, defect: Defect) -> None:
        self._fault, self._defect, self._statements = fault, defect, fault.flow.statements
        places = [each.position for each in defect.occurrences]
        accesses = (each for each in self._statements if not isinstance(each, il.Assign | il.Havoc))
        self._involved = sorted((s for s in accesses if s.position in places), key=lambda s: places.index(s.position))

    def proposals(self) -> Iterator[list[Step]]:
        defect, involved = self._defect, self._involved
        if not involved:
            return
        if not any(map(is_pipeline_step, self._statements)):
            yield from self._fences()
            return
        first, last = involved[0], involved[-1]
        edge = next((each.action for each in defect.occurrences if each.action in ("start", "exit")), None)
        is_far = len({each.thread.block for each in defect.occurrences if each.thread}) > 1
        for queue in dict.fromkeys(filter(None, map(_queue_of, involved))):
            yield from self._waits(queue, edge == "exit")
        if edge == "exit":
            yield [self._at_end(_CLUSTER)]
        elif edge == "start":
            yield [_step(self._enclosing(first)[-1], _CLUSTER, after=False)]
        for setup in (each for each in involved if isinstance(each, il.Initialise)):
            yield [_step(self._enclosing(setup)[-1], _CLUSTER if is_far else _BARRIER, after=True)]
        if not edge and isinstance(last, il.BulkCopy | il.MatrixRead) and not isinstance(first, il.BulkCopy):
            yield [_step(self._quiet(first), _PROXIES[defect.space or il.Space.GLOBAL], after=True)]
        for each in (last, first) if not edge else ():
            yield [_step(self._quiet(each), _CLUSTER if is_far else _BARRIER, after=each is not last)]

    def _waits(self, queue: il.Queue, is_at_exit: bool) -> Iterator[list[Step]]:
        """As late as will do, so that the most stays in flight."""
        cure, commits = _WAITS[queue], [s for s in self._statements if isinstance(s, il.Commit) and s.queue == queue]
        if is_at_exit and commits and queue == "bulk":
            yield [self._at_end(cure)]
        for commit in commits[:1]:
            later = self._statements[self._statements.index(commit) :]
            for signal in islice((each for each in later if isinstance(each, il.Barrier | il.Arrive)), 1):
                yield [_step(self._enclosing(signal)[0], cure, after=False)]
            yield [_step(self._enclosing(commit)[0], cure, after=True)]

    def _fences(self) -> Iterator[list[Step]]:
        """Before the atomic that follows the write, and after the one that the other access depends on."""
        flow, atomics = self._fault.flow, [each for each in self._statements if isinstance(each, il.Atomic)]
        tests = [
            block.terminator.condition for block in flow.blocks.values() if isinstance(block.terminator, il.Branch)
        ]
        told = (x for each in self._statements if isinstance(each, il.Store) for x in each.values if x.type.bits <= 32)
        used = flow.sources([*tests, *told], False)
        receivers = [each for each in atomics if each.target in used and each not in self._involved]
        senders = [each for each in atomics if each.op != "load" and each not in self._involved]
        senders = [each for each in senders if each not in receivers] or senders
        if not receivers or not senders:
            return
        release = _step(self._enclosing(senders[-1])[0], _FENCE, after=False)
        acquire = _step(self._enclosing(receivers[0])[0], _FENCE, after=True)
        yield from ([release], [acquire], [release, acquire])

    def _enclosing(self, statement: il.Statement) -> list[Spot]:
        """The kernel's own statements that it is in, and that another can stand beside, the innermost first."""
        file, document, node = self._fault.spot([*frames_of(statement.position)][-1])
        nodes = (each for each in (node, *ancestors(node)) if is_statement(each) and not is_bare_body(each))
        return [Spot(file, document, each) for each in nodes if each.type != "compound_statement"] or [self._fault.body]

    def _quiet(self, statement: il.Statement) -> Spot:
        """The largest of those in which threads do not signal."""
        signals = (each for each in self._statements if isinstance(each, _SIGNALS) and each is not statement)
        places = [place for each in signals if (place := self._fault.files.place([*frames_of(each.position)][-1]))]

        def is_quiet(node: Node) -> bool:
            return not any(node.start_byte <= place.offset < node.end_byte for place in places)

        spots = self._enclosing(statement)
        return next((spot for spot in reversed(spots) if is_quiet(spot.node)), spots[0])

    def _at_end(self, cure: _Cure) -> Step:
        file, document, body = self._fault.body
        return _step(Spot(file, document, statements_in(body)[-1]), cure, after=True)


def _queue_of(statement: il.Statement) -> il.Queue | None:
    if isinstance(statement, il.BulkCopy):
        return "bulk" if statement.barrier is None else None
    if isinstance(statement, il.Copy):
        return "copy" if statement.mode == "async" else None
    return "matrix" if isinstance(statement, il.MatrixRead) else None


def _step(spot: Spot, cure: _Cure, after: bool) -> Step:
    file, document, node = spot
    edit = (insert_after if after else insert_before)(document, node, cure.text)
    offset = (document.line_end(node.end_byte) or node.end_byte) + len(document.newline) if after else node.start_byte
    return Step(file, offset, (edit,), f"Add {cure.name}")
