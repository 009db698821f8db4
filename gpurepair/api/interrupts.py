"""Keeps Ctrl-C from being lost."""

from __future__ import annotations

import _thread
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_RETRY_S = 0.02


@contextmanager
def insistent_interrupts() -> Iterator[None]:
    """Python drops an exception raised in a `__del__`, where z3's bindings spend much time. This raises it again."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    retries: list[threading.Timer] = []

    def retry(unraisable: sys.UnraisableHookArgs) -> None:
        if issubclass(unraisable.exc_type, KeyboardInterrupt):
            retries.append(threading.Timer(_RETRY_S, _thread.interrupt_main))
            retries[-1].start()
        else:
            previous(unraisable)

    previous, sys.unraisablehook = sys.unraisablehook, retry
    try:
        yield
    finally:
        sys.unraisablehook = previous
        for timer in retries:
            timer.cancel()
    if retries:
        raise KeyboardInterrupt
