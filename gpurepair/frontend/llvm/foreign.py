"""Checks IR that we did not compile. LLVM ends the process over some mistakes, so it does this in one of its own."""

from __future__ import annotations

import math
import subprocess
import sys

from gpurepair.deadline import Deadline
from gpurepair.errors import CompileError, TimeLimitError

_PROGRAM = """
import sys
import llvmlite.binding as llvm
try:
    module = llvm.parse_assembly(sys.stdin.buffer.read().decode())
    module.verify()
except RuntimeError as error:
    sys.exit(str(error))
sys.stdout.buffer.write(str(module).encode())
"""


def normalise(text: str, path: str, deadline: Deadline) -> str:
    """IR of any age and layout, as today's LLVM prints it."""
    if "\0" in text:
        raise CompileError(f"{path}: not LLVM IR in text form")
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-c", _PROGRAM],
            input=text.removeprefix("\ufeff").encode(errors="replace"),
            capture_output=True,
            timeout=None if math.isinf(deadline.remaining) else deadline.remaining,
        )
    except subprocess.TimeoutExpired:
        raise TimeLimitError(f"{path}: timed out while reading the IR; --timeout sets the limit") from None
    if done.returncode:
        raise rejection(done.stderr.decode(errors="replace"), path)
    return done.stdout.decode()


def rejection(message: str, path: str) -> CompileError:
    detail = message.removeprefix("LLVM IR parsing error").strip() or "LLVM cannot read this IR"
    return CompileError(detail.replace("<string>", path, 1) if detail.startswith("<string>") else f"{path}: {detail}")
