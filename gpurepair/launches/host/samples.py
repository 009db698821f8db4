"""The first bytes that host code fills a buffer with. They can show that a condition is broken, and prove nothing."""

from __future__ import annotations

from gpurepair.launches.host.contents import Contents, Span
from gpurepair.launches.host.values import spelled_out
from gpurepair.symbolic.rewrite import Model
from gpurepair.symbolic.terms import Op, Term, subterms

SAMPLED_ELEMENTS = 256
SAMPLED_BYTES = 4 * SAMPLED_ELEMENTS


def sample_of_loop(offset: Term, value: Span) -> bytes | None:
    """For `a[i] = f(i)`, where `i` counts up from 0 and `f` has no other unknown."""
    size, stored = value[0].size, value[0].value
    if len(value) > 1 or not isinstance(stored, Term) or len(offset.symbols | stored.symbols) > 4:
        return None
    offset, stored = spelled_out(offset), spelled_out(stored)
    counters = [term for term in subterms(offset, stored) if term.op is Op.VAR]
    if len(counters) != 1 or any(Model({counters[0]: index})(offset) != size * index for index in range(3)):
        return None
    values = (Model({counters[0]: index})(stored) for index in range(SAMPLED_ELEMENTS))
    return b"".join(_bytes_of(each, size) for each in values)


def sample_of_cells(contents: Contents) -> bytes | None:
    """The constants that an object starts with."""
    found = b""
    while len(found) < SAMPLED_BYTES and (cell := contents.cells.get(len(found))):
        if not (isinstance(cell.value, Term) and cell.value.is_const):
            break
        found += _bytes_of(cell.value.value, cell.size)
    return found or None


def _bytes_of(value: int, size: int) -> bytes:
    return (value % (1 << 8 * size)).to_bytes(size, "little")
