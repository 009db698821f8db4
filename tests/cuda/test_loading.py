"""Files, options and kernel names."""

import pytest

from gpurepair.deadline import Deadline
from gpurepair.errors import CompileError, UsageError
from gpurepair.frontend import read_source
from gpurepair.frontend.clang.command import Target
from gpurepair.frontend.clang.expansion import Expansion
from gpurepair.frontend.clang.workspace import open_workspace
from gpurepair.ir.nodes import Kernel, Store, Unmodelled
from gpurepair.options import CompileOptions, Source

TEMPLATES = """
namespace outer { namespace inner {
template <class T, int N = 64> __global__ void __launch_bounds__(N) sum(T *a) { a[0] = N; }
} }
template <int N> __global__ void used(int *a) { a[0] = N; }
static __global__ void plain(int *a) { a[0] = 1; }
void host(int *a) { used<1><<<1, 1>>>(a); used<2><<<1, 1>>>(a); }
"""


def stores(program):
    (kernel,) = program.kernels
    return [each for block in kernel.blocks for each in block.statements if isinstance(each, Store)]


def stored(program):
    return [store.values[0].bits for store in stores(program)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (" \n", "empty"),
        ("int f() { return 1; }", "no kernel"),
        ("// __global__ void k() {}", "no kernel"),
    ],
)
def test_a_file_with_nothing_to_check_is_refused(read, text, message):
    with pytest.raises(UsageError, match=message):
        read(text)


def test_the_name_gives_the_language(tmp_path):
    for name in ("a.CU", "a.hip", "a.cl", "a.txt"):
        (tmp_path / name).write_text("text")
    assert [read_source(tmp_path / name).language for name in ("a.CU", "a.hip", "a.cl")] == ["cuda", "hip", "opencl"]
    assert read_source(tmp_path / "a.txt", "cuda").language == "cuda"
    with pytest.raises(UsageError, match="language"):
        read_source(tmp_path / "a.txt")
    with pytest.raises(UsageError, match=r"b\.cu: No such file"):
        read_source(tmp_path / "b.cu")


@pytest.mark.parametrize("body", ["a[0] = nothing;", "a[0] = 1", "host_only();"])
def test_an_error_in_a_kernel_names_its_line(read, body):
    with pytest.raises(CompileError, match=r"^kernel\.cu:3:"):
        read(f"void host_only();\n__global__ void k(int *a) {{\n  {body}\n}}")


@pytest.mark.parametrize("on_disk", [True, False])
def test_the_given_contents_are_compiled_under_the_given_path(read, tmp_path, on_disk):
    folder = tmp_path / "my café"
    folder.mkdir()
    (folder / "first.h").write_text("#define FIRST 1")
    (folder / "second.h").write_text("#define SECOND 0")
    (folder / "third.h").write_text("#define THIRD 100")
    if on_disk:
        (folder / "k.cu").write_text("stale")
    text = b'\xef\xbb\xbf#include "first.h"\r\n#include "second.h"\r\n#include <third.h> // caf\xe9\r\n'
    text += b"__global__ void k(int *a) {\r\n\ta[0] = FIRST + SECOND + THIRD;\r\n}"
    program = read(text, folder / "k.cu", headers={str(folder / "second.h"): b"#define SECOND 10"})
    assert stored(program) == [111]
    assert stores(program)[0].position[:2] == (str(folder / "k.cu"), 5)
    assert program.dependencies == tuple(str(folder / name) for name in ("k.cu", "first.h", "second.h", "third.h"))
    assert program.notes == ()


@pytest.mark.parametrize("name", ["-o.cu", "@flags.cu", "a;b$(c).cu"])
def test_a_file_name_is_only_a_name(read, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).touch()
    assert stored(read("__global__ void k(int *a) { a[0] = 7; }", name)) == [7]


def test_macros_and_architecture_reach_the_file_but_not_the_prelude(read):
    text = "__global__ void k(int *p) { p[0] = a + ON + __CUDA_ARCH__; }"
    assert stored(read(text, defines=("a=4", "ON"), architectures=("sm_75",))) == [755]
    with pytest.raises(UsageError, match="sm_90"):
        read(text, architectures=("hopper",))
    with pytest.raises(UsageError, match="NAME=VALUE"):
        read(text, defines=("=1",))


def test_cpp20_needs_no_flag(read):
    text = """
    template <class T> concept Small = sizeof(T) <= 4;
    consteval int three() { return 3; }
    __global__ void k(Small auto *a) { a[0] = three(); }
    void host(int *a) { k<<<1, 1>>>(a); }"""
    assert stored(read(text)) == [3]
    with pytest.raises(CompileError):
        read(text, standard="c++17")


def test_a_kernel_with_internal_linkage_keeps_its_symbol(read):
    text = "namespace { __global__ void k() {} }"
    assert read(text).kernels[0].symbol == read(f"{text}\n").kernels[0].symbol


def test_every_kernel_is_listed(read):
    kernels = {kernel.name: kernel for kernel in read(TEMPLATES).kernels}
    assert {name for name, kernel in kernels.items() if isinstance(kernel, Kernel)} == {"plain", "used<1>", "used<2>"}
    assert isinstance(kernels["sum"], Unmodelled)
    assert kernels["sum"].position.line == 3
    assert "never instantiated" in str(kernels["sum"].error)


def test_an_overload_that_is_not_instantiated_is_listed(read):
    program = read("__global__ void k(int *a) {}\ntemplate <class T>\n__global__ void k(T *a, T *b) {}")
    assert [type(kernel) for kernel in program.kernels] == [Kernel, Unmodelled]


@pytest.mark.parametrize(
    ("wanted", "names"),
    [
        ("plain", ["plain"]),
        ("used", ["used<1>", "used<2>"]),
        ("used< 2 >", ["used<2>"]),
        ("used<1 + 2>", ["used<3>"]),
        ("sum<float>", ["sum<float, 64>"]),
        ("outer::inner::sum<int,256>", ["sum<int, 256>"]),
    ],
)
def test_kernels_are_chosen_and_instantiated_by_name(read, wanted, names):
    assert [kernel.name for kernel in read(TEMPLATES, kernel=wanted).kernels] == names


@pytest.mark.parametrize(("wanted", "message"), [("other", "the file has .*plain"), ("sum<1>", "does not name an")])
def test_a_wrong_kernel_name_is_a_usage_error(read, wanted, message):
    with pytest.raises(UsageError, match=message):
        read(TEMPLATES, kernel=wanted)


def test_preprocessing_keeps_qualifiers_and_guards_but_not_the_library():
    text = b"""#include <vector>
    #if __CUDA_ARCH__
    #define N 1
    #else
    #define N 2
    #endif
    __global__ void k() { f(N); }"""
    source = Source("k.cu", text, "cuda")

    def expanded(host):
        with open_workspace(source, CompileOptions(), Deadline(), Target(host=host)) as workspace:
            return Expansion(workspace.preprocess().output).code.decode()

    device, host = expanded(False), expanded(True)
    assert "__global__ void k() { f(1); }" in device
    assert "f(2)" in host
    assert "vector" not in device
