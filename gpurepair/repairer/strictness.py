"""The launches and checks under which a barrier must be shown to be needless."""

from __future__ import annotations

from dataclasses import replace

from gpurepair.ir.launch import Launch, Size
from gpurepair.options import CheckOptions


def users_own(launch: Launch) -> Launch:
    """The launch without the conditions that were read from host code, since other callers need not meet them."""
    if launch.origin is None:
        return launch
    return replace(launch, conditions=launch.required, test_values=())


def for_any_size(launch: Launch) -> Launch:
    """The launch with every size and argument set free, but for the axes that it does not use."""

    def freed(size: Size) -> Size:
        return None, 1 if size[1] == 1 else None, 1 if size[2] == 1 else None

    return replace(launch, block=freed(launch.block), grid=freed(launch.grid), conditions=(), test_values=())


def strictest(check: CheckOptions) -> CheckOptions:
    """The options without those that make races impossible by decree."""
    return replace(check, warp_sync=None, math_int=False)
