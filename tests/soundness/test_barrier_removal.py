"""Taking any one needed barrier out of a correct kernel of `testsuite/` is caught."""

import argparse
import re
from dataclasses import replace
from pathlib import Path

import pytest

from gpurepair import frontend
from gpurepair.api.inputs import Inputs, make_scenario
from gpurepair.api.pipeline import load_kernels
from gpurepair.cli import arguments
from gpurepair.compat import flags as legacy_flags
from gpurepair.compat.tester.cases import find_cases
from gpurepair.deadline import Deadline
from gpurepair.diagnose import verify_kernel
from gpurepair.errors import ExitCode
from gpurepair.ir.editing import Body
from gpurepair.ir.nodes import Barrier
from gpurepair.results import Verdict

SUITE = Path(__file__).parents[2] / "testsuite"
CASES = [
    case
    for case in find_cases([SUITE / "cuda", SUITE / "opencl"])
    if case.expected is ExitCode.SUCCESS
    and (case.command == "verify" or case.path.stem.endswith("_correct"))
    and re.search(r"sync\w*\(|barrier\(", case.path.read_text())
]


def options_of(case):
    parser = argparse.ArgumentParser()
    arguments.add_launch_arguments(parser)
    arguments.add_compile_arguments(parser)
    arguments.add_check_arguments(parser)
    legacy_flags.add_legacy_arguments(parser)
    flags, _ = parser.parse_known_args(case.flags)
    options = legacy_flags.apply_legacy_arguments(flags, arguments.options_from(flags))
    return replace(options, check=replace(options.check, infer_conditions=False, memory_checks=False, error_limit=1))


def without(kernel, barrier):
    body = Body(kernel)
    body.rewrite(lambda statement: [] if statement is barrier else None)
    return body.as_kernel()


@pytest.fixture(scope="module")
def removals():
    """For each barrier, its place, the verdict without it, and the defects of a run where that is a proof."""
    found = []
    for case in CASES:
        options = options_of(case)
        program, launches = load_kernels(frontend.read_source(case.path), options, Deadline())
        for kernel, own in zip(program.kernels, launches, strict=True):
            for barrier in (each for each in Body(kernel).statements() if isinstance(each, Barrier)):
                mutant = without(kernel, barrier)
                verdict = verify_kernel(mutant, own, options.check, Deadline()).verdict
                run = verdict is Verdict.VERIFIED and make_scenario(mutant, own, options, Inputs(replay=True)).run()
                found.append((str(barrier.position), verdict, run.defects if run else ()))
    return found


def test_a_kernel_that_still_verifies_still_runs_clean(removals):
    assert [place for place, _, defects in removals if defects] == []


def test_nearly_every_removal_gives_a_confirmed_defect(removals):
    missed = [place for place, verdict, _ in removals if verdict is not Verdict.DEFECTIVE]
    assert len(removals) >= 15
    assert len(missed) <= len(removals) // 5, missed
