"""Counts what each function of a module holds."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from gpurepair.analyses.info.bounds import launch_bounds
from gpurepair.analyses.info.records import COUNTS, FileInfo, FunctionInfo, Remark
from gpurepair.analyses.info.spaces import Targets
from gpurepair.deadline import Deadline
from gpurepair.errors import UsageError
from gpurepair.frontend.clang import compile_source
from gpurepair.frontend.llvm.debug import OPENCL_BODY, DebugInfo, Node
from gpurepair.frontend.llvm.foreign import normalise
from gpurepair.frontend.llvm.module import Function, Module, source_name
from gpurepair.frontend.llvm.passes import allow_inlining
from gpurepair.frontend.llvm.syntax import NAME, Instruction, Value
from gpurepair.frontend.optimiser import optimise
from gpurepair.ir.nodes import NOWHERE, Position
from gpurepair.options import CompileOptions, Source

_SHARED = 3
_DECLARED = re.compile(rf"#dbg_declare\(ptr (?:addrspace\(\d+\) )?(%{NAME}), (!\d+), .*, (!\d+)\)")
_ASSEMBLY = re.compile(r'asm [\w ]*"[^"]*", "[^"]*"')
_GLOBAL = re.compile(rf"@{NAME}")
_POINTER_OPERAND = {"load": 0, "store": 1, "atomicrmw": 0, "cmpxchg": 0}
_MEMORY_INTRINSICS = {"@llvm.memcpy.": 2, "@llvm.memmove.": 2, "@llvm.memset.": 1}
"""With how many of their first arguments are pointers."""
_OTHER_LINKAGES = {"private", "internal", "available_externally", "linkonce", "linkonce_odr", "weak", "weak_odr"}
_LINKAGE = re.compile(rf"define (?:(?:{'|'.join(sorted(_OTHER_LINKAGES))}|dso_local|hidden|protected) )*")
_COMDAT = re.compile(r" comdat(\(\$[^)]*\))?")
_INLINABLE = (
    "-Xclang",
    "-O2",
    "-Xclang",
    "-fno-validate-pch",
    "-Xclang",
    "-fexperimental-assignment-tracking=disabled",
)
_BUILT_IN = re.compile(r"@(llvm\.|(_ZL?\d+)?(__nv_|__gpurepair_))")
"""What a build turns into instructions."""


def profile_source(source: Source, options: CompileOptions, deadline: Deadline) -> FileInfo:
    """LLVM IR is taken as it is. Source is compiled as for a release."""
    if source.language == "il":
        raise UsageError(f"{source.path}: info reads source or LLVM IR, and not the IL")
    notes: tuple[str, ...] = ()
    if source.language == "llvm":
        module = Module(normalise(source.content.decode(errors="replace"), source.path, deadline))
    else:
        # Without this, clang marks every function as `__noinline__` marks some.
        compiled = compile_source(
            source, replace(options, clang_options=(*options.clang_options, *_INLINABLE)), deadline
        )
        module = Module(optimise(_as_whole_program(Module(compiled.ir), options.kernel), options, deadline))
        notes = compiled.notes
    functions = _Profiler(module, is_compiled=source.language != "llvm").profile(options.kernel, deadline)
    if not functions:
        missing = f"no function is named '{options.kernel}'" if options.kernel else "the file defines no GPU function"
        raise UsageError("; ".join([f"{source.path}: {missing}", *notes]))
    return FileInfo(source.path, functions, notes, source.language != "llvm")


def _as_whole_program(module: Module, wanted: str | None) -> str:
    """A function that is inlined wherever it is called then goes, unless it was asked for or there is no kernel."""
    debug, text = DebugInfo(module), module.text
    defined = [function for function in module.functions.values() if function.body is not None]
    has_kernel = any(function.is_kernel for function in defined)
    for function in defined:
        subprogram = debug.node(function.attachment("dbg"))
        is_kept = function.is_kernel or (wanted and _is_named(debug.text(subprogram), function, wanted))
        is_kept = is_kept or (not has_kernel and debug.declared_at(subprogram) is not None)
        if function.symbol.startswith(OPENCL_BODY):
            is_kept, text = False, allow_inlining(text)
        header = _LINKAGE.sub("define " if is_kept else "define internal ", function.header, count=1)
        text = text.replace(function.header, _COMDAT.sub("", header), 1)
    return text


def _is_named(name: str, function: Function, wanted: str) -> bool:
    name = name.replace(" ", "")
    return wanted.replace(" ", "") in (name, name.partition("<")[0], function.symbol, source_name(function.symbol))


class _Profiler:
    def __init__(self, module: Module, is_compiled: bool) -> None:
        self._module, self._debug, self._is_compiled = module, DebugInfo(module), is_compiled
        self._defined = {name: function for name, function in module.functions.items() if function.body is not None}
        self._lines = {
            name: [line for lines in function.blocks.values() for line in lines if not line.startswith("    #")]
            for name, function in self._defined.items()
        }
        self._code = {name: [module.instruction(line)[0] for line in lines] for name, lines in self._lines.items()}
        self._targets = Targets(module, self._code)
        self._callees = {
            name: {step.callee.text for step in code if step.callee and step.callee.text in self._defined}
            for name, code in self._code.items()
        }
        self._counts: dict[str, Counter[str]] = {name: Counter() for name in self._defined}
        self._remarks = {name: tuple(self._remark_on(function)) for name, function in self._defined.items()}

    def profile(self, wanted: str | None, deadline: Deadline) -> tuple[FunctionInfo, ...]:
        """With `wanted`, only the functions of that name and those that they call."""
        chosen = {
            name
            for name, function in self._defined.items()
            if wanted is None or _is_named(self._name(function), function, wanted)
        }
        if wanted:
            chosen |= {callee for name in chosen for callee in self._reached_from(name)}
        infos = []
        for name, function in self._defined.items():
            deadline.check()
            infos += [self._info(function)] if name in chosen else []
        return tuple(infos)

    def _reached_from(self, name: str) -> set[str]:
        reached: set[str] = set()
        pending = [name]
        while pending:
            new = self._callees[pending.pop()] - reached
            reached |= new
            pending += new
        return reached

    def _subprogram(self, function: Function) -> Node:
        return self._debug.node(function.attachment("dbg"))

    def _name(self, function: Function) -> str:
        return self._debug.text(self._subprogram(function)) or function.name

    def _info(self, function: Function) -> FunctionInfo:
        module, subprogram = self._module, self._subprogram(function)
        reached = self._reached_from(function.name)
        family = reached | {function.name}
        named = {name for member in family for name in _GLOBAL.findall(self._defined[member].body or "")}
        variables = [module.variable(name) for name in named if name in module.global_lines]
        shared = [variable for variable in variables if variable.address_space == _SHARED]
        is_external = _OTHER_LINKAGES.isdisjoint(function.words) and not function.is_kernel
        return FunctionInfo(
            self._name(function),
            function.symbol,
            self._place(subprogram, subprogram.get("scopeLine", "0"), "0"),
            function.is_kernel,
            _is_artificial(subprogram),
            self._remarks[function.name],
            properties={"ExternalNotKernel": int(is_external)}
            | launch_bounds(function, module.triple)
            | {count: self._counts[function.name][count] for count in COUNTS},
            totals={count: sum(self._counts[member][count] for member in family) for count in COUNTS},
            shared_bytes=sum(variable.type.size for variable in shared),
            dynamic_shared=any(not variable.type.size for variable in shared)
            or any(parameter.type.address_space == _SHARED for parameter in function.parameters if function.is_kernel),
            recursive=any(member in self._reached_from(member) for member in reached),
        )

    def _place(self, scope: Node, line: str, column: str) -> Position:
        file = self._debug.text(self._debug.node(scope.get("file")), "filename")
        return Position(file, int(line), int(column)) if file else NOWHERE

    def _position(self, reference: str) -> Position:
        if self._is_compiled:
            return self._debug.position(reference) or NOWHERE
        location = self._debug.node(reference)
        return self._place(
            self._debug.node(location.get("scope")), location.get("line", "0"), location.get("column", "0")
        )

    def _remark_on(self, function: Function) -> Iterator[Remark]:
        counts = self._counts[function.name]
        declared = {name: rest for name, *rest in reversed(_DECLARED.findall(function.body or ""))}
        for line in self._lines[function.name]:
            step, location = self._module.instruction(line)
            if step.opcode == "alloca":
                yield self._alloca(step, counts, *declared.get(step.result, ("", "")))
            elif (step.callee or step.assembly) and not (self._is_compiled and _is_built_in(step)):
                yield Remark("call", self._position(location), self._call(step, line, counts))
            if flat := [pointer for pointer in _accessed(step) if pointer.type.address_space == 0]:
                counts["FlatAddrspaceAccesses"] += 1
                what = f"'{step.callee.text[1:]}' call" if step.callee else f"'{step.opcode}' instruction"
                result = f" ('{step.result}')" if step.result else ""
                text = f"{what}{result} accesses memory in flat address space"
                yield Remark("access", self._position(location), text, self._targets.spaces(function.name, flat))

    def _alloca(self, step: Instruction, counts: Counter[str], variable: str, location: str) -> Remark:
        length = step.operands[0].text if step.operands else "1"
        size = step.type.size * int(length) if length.isdigit() else 0
        counts.update(Allocas=1, AllocasStaticSizeSum=size, AllocasDyn=int(not length.isdigit()))
        node = self._debug.node(variable)
        name = self._debug.text(node)
        text = f"alloca ('{step.result}') " + (f"for '{name}'" if name else "without debug info")
        text += f" with static size of {size} bytes" if size else " with dynamic size"
        return Remark("alloca", self._position(location), "artificial " * _is_artificial(node) + text)

    def _call(self, step: Instruction, line: str, counts: Counter[str]) -> str:
        target = step.callee.text if step.callee else ""
        function = self._module.functions.get(target)
        is_indirect, is_invoke = target.startswith("%"), step.opcode == "invoke"
        is_defined = function is not None and function.body is not None and _fits(step, function)
        counts["IndirectCalls" if is_indirect else "DirectCalls"] += 1
        counts.update(Invokes=int(is_invoke), DirectCallsToDefinedFunctions=int(is_defined))
        kind = f"{'indirect' if is_indirect else 'direct'} {'invoke' if is_invoke else 'call'}"
        if step.assembly and (assembly := _ASSEMBLY.search(line)):
            counts["InlineAssemblyCalls"] += 1
            return f"{kind} to inline assembly, callee is '{assembly[0]}'"
        artificial = "artificial " * (function is not None and _is_artificial(self._subprogram(function)))
        name = self._name(function) if function else target
        return f"{kind}{' to defined function' * is_defined}, callee is {artificial}'{name}'"


def _is_built_in(call: Instruction) -> bool:
    return call.callee is None or _BUILT_IN.match(call.callee.text) is not None


def _is_artificial(node: Node) -> bool:
    return "DIFlagArtificial" in node.get("flags", "")


def _fits(call: Instruction, function: Function) -> bool:
    given = [operand.type.text for operand in call.operands]
    taken = [parameter.type.text for parameter in function.parameters]
    given = given[: len(taken)] if "...)" in function.header else given
    return call.type.text == function.result.text and given == taken


def _accessed(step: Instruction) -> tuple[Value, ...]:
    if step.opcode in _POINTER_OPERAND:
        return (step.operands[_POINTER_OPERAND[step.opcode]],)
    name = step.callee.text if step.callee else ""
    return next((step.operands[:count] for prefix, count in _MEMORY_INTRINSICS.items() if name.startswith(prefix)), ())
