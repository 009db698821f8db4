"""Prove GPU kernels free of data races and barrier divergence, and repair those that are not."""
