"""The long run of generated Triton kernels, which docs/triton.md describes. It needs the `triton` extra.

    python benchmarks/triton_attack.py [--kernels 1000] [--seed N]

Prints each false proof, and exits with 1 if there is one.
"""

import argparse
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

CHUNK = 100


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kernels", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 30))
    args = parser.parse_args()
    from tiles.generated.judging import judge
    from tiles.generated.writing import generate

    counts, seeds = Counter(), range(args.seed, args.seed + args.kernels)
    with tempfile.TemporaryDirectory() as folder:
        for start in range(0, args.kernels, CHUNK):
            for seed, (result, seen) in judge(seeds[start : start + CHUNK], folder).items():
                counts[str(result.verdict), bool(seen)] += 1
                if result.verdict == "verified" and seen:
                    print(f"false proof: {seen}", generate(seed), flush=True)
                elif result.verdict != "verified" and (result.verdict != "defective" or not seen):
                    detail = (
                        result.reason
                        or result.conditions
                        or (result.defects[0].message, result.defects[0].witness.arguments)
                    )
                    print(f"seed {seed}: {result.verdict}, {seen or 'nothing seen'}: {detail}", flush=True)
    print(f"{'':12}{'seen to fail':>14}{'not seen to':>14}")
    for verdict in sorted({verdict for verdict, _ in counts}):
        print(f"{verdict:12}{counts[verdict, True]:14}{counts[verdict, False]:14}")
    print(f"{args.kernels} kernels from seed {args.seed}, {counts['verified', True]} false proofs")
    return int(counts["verified", True] > 0)


if __name__ == "__main__":
    sys.exit(main())
