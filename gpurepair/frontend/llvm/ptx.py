"""Lowers inline PTX."""

from gpurepair.errors import UnsupportedError
from gpurepair.frontend.llvm.builder import Values
from gpurepair.frontend.llvm.intrinsics import Call


def lower_assembly(call: Call) -> Values:
    raise UnsupportedError("inline PTX")
