"""Runs what the README, the manual and the examples' comments tell a reader to run, and follows their links.

A page's `sh`, `console` and `python` blocks run in order, in a folder that has `examples/` and a small project.

- A command in an `sh` block must exit with 0, or as its comment says: `# exits with 6`.
- One in a `console` block must print what follows it. `[...]` stands for any text.
- A benchmark takes minutes and needs checkouts, so it runs only until it has read its arguments.
- `pip` and `pytest` are what `.ci/run` runs; here their arguments are checked.
- `nvcc` builds for a GPU, and is left out.
"""

import argparse
import contextlib
import io
import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import gpurepair
from gpurepair.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(?ms)^```(\w*)\n(.*?)^```$")
SAFE = "__global__ void k(int *a) { a[threadIdx.x] = 1; }\nvoid run(int *a) { k<<<1, 32>>>(a); }\n"


class ArgumentsReadError(Exception):
    pass


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name in ("examples", "testsuite/cuda/functions"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in ("src", "generated", "build"):
        (tmp_path / name).mkdir()
    for name in ("src/k.cu", "generated/k.cu", "kernel.cu"):
        (tmp_path / name).write_text(SAFE)
    entry = {"directory": str(tmp_path), "file": "src/k.cu", "command": "nvcc -c src/k.cu"}
    (tmp_path / "build/compile_commands.json").write_text(json.dumps([entry]))
    monkeypatch.chdir(tmp_path)


def run_gpurepair(words):
    """The exit code, and what a terminal would show."""
    screen = io.TextIOWrapper(io.BytesIO(), write_through=True)
    with contextlib.ExitStack() as stack:
        if "--scheduler=$SCHEDULER" in words:
            from distributed import LocalCluster

            cluster = stack.enter_context(LocalCluster(n_workers=1, processes=False, dashboard_address=None))
            words = [word.replace("$SCHEDULER", cluster.scheduler_address) for word in words]
        with contextlib.redirect_stdout(screen), contextlib.redirect_stderr(screen):
            code = main(words)
    return code, screen.buffer.getvalue().decode()


def read_arguments(script, words):
    def parse(parser, *_):
        real(parser, words)
        raise ArgumentsReadError

    real = argparse.ArgumentParser.parse_args
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "benchmarks")
        if "argparse" not in script.read_text():
            runpy.run_path(script)
            return
        patch.setattr(argparse.ArgumentParser, "parse_args", parse)
        with pytest.raises(ArgumentsReadError):
            runpy.run_path(script, run_name="__main__")


def run_command(line):
    code, output = 0, ""
    for command in re.split(r" && (?=[^']*(?:'[^']*'[^']*)*$)", line):
        program, *words = shlex.split(command, comments=True)
        program = os.path.basename(program)
        if program == "gpurepair":
            code, output = run_gpurepair(words)
        elif program == "python" and words[0].startswith("benchmarks/"):
            read_arguments(ROOT / words[0], words[1:])
        elif program == "pip":
            target = re.fullmatch(r"\.(?:\[(.*)\])?", words[-1])
            extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
            assert target, "gpurepair is not on PyPI"
            assert set(re.findall(r"\w+", target[1] or "")) <= extras.keys()
        elif program == "pytest":
            assert all((ROOT / word).exists() for word in words if "/" in word)
        elif program == ".":
            assert Path(words[0]).is_file()
        elif program == "nvcc":
            break
        elif words[:2] == ["-m", "venv"]:
            subprocess.run([sys.executable, *words, "--without-pip"], check=True)
        else:
            subprocess.run(command, shell=True, check=True)
    return code, output


def check_command(line):
    code, output = run_command(line)
    expected = re.search(r"#.*exits with (\d+)", line)
    assert code == (int(expected[1]) if expected else 0), f"{line}\n{output}"


def check_transcript(text):
    for command, shown in re.findall(r"(?ms)^\$ ([^\n]*)\n(.*?)(?=^\$ |\Z)", text):
        output = run_command(command)[1]
        pattern = ".*".join(re.escape(part.strip("\n")) for part in shown.split("[...]"))
        assert re.fullmatch(pattern, output.strip("\n"), re.DOTALL), f"$ {command}\n{output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_commands_do_what_it_says(page, folder):
    text, names = page.read_text(), {"gpurepair": gpurepair}
    for language, block in BLOCK.findall(text):
        if language == "sh":
            for line in filter(None, block.replace("\\\n", " ").splitlines()):
                check_command(line)
        elif language == "console":
            check_transcript(block)
        elif language == "python":
            exec(compile(block, page.name, "exec"), names)
        elif block.startswith("%%gpurepair"):
            from gpurepair.cli.magic import check_cell

            assert check_cell(*block.removeprefix("%%gpurepair").split("\n", 1)) is not None
        else:
            assert not re.match(r"(\$ )?gpurepair ", block), "mark this block as sh or console, so that it is run"
    prose = BLOCK.sub("", text)
    assert not re.search(r"(?m)^    (gpurepair|python) ", prose), "put this command in an sh block, so that it is run"
    for command in re.findall(r"`(python benchmarks/[^`]*)`", prose):
        run_command(" ".join(command.split()))


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        ("matmul.cu", 0, "+    __syncthreads();"),
        ("reduce.cu", 0, "this barrier is needed"),
        ("histogram.cu", 0, "+  atomicAdd("),
        ("reverse.cl", 0, "+  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);"),
        ("saxpy.cu", 0, "verified"),
    ],
)
def test_the_command_in_an_examples_comment(name, code, words, folder):
    [command] = re.findall(r"//\s+(gpurepair .*)", Path("examples", name).read_text())
    found, output = run_command(command)
    assert (found, words in output) == (code, True), output


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", page.read_text()))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    links = [
        (page, page.parent / file if file else page, anchor)
        for page in (*PAGES, ROOT / "CHANGELOG.md")
        for file, anchor in re.findall(
            r"\]\(([\w./-]*)#?([\w-]*)\)", re.sub(r"`.*?`", "", BLOCK.sub("", page.read_text()))
        )
    ]
    broken = [link for link in links if not link[1].exists() or (link[2] and link[2] not in anchors_of(link[1]))]
    assert links
    assert broken == []
    assert {target.resolve() for page, target, _ in links if page == PAGES[0]} >= set(PAGES[1:])
