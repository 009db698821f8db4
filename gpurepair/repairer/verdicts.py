"""How the verifier's results read when a repair was asked for."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from gpurepair.errors import ExitCode
from gpurepair.ir.launch import EarlyExit
from gpurepair.results import MEMORY_DEFECTS, KernelResult, Verdict


class Failure(NamedTuple):
    """Why a kernel was not repaired."""

    exit_code: ExitCode
    reason: str


def is_proved(result: KernelResult) -> bool:
    return result.exit_code is ExitCode.SUCCESS


def needs_repair(result: KernelResult) -> bool:
    """Whether it has a defect, confirmed or possible, of a kind that barriers bear on."""
    return any(defect.kind in ("race", "divergence") and not defect.specification for defect in result.defects)


def left_alone(result: KernelResult) -> KernelResult:
    """A failed check has its own exit code, unless a failed invariant or contract may be its cause."""
    if result.exit_code is not ExitCode.NOT_ALL_VERIFIED or any(defect.specification for defect in result.defects):
        return result
    fails_check = any(
        defect.kind in ("assertion", "launch") or (defect.kind in MEMORY_DEFECTS and defect.confirmed)
        for defect in result.unconditional_defects
    )
    return replace(result, exit_code=ExitCode.ASSERTION_ERROR) if fails_check else result


def failed(result: KernelResult, failure: Failure) -> KernelResult:
    if result.verdict is Verdict.CONDITIONAL:
        return replace(result, reason=failure.reason) if EarlyExit().text in result.conditions else result
    is_assertion = any(defect.kind in ("assertion", "launch") for defect in result.unconditional_defects)
    keeps_code = result.exit_code is ExitCode.ASSERTION_ERROR and (
        is_assertion or failure.exit_code is not ExitCode.REPAIR_ERROR
    )
    return replace(result, exit_code=result.exit_code if keeps_code else failure.exit_code, reason=failure.reason)
