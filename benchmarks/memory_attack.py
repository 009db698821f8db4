"""The long run of the attack on the memory checks, which docs/soundness.md describes.

    python benchmarks/memory_attack.py --seed N [--kernels 1000] [--repairs 4]

Exits with 1 on any fault.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from soundness.memory.judge import FAULTS, attack

_CHUNK = 50


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--kernels", type=int, default=1000)
    parser.add_argument("--repairs", type=int, default=4, metavar="N", help=f"repair at most N of each {_CHUNK}")
    args = parser.parse_args()
    total = Counter[str]()
    for start in range(0, args.kernels, _CHUNK):
        faults, counts = attack(args.seed, range(start, min(start + _CHUNK, args.kernels)), args.repairs)
        total += counts
        print(dict(total), *(f"// {kind}\n{text}" for kind, text in faults), sep="\n", flush=True)
    return int(any(total[kind] for kind in FAULTS))


if __name__ == "__main__":
    sys.exit(main())
