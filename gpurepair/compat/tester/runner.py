"""Runs tests in worker processes, each of which imports the tool once."""

from __future__ import annotations

import contextlib
import io
import multiprocessing
import os
import signal
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait

from gpurepair.api.parallel import on_parents_death
from gpurepair.compat.tester.cases import Case
from gpurepair.compat.tester.outcomes import Outcome, judge

__all__ = ["Settings", "run_case", "run_cases"]


@dataclass(frozen=True)
class Settings:
    main: Callable[[list[str]], int]
    """The command line's entry point."""
    command: str = "repair"
    """For the tests that name none."""
    flags: tuple[str, ...] = ()
    use_expressions: bool = True
    program: str | None = None
    """Another program, to run in place of `main`."""


def run_case(case: Case, settings: Settings) -> Outcome:
    """Changes the process's folder and streams while it runs."""
    if case.fault:
        return Outcome(case.name, case.expected.name, "BAD_TEST", reason=case.fault)
    started = time.monotonic()
    with contextlib.chdir(case.path.parent), tempfile.TemporaryDirectory(prefix="gpurepair-test-") as scratch:
        words = [*case.flags, *settings.flags, *([] if case.path.suffix == ".misc" else [case.path.name])]
        if settings.program:
            done = subprocess.run([settings.program, *words], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
            exit_code, output = done.returncode, done.stdout
        else:
            exit_code, output = _call(
                settings.main, [case.command or settings.command, f"--output-dir={scratch}", "--as-gpuverify", *words]
            )
    return judge(case, exit_code, output.decode(errors="replace"), time.monotonic() - started, settings.use_expressions)


def _call(main: Callable[[list[str]], int], argv: list[str]) -> tuple[int, bytes]:
    buffer = io.BytesIO()
    stream = io.TextIOWrapper(buffer, encoding="utf-8", errors="backslashreplace", write_through=True)
    with contextlib.redirect_stdout(stream), contextlib.redirect_stderr(stream):
        return main(argv), buffer.getvalue()


def run_cases(cases: Sequence[Case], settings: Settings, jobs: int) -> Generator[Outcome, None, None]:
    """In the order in which they finish. A test that kills its worker fails alone."""
    waiting = deque(range(len(cases)))
    busy: dict[Connection, _Worker] = {}

    def hand_out(worker: _Worker | None) -> None:
        if waiting:
            worker = worker or _Worker(cases, settings)
            busy[worker.connection] = worker
            worker.start(waiting.popleft())
        elif worker:
            worker.stop()

    try:
        for _ in range(jobs):
            hand_out(None)
        while busy:
            ready = wait(list(busy))
            for worker in [busy[connection] for connection in busy if connection in ready]:
                del busy[worker.connection]
                outcome = worker.finish()
                hand_out(worker if worker.process.is_alive() else None)
                yield outcome
    finally:
        for worker in busy.values():
            worker.process.terminate()
            worker.stop()


class _Worker:
    """A pool would do, but that one dead process breaks it, and that it cannot stop a test that is running."""

    def __init__(self, cases: Sequence[Case], settings: Settings) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, cases, settings))
        self.process.start()
        theirs.close()
        self._cases = cases
        self._current = 0

    def start(self, number: int) -> None:
        self._current = number
        self.connection.send(number)

    def finish(self) -> Outcome:
        try:
            outcome: Outcome = self.connection.recv()
            return outcome
        except (EOFError, ConnectionError):
            self.stop()
            case, reason = self._cases[self._current], f"the process died with status {self.process.exitcode}"
            return Outcome(case.name, case.expected.name, "CRASH", reason=reason)

    def stop(self) -> None:
        self.connection.close()
        self.process.join(timeout=2)
        self.process.kill()
        self.process.join()


def _serve(connection: Connection, cases: Sequence[Case], settings: Settings) -> None:
    # As an interrupt, a request to stop also ends the clang that a test is running, and removes its files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    on_parents_death(lambda: os.kill(os.getpid(), signal.SIGTERM))
    with contextlib.suppress(EOFError, ConnectionError, KeyboardInterrupt):
        while True:
            connection.send(run_case(cases[connection.recv()], settings))
