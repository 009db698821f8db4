"""Each operation against Python's own integers and floats."""

import math

import numpy as np
import pytest

from gpurepair.ir.nodes import BF16, BOOL, F16, F32, F64, I32, I64, Type
from gpurepair.ir.operations import ATOMICS, COMPARISONS, INTEGER
from gpurepair.simulator import atomics
from gpurepair.simulator.arithmetic import exact
from gpurepair.simulator.values import container, decode, encode


def signed(x, bits):
    return x - (x >> bits - 1 << bits)


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def reference(op, n, a, b):
    sa, sb = signed(a, n), signed(b, n)
    return {
        "add": a + b, "sub": a - b, "mul": a * b, "udiv": a // b, "urem": a % b,
        "sdiv": quotient(sa, sb), "srem": sa - sb * quotient(sa, sb),
        "and": a & b, "or": a | b, "xor": a ^ b, "shl": a << b % n, "lshr": a >> b % n, "ashr": sa >> b % n,
        "smin": min(sa, sb), "smax": max(sa, sb), "umin": min(a, b), "umax": max(a, b),
        "umulhi": a * b >> n, "smulhi": sa * sb >> n,
        "abs": abs(sa), "ctpop": a.bit_count(), "ctlz": n - a.bit_length(),
        "cttz": (a & -a).bit_length() - 1 if a else n, "bitreverse": int(f"{a:0{n}b}"[::-1], 2),
        "bswap": int.from_bytes(a.to_bytes((n + 7) // 8, "little"), "big"),
        "eq": a == b, "ne": a != b, "ult": a < b, "ule": a <= b, "slt": sa < sb, "sle": sa <= sb,
    }[op] % 2**n  # fmt: skip


@pytest.mark.parametrize("bits", [1, 5, 8, 16, 24, 32, 48, 64])
def test_integer_operations(bits):
    type_, top = Type("i", bits), 2**bits
    random = [int(x) % top for x in np.random.default_rng(bits).integers(0, 2**64, 6, np.uint64)]
    samples = [0, 1, top // 2, top - 1, top // 2 - 1, *random]
    pairs = [(a, b) for a in samples for b in samples if b]
    left, right = np.array(pairs, container(type_)).T.copy()
    for op, arity in (INTEGER | COMPARISONS).items():
        if op == "bswap" and bits % 8:
            continue
        args = (left, right % bits if op in ("shl", "lshr", "ashr") else right)[:arity]
        result = BOOL if op in COMPARISONS else type_
        with np.errstate(all="ignore"):
            found = exact(op, result, (type_,) * arity)(*args)
        assert found.dtype == container(result), op
        assert found.tolist() == [reference(op, bits, a, b) for a, b in pairs], op


def apply(op, result, type_, *columns):
    with np.errstate(all="ignore"):
        args = [encode(np.array(column), type_) for column in columns]
        return decode(exact(op, result, (type_,) * len(args))(*args), result).tolist()


def test_conversion_to_an_integer_truncates_and_saturates():
    numbers = [-1.9, 1.9, 1e30, -1e30, math.nan, math.inf]
    assert apply("fptosi", I32, F32, numbers) == [-1, 1, 2**31 - 1, -(2**31), 0, 2**31 - 1]
    assert apply("fptosi", I64, F64, numbers) == [-1, 1, 2**63 - 1, -(2**63), 0, 2**63 - 1]
    assert apply("fptoui", I64, F64, numbers) == [0, 1, -1, 0, 0, -1]


def test_narrow_floats_round_to_even():
    assert apply("fadd", BF16, BF16, [256.0, 258.0], [1.0, 1.0]) == [256, 260]
    assert apply("fadd", F16, F16, [2048.0, 2050.0, 65504.0], [1.0, 1.0, 32.0]) == [2048, 2052, math.inf]


def test_comparisons_with_nan():
    assert apply("fole", BOOL, F32, [math.nan, 1.0], [1.0, 1.0]) == [0, 1]
    assert apply("funo", BOOL, F32, [math.nan, 1.0], [1.0, 1.0]) == [1, 0]


def test_fma_rounds_once_and_round_goes_away_from_zero():
    x = 1 + 2.0**-13
    assert apply("math.fma", F32, F32, [x], [x], [-1.0]) == [2.0**-12 + 2.0**-26]
    assert apply("math.round", F32, F32, [2.5, -2.5, 0.49999997]) == [3, -3, 0]


@pytest.mark.parametrize("op", ATOMICS)
@pytest.mark.parametrize("cells", [2, 30])
def test_atomics_at_once_equal_atomics_one_by_one(op, cells):
    type_, random = F32 if op[0] == "f" else I32, np.random.default_rng(0)
    places = random.integers(0, cells, 60)
    memory, *args = (encode(random.integers(-3, 4, n), type_) for n in (cells, *[60] * ATOMICS[op]))
    found, final = atomics.update(op, type_, places, memory[places], args)
    for lane, place in enumerate(places):
        assert found[lane] == memory[place]
        one = [arg[lane : lane + 1] for arg in args]
        memory[place] = atomics.update(op, type_, places[:1], memory[place : place + 1], one)[1][0]
    assert (final == memory[places]).all()
