"""The `gpurepair run` command line that shows a witness."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping

from gpurepair.options import CheckOptions, CompileOptions, Language, Options
from gpurepair.results import Index, Witness

__all__ = ["run_command", "witness_command"]

_SUFFIXES = {"cuda": (".cu", ".cuh"), "hip": (".hip",), "opencl": (".cl",)}


def run_command(
    path: str, kernel_name: str, witness: Witness, options: Options, language: Language | None = None
) -> str:
    """As one line for a POSIX shell."""
    return shlex.join(witness_command(path, kernel_name, witness, options, language))


def witness_command(
    path: str, kernel_name: str, witness: Witness, options: Options | None = None, language: Language | None = None
) -> list[str]:
    """`options` are those under which the witness was found."""
    options = options or Options()
    unusual = language in _SUFFIXES and not path.lower().endswith(_SUFFIXES[language])
    return [
        "gpurepair",
        "run",
        f"./{path}" if path.startswith("-") else path,
        *([f"--{language}"] if unusual else []),
        f"--kernel={kernel_name}",
        "--replay",
        *_launch_flags(witness),
        *_memory_flags(witness),
        *_compile_flags(options.compile, options.check),
        *_check_flags(options.check),
    ]


def _launch_flags(witness: Witness) -> Iterator[str]:
    used = (
        axis + 1 for axis in range(3) if witness.block[axis] * witness.grid[axis] > 1 or witness.global_offset[axis]
    )
    rank = max(witness.rank or 1, 1, *used)

    def written(index: Index) -> str:
        return ",".join(map(str, index[:rank]))

    yield f"--blockDim={written(witness.block)}"
    yield f"--gridDim={written(witness.grid)}"
    if any(witness.global_offset):
        yield f"--global_offset={written(witness.global_offset)}"
    if witness.blocks is not None and witness.grid != (1, 1, 1):
        yield from (f"--only-block={written(block)}" for block in witness.blocks)
    yield from (f"--arg={name}={value}" for name, value in witness.arguments.items())
    yield from (f"--arg={name}=null" for name in witness.null_pointers)


def _memory_flags(witness: Witness) -> Iterator[str]:
    yield from (f"--alias={','.join(group)}" for group in witness.aliases)
    yield from (f"--size={name}={size}B" for name, size in witness.array_bytes.items())
    yield from (f"--lead={name}={lead}B" for name, lead in witness.array_leads.items())
    for name, cells in witness.cells.items():
        yield from (f"--bytes={name}@{offset}={content.hex()}" for offset, content in _runs(cells))
    yield from (f"--array={name}=zero" for name in witness.zeroed)
    if witness.fill != "random":
        yield f"--fill={witness.fill}"
    if witness.seed:
        yield f"--seed={witness.seed}"


def _runs(cells: Mapping[int, bytes]) -> list[tuple[int, bytes]]:
    """With adjacent cells joined."""
    runs: list[tuple[int, bytes]] = []
    for offset, content in cells.items():
        if runs and runs[-1][0] + len(runs[-1][1]) == offset:
            runs[-1] = (runs[-1][0], runs[-1][1] + content)
        elif content:
            runs.append((offset, content))
    return runs


def _compile_flags(options: CompileOptions, check: CheckOptions) -> Iterator[str]:
    default = CompileOptions(warp_size=check.warp_sync or CompileOptions.warp_size)
    yield from (f"-D{define}" for define in options.defines)
    yield from (f"-U{name}" for name in options.undefines)
    yield from (f"-include={header}" for header in options.forced_includes)
    if options.architectures:
        yield f"--arch={','.join(options.architectures)}"
    yield from (f"-I{folder}" for folder in options.include_dirs)
    yield from (f"--clang-opt={flag}" for flag in options.clang_options)
    yield from (f"--boogie-file={file}" for file in options.axiom_files)
    valued = {"standard": "std", "clang": "clang", "pointer_bits": "pointer-bitwidth"}
    for name, flag in (*valued.items(), ("warp_size", "warp-size")):
        if getattr(options, name) != getattr(default, name):
            yield f"--{flag}={getattr(options, name)}"
    switches = {
        "--no-annotations": options.annotations == "none",
        "--only-requires": options.annotations == "requires",
        "--invariants-as-candidates": options.invariants_as_candidates,
        "--no-inline": not options.inline,
    }
    yield from (flag for flag, given in switches.items() if given)


def _check_flags(options: CheckOptions) -> Iterator[str]:
    if options.warp_sync:
        yield f"--warp-sync={options.warp_sync}"
    if options.loop_unwind:
        yield f"--loop-unwind={options.loop_unwind}"
    if options.only_arrays is not None:
        yield f"--vcgen-opt=/checkArrays:{','.join(options.only_arrays)}"
    switches = {
        "--only-divergence": not options.races,
        "--only-intra-group": options.only_intra_group,
        "--no-benign-tolerance": not options.tolerate_same_value,
        "--check-array-bounds": options.array_bounds,
        "--no-memory-checks": not options.memory_checks,
        "--allow-early-exit": options.allow_early_exit,
        "--match-barriers-by-count": options.match_barriers_by_count,
    }
    yield from (flag for flag, given in switches.items() if given)
