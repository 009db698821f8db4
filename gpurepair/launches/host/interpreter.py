"""Runs host functions on symbols: both sides of each branch, joined where they meet, and calls as they are reached."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from gpurepair.deadline import Deadline
from gpurepair.frontend.llvm.syntax import Instruction
from gpurepair.launches.host import effects
from gpurepair.launches.host.body import Body, NotFollowed, Step
from gpurepair.launches.host.code import CUT, Entity
from gpurepair.launches.host.contents import Value, number
from gpurepair.launches.host.instructions import RETURN, Evaluator, Frame
from gpurepair.launches.host.machine import Call, Machine, Site
from gpurepair.launches.host.memory import State
from gpurepair.launches.host.models import model_of
from gpurepair.launches.host.names import Effect, effect_of, qualified, takes_only_an_address
from gpurepair.launches.host.pure import PureCalls
from gpurepair.launches.host.regions import Kind
from gpurepair.launches.host.widening import Widening
from gpurepair.symbolic.logic import FALSE, TRUE, all_of, as_number, eq, negate
from gpurepair.symbolic.terms import ZERO, Term, const

_MOST_STEPS = 3_000_000
_AMPLE_STEPS = 400_000
"""Each function that unseen code may call gets these, even once the most are spent."""
_CALL_STEPS, _LIBRARY_CALL_STEPS, _SPARING_CALL_STEPS = 60_000, 6_000, 1_000
"""For a call that leads to no launch: of the user's code, of a library's, and once the ample steps are spent."""
_REPEATED_STEPS = 40_000
"""For all the long calls of one such function."""
_LOOP_STEPS, _MOST_ITERATIONS, _MOST_EVEN_ITERATIONS = 12_000, 40, 16
_MOST_DOUBLED = 1 << 16
_FACTS_PER_STEP = 4
_MOST_ROUNDS = 16
_DEEPEST_CALL, _MOST_RECURSION = 128, 2
_JUMPS = frozenset(("break", "continue", "goto"))

Arrivals = dict[str, list[State]]


class OutOfSteps(Exception):
    pass


class Interpreter:
    def __init__(self, machine: Machine, deadline: Deadline) -> None:
        self._machine, self._memory, self._unknowns, self._deadline = (
            machine,
            machine.memory,
            machine.unknowns,
            deadline,
        )
        self._evaluator = Evaluator(machine)
        self._bodies: dict[Entity, Body] = {}
        self._models = cache(model_of)
        self._spent: Counter[Entity] = Counter()
        self._pure = PureCalls(machine.unknowns)
        self._contexts: dict[object, int] = {}
        self.steps, self._limit = 0, _MOST_STEPS
        self.wanted: set[Entity] = set()
        """A branch that is never taken is taken all the same, if only it leads to one of these."""

    def body(self, entity: Entity) -> Body:
        if entity not in self._bodies:
            self._bodies[entity] = Body(entity, self._machine)
        return self._bodies[entity]

    def run(self, call: Call, caller: Frame | None = None) -> tuple[State | None, Value | None]:
        """The state in which the callee returns, if it does, and its result."""
        entity = call.callee
        assert entity is not None and entity.function is not None
        body, context = self.body(entity), self._contexts.setdefault((call.site, entity), len(self._contexts))
        frame = Frame(body, caller, context, {}, caller.depth + 1 if caller else 0)
        self._root = call.root
        for parameter, value in zip(entity.function.parameters, call.arguments, strict=False):
            if parameter.byval:
                copy = self._evaluator.slot(frame, parameter.text, const(parameter.byval.size)).term
                call.store(copy, self._memory.load(call.state, number(value), parameter.byval.size))
                value = copy
            frame.registers[parameter.text] = value
        if not (returns := self._run_blocks(frame, body.order, call.state, None).get(RETURN)):
            return None, None
        state, result = self._memory.join(returns), entity.function.result
        value_returned = None if result.kind == "void" else self._evaluator.recall(frame, state, RETURN, result)
        for base in frame.locals:
            state.objects.pop(base, None)
        return state, value_returned

    def _run_blocks(self, frame: Frame, labels: Sequence[str], entry: State, head: str | None) -> Arrivals:
        """Returns the jumps out of the blocks, and those back to `head`."""
        pending: Arrivals = defaultdict(list)
        pending[labels[0]].append(entry)
        for label in labels:
            if arrivals := pending.pop(label, None):
                state = self._memory.join(arrivals)
                if label in frame.body.loops and label != head:
                    for target, states in self._run_loop(frame, label, state).items():
                        pending[target] += states
                else:
                    self._run_block(frame, label, state, pending)
        return pending

    def _run_loop(self, frame: Frame, head: str, entry: State, may_double: bool = True) -> Arrivals:
        """Iteration by iteration while that may soon come to an end, and otherwise once for all iterations."""
        machine, labels = self._machine, frame.body.loops[head]
        sites, seen, started, steps = (
            len(machine.sites),
            len(self._memory.first_seen),
            machine.regions.clock,
            self.steps,
        )
        exits: Arrivals = defaultdict(list)
        visits, gaps = [entry], []
        while len(visits) <= _MOST_ITERATIONS and (len(visits) == 1 or self.steps - steps < _LOOP_STEPS):
            found = self._run_blocks(frame, labels, visits[-1].copy(), head)
            back = found.pop(head, None)
            for target, states in found.items():
                exits[target] += states
            if not back:
                return exits
            visits.append(self._memory.join(back))
            if len(visits) == 2:
                for base, contents in self._memory.first_seen[seen:]:
                    if base.born <= started and base in visits[1].objects:
                        entry.objects.setdefault(base, contents)
            gaps.append(frame.loop_gaps.get(head))
            if len(visits) > 2 and found:
                # A test that goes either way is written out only where a constant doubles, as in rounding up.
                if not (doubled := max(_doubled(*visits[-2:]), default=0) * may_double):
                    break
                if doubled > _MOST_DOUBLED:
                    for target, states in self._run_loop(frame, head, visits[-1], may_double=False).items():
                        exits[target] += states
                    return exits
            elif not _may_soon_end(gaps):
                break
        widening = Widening(self._memory, entry, started, visits[1:3])
        # Widening may lose that two pointers are one, or that one is freed, so the first launch that shows it is kept.
        suspects = {site.stub: site for site in reversed(machine.sites[sites:]) if self._has_suspect_buffer(site)}
        for _ in range(_MOST_ROUNDS):
            del machine.sites[sites:]
            growth = machine.regions.growth
            exits = self._run_blocks(frame, labels, widening.head(), head)
            again = self._memory.join(back) if (back := exits.pop(head, None)) else None
            if (not again or widening.is_kept_by(again)) and growth == machine.regions.growth:
                facts = widening.settle(again) if again else ()
                made = [site._replace(guard=(*site.guard, *facts)) for site in machine.sites[sites:]]
                shown = {site.stub for site in made if self._has_suspect_buffer(site)}
                machine.sites[sites:] = [*(site for stub, site in suspects.items() if stub not in shown), *made]
                for state in (state for states in exits.values() for state in states):
                    state.assume(all_of(facts))
                    widening.on_leaving(state)
                return exits
        raise NotFollowed("a loop whose effect does not settle")

    def _has_suspect_buffer(self, site: Site) -> bool:
        """Whether it passes one twice, or one that is freed."""
        values = (cell.value for argument in site.arguments for cell in argument.cells.values())
        carried = (self._unknowns.carried(value) for value in values if isinstance(value, Term))
        bases = [base for own in carried if len(own) == 1 for base in own if base.is_exact]
        return len(set(bases) - site.freed) < len(bases)

    def _run_block(self, frame: Frame, label: str, state: State, pending: Arrivals) -> None:
        steps, registers, handlers = frame.body.steps(label), frame.registers, self._evaluator.handlers
        self.steps += len(steps) + self._machine.regions.work // _FACTS_PER_STEP
        self._machine.regions.work %= _FACTS_PER_STEP
        if self.steps > self._limit:
            raise OutOfSteps
        for index, (instruction, location) in enumerate(steps):
            opcode = instruction.opcode
            if handler := handlers.get(opcode):
                value = handler(frame, state, instruction)
            elif opcode in ("call", "invoke"):
                frame.location = location
                after, value = self._call(frame, state, instruction, (frame.context, label, index), pending)
                if after is None:
                    return
                state = after
            elif index == len(steps) - 1:
                break
            else:
                value = self._evaluator.other(frame, instruction)
            if value is not None:
                registers[instruction.result] = value
        self._leave(frame, label, state, steps[-1], pending)

    def _leave(self, frame: Frame, label: str, state: State, last: Step, pending: Arrivals) -> None:
        end, targets = last.instruction, frame.body.successors[label]
        if end.opcode == "ret":
            if end.operands:
                self._evaluator.remember(
                    frame, state, RETURN, self._evaluator.value(frame, end.operands[0]), end.operands[0].type
                )
            pending[RETURN].append(state)
            return
        tests = [TRUE] * bool(targets)
        if end.opcode == "br" and end.operands:
            tests = [test := self._evaluator.term(frame, end.operands[0]), negate(test)]
            if label in frame.body.tests_of_loops:
                frame.loop_gaps[frame.body.tests_of_loops[label]] = frame.gap
        elif end.opcode == "switch":
            value, *cases = (self._evaluator.term(frame, operand) for operand in end.operands)
            tests = [eq(as_number(value), as_number(case)) for case in cases]
            tests.insert(0, all_of(map(negate, tests)))
        tests = [state.decided(test) for test in tests]
        if self.wanted and TRUE in tests and len(tests) > 1:
            tests = self._towards_wanted(frame.body, targets, tests)
        taken = [
            (to, test)
            for to, test in zip(targets, tests, strict=False)
            if test is not FALSE and to in frame.body.relevant
        ]
        for count, (target, test) in enumerate(taken, 1):
            own = state if count == len(taken) else state.copy()
            own.assume(test)
            self._jump(frame, label, target, own, pending)

    def _towards_wanted(self, body: Body, targets: list[str], tests: list[Term]) -> list[Term]:
        leading = body.leading_to([label for label in body.order if body.mentions(label) & self.wanted])
        if targets[tests.index(TRUE)] in leading and len(leading.intersection(targets)) == 1:
            return tests
        which = self._unknowns.new(0, len(tests) - 1).term
        return [
            eq(which, at) if test is TRUE or to in leading else FALSE
            for at, (to, test) in enumerate(zip(targets, tests, strict=True))
        ]

    def _jump(self, frame: Frame, label: str, target: str, state: State, pending: Arrivals) -> None:
        for instruction, _ in frame.body.steps(target):
            if instruction.opcode != "phi":
                break
            operand = instruction.operands[instruction.labels.index(label)]
            self._evaluator.remember(
                frame, state, instruction.result, self._evaluator.value(frame, operand), operand.type
            )
        pending[target].append(state)

    def _call(
        self, frame: Frame, state: State, instruction: Instruction, site: tuple[int, str, int], pending: Arrivals
    ) -> tuple[State | None, Value | None]:
        self._deadline.check()
        operands = [operand for operand in instruction.operands if operand.text != "none"]
        arguments, types = [self._evaluator.value(frame, each) for each in operands], [each.type for each in operands]
        call = Call(self._machine, state, None, arguments, types, instruction.type, site, frame.position, self._root)
        callees = self._callees(frame, call, instruction)
        label = site[1]
        if (
            instruction.opcode == "invoke"
            and (pad := frame.body.successors[label][1]) in frame.body.relevant
            and self._may_throw(callees)
        ):
            throws, thrown = self._unknowns.choice(), state.copy()
            thrown.assume(throws)
            state.assume(negate(throws))
            for _, callee in callees:
                self._throw(replace(call, state=thrown, callee=callee))
            self._jump(frame, label, pad, thrown, pending)
        outcomes = []
        for count, (condition, callee) in enumerate(callees, 1):
            own = replace(call, state=state.copy()) if count < len(callees) else call
            own.callee = callee
            own.state.assume(condition)
            after, value = self._call_one(frame, own, instruction, pending)
            if after is not None and value is not None:
                value = self._evaluator.typed(value, instruction.type)
            outcomes += [(after, value)] if after else []
        if len(outcomes) < 2:
            return outcomes[0] if outcomes else (None, None)
        for after, value in outcomes if instruction.result else ():
            self._evaluator.remember(frame, after, instruction.result, value or ZERO, instruction.type)
        state = self._memory.join([after for after, _ in outcomes])
        return state, self._evaluator.recall(
            frame, state, instruction.result, instruction.type
        ) if instruction.result else None

    def _callees(self, frame: Frame, call: Call, instruction: Instruction) -> list[tuple[Term, Entity | None]]:
        """Each with its condition. None is a function that is not seen."""
        if instruction.callee is None:
            return [(TRUE, None)]
        if (entity := frame.body.entity.unit.entities.get(instruction.callee.text)) and entity.function:
            return [(TRUE, entity)]
        found: list[tuple[Term, Entity | None]] = []
        for condition, base, _ in self._memory.live_targets(
            call.state, self._evaluator.term(frame, instruction.callee)
        ):
            assert base is not None
            self._machine.note_use(base.regions)
            functions = sorted((r.entity for r in base.regions if r.entity and r.entity.function), key=repr)
            fitting: list[Entity | None] = [each for each in functions if base.is_exact or _suits(each, call)]
            fitting += [None] * (
                not base.is_exact and (not fitting or any(r.kind is Kind.OUTSIDE for r in base.regions))
            )
            which = self._unknowns.new(0, len(fitting) - 1).term if len(fitting) > 1 else ZERO
            found += [(all_of((condition, eq(which, at))), each) for at, each in enumerate(fitting)]
        return found

    def _may_throw(self, callees: list[tuple[Term, Entity | None]]) -> bool:
        reaches = [self._machine.code.reach(callee) if callee else None for _, callee in callees]
        return any(reach is None or reach.may_throw or reach.calls_pointers for reach in reaches)

    def _throw(self, call: Call) -> None:
        """Leaves the state in which the callee may have thrown, having done any part of its work."""
        callee = call.callee
        if callee and model_of(callee):
            effects.library_call(call, effect_of(qualified(callee.symbol)) or Effect.ANY)
        elif callee and callee.is_defined:
            effects.skipped_call(call, None)
        else:
            effects.foreign_call(call)

    def _call_one(
        self, frame: Frame, call: Call, instruction: Instruction, pending: Arrivals
    ) -> tuple[State | None, Value | None]:
        callee, state = call.callee, call.state
        if callee is None or callee.function is None:
            return state, effects.foreign_call(call)
        if qualified(callee.symbol) == CUT:
            return self._cut(frame, call, instruction, pending)
        if callee.symbol == "__cudaPushCallConfiguration" or frame.body.entity.is_stub:
            owner = frame.caller if frame.body.entity.is_stub and frame.caller else frame
            call.configuration = self._evaluator.slot(owner, "<<<>>>", None)
        if model := self._models(callee):
            return state, model(call)
        if not callee.is_defined:
            return state, effects.foreign_call(call)
        if self._is_lookup(call, callee):
            # One site stands for all, or the table would gain a region with each kernel.
            return state, effects.skipped_call(replace(call, site=callee), None)
        if self._machine.code.is_pure(callee) and (
            value := self._pure.result_of(call, lambda alone: self.follow(alone, frame))
        ):
            return state, value
        return self.follow(call, frame)

    def _is_lookup(self, call: Call, callee: Entity) -> bool:
        """Whether it only looks a kernel up in some table, which is slow to follow and tells nothing."""
        machine = self._machine
        if not takes_only_an_address(callee.symbol) or call.result.size >= 8 or callee in machine.launching:
            return False
        is_kernel = any(region.entity and region.entity.is_stub for region in self._unknowns.regions_of(call[0]))
        return is_kernel and not machine.code.reach(callee).launches

    def follow(self, call: Call, caller: Frame | None) -> tuple[State | None, Value | None]:
        """Runs the callee if that can be done, and otherwise takes it to do all that it could."""
        callee, machine = call.callee, self._machine
        assert callee is not None
        reason = f"'{callee.label}' takes too long to follow"
        matters = (
            callee in machine.launching or callee.is_stub or (callee.position and machine.code.reach(callee).launches)
        )
        if caller is None:
            self._limit = max(_MOST_STEPS, self.steps + _AMPLE_STEPS)
        outer, sites, start = self._limit, len(machine.sites), self.steps
        if _nesting(caller, callee) >= _MOST_RECURSION or (caller and caller.depth > _DEEPEST_CALL):
            reason = f"'{callee.label}' is recursive"
        elif self._spent[callee] < _REPEATED_STEPS:
            before = call.state.copy()
            if not matters:
                most = _CALL_STEPS if callee.leads_to_user else _LIBRARY_CALL_STEPS
                self._limit = min(outer, start + (most if start < _AMPLE_STEPS else _SPARING_CALL_STEPS))
            try:
                outcome = self.run(call, caller)
                if not matters and self.steps - start > _SPARING_CALL_STEPS:
                    self._spent[callee] += self.steps - start
                return outcome
            except NotFollowed as problem:
                reason = f"'{callee.label}' has {problem}"
            except RecursionError:
                reason = f"'{callee.label}' is too deeply nested to follow"
            except OutOfSteps:
                if self._limit == outer and caller:
                    raise
                self._spent[callee] += _REPEATED_STEPS
            finally:
                self._limit = outer
            del machine.sites[sites:]
            call.state = before
        if caller is None:
            raise NotFollowed(reason)
        return call.state, effects.skipped_call(call, reason)

    def _cut(self, frame: Frame, call: Call, instruction: Instruction, pending: Arrivals) -> tuple[State, Value | None]:
        """Code that does not compile is taken for a call of another file's function, with all that it names."""
        machine, entity = self._machine, frame.body.entity
        words = frozenset(machine.code.words_cut(entity.unit, instruction.operands[0].text))
        if words & _JUMPS or not words:
            raise NotFollowed("code that does not compile")
        text = entity.unit.debug.text
        named = [name for name, node in frame.body.variables.items() if text(node) in words or text(node) == "this"]
        entities = machine.code.named(words)
        call.arguments = [frame.registers[name] for name in named if name in frame.registers]
        call.arguments += [machine.constants.object_of(each).term for each in entities]
        reached = machine.regions.reachable(set().union(*map(self._memory.regions_in, call.arguments)))
        machine.expose_to_cut(words, frame.position(), reached)
        value = effects.foreign_call(call)
        if "return" in words and entity.function:
            returns, left, result = self._unknowns.choice(), call.state.copy(), entity.function.result
            left.assume(returns)
            call.state.assume(negate(returns))
            if result.kind != "void":
                self._evaluator.remember(
                    frame, left, RETURN, self._memory.outside_bytes(result.size, call.site), result
                )
            pending[RETURN].append(left)
        return call.state, value


def _suits(entity: Entity, call: Call) -> bool:
    """A call through a pointer of another type is undefined."""
    function = entity.function
    if function is None or function.result.size != call.result.size:
        return False
    return "..." in function.header or [each.type.size for each in function.parameters] == [
        each.size for each in call.types
    ]


def _nesting(frame: Frame | None, callee: Entity) -> int:
    count = 0
    while frame:
        count, frame = count + (frame.body.entity is callee), frame.caller
    return count


def _may_soon_end(gaps: list[int | None]) -> bool:
    """Not if the two sides of its test close in by even steps, and are still far apart."""
    if len(gaps) < 3:
        return True
    first, second, third = gaps[-3:]
    if first is None or second is None or third is None or second - first != third - second or second == third:
        return True
    return len(gaps) + abs(third // (third - second)) <= _MOST_EVEN_ITERATIONS


def _doubled(before: State, after: State) -> Iterator[int]:
    """The new values of the constants that have doubled."""
    for base, contents in before.objects.items():
        for offset, (_, _, old) in contents.cells.items() if after.objects[base] is not contents else ():
            new = after.objects[base].cells.get(offset)
            if new and isinstance(old, Term) and old.is_const and old.value > 1 and new.value is old * 2:
                yield 2 * old.value
