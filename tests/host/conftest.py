"""Reads the launches of `K(float* a, float* b, int n)` from host code that needs no preprocessing."""

import re

import pytest

from gpurepair import frontend
from gpurepair.deadline import Deadline
from gpurepair.frontend.host.reader import read_launches
from gpurepair.options import Options, Source

PRELUDE = """
int unknown(); void later(); float* allocate(); void hold(float**); template <class T> void run(T);
__global__ void K(float* a, float* b, int n) {}
"""
SHORTHAND = {
    r"\bGO\b": "K<<<1, 8>>>",
    r"\bF\b": "void f(float* a, float* b, int n)",
    r"\bM \{": "int main() { float *a, *b; cudaMalloc(&a, 64); cudaMalloc((void**)&b, 64);",
}


@pytest.fixture(scope="session")
def read():
    options = Options()
    program = frontend.load(Source("host.cu", PRELUDE.encode(), "cuda"), options.compile, Deadline())

    def launches(code):
        for short, full in SHORTHAND.items():
            code = re.sub(short, full, code)
        text = PRELUDE + code
        return read_launches(Source("host.cu", text.encode(), "cuda"), text, program, options, Deadline())[0]

    return launches
