"""The process that runs a user's script. It writes each launch to a file at once, so that a crash loses none."""

from __future__ import annotations

import linecache
import os
import pickle
import sys
import traceback
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from importlib.util import decode_source
from types import CodeType, ModuleType
from typing import Any
from unittest import mock

import torch
from triton.runtime import JITFunction

from gpurepair.ir.nodes import Position
from gpurepair.options import Source
from gpurepair.triton.host.catching import catching, position_of


def run(source: Source, only: str | None, record: str) -> None:
    """The records are each launch, then the script's kernels, then why it failed or None."""
    with open(record, "ab", buffering=0) as file:

        def write(item: object) -> None:
            file.write(pickle.dumps(item))

        module, failure = ModuleType("__main__"), None
        torch.manual_seed(0)  # so that random indices, and with them the report, are the same in each run
        try:
            with catching(write, only):
                _execute(source, module)
        except BaseException as error:
            if not (isinstance(error, SystemExit) and not error.code):
                failure = _describe(error, source.path)
        write(dict(_kernels_in(module, source.path)))
        write(failure)


def _execute(source: Source, module: ModuleType) -> None:
    """The source's bytes are what runs, and so are those of the modules that a repair has edited."""
    edited = {os.path.abspath(path): content for path, content in source.headers.items()}
    get_code = SourceFileLoader.get_code

    def code_of(path: str, content: bytes) -> CodeType:
        code = compile(content, path, "exec", dont_inherit=True)
        lines = [f"{line}\n" for line in decode_source(content).split("\n")]
        linecache.cache[path] = (len(content), None, lines, path)  # Triton reads a kernel's text from here
        return code

    def load(loader: SourceFileLoader, name: str) -> CodeType | None:
        content = edited.get(os.path.abspath(loader.path))
        return get_code(loader, name) if content is None else code_of(loader.path, content)

    module.__file__ = os.path.abspath(source.path)
    sys.modules["__main__"], sys.argv = module, [source.path]
    sys.path.insert(0, os.path.dirname(module.__file__))
    with mock.patch.object(SourceFileLoader, "get_code", load):
        exec(code_of(source.path, source.content), module.__dict__)


def _kernels_in(module: ModuleType, path: str) -> Iterator[tuple[Position, str]]:
    functions: list[Any] = []
    for value in list(vars(module).values()):
        while type(value).__module__.startswith("triton.runtime") and not isinstance(value, JITFunction):
            value = getattr(value, "fn", None)
        functions += [value] if isinstance(value, JITFunction) else []
    called = {name for each in functions for name in each.fn.__code__.co_names}
    for each in functions:
        if each.__name__ not in called and position_of(each).file == path and "program_id" in each.src:
            yield position_of(each), each.__name__


def _describe(error: BaseException, path: str) -> str:
    if isinstance(error, SyntaxError):
        return f"{error.filename}:{error.lineno}: {type(error).__name__}: {error.msg}"
    lines = [each.lineno for each in traceback.extract_tb(error.__traceback__) if each.filename == path]
    what = "it passed --memory-limit" if isinstance(error, MemoryError) else f"{type(error).__name__}: {error}"
    return f"{path}{f':{lines[-1]}' if lines else ''}: {what.strip().removesuffix(':')}"
