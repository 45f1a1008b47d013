"""The shipped graphs, in ComfyUI's own front end."""

import itertools
import json
import os
import re

import pytest
import torch

from ot_style import core
from ot_style.core.choices import KEEP_TONES, VARIATION
from ot_style.core.image_files import read_image, write_image
from ot_style.samples import SAMPLES
from tests.comfy.browser import chromium, load, opened, press_run
from tests.comfy.server import PROJECT
from tests.pictures import panning
from tests.videos import read_video, write_video

EXAMPLES = sorted((PROJECT / "example_workflows").glob("*.json"))
RELEASED = sorted((PROJECT / "tests" / "released" / "graphs").glob("*.json"))
BLUEPRINT = PROJECT / "subgraphs" / "OT Level.json"
NEED_FILES = {"CheckpointLoaderSimple", "OTLoadVGG"}
WIRING = """() => app.graph._nodes.flatMap(node => [
    `${node.id} ${node.type} ${node.type in LiteGraph.registered_node_types}`,
    ...node.inputs.filter(input => input.link != null).map(input => `${node.id} ${input.name} ${input.link}`),
])"""
VALUES = "id => (app.graph.getNodeById(id).widgets ?? []).map(widget => widget.value)"
BOXES = "() => app.graph._nodes.map(node => [node.pos[0], node.pos[1] - 30, node.size[0], node.size[1] + 30])"


def nodes_of(path):
    return json.loads(path.read_text("utf-8"))["nodes"]


@pytest.fixture(scope="module")
def page(server):
    if not chromium() and "CI" not in os.environ:
        pytest.skip("needs Chromium on PATH")
    write_video(server.base / "input" / "your_clip.mp4", panning(6, (96, 128)), rate=25)
    write_image(server.base / "input" / "your_key.png", 1 - panning(6, (96, 128))[:1])
    with opened(server) as page:
        yield page


def pictures(server, history):
    images = [image for output in history["outputs"].values() for image in output.get("images", [])]
    return [server.base / image["type"] / image["subfolder"] / image["filename"] for image in images]


def load_whole_and_run(server, page, path):
    load(page, path)
    nodes = nodes_of(path)
    saved = [f"{node['id']} {node['type']} true" for node in nodes]
    saved += [f"{n['id']} {i['name']} {i['link']}" for n in nodes for i in n.get("inputs", []) if i.get("link")]
    assert sorted(page.evaluate(WIRING)) == sorted(saved)
    for node in (node for node in nodes if node["type"].startswith("OT")):
        values = node.get("widgets_values", [])
        assert page.evaluate(VALUES, node["id"])[: len(values)] == values
    if not NEED_FILES & {node["type"] for node in nodes}:
        made = pictures(server, press_run(page, server))
        assert made and all(read_image(picture).std() > 0.03 for picture in made if picture.suffix != ".mp4")
        for video in (read_video(file) for file in made if file.suffix == ".mp4"):
            assert len(video.frames) == 6 and video.rate == 25 and video.sound.std() > 0.1 and video.frames.std() > 0.03


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_loads_whole_and_runs(server, page, path):
    load_whole_and_run(server, page, path)
    for a, b in itertools.combinations(page.evaluate(BOXES), 2):
        assert any(a[axis] + a[axis + 2] <= b[axis] or b[axis] + b[axis + 2] <= a[axis] for axis in (0, 1))


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_a_released_graph_loads_whole_and_runs(server, page, path):
    load_whole_and_run(server, page, path)


def test_a_saved_picture_restores_its_graph_and_gives_itself_again(server, page):
    load(page, PROJECT / "example_workflows" / "Mix styles.json")
    page.evaluate("() => { app.graph.findNodesByType('OTFrechetMean')[0].widgets.at(-3).value = 3 }")
    wiring, (first,) = page.evaluate(WIRING), pictures(server, press_run(page, server))
    load(page, PROJECT / "example_workflows" / "Painted transition.json")
    press_run(page, server)
    load(page, first)
    (second,) = pictures(server, press_run(page, server))
    assert page.evaluate(WIRING) == wiring and first != second
    assert torch.equal(read_image(first), read_image(second))


def test_the_hand_wired_template_gives_the_default_painting(server, page):
    load(page, PROJECT / "example_workflows" / "Style transfer wired by hand.json")
    (made,) = pictures(server, press_run(page, server))
    expected = core.stylize(read_image(SAMPLES["coffee"]), read_image(SAMPLES["starry_night"]))
    assert (read_image(made) - expected).abs().max() < 1.01 / 255


def test_a_released_graph_gets_the_new_defaults_and_a_fixed_seed(server, page):
    load(page, PROJECT / "tests" / "released" / "graphs" / "Quick style transfer.json")
    press_run(page, server)
    assert page.evaluate(VALUES, 3)[12:] == [0, "fixed", VARIATION, KEEP_TONES, 0]


def test_the_level_blueprint_is_a_map_and_a_step_down(server, page):
    assert "OT Level" in {entry["name"] for entry in server.get("/global_subgraphs").values()}
    load(page, BLUEPRINT)
    prompt = page.evaluate("async () => Object.values((await app.graphToPrompt()).output)")
    assert [node["class_type"] for node in prompt] == ["OTMongeMap", "OTDecode"]
    assert prompt[0]["inputs"]["strength"] == 1 and prompt[1]["inputs"]["stop_at"] == "next_level"


def test_the_templates_are_listed_use_every_node_and_hold_no_paths(server):
    assert sorted(server.get("/workflow_templates")["comfyui-ot-style"]) == sorted(path.stem for path in EXAMPLES)
    used = {node["type"] for path in EXAMPLES for node in nodes_of(path)}
    assert {name for name in server.definitions if name.startswith("OT")} <= used
    for path in EXAMPLES:
        assert path.with_suffix(".jpg").exists() and not re.search(r'"(/|[A-Z]:\\)', path.read_text("utf-8"))
