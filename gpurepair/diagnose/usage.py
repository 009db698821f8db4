"""Leaves out of a launch what the kernel makes no use of: axes that it never reads, and overlaps of its inputs."""

from __future__ import annotations

from dataclasses import replace

from gpurepair.ir import nodes as il
from gpurepair.ir.dataflow import ANYWHERE, Dataflow
from gpurepair.ir.launch import ANY_SIZE, Launch, Origin, Size, names_in
from gpurepair.ir.operations import AXES

_SIZE_OF = {"thread": "blockDim", "block_dim": "blockDim", "block": "gridDim", "grid_dim": "gridDim"}


def read_axes(flow: Dataflow) -> set[str]:
    """By the names of their sizes. A kernel whose threads work together reads `blockDim.x`."""
    operations = {each.op.partition(".")[::2] for each in flow.statements if isinstance(each, il.Assign)}
    read = {f"{_SIZE_OF[name]}.{axis}" for name, axis in operations if name in _SIZE_OF}
    scopes = {each.scope for each in flow.statements if isinstance(each, il.Barrier | il.Collective)}
    if scopes or ("lane", "") in operations:
        read.add("blockDim.x")
    return read | ({"gridDim.x"} if il.Scope.GRID in scopes else set())


def as_used(flow: Dataflow, launch: Launch) -> Launch:
    return _with_unread_axes(flow, _with_inputs_apart(flow, launch))


def _with_inputs_apart(flow: Dataflow, launch: Launch) -> Launch:
    """Arrays that are only read may as well hold anything each, and a condition can then speak of one of them."""
    written = {array for array, _ in flow.writes(flow.statements)}
    passed = {each.name: each.value.array for each in flow.kernel.parameters if isinstance(each.value, il.Address)}
    shared = {passed.get(name, name) for group in launch.aliases + launch.overlaps for name in group}
    if not launch.overlaps or ANYWHERE in written or shared & written:
        return launch
    return replace(launch, overlaps=())


def _with_unread_axes(flow: Dataflow, launch: Launch) -> Launch:
    """Such an axis is 1, unless sizes are stated, even with a `*`, or worked out by host code, or were not read."""
    if launch.lost or None not in launch.block + launch.grid:
        return launch
    taken = read_axes(flow).union(*(names_in(each.expression) for each in launch.conditions))
    assumed: list[str] = []

    def narrowed(kind: str, size: Size) -> Size:
        names = [f"{kind}.{axis}" for axis in AXES]
        is_unknown = all(launch.origin_of([name]) is Origin.UNSEEN for name in names)
        if (
            size != ANY_SIZE
            or (launch.origin and not is_unknown)
            or (kind == "blockDim" and flow.kernel.required_block)
        ):
            return size
        assumed.extend(name for name, known in zip(names, size, strict=True) if known is None and name not in taken)
        x, y, z = (1 if name in assumed else known for name, known in zip(names, size, strict=True))
        return x, y, z

    block, grid = narrowed("blockDim", launch.block), narrowed("gridDim", launch.grid)
    if not assumed:
        return launch
    text = f"an axis that the kernel never reads is 1: {', '.join(assumed)}"
    return replace(launch, block=block, grid=grid, assumptions=(*launch.assumptions, text))
