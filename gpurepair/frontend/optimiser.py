"""Optimises a module as a release build does, for the analyses that describe what a GPU runs.

No proof reads the result: an optimiser may drop or merge the very accesses that race. Clang does the work, in a process
of its own. It runs `-O3` and then its NVPTX back end as far as the last pass on IR, which is where pointers get their
address spaces and adjacent accesses become vectors.
"""

from __future__ import annotations

import re
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from gpurepair.deadline import Deadline
from gpurepair.errors import UnsupportedError
from gpurepair.frontend.clang import process
from gpurepair.frontend.clang.toolchain import clang_program
from gpurepair.frontend.llvm.kernel import lower_flattened
from gpurepair.frontend.llvm.module import Module
from gpurepair.frontend.llvm.passes import UNSET, flatten
from gpurepair.frontend.llvm.syntax import NAME
from gpurepair.ir.nodes import Kernel, Unmodelled
from gpurepair.options import CompileOptions, Language

_ADDRESS_SPACES = ("-start-after=nvptx-lower-alloca", "-stop-before=nvptx-atomic-lower")
"""The one pass between these infers address spaces. Clang does not know it by name."""
_RELEASE = (
    # What follows is about instructions, and no longer about accesses.
    "-stop-before=codegenprepare",
    # nvcc writes out far longer loops than clang does, and others four iterations at a time.
    "-unroll-threshold=1200", "-unroll-partial-threshold=300", "-unroll-max-count=4",
    # It also inlines nearly everything.
    "-inline-threshold=2000",
    # These change no access, and would hide a loop's counter or an instruction's line.
    "-disable-lsr", "-disable-lftr", "-indvars-widen-indvars=false", "-disable-loop-idiom-all",
    "-pick-merged-source-locations",
    # The two sides of a branch keep their own accesses.
    "-sink-common-insts=false",
)  # fmt: skip
_PLAIN_LOOPS = ("-rotation-max-header-size=0", "-unroll-runtime=false")
_PURE = "nounwind willreturn nosync nocallback memory(none)"
_OPAQUE = "nounwind willreturn nosync nocallback memory(inaccessiblemem: readwrite)"
_DECLARATION = re.compile(r"(?m)^(declare .*@(?:_ZL?\d+)?(__nv_|__gpurepair_(?!barrier))[^(\n]*\((?:(?!ptr).)*\))(.*)")
_SHARED = re.compile(r"(?m)^(@.* addrspace\(3\) global .*, align )([1248])\b")
_MASKED_LOAD = re.compile(
    r"call (?:\w+ )*(<\d+ x [^>]*>) @llvm\.masked\.load\S*\((ptr.*?) align (\d+) (.*), <\d+ x i1> .* poison\)"
)
"""Of a vector that is partly used. A GPU loads it whole."""
_PARAMETER = re.compile(rf"(?:tail )?call .*@llvm\.nvvm\.internal\.addrspace\.wrap\.p101\.p0\(ptr .*?(%{NAME})\)")
"""How the back end takes the address of a struct that is passed by value."""
_LOCATION = re.compile(r", !dbg (!\d+)")


def optimise(ir: str, options: CompileOptions, deadline: Deadline, plain_loops: bool = False) -> str:
    """With `plain_loops`, a loop that is not written out keeps its form. It then has a plainer bound."""
    # The bodies of these are not at hand. Without a word on what they do, no access could be moved past them.
    ir = _DECLARATION.sub(lambda found: f"{found[1]}{found[3]} {_PURE if found[2] == '__nv_' else _OPAQUE}", ir)
    ir = re.sub(r"(?m)^attributes #.* memory\(none\)", r"\g<0> willreturn", ir)  # Inline PTX lacks this.
    # NVIDIA's assembler lays out shared memory itself, and merges the accesses to up to four elements.
    ir = _SHARED.sub(lambda found: f"{found[1]}{min(4 * int(found[2]), 16)}", ir)
    # The optimiser sees neither the alignment nor the separateness of shared memory through a generic pointer.
    ir = _back_end(ir, ["-disable-llvm-passes"], _ADDRESS_SPACES, options, deadline)
    return _with_locations(_back_end(ir, [], _RELEASE + _PLAIN_LOOPS * plain_loops, options, deadline))


def _back_end(
    ir: str, flags: Sequence[str], llvm_flags: Sequence[str], options: CompileOptions, deadline: Deadline
) -> str:
    triple = "nvptx-nvidia-cuda" if options.pointer_bits == 32 else "nvptx64-nvidia-cuda"
    command = [*clang_program(options), "-cc1", "-triple", triple, "-target-cpu", "sm_90", "-O3", "-w", *flags]
    command.append("-fexperimental-assignment-tracking=disabled")  # A stack variable then keeps its name.
    command += [word for flag in llvm_flags for word in ("-mllvm", flag)]
    with tempfile.TemporaryDirectory(prefix="gpurepair-") as folder:
        (path := Path(folder, "module.ll")).write_text(ir, errors="surrogateescape")
        outcome = process.run([*command, "-S", "-o", "-", str(path)], deadline)
    if not outcome.succeeded:
        raise UnsupportedError(f"clang cannot optimise the code: {outcome.messages.strip().partition(chr(10))[0]}")
    # The module is the first document of a YAML stream, as one indented block.
    block = outcome.output.decode(errors="replace").partition("\n")[2].partition("\n...\n")[0]
    return re.sub(r"(?m)^  ", "", block)


def optimised_kernels(
    ir: str,
    symbols: Collection[str],
    language: Language,
    options: CompileOptions,
    deadline: Deadline,
    plain_loops: bool,
) -> dict[str, Kernel | Unmodelled]:
    """The IL of these kernels of a module, by symbol."""
    module = Module(ir)
    others = {each.symbol for each in module.functions.values() if each.is_kernel and each.symbol not in symbols}
    text = flatten(module, (), deadline.seconds, others).text
    text = text.replace(f"{UNSET} = external global i8", f"{UNSET} = internal constant [1048576 x i8] undef")
    # A small experiment often never reads what it stores. Its array stays if other modules might.
    text = re.sub(r"(?m)^(@.* = )internal( addrspace\(3\) global )", r"\1dso_local\2", text)
    text = optimise(text, options, deadline, plain_loops)
    # The optimiser prefers these spellings, from which a sum is harder to read off.
    text = text.replace(" or disjoint ", " add ").replace(" zext nneg ", " sext ")
    text = _MASKED_LOAD.sub(r"load \1, \2 \4, align \3", text)
    text = _PARAMETER.sub(r"addrspacecast ptr \1 to ptr addrspace(101)", text)
    return lower_flattened(Module(text), ir, language, options, deadline)


def _with_locations(text: str) -> str:
    """An instruction that was moved out of a loop has lost its place in the source. It gets that of its first user."""
    lines, users = text.split("\n"), dict[str, str]()
    for index, line in reversed(list(enumerate(lines))):
        if not line.startswith("  ") or line.startswith("    #"):
            continue
        result, _, operands = line.strip().partition(" = ")
        location = found[1] if (found := _LOCATION.search(line)) else users.get(result)
        if location and not found:
            lines[index] = re.sub(r"(?=, !\w)|$", f", !dbg {location}", line, count=1)
        if location:
            users.update(dict.fromkeys(re.findall(rf"%{NAME}", operands or result), location))
    return "\n".join(lines)
