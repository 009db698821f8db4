"""OpenCL C: clang's flags, and the built-in functions.

The built-ins have tens of thousands of overloads, which would take seconds to parse. So their source is written on
demand, for the names that a file mentions.
"""

from __future__ import annotations

import re
from pathlib import Path

from gpurepair.errors import UsageError
from gpurepair.options import CompileOptions

__all__ = ["opencl_builtins", "opencl_flags"]

_PRELUDE = Path(__file__).parents[2] / "include" / "opencl" / "opencl.h"
_VERSIONS = {"CL1.0": 100, "CL1.1": 110, "CL1.2": 120, "CL2.0": 200, "CL3.0": 300}
_MENTIONS_VECTORS = re.compile(r"(char|short|int|long|half|float|double|vload)(2|3|4|8|16)|image|ext_vector_type")


def opencl_flags(options: CompileOptions) -> list[str]:
    standard = (options.standard or "CL1.2").upper()
    if standard not in _VERSIONS:
        raise UsageError(f"'{options.standard}' is not a version of OpenCL C; choose from {', '.join(_VERSIONS)}")
    return [
        *("-x", "cl", "-cl-std=CL2.0", "-cl-no-stdinc"),
        f"--target={'nvptx64' if options.pointer_bits == 64 else 'nvptx'}-nvidia-nvcl",
        *("-Xclang", "-cl-ext=+all"),
        # Older compilers only warned of these.
        *("-Wno-error=incompatible-pointer-types", "-Wno-error=int-conversion", "-Wno-error=implicit-int"),
        f"-D__OPENCL_VERSION__={_VERSIONS[standard]}",
        "-D__IMAGE_SUPPORT__=1",
        *("-include", str(_PRELUDE)),
    ]


def opencl_builtins(text: str) -> str:
    """The definitions of the built-ins that `text`, with its macros expanded, may call."""
    from gpurepair.frontend.legacy.opencl.library import definitions

    return "#pragma clang system_header\n" + definitions(text, vectors=bool(_MENTIONS_VECTORS.search(text)))
