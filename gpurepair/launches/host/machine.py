"""What the interpreter shares with the models of library calls: memory, the call in hand, and the findings."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar, cast

from gpurepair.frontend.llvm.types import LlvmType
from gpurepair.ir.graphs import reachable
from gpurepair.ir.nodes import Position
from gpurepair.launches.host.arithmetic import Arithmetic
from gpurepair.launches.host.code import Code, Entity
from gpurepair.launches.host.constants import Constants
from gpurepair.launches.host.contents import Contents, Value, number, span
from gpurepair.launches.host.memory import Memory, State
from gpurepair.launches.host.regions import Kind, Region
from gpurepair.launches.host.type_facts import TypeFacts
from gpurepair.launches.host.values import Unknown
from gpurepair.symbolic.terms import Term

_DESTROYS = re.compile(r"D[012]Ev|destroy|__on_zero_shared")
_T = TypeVar("_T")


class Site(NamedTuple):
    """The launches that one path, or one set of paths, makes of one kernel."""

    stub: Entity
    guard: tuple[Term, ...]
    grid: tuple[Term, ...]
    block: tuple[Term, ...]
    shared_bytes: Term
    is_cooperative: bool | None
    arguments: tuple[Contents, ...]
    """The bytes of each."""
    position: Position
    root: Entity
    returns_error: bool
    """Whether the launch is a call whose result says if it failed, and not a `<<<>>>`."""
    samples: Mapping[Unknown, bytes]
    freed: frozenset[Unknown]


@dataclass
class Exposure:
    """Why a function, or a kernel, may be called in ways that are not seen."""

    position: Position
    reason: str
    regions: set[Region] = field(default_factory=set)
    """What its pointer arguments may then point into, besides what comes from outside."""

    @property
    def may_share_buffers(self) -> bool:
        return any(region.kind in (Kind.DEVICE, Kind.OUTSIDE) or region.is_volatile for region in self.regions)


class Machine:
    def __init__(
        self, code: Code, kernels: Collection[Entity], is_program: bool, warp_size: int, huge_tensors: bool
    ) -> None:
        self.code, self.kernels, self.warp_size = code, kernels, warp_size
        self.huge_tensors = huge_tensors
        """Whether a tensor may have more elements than an `int` can count."""
        self.launching = code.leading_to(kernels)
        """The functions and variables that name one of the kernels, or something that does."""
        self.by_address = {each for each in code.address_taken if each in self.launching and each.function}
        """Those of the functions that may be called through a pointer."""
        calling = reachable(kernels, lambda each: (user for user in code.users[each] if user.function))
        self.destructors_launch = any(_DESTROYS.search(each.symbol) for each in calling & self.by_address)
        self.memory = Memory()
        self.regions, self.unknowns = self.memory.regions, self.memory.unknowns
        self.arithmetic = Arithmetic(self.unknowns)
        self.constants = Constants(code, self.memory, is_program)
        self.type_facts = TypeFacts(self.memory, ())
        self.sites: list[Site] = []
        self.shared_limits: dict[Entity | None, int] = {}
        """The most dynamic shared memory that is asked for, by kernel. None is a kernel that is not known."""
        self.exposed: dict[Entity, Exposure] = {}
        self.uses_persistent_pointers = False
        """Whether a launch depends on a pointer that an earlier call into the file may have stored."""
        self._kept: dict[type, Any] = {}

    def kept(self, kind: type[_T]) -> _T:
        """What a family of models keeps for itself."""
        return cast(_T, self._kept.get(kind) or self._kept.setdefault(kind, kind()))

    def expose(
        self, entities: Iterable[Entity], position: Position, reason: str, regions: Iterable[Region] = ()
    ) -> None:
        pointees = {region for region in regions if region.kind is not Kind.FUNCTION}
        for entity in entities:
            if entity.function and entity.is_defined and (entity in self.launching or self.code.reach(entity).launches):
                exposure = self.exposed.setdefault(entity, Exposure(position, reason))
                self.regions.growth += not pointees <= exposure.regions
                exposure.regions |= pointees

    def expose_to_cut(self, words: Iterable[str], position: Position, regions: Iterable[Region] = ()) -> None:
        """Code that does not compile may call what it names, and launch a kernel with buffers of its own."""
        named, reason = self.code.named(words), "the code that uses it does not compile"
        self.expose(named, position, reason, regions)
        self.expose((each for each in named if each.is_stub), position, reason, [self.regions.at("cut", Kind.DEVICE)])

    def raise_shared_limit(self, stub: Entity | None, most: int) -> None:
        self.shared_limits[stub] = max(self.shared_limits.get(stub, 0), most)

    def note_use(self, regions: Iterable[Region]) -> None:
        self.uses_persistent_pointers |= any(region.parent and region.root.is_persistent for region in regions)


@dataclass
class Call:
    machine: Machine
    state: State
    callee: Entity | None
    arguments: list[Value]
    types: list[LlvmType]
    result: LlvmType
    site: object
    """The same for each execution of this call in one calling context."""
    where: Callable[[], Position]
    root: Entity
    configuration: Unknown | None = None
    """What `<<<>>>` has set, in this function or the one that called it."""

    def __getitem__(self, index: int) -> Term:
        return number(self.arguments[index])

    @property
    def returns_in_memory(self) -> bool:
        """Whether the first argument is the place for the result."""
        return self.callee is not None and self.callee.function is not None and " sret(" in self.callee.function.header

    def load(self, address: Term, size: int = 8) -> Term:
        return self.machine.memory.scalar(self.state, address, size)

    def store(self, address: Term, value: Value, size: int = 8) -> None:
        self.machine.memory.store(self.state, address, span(value, size))

    def allocate(self, kind: Kind, size: Term | None, part: object = None) -> Unknown:
        base = self.machine.unknowns.allocation(self.machine.regions.at((self.site, part), kind), size)
        base.position = self.where() if kind is Kind.DEVICE else None
        return base

    def any_result(self, pointees: Collection[Region] = ()) -> Value | None:
        """A pointer in it is a new one from outside, or points into `pointees`."""
        if self.result.kind == "void":
            return None
        if self.result.text == "i1":
            return self.machine.unknowns.choice()
        return self.machine.memory.outside_bytes(self.result.size, self.site, pointees)


Model = Callable[[Call], Value | None]
