"""Gives the copy of a vector, such as a `float4`, the alignment that nvcc takes it to have."""

from __future__ import annotations

import re

_COPY = re.compile(
    r"(@llvm\.memcpy[.\w]*\(ptr) align (\d+) (.*), ptr align (\d+) (.*)(, i(?:32|64) (4|8|16), i1 false\))"
)
_POINTER = re.compile(r"\n  (%[\w.]+) = (alloca|getelementptr)[a-z ]* ([^,\n]*)(?:, ptr (%[\w.]+|.*))?")
_VECTOR = re.compile(r"%struct\.(u?(char|short|int|long|longlong)|float|double|__half|__nv_bfloat16)[24]")
_STRUCT = re.compile(rf"(?!{_VECTOR.pattern}\b|%struct\.(__half|__nv_bfloat16)\b)%")
"""A type that is neither a scalar nor a vector."""


def align_vector_copies(body: str) -> str:
    """For `*(float4 *)&tile[i]`, clang keeps the alignment that `tile` was declared with. nvcc takes that of `float4`.

    The IR of a copy does not name its type. It is taken for a vector where a place in a declared array of scalars is
    copied whole to or from a vector, a pointer that is aligned for one, or another such place.
    """
    if "@llvm.memcpy" not in body:
        return body
    pointers = {name: rest for name, *rest in _POINTER.findall(body)}

    def is_vector(pointer: str) -> bool:
        return pointer in pointers and _VECTOR.fullmatch(pointers[pointer][1]) is not None

    def is_cast(start: str) -> bool:
        pointer = start
        while pointer in pointers:
            opcode, type_, base = pointers[pointer]
            if _STRUCT.search(type_):
                return False
            if opcode == "alloca":
                return pointer != start
            pointer = base
        return "addrspace(3) @" in pointer and not _STRUCT.search(pointer.partition(", i")[0])

    def aligned(copy: re.Match[str]) -> str:
        size = int(copy[7])
        sides = (int(copy[2]), copy[3]), (int(copy[4]), copy[5])
        if not all(align >= size or is_vector(pointer) or is_cast(pointer) for align, pointer in sides):
            return copy[0]
        return copy[1] + ", ptr".join(f" align {max(align, size)} {pointer}" for align, pointer in sides) + copy[6]

    return _COPY.sub(aligned, body)
