"""Triton kernels: catches a script's launches, lowers their TTIR to the IL, checks them, and repairs the Python.

Only the modules under `host` import Triton or PyTorch.
"""
