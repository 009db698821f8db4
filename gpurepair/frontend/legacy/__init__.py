"""What GPUVerify's users bring: OpenCL C, and the annotation language. Both end as plain IL."""

from __future__ import annotations

from gpurepair.deadline import Deadline
from gpurepair.frontend.legacy.opencl import opencl_builtins, opencl_flags
from gpurepair.ir.nodes import Kernel, Unmodelled
from gpurepair.options import CompileOptions, Language

__all__ = ["lower_annotated", "opencl_builtins", "opencl_flags"]


def lower_annotated(
    ir_text: str, language: Language, options: CompileOptions, deadline: Deadline
) -> tuple[Kernel | Unmodelled, ...]:
    """`lower_module`, with the annotations turned into claims."""
    from gpurepair.frontend.llvm import lower_module

    return lower_module(ir_text, language, options, deadline)
