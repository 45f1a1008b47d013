"""Which codec reads a picture."""

from ..media import Picture
from .bundled import bundled
from .codec import Codec
from .latents import LatentCodec


def codec_for(picture: Picture, codec: Codec | None, name: str) -> Codec:
    """The given codec if it can read the picture, or else the usual one for that kind of picture."""
    if codec is None:
        return bundled() if picture.latent is None else LatentCodec(picture.frames.shape[1])
    if codec.reads_latents != (picture.latent is not None):
        wanted, fix = ("latents", "Encode") if codec.reads_latents else ("images", "Decode")
        raise ValueError(f"The codec {codec.id} reads {wanted}, but {name} is not one. {fix} it with the VAE first.")
    if isinstance(codec, LatentCodec) and codec.reads_latents and picture.frames.shape[1] != codec.channels:
        raise ValueError(
            f"{name} has {picture.frames.shape[1]} channels, but the codec {codec.id} reads {codec.channels}. "
            "Encode both with the same VAE."
        )
    return codec
