"""Lowers the calls that are left once all that has a body is inlined."""

from __future__ import annotations

import re
from collections.abc import Callable

from gpurepair.errors import TimeLimitError, UnsupportedError
from gpurepair.frontend.llvm import libdevice, memory, primitives, printing
from gpurepair.frontend.llvm.builder import Builder, Values
from gpurepair.frontend.llvm.builtins import BUILTINS
from gpurepair.frontend.llvm.context import Context
from gpurepair.frontend.llvm.folding import bytes_constant
from gpurepair.frontend.llvm.indirect import UNKNOWN_TARGET
from gpurepair.frontend.llvm.intrinsics import PREFIX, Call, barrier, launch_value, lower_intrinsic
from gpurepair.frontend.llvm.limits import REFUSALS, TOO_SLOW
from gpurepair.frontend.llvm.module import source_name, without_casts
from gpurepair.frontend.llvm.nvvm import lower_nvvm
from gpurepair.frontend.llvm.passes import ANNOTATION
from gpurepair.frontend.llvm.syntax import Instruction
from gpurepair.ir.nodes import BOOL, PTR, Address, Barrier, Claim, Const, Operand, Return, Scope, Space, Touch, Var
from gpurepair.ir.operations import MATH_PREFIX

_REFUSED = {
    **REFUSALS,
    **primitives.UNMODELLED,
    **dict.fromkeys(("malloc", "free", "_Znwm", "_Znam", "_ZdlPv", "_ZdaPv"), "allocation on the device"),
}
_NO_FUNCTION = "possible null pointer access: the pointer that is called may be no known function"


def lower_call(context: Context, instruction: Instruction) -> Values:
    if instruction.assembly:
        from gpurepair.frontend.llvm.ptx import lower_assembly

        return lower_assembly(Call(context, instruction, "asm"))
    function = context.module.functions.get(without_casts(instruction.callee).text) if instruction.callee else None
    if function is None and instruction.callee and not instruction.callee.text.startswith(("%", "@")):
        return _no_function(Call(context, instruction, ""))
    if function is None:
        raise UnsupportedError("a call through a pointer whose targets call through pointers in turn")
    symbol = function.symbol
    if symbol.startswith("llvm."):
        return _lower_llvm(context, instruction, symbol)
    if symbol == TOO_SLOW:
        raise TimeLimitError("the kernel is too large to read in the time allowed; --timeout sets the limit")
    if symbol in _REFUSED:
        raise UnsupportedError(_REFUSED[symbol])
    name = source_name(symbol)
    if function.body is not None:
        kind = "recursion in" if f" {function.name}(" in function.body else "a call that cannot be inlined, of"
        raise UnsupportedError(f"{kind} '{name.partition('.')[0]}'")
    if name.startswith(PREFIX):
        return lower_intrinsic(Call(context, instruction, name.removeprefix(PREFIX)))
    call = Call(context, instruction, name)
    if symbol.startswith(ANNOTATION):
        context.annotations.setdefault(symbol.removeprefix(ANNOTATION), call.text(0))
        return ()
    if rule := _LIBRARY.get(symbol) or _LIBRARY.get(name if name in _ANY_LINKAGE else ""):
        return rule(call)
    if (math := libdevice.MATH_FUNCTIONS.get(symbol)) and call.types and call.types[0].is_float:
        return call.each(MATH_PREFIX + math)
    if symbol.startswith(libdevice.PREFIX):
        values = libdevice.lower_libdevice(Call(context, instruction, symbol.removeprefix(libdevice.PREFIX)))
        if values is not None:
            return values
    if re.fullmatch(r"__f(fma|add|mul)2_r._impl", symbol):
        return call.opaque(symbol)
    if symbol == "cudaGraphSetConditional":  # It writes nothing that a kernel can read.
        return ()
    if re.match(r"(__)?cuda[A-Z]", symbol):
        is_launch = re.search("Launch(?!Completion)|ParameterBuffer|CallConfiguration", symbol)
        raise UnsupportedError(f"{'a kernel launch' if is_launch else f'a call of {symbol}'} from device code")
    if function.never_returns:
        context.build.fail(f"'{name}' is called, and never returns")
        return ()
    return _without_body(call)


def _lower_llvm(context: Context, instruction: Instruction, symbol: str) -> Values:
    family = symbol.split(".")[1]
    if family == "nvvm":
        return lower_nvvm(Call(context, instruction, symbol.removeprefix("llvm.nvvm.")))
    if family not in BUILTINS or (family == "experimental" and ".noalias." not in symbol):
        raise UnsupportedError(f"the intrinsic '{symbol}'")
    return BUILTINS[family](Call(context, instruction, symbol))


