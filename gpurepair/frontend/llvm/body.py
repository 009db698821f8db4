"""Lowers the blocks of a function that can be reached, given the branches that constants decide."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from functools import lru_cache, reduce
from itertools import takewhile
from operator import or_

from gpurepair.deadline import Deadline
from gpurepair.errors import UnsupportedError
from gpurepair.frontend.llvm import memory
from gpurepair.frontend.llvm.builder import Values
from gpurepair.frontend.llvm.calls import lower_call
from gpurepair.frontend.llvm.context import Context
from gpurepair.frontend.llvm.instructions import PURE
from gpurepair.frontend.llvm.intrinsics import mark
from gpurepair.frontend.llvm.limits import MAX_LOOP_DEPTH
from gpurepair.frontend.llvm.module import Function
from gpurepair.frontend.llvm.passes import UNSET
from gpurepair.frontend.llvm.syntax import NAME, Instruction, plain_name
from gpurepair.ir.nodes import BOOL, Branch, Const, Edge, Jump, Operand, Return, Var

_SUCCESSOR = re.compile(rf"label (%{NAME})")
_NAMED_VALUE = re.compile(rf"    #dbg_value\(.* (%{NAME}), (!\d+), !DIExpression\(\)")
_LOCAL = re.compile(rf"#dbg_.*|(%{NAME})")
_PHI = re.compile(rf"  %{NAME} = phi ")
_HINT = re.compile(r'%"?([A-Za-z_]\w*)')

_RULES: dict[str, Callable[[Context, Instruction], Values]] = {
    **PURE,
    "call": lower_call,
    "load": memory.load,
    "store": memory.store,
    "alloca": memory.allocate,
    "getelementptr": memory.element_pointer,
    "atomicrmw": memory.read_modify_write,
    "cmpxchg": memory.compare_exchange,
    "fence": memory.fence,
}


def evaluate(context: Context, instruction: Instruction) -> Values:
    if instruction.opcode not in _RULES:
        raise UnsupportedError(f"the instruction '{instruction.opcode}'")
    return _RULES[instruction.opcode](context, instruction)


@lru_cache(maxsize=4096)
def _hint(result: str) -> str:
    match = _HINT.match(result)
    return match[1] if match else "t"


class Body:
    """Blocks are taken in reverse postorder, so all but a loop's back edges are known when a block's turn comes."""

    def __init__(self, context: Context, function: Function, deadline: Deadline) -> None:
        self._context, self._build, self._deadline = context, context.build, deadline
        self._lines = function.blocks
        self._successors = {label: _SUCCESSOR.findall(lines[-1]) for label, lines in self._lines.items()}
        self._rank = {label: rank for rank, label in enumerate(self._reverse_postorder())}
        self._place = {label: place for place, label in enumerate(self._lines)}
        self._reach = self._find_reach()
        self._mentions = Counter(_LOCAL.findall(function.body or ""))
        self._phis: dict[str, list[Instruction]] = {}
        self._arrivals: dict[str, list[Values]] = {}
        self._labels: dict[str, str] = {}
        self.names: dict[str, str] = {}

    def _reverse_postorder(self) -> list[str]:
        entry = next(iter(self._lines))
        seen, finished, stack = {entry}, [], [(entry, reversed(self._successors[entry]))]
        while stack:
            successor = next((label for label in stack[-1][1] if label not in seen), None)
            if successor is None:
                finished.append(stack.pop()[0])
            else:
                seen.add(successor)
                stack.append((successor, reversed(self._successors[successor])))
        return finished[::-1]

    def _find_reach(self) -> dict[str, int]:
        """For each block, those that it leads to by forward jumps, as a bit for each by its place in the text."""
        reach: dict[str, int] = {}
        for label in reversed(self._rank):
            reach[label] = reduce(or_, (reach.get(to, 0) for to in self._successors[label]), 1 << self._place[label])
        return reach

    def _is_out_of_order(self, label: str, then: str, otherwise: str) -> bool:
        """Threads in lock-step take the `then` side first, but for `if (!c)` clang swaps the sides.

        The order of the blocks in the text is still that of the source.
        """
        is_forward = self._rank[label] < min(self._rank[then], self._rank[otherwise])
        return is_forward and bool((self._reach[then] & ~self._reach[otherwise]) >> self._place[otherwise])

    def lower(self) -> None:
        """The builder's current block is taken as the entry."""
        rank = self._rank
        last_latch = {to: rank[label] for label in rank for to in self._successors[label] if rank[to] <= rank[label]}
        loop_ends: list[int] = []
        for label in rank:
            loop_ends = [end for end in (*loop_ends, last_latch.get(label, -1)) if end >= rank[label]]
            if rank[label] and label not in self._arrivals:
                continue
            if len(loop_ends) > MAX_LOOP_DEPTH:
                raise UnsupportedError(f"loops nested over {MAX_LOOP_DEPTH} deep")
            self._context.in_loop = bool(loop_ends)
            if rank[label]:
                self._enter(label, is_head=label in last_latch)
            self._block(label)

    def _enter(self, label: str, is_head: bool) -> None:
        build, arrivals = self._build, self._arrivals[label]
        params: list[Var] = []
        for phi in self._phis[label]:
            build.hint = _hint(phi.result)
            bound: list[Operand] = []
            for type in phi.type.types:
                passed = {arguments[len(params)] for arguments in arrivals}
                params.append(build.variable(type))
                bound.append(passed.pop() if len(passed) == 1 and not is_head else params[-1])
            self._context.values[phi.result] = tuple(bound)
        build.start(self._labels[label], tuple(params))

    def _block(self, label: str) -> None:
        context, build = self._context, self._build
        lines = self._lines[label]
        for line in lines[len(self._phis.get(label, ())) : -1]:
            if line[4] == "#":
                self._record_name(line)
            elif "@llvm.lifetime." not in line and not self._is_unused_unset(line):
                instruction = self._read(line)
                context.values[instruction.result] = evaluate(context, instruction)
                if build.ended:
                    return
        self._terminate(label, self._read(lines[-1]))

    def _is_unused_unset(self, line: str) -> bool:
        """Most variables are set before they are read, so a quarter of all lines are of this kind."""
        return UNSET in line and " = load " in line and self._mentions[line[2 : line.index(" = load ")]] == 1

    def _read(self, line: str) -> Instruction:
        self._deadline.check()
        build, (instruction, location) = self._build, self._context.module.instruction(line)
        build.position = self._context.debug.position(location) or build.position
        build.hint = _hint(instruction.result)
        return instruction

    def _record_name(self, line: str) -> None:
        match = _NAMED_VALUE.match(line)
        values = self._context.values.get(match[1], ()) if match else ()
        if match and len(values) == 1 and isinstance(values[0], Var):
            name = self._context.debug.variable_name(match[2])
            if name:
                self.names.setdefault(values[0].name, name)

    def _edge(self, source: str, target: str) -> Edge:
        context = self._context
        if target not in self._labels:
            if self._rank[target] <= self._rank[source]:
                raise UnsupportedError("a jump into the middle of a loop")
            self._labels[target] = self._build.labels.fresh(re.sub(r"(\.i\d*)+$", "", plain_name(target)))
            self._phis[target] = [
                context.module.instruction(line)[0] for line in takewhile(_PHI.match, self._lines[target])
            ]
        phis = self._phis[target]
        arguments = tuple(scalar for phi in phis for scalar in context.lower(phi.operands[phi.labels.index(source)]))
        self._arrivals.setdefault(target, []).append(arguments)
        return Edge(self._labels[target], arguments)

    def _terminate(self, label: str, instruction: Instruction) -> None:
        context, build = self._context, self._build
        if instruction.opcode == "ret":
            if instruction.operands:
                mark(build, "return", BOOL, context.lower(instruction.operands[0]))
            build.end(Return(False, build.position))
        elif instruction.opcode == "unreachable":
            build.fail("code that is marked unreachable is reached")
        elif instruction.opcode == "br":
            cases = [(context.scalar(condition), instruction.labels[0]) for condition in instruction.operands]
            self._choose(label, cases, instruction.labels[-1])
        elif instruction.opcode == "switch":
            self._switch(label, instruction)
        else:
            raise UnsupportedError(f"the instruction '{instruction.opcode}'")

    def _switch(self, label: str, instruction: Instruction) -> None:
        build = self._build
        if instruction.operands[0].type.is_wide:
            raise UnsupportedError("a switch on over 64 bits")
        value, *cases = map(self._context.scalar, instruction.operands)
        conditions: dict[str, Operand] = {}
        for case, target in zip(cases, instruction.labels[1:], strict=True):
            equal = build.compare("eq", value, case)
            conditions[target] = build.binary("or", conditions[target], equal) if target in conditions else equal
        self._choose(label, [(condition, target) for target, condition in conditions.items()], instruction.labels[0])

    def _choose(self, label: str, cases: list[tuple[Operand, str]], default: str) -> None:
        """Goes to the target of the first case whose condition holds."""
        build = self._build
        default = next((to for condition, to in cases if condition == Const(1, BOOL)), default)
        cases = [(condition, to) for condition, to in cases if not isinstance(condition, Const) and to != default]
        for condition, target in cases[:-1]:
            rest = build.labels.fresh("case")
            build.end(Branch(condition, self._edge(label, target), Edge(rest), build.position))
            build.start(rest)
        if cases:
            condition, target = cases[-1]
            if self._is_out_of_order(label, target, default):
                condition, target, default = build.negate(condition), default, target
            build.end(Branch(condition, self._edge(label, target), self._edge(label, default), build.position))
        else:
            build.end(Jump(self._edge(label, default), build.position))
