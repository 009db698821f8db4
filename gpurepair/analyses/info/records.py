"""What a profile holds."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from gpurepair.errors import UsageError
from gpurepair.ir.nodes import Position

COUNTS = (
    "Allocas", "AllocasStaticSizeSum", "AllocasDyn",
    "DirectCalls", "IndirectCalls", "DirectCallsToDefinedFunctions", "InlineAssemblyCalls", "Invokes",
    "FlatAddrspaceAccesses",
)  # fmt: skip


@dataclass(frozen=True)
class Remark:
    kind: Literal["alloca", "call", "access"]
    position: Position
    text: str
    spaces: tuple[str, ...] = ()
    """Where a flat access can lead: `global`, `shared`, `constant`, `private` or `unknown`."""


@dataclass(frozen=True)
class FunctionInfo:
    name: str
    """As in the source, or as `@symbol` where there is no debug information."""
    symbol: str
    position: Position
    is_kernel: bool
    artificial: bool
    remarks: tuple[Remark, ...] = field(repr=False)
    properties: dict[str, int]
    """By LLVM's names, in its order."""
    totals: dict[str, int]
    """The `COUNTS`, summed over the function and all that it calls directly or through others, each once."""
    shared_bytes: int
    """Of the shared variables of known size that those functions name."""
    dynamic_shared: bool
    """Whether they also name shared memory that the launch gives a size."""
    recursive: bool


@dataclass(frozen=True, repr=False)
class FileInfo:
    """`info["scale"]` is the function of that name or symbol."""

    path: str
    functions: tuple[FunctionInfo, ...]
    notes: tuple[str, ...] = ()
    is_compiled: bool = False
    """Whether the input was source, and not IR."""

    def __repr__(self) -> str:
        return f"<Info of {self.path!r}: functions={len(self.functions)}>"

    def __getitem__(self, name: str) -> FunctionInfo:
        for function in self.functions:
            if name in (function.name, function.symbol):
                return function
        raise UsageError(f"{self.path}: no function is named '{name}'")
