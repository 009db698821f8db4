"""Has LLVM inline every call and put local variables in registers.

No other pass is run, since the others move, merge or delete accesses, or prune code on the strength of undefined
behaviour. The lowering folds constants itself.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Collection

import llvmlite.binding as llvm

from gpurepair.frontend.llvm import primitives
from gpurepair.frontend.llvm.debug import DebugInfo
from gpurepair.frontend.llvm.foreign import rejection
from gpurepair.frontend.llvm.indirect import split_indirect_calls
from gpurepair.frontend.llvm.limits import over_limits
from gpurepair.frontend.llvm.module import Function, Module
from gpurepair.frontend.llvm.recursion import unroll_recursion
from gpurepair.frontend.llvm.syntax import NAME, plain_name
from gpurepair.frontend.llvm.vector_copies import align_vector_copies

UNSET = "@gpurepair.unset"
"""Every local variable starts as a copy of this, or LLVM would pick whatever value suits it for one left unset."""
ANNOTATION = "gpurepair.annotation."
"""The prefix of a call that gives the `annotate` attribute of the variable whose name follows."""
INCOMING = ".incoming"
"""Ends the name of a kernel's struct argument, which is copied into a local so that its fields reach registers."""

_TRIPLE = "nvptx64-nvidia-cuda"
_ALLOCA = re.compile(rf"\n  (%{NAME}) = alloca ([^\n]*?), align \d+(?:, addrspace\((\d+)\))?(?=\n)")
_DECLARATION = re.compile(rf"\n +#dbg_declare\(ptr[^%\n]*(%{NAME}), (!\d+), !DIExpression\(\), !\d+\)")
_VARIABLE_ANNOTATION = re.compile(rf"@llvm\.var\.annotation[.\w]*\(ptr %({NAME}), (ptr[^,]*),.*\)")
_ATTRIBUTE_GROUP = re.compile(r"\nattributes #.*")
_OBSTACLES = re.compile(r" (?:noinline|optnone)(?= )")
_FILE_CONSTANT = "addrspace(4) constant "
_MAX_INDIRECTION = 4


@functools.cache
def _initialise() -> None:
    llvm.initialize_all_targets()
    # The upgrade verifies the module too, and ends the process if it is broken.
    llvm.set_option("gpurepair", "-disable-auto-upgrade-debug-info")


def _parse(text: str) -> llvm.ModuleRef:
    _initialise()
    try:
        module = llvm.parse_assembly(text, llvm.create_context())
        module.verify()
    except RuntimeError as error:
        raise rejection(str(error), "the compiled module") from None
    return module


def flatten(module: Module, roots: Collection[str], seconds: float | None, skipped: Collection[str] = ()) -> Module:
    """The module with all that its kernels and `roots` call inlined into them. The `skipped` kernels are left out."""
    module = unroll_recursion(_open_constants(_without_kernels(module, skipped)))
    module = Module(_inline(_prepare(module, roots, seconds), roots))
    for _ in range(_MAX_INDIRECTION):
        split = split_indirect_calls(module)
        if split is None:
            break
        module = Module(_inline(split, roots))
    return module


def _without_kernels(module: Module, skipped: Collection[str]) -> Module:
    """Those and the libraries' own become ordinary functions, which nothing calls."""
    debug, text = DebugInfo(module), module.text
    for function in module.functions.values():
        if function.symbol in skipped or (
            primitives.is_library_kernel(function) and not debug.declared_at(debug.node(function.attachment("dbg")))
        ):
            text = text.replace(function.header, function.header.replace(" ptx_kernel ", " ", 1), 1)
    return module if text == module.text else Module(text)


def _open_constants(module: Module) -> Module:
    """Clang takes a `static __constant__` variable as fixed unless it sees host code that names it.

    That code may have been left out, or be in a file that includes this one.
    """
    debug, text = DebugInfo(module), module.text
    for name, line in module.global_lines.items():
        if line.startswith(f"internal {_FILE_CONSTANT}") and "!opencl.ocl.version" not in module.metadata:
            source = debug.node(debug.node(module.variable(name).debug).get("var"))
            if source and not debug.is_const(debug.node(source.get("type"))):
                opened = line.replace(_FILE_CONSTANT, "addrspace(4) externally_initialized constant ", 1)
                text = text.replace(f"\n{name} = {line}", f"\n{name} = {opened}", 1)
    return module if text == module.text else Module(text)


