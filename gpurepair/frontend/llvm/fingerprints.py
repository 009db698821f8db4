"""A digest of all that a kernel's IR says, so that one which several architectures share is lowered once."""

from __future__ import annotations

import hashlib
import re

from gpurepair.frontend.llvm.module import Module
from gpurepair.frontend.llvm.syntax import NAME

# Metadata is numbered through the whole module. Of what it says, only lines and columns can differ.
_METADATA = re.compile(r"\n +#dbg_.*|!\d+")
_PLACE = re.compile(r"!DILocation\(line: \d+(, column: \d+)?")
_REFERENCE = re.compile(rf"@{NAME}|%(?:\"(?:struct|class|union)\.[^\"]*\"|(?:struct|class|union)\.[-\w.$]+)|#\d+")


def fingerprints(module: Module) -> dict[str, bytes]:
    """By the symbol of each kernel."""
    parts: dict[str, tuple[bytes, list[str]]] = {}

    def place(reference: re.Match[str]) -> str:
        found = _PLACE.match(module.metadata.get(reference[0], ""))
        return found[0] if found else ""

    def part(name: str) -> tuple[bytes, list[str]]:
        """The digest of a definition without its references, and those."""
        if name not in parts:
            text = _METADATA.sub(place, _definition(module, name))
            parts[name] = hashlib.sha256(_REFERENCE.sub("@", text).encode()).digest(), _REFERENCE.findall(text)
        return parts[name]

    def fingerprint(kernel: str) -> bytes:
        # Strings, types and attributes are numbered too, so each is known by the order in which it is reached.
        reached, numbers, digest = [kernel], {kernel: 0}, hashlib.sha256()
        for name in reached:
            own, references = part(name)
            for other in references:
                if other not in numbers:
                    numbers[other] = len(reached)
                    reached.append(other)
            label = name if name[0] == "@" and "private" not in module.global_lines.get(name, "")[:8] else ""
            notes = module.annotations.get(name), module.clusters.get(name)
            digest.update(own + repr((label, notes, [numbers[each] for each in references])).encode())
        return digest.digest()

    return {each.symbol: fingerprint(each.name) for each in module.functions.values() if each.is_kernel and each.body}


def _definition(module: Module, name: str) -> str:
    if function := module.functions.get(name):
        return function.header + (function.body or "")
    tables: dict[str, dict[str, str]] = {"@": module.global_lines, "#": module.attribute_groups, "%": module.type_lines}
    return tables[name[0]].get(name, name)
