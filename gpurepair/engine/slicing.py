"""The part of a kernel that can bear on a verdict. Arithmetic on a thread's own arrays seldom can."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Set

from gpurepair.engine.policy import Policy
from gpurepair.ir import nodes as il
from gpurepair.ir.dataflow import Dataflow
from gpurepair.ir.flow import Loop, blocks_in
from gpurepair.ir.graphs import reachable
from gpurepair.ir.operands import inputs_of, operands_of, targets_of, waits_for_lanes


class Slice:
    def __init__(self, flow: Dataflow, policy: Policy, may_race: Set[str]) -> None:
        """`may_race` are the arrays that some statement may write, under any of their names."""
        self._flow, self._watches, self._locates = flow, policy.watches, policy.checks_memory
        self._tracked = set(flow.private) if policy.checks_bounds else set()
        """The private arrays whose contents matter."""
        self._nullable = self._find_nullable()
        self.relevant = self._find_relevant(lambda statement: True)
        """The variables that an address, a branch, a mask or a claim may depend on."""
        self.decisive = self.relevant
        """Those that a defect may depend on. Where in a read-only array a value is read decides no race."""
        if policy.assumes_bounds and not (policy.checks_memory or policy.checks_bounds):
            self.decisive = self._find_relevant(
                lambda s: not isinstance(s, il.Load) or not may_race.isdisjoint(flow.targets(s.pointer))
            )
        self.arbitrary = self._find_arbitrary()
        """Other variables that come from a shuffle or unknown data. They are not computed, and may hold anything."""
        stored = (value for s in flow.statements if isinstance(s, il.Store) and self._counts(s) for value in s.values)
        self.needed = (
            self.relevant | flow.sources(value for value in stored if value not in self.arbitrary) - self.arbitrary
        )
        self.statements = {
            label: tuple(filter(self._is_kept, block.statements)) for label, block in flow.blocks.items()
        }
        self._exits: dict[Loop, il.Block | None] = {}

    def rounded(self) -> set[il.Var]:
        """The relevant integers that are made from floats, and all that they are computed from."""
        assigns = (each for each in self._flow.statements if isinstance(each, il.Assign) and each.args)
        made = (s.target for s in assigns if s.args[0].type.is_float and s.target.type.kind == "i")
        return self._flow.sources(each for each in made if each in self.relevant and each.type != il.BOOL)

    def ignores(self, array: il.Array) -> bool:
        """Whether it is a private array whose own loads and stores are left out, so that its contents are not known."""
        return array.name in self._flow.private and array.name not in self._tracked

    def only_locates(self, statement: il.Statement) -> bool:
        """Whether it is run for its addresses alone."""
        return self._locates and not self._counts(statement)

    def _counts(self, statement: il.Statement) -> bool:
        """False for an access to private arrays alone, none of which matters."""
        if not isinstance(statement, il.Load | il.Store | il.Fill | il.Copy) or self._watches(statement):
            return True
        pointers = [operand for operand in operands_of(statement) if operand.type == il.PTR]
        if not self._nullable.isdisjoint(pointers):
            return True
        arrays = [self._flow.targets(pointer) for pointer in pointers[: 2 if isinstance(statement, il.Copy) else 1]]
        return not all(names and names <= self._flow.private - self._tracked for names in arrays)

    def _find_nullable(self) -> set[il.Operand]:
        """The pointers that may come from a literal or from memory. An access through one may be a null access."""
        origins = {var: args for var, args in self._flow.incoming.items() if var.type == il.PTR}
        users: dict[il.Operand, list[il.Operand]] = defaultdict(list)
        pending: list[il.Operand] = []
        for var, statement in self._flow.definitions.items():
            if var.type == il.PTR and isinstance(statement, il.Assign) and statement.op in ("offset", "copy", "select"):
                origins[var] = [arg for arg in statement.args if arg.type == il.PTR]
            elif var.type == il.PTR:
                pending.append(var)
        for var, args in origins.items():
            for arg in args:
                users[arg].append(var)
        pending += (arg for arg in users if isinstance(arg, il.Const))
        return reachable(pending, lambda pointer: users.get(pointer, ()))

    def _find_relevant(self, decides: Callable[[il.Statement], bool]) -> set[il.Var]:
        flow = self._flow
        tests = [
            block.terminator.condition for block in flow.blocks.values() if isinstance(block.terminator, il.Branch)
        ]
        tests += (
            operand
            for node in filter(self._watches, flow.statements)
            for operand in (*inputs_of(node), *targets_of(node))
        )
        tests += (s.mask for s in flow.statements if isinstance(s, il.Collective) and s.mask is not None)
        read: set[str] = set()
        while True:
            roots = list(tests)
            for statement in filter(decides, flow.statements):
                if not self._counts(statement):
                    if self._locates:
                        roots += [statement.pointer] if isinstance(statement, il.Store) else operands_of(statement)
                elif isinstance(statement, il.Store):
                    roots += operands_of(statement) if flow.targets(statement.pointer) & read else [statement.pointer]
                elif not isinstance(statement, il.Assign | il.Collective):
                    roots += operands_of(statement)[
                        : 1 if isinstance(statement, il.Atomic) and statement.target.type.is_float else None
                    ]
            found = flow.sources(roots)
            loads = [(var, load) for var in found if isinstance(load := flow.definitions.get(var), il.Load)]
            private = {name for _, load in loads for name in flow.targets(load.pointer)} & flow.private
            integers = {name for var, load in loads if not var.type.is_float for name in flow.targets(load.pointer)}
            if private <= self._tracked and integers <= read:
                return found
            self._tracked |= private
            read |= integers

    def _find_arbitrary(self) -> set[il.Var]:
        flow = self._flow
        users: dict[il.Operand, list[il.Var]] = defaultdict(list)
        pending: list[il.Var] = []
        for statement in flow.statements:
            is_shuffle = isinstance(statement, il.Collective) and statement.op in (
                "shuffle.up",
                "shuffle.down",
                "shuffle.xor",
            )
            if is_shuffle or isinstance(statement, il.Havoc) or not self._counts(statement):
                pending += targets_of(statement)
            elif isinstance(statement, il.Assign):
                for arg in statement.args:
                    users[arg].append(statement.target)
        for param, args in flow.incoming.items():
            for arg in args:
                users[arg].append(param)
        found = reachable(pending, lambda var: () if var in self.relevant else users.get(var, ()))
        return found - self.relevant

    def _is_kept(self, statement: il.Statement) -> bool:
        if isinstance(statement, il.Assign | il.Havoc | il.Collective):
            return statement.target in self.needed or waits_for_lanes(statement) or self._watches(statement)
        return self._locates or self._counts(statement)

    def bypass(self, loop: Loop) -> il.Block | None:
        """Where the loop leads, if it has no effect at all. That it may never end can only hide later events."""
        if loop not in self._exits:
            blocks = list(blocks_in(loop.body))
            exits = {edge.target for block in blocks for edge in block.edges} - loop.labels
            after = self._flow.blocks[exits.pop()] if len(exits) == 1 else None
            kept = [statement for block in blocks for statement in self.statements[block.label]]
            watched = any(map(self._watches, kept)) or any(self._watches(block.terminator) for block in blocks)
            pure = not watched and all(isinstance(statement, il.Assign | il.Havoc) for statement in kept)
            self._exits[loop] = after if after and pure and self.needed.isdisjoint(after.params) else None
        return self._exits[loop]
