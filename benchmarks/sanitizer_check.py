"""Writes generated memory faults and their repairs as one program, for compute-sanitizer to run.

    python benchmarks/sanitizer_check.py FOLDER --seed N [--kernels 60]

Then, on a machine with a GPU: `sh FOLDER/check.sh`. It prints a line for each run, with whether the sanitizer objected.
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from soundness.memory.grammar import draw_program
from soundness.memory.judge import as_file, repaired, witness_size

import gpurepair

_SCRIPT = """cd "$(dirname "$0")" && nvcc -arch=native -G -w -o faults faults.cu || exit 1
check() {
  compute-sanitizer --tool memcheck --error-exitcode 9 ./faults "$1" "$4" "$5" >/dev/null && seen=clean || seen=objects
  echo "$2 $3 $seen"
}
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--kernels", type=int, default=60)
    args = parser.parse_args()
    programs = [draw_program(args.seed, number) for number in range(args.kernels)]
    kernels = {each.name: each for each in gpurepair.verify(source=as_file(programs), language="cuda").kernels}
    text, cases, script = "#include <cstdlib>\n", list[str](), _SCRIPT
    for program in (each for each in programs if witness_size(kernels[each.name])):
        defect = next(each for each in kernels[program.name].defects if each.confirmed)
        if defect.kind == "uninitialised":
            continue  # CUDA 13.0's sanitizer does not follow that in shared memory
        kind = f"bounds-{defect.space}" if defect.kind == "bounds" else defect.kind
        n, w = witness_size(kernels[program.name])
        for state, version in (("original", program), ("repaired", repaired(program))):
            if version:
                text += f"namespace case{len(cases)} {{\n{version.text}}}\n"
                script += f"check {len(cases)} {kind} {state} {n} {w}\n"
                cases.append(f"case{len(cases)}::run_{program.name}")
    text += f"""int main(int, char** argv) {{
  void (*cases[])(int, int) = {{{", ".join(cases)}}};
  cases[atoi(argv[1])](atoi(argv[2]), atoi(argv[3]));
  cudaDeviceSynchronize();
}}
"""
    args.folder.mkdir(parents=True, exist_ok=True)
    (args.folder / "faults.cu").write_text(text)
    (args.folder / "check.sh").write_text(script)


if __name__ == "__main__":
    main()
