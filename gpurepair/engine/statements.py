"""The effect of each statement on the summary."""

from __future__ import annotations

from typing import NamedTuple

from gpurepair.engine.collectives import collective_result, gives_one_result, own_vote, source_of
from gpurepair.engine.contents import InputContents, largest
from gpurepair.engine.events import Access, Check, Exchange, Repeat, Signal, Sync, Uniform, Unshared, Visit
from gpurepair.engine.indices import IndexChecks
from gpurepair.engine.inputs import Inputs
from gpurepair.engine.matrices import matrix_span
from gpurepair.engine.memory import Memory, Version
from gpurepair.engine.overflow import Overflow
from gpurepair.engine.pointers import Target, resolve
from gpurepair.engine.policy import Policy, Tracked
from gpurepair.engine.recorder import Recorder
from gpurepair.engine.slicing import Slice
from gpurepair.engine.specification import Specification
from gpurepair.engine.unknowns import Unknowns
from gpurepair.engine.values import Values, typed
from gpurepair.ir import nodes as il
from gpurepair.ir.dataflow import ANYWHERE, Dataflow
from gpurepair.ir.divisors import fast_divisions
from gpurepair.ir.operands import inputs_of, spans_of, targets_of
from gpurepair.ir.operations import SPECIFICATION
from gpurepair.results import AccessKind, DefectKind
from gpurepair.symbolic.division import congruent, mod, wrap
from gpurepair.symbolic.logic import FALSE, TRUE, all_of, any_of, as_number, conjuncts, eq, ge, ite, le, negate, truth
from gpurepair.symbolic.pieces import rejoined
from gpurepair.symbolic.terms import ZERO, Op, Symbol, Term, apply, const

_DEEPEST_TERM = 60
_MBARRIER = il.Const(8, il.I64)
_MESSAGES = {
    "assert": "this assertion might not hold",
    "precondition": "a precondition for this call might not hold",
    "postcondition": "postcondition might not hold on all return paths",
    "invariant": "loop invariant might not hold",
}


class Ticket(NamedTuple):
    """What an atomic addition gave a thread."""

    access: Access
    result: Term
    step: Term
    bits: int
    epoch: Version
    start: Term | None
    """What the counter held before the epoch's first addition, if the ticket matters."""


