"""Templates whose instantiations differ in one number, which reaches an address, a branch or only the data.

Each instantiation must get the verdict that it gets when it is checked alone.
"""

import random

from gpurepair.api import pipeline
from gpurepair.options import Options, Source

# Each passes `x` on, by a route that a slice of the kernel must follow.
ROUTES = (
    "x = x * 3 + 1; x = (x - 1) / 3;",
    "x = x > 0 ? 1 : 0;",
    "if (x) x = 1; else y = 2;",
    "{ int own[2]; own[t & 1] = x; x = own[t & 1]; }",
    "s[t] = x; __syncthreads(); x = s[t ^ 1]; __syncthreads();",
    "f[t] = x; __syncthreads(); x = f[t ^ 1]; __syncthreads();",
    "p[t] = x; x = q[t];",
    "x = __shfl_xor_sync(~0u, x, 1);",
    "x = __any_sync(~0u, x);",
    "x = __syncthreads_or(x);",
    "s[t] = 0; atomicAdd(&s[t], x); x = s[t];",
    "f[t] = 0; atomicAdd(&f[t], x); x = f[t];",
    "{ int n = 0; for (int i = 0; i < x; i++) n++; x = n; }",
    "s[t] = x; memcpy(&f[t], &s[t], 4); memcpy(&x, &f[t], 4);",
    "{ int* to = x ? s : p; to[t] = 1; to = s; }",
    "y += x;",
    "y = y > x ? y : -y;",
)
ENDS = (
    "out[t] = x + y;",
    "out[t / (x + 1)] = t;",
    "if (x) out[0] = t;",
    "if (t < 32 - x) __syncthreads();",
    "out[0] = t / (32 - x);",
    "out[0] = (t + 32) / (33 - x) + (t == 0);",
    "out[t] = out[t + 1] + x;",
    "assert(x == 0);",
    "(x ? out : out + t)[0] = t;",
    "__syncwarp(~0u >> x);",
)


def program(seed: int, templates: int) -> bytes:
    choose, lines = random.Random(seed), []
    for number in range(templates):
        steps = [*choose.choices(ROUTES, k=choose.randint(0, 3)), ENDS[(seed + number) % len(ENDS)]]
        pointers = choose.choice(("a, a, c", "a, b, c"))
        values = choose.sample((0, 1), 2)
        lines += [
            f"template <int V> __global__ void k{number}(int* p, int* q, int* out) {{",
            "__shared__ int s[32]; __shared__ float f[32]; int t = threadIdx.x, y = t;",
            "int x = (t + (32 * V + 32)) / 64;",  # V, in a way that the front end does not fold
            *steps,
            "}",
            f"template <int V> void go{number}(int* a, int* b, int* c) {{ k{number}<V><<<1, 32>>>({pointers}); }}",
            f"void run{number}(int* a, int* b, int* c) {{",
            *(f"go{number}<{value}>(a, b, c);" for value in values),
            "}",
        ]
    return "\n".join(lines).encode()


def disagreements(seed: int, templates: int) -> tuple[list[str], int]:
    """The kernels whose shared result is not their own, and how many needed no check."""
    source, options = Source("twins.cu", program(seed, templates), "cuda"), Options()
    loaded, launches = pipeline.load_kernels(source, options, options.deadline())
    checked = {}

    def check(kernel, own, _):
        checked[kernel.name] = pipeline._verify_one(kernel, own, options)
        return checked[kernel.name]

    results = pipeline.check_kernels(loaded.kernels, launches, options, check, pipeline.SERIAL)
    shared = [each for each in zip(loaded.kernels, launches, results, strict=True) if each[0].name not in checked]
    return [k.name for k, own, result in shared if _gist(check(k, own, options)) != _gist(result)], len(shared)


def _gist(result):
    defects = {(each.kind, frozenset(each.locations)) for each in result.defects if each.confirmed}
    return result.name, result.position, result.verdict, result.warnings, defects
