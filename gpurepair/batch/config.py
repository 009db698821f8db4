"""A project's settings, from gpurepair.toml or the table [tool.gpurepair] of pyproject.toml."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from gpurepair.api.keywords import options_from_keywords
from gpurepair.errors import UsageError
from gpurepair.options import LaunchOptions, Options

SCHEMA = 1

Table = Mapping[str, Any]
_Kind = tuple[str, Callable[[Any], bool]]


def _is_strings(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _is_scalars(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(item, str | int | float) for item in value.values())


def _is_tables(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _one_of(*choices: object) -> _Kind:
    return " or ".join(map(repr, choices)), lambda value: any(value == c and type(value) is type(c) for c in choices)


_TEXT: _Kind = "a string", lambda value: isinstance(value, str)
_TEXTS: _Kind = "a list of strings", lambda value: isinstance(value, str) or _is_strings(value)
_SWITCH: _Kind = "true or false", lambda value: isinstance(value, bool)
_WHOLE: _Kind = "a whole number", lambda value: type(value) is int and value >= 0
_COUNT: _Kind = "a positive whole number", lambda value: type(value) is int and value > 0
_SECONDS: _Kind = "a number of seconds", lambda value: type(value) in (int, float) and 0 <= value < 1e6
_SIZE: _Kind = (
    'a size such as 256, [16, 16] or "16x*"',
    lambda value: all(type(axis) in (int, str) for axis in (value if isinstance(value, list) else [value])),
)

_LAUNCH = {"block-dim": _SIZE, "grid-dim": _SIZE, "requires": _TEXTS, "args": ("a table of values", _is_scalars)}
# A program to run, and flags for it, are left out: checking a stranger's repository must run none of their code.
_FILE: dict[str, _Kind] = {
    **_LAUNCH,
    **dict.fromkeys(("std", "barrier-call"), _TEXT),
    **dict.fromkeys(("allow-early-exit", "match-barriers-by-count", "strict-overflow", "memory-checks"), _SWITCH),
    **dict.fromkeys(("inspect", "grid-barriers", "add-atomics"), _SWITCH),
    **dict.fromkeys(("arch", "include-dirs", "undefines", "forced-includes"), _TEXTS),
    "defines": ("a list of strings or a table of values", lambda value: _is_strings(value) or _is_scalars(value)),
    "warp-size": _one_of(32, 64),
    "timeout": _SECONDS,
    "search": _one_of("mhs", "maxsat", "sat"),
    "loop-depth-weight": _COUNT,
    "grid-barrier-weight": _WHOLE,
    "kernels": (
        "a table of tables, one for each kernel",
        lambda value: isinstance(value, dict) and all(isinstance(v, dict) or _is_tables(v) for v in value.values()),
    ),
}
_PROJECT: dict[str, _Kind] = {
    **_FILE,
    "schema": _one_of(SCHEMA),
    "exclude": _TEXTS,
    "jobs": _COUNT,
    "undecided": _one_of("fail", "warn"),
    "baseline": _TEXT,
    "file-timeout": _SECONDS,
    "memory-limit": _WHOLE,
    "files": ("a list of tables, each written [[files]]", _is_tables),
}


@dataclass(frozen=True)
class Config:
    root: Path
    """Paths and patterns start from here."""
    settings: Table = field(default_factory=dict)

    def options_for(self, path: str, base: Options) -> Options:
        """`base`, changed by the project's settings and then by each [[files]] table that matches."""
        tables = (table for table in self.settings.get("files", ()) if self.matches(path, table["match"]))
        for table in (self.settings, *tables):
            base = _applied(table, base, self.root)
        return base

    @property
    def kernel_names(self) -> set[str]:
        return {name for table in (self.settings, *self.settings.get("files", ())) for name in table.get("kernels", ())}

    def excludes(self, path: str) -> bool:
        return self.matches(path, self.settings.get("exclude", ()))

    def matches(self, path: str, patterns: str | list[str]) -> bool:
        return matches(os.path.relpath(path, self.root), [patterns] if isinstance(patterns, str) else patterns)


def matches(relative: str, patterns: list[str]) -> bool:
    """A pattern names a file or a folder above it; one with no slash, at any depth. `*` crosses slashes."""
    parts = Path(relative).parts
    prefixes = ["/".join(parts[:count]) for count in range(1, len(parts) + 1)]
    cleaned = (pattern.removeprefix("./").rstrip("/").replace("**/", "*") for pattern in patterns)
    return any(fnmatchcase(name, pattern) for pattern in cleaned for name in (prefixes if "/" in pattern else parts))


def find_config(start: str) -> Path | None:
    """The nearest at or above `start`, within its repository."""
    first = Path(os.path.abspath(start))
    for folder in (first, *first.parents):
        if os.path.isfile(own := folder / "gpurepair.toml"):
            return own
        shared = folder / "pyproject.toml"
        if os.path.isfile(shared) and re.search(rb"(?m)^\s*\[+\s*tool\.gpurepair\b", _read(shared)):
            return shared
        if os.path.exists(folder / ".git"):
            break
    return None


def read_config(path: Path) -> Config:
    import tomllib

    try:
        settings = tomllib.loads(_read(path).decode("utf-8-sig", errors="replace"))
        if path.name == "pyproject.toml":
            tools = settings.get("tool")
            settings = tools.get("gpurepair") if isinstance(tools, dict) else None  # type: ignore[assignment]
            if not isinstance(settings, dict):
                raise UsageError("there is no table [tool.gpurepair]")
        _check(settings, _PROJECT, "")
        for number, table in enumerate(settings.get("files", ()), 1):
            _check(table, {**_FILE, "match": _TEXTS}, f" in [[files]] number {number}")
            if "match" not in table:
                raise UsageError(f'[[files]] number {number} needs a pattern: match = "src/*.cu"')
        for table in (settings, *settings.get("files", ())):
            _applied(table, Options(), path.parent)
    except (UsageError, ValueError, RecursionError) as error:
        raise UsageError(f"{path}: {error}".replace(f"{path}: {path}", str(path))) from None
    return Config(path.parent, settings)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None


def _check(table: Table, kinds: Mapping[str, _Kind], where: str) -> None:
    for key, value in table.items():
        if key not in kinds:
            from difflib import get_close_matches

            close = get_close_matches(key, kinds, 1)
            advice = f"did you mean '{close[0]}'?" if close else f"the keys are {', '.join(sorted(kinds))}"
            raise UsageError(f"unknown key '{key}'{where}; {advice}")
        if not kinds[key][1](value):
            raise UsageError(f"'{key}'{where} must be {kinds[key][0]}, and not {value!r}")
    for name, launches in table.get("kernels", {}).items():
        for launch in _several(launches):
            _check(launch, _LAUNCH, f" in [kernels.{name}]")


def _several(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _applied(table: Table, base: Options, root: Path) -> Options:
    keywords: Any = {key.replace("-", "_"): value for key, value in table.items() if key in _FILE and key != "kernels"}
    keywords["include_dirs"] = [root / folder for folder in _several(table.get("include-dirs", []))]
    keywords["forced_includes"] = [root / header for header in _several(table.get("forced-includes", []))]
    options = options_from_keywords(options=base, **keywords)
    by_kernel: dict[str, tuple[LaunchOptions, ...]] = dict(options.launch.by_kernel)
    for name, launches in table.get("kernels", {}).items():
        by_kernel[name] = tuple(_applied(launch, Options(), root).launch for launch in _several(launches))
    shared = options.launch.for_many_files or "requires" in table or "args" in table
    return replace(options, launch=replace(options.launch, by_kernel=by_kernel, for_many_files=shared))
