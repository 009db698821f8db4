"""What nvcc accepts and clang does not, rewritten to mean the same. Every line keeps its number."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from gpurepair.frontend.clang.diagnostics import parse_diagnostics
from gpurepair.frontend.clang.expansion import blank

_ASSEMBLY_WITH_OPERANDS = rb'\b(?:asm|__asm__|__asm)\b[\w\s]*\([\s\\]*(?:"(?:\\.|[^"\\])*"[\s\\]*)+:'

# Formatters take a launch for shifts and comparisons, and space it out.
_SPACED_CHEVRONS = rb"(?<!operator)(?<!operator )< *< *<|> *> *>(?= *\()"

_CLASH = re.compile("redefinition|cannot (be )?overload|conflicts with|different language linkage|follows non-static")

_DECLARATOR = rb"(\w+)\s*((?:\[[^;\]]+\]\s*)*)"
_SHARED_OBJECT = re.compile(
    rb"(?:static\s+)?__shared__\s+(?!::__gpurepair)(?:(?:alignas|__align__)\(\w+\)\s+)?"
    rb"((?:[^;,=<]|<[^;]*>)+?)\b(%b(?:,\s*%b)*);" % (_DECLARATOR, _DECLARATOR)
)


def _joined(chevrons: bytes) -> bytes:
    return chevrons.replace(b" ", b"").ljust(len(chevrons))


def _escaped(assembly: bytes) -> bytes:
    return re.sub(rb"%%|%(?=[A-Za-z_])", b"%%", assembly)


def _unconstructed(declaration: re.Match[bytes]) -> bytes:
    """nvcc only warns that it does not run the constructor. Inside a lambda, the variable can keep its name."""
    room = b"auto &%b = [&]() -> auto & { __shared__ ::__gpurepair::unconstructed<%b%b> %b; return %b.value; }();"
    declarators = re.findall(_DECLARATOR, declaration[2])
    return b" ".join(room % (name, declaration[1], extents, name, name) for name, extents in declarators)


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
    for error in parse_diagnostics(messages):
        path, line = error.places[0][:2]
        if "initialization is not supported for __shared__" in error.message and path in rewritten:
            lines = rewritten[path].splitlines(keepends=True)
            lines[line - 1 : line] = [_SHARED_OBJECT.sub(_unconstructed, text) for text in lines[line - 1 : line]]
            rewritten[path] = b"".join(lines)
    return {path: content for path, content in rewritten.items() if content != files[path]}


def own_names(files: Mapping[str, bytes], messages: str) -> list[str]:
    """Lines that rename what a file defines though the headers have it too, as files older than those headers do.

    A call that the file's own function does not suit still reaches the library's.
    """
    lines: dict[str, list[str]] = {}
    for error in parse_diagnostics(messages):
        path, line, column = error.places[0][:3]
        ambiguous = re.match(r"reference to '(\w+)' is ambiguous", error.message)
        if ambiguous and any(place.file in files for place in error.places[1:]):
            lines[ambiguous[1]] = [f"#define {ambiguous[1]} {ambiguous[1]}__"]
        elif _CLASH.search(error.message) and path in files and error.places[-1].file not in files:
            text = b"".join(files[path].splitlines()[line - 1 : line])[column - 1 :].decode(errors="replace")
            if found := re.match(r"(\w+)\s*(\(?)", text):
                name, call = found[1], f"{found[1]}(a...)"
                forward = f"template <class... A> _GR_DEVICE auto {name}__(A... a) -> decltype({call})"
                forward += f" {{ return {call}; }}"
                lines[name] = [forward if found[2] else "", f"#define {name} {name}__"]
    return [line for pair in lines.values() for line in pair]


def _substitute(cause: bytes, cure: Callable[[bytes], bytes], content: bytes) -> bytes:
    return re.sub(cause, lambda match: cure(match[0]), content)
