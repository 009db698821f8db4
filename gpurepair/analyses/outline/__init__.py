"""What an arbitrary thread does, as terms under the source's own loops, each with a bound on its iterations.

The verifier's summary does not serve here: it writes loops out, and drops those that cannot bear on a race.
"""

from gpurepair.analyses.outline.events import Event, Fork, Repeat, Transfer, Work, walk
from gpurepair.analyses.outline.formulas import Formula
from gpurepair.analyses.outline.outline import Outline

__all__ = ["Event", "Fork", "Formula", "Outline", "Repeat", "Transfer", "Work", "walk"]
