"""The long run of the attack on gpurepair's own soundness, which docs/soundness.md describes.

    python benchmarks/soundness_attack.py LOG [--kernels 10000] [--jobs 2] [--repair-every 1] [--algebra 20]

Each chunk of kernels has its own seed, and adds a line to LOG when it is done, so a run that is stopped goes on where
it left off. A source text that an earlier chunk held is not checked or counted again. Exits with 1 on any fault.
"""

import argparse
import hashlib
import json
import multiprocessing
import sys
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from soundness import algebra
from soundness.attack.drawing import generate, shrunk
from soundness.attack.grammar import random_kernels
from soundness.attack.judge import FAULTS, Batch
from soundness.attack.samples import Sample
from soundness.attack.shapes import shaped_kernels
from soundness.attack.tripwires import with_tripwires

MIX = {"grammar": (40, random_kernels()), "shapes": (60, shaped_kernels())}
TRIPWIRES = 12

Chunk = tuple[int, dict[Sample, str]]
"""A seed, and each sample with the strategy that wrote it."""


def digest(sample: Sample) -> str:
    return hashlib.sha256(sample.text("generated").encode()).hexdigest()[:12]


def chunks(seed: int, seen: set[str], kernels: int) -> Iterator[Chunk]:
    while len(seen) < kernels:
        seed += 1
        drawn = {sample: name for name, (count, kind) in MIX.items() for sample in generate(count, seed, kind)}
        drawn |= dict.fromkeys(with_tripwires(generate(TRIPWIRES, seed, random_kernels(with_memory=False))), "tripwire")
        fresh = {name: sample for sample in drawn if (name := digest(sample)) not in seen}
        seen.update(fresh)
        yield seed, {sample: drawn[sample] for sample in fresh.values()}


def judged(chunk: Chunk, repair_every: int) -> dict:
    (seed, samples), started = chunk, time.monotonic()
    report = Batch(list(samples)).judge(repair_every)
    for sample, kind in report.culprits.items():
        if samples.get(sample) in MIX:
            count, strategy = MIX[samples[sample]]
            if smaller := shrunk(sample, kind, count, seed, strategy):
                report.faults.append((kind, f"// Shrunk:\n{smaller}"))
            break  # it takes minutes, and the chunk's other faults are often the same one
    return {
        "seed": seed,
        "seconds": round(time.monotonic() - started, 1),
        "counts": report.counts,
        "faults": report.faults,
        "kernels": [*map(digest, samples)],
    }


def attack(log: Path, kernels: int, repair_every: int, jobs: int) -> list[dict]:
    records = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
    seen = {name for record in records for name in record["kernels"]}
    work = chunks(max((record["seed"] for record in records), default=0), seen, kernels)
    with multiprocessing.get_context("spawn").Pool(jobs) as pool:
        for record in pool.imap_unordered(partial(judged, repair_every=repair_every), work):
            records.append(record)
            with log.open("a") as file:
                print(json.dumps(record), file=file)
            progress = f"seed {record['seed']}: {sum(len(each['kernels']) for each in records)} kernels so far"
            print(progress, *(text for _, text in record["faults"]), sep="\n", flush=True)
    return records


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("log", type=Path)
    parser.add_argument("--kernels", type=int, default=10_000, help="stop when the log holds this many")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="check N chunks at a time")
    parser.add_argument("--repair-every", type=int, default=1, metavar="N", help="repair one kernel in N; 0 for none")
    parser.add_argument("--algebra", type=int, default=0, metavar="N", help="first run N times the tests' algebra")
    args = parser.parse_args()
    for check, cases in algebra.CHECKS.items() if args.algebra else ():
        count = algebra.run_check(check, range(args.algebra * cases))
        print(f"{check.__name__}: holds in {count} cases of interest", flush=True)
    records = attack(args.log, args.kernels, args.repair_every, args.jobs)
    counts = sum((Counter(record["counts"]) for record in records), Counter())
    for name in (*sorted(counts.keys() - FAULTS), *FAULTS):
        print(f"{counts[name]:8,}  {name}")
    decided = (counts["verified"] + counts["conditional"] + counts["defective"]) / max(counts["kernels"], 1)
    print(f"{decided:8.1%}  decided, in {sum(record['seconds'] for record in records):,.0f} s of one job")
    return int(any(counts[kind] for kind in FAULTS))


if __name__ == "__main__":
    sys.exit(main())
