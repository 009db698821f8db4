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
_DIFF_TONES = {"+": "good", "-": "bad", " ": ""}


def escape(value: object) -> str:
    """Safe between tags, and inside a quoted attribute."""
    return html.escape(printable(str(value)))


def page(title: str, body: str, css: str = "", script: str = "") -> str:
    """`title` is text; the others are ours, and any user's text in them must have been escaped."""
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n<style>\n{asset('page.css')}{css}</style>\n</head>\n"
        f'<body class="gpurepair">\n{body}\n{f"<script>{script}</script>" if script else ""}</body>\n</html>\n'
    )


def fragment(body: str, css: str = "") -> str:
    """The same look, for a notebook's output cell. The two `ignore` classes keep MathJax out of source text."""
    return f'<style>{asset("page.css")}{css}</style>\n<div class="gpurepair tex2jax_ignore mathjax_ignore">{body}</div>'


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


def diff_listing(diff: str) -> str:
    def row(line: str) -> str:
        tone = "faint" if line.startswith(("+++ ", "--- ")) else _DIFF_TONES.get(line[:1], "faint")
        return f'<pre class="line {tone}">{escape(line)}</pre>'

    lines = diff.replace("\r\n", "\n").removesuffix("\n").split("\n")
    return f'<div class="listing">{"".join(map(row, lines))}</div>' if diff else ""


def preformatted(text: str) -> str:
    return f"<pre>{escape(text)}</pre>"


def table_head(header: Iterable[object]) -> str:
    return f"<thead><tr>{''.join(f'<th>{escape(cell)}</th>' for cell in header)}</tr></thead>"


def table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> str:
    body = "".join(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in rows)
    return f'<div class="scroll"><table>{table_head(header)}{body}</table></div>'


def asset(name: str) -> str:
    """A style sheet or script of this package."""
    return resources.files("gpurepair.report").joinpath(name).read_text(encoding="utf-8")
