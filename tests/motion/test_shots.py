import io

import pytest
import torch
from PIL import Image

from ot_style import core
from ot_style.core import stylize
from ot_style.core.media import MaskedPicture, Picture, blurred
from ot_style.core.motion import SharedFit
from ot_style.core.motion.shots import PAIRS_AT_ONCE, find_shots
from tests.pictures import by_hand, exactly, panning, psnr, sample, tensor_of

SIZE = (96, 128)
SMALL = {"brush_size": 4}


def lengths(*parts):
    return [len(shot.frames) for shot in find_shots(Picture.of(torch.cat(parts), "frames"))]


@pytest.fixture
def first():
    return panning(4, SIZE)


@pytest.fixture
def second():
    return panning(3, SIZE, 5, "astronaut")


def test_cuts_are_found_and_motion_grain_and_fades_are_not_cuts(first, second):
    assert lengths(first, second, first[:1]) == [4, 3, 1]
    assert lengths(panning(5, SIZE, 14), first.flip(2)) == [5, 4]
    assert lengths(first + torch.randn_like(first) * 0.04) == [4]
    out, back = (
        first * torch.tensor([1, 0.6, 0.3, 0]).view(4, 1, 1, 1),
        second * torch.tensor([0, 0.4, 1]).view(3, 1, 1, 1),
    )
    assert lengths(out) == [4] and lengths(back) == [3] and lengths(out, back) == [5, 2]


@pytest.mark.parametrize("cut", [PAIRS_AT_ONCE - 1, PAIRS_AT_ONCE, PAIRS_AT_ONCE + 1, 2 * PAIRS_AT_ONCE])
def test_a_cut_is_found_wherever_it_falls_in_a_long_clip(cut):
    rest = 2 * PAIRS_AT_ONCE + 1 - cut
    assert lengths(panning(cut, SIZE, 1), panning(rest, SIZE, 1, "astronaut")) == [cut, rest]


def test_faint_grain_on_large_frames_is_footage():
    clip = sample("rocket", 720, 1280) + torch.randn(3, 720, 1280, 3) * 0.7 / 255
    assert [shot.carries_paint for shot in find_shots(Picture.of(clip, "frames"))] == [True]


def test_a_strip_of_one_row_has_shots():
    assert sum(lengths(torch.rand(2, 1, 2048, 3))) == 2


def test_unrelated_pictures_and_variations_on_one_are_alone():
    pictures = [sample(name, 256) for name in ("astronaut", "coffee", "gravel", "grass", "chelsea")]
    assert lengths(*pictures, torch.full_like(pictures[0], 0.5)) == [1] * 6
    # A sampler's variations share their composition, and none of their detail.
    broad = blurred(pictures[4].movedim(3, 1), (False, False)).movedim(1, 3)
    assert lengths(*(broad + (x - x.mean()) * 0.3 for x in (pictures[2], pictures[2].flip(1), pictures[3]))) == [1] * 3


@pytest.mark.sweep(cases=0)
@pytest.mark.parametrize("settings", [SMALL, {"codec": core.COLOR_SPACES["lab"]}], ids=["painting", "grade"])
def test_each_shot_is_as_if_alone(first, second, painting, settings):
    parts = [first, sample("rocket", *SIZE), sample("gravel", *SIZE), second]
    with exactly():
        apart = torch.cat([stylize(part, painting, **settings) for part in parts])
        assert psnr(stylize(torch.cat(parts), painting, **settings), apart) > 60


@pytest.mark.sweep(cases=0)
def test_the_single_steps_find_shots_too(first, second, painting):
    clip = torch.cat([first, sample("rocket", *SIZE), second])
    with exactly():
        made = by_hand(core.canvas(clip, **SMALL), core.gaussian_stats(painting), motifs=0.3)
        assert psnr(made, stylize(clip, painting, motifs=0.3, **SMALL)) > 60


def retouched(photo):
    """A faint spot, a warmer tone, a softened patch, and a new object."""
    versions = photo.repeat(5, 1, 1, 1)
    versions[1, 30:50, 40:60] += 0.03
    versions[2] **= torch.tensor([0.9, 1, 1.1])
    versions[3, 20:70, 30:90] = blurred(photo.movedim(3, 1), (False, False))[0].movedim(0, 2)[20:70, 30:90]
    versions[4, 60:80, 10:40] = 0.9
    return versions.clamp(0, 1)


@pytest.mark.sweep(cases=0)
@pytest.mark.parametrize("chosen", [[0, 1], [0, 1, 0], [0, 3, 4], [0, 1, 2, 3, 4]])
def test_retouched_versions_are_each_as_if_alone(painting, chosen):
    versions = retouched(sample("astronaut", *SIZE))[chosen]
    assert torch.equal(
        stylize(versions, painting, **SMALL), stylize(versions, painting, source_stats="per_frame", **SMALL)
    )


def softened(photo, share):
    return photo.lerp(blurred(photo.movedim(3, 1), (False, False)).movedim(1, 3), share)


