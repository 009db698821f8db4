"""From a user's source to LLVM IR, with the clang of the ziglang wheel and NVIDIA's headers."""

from gpurepair.frontend.clang.compiled import Compiled
from gpurepair.frontend.clang.compiler import compile_architectures, compile_host, compile_source

__all__ = ["Compiled", "compile_architectures", "compile_host", "compile_source"]
