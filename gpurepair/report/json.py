"""Results as JSON, in the format that docs/reports.md describes."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable
from typing import Any

from gpurepair.errors import ExitCode
from gpurepair.file_result import FileResult
from gpurepair.ir.nodes import Position
from gpurepair.report.wording import replay_command
from gpurepair.results import BarrierReason, Change, Defect, KernelResult, Occurrence, Witness

SCHEMA = 1

Record = dict[str, Any]


def document(
    result: FileResult, fixed_source: os.PathLike[str] | None = None, files: Iterable[os.PathLike[str]] = ()
) -> Record:
    return {
        "schema": SCHEMA,
        "exit_code": int(result.exit_code),
        "file": result.source.path,
        "verdict": str(result.verdict),
        "fixed_source": None if fixed_source is None else os.fspath(fixed_source),
        "files": [os.fspath(file) for file in files],
        "diff": result.diff if result.fixed else None,
        "notes": list(result.notes),
        "kernels": [_kernel_record(kernel, result) for kernel in result.kernels],
    }


def failure_document(exit_code: ExitCode, message: str) -> Record:
    return {"schema": SCHEMA, "exit_code": int(exit_code), "error": message, "fixed_source": None, "kernels": []}


def position_record(position: Position) -> Record:
    return {"file": position.file, "line": position.line, "column": position.column}


def defect_record(defect: Defect) -> Record:
    return {
        "kind": defect.kind,
        "message": defect.message,
        "confirmed": defect.confirmed,
        "conditional": defect.conditional,
        "array": defect.array,
        "space": defect.space and str(defect.space),
        "element": defect.element,
        "locations": [_occurrence_record(occurrence) for occurrence in defect.occurrences],
        "witness": defect.witness and _witness_record(defect.witness),
        "approximation": defect.approximation,
        "advice": defect.advice,
        "allocation": defect.allocation and position_record(defect.allocation),
    }


def _kernel_record(kernel: KernelResult, result: FileResult) -> Record:
    def command(defect: Defect) -> str | None:
        return replay_command(defect, kernel.name, result.source, result.options)

    return {
        "name": kernel.name,
        "verdict": str(kernel.verdict),
        "exit_code": int(kernel.exit_code),
        "location": position_record(kernel.position),
        "architectures": list(kernel.architectures),
        "launch": kernel.launch,
        "reason": kernel.reason,
        "conditions": list(kernel.conditions),
        "assumptions": list(kernel.assumptions),
        "warnings": list(kernel.warnings),
        "suggested_requires": list(kernel.suggested_requires),
        "defects": [{**defect_record(defect), "command": command(defect)} for defect in kernel.defects],
        "changes": [_change_record(change) for change in kernel.changes],
        "barriers": [_barrier_record(barrier) for barrier in kernel.barriers],
    }


def _occurrence_record(occurrence: Occurrence) -> Record:
    calls, position, thread = [], occurrence.position, occurrence.thread
    while position.caller:
        calls.append({"callee": position.function, **position_record(position.caller)})
        position = position.caller
    return {
        **position_record(occurrence.position),
        "action": occurrence.action,
        "thread": thread and list(thread.thread),
        "block": thread and list(thread.block),
        **({} if thread is None or thread.element is None else {"tile_element": list(thread.element)}),
        "calls": calls,
        "loops": [{**position_record(loop), "iteration": iteration} for loop, iteration in occurrence.iterations],
    }


def _witness_record(witness: Witness) -> Record:
    return {
        "block_dim": list(witness.block),
        "grid_dim": list(witness.grid),
        **({} if witness.constants is None else {"constants": dict(witness.constants)}),
        # JSON has no NaN and no infinity.
        "arguments": {name: value if math.isfinite(value) else str(value) for name, value in witness.arguments.items()},
    }


def _change_record(change: Change) -> Record:
    return {
        "action": change.action,
        "barrier": change.barrier and str(change.barrier),
        "file": change.position.file,
        "line": change.position.line,
        "summary": change.summary,
        "note": change.note,
        "executions": change.executions,
    }


def _barrier_record(barrier: BarrierReason) -> Record:
    return {
        **position_record(barrier.position),
        "needed": barrier.needed,
        "defect": barrier.defect and defect_record(barrier.defect),
        "note": barrier.note,
    }
