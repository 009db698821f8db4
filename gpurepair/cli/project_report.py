"""Says what a batch finds as it goes, and writes the reports at its end. It keeps only what those need."""

from __future__ import annotations

import argparse
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from gpurepair.api.files import Written
from gpurepair.batch.findings import Finding, Policy, exit_code_of, no_kernel_finding, write_baseline
from gpurepair.batch.records import Record, record_of
from gpurepair.batch.tasks import Outcome
from gpurepair.cli import arguments, report_files
from gpurepair.cli.batch import config_path, is_one_file
from gpurepair.errors import NoKernelError
from gpurepair.file_result import EditedFile, Problem
from gpurepair.ir.nodes import Position
from gpurepair.report.json import SCHEMA
from gpurepair.report.terminal import printable
from gpurepair.report.wording import list_names
from gpurepair.results import KernelResult, Verdict

_EXCUSES = {
    "repaired": "repaired",
    "suppressed": "suppressed",
    "baseline": "in the baseline",
    "tolerated": "conditional or undecided, which is only a warning",
}


class ProjectReport:
    def __init__(self, args: argparse.Namespace, policy: Policy, total: int, configured: set[str]) -> None:
        self._args, self._policy = args, policy
        self._stream = sys.stderr if args.json or args.diff or args.print_checks or args.jsonl == "-" else sys.stdout
        self._files: Counter[str] = Counter()
        self._verdicts: Counter[str] = Counter()
        self._statuses: Counter[str] = Counter()
        self._failing: dict[object, Finding] = {}
        """One of each kind, which is enough for the exit code."""
        self._baseline: dict[str, Finding] = {}
        self.append: Callable[[Record], None] | None = None
        """Where each file's record goes as soon as it is known."""
        self._records: list[Record] = []
        self._results: list[tuple[Outcome, list[Finding]]] = []
        self._edits: dict[str, EditedFile] = {}
        self.checked: list[tuple[str, KernelResult]] = []
        """Each kernel with its file, if the flags ask for the conditions."""
        self._configured = configured
        self._unmatched = dict.fromkeys(sorted(configured), "")
        """The kernels in the settings that have not been met, each with a similar one that has."""
        self._bar: Any = None
        if total > 1 and sys.stderr.isatty() and not args.silent:
            from tqdm import tqdm

            self._bar = tqdm(total=total, unit="file", leave=False, dynamic_ncols=True)

    def add(self, outcome: Outcome, written: Written) -> None:
        if outcome.holds_no_kernel and is_one_file(self._args):
            return  # The run's failure will stand for it.
        findings, kernels = self._policy.findings_of(outcome), outcome.result.kernels if outcome.result else ()
        kind = "failed" if outcome.error else "empty" if not kernels else "cached" if outcome.cached else "new"
        self._count(kind, [kernel.verdict for kernel in kernels], findings)
        self._record(outcome, findings, written)
        if self._args.write_conditions or self._args.print_checks:
            self.checked += ((outcome.path, replace(kernel, defects=())) for kernel in kernels)
        for kernel in kernels if self._unmatched else ():
            self._match_settings(kernel.name)
        for file in outcome.result.edited_files if outcome.result and self._args.diff else ():
            self._edits[os.path.realpath(file.path)] = file

    def _record(self, outcome: Outcome, findings: list[Finding], written: Written) -> None:
        self._describe(outcome, findings, written)
        if self._args.sarif or self._args.html:
            self._results.append((outcome, findings))
        if self._args.json:
            self._records.append(record_of(outcome, findings, written))
        if self.append:
            self.append(record_of(outcome, findings, written))

    def _fail_for_want_of_kernels(self) -> None:
        paths = self._args.files
        message = f"{', '.join(paths)}: no kernel was found, so nothing was checked"
        outcome = Outcome(paths[0], error=message, error_code=NoKernelError.exit_code)
        self._tally(findings := [no_kernel_finding(outcome)])
        self._record(outcome, findings, Written())

    def _match_settings(self, kernel: str) -> None:
        names = (kernel, kernel.partition("<")[0])
        if not self._configured.isdisjoint(names):
            self._unmatched = {name: similar for name, similar in self._unmatched.items() if name not in names}
            return
        for name in get_close_matches(names[1], self._unmatched, cutoff=0.8):
            self._unmatched[name] = names[1]

    def add_earlier(self, verdicts: Sequence[str], findings: Sequence[Finding]) -> None:
        self._count("resumed", verdicts, [self._policy.judged(finding) for finding in findings])

    def _count(self, kind: str, verdicts: Sequence[str], findings: Sequence[Finding]) -> None:
        self._files[kind] += 1
        self._verdicts.update(map(str, verdicts))
        self._tally(findings)
        if self._bar:
            self._bar.update()

    def _tally(self, findings: Sequence[Finding]) -> None:
        self._statuses.update(group[0].status for group in _grouped(findings))
        for finding in findings:
            if finding.conditional and self._args.write_conditions:
                continue
            if self._args.write_baseline and finding.is_excusable and finding.status in ("new", "tolerated"):
                self._baseline[finding.id] = finding
            elif finding.status == "new":
                self._failing[finding.exit_code, finding.confirmed] = finding

    def _describe(self, outcome: Outcome, findings: Sequence[Finding], written: Written) -> None:
        """In full where there is something to act on, and otherwise in a line for each warning."""
        args, result = self._args, outcome.result
        new = [finding for finding in findings if finding.status == "new"]
        lines = []
        if result and (is_one_file(args) or result.changes or any(finding.kernel for finding in new)):
            from gpurepair.report.text import render

            lines.append(render(result, arguments.use_color(args, self._stream), with_diff=not args.diff))
        for group in _grouped(findings):
            if group[0].status in ("new", "tolerated") or (lines and group[0].status != "repaired"):
                lines.append(printable(_summary(group)))
        if written.files:
            lines.append(printable(f"{'Edited' if args.in_place else 'Wrote'} {', '.join(map(str, written.files))}."))
        if lines and outcome.build:
            lines.insert(0, printable(f"{outcome.path}, as built by {outcome.build}:"))
        if lines and (new or not args.silent):
            self._say("\n".join(lines) + "\n")

    def _say(self, text: str) -> None:
        if self._bar:
            self._bar.write(text, file=self._stream)
        else:
            print(text, file=self._stream, flush=True)

    def end_progress(self) -> None:
        if self._bar:
            self._bar.close()
        self._bar = None

    def finish(self) -> int:
        args = self._args
        self.end_progress()
        if not (self._verdicts or self._files["failed"] or self._statuses):
            self._fail_for_want_of_kernels()
        code = exit_code_of(self._failing.values())
        for name, similar in self._unmatched.items():
            if similar:
                self._say(printable(f"warning: the settings name a kernel '{name}'; did you mean '{similar}'?"))
        if code or not args.silent:
            self._say(self._totals())
        if args.write_baseline and not code:
            write_baseline(args.write_baseline, self._baseline.values(), self._policy.root)
            self._say(printable(f"Wrote {_counted(len(self._baseline), 'finding')} to {args.write_baseline}."))
        self._adopt_conditions()
        self._write_reports()
        if args.json:
            arguments.print_json(self._document(code))
        elif args.diff:
            from gpurepair.patch import make_patch

            sys.stdout.buffer.write(make_patch(sorted(self._edits.values())))
        return code

    def _adopt_conditions(self) -> None:
        args = self._args
        if args.write_conditions:
            from gpurepair.batch.adoption import write_conditions

            path = config_path(args) or Path("gpurepair.toml")
            count = write_conditions(path, self.checked)
            self._say(printable(f"Wrote the conditions of {_counted(count, 'kernel')} to {path}."))
        if args.print_checks:
            from gpurepair.report.checks import host_checks

            print(printable(host_checks([kernel for _, kernel in self.checked])), end="")

    def _totals(self) -> str:
        files, statuses = self._files, self._statuses
        notes = {"cached": "from the cache", "resumed": "done earlier", "empty": "with no kernel", "failed": "failed"}
        about_files = ", ".join(f"{files[kind]} {note}" for kind, note in notes.items() if files[kind])
        about_kernels = ", ".join(
            f"{self._verdicts[verdict]} {verdict}" for verdict in Verdict if self._verdicts[verdict]
        )
        about_findings = [_counted(statuses["new"], "new finding")]
        about_findings += [f"{statuses[status]} {excuse}" for status, excuse in _EXCUSES.items() if statuses[status]]
        return (
            f"{_counted(files.total(), 'file')}{f' ({about_files})' if about_files else ''}, "
            f"{_counted(self._verdicts.total(), 'kernel')}{f': {about_kernels}' if about_kernels else ''}. "
            f"{', '.join(about_findings)}."
        )

    def _document(self, code: int) -> Record:
        if is_one_file(self._args) and self._records:
            return self._records[0] | {"exit_code": int(code)}
        reports = sorted(self._records, key=lambda record: record["file"])
        kernels = [kernel for report in reports for kernel in report["kernels"]]
        error = None if kernels else next((report["error"] for report in reports if report["error"]), None)
        document = {"schema": SCHEMA, "exit_code": int(code), "error": error, "fixed_source": None}
        return document | {"kernels": kernels, "reports": reports}

    def _write_reports(self) -> None:
        self._results.sort(key=lambda pair: (pair[0].path, pair[0].build or ""))
        results = [outcome.result for outcome, _ in self._results if outcome.result]
        findings = sorted((each for _, found in self._results for each in found), key=lambda each: not each.is_problem)
        problems = [Problem(f.rule, Position(f.file, f.line), f.message) for f in findings if f.is_problem]
        if self._args.html:
            report_files.write_html(self._args.html, results, problems)
        if self._args.sarif:
            from gpurepair.report import sarif

            report_files.write_sarif(self._args.sarif, sarif.document(results, problems, [*map(self._marks, findings)]))

    def _marks(self, finding: Finding) -> Record:
        marks: Record = {"partialFingerprints": {"gpurepair/v1": finding.id}}
        if self._policy.baseline:
            marks["baselineState"] = "unchanged" if finding.id in self._policy.baseline else "new"
        if finding.status == "suppressed":
            marks["suppressions"] = [{"kind": "inSource", "justification": finding.reason}]
        return marks


def _grouped(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Defects come first, then conditions, then what is unknown."""
    groups: dict[object, list[Finding]] = defaultdict(list)
    for finding in sorted(findings, key=lambda each: (not each.confirmed, not each.conditional)):
        groups[finding.group].append(finding)
    return list(groups.values())


def _summary(group: Sequence[Finding]) -> str:
    finding = group[0]
    if finding.kernel is None or finding.rule == "error":
        text = finding.message
    else:
        rule, names = "condition" if finding.conditional else finding.rule, list_names(f.kernel or "" for f in group)
        text = f"{finding.file}:{finding.line}: {rule} in {names}"
        text += f": {finding.message}" if finding.status == "tolerated" or finding.is_problem else ""
    status = "warning" if finding.status == "tolerated" else finding.status
    return f"{text} [{finding.id}, {status}]" if finding.is_excusable else text


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
