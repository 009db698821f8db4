"""The library's keyword arguments, which the command line's flags share."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal, TypedDict, Unpack

from gpurepair.api.sizes import SizeLike, axes_of, pad_size
from gpurepair.errors import UsageError
from gpurepair.frontend.compiler_flags import architecture_named, with_macros
from gpurepair.options import Language, LaunchOptions, Options, Source

PathLike = str | os.PathLike[str]


class Keywords(TypedDict, total=False):
    """docs/library.md describes these. None is the same as leaving one out."""

    options: Options | None
    block_dim: SizeLike | None
    grid_dim: SizeLike | None
    requires: str | Iterable[str] | None
    args: Mapping[str, int | float | str] | None
    kernel: str | None
    execute: bool | None
    defines: Mapping[str, object] | Iterable[str] | None
    undefines: str | Iterable[str] | None
    forced_includes: PathLike | Iterable[PathLike] | None
    include_dirs: PathLike | Iterable[PathLike] | None
    std: str | None
    arch: str | Iterable[str] | None
    clang: str | None
    clang_options: str | Iterable[str] | None
    warp_size: int | None
    cluster_dim: SizeLike | None
    timeout: float | None
    allow_early_exit: bool | None
    match_barriers_by_count: bool | None
    strict_overflow: bool | None
    memory_checks: bool | None
    explain_barriers: bool | None
    search: Literal["mhs", "maxsat", "sat"] | None
    inspect: bool | None
    grid_barriers: bool | None
    loop_depth_weight: int | None
    grid_barrier_weight: int | None
    use_axioms: bool | None
    barrier_call: str | None
    add_atomics: bool | None


_FILE_NAMES: dict[Language, str] = {
    "cuda": "kernel.cu",
    "hip": "kernel.hip",
    "opencl": "kernel.cl",
    "llvm": "kernel.ll",
    "il": "kernel.cbpl",
    "python": "kernel.py",
}
_CHECK = ("allow_early_exit", "match_barriers_by_count", "strict_overflow", "memory_checks")
_REPAIR = (
    "search", "inspect", "grid_barriers", "loop_depth_weight", "grid_barrier_weight", "use_axioms", "barrier_call",
    "add_atomics",
)  # fmt: skip


def options_from_keywords(**keywords: Unpack[Keywords]) -> Options:
    """The keyword `options`, or the defaults, with the other keywords laid over it. Lists are added to."""
    _check_names(keywords)
    given: dict[str, Any] = {name: value for name, value in keywords.items() if value is not None}
    _check_values(given)
    base: Options = given.get("options", Options())

    def only(*names: str) -> dict[str, Any]:
        return {name: given[name] for name in names if name in given}

    compile_options = replace(
        with_macros(base.compile, _definitions(given.get("defines", ())), _macro_names(given.get("undefines", ()))),
        forced_includes=(*base.compile.forced_includes, *map(os.fspath, _several(given.get("forced_includes", ())))),
        architectures=_architectures(given["arch"]) if "arch" in given else base.compile.architectures,
        include_dirs=(*base.compile.include_dirs, *map(os.fspath, _several(given.get("include_dirs", ())))),
        clang_options=(*base.compile.clang_options, *_several(given.get("clang_options", ()))),
        standard=given.get("std", base.compile.standard),
        cluster=_cluster(given["cluster_dim"]) if "cluster_dim" in given else base.compile.cluster,
        **only("kernel", "execute", "clang", "warp_size"),
    )
    return replace(
        base,
        compile=compile_options,
        launch=_launch(base.launch, given),
        check=replace(base.check, **only(*_CHECK)),
        repair=replace(base.repair, **only(*_REPAIR)),
        **only("timeout", "explain_barriers"),
    )


def source_from(path: PathLike | None, source: str | bytes | None = None, language: Language | None = None) -> Source:
    """A file, or text. With both, the text stands for the file, whose folder is searched for headers."""
    if language is not None and language not in _FILE_NAMES:
        raise UsageError(f"unknown language {language!r}; choose from {', '.join(_FILE_NAMES)}")
    if source is not None:
        if language is None:
            language = "opencl" if path is not None and os.fspath(path).endswith(".cl") else "cuda"
        content = source.encode(errors="surrogateescape") if isinstance(source, str) else source
        return Source(_FILE_NAMES[language] if path is None else os.fspath(path), content, language)
    if path is None:
        raise UsageError("give the path of a kernel file, or its text as source=")
    if "\n" in os.fspath(path):
        raise UsageError("the first argument is a path; give a kernel's text as source=")
    from gpurepair.frontend import read_source

    return read_source(os.fspath(path), language)


def _check_names(keywords: Mapping[str, object]) -> None:
    for name in keywords.keys() - Keywords.__optional_keys__:
        from difflib import get_close_matches

        close = get_close_matches(name, Keywords.__optional_keys__, 1)
        raise UsageError(f"unknown option {name!r}" + (f"; did you mean {close[0]!r}?" if close else ""))


def _check_values(given: Mapping[str, Any]) -> None:
    for name, least in (("timeout", 0), ("loop_depth_weight", 1), ("grid_barrier_weight", 0), ("warp_size", 1)):
        value = given.get(name, least)
        if not isinstance(value, int | float) or not value >= least:
            raise UsageError(f"the {name.replace('_', ' ')} must be a number, at least {least}, and not {value!r}")
    if given.get("search", "mhs") not in ("mhs", "maxsat", "sat"):
        raise UsageError(f"unknown search {given['search']!r}; choose from mhs, maxsat, sat")


def _launch(base: LaunchOptions, given: Mapping[str, Any]) -> LaunchOptions:
    block, grid = (axes_of(given[name]) if name in given else None for name in ("block_dim", "grid_dim"))
    arguments = {
        name: int(value) if isinstance(value, bool) else value for name, value in given.get("args", {}).items()
    }
    return replace(
        base,
        block=pad_size(block) if block else base.block,
        grid=pad_size(grid) if grid else base.grid,
        rank=max(len(block or ()), len(grid or ())) or base.rank,
        requires=(*base.requires, *_several(given.get("requires", ()))),
        arguments={**base.arguments, **{name: str(value) for name, value in arguments.items()}},
    )


def _cluster(size: SizeLike) -> tuple[int, int, int]:
    x, y, z = pad_size(axes_of(size))
    if x is None or y is None or z is None:
        raise UsageError("a cluster's size must be a number on each axis")
    return x, y, z


def _several(values: Any) -> Iterable[Any]:
    """One string or path stands for a list of one."""
    return (values,) if isinstance(values, str | os.PathLike) else values


def _architectures(given: str | Iterable[str]) -> tuple[str, ...]:
    names = []
    for text in (part.strip() for each in _several(given) for part in str(each).split(",")):
        if (name := architecture_named(text)) is None:
            raise UsageError(f"--arch={text}: expected an architecture such as sm_90")
        names.append(name)
    return tuple(dict.fromkeys(names))


def _macro_names(given: str | Iterable[str]) -> list[str]:
    names = [str(name) for name in _several(given)]
    for name in names:
        if not name.isidentifier():
            raise UsageError(f"-U{name}: expected the name of a macro")
    return names


def _definitions(defines: Mapping[str, object] | Iterable[str]) -> list[str]:
    if not isinstance(defines, Mapping):
        return [str(define) for define in _several(defines)]
    return [
        name if value is None else f"{name}={int(value) if isinstance(value, bool) else value}"
        for name, value in defines.items()
    ]
