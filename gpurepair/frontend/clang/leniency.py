"""What nvcc accepts and clang does not, rewritten to mean the same. Every line keeps its number."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from gpurepair.frontend.clang.expansion import blank

_ASSEMBLY_WITH_OPERANDS = rb'\b(?:asm|__asm__|__asm)\b[\w\s]*\([\s\\]*(?:"(?:\\.|[^"\\])*"[\s\\]*)+:'

# Formatters take a launch for shifts and comparisons, and space it out.
_SPACED_CHEVRONS = rb"(?<!operator)(?<!operator )< *< *<|> *> *>(?= *\()"


def with_chevrons_joined(text: bytes) -> bytes:
    return _substitute(_SPACED_CHEVRONS, _joined, text)


def _joined(chevrons: bytes) -> bytes:
    return chevrons.replace(b" ", b"").ljust(len(chevrons))


def _escaped(assembly: bytes) -> bytes:
    return re.sub(rb"%%|%(?=[A-Za-z_])", b"%%", assembly)


# Clang's complaint, the text that causes it, and the cure.
_RULES: tuple[tuple[str, bytes, Callable[[bytes], bytes]], ...] = (
    ("not allowed on non-static local", rb"__device__(?=\s+__shared__)|(?<=__shared__)\s+__device__", blank),
    (
        "#pragma (no)?unroll|must be positive|integral constant",
        rb"#[ \t]*pragma[ \t]+(no)?unroll\b(?:[^\r\n/\\]|/(?![/*]))*",
        blank,
    ),
    ("expected|invalid operands", _SPACED_CHEVRONS, _joined),
    ("invalid % escape in inline assembly", _ASSEMBLY_WITH_OPERANDS, _escaped),
    (r"expected '\)'", rb'(?<=\)) (?=\s*"[=+]?[hrlfdn]"\s*\()', lambda _: b","),
)


def in_clangs_dialect(files: Mapping[str, bytes], messages: str) -> dict[str, bytes]:
    """The files that change, for the errors in `messages`."""
    rewritten = dict(files)
    for complaint, cause, cure in _RULES:
        if re.search(complaint, messages):
            rewritten = {path: _substitute(cause, cure, content) for path, content in rewritten.items()}
    return {path: content for path, content in rewritten.items() if content != files[path]}


def _substitute(cause: bytes, cure: Callable[[bytes], bytes], content: bytes) -> bytes:
    return re.sub(cause, lambda match: cure(match[0]), content)
