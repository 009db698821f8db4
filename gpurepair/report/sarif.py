"""Results as SARIF 2.1.0, which code-scanning services and editors read."""

from __future__ import annotations

import difflib
import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from gpurepair import __version__
from gpurepair.file_result import EditedFile, FileResult, Problem
from gpurepair.ir.nodes import Position
from gpurepair.options import Source
from gpurepair.report import wording
from gpurepair.report.grouping import lines_of, template_of, with_own_defects
from gpurepair.report.sources import Sources
from gpurepair.results import Defect, KernelResult, Verdict

Record = dict[str, Any]

_RULES = {
    "race": "Two threads access one address with no barrier between them, and at least one writes.",
    "deadlock": "A thread waits for something that can never happen.",
    "divergence": "Some threads of a block reach a barrier that others do not.",
    "assertion": "An assertion, a contract or a check on a pointer can fail.",
    "bounds": "An access can fall outside its array.",
    "alignment": "A vector or wide access can be misaligned.",
    "overflow": "An index or a loop counter wraps at a size that the program accepts.",
    "uninitialised": "Shared memory is read before any thread has written it.",
    "condition": "A kernel is safe only under conditions on what the checked code does not show.",
    "launch": "The kernel cannot run as it is launched.",
    "undecided": "A kernel was neither proved nor refuted.",
    "unlisted": "A kernel may have more defects than those listed.",
    "error": "A file could not be checked, or its repair could not be saved.",
    "comment": "An ignore comment is malformed.",
    "no-kernel": "The run found no kernel to check.",
    "barrier": "The kernel is correct with fewer or cheaper barriers.",
}


class _Entry(NamedTuple):
    record: Record
    key: Hashable = None
    """Entries with one key are one result, which names all their kernels."""
    kernel: str = ""


