"""A generated kernel written again in OpenCL C, so that the other half of the front end meets the same judges."""

import itertools
import re

ALL_MEMORY = "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE"
PARAMETERS = "__global int *A, __global int *B, __global const int *D, int n, int m"
ARRAYS = "  __local int S[2048], T[2048];"
PRELUDE = """\
int least(int a, int b) { return min(a, b); }
int most(int a, int b) { return max(a, b); }
int size_of(int a) { return abs(a); }
int bits_set(uint a) { return popcount(a); }
int zeros_above(uint a) { return clz(a); }
uint high_product(uint a, uint b) { return mul_hi(a, b); }
"""
_WORDS = {
    "long long": "long", "min": "least", "max": "most", "abs": "size_of", "__popc": "bits_set", "__clz": "zeros_above",
    "__umulhi": "high_product", "__float_as_int": "as_int", "sqrtf": "sqrt", "floorf": "floor", "rintf": "rint",
    "fminf": "fmin", "atomicAdd": "atomic_add", "atomicSub": "atomic_sub", "atomicExch": "atomic_xchg",
    "atomicMin": "atomic_min", "atomicMax": "atomic_max", "atomicAnd": "atomic_and",
}  # fmt: skip
_INDICES = {
    "threadIdx": "get_local_id", "blockDim": "get_local_size", "blockIdx": "get_group_id", "gridDim": "get_num_groups",
}  # fmt: skip
_BARRIER = "__syncthreads()"
_CUDA_ONLY = re.compile(r"\b__\w|atomic[A-Z]|\b(auto|memcpy|memset|make_\w+|warpSize)\b|::|int [&*]\w|\[&\]")


def translated(text, fences=(ALL_MEMORY,)):
    """The barriers take the flags in `fences` in turn."""
    flags = itertools.cycle(fences)
    text = re.sub(re.escape(_BARRIER), lambda _: f"barrier({next(flags)})", text)
    text = re.sub(rf"\b({'|'.join(_WORDS)})\b", lambda word: _WORDS[word[0]], text)
    indices = rf"\b({'|'.join(_INDICES)})\.([xyz])"
    return re.sub(indices, lambda index: f"(uint){_INDICES[index[1]]}({'xyz'.index(index[2])})", text)


def can_translate(text):
    return not _CUDA_ONLY.search(translated(text))
