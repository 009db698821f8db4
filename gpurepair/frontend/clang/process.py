"""Running clang so that it never outlives the call."""

from __future__ import annotations

import math
import os
import subprocess
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from gpurepair.deadline import Deadline

# Each would bring in headers or flags of whatever toolchain the machine has.
_IGNORED_VARIABLES = frozenset({"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS"})


class Outcome(NamedTuple):
    succeeded: bool
    output: bytes
    messages: str


def run(command: Sequence[str], deadline: Deadline, meanwhile: Callable[[], object] | None = None) -> Outcome:
    """`meanwhile` is called once the program has started."""
    deadline.check()
    environment = {name: value for name, value in os.environ.items() if name not in _IGNORED_VARIABLES}
    environment["SOURCE_DATE_EPOCH"] = "0"  # __TIME__ is then the same in every run.
    environment.pop("PWD", None)  # Clang would spell absolute paths through the links in it.
    pipe = subprocess.PIPE
    # Only the main thread gets an interrupt, which inside Popen would lose the process that had just been started.
    with ThreadPoolExecutor(1) as starter:
        started = starter.submit(
            subprocess.Popen, command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, env=environment
        )
        try:
            if meanwhile:
                meanwhile()
            output, messages = _wait(started.result(), deadline)
        finally:
            with started.result() as process:
                process.kill()
    return Outcome(process.returncode == 0, output, messages.decode(errors="replace"))


def _wait(process: subprocess.Popen[bytes], deadline: Deadline) -> tuple[bytes, bytes]:
    while True:
        try:
            return process.communicate(timeout=None if math.isinf(deadline.remaining) else deadline.remaining)
        except subprocess.TimeoutExpired:
            deadline.check()
