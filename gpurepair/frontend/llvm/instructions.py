"""Lowers the instructions that compute a value from others."""

from __future__ import annotations

from collections.abc import Callable

from gpurepair.frontend.llvm import wide
from gpurepair.frontend.llvm.builder import FALSE, TRUE, Builder, Values
from gpurepair.frontend.llvm.context import Context
from gpurepair.frontend.llvm.syntax import BINARY, CASTS, Instruction, Value
from gpurepair.frontend.llvm.types import LlvmType
from gpurepair.ir.nodes import Const, Operand

_MIRRORED = {"ugt": "ult", "uge": "ule", "sgt": "slt", "sge": "sle", "ogt": "olt", "oge": "ole"}
_NEGATED = {"ord": "uno", "une": "oeq", "ueq": "one", "ugt": "ole", "uge": "olt", "ult": "oge", "ule": "ogt"}


def elements(context: Context, value: Value) -> list[Values]:
    """The scalars of each element of a vector; any other value is one element."""
    scalars = context.lower(value)
    step = len(value.type.scalar.leaves)
    return [scalars[start : start + step] for start in range(0, len(scalars), step)]


def _binary(context: Context, instruction: Instruction) -> Values:
    build, op = context.build, instruction.opcode
    left, right = instruction.operands
    if left.type.scalar.is_wide:
        pairs = zip(elements(context, left), elements(context, right), strict=True)
        return tuple(limb for a, b in pairs for limb in wide.binary(build, op, a, b))
    return tuple(build.op(op, a.type, a, b) for a, b in zip(context.lower(left), context.lower(right), strict=True))


def compare_integers(build: Builder, predicate: str, left: Values, right: Values) -> Operand:
    if predicate in _MIRRORED:
        predicate, left, right = _MIRRORED[predicate], right, left
    return (
        build.compare(predicate, left[0], right[0]) if len(left) == 1 else wide.compare(build, predicate, left, right)
    )


def compare_floats(build: Builder, predicate: str, left: Values, right: Values) -> Operand:
    if predicate in ("true", "false"):
        return TRUE if predicate == "true" else FALSE
    if predicate in _NEGATED:
        return build.negate(compare_floats(build, _NEGATED[predicate], left, right))
    if predicate in _MIRRORED:
        predicate, left, right = _MIRRORED[predicate], right, left
    if predicate == "one":
        return build.binary("or", build.compare("folt", left[0], right[0]), build.compare("folt", right[0], left[0]))
    return build.compare(f"f{predicate}", left[0], right[0])


def _compare(context: Context, instruction: Instruction) -> Values:
    compare = compare_integers if instruction.opcode == "icmp" else compare_floats
    left, right = (elements(context, operand) for operand in instruction.operands)
    return tuple(compare(context.build, instruction.words[-1], a, b) for a, b in zip(left, right, strict=True))


def _cast(context: Context, instruction: Instruction) -> Values:
    source, type = instruction.operands[0], instruction.type
    if instruction.opcode == "addrspacecast":
        return context.lower(source)
    if instruction.opcode == "bitcast":
        return context.build.regroup(context.lower(source), type.types)
    converted = (_convert(context.build, instruction.opcode, value, type.scalar) for value in elements(context, source))
    return tuple(scalar for value in converted for scalar in value)


def _convert(build: Builder, op: str, value: Values, type: LlvmType) -> Values:
    is_wide = len(value) > 1 or type.is_wide
    if op in ("fptrunc", "fpext"):
        return (build.op("fpconvert", type.types[0], *value),)
    if "fp" in op and is_wide:
        return tuple(build.op(f"function.wide_{op}.{index}", limb, *value) for index, limb in enumerate(type.types))
    if "fp" in op:
        return (build.op(op, type.types[0], *value),)
    if is_wide:
        return wide.extend(build, value, type.types, op == "sext")
    return (build.resize(value[0], type.types[0], op == "sext"),)


def _select(context: Context, instruction: Instruction) -> Values:
    conditions, then, otherwise = map(context.lower, instruction.operands)
    step = len(then) // len(conditions)
    return tuple(context.build.select(conditions[i // step], then[i], otherwise[i]) for i in range(len(then)))


def _negate(context: Context, instruction: Instruction) -> Values:
    return tuple(context.build.op("fneg", value.type, value) for value in context.lower(instruction.operands[0]))


def _freeze(context: Context, instruction: Instruction) -> Values:
    return context.lower(instruction.operands[0])


def _field(instruction: Instruction) -> slice:
    type, start, end = instruction.operands[0].type, 0, 0
    for index in instruction.indices:
        first, last = type.leaf_range(index)
        type, start, end = type.member(index)[1], start + first, start + last
    return slice(start, end)


def _extract_value(context: Context, instruction: Instruction) -> Values:
    return context.lower(instruction.operands[0])[_field(instruction)]


def _insert_value(context: Context, instruction: Instruction) -> Values:
    scalars = list(context.lower(instruction.operands[0]))
    scalars[_field(instruction)] = context.lower(instruction.operands[1])
    return tuple(scalars)


def _choose(build: Builder, index: Operand, number: int, then: Values, otherwise: Values) -> Values:
    chosen = build.compare("eq", index, number)
    return tuple(build.select(chosen, a, b) for a, b in zip(then, otherwise, strict=True))


def _extract_element(context: Context, instruction: Instruction) -> Values:
    vector, index = instruction.operands
    build, position, items = context.build, context.scalar(index), elements(context, vector)
    if isinstance(position, Const) and position.bits < len(items):
        return items[position.bits]
    result = context.lower(Value(vector.type.scalar, "poison"))
    for number, item in enumerate(items):
        result = _choose(build, position, number, item, result)
    return result


def _insert_element(context: Context, instruction: Instruction) -> Values:
    vector, element, index = instruction.operands
    new, position = context.lower(element), context.scalar(index)
    items = enumerate(elements(context, vector))
    return tuple(scalar for number, old in items for scalar in _choose(context.build, position, number, new, old))


def _shuffle(context: Context, instruction: Instruction) -> Values:
    left, right, mask = instruction.operands
    items = elements(context, left) + elements(context, right)
    undefined = Value(left.type.scalar, "poison")
    picked = (items[i.bits] if isinstance(i, Const) else context.lower(undefined) for i in context.lower(mask))
    return tuple(scalar for item in picked for scalar in item)


PURE: dict[str, Callable[[Context, Instruction], Values]] = {
    **dict.fromkeys(BINARY, _binary),
    **dict.fromkeys(CASTS, _cast),
    "icmp": _compare,
    "fcmp": _compare,
    "select": _select,
    "fneg": _negate,
    "freeze": _freeze,
    "extractvalue": _extract_value,
    "insertvalue": _insert_value,
    "extractelement": _extract_element,
    "insertelement": _insert_element,
    "shufflevector": _shuffle,
}
