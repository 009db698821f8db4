"""A guard for the threads that a grid has to spare, because the host has rounded it up."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gpurepair.engine.events import Visit
from gpurepair.engine.inputs import Inputs
from gpurepair.engine.policy import Policy
from gpurepair.engine.summary import Summary
from gpurepair.frontend.syntax import Node, children_of, descendants
from gpurepair.ir import nodes as il
from gpurepair.ir.dataflow import written_pointer
from gpurepair.ir.launch import Launch
from gpurepair.ir.operands import operands_of
from gpurepair.repairer.editing.layout import insert_after, may_be_several
from gpurepair.repairer.editing.text import Edit
from gpurepair.repairer.editing.tree import holds, is_bare_body, part, statements_in, unwrapped
from gpurepair.repairer.faults.proposals import Fault, Step
from gpurepair.repairer.files import frames_of
from gpurepair.solvers.smt import Solver
from gpurepair.symbolic.logic import TRUE, all_of, negate, within

_PLAIN = (il.Assign, il.Havoc, il.Load, il.Store, il.Atomic, il.Copy, il.Fill, il.Claim)


class _Axis(NamedTuple):
    number: str
    """The variable that holds the thread's number in the grid."""
    declaration: Node
    total: str
    """The argument that the grid was rounded up from."""


def tail_guards(fault: Fault) -> Iterator[list[Step]]:
    defects = [each for each in fault.defects("bounds") if each.allocation and each.space is il.Space.GLOBAL]
    # Another file may launch a header's kernel with another meaning for its arguments.
    if not defects or fault.files.is_header(fault.body.file) or not (axes := list(_rounded_axes(fault))):
        return
    file, document, _ = fault.body
    places = {position for defect in defects for position in defect.locations}
    last = max((axis.declaration for axis in axes), key=lambda node: node.start_byte)
    if all(isinstance(each, _PLAIN) for each in fault.flow.statements) and _does_nothing_else(fault, places):
        guard = f"if ({' || '.join(f'{axis.number} >= {axis.total}' for axis in axes)}) return;"
        line_after = (document.line_end(last.end_byte) or last.end_byte) + len(document.newline)
        yield [Step(file, line_after, (insert_after(document, last, guard),), f"Add the guard `{guard}`")]
    # Where the spare threads have barriers to reach, or other work, only the accesses are guarded.
    guard = f"if ({' && '.join(f'{axis.number} < {axis.total}' for axis in axes)})"
    statements = {node.start_byte: node for each in places if (node := _guardable(fault, each, last))}
    if statements:
        yield [
            Step(file, start, _guarded(node, guard), f"Add the guard `{guard}` to the statement")
            for start, node in sorted(statements.items())
        ]


def _guarded(statement: Node, guard: str) -> tuple[Edit, ...]:
    """The body of an `if` gets braces, so that an `else` keeps its own."""
    start, end = statement.start_byte, statement.end_byte
    if is_bare_body(statement):
        return Edit(start, start, f"{{ {guard} "), Edit(end, end, " }")
    return (Edit(start, start, f"{guard} "),)


def _rounded_axes(fault: Fault) -> Iterator[_Axis]:
    _, document, body = fault.body
    declarations = {
        document.read(part(each, "declarator")): statement
        for statement in statements_in(body)
        if statement.type == "declaration"
        for each in children_of(statement)
        if each.type == "init_declarator"
    }
    changes = descendants(body, "assignment_expression", "update_expression")
    changed = {document.read(unwrapped(children_of(each)[0])) for each in changes}
    declared = [document.read(part(each, "declarator")) for each in descendants(body, "init_declarator")]
    names = {name for name in declarations if name not in changed and declared.count(name) == 1}
    counts = [each.name for each in fault.kernel.parameters if each.value.type.kind == "i"]
    counts = [name for name in counts if name not in changed and name not in declared]
    for axis in range(3):
        found = {_number_and_count(fault, launch, axis, names, counts) for launch in fault.launches}
        if len(found) == 1 and (pair := found.pop()):
            yield _Axis(pair[0], declarations[pair[0]], pair[1])


def _number_and_count(
    fault: Fault, launch: Launch, axis: int, names: set[str], counts: list[str]
) -> tuple[str, str] | None:
    """Only if just one variable, and just one argument, can be meant."""

    def name_of(node: il.Statement | il.Terminator) -> str | None:
        return fault.kernel.names.get(node.target.name) if isinstance(node, il.Assign) else None

    inputs, solver = Inputs(fault.kernel, launch), Solver(fault.deadline)
    block, grid = inputs.block_dim[axis], inputs.grid_dim[axis]
    policy = Policy(wraps=False, watches=lambda node: name_of(node) in names)
    visits = (each for each in Summary(fault.flow, inputs, policy, fault.deadline).events if isinstance(each, Visit))
    number = inputs.block[axis] * block + inputs.thread[axis]
    numbers = {name_of(each.node) for each in visits if each.guard is TRUE and each.results[0] is number}
    made = all_of((inputs.conditions, inputs.tested))
    in_last_block = {name: within(inputs.names[name], (grid - 1) * block + 1, grid * block) for name in counts}
    rounded = [name for name, test in in_last_block.items() if solver.solve(all_of((made, negate(test)))).impossible]
    if block.hi == 1 or len(numbers) != 1 or len(rounded) != 1:
        return None
    return str(numbers.pop()), rounded[0]


def _does_nothing_else(fault: Fault, faulty: set[il.Position]) -> bool:
    """Whether all that a spare thread writes is out of bounds, or is made from what it reads there."""
    flow = fault.flow
    for statement in flow.statements:
        if (pointer := written_pointer(statement)) and not flow.targets(pointer) <= flow.private:
            sources = map(flow.definitions.get, flow.sources(operands_of(statement)))
            if faulty.isdisjoint(each.position for each in (statement, *sources) if each):
                return False
    return True


def _guardable(fault: Fault, position: il.Position, after: Node) -> Node | None:
    """A statement that writes memory or adds to a sum. One that sets a variable would need a value in its place."""
    place = fault.files.place([*frames_of(position)][-1])
    file, document, body = fault.body
    if place is None or place.file != file or not holds(body, place.offset) or place.offset < after.end_byte:
        return None
    statement = document.statement_at(place.offset)
    if statement is None or statement.type != "expression_statement" or may_be_several(document, statement):
        return None
    effect = unwrapped(children_of(statement)[0])
    if effect.type == "assignment_expression" and document.read(part(effect, "operator")) == "=":
        return statement if unwrapped(part(effect, "left")).type != "identifier" else None
    is_atomic = effect.type == "call_expression" and document.read(effect).startswith("atomic")
    return statement if is_atomic or effect.type in ("assignment_expression", "update_expression") else None
