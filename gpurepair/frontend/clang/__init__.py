"""From a user's source to LLVM IR, with the clang of the ziglang wheel and our own headers."""

from gpurepair.frontend.clang.compiler import Compiled, compile_source, preprocess

__all__ = ["Compiled", "compile_source", "preprocess"]
