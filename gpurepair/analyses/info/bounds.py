"""The launch bounds that a function's attributes set, or that its target implies."""

from __future__ import annotations

import re
from typing import NamedTuple

from gpurepair.frontend.llvm.module import Function

_UNBOUNDED = (1 << 32) - 1
_MAX_GROUP_SIZE = 1024


class _Processor(NamedTuple):
    """The part of an AMD GPU that runs a group: some execution units, with their barriers and shared memory."""

    wave_size: int
    units: int
    waves_per_unit: int
    barriers: int
    shared_bytes: int


def launch_bounds(function: Function, triple: str) -> dict[str, int]:
    attributes = function.attributes
    bounds = {
        name: value
        for name in ("omp_target_num_teams", "omp_target_thread_limit")
        for value in _numbers(attributes.get(name, ""))[:1]
    }
    if triple.startswith("amdgcn"):
        return bounds | _amd_bounds(attributes)
    bounds |= zip(["maxclusterrank"], _numbers(attributes.get("nvvm.maxclusterrank", "")), strict=False)
    bounds |= zip(["maxntidx", "maxntidy", "maxntidz"], _numbers(attributes.get("nvvm.maxntid", "")), strict=False)
    return bounds


def _numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"-?\d{1,20}", text)]


def _amd_bounds(attributes: dict[str, str]) -> dict[str, int]:
    groups = _numbers(attributes.get("amdgpu-max-num-workgroups", ""))
    sizes = _numbers(attributes.get("amdgpu-flat-work-group-size", ""))
    if len(sizes) != 2 or not 1 <= sizes[0] <= sizes[1] <= _MAX_GROUP_SIZE:
        sizes = [1, _MAX_GROUP_SIZE]
    lists = {
        "amdgpu-max-num-workgroups": groups if len(groups) == 3 else [_UNBOUNDED] * 3,
        "amdgpu-flat-work-group-size": sizes,
        "amdgpu-waves-per-eu": _waves_per_unit(attributes, *sizes),
    }
    return {f"{name}[{index}]": value for name, values in lists.items() for index, value in enumerate(values)}


def _processor(attributes: dict[str, str]) -> _Processor:
    name, features = attributes.get("target-cpu", ""), attributes.get("target-features", "")
    if re.match(r"gfx1\d\d\w|gfx1\d-", name):
        waves = 20 if name.startswith(("gfx101", "gfx10-1")) else 16
        halves = 1 if "+cumode" in features else 2
        return _Processor(64 if "+wavefrontsize64" in features else 32, 2 * halves, waves, 16 * halves, halves << 16)
    waves = 8 if name.startswith(("gfx90a", "gfx94", "gfx95", "gfx9-4")) else 10
    return _Processor(64, 4, waves, 16, (160 if name == "gfx950" else 64 if re.match("gfx[7-9]", name) else 32) << 10)


def _divide_up(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def _waves_per_unit(attributes: dict[str, str], smallest: int, largest: int) -> list[int]:
    """The range that was asked for, where groups of these sizes allow it."""
    processor = _processor(attributes)
    shared = max([1, *_numbers(attributes.get("amdgpu-lds-size", ""))[:1]])
    narrowest, widest = (_divide_up(size, processor.wave_size) for size in (smallest, largest))
    most = _divide_up(_most_waves(processor, shared, narrowest, widest), processor.units)
    least = min(_divide_up(widest, processor.units), most)
    low, high, *_ = [*_numbers(attributes.get("amdgpu-waves-per-eu", "1")), processor.waves_per_unit, 0]
    is_possible = least <= low <= min(high, most) and high <= processor.waves_per_unit
    return [low, min(high, most)] if is_possible else [least, most]


def _most_waves(processor: _Processor, shared_bytes: int, narrowest: int, widest: int) -> int:
    """How many waves a compute unit can hold, when a group has from `narrowest` to `widest`."""
    if shared_bytes > processor.shared_bytes:
        return 1
    slots = processor.waves_per_unit * processor.units

    def groups(waves: int) -> int:
        by_barriers = slots if waves == 1 else processor.barriers
        return min(slots // waves, by_barriers, processor.shared_bytes // shared_bytes)

    count = groups(narrowest)
    if groups(widest) * widest >= count * narrowest:
        return groups(widest) * widest
    return count * min(slots // count, widest)
