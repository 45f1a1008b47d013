"""Graphs through a real ComfyUI server."""

import time

import pytest
import requests
import torch

from ot_style import core
from ot_style.core.image_files import read_image, write_image
from tests.comfy.server import GraphError, running
from tests.pictures import left_half, likeness, panning, psnr, sample


def test_the_shortest_graph(server, photo, painting):
    write_image(server.base / "input" / "photo.png", photo)
    write_image(server.base / "input" / "painting.png", painting)
    g = server.graph()
    content, style = g.LoadImage(image="photo.png"), g.LoadImage(image="painting.png")
    saving = g.SaveImage(images=g.OTCoarseToFine(content=content, style=style))
    g.run()
    (saved,) = g.history["outputs"][saving.number]["images"]
    expected = core.stylize(*(read_image(server.base / "input" / f"{name}.png") for name in ("photo", "painting")))
    assert psnr(read_image(server.base / "output" / saved["filename"]), expected) > 45
    g.OTCoarseToFine(content=content, style=style)
    with pytest.raises(GraphError, match="Load Image inverts alpha"):
        g.run(g.OTCoarseToFine(content=content, style=style, style_mask=style[1]))
    assert (server.base / "models" / "ot_dinov2" / "model.safetensors").is_file()


@pytest.mark.sweep(cases=0)
@pytest.mark.parametrize("strength", [1.0, 0.5])
def test_the_hand_wired_graph_gives_the_same_picture(server, painting, shapes, strength):
    image = torch.cat([sample("astronaut", 99, 125), torch.rand(1, 99, 125, 1)], 3)
    g = server.graph()
    styles = [g.OTGaussianStats(source=x) for x in (painting, shapes)]
    mixed = g.OTFrechetMean(styles={"style_1": styles[0], "style_3": styles[1]}, weight_3=0.5)
    features = g.OTCanvas(content=image)
    for stop in ("next_level", "next_level", "next_level", "picture"):
        decoded = g.OTDecode(features=g.OTMongeMap(features=features, style=mixed, strength=strength), stop_at=stop)
        features = decoded[2]
    by_hand, at_once = g.run(decoded, g.OTCoarseToFine(content=image, style=mixed, strength=strength))
    assert torch.equal(by_hand, at_once)
    assert psnr(at_once, core.stylize(image, [painting, shapes], weights=[2, 1], strength=strength)) > 45


@pytest.mark.sweep(cases=0)
def test_settings_reach_the_core(server, photo, painting, shapes):
    g, mask = server.graph(), left_half(128, 128)
    regions = g.OTRegion(style=shapes, mask=1 - mask, strength=0.5, regions=g.OTRegion(style=painting, mask=mask))
    five = {f"style_{number}": painting * (1 - number / 10) for number in range(1, 6)}
    weights = g.OTWeights(weights={f"weight_{n}": g.PrimitiveFloat(value=float(n)) for n in range(1, 6)})
    palette = g.OTPalette(content=photo, corners={"corner_1": painting, "corner_2": shapes}, steps=3)
    brush = {"seed": 7, "variation": 0.9, "keep_tones": 0.8, "motifs": 0.4}
    pairs = [
        (
            g.OTCoarseToFine(content=photo, style=regions),
            core.stylize(photo, [core.Region(painting, mask), core.Region(shapes, 1 - mask, 0.5)]),
        ),
        (g.OTCoarseToFine(content=photo, style=painting, **brush), core.stylize(photo, painting, **brush)),
        (g.OTCoarseToFine(content=photo, style=painting, refine=6), core.stylize(photo, painting, refine=6)),
        (
            g.OTCoarseToFine(content=photo, style=painting, strength=g.OTSchedule(frames=3)),
            core.stylize(photo, painting, strength=[0, 0.5, 1]),
        ),
        (
            g.OTCoarseToFine(content=photo, style=painting, level_strengths=g.OTLevelStrengths(level_1=0.2)),
            core.stylize(photo, painting, level_strengths=[0.2]),
        ),
        (
            g.OTCoarseToFine(content=photo, style=g.OTFrechetMean(styles=five, weights=weights)),
            core.stylize(photo, list(five.values()), weights=[1, 2, 3, 4, 5]),
        ),
        (g.OTPaletteCell(palette=palette[2], cell=1), core.stylize(photo, [painting, shapes])),
        (
            g.OTColorGrade(content=photo, references={"reference_1": painting}, space="lab"),
            core.stylize(photo, painting, codec=core.COLOR_SPACES["lab"]),
        ),
        (g.OTDriftRepair(drifted=photo * 0.8, original=photo, inpaint_mask=mask), photo),
        (
            g.OTTextureMorph(a=photo, b=shapes, frames=3, rule="exact"),
            core.interpolate(photo, shapes, [0, 0.5, 1], rule="exact"),
        ),
        (
            g.OTTextureMix(textures={"texture_1": photo, "texture_2": shapes}, weight_2=3),
            core.mix_textures([photo, shapes], [1, 3]),
        ),
    ]
    for index, result in enumerate(g.run(*(node for node, _ in pairs))):
        assert psnr(result, pairs[index][1]) > 35, index


