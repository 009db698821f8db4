"""The phrases that the text, SARIF and HTML reports share."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from gpurepair.ir.architectures import describe
from gpurepair.options import Options, Source
from gpurepair.report.grouping import shared_defects
from gpurepair.report.sources import Sources
from gpurepair.results import (
    MEMORY_DEFECTS,
    BarrierReason,
    Change,
    Defect,
    Index,
    KernelResult,
    Occurrence,
    Thread,
    Verdict,
    Witness,
)

_MOST_NAMES = 6
_ACTIONS = {
    "read": "Read by",
    "write": "Write by",
    "atomic": "Atomic by",
    "barrier": "Reached by",
    "absent": "Not reached by",
    "check": "Fails for",
    "wait": "Waited at for ever by",
    "arrive": "Last arrival by",
    "start": "In the memory of the block of",
    "exit": "In the memory of the block of",
}


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def headline(defect: Defect, as_gpuverify: bool = False) -> str:
    """GPUVerify calls every race possible, in the sense that some schedule shows it."""
    actions = [occurrence.action for occurrence in defect.occurrences]
    are_accesses = len(actions) == 2 and actions[1] not in ("start", "exit")
    if defect.kind == "race" and are_accesses and (place := defect.element or defect.array):
        doubt = "possible " * (as_gpuverify or not defect.confirmed)
        return f"{doubt}{actions[0]}-{actions[1]} race on {place}{on_architectures(defect)}"
    element = f" at {defect.element}" if defect.kind in MEMORY_DEFECTS and defect.element and not as_gpuverify else ""
    return defect.message + element + on_architectures(defect)


def list_names(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - _MOST_NAMES} more" if len(distinct) > _MOST_NAMES else ""
    return ", ".join(distinct[:_MOST_NAMES]) + more


def describe_conditions(conditions: Sequence[str]) -> list[str]:
    """The signs share a line, since they need the least thought."""
    signs = [each for each in conditions if re.fullmatch(r"\S+ >=? 0", each)]
    return [*(each for each in conditions if each not in signs), *([", ".join(signs)] if signs else [])]


def describe_excluded(defect: Defect, sources: Sources, opencl: bool) -> str:
    """A conditional defect, in a line."""
    places = " and ".join(dict.fromkeys(sources.locate(each._replace(column=0)) for each in defect.locations))
    launch = f", with {describe_launch(defect.witness, opencl)}" if defect.witness and defect.confirmed else ""
    return f"{headline(defect)} ({places}){launch}"


def on_architectures(subject: Defect | KernelResult) -> str:
    return f" (on {describe(subject.architectures)})" if subject.architectures else ""


def certainty(defect: Defect) -> str:
    if defect.confirmed:
        return "Confirmed: the simulator reproduced it."
    return f"Not confirmed, and may be a false alarm{f': {defect.approximation}' if defect.approximation else ''}."


def describe_index(index: Index, rank: int) -> str:
    return str(index[0]) if rank == 1 else f"({', '.join(map(str, index[:rank]))})"


def describe_size(size: Index) -> str:
    return "x".join(map(str, size[: _rank([size], unused=1)]))


def rank_of(defect: Defect) -> int:
    """How many axes it takes to name the defect's threads."""
    threads = [occurrence.thread for occurrence in defect.occurrences if occurrence.thread]
    sizes = (defect.witness.block, defect.witness.grid) if defect.witness else ()
    return max(_rank([index for each in threads for index in (each.thread, each.block)], 0), _rank(sizes, 1))


def describe_element(thread: Thread, defect: Defect) -> tuple[str, str]:
    """The element of a Triton tile, if there is one, and its program."""
    rank = max(_rank([thread.block], 0), _rank([defect.witness.grid] if defect.witness else [], 1))
    return f"element {list(thread.element)}" if thread.element else "", f"program {describe_index(thread.block, rank)}"


def describe_thread(thread: Thread, defect: Defect, opencl: bool) -> str:
    witness, rank = defect.witness, rank_of(defect)
    if thread.element is not None:
        return " of ".join(filter(None, describe_element(thread, defect)))
    local, block = describe_index(thread.thread, rank), describe_index(thread.block, rank)
    if witness is None and opencl:
        return f"the work item with local id {local} in work group {block}"
    if witness is None:
        return f"thread {local} in thread block {block}"
    x, y, z = (witness.global_offset[i] + thread.block[i] * witness.block[i] + thread.thread[i] for i in range(3))
    overall = describe_index((x, y, z), rank)
    if opencl:
        return f"work item {overall} with local id {local} in work group {block}"
    return f"thread {local} in thread block {block}" + ("" if witness.grid == (1, 1, 1) else f" (global id {overall})")


