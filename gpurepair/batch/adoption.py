"""Adds the conditions that a run has inferred to the settings, and leaves the rest of that file as it is."""

from __future__ import annotations

import copy
import glob
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit

from gpurepair.api.files import explained, write_text
from gpurepair.batch.config import Config
from gpurepair.results import KernelResult

_BOM = "\ufeff"


class _Entry(NamedTuple):
    file: str
    name: str
    conditions: list[str]
    has_namesake: bool
    """Whether another kernel of the run has its name, so that the entry must be for its file alone."""


def write_conditions(path: Path, checked: Sequence[tuple[str, KernelResult]]) -> int:
    """`checked` has every kernel with its file. Returns how many have conditions."""
    if not (entries := list(_entries(checked))):
        return 0
    with explained("read", os.fspath(path)):
        text = path.read_bytes().decode(errors="surrogateescape") if path.exists() else ""
    document = tomlkit.parse(text.removeprefix(_BOM).replace("\r\n", "\n"))
    settings: Any = document
    for key in ("tool", "gpurepair") if path.name == "pyproject.toml" else ():
        settings = settings[key]
    for entry in entries:
        for table in _tables_for(entry, settings, Config(path.parent)):
            stated = table.get("requires", [])
            stated = [stated] if isinstance(stated, str) else stated
            listed = tomlkit.array() if isinstance(stated, list) and not hasattr(stated, "multiline") else stated
            listed.extend([each for each in dict.fromkeys((*stated, *entry.conditions)) if each not in listed])
            table["requires"] = listed.multiline(True)
    edited = tomlkit.dumps(document).replace("\n", "\r\n" if "\r\n" in text else "\n")
    write_text(os.fspath(path), _BOM * text.startswith(_BOM) + edited)
    return len({(entry.name.partition("<")[0], entry.has_namesake and entry.file) for entry in entries})


def _entries(checked: Sequence[tuple[str, KernelResult]]) -> Iterator[_Entry]:
    """One for a template if all its instantiations need the same, and otherwise one for each."""
    places: dict[str, set[object]] = defaultdict(set)
    needs: dict[tuple[str, str], dict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
    for file, kernel in sorted(checked, key=lambda pair: pair[0]):
        template = kernel.name.partition("<")[0]
        places[template].add((os.path.abspath(kernel.position.file), kernel.position.line))
        needs[file, template][kernel.name].update(dict.fromkeys(kernel.conditions))
    for (file, template), by_name in needs.items():
        are_alike = len({frozenset(each) for each in by_name.values()}) == 1
        for name, conditions in by_name.items():
            if conditions:
                yield _Entry(file, template if are_alike else name, list(conditions), len(places[template]) > 1)


def _tables_for(entry: _Entry, settings: Any, config: Config) -> list[Any]:
    """The launches of the kernel that the file's check reads. The last table that names it is the one that counts."""
    scopes = [settings, *(each for each in settings.get("files", ()) if config.matches(entry.file, each["match"]))]
    names = (entry.name, entry.name.partition("<")[0])
    found = ((scope, name) for name in names for scope in reversed(scopes) if name in scope.get("kernels", ()))
    scope, name = next(found, (settings, ""))
    inherited = copy.deepcopy(scope["kernels"][name].unwrap()) if name else {}
    if entry.has_namesake:
        pattern = glob.escape(Path(os.path.relpath(entry.file, config.root)).as_posix())
        if not (own := [each for each in scopes[1:] if each["match"] == pattern]):
            settings.setdefault("files", tomlkit.aot()).append({"match": pattern})
            own = [settings["files"][-1]]
        scope = own[-1]
    if "kernels" not in scope:
        scope["kernels"] = tomlkit.table(is_super_table=True)
    if entry.name not in scope["kernels"]:
        scope["kernels"][entry.name] = inherited
    launches = scope["kernels"][entry.name]
    return list(launches) if isinstance(launches, list) else [launches]