@pytest.mark.sweep(cases=0)
def test_maps_follow_a_grown_tile_and_a_mix_of_three(server, photo, painting, shapes):
    g, textures = server.graph(), [photo, painting, shapes]
    tile = g.OTSynthesize(texture=photo, width=160, height=96, seed=2)
    mix = g.OTTextureMix(textures={f"texture_{i + 1}": x for i, x in enumerate(textures)})
    of_tile = g.OTMaterialMap(matching=tile[2], a=1 - photo)
    of_mix = g.OTMaterialMap(matching=mix[2], a=photo, b=painting, maps={"map_3": shapes})
    made, inverse, mixed, carried = g.run(tile, of_tile[1], mix, of_mix[1])
    assert psnr(made, core.synthesize(photo, (96, 160), seed=2)) > 45
    assert likeness(inverse, made) < -0.9 and likeness(carried, mixed) > 0.9


@pytest.mark.sweep(cases=0)
def test_changing_t_reruns_only_the_blend(server, photo, shapes):
    g = server.graph()
    matching = g.OTTextonMatch(a=g.OTEncode(source=photo), b=g.OTEncode(source=shapes))
    blend = g.OTTextonBlend(matching=matching)
    _, report = g.run(blend, matching[1])
    g.nodes[blend.number]["inputs"]["t"] = 0.8
    assert psnr(g.run(blend), core.interpolate(photo, shapes, 0.8)) > 45
    cached = dict(g.history["status"]["messages"])["execution_cached"]["nodes"]
    assert set(g.nodes) - set(cached) == {blend.number} and "converged" in report


@pytest.mark.sweep(cases=0)
def test_saved_styles_stay_in_their_folder_and_load_again(server, photo, painting, shapes):
    names = []
    for picture in (painting, shapes):
        g = server.graph()
        names.append(g.run(g.OTSaveStyle(style=g.OTGaussianStats(source=picture), name="../house")))
    assert sorted(path.name for path in (server.base / "models" / "ot_styles").glob("_house*")) == names
    g = server.graph()
    loaded = g.OTLoadStyle(file=names[0])
    result, distance = g.run(
        g.OTCoarseToFine(content=photo, style=loaded), g.OTStyleDistance(a=loaded, b=g.OTGaussianStats(source=painting))
    )
    assert psnr(result, core.stylize(photo, painting)) > 45 and distance < 1e-3
    with pytest.raises(GraphError, match="a saved style never holds"):
        g.run(g.OTCoarseToFine(content=photo, style=loaded, motifs=0.5))


def test_the_vgg_loader_says_what_to_put_where(server, photo):
    g = server.graph()
    with pytest.raises(GraphError, match=r"Put vgg_normalised_convN_1 .* in .*models.ot_vgg"):
        g.run(g.OTCoarseToFine(content=photo, style=photo, codec=g.OTLoadVGG()))


def test_the_host_can_weigh_our_values_and_unload_our_weights(server, photo, shapes):
    g = server.graph()
    features = g.OTEncode(source=photo)
    matching = g.OTTextonMatch(a=features, b=g.OTEncode(source=shapes), path="a_layout")
    *sizes, networks = g.run(g.ProbeMemory(value=features), held := g.ProbeMemory(value=matching), held[1])
    assert photo.nbytes == sizes[0] < sizes[1] / 2 and networks > 0
    server.post("/free", {"unload_models": True})
    # The host acts on that between two prompts.
    for _ in range(2):
        g = server.graph()
        networks = g.run(g.ProbeMemory(value=photo)[1])
    assert networks == 0


