"""A kernel with everything that it needs to run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from gpurepair.deadline import Deadline
from gpurepair.ir.nodes import Kernel
from gpurepair.options import CheckOptions
from gpurepair.results import Witness
from gpurepair.simulator.layout import Contents
from gpurepair.simulator.observer import Observer
from gpurepair.simulator.run import Run, simulate
from gpurepair.simulator.state import Limits


@dataclass(frozen=True)
class Scenario:
    """`api.inputs.prepare` makes these from a source and what the user has said."""

    kernel: Kernel
    launch: Witness
    arrays: Mapping[str, Contents] = field(default_factory=dict)
    options: CheckOptions = field(default_factory=lambda: CheckOptions(array_bounds=True))
    limits: Limits = field(default_factory=Limits)
    notes: tuple[str, ...] = ()
    """For the user: what was chosen for them."""

    def run(
        self,
        deadline: Deadline | None = None,
        observers: Sequence[Observer] = (),
        options: CheckOptions | None = None,
        copies: int = 1,
    ) -> Run:
        """`options` replaces the scenario's own."""
        check = options or self.options
        return simulate(
            self.kernel,
            self.launch,
            self.arrays,
            check,
            deadline,
            limits=self.limits,
            observers=observers,
            copies=copies,
        )
