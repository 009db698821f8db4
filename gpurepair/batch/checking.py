"""Checks one file for a build gate: with its `ignore` comments, and thoroughly enough for them to be trusted."""

from __future__ import annotations

from dataclasses import replace

from gpurepair.api import pipeline
from gpurepair.api.scheduling import Schedule
from gpurepair.batch.comments import comments_of, may_hold_comments
from gpurepair.batch.tasks import Outcome
from gpurepair.options import Options, Source


def check_source(source: Source, options: Options, repairing: bool, schedule: Schedule) -> Outcome:
    stage = pipeline.repair_source if repairing else pipeline.verify_source
    result = stage(source, exhaustive(options) if may_hold_comments(source.content) else options, schedule)
    comments = comments_of(result)
    # A comment in a header is known only now.
    if comments and not result.options.check.exhaustive and any(k.exit_code and k.defects for k in result.kernels):
        result = stage(source, exhaustive(options), schedule)
    return Outcome(source.path, result, comments=comments)


def exhaustive(options: Options) -> Options:
    """Where a defect may be excused, those that it would hide must be looked for."""
    return replace(options, check=replace(options.check, exhaustive=True))