@pytest.mark.sweep(cases=0)
@pytest.mark.parametrize("is_default", [False, True])
def test_styles_are_saved_and_listed_as_the_hosts_models_are(tmp_path, painting, is_default):
    (config := tmp_path / "paths.yaml").write_text(f"more:\n  is_default: {is_default}\n  ot_styles: extra\n")
    for folder in ("extra", "shared"):
        (tmp_path / folder).mkdir()
    (tmp_path / "extra" / "linked").symlink_to(tmp_path / "shared")
    core.save_style(core.gaussian_stats(painting), tmp_path / "shared" / "theirs.safetensors")
    with running(tmp_path, "--extra-model-paths-config", config) as host:
        g = host.graph()
        g.run(g.OTSaveStyle(style=g.OTLoadStyle(file="linked/theirs.safetensors"), name="mine"))
        asked = (
            requests.get(f"{host.url}/ot_style/style", {"filename": x}) for x in ("mine.safetensors", "../paths.yaml")
        )
        assert [answer.status_code for answer in asked] == [200, 404]
    assert list(tmp_path.rglob("mine*")) == [
        tmp_path / ("extra" if is_default else "models/ot_styles") / "mine.safetensors"
    ]


def test_a_growing_input_with_nothing_connected_says_so(server, photo):
    for add, message in [
        (lambda g: g.OTFrechetMean(), "no styles"),
        (lambda g: g.OTColorGrade(content=photo), "no (styles|references)"),
        (lambda g: g.OTTextureMix(), "no textures"),
        (lambda g: g.OTTextureMix(textures={"texture_2": photo}), "one texture"),
        (lambda g: g.OTSparseCode(texture=photo), "no atoms"),
        (lambda g: g.OTPalette(content=photo), "2, 3 or 4 corners"),
        (lambda g: g.OTPropagate(frames=photo), "no key frames"),
    ]:
        g = server.graph()
        with pytest.raises(GraphError, match=message):
            g.run(add(g))


@pytest.mark.sweep(cases=0)
def test_cancel_stops_a_long_job_and_the_next_is_right(server, photo, painting):
    g = server.graph()
    g.PreviewImage(images=g.OTCoarseToFine(content=sample("coffee", 512), style=painting, refine=2000))
    prompt = server.queue(g.nodes)
    time.sleep(2)
    server.post("/interrupt", {})
    with pytest.raises(GraphError, match="interrupted"):
        server.wait(prompt, patience=30)
    g = server.graph()
    assert psnr(g.run(g.OTCoarseToFine(content=photo, style=painting)), core.stylize(photo, painting)) > 45


@pytest.mark.sweep(cases=0)
def test_parts_of_a_clip_on_two_servers_match_the_whole(server, tmp_path, painting):
    clip = panning(22, (64, 96))

    def rendered(host, frames, **settings):
        g = host.graph()
        return g.run(g.OTCoarseToFine(content=frames, style=painting, brush_size=8, **settings))

    whole = rendered(server, clip, source_stats="target_frame", target_index=2)
    with running(tmp_path) as other:
        at_a_key, anywhere = (
            [rendered(server, clip[: cut + 1], fit_on=clip[2:3]), rendered(other, clip[cut:], fit_on=clip[2:3])]
            for cut in (16, 9)
        )
    assert torch.equal(torch.cat([at_a_key[0][:-1], at_a_key[1]]), whole)
    assert torch.equal(anywhere[0][-1], anywhere[1][0])
    assert torch.equal(torch.stack([anywhere[0][0], anywhere[1][-1]]), whole[[0, -1]])


def test_key_frames_by_number_and_a_lut_of_a_clip(server, painting):
    clip, g = panning(6, (96, 128)), server.graph()
    keys = {"key_1": 1 - clip[[4, 1]]}
    grade = g.OTColorGrade(content=clip, references={"reference_1": painting})
    typed, spread, file = g.run(
        g.OTPropagate(frames=clip, keys=keys, at_frames=" 4,1\n"),
        g.OTPropagate(frames=clip, keys={"key_1": 1 - clip[[0, 5]]}),
        g.OTSaveLUT(grade=grade[1], name="clip"),
    )
    assert torch.equal(typed[[4, 1]], keys["key_1"]) and min(psnr(x, 1 - clip) for x in (typed, spread)) > 35
    assert (server.base / "output" / file).exists()
    with pytest.raises(GraphError, match="Give each key a frame of its own"):
        g.run(g.OTPropagate(frames=clip, keys=keys, at_frames="3"))
