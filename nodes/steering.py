"""Style steering inside the host's own samplers."""

from functools import cache
from typing import Any, override

import torch
from comfy_api.latest import io
from torch import Tensor

from .. import core
from ..core import LatentCodec
from . import sockets as s
from .node import Node


def _vae_channels(latent_format: Any) -> int:
    """Some models sample another number of channels than their VAE has."""
    if latent_format.latent_dimensions == 1:
        raise ValueError("This model makes sound or shapes. Style Steering needs one that makes pictures or video.")
    if type(latent_format).__name__.endswith("AV"):
        raise ValueError(
            "This model packs video and sound into one latent, which cannot be steered. "
            "Paint its frames with Coarse to Fine instead."
        )
    cells = torch.zeros(1, latent_format.latent_channels, *[2] * latent_format.latent_dimensions)
    return latent_format.process_out(cells).shape[1]


def latent_style(style: core.Style | dict[str, Any], channels: int, level: int) -> core.Style:
    codec = LatentCodec(channels)
    if isinstance(style, core.Style) and style.codec.split("/")[0] != codec.id:
        raise ValueError(
            f"The style was measured with the codec {style.codec}, but this model samples {codec.id}. "
            "Pass the style picture through VAE Encode with this model's VAE, and measure that latent."
        )
    measured = style if isinstance(style, core.Style) else core.gaussian_stats(core.encode(style, level, codec=codec))
    return measured.up_to(codec.top(level))


class StyleSteering(Node):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return s.schema(
            node_id="OTStyleSteering",
            name="Style Steering",
            group="diffusion",
            description="Patches a model so that any sampler moves its prediction toward a style at each step.",
            aliases=["style guidance", "model patch", "reference style", "ksampler style"],
            inputs=[
                io.Model.Input("model", tooltip="The diffusion model. Other patches on it are kept."),
                io.MultiType.Input(
                    "style",
                    [s.Style, io.Latent],
                    tooltip="A latent from this model's VAE, or its statistics. An unpaired batch is mixed.",
                ),
                s.fraction("strength", 0.3, "How far each step moves toward the style. It adds up over the steps."),
                s.fraction("start_percent", 0.0, "Where in the sampling to start."),
                s.fraction("end_percent", 0.6, "Where to stop. The steps after it let the model clean up."),
                s.level(
                    "top_level", 2, "1 steers colour alone. Higher levels steer texture too, over that many cells."
                ),
                s.content_mask(),
            ],
            outputs=[io.Model.Output("model", tooltip="For any sampler.")],
        )

    @classmethod
    @override
    def run(
        cls,
        model: Any,
        style: Any,
        strength: float,
        start_percent: float,
        end_percent: float,
        top_level: int,
        mask: Tensor | None = None,
    ) -> io.NodeOutput:
        if start_percent > end_percent:
            raise ValueError(f"start_percent ({start_percent:g}) is after end_percent ({end_percent:g}). Swap them.")
        target = latent_style(style, _vae_channels(model.get_model_object("latent_format")), top_level)
        sampling = model.get_model_object("model_sampling")
        first, last = sampling.percent_to_sigma(start_percent), sampling.percent_to_sigma(end_percent)

        @cache
        def mixed() -> core.Style:
            return core.mix([target[[index]] for index in range(len(target))])

        def steer(args: dict[str, Any]) -> Tensor:
            denoised, scaling = args["denoised"], args["model"]
            if not last <= float(args["sigma"].max()) <= first:
                return denoised
            # The sampler works on scaled latents, and styles are measured on the VAE's.
            latent = scaling.process_latent_out(denoised)
            frames = latent.shape[2] if latent.ndim == 5 else 1
            if mask is not None and mask.ndim > 2 and len(mask) > len(latent) == frames == 1:
                raise ValueError(
                    f"Style Steering's mask has a batch of {len(mask)}, but one picture is sampled. Give one."
                )
            used = target if len(target) in (1, len(latent), frames) else mixed()
            moved = core.stylize({"samples": latent}, used, strength=strength, mask=mask, top_level=top_level)
            # Adding the change alone keeps rounding out of the cells that the mask protects.
            return denoised + (scaling.process_latent_in(moved["samples"]) - scaling.process_latent_in(latent))

        patched = model.clone()
        if strength:
            patched.set_model_sampler_post_cfg_function(steer)
        return io.NodeOutput(patched)
