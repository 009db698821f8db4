"""Casts, and if need be wider variables, for an index that overflows 32 bits."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from gpurepair.frontend.syntax import Node, children_of, descendants
from gpurepair.ir import nodes as il
from gpurepair.ir.graphs import reachable
from gpurepair.ir.indices import ARITHMETIC, indices_of
from gpurepair.repairer.editing.text import Edit
from gpurepair.repairer.editing.tree import RewriteError, enclosing, function_of, parent_of, part
from gpurepair.repairer.faults.proposals import Fault, Spot, Step

_NARROW = ("int", "unsigned", "unsigned int", "int32_t", "uint32_t", "uint", "signed int")
_TIGHT = ("identifier", "field_expression", "number_literal", "parenthesized_expression", "call_expression")


def wider_indices(fault: Fault) -> Iterator[list[Step]]:
    flow, places = fault.flow, {each.locations[0] for each in fault.defects("overflow")}
    if not places or fault.kernel.language != "cuda":
        return
    found = indices_of(fault.kernel).uses.items()
    uses = [use for target, own in found if flow.definitions[target].position in places for use in own]

    def terms_of(value: il.Operand) -> list[il.Operand]:
        step = flow.definitions.get(value) if isinstance(value, il.Var) else None
        if isinstance(step, il.Assign) and step.op in ARITHMETIC:
            return [arg for arg in step.args if arg.type == il.I32]
        return flow.incoming.get(value, []) if isinstance(value, il.Var) else []

    operands: list[il.Operand] = [use.operand for use in uses]
    terms = [each for each in reachable(operands, terms_of) if isinstance(each, il.Var)]
    assigns = [each for each in map(flow.definitions.get, terms) if isinstance(each, il.Assign)]
    wide = "long long" if any(use.signed for use in uses) else "size_t"
    products = [each for each in assigns if each.op in ("mul", "shl")]
    casts = _distinct(_cast(fault, each, wide) for each in products)
    computed = {each.target: each for each in assigns if each.op in ("add", "sub", "mul", "shl")}
    variables = _distinct(_retyped(fault, each) for each in computed.values())
    is_counter = any(use.is_counter for use in uses)
    yield from filter(None, (variables,) if is_counter else (casts,))
    if casts and variables:
        yield [*casts, *variables]


def _distinct(steps: Iterator[Step | None]) -> list[Step]:
    return sorted({step[:2]: step for step in steps if step}.values(), key=lambda step: step[:2])


def _cast(fault: Fault, product: il.Assign, wide: str) -> Step | None:
    """Of the first factor, which widens the whole product."""
    with suppress(RewriteError):
        file, document, operator = fault.spot(product.position)
        if document.read(operator) in ("*", "<<") and (first := parent_of(operator)).type == "binary_expression":
            while first.type == "binary_expression":
                first = part(first, "left")
            if first.type in _TIGHT:
                edit = Edit(first.start_byte, first.start_byte, f"({wide})")
                return Step(file, first.start_byte, (edit,), f"Cast `{document.read(first)}` to {wide}", "restructure")
    return None


def _retyped(fault: Fault, value: il.Assign) -> Step | None:
    """The declaration of the variable that holds the value, if nothing can depend on its type."""
    name = fault.kernel.names.get(value.target.name)
    with suppress(RewriteError):
        spot = fault.spot(value.position)
        declaration = _declaration_of(spot, name or "")
        if declaration is None or not _is_only_computed_with(spot, name or ""):
            return None
        type_ = part(declaration, "type")
        if (old := " ".join(spot.document.read(type_).split())) in _NARROW:
            new = "size_t" if old.startswith("u") else "long long"
            edit = Edit(type_.start_byte, type_.end_byte, new)
            return Step(spot.file, type_.start_byte, (edit,), f"Declare `{name}` as {new}", "restructure")
    return None


def _declaration_of(spot: Spot, name: str) -> Node | None:
    """The nearest before the spot, if it declares nothing else."""
    found = None
    for declarator in descendants(function_of(spot.node), "init_declarator"):
        is_earlier = declarator.start_byte <= spot.node.start_byte
        if is_earlier and spot.document.read(part(declarator, "declarator")) == name:
            found = parent_of(declarator)
    is_alone = found is not None and sum(each.type.endswith("declarator") for each in children_of(found)) == 1
    return found if is_alone and found and len(found.children_by_field_name("declarator")) == 1 else None


def _is_only_computed_with(spot: Spot, name: str) -> bool:
    """Not if it goes to a function, whose overload or format may change, or if its address or size is taken."""
    for use in descendants(function_of(spot.node), "identifier"):
        if spot.document.read(use) == name:
            outer = enclosing(use, "argument_list", "subscript_argument_list", "sizeof_expression", "decltype")
            is_address = parent_of(use).type == "pointer_expression"
            if is_address or (outer and outer.type != "subscript_argument_list"):
                return False
    return True
