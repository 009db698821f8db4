"""The well-known libraries that a file may include though they are not installed."""

from __future__ import annotations

import re
from collections.abc import Iterable

_TOOLKIT = ("cublas", "cudnn", "cufft", "cusparse", "cusolver", "curand", "nccl", "nvrtc", "nvml", "npp", "nvjpeg")

# Patterns for a library's headers, and for the macros that it defines.
_LIBRARIES = {
    r"(torch|ATen|c10|pybind11)/|Python\.h": r"TORCH_|AT_|C10_|PYBIND11_|PY_|CAFFE2_",
    **{rf"{name}\w*\.h": f"_?{name.upper()}" for name in _TOOLKIT},
    r"nvtx3/|nvToolsExt\w*\.h": r"NVTX",
    r"(thrust|cub|cuda|nv)/": r"THRUST_|CUB_|CCCL_|NV_",
    r"(cutlass|cute)/": r"CUTLASS_|CUTE_",
    r"cuda\w*(_interop|EGL|GL|Typedefs|VDPAU)\.h": r"CU_",
    r"(GL|GLES\d|GLUT|GLFW|EGL|OpenGL|KHR|X11|vulkan|SDL\d?|glm|glad)/": r"GL|EGL|VK_|SDL_|X_",
    r"(mpi|omp|cblas|lapacke|mkl|hdf5|png|zlib)\.h$": r"O?MPI|OMP_|MKL_|H5|PNG_|ZLIB_",
    r"(boost|opencv2|Eigen|gtest|fmt)/": r"BOOST_|CV_|EIGEN_|GTEST_|FMT_",
    r"(?i:windows|conio|direct\w*|d3d\w+|dxgi\w*|io|process|intrin)\.h$": r"WIN(API|VER)|D3D|DXGI|DIRECTX",
}

# The compiler and the system define the reserved names, and those of platforms.
_ANY_MACRO = r"(?!_[_A-Z]|WIN(32|64)$|UNIX$|true$|false$)"


def is_known(header: str) -> bool:
    return any(re.match(pattern, header) for pattern in _LIBRARIES)


def macros_of(headers: Iterable[str]) -> re.Pattern[str]:
    """Matches the start of each macro that the real headers may define."""
    patterns = {
        next((macros for pattern, macros in _LIBRARIES.items() if re.match(pattern, header)), _ANY_MACRO)
        for header in headers
    }
    return re.compile("|".join(sorted(patterns)))
