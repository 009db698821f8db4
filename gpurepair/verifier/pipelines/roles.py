"""Sorts the threads of a cluster into roles: sets of threads that take the same steps, with the same operands.

This is the one place where a proof looks at every thread, since a barrier's count is a sum over all of them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import groupby, product
from math import prod
from typing import TypeVar

from gpurepair.engine.summary import Summary
from gpurepair.ir.nodes import WARPGROUP
from gpurepair.ir.operations import ELECT
from gpurepair.symbolic.division import div, mod
from gpurepair.symbolic.logic import FALSE, all_of, any_of, eq, negate, within
from gpurepair.symbolic.rewrite import Model, Substitution
from gpurepair.symbolic.terms import ZERO, Op, Term, const, subterms
from gpurepair.verifier.pipelines.steps import OutsideModelError, Step

_MOST_ROLES = 20

_Key = TypeVar("_Key", bound=Hashable)


class Level(IntEnum):
    """A set of threads around one thread."""

    THREAD = 0
    WARP = 1
    WARPGROUP = 2
    CLUSTER = 3


@dataclass(frozen=True, eq=False)
class Role:
    rank: int
    threads: tuple[int, ...]
    member: Term
    """That the summary's thread has this role."""
    view: Substitution
    """Gives a step's terms as they are for this role."""
    groups: tuple[Hashable, ...]
    """By level. Two roles with equal entries are found in just the same warps, or warpgroups; others share none."""


