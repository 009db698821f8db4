"""Lock-step orders two statements of a warp, and never the lanes within one."""

import pytest

import gpurepair
from gpurepair.options import CheckOptions, Options

LOCK_STEP = Options(check=CheckOptions(warp_sync=32))


def verdict(body):
    source = f"__global__ void k(int* a, int* b) {{ int t = threadIdx.x; {body} }}"
    return gpurepair.verify(source=source, language="cuda", block_dim=8, grid_dim=1, options=LOCK_STEP).verdict


@pytest.mark.parametrize(
    "body",
    [
        "int* table[3] = {a, b, a + 1}; table[t % 3][t] = t;",
        "int* table[3] = {a, b, a}; for (int i = 0; i < 2; i++) table[t % 3][t / 3] = t;",
        "int* table[3] = {a, b, a + 1}; memset(table[t % 3] + t, t, 4);",
        "int* table[3] = {a, b, a + 1}; memcpy(table[t % 3] + t, &t, 4);",
        "int* table[3] = {a, b, a + 2}; ((int2*)table[t % 3])[t] = make_int2(t, t);",
        "int* p = t % 3 == 0 ? a : t % 3 == 1 ? b : a + 1; p[t] = t;",
    ],
)
def test_one_store_through_a_pointer_with_several_targets_races_with_itself(body):
    assert verdict(body) == "defective"


def test_two_stores_are_ordered():
    assert verdict("int* table[3] = {a, b, a}; table[t % 3][t] = t; table[t % 3][t + 1] = t;") == "verified"
