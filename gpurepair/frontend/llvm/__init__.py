"""From LLVM IR to the IL."""

from gpurepair.frontend.llvm.kernel import lower_module

__all__ = ["lower_module"]
