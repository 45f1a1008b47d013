import pytest
import torch

from ot_style import core
from ot_style.core import interpolate
from ot_style.core.codecs.bundled import BundledCodec
from ot_style.core.matching.solver import PatchSolver
from ot_style.core.transport.rules import RULES
from tests.pictures import likeness, psnr, sample, seam, sharpness, shrunk, style_gap

BOTH = (True, True)


@pytest.mark.sweep
@pytest.mark.parametrize("rule", RULES)
def test_every_rule_goes_from_exactly_a_to_exactly_b(a, b, rule):
    start, middle, end = interpolate(a, b, [0, 0.5, 1], rule=rule).split(1)
    assert torch.equal(start, a) and torch.equal(end, b)
    assert (middle.mean((0, 1, 2)) - (a + b).mean((0, 1, 2)) / 2).abs().max() < 0.02
    assert torch.equal(middle, interpolate(a, b, rule=rule))


@pytest.mark.sweep
@pytest.mark.parametrize("rule", ["soft", "exact", "gaussian", "nearest", "positional"])
def test_a_texture_mixed_with_itself_stays_itself(a, rule):
    assert psnr(interpolate(a, a, [0.3, 0.7, 0.9], rule=rule), a) > 40
    assert psnr(interpolate(a, a, 1, rule=rule, path="a_layout"), a) > 40


@pytest.mark.sweep
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("level", [1, 3, 5])
def test_any_sizes_levels_and_flat_textures(rule, level):
    odd, other, flat = sample("grass", 37, 50), sample("brick", 64, 23), torch.full((1, 32, 32, 3), 0.5)
    for path, shape in (("handover", odd.shape), ("a_layout", odd.shape), ("b_layout", other.shape)):
        assert interpolate(odd, other, 0.7, rule=rule, level=level, path=path).shape == shape
    assert interpolate(odd[:, :1, :1], other, rule=rule, level=level).isfinite().all()
    assert interpolate(flat, other, [0.5, 0.7], rule=rule, level=level).isfinite().all()
    assert (interpolate(flat, flat * 0.5, rule=rule, level=level) - 0.375).abs().max() < 2 / 255


@pytest.mark.sweep(cases=0)
@pytest.mark.parametrize("names", [("gravel", "brick"), ("cobbles", "grass"), ("weave", "gravel")], ids="-".join)
def test_the_path_is_sharp_with_no_pop_and_no_double_exposure(names):
    a, b, ts = sample(names[0], 192), sample(names[1], 192), torch.linspace(0, 1, 33).tolist()
    frames = interpolate(a, b, ts)
    steps = frames.diff(dim=0).abs().mean((1, 2, 3))
    assert steps.max() < 3 * steps.median()
    for t, frame in zip(ts, frames.split(1), strict=True):
        assert sharpness(frame) > 0.85 * ((1 - t) * sharpness(a) + t * sharpness(b))
        assert min(abs(likeness(frame, a)), abs(likeness(frame, b))) < 0.25


def test_the_midpoint_is_a_new_layout_in_either_order(a, b):
    middle = interpolate(a, b)
    assert torch.equal(middle, interpolate(b, a)) and max(likeness(middle, a), likeness(middle, b)) < 0.5
    assert torch.equal(interpolate(a, b, 0.25), interpolate(b, a, 0.75))


def test_the_positional_rule_leaves_aligned_pictures_in_place(a, b):
    assert likeness(interpolate(a, b, 0.375, rule="positional"), a.lerp(b, 0.375)) > 0.9


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_a_picture_file_gets_one_layout_in_any_precision(a, b, dtype):
    a = (a * 255).round() / 255
    odd = a.to(dtype).transpose(1, 2).contiguous().transpose(1, 2)
    before, result = odd.clone(), interpolate(odd, b)
    assert psnr(result, interpolate(a, b)) > 45 and result.dtype == dtype and torch.equal(odd, before)


