"""Gets samples from Hypothesis, and has it shrink one that shows a fault."""

from contextlib import suppress

from hypothesis import HealthCheck, Phase, given, seed, settings
from soundness.attack.judge import Batch

_SURPLUS = 6  # Hypothesis follows a new example with variations on it, which would crowd out other kinds


class _FaultShownError(Exception):
    pass


def generate(count, number, strategy):
    """Distinct samples, the same ones for the same number."""
    found = {}
    _explore(count, number, strategy, lambda sample: found.setdefault(sample))
    return list(found)[:: -max(len(found) // count, 1)][:count]  # from the end, as every seed starts with the same few


def shrunk(sample, kind, count, number, strategy, most_tries=300):
    """The report of the simplest kernel found with this kind of fault. `generate` gave `sample` for these arguments."""
    reports = {}

    def try_out(candidate):
        if candidate not in reports and (reports or candidate == sample) and len(reports) < most_tries:
            reports[candidate] = Batch([candidate]).judge(repair_every=int(kind in ("bad repair", "crash")))
        if candidate in reports and reports[candidate].of_kind(kind):
            raise _FaultShownError

    with suppress(_FaultShownError):
        _explore(count, number, strategy, try_out)
    return min((text for report in reports.values() for text in report.of_kind(kind)), key=len, default=None)


def _explore(count, number, strategy, visit):
    @seed(number)
    @settings(
        max_examples=_SURPLUS * count, phases=[Phase.generate, Phase.shrink], database=None, deadline=None,
        suppress_health_check=list(HealthCheck), report_multiple_bugs=False,
    )  # fmt: skip
    @given(strategy)
    def run(sample):
        visit(sample)

    run()
