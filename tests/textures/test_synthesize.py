import math

import pytest
import torch

from ot_style import core
from ot_style.core import synthesize
from tests.pictures import likeness, psnr, sample, seam, sharpness, shrunk, style_gap


def drawn(pattern, period, degrees, side=192):
    """A grey pattern with a little grain, drawn large and shrunk so that its edges are smooth."""
    y, x = torch.meshgrid(*[torch.arange(side * 4) / 4 / period] * 2, indexing="ij")
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    u, v = cos * x + sin * y, cos * y - sin * x
    marks = {
        "stripes": u % 1 < 0.4,
        "checks": (u % 1 < 0.5) ^ (v % 1 < 0.5),
        "bricks": (2 * v % 1 < 0.2) | ((u + (2 * v).floor() / 2) % 1 < 0.1),
    }[pattern]
    return shrunk(marks[None, ..., None] * 0.6 + 0.2, 4) + 0.02 * torch.randn(1, side, side, 1)


def strongest_wave(image, near=None):
    """Its frequency (y, x) and amplitude. `near` tells it from other waves that are as strong."""
    grey, side = image[0, ..., 0] - image.mean(), 2048
    window = torch.hann_window(grey.shape[0])[:, None] * torch.hann_window(grey.shape[1])
    spectrum = torch.fft.fft2(grey * window, (side, side)).abs().flatten() / window.sum()
    waves = torch.cartesian_prod(*[torch.fft.fftfreq(side)] * 2)
    best = (spectrum if near is None else spectrum * ((waves - near).norm(dim=1) < 0.3 * near.norm())).argmax()
    return waves[best], float(spectrum[best])


def unevenly_lit(image):
    y, x = torch.meshgrid(*(torch.linspace(-1, 1, side) for side in image.shape[1:3]), indexing="ij")
    return (image * (1.1 + 0.3 * x - 0.35 * (x * x + y * y))[..., None]).clamp(0, 1)


def blotches(image):
    return float(shrunk(image.mean(3, keepdim=True), 32).std() / image.mean())


@pytest.mark.sweep(cases=0)
@pytest.mark.parametrize("size", [(256, 256), (203, 311), (96, 400)])
def test_a_grown_tile_is_the_same_material_with_no_seam_and_no_copy(size):
    gravel = sample("gravel", 128)
    tile = synthesize(gravel, size)
    assert tile.shape == (1, *size, 3) and max(seam(tile, 1), seam(tile, 2)) < 1.1
    assert sharpness(tile) == pytest.approx(sharpness(gravel), rel=0.05)
    assert style_gap(tile, gravel) < 0.3 * style_gap(sample("grass", 128), gravel)
    assert abs(likeness(tile, tile.roll(128, 2))) < 0.35
    assert torch.equal(tile, synthesize(gravel, size)) and likeness(tile, synthesize(gravel, size, seed=1)) < 0.35


@pytest.mark.sweep(cases=0)
@pytest.mark.parametrize(
    ("pattern", "period", "degrees"),
    [
        ("stripes", 23, 0),
        ("stripes", 17.3, 90),
        ("stripes", 13, 31),
        ("checks", 30, 0),
        ("checks", 21.5, 45),
        ("bricks", 37, 0),
        ("bricks", 29, 90),
    ],
)
@pytest.mark.parametrize("wrap", ["both", "none"])
def test_regular_patterns_keep_their_period_and_angle(pattern, period, degrees, wrap):
    source = drawn(pattern, period, degrees)
    tile = synthesize(source, (400, 448), wrap=wrap)
    wave, amplitude = strongest_wave(source)
    # Rolled, a tile has its edges in the middle, where a break would weaken the wave.
    made, strength = strongest_wave(tile.roll((200, 224), (1, 2)) if wrap == "both" else tile, wave)
    assert float(made.norm() / wave.norm()) == pytest.approx(1, abs=0.05)
    assert torch.cosine_similarity(made.double(), wave.double(), 0) > math.cos(math.radians(1))
    assert strength > 0.95 * amplitude


def test_a_photograph_is_made_tileable_around_its_own_middle():
    grass = sample("grass", 256)[:, :160, :192]
    tile = synthesize(grass)
    assert (
        max(seam(tile, 1), seam(tile, 2)) < 1.1 and likeness(tile[:, 48:112, 56:136], grass[:, 48:112, 56:136]) > 0.98
    )