@pytest.mark.parametrize("size", [(64, 256), (256, 64), (200, 300)])
def test_a_texture_of_another_shape_is_never_stretched(a, size):
    centres = torch.rand(size[0] * size[1] // 400, 2) * torch.tensor(size)
    points = torch.cartesian_prod(torch.arange(size[0]), torch.arange(size[1])).float()
    dots = (5.5 - torch.cdist(points, centres).amin(1)).clamp(0, 1).view(1, *size, 1)
    made = interpolate(a, dots, 1)
    down, across = (float(made.diff(dim=axis).abs().mean()) for axis in (1, 2))
    assert made.shape == a.shape and down == pytest.approx(across, rel=0.12)
    assert down == pytest.approx(float(dots.diff(dim=1).abs().mean()), rel=0.25)


def test_appearance_moves_both_ways_on_a_kept_layout(a, b):
    onto_a, onto_b = interpolate(a, b, 1, path="a_layout"), interpolate(a, b, 0, path="b_layout")
    assert style_gap(onto_a, b) < style_gap(onto_a, a) and likeness(onto_a, a) > likeness(onto_a, b) + 0.1
    assert style_gap(onto_b, a) < style_gap(onto_b, b) and likeness(onto_b, b) > likeness(onto_b, a) + 0.1


@pytest.mark.sweep(cases=0)
def test_blending_runs_no_encoder_and_solves_no_field(a, b, monkeypatch):
    matching = core.match_textons([core.encode(a), core.encode(b)])
    expected = interpolate(a, b, 0.8)
    monkeypatch.delattr(BundledCodec, "up")
    monkeypatch.delattr(PatchSolver, "improved")
    assert core.blend(matching, torch.rand(2, 8, 8)).shape == (2, 128, 128, 3)
    assert torch.equal(core.blend(matching, 0.8), expected)
    (report,) = matching.reports
    assert report.converged and 0 < report.alignment < 1 and 0 < report.variance_kept < 1


@pytest.mark.sweep
@pytest.mark.parametrize("side", [128, 100, 75])
@pytest.mark.parametrize(("wrap", "axes"), [("both", (1, 2)), ("x", (2,)), ("y", (1,))])
def test_tileable_inputs_give_a_tileable_result(side, wrap, axes):
    a, b = sample("cobbles", side, wrap=BOTH), sample("weave", 90, wrap=BOTH).roll((3, 3), (1, 2))
    for frame in interpolate(a, b, [0.4, 0.75], wrap=wrap).split(1):
        assert max(seam(frame, axis) for axis in axes) < 1.1


def test_wrapping_treats_the_edge_like_any_other_place(a, b):
    settings = {"rule": "gaussian", "wrap": "both", "path": "a_layout"}
    assert psnr(interpolate(a.roll(64, 2), b, **settings), interpolate(a, b, **settings).roll(64, 2)) > 38


@pytest.mark.sweep(cases=0)
def test_a_palette_has_true_corners_and_its_cells_are_mixtures(a, b):
    corners = [a, b, sample("grass", 128), sample("brick", 128)]
    palette = core.texture_palette(corners, 3)
    assert torch.equal(palette.images[[0, 2, 6, 8]], torch.cat(corners))
    assert torch.equal(palette.images[4:5], core.mix_textures(corners[::-1]))


def test_a_mixture_glides_with_its_weights(a, b):
    frames = core.mix_textures([a, b, sample("grass", 128)], [1, 0.6, torch.linspace(0, 2, 81)])
    # A jump would not shrink with the step.
    fine, coarse = (x.diff(dim=0).abs().mean((1, 2, 3)).max() for x in (frames, frames[::4]))
    assert fine < 0.4 * coarse


def test_the_papers_mixtures_keep_the_first_layout(a, b):
    corners = [a, b, sample("grass", 96), sample("brick", 80)]
    palette = core.texture_palette(corners, 3, path="a_layout")
    assert torch.equal(palette.images[:1], a)
    assert torch.equal(palette.images[4:5], core.mix_textures(corners, path="a_layout"))
    for cell, corner in zip((2, 6, 8), corners[1:], strict=True):
        assert min(corners, key=lambda x: style_gap(palette.images[[cell]], x)) is corner


def test_sparse_coding_finds_what_a_texture_is_made_of(a, b):
    atoms = [sample("grass", 128), a.roll(32, 1), b]
    assert core.sparse_code(a, atoms)[1] > 0.9
    weights = core.sparse_code(core.mix_textures([a, b], [2, 1], path="a_layout"), atoms)
    assert sum(weights) == pytest.approx(1) and weights[1] > weights[2] > weights[0] >= 0


def test_sparse_coding_rebuilds_on_the_own_layout_and_says_how_well(a):
    gravel, grass = sample("gravel", 128), sample("grass", 128)
    poor, good = core.sparse_code(gravel, [a, grass]), core.sparse_code(gravel, [gravel.roll(40, 1), grass])
    own, other = (likeness(shrunk(poor.rebuilt, 4), shrunk(x, 4)) for x in (gravel, a))
    assert own > 0.3 and abs(other) < 0.1
    assert "poor" in poor.verdict and "good" in good.verdict and good.error < poor.error / 2


def test_refining_a_midpoint_brings_it_nearer_to_both(a, b):
    plain, refined = (interpolate(a, b, refine=steps, wrap="both") for steps in (0, 15))
    assert sum(style_gap(refined, x) ** 2 for x in (a, b)) < 0.95 * sum(style_gap(plain, x) ** 2 for x in (a, b))


def test_refining_serves_textures(a, b):
    settings = {"t": 1, "path": "a_layout", "wrap": "both"}
    refined = interpolate(a, b, refine=15, **settings)
    assert style_gap(refined, b) < 0.9 * style_gap(interpolate(a, b, **settings), b) and seam(refined, 1) < 1.1


@pytest.mark.sweep(cases=0)
def test_batches_pair_with_t(a, b):
    assert torch.equal(interpolate(torch.cat([a, b]), b, [0.2, 0])[1:], b)
    with pytest.raises(ValueError, match="t has a batch of 3, but the matching has 2"):
        interpolate(torch.cat([a, b]), b, [0.1, 0.2, 0.3])
