from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from sample_results import SHIFT

from gpurepair.cli.magic import check_cell

EXAMPLE = Path(__file__).parents[2] / "examples/notebook.ipynb"


def test_the_example_notebook_runs(tmp_path):
    notebook = nbformat.read(EXAMPLE, as_version=4)
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    repair, explanation = (output.data["text/html"] for output in outputs if "data" in output)
    assert "<svg" in repair
    assert "__syncthreads" in repair
    assert "this barrier is needed" in explanation
    assert "".join(output.get("text", "") for output in outputs) == "1 verified\n2 defective\n"
    assert list(tmp_path.iterdir()) == []


def test_the_magic_counts_lines_as_the_cell_does():
    result = check_cell("verify --blockDim=32 --gridDim=1", SHIFT.decode())
    assert [position.line for position in result.defects[0].locations] == [6, 7]


def test_the_magic_reports_bad_input_without_a_traceback(capsys):
    assert check_cell("--requires='n > 0", SHIFT.decode()) is None
    assert "cannot read the flags" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run", "no defect in this run"),
        ("cost --eval", "stride of 32 words"),
        ("cost --diff", "tile[32][33]"),
        ("accesses --warp=1", "tile[threadIdx.x][threadIdx.y]"),
        ("info", "4096"),
        ("resilience --inject=20", "95% interval"),
    ],
)
def test_the_magic_takes_every_command_and_each_result_is_compact(line, words):
    cell = """__global__ void transpose(float* a) {
      __shared__ float tile[32][32];
      tile[threadIdx.y][threadIdx.x] = a[threadIdx.y * 32 + threadIdx.x];
      __syncthreads();
      a[threadIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
    }"""
    result = check_cell(f"{line} --blockDim=32,32 --gridDim=1", cell)
    assert words in result._repr_html_()
    assert words in str(result)
    assert len(repr(result)) < 100


def test_the_magic_runs_a_test_and_writes_no_file(capsys):
    check_cell("test", "//pass\n//--blockDim=2 --gridDim=1\n__global__ void k(int* a) { a[threadIdx.x] = 0; }")
    assert check_cell("cost --html=page.html", SHIFT.decode()) is None
    out, err = capsys.readouterr()
    assert out == "1 passed, 0 failed\n"
    assert "--html has no meaning in a cell" in err
