"""`gpurepair verify` and `gpurepair repair` over a project or a batch."""

from __future__ import annotations

import argparse
import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from gpurepair.api.files import Written
from gpurepair.batch import records
from gpurepair.batch.cache import Cache, Keys
from gpurepair.batch.checking import exhaustive
from gpurepair.batch.config import Config, find_config, matches, read_config
from gpurepair.batch.findings import Policy, read_baseline
from gpurepair.batch.inputs import Input, find_inputs
from gpurepair.batch.project import Project, TaskOf, for_many_files, task_for
from gpurepair.batch.running import Runner
from gpurepair.batch.tasks import Limits, Outcome, Task
from gpurepair.cli.batch import config_path, is_one_file
from gpurepair.cli.delivery import Delivery
from gpurepair.cli.project_report import ProjectReport
from gpurepair.errors import GpurepairError, UsageError
from gpurepair.options import Options

OptionsOf = Callable[[argparse.Namespace, Options], Options]


def run(args: argparse.Namespace, repairing: bool, options_of: OptionsOf) -> int:
    """`options_of` lays the flags over a file's settings."""
    _check_flags(args)
    path = config_path(args)
    config = read_config(path) if path else Config(Path.cwd())
    options_of(args, Options())
    policy = _policy(args, config)
    inputs = find_inputs(
        args.files, lambda file: config.excludes(file) or matches(os.path.relpath(file), args.exclude or [])
    )
    if one_file := is_one_file(args):  # Having no kernel is then the run's failure, whatever the text seems to hold.
        inputs = [each._replace(defines_kernel=False) for each in inputs]
    limits = Limits(
        _setting(args, config, "file-timeout", Limits.seconds),
        int(_setting(args, config, "memory-limit", Limits.memory_mb)),
    )

    nested = functools.cache(read_config)

    def options_for(each: Input) -> Options:
        options = config.options_for(each.path, Options(compile=each.compile))
        if not (args.config or args.no_config) and (own := _nearer_config(each.path, path)):
            options = nested(own).options_for(each.path, options)
        options = _under_flags(options, args, options_of)
        options = exhaustive(options) if policy.baseline or args.write_baseline else options
        return options if one_file else for_many_files(options)

    def task(each: Input) -> Task | Outcome:
        return task_for(each._replace(language=args.language or each.language), options_for, repairing, limits)

    delivery = Delivery(args, repairing)
    with contextlib.ExitStack() as stack:
        report = ProjectReport(args, policy, sum(not each.is_last_resort for each in inputs), config.kernel_names)
        stack.callback(report.end_progress)
        executor = stack.enter_context(_cluster(args.scheduler)) if args.scheduler else None
        jobs = _setting(args, config, "jobs", None)
        project = Project(Runner(executor, jobs, _cache(args)), task)
        if jobs != 1:  # A large file that started last would end long after the others.
            inputs.sort(key=lambda each: -os.path.getsize(each.path) if os.path.isfile(each.path) else 0)
        if args.resume:
            inputs = _not_yet_done(inputs, task, args, delivery, project, report)
        if args.jsonl:
            report.append = stack.enter_context(records.appending(args.jsonl, sys.stdout, bool(args.resume)))
        return _conclude(stack.enter_context(contextlib.closing(project.outcomes(inputs))), delivery, report)


def _nearer_config(file: str, shared: Path | None) -> Path | None:
    """The settings that a run on the file alone would read. They must not be lost when it is checked with others."""
    own = find_config(os.path.dirname(os.path.abspath(file)))
    is_shared = own is not None and shared is not None and os.path.samefile(own, shared)
    return None if is_shared else own


def conclude_one(outcome: Outcome, args: argparse.Namespace, delivery: Delivery) -> int:
    """For a single file that turns out to have `ignore` comments."""
    return _conclude([outcome], delivery, ProjectReport(args, Policy(Path.cwd()), 1, set()))


def _conclude(outcomes: Iterable[Outcome], delivery: Delivery, report: ProjectReport) -> int:
    for outcome in outcomes:
        written = Written()
        try:
            delivery.clear(outcome.path)
            written = delivery.save(outcome.result) if outcome.result else written
        except GpurepairError as error:  # A repair that cannot be saved is an error of that file, and is still shown.
            outcome = replace(outcome, error=str(error), error_code=error.exit_code, key="")
        report.add(outcome, written)
    return report.finish()


def _check_flags(args: argparse.Namespace) -> None:
    if args.resume and args.jsonl in (None, "-"):
        raise UsageError("--resume needs --jsonl=FILE, which says what has been done")
    if args.resume and (args.json or args.sarif or args.html or args.diff):
        raise UsageError("a resumed run reports only to --jsonl; leave out --resume, and the cache spares the work")
    if args.write_conditions and (args.no_config or args.resume):
        raise UsageError("--write-conditions needs the settings and a whole run; leave out --no-config and --resume")
    if args.print_checks and (args.json or args.diff or args.resume or args.jsonl == "-"):
        raise UsageError("--print-checks needs stdout and a whole run; leave out --json, --diff and --resume")
    if args.jsonl == "-" and (args.json or args.diff):
        raise UsageError("--jsonl=- needs stdout to itself; leave out --json and --diff")
    for path in args.files:
        if not os.path.exists(path):
            raise UsageError(f"{path}: No such file or directory")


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
    inputs: list[Input],
    task: TaskOf,
    args: argparse.Namespace,
    delivery: Delivery,
    project: Project,
    report: ProjectReport,
) -> list[Input]:
    keys = Keys()
    # Whether a header needs a check of its own depends on the other files, so that is decided anew.
    waiting = {
        (each.path, keys.of(made).digest): each
        for each in inputs
        if not each.is_last_resort and isinstance(made := task(each), Task)
    }

    def still_holds(record: records.Earlier) -> bool:
        """A repair also has to be where this run would put it."""
        folder = delivery.folder_for(record.file)
        saved = not args.in_place and all(os.path.exists(f) and Path(f).is_relative_to(folder) for f in record.written)
        return (record.file, record.key) in waiting and (saved or not record.written)

    done = set()
    for record in records.resume(args.jsonl, {*args.files, *(each.path for each in inputs)}, still_holds):
        done.add(each := waiting.pop((record.file, record.key)))
        project.add_earlier(each, record.kernel_files)
        report.add_earlier(record.verdicts, record.findings)
    return [each for each in inputs if each not in done]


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
        raise UsageError("--scheduler needs Dask: in the checkout, pip install '.[dask]'") from None
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot reach the Dask scheduler at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False)
