import itertools
from dataclasses import replace
from types import SimpleNamespace

import pytest

from gpurepair import diagnose
from gpurepair.api import pipeline, scheduling
from gpurepair.batch.cache import Cache
from gpurepair.errors import ExitCode, TimeLimitError
from gpurepair.options import Options, Source

TEMPLATES = """template <class T, int N> __global__ void mirror(T* p) {
  p[threadIdx.x] = N % 2 ? max(p[31 - threadIdx.x], T(N)) : p[31 - threadIdx.x] + N;
}
template <int N> __global__ void spread(int* p) { p[threadIdx.x * N] = 1; }
template <class T, int N> void both(void* p) { mirror<T, N><<<1, 32>>>((T*)p); spread<N><<<1, 32>>>((int*)p); }
void run(void* p) { both<float, 2>(p); both<int, 4>(p); both<short, 6>(p); }
"""


@pytest.fixture
def checked(monkeypatch):
    names, verify = [], diagnose.verify_kernel
    monkeypatch.setattr(diagnose, "verify_kernel", lambda *words: names.append(words[0].name) or verify(*words))
    return names


def verify(text, options=None, **schedule):
    return pipeline.verify_source(
        Source("k.cu", text.encode(), "cuda"), options or Options(), pipeline.Schedule(**schedule)
    )


def test_instantiations_that_differ_only_in_data_are_checked_once_and_keep_their_names(checked):
    mirrors = [kernel for kernel in verify(TEMPLATES).kernels if kernel.name.startswith("mirror")]
    assert [name for name in checked if name.startswith("mirror")] == ["mirror<float, 2>", "mirror<short, 6>"]
    assert [(each.verdict, each.defects[0].locations[0].function) for each in mirrors] == [
        ("defective", each.name) for each in mirrors
    ]


def test_templates_take_turns_and_results_come_one_by_one():
    seen = []
    verify(TEMPLATES, on_result=lambda result, total: seen.append((result.name[:6], total)))
    assert seen == [("mirror", 6), ("spread", 6)] * 3


def test_several_processes_give_the_results_of_one():
    assert verify(TEMPLATES, jobs=lambda: 2).kernels == verify(TEMPLATES).kernels


def test_instantiations_that_reach_no_verdict_share_one_time_limit(monkeypatch):
    def hopeless(*_):
        raise TimeLimitError("timed out")

    monkeypatch.setattr(diagnose, "verify_kernel", hopeless)
    clock = itertools.count(step=30)
    monkeypatch.setattr(scheduling, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    spreads = [each for each in verify(TEMPLATES, Options(timeout=100)).kernels if each.name.startswith("spread")]
    assert [each.reason.startswith("not checked") for each in spreads] == [False, False, True]
    assert {each.exit_code for each in spreads} == {ExitCode.TIMEOUT}


def test_after_an_edit_only_the_kernels_that_it_changes_are_checked(checked, tmp_path):
    text = """__global__ void one(int* p) { p[threadIdx.x] = 1; }
    __global__ void two(int* p) { extern __shared__ int s[]; s[threadIdx.x] = 2; p[threadIdx.x] = s[threadIdx.x]; }
    void run(int* p) { one<<<1, 32>>>(p); two<<<1, 32, 128>>>(p); }"""

    def checked_for(text, options=None):
        checked.clear()
        verify(text, options, store=Cache(tmp_path))
        return list(checked)

    assert checked_for(text) == ["one", "two"]
    assert checked_for(text + "// no change") == []
    assert checked_for(text.replace("= 1;", "= 3;")) == ["one"]
    assert checked_for(text.replace("128", "124")) == ["two"]
    assert checked_for(text, Options(check=replace(Options().check, strict_overflow=True))) == ["one", "two"]
