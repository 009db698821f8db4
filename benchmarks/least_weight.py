"""Check by brute force that --maxsat gives the least weight.

    python benchmarks/least_weight.py FOLDER...

Each `kernel.cu` under the folders has its launch on line 2, as the tester reads it. It is repaired. Then every
lighter choice of block and grid barriers, between any two statements of the result, is given to the verifier, and none
may verify. The search, its clauses and its pruning of sites take no part in that.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import gpurepair
from gpurepair import loading
from gpurepair.api.pipeline import load_kernels
from gpurepair.api.result import Result
from gpurepair.deadline import Deadline
from gpurepair.diagnose import verify_kernel
from gpurepair.frontend.syntax import descendants
from gpurepair.ir import nodes
from gpurepair.ir.flow import Loop, Region, structure
from gpurepair.ir.nodes import Barrier, Kernel, Scope
from gpurepair.repairer.editing.rendering import marked
from gpurepair.repairer.editing.sites import SourceSite, gaps_in
from gpurepair.repairer.files import Files
from gpurepair.results import Verdict

MOST_CHOICES = 2000

Option = tuple[int, Scope, int]
"""A site, a scope and its weight."""


def with_depths(region: Region, depth: int = 0) -> Iterator[tuple[nodes.Statement, int]]:
    for item in region:
        if isinstance(item, Loop):
            yield from with_depths(item.body, depth + 1)
        else:
            yield from ((statement, depth) for statement in item.statements)


def with_only(kernel: Kernel, chosen: list[Option]) -> Kernel:
    scopes = {site: scope for site, scope, _ in chosen}

    def rewritten(block: nodes.Block) -> Iterator[nodes.Statement]:
        for statement in block.statements:
            if isinstance(statement, nodes.Site):
                if statement.number in scopes:
                    yield Barrier(scopes[statement.number], position=statement.position)
            elif not isinstance(statement, Barrier):
                yield statement

    return replace(kernel, blocks=tuple(replace(b, statements=tuple(rewritten(b))) for b in kernel.blocks))


def fullest_choices(
    options: list[Option], budget: int, start: int = 0, spare: float = float("inf")
) -> Iterator[list[Option]]:
    """The sets within the budget to which nothing can be added. More barriers never bring a race."""
    if start == len(options):
        yield from [[]] if spare > budget else []
        return
    option = options[start]
    if option[2] <= budget:
        yield from ([*rest, option] for rest in fullest_choices(options, budget - option[2], start + 1, spare))
    yield from fullest_choices(options, budget, start + 1, min(spare, option[2]))


def lighter_repair(result: Result) -> tuple[int, int, list[Option] | None]:
    """The weight of a one-kernel result, how many lighter choices were tried, and one that verifies, if any does."""
    source, options, deadline = result.fixed or result.source, result.options, Deadline()
    program, (launches,) = load_kernels(source, options, deadline)
    files = Files(source, program)
    document = files[source.path]
    bodies = [node.child_by_field_name("body") for node in descendants(document.root, "function_definition")]
    gaps = [gap for body in bodies for gap in gaps_in(document, body, lambda _: True)]
    sites = {SourceSite(source.path, node.start_byte, side): number for number, (node, side) in enumerate(gaps)}
    (kernel,) = loading.load(
        files.source_with({source.path: marked(document, sites)}), options.compile, deadline
    ).kernels

    def weight(scope: Scope, depth: int) -> int:
        return options.repair.loop_depth_weight**depth + options.repair.grid_barrier_weight * (scope is Scope.GRID)

    def passes(chosen: list[Option], races: bool) -> bool:
        check = replace(
            options.check,
            races=races,
            infer_conditions=False,
            memory_checks=False,
            tolerate_same_value=False,
            error_limit=1,
        )
        verdict = verify_kernel(with_only(kernel, chosen), launches, check, deadline).verdict
        return verdict in (Verdict.VERIFIED, Verdict.UNREFUTED)

    statements = sorted(with_depths(structure(kernel)), key=lambda pair: pair[1])
    depths = {one.number: depth for one, depth in statements if isinstance(one, nodes.Site)}
    own = {one.position[:3]: weight(one.scope, depth) for one, depth in statements if isinstance(one, Barrier)}
    total = sum(own.values())
    offered = [(site, scope, weight(scope, depths[site])) for scope in (Scope.GRID, Scope.BLOCK) for site in depths]
    offered = [option for option in offered if option[2] < total and passes([option], races=False)]
    tried = 0
    for tried, chosen in enumerate(fullest_choices(offered, total - 1) if total else (), 1):
        if passes(chosen, races=True):
            return total, tried, chosen
        if tried == MOST_CHOICES:
            break
    return total, tried, None


def main(folders: list[str]) -> int:
    heavier = 0
    for path in sorted(path for folder in folders for path in Path(folder).rglob("kernel.cu")):
        sizes = dict(re.findall(r"--(block|grid)Dim=(\S+)", path.read_text().splitlines()[1]))
        result = gpurepair.repair(path, block_dim=sizes["block"], grid_dim=sizes["grid"], search="maxsat")
        if result.exit_code:
            print(f"{path}: not repaired", flush=True)
            continue
        total, tried, lighter = lighter_repair(result)
        outcome = (
            f"{lighter} is lighter" if lighter is not None else "too many to try" if tried == MOST_CHOICES else "least"
        )
        print(f"{path}: weight {total}; {tried} lighter choices tried; {outcome}", flush=True)
        heavier += lighter is not None
    return int(heavier > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
