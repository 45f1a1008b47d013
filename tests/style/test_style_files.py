import os
import pickle
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from ot_style import core
from ot_style.core.codecs.bundled import WEIGHTS, bundled
from ot_style.core.files.writing import path_for
from tests.pictures import psnr, sample

VERSION_1 = Path(__file__).parents[1] / "released" / "style_v1.safetensors"


def test_a_mood_board_survives_the_round_trip_and_holds_no_picture(tmp_path, shapes):
    photo, board = sample("coffee", 600, 900), [sample("starry_night", 900, 1200), shapes]
    core.save_style(core.mix_references(board, [2, 1]), path := tmp_path / "house.safetensors")
    assert torch.equal(core.stylize(photo, core.load_style(path)), core.stylize(photo, board, weights=[2, 1]))
    levels = [f"level{level}" for level in range(1, 6)] + ["scale1.level2", "scale2.level2"]
    gaussians, stored = {f"{level}.{part}" for level in levels for part in ("mean", "cov")}, load_file(path)
    small = {name for name in gaussians if not name.startswith("scale")}
    parts = {f"parts{n}.{x}" for n, own in enumerate((gaussians, small), 1) for x in (*own, "cues", "masses", "weight")}
    fields = "weight mean cov gamut extremes fills shares flatness outlined coarseness lines highlights textons1"
    marks = {f"marks{n}.{x}" for n in (1, 2) for x in fields.split()} | {"marks1.textons2"}
    assert set(stored) == {"colors"} | gaussians | parts | marks and stored["colors"].shape == (1, 4, 3, 16)
    # A part is its mean cues and its moments. Nothing in it grows with the picture.
    assert stored["parts1.cues"].shape == (1, 24, 389) and stored["parts1.level4.cov"].shape == (24, 160 * 161 // 2)
    assert stored["marks1.textons2"].shape == (768, 3, 16, 16)


@pytest.mark.parametrize("side", [128, 800])
def test_a_version_1_file_still_paints_as_its_pictures_gaussians_do(side):
    """Fails if the encoder changes, which would orphan every saved style."""
    photo, now = sample("astronaut", side), core.gaussian_stats(sample("starry_night", 256, 320))
    from_file = core.stylize(photo, core.load_style(VERSION_1), top_level=5)
    assert psnr(from_file, core.stylize(photo, core.Style(now.codec, now.gaussians), top_level=5)) > 28


@pytest.mark.parametrize("version", [1, 2])
def test_a_released_file_opens_whole(version, tmp_path):
    """`tests/golden` holds what each painted in its release."""
    stored = load_file(path := VERSION_1.with_name(f"style_v{version}.safetensors"))
    core.save_style(core.load_style(path), again := tmp_path / "again.safetensors")
    assert load_file(again).keys() == stored.keys() and core.load_style(path).codec == bundled().id
    assert all(torch.equal(x, stored[name].double()) for name, x in load_file(again).items())


def test_a_version_2_file_still_paints_as_its_picture_does():
    photo, style = sample("coffee", 600, 900), core.load_style(VERSION_1.with_name("style_v2.safetensors"))
    assert len(style.scales) == 1 and style.colors is not None
    assert (
        psnr(core.stylize(photo, style), core.stylize(photo, sample("starry_night", 444, 560), match=0, marks=0)) > 28
    )


@pytest.mark.sweep(cases=0)
def test_a_version_1_file_mixes_with_a_picture_and_is_saved_again(tmp_path):
    photo, large = sample("coffee", 600, 900), sample("shapes", 800)
    mixed = core.mix_references([core.load_style(VERSION_1), large], [1, 99])
    core.save_style(mixed, path := tmp_path / "mixed.safetensors")
    assert psnr(core.stylize(photo, core.load_style(path)), core.stylize(photo, large)) > 28


@pytest.mark.sweep(cases=2)
@pytest.mark.parametrize(
    "name",
    [
        *("marks1.textons1", "parts1.level3.cov", "colors", "scale1.level2.cov", "parts1.cues", "parts1.masses"),
        *("parts1.level3.mean", "marks1.gamut", "marks1.fills", "marks1.cov"),
    ],
)
def test_damaged_scales_colours_parts_and_marks_are_refused(tmp_path, name):
    style = core.gaussian_stats(sample("shapes", 600))
    core.save_style(style, whole := tmp_path / "whole.safetensors")
    tensors, metadata = load_file(whole), {"format": "ot-style", "version": "3", "codec": style.codec}
    save_file(tensors | {name: tensors[name][:, 1:].clone()}, path := tmp_path / "cut.safetensors", metadata)
    with pytest.raises(ValueError, match=r"cut\.safetensors is damaged"):
        core.load_style(path)


@pytest.mark.parametrize(("name", "factor"), [("masses", 0), ("masses", 2), ("weight", 0), ("weight", 3)])
def test_parts_that_do_not_add_up_are_refused(tmp_path, painting, name, factor):
    core.save_style(core.gaussian_stats(painting), whole := tmp_path / "whole.safetensors")
    tensors, metadata = load_file(whole), {"format": "ot-style", "version": "3", "codec": bundled().id}
    tensors[f"parts1.{name}"] *= factor
    save_file(tensors, path := tmp_path / "odd.safetensors", metadata)
    with pytest.raises(ValueError, match=r"odd\.safetensors is damaged: its parts do not add up"):
        core.load_style(path)


@pytest.mark.parametrize(("name", "value"), [("weight", 1.5), ("coarseness", 1e6), ("shares", -1), ("flatness", 2)])
def test_marks_that_are_out_of_range_are_refused(tmp_path, painting, name, value):
    core.save_style(core.gaussian_stats(painting), whole := tmp_path / "whole.safetensors")
    tensors, metadata = load_file(whole), {"format": "ot-style", "version": "3", "codec": bundled().id}
    tensors[f"marks1.{name}"].fill_(value)
    save_file(tensors, path := tmp_path / "odd.safetensors", metadata)
    with pytest.raises(ValueError, match=r"odd\.safetensors is damaged: its marks"):
        core.load_style(path)


@pytest.mark.sweep(cases=0)
def test_a_board_of_three_large_pictures_stays_under_20_mb():
    board = [sample(name, 1500, 2400) for name in ("starry_night", "coffee", "gravel")]
    assert len(core.style_bytes(core.mix_references(board))) < 20 * 10**6


def test_the_codec_id_follows_the_encoder_alone(tmp_path):
    for part, keeps_id in (("decoder", True), ("encoder", False)):
        weights = {name: x * 1.1 if name.startswith(part) else x for name, x in load_file(WEIGHTS).items()}
        save_file(weights, path := tmp_path / f"{part}.safetensors")
        assert (core.BundledCodec(path).id == bundled().id) == keeps_id


@pytest.mark.parametrize("load", [core.load_style, core.BundledCodec])
def test_damaged_and_foreign_files_name_the_file_and_run_nothing(tmp_path, load):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "cut.safetensors").write_bytes(VERSION_1.read_bytes()[:5000])
    (tmp_path / "pickle.safetensors").write_bytes(pickle.dumps(Trap()))
    torch.save(Trap(), tmp_path / "trap.pth")
    save_file({"lora": torch.ones(2)}, tmp_path / "foreign.safetensors")
    for path in [*tmp_path.iterdir(), tmp_path / "missing.safetensors"]:
        with pytest.raises(ValueError, match=rf"{path.name}.*(Save Style|Reinstall)"):
            load(path)
    assert not (tmp_path / "ran").exists()


