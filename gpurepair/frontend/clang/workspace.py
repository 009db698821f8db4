"""Runs of clang on one source file, which share a scratch folder and what is known of missing headers."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from gpurepair.deadline import Deadline
from gpurepair.frontend.clang import architectures, command, libraries, toolchain
from gpurepair.frontend.clang.command import Target
from gpurepair.frontend.clang.common_headers import Precompiled, common_header
from gpurepair.frontend.clang.diagnostics import parse_diagnostics
from gpurepair.frontend.clang.prelude import Prelude, cache_folder, overlay
from gpurepair.frontend.clang.process import Outcome, run
from gpurepair.ir.architectures import Architecture
from gpurepair.options import CompileOptions, Source

# Preprocessed text keeps these as they were written, for the sake of those who parse it.
_KEPT_NAMES = (
    "__global__", "__device__", "__host__", "__shared__", "__constant__", "__managed__", "__forceinline__",
    "__launch_bounds__", "__grid_constant__",
)  # fmt: skip

_NOT_FOUND = re.compile(r"error: '(.+)' file not found")
_INCLUDE = re.compile(rb"""#\s*include\s*(?:<([^>\r\n]*)>|"([^"\r\n]*)"|\w)""")
_CONFIGURES_LIBRARY = re.compile(rf"(?s)#\s*define\s+{command.LIBRARY_MACRO}\w*\s.*#\s*include".encode())
_PCH_TROUBLE = re.compile(r"(?m)^(fatal )?error: .*(PCH|precompiled|AST file)")


@contextlib.contextmanager
def open_workspace(source: Source, options: CompileOptions, deadline: Deadline, target: Target) -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory(prefix="gpurepair-") as folder:
        yield Workspace(source, options, deadline, target, Path(folder))


