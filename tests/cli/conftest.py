import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from sample_results import SHIFT

from gpurepair.cli import main


@pytest.fixture
def shift(tmp_path, monkeypatch):
    """The racy kernel, as kernel.cu in an otherwise empty working directory."""
    monkeypatch.chdir(tmp_path)
    Path("kernel.cu").write_bytes(SHIFT)
    return Path("kernel.cu")


@pytest.fixture
def command(capsys):
    """Runs the command line in this process."""

    def run(*words):
        code = main([str(word) for word in words])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err, json=json.loads(out) if "--json" in words else None)

    return run
