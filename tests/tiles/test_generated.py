"""A short run of benchmarks/triton_attack.py."""

import pytest

pytest.importorskip("torch")
pytest.importorskip("triton")

from tiles.generated.judging import judge


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_no_kernel_that_fails_in_tritons_interpreter_is_verified(tmp_path):
    outcomes = [(result.verdict, bool(seen)) for result, seen in judge(range(24), tmp_path).values()]
    assert ("verified", True) not in outcomes
    assert outcomes.count(("verified", False)) >= 5 and outcomes.count(("defective", True)) >= 5
