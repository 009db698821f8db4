"""The `math.NAME` operations, on NumPy floats. Results may differ from a GPU's in the last place."""

from __future__ import annotations

import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from gpurepair.simulator.values import Vector

Function = Callable[..., Vector]


def _elementwise(function: Callable[[float], float]) -> Function:
    def total(x: float) -> float:
        try:
            return function(x)
        except OverflowError:
            return math.inf
        except ValueError:
            return math.nan

    return np.vectorize(total, otypes=[np.float64])


def _fma(a: Vector, b: Vector, c: Vector) -> Vector:
    wide = np.longdouble if a.itemsize == 8 else np.float64
    result: Vector = a.astype(wide) * b + c
    return result


def _round(x: Vector) -> Vector:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def _exponent(x: Vector) -> Vector:
    return np.where(np.isfinite(x) & (x != 0), np.frexp(x)[1] - 1, np.log2(np.abs(x)))


_erfc = _elementwise(math.erfc)
_quantile = _elementwise(NormalDist().inv_cdf)
_SAME_NAME = "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh floor ceil trunc rint fabs"

FUNCTIONS: dict[str, Function] = {
    **{name: getattr(np, name) for name in _SAME_NAME.split()},
    **{name: getattr(np, name) for name in ("fmin", "fmax", "fmod", "hypot", "copysign", "nextafter")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    **dict.fromkeys(("nearbyint", "roundeven", "lrint", "llrint"), np.rint),
    **dict.fromkeys(("round", "lround", "llround"), _round),
    **dict.fromkeys(("pow", "powi", "pown", "powr"), np.power),
    **dict.fromkeys(("ldexp", "scalbn"), np.ldexp),
    **dict.fromkeys(("logb", "ilogb"), _exponent),
    "fma": _fma,
    "minimum": np.minimum,
    "maximum": np.maximum,
    "rsqrt": lambda x: 1 / np.sqrt(x.astype(np.float64)),
    "rcbrt": lambda x: 1 / np.cbrt(x.astype(np.float64)),
    "rhypot": lambda x, y: 1 / np.hypot(x, y),
    "exp10": lambda x: 10.0 ** x.astype(np.float64),
    "sinpi": lambda x: np.sin(np.pi * x.astype(np.float64)),
    "cospi": lambda x: np.cos(np.pi * x.astype(np.float64)),
    "fdim": lambda x, y: np.maximum(x - y, 0),
    "remainder": lambda x, y: x - np.rint(x.astype(np.float64) / y) * y,
    "erf": _elementwise(math.erf),
    "erfc": _erfc,
    "erfinv": lambda x: _quantile((x.astype(np.float64) + 1) / 2) / math.sqrt(2),
    "erfcinv": lambda x: -_quantile(x.astype(np.float64) / 2) / math.sqrt(2),
    "cyl_bessel_i0": np.i0,
    "normcdf": lambda x: _erfc(-x.astype(np.float64) / math.sqrt(2)) / 2,
    "normcdfinv": _quantile,
    "tgamma": _elementwise(math.gamma),
    "lgamma": _elementwise(math.lgamma),
}
