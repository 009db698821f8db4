"""Lowers each kernel of a module."""

from __future__ import annotations

import math
import re
from collections.abc import Collection
from dataclasses import replace

from gpurepair.deadline import Deadline
from gpurepair.errors import TimeLimitError, UnsupportedError
from gpurepair.frontend.llvm.assertions import claim_assertions
from gpurepair.frontend.llvm.body import Body, evaluate
from gpurepair.frontend.llvm.context import Context
from gpurepair.frontend.llvm.debug import DebugInfo
from gpurepair.frontend.llvm.descriptors import bind_operands
from gpurepair.frontend.llvm.fingerprints import fingerprints
from gpurepair.frontend.llvm.foreign import normalise
from gpurepair.frontend.llvm.loops import close_loops
from gpurepair.frontend.llvm.module import Function, Module, source_name
from gpurepair.frontend.llvm.parameters import UNNAMED, declare_parameters
from gpurepair.frontend.llvm.passes import flatten
from gpurepair.frontend.llvm.private import forward_private
from gpurepair.frontend.llvm.provenance import recover_pointers
from gpurepair.frontend.llvm.retries import with_atomic_guesses
from gpurepair.frontend.llvm.strays import release_strays
from gpurepair.frontend.llvm.tidy import tidy
from gpurepair.frontend.llvm.vectors import merge_accesses
from gpurepair.frontend.llvm.waits import fold_wait_loops, with_atomic_flags
from gpurepair.ir.nodes import I8, Address, Block, Kernel, Parameter, Position, Unmodelled
from gpurepair.ir.operands import operands_of, targets_of
from gpurepair.options import CompileOptions, Language

Lowered = dict[bytes, Kernel | Unmodelled | None]
"""By fingerprint. None is a library's own kernel."""

_BIT_FIELDS = "no thread writes a bit-field of {} while another accesses one in the same run"


def lower_module(
    ir_text: str,
    language: Language,
    options: CompileOptions,
    deadline: Deadline,
    roots: Collection[str] = (),
    path: str = "<LLVM IR>",
    known: Lowered | None = None,
) -> tuple[Kernel | Unmodelled, ...]:
    """The module's kernels in its own order, with the functions whose symbols are in `roots` taken as kernels too.

    `path` stands in messages about the IR itself, and in positions where it has no debug information.
    A kernel that is in `known` is not lowered again, and the others are added to it.
    """
    module = Module(normalise(ir_text, path, deadline) if language == "llvm" else ir_text)
    if known is None:
        return tuple(
            lower_flattened(
                flatten(module, roots, deadline.seconds), ir_text, language, options, deadline, roots, path
            ).values()
        )
    digests = fingerprints(module)
    skipped = {symbol for symbol, digest in digests.items() if digest in known}
    if len(skipped) < len(digests):
        lowered = lower_flattened(
            flatten(module, roots, deadline.seconds, skipped), ir_text, language, options, deadline, roots, path
        )
        known |= {digest: lowered.get(symbol) for symbol, digest in digests.items() if symbol not in skipped}
    return tuple(kernel for digest in digests.values() if (kernel := known[digest]))


def lower_flattened(
    module: Module,
    ir_text: str,
    language: Language,
    options: CompileOptions,
    deadline: Deadline,
    roots: Collection[str] = (),
    path: str = "<LLVM IR>",
) -> dict[str, Kernel | Unmodelled]:
    """By symbol, for a module in which all is inlined."""
    debug = DebugInfo(module)
    is_opencl = language == "opencl" or "!opencl.ocl.version" in module.metadata
    kernels: dict[str, Kernel | Unmodelled] = {}
    for function in module.functions.values():
        if function.body is not None and (function.is_kernel or function.symbol in roots):
            subprogram = debug.node(function.attachment("dbg"))
            name = debug.text(subprogram) or source_name(function.symbol)
            position = debug.declared_at(subprogram) or Position(path, _line_of(function, ir_text), 0, name)
            outline = _outline(function, module, name, position, options)
            outline = replace(outline, language="opencl" if is_opencl else "cuda")
            context = Context(module, debug, options, evaluate, cluster=_cluster(function, module) or options.cluster)
            kernels[function.symbol] = _lower(outline, function, context, deadline.afresh())
    return kernels


