"""Makes values of a type, and puts them in variables."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from gpurepair.frontend.host.evaluator.names import Names
from gpurepair.frontend.host.evaluator.symbols import is_number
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
    type_of,
)  # fmt: skip
from gpurepair.frontend.host.formulas import make


class Storing(Names):
    def assign(self, target: Operand, source: Operand) -> Operand:
        function = self.follow(source)
        if isinstance(target, Place) and isinstance(function, Function) and self._add_function(target, function):
            return target
        if isinstance(target, Place) and target.cell.type is GRAPH_NODE and self._describe_node(target, function):
            return target
        value = self.construct(type_of(target), source if isinstance(source, Pack) else self.load(source))
        if isinstance(target, Place):
            self.write(target, self.as_given(value, target))
            return target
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
            return self.symbols.convert(self.load(source), type_)
        items = source.items
        if len(items) == 1 and not any(source.names) and (type_of(items[0]) == type_ or _is_scalar(type_)):
            return self.construct(type_, items[0])
        if isinstance(type_, RecordType | ArrayType):
            return self._aggregate(type_, source)
        if _is_scalar(type_) and not items:
            return self.symbols.convert(Int(0, INT), type_)
        for item in items:
            self.construct(UNKNOWN if borrows(type_) else AUTO, item)
        if not isinstance(type_, OtherType) or type_.members or type_.borrows or self.lead_anywhere(items):
            self.clobber()
        return self.symbols.unknown(type_)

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


def _is_scalar(type_: Type) -> bool:
    return isinstance(type_, IntType | FloatType | PointerType)
