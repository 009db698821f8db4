"""The few functions of NVIDIA's headers whose bodies hide a primitive of the IL, most of them in a spin loop.

Each body is replaced before inlining, so the headers themselves are read as they are.
"""

from __future__ import annotations

import re

from gpurepair.frontend.llvm.module import Function

GRID_BARRIER = "gpurepair.grid_barrier"
SPLIT_BARRIER, WARPS_BARRIER = "gpurepair.split_barrier", "gpurepair.warps_barrier"
NARROW_ATOMIC = "gpurepair.narrow_atomic"
UNMODELLED = {
    NARROW_ATOMIC: "an atomic of less than a block",
    SPLIT_BARRIER: "a split barrier of the grid",
    WARPS_BARRIER: "a barrier or collective of a tile of several warps",
}

_GROUPS = r"_ZN18cooperative_groups\d+__v\d+7details"
_BODIES = {
    rf"{_GROUPS}4gridL?4syncE": f"call void @{GRID_BARRIER}()\n  ret void",
    rf"{_GROUPS}L?\d+sync_grids_": f"call void @{SPLIT_BARRIER}()\n  unreachable",
    rf"{_GROUPS}L?\d+sync_warps": f"call void @{WARPS_BARRIER}()\n  unreachable",
    # The driver gives a cooperative launch this memory. Only the barrier uses it, once it is seen not to be null.
    rf"{_GROUPS}L?18get_grid_workspaceE": "ret ptr inttoptr (i64 8 to ptr)",
    # On a thread's own memory libcu++ makes an atomic a plain access. Both mean the same there.
    r"_ZN4cuda3std\w*15__cuda_is_localE": "ret i1 false",
    # The last thread to leave a shared pipeline invalidates its barriers, by a protocol of the library's own.
    r"_ZN4cuda3__\d8pipelineIL\w*12thread_scopeE2EED[12]E": "ret void",
    # It would get the instruction of a block's atomic, which promises more than the program asked for.
    r"_ZN4cuda3__\d10atomic_refI\w*12thread_scopeE10E": f"call void @{NARROW_ATOMIC}()\n  unreachable",
}
# CUDA's atomic functions are relaxed, and clang makes them sequentially consistent.
_ATOMIC = re.compile(r"_ZL?\d+__[a-z]+Atomic[A-Z]")
_ANY = re.compile("|".join(f"({pattern})" for pattern in _BODIES))


def body_for(function: Function) -> str | None:
    """The instructions that take the place of the function's own, if it is one of these."""
    if function.body and _ATOMIC.match(function.symbol):
        return function.body.replace(" seq_cst", " monotonic")
    match = _ANY.match(function.symbol)
    return f"\n  {list(_BODIES.values())[match.lastindex - 1]}" if match and match.lastindex else None


def is_library_kernel(function: Function) -> bool:
    """Whether CUB, Thrust or PyTorch launches it itself, as `thrust::sort` does."""
    return function.is_kernel and re.match(r"_ZN(3cub|6thrust|2at6native)", function.symbol) is not None
