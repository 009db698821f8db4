"""From a caught launch to the launches that the verifier is asked about."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace
from functools import cached_property
from itertools import islice
from math import prod
from typing import NamedTuple

from gpurepair.engine.inputs import evaluate, holds, translate
from gpurepair.ir.launch import Amount, Buffer, Condition, Expression, Formula, Launch, Origin, names_in
from gpurepair.ir.nodes import Array, Kernel
from gpurepair.ir.operations import AXES
from gpurepair.results import Defect, Witness
from gpurepair.solvers.smt import Solver
from gpurepair.symbolic.logic import TRUE, all_of, conjuncts, ge, negate
from gpurepair.symbolic.printer import Printer
from gpurepair.symbolic.terms import Term, variable
from gpurepair.triton.caught import LARGEST_SIZE, Caught, Input, Pointer, Variant, formula, product, substitute
from gpurepair.triton.dependence import steering_of
from gpurepair.triton.lowering import lower, start_of
from gpurepair.triton.ttir import Value, read_ttir

_MOST_THREADS = 1 << 18


class Tie(NamedTuple):
    """Something that is true of the example, and that the wrapper may be taking for granted."""

    text: str
    values: tuple[tuple[str, Expression], ...]
    """Of symbols."""

    @property
    def facts(self) -> list[Expression]:
        return [formula("==", *each) for each in self.values]


def _layout_of(tensor: Input) -> Tie:
    axes = range(len(tensor.shape))
    dense = {axis: product(map(tensor.size, axes[axis + 1 :])) for axis in axes}
    if all(evaluate(dense[axis], tensor.example) == tensor.strides[axis] for axis in axes):
        return Tie(f"{tensor.name}.is_contiguous()", tuple((tensor.stride(axis), dense[axis]) for axis in axes))
    strides: dict[int, Expression] = dict(enumerate(tensor.strides))
    below: list[str] = []
    for axis in sorted((axis for axis in axes if tensor.shape[axis] > 1), key=tensor.strides.__getitem__):
        if evaluate(product(below), tensor.example) == tensor.strides[axis]:
            strides[axis] = product(below)
            below.append(tensor.size(axis))
    terms = {name: variable(name, *limits) for name, limits in tensor.ranges.items()}
    texts = [Printer(spaced=True)(translate(strides[axis], terms)) for axis in axes]
    text = f"{tensor.name}.stride() == ({', '.join(texts)}{',' * (len(texts) == 1)})"
    return Tie(text, tuple((tensor.stride(axis), strides[axis]) for axis in axes))


def _ties_of(caught: Caught) -> Iterator[Tie]:
    """The layouts, and the sizes that are equal to each other, to 1, or to a number that the wrapper was given."""
    shapes: dict[tuple[int, ...], Input] = {}
    firsts: dict[int, Expression] = {size: size for size in (1, *caught.literals)}
    for tensor in (each for each in caught.inputs if each.shape):
        yield _layout_of(tensor)
        if (model := shapes.setdefault(tensor.shape, tensor)) is not tensor:
            sizes = tuple((tensor.size(axis), model.size(axis)) for axis in range(len(tensor.shape)))
            yield Tie(f"{tensor.name}.shape == {model.name}.shape", sizes)
            continue
        for name, size in ((tensor.size(axis), size) for axis, size in enumerate(tensor.shape)):
            if (first := firsts.setdefault(size, name)) != name:
                yield Tie(f"{name} == {first}", ((name, first),))


class Call:
    """What is known of the sizes at one caught launch, whatever its constants are."""

    def __init__(self, caught: Caught, solver: Solver) -> None:
        self.caught, self._solver, self.ranges = caught, solver, caught.ranges
        self.terms = {name: variable(name, *limits) for name, limits in self.ranges.items()}
        self.example = Tie("", tuple(caught.example.items()))
        self._limited: dict[tuple[Tie, ...], frozenset[str]] = {}

    def said(self, facts: Sequence[Expression]) -> Term:
        return all_of(holds(each, self.terms) for each in facts)

    @cached_property
    def ties(self) -> list[Tie]:
        """Without those that follow from the wrapper's own tests, or from the ties before them."""
        known, needed = self.said(self.caught.guards), []
        for tie in _ties_of(self.caught):
            if not self._solver.solve_quickly(all_of((known, negate(said := self.said(tie.facts))))).impossible:
                needed.append(tie)
                known = all_of((known, said))
        return needed

    def limited(self, ties: Sequence[Tie]) -> frozenset[str]:
        """The symbols that the wrapper sets an upper limit to. An index must not overflow below that limit."""
        if (key := tuple(ties)) not in self._limited:
            known = self.said([*self.caught.guards, *(fact for tie in ties for fact in tie.facts)])
            tests = ((name, term) for name, term in self.terms.items() if term.value in known.symbols)
            self._limited[key] = frozenset(
                name
                for name, term in tests
                if self._solver.solve_quickly(all_of((known, ge(term, LARGEST_SIZE)))).impossible
            )
        return self._limited[key]

    def describe_guards(self, variants: Sequence[Variant]) -> list[str]:
        """The call's own, and those that all the variants have."""
        common = (guard for guard in variants[0].guards if all(guard in each.guards for each in variants))
        guards = (each for guard in (*self.caught.guards, *common) for each in conjuncts(holds(guard, self.terms)))
        return list(dict.fromkeys(Printer(spaced=True)(each) for each in guards if each is not TRUE))


