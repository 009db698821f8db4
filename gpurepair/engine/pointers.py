"""From an address, as a term, to the arrays that it may be in."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Set
from typing import NamedTuple

from gpurepair.engine.inputs import Inputs
from gpurepair.ir.dataflow import ANYWHERE
from gpurepair.ir.nodes import Array
from gpurepair.symbolic.division import wrap
from gpurepair.symbolic.logic import FALSE, TRUE, all_of, negate
from gpurepair.symbolic.terms import Op, Symbol, Term, parts

BUFFER_DISTANCE = 1 << 80
"""For each byte between two entries of a table. No offset is as large."""

_DEEPEST_CHOICE = 6


class Target(NamedTuple):
    condition: Term
    array: Array | None
    """None where it may be anywhere, or is null."""
    offset: Term
    certain: bool = True
    """Whether it surely is there when the condition holds."""
    null: bool = False


def as_pointer(bits: Term, inputs: Inputs) -> Term:
    """Pointers are compared and subtracted unwrapped, so an integer that becomes one is first read as signed."""
    return wrap(bits, 64, signed=True) if bits.symbols.isdisjoint(base.value for base in inputs.bases) else bits


def resolve(
    address: Term, candidates: Set[str], inputs: Inputs, pointers: Set[Symbol], tables: Mapping[Symbol, Array]
) -> list[Target]:
    """`candidates` are the arrays that the kernel's text allows, and `pointers` the unknowns that hold addresses.

    `tables` has those that are entries of a table of distinct buffers, each with the array for those buffers.
    """

    def cases(term: Term, condition: Term, depth: int) -> Iterator[Target]:
        monomials = parts(term)[0]
        bases = [m for m in monomials if m in inputs.bases]
        loose = [m for m in monomials if m.op in (Op.VAR, Op.APPLY) and m.value in pointers and m not in bases]
        choice = next((m for m in monomials if m.op is Op.ITE and _holds_pointer(m, pointers)), None)
        if choice is not None and depth < _DEEPEST_CHOICE:
            test, then, otherwise = choice.args
            for side, value in ((test, then), (negate(test), otherwise)):
                if (narrower := all_of((condition, side))) is not FALSE:
                    yield from cases(term + (value - choice) * monomials[choice], narrower, depth + 1)
        elif len(bases) == 1 and monomials[bases[0]] == 1 and not loose and choice is None:
            yield Target(condition, inputs.bases[bases[0]], term - bases[0])
        elif len(loose) == 1 and loose[0].value in tables and monomials[loose[0]] == 1 and not (bases or choice):
            yield Target(condition, tables[loose[0].value], term - loose[0] + loose[0].args[-1] * BUFFER_DISTANCE)
        elif (
            pointers.isdisjoint(term.symbols)
            and ANYWHERE not in candidates
            and (depth or not candidates or term.is_const)
        ):
            yield Target(condition, None, term, null=True)
        elif ANYWHERE in candidates or not candidates:
            yield Target(condition, None, term)
        else:
            owners = sorted({inputs.owner[name] for name in candidates})
            for name in owners:
                yield Target(condition, inputs.arrays[name], term - inputs.addresses[name], certain=len(owners) == 1)

    return list(cases(address, TRUE, 0))


def _holds_pointer(term: Term, pointers: Set[Symbol]) -> bool:
    if pointers.isdisjoint(term.symbols):
        return False
    if term.op in (Op.VAR, Op.APPLY):
        return term.value in pointers
    sides = term.args[1:] if term.op is Op.ITE else term.args if term.op is Op.SUM else ()
    return any(_holds_pointer(side, pointers) for side in sides)
