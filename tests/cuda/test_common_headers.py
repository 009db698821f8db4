"""A header that several files start with is precompiled, and means what it meant."""

from pathlib import Path

import pytest

from gpurepair.api import pipeline
from gpurepair.frontend import read_source
from gpurepair.frontend.clang import common_headers
from gpurepair.ir.printer import print_program
from gpurepair.options import CompileOptions, Options

COMMON = """#include "sizes.h"
template <int N> __global__ void spread(int* p) { p[threadIdx.x * N] = STEP; }
static __global__ void own(int* p) { p[threadIdx.x / SIZE] = threadIdx.x; }
inline void start(int* p) { spread<SIZE><<<1, 32>>>(p); own<<<1, 64>>>(p); }
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("src").mkdir()
    Path("src/sizes.h").write_text("#pragma once\n#define SIZE 2\n")
    Path("src/common.cuh").write_text("#pragma once\n" + COMMON)
    for name in "ab":
        Path(f"src/{name}.cuh").write_text(f'#ifndef {name}_H\n#define {name}_H\n#include "common.cuh"\n#endif\n')
        Path(f"src/{name}.cu").write_text(f'// {name}\n#include "{name}.cuh"\nvoid {name}(int* p) {{ start(p); }}\n')


def read(path, step=1):
    options = Options(compile=CompileOptions(defines=(f"STEP={step}",)))
    program, launches = pipeline.load_kernels(read_source(path, "cuda"), options, options.deadline())
    return print_program(program), [kernel.position for kernel in program.kernels], program.dependencies, launches


def built_here():
    return [made for key, made in common_headers._kept.items() if key[0] == str(Path.cwd()) and made.headers]


@pytest.mark.parametrize("guard", ["#pragma once\n{}", "#ifndef COMMON\n#define COMMON\n{}#endif // COMMON\n"])
def test_a_file_reads_the_same_with_the_header_precompiled(guard):
    Path("src/common.cuh").write_text(guard.format(COMMON))
    plain = read("src/a.cu")
    assert not built_here()
    read("src/b.cu")
    assert built_here()
    assert read("src/a.cu") == plain


def test_a_changed_header_or_macro_is_seen():
    read("src/a.cu")
    before = read("src/b.cu")
    assert read("src/b.cu", step=2) != before
    Path("src/sizes.h").write_text("#pragma once\n#define SIZE 4\n")
    assert "spread<4>" in read("src/b.cu")[0]


def test_a_header_that_tests_its_includers_guard_is_read_in_its_place():
    Path("src/sizes.h").write_text("#ifdef b_H\n#define SIZE 8\n#else\n#define SIZE 2\n#endif\n")
    assert "spread<2>" in read("src/a.cu")[0]
    assert "spread<8>" in read("src/b.cu")[0]
