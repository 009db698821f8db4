"""Each kernel in kernels/ is named for what must be found."""

import re
from functools import cache
from pathlib import Path

import pytest

import gpurepair

FILES = sorted((Path(__file__).parent / "kernels").glob("*.cu"))
KERNELS = [(path, name) for path in FILES for name in re.findall(r"__global__ void (\w+)", path.read_text())]

CONDITIONAL = {"racy_any_size", "racy_index_from_the_input", "diverges_trip_count_of_the_thread"}


@cache
def results(path):
    checked = gpurepair.verify(path, block_dim=64, grid_dim=2, memory_checks=False)
    return {kernel.name: kernel for kernel in checked.kernels}


@pytest.mark.parametrize(("path", "name"), KERNELS, ids=[name for _, name in KERNELS])
def test_the_verdict_is_the_one_in_the_name(path, name):
    kernel = results(path)[name]
    expected = {"safe": [], "racy": ["race"], "diverges": ["divergence"]}[name.split("_")[0]]
    assert sorted({defect.kind for defect in kernel.defects if defect.confirmed}) == expected, kernel.reason
    verdict = "conditional" if name in CONDITIONAL else "defective" if expected else "verified"
    assert kernel.verdict == verdict, (kernel.reason, kernel.conditions)
