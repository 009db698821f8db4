"""Shared memory that is counted in without being cleared, or whose size a launch gives in elements."""

from __future__ import annotations

import re
from collections.abc import Iterator

from gpurepair.engine.extents import Extents
from gpurepair.engine.policy import Policy
from gpurepair.engine.summary import Summary, read_inputs
from gpurepair.frontend.syntax import Node, children_of, descendants
from gpurepair.ir import nodes as il
from gpurepair.ir.dataflow import written_pointer
from gpurepair.ir.launch import Launch
from gpurepair.repairer.editing.layout import insert_after
from gpurepair.repairer.editing.text import Edit
from gpurepair.repairer.editing.tree import part, statements_in
from gpurepair.repairer.faults.proposals import Fault, Step
from gpurepair.symbolic.terms import ZERO, Term
from gpurepair.verifier.buffers import Buffers

_FROM_ZERO = ("add", "sub", "inc", "or", "xor", "fadd", "fsub", "umax")


def cleared(fault: Fault) -> Iterator[list[Step]]:
    """Zero is the one right start for an array that is only ever added to."""
    labels = dict.fromkeys(each.array or "" for each in fault.defects("uninitialised"))
    arrays = [each for each in fault.kernel.arrays if each.label in labels and each.space is il.Space.SHARED]
    is_flat = all(launch.block[1:] == (1, 1) for launch in fault.launches)
    if not arrays or not is_flat or fault.kernel.language != "cuda" or fault.files.is_header(fault.body.file):
        return
    (file, document, body), steps = fault.body, []
    words = set(re.findall(r"\w+", document.code(body)))
    index = next(name for name in ("i", "j", "k", "slot", "cleared_slot") if name not in words or "_" in name)
    for array in (each for each in arrays if len(each.shape) < 2 and each.size and _is_only_added_to(fault, each)):
        if (found := _declaration(fault, array.label)) is None:
            continue
        declaration, declarator = found
        if declarator.type == "array_declarator":
            size = part(declarator, "size")
            count = f"({document.read(size)})" if size.type.endswith("_expression") else document.read(size)
            clearing = (
                f"for (int {index} = threadIdx.x; {index} < {count}; {index} += blockDim.x) {array.label}[{index}] = 0;"
            )
        else:
            clearing = f"if (threadIdx.x == 0) {array.label} = 0;"
        text = document.lines((clearing, "__syncthreads();"), document.indent_at(declaration.start_byte))
        line_after = (document.line_end(declaration.end_byte) or declaration.end_byte) + len(document.newline)
        what = f"Clear `{array.label}`, with a barrier after it,"
        steps.append(Step(file, line_after, (insert_after(document, declaration, text),), what))
    yield from filter(None, [steps])


def _is_only_added_to(fault: Fault, array: il.Array) -> bool:
    flow = fault.flow
    writes = [s for s in flow.statements if (pointer := written_pointer(s)) and array.name in flow.targets(pointer)]
    return bool(writes) and all(isinstance(each, il.Atomic) and each.op in _FROM_ZERO for each in writes)


def _declaration(fault: Fault, name: str) -> tuple[Node, Node] | None:
    """Among the kernel's outermost statements, with its declarator."""
    _, document, body = fault.body
    for statement in (each for each in statements_in(body) if each.type == "declaration"):
        for declarator in statement.children_by_field_name("declarator"):
            named = part(declarator, "declarator") if declarator.type == "array_declarator" else declarator
            if document.read(named) == name:
                return statement, declarator
    return None


def byte_counts(fault: Fault) -> Iterator[list[Step]]:
    """Where a launch gives the number of elements, or gives nothing and the kernel needs one for each thread."""
    labels = {each.array for each in fault.defects("bounds") if each.allocation and each.space is il.Space.SHARED}
    array = next((each for each in fault.kernel.arrays if each.label in labels and each.size is None), None)
    if array is None or (found := _declaration(fault, array.label)) is None:
        return
    element, steps = f"sizeof({fault.body.document.read(part(found[0], 'type'))})", {}
    for launch in (each for each in fault.launches if each.origin and each.shared_bytes):
        assert launch.origin is not None
        file, document, node = fault.spot(launch.origin)
        statement = document.statement_at(node.start_byte)
        chevrons = list(descendants(statement, "kernel_call_syntax")) if statement else []
        needed, given, threads = _amounts(fault, launch, array)
        if len(chevrons) != 1 or needed is None or given is None:
            continue
        sizes = children_of(chevrons[0])
        if len(sizes) > 2 and given is not ZERO and needed is given * array.element_size:
            old = document.read(sizes[2])
            new = f"({old}) * {element}" if sizes[2].type.endswith("_expression") else f"{old} * {element}"
            edit = Edit(sizes[2].start_byte, sizes[2].end_byte, new)
        elif (
            len(sizes) == 2
            and sizes[1].type in ("identifier", "number_literal")
            and needed is threads * array.element_size
        ):
            new = f"{document.read(sizes[1])} * {element}"
            edit = Edit(sizes[1].end_byte, sizes[1].end_byte, f", {new}")
        else:
            continue
        steps[file, edit.start] = Step(file, edit.start, (edit,), f"Give the launch `{new}` bytes", "restructure")
    yield from filter(None, [list(steps.values())])


def _amounts(fault: Fault, launch: Launch, array: il.Array) -> tuple[Term | None, Term | None, Term]:
    """The bytes that the kernel needs, those that it is given, and the size of its block."""
    inputs, _ = read_inputs(fault.flow, launch.given(launch.test_values), fault.deadline)
    summary = Summary(fault.flow, inputs, Policy(assumes_bounds=True), fault.deadline)
    accesses = (each for each in summary.accesses if each.array == array)
    ends = [Extents(inputs, [each.context]).upper(each.offset + each.size) for each in accesses]
    furthest = (end for end in ends if end and all(other and (end - other).lo >= 0 for other in ends))
    return next(furthest, None), Buffers(summary).rooms(array)[0].size, inputs.threads_per_block
