"""The program that checks files for a batch, one after another, so that start-up is paid once.

It reads pickled tasks on stdin, and between them how many kernels it may check at once. It writes outcomes on stdout.
It leads a process group, which holds its compiler and its helpers.
"""

from __future__ import annotations

import contextlib
import gc
import math
import os
import pickle
import queue
import resource
import shutil
import signal
import sys
import threading
import time
from dataclasses import replace
from typing import BinaryIO

from gpurepair.api.bugs import describe_bug
from gpurepair.api.scheduling import Schedule
from gpurepair.batch.cache import Cache
from gpurepair.batch.checking import check_source
from gpurepair.batch.tasks import Outcome, Task
from gpurepair.errors import ExitCode, GpurepairError, NoKernelError

_SHARE_OF_TIME = 0.9
"""The rest is left for the answer to get out before the worker is ended."""
_RETIRE_ABOVE_MB = 600
_RETIRE_AFTER_FILES = 250
"""LLVM and the solver keep a little from every file, so a worker is replaced now and then."""


def serve(scratch: str) -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a native library prints must not get among the answers.
    gc.set_threshold(200_000, 20, 20)
    inbox = _Inbox()
    # Not `sys.stdin`, which a forked helper closes, while this thread holds its lock.
    threading.Thread(target=inbox.listen, args=(os.fdopen(os.dup(0), "rb"), scratch), daemon=True).start()
    for count in range(1, _RETIRE_AFTER_FILES + 1):
        task = inbox.tasks.get()
        outcome = _check(task, Schedule(lambda: inbox.jobs, Cache(task.cache_dir) if task.cache_dir else None))
        codes = [kernel.exit_code for kernel in outcome.result.kernels] if outcome.result else [outcome.error_code]
        worn = count == _RETIRE_AFTER_FILES or _peak_mb() > _RETIRE_ABOVE_MB or ExitCode.BOOGIE_INTERNAL_ERROR in codes
        pickle.dump((outcome, worn), answers)
        answers.flush()
        gc.collect(1)


class _Inbox:
    def __init__(self) -> None:
        self.tasks: queue.SimpleQueue[Task] = queue.SimpleQueue()
        self.jobs = 1

    def listen(self, requests: BinaryIO, scratch: str) -> None:
        """The input ends when the batch has died, and nothing may outlive it."""
        try:
            with contextlib.suppress(EOFError):
                while True:
                    if isinstance(message := pickle.load(requests), int):
                        self.jobs = message
                    else:
                        self.tasks.put(message)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
            os.killpg(0, signal.SIGKILL)


def _check(task: Task, schedule: Schedule) -> Outcome:
    path = task.source.path
    with contextlib.suppress(OSError):  # A machine of a cluster may lack it; a file with no headers does not need it.
        os.chdir(task.folder)
    try:
        _limit_memory(task.limits.memory_mb)
        return _check_in_time(task, schedule)
    except NoKernelError:
        return Outcome(path)
    except GpurepairError as error:
        message = str(error) if path in str(error) else f"{path}: {error}"
        return Outcome(path, error=message, error_code=error.exit_code)
    except MemoryError:
        message = f"{path}: checking it took over {task.limits.memory_mb} MB; --memory-limit sets the limit"
    except Exception as error:
        message = f"{path}: {describe_bug(error)}"
    finally:
        _limit_memory(0)
    return Outcome(path, error=message, error_code=ExitCode.BOOGIE_INTERNAL_ERROR)


def _check_in_time(task: Task, schedule: Schedule) -> Outcome:
    end = time.monotonic() + (task.limits.seconds or math.inf) * _SHARE_OF_TIME
    options = replace(task.options, file_end=end, memory_mb=task.limits.memory_mb)
    outcome = check_source(task.source, options, task.repairing, schedule)
    result = outcome.result and replace(outcome.result, options=replace(outcome.result.options, file_end=math.inf))
    return replace(outcome, result=result, ran_out=time.monotonic() >= end)


def _limit_memory(megabytes: int) -> None:
    """Of data, and not of address space, most of which is the code of LLVM and the solver."""
    hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
    wanted = min(megabytes << 20, sys.maxsize)
    fits = wanted > 0 and (hard == resource.RLIM_INFINITY or wanted < hard)
    resource.setrlimit(resource.RLIMIT_DATA, (wanted if fits else hard, hard))


def _peak_mb() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)
