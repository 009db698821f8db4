"""The verifier's answers to a repair: which barriers may stand at which sites, and which would cure a race."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from gpurepair.deadline import Deadline
from gpurepair.ir.launch import Launch
from gpurepair.ir.nodes import Kernel, Scope, Space
from gpurepair.options import CheckOptions
from gpurepair.results import Defect


class Placement(NamedTuple):
    """A barrier at a site, for one memory space. `__syncthreads()` is two of these, one for each space."""

    site: int
    scope: Scope
    space: Space


@dataclass(frozen=True)
class Conflict:
    """A race that the barriers tried leave."""

    defect: Defect
    """Its occurrences are in lock-step order."""
    cures: frozenset[Placement]
    """Any proof needs one of these. Each wider scope of a cure is listed too. Some may diverge."""
    scope: Scope
    """The narrowest group that holds both threads."""
    decided: bool
    """False where the solver gave no answer, so that `cures` is only a guess."""
    loses_update: bool
    """Whether threads write one cell with a value computed from that cell, which no barrier cures."""


class PlacementOracle:
    """Checks one kernel, whose IL has `Site`s, for one launch, under any choice of barriers.

    With `exacting`, it is the proof that taking a barrier away needs: no same-value tolerance, pairs of atomics
    conflict, and no bound on the arguments is assumed.
    """

    def __init__(
        self, kernel: Kernel, launch: Launch, options: CheckOptions, deadline: Deadline, exacting: bool = False
    ) -> None:
        raise NotImplementedError

    def converges(self, site: int, scope: Scope) -> bool:
        """Whether all threads of the scope are proved to reach the site together."""
        raise NotImplementedError

    def loop_depth(self, site: int) -> int | None:
        """The most loops around the site, those of its callers included; None if it is never reached."""
        raise NotImplementedError

    def conflicts(self, placed: Collection[Placement]) -> list[Conflict]:
        """The races left with these barriers and the kernel's own; none is a proof. All must converge."""
        raise NotImplementedError
