"""Calls of functions of numbers alone, which a dispatch over hundreds of instantiations makes again and again."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from gpurepair.launches.host.contents import Span, Value, span
from gpurepair.launches.host.machine import Call
from gpurepair.launches.host.memory import State
from gpurepair.launches.host.values import Unknowns
from gpurepair.symbolic.logic import all_of, is_table
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import Op, Term, size_of, subterms

_LARGEST_SUMMARY = 24

Follow = Callable[[Call], tuple[State | None, Value | None]]


class _Result(NamedTuple):
    guard: tuple[Term, ...]
    """What holds if the call returns."""
    value: Span


class PureCalls:
    def __init__(self, unknowns: Unknowns) -> None:
        self._unknowns = unknowns
        self._results: dict[tuple[object, ...], _Result | None] = {}
        self._summaries: dict[object, tuple[list[Term], _Result] | None] = {}
        """For each function whose result is a short formula, that in terms of placeholders."""

    def result_of(self, call: Call, follow: Follow) -> Value | None:
        """None if the call must be followed like any other. Equal arguments give the same unknowns."""
        if (key := (call.callee, *call.arguments)) not in self._results:
            self._results[key] = self._from_summary(call, follow) or self._run(call, follow)
        if (result := self._results[key]) is None:
            return None
        call.state.assume(all_of(result.guard))
        return result.value

    @staticmethod
    def _run(call: Call, follow: Follow) -> _Result | None:
        after, value = follow(replace(call, state=State((), {})))
        if after is None or value is None or after.objects or after.not_null:
            return None
        return _Result(after.guard, span(value, call.result.size))

    def _from_summary(self, call: Call, follow: Follow) -> _Result | None:
        """A run on the arguments themselves shows more if one of them has few values."""
        arguments = [each for each in call.arguments if isinstance(each, Term) and not each.is_truth_value]
        is_telling = (each.is_const or is_table(each) or self._unknowns.has_pointer(each) for each in arguments)
        if len(arguments) < len(call.arguments) or any(is_telling):
            return None
        if call.callee not in self._summaries:
            placeholders = [self._unknowns.number(each.bits) for each in call.types]
            result = self._run(replace(call, arguments=list(placeholders)), follow)
            self._summaries[call.callee] = (placeholders, result) if result and _is_short(result.value) else None
        if (summary := self._summaries[call.callee]) is None:
            return None
        placeholders, (guard, value) = summary
        guard = tuple(each for each in guard if size_of(each, _LARGEST_SUMMARY) <= _LARGEST_SUMMARY)
        terms = [piece.term for piece in value]
        inner = (each for each in subterms(*guard, *terms) if each.op is Op.VAR and each not in placeholders)
        fresh = {each: self._unknowns.new(each.lo, each.hi, self._unknowns.of(each).label).term for each in inner}
        change = Substitution(fresh | dict(zip(placeholders, arguments, strict=True)))
        return _Result(tuple(map(change, guard)), tuple(piece._replace(value=change(piece.term)) for piece in value))


def _is_short(value: Span) -> bool:
    """A value of 64 bits may be an address, and the unknowns of a summary point nowhere."""
    return all(piece.size < 8 and size_of(piece.term, _LARGEST_SUMMARY) <= _LARGEST_SUMMARY for piece in value)
