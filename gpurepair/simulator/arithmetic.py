"""The pure operations of the IL, as functions from bit patterns to bit patterns."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from functools import cache

import numpy as np

from gpurepair.ir.nodes import Type
from gpurepair.ir.operations import MATH_PREFIX
from gpurepair.simulator.fills import mix, random_values
from gpurepair.simulator.mathlib import FUNCTIONS
from gpurepair.simulator.values import Vector, container, decode, encode, float_bits, floats, signed, wrap

Function = Callable[..., Vector]

_DIVISIONS = ("udiv", "sdiv", "urem", "srem")
_SHIFTS = ("shl", "lshr", "ashr")
PARTIAL = frozenset(_DIVISIONS + _SHIFTS)
"""The operations that `is_undefined` may hold of."""


def is_undefined(op: str, right: Vector, type_: Type) -> bool:
    return bool(right.max() >= type_.bits) if op in _SHIFTS else not right.all()


def _smear(x: Vector) -> Vector:
    for distance in (1, 2, 4, 8, 16, 32):
        x = x | (x >> distance)
    return x


def _reverse_bits(x: Vector, type_: Type) -> Vector:
    bits = np.unpackbits(np.ascontiguousarray(x).view(np.uint8), bitorder="little")
    return np.packbits(bits, bitorder="big").view(x.dtype).byteswap() >> (8 * x.itemsize - type_.bits)


def _high_product(a: Vector, b: Vector, type_: Type) -> Vector:
    wide = object if type_.bits > 32 else np.dtype(f"{a.dtype.kind}8")
    high: Vector = (a.astype(wide) * b.astype(wide) >> type_.bits) & ((1 << type_.bits) - 1)
    return high


def _saturate(x: Vector, low: int, high: int) -> Vector:
    whole = np.nan_to_num(np.trunc(x.astype(np.float64)), nan=0.0)
    dtype = np.int64 if low else np.uint64
    return np.where(whole >= high + 1, dtype(high), np.maximum(whole, low).astype(dtype))


_UNSIGNED: dict[str, Function] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "udiv": np.floor_divide,
    "urem": np.remainder,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "shl": np.left_shift,
    "lshr": np.right_shift,
    "umin": np.minimum,
    "umax": np.maximum,
    "ctpop": np.bitwise_count,
}
_SIGNED: dict[str, Function] = {
    "sdiv": lambda a, b: (a - np.fmod(a, b)) // b,
    "srem": np.fmod,
    "ashr": np.right_shift,
    "smin": np.minimum,
    "smax": np.maximum,
    "abs": np.abs,
}
_BY_WIDTH: dict[str, Function] = {
    "ctlz": lambda t, x: t.bits - np.bitwise_count(_smear(x)),
    "cttz": lambda t, x: np.bitwise_count(wrap(~x & (x - 1), t)),
    "bitreverse": lambda t, x: _reverse_bits(x, t),
    "bswap": lambda t, x: x.byteswap() >> (8 * x.itemsize - t.bits),
    "umulhi": lambda t, a, b: _high_product(a, b, t),
    "smulhi": lambda t, a, b: _high_product(signed(a, t), signed(b, t), t),
}
_FLOAT: dict[str, Function] = {
    "fadd": np.add,
    "fsub": np.subtract,
    "fmul": np.multiply,
    "fdiv": np.divide,
    "frem": np.fmod,
    "fmin": np.fmin,
    "fmax": np.fmax,
}
_COMPARISONS: dict[str, Function] = {
    **dict.fromkeys(("eq", "foeq"), np.equal),
    **dict.fromkeys(("ult", "slt", "folt"), np.less),
    **dict.fromkeys(("ule", "sle", "fole"), np.less_equal),
    "ne": np.not_equal,
    "funo": lambda a, b: np.isnan(a) | np.isnan(b),
}
_CONVERSIONS: dict[str, Callable[[Vector, Type, Type], Vector]] = {
    **dict.fromkeys(("trunc", "zext"), lambda x, _, to: wrap(x, to)),
    **dict.fromkeys(("copy", "bitcast"), lambda x, _, __: x),
    "sext": lambda x, of, to: wrap(signed(x, of), to),
    "fneg": lambda x, of, _: x ^ (1 << (of.bits - 1)),
    "fptosi": lambda x, of, to: wrap(_saturate(floats(x, of), -(1 << to.bits - 1), (1 << to.bits - 1) - 1), to),
    "fptoui": lambda x, of, to: wrap(_saturate(floats(x, of), 0, (1 << to.bits) - 1), to),
    "sitofp": lambda x, of, to: float_bits(signed(x, of), to),
    "uitofp": lambda x, _, to: float_bits(x, to),
    "fpconvert": lambda x, of, to: float_bits(floats(x, of), to),
}
_GENERAL: dict[str, Function] = {"select": np.where, "offset": np.add}


@cache
def exact(op: str, result: Type, types: tuple[Type, ...]) -> Function | None:
    """What computes `op` on arguments of these types. None if the simulator does not know its meaning."""
    if op.startswith(MATH_PREFIX):
        return _math(op.removeprefix(MATH_PREFIX), result, types)
    if op in _COMPARISONS:
        compare, of, is_signed = _COMPARISONS[op], types[0], op[0] == "s"
        if is_signed:
            return lambda a, b: compare(signed(a, of), signed(b, of)).view(np.uint8)
        return lambda a, b: compare(decode(a, of, False), decode(b, of, False)).view(np.uint8)
    if op in _CONVERSIONS:
        convert = _CONVERSIONS[op]
        return lambda x: convert(x, types[0], result)
    if op in _FLOAT:
        function = _FLOAT[op]
        return lambda a, b: float_bits(function(floats(a, result), floats(b, result)), result)
    return _GENERAL.get(op) or _integer(op, result)


def _integer(op: str, type_: Type) -> Function | None:
    if op in _UNSIGNED:
        if type_.bits == 8 * container(type_).itemsize and op != "ctpop":
            return _UNSIGNED[op]
        return lambda *args: wrap(_UNSIGNED[op](*args), type_)
    if op in _SIGNED:
        return lambda *args: wrap(_SIGNED[op](*(signed(arg, type_) for arg in args)), type_)
    if op in _BY_WIDTH:
        return lambda *args: wrap(_BY_WIDTH[op](type_, *args), type_)
    return None


def _math(name: str, result: Type, types: tuple[Type, ...]) -> Function | None:
    function = FUNCTIONS.get(name)
    if function is None:
        return None

    def apply(*args: Vector) -> Vector:
        numbers = function(*map(decode, args, types))
        return encode(numbers if result.is_float else numbers.astype(np.int64), result)

    return apply


def stand_in(op: str, result: Type) -> Function:
    """Some function, for one whose meaning is not known: equal arguments give equal results."""

    def apply(*args: Vector) -> Vector:
        state: Vector = np.array([zlib.crc32(op.encode())], np.uint64)
        for arg in args:
            state = mix(state) ^ arg
        return random_values(mix(state), result)

    return apply
