"""`gpurepair resilience` and `gpurepair.resilience`."""

import json

import numpy as np
import pytest

import gpurepair
from gpurepair.cli import main

SCALE = """\
__global__ void scale(const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    y[i] = 2 * x[i];  // <script>alert(1)</script>
}
"""
RACY = "__global__ void shift(int* a) { a[threadIdx.x] = a[threadIdx.x + 1]; }"


def command(folder, text, *flags):
    (path := folder / "kernel.cu").write_text(text)
    return main(["resilience", str(path), "--blockDim=32", "--gridDim=1", *flags])


def test_reports(tmp_path, capsys):
    page = tmp_path / "heat.html"
    assert command(tmp_path, SCALE, "--arg=n=30", "--inject=200", "--budget=45%", "--json", f"--html={page}") == 0
    output = capsys.readouterr()
    (kernel,) = json.loads(output.out)["kernels"]
    for figures in (kernel["predicted"], kernel["injected"]):
        assert figures.keys() == {"sdc", "benign", "crash"}
        assert sum(figures.values()) == pytest.approx(1)
    assert [line["line"] for line in kernel["lines"]] == [2, 3, 4]
    assert 0 < kernel["advice"]["cost"] <= 0.45
    assert "95% interval" in output.err
    assert "y[i] = 2 * x[i]" in output.err
    assert "&lt;script&gt;" in page.read_text()
    assert "<script>" not in page.read_text()


def test_a_racy_kernel_is_sent_to_the_repair(tmp_path, capsys):
    assert command(tmp_path, RACY, f"--html={tmp_path}/heat.html") == 6
    assert "no single right output; mend that first, with `gpurepair repair" in capsys.readouterr().out
    assert "read-write race" in (tmp_path / "heat.html").read_text()


@pytest.mark.parametrize("flag", ["--inject=-1", "--tolerance=nan", "--budget=101", "--budget=most", "--jobs=0"])
def test_bad_settings_are_refused(tmp_path, flag):
    assert command(tmp_path, SCALE, "--arg=n=1", flag) == 1


def test_the_inputs_decide_the_prediction():
    def sdc(x):
        args = {"x": x, "y": np.zeros(2048), "n": 2048}
        result = gpurepair.resilience(source=SCALE, block_dim=128, grid_dim=16, args=args)
        assert result.profiled_blocks < 16
        return result.predicted.sdc

    assert sdc(np.zeros(2048)) < sdc(np.arange(2048)) / 2


def test_the_hosts_launch_is_scaled_down_and_the_report_says_so():
    source = """\
__global__ void rows(const float* x, float* sums, int n) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < n && row < n; k++) sum += x[row * n + k];
  if (row < n) sums[row] = sum;
}
int main() {
  int n = 1 << 14;
  float *x, *sums;
  cudaMalloc(&x, 4ul * n * n), cudaMalloc(&sums, 4 * n);
  rows<<<(n + 127) / 128, 128>>>(x, sums, n);
}
"""
    result = gpurepair.resilience(source=source)
    assert result.predicted.sdc > 0.1
    assert (result.launch.block, len(result.launch.blocks), result.launch.arguments) == ((128, 1, 1), 2, {"n": 256})
    assert "n = 256 for 16384" in result.notes[-1]


def test_one_kernel_that_cannot_be_run_leaves_the_others_their_figures(tmp_path, capsys):
    (path := tmp_path / "kernel.cu").write_text(SCALE + RACY + "__global__ void far(int** p) { **p = 1; }")
    assert main(["resilience", str(path), "--json"]) == 6
    output = capsys.readouterr()
    scale, shift, far = json.loads(output.out)["kernels"]
    assert scale["predicted"]["sdc"] > 0
    assert "made up: blockDim.x = 128" in scale["notes"][-1]
    assert "races" in shift["reason"]
    assert "loaded pointer" in far["reason"]
    assert output.err.splitlines()[1].startswith("scale ")


def test_only_the_chosen_outputs_count():
    source = """__global__ void k(const float* x, float* y, float* log) {
      y[threadIdx.x] = 1;
      log[threadIdx.x] = x[threadIdx.x] * x[threadIdx.x] + 3;
    }"""
    given = {"source": source, "block_dim": 32, "grid_dim": 1, "inject": 300}
    every, chosen = gpurepair.resilience(**given), gpurepair.resilience(**given, outputs=["y"])
    assert (every.outputs, chosen.outputs) == (("y", "log"), ("y",))
    assert min(every.lines[-1].predicted.sdc, every.lines[-1].injected.fractions.sdc) > 0.3
    assert chosen.lines[-1].predicted.sdc == chosen.lines[-1].injected.sdc == 0
    with pytest.raises(gpurepair.UsageError, match="no global array 'z'"):
        gpurepair.resilience(**given, outputs=["z"])
