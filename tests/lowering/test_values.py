"""Lowered code, run in the simulator, against what Python computes for the same inputs."""

import itertools
import random

import numpy as np
import pytest

import gpurepair

WORD = (1 << 32) - 1


def signed(value, bits=32):
    value &= (1 << bits) - 1
    return value - (value >> (bits - 1) << bits)


def ptx(text):
    return f'asm("{text}" : "=r"(r) : "r"(a), "r"(b), "r"(c));'


def field(a, start, length, is_signed):
    bits = ((signed(a) if is_signed else a) >> (start & 255)) & ((1 << (length & 255)) - 1)
    return signed(bits, length & 255) if is_signed and length & 255 else bits


def inserted(a, b, start, length):
    mask = ((1 << length) - 1) << (start & 255)
    return (a << (start & 255)) & mask | b & ~mask


def permuted(a, b, c):
    selectors = [c >> shift & 15 for shift in range(0, 16, 4)]
    picked = [(b << 32 | a) >> 8 * (selector & 7) & 255 for selector in selectors]
    return sum(
        (255 * (p >> 7) if s & 8 else p) << 8 * i for i, (p, s) in enumerate(zip(picked, selectors, strict=True))
    )


def wide(a, b, c):
    return a << 96 | b << 40 | c


def searched(a, b, c):
    for i, j in itertools.product(range(a % 5), range(b % 4)):
        if i * j == c % 7:
            return 10 * i + j
    return a % 5


WIDE = "unsigned __int128 w = (unsigned __int128)a << 96 | (unsigned __int128)b << 40 | c;"
CASES = [
    (ptx("mad.hi.u32 %0, %1, %2, %3;"), lambda a, b, c: (a * b >> 32) + c),
    (ptx("mul.hi.s32 %0, %1, %2;"), lambda a, b, c: signed(a) * signed(b) >> 32),
    (ptx("add.sat.s32 %0, %1, %2;"), lambda a, b, c: max(-(1 << 31), min(signed(a) + signed(b), (1 << 31) - 1))),
    (ptx("add.cc.u32 %0, %1, %2; addc.u32 %0, %3, 0;"), lambda a, b, c: c + (a + b >> 32)),
    (ptx("sub.cc.u32 %0, %1, %2; subc.u32 %0, %3, 0;"), lambda a, b, c: c - (a < b)),
    (ptx("min.s32 %0, %1, %2; max.u32 %0, %0, %3;"), lambda a, b, c: max(min(a, b, key=signed), c)),
    (ptx("shl.b32 %0, %1, %2;"), lambda a, b, c: a << min(b, 32)),
    (ptx("shr.s32 %0, %1, %2;"), lambda a, b, c: signed(a) >> min(b, 32)),
    (ptx("shf.l.wrap.b32 %0, %1, %2, %3;"), lambda a, b, c: (b << 32 | a) << c % 32 >> 32),
    (ptx("shf.r.clamp.b32 %0, %1, %2, %3;"), lambda a, b, c: (b << 32 | a) >> min(c, 32)),
    (ptx("bfe.u32 %0, %1, %2, %3;"), lambda a, b, c: field(a, b, c, False)),
    (ptx("bfe.s32 %0, %1, %2, %3;"), lambda a, b, c: field(a, b, c, True)),
    (ptx("bfi.b32 %0, %1, %2, %3, 5;"), lambda a, b, c: inserted(a, b, c, 5)),
    (ptx("bfind.u32 %0, %1;"), lambda a, b, c: a.bit_length() - 1),
    (ptx("popc.b32 %0, %1;"), lambda a, b, c: a.bit_count()),
    (ptx("lop3.b32 %0, %1, %2, %3, 0xea;"), lambda a, b, c: a & b | c),
    (ptx("lop3.b32 %0, %1, %2, %3, 0x74;"), lambda a, b, c: a & ~b | b & ~c),
    (ptx("prmt.b32 %0, %1, %2, %3;"), permuted),
    (ptx("cvt.s32.s8 %0, %1;"), lambda a, b, c: signed(a, 8)),
    (ptx("{ .reg .b16 l, h; mov.b32 {l, h}, %1; mov.b32 %0, {h, l}; }"), lambda a, b, c: a << 16 | a >> 16),
    (
        ptx("{ .reg .s64 t; mul.wide.s32 t, %1, %2; shr.u64 t, t, 20; cvt.u32.u64 %0, t; }"),
        lambda a, b, c: signed(a) * signed(b) >> 20,
    ),
    (
        ptx("{ .reg .pred p; setp.gt.s32 p, %1, %2; selp.b32 %0, %3, -7, p; }"),
        lambda a, b, c: c if signed(a) > signed(b) else -7,
    ),
    (
        ptx("{ .reg .pred p; setp.hs.u32 p, %1, %2; mov.b32 %0, 010; @!p add.u32 %0, %0, %3; }"),
        lambda a, b, c: 8 + (c if a < b else 0),
    ),
    (ptx("{ .reg .b32 t; mov.b32 t, %1; { .reg .b32 t; mov.b32 t, %2; } mov.b32 %0, t; }"), lambda a, b, c: a),
    (
        ptx("{ .reg .f32 f; cvt.rn.f32.u8 f, %1; mul.f32 f, f, 0f3F000000; cvt.rpi.s32.f32 %0, f; }"),
        lambda a, b, c: ((a & 255) + 1) // 2,
    ),
    ('r = a; asm("add.u32 %0, %0, %1;" : "+r"(r) : "n"(3));', lambda a, b, c: a + 3),
    (ptx("shfl.sync.bfly.b32 %0, %%laneid, 5, 31, -1; xor.b32 %0, %0, %%laneid;"), lambda a, b, c: 5),
    (f"{WIDE} r = w >> (c & 127);", lambda a, b, c: wide(a, b, c) >> (c & 127)),
    (f"{WIDE} r = (__int128)w >> 110;", lambda a, b, c: signed(wide(a, b, c), 128) >> 110),
    (f"{WIDE} r = (w * (w + a) - ~w) >> 70;", lambda a, b, c: (w := wide(a, b, c), w * (w + a) - ~w >> 70)[1]),
    (f"{WIDE} r = (__int128)w < (int)b;", lambda a, b, c: signed(wide(a, b, c), 128) < signed(b)),
    ("int t; r = __builtin_add_overflow((int)a, (int)b, &t);", lambda a, b, c: signed(a) + signed(b) != signed(a + b)),
    ("int t; r = __builtin_sub_overflow((int)a, (int)b, &t);", lambda a, b, c: signed(a) - signed(b) != signed(a - b)),
    ("r = __builtin_mul_overflow(a, b, &c);", lambda a, b, c: a * b > WORD),
    ("r = __builtin_rotateleft32(a, b);", lambda a, b, c: (a << 32 | a) << b % 32 >> 32),
    ("r = __builtin_isnan(__uint_as_float(a));", lambda a, b, c: a & WORD >> 1 > 0x7F800000),
    ("r = __builtin_isfinite(__uint_as_float(a));", lambda a, b, c: a & WORD >> 1 < 0x7F800000),
    (
        "struct { unsigned x : 3; int y : 9; } s; s.x = a; s.y = b; r = s.x + s.y;",
        lambda a, b, c: (a & 7) + signed(b, 9),
    ),
    ("union { unsigned w; unsigned char p[4]; } u{a}; u.p[1] = b; r = u.w;", lambda a, b, c: inserted(b, a, 8, 8)),
    (
        "struct { unsigned k, v[2]; } s{a, {b, c}}, t = s; t.v[a & 1] += 1; r = t.k + t.v[0] + 2 * s.v[b & 1];",
        lambda a, b, c: a + b + (~a & 1) + 2 * (b, c)[b & 1],
    ),
    (
        "struct { unsigned k, v[2]; } s{1, {}}; for (int i = 0; i < 3; i++) s.k += a; r = s.k + s.v[b & 1];",
        lambda a, b, c: 1 + 3 * a,
    ),
    (
        "typedef unsigned V __attribute__((ext_vector_type(4))); V v = {a, b, c, 9}; v[b & 3] = 1; r = v.wzyx[c & 3];",
        lambda a, b, c: 1 if 3 - c % 4 == b % 4 else (9, c, b, a)[c % 4],
    ),
    (
        "r = 0; switch (a % 6) { case 0: case 3: r = b; break; case 1: r = 1; default: r += c; break; case 5: r = 2; }",
        lambda a, b, c: {0: b, 3: b, 1: 1 + c, 5: 2}.get(a % 6, c),
    ),
    (
        "r = [&] { unsigned i = 0; for (; i < a % 5; i++) for (unsigned j = 0; j < b % 4; j++)"
        "  if (i * j == c % 7) return 10 * i + j; return i; }();",
        searched,
    ),
    (
        "unsigned t[3] = {a, b, c}; size_t p = (size_t)t; for (int i = 0; i < a % 3; i++) p += 4; r = *(int*)p;",
        lambda a, b, c: (a, b, c)[a % 3],
    ),
]

