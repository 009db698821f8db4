"""Scripts in a child process, their repairs, and the pytest plugin. These need Triton and PyTorch."""

import json
import subprocess
import sys
from importlib.util import find_spec

import pytest

import gpurepair
from gpurepair.cli import main

pytestmark = pytest.mark.skipif(not (find_spec("triton") and find_spec("torch")), reason="needs the triton extra")

KERNELS = """\
import torch
import triton
import triton.language as tl


@triton.jit
def flip(source, scratch, target, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(scratch + i, tl.load(source + i, mask=i < n), mask=i < n)
    # é, and then read it backwards
    value = tl.load(scratch + n - 1 - i, mask=i < n)
    tl.store(target + i, value)


def flipped(x):
    assert x.is_contiguous() and x.numel() <= 256
    target = torch.empty_like(x)
    flip[(1,)](x, torch.empty_like(x), target, x.numel(), BLOCK=256)
    return target
"""
MENDED = KERNELS.replace("    # é", "    tl.debug_barrier()\n    # é").replace("i, value)", "i, value, mask=i < n)")
CALL = 'flipped(torch.empty(100, device="cuda"))\n'


def saved(text):
    return b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()


def test_a_repair_keeps_the_rest_of_the_file_and_its_lines_are_those_of_the_input(tmp_path, capsys):
    (path := tmp_path / "my model.py").write_bytes(saved(KERNELS + CALL))
    assert main([str(path), "--execute", "--json", "--no-config"]) == 0
    (kernel,) = json.loads(capsys.readouterr().out)["kernels"]
    assert kernel["verdict"] == "repaired" and sorted(each["line"] for each in kernel["changes"]) == [10, 12]
    assert (tmp_path / "my model.fixed.py").read_bytes() == saved(MENDED + CALL)
    assert path.read_bytes() == saved(KERNELS + CALL)


def test_an_overflow_is_repaired_in_an_imported_module(tmp_path):
    module = KERNELS.partition("def flip(")[0] + (
        "def last(x, stride):\n    tl.store(x + tl.program_id(0) * stride, 0.0)\n"
    )
    (tmp_path / "kernels.py").write_text(module)
    script = "import torch, kernels\nx = torch.empty(2**16, 2**16, device='cuda')\nkernels.last[(2**16,)](x, 2**16)\n"
    result = gpurepair.repair(tmp_path / "model.py", source=script, language="python", execute=True)
    assert result.verdict == "repaired" and "+    tl.store(x + tl.program_id(0).to(tl.int64) * stride" in result.diff
    assert (tmp_path / "kernels.py").read_text() == module


@pytest.mark.parametrize(
    ("ending", "said"),
    [("raise ValueError('late')", "model.py:22: ValueError: late"), ("import os; os._exit(3)", "exited with 3")],
)
def test_a_script_that_fails_keeps_its_launches(tmp_path, ending, said):
    (tmp_path / "model.py").write_text(MENDED + CALL + ending)
    result = gpurepair.verify(tmp_path / "model.py", execute=True)
    assert result.verdict == "verified" and said in result.notes[0]


def test_a_script_that_hangs_is_stopped(tmp_path):
    (tmp_path / "model.py").write_text("while True: pass")
    with pytest.raises(gpurepair.UsageError, match="timed out"):
        gpurepair.verify(tmp_path / "model.py", execute=True, timeout=1)


def test_a_script_is_held_to_the_memory_limit(tmp_path, capsys):
    (tmp_path / "model.py").write_text(MENDED + CALL + "bytearray(3 << 30)")
    arguments = [str(tmp_path / "model.py"), "--execute", "--memory-limit=2000", "--no-config", "--no-cache", "--json"]
    assert main(["verify", *arguments]) == 0 and "it passed --memory-limit" in capsys.readouterr().out


def test_a_kernel_that_is_never_launched_is_unknown(tmp_path):
    (tmp_path / "model.py").write_text(KERNELS.replace("tl.arange", "tl.program_id(0) + tl.arange"))
    (kernel,) = gpurepair.verify(tmp_path / "model.py", execute=True).kernels
    assert kernel.verdict == "unknown" and "does not launch 'flip'" in kernel.reason


@pytest.mark.parametrize(("kernels", "code", "said"), [(KERNELS, 1, "flip: defective"), (MENDED, 0, "flip: verified")])
def test_the_plugin_checks_the_launches_of_tests(tmp_path, kernels, code, said):
    test = (
        f"\n@pytest.mark.skipif(not torch.cuda.is_available(), reason='')\ndef test_it():\n    assert {CALL[:-1]}[0]\n"
    )
    (tmp_path / "test_flip.py").write_text("import pytest\n" + kernels + test)
    command = [sys.executable, "-m", "pytest", "-p", "gpurepair.pytest_plugin", "--gpurepair"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == code and said in done.stdout and "1 skipped" in done.stdout
