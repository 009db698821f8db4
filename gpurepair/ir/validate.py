"""Checks that a kernel keeps the rules of the IL, on which the verifier and the simulator rely."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from math import prod

from gpurepair.errors import GpurepairError, UnsupportedError
from gpurepair.ir import nodes, operations
from gpurepair.ir.flow import Loop, Region, block_graph, structure
from gpurepair.ir.graphs import Dominators
from gpurepair.ir.nodes import (
    BOOL,
    I8,
    I32,
    I64,
    PTR,
    Address,
    Block,
    Kernel,
    Operand,
    Statement,
    Terminator,
    Type,
    Var,
)
from gpurepair.ir.operands import operands_of, targets_of

__all__ = ["InvalidKernelError", "validate"]


class InvalidKernelError(GpurepairError):
    def __init__(self, message: str, place: tuple[int, int] | None = None) -> None:
        super().__init__(message)
        self.place = place
        """The index of the block, and of the statement in it; the terminator comes last."""


def validate(kernel: Kernel) -> None:
    """Raises InvalidKernelError for the first broken rule."""
    if problem := next(_declaration_problems(kernel), None):
        raise InvalidKernelError(f"in kernel '{kernel.name}', {problem}")
    blocks = {block.label: block for block in kernel.blocks}
    arrays = {array.name for array in kernel.arrays}
    for place, _, node in _nodes(kernel):
        if problem := _array_problem(operands_of(node), arrays) or _type_problem(node, blocks):
            raise InvalidKernelError(problem, place)
    try:
        _check_definitions(kernel, structure(kernel))
    except UnsupportedError:
        raise InvalidKernelError(f"in kernel '{kernel.name}', a jump leads into the middle of a loop") from None


def _nodes(kernel: Kernel) -> Iterator[tuple[tuple[int, int], Block, Statement | Terminator]]:
    for number, block in enumerate(kernel.blocks):
        body: tuple[Statement | Terminator, ...] = (*block.statements, block.terminator)
        for index, node in enumerate(body):
            yield (number, index), block, node


def _declaration_problems(kernel: Kernel) -> Iterator[str]:
    variables = [parameter.value for parameter in kernel.parameters if isinstance(parameter.value, Var)]
    variables += [param for block in kernel.blocks for param in block.params]
    variables += [target for _, _, node in _nodes(kernel) for target in targets_of(node)]
    for names in (
        [f"%{variable.name}" for variable in variables],
        [f"@{array.name}" for array in kernel.arrays],
        [f"^{block.label}" for block in kernel.blocks],
        [f"the parameter '{parameter.name}'" for parameter in kernel.parameters],
    ):
        yield from (f"{name} is defined twice" for name, count in Counter(names).items() if count > 1)
    if problem := _array_problem([p.value for p in kernel.parameters], {array.name for array in kernel.arrays}):
        yield problem
    entry = kernel.blocks[0]
    if entry.params or any(edge.target == entry.label for block in kernel.blocks for edge in block.edges):
        yield "the first block has parameters, or a jump leads to it"
    if not 1 <= kernel.warp_size <= 64 or 0 in (kernel.max_threads, *(kernel.required_block or ())):
        yield "a warp or block size is out of range"
    if not 1 <= prod(kernel.cluster) <= nodes.LARGEST_CLUSTER:
        yield "the cluster's size is out of range"
    for array in kernel.arrays:
        if array.element_size < 1:
            yield f"the elements of @{array.name} have no size"
        if array.align < 1:
            yield f"the alignment of @{array.name} is not positive"
        if array.initial is not None and len(array.initial) != array.size:
            yield f"the initial bytes of @{array.name} are not of its size"
        if array.immutable and array.initial is None:
            yield f"@{array.name} is immutable, and has no initial bytes"


def _array_problem(operands: Iterable[Operand], arrays: set[str]) -> str | None:
    unknown = (value.array for value in operands if isinstance(value, Address) and value.array not in arrays)
    return next((f"@{name} is never declared" for name in unknown), None)


def _type_problem(node: Statement | Terminator, blocks: dict[str, Block]) -> str | None:
    if isinstance(node, (nodes.Jump, nodes.Branch)):
        for edge in (node.edge,) if isinstance(node, nodes.Jump) else (node.then, node.otherwise):
            if edge.target not in blocks:
                return f"there is no block ^{edge.target}"
            if [arg.type for arg in edge.args] != [param.type for param in blocks[edge.target].params]:
                return f"the arguments do not match the parameters of ^{edge.target}"
    if isinstance(node, (nodes.Assign, nodes.Atomic, nodes.Collective)):
        table = {nodes.Atomic: operations.ATOMICS, nodes.Collective: operations.COLLECTIVES}
        arities = table.get(type(node), operations.OPERATIONS)
        if isinstance(node, nodes.Assign) and node.op.startswith((operations.MATH_PREFIX, operations.FUNCTION_PREFIX)):
            return None
        if node.op not in arities:
            return f"there is no operation '{node.op}'"
        if len(node.args) != arities[node.op]:
            return f"'{node.op}' takes {arities[node.op]} arguments, not {len(node.args)}"
    if _is_well_typed(node):
        return None
    name = node.op if isinstance(node, (nodes.Assign, nodes.Atomic, nodes.Collective)) else type(node).__name__.lower()
    given = ", ".join(str(operand.type) for operand in operands_of(node))
    return f"'{name}' does not take ({given})" + "".join(f" to {target.type}" for target in targets_of(node)[:1])


def _is_integer(value: Operand | None) -> bool:
    return value is None or value.type.kind == "i"


def _has_type(value: Operand | None, type: Type) -> bool:
    return value is None or value.type == type


def _is_well_typed(node: Statement | Terminator) -> bool:
    match node:
        case nodes.Assign(target, op, args):
            return _is_operation(op, target.type, [arg.type for arg in args])
        case nodes.Load(pointer=pointer, align=align) | nodes.Store(pointer=pointer, align=align):
            return pointer.type == PTR and align > 0
        case nodes.Copy(destination, source, length, _, align, mode, event):
            has_event = (event is not None) == (mode == "group") and _is_integer(event)
            return destination.type == source.type == PTR and _is_integer(length) and align > 0 and has_event
        case nodes.Fill(destination, byte, length):
            return destination.type == PTR and byte.type == I8 and _is_integer(length)
        case nodes.Touch(_, pointer, length):
            return pointer.type == PTR and _is_integer(length)
        case nodes.Atomic(target, op, pointer, args):
            moves = op in ("load", "exchange", "cas")
            fits = moves or (target.type.is_float if op[0] == "f" else _is_integer(target))
            return pointer.type == PTR and fits and all(arg.type == target.type for arg in args)
        case nodes.Collective(target, op, scope, mask, args):
            return scope is not nodes.Scope.CLUSTER and _is_integer(mask) and _is_collective(op, target, args)
        case nodes.Barrier(scope, mask=mask):
            return scope is not nodes.Scope.CLUSTER and _is_integer(mask)
        case nodes.Wait(event=event):
            return _is_integer(event)
        case nodes.BulkCopy(destination, source, length, coordinates, barrier=barrier):
            pointers = (destination, source, barrier or source)
            return all(each.type == PTR for each in pointers) and all(x.type == I32 for x in (length, *coordinates))
        case nodes.MatrixRead(base, descriptor, rows=rows):
            return isinstance(base, Address) and descriptor.type == I64 and rows in range(8, 257, 8)
        case nodes.Initialise(pointer, count):
            return (pointer.type, count.type) == (PTR, I32)
        case nodes.Arrive(kind, barrier, count, token=token, bytes=expected):
            if kind != "mbarrier":
                return barrier.type == count.type == I32 and not (token or expected or node.copies)
            return barrier.type == PTR and count.type == (expected or count).type == I32 and _has_type(token, I64)
        case nodes.Await(kind, barrier, phase=phase, outcome=outcome):
            if kind != "mbarrier":
                return barrier.type == I32 and not (phase or outcome)
            return barrier.type == PTR and phase is not None and _is_integer(phase) and _has_type(outcome, BOOL)
        case nodes.Claim(condition=condition) | nodes.Branch(condition=condition):
            return condition.type == BOOL
    return True


def _is_collective(op: str, target: Var, args: tuple[Operand, ...]) -> bool:
    if op.startswith("shuffle."):
        return args[0].type == target.type and all(map(_is_integer, args[1:]))
    if op.startswith("reduce."):
        return args[0].type == target.type and (target.type.is_float if ".f" in op else _is_integer(target))
    return op == "opaque.uniform" or (_is_integer(target) and (op != "ballot" or args[0].type == BOOL))


def _is_operation(op: str, result: Type, args: list[Type]) -> bool:
    if op in operations.LAUNCH or op in operations.INTEGER:
        return result.kind == "i" and all(arg == result for arg in args)
    if op in operations.FLOAT:
        return result.is_float and all(arg == result for arg in args)
    if op in operations.COMPARISONS or op in operations.FLOAT_COMPARISONS:
        return result == BOOL and args[0] == args[1] and args[0].is_float == (op in operations.FLOAT_COMPARISONS)
    if op in operations.CONVERSIONS:
        return _is_conversion(op, args[0], result)
    if op == "select":
        return args == [BOOL, result, result]
    if op in ("offset", "peer"):
        return result == PTR and args == [PTR, I64 if op == "offset" else I32]
    return args == [result] if op == "other" else result.kind == "i" and all(arg == PTR for arg in args)


def _is_conversion(op: str, source: Type, result: Type) -> bool:
    integers = source.kind == result.kind == "i"
    return {
        "copy": source == result,
        "bitcast": source.bits == result.bits,
        "trunc": integers and source.bits > result.bits,
        **dict.fromkeys(("zext", "sext"), integers and source.bits < result.bits),
        **dict.fromkeys(("fptosi", "fptoui"), source.is_float and result.kind == "i"),
        **dict.fromkeys(("sitofp", "uitofp"), source.kind == "i" and result.is_float),
        "fpconvert": source.is_float and result.is_float,
    }[op]


def _innermost_loops(region: Region, around: Loop | None = None) -> Iterator[tuple[str, Loop | None]]:
    for item in region:
        yield from _innermost_loops(item.body, item) if isinstance(item, Loop) else [(item.label, around)]


def _check_definitions(kernel: Kernel, region: Region) -> None:
    dominators, loops = Dominators(block_graph(region)), dict(_innermost_loops(region))
    homes: dict[Var, tuple[str, int]] = {}
    for parameter in kernel.parameters:
        if isinstance(parameter.value, Var):
            homes[parameter.value] = kernel.blocks[0].label, -1
    for (_, index), block, node in _nodes(kernel):
        homes |= dict.fromkeys(block.params if index == 0 else (), (block.label, -1))
        homes |= dict.fromkeys(targets_of(node), (block.label, index))
    for place, block, node in _nodes(kernel):
        for value in operands_of(node) if block.label in loops else ():
            if not isinstance(value, Var):
                continue
            home, index = homes.get(value, ("", 0))
            if not dominators.dominates(home, block.label) or (home == block.label and index >= place[1]):
                raise InvalidKernelError(f"%{value.name} is not defined on every path to here", place)
            if (loop := loops[home]) and block.label not in loop.labels:
                raise InvalidKernelError(f"%{value.name} leaves its loop, but not as the argument of a jump", place)
