"""Inferred conditions as asserts, to paste before a launch."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from gpurepair.ir.launch import IN_WORDS
from gpurepair.report.grouping import by_template
from gpurepair.report.wording import list_names
from gpurepair.results import KernelResult

_ON_CONTENTS = re.compile(r"\b(each|ascending|distinct\w*)\(")
_SPELLINGS = (
    (r"\b(block|grid)Dim\.", r"\1."),
    (r"\bis_pow2\(([^()]*)\)", r"\1 > 0 && (\1 & (\1 - 1)) == 0"),
    (r"\baligned\(([^()]*), (\d+)\)", r"reinterpret_cast<uintptr_t>(\1) % \2 == 0"),
    # A condition's arithmetic is exact, so a product must not wrap.
    (r"(?<![*/%] )(?<![\w.\]])([\w.\[\]]+) \* ", r"1LL * \1 * "),
)


def host_checks(kernels: Sequence[KernelResult]) -> str:
    paragraphs = []
    for instantiations in by_template(kernels):
        for conditions in dict.fromkeys(each.conditions for each in instantiations if each.conditions):
            having = [each for each in instantiations if each.conditions == conditions]
            names = (
                list_names(each.name for each in having)
                if having != instantiations
                else having[0].name.partition("<")[0]
            )
            file, line = having[0].position[:2]
            paragraphs.append("".join(f"{each}\n" for each in (f"// {names}, at {file}:{line}", *_lines(conditions))))
    heading = "// Needs <cassert> and <cstdint>. `grid` and `block` are a launch's sizes, and the rest its arguments.\n"
    return "\n".join([heading, *paragraphs]) if paragraphs else ""


def _lines(conditions: Sequence[str]) -> Iterator[str]:
    for text in conditions:
        if text in IN_WORDS or text.startswith("divides("):
            yield f"// It needs that {text}."
        elif _ON_CONTENTS.search(text):
            yield f"// The data in device memory must meet: {text}"
        else:
            for pattern, spelling in _SPELLINGS:
                text = re.sub(pattern, spelling, text)
            yield f"assert({text});"