def document(results: Sequence[FileResult], problems: Sequence[Problem] = (), marks: Sequence[Record] = ()) -> Record:
    """`marks` has more fields for each problem, and then for each kernel's defects or else for why it fails."""
    entries = [*map(_Entry, map(_problem, problems)), *(entry for result in results for entry in _findings(result))]
    failing = [entry.record for entry in entries if entry.record["ruleId"] != "barrier"]
    for record, mark in zip(failing, marks, strict=True) if marks else ():
        record.update(mark)
    failures = [problem.message for problem in problems if problem.rule == "error"]
    rules = [{"id": rule, "shortDescription": {"text": text}} for rule, text in _RULES.items()]
    notifications = [{"level": "error", "message": _message(failure)} for failure in failures]
    run = {
        "tool": {"driver": {"name": "gpurepair", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": not failures, "toolExecutionNotifications": notifications}],
        "originalUriBaseIds": {"SRCROOT": {"uri": Path.cwd().as_uri().removesuffix("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "results": _merged(entries),
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _problem(problem: Problem) -> Record:
    sources = Sources(Source(problem.position.file, b"", "cuda"))
    level = "warning" if problem.rule == "unlisted" else "error"
    return _finding(problem.rule, level, problem.message, problem.position, sources)


def _merged(entries: Iterable[_Entry]) -> list[Record]:
    """Defects come first, then conditions, then what is unknown."""
    groups: dict[Hashable, list[_Entry]] = defaultdict(list)
    for entry in entries:
        state = entry.record.get("baselineState"), "suppressions" in entry.record
        groups[entry.key or id(entry), state].append(entry)
    records = []
    for group in groups.values():
        record = min((each.record for each in group), key=lambda each: each["level"] != "error")
        if len(names := list(dict.fromkeys(each.kernel for each in group))) > 1:
            record["message"]["text"] += _message(f" It is the same in {wording.list_names(names)}.")["text"]
            record["properties"] = record.get("properties", {}) | {"instantiations": names}
        records.append(record)
    return sorted(records, key=lambda record: ("error", "note", "warning").index(record["level"]))


def _findings(result: FileResult) -> Iterator[_Entry]:
    sources = Sources(result.as_checked)
    for kernel, defects in with_own_defects(result.kernels):
        # The edits were proved together, so each finding carries them all.
        fixes = {"fixes": [_fix(result)]} if kernel.changes and result.edited_files else {}
        for defect in defects:
            if defect.conditional:
                text = f"{kernel.name} is safe only if: {'; '.join(wording.describe_conditions(kernel.conditions))}."
                finding = _finding("condition", "note", text, kernel.position, sources)
                yield _Entry(finding, (template_of(kernel), kernel.conditions), kernel.name)
            else:
                yield _Entry(_defect_finding(defect, kernel, sources) | fixes, lines_of(defect), kernel.name)
        if kernel.defects:
            continue
        if kernel.verdict == Verdict.UNKNOWN or kernel.exit_code:
            reason = kernel.reason + wording.on_architectures(kernel) if kernel.reason else None
            text = f"{kernel.name} is undecided: {reason or wording.describe_verdict(kernel, result.options)}"
            finding = _finding("undecided", "warning", text, kernel.position, sources)
            yield _Entry(finding, (template_of(kernel), text.replace(kernel.name, "")), kernel.name)
        elif kernel.changes:
            text = " ".join(change.summary for change in kernel.changes)
            finding = _finding("barrier", "note", text, kernel.changes[0].position, sources) | fixes
            yield _Entry(finding, (template_of(kernel), text), kernel.name)


def _defect_finding(defect: Defect, kernel: KernelResult, sources: Sources) -> Record:
    sentences = [f"In {kernel.name}: {wording.headline(defect)}.", wording.certainty(defect)]
    if defect.advice:
        sentences.append(defect.advice)
    # A race is flagged at its later access, which a barrier would go before.
    position = defect.locations[-1 if defect.kind == "race" else 0] if defect.locations else kernel.position
    finding = _finding(defect.kind, "error" if defect.confirmed else "warning", " ".join(sentences), position, sources)
    opencl = sources.source.language == "opencl"
    finding["relatedLocations"] = [
        {"id": number, "message": _message(wording.describe_occurrence(occurrence, defect, opencl))}
        | _location(occurrence.position, sources)
        for number, occurrence in enumerate(defect.occurrences)
    ]
    finding["properties"] = {"kernel": kernel.name, "confirmed": defect.confirmed}
    return finding


def _finding(rule: str, level: str, text: str, position: Position, sources: Sources) -> Record:
    return {"ruleId": rule, "level": level, "message": _message(text), "locations": [_location(position, sources)]}


def _message(text: str) -> Record:
    """SARIF reads square brackets as links, and braces as placeholders."""
    return {"text": text.translate({ord("["): "\\[", ord("]"): "\\]", ord("{"): "{{", ord("}"): "}}"})}


def _location(position: Position, sources: Sources) -> Record:
    if not position.line:
        return {"physicalLocation": {"artifactLocation": _artifact(sources.source.path)}}
    region = {"startLine": position.line}
    if position.column and (parts := sources.split_at(position)):
        region["startColumn"] = len(parts[0]) + 1
    return {"physicalLocation": {"artifactLocation": _artifact(position.file), "region": region}}


def _artifact(file: str) -> Record:
    path = Path(os.path.abspath(file))
    if path.is_relative_to(Path.cwd()):
        return {"uri": quote(os.fsencode(path.relative_to(Path.cwd()).as_posix())), "uriBaseId": "SRCROOT"}
    return {"uri": path.as_uri()}


def _fix(result: FileResult) -> Record:
    return {
        "description": _message(" ".join(change.summary for change in result.changes)),
        "artifactChanges": [
            {"artifactLocation": _artifact(file.path), "replacements": list(_replacements(file))}
            for file in result.edited_files
        ],
    }


def _replacements(file: EditedFile) -> Iterator[Record]:
    before, after = (
        [line.decode("utf-8-sig", errors="replace") for line in content.splitlines(keepends=True)]
        for content in (file.before, file.after)
    )

    def place(index: int) -> tuple[int, int]:
        """The line and column where the line of that index starts, or where the file ends."""
        if index == len(before) and not before[-1].endswith(("\n", "\r")):
            return index, len(before[-1]) + 1
        return index + 1, 1

    for tag, start, end, new_start, new_end in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if tag != "equal":
            keys = ("startLine", "startColumn", "endLine", "endColumn")
            yield {
                "deletedRegion": dict(zip(keys, (*place(start), *place(end)), strict=True)),
                "insertedContent": {"text": "".join(after[new_start:new_end])},
            }
