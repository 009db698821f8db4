"""Small kernels, each with a defect that some assumption or shortcut could hide. None may be verified."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

import gpurepair
from gpurepair.options import Options
from gpurepair.results import Verdict

FILES = sorted(Path(__file__).with_name("racy").iterdir())


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_no_kernel_is_verified(path):
    launch = re.match(r"// block (\S+), grid (\d+)", path.read_text())
    sizes = {"block_dim": tuple(map(int, launch[1].split("x"))), "grid_dim": int(launch[2])} if launch else {}
    options = Options(
        check=replace(Options().check, infer_conditions=False, memory_checks=False, error_limit=1), debug=True
    )
    kernels = gpurepair.verify(path, options=options, **sizes).kernels
    assert [kernel.name for kernel in kernels if kernel.verdict is Verdict.VERIFIED] == []
    assert sum(kernel.verdict is Verdict.DEFECTIVE for kernel in kernels) >= 0.7 * len(kernels) > 0
