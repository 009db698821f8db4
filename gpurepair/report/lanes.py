"""Pictures of one request: a warp's lanes, and the banks or sectors that they lead to."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from gpurepair.analyses.cost.results import Request
from gpurepair.analyses.hardware import WORD, Hardware, group_size

_LEFT, _WIDTH, _TARGETS, _TALLEST = 60, 704, 84, 64


def banks_picture(request: Request, hardware: Hardware) -> str:
    """A wide request is served a group of lanes at a time. The group with the worst conflict is drawn."""
    size = group_size(request.width) * (1 + (request.width > WORD and _is_paired(request)))
    groups = (_words(request, range(start, start + size), hardware) for start in range(0, len(request.offsets), size))
    lanes, banks = max(groups, key=lambda group: max(map(len, group[1].values()), default=0))
    step, deepest = _WIDTH / hardware.banks, max(map(len, banks.values()))
    height = min(_TALLEST / deepest, 10)
    marks = []
    for bank in range(hardware.banks):
        tone, x = _tone(len(banks.get(bank, ()))), _LEFT + bank * step
        marks.append(_box(x, _TARGETS, step, 18, tone, bank))
        marks += [
            _box(x + 2, _TARGETS + 21 + n * height, step - 4, height, f"{tone} word")
            for n in range(len(banks.get(bank, ())))
        ]
    links = {lane: (_LEFT + (bank + 0.5) * step, _tone(len(banks[bank]))) for lane, bank in lanes.items()}
    caption = f"A bank serves one word at a time: {request.cost} wavefronts, where {request.ideal} would do."
    return _picture(request, links, "bank", marks, _TARGETS + 21 + deepest * height, caption)


def sectors_picture(request: Request, hardware: Hardware) -> str:
    """The sectors that are fetched stand side by side, however far apart they lie."""
    active = {lane: offset for lane, offset in enumerate(request.offsets) if offset is not None}
    places = {sector: n for n, sector in enumerate(sorted({at // hardware.sector for at in active.values()}))}
    step = min(_WIDTH / len(places), 88)
    scale = (step - 3) / hardware.sector

    def x(offset: int) -> float:
        return _LEFT + places[offset // hardware.sector] * step + offset % hardware.sector * scale

    marks = [_box(_LEFT + place * step, _TARGETS, step - 3, 18, "bad") for place in places.values()]
    marks += [_box(x(offset), _TARGETS, request.width * scale, 18, "used word") for offset in set(active.values())]
    links = {lane: (x(offset) + request.width * scale / 2, "bad") for lane, offset in active.items()}
    caption = f"Whole sectors are fetched for the blue bytes: {request.cost}, where {request.ideal} would do."
    return _picture(request, links, "sector", marks, _TARGETS + 18, caption)


def _is_paired(request: Request) -> bool:
    size = group_size(request.width)
    return request.ideal < len({lane // size for lane, offset in enumerate(request.offsets) if offset is not None})


def _words(request: Request, group: range, hardware: Hardware) -> tuple[dict[int, int], dict[int, set[int]]]:
    """The first bank of each lane, and the words in each bank."""
    active = {lane: at for lane, at in enumerate(request.offsets) if at is not None and lane in group}
    banks = defaultdict(set)
    for offset in active.values():
        for word in range(offset // WORD, (offset + request.width - 1) // WORD + 1):
            banks[word % hardware.banks].add(word)
    return {lane: offset // WORD % hardware.banks for lane, offset in active.items()}, banks


def _tone(words: int) -> str:
    return "bad" if words > 1 else "used" if words else "idle"


def _box(x: float, y: float, width: float, height: float, kind: str, label: int | None = None) -> str:
    box = f'<rect class="{kind}" x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}"/>'
    return box if label is None else f'{box}<text x="{x + width / 2:.1f}" y="{y + 13:.0f}">{label}</text>'


def _picture(
    request: Request, links: dict[int, tuple[float, str]], noun: str, marks: Iterable[str], bottom: float, caption: str
) -> str:
    def lanes() -> Iterator[str]:
        step = _WIDTH / len(request.offsets)
        for lane in range(len(request.offsets)):
            yield _box(_LEFT + lane * step, 4, step, 18, "used" if lane in links else "idle", lane)
            if lane in links:
                x, tone = links[lane]
                yield f'<path class="{tone}" d="M{_LEFT + (lane + 0.5) * step:.1f} 22L{x:.1f} {_TARGETS}"/>'

    return (
        f'<svg class="lanes" viewBox="0 0 {_LEFT + _WIDTH + 2} {bottom + 26:.0f}" role="img" aria-label="{caption}">'
        f'<text class="side" x="0" y="17">lane</text><text class="side" x="0" y="{_TARGETS + 13}">{noun}</text>'
        f'{"".join((*lanes(), *marks))}<text class="side" x="{_LEFT}" y="{bottom + 19:.0f}">{caption}</text></svg>'
    )
