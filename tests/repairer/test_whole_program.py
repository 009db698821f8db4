"""A repair must suit every caller, build and input of the program, and not only those that were checked."""

from dataclasses import replace

import pytest

import gpurepair
from gpurepair.errors import ExitCode, UnsupportedError
from gpurepair.ir.nodes import Kernel, Program
from gpurepair.repairer.counterparts import counterparts

SYNC = "__syncthreads();"
LAUNCH = {"block_dim": 64, "grid_dim": 1}


def kernel(body, parameters="int* a, int n", name="k"):
    return f"__global__ void {name}({parameters}) {{\n  __shared__ int s[64];\n  int t = threadIdx.x;\n  {body}\n}}\n"


def removes(source, **keywords):
    result = gpurepair.repair(source=source, **LAUNCH, **keywords)
    assert result.exit_code == ExitCode.SUCCESS
    return [change.action for change in result.changes] == ["remove"]


def own_element(index="t"):
    return kernel(f"s[t] = a[t];\n  {SYNC}\n  a[t] = s[{index}];")


def test_barrier_between_two_pointers_goes_only_if_they_cannot_overlap():
    body = f"int x = from[t + 1];\n  {SYNC}\n  to[t] = x;"
    assert not removes(kernel(body, "const int* from, int* to"))
    fields = body.replace("from", "p.from").replace("to[", "p.to[")
    assert not removes("struct P { int *from, *to; };\n" + kernel(fields, "P p"))
    assert not removes("__device__ int from[65];\n" + kernel(body, "int* to"))
    assert removes(kernel(body, "const int* __restrict__ from, int* __restrict__ to"))


def test_second_barrier_between_two_pointers_goes():
    assert removes(kernel(f"int x = from[t + 1];\n  {SYNC}\n  {SYNC}\n  to[t] = x;", "const int* from, int* to"))


OTHER_BUILDS = {
    "a default that a build overrides": "#ifndef SHIFT\n#define SHIFT 0\n#endif\n" + own_element("t ^ SHIFT"),
    "a constant made from one": "#ifndef N\n#define N 1\n#endif\nconstexpr int last = N - 1;\n"
    + own_element("t ^ last"),
    "a function with two bodies": (
        "#ifdef FLIP\n__device__ int at(int t) { return 63 - t; }\n"
        "#else\n__device__ int at(int t) { return t; }\n#endif\n" + own_element("at(t)")
    ),
    "a member under #if": (
        "struct Map {\n  __device__ int operator()(int t) {\n"
        "#if FLIP\n    t = 63 - t;\n#endif\n    return t;\n  }\n};\n" + own_element("Map()(t)")
    ),
    "a type under #if": "#if NARROW\ntypedef bool Index;\n#else\ntypedef int Index;\n#endif\n"
    + own_element("Index(t)"),
    "a kernel under #if": (
        f"__device__ void put(int* s) {{\n  s[threadIdx.x] = 1;\n  {SYNC}\n}}\n"
        + kernel("put(s);\n  a[t] = s[t];")
        + "#ifdef MORE\n"
        + kernel("put(s);\n  a[t] = s[0];", name="more")
        + "#endif\n"
    ),
    "an include under #if": '#ifdef MORE\n#include "more.cuh"\n#endif\n' + own_element(),
    "a disabled assertion": "#define NDEBUG\n#include <assert.h>\n" + kernel(f"s[t] = 1;\n  {SYNC}\n  assert(s[0]);"),
    "another block size": own_element("t % 64"),
    "other template arguments": "template <int N> "
    + own_element("t ^ N")
    + "template __global__ void k<0>(int*, int);",
    "a print in a helper": (
        '#include <stdio.h>\n__device__ void say() { printf("."); }\n' + kernel(f"say();\n  {SYNC}\n  a[t] = 1;")
    ),
    "a timer in PTX": kernel(
        f'{SYNC}\n  int now;\n  asm volatile("mov.u32 %0, %%globaltimer_lo;" : "=r"(now));\n  a[t] = now;'
    ),
}


@pytest.mark.parametrize("name", OTHER_BUILDS)
def test_barrier_that_something_unseen_may_need_stays(name):
    assert not removes(OTHER_BUILDS[name])


def test_barrier_stays_where_a_flag_sets_a_macro():
    assert not removes(own_element("t ^ SHIFT"), defines={"SHIFT": 0})


def test_conditionals_elsewhere_and_include_guards_keep_no_barrier(tmp_path):
    (tmp_path / "shift.h").write_text("#ifndef SHIFT_H\n#define SHIFT_H\n#define SHIFT 0\n#endif\n")
    other = "#ifdef VERBOSE\nvoid report() {}\n#endif\n" + kernel("#if X\n  a[t] = 2;\n#endif", name="other")
    assert removes('#include "shift.h"\n' + other + own_element("t ^ SHIFT"), include_dirs=[str(tmp_path)])


def test_barrier_beside_storage_that_a_library_uses_stays():
    reduce = "cub::WarpReduce<int>"
    declared = (
        f"__shared__ {reduce}::TempStorage store[2];\n  int x = {reduce}(store[t / 32]).Sum(t);\n  {SYNC}\n  a[t] = x;"
    )
    assert not removes("#include <cub/warp/warp_reduce.cuh>\n" + kernel(declared))
    assert not removes("#include <algorithm>\n" + kernel(f"s[t] = 1;\n  {SYNC}\n  a[t] = std::max(s[t], n);"))


