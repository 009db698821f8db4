"""What the launches that are read do to a verdict, in one file and across a project."""

import json

import pytest

import gpurepair
from gpurepair.cli import main

PROGRAM = """
#include <cooperative_groups.h>
__constant__ int order[4] = {2, 0, 3, 1}, changed[4] = {2, 0, 3, 1};
__device__ int fixed[4] = {2, 0, 3, 1}, written[4] = {2, 0, 3, 1};
__managed__ float field[128];
void enqueue(void (*)(int*));
__global__ void by_constant(int* out) { out[order[threadIdx.x]] = threadIdx.x; }
__global__ void by_changed(int* out) { out[changed[threadIdx.x]] = threadIdx.x; }
__global__ void by_fixed(int* out) { out[fixed[threadIdx.x]] = threadIdx.x; }
__global__ void by_written(int* out) { out[written[threadIdx.x]] = threadIdx.x; }
__global__ void writer() { written[threadIdx.x] = 0; }
__global__ void on_variable(float* out) { out[threadIdx.x] = field[threadIdx.x + 1]; }
__global__ void plain(int* a) { cooperative_groups::this_grid().sync(); }
__global__ void cooperative(int* a) { cooperative_groups::this_grid().sync(); }
__global__ void guarded(bool waits) { if (waits) cooperative_groups::this_grid().sync(); }
__global__ void lost(int* a) { a[threadIdx.x % 32] = threadIdx.x; }
__global__ void optional(int* a) { a[threadIdx.x % 32] = threadIdx.x; }
__global__ void huge(char* a, unsigned step) { a[threadIdx.x * step] = threadIdx.x; }
int main(int argc, char** argv) {
  int* a;
  cudaMalloc(&a, 512);
  cudaMemcpyToSymbol(changed, a, 16);
  by_constant<<<1, 4>>>(a), by_changed<<<1, 4>>>(a), by_fixed<<<1, 4>>>(a), by_written<<<1, 4>>>(a);
  writer<<<1, 4>>>();
  on_variable<<<1, 64>>>(field);
  plain<<<2, 32>>>(a);
  void* all[] = {&a};
  cudaLaunchCooperativeKernel((void*)cooperative, 2, 32, all);
  guarded<<<2, 32>>>(false);
  optional<<<1, argc > 1 ? atoi(argv[1]) : 32>>>(a);
  huge<<<1, 4>>>((char*)a, 1u << 31);
  lost<<<1, 32>>>(a);
  enqueue(lost);
}
"""
SHIFT = "__global__ void shift(const float* in, float* out) { out[threadIdx.x] = in[threadIdx.x + 1]; }\n"
WRAPPER = "void run(float* in, float* out, int threads) { shift<<<1, threads>>>(in, out); }\n"
CALLER = "void run(float*, float*, int);\nvoid step(float* a, float* b) { run(a, %s, 64); }\n"


@pytest.fixture(scope="module")
def kernels():
    return {kernel.name: kernel for kernel in gpurepair.verify(source=PROGRAM).kernels}


def test_verdicts(kernels):
    others = {"by_changed": "conditional", "by_written": "conditional", "lost": "unknown"}
    others |= dict.fromkeys(("on_variable", "plain", "optional", "huge"), "defective")
    assert {name: kernel.verdict for name, kernel in kernels.items()} == dict.fromkeys(kernels, "verified") | others


def test_a_proof_lists_the_initialiser_that_it_uses(kernels):
    assert "'order' keeps its initialiser: no other file writes it" in kernels["by_constant"].assumptions


def test_a_grid_barrier_under_a_plain_launch_is_a_launch_defect(kernels):
    assert [(defect.kind, defect.confirmed) for defect in kernels["plain"].defects] == [("launch", True)]


def test_a_lost_launch_is_reported_with_its_place(kernels):
    line = PROGRAM.split("\n").index("  enqueue(lost);") + 1
    assert f":{line}:3: the launch could not be read" in kernels["lost"].reason
    assert (kernels["lost"].launch, kernels["optional"].launch) == ("unknown", "read")


@pytest.mark.parametrize(("second", "verdict"), [("a", "defective"), ("b", "verified")])
def test_a_given_block_size_keeps_the_hosts_aliasing(second, verdict):
    source = SHIFT + f"void f(float* a, float* b) {{ shift<<<1, 1>>>(a, {second}); }}"
    (kernel,) = gpurepair.verify(source=source, block_dim=32, grid_dim=1).kernels
    assert (str(kernel.verdict), kernel.launch) == (verdict, "given")


def test_a_project_joins_callers_and_notices_their_edits(tmp_path, monkeypatch, capsys):
    def check(second):
        (tmp_path / "project/caller.cpp").write_text(CALLER % second)
        main(["verify", "project", "--json", "--no-config", "--jobs=1", "--cache-dir=cache"])
        (kernel,) = json.loads(capsys.readouterr().out)["kernels"]
        return kernel

    monkeypatch.chdir(tmp_path)
    (tmp_path / "project").mkdir()
    (tmp_path / "project/shift.cu").write_text(SHIFT + WRAPPER)
    kernel = check("b")
    assert (kernel["verdict"], kernel["launch"]) == ("verified", "read")
    assert "no file but this one and project/caller.cpp launches the kernel or calls 'run'" in kernel["assumptions"]
    assert check("a")["verdict"] == "defective"