def as_jpeg(frame):
    file = io.BytesIO()
    Image.fromarray((frame * 255).round().byte().numpy()).save(file, "JPEG", quality=92)
    return tensor_of(Image.open(file))


REGRADED = {
    "exposures": lambda x: [x * exposure for exposure in (0.5, 0.7, 1, 1.4)],
    "sharpened": lambda x: [x, softened(x, -0.4)],
    "smoothed": lambda x: [x, softened(x, 0.2), softened(x, 0.4)],
    "grades": lambda x: [x, x.mean(3, keepdim=True).expand_as(x), 1.3 * x - 0.15],
}


@pytest.mark.parametrize("is_jpeg", [False, True])
@pytest.mark.parametrize("name", REGRADED)
def test_regraded_versions_share_no_fit(name, is_jpeg):
    versions = torch.cat(REGRADED[name](sample("astronaut", 256))).clamp(0, 1)
    versions = torch.cat([*map(as_jpeg, versions)]) if is_jpeg else versions
    assert not any(shot.shares_fit for shot in find_shots(Picture.of(versions, "frames")))


@pytest.mark.parametrize(
    ("dimming", "is_fade"), [([1, 1, 1, 0.5, 1, 1, 1, 1], False), (torch.linspace(1, 0.5, 8), True)]
)
def test_one_dark_version_among_many_is_no_fade(dimming, is_fade):
    frames = sample("astronaut", *SIZE) * torch.as_tensor(dimming).view(8, 1, 1, 1)
    for index, frame in enumerate(frames):
        frame[10 * index : 10 * index + 8, 20:28] += 0.1
    assert [shot.carries_paint for shot in find_shots(Picture.of(frames, "frames"))] == [is_fade]


@pytest.mark.sweep(cases=0)
@pytest.mark.parametrize(("count", "grain"), [(5, 1 / 255), (20, 0)])
def test_in_doubt_frames_share_a_fit_and_no_paint(painting, count, grain):
    versions = retouched(sample("astronaut", *SIZE)).repeat(count // 5, 1, 1, 1)
    versions += grain * torch.randn_like(versions)
    made = stylize(versions, painting, brush_size=8)
    (shot,) = find_shots(Picture.of(versions, "frames"))
    fitted_on = SharedFit("uniform", lays_strokes=True, shot=shot).frames(MaskedPicture(Picture.of(versions, "frames")))
    assert (
        psnr(made, stylize(versions, painting, brush_size=8, fit_on=versions[fitted_on], source_stats="per_frame")) > 60
    )


@pytest.mark.parametrize(("count", "grain", "speed"), [(3, 1 / 255, 0), (12, 0, 0), (12, 2 / 255, 15), (3, 0, 2)])
def test_a_locked_off_shot_is_filmed(count, grain, speed):
    clip = sample("coffee", *SIZE) + grain * torch.randn(count, *SIZE, 3)
    for index in range(count):
        left = speed * index % 100
        clip[index, 40:70, left : left + 24] = sample("astronaut", 30, 24)
    assert [shot.carries_paint for shot in find_shots(Picture.of(clip, "frames"))] == [True]


@pytest.mark.parametrize("settings", [SMALL, {"photographic": True}], ids=["painting", "grade"])
def test_a_fade_stays_a_fade(painting, settings):
    fade = sample("coffee", *SIZE) * torch.linspace(1, 0, 5).view(5, 1, 1, 1)
    shades = stylize(fade, painting, **settings).mean(3)
    means = shades.mean((1, 2))
    assert (means.diff() < -0.02).all() and means[-1] < shades[0].quantile(0.1)


def test_a_mask_may_miss_a_whole_shot(first, second, painting):
    masks = torch.cat([torch.zeros(4, 8, 8), torch.ones(3, 8, 8)])
    result = stylize(torch.cat([first, second]), painting, mask=masks, **SMALL)
    assert torch.equal(result[:4], first) and psnr(result[4:], stylize(second, painting, **SMALL)) > 35


@pytest.mark.parametrize("bars", [(0, 0, 0, 0, 22, 22), (0, 0, 30, 30)], ids=["letterbox", "pillarbox"])
@pytest.mark.parametrize("settings", [SMALL, {"photographic": True}], ids=["painting", "grade"])
def test_black_bars_stay_and_are_not_measured(first, painting, bars, settings):
    inside = torch.nn.functional.pad(torch.ones_like(first), bars) > 0
    boxed = torch.nn.functional.pad(first, bars).where(inside, torch.rand(inside.shape) * 0.03)
    result = stylize(boxed, painting, **settings)
    assert torch.equal(result[~inside], boxed[~inside])
    assert psnr(result[inside], stylize(first, painting, **settings).flatten()) > 45


def test_a_dark_sky_is_no_bar(painting):
    night = sample("coffee", *SIZE)
    night[:, :30] = 0
    assert stylize(night, painting, **SMALL)[:, :30].mean() > 0.02
