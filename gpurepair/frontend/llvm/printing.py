"""Lowers `printf` and its like to the reads of the strings that they print."""

from __future__ import annotations

import re

from gpurepair.errors import UnsupportedError
from gpurepair.frontend.llvm import memory
from gpurepair.frontend.llvm.builder import Values
from gpurepair.frontend.llvm.folding import bytes_constant, constant
from gpurepair.frontend.llvm.intrinsics import Call
from gpurepair.frontend.llvm.types import Leaf
from gpurepair.ir.nodes import I32, PTR, Address, Const, Operand, Space, Touch

_CONVERSION = re.compile(r"%[-+ #0]*(\*|\d*)(?:\.(\*|\d*))?(?:v\d+)?[hlLjzt]*(.?)", re.S)
_NOT_STRINGS = frozenset("cdiouxXpeEfFgGaA")

Strings = dict[int, int | None]
"""By the argument's number, the most bytes that are read of it, where the format says."""


def printf(call: Call) -> Values:
    arguments = call.values[1:]
    wanted = _read_format(call)
    for number, values in enumerate(arguments):
        if (wanted is None and values[0].type == PTR) or number in (wanted or ()):
            _read_string(call, call.build.resize(values[0], PTR), (wanted or {}).get(number))
    return call.havoc("the result of printf")


def vprintf(call: Call) -> Values:
    """What clang makes of CUDA's `printf`: the arguments are the fields of a local."""
    context, build, buffer = call.context, call.build, call.args[1]
    wanted = _read_format(call)
    if wanted == {} or isinstance(buffer, Const):
        return call.havoc("the result of printf")
    layout = context.layouts.get(buffer.array) if isinstance(buffer, Address) else None
    if layout is None or "printf_args" not in layout.text:
        raise UnsupportedError("a call of 'vprintf' that may print a string")
    for number in range(len(layout.members)):
        offset, type = layout.member(number)
        if (wanted is None and type.kind == "ptr") or number in (wanted or ()):
            (value,) = memory.read(context, buffer, [Leaf(offset, type.types[0], type.leaves[0].size)], 1)
            _read_string(call, build.resize(value, PTR), (wanted or {}).get(number))
    return call.havoc("the result of printf")


def puts(call: Call) -> Values:
    _read_string(call, call.args[0], None)
    return call.havoc("the result of puts")


def _read_format(call: Call) -> Strings | None:
    """The arguments that are printed as strings; None if any may be."""
    pointer = call.args[0]
    _read_string(call, pointer, None)
    array = call.context.array_of(pointer)
    text = call.context.string(pointer) if array and array.immutable else None
    if text is None:
        return None
    strings: Strings = {}
    number = 0
    for width, precision, kind in (found.groups() for found in _CONVERSION.finditer(text)):
        if kind == "%":
            continue
        number += (width, precision).count("*")
        if kind == "n":
            raise UnsupportedError("printf's %n")
        if kind == "s":
            strings[number] = None if precision in (None, "*") else int(precision or 0)
        elif kind not in _NOT_STRINGS:
            return None
        number += 1
    return strings


def _read_string(call: Call, pointer: Operand, limit: int | None) -> None:
    """The first byte is surely read, so a race on it can be confirmed. Where the string ends is not followed."""
    build, array = call.build, call.context.array_of(pointer)
    if isinstance(pointer, Const) or limit == 0 or (array and array.space in (Space.CONSTANT, Space.PRIVATE)):
        return
    build.emit(Touch(False, pointer, bytes_constant(1), build.position))
    length: Operand = build.havoc(I32, "the length of a string that is printed")
    if limit is not None:
        length = build.binary("umin", length, constant(min(limit, 2**32 - 1), I32))
    build.emit(Touch(False, pointer, build.length(length), build.position))
