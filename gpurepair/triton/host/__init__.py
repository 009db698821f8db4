"""Runs the Python code that launches Triton kernels, with no GPU, and follows how it works out each launch."""
