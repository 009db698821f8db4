"""What a caller can choose, grouped by the stage that reads it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from gpurepair.deadline import Deadline
from gpurepair.ir.launch import Size

Language = Literal["cuda", "hip", "opencl", "llvm", "il", "python"]

LIBRARY_PREFIX = "<library>/"
"""Starts the path of each header that is not the user's, in the debug information that the front end asks for."""


@dataclass(frozen=True)
class Source:
    """A file's bytes. They are what is compiled, whatever lies at `path`, which may not exist."""

    path: str
    content: bytes
    language: Language
    headers: Mapping[str, bytes] = field(default_factory=dict)
    """Contents that replace those on disk, by path: a repair's edits to included files."""


@dataclass(frozen=True)
class CompileOptions:
    defines: tuple[str, ...] = ()
    """Each is NAME or NAME=VALUE."""
    include_dirs: tuple[str, ...] = ()
    standard: str | None = None
    architectures: tuple[str, ...] = ()
    """Names such as sm_75, sm_90a and gfx90a. With none, each that the source tells apart."""
    one_architecture: bool = False
    """Whether just the usual one of those is wanted, as for an analysis."""
    undefines: tuple[str, ...] = ()
    """Names that are known not to be defined. None of them is also in `defines`."""
    forced_includes: tuple[str, ...] = ()
    """Headers that are read before the source: each a path, or a name to look for in `include_dirs`."""
    from_build: bool = False
    """Whether the flags are a build's own, and so complete, as those of a compilation database are."""
    clang: str | None = None
    clang_options: tuple[str, ...] = ()
    """These and `clang` can run any program, so only the user's own command line or library call sets them."""
    execute: bool = False
    """Whether a Python file is run, for the Triton kernels that it launches. No settings file may ask for that."""
    kernel: str | None = None
    named_kernels: tuple[str, ...] = ()
    """Where there are any, only these are checked: the kernels that `--kernel-args` and `--kernel-arrays` name."""
    pointer_bits: int = 64
    warp_size: int = 32
    cluster: tuple[int, int, int] | None = None
    """The blocks of a cluster, for kernels that have no `__cluster_dims__`."""
    annotations: Literal["all", "requires", "none"] = "all"
    """Which contracts and invariants are kept. Assertions and assumptions always are."""
    invariants_as_candidates: bool = False
    barrier_access_checks: bool = True
    """Whether a barrier invariant races on an element that another thread may be writing."""
    inline: bool = True
    """False also checks each function against its contract alone, which permits recursion."""
    axiom_files: tuple[str, ...] = ()


@dataclass(frozen=True)
class OtherFile:
    path: str
    language: Language
    compile: CompileOptions
    names: tuple[str, ...]
    """Those that it uses, of the names that the checked file or another of these defines."""


@dataclass(frozen=True)
class LaunchOptions:
    """What the user says of the launch. With `block`, the file's launches count only for their aliasing."""

    block: Size | None = None
    grid: Size | None = None
    global_offset: tuple[int, int, int] = (0, 0, 0)
    rank: int | None = None
    """How many dimensions the user wrote: OpenCL's get_work_dim()."""
    requires: tuple[str, ...] = ()
    arguments: Mapping[str, str] = field(default_factory=dict)
    """Scalar arguments by name, as typed."""
    positional_arguments: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By kernel, its scalars in order, in hexadecimal or `*`."""
    array_bytes: Mapping[str, tuple[int | None, ...]] = field(default_factory=dict)
    """By kernel, the sizes of its pointer arguments in order."""
    by_kernel: Mapping[str, tuple[LaunchOptions, ...]] = field(default_factory=dict)
    """Launches of single kernels. Their sizes and arguments go before those here, and their conditions are added."""
    other_files: tuple[OtherFile, ...] = ()
    """The files of the project that may launch this one's kernels, or call the functions that do."""
    for_many_files: bool = False
    """Whether a condition or an argument may be about kernels of other files, and so fit none here."""


@dataclass(frozen=True)
class CheckOptions:
    """Which executions count as defective."""

    warp_sync: int | None = None
    """Warps of this many lanes run in lock-step."""
    races: bool = True
    only_intra_group: bool = False
    only_arrays: tuple[str, ...] | None = None
    tolerate_same_value: bool = True
    abstraction: Literal["adversarial", "equality"] | None = None
    loop_unwind: int | None = None
    """Look for defects within this many visits of each loop's head, and prove nothing."""
    array_bounds: bool = False
    """GPUVerify's check, which takes every pointer argument for the start of its array."""
    memory_checks: bool = True
    allow_early_exit: bool = False
    match_barriers_by_count: bool = False
    strict_overflow: bool = False
    math_int: bool = False
    infer: bool = True
    """If not, the invariants written for a loop must also follow from each other alone."""
    error_limit: int = 20
    exhaustive: bool = False
    """Go on past `error_limit` and past the first launch that fails, to show that a kernel has no further defect."""
    infer_conditions: bool = True
    """Look for ordinary conditions under which a kernel that is not verified is safe."""

    @property
    def checks_memory(self) -> bool:
        """A check for divergence alone, or of some arrays alone, leaves memory out too."""
        return self.memory_checks and self.races and self.only_arrays is None

    @property
    def partial(self) -> bool:
        """Whether less than a proof was asked for."""
        return not self.races or self.only_intra_group or self.only_arrays is not None or self.loop_unwind is not None


@dataclass(frozen=True)
class RepairOptions:
    search: Literal["mhs", "maxsat", "sat"] = "mhs"
    inspect: bool = True
    """Whether barriers that are already there may move or go."""
    grid_barriers: bool = True
    loop_depth_weight: int = 10
    grid_barrier_weight: int = 12
    use_axioms: bool = False
    add_atomics: bool = False
    """Whether a racing update may become an atomic."""
    barrier_call: str | None = None
    """The project's own wrapper, written in place of `__syncthreads()`."""
    used_elsewhere: tuple[str, ...] = ()
    """The file's functions and kernels that other files of the run may be linked to."""


@dataclass(frozen=True)
class Options:
    compile: CompileOptions = CompileOptions()
    launch: LaunchOptions = field(default_factory=LaunchOptions)
    check: CheckOptions = CheckOptions()
    repair: RepairOptions = RepairOptions()
    timeout: float | None = 300
    """Seconds for each kernel."""
    file_end: float = field(default=math.inf, compare=False, repr=False)
    """When the time of the whole file runs out, by `time.monotonic`. The verdicts reached by then are kept."""
    memory_mb: int = field(default=4096, compare=False, repr=False)
    """For a script that is run. 0 is no limit."""
    explain_barriers: bool = False
    gpuverify_wording: bool = False
    """Report each defect by itself and call every race possible, as the patterns of GPUVerify's tests expect."""
    debug: bool = False
    """Let a bug of ours raise its exception, where it would otherwise leave one kernel undecided."""

    def deadline(self) -> Deadline:
        """For one kernel, from now."""
        return Deadline(self.timeout, self.file_end)
