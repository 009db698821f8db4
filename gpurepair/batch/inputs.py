"""Turns files, folders and compilation databases into the files to check, each with its own compiler flags."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gpurepair.batch.callers import INCLUDED_NAME, Callers
from gpurepair.batch.database import is_database, read_database
from gpurepair.batch.folders import files_in
from gpurepair.frontend.clang.expansion import without_comments
from gpurepair.options import CompileOptions, Language

_KERNEL_SUFFIXES = (".cu", ".hip", ".cl")
_CPP_SUFFIXES = (".cc", ".cpp", ".cxx", ".c++")
_OTHER_SUFFIXES = (
    ".cuh", ".clh", ".h", ".hh", ".hpp", ".hxx", ".h++", ".inc", ".inl", ".ipp", ".tpp", ".tcc", ".c", *_CPP_SUFFIXES,
)  # fmt: skip
_PYTHON_WITH_KERNELS = re.compile(rb"load_inline|RawKernel|RawModule|SourceModule|__global__")
_KEYWORD = rb"\b(?:__global__|__kernel|kernel(?=\s+void\b))\b"
_DEFINE = re.compile(rb"(?m)^[ \t]*#[ \t]*define[ \t]+(\w+)((?:\\\r?\n|[^\n])*)")
_LAUNCH = re.compile(rb"<<<|\bhipLaunchKernelGGL\b|\bcudaLaunch\w*Kernel")
_TEMPLATE_LAUNCH = re.compile(rb"(?s)\A(?=.*\btemplate\b).*?(?:%b)" % _LAUNCH.pattern)


class Input(NamedTuple):
    path: str
    compile: CompileOptions = CompileOptions()
    language: Language | None = None
    build: str | None = None
    """Which entry of a database it is, for a file that has several."""
    is_last_resort: bool = False
    """For a header or C++ file in a folder: it is checked by itself only if no other file's check covers it."""
    defines_kernel: bool = False
    """Whether its text seems to, so that a check that finds none has missed it."""
    is_included: bool = False
    """Whether an `#include` in another file seems to name it."""
    used_elsewhere: tuple[str, ...] = ()
    """Its functions that other files seem to be linked to."""
    only_calls: bool = False
    """Whether a database compiles it for the host alone. It is read only for its calls into other files."""
    callers: tuple[tuple[Input, tuple[str, ...]], ...] = ()
    """The files that may launch its kernels or call its functions, each with the names that it uses."""


def find_inputs(paths: Iterable[str], excluded: Callable[[str], bool]) -> list[Input]:
    """Each build of each file once. A database's entries go before the same file in a folder, as they have flags."""
    found: dict[str, dict[object, Input]] = {}
    for path in sorted(paths, key=lambda path: (not is_database(path), os.path.isdir(path))):
        for each in _inputs_in(path, excluded):
            builds = found.setdefault(os.path.realpath(each.path), {})
            if not excluded(each.path) and (each.compile.from_build or all(b.only_calls for b in builds.values())):
                builds.setdefault((each.compile, each.language), each)
    every = [
        each if len(builds) > 1 else each._replace(build=None) for builds in found.values() for each in builds.values()
    ]
    # Among other files, one of C++ is most likely named as their caller.
    checked = [_as_source(each) if len(every) > 1 and _is_plain_cpp(each) else each for each in every]
    return _with_callers(_scanned([each for each in checked if not each.only_calls]), every)


def _is_plain_cpp(each: Input) -> bool:
    return each.path.lower().endswith(_CPP_SUFFIXES) and not (each.is_last_resort or each.language)


def _as_source(each: Input) -> Input:
    language = each.language or ("hip" if each.path.endswith(".hip") else _language_of(_text_of(each.path)))
    return each._replace(language="hip" if language == "hip" else "cuda")


