"""Clang's command line. No other module makes a word of it from text that is not our own.

What is checked is data: a file's name, a setting or a database entry must never become a flag. Clang reads any word
that starts with `@` as a file of more flags, also after its driver has split `-I@x` in two. So paths go through
`operand`, names are matched against a pattern, and macros and forced includes reach clang as lines of a file.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from gpurepair.errors import UsageError
from gpurepair.frontend.clang.toolchain import HEADERS, STANDINS, clang_headers, clang_program, cuda_folders
from gpurepair.ir import architectures
from gpurepair.ir.architectures import USUAL, Architecture
from gpurepair.options import LIBRARY_PREFIX, CompileOptions, Language

# Debug information names the variables and fields. With "." for a folder, it holds each path as it was given.
CODE = (
    "-O0", "-Xclang", "-disable-O0-optnone", "-Xclang", "-disable-llvm-passes", "-fno-discard-value-names",
    "-g", "-fdebug-compilation-dir=.", "-ffp-contract=off", "-fno-strict-return", "-S", "-emit-llvm",
)  # fmt: skip

PRECOMPILING = (*CODE, "-Xclang", "-emit-pch", "-Xclang", "-fno-pch-timestamp", "-fpch-instantiate-templates")

DIAGNOSTICS = ("-fno-color-diagnostics", "-fno-spell-checking", "-ferror-limit=0", "-fno-crash-diagnostics")

LIBRARY_MACRO = r"(?:NDEBUG\b|_*(?:CUDA|CUB|CCCL|THRUST|CG|LIBCUDACXX|GLIBCXX|TORCH(?!_EXTENSION)|AT|C10)_)"
"""Matches the start of a macro that configures a library, and so must be set before its headers are precompiled."""

_MACROS = (
    # The wheel's libc++ has no __config_site; `zig c++` passes these in its place.
    "__GLIBC_MINOR__=31", "_LIBCPP_ABI_VERSION=1", "_LIBCPP_ABI_NAMESPACE=__1", "_LIBCPP_HAS_THREADS=1",
    "_LIBCPP_HAS_MONOTONIC_CLOCK", "_LIBCPP_HAS_TERMINAL", "_LIBCPP_HAS_MUSL_LIBC=0", "_LIBCPP_HAS_FILESYSTEM=1",
    "_LIBCPP_DISABLE_VISIBILITY_ANNOTATIONS", "_LIBCPP_HAS_VENDOR_AVAILABILITY_ANNOTATIONS=0",
    "_LIBCPP_HAS_RANDOM_DEVICE", "_LIBCPP_HAS_LOCALIZATION", "_LIBCPP_HAS_UNICODE", "_LIBCPP_HAS_WIDE_CHARACTERS",
    "_LIBCPP_HAS_TIME_ZONE_DATABASE", "_LIBCPP_PSTL_BACKEND_SERIAL",
    "_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE",
    "_LIBCPP_ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE",
    # The library that nvcc uses still has what later standards removed.
    *(f"_LIBCPP_ENABLE_CXX17_REMOVED_{name}" for name in ("UNARY_BINARY_FUNCTION", "BINDERS", "RANDOM_SHUFFLE")),
    *(f"_LIBCPP_ENABLE_CXX20_REMOVED_{name}" for name in ("NEGATORS", "TYPE_TRAITS")),
    # NVIDIA's headers refuse a library or a compiler that nvcc does not support.
    "_ALLOW_UNSUPPORTED_LIBCPP", "__NV_NO_HOST_COMPILER_CHECK",
    # PyTorch's build for the CPU lacks the header that this stands for.
    "C10_CUDA_NO_CMAKE_CONFIGURE_FILE",
)  # fmt: skip

# The architectures that this clang knows; any other is compiled as the one before it, with its own __CUDA_ARCH__.
_KNOWN = (50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 120)
_OPENCL_VERSIONS = {"CL1.0": 100, "CL1.1": 110, "CL1.2": 120, "CL2.0": 200, "CL3.0": 300}


class Target(NamedTuple):
    """Which pass of a CUDA compilation."""

    architecture: Architecture = USUAL
    host: bool = False


def operand(path: str | Path) -> str:
    """A path that clang takes for nothing but a path."""
    text = os.fspath(path)
    if "\0" in text:
        raise UsageError(f"{text!r}: a path cannot hold a null character")
    return text if re.match(r"[\w./\\]", text) else os.path.join(".", text)


def may_be_named(path: str) -> bool:
    """The driver passes on a source's name without its folder, as a word of its own."""
    return not os.path.basename(path).startswith("@")


def cuda_command(options: CompileOptions, target: Target, libraries: Sequence[Path] | None) -> list[str]:
    """All that a precompiled header depends on. With `libraries` of None, there is no system folder at all."""
    nowhere = HEADERS / "nowhere"
    folders = [] if libraries is None else [*cuda_folders(), *libraries, STANDINS]
    listed = sorted({each.number * 10 for each in architectures.parse(options.architectures) or architectures.EVERY})
    known = max((each for each in _KNOWN if each <= target.architecture.number), default=_KNOWN[0])
    macros = [
        *_MACROS,
        *([] if target.host else target.architecture.macros),
        f"__CUDA_ARCH_LIST__={','.join(map(str, listed))}",
        f"__GPUREPAIR_WARP_SIZE__={options.warp_size}",
        *(_checked(define) for define in options.defines if re.match(LIBRARY_MACRO, define)),
    ]
    return [
        *clang_program(options),
        *("-x", "cuda", "-fgpu-rdc", "-cuid=gpurepair", "-nocudainc", "-nocudalib", "-nostdinc", "--no-default-config"),
        "--cuda-host-only" if target.host else "--cuda-device-only",
        f"--target={'i386' if options.pointer_bits == 32 else 'x86_64'}-linux-gnu",
        *(f"--cuda-path={nowhere}", f"--sysroot={nowhere}", f"--rocm-path={nowhere}"),
        *(f"--cuda-gpu-arch=sm_{known}", "--cuda-feature=+ptx88", "-Xclang", "-target-sdk-version=12.9"),
        f"-std={_standard(options.standard or 'c++17')}",
        *_language_flags(options.clang_options),
        # A class whose constructors run on the host alone would otherwise have no names for its fields.
        *([] if target.host else ["-Xclang", "-fno-use-ctor-homing"]),
        "-Wno-everything",
        "-U__CUDA_ARCH__",
        *(f"-D{macro}" for macro in macros),
        *_system_flags(folders),
    ]


