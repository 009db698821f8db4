"""Values and sizes of arguments that the user gives: `--arg`, `--kernel-args` and `--kernel-arrays`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import TypeVar

from gpurepair.errors import AnnotationError, UsageError
from gpurepair.frontend.scalars import float_bits, from_bits, range_of, suggestion
from gpurepair.ir.launch import Condition, Formula
from gpurepair.ir.nodes import PTR, Address, Kernel, Parameter
from gpurepair.options import LaunchOptions

__all__ = ["ABOUT_A_TYPE", "array_sizes", "check_names", "for_kernel", "given_values"]

ABOUT_A_TYPE = re.compile(r"(?s)\s*(\w+)\s*:(?!:)(.*)")
"""A `--requires` that holds of every object of a host type: `Tensor: stride[0] >= size[1]`."""

_T = TypeVar("_T")
_WORDS = {"true": 1, "false": 0, "null": 0, "nullptr": 0}


def check_names(options: LaunchOptions, kernels: Sequence[Kernel]) -> None:
    known = [parameter.name for kernel in kernels for parameter in kernel.parameters]
    for name in options.arguments:
        if name not in known:
            owner = f"'{kernels[0].name}' has no" if len(kernels) == 1 else "no kernel has an"
            raise UsageError(f"--arg={name}: {owner} argument '{name}'{suggestion(name, known)}")


def given_values(kernel: Kernel, options: LaunchOptions) -> dict[str, Condition]:
    """By parameter, the condition that fixes it."""
    values = _positional(kernel, for_kernel(kernel, options.positional_arguments))
    for parameter in kernel.parameters:
        if (text := options.arguments.get(parameter.name)) is not None:
            values[parameter.name] = _fixed(parameter, _read_value(parameter, text), text.strip())
    return values


def array_sizes(kernel: Kernel, options: LaunchOptions) -> dict[str, int]:
    sizes = for_kernel(kernel, options.array_bytes)
    if sizes is None:
        return {}
    arrays = [parameter.value.array for parameter in kernel.parameters if isinstance(parameter.value, Address)]
    if len(sizes) != len(arrays):
        raise AnnotationError(f"--kernel-arrays: '{kernel.name}' takes {len(arrays)} pointers, not {len(sizes)}")
    return {array: size for array, size in zip(arrays, sizes, strict=True) if size is not None}


def for_kernel(kernel: Kernel, by_name: Mapping[str, _T]) -> _T | None:
    names = (kernel.name, kernel.symbol, kernel.name.partition("<")[0])
    return next((by_name[name] for name in names if name in by_name), None)


def _fixed(parameter: Parameter, value: int, shown: str) -> Condition:
    return Condition(Formula("==", (parameter.name, value)), f"{parameter.name} == {shown}")


def _read_value(parameter: Parameter, typed: str) -> int:
    text, type_ = typed.strip().lower(), parameter.value.type
    flag = f"--arg={parameter.name}={typed}"
    if type_ == PTR:
        if text not in ("0", "null", "nullptr"):
            raise UsageError(f"{flag}: '{parameter.name}' is a pointer, and the only value it can be given is null")
        return 0
    try:
        if type_.is_float:
            return float_bits(float(re.sub(r"(?<=[\d.])f$", "", text)), type_)
        value = _WORDS[text] if text in _WORDS else int(text.rstrip("ul"), 0 if re.match("[-+]?0[xb]", text) else 10)
    except ValueError:
        raise UsageError(f"{flag}: '{parameter.name}' takes {'a number' if type_.is_float else 'an integer'}") from None
    low, high = range_of(parameter)
    if text.startswith("0x") and value >> type_.bits == 0:
        return from_bits(value, parameter)
    if not low <= value <= high:
        raise UsageError(f"{flag}: '{parameter.name}' holds {low} to {high}")
    return value


def _positional(kernel: Kernel, texts: tuple[str, ...] | None) -> dict[str, Condition]:
    if texts is None:
        return {}
    grouped = [list(fields) for _, fields in groupby(kernel.parameters, lambda parameter: parameter.index)]
    scalars = [fields for fields in grouped if any(field.value.type != PTR for field in fields)]
    if len(texts) != len(scalars):
        raise AnnotationError(f"--kernel-args: '{kernel.name}' takes {len(scalars)} scalars, not {len(texts)}")
    values: dict[str, Condition] = {}
    for text, fields in zip(texts, scalars, strict=True):
        if text == "*":
            continue
        if not re.fullmatch("(0[xX])?[0-9a-fA-F]+", text):
            raise UsageError(f"--kernel-args: '{text}' is neither hexadecimal nor '*'")
        values |= _unpack(int(text, 16), fields)
    return values


def _unpack(bits: int, fields: list[Parameter]) -> dict[str, Condition]:
    """A struct or vector is one number, with its first field at the low end and each aligned to its size."""
    values, offset = {}, 0
    for field in fields:
        type_ = field.value.type
        offset += -offset % type_.size
        value = from_bits(bits >> 8 * offset, field)
        if type_ != PTR:
            values[field.name] = _fixed(
                field, value, f"the float with bits {value:#x}" if type_.is_float else str(value)
            )
        offset += type_.size
    return values
