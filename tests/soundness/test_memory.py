"""The memory checks agree with native runs of generated programs, and the comparison can fail."""

import shutil

import pytest
from soundness.memory.judge import attack

from gpurepair.verifier.bounds import Bounds

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="the programs are also run natively")


def test_verdicts_and_repairs_agree_with_the_sanitizers():
    faults, counts = attack(1, range(20), repairs=3)
    assert not faults, faults[0][1]
    assert min(counts["verified"], counts["defective"], counts["seen to fault natively"]) >= 5


def test_a_planted_fault_is_caught(monkeypatch):
    monkeypatch.setattr(Bounds, "obligations", lambda self: iter(()))
    assert attack(1, range(8))[1]["false proof"]
