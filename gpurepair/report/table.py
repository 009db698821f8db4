"""Aligned columns of text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from gpurepair.report.terminal import printable


def render_table(header: Sequence[str], rows: Iterable[Sequence[object]], align: str = "") -> str:
    """`align` has `<` or `>` for each column; those that it leaves out are aligned left."""
    cells = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(len(cell) for cell in column) for column in zip(*cells, strict=True)]
    formats = [f"{side}{width}" for side, width in zip(align.ljust(len(widths), "<"), widths, strict=True)]
    return "\n".join("  ".join(map(format, row, formats)).rstrip() for row in cells)
