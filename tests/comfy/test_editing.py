"""Whatever is done in the editor, the graph that runs is the one on the screen."""

from pathlib import Path

import pytest

from ot_style import core
from ot_style.core.image_files import read_image
from ot_style.samples import SAMPLES
from tests.comfy.browser import pictures, press_run
from tests.comfy.server import GraphError
from tests.pictures import psnr

WEIGHTS = {"starry_night": 2, "shapes": 10, "pencil": 0.5, "brick": 4, "grass": 1.5, "weave": 3}
MIXERS = {"OTFrechetMean": "style", "OTTextureMix": "texture", "OTColorGrade": "reference"}


class Editor:
    """Calls the functions of editor.js."""

    def __init__(self, page):
        self.page = page

    def __getattr__(self, name):
        return lambda *arguments: self.page.evaluate(f"given => editor.{name}(...given)", arguments)

    def press(self, keys, titles=None):
        self.page.evaluate("given => { editor.select(given); app.canvas.canvas.focus() }", titles)
        self.page.keyboard.press(keys)
        self.settle()

    def samples(self, *names):
        for name in names:
            self.add("OTSample", name, {"name": name})

    def painting(self, style, **settings):
        self.samples("chelsea")
        self.add("OTCoarseToFine", "paint", settings)
        self.add("PreviewImage", "preview")
        for wire in [("chelsea", "paint", "content"), (style, "paint", "style"), ("paint", "preview", "images")]:
            self.wire(*wire)

    def mix(self, kind="OTFrechetMean"):
        self.samples(*WEIGHTS)
        self.add(kind, "mix")
        for number, (name, weight) in enumerate(WEIGHTS.items(), 1):
            self.wire(name, "mix", f"{MIXERS[kind]}_{number}")
            self.set("mix", {f"weight_{number}": weight})

    def shares(self, stem="style"):
        inputs = self.prompt()["mix"]
        return {x: inputs[name.replace(stem, "weight")] for name, x in inputs.items() if name.startswith(f"{stem}_")}


@pytest.fixture
def editor(page):
    errors = []
    page.on("pageerror", listener := lambda error: errors.append(error))
    page.evaluate(Path(__file__).with_name("editor.js").read_text())
    page.evaluate("() => app.extensionManager.command.execute('Comfy.NewBlankWorkflow')")
    page.keyboard.press("Escape")
    yield Editor(page)
    page.remove_listener("pageerror", listener)
    assert not errors


def without(*names):
    return {name: weight for name, weight in WEIGHTS.items() if name not in names}


@pytest.mark.sweep(cases=0)
@pytest.mark.parametrize("kind", MIXERS)
def test_each_weight_stays_with_its_input(editor, kind):
    stem = MIXERS[kind]
    editor.mix(kind)
    before = editor.prompt()
    editor.reload()
    assert editor.prompt() == before and editor.shares(stem) == WEIGHTS
    editor.press("Delete", ["shapes"])
    assert editor.shares(stem) == without("shapes") and "weight_2" in editor.idle("mix")
    editor.press("Control+z")
    editor.page.wait_for_function("() => editor.node('shapes')")
    assert editor.shares(stem) == WEIGHTS
    editor.press("Delete", ["starry_night", "pencil", "weave"])
    editor.drag("mix", f"{stem}_5", f"{stem}_1")
    editor.reload()
    assert editor.shares(stem) == without("starry_night", "pencil", "weave")
    assert [name for name in editor.prompt()["mix"] if "weight" in name] == [f"weight_{n}" for n in (1, 2, 3, 4)]


def test_a_mix_is_the_same_inside_a_subgraph_and_out_again(editor):
    editor.mix()
    editor.add("PrimitiveFloat", "share")
    editor.wire("share", "mix", "weight_1")
    editor.press("Delete", ["pencil"])
    before = editor.prompt()
    editor.page.evaluate("() => { window.packed = app.graph.convertToSubgraph(new Set([editor.node('mix')])).node }")
    assert editor.prompt() == before
    editor.page.evaluate("() => app.graph.unpackSubgraph(window.packed)")
    assert editor.prompt() == before


@pytest.mark.sweep(cases=0)
def test_a_mix_with_a_gap_paints_with_the_weights_on_the_screen(server, editor):
    editor.mix()
    editor.painting("mix")
    editor.press("Delete", ["starry_night", "shapes"])
    (made,) = pictures(server, press_run(editor.page, server))
    left = without("starry_night", "shapes")
    content, *styles = (read_image(SAMPLES[name]) for name in ("chelsea", *left))
    assert psnr(read_image(made), core.stylize(content, styles, weights=list(left.values()))) > 45


