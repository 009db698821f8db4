"""The inputs that a sample is run on, and whether they meet what a proof assumed."""

import random
import re
from collections import namedtuple
from dataclasses import dataclass, replace

import numpy as np

from gpurepair.ir.launch import EarlyExit
from gpurepair.results import Witness
from gpurepair.simulator import Limits, simulate
from gpurepair.simulator.run import REPLAY_LIMITS

LIMITS = Limits(iterations=300, steps=5_000, array_bytes=1 << 22)
_ALWAYS_MET = ("pointer arguments do not overlap", "no atomic counter wraps around", EarlyExit().text)
_CELLS = 6144  # all of D that the CPU has
Size = namedtuple("Size", "x y z")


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
        return all(self.satisfies(re.sub(r"\|(\w+|\w*\([^|]*\))\|", r"abs(\1)", bound)) for bound in bounds)

    def satisfies(self, condition):
        """A condition on other contents than D's is never met, since the trials do not choose those."""
        text = condition.replace("&&", "and").replace("||", "or").replace("/", "//").replace("2^", "2**")
        names = {
            "blockDim": Size(*self.launch.block), "gridDim": Size(*self.launch.grid), "A": None, "B": None,
            "D": self.data, "each": np.int64, "is_pow2": lambda size: size > 0 and size & (size - 1) == 0,
            "ascending": lambda cells: np.diff(cells) >= 0, "distinct": lambda cells: len({*cells}) == len(cells),
            "distinct_nonnegative": lambda cells: len({*cells[cells >= 0]}) == sum(cells >= 0),
        }  # fmt: skip
        if re.search(r"\([AB]\b|, [AB]\)", text) or ("(D)" in text and self.data is None):
            return False
        try:
            return bool(np.all(eval(text, {**self.launch.arguments, **names})))
        except ZeroDivisionError:
            return False

    def __str__(self):
        launch = self.launch
        data = "" if self.data is None else f", D = {self.data[:12].tolist()}..."
        return f"block {launch.block}, grid {launch.grid}, {launch.arguments}, {launch.fill} fill {launch.seed}{data}"


def trials_for(sample, conditions=()):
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
            data = _orderly(dice) if any("(D)" in each for each in conditions) else data
            if (trial := Trial(launch, data)).satisfies(sample.requires or "True") and trial.meets(conditions):
                yield trial
                break
            most = dice.choice((40, 40, 300)) if conditions else 40
            launch = replace(launch, arguments={"n": dice.randint(-2, most), "m": dice.randint(-2, most // 4 - 1)})


def _orderly(dice):
    """Contents of the kinds that conditions ask for."""
    numbers = np.random.default_rng(dice.getrandbits(32))
    few = numbers.integers(0, dice.choice((2, 8, 32)), _CELLS)
    shuffled = numbers.permuted(np.arange(_CELLS).reshape(-1, 64), axis=1).ravel()
    return dice.choice((shuffled, shuffled - 5, np.cumsum(few % 3), few, np.arange(_CELLS))).astype(np.int32)
