"""The types and values of host code, as far as launches depend on them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from gpurepair.frontend.host.evaluator.origins import Location, Origin
from gpurepair.frontend.host.formulas import Range
from gpurepair.frontend.syntax import Node
from gpurepair.ir.launch import Expression


class NotUnderstood(Exception):
    """The code at hand may do anything."""


@dataclass(frozen=True)
class IntType:
    bits: int
    signed: bool

    @property
    def range(self) -> Range:
        return (-(1 << self.bits - 1), (1 << self.bits - 1) - 1) if self.signed else (0, (1 << self.bits) - 1)


@dataclass(frozen=True)
class FloatType:
    bits: int


@dataclass(frozen=True)
class PointerType:
    pointee: Type


@dataclass(frozen=True)
class ArrayType:
    element: Type
    length: int | None


@dataclass(frozen=True)
class RecordType:
    """A struct that is no more than its fields."""

    name: str
    fields: Mapping[str, Type] = field(hash=False)
    blank: int | None = 0
    """What a field that an initialiser leaves out holds; None where that is not known."""
    size: int | None = None
    members: Scope | None = field(default=None, compare=False)


@dataclass(frozen=True)
class OtherType:
    """A type whose values are not followed."""

    name: str = ""
    size: int | None = None
    members: Scope | None = field(default=None, compare=False)
    borrows: bool = False
    """Whether a value may keep a reference to a variable that it is made from."""
    destructs: bool = False
    """Whether the user's code may run when a value's life ends."""
    operates: bool = False
    """Whether it may run when a value is converted, indexed or dereferenced."""


Type = IntType | FloatType | PointerType | ArrayType | RecordType | OtherType

BOOL, INT, UNSIGNED, LONG, SIZE = IntType(1, False), *(IntType(n, s) for n in (32, 64) for s in (True, False))
AUTO, VOID, TENSOR, UNKNOWN = OtherType("auto"), OtherType("void"), OtherType("Tensor"), OtherType(borrows=True)
NUMBER = OtherType("number")
"""The result of arithmetic on values of unknown types: no struct, and so one number if it is a launch size."""
DIM3 = RecordType("dim3", dict.fromkeys("xyz", UNSIGNED), blank=1, size=12)
_SOME = OtherType()
GRAPH_NODE = RecordType(
    "cudaKernelNodeParams",
    {"func": _SOME, "gridDim": DIM3, "blockDim": DIM3, "sharedMemBytes": INT, "kernelParams": _SOME, "extra": _SOME},
    blank=None,
)


@dataclass(frozen=True, slots=True)
class Int:
    expression: Expression
    type: IntType


@dataclass(frozen=True, slots=True)
class Real:
    """A float: a constant, or the rounded quotient of an integer by a positive one."""

    numerator: Expression | float
    denominator: Expression
    type: FloatType
    precision: int
    """The bits of the narrowest type that it went through."""


@dataclass(frozen=True, slots=True)
class Record:
    """A struct or an array. A part that is missing is unknown."""

    parts: Mapping[str | int, Value]
    type: RecordType | ArrayType
    origin: Origin | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Opaque:
    """Anything at all. If it is a pointer, it lies `offset` bytes after the one that `identity` stands for."""

    identity: Hashable = field(default_factory=object)
    offset: Expression | None = 0
    type: Type = UNKNOWN
    origin: Origin | None = field(default=None, compare=False)
    """The identity says which pointers it is known to be near, and this, which it may be near."""


NULL = Opaque("null")


@dataclass(eq=False)
class Held:
    """The identity of a pointer that is this handle."""

    handle: Operand


class Element(NamedTuple):
    """The identity of `pointer[index]`."""

    pointer: Opaque
    position: Int
    epoch: int


@dataclass(frozen=True, slots=True)
class Either:
    test: Expression
    then: Operand
    otherwise: Operand


Value = Int | Real | Record | Opaque | Either


@dataclass(eq=False, slots=True)
class Cell:
    """A variable. Its value is in `fixed`, or else in the state."""

    name: str
    type: Type
    constant: bool = False
    fixed: Operand | None = None
    """A constant's value, or the handle that a variable was initialised with and still holds."""
    volatile: bool = False
    static: bool = False
    default: Value | None = None
    """The initial value of a global that the file never seems to change."""
    borrowed: bool = False
    """Whether it is a reference to we know not what, and so may be another variable under a second name."""
    location: Location = ()
    """Where it is in memory, if other cells may stand for the same place."""


