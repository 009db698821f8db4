"""The quick run of the attack. benchmarks/soundness_attack.py is the long one."""

import pytest
from soundness.attack.drawing import generate
from soundness.attack.grammar import random_kernels
from soundness.attack.judge import FAULTS, Batch
from soundness.attack.shapes import SHAPES, shaped_kernels
from soundness.attack.trials import trials_for
from soundness.attack.tripwires import with_tripwires


@pytest.fixture(scope="module")
def report():
    samples = generate(16, 2, random_kernels()) + generate(44, 2, shaped_kernels())
    return Batch(samples).judge(repair_every=10)


@pytest.mark.parametrize("kind", FAULTS)
def test_generated_kernels_show_no(report, kind):
    assert not report.of_kind(kind), "\n".join(report.of_kind(kind))


def test_a_third_are_proved_and_a_third_are_seen_to_be_defective(report):
    counts = report.counts
    assert counts["proofs put to a trial"] >= counts["kernels"] / 3
    assert counts["defective in a trial"] >= counts["kernels"] / 3
    assert counts["verified"] + counts["conditional"] + counts["defective"] >= 0.9 * counts["kernels"]


def test_each_comparison_was_made(report):
    counts = report.counts
    assert counts["witnesses seen on the CPU"] >= counts["defective"] / 2
    assert counts["results compared with the CPU"] >= counts["kernels"]
    assert counts["repaired results compared"] >= counts["repairs made"] > 0


def test_no_tripwire_is_stepped_over():
    samples = with_tripwires(generate(14, 0, random_kernels(with_memory=False)))
    report = Batch(samples).judge()
    assert not report.faults, report.faults[0][1]
    assert report.counts["defective in a trial"] >= 7


def test_the_shapes_are_correct_before_they_are_varied():
    batch = Batch([shape.sample({}) for shape in SHAPES.values()])
    for case in batch.cases:
        assert not next(trials_for(case.sample)).simulate(case.kernel, case.sample.options).defects, str(case.sample)
