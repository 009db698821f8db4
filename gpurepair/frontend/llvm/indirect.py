"""Turns each call through a pointer into a choice among the functions that it could reach."""

from __future__ import annotations

import re

from gpurepair.frontend.llvm.module import Function, Module
from gpurepair.frontend.llvm.syntax import NAME, Instruction

UNKNOWN_TARGET = "gpurepair.unknown_target"
"""Is given the pointer when that is none of them."""

_CALL = re.compile(rf'\n(  (?:%{NAME} = )?(?:tail )?call [^@"\n]*? )(%{NAME}|null|undef|poison)\((.*)')
_DIRECT_CALL = re.compile(rf'\n  (?:%{NAME} = )?(?:tail )?call [^@"\n]*? (@{NAME})\(')
_MENTION = re.compile(rf"@{NAME}(?![-\w.$(])")
_DISPATCH = "@gpurepair.dispatch."


def split_indirect_calls(module: Module) -> str | None:
    """The new text of the module, or None if inlining it again would change nothing."""
    dispatchers: list[str] = []

    def redirect(match: re.Match[str]) -> str:
        call, _ = module.instruction(match[0])
        name = f"{_DISPATCH}{len(module.text)}.{len(dispatchers)}"
        dispatchers.append(_dispatcher(name, call, _targets(module, call)))
        result = f"{call.result} = " if call.result else ""
        arguments = f", {match[3]}" if call.operands else match[3]
        return f"\n  {result}call {call.type.text} {name}(ptr {match[2]}{_without_byval(arguments)}"

    text = _CALL.sub(redirect, module.text)
    if dispatchers:
        declaration = [] if f"@{UNKNOWN_TARGET}" in module.functions else [f"declare void @{UNKNOWN_TARGET}(ptr)"]
        return "\n".join([text, *dispatchers, *declaration, ""])
    # A pointer that turned out to be a constant has left a direct call.
    called = (module.functions.get(name) for name in set(_DIRECT_CALL.findall(text)))
    return text if any(function and function.body and not _calls_itself(function) for function in called) else None


def _without_byval(arguments: str) -> str:
    return re.sub(r" byval\([^()]*\)", "", arguments)


def _calls_itself(function: Function) -> bool:
    return f" {function.name}(" in (function.body or "")


def _targets(module: Module, call: Instruction) -> list[Function]:
    """The functions of the call's type whose address is taken."""
    code = [function.body or "" for function in module.functions.values()]
    code += [line for name, line in module.global_lines.items() if not name.startswith("@llvm.")]
    taken = {name for text in code for name in _MENTION.findall(text)}
    signature = [call.type.text, *(operand.type.text for operand in call.operands)]
    return [
        function
        for name, function in module.functions.items()
        if name in taken and signature == [function.result.text, *(value.type.text for value in function.parameters)]
    ]


def _dispatcher(name: str, call: Instruction, targets: list[Function]) -> str:
    result = call.type.text
    plain = [f"{value.type.text} %a{index}" for index, value in enumerate(call.operands)]
    passed = [
        f"{value.type.text} byval({value.byval.text}) %a{index}" if value.byval else plain[index]
        for index, value in enumerate(call.operands)
    ]
    lines = [f"define internal {result} {name}({', '.join(['ptr %target', *plain])}) {{", "try0:"]
    for index, target in enumerate(targets):
        value = "" if result == "void" else f"%result{index}"
        lines += [
            f"  %is{index} = icmp eq ptr %target, {target.name}",
            f"  br i1 %is{index}, label %call{index}, label %try{index + 1}",
            f"call{index}:",
            f"  {value and value + ' = '}call {result} {target.name}({', '.join(passed)})",
            f"  ret {result} {value}",
            f"try{index + 1}:",
        ]
    return "\n".join([*lines, f"  call void @{UNKNOWN_TARGET}(ptr %target)", "  unreachable", "}"])
