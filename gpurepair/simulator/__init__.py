"""Runs the IL on concrete values, all threads in lock-step, and checks what happens before what.

It is the second opinion on the verifier, and shares nothing with it but the IL. `simulate` runs a launch and returns
memory and defects; `replay` confirms a witness; `observer.py` says how an analysis watches or disturbs a run.
"""

from gpurepair.simulator.fills import Pattern
from gpurepair.simulator.findings import Interruption
from gpurepair.simulator.observer import Access, MemoryView, Observer, Step
from gpurepair.simulator.run import Arrays, Run, replay, simulate
from gpurepair.simulator.scenario import Scenario
from gpurepair.simulator.state import Limits
from gpurepair.simulator.wave import Wave

__all__ = [
    "Access",
    "Arrays",
    "Interruption",
    "Limits",
    "MemoryView",
    "Observer",
    "Pattern",
    "Run",
    "Scenario",
    "Step",
    "Wave",
    "replay",
    "simulate",
]
