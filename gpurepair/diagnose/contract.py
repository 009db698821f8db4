"""Infers a kernel's contract: for a finding, ordinary conditions that rule it out, if there are any."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, combinations, islice, takewhile
from typing import NamedTuple

from gpurepair.diagnose.candidates import Candidate, Candidates, Kind
from gpurepair.diagnose.layouts import unwrapped
from gpurepair.diagnose.ordinary import Option, Ordinary
from gpurepair.diagnose.reliance import Reliance, unseen_scalars
from gpurepair.diagnose.stated import breaks
from gpurepair.engine.contents import elements_in, relation
from gpurepair.engine.events import Access, Check, Sync
from gpurepair.engine.inputs import Inputs, holds
from gpurepair.engine.policy import MODEST, Unrolling
from gpurepair.engine.summary import Summary
from gpurepair.errors import UsageError
from gpurepair.ir.launch import (
    ELEMENT,
    VALID_INDICES,
    Condition,
    Contents,
    EarlyExit,
    Launch,
    NoOverlap,
    Origin,
    Requirement,
)
from gpurepair.ir.nodes import PTR, Barrier, Kernel, Scope, Space
from gpurepair.solvers.smt import IMPOSSIBLE, Answer
from gpurepair.symbolic.division import div
from gpurepair.symbolic.logic import FALSE, TRUE, all_of, ge, within
from gpurepair.symbolic.narrowing import multiples_in
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import Op, Term, apply, parts, subterms
from gpurepair.verifier.bounds import has_index_from_data, is_always_outside
from gpurepair.verifier.divergence import Convergence
from gpurepair.verifier.findings import Finding
from gpurepair.verifier.pairing import Pairings
from gpurepair.verifier.prover import Prover

_MOST_REFUSALS = 4
_MOST_HARD_QUESTIONS = 20  # after these, guesses are no longer tried one by one
_MOST_EVENTS_TO_SEARCH = 300
_MODEST_ELEMENT = 1 << 16


class Judgement(NamedTuple):
    finding: Finding
    """Where there is no cure, narrowed to what an ordinary caller would meet."""
    cure: tuple[Requirement, ...] = ()
    is_needed: bool = True
    """Whether each condition of the cure was seen to be."""
    doubt: str | None = None
    """Why the finding may be no defect of the program, even if it can be replayed."""


def read_requirement(kernel: Kernel, text: str) -> Requirement | None:
    """A condition is proved as it is printed. None if it names something that the user could not."""
    from gpurepair.launches.conditions import read_condition  # its parser is slow to load

    try:
        (read,) = read_condition(text, [kernel])
    except UsageError:
        return None
    return read[0] if read and len(read) == 1 else None


class Contract:
    """For one launch."""

    def __init__(self, prover: Prover, launch: Launch) -> None:
        self._prover, self._launch, self._solver = prover, launch, prover.solver
        self._use(MODEST)
        self.is_in_use = False
        """Whether the kernel has needed a condition."""
        self._hard_questions = 0
        self._held = launch
        """With the conditions that the finding in hand is under."""
        self._read: dict[str, Requirement | None] = {}

    def _use(self, unrolling: Unrolling) -> None:
        self._candidates = Candidates(self._prover, self._launch, unrolling)
        self._ordinary = Ordinary(self._candidates, self._solver)
        self.reliance = Reliance(self._prover.flow, self._candidates)

    @cached_property
    def unchecked(self) -> frozenset[str]:
        """The arguments that host code passes on from callers that are not seen."""
        launch, names = self._launch, (each.name for each in self._prover.kernel.parameters)
        return frozenset(name for name in names if launch.origin and launch.origin_of([name]) < Origin.INPUT)

    def judge(self, summary: Summary, finding: Finding) -> Judgement:
        if finding.specification:
            return Judgement(finding)
        if finding.is_with_block:
            return self._for_some_work(summary, finding)
        self._held = summary.inputs.launch
        if finding.room and finding.room.grant:
            return Judgement(finding, (finding.room.grant,))
        if _needs_overlap(summary, finding):
            return Judgement(finding, (NoOverlap(),))
        if self._is_early_exit(summary, finding):
            return Judgement(finding, (EarlyExit(),), is_needed=False)  # a later condition may keep all threads in
        if summary.policy.unrolling is not self._candidates.unrolling:
            self._use(summary.policy.unrolling)
        options = list(self._options(summary, finding)) if self.reliance.has_unseen(summary) else []
        for _ in range(_MOST_REFUSALS):
            taken, answer = self._meant(finding, options)
            # With these built into its terms, an undecided finding may be easier to rule out.
            is_closed = answer.impossible or answer.found or not taken
            cure = self._with_guess(finding, options, taken, answer) if is_closed and not answer.impossible else taken
            if cure and is_closed:
                cure = self._least(summary, finding, cure)
            if not cure or (culprit := self._ordinary.too_strong(finding, summary, cure)) is None:
                break
            options.remove(next(each for each in options if each.candidate == culprit.candidate))
        else:
            cure = None
        if cure:
            return Judgement(
                finding,
                tuple(each.requirement for each in cure),
                is_closed and all(each.term is not FALSE for each in cure),
            )
        judgement = self._narrowed(summary, finding, options)
        return (self._if_indices_are_valid(summary, finding) if judgement.doubt else None) or judgement

    def at_sight(self, summary: Summary, finding: Finding) -> Judgement | None:
        """The last resort at once, where the search for a better one would be long and would find none."""
        if _is_local(finding) and len(summary.timeline) > _MOST_EVENTS_TO_SEARCH:
            return self._if_indices_are_valid(summary, finding)
        loops, offset = finding.parties[0].event.loops, finding.offset
        if finding.answer.found or not loops or offset is None:
            return None
        # A pointer that each pass of a grid-stride loop moves on from where it was.
        carried = (each for each in parts(offset)[0] if each.op is Op.APPLY and each.args[:1] == (loops[0].counter,))
        covers = self._covers(summary, finding)[:1] if any(map(summary.unknowns.is_approximate, carried)) else ()
        return Judgement(finding, tuple(each.requirement for each in covers)) if covers else None

    def last_resort(self, summary: Summary, finding: Finding) -> Judgement | None:
        """For a finding that has no cure, and that did not show in a replay."""
        by_data = self._if_indices_are_valid(summary, finding) if _is_local(finding) else None
        return by_data or self.if_grid_covers_data(summary, finding)

    def _if_indices_are_valid(self, summary: Summary, finding: Finding) -> Judgement | None:
        """Where no formula says what the data must be like: a buffer's size is no argument, or floats decide."""
        event, array = finding.parties[0].event, finding.array
        access = event.access if isinstance(event, Check) and finding.kind == "bounds" else None
        if not (access and array and has_index_from_data(summary, array, access)):
            return None
        if not (finding.room and finding.offset and is_always_outside(finding.room, access, finding.offset)):
            return Judgement(finding, (VALID_INDICES[array.space],))
        return None

    def if_grid_covers_data(self, summary: Summary, finding: Finding) -> Judgement | None:
        """For a finding that cannot be replayed, since it needs a second pass of a loop over a very large grid."""
        if not (options := self._covers(summary, finding)):
            return None
        options += (each for each in self._options(summary, finding) if each.candidate.kind is Kind.SIGN)
        taken, answer = self._meant(finding, options)
        cure = self._least(summary, finding, taken) if answer.impossible else []
        return Judgement(finding, tuple(each.requirement for each in cure)) if cure else None

    def _covers(self, summary: Summary, finding: Finding) -> list[Option]:
        covers = (self._option(summary, finding, each, each.text) for each in self._candidates.covers(finding))
        held = summary.inputs.launch.conditions
        return [each for each in covers if each and each.term is not TRUE and each.requirement not in held]

    def _for_some_work(self, summary: Summary, finding: Finding) -> Judgement:
        """A prologue's copy outlasts the block if the loop that waits for it is empty, which a caller may rule out."""
        unseen = unseen_scalars(summary) & finding.formula.symbols
        positive = (ge(term, 1) for term in summary.inputs.unknowns if term.value in unseen)
        if (answer := self._solver.solve_modestly(formula := all_of((finding.formula, *positive)))).impossible:
            return Judgement(finding, doubt="it needs an argument that is not positive, which callers may never give")
        return Judgement(replace(finding, formula=formula, answer=answer))

    def _options(self, summary: Summary, finding: Finding) -> Iterator[Option]:
        launch = summary.inputs.launch
        for candidate in self._candidates.of(summary, finding):
            strengths = (
                self._option(summary, finding, candidate, each) for each in (candidate.text, *candidate.weaker[::-1])
            )
            option = next(filter(None, strengths), None)
            is_new = (
                option and option.term is not TRUE and option.requirement not in launch.conditions + launch.contents
            )
            if option and is_new and not (candidate.kind is Kind.LAYOUT and self._ordinary.always_holds(option)):
                yield option

    def _option(self, summary: Summary, finding: Finding, candidate: Candidate, text: str) -> Option | None:
        if text not in self._read:
            read = read_requirement(self._prover.kernel, text)
            self._read[text] = (
                None if not read or breaks(self._prover.kernel, self._launch, read, self._solver) else read
            )
        requirement = self._read[text]
        if isinstance(requirement, Contents):
            term = FALSE if candidate.kind is Kind.COUNTER else _of_contents(requirement, summary, finding.formula)
            return Option(candidate, requirement, term)
        if isinstance(requirement, Condition):
            return Option(candidate, requirement, holds(requirement.expression, summary.inputs.names))
        return None

    def _solve(self, finding: Finding, options: Sequence[Option]) -> Answer:
        formula = all_of((finding.formula, *(each.term for each in options)))
        # An index made from an input that has a condition is taken not to wrap.
        data = frozenset().union(*(each.term.symbols for each in options if isinstance(each.requirement, Contents)))
        elements = {term.value for term in subterms(formula) if term.op is Op.APPLY and term.value in data}
        if (plainer := unwrapped(formula, elements)) is not formula and self._solver.solve_quickly(plainer).impossible:
            return IMPOSSIBLE
        # A solver sees more in `4 * k` than in `n % 4 == 0`.
        multiples = dict(multiples_in(formula))
        if multiples and self._solver.solve_quickly(Substitution(multiples)(formula)).impossible:
            return IMPOSSIBLE
        answer = self._solver.solve_quickly(formula)
        if answer.found or answer.impossible:
            return answer
        self._hard_questions += 1
        return self._solver.solve_with_small_factors(formula)

    def _meant(self, finding: Finding, options: Sequence[Option]) -> tuple[list[Option], Answer]:
        """Takes those that go without saying, for as long as the finding's example breaks one."""
        taken: list[Option] = []
        answer = finding.answer
        while not answer.impossible:
            rest = (each for each in options if each.candidate.kind is not Kind.GUESS and each not in taken)
            broken = [each for each in rest if not (answer.found and answer.model and answer.model(each.term))]
            if not broken:
                break
            # Two strides may each ask to be the larger.
            options = [each for each in options if each not in broken]
            for each in broken:
                taken += [each] if self._ordinary.is_possible(self._held, [*taken, each]) else []
            answer = self._solve(finding, taken)
        return taken, answer

    def _with_guess(
        self, finding: Finding, options: Sequence[Option], taken: list[Option], answer: Answer
    ) -> list[Option] | None:
        model = answer.model if answer.found else None
        guesses = [each for each in options if each.candidate.kind is Kind.GUESS]
        together = [each for each in guesses if each.candidate.is_multiple or isinstance(each.requirement, Contents)]
        for more in (*([each] for each in guesses), together):
            if self._hard_questions > _MOST_HARD_QUESTIONS and more is not together:
                continue
            is_broken = any(not (model and model(each.term)) for each in more)
            if is_broken and self._ordinary.is_possible(self._held, [*taken, *more]):
                formula = all_of((finding.formula, *(each.term for each in (*taken, *more))))
                narrower = replace(finding, formula=formula, answer=self._solve(finding, [*taken, *more]))
                extra, after = self._meant(narrower, [each for each in options if each not in taken])
                if after.impossible:
                    return [*taken, *extra, *more]
        return None

    def _least(self, summary: Summary, finding: Finding, cure: list[Option]) -> list[Option]:
        for option in reversed(cure):
            if self._solve(finding, rest := [each for each in cure if each is not option]).impossible:
                cure = rest
                continue
            for text in takewhile(option.requirement.text.__ne__, option.candidate.weaker):
                weaker = self._option(summary, finding, option.candidate, text)
                if weaker and self._solve(finding, [*rest, weaker]).impossible:
                    cure = [weaker if each is option else each for each in cure]
                    break
        return cure

    def _is_early_exit(self, summary: Summary, finding: Finding) -> bool:
        """Whether the threads that miss a barrier have all returned."""
        event = finding.parties[0].event
        if finding.kind != "divergence" or not (isinstance(event, Sync) and isinstance(event.statement, Barrier)):
            return False
        if self._prover.kernel.language != "cuda" or summary.inputs.launch.excuses_exit:
            return False
        scope = event.statement.scope
        convergence = Convergence(Pairings(summary), self._solver, excuses_exit=True)
        return scope is Scope.BLOCK and convergence.divergence(event, scope, may_exit=True) is None

    def _narrowed(self, summary: Summary, finding: Finding, options: list[Option]) -> Judgement:
        taken: list[Option] = []

        def is_ordinary(option: Option) -> bool:
            is_fine = option.term is not FALSE and self._ordinary.is_possible(self._held, [*taken, option])
            return is_fine and self._ordinary.too_strong(finding, summary, [*taken, option]) is None

        # A defect that needs a size which is not round may be none for the callers.
        for option in (each for each in options if each.candidate.kind is not Kind.GUESS or each.candidate.is_multiple):
            texts = option.candidate.weaker[::-1] if option.candidate.is_multiple else ()
            weaker = (self._option(summary, finding, option.candidate, text) for text in texts)
            taken += islice(filter(is_ordinary, chain([option], filter(None, weaker))), 1)
        regardless = self.reliance.regardless(summary, finding)
        formula = all_of((finding.formula, regardless, *(each.term for each in taken)))
        if formula is finding.formula:
            return Judgement(finding)
        answer = finding.answer
        if not (answer.found and answer.model and answer.model(formula)):
            answer = self._solver.solve_modestly(formula)
        if answer.impossible or (not answer.found and finding.answer.found):
            doubt = "it needs arguments or contents that the callers may never give, and no ordinary condition says so"
            return Judgement(finding, doubt=doubt if finding.answer.found else None)
        return Judgement(replace(finding, formula=formula, answer=answer))


