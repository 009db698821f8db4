"""Says each thing once: a template's instantiations mostly share their defects and their verdicts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import compress
from typing import NamedTuple

from gpurepair.results import Defect, KernelResult, Verdict

_ORDER = (
    Verdict.DEFECTIVE,
    Verdict.REPAIRED,
    Verdict.CONDITIONAL,
    Verdict.UNKNOWN,
    Verdict.UNREFUTED,
    Verdict.VERIFIED,
)


class Shared(NamedTuple):
    defect: Defect
    """The first that is confirmed, or else the first."""
    kernels: tuple[KernelResult, ...]
    """Those that have it, starting with the one that `defect` is of."""


def template_of(kernel: KernelResult) -> Hashable:
    return kernel.name.partition("<")[0], kernel.position[:2]


def lines_of(defect: Defect) -> Hashable:
    return defect.kind, defect.array, frozenset(position[:2] for position in defect.locations)


def by_template(kernels: Sequence[KernelResult]) -> list[list[KernelResult]]:
    """Defects come first, then conditions, then what is unknown."""
    groups: dict[Hashable, list[KernelResult]] = defaultdict(list)
    for kernel in kernels:
        groups[template_of(kernel)].append(kernel)
    return sorted(groups.values(), key=lambda group: min(_ORDER.index(each.verdict) for each in group))


def by_outcome(kernels: Iterable[KernelResult]) -> list[list[KernelResult]]:
    """Those of one template of which a report would say the same."""
    groups: dict[Hashable, list[KernelResult]] = defaultdict(list)
    for each in kernels:
        defects = frozenset((lines_of(defect), defect.confirmed) for defect in each.defects)
        reason = each.reason and each.reason.replace(each.name, "")
        groups[each.verdict, reason, each.conditions, defects, each.architectures, len(each.changes)].append(each)
    return sorted(groups.values(), key=lambda group: _ORDER.index(group[0].verdict))


def shared_defects(kernels: Iterable[KernelResult]) -> list[Shared]:
    """One for each pair of source lines, without those that conditions exclude. The confirmed ones come first."""
    found: dict[Hashable, list[tuple[Defect, KernelResult]]] = defaultdict(list)
    for kernel in kernels:
        for defect in kernel.unconditional_defects:
            found[lines_of(defect)].append((defect, kernel))
    shared = []
    for pairs in found.values():
        pairs.sort(key=lambda pair: not pair[0].confirmed)
        shared.append(Shared(pairs[0][0], tuple({id(kernel): kernel for _, kernel in pairs}.values())))
    return sorted(shared, key=lambda each: not each.defect.confirmed)


def with_own_defects(kernels: Iterable[KernelResult]) -> Iterator[tuple[KernelResult, list[Defect]]]:
    """Each kernel with its defects, but for those that its body for another architecture has had already."""
    reported: dict[Hashable, tuple[str, ...]] = {}
    for kernel in kernels:
        keys = ((kernel.name, d.kind, d.array, d.locations, d.confirmed, d.conditional) for d in kernel.defects)
        are_own = [reported.setdefault(key, kernel.architectures) == kernel.architectures for key in keys]
        yield kernel, list(compress(kernel.defects, are_own))