def test_a_newer_format_asks_for_an_update(tmp_path):
    save_file(
        load_file(VERSION_1), path := tmp_path / "new.safetensors", {"format": "ot-style", "version": "4", "codec": "x"}
    )
    with pytest.raises(ValueError, match=r"new\.safetensors has format version 4.*Update"):
        core.load_style(path)


@pytest.mark.parametrize("name", ["../x", "/etc/x", "..\\x", "..", "", "a\0b", "CON", "é" * 500, "%date% {x}"])
def test_any_name_stays_in_its_folder(tmp_path, name):
    first = path_for(tmp_path, name, ".cube", b"one")
    first.write_bytes(b"one")
    second = path_for(tmp_path, name, ".cube", b"two")
    assert path_for(tmp_path, name, ".cube", b"one") == first
    assert first.resolve().parent == second.resolve().parent == tmp_path and first != second


def test_nothing_is_overwritten_or_half_written(tmp_path, monkeypatch):
    style, taken = core.load_style(VERSION_1), tmp_path / "taken.safetensors"
    taken.write_text("mine")
    with pytest.raises(FileExistsError, match="already exists"):
        core.save_style(style, taken)

    def full_disk(path, data):
        path.write_text("half")
        raise OSError("No space left")

    monkeypatch.setattr(Path, "write_bytes", full_disk)
    with pytest.raises(OSError, match="No space"):
        core.save_style(style, tmp_path / "new.safetensors")
    assert list(tmp_path.iterdir()) == [taken] and taken.read_text() == "mine"


def test_equal_styles_give_equal_files():
    assert len({core.style_bytes(core.load_style(VERSION_1)) for _ in range(12)}) == 1
