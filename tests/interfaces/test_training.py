import sys

import pytest
import torch
import torchvision
from safetensors.torch import load_file

from ot_style import core
from ot_style.core.codecs.bundled import BRUSHES, WEIGHTS, bundled
from ot_style.samples import SAMPLES
from tests.pictures import style_gap
from training import brush_tasks, task, teacher, train


@pytest.fixture
def trained(tmp_path, monkeypatch):
    """Training on the samples, with a teacher of random weights."""
    vgg = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["D"])
    monkeypatch.setattr(teacher, "vgg_features", lambda: vgg)
    monkeypatch.setattr(teacher, "_weights", lambda name: torchvision.models.get_model(name.split(".")[0]).state_dict())
    monkeypatch.setattr(task, "CALIBRATION_BATCHES", 4)
    monkeypatch.setattr(brush_tasks, "TONE_CROPS", 20)
    for folder in ("photos", "paintings", "textures"):
        (tmp_path / folder).symlink_to(SAMPLES["coffee"].parent)

    def run(name, *more):
        sizes = ["--batch", "2", "--content-side", "96", "--style-side", "96"]
        monkeypatch.setattr(sys, "argv", ["train", name, str(tmp_path), str(tmp_path / "run"), *sizes, *more])
        train.main()
        return tmp_path / "run" / "codec.safetensors"

    return run


@pytest.mark.sweep(cases=0)
def test_training_resumes_from_its_checkpoint(trained, capsys):
    first = load_file(trained("warm-up", "--steps", "2"))
    again = load_file(trained("warm-up", "--steps", "2"))
    further = load_file(trained("warm-up", "--steps", "3"))
    assert [line.split(" after")[0] for line in capsys.readouterr().out.splitlines()] == ["step 2", "step 3"]
    assert all(torch.equal(first[name], again[name]) for name in first)
    assert not torch.equal(first["encoder.0.0.weight"], further["encoder.0.0.weight"])


@pytest.mark.sweep(cases=0)
def test_a_frozen_encoder_keeps_saved_styles_valid(trained):
    path = trained("stylize", "--steps", "2", "--rate", "0.05", "--start", str(WEIGHTS), "--freeze-encoder")
    assert core.BundledCodec(path).id == bundled().id
    assert not torch.equal(load_file(path)["decoder.0.1.weight"], load_file(WEIGHTS)["decoder.0.1.weight"])


@pytest.mark.sweep(cases=0)
@pytest.mark.parametrize(("name", "parts"), [("paint", {"shaper", "decoder"}), ("enlarge", {"detail"})])
def test_a_brush_task_trains_its_own_networks_and_the_run_paints(trained, photo, painting, name, parts):
    path = trained(name, "--steps", "2", "--rate", "0.05", "--start", str(BRUSHES))
    before, after = load_file(BRUSHES), load_file(path.with_name(BRUSHES.name))
    assert {key.split(".")[0] for key in before if not torch.equal(before[key], after[key])} == parts
    codec = core.BundledCodec(path)
    assert codec.id == bundled().id and codec.brushes
    assert style_gap(core.stylize(photo, painting, codec=codec), painting) < style_gap(photo, painting)


@pytest.mark.sweep(cases=0)
def test_new_brushes_start_as_the_codec_and_read_lightness(trained, photo):
    brushes = core.BundledCodec(trained("paint", "--steps", "1", "--rate", "0")).brushes
    features = core.encode(photo)
    assert not brushes.strokes(
        features.map, features.map, torch.ones(1, 1, 320), torch.ones(1, 16 * 16, 1), (False, False)
    ).any()
    assert torch.equal(*(codec.down(features.map, 4, (False, False)) for codec in (brushes, bundled())))
    read = features.map[0].flatten(1).T.double() @ brushes.tone_axis(4)
    assert torch.stack([read, torch.nn.functional.avg_pool2d(photo.mean(3), 8).flatten()]).corrcoef()[0, 1] > 0.95
