import subprocess
import sys

import pytest

import gpurepair
from gpurepair.cli import main

SCRIPT = "import pathlib\npathlib.Path(__file__).with_name('ran').touch()\nimport triton\n"


def test_no_python_runs_without_the_flag(tmp_path, capsys):
    (tmp_path / "model.py").write_text(SCRIPT)
    assert main(["verify", str(tmp_path / "model.py"), "--no-config"]) == 1
    assert "--execute" in capsys.readouterr().err and not (tmp_path / "ran").exists()


def test_a_settings_file_cannot_ask_for_a_script_to_be_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.py").write_text(SCRIPT)
    (tmp_path / "gpurepair.toml").write_text("execute = true\n")
    assert main(["verify", "model.py", "--config=gpurepair.toml"]) == 1 and not (tmp_path / "ran").exists()


def test_a_folder_is_never_run(tmp_path, capsys):
    assert main(["verify", "--execute", str(tmp_path)]) == 1
    assert "only the .py files" in capsys.readouterr().err


def test_the_flag_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr("gpurepair.triton.execution.find_spec", lambda name: None)
    (tmp_path / "model.py").write_text(SCRIPT)
    with pytest.raises(gpurepair.UsageError, match="pip install triton torch"):
        gpurepair.verify(tmp_path / "model.py", execute=True)


def test_the_plugin_loads_nothing_until_it_is_asked_for():
    code = "import sys, gpurepair.pytest_plugin; print([m for m in sys.modules if m.startswith('gpurepair.')])"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert loaded.strip() == "['gpurepair.pytest_plugin']"
