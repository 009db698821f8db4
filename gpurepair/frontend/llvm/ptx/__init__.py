"""Lowers inline PTX that runs straight through, with predicates but no jumps."""

from gpurepair.frontend.llvm.ptx.statements import lower_assembly

__all__ = ["lower_assembly"]
