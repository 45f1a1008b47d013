"""Any ComfyUI VAE as a codec."""

import torch
from comfy.sd import VAE
from torch import Tensor

from ..core import AutoencoderCodec, Codec, fingerprint


def as_codec(codec: Codec | VAE | None) -> Codec | None:
    return _from_vae(codec) if isinstance(codec, VAE) else codec


def _from_vae(vae: VAE) -> Codec:
    vae.throw_exception_if_invalid()
    if vae.latent_dim not in (2, 3) or vae.extra_1d_channel is not None:
        raise ValueError("This VAE is for audio or 3-D shapes. Connect the VAE of an image or video model.")

    # A video VAE takes a batch for time and returns fewer frames, so each frame goes through alone.
    def encode(pixels: Tensor) -> Tensor:
        latents = torch.cat([vae.encode(frame[None].movedim(1, -1)) for frame in pixels])
        return latents[:, :, 0] if latents.ndim == 5 else latents

    def decode(latents: Tensor) -> Tensor:
        frames = torch.cat([vae.decode(x[None, :, None] if vae.latent_dim == 3 else x[None]) for x in latents])
        return (frames[:, 0] if frames.ndim == 5 else frames)[..., :3].movedim(-1, 1)

    return AutoencoderCodec(encode, decode, vae.latent_channels, vae.spacial_compression_encode(), f"vae-{_name(vae)}")


def _name(vae: VAE) -> str:
    """From the signs of the encoder's weights, which are the same in any precision that the host loads them in."""
    weights = {name: x for name, x in vae.first_stage_model.state_dict().items() if x.ndim > 1}
    encoder = {name: x for name, x in weights.items() if "encoder" in name} or weights
    return fingerprint({name: x.flatten()[:256].float().signbit() for name, x in encoder.items()})
