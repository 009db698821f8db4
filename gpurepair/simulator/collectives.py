"""Shuffles, votes and reductions among the lanes that execute one together."""

from __future__ import annotations

import numpy as np

from gpurepair.ir.nodes import Collective, Scope
from gpurepair.simulator import atomics
from gpurepair.simulator.fills import mix, random_values
from gpurepair.simulator.state import State
from gpurepair.simulator.values import Vector, wrap
from gpurepair.simulator.wave import Wave

_ABSENT = "a value from a lane that does not take part in the exchange"


def lane_bits(wave: Wave, lanes: Vector) -> Vector:
    bits: Vector = np.uint64(1) << (lanes % wave.warp_size).view(np.uint64)
    return bits


def warp_masks(wave: Wave, lanes: Vector) -> Vector:
    """For each warp of the wave, which of its lanes are among `lanes`."""
    masks = np.zeros(-(-wave.size // wave.warp_size), np.uint64)
    np.add.at(masks, lanes // wave.warp_size, lane_bits(wave, lanes))
    return masks


def mask_groups(wave: Wave, lanes: Vector, masks: Vector) -> Vector:
    """A number for each lane, which it shares with those of its warp that name the same mask."""
    groups: Vector = lanes // wave.warp_size + np.unique(masks, return_inverse=True)[1] * wave.size
    return groups


def exchange(state: State, statement: Collective) -> Vector:
    wave, lanes, op, type_ = state.wave, state.lanes, statement.op, statement.target.type
    args = [state.read(arg) for arg in statement.args]
    if op == "activemask":
        return wrap(warp_masks(wave, lanes)[lanes // wave.warp_size], type_)
    if op.startswith("shuffle."):
        return _shuffle(state, statement, *args)
    groups = _groups(state, statement)
    if op == "opaque.uniform":
        state.findings.guess(statement, "the result of a collective operation")
        noise = mix(groups.view(np.uint64) + state.key_for(statement.target))
        # It may name an event, which must differ from the others and from 0.
        return random_values(noise, type_) if type_.is_float else wrap((noise >> 48) + 1, type_)
    if op == "match.any":
        groups = np.unique(groups, return_inverse=True)[1] * len(lanes) + np.unique(args[0], return_inverse=True)[1]
    _, firsts, members = np.unique(groups, return_index=True, return_inverse=True)
    if op in ("ballot", "match.any"):
        votes = np.zeros(len(firsts), np.uint64)
        np.add.at(votes, members, lane_bits(wave, lanes) * (args[0] if op == "ballot" else np.uint8(1)))
        return wrap(votes[members], type_)
    totals, rest = args[0][firsts], np.delete(np.arange(len(lanes)), firsts)
    if len(rest):
        cells = members[rest]
        totals[cells] = atomics.update(op.removeprefix("reduce."), type_, cells, totals[cells], [args[0][rest]])[1]
    result: Vector = totals[members]
    return result


def _groups(state: State, statement: Collective) -> Vector:
    """Who exchanges with whom. If a lane that should take part is elsewhere, the result is a guess."""
    wave, lanes = state.wave, state.lanes
    span = {Scope.WARP: wave.warp_size, Scope.BLOCK: wave.stride, Scope.GRID: wave.copy_size}[statement.scope]
    masks = None if statement.mask is None else state.read(statement.mask).astype(np.uint64)
    if lanes is not wave.everyone:
        elsewhere = wave.exists & ~wave.leaving
        elsewhere[lanes] = False
        if masks is None:
            missed = wave.any_in(elsewhere, span)[lanes // span]
        else:
            missed = warp_masks(wave, np.flatnonzero(elsewhere))[lanes // wave.warp_size] & masks
        if missed.any():
            state.findings.guess(statement, _ABSENT)
    return lanes // span if masks is None else mask_groups(wave, lanes, masks)


def shuffle_sources(op: str, lanes: Vector, operand: Vector, width: Vector, warp_size: int) -> Vector:
    """The lane that each of `lanes` reads from."""
    own = lanes % warp_size
    operand = operand.astype(np.int64) % warp_size
    width = np.clip(width.astype(np.int64), 1, warp_size)
    first = own - own % width
    if op == "shuffle.index":
        source = first + operand % width
    elif op == "shuffle.up":
        source = np.where(own - operand >= first, own - operand, own)
    else:
        source = own + operand if op == "shuffle.down" else own ^ operand
        source = np.where(source < first + width, source, own)
    sources: Vector = lanes - own + source
    return sources


def _shuffle(state: State, statement: Collective, values: Vector, operand: Vector, width: Vector) -> Vector:
    wave, lanes = state.wave, state.lanes
    wanted = np.minimum(shuffle_sources(statement.op, lanes, operand, width, wave.warp_size), wave.size - 1)
    index = np.minimum(lanes.searchsorted(wanted), len(lanes) - 1)
    present = lanes[index] == wanted
    # What is read from a lane that has left, or never was, is arbitrary on the GPU too.
    if not present.all() and (~present & wave.exists[wanted] & ~wave.leaving[wanted]).any():
        state.findings.guess(statement, _ABSENT)
    return np.where(present, values[index], values)
