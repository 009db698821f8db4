"""The expectations for nvcc are what `nvcc --dryrun` of CUDA 13.0 shows."""

import shlex

import pytest

from gpurepair.cli import arguments
from gpurepair.compat.tester.cases import read_case
from gpurepair.errors import UsageError
from gpurepair.frontend.compiler_flags import with_flags
from gpurepair.options import CompileOptions


def read(line, dialect="nvcc", folder="build"):
    return with_flags(CompileOptions(), shlex.split(line), str(folder), dialect)


@pytest.mark.parametrize(
    ("line", "fields"),
    [
        ("-DB=x,y -D=H", {"defines": ("B=x", "y", "H")}),
        (r"""'-DC=1\,2' '-DD="a,b"' -DP=1,,Q""", {"defines": ("C=1,2", 'D="a,b"', "P=1", "Q")}),
        ("-DA -DB -UA,Z -UC -DC", {"defines": ("B", "C"), "undefines": ("A", "Z")}),
        ("-DA=2 -Xcompiler -DQ=1,-UA,-Wall", {"defines": ("Q=1", "A=2")}),
        ("-isystem s -Ia,b -Xcompiler=-Ih", {"include_dirs": ("build/h", "build/a", "build/b", "build/s")}),
        ("-include e.h,@f.h", {"forced_includes": ("e.h", "@f.h")}),
        ("-gencode arch=compute_80,code=sm_86 -arch=sm_90a", {"architectures": ("sm_80", "sm_90a")}),
        ("-arch=sm_80 -arch compute_100f -code=sm_103", {"architectures": ("sm_100f",)}),
        ("-gencode=arch=compute_80,code=sm_80 -arch=native", {}),
        ("-rdc=true -Xptxas -DX -ccbin ./cc -o -DY", {"defines": ("__CUDACC_RDC__",)}),
    ],
)
def test_nvccs_flags(line, fields):
    assert read(line) == CompileOptions(**fields)


@pytest.mark.parametrize(
    ("line", "fields"),
    [
        ("-DB=x,y -Ia,b -Wp,-DW,-UV", {"defines": ("B=x,y", "W"), "undefines": ("V",), "include_dirs": ("build/a,b",)}),
        ("-Xclang -include-pch -Xclang p.pch -Xclang -include -Xclang p.h", {"forced_includes": ("p.h",)}),
        ("--offload-arch=gfx90a:xnack+,gfx942", {"architectures": ("gfx90a", "gfx942"), "warp_size": 64}),
        ("-fplugin=x.so -Xclang -load -Xclang x.so --offload-arch-tool=x -B. -Xarch_host -DH", {}),
    ],
)
def test_clangs_flags(line, fields):
    assert read(line, "clang") == CompileOptions(**fields)


def test_a_file_of_flags_is_read_as_data(tmp_path):
    (tmp_path / "a.rsp").write_bytes(b'\xef\xbb\xbf-DX="a b"\r\n-fplugin=x.so -include h.h\r\n')
    (tmp_path / "h.h").touch()
    (tmp_path / "loop.rsp").write_text("@loop.rsp")
    expected = CompileOptions(("X=a b",), forced_includes=(str(tmp_path / "h.h"),))
    assert read("-optf a.rsp", folder=tmp_path) == read("@a.rsp", "clang", tmp_path) == expected
    for name in ("loop.rsp", "absent.rsp", "."):
        with pytest.raises(UsageError, match="of flags"):
            read(f"@{name}", "clang", tmp_path)


def test_the_last_of_define_and_undefine_counts():
    parser = arguments.Parser(None, "", "", "")
    arguments.add_compile_arguments(parser)
    args = parser.parse_args(["-DA", "-UA", "-UB", "-DB=2", "-include", "h.h", "--arch=80,compute_90a"])
    assert arguments.options_from(args).compile == CompileOptions(
        ("B=2",), (), None, ("sm_80", "sm_90a"), undefines=("A",), forced_includes=("h.h",)
    )


def test_a_tests_header_chooses_no_program(tmp_path):
    def case(flags):
        (tmp_path / "kernel.cu").write_text(f"//pass\n//{flags}\n")
        return read_case(tmp_path / "kernel.cu", "kernel.cu")

    assert case("--clang-opt=-DA --clang-o -fplugin=x.so --clang-opt=-UB --blockDim=2").flags == (
        "--blockDim=2",
        "-DA",
        "-UB",
    )
    for flags in ("--clang=./cc", "--clang ./cc", "--sched=x", "--in-place", "--html=../a.html"):
        assert "a test cannot choose" in case(flags).fault
