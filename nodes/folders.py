"""The pack's model folders, and the files that nodes write."""

import time
from itertools import chain
from pathlib import Path
from typing import Any

import folder_paths
import yaml
from comfy.cli_args import args
from comfy_api.latest import io

from ..core import model_folders
from ..core.files.writing import path_for, write_bytes
from .node import Node

STYLE_FOLDER, VGG_FOLDER, PARTS_FOLDER = "ot_styles", "ot_vgg", "ot_dinov2"


def _has_extra_default(name: str) -> bool:
    """The host keeps no record of which extra path is the default, so its files are read again."""
    usual = Path(folder_paths.__file__).with_name("extra_model_paths.yaml")
    files = [usual, *map(Path, chain(*args.extra_model_paths_config or ()))]
    configs = (yaml.safe_load(file.read_text("utf-8")) for file in files if file.is_file())
    return any(part and part.get("is_default") and name in part for config in configs for part in config.values())


def register_folders() -> None:
    """As for the host's own models, the folder in `models` comes first, unless an extra path is the default."""
    for name in (STYLE_FOLDER, VGG_FOLDER, PARTS_FOLDER):
        folder_paths.add_model_folder_path(name, str(Path(folder_paths.models_dir, name)), not _has_extra_default(name))
    model_folders[:] = roots(PARTS_FOLDER)


def roots(name: str) -> list[Path]:
    return [Path(root) for root in folder_paths.get_folder_paths(name)]


def files_in(name: str, suffix: str) -> dict[str, Path]:
    """By their names within a root, through linked folders too. An earlier root hides a later one."""
    found: dict[str, Path] = {}
    for root in reversed(roots(name)):
        paths = sorted(map(Path, folder_paths.recursive_search(str(root), [".git"])[0]))
        found |= {path.as_posix(): root / path for path in paths if path.suffix == suffix}
    return found


def saved(folder: Path, name: str, suffix: str, data: bytes, route: str) -> io.NodeOutput:
    """Writes the data, unless a file of that name or of a numbered one already holds it. `route` serves the folder."""
    path = path_for(folder, name, suffix, data)
    if not path.exists():
        write_bytes(path, data)
    return io.NodeOutput(path.name, ui={"text": [path.name], "route": [route]})


class Saver(Node):
    @classmethod
    def fingerprint_inputs(cls, **inputs: Any) -> int:
        """Never equal to the last, because the file may have been deleted since."""
        return time.monotonic_ns()
