"""What the lowering takes on trust is listed with the kernel."""

import pytest


@pytest.mark.parametrize(
    ("members", "is_split"),
    [
        ("unsigned char a : 8, b : 8;", True),
        ("unsigned long long a : 64, b : 64;", True),
        ("unsigned a : 4, b : 4;", False),
        ("unsigned char a : 8, between, b : 8;", False),
    ],
)
def test_bit_fields_that_clang_keeps_apart(lower, members, is_split):
    text = f"struct S {{ {members} }}; __global__ void k(S *s) {{ if (threadIdx.x) s->a = 1; else s->b = 1; }}"
    assert any("bit-field of S" in each for each in lower(text)["k"].assumptions) == is_split


@pytest.mark.parametrize(
    ("before", "body", "word"),
    [
        ("", "__assume(n == 0);", "__assume"),
        ("", "__builtin_assume(n == 0);", "__builtin_assume"),
        ("", 'asm("mov.b32 %0, 0;" :: "r"(n));', "input operand"),
        ("#ifndef __clang__\n#define STEP 0\n#endif", "", "__clang__"),
        ("#if __has_include(<cuda/ptx>)\n#define STEP 0\n#endif", "", "__has_include"),
        ("#include <cute/tensor.hpp>\nusing namespace cute;", "", "namespace cute"),
        (
            "#include <mma.h>\nusing namespace nvcuda::wmma;",
            "fragment<accumulator, 16, 16, 16, int> f; store_matrix_sync(a + threadIdx.x, f, 16, mem_row_major);",
            "same address",
        ),
    ],
)
def test_what_is_trusted(lower, before, body, word):
    kernel = lower(f"{before}\n__global__ void k(int *a, int n) {{ {body} *a = n; }}")["k"]
    assert any(word in each for each in kernel.assumptions)


def test_nothing_is_listed_without_cause(lower):
    text = '// #if __clang__\n__global__ void k(int *a) { asm("add.s32 %0, %0, %1;" : "+r"(a[0]) : "r"(a[1])); }'
    assert lower(text)["k"].assumptions == ()
