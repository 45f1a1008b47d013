import pytest
import torch
from torch.overrides import TorchFunctionMode

from ot_style import core
from ot_style.core import stylize
from ot_style.core.engine import STYLE_PARTS
from tests.pictures import exactly, psnr

JOBS = [stylize, core.interpolate, lambda a, b: stylize(a, b, photographic=True)]

pytestmark = pytest.mark.usefixtures("small_canvas")


@pytest.mark.parametrize("job", [JOBS[0], lambda a, b: core.interpolate(a, b, path="a_layout"), JOBS[2]])
def test_odd_tensors_give_the_float32_result_and_stay_unchanged(photo, painting, job):
    overshooting = photo.clone()
    overshooting[0, 0, 0], overshooting[0, 5, 5] = -0.1, 1.14
    strided = photo.permute(0, 3, 2, 1).contiguous().permute(0, 3, 2, 1)
    for odd, least in [
        (photo.half(), 35),
        (photo.bfloat16(), 30),
        (photo.double(), 99),
        (overshooting, 28),
        (strided, 99),
    ]:
        before, style = odd.clone(), painting.clone()
        result = job(odd, style)
        assert psnr(result, job(photo, painting)) > least
        assert result.dtype == odd.dtype and 0 <= result.min() <= result.max() <= 1
        assert torch.equal(odd, before) and torch.equal(style, painting)


@pytest.mark.parametrize("poison", [torch.nan, torch.inf])
def test_non_finite_values_name_their_input(photo, painting, poison):
    bad = photo.clone()
    bad[0, 3, 3, 0] = poison
    for name, job in {
        "content": lambda: stylize(bad, painting),
        "style 2": lambda: stylize(photo, [painting, bad]),
        "mask": lambda: stylize(photo, painting, mask=bad[..., 0]),
        "texture B": lambda: core.interpolate(photo, bad),
        "source": lambda: core.encode({"samples": bad.movedim(3, 1)}),
    }.items():
        with pytest.raises(ValueError, match=f"^{name} contains NaN"):
            job()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [0, 0]}, "all zero"),
        ({"weights": [1, -1]}, "weight must be 0 or more"),
        ({"weights": [1]}, "2 styles but 1 weights"),
        ({"weights": [1], "content_weight": 1}, "2 styles but 1 weights"),
        ({"strength": 1.5}, "strength must be from 0 to 1"),
        ({"strength": float("nan")}, "strength must be"),
        ({"metric": "euclid"}, "Choose one of: bures"),
        ({"seed": -1}, "seed must be a whole number"),
        ({"variation": 2}, "variation must be from 0 to 1"),
        ({"motifs": -0.1}, "motifs must be from 0 to 1"),
        ({"keep_tones": 1.1}, "keep_tones must be from 0 to 1"),
        ({"top_level": 6}, "top_level must be a whole number from 1 to 5"),
        ({"top_level": 2.5}, "top_level must be a whole number"),
        ({"refine": 1.5}, "refine must be a whole number"),
        ({"color_map": "curves"}, "Choose one of: smooth, affine"),
        ({"top_level": 2, "bottom_level": 3}, "bottom_level is 3, above top_level, which is 2"),
        ({"photographic": True, "bottom_level": 2}, "photographic changes level 1 alone, but bottom_level is 2"),
        ({"source_stats": "target_frame", "target_index": 4}, "numbered 0 to 0"),
        ({"fit_mask": torch.zeros(1, 8, 8)}, "fit_mask is empty"),
    ],
)
def test_bad_settings_name_the_cause(photo, painting, options, message):
    with pytest.raises(ValueError, match=message):
        stylize(photo, [painting, painting], **options)


def test_bad_pictures_name_the_cause(photo, painting):
    for content, message in [
        (photo.movedim(3, 1), "height, width"),
        (photo[0], "height, width"),
        (photo * 255, "Divide 8-bit"),
        (photo[:0], "empty"),
        (torch.zeros(1).expand(1, 20_000, 20_000, 3), "limit of 134 megapixels"),
        (torch.zeros(1).expand(1, 1, 10**8, 3), "limit of 2,097,152 for a side"),
        ({"samples": torch.zeros(1, 4, 8, 8)}, "reads latents.*Encode it"),
    ]:
        with pytest.raises(ValueError, match=message):
            stylize(content, painting)
    with pytest.raises(ValueError, match="content is a latent"):
        core.style_palette({"samples": torch.zeros(1, 4, 8, 8)}, [painting, photo])
    with pytest.raises(ValueError, match="no styles"):
        stylize(photo, [])
    with pytest.raises(ValueError, match="up to level 3, but level 4"):
        stylize(photo, core.gaussian_stats(core.encode(painting, 3)))


def test_equal_channel_counts_do_not_make_codecs_alike(photo, painting):
    lab = core.gaussian_stats(core.encode(painting, codec=core.COLOR_SPACES["lab"]))
    with pytest.raises(ValueError, match="codec lab, but the content uses rgb"):
        core.monge_map(core.encode(photo, codec=core.COLOR_SPACES["rgb"]), lab)
    with pytest.raises(ValueError, match="codec lab, but the content uses bundled-"):
        stylize(photo, lab, photographic=True)


def test_float64_is_used_only_for_small_solves_on_the_cpu(painting):
    """So a device without float64 never meets it."""

    class Watch(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            if isinstance(result, torch.Tensor) and result.dtype == torch.float64:
                sizes.append(result.numel())
            return result

    sizes = []
    with Watch():
        stylize(torch.rand(1, 512, 512, 3), painting, strength=0.5, mask=torch.rand(1, 512, 512))
    assert 0 < max(sizes) <= 2 * STYLE_PARTS * 161 * 160
    assert all(g.cov.is_cpu for g in core.gaussian_stats(painting).gaussians.values())


def test_half_precision_is_close_to_float32(photo, painting):
    with exactly():
        expected = stylize(photo, painting)
    with exactly(dtype=torch.bfloat16):
        assert psnr(stylize(photo, painting), expected) > 33
