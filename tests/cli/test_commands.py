import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from sample_results import FIXED_SHIFT, SHIFT

LAUNCH = ("--blockDim=32", "--gridDim=1")


def test_a_repair_writes_files_that_verify(shift, command):
    run = command(shift, *LAUNCH)
    assert run.code == 0
    assert "Number of changes required: 1." in run.out
    assert Path("kernel.summary").read_text().endswith("kernel.cu 6.\n")
    assert Path("kernel.fixed.cu").read_bytes() == FIXED_SHIFT
    assert command("verify", "kernel.fixed.cu", *LAUNCH).code == 0
    assert command("verify", "kernel.fixed.cbpl", *LAUNCH).code == 0
    subprocess.run(["git", "apply", "kernel.patch"], check=True)
    assert shift.read_bytes() == FIXED_SHIFT
    assert command("repair", shift, *LAUNCH).code == 0
    assert os.listdir() == ["kernel.cu"]


def test_verify_writes_nothing_and_its_replay_command_shows_the_race(shift, command):
    run = command("--blockDim", "32", "verify", shift, "--gridDim", "1", "--json")
    assert run.code == run.json["exit_code"] == 6
    assert "race on A[" in run.err
    assert os.listdir() == ["kernel.cu"]
    replay = command(*shlex.split(run.json["kernels"][0]["defects"][0]["command"])[1:])
    assert replay.code == 6
    assert "race on A[" in replay.out


def test_reports_and_logs_go_where_they_are_sent(shift, command):
    flags = ("--output-dir=a/b", "--sarif=a/r.sarif", "--html=a/r.html", "--detailed-logging", "--log-clauses")
    run = command(shift, *LAUNCH, *flags, "--json")
    assert run.json["fixed_source"] == "a/b/kernel.fixed.cu"
    assert json.loads(Path("a/r.sarif").read_text())["runs"][0]["results"][0]["fixes"]
    assert "<svg" in Path("a/r.html").read_text()
    assert Path("a/b/metrics.log").read_text()
    assert Path("a/b/kernel.satlog").read_text()


def test_diff_prints_the_patch_alone_and_writes_nothing(shift, command):
    run = command(shift, *LAUNCH, "--diff")
    assert os.listdir() == ["kernel.cu"]
    subprocess.run(["git", "apply"], input=run.out.encode(), check=True)
    assert shift.read_bytes() == FIXED_SHIFT


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"  ", b"\t").replace(b"1];", b"1]; // d\xe9cal\xe9").rstrip(),
    ],
    ids=["bom-crlf", "tabs-latin1-no-last-newline"],
)
def test_in_place_keeps_every_other_byte_under_an_awkward_name(shift, command, save):
    path = Path("mes noyaux/$(d\u00e9cal\u00e9); 2.cu")
    path.parent.mkdir()
    path.write_bytes(save(SHIFT))
    assert command(path, *LAUNCH, "--in-place").code == 0
    assert path.read_bytes() == save(FIXED_SHIFT)
    assert os.listdir(path.parent) == [path.name]


def test_a_repair_in_a_header_reaches_the_fixed_source_and_the_patch(shift, command):
    Path("src/lib").mkdir(parents=True)
    helper = b"#pragma once\n" + SHIFT.replace(b"__global__", b"__device__")
    Path("src/lib/shift.cuh").write_bytes(helper)
    Path("src/lib/all.cuh").write_text('#pragma once\n#include "shift.cuh"\n')
    Path("src/k.cu").write_text('#include "lib/all.cuh"\n__global__ void k(int* A) { shift(A); }\n')
    assert command("src/k.cu", *LAUNCH, "--output-dir=out").code == 0
    assert Path("src/lib/shift.cuh").read_bytes() == helper
    assert command("verify", "out/k.fixed.cu", "-Isrc", *LAUNCH).code == 0
    subprocess.run(["git", "apply", "out/k.patch"], check=True)
    assert command("verify", "src/k.cu", *LAUNCH).code == 0


@pytest.mark.parametrize(
    ("terminal", "no_color", "flag", "colored"),
    [(True, "", "auto", True), (True, "1", "auto", False), (False, "", "auto", False), (False, "1", "always", True)],
)
def test_colour_respects_pipes_and_no_color(shift, command, monkeypatch, terminal, no_color, flag, colored):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setenv("TERM", "xterm")
    assert ("\x1b[" in command("verify", shift, *LAUNCH, f"--color={flag}").out) == colored


def test_silent_prints_only_the_time_that_is_asked_for(shift, command):
    assert command(shift, *LAUNCH, "--silent", "--time-as-csv=a,b").out.startswith('"a,b",PASS,')


@pytest.mark.parametrize("name", ["repair", "verify", "test", "run", "cost", "accesses", "info", "resilience"])
def test_every_command_has_a_screen_of_help_with_an_example(command, name):
    assert f"\n  {name} " in command("--help").out
    run = command(name, "--help")
    assert (run.code, run.out.split()[:3]) == (0, ["usage:", "gpurepair", name])
    assert f"\n  gpurepair {name} " in run.out
    assert len(run.out.splitlines()) <= 32
    assert max(map(len, run.out.splitlines())) <= 110


@pytest.mark.parametrize("words", [[], ["cost"]])
def test_the_old_tools_flags_are_only_in_the_long_help(command, words):
    assert "--boogie-file" not in command(*words, "--help").out
    assert "--boogie-file" in command(*words, "--help-all").out


def test_reading_the_flags_loads_no_heavy_library():
    script = "import sys, gpurepair.cli; gpurepair.cli.main(['--version']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "argparse" in loaded
    assert not {"z3", "llvmlite", "numpy", "lark", "pysat", "pygments", "tree_sitter", "tqdm"} & set(loaded)
