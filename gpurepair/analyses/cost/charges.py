"""What one event of an outline costs over all its executions."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from gpurepair.analyses.cost import causes
from gpurepair.analyses.cost.causes import Cause
from gpurepair.analyses.cost.lanes import Lanes, Pattern, Warps
from gpurepair.analyses.cost.results import Setting
from gpurepair.analyses.cost.samples import Samples
from gpurepair.analyses.hardware import has_known_lanes, piece_size
from gpurepair.analyses.outline import CountedLoop, Event, Fork, Outline, Transfer
from gpurepair.analyses.outline.ranges import Ranges
from gpurepair.simulator.values import Vector
from gpurepair.symbolic.division import div
from gpurepair.symbolic.functions import not_negative
from gpurepair.symbolic.logic import TRUE, lt, minimum
from gpurepair.symbolic.terms import ONE, Op, Term, const, factor_out, variable

_PIECE = variable("piece#", 0, 1 << 64)
"""Counts the requests of one long access."""
_MOST_CELLS = 1 << 16
"""Of an enumeration of lanes, iterations and blocks."""
_LONGEST_OPEN_LOOP = 66
"""A loop whose bound is a formula is enumerated too if it is this short, as one that halves or doubles is."""


class Charge(NamedTuple):
    """Each warp pays `times * amounts`. The array has an axis for blocks, of length 1 if all are alike, and warps."""

    times: Term | CountedLoop
    """A formula, or the loop that has none."""
    amounts: Vector
    ideal: Vector
    """Likewise, the sectors or wavefronts that would do."""
    cause: Cause | None = None


class _Occasions(NamedTuple):
    lanes: Lanes
    visits: list[tuple[CountedLoop, Term | None]]
    enumerated: dict[Term, int]

    def charge(self, each: Vector, ideal: Vector | None = None, cause: Cause | None = None) -> Charge:
        times, endless = ONE, None
        both = np.stack([each, np.zeros_like(each) if ideal is None else ideal.reshape(each.shape)])
        for loop, visits in reversed(self.visits):
            if visits is not None and loop.counter in self.enumerated:
                both = both.sum(axis=-1) if visits.is_const else both.max(axis=-1)
                visits = ONE if visits.is_const else visits
            times, endless = (times, loop) if visits is None else (times * visits, endless)
        return Charge(endless or times, both[0], both[1], cause)


class Charges:
    def __init__(self, outline: Outline, warps: Warps, setting: Setting) -> None:
        self._outline, self._warps, self._hardware = outline, warps, setting.hardware
        self._blocks = _block_indices(outline)
        self.samples = Samples(outline)

    def _occasions(self, event: Event, *subjects: Term) -> _Occasions:
        visits = [(loop, loop.visits(guard)) for loop, guard in event.levels]
        conditions = event.conditions
        # A test of the counter against arguments alone says no more than the bound that came from it.
        parameters = self._outline.symbols.parameters
        plain = {
            test for loop in event.loops for test in loop.tests if test.symbols - parameters == {loop.counter.value}
        }
        named = frozenset().union(*(term.symbols for term in (*subjects, *conditions) if term not in plain))
        room, counts = _MOST_CELLS // self._warps.exists.size, {}
        for loop, most in reversed(visits):
            if most is None or loop.counter.value not in named:
                continue
            if 0 < most.hi <= (room if most.is_const else min(room, _LONGEST_OPEN_LOOP)):
                counts[loop.counter], room = most.hi, room // most.hi
        by_block = any(index.value in named and len(values) <= room for index, values in self._blocks.items())
        counts = dict(reversed(counts.items()))
        lanes = Lanes(self._warps, counts, self._blocks if by_block else {})
        lanes.require(event, counts)
        return _Occasions(lanes, visits, counts)

    def executions(self, event: Event) -> Charge:
        occasions = self._occasions(event)
        return occasions.charge(occasions.lanes.reaches())

    def splits(self, fork: Fork) -> Charge:
        occasions = self._occasions(fork, fork.condition)
        if fork.leaves:
            loop, visits = occasions.visits[-1]
            if loop.counter not in occasions.enumerated:
                most = const(self._most_departures(fork, occasions.lanes))
                occasions.visits[-1] = loop, most if visits is None or most is ONE else minimum(visits, most)
        cause = Cause(causes.SPLIT) if occasions.lanes.knows(fork.condition) else None
        return occasions.charge(occasions.lanes.splits(fork.condition), cause=cause)

    def _most_departures(self, fork: Fork, lanes: Lanes) -> int:
        """Each split at a loop's exit loses a lane; and lanes that count at one pace leave at nearly the same time."""
        most, counter = self._warps.size - 1, fork.loops[-1].counter
        if fork.guard is not TRUE or fork.condition.op is not Op.LE or fork.condition not in fork.loops[-1].tests:
            return most
        pace, start = factor_out(fork.condition.args[0], counter)
        if pace.lo <= 0 or counter.value in pace.symbols | start.symbols or lanes.spread(pace) != 0:
            return most
        return most if (spread := lanes.spread(start)) is None else min(most, -(-spread // pace.lo))

    def in_pieces(self, access: Transfer) -> Transfer:
        """An access that takes several requests is a loop over them."""
        width = piece_size(access.statement)
        if access.length is const(width):
            return access
        symbols = self._outline.symbols
        loop = CountedLoop(position=access.position, guard=access.guard, loops=access.loops, counter=_PIECE)
        test, most = lt(loop.counter * width, access.length), Ranges(symbols, access.conditions).upper(access.length)
        loop.again, loop.tests, loop.trips = test, frozenset({test}), most and not_negative(div(most, width))
        return replace(access, guard=test, loops=(*access.loops, loop), offset=access.offset + loop.counter * width)

    def sectors(self, access: Transfer) -> Charge:
        occasions, width = self._occasions(access, access.offset), piece_size(access.statement)
        pattern = occasions.lanes.pattern(access.offset)
        each = occasions.lanes.sectors(pattern, self._hardware)
        fewest = self._hardware.fewest_sectors(pattern.offsets, pattern.active, width, pattern.families)
        ideal = np.minimum(fewest.reshape(each.shape), each)
        cause = self._cause(
            access, pattern, each, each > ideal + 1, partial(causes.sector_cause, self._hardware, width=width)
        )
        return occasions.charge(each, ideal, cause)

    def conflicts(self, access: Transfer, explained: bool = True) -> Charge:
        occasions, width = self._occasions(access, access.offset), piece_size(access.statement)
        pattern, reads = occasions.lanes.pattern(access.offset), access.kind == "read"
        each = occasions.lanes.conflicts(pattern, self._hardware, width, reads)
        if not explained:
            return occasions.charge(each)
        apart = pattern.offsets + (pattern.families << 41)
        ideal = self._hardware.fewest_wavefronts(apart, pattern.active, width, reads)
        explain = partial(causes.conflict_cause, self._hardware, width=width, reads=reads)
        return occasions.charge(each, ideal, self._cause(access, pattern, each, each > 0, explain))

    def _cause(
        self,
        access: Transfer,
        pattern: Pattern,
        each: Vector,
        wasteful: Vector,
        explain: Callable[[Vector, Vector], Cause | None],
    ) -> Cause | None:
        """Of the costliest of the requests that may be wasteful."""
        if (chosen := self._warps.chosen) is not None:
            wasteful = wasteful & (np.arange(each.shape[1]) == chosen).reshape(-1, *[1] * (each.ndim - 2))
        if not wasteful.any():
            return None
        if not has_known_lanes(access.statement):
            return Cause("which lane moves which bytes is not documented", is_guess=True)
        row = int((each * wasteful).argmax())
        active, symbols = pattern.active[row], self._outline.symbols
        if len(set(pattern.families[row][active].tolist())) < 2:
            return explain(pattern.offsets[row], active)
        if symbols.is_data(pattern.varying):
            return Cause("the index depends on data", is_guess=True)
        threads = self._warps.threads_of(int(np.unravel_index(row, each.shape)[1]))
        sample = self.samples.request(access, threads, active)
        names = ", ".join(sorted(symbol.name for symbol in pattern.varying.symbols & symbols.parameters))
        if not (shown := sample and explain(*sample)):
            unknown = f"the stride depends on {names}" if names else "the stride is not known"
            return Cause(unknown if self._warps.shaped else "the block's shape is not given", is_guess=True)
        family = active & (pattern.families[row] == pattern.families[row][active][0])
        if names and not explain(pattern.offsets[row], family):
            shown = shown._replace(pattern=f"the stride depends on {names}")
        return shown if self._warps.shaped else shown._replace(effect=f"{shown.effect}, if blockDim.x >= {len(active)}")


def _block_indices(outline: Outline) -> dict[Term, Vector]:
    """The indices of every block, if there are known to be few."""
    sizes: Sequence[Term] = outline.inputs.grid_dim
    if not all(size.is_const for size in sizes) or math.prod(size.hi for size in sizes) > _MOST_CELLS:
        return {}
    grid: Iterable[Vector] = np.indices([size.hi for size in sizes]).reshape(3, -1)
    return {index: values for index, values in zip(outline.inputs.block, grid, strict=True) if index.op is Op.VAR}
