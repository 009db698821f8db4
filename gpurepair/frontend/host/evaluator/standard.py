"""The types and literals that need no declaration in the user's code: those of C++, CUDA and PyTorch."""

from __future__ import annotations

import re
from functools import lru_cache

from gpurepair.frontend.host.evaluator.symbols import real_constant
from gpurepair.frontend.host.evaluator.values import (
    AUTO,
    BOOL,
    DIM3,
    GRAPH_NODE,
    INT,
    LONG,
    SIZE,
    TENSOR,
    UNKNOWN,
    UNSIGNED,
    VOID,
    FloatType,
    Int,
    IntType,
    Opaque,
    OtherType,
    RecordType,
    Type,
    Value,
    size_in_bytes,
)  # fmt: skip

LAUNCH_CONFIG = RecordType("cudaLaunchConfig_t", {"gridDim": DIM3, "blockDim": DIM3}, blank=None)
SYSTEM = OtherType()
"""Some type of a library's."""

DEVICE_PROPERTIES = {
    "major": (1, 99), "minor": (0, 9), "multiProcessorCount": (1, 4096), "maxThreadsPerBlock": (1024, 1024),
    "maxThreadsPerMultiProcessor": (1024, 4096), "warpSize": (32, 32),
}  # fmt: skip
"""Each with its least and greatest value."""
_NAMED: dict[str, Type] = {
    "auto": AUTO, "void": VOID, "bool": BOOL, "float": FloatType(32), "double": FloatType(64), "dim3": DIM3,
    "Tensor": TENSOR, "cudaLaunchConfig_t": LAUNCH_CONFIG, GRAPH_NODE.name: GRAPH_NODE,
    "cudaDeviceProp": RecordType("cudaDeviceProp", dict.fromkeys(DEVICE_PROPERTIES, INT), blank=None),
    "uint": UNSIGNED, "ushort": IntType(16, False), "ulong": SIZE,
    **dict.fromkeys(("size_t", "uintptr_t"), SIZE),
    **dict.fromkeys(("ssize_t", "ptrdiff_t", "intptr_t"), LONG),
    **{f"{sign}int{bits}_t": IntType(bits, not sign) for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **dict.fromkeys(("half", "__half", "Half"), OtherType("__half", 2)),
    **dict.fromkeys(("nv_bfloat16", "__nv_bfloat16", "BFloat16"), OtherType("__nv_bfloat16", 2)),
    **dict.fromkeys(("half2", "__half2", "nv_bfloat162", "__nv_bfloat162"), OtherType("", 4)),
}  # fmt: skip
_VECTOR = re.compile("(u?)(char|short|int|longlong|long|float|double)([1-4])")
_INTEGER = re.compile(r"(0x[0-9a-f]+|0b[01]+|\d+)([ulz]*)")


@lru_cache(maxsize=1024)
def standard_type(spelling: str) -> Type:
    name = re.sub(r"^(?:(?:std|thrust|torch|at|c10)?\s*::\s*)", "", spelling)
    if name in _NAMED:
        return _NAMED[name]
    words = set(name.split())
    if words and words <= {"signed", "unsigned", "char", "short", "int", "long"}:
        bits = 8 if "char" in words else 16 if "short" in words else 64 if "long" in words else 32
        return IntType(bits, "unsigned" not in words)
    if vector := _VECTOR.fullmatch(name):
        element = standard_type(("unsigned " if vector[1] else "") + vector[2].replace("longlong", "long"))
        count = int(vector[3])
        return RecordType(name, dict.fromkeys("xyzw"[:count], element), size=count * (size_in_bytes(element) or 0))
    if re.match(r"(unordered_)?map\b", name):  # whose size changes when it is indexed
        return OtherType("map")
    return UNKNOWN if re.search("&|ref|decltype|tuple|thread", name) else SYSTEM


@lru_cache(maxsize=1024)
def _unsigned_number(text: str) -> Value | None:
    if integer := _INTEGER.fullmatch(text):
        digits, suffix = integer.groups()
        value = int(digits, 8 if digits.isdigit() and digits[0] == "0" else 0)
        types = [LONG, SIZE] if set(suffix) & set("lz") else [INT, UNSIGNED, LONG, SIZE]
        allowed = [t for t in types if (not t.signed if "u" in suffix else t.signed or digits[0] == "0")]
        return next((Int(value, type_) for type_ in allowed if value <= type_.range[1]), None)
    return real_constant(float(text.removesuffix("f")), FloatType(32 if text.endswith("f") else 64))


def number(literal: str) -> Value:
    """The value of a literal that has no sign."""
    try:
        return _unsigned_number(literal.replace("'", "").lower()) or Opaque()
    except ValueError:
        return Opaque()
