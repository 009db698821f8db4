"""Gives the values of host code their origins."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import TypeVar

from gpurepair.frontend.host.evaluator.origins import (
    ADDRESSES,
    At,
    Choice,
    Location,
    Origin,
    fresh,
    made_of,
    pointee,
)  # fmt: skip
from gpurepair.frontend.host.evaluator.symbols import is_number
from gpurepair.frontend.host.evaluator.values import (
    NULL,
    Address,
    ArrayType,
    Either,
    Int,
    Opaque,
    Operand,
    Pack,
    Place,
    PointerType,
    Record,
    RecordType,
    Type,
    size_in_bytes,
    type_at,
)  # fmt: skip
from gpurepair.frontend.host.formulas import make

_O = TypeVar("_O", bound=Operand)


def may_hold_pointer(type_: Type) -> bool:
    if isinstance(type_, RecordType):
        return any(map(may_hold_pointer, type_.fields.values()))
    return may_hold_pointer(type_.element) if isinstance(type_, ArrayType) else not is_number(type_)


def step_of(step: str | int | Int) -> Hashable:
    return step if isinstance(step, str) else At(step.expression if isinstance(step, Int) else step)


def location_of(place: Place) -> Location:
    return *(place.cell.location or (place.cell,)), *map(step_of, place.path)


def origin_of(operand: Operand | None) -> Origin:
    """What has none yet is new."""
    match operand:
        case Opaque(identity=NULL.identity):
            pass
        case Opaque(origin=Origin() as origin) | Record(origin=Origin() as origin):
            return origin
        case Record(parts, type_) if may_hold_pointer(type_):
            return made_of({step_of(step): origin_of(part) for step, part in parts.items()})
        case Pack(items):
            return made_of({At(position): origin_of(item) for position, item in enumerate(items)})
        case Either(test, then, otherwise):
            return Origin(Choice([origin_of(then), origin_of(otherwise)], test))
        case Address(place, punned):
            decays = punned and isinstance(type_at(place), ArrayType)
            return Origin(ADDRESSES, (*location_of(place), *[At(0)] * decays))
    return fresh()


def with_origin(value: _O, origin: Origin) -> _O:
    if isinstance(value, Opaque | Record):
        return replace(value, origin=origin)
    return value


def as_read(value: _O, origin: Origin) -> _O:
    """The value of a variable. A pointer that is known keeps its origin; an object may have been changed in part."""
    if isinstance(value, Either):
        return replace(value, then=as_read(value.then, origin), otherwise=as_read(value.otherwise, origin))
    known = isinstance(value, Opaque) and isinstance(value.type, PointerType) and value.origin
    return value if known else with_origin(value, origin)


def derived(value: _O, sources: Sequence[Operand]) -> _O:
    """The value, as one that may be any of the sources or point into it."""
    if not isinstance(value, Opaque | Record) or not may_hold_pointer(value.type):
        return value
    origins = [origin_of(source) for source in sources if isinstance(source, Opaque | Record | Either)]
    return with_origin(value, origins[0] if len(origins) == 1 else Origin(Choice(origins))) if origins else value


def element_of(pointer: Operand, index: Operand) -> Location:
    position = index.expression if isinstance(index, Int) else None
    if isinstance(pointer, Opaque) and pointer.offset != 0 and position is not None:
        stride = size_in_bytes(pointer.type.pointee) if isinstance(pointer.type, PointerType) else None
        position = make("+", make("/", pointer.offset, stride), position) if stride and pointer.offset else None
    return pointee(origin_of(pointer), At(position))
