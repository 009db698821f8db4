"""The long run of generated pipelines, flags and locks, which docs/synchronisation.md describes.

    python benchmarks/protocols.py [--kernels 2000] [--seed N] [--families ring,lock]

Prints each false proof as CUDA, and exits with 1 if there is one.
"""

import argparse
import random
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from soundness.protocols.judging import compiled, judge
from soundness.protocols.writing import FAMILIES, generate

CHUNK, SECONDS = 100, 3
COLUMNS = ("proved", "seen to fail", "neither", "correct, and not proved")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kernels", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 30))
    parser.add_argument("--families", type=lambda text: text.split(","))
    args = parser.parse_args()
    families = [each for each in FAMILIES if each.__name__ in (args.families or [each.__name__])]
    seen, counts, faults = set(), Counter(), 0
    for seed in range(args.seed, args.seed + args.kernels):
        fresh = [each for each in dict.fromkeys(generate(seed, CHUNK, families)) if each not in seen]
        if not (fresh := fresh[: args.kernels - len(seen)]):
            break
        seen.update(fresh)
        found, texts = judge(compiled(fresh), SECONDS)
        counts, faults = counts + found, faults + len(texts)
        print(f"seed {seed}: {len(seen)} kernels so far", *texts, sep="\n", flush=True)
    print(f"{'':10}" + "".join(f"{column:>25}" for column in COLUMNS))
    for family in dict.fromkeys(each.__name__ for each in families):
        print(f"{family:10}" + "".join(f"{counts[family, column]:25}" for column in COLUMNS))
    print(f"{len(seen)} kernels, {faults} faults")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
