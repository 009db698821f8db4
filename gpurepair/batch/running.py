"""Feeds files to an executor, a few at a time, and yields their outcomes as they finish."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from dataclasses import replace
from typing import Unpack

from gpurepair.api.keywords import Keywords, PathLike, options_from_keywords, source_from
from gpurepair.batch import isolation
from gpurepair.batch.cache import Cache, Key, Keys
from gpurepair.batch.inputs import Input, find_inputs
from gpurepair.batch.tasks import Limits, Outcome, Task
from gpurepair.errors import ExitCode, GpurepairError, UsageError
from gpurepair.options import Options, Source

MAX_PENDING = 256
"""Files that a caller's executor holds at once, which bounds the memory of a batch of any length."""


def check_many(
    files: PathLike | Iterable[PathLike | Source],
    *,
    repair: bool = False,
    executor: Executor | None = None,
    jobs: int | None = None,
    cache_dir: PathLike | None = None,
    file_timeout: float = Limits.seconds,
    memory_limit: int = Limits.memory_mb,
    **keywords: Unpack[Keywords],
) -> Iterator[Outcome]:
    """Verify, or repair, files, folders, compilation databases and sources in memory. Yields each outcome when ready.

    A file that fails in any way gives an outcome with an `error`, and the rest go on. Nothing is written but the
    cache, if `cache_dir` is given. The other keywords are those of `verify`.
    """
    options_from_keywords(**keywords)
    limits = Limits(file_timeout, memory_limit)

    def options_for(each: Input) -> Options:
        own = keywords.copy()
        own["options"] = keywords.get("options") or Options(compile=each.compile)
        return for_many_files(options_from_keywords(**own))

    def tasks() -> Iterator[Task | Outcome]:
        for file in [files] if isinstance(files, str | os.PathLike) else files:
            if isinstance(file, Source):
                yield Task(file, options_for(Input(file.path)), repair, limits, os.getcwd())
            else:
                for each in find_inputs([os.fspath(file)], lambda _: False):
                    yield task_for(each, options_for(each), repair, limits)

    return run_tasks(tasks(), executor, jobs, None if cache_dir is None else Cache(cache_dir))


def for_many_files(options: Options) -> Options:
    return replace(options, launch=replace(options.launch, for_many_files=True))


def task_for(each: Input, options: Options, repairing: bool, limits: Limits) -> Task | Outcome:
    """The outcome already, for a file that cannot be read."""
    try:
        if os.path.exists(each.path) and not os.path.isfile(each.path):
            raise UsageError(f"{each.path}: not a plain file")
        return Task(source_from(each.path, language=each.language), options, repairing, limits, os.getcwd())
    except GpurepairError as error:
        return Outcome(each.path, error=str(error), error_code=error.exit_code)


def run_tasks(
    tasks: Iterable[Task | Outcome], executor: Executor | None, jobs: int | None, cache: Cache | None
) -> Generator[Outcome]:
    keys = Keys()
    pending: dict[Future[Outcome], tuple[Task, Key]] = {}

    def finished() -> Iterator[Outcome]:
        done = wait(pending, return_when=FIRST_COMPLETED).done
        for future in [future for future in pending if future in done]:
            task, key = pending.pop(future)
            outcome = replace(_outcome_of(future, task), key=key.digest)
            if cache and keys.of(task) == key:  # No header changed while it was being checked.
                cache.store(key, outcome)
            yield outcome

    with _submitting(executor, jobs) as (submit, most):
        try:
            for task in tasks:
                if isinstance(task, Outcome):
                    yield task
                    continue
                key = keys.of(task)
                if cache and (outcome := cache.load(key)):
                    yield replace(outcome, cached=True)
                    continue
                pending[submit(task)] = task, key
                if len(pending) >= most:
                    yield from finished()
            while pending:
                yield from finished()
        finally:
            for future in pending:
                future.cancel()


@contextlib.contextmanager
def _submitting(executor: Executor | None, jobs: int | None) -> Iterator[tuple[Callable[[Task], Future[Outcome]], int]]:
    """A way to start a task, and how many may be pending."""
    if executor is None:
        jobs = jobs or _usable_cores()
        workers = isolation.Workers()
        with ThreadPoolExecutor(jobs) as threads:
            try:
                yield (lambda task: threads.submit(workers.check, task)), 2 * jobs
            finally:
                workers.stop()
        return
    try:
        yield (lambda task: executor.submit(isolation.check_isolated, task)), 2 * jobs if jobs else MAX_PENDING
    except BrokenExecutor as error:
        raise GpurepairError(f"the executor takes no more work: {error}") from error
    finally:
        isolation.SHARED.close_idle()


def _outcome_of(future: Future[Outcome], task: Task) -> Outcome:
    try:
        return future.result()
    except (Exception, CancelledError) as error:
        message = f"{task.source.path}: the executor lost it: {type(error).__name__}: {error}"
        return Outcome(task.source.path, error=message, error_code=ExitCode.BOOGIE_INTERNAL_ERROR)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
