"""Feeds files to an executor, a few at a time, and yields their outcomes as they finish."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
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
from typing import TypeVar

from gpurepair.batch import isolation
from gpurepair.batch.cache import Cache, Key, Keys, is_reusable
from gpurepair.batch.tasks import Outcome, Task
from gpurepair.errors import ExitCode, GpurepairError

MAX_PENDING = 256
"""Files that a caller's executor holds at once, which bounds the memory of a batch of any length."""

_Tag = TypeVar("_Tag")


class Runner:
    """As a context manager, it ends its processes on leaving."""

    def __init__(self, executor: Executor | None, jobs: int | None, cache: Cache | None) -> None:
        self._cache, self._keys = cache, Keys()
        self._workers: isolation.Workers | None = None
        if executor is None:
            executor = ThreadPoolExecutor(jobs := jobs or _usable_cores())
            self._workers = isolation.Workers(jobs)
        self._executor, self._most = executor, 2 * jobs if jobs else MAX_PENDING

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        if self._workers:
            self._workers.stop()
            self._executor.shutdown()
        else:
            isolation.SHARED.close_idle()

    def run(self, tasks: Iterable[tuple[_Tag, Task | Outcome]]) -> Iterator[tuple[_Tag, Outcome]]:
        """Each outcome comes with the tag of its task."""
        pending: dict[Future[Outcome], tuple[_Tag, Task, Key]] = {}

        def finished() -> Iterator[tuple[_Tag, Outcome]]:
            done = wait(pending, return_when=FIRST_COMPLETED).done
            for future in [future for future in pending if future in done]:
                tag, task, key = pending.pop(future)
                yield tag, self._remembered(replace(_outcome_of(future, task), build=task.build), task, key)

        try:
            for tag, task in tasks:
                if isinstance(task, Outcome):
                    yield tag, task
                    continue
                key = self._keys.of(task)
                if self._cache and (outcome := self._cache.load(key)):
                    yield tag, replace(outcome, cached=True, build=task.build)
                    continue
                pending[self._submit(task)] = tag, task, key
                if len(pending) >= self._most:
                    yield from finished()
            while pending:
                yield from finished()
        finally:
            for future in pending:
                future.cancel()

    def _submit(self, task: Task) -> Future[Outcome]:
        task = replace(task, cache_dir=os.path.abspath(self._cache.folder) if self._cache else None)
        try:
            return self._executor.submit(self._workers.check if self._workers else isolation.check_isolated, task)
        except BrokenExecutor as error:
            raise GpurepairError(f"the executor takes no more work: {error}") from error

    def _remembered(self, outcome: Outcome, task: Task, key: Key) -> Outcome:
        """Only an outcome that may be used again gets its key, which both the cache and --resume go by."""
        if not is_reusable(outcome, key) or self._keys.of(task) != key:  # A header may have changed meanwhile.
            return outcome
        outcome = replace(outcome, key=key.digest)
        if self._cache:
            self._cache.store(outcome)
        return outcome


def _outcome_of(future: Future[Outcome], task: Task) -> Outcome:
    try:
        return future.result()
    except (Exception, CancelledError) as error:
        message = f"{task.source.path}: the executor lost it: {type(error).__name__}: {error}"
        return Outcome(task.source.path, error=message, error_code=ExitCode.BOOGIE_INTERNAL_ERROR)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
