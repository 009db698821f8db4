"""The proof for kernels with split barriers, bulk copies or clusters. docs/synchronisation.md gives the argument."""
