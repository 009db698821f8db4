"""From a solver's model to a small concrete launch, which the simulator replays."""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from math import prod

from gpurepair.deadline import Deadline
from gpurepair.diagnose.defects import index_in, is_same
from gpurepair.diagnose.schedules import other_schedules, shorter_runs, with_zeros
from gpurepair.engine.events import Access
from gpurepair.engine.specification import twin
from gpurepair.engine.summary import Summary
from gpurepair.ir.nodes import Address, Barrier, Kernel, Parameter, Scope, Var
from gpurepair.options import CheckOptions
from gpurepair.results import Defect, Witness
from gpurepair.solvers.factors import covering_factors
from gpurepair.solvers.smt import Solver
from gpurepair.symbolic.division import mod
from gpurepair.symbolic.logic import TRUE, all_of, eq, ge, le, within
from gpurepair.symbolic.narrowing import narrower_variables
from gpurepair.symbolic.rewrite import Model
from gpurepair.symbolic.terms import Op, Term, size_of, subterms
from gpurepair.verifier.findings import Finding

_FLOAT_FORMATS = {16: "<e", 32: "<f", 64: "<d"}
_STEPS, _STEPS_AFTER_DEFECT, _MOST_BYTES = 50_000, 1000, 1 << 23
_MOST_PREFERENCES, _SMALL_FACTOR = 16, 256
_EFFORT, _FEWEST_QUESTIONS = 4000, 8  # how often the solver is asked, times the formula's size
_MOST_THREADS = 1 << 16  # in a replay of the whole grid


def replay_briefly(
    kernel: Kernel, witness: Witness, options: CheckOptions, deadline: Deadline, steps: int = _STEPS
) -> tuple[Defect, ...]:
    from gpurepair.simulator import Limits, replay  # NumPy is slow to load, and a proof does not need it

    limits = Limits(steps=steps, steps_after_defect=_STEPS_AFTER_DEFECT, array_bytes=_MOST_BYTES)
    return replay(kernel, witness, options, deadline, limits)


def _changed_to_meet(model: Model, choice: Term, formula: Term) -> Model | None:
    """A model of the formula that differs at most in the choice's variable. That often spares asking the solver."""
    if model(choice):
        return model
    ranges = narrower_variables(choice, (term for term in subterms(choice) if term.op is Op.VAR), eager=True)
    others = (model.extended({term: value}) for term, own in ranges.items() for value in (own.lo, own.hi))
    return next((other for other in others if other(formula)), None)


