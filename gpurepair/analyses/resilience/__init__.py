"""How likely one flipped bit is to corrupt a kernel's output silently. docs/resilience.md describes the model.

`census` runs the launch once. `prediction` then records a few blocks (`profile`, `detours`) and goes back through
the record from the outputs (`propagation`, `masking`, `memory_flow`). `injection` measures the same by flipping bits.
"""

from gpurepair.analyses.resilience.analysis import Settings, analyse
from gpurepair.analyses.resilience.results import Counts, Outcomes, Part, Protection, Resilience

__all__ = ["Counts", "Outcomes", "Part", "Protection", "Resilience", "Settings", "analyse"]
