"""Lowers a TTIR kernel to the IL. `threads.py` says what a thread is."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from math import prod
from typing import NamedTuple

from gpurepair.errors import UnsupportedError
from gpurepair.ir import nodes as il
from gpurepair.ir.operations import FUNCTION_PREFIX
from gpurepair.ir.validate import validate
from gpurepair.triton.code import Code
from gpurepair.triton.dependence import ACCESSES, ATOMICS, Dependence, data_of, steering_of
from gpurepair.triton.scalars import pointee_of, type_of
from gpurepair.triton.threads import Threads
from gpurepair.triton.tiles import Slot, Tiles, Wanted, is_recomputed
from gpurepair.triton.ttir import Block, Op, Value, unescape, walk

IN_PLACE = "a tile that is loaded or stored, and then stored in place, is held by the same threads both times"
_HINTS = "what tl.multiple_of, tl.max_contiguous and tl.max_constancy promise is true"
_MOST_PASSES = 64
PURE = (
    "tt.dot", "tt.dot_scaled", "tt.reduce", "tt.scan", "tt.gather", "tt.histogram", "tt.cat", "tt.reshape",
    "tt.map_elementwise", "tt.elementwise_inline_asm",
)  # fmt: skip
"""They touch no memory, and their results are not followed."""
_NO_EFFECT = ("tt.print", "scf.yield", "scf.condition")
_ATOMIC_NAMES = {"max": "smax", "min": "smin", "exch": "exchange"}
_LAUNCH_VALUES = {"tt.get_program_id": "block", "tt.get_num_programs": "grid_dim"}


class Lowered(NamedTuple):
    kernel: il.Kernel
    threads: Threads
    dependence: Dependence


def lower(
    blocks: list[Block],
    name: str,
    position: il.Position,
    parameters: Sequence[str],
    shared: Iterable[Sequence[str]] = (),
    shifted: Sequence[str] = (),
    warps: int = 4,
    atomics_wait: bool = False,
) -> Lowered:
    """`shared` has the groups of parameters that point into one buffer.

    Those that are `shifted` point to different places in it. Each is split into the buffer and a number of bytes.
    """
    if len(parameters) != len(blocks[0].params):
        raise UnsupportedError(f"{position}: an argument of '{name}', such as a tensor descriptor, is not modelled")
    dependence = Dependence(blocks, [[parameters.index(each) for each in group] for group in shared])
    _refuse_unmodelled(dependence)
    threads, wanted = Threads(dependence, warps), Wanted()
    arguments = list(zip(parameters, blocks[0].params, strict=True))
    operands = [il.Address(own) if each.is_pointer else il.Var(own, type_of(each.type)) for own, each in arguments]
    starts: dict[il.Operand, il.Var] = {il.Address(own): il.Var(start_of(own), il.I64) for own in shifted}
    for _ in range(_MOST_PASSES):
        writer = _Writer(dependence, threads, wanted, atomics_wait)
        given = [
            writer.code.assign("offset", il.PTR, each, starts[each]) if each in starts else each for each in operands
        ]
        if writer.function(blocks, given):
            break
    else:
        raise UnsupportedError(f"{position}: '{name}' moves its tiles' elements in too many ways")
    elements = {own: pointee_of(each.type) for own, each in arguments if each.is_pointer}
    has_hints = any(re.search(r"tt\.(divisibility|contiguity|constancy)", op.text) for op in dependence.ops)
    kernel = il.Kernel(
        name,
        tuple(il.Parameter(each[0], each, index=index) for index, each in enumerate([*operands, *starts.values()])),
        tuple(il.Array(own, il.Space.GLOBAL, own, None, type_.size, type_) for own, type_ in elements.items()),
        tuple(writer.code.blocks),
        position,
        max_threads=prod(threads.block),
        required_block=threads.block,
        assumptions=(IN_PLACE,) * threads.shares_a_role + (_HINTS,) * has_hints,
    )
    validate(kernel)
    return Lowered(kernel, threads, dependence)


def start_of(parameter: str) -> str:
    return f"{parameter}.start"


def _refuse_unmodelled(dependence: Dependence) -> None:
    for op in dependence.ops:
        if any(extent & extent - 1 for result in op.results for extent in result.shape):
            raise op.unmodelled("a tile whose extent is no power of two")
        if op.name in ACCESSES and "tensor" in op.operands[0].type:
            raise op.unmodelled("a block pointer")
        if op.name == "tt.elementwise_inline_asm" and re.search(r"pure = false|\[", op.text):
            raise op.unmodelled("inline assembly that may touch memory")
        if op.name in PURE:
            for inner in walk(op.regions):
                if not (is_recomputed(inner) or inner.name.endswith((".return", "scf.if", "scf.yield"))):
                    raise inner.unmodelled(f"{inner.name} inside {op.name}")
        if op.name == "scf.while":
            inside = set(walk(op.regions))
            for source in (each.op for each in dependence.sources(op.regions[0].yielded[:1])):
                if source and source in inside and (source.name in ATOMICS or "isVolatile = true" in source.text):
                    raise op.unmodelled("a loop that waits for another program, as a lock does,")


def _types(slots: Iterable[Slot]) -> list[il.Type]:
    return [type_of(value.type) for value, _ in slots]


class _Writer:
    def __init__(self, dependence: Dependence, threads: Threads, wanted: Wanted, atomics_wait: bool) -> None:
        self._atomics_wait = atomics_wait
        self._dependence, self._threads, self.code = dependence, threads, Code()
        steady = {op for op, buffer in dependence.buffers.items() if buffer not in dependence.written}
        self._tiles = Tiles(self.code, threads.block, wanted, steady)
        self._iterations: list[il.Operand] = []
        """For each loop around the code in hand, a value that differs from one iteration to the next."""
        self._params: dict[str, tuple[list[Value], list[Slot]]] = {}

    def function(self, blocks: list[Block], arguments: Sequence[il.Operand]) -> bool:
        """Returns whether the code is complete."""
        tiles = self._tiles
        tiles.bind(tiles.slots(blocks[0].params), arguments)
        self._params = {block.label: (block.params, tiles.slots(block.params)) for block in blocks[1:]}
        self._run(blocks[0])
        for block in blocks[1:]:
            slots = self._params[block.label][1]
            tiles.bind(slots, self.code.start(block.label[1:], _types(slots)))
            with tiles.scope():
                self._run(block)
        return tiles.is_complete

    def _run(self, block: Block) -> None:
        for op in block.ops:
            self.code.position = op.position if op.position.line else self.code.position
            self._operation(op)

    def _operation(self, op: Op) -> None:
        code, tiles = self.code, self._tiles
        if is_recomputed(op):
            scalars = [(result, ()) for result in op.results if not result.shape]
            tiles.bind(scalars, [tiles.at(*each) for each in scalars])
        elif op.name in ACCESSES:
            self._access(op)
        elif op.name in PURE:
            self._unknown_results(op)
        elif op.name in _LAUNCH_VALUES:
            tiles.bind(
                tiles.slots(op.results), [code.assign(f"{_LAUNCH_VALUES[op.name]}.{op.text.split()[0]}", il.I32)]
            )
        elif op.name == "gpu.barrier" or (op.name == "ttg.barrier" and op.text.split()[0] == "all"):
            code.add(il.Barrier(il.Scope.BLOCK, position=op.position))
        elif op.name in ("tt.assert", "llvm.intr.assume"):
            self._assertion(op)
        elif op.name == "ub.poison":
            slots = tiles.slots(op.results)
            tiles.bind(slots, [code.havoc(type_, "a variable that has no value yet") for type_ in _types(slots)])
        elif op.name in ("scf.for", "scf.while", "scf.if"):
            {"scf.for": self._for, "scf.while": self._while, "scf.if": self._if}[op.name](op)
        elif op.name in ("cf.br", "cf.cond_br"):
            self._jump(op)
        elif op.name == "tt.return":
            code.end(il.Return(position=op.position))
        elif op.name not in _NO_EFFECT:
            raise op.unmodelled()

    @contextmanager
    def _only_if(self, condition: il.Operand) -> Iterator[None]:
        self.code.enter_if(condition, after := self.code.label())
        with self._tiles.scope(condition):
            yield
        self.code.jump(after)
        self.code.start(after)

    def _access(self, op: Op) -> None:
        """The address is worked out under the mask, so that an element which is masked off cannot overflow."""
        code, tiles, threads = self.code, self._tiles, self._threads
        data, (pointer, *mask) = data_of(op), steering_of(op)
        own, type_ = threads.element(pointer), pointee_of(pointer.type)
        active = code.assign("eq", il.BOOL, tiles.thread["z"], il.Const(threads.roles[op], il.I32))
        spans = zip("xy", threads.span(pointer), strict=True)
        tests = [code.assign("slt", il.BOOL, tiles.thread[axis], il.Const(size, il.I32)) for axis, size in spans]
        for test in (*tests, *(tiles.at(each, own) for each in mask)):
            active = code.assign("and", il.BOOL, active, test)
        words = [word.strip() for word in op.text.partition("%")[0].split(",")] if op.name in ATOMICS else []
        self._barrier_of_atomic(op, "release" in words or "acq_rel" in words)
        with self._only_if(active):
            address, args = tiles.at(pointer, own), tuple(tiles.at(each, own) for each in data)
            if op.name == "tt.load":
                code.add(il.Load((code.variable(type_),), address, op.position, type_.size))
            elif op.name == "tt.store":
                code.add(il.Store(address, args, op.position, type_.size))
            else:
                name = _ATOMIC_NAMES.get(words[0], words[0]) if op.name == "tt.atomic_rmw" else "cas"
                scope = il.Scope.BLOCK if "cta" in words else il.Scope.GRID
                code.add(il.Atomic(code.variable(type_), name, address, args, scope, op.position))
        self._barrier_of_atomic(op, "acquire" in words or "acq_rel" in words)
        if op.name == "tt.load":
            slots = tiles.slots(op.results)
            tiles.bind(slots, [tiles.loaded(op, element) for _, element in slots])
        else:
            self._unknown_results(op)

    def _barrier_of_atomic(self, op: Op, is_there: bool) -> None:
        """An atomic orders the accesses of its whole program: Triton puts a barrier on each side that it orders."""
        if is_there and self._atomics_wait:
            self.code.add(il.Barrier(il.Scope.BLOCK, position=op.position))

    def _unknown_results(self, op: Op) -> None:
        """Each is some function of its place and of what it is computed from, so a program's threads agree on it."""
        code, tiles = self.code, self._tiles
        if not (slots := tiles.slots(op.results)):
            return
        args: list[il.Operand]
        if (scalars := self._dependence.determinants(op.results[0])) is None:
            args = [code.assign(f"block.{axis}", il.I32) for axis in "xyz"]
        else:
            args = [operand for operand in map(tiles.at, scalars) if not isinstance(operand, il.Const)]
        for value, element in slots:
            name = f"{FUNCTION_PREFIX}{self._dependence.ops.index(op)}.{op.results.index(value)}.{op.name[3:]}"
            result = code.assign(name, type_of(value.type), *args, *self._iterations, tiles.index(element))
            tiles.bind([(value, element)], [result])

    def _assertion(self, op: Op) -> None:
        """The compiler relies on a `tl.assume`, so that is checked too."""
        condition, threads = op.operands[0], self._threads
        if any(size > most for size, most in zip(threads.span(condition), threads.block, strict=False)):
            raise op.unmodelled("an assertion about a tile that is larger than any that is loaded or stored")
        message = unescape(op.text.split('"')[1]) if op.name == "tt.assert" else "tl.assume"
        self.code.add(il.Claim("assert", self._tiles.at(condition, threads.element(condition)), message, op.position))

    def _jump(self, op: Op) -> None:
        edges = []
        for label, args in op.successors:
            params, slots = self._params[label]
            edges.append(il.Edge(label[1:], tuple(self._tiles.passed(slots, params, args))))
        if len(edges) == 1:
            self.code.end(il.Jump(edges[0], op.position))
        else:
            self.code.end(il.Branch(self._tiles.at(op.operands[0]), edges[0], edges[1], op.position))

    def _if(self, op: Op) -> None:
        code, tiles = self.code, self._tiles
        slots, otherwise, after = tiles.slots(op.results), code.label(), code.label()

        def run(side: Block) -> None:
            with tiles.scope():
                self._run(side)
                code.jump(after, tiles.passed(slots, op.results, side.yielded))

        code.enter_if(tiles.at(op.operands[0]), otherwise)
        run(op.regions[0])
        code.start(otherwise)
        run(op.regions[1] if op.regions[1:] else Block(op))
        tiles.bind(slots, code.start(after, _types(slots)))

    def _for(self, op: Op) -> None:
        code, tiles, body = self.code, self._tiles, op.regions[0]
        first, limit, step = map(tiles.at, op.operands[:3])
        carried, head, after = body.params[1:], code.label(), code.label()
        slots, results = tiles.slots(carried), tiles.slots(op.results)
        code.jump(head, [first, *tiles.passed(slots, carried, op.operands[3:])])
        counter, *values = code.start(head, [first.type, *_types(slots)])
        tiles.bind([(body.params[0], ()), *slots], [counter, *values])
        more = code.assign("ult" if op.text.split()[0] == "unsigned" else "slt", il.BOOL, counter, limit)
        code.enter_if(more, after, tiles.passed(results, op.results, carried))
        with self._iteration(counter):
            self._run(body)
            passed = tiles.passed(slots, carried, body.yielded)
            code.position = op.position
            code.jump(head, [code.assign("add", first.type, counter, step), *passed])
        tiles.bind(results, code.start(after, _types(results)))

    def _while(self, op: Op) -> None:
        code, tiles, (test, body) = self.code, self._tiles, op.regions
        slots, results, inner = (tiles.slots(each) for each in (test.params, op.results, body.params))
        head, after = code.label(), code.label()
        code.jump(head, [il.Const(0, il.I64), *tiles.passed(slots, test.params, op.operands)])
        counter, *values = code.start(head, [il.I64, *_types(slots)])
        tiles.bind(slots, values)
        with self._iteration(counter):
            self._run(test)
            more, *passed = test.yielded
            code.enter_if(tiles.at(more), after, tiles.passed(results, op.results, passed))
            tiles.bind(inner, tiles.passed(inner, body.params, passed))
            self._run(body)
            following = code.assign("add", il.I64, counter, il.Const(1, il.I64))
            code.jump(head, [following, *tiles.passed(slots, test.params, body.yielded)])
        tiles.bind(results, code.start(after, _types(results)))

    @contextmanager
    def _iteration(self, counter: il.Operand) -> Iterator[None]:
        self._iterations.append(counter)
        with self._tiles.scope():
            yield
        self._iterations.pop()