class Witnesses:
    def __init__(self, summary: Summary, options: CheckOptions, solver: Solver) -> None:
        self._summary, self._inputs, self._options, self._solver = summary, summary.inputs, options, solver

    def confirm(self, finding: Finding, is_brief: bool = False) -> tuple[tuple[Defect, ...], Witness | None]:
        """What the simulator sees in launches built from the finding, other defects too, and the first such launch."""
        seen: tuple[Defect, ...] = ()
        first = None
        for witness in islice(self._candidates(finding, is_brief), 2 if is_brief else None):
            is_best = first is None and finding.answer.found and not is_brief
            # A counter takes many iterations to reach the end of its type, and a block to reach its exit.
            steps = (
                _STEPS * (8 if finding.kind == "overflow" or finding.is_with_block else 1) if is_best else _STEPS // 5
            )
            seen = self._replay(witness, steps) + seen
            first = first or witness
            if any(defect.confirmed and is_same(defect, finding) for defect in seen):
                break
        return seen, first if finding.answer.found else None

    def search(self, is_wanted: Callable[[Defect], bool]) -> tuple[Defect, ...]:
        """Run a few ordinary launches, for a defect that the solver could not pin down."""
        inputs, formula = self._inputs, self._summary.requirements
        sizes = [
            ge(size, min(size.hi, wanted)) for size, wanted in ((inputs.block_dim[0], 64), (inputs.grid_dim[0], 2))
        ]
        for seed, (lo, hi) in enumerate(((3, 8), (64, 64), (100, 300))):
            preferences = [[size] for size in sizes] + [
                [within(term, lo, hi), *self._small(term)] for term in inputs.unknowns
            ]
            if (model := self._preferred_model(formula, preferences)) is not None:
                witness = self._witness(model, all_of((formula, *(choices[0] for choices in preferences))), None)
                for each in (replace(witness, seed=seed), *other_schedules(witness, self._summary.flow)):
                    if confirmed := tuple(d for d in self._replay(each, _STEPS // 5) if d.confirmed and is_wanted(d)):
                        return confirmed
        return ()

    def _replay(self, witness: Witness, steps: int) -> tuple[Defect, ...]:
        return replay_briefly(self._inputs.kernel, witness, self._options, self._solver.deadline, steps)

    def _candidates(self, finding: Finding, is_brief: bool) -> Iterator[Witness]:
        if finding.answer.model is None:
            return
        formula = all_of((finding.formula, self._summary.requirements))
        unknowns = [term for term in subterms(formula) if term.op in (Op.VAR, Op.APPLY)]
        unknowns.sort(key=lambda term: term not in self._inputs.unknowns)
        preferences = [choices for term in unknowns if (choices := self._small(term))]
        known = finding.answer.model
        modest = self._preferred_model(formula, preferences, known, is_brief) if finding.answer.found else None
        witness = self._witness(model := modest or finding.answer.model, formula, finding)
        if finding.is_with_block:  # the run must get to its end
            yield from shorter_runs(witness, self._inputs)
        if samples := self._samples():
            yield replace(witness, cells={**witness.cells, **samples})
        yield witness
        yield from other_schedules(witness, self._summary.flow)
        # Branches on floating-point data mostly test for zero; what is written must still differ from it.
        yield replace(witness, fill="zero", cells=self._with_ones_written(witness, model, finding))
        # Small sizes can make values coincide, and a loop before the defect may need to run.
        roomy = [[ge(term, 3), ge(term, 1)] for term in unknowns if term in self._inputs.unknowns]
        other = self._preferred_model(formula, roomy + preferences) if modest and roomy else None
        yield replace(self._witness(other, formula, finding) if other else witness, seed=1)

    def _samples(self) -> dict[str, dict[int, bytes]]:
        """What the host code is seen to put in the inputs that the kernel's integers come from."""
        read = {cell.array.name for cell in self._summary.cells.values() if cell.initial}
        arrays = {
            each.name: each.value.array for each in self._inputs.kernel.parameters if isinstance(each.value, Address)
        }
        return {
            array: {0: buffer.sample}
            for name, buffers in self._inputs.launch.buffers.items()
            for buffer in buffers
            if buffer.sample and (array := arrays.get(name, "")) in read
            if (element := self._inputs.arrays[array].element) and element.kind == "i"
        }

    def _with_ones_written(self, witness: Witness, model: Model, finding: Finding) -> dict[str, dict[int, bytes]]:
        cells = defaultdict(dict, {name: dict(held) for name, held in witness.cells.items()})
        for event, action, view in finding.parties:
            written = (
                (view(value) for value, _ in event.values or ())
                if isinstance(event, Access) and action == "write"
                else ()
            )
            for term in subterms(*written):
                cell = self._summary.cells.get(term.value) if term.op is Op.APPLY else None
                if cell and cell.array.element and cell.array.element.is_float and 8 * cell.size in _FLOAT_FORMATS:
                    cells[cell.array.name][model(term.args[-1])] = struct.pack(_FLOAT_FORMATS[8 * cell.size], 1.0)
        return dict(cells)

    def _small(self, term: Term) -> list[Term]:
        """Constraints that make it easy to read and to run, the best first."""
        inputs = self._inputs
        if term in inputs.bases:
            return [all_of((ge(term, 1), eq(mod(term, 16), 0))), ge(term, 1)]
        if term in inputs.block_dim[:2]:
            is_flat = inputs.block_dim[1].is_const or inputs.block_dim[0].is_const
            sizes = (64, 32, 128, 256, 512, 1024) if is_flat and term is inputs.block_dim[0] else (16, 8, 32, 4)
            return [eq(term, size) for size in sizes if term.lo <= size <= term.hi] + [le(term, 64)]
        if term in inputs.block_dim[1:] + inputs.grid_dim[1:]:
            return [le(term, 1), le(term, 2), le(term, 32)]
        if term.op is Op.APPLY and term.value not in self._summary.cells and term.lo < 0:
            return []
        if term.op is Op.APPLY and term.value in self._summary.unknowns.pointers:
            return []
        is_index = term in (*inputs.thread, *map(twin, inputs.thread))
        ranges = [(0, 4), (0, 64), (0, 4096), (-64, 64), (-1 << 16, 1 << 20)]
        if term in inputs.unknowns:
            ranges = [(1, 4), (1, 64), (1, 4096), *ranges[:1], (1, 1 << 20), *ranges[3:]]
        preferences = [within(term, lo, hi) for lo, hi in ranges if term.lo <= hi and not is_index]
        return [choices for choices in preferences if choices is not TRUE]

    def _preferred_model(
        self, formula: Term, preferences: list[list[Term]], known: Model | None = None, is_brief: bool = False
    ) -> Model | None:
        """A model that meets each preference in turn as well as it can. Each lists soft constraints, the best first."""
        solve = self._solver.solve_modestly
        if (answer := solve(all_of((formula, *(choices[0] for choices in preferences))))).found:
            return answer.model
        model = known if known and known(formula) else answer.model if (answer := solve(formula)).found else None
        if is_brief and model is not None and (factors := covering_factors(formula)):
            # With its factors fixed the search is linear, and quick.
            fixed = {term: model(term) for term in factors if term.op is Op.VAR and abs(model(term)) <= _SMALL_FACTOR}
            formula = all_of((formula, *(eq(term, value) for term, value in fixed.items())))
        questions = max(_EFFORT // size_of(formula, _EFFORT), _FEWEST_QUESTIONS)
        for choices in preferences[:_MOST_PREFERENCES] if model else ():
            for choice in choices:
                narrower = all_of((formula, choice))
                if model is not None and (near := _changed_to_meet(model, choice, narrower)):
                    formula, model = narrower, near
                    break
                questions -= 1
                if questions >= 0 and (answer := solve(narrower)).found:
                    formula, model = narrower, answer.model
                    break
        return model

    def _witness(self, model: Model, formula: Term, finding: Finding | None) -> Witness:
        inputs, launch = self._inputs, self._inputs.launch
        free = {term: min(max(3, term.lo), term.hi) for term in inputs.unknowns if term.value not in formula.symbols}
        model = model.extended(
            {term: term.lo if term in inputs.block_dim + inputs.grid_dim else value for term, value in free.items()}
        )
        block, grid = index_in(model, inputs.block_dim), index_in(model, inputs.grid_dim)
        parameters = inputs.kernel.parameters
        involved = (
            [index_in(model, inputs.block, party.view) for party in finding.parties]
            if finding
            else [(0, 0, 0), (min(1, grid[0] - 1), 0, 0)]
        )
        meets = any(isinstance(s, Barrier) and s.scope is Scope.GRID for s in self._summary.flow.statements)
        whole = prod(grid) <= 4 or (meets and prod(grid) * prod(block) <= _MOST_THREADS)
        nulls = (
            p.name
            for p in parameters
            if isinstance(p.value, Address)
            and (address := inputs.names[p.name]).symbols <= formula.symbols
            and not model(address)
        )
        sizes, leads = dict(launch.array_bytes), {}
        if finding and finding.room and finding.array:
            room, name = finding.room, finding.array.name
            lead = model(room.lead) if room.lead and (room.is_allocation or room.size) else 0
            sizes |= {name: max(model(room.size) - lead, 0)} if room.size and finding.array.size is None else {}
            lead += 0 if room.is_allocation and room.lead else (model(inputs.addresses[name]) - lead) % 16
            leads = {name: lead} if lead else {}
        arguments = {p.name: self._argument(p, p.value, model) for p in parameters if isinstance(p.value, Var)}
        for each in launch.divisors:
            arguments |= each.numbers(max(int(arguments[each.divisor]), 1))
        witness = Witness(
            block,
            grid,
            arguments,
            self._cells(model),
            None if whole else tuple(dict.fromkeys(involved)),
            tuple(nulls),
            launch.aliases,
            global_offset=launch.global_offset,
            array_bytes=sizes,
            array_leads=leads,
            rank=launch.rank,
        )
        return with_zeros(witness, inputs)

    def _argument(self, parameter: Parameter, var: Var, model: Model) -> int | float:
        term = self._inputs.names[parameter.name]
        if not var.type.is_float:
            return model(term)
        if not term.is_const:  # the solver knows nothing of what a float's bits mean
            return 1.5
        bits, width = (model(term) << 16, 32) if var.type.kind == "bf" else (model(term), var.type.bits)
        return float(struct.unpack(_FLOAT_FORMATS[width], bits.to_bytes(width // 8, "little"))[0])

    def _cells(self, model: Model) -> dict[str, dict[int, bytes]]:
        """What the model read. A later version's value is put there from the start, in case it is never overwritten."""
        cells: dict[str, dict[int, bytes]] = defaultdict(dict)
        described = self._summary.cells
        points = [
            (described[symbol], args, value) for (symbol, args), value in model.points.items() if symbol in described
        ]
        for cell, args, value in sorted(points, key=lambda point: point[0].initial):
            is_fixed = cell.array.immutable or cell.array.name in self._inputs.launch.unwritten
            is_fixed |= cell.array not in self._inputs.kernel.arrays
            if not is_fixed and not (cell.array.element and cell.array.element.is_float):
                cells[cell.array.name][args[-1]] = (value % (1 << 8 * cell.size)).to_bytes(cell.size, "little")
        return dict(cells)
