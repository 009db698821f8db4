"""Text that is safe to show on a terminal, and colour."""

from __future__ import annotations

import re
from typing import Literal

Tone = Literal["strong", "error", "warning", "note", "good", "added", "removed", "faint"]

_CODES: dict[Tone, str] = {
    "strong": "1",
    "error": "1;31",
    "warning": "1;35",
    "note": "1;36",
    "good": "1;32",
    "added": "32",
    "removed": "31",
    "faint": "2",
}
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Shows control characters, undecodable bytes and changes of writing direction as U+FFFD, so none can act."""
    return _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", text.replace("\r\n", "\n"))


def paint(text: str, tone: Tone, color: bool) -> str:
    return f"\x1b[{_CODES[tone]}m{printable(text)}\x1b[0m" if color else printable(text)
