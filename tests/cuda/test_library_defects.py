"""Defects that the models of the libraries must keep, though a replay may not confirm them."""

from pathlib import Path

import pytest

import gpurepair
from gpurepair.results import Verdict


@pytest.mark.parametrize("name", ["partial_warps.cu", "unequal_draws.cu"])
def test_each_kernel_has_a_possible_defect(name):
    kernels = gpurepair.verify(Path(__file__).with_name("kernels") / name, block_dim=64, grid_dim=2).kernels
    assert [kernel.name for kernel in kernels if kernel.verdict is Verdict.VERIFIED or not kernel.defects] == []
