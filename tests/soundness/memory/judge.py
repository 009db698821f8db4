"""Compares the memory checks and their repairs with native runs under AddressSanitizer and UBSan."""

import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import gpurepair
from gpurepair.results import MEMORY_DEFECTS

from .grammar import MOST_N, MOST_W, draw_program

FAULTS = ("false proof", "false confirmation", "bad repair")
_SIZES = [(n, w) for n in (1, 2, 3, 5, 8, 15, 16, 17, 32, 33, 47, 64, MOST_N) for w in range(1, MOST_W + 1)]
_FLAGS = ("-std=c++17", "-w", "-fwrapv", "-fsanitize=address,alignment,bounds", "-fno-sanitize-recover=all")
_QUIET = {"ASAN_OPTIONS": "symbolize=0:detect_leaks=0:print_legend=0:detect_stack_use_after_return=0"}


def as_file(programs):
    calls = "".join(f"  run_{each.name}(n, w);\n" for each in programs)
    return f"""#include <cstdlib>
{"".join(each.text for each in programs)}int main(int, char** argv) {{
  int n = atoi(argv[1]), w = atoi(argv[2]);
  if (n < 1 || n > {MOST_N} || w < 1 || w > {MOST_W}) return 1;
{calls}}}
"""


def _native(programs, sizes):
    """For each program, what each of its sizes gave, up to the first fault."""
    text = calls = ""
    for each in programs:
        meets = str("__syncthreads" in each.text).lower()
        own = re.sub(r"(\w+)<<<(.*)>>>(\(.*\));", rf"launch(\2, {meets}, [&] {{ \1\3; }});", each.text)
        text += own.replace("extern __shared__ char bytes[]", "char* bytes = dynamic_shared")
        arrays = ", ".join(f"{{(char*){name}, sizeof {name}}}" for name in each.shared)
        numbers = ", ".join(f"{n}, {w}" for n, w in sizes[each.name])
        calls += f'try_sizes("{each.name}", run_{each.name}, {{{arrays}}}, {{{numbers}}});\n'
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "native.cpp").write_text(f"{text}int main() {{\n{calls}}}\n")
        runtime = str(Path(__file__).with_name("runtime.h"))
        subprocess.run(["g++", *_FLAGS, "-include", runtime, "native.cpp", "-o", "native"], cwd=folder, check=True)
        output = subprocess.run(["./native"], cwd=folder, env=_QUIET, check=True, capture_output=True, text=True)
    results = defaultdict(dict)
    for name, n, w, result in map(str.split, output.stdout.splitlines()):
        results[name][int(n), int(w)] = result
    return results


def witness_size(kernel):
    """Of its first confirmed fault of memory, if that is all that is wrong with it."""
    defects = [each for each in kernel.defects if each.confirmed]
    if not defects or any(each.kind not in MEMORY_DEFECTS for each in defects):
        return None
    return defects[0].witness.arguments["n"], defects[0].witness.arguments["w"]


def repaired(program):
    fixed = gpurepair.repair(source=as_file([program]), language="cuda").fixed
    return fixed and program._replace(text=fixed.content.decode().split("\n", 1)[1].partition("int main(")[0])


def attack(seed, numbers, repairs=0):
    """Each fault as its kind and a text to reproduce it from, and counts. At most `repairs` programs are repaired."""
    programs = [draw_program(seed, number) for number in numbers]
    kernels = {each.name: each for each in gpurepair.verify(source=as_file(programs), language="cuda").kernels}
    witnesses = {name: size for name, kernel in kernels.items() if (size := witness_size(kernel))}
    native = _native(programs, {name: [witnesses[name]] if name in witnesses else _SIZES for name in kernels})
    faults, counts = [], Counter()
    for each in programs:
        verdict, is_faulty = kernels[each.name].verdict, "fault" in native[each.name].values()
        counts.update(("kernels", verdict.value, *["seen to fault natively"] * is_faulty))
        if is_faulty and verdict in ("verified", "conditional"):
            faults.append(("false proof", f"// at {[*native[each.name]][-1]}\n{each.text}"))
        elif each.name in witnesses and not is_faulty:
            faults.append(("false confirmation", f"// at {witnesses[each.name]}\n{each.text}"))
    tried = [each for each in programs if each.name in witnesses][:repairs]
    fixed = {each: after for each in tried if (after := repaired(each))}
    counts.update({"repairs tried": len(tried), "repairs made": len(fixed)})
    if fixed:
        sizes = defaultdict(lambda: _SIZES[::-1])
        before, after = _native(fixed, sizes), _native(fixed.values(), sizes)
        for old, new in fixed.items():
            clean = {size: result for size, result in before[old.name].items() if result != "fault"}
            if "fault" in after[old.name].values() or not clean.items() <= after[old.name].items():
                faults.append(("bad repair", f"{old.text}// became\n{new.text}"))
    counts.update(kind for kind, _ in faults)
    return faults, counts
