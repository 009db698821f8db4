"""In which order a file's kernels are checked, in which processes, and which need no check of their own."""

from __future__ import annotations

import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol

from gpurepair.errors import GpurepairError, TimeLimitError
from gpurepair.ir.launch import Launch
from gpurepair.ir.nodes import Kernel, Position, Unmodelled
from gpurepair.ir.records import rebuilt
from gpurepair.options import Options
from gpurepair.results import Defect, KernelResult, Verdict

if TYPE_CHECKING:
    from gpurepair.ir.likeness import Likeness

_SHARES_WITH_NO_PROOF = (0.5, 0.5, 0.2)
"""Of the time limit, for a template that has had one, two or more instantiations checked, none with a proof."""

Check = Callable[[Kernel | Unmodelled, Sequence[Launch], Options], KernelResult]


class Store(Protocol):
    """Keeps results from one run to the next."""

    def checked(
        self, kernel: Kernel, launches: Sequence[Launch], options: Options, check: Callable[[], KernelResult]
    ) -> KernelResult: ...


@dataclass(frozen=True)
class Schedule:
    jobs: Callable[[], int] = lambda: 1
    """How many kernels may be checked at once. It is asked again before each."""
    store: Store | None = None
    on_result: Callable[[KernelResult, int], object] = lambda result, total: None
    """Is given each result as it comes, and the number of kernels."""
    wants_every_defect: bool = False
    """As a repair does. If not, the time spent on defective instantiations counts against their template too."""


SERIAL = Schedule()


def check_kernels(
    kernels: Sequence[Kernel | Unmodelled],
    launches: Sequence[Sequence[Launch]],
    options: Options,
    check: Check,
    schedule: Schedule,
) -> tuple[KernelResult, ...]:
    def work(index: int) -> KernelResult:
        kernel = kernels[index]

        def timed() -> KernelResult:
            start = time.monotonic()
            return replace(check(kernel, launches[index], options), seconds=time.monotonic() - start)

        if schedule.store and isinstance(kernel, Kernel):
            return schedule.store.checked(kernel, launches[index], options, timed)
        return timed()

    def refuse(index: int, error: GpurepairError) -> KernelResult:
        return check(Unmodelled(kernels[index].name, kernels[index].position, error), launches[index], options)

    queue = _Queue(kernels, launches, options, refuse, schedule)
    if sum(isinstance(kernel, Kernel) for kernel in kernels) < 2:
        while (index := queue.take()) is not None:
            queue.add(index, work(index))
        return queue.results
    import gpurepair.diagnose  # noqa: F401 - once here, and not in each process
    from gpurepair.api.parallel import answers

    with closing(answers(work, queue.take, schedule.jobs)) as coming:
        for index, result in coming:
            queue.add(index, result or refuse(index, GpurepairError("the process that checked it died")))
    return queue.results


