"""Checks each file in another process, so that a hang, a crash or a lack of memory costs that file alone.

The processes are started here and not by the executor, which may then be of any kind: threads, processes or a cluster.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import selectors
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import replace

from gpurepair.batch.tasks import Outcome, Task
from gpurepair.errors import ExitCode

_START = "import sys; sys.path += sys.argv[2:]; from gpurepair.batch.worker import serve; serve(sys.argv[1])"
_PACKAGE_HOME = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))


class _Worker:
    def __init__(self) -> None:
        self._scratch = tempfile.mkdtemp(prefix="gpurepair-")
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, self._scratch, _PACKAGE_HOME],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "TMPDIR": self._scratch, "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,
        )
        self._killed, self._writing = threading.Lock(), threading.Lock()
        self._jobs = 1

    def allow(self, jobs: int) -> None:
        """Tells it how many kernels it may check at once."""
        if jobs != self._jobs:
            self._jobs = jobs
            with contextlib.suppress(OSError):  # `check` reports that it has died.
                self._send(jobs)

    def _send(self, message: Task | int) -> None:
        assert self._process.stdin is not None
        with self._writing:
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def check(self, task: Task) -> tuple[Outcome, bool]:
        """The outcome, and whether the worker should be replaced."""
        answers, path = self._process.stdout, task.source.path
        assert answers is not None
        try:
            self._send(task)
            with selectors.DefaultSelector() as selector:
                selector.register(answers, selectors.EVENT_READ)
                if selector.select(task.limits.seconds or None):
                    answer: tuple[Outcome, bool] = pickle.load(answers)
                    return answer
        except (OSError, EOFError, pickle.UnpicklingError):
            self.kill()
            message = f"{path}: the process that checked it {self._fate()}; it may have passed --memory-limit"
            return Outcome(path, error=message, error_code=ExitCode.BOOGIE_INTERNAL_ERROR), True
        message = f"{path}: timed out after {task.limits.seconds:g} s; --file-timeout sets the limit"
        return Outcome(path, error=message, error_code=ExitCode.TIMEOUT), True

    def _fate(self) -> str:
        code = self._process.wait()
        return f"was ended by a signal ({signal.strsignal(-code)})" if code < 0 else f"exited with {code}"

    def kill(self) -> None:
        if self._killed.acquire(blocking=False):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def close(self) -> None:
        self.kill()
        with contextlib.suppress(OSError), self._process:
            pass  # which closes the pipes


class Workers:
    """As many as there are threads that call `check` at once. Those that are busy share out the `jobs` among them."""

    def __init__(self, jobs: int = 1) -> None:
        self._jobs = jobs
        self.forget()

    def forget(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._stopped = False

    def check(self, task: Task) -> Outcome:
        started = time.monotonic()
        with self._lock:
            if self._stopped:
                return Outcome(task.source.path, error="interrupted", error_code=ExitCode.CTRL_C)
            while self._idle and not self._idle[-1].alive:
                self._idle.pop().close()
            worker = self._idle.pop() if self._idle else _Worker()
            self._busy.add(worker)
            self._share_jobs()
        worn = True
        try:
            outcome, worn = worker.check(task)
        finally:
            with self._lock:
                self._busy.remove(worker)
                self._share_jobs()
                if worn or self._stopped:
                    worker.close()
                else:
                    self._idle.append(worker)
        return replace(outcome, seconds=time.monotonic() - started)

    def _share_jobs(self) -> None:
        for place, worker in enumerate(self._busy):
            worker.allow(max((self._jobs + place) // len(self._busy), 1))

    def close_idle(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            for worker in self._busy:
                worker.kill()
        self.close_idle()


SHARED = Workers()
"""For a caller's executor, which sends a function and its argument and no pool. They end when their process does."""
os.register_at_fork(after_in_child=SHARED.forget)


def check_isolated(task: Task) -> Outcome:
    return SHARED.check(task)
