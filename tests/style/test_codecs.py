import pytest
import torch
from torch import nn
from torch.testing import assert_close

from ot_style import core
from ot_style.core.codecs.brush_network import Brushes
from ot_style.core.codecs.bundled import BRUSHES, WEIGHTS
from ot_style.core.codecs.latents import neighbourhoods, overlapped
from ot_style.core.codecs.network import Double, Pyramid
from ot_style.core.codecs.placed import loaded
from ot_style.core.codecs.shortcuts import LastDouble, take_shortcuts
from ot_style.core.codecs.stage import Stage
from ot_style.core.codecs.winograd import Winograd
from ot_style.core.engine import Canvas, Features
from ot_style.core.media import MaskedPicture, Picture
from ot_style.core.transport.gaussian import measure
from tests.pictures import exactly, left_half, psnr
from tests.vgg import write_vgg


@pytest.mark.sweep
@pytest.mark.parametrize("level", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("tile", [1, 2**30])
@torch.no_grad()
def test_vgg_files_run_as_the_published_networks(tmp_path, level, tile):
    encoder, decoder = write_vgg(tmp_path, level)
    codec, image = core.VGGCodec(tmp_path), torch.rand(1, 320, 288, 3)
    with exactly(tile=tile):
        features = Features.of(MaskedPicture(Picture.of(image, "image")), Canvas(codec, codec.top(5), (320, 288)))
        assert_close(core.encode(image, 5, codec=codec).map, encoder(image.movedim(3, 1)), atol=1e-3, rtol=1e-3)
        assert_close(
            features.decoded(features.map, level, 0),
            decoder(features.map),
            atol=1e-3,
            rtol=1e-3,
        )
    for odd in (image[:, :37, :21], image[:, :1, :1]):
        assert core.stylize(odd, image[:, :40], codec=codec, refine=1).shape == odd.shape
        assert core.interpolate(odd, image[:, :40], 0.7, codec=codec).shape == odd.shape


def test_missing_vgg_files_say_what_goes_where(tmp_path):
    with pytest.raises(ValueError, match=rf"lacks feature_invertor_conv1_1 and vgg_normalised_conv1_1.*in {tmp_path}"):
        core.VGGCodec(tmp_path)


def test_double_is_nearest_upsampling_then_a_convolution():
    layer, x = Double(4, 5), torch.randn(1, 4, 6, 7)
    assert_close(layer(x), nn.functional.conv2d(nn.Upsample(scale_factor=2)(x), layer.weight, layer.bias))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("size", [1, 1e-4])
@torch.no_grad()
def test_double_draws_no_grid_in_half_precision(dtype, size):
    layer = Double(16, 16)
    exact = layer.weight.mul_(size).clone()
    layer.round_for(dtype)
    taps = layer.to(dtype).taps().double()
    gains = torch.stack([taps[..., row::2, column::2].sum((2, 3)) for row in (0, 1) for column in (0, 1)])
    assert (gains == gains[0]).all()
    assert (layer.weight - exact).abs().max() < 4 * torch.finfo(dtype).eps * exact.abs().max() + 1e-7


@pytest.mark.parametrize(
    "shape", [(1, 26, 26), (1, 3, 200), (1, 200, 3), (3, 13, 17), *((2, n, 43 - n) for n in range(8, 14))]
)
@torch.no_grad()
def test_winograd_is_a_convolution(shape):
    layer, x = nn.Conv2d(8, 5, 3), torch.randn(shape[0], 8, *shape[1:]) + 1
    for laid_out in (x, x.contiguous(memory_format=torch.channels_last)):
        made = Winograd(layer)(laid_out)
        assert_close(made, layer(x), atol=1e-4, rtol=0)
        # Its rounding is its own, so it did not take the direct way.
        assert not torch.equal(made, layer(laid_out))


@pytest.mark.parametrize(("build", "path"), [(Pyramid, WEIGHTS), (Brushes, BRUSHES)])
def test_shortcuts_change_no_stage_of_the_bundled_networks(build, path):
    plain, fast = (loaded(build, path).float().requires_grad_(False) for _ in range(2))
    take_shortcuts(fast)
    stages = [(name, stage) for name, stage in plain.named_modules() if isinstance(stage, Stage)]
    assert len(stages) >= 5 and {Winograd, LastDouble} <= {type(layer) for layer in fast.modules()}
    for name, stage in stages:
        x = torch.rand(2, next(stage.parameters()).shape[1], 45, 38)
        assert_close(fast.get_submodule(name).run(x), stage.run(x), atol=1e-3, rtol=0, msg=name)


@pytest.mark.parametrize("side", [2, 3, 4, 5])
@pytest.mark.parametrize("wrap", [(False, False), (True, False), (True, True)])
def test_neighbourhoods_lose_nothing(side, wrap):
    for x in (torch.randn(2, 3, 7, 6), torch.randn(1, 3, 1, 2)):
        assert_close(overlapped(neighbourhoods(x, side, wrap), side, wrap), x)


def smooth(*shape):
    noise = torch.randn(shape)
    return noise + noise.roll(1, -1) + noise.roll(1, 1) + 2


@pytest.mark.parametrize("shape", [(2, 4, 24, 20), (1, 16, 3, 20, 20), (2, 16, 3, 20, 20), (1, 128, 24, 24)])
def test_latents_take_the_styles_moments_and_keep_their_keys(shape):
    latent, style = {"samples": torch.randn(shape), "batch_index": [7]}, smooth(1, shape[1], 48, 48)
    stats = core.gaussian_stats({"samples": style})
    for result in (
        core.stylize(latent, {"samples": style}),
        core.decode(core.monge_map(core.encode(latent, 1), stats)),
    ):
        assert result["batch_index"] == [7] and result["samples"].shape == shape
        found, wanted = (measure(x[-1:].flatten(2).mT) for x in (result["samples"], style))
        assert_close((found.mean, found.cov), (wanted.mean, wanted.cov), atol=0.02, rtol=0)
    masked = core.stylize(
        latent, stats, mask=left_half(shape[-2] * 8, shape[-1] * 8).repeat(9 if len(shape) == 5 else 1, 1, 1)
    )
    assert torch.equal(masked["samples"][..., -8:], latent["samples"][..., -8:])
    assert core.interpolate(latent, {"samples": style}, 0.6)["samples"].shape == shape


def test_neighbourhoods_carry_texture_that_single_cells_cannot():
    latent, style = {"samples": torch.randn(1, 4, 48, 48)}, {"samples": smooth(1, 4, 48, 48)}

    def streakiness(x):
        x = x["samples"] - x["samples"].mean()
        return float((x * x.roll(1, -1)).mean() / x.var())

    assert abs(streakiness(core.stylize(latent, style, top_level=1))) < 0.05
    assert streakiness(core.stylize(latent, style)) == pytest.approx(streakiness(style), abs=0.08)


def test_audio_and_nested_latents_are_refused():
    for latent, word in [
        ({"samples": torch.zeros(1, 64, 100)}, "audio"),
        ({"samples": torch.zeros(1, 8, 16, 100), "type": "audio"}, "audio"),
        ({"samples": [torch.zeros(1, 4, 8, 8)]}, "nested"),
    ]:
        with pytest.raises(ValueError, match=word):
            core.encode(latent)


def test_an_autoencoder_gives_back_what_it_loses(photo, painting):
    codec = core.AutoencoderCodec(nn.AvgPool2d(8), nn.Upsample(scale_factor=8), 3, 8, "blocks")
    odd = photo[:, :61, :75]
    assert psnr(core.stylize(odd, odd, codec=codec), odd) > 60
    assert psnr(core.stylize(odd, painting, codec=codec), odd) < 20


def test_a_latent_with_one_time_step_grows_along_its_batch():
    latent, styles = {"samples": torch.randn(1, 16, 1, 8, 8)}, {"samples": torch.randn(2, 16, 1, 8, 8)}
    assert (
        core.stylize(latent, styles)["samples"].shape
        == core.interpolate(latent, styles)["samples"].shape
        == (2, 16, 1, 8, 8)
    )


def test_each_clip_of_a_batch_follows_the_schedule():
    clips, styles = torch.randn(2, 4, 3, 16, 16), [{"samples": smooth(1, 4, 16, 16) * gain} for gain in (1, 2)]
    both, second = (core.stylize({"samples": x}, styles, weights=[[1, 0.5, 0], 1]) for x in (clips, clips[1:]))
    assert_close(both["samples"][1:], second["samples"])