class _Queue:
    """Templates take turns, so that one with hundreds of instantiations does not keep the others from a verdict."""

    def __init__(
        self,
        kernels: Sequence[Kernel | Unmodelled],
        launches: Sequence[Sequence[Launch]],
        options: Options,
        refuse: Callable[[int, GpurepairError], KernelResult],
        schedule: Schedule,
    ) -> None:
        self._kernels, self._launches, self._options = kernels, launches, options
        self._refuse, self._on_result = refuse, schedule.on_result
        # A defect that is excused must not leave other instantiations unchecked.
        self._wants_every_defect = schedule.wants_every_defect or options.check.exhaustive
        self._templates = [(kernel.name.partition("<")[0], kernel.position[:2]) for kernel in kernels]
        self._sizes: Counter[object] = Counter()
        turns = []
        for template in self._templates:
            turns.append(self._sizes[template])
            self._sizes[template] += 1
        self._pending = deque(sorted(range(len(kernels)), key=turns.__getitem__))
        self._results: dict[int, KernelResult] = {}
        self._likenesses: dict[int, Likeness] = {}
        self._first: dict[bytes, int] = {}
        """For each likeness, the kernel that is checked."""
        self._waiting: dict[int, list[int]] = defaultdict(list)
        self._wasted: dict[object, list[float]] = defaultdict(list)
        """By template, the seconds of each check that ended in no proof."""
        self._decided: set[object] = set()

    @property
    def results(self) -> tuple[KernelResult, ...]:
        return tuple(self._results[index] for index in range(len(self._kernels)))

    def take(self) -> int | None:
        """The next kernel that needs a check of its own, if there is one now."""
        while self._pending:
            kernel = self._kernels[index := self._pending.popleft()]
            if isinstance(kernel, Unmodelled) or self._sizes[self._templates[index]] == 1:
                return index
            try:
                self._check_time(index)
            except GpurepairError as error:
                self._settle(index, self._refuse(index, error))
                continue
            if (first := self._first_like(index, kernel)) == index:
                return index
            if first not in self._results:
                self._waiting[first].append(index)
            elif result := self._shared(first, index, kernel):
                self._settle(index, result)
            else:
                return index
        return None

    def add(self, index: int, result: KernelResult) -> None:
        if result.verdict is Verdict.UNKNOWN or (result.verdict is Verdict.DEFECTIVE and not self._wants_every_defect):
            self._wasted[self._templates[index]].append(result.seconds)
        else:
            self._decided.add(self._templates[index])
        self._settle(index, result)
        self._pending.extendleft(reversed(self._waiting.pop(index, ())))

    def _settle(self, index: int, result: KernelResult) -> None:
        self._results[index] = result
        self._on_result(result, len(self._kernels))

    def _check_time(self, index: int) -> None:
        self._options.deadline().check()
        wasted = self._wasted[template := self._templates[index]]
        share = 1 if template in self._decided or not wasted else _SHARES_WITH_NO_PROOF[min(len(wasted), 3) - 1]
        if (limit := self._options.timeout) and sum(wasted) >= limit * share:
            raise TimeLimitError(
                "not checked: other instantiations used up the template's time and were not proved; "
                "--timeout sets the limit, and --kernel checks one alone"
            )

    def _first_like(self, index: int, kernel: Kernel) -> int:
        from gpurepair.ir.likeness import likeness

        with suppress(GpurepairError, RecursionError):  # The kernel's own check then says what is wrong.
            if index not in self._likenesses:
                self._likenesses[index] = likeness(kernel, self._launches[index])
            return self._first.setdefault(self._likenesses[index].digest, index)
        return index

    def _shared(self, first: int, index: int, kernel: Kernel) -> KernelResult | None:
        """The result of a like kernel, in this one's names, unless it may rest on the values that were stored.

        It does if threads that write one value to a cell were tolerated, which a proof always warns of.
        """
        result = self._results[first]
        if result.all_defects_listed or not {*result.warnings} <= {*kernel.warnings}:
            return None
        names = dict(zip(self._likenesses[first].functions, self._likenesses[index].functions, strict=True))
        old, new = f"'{result.name}'", f"'{kernel.name}'"

        def renamed(item: object) -> object:
            if isinstance(item, Position):
                caller = item.caller and rebuilt(item.caller, renamed)
                return item._replace(function=names.get(item.function, item.function), caller=caller)
            return item.replace(old, new) if type(item) is str else None

        result = replace(rebuilt(result, renamed), name=kernel.name)
        with suppress(GpurepairError):
            return result if all(self._replays_alike(each, kernel) for each in result.defects) else None
        return None

    def _replays_alike(self, defect: Defect, kernel: Kernel) -> bool:
        """Two writes of equal values are no defect, and nor is an unset value that is dropped. A replay tells."""
        is_of_data = defect.kind == "uninitialised" or sum(each.action == "write" for each in defect.occurrences) > 1
        if not is_of_data or defect.witness is None:
            return not (is_of_data and defect.confirmed)
        from gpurepair.diagnose.witnesses import replay_briefly

        seen = replay_briefly(kernel, defect.witness, self._options.check, self._options.deadline())
        return defect.confirmed == any(each.confirmed and {*each.locations} == {*defect.locations} for each in seen)
