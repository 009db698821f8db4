"""Python programs that compile something other than what their literals say."""

import pytest

import gpurepair
from gpurepair.frontend.embedded import PythonFile
from gpurepair.options import CompileOptions, Source

KERNEL = "code = '__global__ void k(int *a) { a[threadIdx.x * STEP] = threadIdx.x; }'\n"
CALL = "RawKernel(code, 'k', options=flags)"
STEPPED = "RawKernel(code, 'k', options=(f'-DSTEP={step}',))"


def read(text):
    return PythonFile(Source("k.py", (KERNEL + text).encode(), "python"))


@pytest.mark.parametrize(
    "text",
    [
        f"flags = ['-DSTEP=1']\nflags.append('-DSTEP=0')\n{CALL}",
        f"flags = ['-DSTEP=1']\nflags[0] = '-DSTEP=0'\n{CALL}",
        f"flags = ['-DSTEP=1']\nextend(flags)\n{CALL}",
        f"flags = same = ['-DSTEP=1']\nsame.clear()\n{CALL}",
        "values = {'n': 1}\nvalues['n'] = 0\nRawKernel('#define STEP %(n)d\\n' % values + code, 'k')",
        "RawKernel(code, 'k', **settings)",
        "RawKernel(code, *rest)",
        f"step = 1\nfrom settings import *\n{STEPPED}",
        f"step = 1\nmatch 0:\n  case step: pass\n{STEPPED}",
        f"def f():\n  step = 1\n  def g():\n    nonlocal step\n    step = 0\n  g()\n  {STEPPED}",
    ],
)
def test_a_value_that_may_have_changed_is_not_followed(text):
    assert [each.name for each in read(text).unread] == ["<RawKernel>"]


@pytest.mark.parametrize(
    "text",
    [
        f"step = 1; step = 0\n{STEPPED}",
        f"step = 1\nstep = 0; {STEPPED}",
        f"step = 0\nclass C:\n  step = 1\n  def f(self):\n    {STEPPED}",
        f"flags = ['-O3 --define-macro STEP=0']\nprint(flags)\n{CALL}",
        "SourceModule(code, options=['-DFAST,STEP=0'])",
    ],
)
def test_the_macro_has_the_value_that_the_compiler_gets(text):
    (piece,) = read(text).pieces
    assert "STEP=0" in piece.compile_options(CompileOptions()).defines


def test_a_proof_of_a_string_that_was_not_followed_says_so(tmp_path):
    path = tmp_path / "k.py"
    path.write_text(KERNEL.replace("STEP", "1") + "build(code.replace('* 1', '* 0'))")
    (kernel,) = gpurepair.verify(path, block_dim=32, grid_dim=1).kernels
    assert any("as it is written" in each for each in kernel.assumptions)


@pytest.mark.parametrize("start", ["'x'", "0"])
def test_a_string_that_doubles_again_and_again_is_not_built(start):
    lines = [f"a0 = {start}", *(f"a{n + 1} = a{n} + a{n}" for n in range(50)), "RawKernel(f'{a50}' + other, 'k')"]
    file = PythonFile(Source("k.py", "\n".join(lines).encode(), "python"))
    assert (len(file.pieces), len(file.unread)) == (0, 1)
