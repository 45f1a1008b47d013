import pytest
import torch

from ot_style import core
from ot_style.core import Region, stylize
from tests.pictures import exactly, left_half, psnr

pytestmark = pytest.mark.usefixtures("small_canvas")


def disc(image, hidden):
    radius = (torch.cartesian_prod(*[torch.arange(128.0)] * 2) - 64).norm(dim=1).view(1, 128, 128, 1)
    alpha = ((50 - radius) / 10).clamp(0, 1)
    return torch.cat([image.where(alpha > 0, hidden), alpha], 3)


@pytest.mark.parametrize("job", [stylize, lambda a, b: core.interpolate(a, b, 0.4)])
def test_alpha_is_kept_and_hidden_pixels_change_nothing(photo, shapes, job):
    clean, junk = disc(photo, 0.0), disc(photo, torch.rand_like(photo))
    a, b = job(clean, shapes), job(junk, shapes)
    visible = clean[..., 3] > 0
    assert torch.equal(a[..., 3], clean[..., 3])
    assert torch.equal(a[visible], b[visible]) and psnr(a[visible], clean[visible]) < 25
    assert torch.equal(stylize(shapes, clean), stylize(shapes, junk))


def test_pixels_outside_a_mask_are_unchanged(photo, painting):
    tiny = torch.zeros(1, 128, 128)
    tiny[:, 60:63, 60:63] = 1
    for mask, outside in [(tiny, tiny == 0), (left_half(40, 30), torch.arange(128).expand(1, 128, 128) > 66)]:
        for result in (
            stylize(photo, painting, mask=mask),
            stylize(photo, painting, mask=mask, refine=2, keep_colors=True),
            core.decode(core.monge_map(core.encode(photo), core.gaussian_stats(painting), mask=mask)),
        ):
            assert result.isfinite().all() and torch.equal(result[outside], photo[outside])
            assert not torch.equal(result, photo)
    assert torch.equal(stylize(photo, painting, mask=torch.zeros(1, 64, 64)), photo)


def test_a_mask_selects_what_is_measured(photo, painting, shapes):
    mask = left_half(128, 128)
    # Matched parts would come in the content's proportions, and not with the style's own mean.
    inside = stylize(photo, painting, mask=mask, match=0)[:, :, :64]
    assert (inside.mean((0, 1, 2)) - painting.mean((0, 1, 2))).abs().max() < 0.02
    beside = torch.cat([painting[:, :, :128], shapes[:, :128, :128]], 2)
    result = stylize(photo, beside, style_mask=left_half(128, 256), match=0)
    assert (result.mean((0, 1, 2)) - painting[:, :, :128].mean((0, 1, 2))).abs().max() < 0.02


def test_a_soft_mask_does_not_compound(photo, painting):
    with exactly():
        half = stylize(photo, painting, mask=torch.full((1, 128, 128), 0.5))
        assert psnr(half, (photo + stylize(photo, painting)) / 2) > 55


def test_regions_have_their_own_styles_and_share_overlaps(photo, painting, shapes):
    left, middle = torch.zeros(2, 1, 128, 128)
    left[..., :64], middle[..., 32:96] = 1, 1
    result = stylize(photo, [Region(painting, left), Region(shapes, middle, 0.8)])
    first, second = stylize(photo, painting, mask=left), stylize(photo, shapes, mask=middle, strength=0.8)
    expected = torch.cat([first[:, :, :32], (first + second)[:, :, 32:64] / 2, second[:, :, 64:]], 2)
    assert psnr(result, expected) > 80 and torch.equal(result[:, :, 96:], photo[:, :, 96:])


def test_an_empty_style_mask_is_explained(photo, painting):
    for level in (0, 1 / 255):
        with pytest.raises(ValueError, match=r"empty.*Load Image inverts alpha"):
            stylize(photo, painting, style_mask=torch.full((1, 64, 64), level))


@pytest.mark.sweep(cases=0)
def test_a_transition_to_a_cut_out_of_another_size_shows_nothing_hidden(photo, shapes):
    clean, junk = (
        core.interpolate(shapes, disc(photo, hidden), left_half(144, 144), edge_width=0) for hidden in (0.0, 1.0)
    )
    assert torch.equal(clean, junk) and clean[0, 0, 0, 3] == 0 and (clean[:, :, 72:, 3] == 1).all()
