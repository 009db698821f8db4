"""Makes Ctrl-C and SIGTERM end the program promptly, even while it is inside LLVM or the solver."""

from __future__ import annotations

import _thread
import os
import signal
import time
from collections.abc import Callable

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_PATIENCE_S = 1.0


def watch_interrupts(give_up: Callable[[], object]) -> None:
    """Either signal raises `KeyboardInterrupt`, so that files and processes are cleaned up.

    Python runs a handler only between calls into native code. If that takes too long, another thread calls `give_up`.
    """
    handled = False

    def interrupt(*_: object) -> None:
        nonlocal handled
        handled = True
        raise KeyboardInterrupt

    def watch() -> None:
        while os.read(reader, 1)[0] not in _SIGNALS:
            pass
        time.sleep(_PATIENCE_S)
        if not handled:
            give_up()

    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    for number in _SIGNALS:
        signal.signal(number, interrupt)
    os.register_at_fork(after_in_child=_leave_signals_to_the_parent)
    _thread.start_new_thread(watch, ())


def _leave_signals_to_the_parent() -> None:
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
