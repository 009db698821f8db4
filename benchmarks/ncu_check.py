"""Sectors and bank conflicts by `gpurepair cost --eval`, against those that Nsight Compute measures.

    python benchmarks/ncu_check.py write CHECKOUTS FOLDER     # counts, and writes programs that launch the kernels
    CHECKOUTS=... sh FOLDER/measure.sh                        # on a machine with a GPU, nvcc and ncu
    python benchmarks/ncu_check.py compare FOLDER

ncu_kernels.json lists the kernels, by their files below CHECKOUTS. Its `args` are a launch's, with null for a buffer of
zeros. A kernel with `patch` is measured again after `cost --diff`.
"""

import argparse
import csv
import json
from collections import defaultdict
from pathlib import Path

import gpurepair
from gpurepair.api.annotated import load_annotated
from gpurepair.api.keywords import options_from_keywords, source_from
from gpurepair.ir.nodes import Var

SECTORS = [f"l1tex__t_sectors_pipe_lsu_mem_global_op_{op}.sum" for op in ("ld", "st", "atom", "red")]
WAVEFRONTS, IDEAL = "memory_l1_wavefronts_shared", "memory_l1_wavefronts_shared_ideal"
PROGRAM = """\
#include <cstdio>
#include <cstdint>
#define main main_of_the_file
#include "{file}"
#undef main
struct Zeros {{
  template <class T> operator T *() const {{
    char *start;
    cudaMalloc(&start, 1 << 25), cudaMemset(start, 0, 1 << 25);
    return (T *)(start + (1 << 20));
  }}
}};
int main() {{
{launches}
  return cudaDeviceSynchronize();
}}
"""


def keywords_of(case: dict, checkouts: Path) -> dict:
    return {
        "kernel": case["kernel"],
        "block_dim": case["block"],
        "grid_dim": case["grid"],
        "include_dirs": [checkouts / folder for folder in case.get("include", ())],
    }


def count(case: dict, checkouts: Path) -> gpurepair.Costs:
    path, keywords = checkouts / case["file"], keywords_of(case, checkouts)
    ((kernel, _),) = load_annotated(source_from(path), options_from_keywords(**keywords)).kernels
    args = {each.name: case["args"][each.index] for each in kernel.parameters if isinstance(each.value, Var)}
    return gpurepair.cost(path, evaluate=True, patch=case.get("patch", False), args=args, fill="zero", **keywords)


def launch_of(case: dict) -> str:
    args = ", ".join("Zeros()" if value is None else json.dumps(value) for value in case["args"])
    grid, block = (f"dim3({', '.join(map(str, case[size]))})" for size in ("grid", "block"))
    return f"  {case['kernel']}<<<{grid}, {block}, {case.get('shared', 0)}>>>({args});"


def write(cases: list[dict], checkouts: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    by_file = defaultdict(list)
    for number, case in enumerate(cases):
        costs = count(case, checkouts)
        total = costs.kernels[0].total
        by_file[case["file"]].append(case | {"ours": [total["global"], total["shared"]]})
        if costs.patch and costs.patch.edited_files:
            (folder / f"patched{number}.cu").write_bytes(costs.patch.edited_files[0].after)
            after = {"ours": [total["global"], costs.patch.edits[-1].after], "patched": True}
            by_file[f"patched{number}.cu"].append(case | after)
    write_programs(by_file, folder)


def write_programs(by_file: dict[str, list[dict]], folder: Path) -> None:
    builds, runs = [], []
    for number, (file, cases) in enumerate(by_file.items()):
        program = PROGRAM.format(file=file, launches="\n".join(map(launch_of, cases)))
        (folder / f"program{number}.cu").write_text(program)
        folders = ("", Path(cases[0]["file"]).parent, *cases[0].get("include", ()))
        flags = " ".join(f'"-I$CHECKOUTS/{each}"' for each in folders)
        link = "-Xlinker --unresolved-symbols=ignore-all"
        builds.append(f"nvcc -O3 -arch=native -w {flags} {link} -o program{number} program{number}.cu &")
        metrics = ",".join([*SECTORS, WAVEFRONTS, IDEAL])
        runs.append(f"ncu --csv --metrics {metrics} --log-file program{number}.csv ./program{number}")
    (folder / "measure.sh").write_text("\n".join(['cd "$(dirname "$0")"', *builds, "wait", *runs, ""]))
    (folder / "counts.json").write_text(json.dumps(list(by_file.values())))


def measured(path: Path) -> list[list[int]]:
    """For each launch, its sectors and its wavefronts above the ideal."""
    launches = defaultdict(dict)
    for row in csv.DictReader(line for line in path.read_text().splitlines() if line.startswith('"')):
        launches[row["ID"]][row["Metric Name"]] = int(row["Metric Value"].replace(",", "").split()[0])
    return [[sum(map(each.get, SECTORS)), each[WAVEFRONTS] - each[IDEAL]] for each in launches.values()]


def compare(folder: Path) -> None:
    print("| Kernel | Sectors | by ncu | Conflicts | by ncu |")
    equal = []
    for number, cases in enumerate(json.loads((folder / "counts.json").read_text())):
        for case, theirs in zip(cases, measured(folder / f"program{number}.csv"), strict=True):
            figures = " | ".join(f"{each:,}" for pair in zip(case["ours"], theirs, strict=True) for each in pair)
            print(f"| {case['kernel']}{', patched' * case.get('patched', False)} | {figures} |")
            equal.append(case["ours"] == theirs)
    print(f"{sum(equal)} of {len(equal)} are equal in both")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    steps = parser.add_subparsers(dest="step", required=True)
    writing = steps.add_parser("write")
    writing.add_argument("checkouts", type=Path)
    writing.add_argument("--kernels", type=Path, default=Path(__file__).with_name("ncu_kernels.json"))
    for step in (writing, steps.add_parser("compare")):
        step.add_argument("folder", type=Path)
    args = parser.parse_args()
    if args.step == "write":
        write(json.loads(args.kernels.read_text()), args.checkouts, args.folder)
    else:
        compare(args.folder)


if __name__ == "__main__":
    main()
