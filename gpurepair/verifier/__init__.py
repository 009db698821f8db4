"""Proves a kernel free of races and barrier divergence for two arbitrary threads, and so for all."""

from gpurepair.verifier.kernel_check import verify_kernel

__all__ = ["verify_kernel"]
