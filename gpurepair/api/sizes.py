"""Launch sizes, as people type them."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable
from typing import SupportsIndex

from gpurepair.errors import UsageError
from gpurepair.ir.launch import Size

Axes = tuple[int | None, ...]
"""One to three sizes; None is any size."""
SizeLike = SupportsIndex | str | Iterable[SupportsIndex | None]

MAX_AXIS = 2**32 - 1
"""`blockDim` and `gridDim` are 32 bits wide."""

_BRACKETED = re.compile(r"\[(.*)\]|(?:dim3\s*)?\((.*)\)|\{(.*)\}")
_SEPARATOR = re.compile(r"\s*[,xX\N{MULTIPLICATION SIGN}]\s*|\s+")
_FORMS = "write 256, 16,16, [16, 16], 16x16, or * for any size"


def parse_size(text: str) -> Axes:
    inner = text.strip()
    if bracketed := _BRACKETED.fullmatch(inner):
        inner = bracketed[bracketed.lastindex or 0].strip().removesuffix(",")
    words = _SEPARATOR.split(inner)
    if not all(re.fullmatch(r"\*|-?[0-9]{1,30}", word) for word in words):
        raise UsageError(f"{text!r} is not a launch size; {_FORMS}")
    if any(re.fullmatch(r"0[0-9]+", word) for word in words):
        # "1,024" would otherwise be read, silently, as 1 by 24.
        raise UsageError(f"{text!r} has an axis that starts with 0; a comma separates axes, not thousands")
    return _checked(tuple(None if word == "*" else int(word) for word in words), text)


def axes_of(size: SizeLike) -> Axes:
    if isinstance(size, str):
        return parse_size(size)
    try:
        values = size if isinstance(size, Iterable) else (size,)
        return _checked(tuple(None if value is None else operator.index(value) for value in values), size)
    except TypeError:
        raise UsageError(f"{size!r} is not a launch size; give a whole number, or up to three in a tuple") from None


def pad_size(axes: Axes) -> Size:
    x, y, z = (*axes, 1, 1)[:3]
    return x, y, z


def _checked(axes: Axes, written: object) -> Axes:
    if not 1 <= len(axes) <= 3:
        raise UsageError(f"the launch size {written!r} has {len(axes)} axes; it takes one, two or three")
    if any(axis is not None and not 1 <= axis <= MAX_AXIS for axis in axes):
        raise UsageError(f"each axis of the launch size {written!r} must be from 1 to {MAX_AXIS}")
    return axes
