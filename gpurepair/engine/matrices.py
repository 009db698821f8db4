"""The bytes of shared memory that hold an operand of `wgmma`, from its descriptor."""

from __future__ import annotations

from gpurepair.ir.nodes import MatrixRead
from gpurepair.symbolic.bits import field
from gpurepair.symbolic.division import congruent, div
from gpurepair.symbolic.terms import Op, Term, parts, total

_UNIT, _FIELD_BITS, _ROW_BYTES = 16, 14, 32
_SWIZZLES = (0, 128, 64, 32)


def matrix_span(statement: MatrixRead, descriptor: Term, base: Term) -> tuple[Term, Term] | None:
    """An offset from `base` and a length that cover it, by PTX's canonical layouts. None if the layout is not plain.

    A swizzle only permutes the pieces of a row, which is as wide as the swizzle and aligned to that.
    """
    leading, stride = (field(descriptor, shift, _FIELD_BITS) * _UNIT for shift in (16, 32))
    mode = field(descriptor, 62, 2)
    if not mode.is_const or (start := _address(descriptor, base)) is None:
        return None
    start, width, groups = start - base, _SWIZZLES[mode.value], statement.rows // 8
    if not width:
        return start, stride * (groups - 1) + leading + 8 * _UNIT
    first = div(start, width) * width
    if statement.transposed:
        reach, row = leading * ((groups * _UNIT - 1) // width) + stride, min(groups * _UNIT, width)
    else:
        reach, row = stride * (groups - 1), _ROW_BYTES
    return first, div(start + (row - 1), width) * width - first + reach + 8 * width


def _address(descriptor: Term, base: Term) -> Term | None:
    """The field holds the address of an aligned matrix in units of 16 bytes, and all of shared memory fits in it."""
    monomials, constant = parts(congruent(descriptor, 1 << _FIELD_BITS, shrink=False))
    scaled = []
    for monomial, scale in monomials.items():
        if base.value not in monomial.symbols:
            scaled.append((monomial, scale * _UNIT * bool(scale % (1 << _FIELD_BITS))))
        elif monomial.op is Op.DIV and monomial.value == _UNIT and scale == 1:
            scaled.append((congruent(monomial.args[0], _UNIT << _FIELD_BITS, shrink=False), 1))
        else:
            return None
    address = total(scaled, constant % (1 << _FIELD_BITS) * _UNIT)
    return address if parts(address)[0].get(base) == 1 else None
