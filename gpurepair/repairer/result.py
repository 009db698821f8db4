"""What a repair gives back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from gpurepair.ir.nodes import Program
from gpurepair.options import Source
from gpurepair.results import Change, KernelResult


@dataclass(frozen=True)
class Repair:
    kernels: tuple[KernelResult, ...]
    """One for each kernel of the input, in its order."""
    fixed: Source | None = None
    """The edited source, with any edited headers; None if nothing changed."""
    program: Program | None = None
    """The IL of `fixed`."""
    changes: tuple[Change, ...] = ()
    """Each edit once, in source order, however many kernels it touches."""
    logs: Mapping[str, str] = field(default_factory=dict)
    """The texts of `metrics` (--detailed-logging) and `clauses` (--log-clauses)."""
