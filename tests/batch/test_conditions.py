"""Conditions are reviewed once: they can be written to the settings, printed as checks, and tolerated."""

import json
from pathlib import Path

ROWS = """template <class T> __global__ void rows(T* a, int width, int pitch) {
  for (int c = threadIdx.x; c < width; c += blockDim.x) a[blockIdx.x * pitch + c] += 1;
}
void run(float* a, int* b, int height, int width, int pitch) {
  rows<<<height, 64>>>(a, width, pitch);
  rows<<<height, 64>>>(b, width, pitch);
}
"""


def test_written_conditions_keep_the_settings_and_turn_the_run_green(project):
    project.write("rows.cu", ROWS)
    Path("gpurepair.toml").write_bytes(b"\xef\xbb\xbf# Ours.\r\ntimeout = 100\r\n")
    assert project.run("verify", ".") == 6
    assert project.run("verify", ".", "--undecided=warn") == 0
    project.run("verify", ".", "--write-conditions")
    written = Path("gpurepair.toml").read_bytes()
    assert written.startswith(b"\xef\xbb\xbf# Ours.\r\ntimeout = 100\r\n")
    assert written.count(b"width <= pitch") == 1
    assert {kernel["verdict"] for kernel in project.verify(".")["kernels"]} == {"verified"}


def test_printed_checks_are_asserts(project):
    project.write("rows.cu", ROWS)
    project.run("verify", "rows.cu", "--print-checks")
    assert project.out.count("assert(width <= pitch);") == 1


def test_sarif_has_a_note_for_a_condition_and_one_error_for_a_templates_race(project):
    project.write("rows.cu", ROWS)
    project.write("racy.cu", ROWS.replace("blockIdx.x * pitch + c", "c + blockIdx.x").replace("rows", "racy"))
    project.run("verify", "rows.cu", "racy.cu", "--sarif=out.sarif")
    results = json.loads(Path("out.sarif").read_text())["runs"][0]["results"]
    levels = sorted((each["ruleId"], each["level"]) for each in results)
    assert levels == [("condition", "note"), ("race", "error")]
