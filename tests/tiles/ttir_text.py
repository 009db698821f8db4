"""Launches made by hand from TTIR text, for the tests that need neither Triton nor PyTorch."""

import re

from gpurepair.ir.launch import Formula
from gpurepair.ir.nodes import Position
from gpurepair.options import Options
from gpurepair.triton.caught import Caught, Input, Pointer, Variant, formula
from gpurepair.triton.checking import check_kernel

N = "x.shape[0]"
CONTIGUOUS = Formula("==", ("x.stride(0)", 1))
_SPAN = formula("+", 1, formula("*", formula("-", N, 1), "x.stride(0)"))
INPUT = Pointer(0, formula("*", 4, _SPAN), 0, (N,), None)
OUTPUT = Pointer(1, formula("*", 4, N), 0, (N,), Position("k.py", 90))

_PROLOGUE = """\
%c0 = arith.constant 0 : i32
%c1 = arith.constant 1 : i32
%c128 = arith.constant 128 : i32
%pid = tt.get_program_id x : i32
%start = arith.muli %pid, %c128 : i32
%range = tt.make_range {end = 128 : i32, start = 0 : i32} : INTS
%starts = tt.splat %start : i32 -> INTS
%i = arith.addi %starts, %range : INTS
%ns = tt.splat %n : i32 -> INTS
%live = arith.cmpi slt, %i, %ns : INTS
%xs = tt.splat %x : !tt.ptr<i32> -> POINTERS
%ys = tt.splat %y : !tt.ptr<i32> -> POINTERS
%xi = tt.addptr %xs, %i : POINTERS, INTS
%yi = tt.addptr %ys, %i : POINTERS, INTS
"""


def ttir(body, path="k.py"):
    """The body's first line is line 1 of the Python file, and so on."""
    lines = [*(f"{each} loc(unknown)" for each in _PROLOGUE.splitlines())]
    for number, line in enumerate(body.strip().splitlines(), 1):
        is_open = line.endswith("{") or line.lstrip().startswith("^")
        lines.append(line if is_open else f'{line} loc("{path}":{number}:5)')
    header = "tt.func public @k(%x: !tt.ptr<i32> loc(unknown), %y: !tt.ptr<i32> loc(unknown), %n: i32 loc(unknown)) {"
    text = "\n".join(["module {", header, *lines, "tt.return loc(unknown)", "} loc(unknown)", "} loc(unknown)"])
    return re.sub("INTS", "tensor<128xi32>", text).replace("POINTERS", "tensor<128x!tt.ptr<i32>>")


def caught(body, example=1024, guards=(CONTIGUOUS,), grid=None, x=INPUT, y=OUTPUT, warps=4, **fields):
    """`k(x, y, n)`, launched with a program for each 128 elements of `x`."""
    grid = grid or formula("div", formula("+", N, 127), 128)
    variant = Variant(ttir(body), {"x": x, "y": y, "n": N}, (grid, 1, 1), (), {}, warps)
    inputs = (Input("x", (example,), (1,)),)
    return Caught("k", Position("k.py", 1), Position("k.py", 99), (variant,), inputs, tuple(guards), **fields)


def check(body, options=None, **keywords):
    return check_kernel([caught(body, **keywords)], options or Options(debug=True)).result
