"""Instantiations share a verdict only where each would get it alone."""

import pytest
from soundness.attack.twins import disagreements

from gpurepair.api import scheduling
from gpurepair.ir import likeness


def test_a_shared_result_is_the_one_that_the_kernel_gets_alone():
    wrong, shared = disagreements(seed=1, templates=30)
    assert not wrong
    assert shared >= 3


@pytest.mark.parametrize(
    ("owner", "name", "fault"),
    [
        (likeness._Skeleton, "_data_matters", lambda *_: False),
        (scheduling._Queue, "_replays_alike", lambda *_: True),
    ],
)
def test_a_planted_fault_in_sharing_is_caught(monkeypatch, owner, name, fault):
    monkeypatch.setattr(owner, name, fault)
    assert any(disagreements(seed, templates=10)[0] for seed in range(1, 9))
