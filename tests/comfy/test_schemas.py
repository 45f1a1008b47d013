"""What saved graphs and the help panel rely on."""

import inspect
import json
import re

import pytest
import requests

from ot_style import core
from tests.comfy.server import PROJECT

RELEASED = PROJECT / "tests" / "released" / "nodes.json"
WIDGETS = ("INT", "FLOAT", "STRING", "BOOLEAN", "COMBO")


@pytest.fixture
def ours(server):
    return {name: definition for name, definition in server.definitions.items() if name.startswith("OT")}


def inputs_of(definition):
    order = definition["input_order"]
    return {name: definition["input"][kind][name] for kind in ("required", "optional") for name in order.get(kind, [])}


def outline(definition):
    """Graphs store widget values and outputs by position, and links and choices by name."""
    inputs = inputs_of(definition)
    lists_files = definition["name"] in ("OTLoadStyle", "OTLoadVGG")
    names = [f"{name}: {kind}" for name, spec in inputs.items() for kind in spec[0].split(",")]
    names += [f"{name}.{spec[1]['template']['names'][0]}" for name, spec in inputs.items() if "AUTOGROW" in spec[0]]
    names += [
        f"{name} = {option}"
        for name, spec in inputs.items()
        for option in spec[1].get("options", [])
        if not lists_files
    ]
    return {
        "widgets": [name for name, spec in inputs.items() if spec[0] in WIDGETS],
        "outputs": definition["output"],
        "required": definition["input_order"]["required"],
        "names": names,
    }


def test_saved_graphs_keep_working(ours):
    """A new node or input is recorded by adding its outline to the file. Nothing in it may be changed or removed."""
    released = json.loads(RELEASED.read_text("utf-8"))
    assert set(released) == set(ours)
    for name, was in released.items():
        now = outline(ours[name])
        for ordered in ("widgets", "outputs"):
            assert now[ordered][: len(was[ordered])] == was[ordered], name
        assert set(was["names"]) <= set(now["names"]) and set(now["required"]) <= set(was["required"]), name


def test_everything_has_a_tooltip_aliases_and_a_help_page_with_a_picture(server, ours):
    for name, definition in ours.items():
        assert definition["description"] and definition["search_aliases"], name
        assert all(spec[1].get("tooltip") for spec in inputs_of(definition).values()), name
        assert all(definition["output_tooltips"]), name
        docs = f"{server.url}/extensions/comfyui-ot-style/docs"
        (picture,) = re.findall(r"!\[.*\]\((.*)\)", requests.get(f"{docs}/{name}.md").text)
        assert requests.get(f"{docs}/{picture}").ok, name


@pytest.mark.parametrize(
    ("node", "functions"),
    [
        ("OTCoarseToFine", [core.stylize]),
        ("OTCanvas", [core.canvas]),
        ("OTMotifs", [core.add_motifs]),
        ("OTMongeMap", [core.monge_map]),
        ("OTTextureMorph", [core.interpolate, core.match_textons]),
        ("OTPalette", [core.style_palette]),
        ("OTDriftRepair", [core.repair_drift]),
    ],
)
def test_nodes_and_python_share_names_and_defaults(ours, node, functions):
    defaults = {name: p.default for function in functions for name, p in inspect.signature(function).parameters.items()}
    automatic = {"source_stats": "auto", "top_level": 4, "level": 4, "frames": 1, "width": 0, "height": 0}
    for name, spec in inputs_of(ours[node]).items():
        if spec[0] in WIDGETS:
            assert spec[1]["default"] == (automatic | {k: v for k, v in defaults.items() if v is not None})[name], name
