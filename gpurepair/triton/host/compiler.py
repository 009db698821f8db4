"""Has the user's own Triton compile a kernel as far as TTIR."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import triton
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.runtime.jit import create_function_from_signature

from gpurepair.errors import CompileError
from gpurepair.triton.host.device import CAPABILITY

TARGET = GPUTarget("cuda", 10 * CAPABILITY[0] + CAPABILITY[1], 32)
LIBRARY = os.path.join(os.path.dirname(triton.__file__), "")
ATOMICS_WAIT = tuple(map(int, triton.__version__.split(".")[:2])) >= (3, 9)

Path = tuple[Any, ...]
"""A parameter's name, and then the place in it, if it is a tuple."""


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, key))
    else:
        yield path, value


def with_leaves(value: Any, new: dict[Path, Any], path: Path = ()) -> Any:
    if isinstance(value, dict):
        return {key: with_leaves(item, new, (*path, key)) for key, item in value.items()}
    if isinstance(value, tuple):
        items = [with_leaves(item, new, (*path, index)) for index, item in enumerate(value)]
        return value._make(items) if hasattr(value, "_make") else tuple(items)
    return new.get(path, value)


class Compiler:
    def __init__(self) -> None:
        self._backend = make_backend(TARGET)
        self._compiled: dict[object, str | Exception] = {}
        self._binders: dict[object, Any] = {}

    def compile(self, kernel: Any, arguments: dict[str, Any]) -> tuple[str, list[Path], int]:
        """The TTIR, the arguments that are its parameters, and the warps in a program."""
        try:
            return self._compile(kernel, arguments)
        except Exception as error:
            cause: BaseException = error
            while cause.__cause__ is not None:
                cause = cause.__cause__
            message = getattr(cause, "error_message", None) or f"{type(cause).__name__}: {cause}"
            raise CompileError(f"Triton {triton.__version__} does not compile it: {message}") from None

    def _compile(self, kernel: Any, arguments: dict[str, Any]) -> tuple[str, list[Path], int]:
        backend, keywords = self._backend, {"debug": bool(kernel.debug), **arguments, "sanitize_overflow": False}
        if kernel.fn not in self._binders:
            self._binders[kernel.fn] = create_function_from_signature(kernel.signature, kernel.params, backend)
        bound, specialisation, rest = self._binders[kernel.fn](**keywords)
        # What Triton notes of divisibility changes no result, and is left out.
        options, signature, constants, _ = kernel._pack_args(backend, keywords, bound, specialisation, rest)
        key = kernel.fn, repr(signature), repr(constants), options.debug
        if key not in self._compiled:
            try:
                self._compiled[key] = self._ttir(ASTSource(kernel, signature, constants), options)
            except Exception as error:
                self._compiled[key] = error
        if isinstance(text := self._compiled[key], Exception):
            raise text
        return text, [path for path, type_ in leaves(signature) if type_ != "constexpr"], options.num_warps

    def _ttir(self, source: Any, options: Any) -> str:
        backend, context, stages = self._backend, ir.context(), dict[str, Any]()
        ir.load_dialects(context)
        backend.load_dialects(context)
        backend.add_stages(stages, options, source.language)
        functions = backend.get_codegen_implementation(options)
        module = source.make_ir(TARGET, options, functions, backend.get_module_map(), context)
        return str(stages["ttir"](module, {}))