def _with_callers(checked: list[Input], every: list[Input]) -> list[Input]:
    suffixes = (*_KERNEL_SUFFIXES, ".c", *_CPP_SUFFIXES)
    sources = {each.path: each for each in every if each.path.lower().endswith(suffixes) or each.compile.from_build}
    if len(sources) < 2:
        return checked
    headers = [each.path for each in every if each.is_last_resort]
    callers, as_source = Callers(list(sources), headers, _text_of), cache(_as_source)
    has_unseen_headers = any(each.compile.from_build for each in every)

    def linked_with(callee: Input, caller: Input) -> Input:
        """A C++ file may name the headers of both CUDA and HIP, and is built for the one that its callee uses."""
        return as_source(caller._replace(language=as_source(callee).language) if _is_plain_cpp(caller) else caller)

    def described(each: Input) -> Input:
        found = callers.of(each.path).items()
        hosts = tuple((linked_with(each, sources[p]), names) for p, names in found if not p.lower().endswith(".cl"))
        return each._replace(callers=hosts, used_elsewhere=callers.linked_to(each.path, has_unseen_headers))

    return list(map(described, checked))


def _inputs_in(path: str, excluded: Callable[[str], bool]) -> Iterator[Input]:
    if is_database(path):
        for entry in read_database(path):
            yield Input(
                entry.path,
                entry.compile,
                entry.language,
                f"entry {entry.number} of {path}",
                only_calls=not entry.language,
            )
    elif not os.path.isdir(path):
        yield Input(path)
    else:
        for file in files_in(path, excluded):
            suffix = Path(file).suffix.lower()
            if suffix in _OTHER_SUFFIXES:
                yield Input(file, is_last_resort=True)
            elif suffix in _KERNEL_SUFFIXES or (suffix == ".py" and _PYTHON_WITH_KERNELS.search(_text_of(file))):
                yield Input(file)


def _scanned(inputs: list[Input]) -> list[Input]:
    """With what their text shows, and without the headers and C++ files that have nothing to do with kernels."""
    includes: dict[bytes, set[bytes]] = defaultdict(set)
    launchers: set[bytes] = set()
    kernel_macros: set[bytes] = set()
    for each in inputs:
        text = _text_of(each.path)
        includes[_name_of(each)].update(INCLUDED_NAME.findall(text))
        if _TEMPLATE_LAUNCH.search(text) and _TEMPLATE_LAUNCH.search(without_comments(text, strings=False)):
            launchers.add(_name_of(each))
        kernel_macros.update(name for name, body in _DEFINE.findall(text) if re.search(_KEYWORD, body))
    included = {name for names in includes.values() for name in names}
    while more := {name for name, names in includes.items() if names & launchers} - launchers:
        launchers |= more
    # A macro may hold only the keyword, or a whole kernel. The latter is then used with arguments.
    markers = [_KEYWORD, *(rb"\b%b\b" % name for name in sorted(kernel_macros))]
    marker = re.compile(b"|".join(markers))
    definition = re.compile(b"|".join([rb"(?:%b)[^;{}]*\{" % marker.pattern, *(m + rb"\s*\(" for m in markers[1:])]))

    def described(each: Input) -> Iterator[Input]:
        text = _text_of(each.path)
        is_relevant = marker.search(text) or _LAUNCH.search(text)
        code = _DEFINE.sub(b"", without_comments(text)) if is_relevant and not each.path.endswith(".py") else b""
        # A build's own flags decide which kernels it has.
        defines_kernel = not each.compile.from_build and definition.search(code) is not None
        each = each._replace(defines_kernel=defines_kernel, is_included=_name_of(each) in included)
        # Through a header's template, a C++ file can instantiate a kernel that its own text never names.
        may_instantiate = each.path.lower().endswith(_CPP_SUFFIXES) and _name_of(each) in launchers
        if not each.is_last_resort:
            yield each
        elif defines_kernel or may_instantiate or _LAUNCH.search(without_comments(code, strings=False)):
            yield each._replace(language=_language_of(code))

    return [one for each in inputs for one in described(each)]


def _name_of(each: Input) -> bytes:
    return os.fsencode(os.path.basename(each.path))


def _language_of(code: bytes) -> Language:
    if re.search(rb'#\s*include\s*[<"]hip/', code):
        return "hip"
    keywords = set(re.findall(_KEYWORD, without_comments(code, strings=False)))
    return "opencl" if keywords and b"__global__" not in keywords else "cuda"


def _text_of(path: str) -> bytes:
    """A file that cannot be read is taken to define a kernel, so that checking it reports the error."""
    try:
        # Without its NUL bytes, a kernel saved as UTF-16 is seen too, and the compiler then says what is wrong.
        return Path(path).read_bytes().replace(b"\0", b"") if os.path.isfile(path) else b""
    except OSError:
        return b"__global__ void unreadable() {}"