def allow_inlining(text: str) -> str:
    return _ATTRIBUTE_GROUP.sub(lambda match: _OBSTACLES.sub(' "inlined"', match[0]), text)


def _inline(text: str, roots: Collection[str]) -> str:
    kept = {function.symbol for function in Module(text).functions.values() if function.is_kernel} | set(roots)
    with _parse(text) as module:
        module.triple = _TRIPLE
        for function in module.functions:
            if not function.is_declaration:
                function.add_function_attribute("alwaysinline")
                function.linkage = "external" if function.name in kept else "internal"
        machine = llvm.Target.from_triple(_TRIPLE).create_target_machine()
        passes = llvm.create_new_module_pass_manager()
        passes.add_global_dead_code_eliminate_pass()
        passes.add_always_inliner_pass()
        passes.add_global_dead_code_eliminate_pass()
        # The first round turns indices that were passed as arguments into constants.
        passes.add_sroa_pass()
        passes.add_sroa_pass()
        passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(0)))
        return str(module)


def _prepare(module: Module, roots: Collection[str], seconds: float | None) -> str:
    text, pieces, done = module.text, [], 0
    declarations = {f"{UNSET} = external global i8"}
    refused = over_limits(module, seconds)
    for function in module.functions.values():
        if function.body is None:
            continue
        refusal = refused.get(function.name)
        if body := f"\n  call void @{refusal}()\n  unreachable" if refusal else primitives.body_for(function):
            declarations.update(f"declare void {callee}" for callee in re.findall(r"@gpurepair\.\w+\(\)", body))
            prepared = function.header + body
        else:
            prepared = _prepare_function(function, module, function.symbol in roots, declarations)
        start = text.index(function.header, done)
        pieces += [text[done:start], prepared]
        done = start + len(function.header) + len(function.body)
    pieces.append(allow_inlining(text[done:]))
    return "".join(pieces) + "\n" + "\n".join(sorted(declarations)) + "\n"


def _prepare_function(function: Function, module: Module, is_root: bool, declarations: set[str]) -> str:
    unset: dict[str, str] = {}

    def start_unset(match: re.Match[str]) -> str:
        line = module.line(match[2])
        type = line.type()
        if match[1].endswith(".addr") or line.peek() == ",":
            return match[0]
        if match[2] == "i1":  # the compiler's own, such as a function's result; a byte's copy would keep it in memory
            return match[0]
        unset[match[1]] = _copy(match[1], int(match[3] or 0), f"ptr {UNSET}", type.size)
        return match[0] + unset[match[1]]

    def unset_again(match: re.Match[str]) -> str:
        """A variable that a loop declares keeps nothing from the iteration before."""
        return match[0] + ("" if ", arg: " in module.metadata.get(match[2], "") else unset.get(match[1], ""))

    def annotate(match: re.Match[str]) -> str:
        name = f'@"{ANNOTATION}{plain_name("%" + match[1]).removesuffix(".addr")}"'
        declarations.add(f"declare void {name}(...)")
        return f"{name}({match[2]})"

    header = function.header
    body = _VARIABLE_ANNOTATION.sub(annotate, _ALLOCA.sub(start_unset, align_vector_copies(function.body or "")))
    entry, gap, rest = body.partition("\n\n")
    body = entry + gap + _DECLARATION.sub(unset_again, rest)
    if (function.is_kernel or is_root) and "byval(" in header:
        return _copy_struct_arguments(function, body)
    return header + body


def _copy(local: str, space: int, source: str, size: int) -> str:
    callee = f"@llvm.memcpy.p{space}.p0.i64"
    return f"\n  call void {callee}(ptr addrspace({space}) {local}, {source}, i64 {size}, i1 false)"


def _copy_struct_arguments(function: Function, body: str) -> str:
    header, copies = function.header, ""
    for parameter in function.parameters:
        name, struct = parameter.text, parameter.byval
        if struct and parameter.type.address_space == 0 and name[1] not in '"0123456789':
            header = re.sub(rf" {re.escape(name)}(?=[,)](?! align))", f" {name}{INCOMING}", header)
            copies += f"\n  {name} = alloca {struct.text}, align {max(parameter.align, struct.align)}"
            copies += _copy(name, 0, f"ptr {name}{INCOMING}", struct.size)
    label = re.match(rf"\n{NAME}:.*", body)
    start = label.end() if label else 0
    return header + body[:start] + copies + body[start:]
