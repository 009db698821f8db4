"""Refuses code that inlining would make too large, before LLVM starts on it: no deadline reaches in there."""

from __future__ import annotations

import re
from collections import Counter

from gpurepair.frontend.llvm.module import Module
from gpurepair.frontend.llvm.syntax import NAME

MAX_INLINED_INSTRUCTIONS = 1_000_000
_INLINED_PER_SECOND = 100_000
"""About how many instructions LLVM inlines in a second. Lowering them takes longer still."""
MAX_CALL_DEPTH = 200
MAX_LOOP_DEPTH = 64

TOO_LARGE, TOO_DEEP, TOO_SLOW = "gpurepair.too_large", "gpurepair.too_deep", "gpurepair.too_slow"
REFUSALS = {
    TOO_LARGE: f"a kernel of over {MAX_INLINED_INSTRUCTIONS:,} instructions once its calls are inlined",
    TOO_DEEP: f"calls nested over {MAX_CALL_DEPTH} deep",
}
"""A call of one of these takes the place of the body of a function that is over a limit."""

_CALLEE = re.compile(rf"(@{NAME})\(")


def over_limits(module: Module, seconds: float | None) -> dict[str, str]:
    """What each function that is over a limit calls instead. A recursive call counts as one instruction."""
    bodies = {name: function.body for name, function in module.functions.items() if function.body is not None}
    calls = {name: Counter(c for c in _CALLEE.findall(body) if c in bodies) for name, body in bodies.items()}
    sizes: dict[str, int] = {}
    depths: dict[str, int] = {}
    seen: set[str] = set()
    pending = [(name, False) for name in bodies]
    while pending:
        name, callees_done = pending.pop()
        if callees_done:
            inlined = sum(count * sizes.get(callee, 0) for callee, count in calls[name].items())
            sizes[name] = min(bodies[name].count("\n") + inlined, MAX_INLINED_INSTRUCTIONS + 1)
            depths[name] = max((depths.get(callee, 0) + 1 for callee in calls[name]), default=0)
        elif name not in seen:
            seen.add(name)
            pending += [(name, True), *((callee, False) for callee in calls[name])]
    refused = {name: TOO_SLOW for name, size in sizes.items() if seconds and size > seconds * _INLINED_PER_SECOND}
    refused |= {name: TOO_LARGE for name, size in sizes.items() if size > MAX_INLINED_INSTRUCTIONS}
    return refused | {name: TOO_DEEP for name, depth in depths.items() if depth > MAX_CALL_DEPTH}
