"""What running one kernel in the simulator gave."""

from __future__ import annotations

from dataclasses import dataclass

from gpurepair.errors import ExitCode
from gpurepair.results import Defect, Witness
from gpurepair.simulator import Arrays, Interruption
from gpurepair.simulator.values import Vector


@dataclass(frozen=True, repr=False)
class KernelRun:
    """What one kernel did. `result["out"]` is short for `result.arrays["out"]`."""

    name: str
    launch: Witness
    arrays: Arrays
    defects: tuple[Defect, ...]
    interruptions: tuple[Interruption, ...]
    """Why some threads did not finish."""
    guesses: tuple[Interruption, ...]
    """Values that the simulator had to make up, on which the arrays may depend."""
    notes: tuple[str, ...]

    def __getitem__(self, name: str) -> Vector:
        return self.arrays[name]

    def __repr__(self) -> str:
        return (
            f"<Run of {self.name!r}: defects={len(self.defects)}, wrote {', '.join(self.arrays.written) or 'nothing'}>"
        )

    @property
    def exit_code(self) -> ExitCode:
        return ExitCode.NOT_ALL_VERIFIED if self.defects or self.interruptions else ExitCode.SUCCESS
