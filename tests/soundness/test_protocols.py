"""Generated pipelines, flags and locks: no proof is contradicted by the simulator, unless a rule is broken for it."""

from functools import cache
from random import Random

import pytest
from soundness.protocols import writing
from soundness.protocols.judging import TRIALS, compiled, first_defect, is_proved, judge

from gpurepair.symbolic.logic import TRUE
from gpurepair.verifier.handoffs import patterns, signals
from gpurepair.verifier.pipelines import barriers, goals, races
from gpurepair.verifier.pipelines.barriers import SplitBarriers
from gpurepair.verifier.pipelines.channels import Channel, Strength
from gpurepair.verifier.pipelines.standstill import Standstill

_known = Channel.known


def one_item_ahead(self, actor, point):
    return None if (known := _known(self, actor, point)) is None else known + 1


PLANTED = {
    "a wait shows the next item too": (writing.phases, Channel, "known", one_item_ahead),
    "counts need not add up": (writing.phases, SplitBarriers, "_check_totals", lambda *args: None),
    "relaxed arrivals release": (writing.phases, barriers, "_strength", lambda *args: Strength.WRITES),
    "nothing stands still": (writing.named, Standstill, "finding", lambda *args: None),
    "there is one proxy": (writing.stores, goals, "in_async_proxy", lambda access: False),
    "a wait leaves no batch pending": (writing.stores, Channel, "known", one_item_ahead),
    "blocks never exit": (writing.stores, races, "stray_accesses", lambda protocol: ()),
    "every scope is wide enough": (writing.flag, signals, "_is_wide", lambda *args: True),
    "every lock is given back": (writing.lock, patterns, "_is_section", lambda *args: True),
    "any ticket is the last": (writing.counter, patterns.Counter, "_is_last", lambda *args: TRUE),
    "a lock needs no fence": (writing.lock, signals.Signals, "_chain", lambda *args: TRUE),
}


@cache
def near_misses(family):
    random = Random(1)
    return compiled(dict.fromkeys(writing.near_miss(family(random), random, 1) for _ in range(60)))


def test_correct_protocols_are_proved():
    random = Random(2)
    cases = compiled([writing.near_miss(family(random), random, 0) for family in writing.FAMILIES * 2])
    assert [protocol.body for protocol, kernel in cases if not is_proved(protocol, kernel)] == []


def test_no_proof_of_a_near_miss_is_false():
    counts, faults = judge(compiled(writing.generate(3, 50)), seconds=3)
    assert faults == []
    assert {outcome for _, outcome in +counts} >= {"proved", "seen to fail"}


@pytest.mark.parametrize("bug", PLANTED)
def test_a_planted_bug_gives_a_false_proof(bug, monkeypatch):
    family, *patch = PLANTED[bug]
    with monkeypatch.context() as patches:
        patches.setattr(*patch)
        culprit = next(case for case in near_misses(family) if first_defect(*case, TRIALS[:2]) and is_proved(*case))
    assert not is_proved(*culprit)