GROWING = {
    "OTFrechetMean": ("style", range(1, 13)),
    "OTTextureMix": ("texture", range(1, 7)),
    "OTColorGrade": ("reference", range(1, 6)),
    "OTPalette": ("corner", range(1, 5)),
    "OTTexturePalette": ("corner", range(1, 5)),
    "OTSparseCode": ("atom", range(1, 6)),
    "OTPropagate": ("key", range(1, 5)),
    "OTMaterialMap": ("map", range(3, 7)),
    "OTWeights": ("weight", range(1, 6)),
}


def test_every_growing_input_is_listed_here(server):
    assert {name for name, x in server.definitions.items() if name[:2] == "OT" and "AUTOGROW" in str(x)} == {*GROWING}


@pytest.mark.sweep
@pytest.mark.parametrize("kind", GROWING)
def test_a_pasted_graph_is_the_same_graph(server, editor, kind):
    (stem, numbers), inputs = GROWING[kind], server.definitions[kind]["input"]
    sources = {"FLOAT": "PrimitiveFloat", "INT": "PrimitiveInt", "OT_WEIGHTS": "OTWeights", "OT_CODEC,VAE": "OTLoadVGG"}
    wires = {f"{stem}_{number}": "PrimitiveFloat" if stem == "weight" else "OTSample" for number in numbers}
    wires |= {
        name: sources[x[0]]
        for part in ("required", "optional")
        for name, x in inputs.get(part, {}).items()
        if x[0] in sources
    }
    editor.add(kind, "node")
    for name, source in wires.items():
        editor.add(source, f"to {name}")
        editor.wire(f"to {name}", "node", name)
    if kind in MIXERS:
        editor.set("node", {"weight_5": 7})
    before = editor.prompt()
    assert all(before["node"][name] == f"to {name}" for name in wires)
    editor.page.evaluate("() => { editor.select(); app.canvas.copyToClipboard() }")
    editor.press("Delete")
    assert not editor.prompt()
    editor.page.evaluate("() => app.canvas.pasteFromClipboard()")
    assert editor.prompt() == before
    editor.reload()
    assert editor.prompt() == before


@pytest.mark.sweep(cases=0)
def test_controls_that_would_change_nothing_are_greyed_out(editor):
    editor.mix()
    assert editor.idle("mix") == []
    editor.add("OTWeights", "weights")
    editor.wire("weights", "mix", "weights")
    assert editor.idle("mix") == [f"weight_{number}" for number in range(1, 7)]
    editor.press("Delete", ["weights"])
    assert editor.idle("mix") == []

    editor.painting("mix")
    assert editor.idle("paint") == ["target_index"]
    editor.set("paint", {"source_stats": "target_frame", "order": "coarse_to_fine"})
    # "fixed" is the control under the seed.
    assert editor.idle("paint") == ["seed", "fixed", "variation", "keep_tones", "match", "marks"]
    editor.set("paint", {"photographic": True})
    editor.reload()
    assert {"brush_size", "refine", "top_level"} <= {*editor.idle("paint")} and "strength" not in editor.idle("paint")

    editor.add("OTLevelStrengths", "levels")
    editor.wire("levels", "paint", "level_strengths")
    assert editor.idle("levels") == ["level_5"]
    editor.set("paint", {"top_level": 5})
    assert editor.idle("levels") == []

    editor.add("OTTextureMorph", "morph", {"frames": 5, "rule": "exact"})
    assert editor.idle("morph") == ["t", "softness", "edge_width"]
    editor.add("SolidMask", "mask")
    editor.wire("mask", "morph", "mask")
    assert editor.idle("morph") == ["t", "frames", "softness"]


@pytest.fixture(params=[False, True], ids=["drawn on the canvas", "Nodes 2.0"])
def either_look(page, request):
    choose = "on => app.extensionManager.setting.set('Comfy.VueNodes.Enabled', on)"
    page.evaluate(choose, request.param)
    yield
    page.evaluate(choose, False)


