"""Arithmetic on addresses, and the strings that printf reads: what may race, and what keeps its proof."""

import pytest

import gpurepair
from gpurepair.results import Verdict

HEAD = """
#define G ((int)(threadIdx.x + 64 * blockIdx.x))
__shared__ int S[64], U[64];
__shared__ long passed;
static __constant__ const int ones[2] = {1, 1};
"""
PARAMETERS = "int *A, int *B, char *C, const size_t *P, int **Q, int n, size_t a"

# Thread 1 writes B[1], and thread 0 gets there from A.
STRAYS = {
    "difference": "A[B - A + 1] = 2;",
    "short_difference": "int d = B - A; A[d + 1] = 2;",
    "complement": "A[(long)((size_t)B + ~(size_t)A + 1) / 4 + 1] = 2;",
    "stride": "int *p = A; for (int i = 0; i < 2; i++, p += B - A) p[1] = 2;",
    "chosen": "*(int *)((size_t)A + (n & 1) * ((size_t)B - (size_t)A) + 4) = 2;",
    "loaded_number": "A[(P[0] - (size_t)A) / 4] = 2;",
    "loaded_pointer": "A[Q[0] - A] = 2;",
    "table_of_numbers": "size_t t[2] = {(size_t)A, (size_t)B}; A[(long)(t[n & 1] - t[0]) / 4 + 1] = 2;",
    "table_of_pointers": "int *t[2] = {A, B}; long *u = (long *)t; A[(u[n & 1] - u[n >> 1 & 1]) / 4 + 1] = 2;",
    "shuffled": "A[__shfl_sync(1, B - A, 0) + 1] = 2;",
    "through_memory": "passed = B - A; A[passed + 1] = 2;",
    "through_a_float": "((int *)(n ? (long)A : __double_as_longlong(__longlong_as_double((long)B) + 0.0)))[1] = 2;",
}
RACY = {name: f"B[G] = 1; if (G == 0) {{ {body} }}" for name, body in STRAYS.items()} | {
    "two_shared_arrays": "U[threadIdx.x] = 1; if (threadIdx.x == 0) S[U - S + 1] = 2;",
    "two_locals": "int x[1] = {G}, y[1] = {G}; x[y - x] = 0; A[y[0]] = G;",
    "plain_number": 'S[threadIdx.x] = 1; asm volatile("st.shared.u32 [%0], 2;" :: "r"(4 * threadIdx.x + 4));',
}
SAFE = {
    "within_one_array": "int *p = A + G; B[p - A] = 1;",
    "within_one_array_in_a_loop": "for (int *p = A + 4 * G; p < A + 4 * G + 4; p++) B[p - A] = *p;",
    "within_either_array": "int *s = n ? A : B, *p = s + G; C[p - s] = *p;",
    "difference_as_a_value": "if (G < B - A) C[G] = B - A;",
    "aligned_by_negation": "C[(-(size_t)C & 15) + G] = 1;",
    "aligned_by_a_mask": "((char *)(((size_t)C + 15) & ~15ul))[G] = 1;",
    "aligned_by_a_difference": "C[(((size_t)C + 15) & ~15ul) - (size_t)C + G] = 1;",
    "aligned_to_an_argument": "(C + (a - (size_t)C % a) % a)[G] = 1;",
    "alignment_tested": "if ((((size_t)A | (size_t)B) & 15) == 0) A[G] = B[G];",
    "address_as_an_argument": "((int *)a)[G] = 1;",
    "either_shared_array": "unsigned at = n ? __cvta_generic_to_shared(S) : __cvta_generic_to_shared(U);"
    ' asm volatile("st.shared.u32 [%0], 2;" :: "r"(at + 4 * threadIdx.x));',
    "literals_printed": 'C[G] = 1; printf("%s %p %s %%s", "x", C, n ? "a" : "b");',
    "table_of_literals_printed": 'const char *names[2] = {"a", "b"}; A[G] = 1; printf("%s", names[G & 1]);',
    "unwritten_string_printed": 'A[G] = 1; printf("%s", C);',
    "own_bytes_printed": 'C[4 * G] = 1; printf("%.4s", C + 4 * G);',
    "constant_that_is_const": "A[G * ones[n & 1]] = G;",
    "atomic_of_a_block": "__scoped_atomic_fetch_add(A + blockIdx.x, 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);",
    "scope_holds_for_one_call": "if (G < 0) __hip_atomic_load(A, 0, 3); __atomic_fetch_add(A, 1, __ATOMIC_RELAXED);",
}


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    path = tmp_path_factory.mktemp("addresses") / "kernels.cu"
    kernels = (f"__global__ void {name}({PARAMETERS}) {{ {body} }}\n" for name, body in (RACY | SAFE).items())
    path.write_text(HEAD + "".join(kernels))
    return {kernel.name: kernel.verdict for kernel in gpurepair.verify(path, block_dim=64, grid_dim=2).kernels}


@pytest.mark.parametrize("name", RACY)
def test_a_pointer_that_leaves_its_array_is_not_proved(verdicts, name):
    assert verdicts[name] is not Verdict.VERIFIED


@pytest.mark.parametrize("name", SAFE)
def test_the_usual_idioms_keep_their_proofs(verdicts, name):
    assert verdicts[name] is Verdict.VERIFIED