def _line_of(function: Function, ir_text: str) -> int:
    found = re.search(rf"^\s*define .*{re.escape(function.name)}\(", ir_text, re.M)
    return ir_text.count("\n", 0, found.end()) + 1 if found else 0


def _outline(function: Function, module: Module, name: str, position: Position, options: CompileOptions) -> Kernel:
    """All of the kernel but its code."""
    bounds = _numbers(function.attributes.get("nvvm.maxntid", ""))
    required = module.metadata.get(function.attachment("reqd_work_group_size"), "").replace("i32", "")
    x, y, z, *_ = [*(sizes := _numbers(required or function.attributes.get("nvvm.reqntid", ""))), 1, 1, 1]
    return Kernel(
        name,
        parameters=(),
        arrays=(),
        blocks=(),
        position=position,
        symbol=function.symbol,
        warp_size=options.warp_size,
        max_threads=math.prod(bounds) if bounds else None,
        required_block=(x, y, z) if sizes else None,
        annotation=module.annotations.get(function.name),
    )


def _cluster(function: Function, module: Module) -> tuple[int, int, int] | None:
    sizes = module.clusters.get(function.name) or _numbers(function.attributes.get("nvvm.cluster_dim", ""))
    x, y, z, *_ = [*sizes, 1, 1, 1]
    return (x, y, z) if sizes and x * y * z else None


def _numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)]


def _lower(outline: Kernel, function: Function, context: Context, deadline: Deadline) -> Kernel | Unmodelled:
    build = context.build
    build.position = outline.position
    build.start(build.labels.fresh("entry"))
    body = Body(context, function, deadline)
    try:
        parameters = declare_parameters(context, function)
        body.lower()
    except UnsupportedError as error:
        located = UnsupportedError(f"{build.position}: cannot model {error}")
        return Unmodelled(outline.name, outline.position, located)
    except TimeLimitError as error:
        return Unmodelled(outline.name, outline.position, error)
    try:
        blocks = claim_assertions(tidy(build.blocks()), build)
        blocks = recover_pointers(forward_private(blocks, context.arrays), build)
        blocks = bind_operands(fold_wait_loops(blocks), context, parameters)
        blocks = merge_accesses(release_strays(blocks, context.arrays, context.options.pointer_bits))
        blocks = close_loops(replace(outline, blocks=tuple(blocks)), build, body.names)
    except UnsupportedError as error:
        return Unmodelled(outline.name, outline.position, error)
    return with_atomic_guesses(with_atomic_flags(_assemble(outline, context, parameters, blocks, body.names)))


def _is_padding(parameter: Parameter) -> bool:
    return parameter.value.type == I8 and parameter.name.rstrip("0123456789").endswith(UNNAMED)


def _assemble(
    outline: Kernel, context: Context, parameters: list[Parameter], blocks: list[Block], names: dict[str, str]
) -> Kernel:
    nodes = [node for block in blocks for node in (*block.statements, block.terminator)]
    mentioned = {operand for node in nodes for operand in operands_of(node)}
    parameters = [p for p in parameters if p.value in mentioned or not _is_padding(p)]
    mentioned |= {parameter.value for parameter in parameters}
    used = {value.array for value in mentioned if isinstance(value, Address)}
    defined = {target.name for node in nodes for target in targets_of(node)}
    defined |= {param.name for block in blocks for param in block.params}
    notes = context.annotations
    return replace(
        outline,
        parameters=tuple(replace(p, annotation=notes[p.name]) if p.name in notes else p for p in parameters),
        arrays=tuple(
            replace(array, annotation=notes[array.label]) if array.label in notes else array
            for array in context.arrays.values()
            if array.name in used
        ),
        blocks=tuple(blocks),
        cluster=context.cluster or (1, 1, 1),
        assumptions=(*context.assumptions, *map(_BIT_FIELDS.format, context.debug.split_bit_fields)),
        warnings=tuple(context.warnings),
        names={variable: name for variable, name in names.items() if variable in defined},
    )
