"""What each value of a TTIR kernel is computed from, and which arguments each pointer comes from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from gpurepair.ir.graphs import reachable
from gpurepair.triton.ttir import Block, Op, Value, walk

ATOMICS = ("tt.atomic_rmw", "tt.atomic_cas")
ACCESSES = ("tt.load", "tt.store", *ATOMICS)


def data_of(access: Op) -> list[Value]:
    return access.operands[1 : 1 + {"tt.load": 0, "tt.atomic_cas": 2}.get(access.name, 1)]


def steering_of(access: Op) -> list[Value]:
    """Its pointer, and then its mask if it has one."""
    return [access.operands[0], *access.operands[1 + len(data_of(access)) :][:1]]


class Dependence:
    def __init__(self, blocks: list[Block], shared: Iterable[Sequence[int]]) -> None:
        """`shared` has the groups of arguments, by number, that point into one buffer."""
        self.ops = list(walk(blocks))
        self.accesses = [op for op in self.ops if op.name in ACCESSES]
        self.tests: list[Value] = []
        """What decides the branches and the loops."""
        self._arguments = blocks[0].params
        self._data: dict[Value, list[Value]] = defaultdict(list)
        self._control: dict[Value, list[Value]] = defaultdict(list)
        labelled = {block.label: block for block in blocks}
        for op in self.ops:
            self._link(op, labelled)
        for param in (param for block in blocks[1:] for param in block.params):
            self._control[param] = self.tests
        self.buffers = self._buffers(shared)
        """For each access, a number that it shares with all that may touch the same memory."""
        self.written = {self.buffers[op] for op in self.accesses if op.name != "tt.load"}

    def _link(self, op: Op, labelled: dict[str, Block]) -> None:
        flows: list[tuple[list[Value], list[Value]]]
        if op.name == "scf.for":
            body, tests = op.regions[0], op.operands[:3]
            flows = [(op.operands[3:], body.params[1:]), (body.yielded, body.params[1:]), (body.params[1:], op.results)]
            flows.append((op.operands[:1], body.params[:1]))
        elif op.name == "scf.while":
            head, body = op.regions
            tests, passed = head.yielded[:1], head.yielded[1:]
            flows = [(op.operands, head.params), (body.yielded, head.params), (passed, body.params)]
            flows.append((passed, op.results))
        elif op.name == "scf.if":
            tests, flows = op.operands, [(side.yielded, op.results) for side in op.regions]
        elif op.successors:
            tests = op.operands[: len(op.successors) - 1]
            flows = [(args, labelled[label].params) for label, args in op.successors]
        else:
            captured = [each for inner in walk(op.regions) for each in inner.operands]
            tests, flows = [], [([each], [result]) for each in op.operands + captured for result in op.results]
        self.tests += tests
        for sources, targets in flows:
            for source, target in zip(sources, targets, strict=True):
                self._data[target].append(source)
                self._control[target] = tests

    def sources(self, values: Iterable[Value]) -> set[Value]:
        """Themselves included."""
        return reachable(values, lambda value: self._data[value] + self._control[value])

    def index_terms(self, values: Iterable[Value]) -> set[Value]:
        """Those that the values are arithmetic on. A load's address and a branch's test are not among them."""

        def terms(value: Value) -> list[Value]:
            is_loaded = value.op is not None and value.op.name in ACCESSES
            return [] if is_loaded else [each for each in self._data[value] if each.type != "i1"]

        return reachable(values, terms)

    def determinants(self, result: Value) -> list[Value] | None:
        """Scalars that fix the result, given the iterations of the loops around it. None if memory may change it."""

        def is_settled(value: Value) -> bool:
            return value is not result and not value.shape and value.block.owner is None

        found = reachable([result], lambda each: [] if is_settled(each) else self._data[each] + self._control[each])
        for value in found:
            if value.op is None and value.block.owner is None and value not in self._arguments:
                return None
            if not is_settled(value) and value.op in self.buffers and self.buffers[value.op] in self.written:
                return None
            if not is_settled(value) and value.op and value.op.name == "tt.get_program_id":
                return None
        return [value for op in self.ops for value in op.results if value in found and is_settled(value)]

    def arguments_of(self, pointer: Value) -> set[int] | None:
        """None for a pointer that is made from an integer, or read from memory."""
        found = reachable([pointer], lambda value: [each for each in self._data[value] if each.is_pointer])
        if any(each.op and each.op.name in ("tt.int_to_ptr", *ACCESSES) for each in found):
            return None
        return {number for number, argument in enumerate(self._arguments) if argument in found}

    def _buffers(self, shared: Iterable[Sequence[int]]) -> dict[Op, int]:
        everything = set(range(len(self._arguments)))
        targets = {op: self.arguments_of(op.operands[0]) or everything for op in self.accesses}
        owner = {number: number for number in everything}
        for group in (*shared, *targets.values()):
            joined = {owner[number] for number in group}
            owner = {number: min(joined) if old in joined else old for number, old in owner.items()}
        return {op: owner[min(numbers)] if numbers else 0 for op, numbers in targets.items()}
