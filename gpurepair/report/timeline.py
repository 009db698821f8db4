"""A picture of a race: two threads running down the page between two barriers, and the cell that both touch."""

from __future__ import annotations

from collections.abc import Sequence

from gpurepair.ir.intervals import Interval
from gpurepair.ir.nodes import Position
from gpurepair.report import wording
from gpurepair.report.page import escape
from gpurepair.results import Defect, Occurrence

_WIDTH, _HEIGHT = 720, 236
_LANES = (120, 600)
_ACCESS_ROWS = (104, 150)
_CELL_ROW = 127
_BARRIER_ROWS = (56, 210)
_HALF_BOX = 85
_LONGEST_LABEL = 22


def draw_race(defect: Defect, interval: Interval, opencl: bool) -> str:
    """An SVG element."""
    shapes = [f'<path class="lane" d="M{x} 40V{_HEIGHT}"/>' for x in _LANES]
    for y, barriers, edge in zip(_BARRIER_ROWS, interval, ("start", "end"), strict=True):
        shapes.append(f'<rect class="barrier" x="10" y="{y - 11}" width="{_WIDTH - 20}" height="22" rx="4"/>')
        shapes.append(_text(_WIDTH // 2, y + 4, _name_barriers(barriers, edge), "caption"))
    for x, y, occurrence in zip(_LANES, _ACCESS_ROWS, defect.occurrences, strict=True):
        shapes += _thread(x, y, occurrence, defect, opencl)
    place = defect.element or defect.array or "one address"
    shapes += _box(_WIDTH // 2, _CELL_ROW, "cell", place, f"{defect.space} memory" if defect.space else "")
    shapes.append(_text(_WIDTH // 2, _CELL_ROW + 46, "nothing orders the two accesses", "caption"))
    attributes = f'viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escape(wording.headline(defect))}"'
    return f'<svg class="timeline" {attributes}>{"".join(shapes)}</svg>'


def _thread(x: int, y: int, occurrence: Occurrence, defect: Defect, opencl: bool) -> list[str]:
    shapes = []
    if (thread := occurrence.thread) and thread.element is not None:
        element, program = wording.describe_element(thread, defect)
        shapes += [_text(x, 16, element), _text(x, 32, program, "caption")]
    elif thread:
        rank = wording.rank_of(defect)
        member, group = ("work item", "work group") if opencl else ("thread", "block")
        shapes.append(_text(x, 16, f"{member} {wording.describe_index(thread.thread, rank)}"))
        shapes.append(_text(x, 32, f"in {group} {wording.describe_index(thread.block, rank)}", "caption"))
    when = f", iteration {occurrence.iterations[0][1]}" if occurrence.iterations else ""
    shapes += _box(x, y, "access", occurrence.action, f"line {occurrence.position.line}{when}")
    inwards = 1 if x < _WIDTH // 2 else -1
    ends = [complex(x + inwards * _HALF_BOX, y), complex(_WIDTH // 2 - inwards * _HALF_BOX, _CELL_ROW)]
    shapes.append(_arrow(*(reversed(ends) if occurrence.action == "read" else ends)))
    return shapes


def _name_barriers(barriers: Sequence[Position | None], edge: str) -> str:
    lines = list(dict.fromkeys(str(barrier.line) for barrier in barriers if barrier))
    names = [f"the kernel's {edge}"] if None in barriers or not lines else []
    if lines:
        names.append(f"the barrier at line {' or '.join(lines[:4])}{' or another' if len(lines) > 4 else ''}")
    return ", or ".join(names)


def _box(x: int, y: int, kind: str, title: str, caption: str) -> list[str]:
    if len(title) > _LONGEST_LABEL:
        title = "\N{HORIZONTAL ELLIPSIS}" + title[1 - _LONGEST_LABEL :]
    rectangle = f'<rect class="{kind}" x="{x - _HALF_BOX}" y="{y - 21}" width="{2 * _HALF_BOX}" height="42" rx="6"/>'
    return [rectangle, _text(x, y - 3, title), _text(x, y + 13, caption, "caption")]


def _arrow(tail: complex, tip: complex) -> str:
    backwards = (tail - tip) / abs(tail - tip)
    base = tip + 9 * backwards
    corners = (tail, base, base + 4j * backwards, tip, base - 4j * backwards, base)
    return f'<path class="flow" d="M{"L".join(f"{point.real:.1f} {point.imag:.1f}" for point in corners)}"/>'


def _text(x: int, y: int, words: str, kind: str = "") -> str:
    return f'<text class="{kind}" x="{x}" y="{y}">{escape(words)}</text>'