def _language_flags(flags: Sequence[str]) -> list[str]:
    """Those of the user's that a precompiled header must have been built with. One after `-Xclang` is not alone."""
    pairs = zip(("", *flags), flags, strict=False)
    return [flag for before, flag in pairs if re.match(r"-std=|-f", flag) and not re.match(r"-X|-mllvm", before)]


def opencl_command(options: CompileOptions) -> list[str]:
    standard = (options.standard or "CL1.2").upper()
    if standard not in _OPENCL_VERSIONS:
        versions = ", ".join(_OPENCL_VERSIONS)
        raise UsageError(f"'{options.standard}' is not a version of OpenCL C; choose from {versions}")
    return [
        *clang_program(options),
        *("-x", "cl", "-cl-std=CL2.0", "-cl-no-stdinc", "-nostdinc", "--no-default-config", "-Xclang", "-cl-ext=+all"),
        f"--target={'nvptx64' if options.pointer_bits == 64 else 'nvptx'}-nvidia-nvcl",
        # Older compilers only warned of these.
        *("-Wno-error=incompatible-pointer-types", "-Wno-error=int-conversion", "-Wno-error=implicit-int"),
        f"-D__OPENCL_VERSION__={_OPENCL_VERSIONS[standard]}",
        "-D__IMAGE_SUPPORT__=1",
        *_system_flags([HEADERS / "common", HEADERS / "opencl", HEADERS / "legacy", clang_headers()]),
        *("-include", str(HEADERS / "opencl/opencl.h")),
    ]


def search_flags(folders: Iterable[str], kind: str = "-I") -> list[str]:
    return [f"{kind}{operand(folder)}" for folder in folders]


def spelling_flags(headers: Iterable[str]) -> list[str]:
    """A precompiled header makes its files' paths absolute. Debug information gets them as they were first spelled."""
    return [f"-fdebug-prefix-map={Path(path).absolute()}={path}" for path in headers if not os.path.isabs(path)]


def preamble(language: Language, options: CompileOptions, target: Target) -> list[str]:
    """The lines that are read after the prelude, whose names the user's macros therefore cannot disturb."""
    lines, defined, undefined = [], list(options.defines), list(options.undefines)
    if language == "hip" or (language == "cuda" and options.warp_size != 32):
        lines.append("#include <gpurepair_wavefront.h>")
    if language == "hip":
        undefined += ["__CUDA_ARCH__", "__CUDA__", "__CUDACC__", "__NVCC__"]
        defined = [*_hip_macros(options, target), *defined]
    elif language == "cuda" and not target.host:
        defined = [*target.architecture.macros, *defined]
    lines += [f"#undef {_checked(name, 'U').partition('=')[0]}" for name in undefined]
    for name, has_value, value in (_checked(define).partition("=") for define in defined):
        lines += [f"#undef {name.partition('(')[0]}", f"#define {name} {value if has_value else 1}", ""]
    for header in options.forced_includes:
        if re.search(r'["\r\n\0]', header):
            raise UsageError(f"-include {header!r}: the name of a header cannot hold a quote or a line break")
        lines.append(f'#include "{os.path.abspath(header) if os.path.isfile(header) else header}"')
    return lines


def _hip_macros(options: CompileOptions, target: Target) -> list[str]:
    """HIP is compiled as CUDA, under the macros of AMD's compiler."""
    macros = ["__HIP__", "__HIPCC__", "__HIP_PLATFORM_AMD__", *([] if target.host else ["__HIP_DEVICE_COMPILE__"])]
    macros += [f"__AMDGCN_WAVEFRONT_SIZE{suffix}={options.warp_size}" for suffix in ("", "__")]
    return macros + [f"__{name}__" for name in options.architectures[-1:] if name.startswith("gfx")]


def _system_flags(folders: Sequence[Path]) -> list[str]:
    """Debug information then tells the libraries' code from the user's."""
    paths = [os.path.abspath(folder) for folder in folders]
    maps = [f"-fdebug-prefix-map={path}{os.sep}={LIBRARY_PREFIX}" for path in (*paths, HEADERS)]
    return [*search_flags(paths, "-isystem"), *maps]


def _standard(name: str) -> str:
    if not re.fullmatch(r"(c|gnu)\+\+\d[\da-z]", name):
        raise UsageError(f"-std={name}: expected a standard such as c++17")
    return name


def _checked(define: str, flag: str = "D") -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*(\([\w\s,.]*\))?(=[^\r\n\0]*)?", define):
        raise UsageError(f"-{flag}{define}: expected NAME or NAME=VALUE")
    return define
