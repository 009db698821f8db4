"""A batch as JSON Lines: one record for each file, written as soon as it is known, from which a run can resume."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from gpurepair.batch.findings import Finding, exit_code_of
from gpurepair.batch.tasks import Outcome
from gpurepair.errors import UsageError
from gpurepair.report import json as report

if TYPE_CHECKING:
    from gpurepair.api.files import Written

Record = dict[str, Any]


def record_of(outcome: Outcome, findings: Sequence[Finding], written: Written) -> Record:
    """The document of a single file's check, and more. Its `exit_code` counts only the findings that are new."""
    if outcome.result:
        record = report.document(outcome.result, written.fixed_source, written.files)
    else:
        record = {**report.failure_document(outcome.error_code, ""), "file": outcome.path, "verdict": None}
    return record | {
        "error": outcome.error,
        "exit_code": int(exit_code_of(findings)),
        "findings": [asdict(finding) for finding in findings],
        "seconds": round(outcome.seconds, 3),
        "cached": outcome.cached,
        "key": outcome.key,
    }


def resume(path: str, keys: Mapping[str, str]) -> Iterator[tuple[str, list[str], list[Finding]]]:
    """Yields the file, verdicts and findings of each record that still holds, and then removes those that do not.

    `keys` are those of the files of this run. Records of other files stay; a line that was cut short goes.
    """
    if not os.path.exists(path):
        return
    kept, seen = Path(f"{path}.{os.getpid()}.tmp"), set()
    try:
        with _explained(path), open(path, "rb") as old, kept.open("wb") as new:
            for number, line in enumerate(old, 1):
                try:
                    record = json.loads(line)
                    file, key, verdicts = record["file"], record["key"], [k["verdict"] for k in record["kernels"]]
                    findings = [Finding(**finding) for finding in record["findings"]]
                    fresh = keys.get(file, key) == key and file not in seen
                except (ValueError, KeyError, TypeError):
                    if not line.endswith(b"\n") and line.startswith(b'{"schema"'[: len(line)]):
                        break
                    raise UsageError(
                        f"{path}:{number}: not a record of gpurepair's, so the file was left alone"
                    ) from None
                if fresh:
                    seen.add(file)
                    new.write(line.rstrip(b"\n") + b"\n")
                    if file in keys:
                        yield file, verdicts, findings
        with _explained(path):
            shutil.copymode(path, kept)
            kept.replace(path)
    finally:
        kept.unlink(missing_ok=True)


@contextlib.contextmanager
def appending(path: str, stdout: IO[str], keep: bool) -> Iterator[Callable[[Record], None]]:
    """A function that adds a record to the file; `-` is `stdout`."""
    with contextlib.ExitStack() as stack:
        with _explained(path):
            file = stdout if path == "-" else stack.enter_context(open(path, "a" if keep else "w", encoding="ascii"))

        def append(record: Record) -> None:
            with _explained(path):
                file.write(json.dumps(record) + "\n")
                file.flush()

        try:
            yield append
        finally:
            with contextlib.suppress(OSError):  # A full disk has been reported, and closing would meet it again.
                stack.close()


@contextlib.contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
