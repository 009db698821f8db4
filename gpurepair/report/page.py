"""The pieces that every HTML page is made of. A page is one file, and loads nothing from elsewhere."""

from __future__ import annotations

import html
import json
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources

from pygments.lexers.c_like import CudaLexer
from pygments.lexers.special import TextLexer
from pygments.token import Token

from gpurepair.report.terminal import printable

_TOKEN_CLASSES = (
    (Token.Comment.Preproc, "macro"),
    (Token.Comment.PreprocFile, "string"),
    (Token.Comment, "comment"),
    (Token.Keyword.Type, "type"),
    (Token.Keyword, "keyword"),
    (Token.Name.Builtin, "builtin"),
    (Token.Literal.String, "string"),
    (Token.Literal.Number, "number"),
)


def escape(value: object) -> str:
    """Safe between tags, and inside a quoted attribute."""
    return html.escape(printable(str(value)))


def page(title: str, body: str, css: str = "", script: str = "") -> str:
    """`title` is text; the others are ours, and any user's text in them must have been escaped."""
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n<style>\n{_stylesheet()}{css}</style>\n</head>\n"
        f'<body class="gpurepair">\n{body}\n{f"<script>{script}</script>" if script else ""}</body>\n</html>\n'
    )


def fragment(body: str, css: str = "") -> str:
    """The same look, for a notebook's output cell. The two `ignore` classes keep MathJax out of source text."""
    return f'<style>{_stylesheet()}{css}</style>\n<div class="gpurepair tex2jax_ignore mathjax_ignore">{body}</div>'


def embed_json(value: object) -> str:
    """A JavaScript literal that cannot end the script element around it."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def highlighted_lines(text: str, language: str) -> list[str]:
    """HTML for each line of the text, so that item N - 1 is line N."""
    lexer = (TextLexer if language in ("llvm", "il") else CudaLexer)(stripnl=False)
    lines = [""]
    for token, value in lexer.get_tokens(text):
        kind = next((name for parent, name in _TOKEN_CLASSES if token in parent), None)
        for number, part in enumerate(value.split("\n")):
            if number:
                lines.append("")
            lines[-1] += f'<span class="{kind}">{escape(part)}</span>' if kind and part else escape(part)
    return lines[:-1]


def listing(lines: Sequence[str], marks: Mapping[int, str] | None = None, only: Iterable[int] | None = None) -> str:
    """Highlighted lines with their numbers. `marks` gives lines a CSS class; `only` picks the lines to show."""
    rows = (
        f'<pre class="line {(marks or {}).get(number, "")}" data-line="{number}">{lines[number - 1]}</pre>'
        for number in (range(1, len(lines) + 1) if only is None else only)
        if 0 < number <= len(lines)
    )
    return f'<div class="listing">{"".join(rows)}</div>'


def _stylesheet() -> str:
    return resources.files("gpurepair.report").joinpath("page.css").read_text(encoding="utf-8")
