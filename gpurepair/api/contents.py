"""What an array holds at the start of a run, as people give it."""

from __future__ import annotations

import math
import os
import re

import numpy as np

from gpurepair.errors import UsageError
from gpurepair.ir.nodes import BF16, Array, Type
from gpurepair.simulator.fills import RANDOM, ZERO, Pattern
from gpurepair.simulator.layout import Contents
from gpurepair.simulator.values import Vector, encode

__all__ = ["read_contents", "read_size"]

_NAMED = {"zero": ZERO, "random": RANDOM, "iota": Pattern(0, 0, step=1)}
_FORMS = "give a .npy file, zero, iota, random, random:LOW:HIGH, a number, or numbers with commas"


def read_contents(given: object, array: Array, element: Type) -> Contents:
    """`element` is the array's type, or a guess at it where it holds structs."""
    if isinstance(given, os.PathLike) or (isinstance(given, str) and given.lower().endswith(".npy")):
        given = _load(os.fspath(given))
    elif isinstance(given, str):
        given = _parse(given.strip(), array)
    if isinstance(given, int | float):
        given = Pattern(given, given)
    if isinstance(given, Pattern):
        bounds = (given.low, given.high or 0)
        if not element.is_float and not all(math.isfinite(n) and n == int(n) and abs(n) < 2**63 for n in bounds):
            raise UsageError(f"'{array.label}' holds integers, and cannot be filled with {max(bounds, key=abs)}")
        return given
    try:
        values = np.atleast_1d(given)  # type: ignore[call-overload]
    except (TypeError, ValueError) as error:
        raise UsageError(f"'{array.label}' cannot be made from what is given: {error}") from None
    # Lists have no type of their own to keep.
    keeps_type = array.element is None and isinstance(given, np.ndarray)
    values = _fitted(values, array, None if keeps_type else element)
    if array.size is not None and values.nbytes > array.size:
        raise UsageError(f"'{array.label}' has {array.size} bytes, and {values.nbytes} are given")
    return values


def read_size(given: int | str, array: Array) -> int:
    """In bytes, from a count of elements, a product such as 64x64, or bytes such as 256B."""
    match = re.fullmatch(r"(\d{1,18}(?:[x*]\d{1,18})*)(B?)", str(given).strip())
    if match is None:
        raise UsageError(f"{given!r} is not a size for '{array.label}'; write 4096, 64x64, or 256B for bytes")
    return math.prod(map(int, re.split("[x*]", match[1]))) * (1 if match[2] else array.element_size)


def _load(path: str) -> Vector:
    try:
        with open(path, "rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except (ValueError, EOFError, MemoryError) as error:
        raise UsageError(f"{path}: not a .npy file of numbers: {error}") from None


def _parse(text: str, array: Array) -> Pattern | list[float] | float:
    if text in _NAMED:
        return _NAMED[text]
    try:
        if text.startswith("random:"):
            low, high = map(_number, text.split(":")[1:])
            if not low < high:
                raise UsageError(f"the range {text!r} for '{array.label}' is empty")
            return Pattern(low, high)
        return [_number(word) for word in text.removesuffix(",").split(",")] if "," in text else _number(text)
    except ValueError:
        raise UsageError(f"{text!r} is not understood as the contents of '{array.label}'; {_FORMS}") from None


def _number(word: str) -> float:
    return int(word) if re.fullmatch(r"\s*[-+]?\d+\s*", word) else float(word)


def _fitted(values: Vector, array: Array, element: Type | None) -> Vector:
    """Numbers are converted to the array's type, where that keeps them. Records are taken as bytes."""
    kind = values.dtype.kind
    if kind not in "biufcV" or values.dtype.hasobject:
        raise UsageError(f"'{array.label}' takes numbers, not values of type {values.dtype}")
    values = values.astype(values.dtype.newbyteorder("<"), copy=False)
    if element is None or kind in "cV":
        return values
    # A half is a 16-bit integer inside a struct to the compiler, and NumPy has only such integers for a bfloat16.
    if values.itemsize == element.size and (element.is_float == (kind == "f") or element.size == 2) != (
        element == BF16 and kind == "f"
    ):
        return values
    with np.errstate(all="ignore"):
        if element == BF16:
            return encode(values, element)
        converted = values.astype(f"{'f' if element.is_float else 'i' if array.signed else 'u'}{element.size}")
    if not element.is_float and (converted != values).any():
        raise UsageError(
            f"'{array.label}' holds {converted.dtype} values, and {values[converted != values][0]} is none"
        )
    return converted
