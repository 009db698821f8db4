"""What is kept of a launch that a script made, with the sizes of the example call as symbols."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from gpurepair.errors import GpurepairError
from gpurepair.ir.launch import Expression, Formula
from gpurepair.ir.nodes import Position

LARGEST_SIZE = 1 << 40


def formula(op: str, *args: Expression) -> Expression:
    """With the steps that change nothing left out."""
    if len(args) == 2:
        left, right = args
        if isinstance(left, int) and isinstance(right, int) and op in ("+", "-", "*"):
            return left + right if op == "+" else left - right if op == "-" else left * right
        if (op, right) in (("+", 0), ("-", 0), ("*", 1), ("div", 1)) or (op, left) == ("*", 0):
            return left
        if (op, left) in (("+", 0), ("*", 1)) or (op, right) == ("*", 0):
            return right
    return Formula(op, args)


def product(factors: Iterable[Expression]) -> Expression:
    result: Expression = 1
    for factor in factors:
        result = formula("*", result, factor)
    return result


def substitute(expression: Expression, values: Mapping[str, Expression]) -> Expression:
    if isinstance(expression, Formula):
        return formula(expression.op, *(substitute(arg, values) for arg in expression.args))
    return values.get(expression, expression) if isinstance(expression, str) else expression


class Input(NamedTuple):
    """A tensor that the wrapper's caller made. Each of its sizes and strides is a symbol."""

    name: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """Those of the example."""

    def size(self, axis: int) -> str:
        return f"{self.name}.shape[{axis}]"

    def stride(self, axis: int) -> str:
        return f"{self.name}.stride({axis})"

    @property
    def example(self) -> dict[str, int]:
        sizes = {self.size(axis): size for axis, size in enumerate(self.shape)}
        return sizes | {self.stride(axis): stride for axis, stride in enumerate(self.strides)}

    def shrunk(self, old: int, new: int) -> Input:
        """With a smaller size in place of each that is `old`. The axes that were packed stay so."""
        shape = tuple(new if size == old else size for size in self.shape)

        def packed(stride: int, sizes: tuple[int, ...]) -> int:
            return prod(size for size, step in zip(sizes, self.strides, strict=True) if 0 < step < stride)

        strides = (packed(each, shape) if packed(each, self.shape) == each else each for each in self.strides)
        return Input(self.name, shape, tuple(strides))

    @property
    def ranges(self) -> dict[str, tuple[int, int]]:
        sizes = {self.size(axis): (min(size, 1), LARGEST_SIZE) for axis, size in enumerate(self.shape)}
        # A stride may be a product of sizes, and its range must not put a limit on those.
        rank = len(self.shape)
        return sizes | {self.stride(axis): (0, LARGEST_SIZE ** max(rank - 1, 1)) for axis in range(rank)}


class Pointer(NamedTuple):
    """A tensor as a kernel's argument."""

    storage: int
    """Equal for the arguments that share their memory."""
    storage_bytes: Expression
    offset_bytes: Expression
    shape: tuple[Expression, ...]
    allocated: Position | None
    """Where the wrapper made it, if it did."""
    contents: bytes | None = None
    """What the example holds, if it is a small tensor of integers that the caller made."""


@dataclass(frozen=True)
class Variant:
    """The kernel as it is compiled for one choice of its constants, and the launches that get that code."""

    ttir: str
    arguments: Mapping[str, Expression | Pointer | None]
    """In order. None is a float."""
    grid: tuple[Expression, Expression, Expression]
    guards: tuple[Expression, ...]
    """What holds of the symbols when the constants have these values."""
    constants: Mapping[str, str]
    warps: int = 4


class Neighbour(NamedTuple):
    """A call like the example, but for one size that the kernel gets as a constant and that no proof can vary."""

    symbol: str
    variant: Variant
    """It has numbers in place of all symbols."""


@dataclass(frozen=True)
class Caught:
    name: str
    position: Position
    origin: Position
    """Of the launch."""
    variants: tuple[Variant, ...] = ()
    """The example's comes first."""
    inputs: tuple[Input, ...] = ()
    guards: tuple[Expression, ...] = ()
    """What the wrapper asserted or tested on its way to the launch."""
    neighbours: tuple[Neighbour, ...] = ()
    literals: frozenset[int] = frozenset()
    """The plain integers that the wrapper was given or that it passes on. A caller may have meant them as sizes."""
    has_wrapper: bool = True
    """Whether the launching code was handed tensors. If it made them all, the example is its only launch."""
    library: str = ""
    """The folder of Triton's own Python files."""
    atomics_wait: bool = False
    """Whether this version of Triton is known to put barriers around an atomic that is not relaxed."""
    error: GpurepairError | None = None
    """Why there is no variant. With neither, the grid was empty."""

    @property
    def example(self) -> dict[str, int]:
        return {name: value for each in self.inputs for name, value in each.example.items()}

    @property
    def ranges(self) -> dict[str, tuple[int, int]]:
        return {name: limits for each in self.inputs for name, limits in each.ranges.items()}


@dataclass
class Execution:
    launches: list[Caught] = field(default_factory=list)
    defined: dict[Position, str] = field(default_factory=dict)
    """The script's `@triton.jit` functions that nothing else in it calls."""
    failure: str | None = None
    """Why the script did not run to its end."""
