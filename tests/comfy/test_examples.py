"""The shipped graphs, in ComfyUI's own front end."""

import itertools
import json
import re
import shutil

import pytest
import torch

from ot_style import core
from ot_style.core.choices import KEEP_TONES, MARKS, MATCH, VARIATION
from ot_style.core.image_files import read_image
from ot_style.samples import SAMPLES
from tests.comfy.browser import load, pictures, press_run
from tests.comfy.server import PROJECT
from tests.vgg import write_vgg
from tests.videos import read_video

EXAMPLES = sorted((PROJECT / "example_workflows").glob("*.json"))
RELEASED = sorted((PROJECT / "tests" / "released" / "graphs").glob("*.json"))
BLUEPRINT = PROJECT / "subgraphs" / "OT Level.json"
WIRING = """() => app.graph._nodes.flatMap(node => [
    `${node.id} ${node.type} ${node.type in LiteGraph.registered_node_types}`,
    ...node.inputs.filter(input => input.link != null).map(input => `${node.id} ${input.name} ${input.link}`),
])"""
VALUES = "id => (app.graph.getNodeById(id).widgets ?? []).map(widget => widget.value)"
BOXES = "() => app.graph._nodes.map(node => [node.pos[0], node.pos[1] - 30, node.size[0], node.size[1] + 30])"
WIRES = """() => [...app.graph.links.values()].map(link => [
    [...app.graph.getNodeById(link.origin_id).getOutputPos(link.origin_slot)],
    [...app.graph.getNodeById(link.target_id).getInputPos(link.target_slot)],
])"""
# The size that Load Image takes once it shows a picture.
SAMPLES_LEAVE_ROOM = "() => app.graph.findNodesByType('OTSample').every(({size}) => size[0] >= 283 && size[1] >= 314)"


def nodes_of(path):
    return json.loads(path.read_text("utf-8"))["nodes"]


@pytest.fixture(scope="module", autouse=True)
def stand_in_vgg(server):
    write_vgg(folder := server.base / "models" / "ot_vgg" / "autoencoder_vgg19", 5)
    yield
    shutil.rmtree(folder)


def with_stand_in_checkpoint(page, server):
    """Runs the graph as the editor sends it, with a tiny model in place of the checkpoint and with few steps."""
    prompt = page.evaluate("async () => (await app.graphToPrompt()).output")
    for node in prompt.values():
        if node["class_type"] == "CheckpointLoaderSimple":
            node.update(class_type="ProbeCheckpoint", inputs={})
        if node["class_type"] == "KSampler":
            node["inputs"]["steps"] = 2
    return server.wait(server.queue(prompt))


def load_whole_and_run(server, page, path):
    load(page, path)
    nodes = nodes_of(path)
    saved = [f"{node['id']} {node['type']} true" for node in nodes]
    saved += [f"{n['id']} {i['name']} {i['link']}" for n in nodes for i in n.get("inputs", []) if i.get("link")]
    assert sorted(page.evaluate(WIRING)) == sorted(saved)
    for node in (node for node in nodes if node["type"].startswith("OT")):
        values = node.get("widgets_values", [])
        assert page.evaluate(VALUES, node["id"])[: len(values)] == values
    needs_checkpoint = any(node["type"] == "CheckpointLoaderSimple" for node in nodes)
    made = pictures(server, (with_stand_in_checkpoint if needs_checkpoint else press_run)(page, server))
    assert made and all(read_image(picture).std() > 0.03 for picture in made if picture.suffix != ".mp4")
    for video in (read_video(file) for file in made if file.suffix == ".mp4"):
        assert len(video.frames) == 6 and video.rate == 25 and video.sound.std() > 0.1 and video.frames.std() > 0.03


@pytest.mark.sweep
@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_loads_whole_and_runs(server, page, path):
    load_whole_and_run(server, page, path)
    for a, b in itertools.combinations(page.evaluate(BOXES), 2):
        assert any(a[axis] + a[axis + 2] <= b[axis] or b[axis] + b[axis + 2] <= a[axis] for axis in (0, 1))
    boxes = torch.tensor(page.evaluate(BOXES))
    for start, stop in torch.tensor(page.evaluate(WIRES)).float():
        bend, t = torch.tensor([(stop - start).norm() / 4, 0]), torch.linspace(0, 1, 200)[:, None, None]
        wire = (1 - t) ** 3 * start + 3 * t * (1 - t) * ((1 - t) * (start + bend) + t * (stop - bend)) + t**3 * stop
        touched = ((wire > boxes[:, :2]) & (wire < boxes[:, :2] + boxes[:, 2:])).all(2).any(0)
        assert start[0] < stop[0] and touched.sum() == 2
    assert page.evaluate(SAMPLES_LEAVE_ROOM)
    page.wait_for_function("() => [...document.querySelectorAll('.ot-style-sample')].every(x => x.naturalWidth > 0)")


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_examples_note_uses_its_titles_and_its_inputs_all_reach_a_picture(server, path):
    graph = json.loads(path.read_text("utf-8"))
    (note,), nodes = ([x for x in graph["nodes"] if (x["type"] == "Note") is wanted] for wanted in (True, False))
    titles = {x.get("title") or server.definitions[x["type"]]["display_name"] for x in nodes}
    words = re.split(r'"(.*?)"', note["widgets_values"][0])
    assert words[1::2] and set(words[1::2]) <= titles | {group["title"] for group in graph["groups"]}
    ours = [x["display_name"][3:].split(" (")[0] for name, x in server.definitions.items() if name.startswith("OT")]
    assert not [name for name in ours if name in " ".join(words[::2])]
    reaching = {x["id"] for x in nodes if re.match("(Save|Preview)(Image|Video|Animated)", x["type"])}
    for _ in nodes:
        reaching |= {link[1] for link in graph["links"] if link[3] in reaching}
    assert {x["id"] for x in nodes if not any(given.get("link") for given in x["inputs"])} <= reaching


@pytest.mark.sweep
@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_a_released_graph_loads_whole_and_runs(server, page, path):
    load_whole_and_run(server, page, path)


@pytest.mark.sweep(cases=0)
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


@pytest.mark.sweep(cases=0)
def test_the_hand_wired_template_gives_the_default_painting(server, page):
    load(page, PROJECT / "example_workflows" / "Style transfer wired by hand.json")
    (made,) = pictures(server, press_run(page, server))
    expected = core.stylize(read_image(SAMPLES["coffee"]), read_image(SAMPLES["starry_night"]))
    assert (read_image(made) - expected).abs().max() < 1.01 / 255


@pytest.mark.sweep(cases=0)
def test_a_released_graph_gets_the_new_defaults_and_a_fixed_seed(server, page):
    load(page, PROJECT / "tests" / "released" / "graphs" / "Quick style transfer.json")
    press_run(page, server)
    assert page.evaluate(VALUES, 3)[12:] == [0, "fixed", VARIATION, KEEP_TONES, 0, MATCH, MARKS]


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
