"""Running clang: what it reads, what is cached, and how it is stopped."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from gpurepair.deadline import Deadline
from gpurepair.errors import TimeLimitError, UsageError
from gpurepair.frontend.clang import compile_source, flags, process
from gpurepair.options import CompileOptions, Source

SMALL = Source("k.cu", b"__global__ void k(float *a) { a[0] = sqrtf(a[1]); }", "cuda")

# Takes minutes to evaluate.
ENDLESS = Source(
    "k.cu", b"constexpr long f(int n) { return n ? f(n - 1) + f(n - 1) : 1; }\nconstexpr long x = f(60);", "cuda"
)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def started(monkeypatch):
    """The processes that are started."""
    processes = []

    class Recorded(subprocess.Popen):
        def __init__(self, *args, **keywords):
            super().__init__(*args, **keywords)
            processes.append(self)

    monkeypatch.setattr(subprocess, "Popen", Recorded)
    return processes


def compiled(source=SMALL, **options):
    return compile_source(source, CompileOptions(**options), Deadline(120))


def test_no_installed_toolkit_or_library_is_found(tmp_path, monkeypatch):
    (tmp_path / "stdio.h").write_text("#error an installed header was read")
    monkeypatch.setenv("CPATH", str(tmp_path))
    command = [*process.clang_command(CompileOptions()), *flags.cuda_flags("cuda", CompileOptions())]
    outcome = process.run([*command, "-v", "-M", str(flags.HEADERS / "cuda/gpurepair_library.h")], Deadline(60))
    assert outcome.succeeded
    assert "installation" not in outcome.messages
    read = [Path(word) for word in outcome.output.decode().split() if word.startswith("/")]
    assert any(path.name == "vector" for path in read)
    assert all(path.is_relative_to(flags.HEADERS) or path.is_relative_to(process.zig_folder()) for path in read)


def test_a_toolkit_on_the_include_path_is_passed_over(tmp_path):
    (tmp_path / "crt").mkdir()
    (tmp_path / "crt/host_defines.h").touch()
    (tmp_path / "cuda_runtime.h").write_text("#error the toolkit was read")
    source = Source("k.cu", b"#include <cuda_runtime.h>\n" + SMALL.content, "cuda")
    assert compiled(source, include_dirs=(str(tmp_path),)).dependencies == ("k.cu",)


def test_precompiled_names_give_way_to_the_files_own(read):
    program = read("""
    #include <cstdio>
    using namespace std;
    struct array { int half; };
    __device__ int map, half;
    __device__ double atomicAdd(double *cell, double value) { return 0; }
    __global__ void k(array *a) { a->half = map + half + atomicAdd((double *)a, 1.0); }""")
    assert [kernel.name for kernel in program.kernels] == ["k"]
    assert program.notes == ()


def test_the_cache_survives_concurrent_builds_and_damage(cache):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(compiled, [SMALL, SMALL])
    assert "@_Z1kPf" in first.ir
    assert "@_Z1kPf" in second.ir
    (header,) = (cache / "preludes").iterdir()
    header.write_bytes(header.read_bytes()[:1000])
    assert "@_Z1kPf" in compiled().ir
    assert header.stat().st_size > 1000


def test_a_cache_that_cannot_be_written_is_done_without(cache):
    cache.write_text("a file, where the folder should be")
    assert "@_Z1kPf" in compiled().ir


def test_clang_is_killed_when_time_runs_out(started):
    compiled()
    with pytest.raises(TimeLimitError):
        compile_source(ENDLESS, CompileOptions(clang_options=("-fconstexpr-steps=2000000000",)), Deadline(0.5))
    assert started[-1].returncode not in (None, 0)


def test_clang_is_killed_on_an_interrupt(started):
    def interrupt():
        raise KeyboardInterrupt

    options = CompileOptions(clang_options=("-fconstexpr-steps=2000000000",))
    with pytest.raises(KeyboardInterrupt):
        compile_source(ENDLESS, options, Deadline(), interrupt)
    assert started[-1].returncode not in (None, 0)


def test_another_clang_must_exist():
    with pytest.raises(UsageError, match="no such program"):
        compiled(clang="no-such-clang")
