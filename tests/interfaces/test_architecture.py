"""The shape that docs/architecture.md describes."""

import ast
import inspect
import re
import sys
from pathlib import Path

import pytest

from ot_style import core
from tests.comfy.server import PROJECT

LIBRARIES = {
    *sys.stdlib_module_names,
    "torch",
    "numpy",
    "PIL",
    "av",
    "pillow_heif",
    "safetensors",
    "ot",
    "huggingface_hub",
}
SOURCES = [path.relative_to(PROJECT) for top in ("core", "nodes", "cli") for path in (PROJECT / top).rglob("*.py")]
EXPORTS = {
    name: value for name in core.__all__ if inspect.isclass(value := getattr(core, name)) or inspect.isfunction(value)
}
# These compute nothing on pictures.
NOT_JOBS = {
    "distance",
    "total_distance",
    "mix",
    "fingerprint",
    "placed",
    "pair_settings",
    "load_style",
    "save_style",
    "style_bytes",
    "unload",
}


def floors():
    """The row of each part in the table of layers."""
    table = (PROJECT / "docs" / "architecture.md").read_text("utf-8").split("## Imports")[1].split("##")[0]
    rows = [re.findall(r"`(.*?)`", line.split("|")[1]) for line in table.splitlines() if line.startswith("|")]
    return {Path(part): floor for floor, parts in enumerate(rows) for part in parts}


def imports_of(path):
    """The libraries that a file imports, and the project's own files."""
    libraries, files = set(), set()
    for node in ast.walk(ast.parse((PROJECT / path).read_text("utf-8"))):
        if isinstance(node, ast.Import):
            libraries |= {alias.name.split(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            libraries.add(node.module.split(".")[0])
        elif isinstance(node, ast.ImportFrom):
            module = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for alias in node.names:
                stems = [module / alias.name, module / alias.name / "__init__", module, module / "__init__"]
                files.add(next(file for stem in stems if (PROJECT / (file := Path(f"{stem}.py"))).is_file()))
    return libraries, {file for file in files if file.parts[0] != "samples"}


def test_imports_point_down_the_table():
    table = floors()

    def part_of(path):
        (part,) = (part for part in table if path.is_relative_to(part))
        return part

    for path in SOURCES:
        for file in imports_of(path)[1]:
            assert part_of(file) == part_of(path) or table[part_of(file)] > table[part_of(path)], (path, file)
            if path.parts[0] != "core" and file.parts[0] == "core":
                assert len(file.parts) == 2 or file.parts[1] == "files", (path, file)


def test_core_needs_no_comfyui_and_keeps_its_files_in_folders():
    for path in SOURCES:
        assert path.parts[0] != "core" or imports_of(path)[0] <= LIBRARIES, path
    assert len(list((PROJECT / "core").glob("*.py"))) <= 8


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_can_be_learned_from_an_editor(name):
    export = EXPORTS[name]
    assert export.__doc__ and not export.__doc__.startswith(f"{name}(")
    if inspect.isfunction(export):
        assert not [hint for hint in export.__annotations__.values() if str(hint) == "typing.Any"]
        options = export.__annotations__.get("options")
        keywords = {*inspect.signature(export).parameters, *(options.__args__[0].__annotations__ if options else ())}
        assert name in NOT_JOBS or {"device", "progress"} <= keywords


def test_a_misspelt_option_is_named(photo):
    with pytest.raises(TypeError, match="Unknown option 'paths'"):
        core.mix_textures([photo, photo], paths="handover")
