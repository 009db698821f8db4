"""A kernel's arrays and accesses: listed under their loops and branches, or traced in the simulator."""

from gpurepair.analyses.accesses.listing import list_accesses
from gpurepair.analyses.accesses.results import (
    MOST_RECORDS,
    ArrayInfo,
    FileAccesses,
    KernelAccesses,
    ListedAccess,
    Nest,
    Request,
    Selection,
    Trace,
)
from gpurepair.analyses.accesses.tracing import trace_accesses

__all__ = [
    "MOST_RECORDS",
    "ArrayInfo",
    "FileAccesses",
    "KernelAccesses",
    "ListedAccess",
    "Nest",
    "Request",
    "Selection",
    "Trace",
    "list_accesses",
    "trace_accesses",
]
