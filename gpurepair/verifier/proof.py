"""All the checks of one summary."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress

from gpurepair.ir.nodes import Barrier, Scope, Space
from gpurepair.solvers.smt import Solver
from gpurepair.verifier.claims import Claims
from gpurepair.verifier.counting import CountedOrder, UncountableError
from gpurepair.verifier.divergence import Convergence
from gpurepair.verifier.events import Sync
from gpurepair.verifier.findings import Finding
from gpurepair.verifier.meetings import trusted_meetings
from gpurepair.verifier.ordering import BarrierOrder, Order, ScopeOf
from gpurepair.verifier.pairing import Pairings, Relation
from gpurepair.verifier.races import Orders, Races, Strictness
from gpurepair.verifier.summary import Summary


def own_scope(event: Sync, space: Space) -> Scope | None:
    """Of the barriers that the kernel has."""
    barrier = event.statement
    return barrier.scope if isinstance(barrier, Barrier) and space in barrier.spaces else None


def barrier_orders(
    summary: Summary, convergence: Convergence, scope_of: ScopeOf
) -> Callable[[Space, Relation], BarrierOrder]:
    made: dict[tuple[Space, bool], BarrierOrder] = {}

    def order(space: Space, relation: Relation) -> BarrierOrder:
        if (key := (space, relation is Relation.OTHER_BLOCK)) not in made:
            made[key] = BarrierOrder(summary, space, relation, scope_of, convergence)
        return made[key]

    return order


class Proof:
    """The kernel is proved, under `assumptions`, if `findings` runs to its end and gives none."""

    def __init__(self, summary: Summary, solver: Solver) -> None:
        self.summary = summary
        pairings = Pairings(summary)
        self._convergence = Convergence(pairings, solver)
        self._orders = barrier_orders(summary, self._convergence, own_scope)
        self._claims = Claims(pairings, solver, self._orders)
        self.races = Races(pairings, solver, Strictness(lambda access: summary.options.tolerate_same_value))

    def findings(self) -> Iterator[Finding]:
        yield from self._claims.findings()
        if self.summary.inputs.kernel.contract_only:
            return
        orders: Orders = self._orders
        if (counted := self._counted_order()) is not None:
            yield from self._convergence.miscount(counted)

            def orders(space: Space, relation: Relation) -> Order:
                return self._orders(space, relation) if relation is Relation.OTHER_BLOCK else counted
        else:
            yield from self._convergence.findings()
        if self.summary.options.races:
            yield from (race.finding for race in self.races.search(orders))

    def _counted_order(self) -> CountedOrder | None:
        """Where it is allowed and needed. A kernel whose barriers cannot be counted is held to the usual rule."""
        summary = self.summary
        plain = all(access.mode == "now" for access in summary.accesses)
        if summary.options.match_barriers_by_count and plain and next(self._convergence.findings(), None):
            with suppress(UncountableError):
                return CountedOrder(summary)
        return None

    @property
    def assumptions(self) -> list[str]:
        return [*self._claims.assumptions, *self.races.assumptions, *trusted_meetings(self.summary)]
