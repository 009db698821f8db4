"""Checking many files: a project in CI, or a pipeline of generated kernels."""
