import os
import shutil
import subprocess
import sys
from importlib.metadata import requires

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.comfy.server import PROJECT, comfyui_path


def test_installing_into_comfyui_adds_only_what_it_lacks():
    def named(lines):
        requirements = [Requirement(line) for line in lines if line and not line.startswith("#")]
        return {canonicalize_name(x.name): x.specifier for x in requirements if not x.marker}

    ours, host = (named((top / "requirements.txt").read_text().splitlines()) for top in (PROJECT, comfyui_path()))
    needed = named(requires("comfyui-ot-style"))
    # Only the command reads HEIC, and the host's transformers brings the hub's client.
    assert "transformers" in host and "huggingface-hub" in named(requires("transformers"))
    assert ours == {
        name: bound for name, bound in needed.items() if name not in (*host, "pillow-heif", "huggingface-hub")
    }
    assert all(needed[name].contains(bound.version) for name in ("av", "safetensors") for bound in host[name])


@pytest.mark.sweep(cases=0)
def test_an_installed_wheel_paints_outside_the_checkout(tmp_path):
    shutil.copytree(PROJECT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "build", "runs", "*.egg-info"))
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", "site", "./source"]
    subprocess.run(install, cwd=tmp_path, check=True)
    line = "stylize sample:chelsea sample:shapes -o out.png"
    script = f"import ot_style.cli as cli; print(cli.__file__); cli.main({line.split()})"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True)
    assert printed.startswith(str(tmp_path / "site")) and (tmp_path / "out.png").exists()
