from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from ot_style import core
from ot_style.core import Region, stylize
from ot_style.core.engine import gaussian_of
from ot_style.core.matching import Atlas, fit_matcher
from tests.pictures import by_hand, exactly, left_half, psnr, sample, style_gap

NO_WRAP = (False, False)


@pytest.fixture
def photo():
    return sample("rocket", 256, 512)


@pytest.fixture
def night():
    return sample("starry_night", 256, 320)


def test_a_field_of_each_cells_own_place_gathers_the_source():
    sources = [torch.randn(1, 2, 3, 9), torch.randn(1, 2, 5, 6)]
    atlas, places = Atlas.of(sources, [x[:, :1] for x in sources]), torch.arange(12 * 11).view(1, 1, 12, 11)
    assert_close(atlas.gather(places[..., 6:11, 1:7], NO_WRAP)[..., 1:-1, 1:-1], sources[1][..., 1:-1, 1:-1])


@pytest.mark.parametrize("share", [0.2, 0.5])
def test_sources_supply_matches_in_proportion_to_their_mass(share):
    x, *sources = torch.randn(3, 1, 4, 40, 40)
    ones = torch.ones(1, 1, 40, 40)
    atlas = Atlas.of(sources, [ones * share, ones * (1 - share)])
    places = fit_matcher(x, ones, atlas, gaussian_of(x), NO_WRAP).field(x, NO_WRAP)
    assert (places < 42 * 42).float().mean() == pytest.approx(share, abs=0.08)
    assert atlas.mass.flatten()[places].all()


@pytest.mark.sweep(cases=0)
def test_motifs_bring_the_painting_nearer_the_style_by_degrees(photo, night):
    plain, some, many = (stylize(photo, night, motifs=amount) for amount in (0, 0.3, 0.8))
    assert style_gap(many, night) < style_gap(some, night) < style_gap(plain, night)
    assert psnr(stylize(photo, night, motifs=0.01), plain) > psnr(some, plain) + 6


@pytest.mark.sweep(cases=0)
def test_low_strengths_and_self_styling_stay_exact(photo, night):
    assert psnr(stylize(photo, night, motifs=1, strength=0.01), photo) > 38
    assert psnr(stylize(photo, photo, motifs=1), photo) > 50


@pytest.mark.sweep(cases=0)
def test_statistics_and_mixes_pass_their_pictures_along(photo, night, shapes):
    mixed = core.mix_references([core.gaussian_stats(night), shapes], [3, 1])
    assert [picture.share for picture in mixed.pictures[0]] == [0.75, 0.25]
    expected = stylize(photo, [night, shapes], weights=[3, 1], motifs=0.6)
    assert torch.equal(stylize(photo, mixed, motifs=0.6), expected)
    assert torch.equal(by_hand(core.canvas(photo), mixed, motifs=0.6), expected)


@pytest.mark.sweep(cases=0)
def test_no_motif_comes_from_outside_the_style_mask(photo, night):
    def painted(hidden):
        # The gap is wider than the encoder sees.
        style = torch.cat([night[:, :, :200], torch.full((1, 256, 112, 3), 0.5), sample(hidden, 256, 200)], 2)
        return stylize(photo, style, style_mask=(torch.arange(512) < 200).float().expand(1, 256, 512), motifs=1)

    with exactly():
        assert psnr(painted("shapes"), painted("grass")) > 45


@pytest.mark.sweep(cases=0)
def test_regions_and_masks_have_their_own_motifs(photo, night, shapes):
    left = left_half(256, 512)
    result = stylize(photo, [Region(night, left), Region(shapes, 1 - left)], motifs=0.7)
    masked = stylize(photo, night, mask=left, motifs=0.7)
    assert psnr(result[:, :, :256], masked[:, :, :256]) > 80 and torch.equal(masked[:, :, 256:], photo[:, :, 256:])
    assert psnr(masked[:, :, :256], stylize(photo, night, mask=left)[:, :, :256]) < 28


@pytest.mark.sweep(cases=0)
@pytest.mark.parametrize("source_stats", ["per_frame", "target_frame"])
def test_frames_in_one_chunk_get_their_own_motifs(photo, night, source_stats):
    clip = torch.cat([photo, photo.flip(2)])
    with exactly(tile=2**30):
        together = stylize(clip, night, motifs=0.5, source_stats=source_stats)
        alone = stylize(clip[1:], night, motifs=0.5, fit_on=clip[:1] if source_stats == "target_frame" else None)
    assert psnr(together[1:], alone) > 40


def test_without_pictures_the_error_says_why(photo, night, tmp_path):
    core.save_style(core.gaussian_stats(night), path := tmp_path / "night.safetensors")
    loaded = core.load_style(path)
    for job in (
        lambda: stylize(photo, loaded, motifs=0.5),
        lambda: stylize(photo, [loaded, loaded], motifs=0.5),
        lambda: core.add_motifs(core.monge_map(core.canvas(photo), loaded)),
    ):
        with pytest.raises(ValueError, match="pictures, which a saved style never holds"):
            job()
    with pytest.raises(ValueError, match="Connect one straight before"):
        core.add_motifs(core.canvas(photo))
    with pytest.raises(ValueError, match="a change of colour cannot take"):
        core.add_motifs(core.monge_map(core.encode(photo, 1), core.gaussian_stats(night)))


@pytest.mark.sweep(cases=0)
def test_motifs_apply_where_they_can(photo, night, shapes):
    graded = stylize(photo, night, photographic=True)
    assert torch.equal(stylize(photo, night, motifs=0.5, photographic=True), graded)
    saved = replace(core.gaussian_stats(shapes), pictures=None)
    weights, halves = [[1, 0.1, 0], [0, 0.9, 1]], [Region(saved, left_half(8, 8)), Region(night, 1 - left_half(8, 8))]
    plain, laid = (stylize(photo, [saved, night], weights=weights, motifs=x, brush_size=4) for x in (0, 1))
    assert psnr(laid[0], plain[0]) > 40 > 25 > psnr(laid[1], plain[1])
    plain, laid = (stylize(photo, halves, motifs=x, brush_size=4) for x in (0, 1))
    assert torch.equal(laid[:, :, :40], plain[:, :, :40]) and psnr(laid[:, :, -40:], plain[:, :, -40:]) < 25