Path = tuple[str | int | Int, ...]
"""Fields and indices. An `Int` is an index that is not a constant."""


class Place(NamedTuple):
    cell: Cell
    path: Path = ()


@dataclass(frozen=True, slots=True)
class Address:
    place: Place
    punned: bool = False


@dataclass(frozen=True, slots=True)
class Function:
    """All the functions and kernels of one name."""

    name: str
    template_arguments: tuple[Operand | Type, ...] = ()


@dataclass(eq=False, slots=True)
class Lambda:
    node: Node
    scope: Scope
    facts: tuple[Expression, ...]
    """What held when it was made."""
    escaped: bool = False


@dataclass(frozen=True, slots=True)
class Pack:
    """A parameter pack, or the items of a braced list."""

    items: tuple[Operand, ...]
    names: tuple[str | None, ...] = ()
    """The designators of the items, where a list has any."""


Handle = Address | Function | Lambda | Pack
"""What gives power over a variable or a kernel. It is followed only into a call or a new variable; wherever else it
goes it escapes, and whatever it leads to is given up."""

Operand = Value | Handle | Place


@dataclass(eq=False, slots=True)
class Scope:
    parent: Scope | None
    home: tuple[str, ...]
    """The enclosing namespaces and classes."""
    names: dict[str, Operand | Type] = field(default_factory=dict)
    owner: Node | None = None
    """The class whose template parameters and members these are."""
    cells: list[Cell] = field(default_factory=list)

    def child(self) -> Scope:
        return Scope(self, self.home)

    def chain(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def find(self, name: str) -> Operand | Type | None:
        scope: Scope | None = self
        while scope and name not in scope.names:
            scope = scope.parent
        return scope.names[name] if scope else None


def is_handle(operand: object) -> bool:
    if isinstance(operand, Either):
        return isinstance(operand.then, Function)
    return isinstance(operand, Address | Function | Lambda | Pack)


def may_hold_function(cell: Cell) -> bool:
    """Whether it may be a pointer to a function, whose type is never worked out."""
    return not cell.constant and not cell.static and cell.type in (UNKNOWN, PointerType(UNKNOWN))


def destructs(type_: Type) -> bool:
    if isinstance(type_, ArrayType):
        return destructs(type_.element)
    return isinstance(type_, OtherType) and type_.destructs


def size_in_bytes(type_: Type) -> int | None:
    match type_:
        case IntType(bits) | FloatType(bits):
            return max(bits // 8, 1)
        case PointerType():
            return 8
        case ArrayType(element, length):
            size = size_in_bytes(element)
            return size * length if size and length else None
    return type_.size


def type_at(place: Place) -> Type:
    type_ = place.cell.type
    for step in place.path:
        type_ = part_type(type_, step)
    return type_


def part_type(type_: Type, step: str | int | Int) -> Type:
    if isinstance(type_, ArrayType):
        return type_.element
    return type_.fields.get(str(step), UNKNOWN) if isinstance(type_, RecordType) else UNKNOWN


def type_of(operand: Operand) -> Type:
    if isinstance(operand, Place):
        return type_at(operand)
    if isinstance(operand, Address) and not operand.punned:
        return PointerType(type_at(operand.place))
    if isinstance(operand, Either):
        return type_of(operand.then) if type_of(operand.then) == type_of(operand.otherwise) else UNKNOWN
    return operand.type if isinstance(operand, Int | Real | Record | Opaque) else UNKNOWN
