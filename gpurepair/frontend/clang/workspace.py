"""Runs of clang on one source file, which share a scratch folder and what is known of missing headers."""

from __future__ import annotations

import contextlib
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from gpurepair.deadline import Deadline
from gpurepair.errors import UsageError
from gpurepair.frontend.clang import flags
from gpurepair.frontend.clang.prelude import Prelude
from gpurepair.frontend.clang.process import Outcome, clang_command, run, zig_folder
from gpurepair.options import CompileOptions, Source

# Preprocessed text keeps these as they were written, for the sake of those who parse it.
_KEPT_NAMES = (
    "__global__", "__device__", "__host__", "__shared__", "__constant__", "__managed__", "__forceinline__",
    "__launch_bounds__",
)  # fmt: skip

# What assert means depends on macros that the prelude has not seen.
_RENEW_ASSERT = "#if defined(assert) && defined(GPUREPAIR_PRELUDE_H)\n#include <assert.h>\n#endif\n"

_NOT_FOUND = re.compile(r"error: '(.+)' file not found")


@contextlib.contextmanager
def open_workspace(source: Source, options: CompileOptions, deadline: Deadline) -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory(prefix="gpurepair-") as folder:
        yield Workspace(source, options, deadline, Path(folder))


class Workspace:
    def __init__(self, source: Source, options: CompileOptions, deadline: Deadline, folder: Path) -> None:
        self.source, self.options, self.deadline = source, options, deadline
        # Clang would take these for a flag, or for a file of flags.
        self.path = os.path.join(".", source.path) if source.path.startswith(("-", "@")) else source.path
        self.missing: tuple[str, ...] = ()
        """The headers that were not found, and are read as empty."""
        self.meanwhile: Callable[[], object] | None = None
        self._folder = folder
        # Deep enough that "../../config.h" stays inside the scratch folder.
        self._empty_headers = folder / "empty/a/b/c/d/e"
        self._search = flags.include_flags(options)
        self._files = {os.path.abspath(path): content for path, content in source.headers.items()}
        self._files[os.path.abspath(source.path)] = source.content
        self._command = [*clang_command(options), *self._language_flags()]

    def compile(self, prelude: Prelude | None, edits: Mapping[str, bytes] | None = None) -> Outcome:
        """The output is LLVM IR. `edits` replace the contents of files."""
        builtins = self._opencl_builtins() if self.source.language == "opencl" else []
        return self._compile(prelude, [*flags.CODE, *builtins, *self._input(edits or {}), "-o", "-"])

    def check(self, prelude: Prelude | None, text: bytes) -> Outcome:
        """Looks for errors in preprocessed text, which they name `-`."""
        path = self._write("expanded", text)
        outcome = self._compile(prelude, ["-fsyntax-only", "-fno-caret-diagnostics", path])
        return outcome._replace(messages=outcome.messages.replace(f"{path}:", "-:"))

    def preprocess(
        self, prelude: Prelude | None, edits: Mapping[str, bytes] | None = None, *, host: bool = False
    ) -> Outcome:
        """Each system #include stays a directive."""
        settings = [f"#undef {name}\n#define {name} {name}" for name in _KEPT_NAMES if prelude]
        settings += ["#define __GPUREPAIR_KEEP_NAMES__"]
        settings += [f"#undef {name}" for name in ("__CUDA_ARCH__", "__HIP_DEVICE_COMPILE__") if host]
        before = prelude.for_preprocessing(self._command, self.deadline) if prelude else []
        arguments = [*before, *self._input(edits or {}, settings), "-E", "-fkeep-system-includes"]
        outcome = self._run(arguments)
        if not outcome.succeeded and self._supply_missing(outcome, prelude):
            outcome = self._run(arguments)
        return outcome

    def settled_macros(self, prelude: Prelude) -> set[str]:
        """Those that the prelude defines, and those that the user defined or undefined."""
        macros = Path(prelude.for_preprocessing(self._command, self.deadline)[-1]).read_text(errors="replace")
        given = " ".join([*(f"-D{define}" for define in self.options.defines), *self.options.clang_options])
        return {*re.findall(r"#define (\w+)", macros), *re.findall(r"(?:^| )-[DU] ?(\w+)", given)}

    def headers_read(self) -> tuple[list[str], list[str]]:
        """The user's headers and the stand-ins that the last run read."""
        listing = self._folder / "headers"
        lines = os.fsdecode(listing.read_bytes()).splitlines() if listing.exists() else []
        paths = list(dict.fromkeys(line.replace("\\\\", "\\") for line in lines))
        ours = (str(flags.HEADERS), str(zig_folder()), str(self._folder))
        standins = f"{flags.HEADERS / 'standins'}{os.sep}"
        return (
            [path for path in paths if not path.startswith(ours)],
            [path.removeprefix(standins) for path in paths if path.startswith(standins) and not _is_shared_part(path)],
        )

    def content_of(self, path: str) -> bytes:
        content = self._files.get(os.path.abspath(path))
        return Path(path).read_bytes() if content is None else content

    def _compile(self, prelude: Prelude | None, arguments: list[str]) -> Outcome:
        def attempt() -> Outcome:
            return self._run([*(prelude.for_compiling(self._command, self.deadline) if prelude else []), *arguments])

        outcome = attempt()
        if prelude and re.search(r"(?m)^(fatal )?error: .*(PCH|precompiled|AST file)", outcome.messages):
            prelude.discard(self._command)
            outcome = attempt()
        if not outcome.succeeded and self._supply_missing(outcome, prelude):
            outcome = attempt()
        return outcome

    def _supply_missing(self, failure: Outcome, prelude: Prelude | None) -> bool:
        """Makes an empty file for each header that is not found, and says whether to try again."""
        if self.source.language == "opencl" or not (first := _NOT_FOUND.search(failure.messages)):
            return False
        own_folder = os.path.dirname(self.path) or "."
        if f"-I{own_folder}" not in self._search:
            self._search.append(f"-I{own_folder}")
        before = prelude.for_preprocessing(self._command, self.deadline) if prelude else []
        rule = os.fsdecode(self._run([*before, *self._input({}), "-MM", "-MG", "-MT", "rule"]).output)
        names = [re.sub(r"\\([ #])", r"\1", name) for name in re.findall(r"(?:\\[ #]|[^\s\\]|\\\S)+", rule)[1:]]
        # A missing header is listed as it was written, and the others by the path at which they were found.
        absent = [name for name in names if not os.path.exists(name) and os.path.abspath(name) not in self._files]
        if not Path(own_folder, first[1]).exists():
            absent.insert(0, first[1])
        for name in absent:
            stub = Path(os.path.normpath(self._empty_headers / name))
            if stub.is_relative_to(self._folder / "empty") and name not in self.missing:
                stub.parent.mkdir(parents=True, exist_ok=True)
                self._empty_headers.mkdir(parents=True, exist_ok=True)
                stub.touch()
                self.missing += (name,)
        return True

    def _language_flags(self) -> list[str]:
        if self.source.language != "opencl":
            return flags.cuda_flags(self.source.language, self.options)
        from gpurepair.frontend.legacy import opencl_flags

        return ["-nostdinc", f"-isystem{flags.HEADERS / 'common'}", *opencl_flags(self.options)]

    def _opencl_builtins(self) -> list[str]:
        from gpurepair.frontend.legacy import opencl_builtins

        text = self.source.content
        if b"#" in text or self.options.defines or self.options.clang_options:
            text = self._run([*self._input({}), "-E", "-fkeep-system-includes"]).output
        return ["-include", self._write("builtins.h", opencl_builtins(text.decode(errors="replace")).encode())]

    def _input(self, edits: Mapping[str, bytes], settings: Sequence[str] = ()) -> list[str]:
        """The user's macros are defined after the prelude, whose names they therefore cannot disturb."""
        macros = "\n".join([*settings, *map(_definition, self.options.defines), _RENEW_ASSERT])
        files = self._files | {os.path.abspath(path): content for path, content in edits.items()}
        roots = [
            {"type": "file", "name": path, "external-contents": self._write(f"file{number}", content)}
            for number, (path, content) in enumerate(files.items())
        ]
        overlay = json.dumps({"version": 0, "use-external-names": False, "roots": roots}, ensure_ascii=False)
        return [
            *("-include", self._write("macros.h", os.fsencode(macros))),
            *("-vfsoverlay", self._write("overlay.json", os.fsencode(overlay))),
            *("-Xclang", "-header-include-file", "-Xclang", str(self._folder / "headers")),
            *("-Xclang", "-sys-header-deps"),
            *self._main_file(files[os.path.abspath(self.path)]),
        ]

    def _main_file(self, content: bytes) -> list[str]:
        """Clang's driver wants a file that exists, whatever the overlay says."""
        if os.path.isfile(self.path):
            return [self.path]
        name = "".join(f"\\{byte:03o}" for byte in os.fsencode(self.path))
        text = f'#line 1 "{name}"\n'.encode() + re.sub(rb"^\xef\xbb\xbf", b"   ", content)
        return ["-iquote", os.path.dirname(self.path) or ".", self._write("main", text)]

    def _search_flags(self) -> list[str]:
        return [*self._search, "-idirafter", str(self._empty_headers)]

    def _run(self, arguments: list[str]) -> Outcome:
        (self._folder / "headers").unlink(missing_ok=True)
        meanwhile, self.meanwhile = self.meanwhile, None
        command = [*self._command, *flags.DIAGNOSTICS, *self._search_flags(), *self.options.clang_options, *arguments]
        return run(command, self.deadline, meanwhile)

    def _write(self, name: str, content: bytes) -> str:
        (self._folder / name).write_bytes(content)
        return str(self._folder / name)


def _is_shared_part(standin: str) -> bool:
    return os.path.basename(standin).startswith("gpurepair_")


def _definition(define: str) -> str:
    name, has_value, value = define.partition("=")
    if not (match := re.fullmatch(r"([A-Za-z_]\w*)(\(.*\))?", name)) or "\n" in value:
        raise UsageError(f"-D{define}: expected NAME or NAME=VALUE")
    return f"#undef {match[1]}\n#define {name} {value if has_value else 1}"