def describe_occurrence(occurrence: Occurrence, defect: Defect, opencl: bool) -> str:
    unnamed = "a work item" if opencl else "a thread"
    who = describe_thread(occurrence.thread, defect, opencl) if occurrence.thread else unnamed
    return f"{_ACTIONS[occurrence.action]} {who}"


def describe_circumstances(occurrence: Occurrence, sources: Sources) -> Iterator[str]:
    """The calls that lead to it, innermost first, then its loops."""
    position = occurrence.position
    while position.caller:
        yield f"in {position.function or 'a function'}, called at {sources.locate(position.caller)}"
        position = position.caller
    for loop, iteration in occurrence.iterations:
        yield f"in iteration {iteration} of the loop at {sources.locate(loop)}"


def replay_command(defect: Defect, kernel_name: str, source: Source, options: Options) -> str | None:
    if not (defect.confirmed and defect.witness) or defect.witness.constants is not None:
        return None
    from gpurepair.report.witness import run_command

    if defect.architectures:
        options = replace(options, compile=replace(options.compile, architectures=defect.architectures[:1]))
    return run_command(source.path, kernel_name, defect.witness, options, source.language)


def describe_need(barrier: BarrierReason) -> str:
    answer = {True: "is needed", False: "is not needed", None: "may or may not be needed"}[barrier.needed]
    return f"this barrier {answer}"


def requires_flags(kernel: KernelResult) -> str:
    return " ".join(f"--requires={shlex.quote(condition)}" for condition in kernel.suggested_requires)


def describe_launch(witness: Witness, opencl: bool) -> str:
    block, grid = ("local_size", "num_groups") if opencl else ("blockDim", "gridDim")
    facts = [f"{block} = {describe_size(witness.block)}", f"{grid} = {describe_size(witness.grid)}"]
    if witness.constants is not None:
        facts = [f"grid = {describe_size(witness.grid)}", *map(" = ".join, witness.constants.items())]
    facts += [f"{name} = {value}" for name, value in witness.arguments.items()]
    facts += [f"{name} is null" for name in witness.null_pointers]
    facts += [" = ".join(group) for group in witness.aliases]
    facts += [f"{name} of {size} bytes" for name, size in witness.array_bytes.items()]
    facts += [f"{name} at byte {lead} of its buffer" for name, lead in witness.array_leads.items()]
    return ", ".join(facts)


def describe_change(change: Change) -> list[str]:
    """What there is to say beyond the change's line of the summary."""
    count = change.executions
    runs = [] if count is None else [f"Each thread runs it {'once' if count == 1 else f'up to {count} times'}."]
    return [change.note, *runs] if change.note else runs


def describe_verdict(kernel: KernelResult, options: Options) -> str:
    return _outcome(kernel, options.check.checks_memory) + on_architectures(kernel)


def _outcome(kernel: KernelResult, checks_memory: bool) -> str:
    if kernel.verdict == Verdict.VERIFIED:
        return f"no data race, no barrier divergence{', no memory fault' * checks_memory} and no failed assertion"
    if kernel.verdict == Verdict.CONDITIONAL:
        after = f" after {plural(len(kernel.changes), 'change')}" if kernel.changes else ""
        return f"safe under {plural(len(kernel.conditions), 'condition')}{after}"
    if kernel.verdict == Verdict.REPAIRED:
        return f"the source is proved after {plural(len(kernel.changes), 'change')}"
    if kernel.verdict == Verdict.UNREFUTED:
        return "no defect found, but this is not a proof"
    defects = [each.defect for each in shared_defects([kernel])]
    confirmed = sum(defect.confirmed for defect in defects)
    counts = {"confirmed defect": confirmed, "possible defect": len(defects) - confirmed}
    return ", ".join(plural(count, noun) for noun, count in counts.items() if count) or "neither proved nor refuted"


def tally(kernels: Sequence[KernelResult]) -> str:
    counts = Counter(kernel.verdict for kernel in kernels)
    verdicts = ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict])
    return f"{plural(len(kernels), 'kernel')}: {verdicts}"


def _rank(indices: Iterable[Index], unused: int) -> int:
    return max((axis + 1 for index in indices for axis in range(3) if index[axis] != unused), default=1)
