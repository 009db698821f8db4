import os
import pickle
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sample_results import FIXED_SHIFT, SHIFT, kernel, result_of

import gpurepair
import gpurepair.diagnose
import gpurepair.repairer
from gpurepair import ExitCode, Verdict
from gpurepair.api import pipeline
from gpurepair.api.keywords import options_from_keywords, source_from

LAUNCH = {"block_dim": 32, "grid_dim": 1}
THREE_KERNELS = """
__global__ void first(int* A) { A[threadIdx.x] = 1; }
__global__ void second(int* A) { A[threadIdx.x] = 2; }
__global__ void third(int* A) { A[0] = threadIdx.x; }
"""


def test_repair_of_a_file_writes_and_prints_nothing(tmp_path, capfd):
    path = tmp_path / "kernel.cu"
    path.write_bytes(SHIFT)
    result = gpurepair.repair(path, **LAUNCH)
    assert (result.verdict, result.exit_code) == ("repaired", 0)
    assert result.fixed_source == FIXED_SHIFT.decode()
    assert "+  __syncthreads();\n" in result.diff
    assert [(change.action, change.position.line) for change in result.changes] == [("insert", 6)]
    assert [position.line for position in result.defects[0].locations] == [5, 6]
    assert os.listdir(tmp_path) == ["kernel.cu"]
    assert capfd.readouterr() == ("", "")
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


def test_barriers_are_explained_after_a_repair_too():
    [shift] = gpurepair.repair(source=FIXED_SHIFT, explain_barriers=True, **LAUNCH).kernels
    assert [(barrier.position.line, barrier.needed) for barrier in shift.barriers] == [(6, True)]


def test_a_work_group_function_is_not_explained_as_a_barrier(tmp_path):
    path = tmp_path / "sum.cl"
    path.write_text("kernel void sum(global int *A) { A[get_global_id(0)] = work_group_reduce_add(1); }")
    [kernel] = gpurepair.verify(path, explain_barriers=True, **LAUNCH).kernels
    assert (kernel.verdict, kernel.barriers) == ("verified", ())


def test_text_is_checked_with_defines_headers_and_conditions(tmp_path):
    (tmp_path / "index.h").write_text("#define INDEX (threadIdx.x * stride * SCALE)\n")
    text = '#include "index.h"\ntemplate <class T> __global__ void fill(T* A, int stride) { A[INDEX] = threadIdx.x; }'
    keywords = {"source": text, "kernel": "fill<float>", "defines": {"SCALE": 2}, "include_dirs": [tmp_path], **LAUNCH}
    assert gpurepair.verify(**keywords).verdict == "conditional"
    assert gpurepair.verify(**keywords, requires=["stride > 0 && stride < 100"]).verdict == "verified"


def test_bad_input_raises_the_librarys_own_exceptions():
    with pytest.raises(gpurepair.CompileError, match=r"kernel\.cu:1:\d+: error"):
        gpurepair.verify(source="__global__ void k() { nonsense; }")
    with pytest.raises(gpurepair.UsageError, match=r"absent\.cu"):
        gpurepair.repair("absent.cu")


def test_calls_from_several_threads_do_not_disturb_each_other():
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda text: gpurepair.repair(source=text, **LAUNCH), [SHIFT, FIXED_SHIFT] * 3)
    assert [result.verdict for result in results] == ["repaired", "verified"] * 3


def sabotage_second_kernel(monkeypatch, mishap):
    verify_kernel = gpurepair.diagnose.verify_kernel

    def sabotaged(kernel, *rest):
        return mishap() if kernel.name == "second" else verify_kernel(kernel, *rest)

    monkeypatch.setattr(gpurepair.diagnose, "verify_kernel", sabotaged)


@pytest.mark.parametrize(
    ("error", "code"),
    [(gpurepair.TimeLimitError("late"), ExitCode.TIMEOUT), (KeyError("oops"), ExitCode.BOOGIE_INTERNAL_ERROR)],
)
def test_one_kernels_failure_leaves_the_others_checked(monkeypatch, error, code):
    def fail():
        raise error

    sabotage_second_kernel(monkeypatch, fail)
    result = gpurepair.verify(source=THREE_KERNELS, **LAUNCH)
    assert [each.verdict for each in result.kernels] == ["verified", "unknown", "defective"]
    assert (result.kernels[1].exit_code, result.exit_code) == (code, ExitCode.NOT_ALL_VERIFIED)


@pytest.fixture
def interruptible():
    """A shell starts a background job with Ctrl-C ignored, and Python then leaves it so."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_an_interrupt_that_lands_in_a_finaliser_still_ends_the_call(monkeypatch, interruptible):
    class SolverObject:
        def __del__(self):
            raise KeyboardInterrupt

    def free_it_and_work_on():
        SolverObject()
        for _ in range(3000):
            time.sleep(0.01)
        pytest.fail("the interrupt was lost")

    sabotage_second_kernel(monkeypatch, free_it_and_work_on)
    with pytest.raises(KeyboardInterrupt):
        gpurepair.verify(source=THREE_KERNELS, **LAUNCH)
    assert gpurepair.verify(source=FIXED_SHIFT, **LAUNCH).verdict == "verified"


def test_a_bug_in_the_repair_loses_no_verdict(monkeypatch):
    monkeypatch.setattr(gpurepair.repairer, "repair_source", lambda *_: 1 / 0)
    result = gpurepair.repair(source=THREE_KERNELS, **LAUNCH)
    assert [each.verdict for each in result.kernels] == ["verified", "verified", "defective"]
    assert result.exit_code == ExitCode.BOOGIE_INTERNAL_ERROR
    assert "ZeroDivisionError" in result.kernels[2].reason


def test_kernels_checked_in_parallel_survive_the_death_of_one_process(monkeypatch):
    sabotage_second_kernel(monkeypatch, lambda: os.kill(os.getpid(), signal.SIGKILL))
    source, options = source_from(None, THREE_KERNELS), options_from_keywords(**LAUNCH)
    result = pipeline.verify_source(source, options, pipeline.Schedule(jobs=lambda: 2))
    assert [each.verdict for each in result.kernels] == ["verified", "unknown", "defective"]


def test_a_defects_exit_code_goes_before_an_undecided_kernels():
    late = kernel(Verdict.UNKNOWN, ExitCode.TIMEOUT)
    unmodelled = kernel(Verdict.UNKNOWN, ExitCode.BUGLE_ERROR)
    incurable = kernel(Verdict.DEFECTIVE, ExitCode.REPAIR_ERROR)
    assert result_of(kernel(), unmodelled, late).exit_code == ExitCode.TIMEOUT
    assert result_of(late, incurable, unmodelled).exit_code == ExitCode.REPAIR_ERROR
    assert result_of(kernel(), late, kernel(Verdict.REPAIRED)).verdict == "unknown"


def test_a_race_is_placed_between_the_barriers_around_it():
    text = """__global__ void k(int* A, int n) {
      for (int i = 0; i < n; i++) {
        A[threadIdx.x] = i;
        __syncthreads();
        A[64 + threadIdx.x] = A[31 - threadIdx.x];
      }
    }"""
    [interval] = gpurepair.verify(source=text, **LAUNCH).intervals.values()
    assert [[barrier.line for barrier in side] for side in interval] == [[4], [4]]
