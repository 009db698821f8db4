"""Prove GPU kernels free of data races and barrier divergence, and repair those that are not."""

from __future__ import annotations

from importlib import import_module

# Importing `typing` would cost every run of the command some milliseconds before clang starts.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from gpurepair.api.accessing import Accesses, accesses
    from gpurepair.api.bit_flips import resilience
    from gpurepair.api.calls import repair, verify
    from gpurepair.api.costs import Costs, cost
    from gpurepair.api.executed import verify_launches
    from gpurepair.api.info import Info, info
    from gpurepair.api.result import Result
    from gpurepair.api.running import RunResult, run
    from gpurepair.batch.project import check_many
    from gpurepair.batch.tasks import Outcome
    from gpurepair.errors import (
        AnnotationError,
        CompileError,
        ExitCode,
        GpurepairError,
        TimeLimitError,
        UnsupportedError,
        UsageError,
    )
    from gpurepair.options import Source
    from gpurepair.results import Change, Defect, KernelResult, Verdict

__version__ = "0.1.0"

__all__ = [
    "Accesses",
    "AnnotationError",
    "Change",
    "CompileError",
    "Costs",
    "Defect",
    "ExitCode",
    "GpurepairError",
    "Info",
    "KernelResult",
    "Outcome",
    "Result",
    "RunResult",
    "Source",
    "TimeLimitError",
    "UnsupportedError",
    "UsageError",
    "Verdict",
    "accesses",
    "check_many",
    "cost",
    "info",
    "repair",
    "resilience",
    "run",
    "verify",
    "verify_launches",
]

_HOMES = {
    "Accesses": "api.accessing",
    "AnnotationError": "errors",
    "Change": "results",
    "CompileError": "errors",
    "Costs": "api.costs",
    "Defect": "results",
    "ExitCode": "errors",
    "GpurepairError": "errors",
    "Info": "api.info",
    "KernelResult": "results",
    "Outcome": "batch.tasks",
    "Result": "api.result",
    "RunResult": "api.running",
    "Source": "options",
    "TimeLimitError": "errors",
    "UnsupportedError": "errors",
    "UsageError": "errors",
    "Verdict": "results",
    "accesses": "api.accessing",
    "check_many": "batch.project",
    "cost": "api.costs",
    "info": "api.info",
    "repair": "api.calls",
    "resilience": "api.bit_flips",
    "run": "api.running",
    "verify": "api.calls",
    "verify_launches": "api.executed",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def load_ipython_extension(shell: Any) -> None:
    """Called by `%load_ext gpurepair`."""
    shell.register_magic_function(import_module(f"{__name__}.cli.magic").check_cell, "cell", "gpurepair")


def __dir__() -> list[str]:
    return list(__all__)
