import ast

import pytest

import gpurepair
from gpurepair.frontend.embedded import PythonFile
from gpurepair.options import CompileOptions, Source

FLIP = """__global__ void flip(int* a) {
  __shared__ int s[32];
  s[threadIdx.x] = a[threadIdx.x];
  a[threadIdx.x] = s[31 - threadIdx.x];
}
"""
LINES = FLIP.splitlines()
SPELLINGS = {
    "triple": f"RawKernel('''{FLIP}''', 'flip')",
    "raw": f"source = r'''{FLIP}'''\ncupy.RawModule(code=source)",
    "escaped": f"SourceModule({FLIP!r})",
    "adjacent": "SourceModule(\n" + "".join(f"    {line + chr(10)!r}  # it's a line\n" for line in LINES) + ")",
    "f_string": "N = 16 * 2\nRawKernel(f'''"
    + FLIP.replace("{", "{{").replace("}", "}}").replace("32", "{N}").replace("31", "{N - 1}")
    + "''', 'flip')",
    "percent": f"SourceModule('''{FLIP.replace('32', '%(n)d')}''' % {{'n': 32}})",
    "format": "RawKernel('''"
    + FLIP.replace("{", "{{").replace("}", "}}").replace("32", "{n}")
    + "'''.format(n=32), '')",
    "parts": f"tail = {FLIP[60:]!r}\nhead = {FLIP[:60]!r}\ndef build():\n    return RawKernel(head + tail, 'flip')",
    "rebound": f"code = 'int x;'\ncode = '''{FLIP}'''\nRawKernel(code, 'flip')\ncode = ''",
    "renamed": f"from cupy import RawKernel as Kernel\nKernel(textwrap.dedent('''{FLIP}'''), 'flip')",
    "crlf_latin1": f"# coding: latin-1\né = 'é'; RawKernel('''{FLIP}''', 'flip')\n".replace("\n", "\r\n"),
}


def python_file(text):
    return PythonFile(Source("k.py", text.encode("latin-1"), "python"))


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_string_is_read_located_and_edited(spelling):
    text = SPELLINGS[spelling]
    file = python_file(text)
    (piece,) = file.pieces
    assert piece.source.content.decode() == FLIP + "\n"
    place = file.position(piece, 4, 3)
    assert text.splitlines()[place.line - 1][place.column - 1 :].startswith("a[threadIdx.x] = s[")
    fixed = piece.source.content.replace(b"  a[th", b'  if (a % 2) { sync("\\n"); }\n  a[th')
    edited = file.with_edits({0: fixed})
    assert python_file(edited.decode("latin-1")).pieces[0].source.content == fixed
    assert edited.count(b"\n") == edited.count(b"\r\n") or "\r" not in text


def test_an_edit_to_what_a_template_fills_in_is_refused():
    file = python_file(f"A = '''{FLIP}'''\nRawKernel(A, 'flip')\nRawKernel(A, 'flip', ('-DX',))")
    assert file.with_edits({0: file.pieces[0].source.content.replace(b"31", b"30")}) is None


def test_flags_and_instantiations_come_along():
    text = "RawModule(code='int x;', options=('-DN=4', '-I inc', '--std=c++20'), name_expressions=['sum<int>'])"
    (piece,) = python_file(text).pieces
    assert piece.compile_options(CompileOptions()) == CompileOptions(("N=4",), ("inc",), "c++20")
    assert b"&sum<int>" in piece.source.content


@pytest.mark.parametrize(
    "text",
    [
        "def build(n):\n    return RawKernel(f'__global__ void k() {{ int a[{n}]; }}', 'k')",
        "RawKernel(open('k.cu').read(), 'k')",
        "code = 'int a;'\nif x:\n    code = 'int b;'\nRawKernel(code, 'k')",
        "code = 'int a;'\ncode += 'int b;'\nRawKernel(code, 'k')",
    ],
)
def test_a_source_made_at_run_time_is_undecided(text):
    result = gpurepair.verify(source=text, language="python")
    assert result.verdict == "unknown"
    assert "only when the program runs" in result.kernels[0].reason


def test_an_extension_is_repaired_in_place_and_never_run(tmp_path):
    path = tmp_path / "model.py"
    launch = "void run(torch::Tensor t) { flip<<<1, 32>>>(t.data_ptr<int>()); }\n"
    path.write_text(f'raise SystemExit\ncuda = """\n{FLIP}{launch}"""\nload_inline("m", "", cuda_sources=[cuda])\n')
    result = gpurepair.repair(path)
    assert result.verdict == "repaired"
    assert {(place.file, place.line) for place in result.defects[0].locations} == {(str(path), 5), (str(path), 6)}
    assert f"{path} 6" in result.changes[0].summary
    ast.parse(result.fixed_source)
    assert result.fixed_source == path.read_text().replace("  a[th", "  __syncthreads();\n  a[th")


def test_errors_name_the_python_files_lines():
    with pytest.raises(gpurepair.CompileError, match=r"kernel\.py:4:3: error"):
        gpurepair.verify(source="\nRawKernel('''\n__global__ void k() {\n  nonsense();\n}''', 'k')", language="python")
    with pytest.raises(gpurepair.CompileError, match=r"kernel\.py:2: error"):
        gpurepair.verify(source="\ndef (:", language="python")
