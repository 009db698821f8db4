"""A generated kernel, with the launch and the options that it is checked for."""

import math
import re
from dataclasses import dataclass, replace

from hypothesis import strategies as st

from gpurepair.frontend.conditions import read_condition
from gpurepair.ir.launch import Launch
from gpurepair.options import CheckOptions

PARAMETERS = "int *A, int *B, const int *D, int n, int m"
INDICES = """\
  const int t = threadIdx.x + blockDim.x * threadIdx.y, N = blockDim.x * blockDim.y;
  const int b = blockIdx.x, g = b * N + t;"""
DEVICE_PRELUDE = "#include <cooperative_groups.h>\n#include <cuda_pipeline.h>\n__shared__ int S[2048], T[2048];\n"
USUAL = CheckOptions(suggest=False, error_limit=1)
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

    @property
    def sizes(self):
        block = (None, *self.block[1:]) if self.open_launch == "block" else self.block
        return block, (None if self.open_launch == "grid" else self.blocks, 1, 1)

    def launch_of(self, kernel):
        conditions = tuple(read_condition(self.requires, [kernel])) if self.requires else ()
        return Launch(*self.sizes, conditions, conditions)

    @property
    def runs_on_cpu(self):
        return not re.search(r"__pipeline|memcpy|memset|this_grid|int[24]\b", self.body)

    def text(self, name):
        kernel = f"__global__ void {name}({PARAMETERS}) {{\n{INDICES}\n{self.body}\n{self.ending}}}\n"
        return f"namespace for_{name} {{\n{self.helpers}\n{kernel}}}\n" if self.helpers else kernel

    def __str__(self):
        unusual = {name: value for name, value in vars(self.options).items() if value != getattr(USUAL, name)}
        setting = "block {}, grid {}".format(*self.sizes)
        return f"// {self.origin}: {setting} {self.requires} {unusual or ''}\n{self.text('kernel')}"


class Dice:
    """Many small choices from one draw: a draw for each would cost more than checking the kernel does."""

    def __init__(self, draw):
        self._random = draw(st.randoms(use_true_random=True))

    def pick(self, *options):
        return self._random.choice(options)

    def one_in(self, count):
        return self._random.randrange(count) == 0


def draw_setting(dice, block):
    """Keywords for a `Sample`. Most are checked as a user's first run would be."""
    option = dice.pick(
        *[{}] * 7,
        *[{"suggest": True}] * 2,
        *[{"tolerate_same_value": False}] * 6,
        *[{"strict_overflow": True}, {"allow_early_exit": True}, {"warp_sync": 32}, {"match_barriers_by_count": True}],
    )
    open_launch = dice.pick(*[""] * 10, "grid", "block" if math.prod(block) == block[0] else "")
    requires = dice.pick(*_REQUIREMENTS) if dice.one_in(5) else ""
    return {"options": replace(USUAL, **option), "open_launch": open_launch, "requires": requires}
