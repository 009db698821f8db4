"""Each kind of memory fault is confirmed beside a twin that is proved, and repaired where its cure is plain."""

import pytest

import gpurepair

PROGRAM = """#include <cstdlib>
__global__ void k(int* out, int n) {{
  int t = threadIdx.x;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  {body}
}}
int main(int, char** argv) {{
  int n = atoi(argv[1]), *out;
  if (n < 1 || n > {most}) return 1;
  cudaMalloc(&out, (size_t){cells} * sizeof(int));
  k<<<{grid}, {block}{shared}>>>(out, n);
}}
"""
USUAL = {"body": "if (i < n) out[i] = 1;", "most": 100000, "cells": "n", "grid": "(n + 63) / 64", "block": 64}
COUNT = (
    "__shared__ int bins[8];\n  {}\n  atomicAdd(&bins[t % 8], 1);\n  __syncthreads();\n  if (i < n) out[i] = bins[0];"
)
STAGED = "extern __shared__ int s[];\n  s[t] = i;\n  __syncthreads();\n  if (i < n) out[i] = s[63 - t];"
SQUARE = {"most": 50000, "cells": "n * n"}

# Each has a kind, the fault, its twin, and what a repair must leave; None if there must be no repair.
FAULTS = {
    "tail": ("bounds", {"body": "out[i] = 1;"}, {}, "i >= n"),
    "allocation": ("bounds", {"cells": "(n - 1)"}, {"cells": "(n + 1)"}, None),
    "byte count": ("bounds", {"body": STAGED, "shared": ", 64"}, {"body": STAGED, "shared": ", 256"}, "sizeof"),
    "vector": (
        "alignment",
        {"body": "if (i == 0) *(int2*)(out + n) = make_int2(0, 0);", "cells": "(2 * n + 2)"},
        {"body": "if (i == 0) *(int2*)(out + 2 * n) = make_int2(0, 0);", "cells": "(2 * n + 2)"},
        None,
    ),
    "index": (
        "overflow",
        {"body": "if (i < n) out[i * n] = 1;", **SQUARE},
        {"body": "if (i < n) out[(size_t)i * n] = 1;", **SQUARE},
        "(long long)",
    ),
    "counters": (
        "uninitialised",
        {"body": COUNT.format("")},
        {"body": COUNT.format("if (t < 8) bins[t] = 0;\n  __syncthreads();")},
        "= 0;",
    ),
    "block": ("launch", {"grid": 1, "block": "n"}, {"grid": 1, "block": "n", "most": 1024}, None),
}


def program(**changes):
    return PROGRAM.format(**{"shared": "", **USUAL, **changes})


@pytest.mark.parametrize("name", FAULTS)
def test_the_fault_is_confirmed_and_cured_only_where_that_is_plain(name):
    kind, fault, twin, cure = FAULTS[name]
    assert gpurepair.verify(source=program(**twin)).verdict == "verified"
    result = gpurepair.repair(source=program(**fault))
    assert (kind, True) in [(defect.kind, defect.confirmed) for defect in result.defects]
    if cure is None:
        assert (result.verdict, result.exit_code, result.fixed_source) == ("defective", 201, None)
    else:
        assert result.verdict == "repaired"
        assert cure in "".join(line for line in result.diff.splitlines() if line.startswith("+"))


def test_an_overrun_names_its_allocation_and_a_small_size():
    (defect,) = gpurepair.verify(source=program(body="out[i] = 1;")).defects
    assert defect.allocation.line == 10
    assert defect.witness.arguments["n"] < 5


def test_the_checks_can_be_turned_off():
    assert gpurepair.verify(source=program(body="out[i] = 1;"), memory_checks=False).verdict == "verified"


def test_a_buffer_of_unknown_size_is_an_assumption():
    source = "__global__ void k(float* out, int n) { for (int c = 0; c < n; c++) out[blockIdx.x * n + c] = 0; }"
    (kernel,) = gpurepair.verify(source=source, block_dim=1, grid_dim=2).kernels
    assert kernel.verdict == "verified"
    assert any("'out' holds at least 2 * n elements" in each for each in kernel.assumptions)


def test_an_atomic_is_added_only_if_asked_for():
    source = program(body="if (i < n) out[0] += i;")
    assert gpurepair.repair(source=source).fixed_source is None
    assert "atomicAdd(&out[0], i)" in gpurepair.repair(source=source, add_atomics=True).fixed_source


def test_a_race_in_doubt_does_not_hide_an_overrun():
    source = """__global__ void k(float* out, const float* in) {
      __shared__ float s[32];
      if (sinf(in[0]) > 2) out[0] += 1;
      s[threadIdx.x] = 0;
    }"""
    (kernel,) = gpurepair.verify(source=source, block_dim=64, grid_dim=1).kernels
    assert (kernel.verdict, kernel.defects[0].kind) == ("defective", "bounds")


TILE = "__shared__ __align__(32) half s[32][@]; memset(s, 0, sizeof s); __syncthreads();"
ROW = "(unsigned)__cvta_generic_to_shared(s[t])"
WIDE_INSTRUCTIONS = {
    "ldmatrix": f"""{TILE} int r;
        asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {{%0}}, [%1];" : "=r"(r) : "r"({ROW}));""",
    "wmma": f"{TILE} fragment<matrix_a, 16, 16, 16, half, row_major> a; load_matrix_sync(a, s[0], @);",
    "cp.async with zeros": f"""{TILE}
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" :: "r"({ROW}), "l"(out), "r"(t ? 16 : 0));
        asm volatile("cp.async.wait_all;");""",
    "a packed atomic": "atomicAdd((half2*)(out + @), half2(1, 1));",
}


@pytest.mark.parametrize("name", WIDE_INSTRUCTIONS)
def test_an_instruction_that_moves_several_elements_needs_their_alignment(name):
    source = f"""#include <mma.h>
using namespace nvcuda::wmma;
__global__ void k(half* out) {{ int t = threadIdx.x; {WIDE_INSTRUCTIONS[name]} }}
int main() {{ half* d; cudaMalloc(&d, 1024); k<<<1, 32>>>(d); }}"""
    assert gpurepair.verify(source=source.replace("@", "24"), arch="sm_90").verdict == "verified"
    (padded,) = gpurepair.verify(source=source.replace("@", "17"), arch="sm_90").kernels
    assert padded.verdict in ("defective", "unknown")
    assert padded.defects[0].kind == "alignment"
