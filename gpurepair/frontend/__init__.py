"""From a user's file to the IL."""

from gpurepair.frontend.loading import load, read_source

__all__ = ["load", "read_source"]
