import os
import shutil
import subprocess
import sys
from importlib.metadata import requires

from tests.comfy.server import PROJECT


def test_comfyui_manager_installs_what_pip_does():
    needed = {line for line in requires("comfyui-ot-style") if "extra ==" not in line}
    assert set((PROJECT / "requirements.txt").read_text().split()) == needed


def test_an_installed_wheel_paints_outside_the_checkout(tmp_path):
    shutil.copytree(PROJECT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "build", "runs", "*.egg-info"))
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", "site", "./source"]
    subprocess.run(install, cwd=tmp_path, check=True)
    line = "stylize sample:chelsea sample:shapes -o out.png"
    script = f"import ot_style.cli as cli; print(cli.__file__); cli.main({line.split()})"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True)
    assert printed.startswith(str(tmp_path / "site")) and (tmp_path / "out.png").exists()
