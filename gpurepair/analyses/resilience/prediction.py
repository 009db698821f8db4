"""The chances of each outcome at each site, from a profile of a few blocks that stand for all."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gpurepair.analyses.resilience.census import Census
from gpurepair.analyses.resilience.injection import Goal
from gpurepair.analyses.resilience.profile import MOST_VALUES, Profile
from gpurepair.analyses.resilience.propagation import Propagation
from gpurepair.analyses.resilience.shadow import Shadow
from gpurepair.deadline import Deadline
from gpurepair.ir.nodes import Kernel
from gpurepair.simulator import Scenario
from gpurepair.simulator.layout import Layout
from gpurepair.simulator.plan import Plan
from gpurepair.simulator.values import Vector
from gpurepair.simulator.wave import WAVE_LANES, Geometry

_ENOUGH_LANES = 512
_FEWEST_BLOCKS = 2
_VALUES_PER_STATEMENT = 8


def predict(scenario: Scenario, census: Census, goal: Goal, deadline: Deadline) -> tuple[Vector, int]:
    """A row of SDC, benign and crash for each of `census.sites`, and how many blocks were profiled.

    `scenario` is the one that `census.sized` gives.
    """
    kernel, plan = scenario.kernel, Plan(scenario.kernel)
    geometry = Geometry(scenario.launch, kernel.warp_size, scenario.options.warp_sync)
    chosen = np.arange(geometry.blocks) if plan.has_grid_barrier else _representatives(kernel, census)
    blocks = tuple((x, y, z) for x, y, z in geometry.block_indices(chosen).T.tolist())
    sample = replace(scenario, launch=replace(scenario.launch, blocks=blocks))
    profile = Profile(plan, census)
    run = sample.run(deadline, [profile])
    layout = Layout(plan, sample.launch, {}, 0)
    writable = (array for array in kernel.arrays if array.name in layout.writable)
    shadows = {array.name: Shadow(array, census.sizes[array.name], profile.wave) for array in writable}
    for name in filter(goal.counts, run.arrays):
        if shadow := shadows.get(run.arrays.storage(name).array.name):
            with np.errstate(all="ignore"):
                shadow.mark_output(run.arrays, name, goal.tolerance)
    for name, writers in census.writers.items():
        shadows[name].mark_other_writers((writers >= 0) & ~np.isin(writers, chosen))
    propagation = Propagation(kernel, profile, shadows, census)
    propagation.run(deadline)
    tallies = np.array([propagation.tallies[site.target] for site in census.sites])
    # What no profiled block ran, as when an atomic picks the one that does, is taken to be like the rest.
    tallies[tallies[:, 2] == 0] = tallies.sum(axis=0)
    sdc, crash = tallies[:, :2].T / tallies[:, 2]
    return np.column_stack([sdc, np.maximum(1 - sdc - crash, 0), crash]), len(blocks)


def _representatives(kernel: Kernel, census: Census) -> Vector:
    """Blocks spread evenly from the least busy to the busiest, and any that it takes to run each instruction."""
    lengths = {block.label: len(block.statements) + 1 for block in kernel.blocks}
    visits = np.array([counts.reshape(-1, census.stride).sum(axis=1) for counts in census.visits.values()])
    work = np.array([lengths[label] for label in census.visits]) @ visits
    affordable = max(min(MOST_VALUES // (_VALUES_PER_STATEMENT * int(work.max())), WAVE_LANES // census.stride), 1)
    count = min(max(_ENOUGH_LANES // census.stride, _FEWEST_BLOCKS), len(work), affordable)
    chosen = list(work.argsort(kind="stable")[(2 * np.arange(count) + 1) * len(work) // (2 * count)])
    while len(chosen) < affordable and (missing := ~visits[:, chosen].any(axis=1)).any():
        chosen.append((visits[missing] > 0).sum(axis=0).argmax())
    return np.sort(chosen)
