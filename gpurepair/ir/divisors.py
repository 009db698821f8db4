"""Divisions that are written as a multiplication and a shift, by numbers that the host works out from the divisor."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

from gpurepair.ir import nodes as il
from gpurepair.ir.dataflow import Dataflow
from gpurepair.ir.launch import FastDivisor


class FastDivision(NamedTuple):
    """`(umulhi(dividend, multiplier) + dividend) >> shift`, where the last two are parameters."""

    result: il.Var
    dividend: il.Operand
    multiplier: il.Parameter
    shift: il.Parameter

    def uses(self, divisor: FastDivisor) -> bool:
        return (self.multiplier.name, self.shift.name) == (divisor.multiplier, divisor.shift)


def fast_divisions(flow: Dataflow) -> Iterator[FastDivision]:
    parameters: dict[il.Operand, il.Parameter] = {each.value: each for each in flow.kernel.parameters}

    def pairs(value: il.Operand, op: str) -> Iterator[tuple[il.Operand, ...]]:
        """The operands of its definition, in both orders."""
        made = flow.definitions.get(value) if isinstance(value, il.Var) else None
        return permutations(made.args) if isinstance(made, il.Assign) and made.op == op else iter(())

    for each in flow.statements:
        if isinstance(each, il.Assign) and each.op == "lshr" and each.target.type == il.I32:
            yield from (
                FastDivision(each.target, dividend, parameters[multiplier], parameters[each.args[1]])
                for high, dividend in pairs(each.args[0], "add")
                for factor, multiplier in pairs(high, "umulhi")
                if factor == dividend and multiplier in parameters and each.args[1] in parameters
            )


def likely_divisors(flow: Dataflow) -> list[str]:
    """As conditions. A divisor is what the quotient is multiplied by again, or the one other field of its struct."""
    found: dict[str, None] = {}
    products = [each.args for each in flow.statements if isinstance(each, il.Assign) and each.op == "mul"]
    for result, _, multiplier, shift in fast_divisions(flow):
        others = [each for each in flow.kernel.parameters if each.value.type == il.I32]
        others = [each for each in others if each not in (multiplier, shift)]
        owner = multiplier.name.rpartition(".")[0]
        fields = [each for each in others if owner and each.name.rpartition(".")[0] == owner]
        factors = [each for each in fields or others if any({*args} == {result, each.value} for args in products)]
        if len(divisors := fields if len(fields) == 1 else factors) == 1:
            found[f"divides({multiplier.name}, {shift.name}, {divisors[0].name})"] = None
    return list(found)