@pytest.mark.parametrize("size", [None, (320, 320)])
def test_uneven_light_leaves_no_blotches(size):
    gravel = sample("gravel", 192)
    lit = unevenly_lit(gravel)
    assert blotches(lit) > 5 * blotches(gravel) and blotches(synthesize(lit, size)) < 1.3 * blotches(gravel)


def test_unevenly_lit_photographs_morph_into_a_tile():
    a, b = unevenly_lit(sample("gravel", 128)), unevenly_lit(sample("grass", 128)).flip(2)
    frames = core.interpolate(a, b, [0, 0.1, 0.5, 1], wrap="both")
    assert torch.equal(frames[:1], a) and torch.equal(frames[3:], b)
    assert all(seam(frame, axis) < 1.1 for frame in frames[1:3].split(1) for axis in (1, 2))


def holed(image, junk):
    hole = torch.zeros(1, *image.shape[1:3])
    hole[:, 60:120, 100:165] = 1
    return image.where(hole[..., None] == 0, junk), hole


@pytest.mark.sweep(cases=0)
def test_a_hole_is_filled_in_its_own_light_from_nothing_that_it_hides():
    whole = unevenly_lit(sample("gravel", 192))
    (black, hole), (white, _) = holed(whole, 0), holed(whole, 1)
    filled = synthesize(black, mask=hole)
    assert torch.equal(filled, synthesize(white, mask=hole)) and torch.equal(filled[hole == 0], whole[hole == 0])
    made, lost = (x[:, 60:120, 100:165] for x in (filled, whole))
    assert sharpness(made) == pytest.approx(sharpness(lost), rel=0.15) and abs(made.mean() - lost.mean()) < 0.03
    assert torch.equal(synthesize(black, (250, 250), mask=hole), synthesize(white, (250, 250), mask=hole))
    assert torch.equal(synthesize(whole, mask=torch.zeros(1, 64, 64)), whole)


@pytest.mark.parametrize("pattern", ["stripes", "checks", "bricks"])
def test_a_pattern_goes_straight_through_a_hole(pattern):
    whole = drawn(pattern, 27, 10)
    broken, hole = holed(whole, 0)
    assert psnr(synthesize(broken, mask=hole)[hole == 1], whole[hole == 1]) > 25


@pytest.mark.sweep(cases=0)
def test_mixes_batches_latents_and_cut_outs_grow(a, b):
    mix = synthesize([a, b], (160, 200), weights=[3, 1])
    assert (mix.mean((1, 2)) - a.lerp(b, 0.25).mean((1, 2))).abs().max() < 0.02 and seam(mix, 2) < 1.1
    assert torch.equal(synthesize(torch.cat([a, b]), (96, 160))[1:], synthesize(b, (96, 160)))
    latent = synthesize({"samples": torch.randn(1, 4, 32, 32) * 3}, (48, 64))["samples"]
    assert latent.shape == (1, 4, 48, 64) and latent.std() == pytest.approx(3, rel=0.1)
    net = synthesize(torch.cat([a, (a.mean(3, keepdim=True) * 4).clamp(0, 1)], 3), (160, 160))
    assert likeness(net[..., 3:], (net[..., :3].mean(3, keepdim=True) * 4).clamp(0, 1)) > 0.9


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (17, 17)])
@pytest.mark.parametrize("size", [None, (1, 1), (40, 70)])
def test_tiny_and_flat_textures(shape, size):
    assert synthesize(torch.rand(1, *shape, 3), size).isfinite().all()
    assert (synthesize(torch.full((1, *shape, 3), 0.4), size) - 0.4).abs().max() < 1e-3


def test_bad_requests_name_their_cause(a, b):
    for call, cause in [
        (lambda: synthesize(a, (64, -1)), "width must be a whole number"),
        (lambda: synthesize(a, 512), "size must be a height and a width"),
        (lambda: synthesize(a, (20_000, 20_000)), "above the limit"),
        (lambda: synthesize(a, (1, 10**8)), "100000000 x 1, above the limit of 2,097,152 for a side"),
        (lambda: core.interpolate(a, b, size=(10**8, 1)), "for a side"),
        (lambda: core.match_textons([a, b], size=(40, 3 * 10**6)), "for a side"),
        (lambda: synthesize(a, mask=torch.ones(1, 8, 8)), "covers the whole texture"),
        (lambda: synthesize([a, b], mask=torch.ones(1, 8, 8)), "a hole in one texture"),
        (lambda: core.interpolate(a, b, size=(64, 64), path="a_layout"), "choose handover"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