class Geometry:
    """The threads of a cluster, by rank and linear index."""

    def __init__(self, summary: Summary) -> None:
        inputs, self._summary = summary.inputs, summary
        if not all(size.is_const for size in inputs.block_dim):
            raise OutsideModelError(inputs.kernel.position, "split barriers or bulk copies, and no fixed block size")
        self.inputs, self._shape = inputs, inputs.kernel.cluster
        x, y, z = (int(size.value) for size in inputs.block_dim)
        self.coordinates = [(i, j, k) for k, j, i in product(range(z), range(y), range(x))]
        self.ranks = prod(self._shape)
        self.cluster = tuple(div(index, size) for index, size in zip(inputs.block, self._shape, strict=True))
        a, b, c = (mod(index, size) for index, size in zip(inputs.block, self._shape, strict=True))
        self.rank = a + (b + c * self._shape[1]) * self._shape[0]
        self._indices = frozenset(index.value for index in inputs.thread if not index.is_const)
        self._values: dict[tuple[Term, int], list[int]] = {}
        self.leader = ZERO
        """The unknown behind the lane that `elect.sync` picks, if a step depends on that."""

    def in_block(self, rank: int) -> dict[Term, Term]:
        x, y, _ = self._shape
        places = (rank % x, rank // x % y, rank // (x * y))
        rows = zip(self.inputs.block, self.cluster, self._shape, places, strict=True)
        return {index: cluster * size + place for index, cluster, size, place in rows}

    def as_thread(self, thread: int, leader: int) -> dict[Term, Term]:
        return dict(
            zip((*self.inputs.thread, self.leader), map(const, (*self.coordinates[thread], leader)), strict=True)
        )

    def is_personal(self, term: Term) -> bool:
        """Whether it is decided by which thread of the block this is."""
        return term.symbols <= self._indices | self.leader.symbols

    def is_uniform(self, term: Term) -> bool:
        return term.symbols.isdisjoint(self._indices | self.leader.symbols)

    def values(self, feature: Term, leader: int) -> list[int]:
        """For each thread."""
        key = feature, leader * bool(feature.symbols & self.leader.symbols)
        if key not in self._values:
            fixed = Substitution({self.leader: const(leader)})(feature)
            indices = self.inputs.thread
            self._values[key] = [int(Model(dict(zip(indices, at, strict=True)))(fixed)) for at in self.coordinates]
        return self._values[key]

    def features(self, term: Term, opaque: frozenset[Term]) -> Iterator[Term]:
        """Its largest personal parts. Those inside the `opaque` terms do not count."""
        if self.is_uniform(term) or term in opaque:
            return
        if self.is_personal(term):
            yield term
            return
        personal = [arg for arg in term.args if term.op is Op.ALL and self.is_personal(arg)]
        yield from [all_of(personal)] if personal else ()
        for arg in term.args:
            yield from () if arg in personal else self.features(arg, opaque)

    def data_in(self, term: Term, opaque: frozenset[Term]) -> str | None:
        """An approximated value in it that may differ from thread to thread."""
        origins, hidden = self._summary.unknowns.origins, Substitution(dict.fromkeys(opaque, ZERO))
        unknowns = (each for each in subterms(hidden(term)) if each.op is Op.APPLY and each.value in origins)
        own = (each for each in unknowns if any(arg in self.inputs.thread and not arg.is_const for arg in each.args))
        return next((origins[each.value] for each in own), None)


def conditions_of(step: Step) -> list[Term]:
    """Outermost first."""
    return [*(term for loop in step.event.loops for term in (loop.guard, loop.again, loop.final)), step.event.guard]


def casts(geometry: Geometry, steps: Sequence[Step], opaque: frozenset[Term]) -> list[list[Role]]:
    """The roles, once for each way in which the choice of `elect.sync` can sort the threads."""
    terms = [term for step in steps for term in (*conditions_of(step), *step.operands)]
    leaders = {each for each in subterms(*terms) if each.op is Op.APPLY and each.value.name.startswith(ELECT)}
    if len(leaders) > 1 or any(not arg.is_const for each in leaders for arg in each.args):
        raise OutsideModelError(steps[0].event.position, "leaders that are elected from different sets of lanes")
    geometry.leader = next(iter(leaders), ZERO)
    sorter = _Sorter(geometry, steps, opaque)
    found: dict[Hashable, tuple[list[Role], list[int]]] = {}
    for leader in range(32 if leaders else 1):
        roles = [role for rank in range(geometry.ranks) for role in sorter.roles(rank, leader)]
        key = frozenset((role.member, len(role.threads), role.groups) for role in roles)
        found.setdefault(key, (roles, []))[1].append(leader)
    return [
        [
            Role(r.rank, r.threads, all_of((r.member, _among(mod(geometry.leader, 32), chosen))), r.view, r.groups)
            for r in roles
        ]
        for roles, chosen in found.values()
    ]


_Class = tuple[frozenset[tuple[Term, int]], tuple[int, ...]]
"""What some features are, and the threads for which they are so."""


class _Sorter:
    def __init__(self, geometry: Geometry, steps: Sequence[Step], opaque: frozenset[Term]) -> None:
        self._geometry, self._steps, self._opaque = geometry, steps, opaque
        self._features: dict[Term, list[Term]] = {}
        self._is_dead: dict[tuple[Term, int, frozenset[tuple[Term, int]]], bool] = {}

    def roles(self, rank: int, leader: int) -> list[Role]:
        geometry = self._geometry
        classes: list[_Class] = [(frozenset(), tuple(range(len(geometry.coordinates))))]
        for step in self._steps:
            alive, classes = classes, []
            for term in (*conditions_of(step), *step.operands):
                alive = [part for each in alive for part in self._split(each, term, step, leader)]
                dead = [each for each in alive if self._excludes(each, term, step, rank, leader)]
                classes, alive = classes + dead, [each for each in alive if each not in dead]
            if len(classes := classes + alive) > _MOST_ROLES:
                raise OutsideModelError(step.event.position, "too many threads that use its barriers in different ways")
        return list(self._by_company(classes, rank, leader))

    def _split(self, whole: _Class, term: Term, step: Step, leader: int) -> list[_Class]:
        geometry, (known, threads) = self._geometry, whole
        if term not in self._features:
            if data := geometry.data_in(term, self._opaque):
                raise OutsideModelError(step.event.position, f"an arrival or a wait that depends on {data}")
            self._features[term] = list(dict.fromkeys(geometry.features(term, self._opaque)))
        if not (features := [each for each in self._features[term] if each not in dict(known)]):
            return [whole]
        columns = [geometry.values(feature, leader) for feature in features]
        parts = _grouped(threads, lambda thread: tuple(column[thread] for column in columns))
        return [(known | set(zip(features, row, strict=True)), tuple(part)) for row, part in parts.items()]

    def _excludes(self, each: _Class, term: Term, step: Step, rank: int, leader: int) -> bool:
        """Whether the term is a guard on the way to the step, which these threads fail."""
        if term is not step.event.guard and not any(term is loop.guard for loop in step.event.loops):
            return False
        if (key := (term, rank, each[0])) not in self._is_dead:
            self._is_dead[key] = self._view(each[1][0], rank, leader)(term) is FALSE
        return self._is_dead[key]

    def _view(self, thread: int, rank: int, leader: int) -> Substitution:
        return Substitution({**self._geometry.as_thread(thread, leader), **self._geometry.in_block(rank)})

    def _by_company(self, classes: list[_Class], rank: int, leader: int) -> Iterator[Role]:
        """Splits each class by which classes share its warp and its warpgroup."""
        inputs = self._geometry.inputs
        width, kinds = inputs.kernel.warp_size, {thread: known for known, threads in classes for thread in threads}
        warps = {w: frozenset(map(kinds.get, part)) for w, part in _grouped(kinds, lambda t: t // width).items()}
        parts = _grouped(warps, lambda warp: warp * width // WARPGROUP)
        companies = {group: frozenset(map(warps.get, part)) for group, part in parts.items()}
        for known, threads in classes:
            for (warp, group), part in _grouped(
                threads, lambda t: (warps[t // width], companies[t // WARPGROUP])
            ).items():
                member = all_of(
                    (
                        eq(self._geometry.rank, rank),
                        _among(inputs.warp(), {thread // width for thread in part}),
                        *((f if n else negate(f)) if f.is_truth_value else eq(f, n) for f, n in known),
                    )
                )
                groups = ((rank, known, warp, group), (rank, warp, group), (rank, group), None)
                yield Role(rank, tuple(part), member, self._view(part[0], rank, leader), groups)


def _grouped(items: Iterable[int], key: Callable[[int], _Key]) -> dict[_Key, list[int]]:
    groups: dict[_Key, list[int]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _among(term: Term, numbers: Iterable[int]) -> Term:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])]
    return any_of(within(term, run[0], run[-1]) for run in runs)
