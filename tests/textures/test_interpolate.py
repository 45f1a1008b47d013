import pytest
import torch

from ot_style import core
from ot_style.core import interpolate
from ot_style.core.codecs.bundled import BundledCodec
from ot_style.core.transport.rules import RULES
from tests.pictures import likeness, psnr, sample, seam, sharpness, style_gap

BOTH = (True, True)


@pytest.fixture
def a():
    return sample("cobbles", 128, wrap=BOTH)


@pytest.fixture
def b():
    return sample("weave", 128, wrap=BOTH)


@pytest.mark.parametrize("rule", RULES)
def test_every_rule_goes_from_exactly_a_to_exactly_b(a, b, rule):
    start, middle, end = interpolate(a, b, [0, 0.5, 1], rule=rule).split(1)
    assert torch.equal(start, a) and torch.equal(end, b)
    assert (middle.mean((0, 1, 2)) - (a + b).mean((0, 1, 2)) / 2).abs().max() < 0.02
    assert torch.equal(middle, interpolate(a, b, rule=rule))


@pytest.mark.parametrize("rule", ["soft", "exact", "gaussian", "nearest", "positional"])
def test_a_texture_mixed_with_itself_stays_itself(a, rule):
    assert psnr(interpolate(a, a, [0.3, 0.7, 0.9], rule=rule), a) > 40
    assert psnr(interpolate(a, a, 1, rule=rule, path="a_layout"), a) > 40


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("level", [1, 3, 5])
def test_any_sizes_levels_and_flat_textures(rule, level):
    odd, other, flat = sample("grass", 37, 50), sample("brick", 64, 23), torch.full((1, 32, 32, 3), 0.5)
    for path, shape in (("handover", odd.shape), ("a_layout", odd.shape), ("b_layout", other.shape)):
        assert interpolate(odd, other, 0.7, rule=rule, level=level, path=path).shape == shape
    assert interpolate(odd[:, :1, :1], other, rule=rule, level=level).isfinite().all()
    assert interpolate(flat, other, [0.3, 0.7], rule=rule, level=level).isfinite().all()
    assert (interpolate(flat, flat * 0.5, rule=rule, level=level) - 0.375).abs().max() < 2 / 255


def test_the_path_is_sharp_with_no_pop_and_no_double_exposure():
    ghosts = []
    for names in (("gravel", "brick"), ("cobbles", "grass"), ("weave", "gravel")):
        a, b = (sample(name, 192) for name in names)
        frames = interpolate(a, b, torch.linspace(0, 1, 33).tolist())
        steps = frames.diff(dim=0).abs().mean((1, 2, 3))
        assert steps.max() < 3 * steps.median()
        assert sharpness(frames[16:17]) > 0.85 * (sharpness(a) + sharpness(b)) / 2
        ghosts.append([min(likeness(frame, a), likeness(frame, b)) for frame in frames])
    # Averaged over the pairs at each t, as in the benchmark.
    assert torch.tensor(ghosts).mean(0).max() < 0.25


def test_appearance_moves_both_ways_on_a_kept_layout(a, b):
    onto_a, onto_b = interpolate(a, b, 1, path="a_layout"), interpolate(a, b, 0, path="b_layout")
    assert style_gap(onto_a, b) < style_gap(onto_a, a) and likeness(onto_a, a) > likeness(onto_a, b) + 0.1
    assert style_gap(onto_b, a) < style_gap(onto_b, b) and likeness(onto_b, b) > likeness(onto_b, a) + 0.1


def test_a_mask_paints_t(a, b):
    t = ((torch.arange(128) - 16) / 96).clamp(0, 1).expand(1, 128, 128)
    result = interpolate(a, b, t)
    assert torch.equal(result[:, :, :17], a[:, :, :17]) and torch.equal(result[:, :, 112:], b[:, :, 112:])
    assert psnr(result[:, :, 17:20], a[:, :, 17:20]) > 25
    assert psnr(interpolate(a, b, torch.full((1, 9, 9), 0.75)), interpolate(a, b, 0.75)) > 35


def test_blending_runs_no_encoder(a, b, monkeypatch):
    matching = core.match_textons([core.encode(a), core.encode(b)])
    expected = interpolate(a, b, 0.8)
    monkeypatch.delattr(BundledCodec, "up")
    assert torch.equal(core.blend(matching, 0.8), expected)
    (report,) = matching.reports
    assert report.converged and 0 < report.alignment < 1 and 0 < report.variance_kept < 1


@pytest.mark.parametrize("side", [128, 100, 75])
@pytest.mark.parametrize(("wrap", "axes"), [("both", (1, 2)), ("x", (2,)), ("y", (1,))])
def test_tileable_inputs_give_a_tileable_result(side, wrap, axes):
    a, b = sample("cobbles", side, wrap=BOTH), sample("weave", 90, wrap=BOTH).roll((3, 3), (1, 2))
    for frame in interpolate(a, b, [0.4, 0.75], wrap=wrap).split(1):
        assert max(seam(frame, axis) for axis in axes) < 1.1


def test_wrapping_treats_the_edge_like_any_other_place(a, b):
    settings = {"rule": "gaussian", "wrap": "both", "path": "a_layout"}
    assert psnr(interpolate(a.roll(64, 2), b, **settings), interpolate(a, b, **settings).roll(64, 2)) > 38


def test_other_maps_follow_the_colour_maps_matching(a, b):
    matching = core.match_textons([a, b])
    color = core.blend(matching, 0.7)
    greys = [x.mean(3, keepdim=True) for x in (a, b)]
    rough = core.blend(core.carry_map(matching, greys), 0.7)
    assert rough.std(3).max() < 1e-6
    assert likeness(rough, color) > max(0.6, likeness(interpolate(*greys, 0.7, seed=1), color) + 0.15)
    normals = [sample(name, 200, wrap=BOTH) for name in ("cobbles_normal", "weave_normal")]
    vectors = core.blend(core.carry_map(matching, normals, "normal"), [0.2, 0.7]) * 2 - 1
    assert vectors.shape == (2, 128, 128, 3) and (vectors.norm(dim=3) - 1).abs().max() < 1e-4


def test_mixtures_and_their_palette(a, b):
    corners = [a, b, sample("grass", 96), sample("brick", 80)]
    palette = core.texture_palette(corners, 3)
    assert torch.equal(palette.images[:1], a)
    assert torch.equal(palette.images[4:5], core.mix_textures(corners))
    for cell, corner in zip((2, 6, 8), corners[1:], strict=True):
        assert min(corners, key=lambda x: style_gap(palette.images[[cell]], x)) is corner


def test_sparse_coding_finds_what_a_texture_is_made_of(a, b):
    atoms = [sample("grass", 128), a.roll(32, 1), b]
    assert core.sparse_code(a, atoms)[1] > 0.9
    weights = core.sparse_code(core.mix_textures([a, b], [2, 1]), atoms)
    assert sum(weights) == pytest.approx(1) and weights[1] > weights[2] > weights[0] >= 0


def test_refining_serves_textures(a, b):
    settings = {"t": 1, "path": "a_layout", "wrap": "both"}
    refined = interpolate(a, b, refine=15, **settings)
    assert style_gap(refined, b) < 0.9 * style_gap(interpolate(a, b, **settings), b) and seam(refined, 1) < 1.1


def test_batches_pair_with_t(a, b):
    assert torch.equal(interpolate(torch.cat([a, b]), b, [0.2, 0])[1:], b)
    with pytest.raises(ValueError, match="t has a batch of 3, but the matching has 2"):
        interpolate(torch.cat([a, b]), b, [0.1, 0.2, 0.3])
