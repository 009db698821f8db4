"""Near-misses of correct kernels, from the shapes in `templates/`, each of which aims at one method of proof.

A shape starts with a line `// name: blocks; grids; notes`. In its text, `first @ second @ third` between backticks is
a hole. The first option of every hole gives a kernel with no defect; any other may or may not.
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from hypothesis import strategies as st
from soundness.attack.samples import USUAL, Dice, Sample, draw_language, draw_setting

_HEADER = re.compile(r"^// (\w+): ([\dx ]+); ([\d ]+)(?:; (.*))?\n", re.MULTILINE)
_HOLE = re.compile(r"`([^`]*)`")
_SURROUNDINGS = (
    *["{}"] * 5,
    "  for (int turn = 0; turn < m; turn++) {{\n{}\n  __syncthreads();\n  }}",
    "  for (int turn = m;; turn--) {{\n{}\n  __syncthreads();\n  if (turn <= 1) break;\n  }}",
    "  for (int turn = 0; turn < 2; turn++) {{\n{}\n  }}",
    "  if (m & 1) {{\n{}\n  }}",
)


@dataclass(frozen=True)
class Shape:
    name: str
    blocks: tuple[tuple[int, int, int], ...]
    grids: tuple[int, ...]
    notes: tuple[str, ...]
    template: str

    @property
    def holes(self):
        return [[option.strip() for option in hole.split("@")] for hole in _HOLE.findall(self.template)]

    @property
    def repeatable(self):
        return "unrepeatable" not in self.notes

    def options(self, usual=USUAL):
        """A note that names an option turns it on."""
        chosen = {note: 32 if note == "warp_sync" else True for note in self.notes if hasattr(USUAL, note)}
        return replace(USUAL, tolerate_same_value=usual.tolerate_same_value, **chosen) if chosen else usual

    def filled(self, choices):
        """`choices` maps the number of a hole to that of its option."""
        options = (hole[choices.get(number, 0)] for number, hole in enumerate(self.holes))
        return _HOLE.sub(lambda _: next(options), self.template)

    def sample(self, choices):
        launch = self.blocks[0], self.grids[0]
        return Sample(self.name, self.filled(choices), "", *launch, options=self.options(), repeatable=self.repeatable)

    def near_misses(self):
        """Each kernel that differs from the correct one in one hole."""
        return [self.sample({n: option}) for n, hole in enumerate(self.holes) for option in range(1, len(hole))]


def _read(path):
    _, *fields = _HEADER.split(path.read_text())
    for name, blocks, grids, notes, template in zip(*[iter(fields)] * 5, strict=True):
        sizes = tuple((*map(int, block.split("x")), 1, 1)[:3] for block in blocks.split())
        body = "\n".join(f"  {line}" for line in template.strip().splitlines())
        yield Shape(name, sizes, tuple(map(int, grids.split())), tuple((notes or "").split()), body)


SHAPES = {
    shape.name: shape for path in sorted(Path(__file__).with_name("templates").iterdir()) for shape in _read(path)
}


def _varied(dice, shape):
    holes = shape.holes
    numbers = [dice.pick(*range(len(holes))) for _ in range(dice.pick(1, 1, 1, 2, 2, 3, 0))]
    return shape.filled({number: dice.pick(*range(1, len(holes[number]))) for number in numbers})


@st.composite
def shaped_kernels(draw):
    dice = Dice(draw)
    shapes = [dice.pick(*SHAPES.values())]
    block, grid = dice.pick(*shapes[0].blocks), dice.pick(*shapes[0].grids)
    body = _varied(dice, shapes[0])
    if dice.one_in(6):
        shapes.insert(0, dice.pick(*(shape for shape in SHAPES.values() if block in shape.blocks and not shape.notes)))
        body = f"  {{\n{shapes[0].filled({})}\n  }}\n  __syncthreads();\n{body}"
    setting = draw_setting(dice, block)
    setting["options"] = shapes[-1].options(setting["options"])
    sample = Sample(
        " + ".join(shape.name for shape in shapes), dice.pick(*_SURROUNDINGS).format(body), "", block, grid,
        repeatable=all(shape.repeatable for shape in shapes), **setting,
    )  # fmt: skip
    return draw_language(dice, sample)
