"""Work shared out among forked processes, none of which outlives the caller."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar, cast

_Answer = TypeVar("_Answer")
_POLL_SECONDS = 0.5


def answers(
    work: Callable[[int], _Answer], take: Callable[[], int | None], jobs: Callable[[], int]
) -> Generator[tuple[int, _Answer | None]]:
    """Does `work` on each number that `take` gives, and yields each answer as it comes: None if its process died.

    `take` gives None while it has nothing. `jobs` is how many may run at once, which may change. One runs in this
    process. An executor would not do: one death fails all its calls, and it cannot stop those that are running.
    """
    helpers: dict[Connection, BaseProcess] = {}
    busy: dict[Connection, int] = {}
    try:
        while True:
            while len(busy) < (most := jobs()) and (number := take()) is not None:
                if most == 1:
                    yield number, work(number)
                    continue
                pipe = next((each for each in helpers if each not in busy), None) or _fork(work, helpers)
                pipe.send(number)
                busy[pipe] = number
            if not busy:
                return
            for pipe in cast(list[Connection], wait(busy, _POLL_SECONDS)):
                try:
                    answer = pipe.recv()
                except (EOFError, ConnectionError):
                    answer = None
                    helpers.pop(pipe).join()
                    pipe.close()
                yield busy.pop(pipe), answer
    finally:
        for pipe, process in helpers.items():
            process.kill()
            process.join()
            pipe.close()


def _fork(work: Callable[[int], object], helpers: dict[Connection, BaseProcess]) -> Connection:
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    with theirs:
        process = context.Process(target=_serve, args=(work, theirs))
        process.start()
        helpers[ours] = process
    return ours


def _serve(work: Callable[[int], object], pipe: Connection[Any, Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    on_parents_death(lambda: os._exit(1))
    while True:
        pipe.send(work(pipe.recv()))


def on_parents_death(action: Callable[[], object]) -> None:
    """For a process of `multiprocessing`. A parent that is killed has no chance to end its children."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            action()

    threading.Thread(target=watch, daemon=True).start()
