"""The long run of the attack on gpurepair's own soundness, which docs/soundness.md describes.

    python benchmarks/soundness_attack.py LOG [--kernels 10000] [--repair-every 8] [--algebra 20]

Each chunk of kernels has its own seed, and adds a line to LOG when it is done, so a run that is stopped goes on where
it left off. A kernel that an earlier chunk held is not checked or counted again. Exits with 1 on any fault.
"""

import argparse
import hashlib
import json
import sys
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from soundness import algebra
from soundness.attack.grammar import random_kernels
from soundness.attack.judge import FAULTS, Batch, generate
from soundness.attack.samples import Sample
from soundness.attack.shapes import shaped_kernels
from soundness.attack.tripwires import with_tripwires


def chunk(seed: int) -> list[Sample]:
    tripwires = with_tripwires(generate(10, seed, random_kernels(with_memory=False)))
    return generate(20, seed, random_kernels()) + generate(70, seed, shaped_kernels()) + tripwires


def digest(sample: Sample) -> str:
    return hashlib.sha256(str(sample).encode()).hexdigest()[:12]


def attack(log: Path, kernels: int, repair_every: int) -> list[dict]:
    records = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
    seen = {name for record in records for name in record["kernels"]}
    while len(seen) < kernels:
        seed, started = max((record["seed"] for record in records), default=0) + 1, time.process_time()
        samples = {name: sample for sample in chunk(seed) if (name := digest(sample)) not in seen}
        report = Batch(list(samples.values())).judge(repair_every)
        seconds = round(time.process_time() - started, 1)
        records.append(
            {"seed": seed, "seconds": seconds, "counts": report.counts, "faults": report.faults, "kernels": [*samples]}
        )
        with log.open("a") as file:
            print(json.dumps(records[-1]), file=file)
        seen.update(samples)
        print(f"seed {seed}: {len(seen)} kernels so far", *(text for _, text in report.faults), sep="\n", flush=True)
    return records


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("log", type=Path)
    parser.add_argument("--kernels", type=int, default=10_000, help="stop when the log holds this many")
    parser.add_argument("--repair-every", type=int, default=8, metavar="N", help="repair one kernel in N; 0 for none")
    parser.add_argument("--algebra", type=int, default=0, metavar="N", help="first run N times the tests' algebra")
    args = parser.parse_args()
    for check, cases in algebra.CHECKS.items() if args.algebra else ():
        count = algebra.run_check(check, range(args.algebra * cases))
        print(f"{check.__name__}: holds in {count} cases of interest", flush=True)
    records = attack(args.log, args.kernels, args.repair_every)
    counts = sum((Counter(record["counts"]) for record in records), Counter())
    for name in (*sorted(counts.keys() - FAULTS), *FAULTS):
        print(f"{counts[name]:8,}  {name}")
    decided = (counts["verified"] + counts["defective"]) / max(counts["kernels"], 1)
    print(f"{decided:8.1%}  decided, in {sum(record['seconds'] for record in records):,.0f} s of CPU")
    return int(any(counts[kind] for kind in FAULTS))


if __name__ == "__main__":
    sys.exit(main())
