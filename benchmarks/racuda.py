"""Compare `gpurepair cost` with the bounds that RaCUDA publishes for its benchmark kernels.

    python benchmarks/racuda.py CHECKOUT

CHECKOUT is github.com/smuller/RaCUDA. Each kernel is bounded with its own parameter file, and the two formulas are
compared at many sizes. Ours is also held against the simulator. Exits with 1 if a bound is missing, looser or wrong.
"""

import argparse
import csv
import re
import sys
from pathlib import Path

import gpurepair
from gpurepair.report.table import render_table

METRICS = ("global", "shared", "divwarps")
SIZES = (0, 1, 2, 31, 32, 33, 63, 64, 100, 1000, 1024, 4097)
SIMULATED = 20
ARGUMENTS = ("n", "w", "h", "wA", "wB", "numElements", "N", "M", "val")
ROUNDING = 1.0001  # the published coefficients have six digits: 0.312496 is 10/32


def as_cuda(text):
    """RaCUDA reads a dialect. These edits make it CUDA, and leave every access as it is."""
    text = re.sub(r"return \w+;", "return;", text)
    text = re.sub(r"#include <helper_\w+\.h>|#pragma unroll", "", text)
    text = re.sub(r"(__shared__ \w+ \w+)\[[a-zA-Z][\w.]*\]", r"\1[4096]", text)
    return re.sub(r"__global__ (int )?(?=\w+ ?\()", "__global__ void ", text)


def published(folder, metric):
    with (folder / "paper-analysis-results" / f"{metric}.csv").open() as file:
        return {row[0]: row[-1] for row in csv.reader(file)}


def their_value(formula, size):
    """Of a sum of products of a coefficient and terms like `max(0, 31 + wA)`, with every argument at `size`."""
    formula = re.sub(r"max\(0, (?:(\d+) \+ )?\w+\)", lambda match: str(int(match[1] or 0) + size), formula)
    total = 0.0
    for term in formula.split(" + "):
        product = 1.0
        for factor in term.split():
            product *= float(factor)
        total += product
    return total


def our_value(amount, size):
    return amount if isinstance(amount, int) else amount.at(dict.fromkeys(ARGUMENTS, size))


def judge(ours, theirs, counted):
    if ours is None:
        return "MISSING"
    if our_value(ours, SIMULATED) < counted:
        return "WRONG"
    if not theirs:
        return "only ours"
    pairs = [(our_value(ours, size), their_value(theirs, size)) for size in SIZES]
    if any(our > their * ROUNDING for our, their in pairs):
        return "theirs is unsound" if their_value(theirs, SIMULATED) < counted else "LOOSER"
    return "tighter" if any(our * ROUNDING < their for our, their in pairs) else "equal"


def compare(folder, kernel, parameters):
    text = as_cuda((folder / "kernels" / kernel).read_text())
    given = {"source": text, "param_file": folder / "params" / parameters}
    (bounds,) = gpurepair.cost(**given).kernels
    signature = text[text.rindex("__global__") :].partition(")")[0]
    args = {name: SIMULATED for name in ARGUMENTS if re.search(rf"int {name}\b", signature)}
    (counts,) = gpurepair.cost(**given, evaluate=True, args=args).kernels
    for metric in METRICS:
        ours, theirs, counted = bounds.warp[metric], published(folder, metric)[kernel], counts.warp[metric]
        yield kernel, metric, ours, theirs or "none", counted, judge(ours, theirs, counted)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    folder = parser.parse_args().checkout / "popl21"
    experiments = (line.split(":") for line in (folder / "experiments" / "experiments").read_text().split())
    rows = [row for kernel, parameters in experiments for row in compare(folder, kernel, parameters)]
    print(render_table(("kernel", "metric", "ours", "RaCUDA's", f"counted at {SIMULATED}", ""), rows))
    verdicts = [row[-1] for row in rows]
    print("\n" + ", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in sorted(set(verdicts))))
    return any(verdict.isupper() for verdict in verdicts)


if __name__ == "__main__":
    sys.exit(main())