class Statements:
    def __init__(self, flow: Dataflow, inputs: Inputs, policy: Policy) -> None:
        self.flow, self.inputs, self.policy = flow, inputs, policy
        written = {name for name, _ in flow.writes(flow.statements)}
        owners = set(inputs.arrays) if ANYWHERE in written else {inputs.owner[name] for name in written}
        self.slice = Slice(flow, policy, {ANYWHERE, *(name for name in inputs.arrays if inputs.owner[name] in owners)})
        self.recorder = Recorder()
        self.unknowns = Unknowns(inputs)
        self.overflow = Overflow(inputs, policy, self.unknowns)
        rounded = set() if policy.formulas else self.slice.rounded()
        self.values = Values(inputs, self.overflow, self.unknowns, self.recorder.learn, policy.formulas, rounded)
        self.memory = Memory(inputs, self.unknowns, self.recorder, policy.memory, owners)
        self.contents = InputContents(inputs, self.recorder, self.overflow)
        self._indices = IndexChecks(flow, inputs, self.unknowns, self.recorder) if policy.checks_memory else None
        self._divisions = {
            division.result: (division.dividend, divisor)
            for divisor in inputs.launch.divisors
            for division in fast_divisions(flow)
            if division.uses(divisor)
        }
        self._tables: dict[Symbol, il.Array] = {}
        self.specification = Specification(inputs, self.unknowns, self.recorder)
        self.variables: dict[il.Var, Term] = {var: typed(term, var.type) for var, term in inputs.scalars.items()}
        self._has_ghost_reads = any(isinstance(each, il.Load) and each.ghost for each in flow.statements)
        self._active_masks: set[tuple[Term, Term, tuple[Repeat, ...]]] = set()
        """Each with the guard and loops in which it was taken. Its lanes all come to wherever those are the same."""
        self.tickets: list[Ticket] = []
        self.requirements: list[Term] = []

    def value(self, operand: il.Operand) -> Term:
        if isinstance(operand, il.Var):
            if operand in self.slice.arbitrary:
                return typed(self._arbitrary(operand, "a value computed from a thread's own data"), operand.type)
            return self.variables[operand]
        if isinstance(operand, il.Address):
            return self.inputs.addresses[operand.array]
        if operand.type == il.BOOL:
            return truth(bool(operand.bits))
        return congruent(const(operand.bits), 1 << operand.type.bits)

    def bind(self, var: il.Var, value: Term) -> None:
        if value.depth > _DEEPEST_TERM:
            args = self.unknowns.variables_in([value])
            value = typed(self.unknowns.standing_for(var, args, "the result of a long computation"), var.type)
        self.variables[var] = value

    def visit(self, node: il.Statement | il.Terminator) -> None:
        if self.policy.watches(node):
            values, results = (tuple(map(self.value, each)) for each in (inputs_of(node), targets_of(node)))
            self.recorder.events.append(
                Visit(**self.recorder.place(node.position), node=node, values=values, results=results)
            )

    def run(self, statement: il.Statement) -> None:
        if self.slice.only_locates(statement):
            self._locate(statement)
            return
        match statement:
            case il.Assign(target, op, args):
                values = [self.value(arg) for arg in args]
                if op in SPECIFICATION:
                    self.bind(
                        target,
                        self.specification.compute(
                            op, values, self._targets(args[0]) if args and args[0].type == il.PTR else []
                        ),
                    )
                else:
                    if self._indices:
                        self._indices.check(statement, self.value)
                    self.overflow.is_exact = target not in self.slice.decisive and self.policy.assumes_bounds
                    if division := self._divisions.get(target):
                        dividend, divisor = self.value(division[0]), self.inputs.names[division[1].divisor]
                        self.bind(target, self.values.fast_quotient(statement, values, dividend, divisor))
                    else:
                        self.bind(target, self.values.compute(statement, values))
                    self.overflow.is_exact = False
            case il.Load():
                self._load(statement)
            case il.Store():
                self._store(statement)
            case il.Havoc(target, reason):
                self.bind(target, typed(self._arbitrary(target, None if statement.unset else reason), target.type))
            case il.Atomic():
                self._atomic(statement)
            case il.Copy():
                self._copy(statement)
            case il.Fill():
                self._span("write", statement, statement.destination, statement.length)
            case il.Touch():
                self._span("write" if statement.writes else "read", statement, statement.pointer, statement.length)
            case il.Barrier() | il.Site():
                self._sync(statement)
            case il.Commit() | il.Wait():
                self._signal(statement)
            case il.Collective():
                self._collective(statement)
            case il.Claim():
                self._claim(statement)
            case il.Initialise() | il.Arrive() | il.Await():
                self._split_barrier(statement)
            case il.BulkCopy():
                self._bulk_copy(statement)
            case il.MatrixRead():
                self._matrix_read(statement)

    def _arbitrary(self, var: il.Var, origin: str | None) -> Term:
        return self.unknowns.standing_for(var, self.inputs.identity + self.recorder.counters, origin)

    def _targets(self, pointer: il.Operand) -> list[Target]:
        candidates = self.flow.targets(pointer)
        targets = resolve(self.value(pointer), candidates, self.inputs, self.unknowns.pointers, self._tables)
        return [target for target in targets if self.recorder.beyond_guards(target.condition) is not FALSE]

    def _check(
        self,
        kind: DefectKind,
        message: str,
        position: il.Position,
        when: Term,
        holds: Term,
        array: il.Array | None = None,
    ) -> None:
        if holds is not TRUE:
            place = self.recorder.place(position, when)
            self.recorder.events.append(Check(**place, condition=holds, kind=kind, message=message, array=array))

    def _access(self, kind: AccessKind, statement: il.Statement, target: Target, size: Term) -> Access:
        """The access, which is also recorded if it can race."""
        array, position, recorder = target.array, statement.position, self.recorder
        when = all_of((target.condition, ge(size, 1)))
        offset = rejoined(target.offset, recorder.guard)
        access = Access(
            **recorder.place(position, when), kind=kind, array=array, offset=offset, size=size,
            statement=statement, lineage=recorder.lineage,
        )  # fmt: skip
        if (isinstance(statement, il.Load) and statement.ghost) or access.guard is FALSE:
            return access
        if target.null:
            self._check("assertion", "possible null pointer access", position, when, FALSE)
        elif array is None or array.space in il.ALL_SPACES:
            recorder.events.append(access)
        elif array.space is il.Space.CONSTANT and kind != "read":
            self._check("assertion", "possible attempt to modify constant memory", position, when, FALSE, array)
        if array is not None and array.space not in il.ALL_SPACES and self.policy.checks_memory:
            recorder.events.append(Unshared(**recorder.place(position, when), access=access))
        if array is not None and self.policy.checks_bounds:
            length = self.inputs.launch.array_bytes.get(array.name, array.size)
            inside = all_of((ge(target.offset, 0), TRUE if length is None else le(target.offset + size, length)))
            self._check(
                "bounds", f"possible array out-of-bounds access on array {array.label}", position, when, inside, array
            )
        return access

    def _locate(self, statement: il.Statement) -> None:
        """For private memory whose contents do not matter."""
        for kind, pointer, length in spans_of(statement):
            size = const(length) if isinstance(length, int) else self._length(length)
            for target in self._targets(pointer):
                if not (
                    target.array and target.offset.lo >= 0 and (target.offset + size).hi <= (target.array.size or 0)
                ):
                    self._access(kind, statement, target, size)

    def _length(self, length: il.Operand) -> Term:
        return self.overflow.number(self.value(length), length.type.bits, signed=False)

    def _load(self, statement: il.Load) -> None:
        size = const(sum(var.type.size for var in statement.targets))
        results: list[Term] = []
        for target in self._targets(statement.pointer):
            values = self._read(target, statement.targets)
            access = self._access("read", statement, target, size)
            if target.array and target.certain and target.array.space in il.ALL_SPACES and len(values) == 1:
                access.unchanged = self.memory.is_own(target.array, target.offset, statement.targets[0].type)
            for value in values if target.condition is TRUE else ():
                self._note_input(statement.pointer, value)
            access.values = tuple(
                (value, 8 * var.type.size) for value, var in zip(values, statement.targets, strict=True)
            )
            if self._has_ghost_reads and not statement.ghost:
                self._relate_to_interval_start(target, statement.targets, values)
            results = [ite(target.condition, new, old) for new, old in zip(values, results or values, strict=True)]
        for place, var in enumerate(statement.targets):
            self.bind(var, typed(results[place] if results else ZERO, var.type))

    def _note_input(self, pointer: il.Operand, value: Term) -> None:
        """If it is an element of an input, the launch's conditions may speak of it."""
        cell = self.memory.cells.get(value.value) if value.op is Op.APPLY else None
        if not (
            self.inputs.launch.contents and cell and cell.initial and len(names := self.flow.targets(pointer)) == 1
        ):
            return
        array = self.inputs.arrays.get(min(names))
        if array and array.name in self.inputs.pointees and value.value in self.unknowns.pointers:
            if cell.array is array:
                self._tables[value.value] = self.inputs.pointees[array.name]
        elif array and (cell.size, cell.array.signed) == (array.element_size, array.signed):
            self.contents.on_read(array, value)

    def _relate_to_interval_start(self, target: Target, variables: tuple[il.Var, ...], values: list[Term]) -> None:
        """It rests on the read having no race, so it is learnt only once the read is recorded."""
        offset = target.offset
        for var, value in zip(variables, values, strict=True):
            if target.array and target.condition is TRUE and var in self.slice.relevant and not var.type.is_float:
                self.memory.relate_to_interval_start(target.array, offset, var.type, value)
            offset += var.type.size

    def _read(self, target: Target, variables: tuple[il.Var, ...]) -> list[Term]:
        if target.array is None or not target.certain or self.slice.ignores(target.array):
            agree = self.policy.memory.tracked is Tracked.ONE_LOAD and not self.flow.private
            args = ((*self.inputs.block, target.offset) if agree else self.inputs.identity) + self.recorder.counters
            return [
                self.unknowns.standing_for(var, args, "a value read through an unknown pointer") for var in variables
            ]
        loaded, offset = [], target.offset
        for var in variables:
            matters = var in self.slice.relevant and not var.type.is_float
            loaded.append(self.memory.load(target.array, offset, var.type, matters))
            offset += var.type.size
        return loaded

    def _store(self, statement: il.Store) -> None:
        values = [(as_number(self.value(operand)), operand.type) for operand in statement.values]
        for target in self._targets(statement.pointer):
            access = self._access("write", statement, target, const(sum(type.size for _, type in values)))
            access.values = tuple((value, 8 * type.size) for value, type in values)
            if target.array is None or not target.certain:
                self._clobber(target)
                continue
            offset, same = target.offset, []
            for value, type in values:
                if target.array.space in il.ALL_SPACES:
                    old = self.memory.load(target.array, offset, type, matters=False)
                    same.append(eq(mod(old - value, 1 << 8 * type.size), 0) if old.symbols <= value.symbols else FALSE)
                self.memory.store(
                    target.array,
                    access.guard,
                    offset,
                    type,
                    value if type.bits % 8 == 0 else mod(value, 1 << type.bits),
                )
                offset += type.size
            access.unchanged = all_of(same)

    def _clobber(self, target: Target, atomically: bool = False) -> None:
        if not target.null:
            self.memory.forget([target.array.name] if target.array else self.inputs.arrays, atomically)

    def _atomic(self, statement: il.Atomic) -> None:
        var = statement.target
        result = self._arbitrary(var, "the result of an atomic operation")
        for target in self._targets(statement.pointer):
            access = self._access("atomic", statement, target, const(var.type.size))
            access.scope = statement.scope
            if statement.op != "load":
                self._clobber(target, atomically=True)
            if target.array is not None and target.certain and (step := self._step_of(statement)) is not None:
                epoch, start = self.memory.epochs[target.array.name], None
                if var in self.slice.relevant and target.condition is TRUE:
                    start = self.memory.load(target.array, target.offset, var.type, matters=True, version=epoch)
                    self._note_input(statement.pointer, start)
                    if self.contents.of_element(start) is not TRUE:
                        self.overflow.limit(result.value, {largest(target.array): 1})
                self.tickets.append(Ticket(access, result, step, var.type.bits, epoch, start))
        self.bind(var, typed(result, var.type))

    def _step_of(self, statement: il.Atomic) -> Term | None:
        if statement.op not in ("add", "sub", "inc", "dec") or statement.target.type.bits < 32:
            return None
        amount = wrap(self.value(statement.args[0]), statement.target.type.bits, signed=True)
        if statement.op in ("inc", "dec"):  # these go round at their argument
            return const(1 if statement.op == "inc" else -1) if amount is const(-1) else None
        return amount if statement.op == "add" else -amount

    def _span(self, kind: AccessKind, statement: il.Statement, pointer: il.Operand, length: il.Operand) -> list[Access]:
        size = self._length(length)
        accesses = []
        for target in self._targets(pointer):
            accesses.append(self._access(kind, statement, target, size))
            if kind == "write":
                self._clobber(target)
        if isinstance(statement, il.Fill):
            for access in accesses:
                access.values = ((self.value(statement.byte), 8),)
        return accesses

    def _copy(self, statement: il.Copy) -> None:
        token = None if statement.event is None else self.value(statement.event)
        if statement.mode == "group":
            operands = (statement.destination, statement.source, statement.length, statement.event or statement.length)
            self.recorder.events.append(
                Uniform(**self.recorder.place(statement.position), values=tuple(map(self.value, operands)))
            )
        reads = self._span("read", statement, statement.source, statement.length)
        contents = self._contents(reads[0]) if len(reads) == 1 and statement.mode == "now" else None
        for access in reads + (writes := self._span("write", statement, statement.destination, statement.length)):
            access.mode, access.token = statement.mode, token
        for access in writes if contents else ():
            access.values = contents

    def _contents(self, read: Access) -> tuple[tuple[Term, int], ...] | None:
        """A value that is equal for two copies only if they copy the same bytes."""
        if read.array is None or read.array.space is il.Space.PRIVATE or not read.size.is_const:
            return None
        first = self.memory.whole(read.array, read.offset)
        return None if first is None else ((apply(self.unknowns.symbol("bytes", 0, 2**63), first), 64),)

    def _sync(self, statement: il.Barrier | il.Site) -> None:
        mask = self.value(statement.mask) if isinstance(statement, il.Barrier) and statement.mask is not None else None
        event = Sync(**self.recorder.place(statement.position), statement=statement, mask=mask)
        self.recorder.events.append(event)
        self.memory.interval += 1
        if isinstance(statement, il.Barrier) and statement.scope is not il.Scope.WARP:
            self.memory.last_barrier = event

    def _signal(self, statement: il.Commit | il.Wait) -> None:
        token = self.value(statement.event) if isinstance(statement, il.Wait) and statement.event is not None else None
        if token is not None:
            self.recorder.events.append(Uniform(**self.recorder.place(statement.position), values=(token,)))
        self.recorder.events.append(Signal(**self.recorder.place(statement.position), statement=statement, token=token))

    def _split_barrier(self, statement: il.Initialise | il.Arrive | il.Await) -> None:
        """Only the access to an mbarrier is recorded. A client that cares what it orders watches the statement."""
        if isinstance(statement, il.Initialise):
            self._span("write", statement, statement.pointer, _MBARRIER)
        elif statement.kind == "mbarrier":
            self._span("atomic", statement, statement.barrier, _MBARRIER)
        for var in targets_of(statement):
            self.bind(var, typed(self._arbitrary(var, "the state of an mbarrier"), var.type))

    def _bulk_copy(self, statement: il.BulkCopy) -> None:
        """A tensor has no offsets, and so no access."""
        if statement.barrier is not None:
            self._span("atomic", statement, statement.barrier, _MBARRIER)
        if not (statement.coordinates and statement.barrier):
            self._span("read", statement, statement.source, statement.length)
        if statement.barrier or not statement.coordinates:
            self._span("write", statement, statement.destination, statement.length)

    def _matrix_read(self, statement: il.MatrixRead) -> None:
        (target,) = self._targets(statement.base)
        if span := matrix_span(statement, self.value(statement.descriptor), self.value(statement.base)):
            self._access("read", statement, target._replace(offset=span[0]), span[1])
        else:
            offset = self._arbitrary(il.Var("matrix", il.I32), "a matrix descriptor of an unknown layout")
            self._access("read", statement, target._replace(offset=offset), const(1))

    def _collective(self, statement: il.Collective) -> None:
        inputs, recorder, target = self.inputs, self.recorder, statement.target
        needed, together = target in self.slice.needed, target not in self.policy.nonuniform
        args = [self.value(arg) for arg in statement.args if needed]
        mask = None if statement.mask is None else self.value(statement.mask)
        active = (mask, recorder.guard, recorder.loops) in self._active_masks
        relied_on = needed and together and gives_one_result(statement)
        exchange = Exchange(
            **recorder.place(statement.position), statement=statement, of_active_lanes=active,
            mask=None if active else mask, relied_on=relied_on, args=tuple(args),
            source=source_of(statement, args, inputs) if relied_on else None,
        )  # fmt: skip
        recorder.events.append(exchange)
        if not needed:
            return
        exchange.result = result = collective_result(statement, args, mask, together, inputs, self.unknowns, recorder)
        self.bind(target, result)
        if statement.op == "activemask":
            self._active_masks.add((result, recorder.guard, recorder.loops))
        elif statement.op == "ballot" and target in self.flow.in_masks:  # elsewhere it costs more than it gives
            recorder.learn(own_vote(result, args[0], mask, inputs), result.value)

    def _claim(self, claim: il.Claim) -> None:
        recorder, condition = self.recorder, self.value(claim.condition)
        if claim.kind == "candidate":
            return
        if claim.kind in ("assume", "requires") and self.specification.logs_in(condition):
            # One unknown stands for a logged access at every claim, so a fact about it would bind the later ones too.
            condition = all_of(part for part in conjuncts(condition) if not self.specification.logs_in(part))
        if claim.kind == "requires" and not recorder.loops:
            self.requirements.append(any_of((negate(recorder.guard), condition)))
        if claim.kind not in ("assume", "requires") and condition is not TRUE:
            place = recorder.place(claim.position)
            message = claim.message or _MESSAGES[claim.kind]
            if claim.kind == "assert" and claim.message:
                message = f"{_MESSAGES['assert']} ({claim.message})"
            recorder.events.append(Check(**place, condition=condition, kind="assertion", message=message, claim=claim))
        if claim.kind in ("assume", "requires") or (claim.kind != "assert" and self.specification.is_plain(condition)):
            recorder.learn(condition)