EDGES = [0, 1, 2, 7, 31, 32, 33, 255, 0x7F800000, 0x7FC00000, (1 << 31) - 1, 1 << 31, WORD]


@pytest.fixture(scope="module")
def computed():
    chance = random.Random(1)
    inputs = [[chance.choice([*EDGES, *(chance.getrandbits(32) for _ in range(6))]) for _ in "abc"] for _ in range(512)]
    body = "\n".join(
        f"{{ unsigned a = in[0], b = in[1], c = in[2], r; {code} out[{index}] = r; }}"
        for index, (code, _) in enumerate(CASES)
    )
    source = f"""__global__ void k(unsigned* in, unsigned* out) {{
      in += 3 * threadIdx.x; out += {len(CASES)} * threadIdx.x;
      {body} }}"""
    arrays = {"in": np.array(inputs, np.uint32), "out": np.zeros((len(inputs), len(CASES)), np.uint32)}
    result = gpurepair.run(source=source, block_dim=len(inputs), grid_dim=1, args=arrays)
    assert not result.defects
    return inputs, result["out"].reshape(len(inputs), -1)


@pytest.mark.parametrize("index", range(len(CASES)), ids=[code.removeprefix(WIDE)[:50] for code, _ in CASES])
def test_the_result_is_as_python_computes_it(computed, index):
    inputs, outputs = computed
    assert outputs[:, index].tolist() == [int(CASES[index][1](*row)) & WORD for row in inputs]
