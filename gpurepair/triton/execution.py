"""Runs a script in a child process, under limits on its time and memory, and collects the launches that it made."""

from __future__ import annotations

import os
import pickle
import resource
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from gpurepair.errors import UsageError
from gpurepair.options import Options, Source
from gpurepair.triton.caught import Caught, Execution

_START = "import sys; sys.path.append(sys.argv[2]); from gpurepair.triton.execution import serve; serve(sys.argv[1])"
_PACKAGE_HOME = str(Path(__file__).parents[2])
_ENVIRONMENT = {"TRITON_INTERPRET": "0", "TRITON_DISABLE_LINE_INFO": "0", "OMP_NUM_THREADS": "1", "MPLBACKEND": "Agg"}


def require_packages() -> None:
    if missing := [name for name in ("triton", "torch") if find_spec(name) is None]:
        raise UsageError(
            f"checking Triton kernels needs {' and '.join(missing)}: run `pip install {' '.join(missing)}`, or install "
            "gpurepair with its `triton` extra. PyTorch's CPU build will do"
        )


def execute(source: Source, options: Options) -> Execution:
    """The script gets as long as one kernel does."""
    require_packages()
    with tempfile.TemporaryDirectory(prefix="gpurepair-") as scratch:
        Path(scratch, "task").write_bytes(pickle.dumps((source, options.compile.kernel, options.memory_mb)))
        Path(scratch, "launches").touch()
        seconds = options.deadline().remaining
        with open(Path(scratch, "errors"), "wb") as errors:
            child = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, scratch, _PACKAGE_HOME],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=errors,
                env=os.environ | _ENVIRONMENT,
                start_new_session=True,
            )
        try:
            code = child.wait(seconds if seconds < float("inf") else None)
            ending = f"was ended by a signal ({signal.strsignal(-code)})" if code < 0 else f"exited with {code}"
            last_words = Path(scratch, "errors").read_text(errors="replace").strip().rpartition("\n")[2]
            failure = f"{source.path}: the script {ending}" + (f": {last_words}" if last_words else "")
        except subprocess.TimeoutExpired:
            failure = f"{source.path}: the script timed out after {seconds:.0f} s; --timeout sets the limit"
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
        return read_records(Path(scratch, "launches"), failure)


def read_records(path: Path, failure: str) -> Execution:
    """`failure` stands unless the records run to their end."""
    execution = Execution(failure=failure)
    with path.open("rb") as file, suppress(EOFError, pickle.UnpicklingError):
        while True:
            if isinstance(item := pickle.load(file), Caught):
                execution.launches += [item] if item not in execution.launches else []
            elif isinstance(item, dict):
                execution.defined = item
            else:
                execution.failure = item
    return execution


def serve(scratch: str) -> None:
    """In the child."""
    source, only, memory_mb = pickle.loads(Path(scratch, "task").read_bytes())
    from gpurepair.triton.host.script import run

    with suppress(ValueError):  # A lower limit is already in force.
        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (memory_mb << 20 or hard, hard))
    run(source, only, os.path.join(scratch, "launches"))
    os._exit(0)  # PyTorch is slow to shut down, and the script may have left threads running
