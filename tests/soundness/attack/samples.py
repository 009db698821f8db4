"""A generated kernel, with the launch and the options that it is checked for."""

import math
import re
from dataclasses import dataclass, replace
from functools import cache

from hypothesis import strategies as st
from soundness.attack import opencl

from gpurepair.ir.launch import Launch
from gpurepair.launches.conditions import read_condition
from gpurepair.options import CheckOptions

PARAMETERS = "int *A, int *B, const int *D, int n, int m"
INDICES = """\
  const int t = threadIdx.x + blockDim.x * threadIdx.y, N = blockDim.x * blockDim.y;
  const int b = blockIdx.x, g = b * N + t;"""
PRELUDES = {
    "cuda": "#include <cooperative_groups.h>\n#include <cuda_pipeline.h>\n__shared__ int S[2048], T[2048];\n",
    "opencl": opencl.PRELUDE,
}
USUAL = CheckOptions(infer_conditions=False, memory_checks=False, error_limit=1)
_REQUIREMENTS = (
    "n > 0 && m > 0", "n % 4 == 0 && n >= 0", "n > 0 && (n & (n - 1)) == 0", "n == 2 * m + 1",
    "n == 2 || n == 7 || n == 33",
    "n >= blockDim.x", "n <= m", "n == 6", "m == 3 && n < 40", "n >= 0 && n < 8", "n != 0 && m != 0", "n * m >= 6",
)  # fmt: skip


@dataclass(frozen=True)
class Sample:
    origin: str
    """The shapes that it was made from, or "grammar"."""
    body: str
    helpers: str
    block: tuple[int, int, int]
    blocks: int
    open_launch: str = ""
    """Which size the verifier is not told: "block", "grid" or neither."""
    options: CheckOptions = USUAL
    requires: str = ""
    repeatable: bool = True
    """False if it reads an uninitialised local, or uses what an atomic returns."""
    ending: str = ""
    """Statements added after the body, which leave its trials as they were."""
    fences: tuple[str, ...] = ()
    """With any, it is checked as OpenCL, and its barriers take these flags in turn."""

    @property
    def language(self):
        return "opencl" if self.fences else "cuda"

    @property
    def sizes(self):
        block = (None, *self.block[1:]) if self.open_launch == "block" else self.block
        return block, (None if self.open_launch == "grid" else self.blocks, 1, 1)

    def launch_of(self, kernel):
        return Launch(*self.sizes).given(read_condition(self.requires, [kernel])[0] if self.requires else ())

    @property
    def runs_on_cpu(self):
        fences_all = set(self.fences) <= {opencl.ALL_MEMORY}
        return fences_all and not re.search(r"__pipeline|memcpy|memset|this_grid|int[24]\b", self.body)

    def text(self, name):
        if self.language == "cuda":
            return self.as_cuda(name)
        body = opencl.translated(f"{INDICES}\n{self.body}\n{self.ending}", self.fences)
        return f"__kernel void {name}({opencl.PARAMETERS}) {{\n{opencl.ARRAYS}\n{body}}}\n"

    def as_cuda(self, name):
        kernel = f"__global__ void {name}({PARAMETERS}) {{\n{INDICES}\n{self.body}\n{self.ending}}}\n"
        return f"namespace for_{name} {{\n{self.helpers}\n{kernel}}}\n" if self.helpers else kernel

    def __str__(self):
        unusual = {name: value for name, value in vars(self.options).items() if value != getattr(USUAL, name)}
        setting = "block {}, grid {}".format(*self.sizes)
        return f"// {self.origin}: {setting} {self.requires} {unusual or ''}\n{self.text('generated')}"


class Dice:
    """Choices that Hypothesis makes. It shrinks towards the first option, and away from what is rare."""

    def __init__(self, draw):
        self._draw = draw

    def pick(self, *options):
        return options[self._draw(_below(len(options)))]

    def one_in(self, count):
        return self._draw(_below(count)) == count - 1


@cache
def _below(count):
    return st.integers(0, count - 1)


def draw_language(dice, sample):
    """One in four of those that OpenCL can express becomes OpenCL, now and then with a fence too few."""
    if sample.helpers or not opencl.can_translate(sample.body) or not dice.one_in(4):
        return sample
    flags = (*[opencl.ALL_MEMORY] * 8, "CLK_LOCAL_MEM_FENCE", "CLK_GLOBAL_MEM_FENCE")
    return replace(sample, fences=(dice.pick(*flags), dice.pick(*flags)))


def draw_setting(dice, block):
    """Keywords for a `Sample`. Most are checked as a user's first run would be."""
    option = dice.pick(
        *[{}] * 7,
        *[{"infer_conditions": True}] * 4,
        *[{"tolerate_same_value": False}] * 6,
        *[{"strict_overflow": True}, {"allow_early_exit": True}, {"warp_sync": 32}, {"match_barriers_by_count": True}],
    )
    open_launch = dice.pick(*[""] * 10, "grid", "block" if math.prod(block) == block[0] else "")
    requires = dice.pick(*_REQUIREMENTS) if dice.one_in(5) else ""
    return {"options": replace(USUAL, **option), "open_launch": open_launch, "requires": requires}
