"""A caller that cannot be read may pass anything, whatever the other callers pass."""

import pytest

from gpurepair.batch.project import check_many

KERNEL = """
__global__ void k(float* out) { out[threadIdx.x % 64] = threadIdx.x; }
extern "C" void run(float* out, int threads) { k<<<1, threads>>>(out); }
"""
SAFE = 'extern "C" void run(float*, int);\nfloat* buffer();\nint main() { run(buffer(), 64); }\n'
WIDE = "void run(float*, int);\nint main() { run(0, 128); }\n"


@pytest.mark.parametrize(
    ("others", "verdict"),
    [({}, "verified"), ({"app.c": WIDE}, "defective"), ({"app.cpp": f'extern "C" {WIDE} /* unclosed'}, "defective")],
)
def test_a_function_that_it_names_gets_any_arguments(tmp_path, others, verdict):
    for name, text in {"k.cu": KERNEL, "test.cpp": SAFE, **others}.items():
        (tmp_path / name).write_text(text)
    (outcome,) = check_many(tmp_path, jobs=1)
    assert outcome.result.verdict == verdict
