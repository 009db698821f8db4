from pathlib import Path

import nbformat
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