class Workspace:
    def __init__(self, source: Source, options: CompileOptions, deadline: Deadline, target: Target, folder: Path):
        self.source, self.options, self.deadline, self.target = source, options, deadline, target
        self.path = command.operand(source.path)
        self.missing: tuple[str, ...] = ()
        """The headers that were not found, and are read as empty."""
        self.meanwhile: Callable[[], object] | None = None
        self.renamings: Sequence[str] = ()
        """Lines of C++ that are read just before the user's file."""
        self.builds_one_architecture = False
        """Whether __CUDA_ARCH_LIST__ holds just the one that is being read."""
        self._folder = folder
        self._read_before: Sequence[str] = ()
        """The user's headers that the last run took from a precompiled one."""
        # Deep enough that "../../config.h" stays inside the scratch folder.
        self._empty_headers = folder / "empty/a/b/c/d/e"
        self._search = [each for each in options.include_dirs if each and not libraries.is_installed_library(each)]
        self._files = {os.path.abspath(path): content for path, content in source.headers.items()}
        self._files[os.path.abspath(source.path)] = source.content
        self.libraries = libraries.Libraries()
        self.prelude: Prelude | None = None
        if source.language != "opencl":
            includes = self._library_includes()
            self.libraries = libraries.find(includes, options.include_dirs)
            for name in self.libraries.standins:
                self._make_header(name, b"#include <gpurepair_torch.h>\n")
            configures = source.language != "hip" and _CONFIGURES_LIBRARY.search(source.content)
            self.prelude = Prelude() if configures else Prelude.for_includes(includes)

    def advice(self, error: str) -> str:
        return libraries.advice(error, self.missing, self.libraries.standins)

    def compile(self, edits: Mapping[str, bytes] | None = None) -> Outcome:
        """The output is LLVM IR. `edits` replace the contents of files."""
        if not edits and (common := self._common_header()):
            words = ["-include-pch", common.file, *command.spelling_flags(common.headers), *command.CODE]
            outcome = self._run([*words, *self._files_and_main({}), "-o", "-"])
            if outcome.succeeded:
                self._read_before = common.headers
                return outcome
        builtins = self._opencl_builtins() if self.source.language == "opencl" else []
        return self._compile([*command.CODE, *builtins, *self._input(edits or {}), "-o", "-"])

    def check(self, text: bytes) -> Outcome:
        """Looks for errors in preprocessed text, which they name `-`."""
        path = self._write("expanded", text)
        outcome = self._compile(["-fsyntax-only", "-fno-caret-diagnostics", *self._preamble(macros=False), path])
        return outcome._replace(messages=outcome.messages.replace(f"{path}:", "-:"))

    def preprocess(self, edits: Mapping[str, bytes] | None = None, architecture: Architecture | None = None) -> Outcome:
        """Each system #include stays a directive."""
        settings = [f"#undef {name}\n#define {name} {name}" for name in _KEPT_NAMES if self.prelude]
        arguments = [*self._macros(), *self._input(edits or {}, settings, architecture), "-E", "-fkeep-system-includes"]
        outcome = self._run(arguments)
        if not outcome.succeeded and self._supply_missing(outcome):
            outcome = self._run(arguments)
        return outcome

    def asks_headers_for_architecture(self, texts: Sequence[bytes]) -> bool:
        """Whether the files test a macro that NVIDIA's headers settle for the architecture that they are read for."""
        if self.prelude is None or self.target.host or self.source.language != "cuda":
            return False
        tested = {
            name
            for name in architectures.tested_macros(texts)
            if name.isupper() and re.match(rf"_|NV|{command.LIBRARY_MACRO}", name)
        }
        return architectures.queries_target(texts) or bool(
            tested and tested & self.prelude.varying_macros(self._command_for, self.deadline)
        )

    def settled_macros(self) -> set[str]:
        """Those that the prelude defines, and those that the user defined or undefined."""
        macros = Path(self._macros()[-1]).read_text(errors="replace")
        given = {re.split(r"\W", name)[0] for name in (*self.options.defines, *self.options.undefines)}
        raw = re.findall(r"(?:^| )-[DU] ?(\w+)", " ".join(self.options.clang_options))
        return {*re.findall(r"#define (\w+)", macros)} - libraries.guessed_versions(self.libraries) | given | {*raw}

    def headers_read(self) -> list[str]:
        """The user's headers that the last run read."""
        listing = self._folder / "headers"
        lines = os.fsdecode(listing.read_bytes()).splitlines() if listing.exists() else []
        others = (toolchain.HEADERS, cache_folder(), self._folder, *toolchain.cuda_folders(), *self.libraries.folders)
        prefixes = tuple(os.path.join(os.path.abspath(folder), "") for folder in others)
        return [
            path
            for path in dict.fromkeys((*self._read_before, *(line.replace("\\\\", "\\") for line in lines)))
            if not path.startswith(prefixes)
        ]

    def content_of(self, path: str) -> bytes:
        content = self._files.get(os.path.abspath(path))
        return Path(path).read_bytes() if content is None else content

    def _library_includes(self) -> list[str]:
        """The headers that the user's files include and that are not the user's own, as they are written."""
        found = _INCLUDE.findall(self.source.content)
        names = [os.fsdecode(angled or quoted) for angled, quoted in found]
        near = (os.path.dirname(self.path), *self._search)
        is_own = (not name or any(self._exists(os.path.join(folder, name)) for folder in near) for name in names)
        if not any(is_own) and not self.options.forced_includes:
            return names
        # With no system folder, the compiler lists each library header as missing.
        macros = Prelude().for_preprocessing(
            command.cuda_command(self.options, self._pass(Prelude()), ()), self.deadline
        )
        return self._absent(command.cuda_command(self.options, self.target, None), macros)

    def _absent(self, base: Sequence[str], macros: Sequence[str]) -> list[str]:
        """A missing header is listed as it was written, and the others by the path at which they were found."""
        rule = os.fsdecode(self._run([*macros, *self._input({}), "-MM", "-MG", "-MT", "rule"], base).output)
        names = [re.sub(r"\\([ #])", r"\1", name) for name in re.findall(r"(?:\\[ #]|[^\s\\]|\\\S)+", rule)[1:]]
        return [name for name in names if not self._exists(name)]

    def _exists(self, path: str) -> bool:
        return os.path.isfile(path) or os.path.abspath(path) in self._files

    def _pass(self, prelude: Prelude) -> Target:
        return self.target._replace(architecture=prelude.architecture)

    @property
    def _command(self) -> list[str]:
        if self.prelude is None:
            return command.opencl_command(self.options)
        return self._command_for(self.prelude)

    def _command_for(self, prelude: Prelude) -> list[str]:
        return command.cuda_command(self.options, self._pass(prelude), self.libraries.folders)

    def _macros(self) -> list[str]:
        return self.prelude.for_preprocessing(self._command, self.deadline) if self.prelude else []

    def _common_header(self) -> Precompiled | None:
        if self.prelude is None or self.options.clang_options or not os.path.isfile(self.path):
            return None
        prelude, preamble = self.prelude, self._preamble_text()

        def build(header: str, output: Path) -> Sequence[str]:
            (macros := output.with_name("macros.h")).write_bytes(preamble)
            words = [*prelude.for_compiling(self._command, self.deadline), *command.PRECOMPILING, *self._listing()]
            words += ["-include", str(macros), command.operand(header), "-o", str(output)]
            if not (command.may_be_named(header) and self._run(words).succeeded):
                return ()
            # Those of the scratch folder will be gone when the next file needs them.
            if os.fsencode(self._folder) in (self._folder / "headers").read_bytes():
                return ()
            read = [header, *(path for path in self.headers_read() if path != str(macros))]
            return () if any("=" in os.path.abspath(path) for path in read) else read  # See `spelling_flags`.

        flags = (tuple(self._command), prelude, preamble)
        return common_header(self.path, self.content_of, self._search, flags, build)

    def _compile(self, arguments: list[str]) -> Outcome:
        def attempt() -> Outcome:
            before = self.prelude.for_compiling(self._command, self.deadline) if self.prelude else []
            return self._run([*before, *arguments])

        outcome = attempt()
        if self.prelude and _PCH_TROUBLE.search(outcome.messages):
            self.prelude.discard(self._command)
            outcome = attempt()
        if not outcome.succeeded and self._supply_missing(outcome):
            outcome = attempt()
        if not outcome.succeeded and self._empty_broken_headers(outcome):
            outcome = attempt()
        return outcome

    def _empty_broken_headers(self, failure: Outcome) -> bool:
        """A library's header that needs a missing one, as cudaEGL.h needs EGL's, counts as missing too."""
        folders = [*toolchain.cuda_folders(), *self.libraries.folders] if self.missing else []
        broken = {
            os.path.abspath(path): path.relative_to(folder).as_posix()
            for error in parse_diagnostics(failure.messages)
            for folder in folders
            if (path := Path(error.places[0].file)).is_relative_to(folder) and path.is_file()
            if any(os.fsencode(name) in path.read_bytes() for name in self.missing)
        }
        self._files |= dict.fromkeys(broken, b"")
        self.missing += tuple(name for name in broken.values() if name not in self.missing)
        return bool(broken)

    def _supply_missing(self, failure: Outcome) -> bool:
        """Makes an empty file for each header that is not found, and says whether to try again."""
        if self.source.language == "opencl" or not (first := _NOT_FOUND.search(failure.messages)):
            return False
        own_folder = os.path.dirname(self.path) or "."
        if own_folder not in self._search:
            self._search.append(own_folder)
        absent = self._absent(self._command, self._macros())
        if not Path(own_folder, first[1]).exists():
            absent.insert(0, first[1])
        for name in absent:
            if name not in self.missing and self._make_header(name, b""):
                self.missing += (name,)
        return True

    def _make_header(self, name: str, content: bytes) -> bool:
        """In the folder that is searched last. False if the name leads out of the scratch folder."""
        header = Path(os.path.normpath(self._empty_headers / name))
        if not header.is_relative_to(self._folder / "empty"):
            return False
        header.parent.mkdir(parents=True, exist_ok=True)
        self._empty_headers.mkdir(parents=True, exist_ok=True)
        header.write_bytes(content)
        return True

    def _opencl_builtins(self) -> list[str]:
        from gpurepair.frontend.opencl import opencl_builtins

        text, options = self.source.content, self.options
        if b"#" in text or options.defines or options.forced_includes or options.clang_options:
            text = self._run([*self._input({}), "-E", "-fkeep-system-includes"]).output
        return ["-include", self._write("builtins.h", opencl_builtins(text.decode(errors="replace")).encode())]

    def _preamble(
        self, settings: Sequence[str] = (), architecture: Architecture | None = None, macros: bool = True
    ) -> list[str]:
        return ["-include", self._write("macros.h", self._preamble_text(settings, architecture, macros))]

    def _preamble_text(
        self, settings: Sequence[str] = (), architecture: Architecture | None = None, macros: bool = True
    ) -> bytes:
        """Preprocessed text holds the forced includes already, and has no use for the user's macros."""
        target = self.target._replace(architecture=architecture or self.target.architecture)
        options = self.options if macros else CompileOptions(warp_size=self.options.warp_size)
        if self.builds_one_architecture:
            number = target.architecture.number
            options = replace(options, defines=(f"__CUDA_ARCH_LIST__={number}0", *options.defines))
        lines = [*self.renamings, *settings, *command.preamble(self.source.language, options, target), ""]
        return os.fsencode("\n".join(lines))

    def _input(
        self, edits: Mapping[str, bytes], settings: Sequence[str] = (), architecture: Architecture | None = None
    ) -> list[str]:
        return [*self._preamble(settings, architecture), *self._files_and_main(edits)]

    def _files_and_main(self, edits: Mapping[str, bytes]) -> list[str]:
        files = self._files | {os.path.abspath(path): content for path, content in edits.items()}
        copies = {path: self._write(f"file{number}", content) for number, (path, content) in enumerate(files.items())}
        main = self._main_file(files[os.path.abspath(self.path)])
        return ["-vfsoverlay", self._write("overlay.json", overlay(copies)), *self._listing(), *main]

    def _listing(self) -> list[str]:
        listing = str(self._folder / "headers")
        return ["-Xclang", "-header-include-file", "-Xclang", listing, "-Xclang", "-sys-header-deps"]

    def _main_file(self, content: bytes) -> list[str]:
        """Clang's driver wants a file that exists, whatever the overlay says."""
        if os.path.isfile(self.path) and command.may_be_named(self.path):
            return [self.path]
        name = "".join(f"\\{byte:03o}" for byte in os.fsencode(self.path))
        text = f'#line 1 "{name}"\n'.encode() + re.sub(rb"^\xef\xbb\xbf", b"   ", content)
        return [*command.search_flags([os.path.dirname(self.path) or "."], "-iquote"), self._write("main", text)]

    def _run(self, arguments: list[str], base: Sequence[str] | None = None) -> Outcome:
        (self._folder / "headers").unlink(missing_ok=True)
        self._read_before = ()
        meanwhile, self.meanwhile = self.meanwhile, None
        search = [*command.search_flags(self._search), "-idirafter", str(self._empty_headers)]
        words = [*(base or self._command), *command.DIAGNOSTICS, *search, *self.options.clang_options, *arguments]
        return run(words, self.deadline, meanwhile)

    def _write(self, name: str, content: bytes) -> str:
        (self._folder / name).write_bytes(content)
        return str(self._folder / name)
