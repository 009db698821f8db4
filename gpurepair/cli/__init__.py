"""The `gpurepair` command: picks the subcommand, and turns every failure into a message and an exit code."""

from __future__ import annotations

import contextlib
import gc
import os
import signal
import sys
from importlib import import_module

from gpurepair.cli.commands import COMMANDS
from gpurepair.cli.interrupts import Children, watch_interrupts
from gpurepair.errors import ExitCode, GpurepairError

__all__ = ["main", "run_and_exit"]


def run_and_exit() -> None:
    """The program's entry point. It owns the process, so it may take the short cuts that `main` may not."""
    # Start-up makes many objects and little garbage; long runs still collect, less often.
    gc.set_threshold(200_000, 20, 20)
    # NumPy would start a thread for each core, for linear algebra that is never used.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    children = Children()

    def leave(code: int) -> None:
        children.end()
        sys.stderr.flush()
        # Freeing the solver's and LLVM's objects one by one takes longer than many a proof.
        os._exit(code)

    watch_interrupts(give_up=lambda: leave(_fail(ExitCode.CTRL_C, "interrupted", sys.argv)))
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    leave(main(sys.argv[1:]))


def main(argv: list[str]) -> int:
    try:
        code = _dispatch(argv)
        sys.stdout.flush()
        return code
    except GpurepairError as error:
        return _fail(error.exit_code, str(error), argv)
    except KeyboardInterrupt:
        return _fail(ExitCode.CTRL_C, "interrupted", argv)
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except OSError as error:  # A full disk, say, which is no bug of ours.
        message = f"{error.filename or 'cannot write'}: {error.strerror or error}"
        return _fail(ExitCode.COMMAND_LINE_ERROR, message, argv)
    except Exception as error:
        from gpurepair.api.bugs import describe_bug

        if "--debug" in argv:
            sys.excepthook(type(error), error, error.__traceback__)
        return _fail(ExitCode.BOOGIE_INTERNAL_ERROR, f"{describe_bug(error)}; --debug shows more", argv)


def _dispatch(argv: list[str]) -> int:
    command = argv[0] if argv else ""
    try:
        if command not in COMMANDS:
            return int(import_module(f"{__name__}.check").main(argv, None))
        module = import_module(f"{__name__}.{COMMANDS[command][0]}")
        return int(module.main(argv[1:], command) if command in ("verify", "repair") else module.main(argv[1:]))
    except SystemExit as stop:  # argparse, after --help or --version
        return int(stop.code or 0)


def _fail(exit_code: ExitCode, message: str, argv: list[str]) -> int:
    from gpurepair.cli.arguments import print_json
    from gpurepair.report.json import failure_document
    from gpurepair.report.terminal import printable

    is_diagnostic = exit_code == ExitCode.CLANG_ERROR
    print(printable(message if is_diagnostic else f"gpurepair: error: {message}"), file=sys.stderr)
    # The command line may be what failed to parse, so the flag is looked for as it was typed.
    if any(word in ("--js", "--jso", "--json") for word in argv):
        with contextlib.suppress(OSError):
            print_json(failure_document(exit_code, message))
    return exit_code
