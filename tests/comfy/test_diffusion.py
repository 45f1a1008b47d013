"""The host's own KSampler and VAE classes, with tiny random weights."""

import pytest
import torch
from torch.testing import assert_close

from ot_style.core.transport.gaussian import measure
from tests.comfy.server import GraphError
from tests.pictures import left_half, psnr, sample


class Sampler:
    def __init__(self, server, video=False):
        self.g, channels = server.graph(), 16 if video else 4
        self.model = self.g.ProbeModel(video=video)
        self.empty = {"samples": torch.zeros(1, 16, 3, 16, 16) if video else torch.zeros(2, 4, 16, 16)}
        mixing = torch.eye(channels) * 2 + torch.randn(channels, channels) * 0.3
        self.styles = [
            {"samples": (torch.randn(1, 24, 24, channels) @ mixing * gain + gain).movedim(3, 1)} for gain in (1, 2)
        ]

    def steered(self, model=None, style=None, **settings):
        full = {"strength": 1.0, "end_percent": 1.0}
        return self.g.OTStyleSteering(model=model or self.model, style=style or self.styles[0], **full | settings)

    def run(self, *models, **settings):
        fixed = {
            "positive": self.model[1],
            "negative": self.model[1],
            "latent_image": self.empty,
            "steps": 4,
            "cfg": 2.0,
        }
        fixed |= {"sampler_name": "euler", "scheduler": "simple"} | settings
        sample_with = self.g.KSamplerAdvanced if settings else self.g.KSampler
        return [self.g.run(sample_with(model=model, **fixed))["samples"] for model in models]


def assert_moments(latent, style):
    found, wanted = measure(latent.flatten(2).mT), measure(style.flatten(2).mT)
    assert_close(found.mean, wanted.mean.expand_as(found.mean), atol=1e-3, rtol=0)
    assert (found.cov - wanted.cov).abs().max() < 0.01 * wanted.cov.abs().max()


@pytest.mark.sweep(cases=0)
@pytest.mark.parametrize("video", [False, True])
def test_full_strength_reaches_the_style_and_none_changes_nothing(server, video):
    sampler = Sampler(server, video)
    full, none, plain = sampler.run(sampler.steered(), sampler.steered(strength=0.0), sampler.model)
    assert_moments(full, sampler.styles[0]["samples"])
    assert torch.equal(none, plain) and not torch.equal(full, plain)


def test_a_mix_of_styles_and_chained_patches(server):
    sampler = Sampler(server)
    first, second = sampler.styles
    mixed = sampler.g.OTFrechetMean(styles={"style_1": first, "style_2": second})
    halves = sampler.steered(sampler.steered(mask=left_half(128, 128)), second, mask=1 - left_half(16, 16))
    between, chained = sampler.run(sampler.steered(style=mixed), halves)
    assert_close(between[:1].mean((2, 3)), (first["samples"] + second["samples"]).mean((2, 3)) / 2, atol=1e-3, rtol=0)
    assert_moments(chained[..., 8:], second["samples"])
    assert chained[..., :7].std() < 1.5 * first["samples"].std()


@pytest.mark.sweep(cases=0)
def test_the_window_and_the_mask_hold(server):
    sampler = Sampler(server)
    early = {"add_noise": "enable", "end_at_step": 2, "return_with_leftover_noise": "enable"}
    late, plain, inside = sampler.run(
        sampler.steered(start_percent=0.6), sampler.model, sampler.steered(end_percent=0.1), **early
    )
    assert torch.equal(late, plain) and not torch.equal(inside, plain)
    last_step = sampler.steered(start_percent=0.6, mask=left_half(16, 16))
    masked, plain, stopped, full = sampler.run(
        last_step, sampler.model, sampler.steered(end_percent=0.6), sampler.steered()
    )
    assert torch.equal(masked[..., 8:], plain[..., 8:]) and not torch.equal(stopped, full)
    assert_moments(masked[..., :8], sampler.styles[0]["samples"])


@pytest.mark.sweep(cases=0)
def test_styles_pair_with_the_samplers_batch_or_are_mixed(server):
    sampler = Sampler(server)
    first, second = (style["samples"] for style in sampler.styles)
    steered = sampler.steered(style={"samples": torch.cat([first, second])})
    (paired,) = sampler.run(steered)
    assert_moments(paired[:1], first)
    assert_moments(paired[1:], second)
    sampler.empty = {"samples": torch.zeros(1, 4, 16, 16)}
    mix = sampler.g.OTFrechetMean(styles={"style_1": sampler.styles[0], "style_2": sampler.styles[1]})
    assert_close(*sampler.run(steered, sampler.steered(style=mix)), atol=1e-3, rtol=0)
    with pytest.raises(GraphError, match="mask has a batch of 3, but one picture"):
        sampler.run(sampler.steered(mask=torch.ones(3, 8, 8)))


def test_a_model_is_steered_by_its_vaes_latents_or_refused_at_the_node(server):
    def steered(name, channels):
        g = server.graph()
        model = g.ProbeFormat(model=g.ProbeModel(), name=name)
        g.run(g.ProbeMemory(value=g.OTStyleSteering(model=model, style={"samples": torch.randn(1, channels, 1, 8, 8)})))

    steered("HunyuanImage21Refiner", 32)
    for name, channels, cause in [
        ("HunyuanImage21Refiner", 64, "reads 32"),
        ("MiniMaxH3AV", 24, "video and sound"),
        ("LTXAV", 128, "video and sound"),
        ("StableAudio1", 64, "makes sound or shapes"),
    ]:
        with pytest.raises(GraphError, match=cause):
            steered(name, channels)


def test_statistics_of_another_codec_are_refused(server, painting):
    sampler = Sampler(server)
    with pytest.raises(GraphError, match=r"bundled-.*samples latent4.*VAE Encode"):
        sampler.run(sampler.steered(style=sampler.g.OTGaussianStats(source=painting)))


@pytest.mark.parametrize("video", [False, True])
def test_a_vae_as_the_codec_keeps_sizes_batches_and_alpha(server, painting, video):
    frames = torch.cat(
        [torch.cat([sample(name, 43, 61) for name in ("coffee", "rocket", "chelsea")]), torch.rand(3, 43, 61, 1)], 3
    )
    g = server.graph()
    vae = g.ProbeVAE(video=video)
    style = g.OTGaussianStats(source=g.OTEncode(source=painting, codec=vae))
    moved = g.OTDecode(features=g.OTMongeMap(features=g.OTEncode(source=frames, codec=vae), style=style))
    itself = g.OTCoarseToFine(content=frames, style=frames, codec=vae)
    moved, itself, blended = g.run(moved, itself, g.OTTextureMorph(a=frames, b=painting, codec=vae, wrap="x", t=0.3))
    assert moved.shape == blended.shape == frames.shape and torch.equal(moved[..., 3], frames[..., 3])
    assert psnr(itself, frames) > 45 > psnr(moved, frames)


def test_latents_pass_through_the_nodes(server):
    latent, style = (
        {"samples": torch.randn(1, 16, 3, 12, 12), "batch_index": [3]},
        {"samples": torch.randn(1, 16, 1, 20, 20) * 2},
    )
    g = server.graph()
    moved = g.OTMongeMap(features=g.OTEncode(source=latent, level=1), style=g.OTGaussianStats(source=style))
    for result in g.run(g.OTDecode(features=moved)[1], g.OTCoarseToFine(content=latent, style=style)):
        assert result["batch_index"] == [3]
        assert_moments(result["samples"], style["samples"])
