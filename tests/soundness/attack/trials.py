"""The inputs that a sample is run on, and whether they meet what a proof assumed."""

import random
import re
from dataclasses import dataclass, replace

import numpy as np

from gpurepair.results import Witness
from gpurepair.simulator import Limits, simulate
from gpurepair.simulator.run import REPLAY_LIMITS

LIMITS = Limits(iterations=300, steps=5_000, array_bytes=1 << 22)
_ALWAYS_MET = ("pointer arguments do not overlap", "no atomic counter wraps around")


@dataclass(frozen=True)
class Trial:
    launch: Witness
    data: np.ndarray | None = None
    """The start of D."""

    def simulate(self, kernel, options, replaying=False):
        given = self.data is not None and any(array.label == "D" for array in kernel.arrays)
        limits = REPLAY_LIMITS if replaying else LIMITS
        return simulate(kernel, self.launch, {"D": self.data} if given else {}, options, limits=limits)

    def meets(self, assumptions):
        """Judged from the printed text, as a user would. Raises SyntaxError for one that is not a condition."""
        bounds = (text.rpartition(": ")[2] for text in assumptions if text not in _ALWAYS_MET)
        return all(self.satisfies(re.sub(r"\|(\w+|\([^|]*\))\|", r"abs(\1)", bound)) for bound in bounds)

    def satisfies(self, condition):
        text = condition.replace("&&", "and").replace("||", "or").replace("/", "//").replace(".x", "")
        text = text.replace("2^", "2**")
        sizes = {"blockDim": self.launch.block[0], "gridDim": self.launch.grid[0]}
        try:
            return eval(text, {**self.launch.arguments, **sizes})
        except ZeroDivisionError:
            return False

    def __str__(self):
        launch = self.launch
        data = "" if self.data is None else f", D = {self.data[:12].tolist()}..."
        return f"block {launch.block}, grid {launch.grid}, {launch.arguments}, {launch.fill} fill {launch.seed}{data}"


def trials_for(sample):
    """The same ones in every run: a typical launch first, then ones with loops that are empty, short and long."""
    dice = random.Random(sample.body)
    ranges = ((5, 9), (0, 2), (2, 6), (-3, 16), (31, 40), (64, 72))
    for seed, (lo, hi) in enumerate(ranges):
        arguments = {"n": dice.randint(lo, hi), "m": dice.randint(*dice.choice(ranges[: 3 if lo > 9 else 4]))}
        width = dice.choice((sample.block[0], 3, 33, 96)) if sample.open_launch == "block" else sample.block[0]
        blocks = dice.choice((2, 3, 5)) if sample.open_launch == "grid" else sample.blocks
        launch = Witness((width, *sample.block[1:]), (blocks, 1, 1), arguments, seed=seed)
        top = dice.choice((0, 0, 2, 9, 1 << 31))
        data = np.array([dice.randrange(-top, top) for _ in range(256)], np.int32) if top else None
        for _ in range(500):
            if Trial(launch).satisfies(sample.requires or "True"):
                yield Trial(launch, data)
                break
            launch = replace(launch, arguments={"n": dice.randint(-2, 40), "m": dice.randint(-2, 9)})
