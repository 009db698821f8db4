"""Writes kernels, and holds what the verifier and the repairer say of them against two ways of running them."""
