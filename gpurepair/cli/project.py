"""`gpurepair verify` and `gpurepair repair` over a project or a batch."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from gpurepair.api.files import Written, clear_reports, remove_stale
from gpurepair.api.result import Result
from gpurepair.batch import records
from gpurepair.batch.cache import Cache, Keys
from gpurepair.batch.config import Config, matches, read_config
from gpurepair.batch.findings import Policy, read_baseline
from gpurepair.batch.inputs import Input, find_inputs
from gpurepair.batch.running import for_many_files, run_tasks, task_for
from gpurepair.batch.tasks import Limits, Outcome, Task
from gpurepair.cli.batch import config_path, is_one_file
from gpurepair.cli.project_report import ProjectReport
from gpurepair.errors import GpurepairError, NoKernelError, UsageError
from gpurepair.options import Options

OptionsOf = Callable[[argparse.Namespace, Options], Options]
Deliver = Callable[[Result, argparse.Namespace], Written]


def run(args: argparse.Namespace, repairing: bool, options_of: OptionsOf, deliver: Deliver) -> int:
    """`options_of` lays the flags over a file's settings, and `deliver` saves a repair as they say."""
    _check_flags(args)
    path = config_path(args)
    config = read_config(path) if path else Config(Path.cwd())
    options_of(args, Options())
    policy = _policy(args, config)
    inputs = find_inputs(
        args.files, lambda file: config.excludes(file) or matches(os.path.relpath(file), args.exclude or [])
    )
    if not inputs and all(map(os.path.isdir, args.files)):
        raise NoKernelError(f"no file with kernels in {', '.join(args.files)}")
    _protect_inputs(args, inputs)
    limits = Limits(
        _setting(args, config, "file-timeout", Limits.seconds),
        int(_setting(args, config, "memory-limit", Limits.memory_mb)),
    )

    def task(each: Input) -> Task | Outcome:
        options = _under_flags(config.options_for(each.path, Options(compile=each.compile)), args, options_of)
        each = each._replace(language=args.language or each.language)
        return task_for(each, options if is_one_file(args) else for_many_files(options), repairing, limits)

    report = ProjectReport(args, policy, len(inputs), config.kernel_names)
    with contextlib.ExitStack() as stack:
        stack.callback(report.end_progress)
        if args.resume:
            inputs = _not_yet_done(inputs, task, args.jsonl, report)
        executor = stack.enter_context(_cluster(args.scheduler)) if args.scheduler else None
        append = (
            stack.enter_context(records.appending(args.jsonl, sys.stdout, bool(args.resume))) if args.jsonl else None
        )
        jobs = _setting(args, config, "jobs", None)
        for outcome in stack.enter_context(
            contextlib.closing(run_tasks(map(task, inputs), executor, jobs, _cache(args)))
        ):
            if is_one_file(args) and outcome.result is None and outcome.error is None:
                raise NoKernelError(f"{outcome.path}: the file holds no kernel")
            record = report.add(*(_delivered(outcome, args, deliver) if repairing else (outcome, Written())))
            if append:
                append(record())
    return report.finish()


def _check_flags(args: argparse.Namespace) -> None:
    if args.resume and args.jsonl in (None, "-"):
        raise UsageError("--resume needs --jsonl=FILE, which says what has been done")
    if args.resume and (args.json or args.sarif or args.html or args.diff):
        raise UsageError("a resumed run reports only to --jsonl; leave out --resume, and the cache spares the work")
    if args.jsonl == "-" and (args.json or args.diff):
        raise UsageError("--jsonl=- needs stdout to itself; leave out --json and --diff")
    for path in args.files:
        if not os.path.exists(path):
            raise UsageError(f"{path}: No such file or directory")


def _protect_inputs(args: argparse.Namespace, inputs: list[Input]) -> None:
    read = {os.path.realpath(path) for path in (*args.files, *(each.path for each in inputs))}
    for output in filter(None, (args.sarif, args.html, args.jsonl, args.write_baseline)):
        if os.path.realpath(output) in read or output.endswith((".cu", ".cuh", ".cl", ".hip", ".py")):
            raise UsageError(f"{output} is a source file; name another file for the report")
    clear_reports(filter(None, (args.sarif, args.html)), args.files[0])


def _setting(args: argparse.Namespace, config: Config, key: str, default: Any) -> Any:
    flag = getattr(args, key.replace("-", "_"))
    return config.settings.get(key, default) if flag is None else flag


def _policy(args: argparse.Namespace, config: Config) -> Policy:
    configured = config.settings.get("baseline")
    path = args.baseline or (configured and str(config.root / configured))
    baseline = read_baseline(path) if path and not args.write_baseline else frozenset()
    return Policy(config.root, baseline, _setting(args, config, "undecided", "fail") == "fail")


def _under_flags(configured: Options, args: argparse.Namespace, options_of: OptionsOf) -> Options:
    """The flags go before all settings, those of single kernels too."""
    options = options_of(args, configured)
    given = options_of(args, Options()).launch
    by_kernel = {
        name: tuple(
            replace(own, block=given.block or own.block, grid=given.grid or own.grid, arguments={
                key: given.arguments.get(key, value) for key, value in own.arguments.items()
            })
            for own in launches
        )
        for name, launches in options.launch.by_kernel.items()
    }  # fmt: skip
    return replace(options, launch=replace(options.launch, by_kernel=by_kernel))


def _not_yet_done(
    inputs: list[Input], task: Callable[[Input], Task | Outcome], path: str, report: ProjectReport
) -> list[Input]:
    keys = Keys()
    digests = {each.path: keys.of(made).digest if isinstance(made := task(each), Task) else "" for each in inputs}
    done = set()
    for file, verdicts, findings in records.resume(path, digests):
        report.add_earlier(verdicts, findings)
        done.add(file)
    return [each for each in inputs if each.path not in done]


def _cache(args: argparse.Namespace) -> Cache | None:
    if args.no_cache:
        return None
    from platformdirs import user_cache_path

    return Cache(args.cache_dir or user_cache_path("gpurepair") / "results")


@contextlib.contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        distributed = import_module("distributed")
    except ImportError:
        raise UsageError("--scheduler needs Dask: pip install 'gpurepair[dask]'") from None
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot reach the Dask scheduler at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False)


def _delivered(outcome: Outcome, args: argparse.Namespace, deliver: Deliver) -> tuple[Outcome, Written]:
    """A repair that cannot be saved is an error of that file, and is still reported."""
    if args.output_dir and not is_one_file(args):
        # Files of one name in different folders must not overwrite each other's results.
        folder = Path(os.path.abspath(outcome.path)).parent
        inside = folder.relative_to(Path.cwd() if folder.is_relative_to(Path.cwd()) else folder.anchor)
        args = argparse.Namespace(**{**vars(args), "output_dir": os.path.join(args.output_dir, inside)})
    try:
        if outcome.result is None and not args.diff:
            remove_stale(outcome.path, args.output_dir)
        return outcome, deliver(outcome.result, args) if outcome.result else Written()
    except GpurepairError as error:
        return replace(outcome, error=str(error), error_code=error.exit_code, key=""), Written()
