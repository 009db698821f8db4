"""How much of each buffer of unknown size a kernel touches, in words. Those of several proofs merge."""

from __future__ import annotations

from collections import defaultdict

from gpurepair.ir.nodes import Array
from gpurepair.symbolic.printer import Printer
from gpurepair.symbolic.terms import Term, constant_of, content, exact_quotient

_MOST_FORMULAS, _LONGEST_FORMULA = 3, 100


class NeededSizes:
    def __init__(self) -> None:
        self._ends: dict[tuple[str, int], dict[str, Term] | None] = {}
        """By name and element size, the furthest end for each formula but its constant. None where one is not known."""
        self._leads: dict[tuple[str, int], int] = defaultdict(int)
        self._text = Printer(spaced=True)

    def add(self, array: Array, end: Term | None, lead: int) -> None:
        key = array.label, array.element_size
        self._extend(key, end)
        self._leads[key] = max(self._leads[key], lead)

    def _extend(self, key: tuple[str, int], end: Term | None) -> None:
        if end is None or (ends := self._ends.setdefault(key, {})) is None:
            self._ends[key] = None
        elif (shape := self._text(end - constant_of(end))) not in ends or constant_of(end) > constant_of(ends[shape]):
            ends[shape] = end

    def include(self, other: NeededSizes) -> None:
        for key, ends in other._ends.items():
            self._leads[key] = max(self._leads[key], other._leads[key])
            for end in [None] if ends is None else ends.values():
                self._extend(key, end)

    def texts(self) -> list[str]:
        names: dict[str, list[str]] = defaultdict(list)
        for key, ends in self._ends.items():
            names[self._amount(list((ends or {}).values()), key[1], self._leads[key])].append(f"'{key[0]}'")
        return [
            f"{', '.join(labels[:-1])} and {labels[-1]} each hold {amount}"
            if labels[1:]
            else f"{labels[0]} holds {amount}"
            for amount, labels in names.items()
        ]

    def _amount(self, ends: list[Term], size: int, lead: int) -> str:
        unit = size if all(content(end) % size == 0 for end in ends) and lead % size == 0 else 1
        formulas = sorted(self._text(exact_quotient(end, unit)) for end in ends)
        if not 0 < len(ends) <= _MOST_FORMULAS or max(map(len, formulas)) > _LONGEST_FORMULA:
            return "all that the kernel accesses"
        count = formulas[0] if len(formulas) == 1 else f"max({', '.join(formulas)})"
        noun = ("element" if unit == size > 1 else "byte") + "s" * (count != "1")
        return f"at least {count} {noun}" + (f", and {lead // unit} before the pointer" if lead else "")
