"""Makes values of a type, and puts them in variables."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from gpurepair.deadline import Deadline
from gpurepair.frontend.host.evaluator.names import Names
from gpurepair.frontend.host.evaluator.origins import (
    BLANK,
    At,
    Choice,
    Entry,
    Holder,
    Origin,
    Stored,
    Version,
    alternatives,
    made_of,
)
from gpurepair.frontend.host.evaluator.standard import SYSTEM
from gpurepair.frontend.host.evaluator.survey import Survey
from gpurepair.frontend.host.evaluator.symbols import is_number
from gpurepair.frontend.host.evaluator.tracing import derived, location_of, may_hold_pointer, origin_of, with_origin
from gpurepair.frontend.host.evaluator.values import (
    AUTO,
    GRAPH_NODE,
    INT,
    TENSOR,
    UNKNOWN,
    Address,
    ArrayType,
    Either,
    FloatType,
    Function,
    Held,
    Int,
    IntType,
    Opaque,
    Operand,
    OtherType,
    Pack,
    Place,
    PointerType,
    Record,
    RecordType,
    Type,
    Value,
    may_hold_function,
    part_type,
    size_in_bytes,
    type_of,
)  # fmt: skip
from gpurepair.frontend.host.formulas import make, names_in


class Storing(Names):
    def __init__(self, survey: Survey, deadline: Deadline) -> None:
        super().__init__(survey, deadline)
        self.between_calls = Entry([Origin(BLANK)])
        """Memory as any function leaves it that is called from out of sight."""
        self._entries: dict[str, Entry] = {}
        self._addresses: dict[str, Origin] = {}
        """The unknowns that are pointers cast to integers."""

    def entry(self, name: str) -> Entry:
        return self._entries.setdefault(name, Entry([Origin(self.between_calls)]))

    def note_call(self, name: str, arguments: Sequence[Operand], memory: Version | None = None) -> None:
        """A function that is evaluated for any caller may be given these pointers."""
        memory = memory or self.state.memory
        for position, argument in enumerate(arguments):
            if may_hold_pointer(type_of(argument)):
                memory = Stored(memory, ((name, position),), self.origin(argument))
        if self.state.live:
            self.entry(name).arms.append(Origin(memory))

    def origin(self, operand: Operand) -> Origin:
        """Nothing escapes by this."""
        operand = self.follow(operand)
        if isinstance(operand, Either):
            return Origin(Choice([self.origin(operand.then), self.origin(operand.otherwise)], operand.test))
        if isinstance(operand, Place) and not operand.cell.constant:
            return self.now(location_of(operand))
        return origin_of(self.read(operand) if isinstance(operand, Place) else operand)

    def assign(self, target: Operand, source: Operand) -> Operand:
        function = self.follow(source)
        if isinstance(target, Place) and isinstance(function, Function) and self._add_function(target, function):
            return target
        if isinstance(target, Place) and target.cell.type is GRAPH_NODE and self._describe_node(target, function):
            return target
        location = self.location(target)
        value = self.construct(type_of(target), source if isinstance(source, Pack) else self.load(source))
        if isinstance(target, Place):
            self.write(target, self.as_given(value, target))
            return target
        if may_hold_pointer(type_of(value)) and may_hold_pointer(type_of(source)):
            self.record(location, origin_of(value))
            sides = map(self.location, (target.then, target.otherwise)) if isinstance(target, Either) else ()
            for other in filter(None, (*sides, *alternatives(location or ()))):
                self.record(other, Origin(Choice([self.now(other), origin_of(value)])))
        self.escape(target)
        self.clobber()
        return value

    def _describe_node(self, field: Place, handle: Operand) -> bool:
        if field.path == ("func",) and isinstance(handle, Function):
            self.node_kernels.append((field.cell, handle))
        elif field.path == ("kernelParams",) and isinstance(handle, Pack):
            self.escape(handle)
        else:
            return False
        self.write(field, Opaque(Held(handle)))
        return True

    def _add_function(self, target: Place, function: Function) -> bool:
        """A local pointer stands for any of the functions that it is ever given, or for one that has escaped."""
        cell = target.cell
        held = cell.fixed
        if target.path or not may_hold_function(cell) or cell in self.escaped_cells:
            return False
        if not (held is None or isinstance(held, Function | Either)):
            return False
        while isinstance(held, Either) and held.then != function:
            held = held.otherwise
        if not isinstance(held, Either):
            cell.fixed = Either(self.symbols.flag(), function, cell.fixed or Opaque())
            self.handle_holders[cell] = cell.fixed
        return True

    def as_given(self, value: Value, place: Place) -> Value:
        """A number that `main` puts in a variable, or in a field of one, becomes a test value."""
        if any(not isinstance(step, str) for step in place.path):
            return value
        name = ".".join(map(str, (place.cell.name, *place.path)))
        if self.frame.is_main and isinstance(value, Int) and isinstance(value.expression, int):
            return self.symbols.test_value(value.expression, value.type, name)
        if isinstance(value, Int) and self.symbols.is_unwieldy(value):
            whole, value = value, self.symbols.standing_for(value)
            self.assume(make("==", value.expression, whole.expression))
        self.symbols.label(value, name)
        return value

    def overwrite(self, operand: Operand) -> None:
        """Code that keeps no hold of it afterwards may store anything there."""
        if isinstance(operand, Address):
            self.forget(Place(operand.place.cell))
        elif isinstance(operand, Place):
            self.forget(operand)
        else:
            self.escape(operand)
            self.clobber()

    def construct(self, type_: Type, source: Operand) -> Value:
        """The value of that type made from the operand, which may be a braced list."""
        if not isinstance(source, Pack):
            if borrows(type_) and isinstance(type_of(source), IntType | RecordType):
                self.escape(source)
            return self._converted(self.load(source), type_)
        items = source.items
        if len(items) == 1 and not any(source.names) and (type_of(items[0]) == type_ or _is_scalar(type_)):
            return self.construct(type_, items[0])
        if isinstance(type_, RecordType | ArrayType):
            return self._aggregate(type_, source)
        if _is_scalar(type_) and not items:
            return self.symbols.convert(Int(0, INT), type_)
        pointers = [self.origin(item) for item in items if isinstance(type_of(item), PointerType)]
        if isinstance(type_, OtherType) and type_.members:
            self.note_call(type_.members.home[-1] if type_.members.home else "", items)
        for item in items:
            self.construct(UNKNOWN if borrows(type_) else AUTO, item)
        if not isinstance(type_, OtherType) or type_.members or type_.borrows or self.lead_anywhere(items):
            self.clobber()
        if type_ == SYSTEM and len(pointers) == len(items) > 1:  # a container of them
            return Opaque(type=type_, origin=made_of({At(at): pointer for at, pointer in enumerate(pointers)}))
        return with_origin(self.symbols.unknown(type_), Origin(Holder(pointers)))

    def _converted(self, value: Value, type_: Type) -> Value:
        result = self.symbols.convert(value, type_)
        if isinstance(value, Int):
            cast = [self._addresses[name] for name in names_in(value.expression) if name in self._addresses]
            return with_origin(result, Origin(Choice(cast))) if cast else result
        if isinstance(result, Int) and isinstance(result.expression, str) and result.type.bits == 64:
            self._addresses[result.expression] = origin_of(value)
        if isinstance(type_, OtherType) and type_.members and isinstance(type_of(value), PointerType):
            return with_origin(result, Origin(Holder([origin_of(value)])))
        if _copies_itself(type_) and isinstance(result, Opaque):
            return Opaque(type=type_)
        return derived(result, [value])

    def lead_anywhere(self, operands: Iterable[Operand]) -> bool:
        """Whether a library that is given these could reach the user's variables or code through them."""
        types = (type_of(self.follow(operand)) for operand in operands)
        return not all(is_number(type_) or type_ == TENSOR for type_ in types)

    def _aggregate(self, type_: RecordType | ArrayType, source: Pack) -> Value:
        if isinstance(type_, ArrayType):
            type_ = ArrayType(type_.element, type_.length or (None if any(source.names) else len(source.items)))
        steps: list[str | int] = [*type_.fields] if isinstance(type_, RecordType) else [*range(len(source.items))]
        parts: dict[str | int, Value] = {}
        position, aligned = 0, True
        for item, name in zip(source.items, source.names or [None] * len(source.items), strict=True):
            position = position if name is None else steps.index(name) if name in steps else len(steps)
            inner = part_type(type_, steps[position]) if position < len(steps) else None
            # With braces left out, or a type that we do not know, the items may go to other fields than they seem to.
            aligned &= inner is not None and (_is_scalar(inner) or isinstance(item, Pack) or type_of(item) == inner)
            value = self.construct(inner or UNKNOWN, item)
            if aligned:
                parts[steps[position]] = value
            position += 1
        if isinstance(type_, ArrayType):
            # A string in braces gives an array of characters its length.
            aligned &= size_in_bytes(type_.element) != 1 or all(is_number(type_of(item)) for item in source.items)
            return Record(parts, type_ if aligned else replace(type_, length=None))
        if len(source.items) == 1 and not (is_number(type_of(source.items[0])) or any(source.names)):
            return self.symbols.unknown(type_)  # perhaps a copy
        for name, inner in type_.fields.items():
            if name not in parts:
                known = aligned and type_.blank is not None and isinstance(inner, IntType | PointerType)
                blank = Int(type_.blank or 0, INT) if known else Opaque()
                parts[name] = self.symbols.convert(blank, inner)
        return Record(parts, type_)


def borrows(type_: Type) -> bool:
    return isinstance(type_, OtherType) and type_.borrows


def _copies_itself(type_: Type) -> bool:
    """Whether it is a class with a copy constructor, which is there so that a copy gets memory of its own."""
    members = type_.members if isinstance(type_, OtherType) else None
    if members is None or members.owner is None:
        return False
    name = re.escape(members.home[-1].encode())
    return bool(re.search(rb"\b%b\s*\(\s*const\s+%b\s*&[^;{=]*[;{]" % (name, name), members.owner.text or b""))


def _is_scalar(type_: Type) -> bool:
    return isinstance(type_, IntType | FloatType | PointerType)