@pytest.mark.sweep(cases=0)
@pytest.mark.parametrize("saver", ["OTSaveLUT", "OTSaveStyle"])
def test_a_saver_shows_and_offers_its_file_and_writes_each_once(server, either_look, editor, saver):
    editor.samples("chelsea", "shapes")
    editor.add(saver, "save", {"name": "<b>a & b"})
    if saver == "OTSaveLUT":
        editor.add("OTColorGrade", "source")
        wires = [("chelsea", "source", "content"), ("shapes", "source", "reference_1"), ("source", "save", "grade", 1)]
        folder, suffix = server.base / "output", ".cube"
    else:
        editor.add("OTGaussianStats", "source")
        wires = [("shapes", "source", "source"), ("source", "save", "style")]
        folder, suffix = server.base / "models" / "ot_styles", ".safetensors"
    for wire in wires:
        editor.wire(*wire)
    for old in folder.glob("_b_*"):
        old.unlink()
    editor.page.evaluate("() => { editor.node('save').pos = [700, 500]; app.canvas.centerOnNode(editor.node('save')) }")

    def run_and_download(name):
        press_run(editor.page, server)
        with editor.page.expect_download() as download:
            editor.page.get_by_text(f"Download {name}{suffix}").click()
        assert download.value.path().read_bytes() == (folder / f"{name}{suffix}").read_bytes()
        return sorted(path.stem for path in folder.glob("_b_*"))

    assert run_and_download("_b_a & b") == run_and_download("_b_a & b") == ["_b_a & b"]
    editor.set("shapes", {"name": "pencil"})
    assert run_and_download("_b_a & b_2") == ["_b_a & b", "_b_a & b_2"]
    (folder / f"_b_a & b_2{suffix}").unlink()
    assert run_and_download("_b_a & b_2") == ["_b_a & b", "_b_a & b_2"]


@pytest.mark.sweep(cases=0)
@pytest.mark.parametrize("kind", ["OTCoarseToFine", "OTRegion", "OTTextureMorph"])
def test_an_unpainted_mask_is_named_on_its_node(server, editor, kind):
    editor.add("LoadImage", "own", {"image": "your_key.png"})
    editor.add(kind, "masked")
    for name in {"OTCoarseToFine": ("content", "style"), "OTRegion": ("style",), "OTTextureMorph": ("a", "b")}[kind]:
        editor.wire("own", "masked", name)
    editor.wire("own", "masked", "mask", 1)
    if kind == "OTRegion":
        editor.painting("masked")
    else:
        editor.add("PreviewImage", "preview")
        editor.wire("masked", "preview", "images")
    editor.page.evaluate("() => app.canvas.centerOnNode(editor.node('masked'))")
    note = editor.page.locator(".ot-style-notes").get_by_text("mask is empty")
    # The second run finds the node in the cache.
    for _ in range(2):
        press_run(editor.page, server)
        editor.page.wait_for_timeout(300)
        note.wait_for(timeout=5000)
    editor.add("SolidMask", "white")
    editor.wire("white", "masked", "mask")
    press_run(editor.page, server)
    note.wait_for(state="detached", timeout=5000)


@pytest.mark.sweep(cases=0)
def test_four_level_blueprints_and_a_decode_give_the_painting(server, editor):
    editor.samples("chelsea", "shapes")
    for kind, title in [
        ("OTCanvas", "5"),
        ("OTGaussianStats", "style"),
        ("OTDecode", "0"),
        ("PreviewImage", "preview"),
    ]:
        editor.add(kind, title)
    for level in (4, 3, 2, 1):
        editor.addBlueprint("OT Level", str(level))
        editor.wire(str(level + 1), str(level), "features")
        editor.wire("style", str(level), "style")
    for wire in [
        ("chelsea", "5", "content"),
        ("shapes", "style", "source"),
        ("1", "0", "features"),
        ("0", "preview", "images"),
    ]:
        editor.wire(*wire)
    (made,) = pictures(server, press_run(editor.page, server))
    assert psnr(read_image(made), core.stylize(read_image(SAMPLES["chelsea"]), read_image(SAMPLES["shapes"]))) > 45


def test_errors_use_the_words_on_the_screen(server, editor):
    editor.samples("shapes")
    editor.painting("shapes", photographic=True, bottom_level=2)
    with pytest.raises(GraphError, match="Set bottom_level to 1, or turn photographic off"):
        press_run(editor.page, server)
    editor.set("paint", {"bottom_level": 1})
    editor.add("RepeatImageBatch", "clip", {"amount": 3})
    editor.add("OTSchedule", "schedule")
    for wire in [("chelsea", "clip", "image"), ("clip", "paint", "content"), ("schedule", "paint", "strength")]:
        editor.wire(*wire)
    with pytest.raises(GraphError, match=r"strength has a batch of 16, but content has 3.*Schedule.*its frames"):
        press_run(editor.page, server)