def _is_local(finding: Finding) -> bool:
    return finding.array is not None and finding.array.space is Space.PRIVATE


def _needs_overlap(summary: Summary, finding: Finding) -> bool:
    """Whether it is a race between two pointers that host code is not seen to place near each other."""
    inputs, events = summary.inputs, [party.event for party in finding.parties if isinstance(party.event, Access)]
    if finding.kind != "race" or not inputs.launch.overlaps:
        return False
    apart = Inputs(inputs.kernel, inputs.launch.given([NoOverlap()]))
    return not (events[0].offset - events[1].offset).symbols.isdisjoint(inputs.distances - apart.distances)


def _of_contents(condition: Contents, summary: Summary, formula: Term) -> Term:
    """Enough to tell whether it would help. The proof under it is made afresh."""
    arrays = [summary.inputs.arrays.get(name) for name in condition.arrays]
    if arrays[0] and arrays[0].element == PTR:
        return FALSE
    symbols = {
        cell.array: symbol for symbol, cell in summary.cells.items() if cell.initial and symbol in formula.symbols
    }
    if not (known := [array for array in arrays if array and array in symbols]) or len(known) < len(arrays):
        return TRUE
    elements = [elements_in(formula, symbols[array]) for array in known]
    # An index made from an input that has a condition is taken not to wrap.
    modest = all_of(within(each, -_MODEST_ELEMENT, _MODEST_ELEMENT) for own in elements for each in own)
    tests = {each: holds(condition.test, summary.inputs.names | {ELEMENT: each}) for each in elements[0]}
    if condition.kind == "each":
        return all_of((modest, *tests.values()))

    def beside(element: Term) -> list[Term]:
        index = div(element.args[-1], known[0].element_size)
        return [element, *(apply(symbols[array], (index * array.element_size,)) for array in known[1:])]

    pairs = combinations(elements[0], 2)
    facts = (relation(condition, list(zip(beside(a), beside(b), strict=True)), tests[a]) for a, b in pairs)
    return all_of((modest, *facts))
