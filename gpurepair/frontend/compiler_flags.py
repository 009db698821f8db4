"""The flags of nvcc, clang and hipcc that bear on what a kernel means. No compiler that they name is ever run."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from gpurepair.errors import UsageError
from gpurepair.options import CompileOptions

__all__ = ["LOOSE_STRING", "with_flags"]

LOOSE_STRING = "__GPUREPAIR_LOOSE_STRING"
"""A macro that stands for the unknown flags of a Python string whose way to the compiler was not followed."""

_SPELLINGS = {
    "include": "-I --include-path -isystem --system-include -iquote -idirafter",
    "define": "-D --define-macro",
    "undefine": "-U --undefine-macro",
    "standard": "-std --std",
    "preinclude": "-include --pre-include",
    "architecture": "-arch --gpu-architecture -gencode --generate-code --cuda-gpu-arch --offload-arch",
    "file": "--options-file -optf",
    "host": "-Xcompiler --compiler-options",
    "other": "-o -MF -MT -MQ -Xptxas -Xlinker -Xclang -ccbin -include-pch",
}
_FLAGS = {flag: kind for kind, flags in _SPELLINGS.items() for flag in flags.split()}
_JOINED = ("-I", "-D", "-U", "-isystem", "-iquote")
_MAX_NESTING = 8


def with_flags(options: CompileOptions, words: Sequence[str], folder: str) -> CompileOptions:
    """`options` with what the flags add. Paths in them start from `folder`. Of several GPUs, the newest counts."""
    architectures: list[str] = []
    for kind, value in _read(words, folder, 0):
        if kind == "include":
            folders = (os.path.normpath(os.path.join(folder, each)) for each in value.split(","))
            options = replace(options, include_dirs=(*options.include_dirs, *folders))
        elif kind == "define":
            options = replace(options, defines=(*options.defines, *_macros(value)))
        elif kind == "undefine":
            options = replace(
                options, defines=tuple(d for d in options.defines if d.partition("=")[0] not in value.split(","))
            )
        elif kind == "standard" and re.fullmatch(r"(c|gnu)\+\+(2\w|17)", value):
            options = replace(options, standard=value.replace("gnu", "c"))
        elif kind == "preinclude":
            path = os.path.join(folder, value)
            header = path if os.path.exists(path) else value
            options = replace(options, clang_options=(*options.clang_options, "-include", header))
        elif kind == "architecture":
            architectures += re.findall(r"(?:sm|compute)_(\d{2,3}[af]?)", value)
            options = replace(options, warp_size=64) if re.search("gfx[89]", value) else options
    if architectures:
        newest = max(architectures, key=lambda name: (int(name.rstrip("af")), name))
        options = replace(options, arch=f"sm_{newest}")
    return options


def _macros(value: str) -> list[str]:
    """nvcc takes a list, `A=1,B`. To other compilers, the comma in `A=1,2` or `A=x,y` is part of the value."""
    is_list = re.fullmatch(r"\w+(=[\w.+-]*)?(,[A-Za-z_]\w*(=[\w.+-]*)?)+", value)
    return value.split(",") if is_list and not re.fullmatch(r"\w+=[A-Za-z_][\w,]*", value) else [value]


def _read(words: Sequence[str], folder: str, depth: int) -> Iterator[tuple[str, str]]:
    remaining = iter(words)
    for word in remaining:
        flag, equals, value = word.partition("=")
        if word.startswith("@"):
            flag, value = "--options-file", word[1:]
        elif flag in _FLAGS:
            value = value if equals else next(remaining, "")
        elif joined := next((prefix for prefix in _JOINED if word.startswith(prefix)), None):
            flag, value = joined, word.removeprefix(joined)
        else:
            continue
        if _FLAGS[flag] == "file":
            yield from _read(_words_in(Path(folder, value), depth), folder, depth + 1)
        elif _FLAGS[flag] == "host":
            yield from _read(re.split(r"[,\s]+", value), folder, depth + 1)
        elif value:
            yield _FLAGS[flag], value


def _words_in(path: Path, depth: int) -> list[str]:
    if depth > _MAX_NESTING:
        raise UsageError(f"{path}: files of flags are nested more than {_MAX_NESTING} deep")
    try:
        return shlex.split(os.fsdecode(path.read_bytes()))
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: cannot read this file of flags: {getattr(error, 'strerror', error)}") from None