def _without_body(call: Call) -> Values:
    """Such a function may be given only the thread's own data, which it may then overwrite."""
    context, build = call.context, call.build
    for pointer in call.args:
        if pointer.type == PTR and not isinstance(pointer, Const):
            _lend(call, pointer)
    context.assumptions[f"'{call.name}', which has no body here, has no barrier and touches no shared data"] = None
    return tuple(build.havoc(type, f"the result of '{call.name}', which has no body") for type in call.types)


def _lend(call: Call, pointer: Operand) -> None:
    context, build = call.context, call.build
    array = context.array_of(pointer)
    if array and array.immutable:
        return
    if array is None or array.space != Space.PRIVATE or context.layouts[array.name].holds_pointer:
        raise UnsupportedError(f"a call of '{call.name}', which has no body here and is given a pointer")
    build.emit(Touch(True, Address(array.name), bytes_constant(array.size or 0), build.position))


def _failed_assertion(call: Call) -> Values:
    call.build.fail(call.text(0))
    return ()


def _no_function(call: Call) -> Values:
    call.build.fail(_NO_FUNCTION)
    return ()


def _unknown_target(call: Call) -> Values:
    build = call.build
    if _is_spelled_out(build, call.args[0]):
        return _no_function(call)
    # Made-up inputs never hold the address of a function, so a run that gets here shows no defect.
    is_function = build.havoc(BOOL, "the function that a pointer from memory or from the host leads to")
    build.emit(Claim("assert", is_function, _NO_FUNCTION, build.position))
    build.end(Return(True, build.position))
    return ()


def _is_spelled_out(build: Builder, pointer: Operand) -> bool:
    """Whether it is a constant, or a choice among constants."""
    choice = build.definitions.get(pointer) if isinstance(pointer, Var) else None
    if choice is None or choice.op != "select":
        return not isinstance(pointer, Var)
    return all(_is_spelled_out(build, arm) for arm in choice.args[1:])


def _copy(call: Call) -> Values:
    memory.copy(call.context, call.args[0], call.args[1], call.args[2], 1)
    return call.args[: len(call.types)]


def _fill(call: Call) -> Values:
    memory.fill(call.context, call.args[0], call.args[1], call.args[2], 1)
    return call.args[: len(call.types)]


def _grid_barrier(call: Call) -> Values:
    call.build.emit(Barrier(Scope.GRID, position=call.build.position))
    return ()


def _work_item(call: Call) -> Values:
    """IR from another OpenCL compiler still calls these."""

    def value(name: str) -> Operand:
        return launch_value(call.build, name, call.args[0], call.types[0])

    build, name = call.build, _WORK_ITEMS[call.name]
    if name == "global_size":
        return (build.binary("mul", value("grid_dim"), value("block_dim")),)
    if name == "global":
        first = build.binary("add", build.binary("mul", value("block"), value("block_dim")), value("global_offset"))
        return (build.binary("add", first, value("thread")),)
    return (value(name),)


def _work_group_barrier(call: Call) -> Values:
    barrier(call.build, Scope.BLOCK, call.args[0], None)
    return ()


_WORK_ITEMS = {
    "get_local_id": "thread",
    "get_local_size": "block_dim",
    "get_group_id": "block",
    "get_num_groups": "grid_dim",
    "get_global_offset": "global_offset",
    "get_global_id": "global",
    "get_global_size": "global_size",
}
_ANY_LINKAGE = {"printf", "__assert_fail", "__assertfail"}
_LIBRARY: dict[str, Callable[[Call], Values]] = {
    "printf": printing.printf,
    "vprintf": printing.vprintf,
    "puts": printing.puts,
    **dict.fromkeys(("__assert_fail", "__assertfail"), _failed_assertion),
    UNKNOWN_TARGET: _unknown_target,
    "__cxa_pure_virtual": _no_function,
    primitives.GRID_BARRIER: _grid_barrier,
    **dict.fromkeys(("memcpy", "memmove"), _copy),
    **dict.fromkeys((f"_Z{len(name)}{name}j" for name in _WORK_ITEMS), _work_item),
    "_Z7barrierj": _work_group_barrier,
    "memset": _fill,
    "__translate_sampler_initializer": lambda call: (call.build.resize(call.args[0], PTR),),
}