def test_new_barrier_converges_for_values_that_main_does_not_pass():
    body = "int i = blockIdx.x * 64 + t;\n  if (i >= n) return;\n  s[t] = i;\n  a[blockIdx.x * pitch + t] = s[t ^ 32];"
    main = "int main() { int* a; cudaMalloc(&a, 512); k<<<2, 64>>>(a, 128, 64); }\n"
    fixed = gpurepair.repair(source=kernel(body, "int* a, int n, int pitch") + main).fixed_source
    launch = {"block_dim": 64, "grid_dim": 2, "requires": "pitch == 64"}
    assert gpurepair.verify(source=fixed, **launch, memory_checks=False).verdict == "verified"


SHIFT = "__device__ void shift(int* p) {\n  int x = p[threadIdx.x + 32];\n  p[threadIdx.x] = x;\n}\n"
CALLERS = {
    "left out by --kernel": (kernel("if (t < 8) shift(s);", name="other"), {"kernel": "k"}),
    "in another build": ("#ifdef MORE\n" + kernel("if (t < 8) shift(s);", name="other") + "#endif\n", {}),
    "that waits for a flag": (
        kernel("if (!t) while (!atomicAdd(a, 0));\n  shift(s);\n  if (t == 40) atomicExch(a, 1);", name="other"),
        {},
    ),
}


@pytest.mark.parametrize("name", CALLERS)
def test_helper_gets_no_barrier_that_could_hang_another_kernel(name):
    other, keywords = CALLERS[name]
    result = gpurepair.repair(source=SHIFT + kernel("shift(a);") + other, **LAUNCH, **keywords)
    assert result.fixed is None and result.exit_code


def test_no_barrier_follows_an_exit_of_another_build():
    def repaired(condition):
        body = f"\n#ifdef CHECKED\n  if ({condition}) return;\n#endif\n  s[t] = t;\n  a[t] = s[63 - t];"
        return gpurepair.repair(source=kernel(body), **LAUNCH).verdict == "repaired"

    assert repaired("n < 0") and not repaired("t >= n")


ACROSS_BLOCKS = kernel("int i = blockIdx.x * 64 + t;\n  int x = a[i + 64];\n  a[i] = x;")
NOT_COOPERATIVE = {
    "too large": "void go(int* a) { k<<<4000, 64>>>(a, 1); }",
    "may be too large": "void go(int* a, int n) { k<<<n, 64>>>(a, n); }",
    "address is taken": "void go(int* a) { auto f = k; k<<<2, 64>>>(a, 1); f<<<2, 64>>>(a, 1); }",
    "a macro names": "#define GO k<<<2, 64>>>(a, 1)\nvoid go(int* a) { GO; }",
    "under `#if`": "void go(int* a) {\n#ifdef BIG\n  k<<<9999, 64>>>(a, 1);\n#endif\n  k<<<2, 64>>>(a, 1);\n}",
    "part of an expression": "void go(int* a) { for (int i = 0; i < 2; k<<<2, 64>>>(a, i++)) {} }",
}


@pytest.mark.parametrize("reason", NOT_COOPERATIVE)
def test_grid_barrier_needs_every_launch_to_fit_and_become_cooperative(reason):
    result = gpurepair.repair(source=ACROSS_BLOCKS + NOT_COOPERATIVE[reason] + "\n")
    assert (result.exit_code, result.fixed) == (ExitCode.REPAIR_ERROR, None)
    assert reason in result.kernels[0].reason


def test_sizes_that_the_user_gives_do_not_hide_a_large_launch():
    assert gpurepair.repair(source=ACROSS_BLOCKS + NOT_COOPERATIVE["too large"], block_dim=64, grid_dim=2).fixed is None


def test_cooperative_launch_spells_types_for_its_own_scope():
    inner = "namespace lab {\nusing Count = long;\n" + ACROSS_BLOCKS.replace("int n", "Count n") + "}\n"
    fixed = gpurepair.repair(source=inner + "using Count = char;\nvoid go(int* a) { lab::k<<<2, 64>>>(a, 1); }\n")
    assert "lab::Count n_arg = 1;" in fixed.fixed_source and "abort();" in fixed.fixed_source


def test_cooperative_launch_whose_argument_would_have_another_type_is_refused():
    host = "void go(int* a) { using Count = char; k<<<2, 64>>>(a, 1); }\n"
    result = gpurepair.repair(source="using Count = long;\n" + ACROSS_BLOCKS.replace("int n", "Count n") + host)
    assert result.fixed is None and "would not compile" in result.kernels[0].reason


def test_kernels_are_paired_by_architecture():
    def body(*architectures):
        return Kernel("k", (), (), (), symbol="_Z1kv", architectures=architectures)

    old, middle, new = body("sm_75"), body("sm_80", "sm_86"), body("sm_90")
    program = Program((replace(old, symbol="_Z1ki"), old, middle, new))
    assert counterparts(program, body("sm_86", "sm_90")) == [middle, new]
    with pytest.raises(UnsupportedError):
        counterparts(program, body("sm_90", "sm_100"))
