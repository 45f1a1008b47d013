"""The single nodes write the recipe that `stylize` does."""

import pytest
import torch

from ot_style import core
from ot_style.core import stylize
from tests.pictures import by_hand, distances, left_half, panning, psnr, sample

SIZE, SMALL = (64, 96), {"brush_size": 8}
CONTENTS = {
    "a photograph": lambda: sample("astronaut", *SIZE),
    "a blank frame": lambda: 0.5 + torch.randn(1, *SIZE, 3) / 255,
    "a pan": lambda: panning(6, SIZE),
    "a fade": lambda: panning(6, SIZE) * torch.linspace(1, 0, 6).view(6, 1, 1, 1),
}


@pytest.mark.parametrize("name", CONTENTS)
@pytest.mark.parametrize(
    "settings", [{}, {"strength": 0.6, "mask": left_half(8, 8), "motifs": 0.4}], ids=["plain", "masked"]
)
def test_a_chain_of_levels_gives_the_one_nodes_picture(painting, name, settings):
    content = CONTENTS[name]()
    made = by_hand(core.canvas(content, **SMALL), core.gaussian_stats(painting), **settings)
    assert torch.equal(made, stylize(content, painting, **settings, **SMALL))


def test_a_blank_frame_stays_blank_under_a_chains_shared_fit(painting):
    frames = torch.cat([CONTENTS["a photograph"](), CONTENTS["a blank frame"]()])
    made = by_hand(core.canvas(frames, **SMALL), core.gaussian_stats(painting), source_stats="target_frame")
    assert torch.equal(made, stylize(frames, painting, source_stats="target_frame", **SMALL))
    assert made[1].std((0, 1)).max() < 2 / 255


@pytest.mark.sweep(cases=0)
def test_a_chain_follows_a_schedule_as_the_one_node_does(painting):
    clip, ramp = panning(6, SIZE), torch.linspace(0.5, 1, 6)
    made = by_hand(core.canvas(clip, **SMALL), core.gaussian_stats(painting), ramp, source_stats="uniform")
    assert psnr(made, stylize(clip, painting, strength=ramp, source_stats="uniform", **SMALL)) > 60


@pytest.mark.parametrize("levels", [[4], [4, 2], [4, 3], [3], [2, 1]])
def test_a_shorter_chain_fills_in_the_levels_that_it_lacks(photo, painting, levels):
    chain, style = core.canvas(photo, **SMALL), core.gaussian_stats(painting)
    for level in range(4, levels[-1] - 1, -1):
        chain = core.step_down(core.monge_map(chain, style) if level in levels else chain)
    assert torch.equal(core.decode(chain), stylize(photo, painting, top_level=levels[0], **SMALL))


def test_each_map_of_a_chain_keeps_its_own_mask(photo, painting, shapes):
    left, chain = left_half(128, 128), core.encode(photo, 1)
    for style, mask in ((painting, left), (shapes, 1 - left)):
        chain = core.monge_map(chain, core.gaussian_stats(style), mask=mask)
    for half, style in zip(core.decode(chain).chunk(2, 2), (painting, shapes), strict=True):
        assert (half.mean((0, 1, 2)) - style.mean((0, 1, 2))).abs().max() < 0.02


def test_a_chain_can_be_measured_midway_and_unmoved_is_its_picture(photo, painting):
    style, start = core.gaussian_stats(painting), core.encode(photo, 3)
    before, after = (core.distance(core.gaussian_stats(x), style)[3] for x in (start, core.monge_map(start, style)))
    assert after < 0.05 * before and torch.equal(core.decode(core.step_down(core.canvas(photo))), photo)


def test_two_masked_maps_both_serve_the_levels_below(photo, painting, shapes):
    def halves(marks):
        left, chain = left_half(128, 128), core.canvas(photo, brush_size=4, marks=marks)
        for style, mask in ((painting, left), (shapes, 1 - left)):
            chain = core.monge_map(chain, core.gaussian_stats(style), mask=mask)
        return core.decode(chain).chunk(2, 2)

    for plain, marked, style in zip(halves(0), halves(1), (painting, shapes), strict=True):
        assert (plain.mean((0, 1, 2)) - style.mean((0, 1, 2))).abs().max() < 0.03
        # Below the face, whose skin may leave the palette.
        near, far = (distances(x[:, 64:], style.flatten(0, 2)).mean() for x in (marked, plain))
        assert near < 0.75 * far


def test_a_batch_of_masks_on_any_map_makes_as_many_frames(photo, painting):
    style = core.gaussian_stats(painting)
    chain = core.monge_map(core.encode(photo, 2), style, mask=torch.rand(3, 8, 8))
    assert len(core.decode(core.monge_map(core.step_down(chain), style, 0.5))) == 3


def test_the_clips_of_a_latent_pair_with_origins_and_strengths():
    latent, style = (
        {"samples": torch.randn(2, 4, 3, 8, 8)},
        core.gaussian_stats({"samples": 2 + torch.randn(1, 4, 9, 9)}),
    )
    chain = core.monge_map(core.encode(latent, 1), style, [0.5, 1], origin=core.gaussian_stats(latent))
    assert core.decode(chain)["samples"].mean((1, 2, 3, 4)).tolist() == pytest.approx([1, 2], abs=0.15)


def test_a_regions_content_weight_is_of_that_region(photo, painting):
    region = core.Region(painting, left_half(128, 128))
    assert psnr(stylize(photo, [region], content_weight=1e4, brush_size=4), photo) > 38
