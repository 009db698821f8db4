"""Thread block clusters: a block's place in one, the cluster's barrier, and the shared memory of its other blocks."""

from __future__ import annotations

from math import prod

from gpurepair.errors import UnsupportedError
from gpurepair.frontend.llvm.context import Context
from gpurepair.frontend.llvm.folding import constant
from gpurepair.ir.nodes import I32, LARGEST_CLUSTER, PTR, Arrive, Await, Const, Operand, Ordering, Scope, Type
from gpurepair.ir.operations import AXES


def shape(context: Context) -> tuple[int, int, int]:
    if context.cluster is None:
        raise UnsupportedError("a cluster of unknown size: give the kernel __cluster_dims__, or pass --clusterDim")
    if prod(context.cluster) > LARGEST_CLUSTER:
        raise UnsupportedError(f"a cluster of over {LARGEST_CLUSTER} blocks")
    return context.cluster


def special_register(context: Context, name: str, type: Type) -> Operand:
    """`name` is PTX's, or LLVM's with dots for underscores."""
    build, sizes = context.build, dict(zip(AXES, shape(context), strict=True))
    register, _, axis = name.replace("cluster.", "cluster_").partition(".")

    def divided(op: str, value: str, along: str) -> Operand:
        if along not in sizes or (op == "urem" and sizes[along] == 1):
            return Const(0, type)
        return build.binary(op, build.op(f"{value}.{along}", type), sizes[along])

    if register == "cluster_ctarank":
        rank: Operand = Const(0, type)
        for along in reversed(AXES):
            rank = build.binary("add", build.binary("mul", rank, sizes[along]), divided("urem", "block", along))
        return rank
    if register in ("cluster_nctarank", "cluster_nctaid"):
        return constant(sizes.get(axis, 0) if axis else prod(sizes.values()), type)
    if register in ("cluster_ctaid", "clusterid"):
        return divided("udiv" if register == "clusterid" else "urem", "block", axis)
    if register == "nclusterid":
        return divided("udiv", "grid_dim", axis)
    raise UnsupportedError(f"the special register %{name}")


def peer(context: Context, pointer: Operand, rank: Operand) -> Operand:
    shape(context)
    return context.build.op("peer", PTR, pointer, rank)


def barrier(context: Context, waits: bool, relaxed: bool) -> None:
    shape(context)
    build, only = context.build, Const(0, I32)
    if waits:
        build.emit(Await("cluster", only, build.position, scope=Scope.CLUSTER))
    else:
        ordering = Ordering.RELAXED if relaxed else Ordering.RELEASE
        build.emit(Arrive("cluster", only, only, build.position, ordering=ordering, scope=Scope.CLUSTER))
