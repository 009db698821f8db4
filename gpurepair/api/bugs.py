"""What the user is told of a bug of ours."""

from __future__ import annotations

import os


def describe_bug(error: BaseException) -> str:
    """One line that says where an unexpected exception came from, in place of a traceback."""
    if isinstance(error, MemoryError):
        return "out of memory"
    import traceback

    place = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{os.path.basename(place.filename)}:{place.lineno}"
    return f"internal error, a bug in gpurepair: {type(error).__name__}: {error} ({where})"
