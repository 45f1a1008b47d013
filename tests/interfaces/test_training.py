import sys

import pytest
import torch
import torchvision
from safetensors.torch import load_file

from ot_style import core
from ot_style.core.codecs.bundled import WEIGHTS, bundled
from ot_style.samples import SAMPLES
from training import teacher, train


@pytest.fixture
def trained(tmp_path, monkeypatch):
    """Training on the samples, with a teacher of random weights."""
    vgg = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["D"])
    monkeypatch.setattr(teacher, "vgg_features", lambda: vgg)
    monkeypatch.setattr(teacher, "_weights", lambda name: torchvision.models.resnet18().state_dict())
    monkeypatch.setattr(train, "CALIBRATION_BATCHES", 4)
    for folder in ("photos", "paintings", "textures"):
        (tmp_path / folder).symlink_to(SAMPLES["coffee"].parent)

    def run(task, *more):
        sizes = ["--batch", "2", "--content-side", "96", "--style-side", "96"]
        monkeypatch.setattr(sys, "argv", ["train", task, str(tmp_path), str(tmp_path / "run"), *sizes, *more])
        train.main()
        return tmp_path / "run" / "codec.safetensors"

    return run


def test_training_resumes_from_its_checkpoint(trained, capsys):
    first = load_file(trained("warm-up", "--steps", "2"))
    again = load_file(trained("warm-up", "--steps", "2"))
    further = load_file(trained("warm-up", "--steps", "3"))
    assert [line.split(" after")[0] for line in capsys.readouterr().out.splitlines()] == ["step 2", "step 3"]
    assert all(torch.equal(first[name], again[name]) for name in first)
    assert not torch.equal(first["encoder.0.0.weight"], further["encoder.0.0.weight"])


def test_a_frozen_encoder_keeps_saved_styles_valid(trained):
    path = trained("stylize", "--steps", "2", "--rate", "0.05", "--start", str(WEIGHTS), "--freeze-encoder")
    assert core.BundledCodec(path).id == bundled().id
    assert not torch.equal(load_file(path)["decoder.0.1.weight"], load_file(WEIGHTS)["decoder.0.1.weight"])
