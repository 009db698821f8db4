import json
from pathlib import Path

import pytest

from gpurepair import cli

RACY = """__global__ void shift(int* a) {
  int next = a[threadIdx.x + 1];
  a[threadIdx.x] = next;
}
void run(int* a) { shift<<<1, 32>>>(a); }
"""
CLEAN = "__global__ void fill(int* a) { a[threadIdx.x] = threadIdx.x; }\nvoid run(int* a) { fill<<<1, 32>>>(a); }\n"


class Project:
    racy, clean = RACY, CLEAN

    def __init__(self, root, cache, capsys):
        self.root, self._cache, self._capsys = root, cache, capsys

    def write(self, name, text):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)

    def run(self, *words):
        code = cli.main([*words, "--jobs=1", f"--cache-dir={self._cache}"])
        self.out, self.err = self._capsys.readouterr()
        return code

    def verify(self, *words):
        self.run("verify", "--json", *words)
        return json.loads(self.out)


@pytest.fixture
def project(tmp_path, monkeypatch, capsys):
    root = tmp_path / "a projéct"
    (root / ".git").mkdir(parents=True)
    monkeypatch.chdir(root)
    return Project(root, tmp_path / "cache", capsys)
