"""Atomic updates by many lanes at once, made one after the other in the order of the lanes."""

from __future__ import annotations

import numpy as np

from gpurepair.ir.nodes import Type
from gpurepair.simulator.arithmetic import Function, exact
from gpurepair.simulator.values import Vector, decode, encode, wrap

_ACCUMULATORS: dict[str, np.ufunc] = {
    **dict.fromkeys(("add", "fadd"), np.add),
    **dict.fromkeys(("sub", "fsub"), np.subtract),
    **dict.fromkeys(("smin", "umin"), np.minimum),
    **dict.fromkeys(("smax", "umax"), np.maximum),
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "fmin": np.fmin,
    "fmax": np.fmax,
}
_UPDATES: dict[str, Function] = {
    "load": lambda old: old,
    "exchange": lambda _, new: new,
    "nand": lambda old, x: ~(old & x),
    "inc": lambda old, limit: np.where(old >= limit, 0, old + 1),
    "dec": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
    "cas": lambda old, expected, new: np.asarray(np.where(old == expected, new, old)),
}


def update(op: str, type_: Type, places: Vector, start: Vector, args: list[Vector]) -> tuple[Vector, Vector]:
    """For each lane, the value that it finds and the one that its cell ends with.

    Lanes with equal `places` share a cell, which holds `start` at first.
    """
    order = places.argsort(kind="stable")
    is_first = np.diff(places[order], prepend=-1) != 0
    firsts = np.flatnonzero(is_first)
    counts = np.diff(firsts, append=len(order))
    current, found = start[order[firsts]], np.empty_like(start)
    if op in _ACCUMULATORS and type_.kind != "bf" and len(firsts) < counts.max():
        for cell, (first, count) in enumerate(zip(firsts, counts, strict=True)):
            lanes = order[first : first + count]
            numbers = decode(np.concatenate([current[cell : cell + 1], args[0][lanes]]), type_, op[0] == "s")
            sums = encode(_ACCUMULATORS[op].accumulate(numbers, dtype=numbers.dtype), type_)
            found[lanes], current[cell] = sums[:-1], sums[-1]
    else:
        function = _UPDATES.get(op) or exact(op, type_, (type_, type_))
        assert function is not None
        cells = np.arange(len(firsts))
        for turn in range(counts.max()):
            cells = cells[counts[cells] > turn]
            lanes = order[firsts[cells] + turn]
            found[lanes] = current[cells]
            current[cells] = wrap(function(current[cells], *(arg[lanes] for arg in args)), type_)
    final = np.empty_like(start)
    final[order] = current[is_first.cumsum() - 1]
    return found, final
