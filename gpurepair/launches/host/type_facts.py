"""What the user states of every object of a host type, such as how a tensor's strides follow from its sizes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from gpurepair.engine.inputs import translate
from gpurepair.errors import UsageError
from gpurepair.frontend.llvm.types import LlvmType
from gpurepair.frontend.scalars import suggestion
from gpurepair.ir.launch import Expression, names_in
from gpurepair.launches.host.code import Unit
from gpurepair.launches.host.memory import Memory, State
from gpurepair.launches.host.regions import Kind
from gpurepair.launches.host.values import convert
from gpurepair.symbolic.logic import FALSE, as_number, ne
from gpurepair.symbolic.terms import Op, Term


class TypeFact(NamedTuple):
    type: str
    expression: Expression
    """In the names of the type's fields."""
    text: str


class _Field(NamedTuple):
    offset: int
    size: int
    signed: bool


class TypeFacts:
    def __init__(self, memory: Memory, facts: Sequence[TypeFact]) -> None:
        self._memory, self._facts = memory, facts
        self._fields: dict[tuple[str, str], dict[str, _Field]] = {}
        self.used: dict[str, None] = {}
        """The texts of those that were assumed."""

    def assume(self, state: State, unit: Unit, type_: LlvmType, base: Term, index: Term) -> None:
        """For code that takes a field's address. An object that the code has made or changed may be half built."""
        name = re.fullmatch(r'%"?(?:struct|class)\.(?:.*::)?(\w+)[.\w]*"?', type_.text) if self._facts else None
        for fact in (each for each in self._facts if name and each.type == name[1]):
            regions = self._memory.unknowns.regions_of(address := base + index * type_.size)
            if not (fields := self._fields_of(unit, fact)) or any(each.kind is not Kind.OUTSIDE for each in regions):
                continue
            values = {
                field: self._memory.scalar(state, address + fields[field].offset, fields[field].size)
                for field in sorted(names_in(fact.expression))
            }
            if all(value.op is Op.VAR for value in values.values()):
                numbers = {f: convert(value, 8 * fields[f].size, fields[f].signed) for f, value in values.items()}
                holds = translate(fact.expression, numbers)
                if state.decided(holds := holds if holds.is_truth_value else ne(as_number(holds), 0)) is not FALSE:
                    state.assume(holds)
                    self.used[fact.text] = None

    def _fields_of(self, unit: Unit, fact: TypeFact) -> dict[str, _Field]:
        """Empty if the file's debug information does not describe the type."""
        if (key := (unit.path, fact.type)) not in self._fields:
            debug = unit.debug
            pattern = rf'(!\d+) = (?:distinct )?!DICompositeType\([^\n]*name: "{fact.type}"[^\n]*elements:'
            found = re.search(pattern, unit.module.text)
            self._fields[key] = {
                path.removeprefix("."): _Field(offset, debug.size(type_), debug.is_signed(type_))
                for path, offset, type_ in (debug.fields(debug.node(found[1])) if found else ())
            }
        fields = self._fields[key]
        for name in sorted(names_in(fact.expression) - fields.keys()) if fields else ():
            raise UsageError(
                f"--requires={fact.text!r}: '{fact.type}' has no field '{name}'{suggestion(name, [*fields])}"
            )
        return fields
