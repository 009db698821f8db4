"""The sizes of a launch that may be past CUDA's limits. The runtime then runs nothing, and only returns an error."""

from __future__ import annotations

from collections.abc import Container, Iterator
from math import prod

from gpurepair.ir.launch import LARGEST_ALLOCATION, Amount, Formula, Origin, Oversize
from gpurepair.ir.nodes import Kernel, Space
from gpurepair.launches.cases import BLOCK, LEGAL, Case
from gpurepair.launches.host.machine import Machine, Site
from gpurepair.launches.host.names import SETS_ATTRIBUTE
from gpurepair.launches.host.values import spelled_out
from gpurepair.launches.relations import definition_of, expression_of, origin_of
from gpurepair.symbolic.logic import le
from gpurepair.symbolic.printer import Printer
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import ONE, Op, Term, subterms, variable

_MOST_THREADS = 1024
_USUAL_SHARED, _MOST_SHARED = 48 << 10, 227 << 10
_LONGEST_PART = 200
_ASKS_FOR_ERROR = ("cudaGetLastError", "cudaPeekAtLastError")
_DRIVER_HANDLES = ("cudaGetFuncBySymbol", "cudaGetKernel")


def oversizes(site: Site, case: Case, machine: Machine, kernel: Kernel) -> Iterator[Oversize]:
    code, unknowns = machine.code, machine.unknowns
    if site.returns_error or any(each.symbol in _ASKS_FOR_ERROR for each in code.reach(site.root).entities):
        return
    values = case.values
    axes = [name for name in BLOCK if values[name] is not ONE] or [BLOCK[0]]
    sizes: list[tuple[str | None, Term, int]] = [
        (" * ".join(axes), prod((values[name] for name in axes), start=ONE), kernel.max_threads or _MOST_THREADS)
    ]
    sizes += [(name, values[name], LEGAL[name][1]) for name in ("blockDim.z", "gridDim.y", "gridDim.z")]
    sizes.append((None, case.shared_bytes, _dynamic_shared_limit(site, machine, kernel)))
    for name, size, limit in sizes:
        origin = origin_of(size, case, unknowns)
        if size.hi > limit and origin is not Origin.UNSEEN and not _is_callers_choice(size, name, case, origin):
            # A caller whose argument picks one of the program's own sizes can keep to the limit too.
            unsplit = (site.shared_bytes,) if name is None else site.block if name.startswith("block") else (size,)
            is_picked = any(each.origin is not Origin.INPUT for term in unsplit for each in unknowns.within(term))
            yield _oversize(site, case, name, size, limit, min(origin, Origin.LIMITED) if is_picked else origin)


def _dynamic_shared_limit(site: Site, machine: Machine, kernel: Kernel) -> int:
    """A kernel gets more than is usual only if the program asks for that."""
    static = sum(array.size or 0 for array in kernel.arrays if array.space is Space.SHARED)
    asked = max(machine.shared_limits.get(stub, 0) for stub in (site.stub, None))
    if site.stub in machine.exposed or machine.code.cut_naming(SETS_ATTRIBUTE) or _names(machine, _DRIVER_HANDLES):
        asked = _MOST_SHARED
    return max(_USUAL_SHARED - static, min(asked, _MOST_SHARED - static))


def _names(machine: Machine, symbols: Container[str]) -> bool:
    return any(each.symbol in symbols for each in machine.code.entities)


def _is_callers_choice(size: Term, name: str | None, case: Case, origin: Origin) -> bool:
    """Whether the function just passes on a launch size, or a number of bytes, that it is given."""
    inner = size.args[0] if size.op is Op.APPLY else size
    is_argument = any(inner.symbols & value.symbols for each, value in case.values.items() if each not in LEGAL)
    return origin is Origin.CALLER and not is_argument and (name is None or (name in BLOCK and inner.op is Op.VAR))


def _oversize(site: Site, case: Case, name: str | None, size: Term, limit: int, origin: Origin) -> Oversize:
    values = {each: spelled_out(value) for each, value in case.values.items()}
    facts, size = [spelled_out(fact) for fact in case.facts], spelled_out(size)
    facts += [le(_unconverted(each), LARGEST_ALLOCATION) for _, each in case.extents]
    parts = _long_parts(size, *facts, *values.values())
    ranges = {term.value for term in subterms(size, *facts, *values.values()) if term.op is Op.VAR}
    ranges |= {(each, value.lo, value.hi) for each, value in values.items()}
    ranges |= {(each, part.lo, part.hi) for part, each in parts.items()}
    equations = [Formula("==", (each, expression_of(value, parts))) for each, value in values.items()]
    equations += [Formula("==", (each, definition_of(part, parts))) for part, each in parts.items()]
    launched = [Formula(">", (each, 0)) for each in LEGAL]
    named = {
        value: variable(each, value.lo, value.hi) for each, value in reversed(values.items()) if not value.is_const
    }
    # A size that is converted to an unsigned type is not negative.
    shown = Substitution(named)(size)
    shown = Substitution({term: term.args[0] for term in subterms(shown) if term.op is Op.MOD and term.value >> 30})(
        shown
    )
    amount = Amount(
        expression_of(size, parts),
        name or ("the dynamic shared memory" if shown.is_const else Printer(spaced=True)(shown)),
        tuple(sorted(ranges)),
    )
    guards = (expression_of(fact, parts) for fact in facts)
    return Oversize(site.position, amount, limit, origin, (*equations, *launched, *guards))


def _long_parts(*terms: Term) -> dict[Term, str]:
    """Names for some subterms, without which an expression may be exponentially longer than its term."""
    lengths: dict[Term, int] = {}
    names: dict[Term, str] = {}
    for term in sorted(subterms(*terms), key=lambda each: each.depth):
        lengths[term] = 1 + sum(1 if arg in names else lengths[arg] for arg in term.args)
        if lengths[term] > _LONGEST_PART:
            names[term] = f"part {len(names)}"
    return names


def _unconverted(size: Term) -> Term:
    """The number that the host code means, where its own arithmetic may wrap."""
    while calls := {term: term.args[0] for term in subterms(size) if term.op is Op.APPLY}:
        size = Substitution(calls)(size)
    return size