class Instance:
    """One variant of a call: its IL, and its launches."""

    def __init__(self, call: Call, variant: Variant) -> None:
        self.call, self.variant, caught = call, variant, call.caught
        self.pointers = {name: each for name, each in variant.arguments.items() if isinstance(each, Pointer)}
        by_storage = defaultdict(list)
        for name, pointer in self.pointers.items():
            by_storage[pointer.storage].append(name)
        self._aliases = tuple(tuple(names) for names in by_storage.values() if names[1:])
        apart = (group for group in self._aliases if len({self.pointers[name].offset_bytes for name in group}) > 1)
        self._shifted = [name for group in apart for name in group]
        blocks = read_ttir(variant.ttir, caught.library)
        self.kernel, self.threads, self.dependence = lower(
            blocks,
            caught.name,
            caught.position,
            list(variant.arguments),
            self._aliases,
            self._shifted,
            variant.warps,
            caught.atomics_wait,
        )

    def as_filled(self) -> Kernel | None:
        """With the example's values in the tensors of indices that it only reads. None if no such values are known."""
        dependence = self.dependence
        steering = [*dependence.tests, *(operand for op in dependence.accesses for operand in steering_of(op))]
        tables = self._tensors_read_for(steering) - self._tensors_written()
        known = {name: contents for name in tables if (contents := self.pointers[name].contents)}

        def filled(array: Array) -> Array:
            return replace(array, initial=known[array.name], size=len(known[array.name]), immutable=True)

        arrays = tuple(filled(each) if each.name in known else each for each in self.kernel.arrays)
        return replace(self.kernel, arrays=arrays) if known else None

    def rests_on_data(self, defect: Defect, known: Set[str] = frozenset()) -> bool:
        """Whether a tensor's contents, other than those that are `known`, decide where one of its accesses goes."""
        accesses = (op for op in self.dependence.accesses if op.position in defect.locations)
        return not self._tensors_read_for([operand for op in accesses for operand in steering_of(op)]) <= known

    def rests_on_computed_indices(self, defect: Defect) -> bool:
        """Whether it goes by integers that a wrapper worked out beforehand, and that no caller is free to choose."""
        dependence = self.dependence
        accesses = (op for op in dependence.accesses if op.position in defect.locations)
        tables = self._tensors_read_for([op.operands[0] for op in accesses]) - self._tensors_written()
        return any(self.pointers[name].allocated for name in tables)

    def _tensors_written(self) -> set[str]:
        dependence = self.dependence
        writes = (op for op in dependence.accesses if dependence.buffers[op] in dependence.written)
        return self._tensors_of(op.operands[0] for op in writes)

    def _tensors_read_for(self, values: list[Value]) -> set[str]:
        sources = (each.op for each in self.dependence.sources(values))
        return self._tensors_of(op.operands[0] for op in sources if op and op in self.dependence.buffers)

    def _tensors_of(self, pointers: Iterable[Value]) -> set[str]:
        names = list(self.variant.arguments)
        everything = [names.index(name) for name in self.pointers]
        return {names[number] for each in pointers for number in self.dependence.arguments_of(each) or everything}

    def _scalars(self) -> dict[str, Expression]:
        scalars = {name: each for name, each in self.variant.arguments.items() if not isinstance(each, Pointer | None)}
        return scalars | {start_of(name): self.pointers[name].offset_bytes for name in self._shifted}

    def example_run(self) -> Witness:
        """As many of its programs as the simulator runs in a moment."""

        def value(expression: Expression) -> int:
            return evaluate(expression, self.call.caught.example) or 0

        x, y, z = map(value, self.variant.grid)
        programs = ((n % x, n // x % y, n // (x * y)) for n in range(x * y * z))
        floats = {name: 1.5 for name, each in self.variant.arguments.items() if each is None}
        leads = {name: 0 if name in self._shifted else value(each.offset_bytes) for name, each in self.pointers.items()}
        return Witness(
            self.threads.block,
            (x, y, z),
            floats | {name: value(each) for name, each in self._scalars().items()},
            blocks=tuple(islice(programs, max(_MOST_THREADS // prod(self.threads.block), 2))),
            aliases=self._aliases,
            array_bytes={name: value(each.storage_bytes) - leads[name] for name, each in self.pointers.items()},
            array_leads={name: lead for name, lead in leads.items() if lead},
        )

    def launch(self, ties: Sequence[Tie]) -> Launch:
        """The conditions have no text, since the report says what they are in the wrapper's terms."""
        call, variant, scalars = self.call, self.variant, self._scalars()
        facts = [*(fact for tie in ties for fact in tie.facts), *call.caught.guards, *variant.guards]
        values, facts = _solved(facts, call.ranges)
        # A symbol that is passed as it is takes its parameter's name, so that conditions can be found for it.
        passed = ((substitute(each, values), name) for name, each in reversed(scalars.items()))
        names: dict[str, Expression] = {symbol: name for symbol, name in passed if isinstance(symbol, str)}

        def final(expression: Expression) -> Expression:
            result = substitute(substitute(expression, values), names)
            return result if names_in(result) else evaluate(result, {}) or 0

        grid = dict(zip((f"gridDim.{axis}" for axis in AXES), map(final, variant.grid), strict=True))
        defined = {name: final(each) for name, each in scalars.items()} | grid
        facts = [*map(final, facts), *(formula(">=", name, call.ranges[symbol][0]) for symbol, name in names.items())]
        facts += [formula("==", name, each) for name, each in defined.items() if each != name]
        facts += [formula(">", name, 0) for name in self.pointers]  # A tensor is never null.
        free = {name: limits for name, limits in call.ranges.items() if name not in values and name not in names}
        limited = call.limited(ties)
        origins = {
            str(names.get(name, name)): Origin.LIMITED if name in limited else Origin.CALLER
            for name in call.ranges.keys() - values.keys()
        }
        origins |= {
            name: min(map(origins.__getitem__, names_in(each)), default=Origin.INPUT) for name, each in defined.items()
        }
        origins |= {f"blockDim.{axis}": Origin.INPUT for axis in AXES}
        x, y, z = (each if isinstance(each, int) else None for each in grid.values())
        buffers = {}
        for name, pointer in self.pointers.items():
            size, offset = final(pointer.storage_bytes), 0 if name in self._shifted else final(pointer.offset_bytes)
            text = Printer(spaced=True)(translate(substitute(pointer.storage_bytes, values), call.terms))
            buffers[name] = (Buffer(pointer.allocated, Amount(size, text), Amount(offset, ""), pointer.contents),)
        return Launch(
            block=self.threads.block,
            grid=(x, y, z),
            conditions=tuple(Condition(each, "") for each in facts if names_in(each) or not each),
            host_variables=free,
            aliases=self._aliases,
            block_from="read",
            origins=origins,
            buffers=buffers,
        )


def _solved(
    facts: list[Expression], ranges: dict[str, tuple[int, int]]
) -> tuple[dict[str, Expression], list[Expression]]:
    """Values for the symbols that equations give in terms of others, and the facts that are left."""
    values: dict[str, Expression] = {}
    rest: list[Expression] = []
    for fact in facts:
        fact = substitute(fact, values)
        sides = fact.args if isinstance(fact, Formula) and fact.op == "==" else ()
        pairs = [(a, b) for a, b in zip(sides, sides[::-1], strict=True) if isinstance(a, str) and a not in names_in(b)]
        if not pairs:
            rest.append(fact)
            continue
        name, value = pairs[0]
        values = {other: substitute(each, {name: value}) for other, each in values.items()} | {name: value}
        rest.append(formula(">=", value, ranges[name][0]))
    return values, rest
