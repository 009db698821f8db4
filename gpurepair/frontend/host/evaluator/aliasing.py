"""Whether two pointers may be in one allocation: one that is set to the other may, and two that are swapped may not."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Iterator, Sequence
from enum import IntEnum
from itertools import permutations, product

from gpurepair.frontend.host.evaluator.indices import may_equal
from gpurepair.frontend.host.evaluator.origins import (
    ADDRESSES,
    At,
    Choice,
    Entry,
    Holder,
    Location,
    LoopHead,
    Origin,
    Stored,
    alternatives,
    finally_settled,
    is_fixed,
)  # fmt: skip
from gpurepair.frontend.host.evaluator.symbols import Symbols
from gpurepair.frontend.host.formulas import conjuncts, make
from gpurepair.ir.launch import Expression

_MAX_STEPS = 20_000
_NOW = sys.maxsize

_Pair = tuple[Origin, Origin, int]
"""With a horizon: `_NOW` until the search has gone back to an earlier call or iteration, where unknowns had other
values, and so had the pointers whose versions are as new as the horizon."""


class _Same(IntEnum):
    NO = 0
    PERHAPS = 1
    YES = 2


class Aliasing:
    """Traces two pointers back together, the newer first, so that both take the same way through a branch or loop."""

    def __init__(self, facts: Sequence[Expression], symbols: Symbols) -> None:
        self._facts = facts
        self._symbols = symbols
        self._variables: dict[Location, list[Location]] = {}
        self._answers: dict[_Pair, bool] = {}

    def may_share(self, first: Origin, second: Origin, horizon: int = _NOW) -> bool:
        question = first, second, horizon
        if question not in self._answers:
            self._answers[question] = False  # by induction, should the search come back to it
            self._answers[question] = self._search(question)
        return self._answers[question]

    def _search(self, start: _Pair) -> bool:
        pending, seen = [(start, start)], set[_Pair]()
        while pending:
            (first, second, horizon), later = pending.pop()
            sides = self._sources(first, later[0], horizon), self._sources(second, later[1], horizon)
            for one, other in product(*sides):
                step = (one, other, horizon) if one.version.serial >= other.version.serial else (other, one, horizon)
                if step not in seen:
                    seen.add(step)
                    if len(seen) > _MAX_STEPS or self._meet(*step):
                        return True
                    pending += ((earlier, step) for earlier in self._earlier(*step))
        return False

    def _sources(self, origin: Origin, later: Origin, horizon: int) -> list[Origin]:
        """What is read through a pointer may be a variable whose address it holds."""
        if origin.path not in self._variables:
            self._variables[origin.path] = alternatives(origin.path, finally_settled)
        paths = origin.path, *self._variables[origin.path]
        return [_dated(finally_settled(Origin(origin.version, path)), later, horizon) for path in paths]

    def _meet(self, one: Origin, other: Origin, horizon: int) -> bool:
        if one.version is not other.version:
            return False
        if one.version is ADDRESSES:
            first, second = (path[:-1] if isinstance(path[-1], At) else path for path in (one.path, other.path))
            return bool(self._same(first, second, horizon))
        return len(one.path) == len(other.path) and bool(self._same(one.path, other.path, horizon))

    def _earlier(self, one: Origin, other: Origin, horizon: int) -> Iterator[_Pair]:
        version, together = one.version, one.version is other.version
        if isinstance(version, Choice):
            for arm, then in self._arms(version, horizon):
                yield arm.part(*one.path), arm.part(*other.path) if together else other, then
        elif isinstance(version, Holder):
            pairs = permutations(version.pointers, 2) if together else product(version.pointers, [other])
            yield from ((first, second, horizon) for first, second in pairs)
        elif isinstance(version, Stored):
            others = self._past(version, other.path, horizon) if together else [(other, False)]
            length = len(version.location)
            for (first, hit), (second, also) in product(self._past(version, one.path, horizon), others):
                if not (hit and also) or self._same(one.path[:length], other.path[:length], horizon):
                    yield first, second, horizon

    def _arms(self, choice: Choice, horizon: int) -> Iterator[tuple[Origin, int]]:
        for position, arm in enumerate(choice.arms):
            if isinstance(choice, LoopHead):
                yield arm, min(horizon, choice.serial) if position else horizon
            elif isinstance(choice, Entry):
                yield arm, min(horizon, _NOW - 1)
            elif horizon != _NOW or not self._rules_out(choice.test, holds=not position):
                yield arm, horizon

    def _rules_out(self, test: Expression | None, holds: bool) -> bool:
        return test is not None and all(fact in self._facts for fact in conjuncts(make("!", test) if holds else test))

    def _past(self, store: Stored, path: Location, horizon: int) -> list[tuple[Origin, bool]]:
        """Where the part may come from, and whether that is what was stored."""
        length = len(store.location)
        same = self._same(path, store.location, horizon, stored=True) if length <= len(path) else _Same.NO
        found = [(store.value.part(*path[length:]), True)] if same else []
        return found if same is _Same.YES else [*found, (Origin(store.before, path), False)]

    def _same(self, one: Location, other: Location, horizon: int, *, stored: bool = False) -> _Same:
        """As far as the shorter goes. A `stored` location may be from another iteration than the first."""
        steps = [*zip(one, other, strict=False)]
        if any(a != b and is_fixed(a) and is_fixed(b) for a, b in steps):
            return _Same.NO
        return min((self._same_step(a, b, horizon, stored) for a, b in steps), default=_Same.YES)

    def _same_step(self, one: Hashable, other: Hashable, horizon: int, stored: bool) -> _Same:
        if isinstance(one, Origin) and isinstance(other, Origin):
            if (pointer := finally_settled(one)) == finally_settled(other):
                return _Same.YES if pointer.version.serial < horizon else _Same.PERHAPS
            return _Same(self.may_share(one, other, horizon))
        if not (isinstance(one, At) and isinstance(other, At)) or (is_fixed(one) and is_fixed(other)):
            return _Same.YES if one == other else _Same.NO
        if one.position is None or other.position is None or (stored and horizon != _NOW):
            return _Same.PERHAPS
        if one == other:
            return _Same.YES
        if one.earlier != other.earlier and not (is_fixed(one) or is_fixed(other)):
            return _Same.PERHAPS
        facts = () if one.earlier or other.earlier else self._facts
        return _Same(may_equal(one.position, other.position, facts, self._symbols))


def _dated(origin: Origin, later: Origin, horizon: int) -> Origin:
    """Marks the indices that were met on the way back from `later`."""
    if horizon == _NOW or origin is later:
        return origin
    met = {step for step in origin.path if isinstance(step, At) and not is_fixed(step) and step not in later.path}
    steps = (At(step.position, earlier=True) if isinstance(step, At) and step in met else step for step in origin.path)
    return Origin(origin.version, tuple(steps)) if met else origin
