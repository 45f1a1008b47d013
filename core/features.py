"""A picture on its way through a codec."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count

import torch
from torch import Tensor

from . import runtime
from .checks import pick
from .codecs.bundled import bundled
from .codecs.codec import Codec
from .codecs.latents import LatentCodec
from .codecs.stage import NO_WRAP, Wrap
from .grids import Size, averaged, cells_of, per_item, size_of
from .picture import Picture
from .transport.gaussian import Gaussian, measure

# A wide covariance is costly, and this many cells settle it to about the rounding of half precision.
WIDE, ENOUGH_CELLS = 32, 16_000


def codec_for(picture: Picture, codec: Codec | None, name: str) -> Codec:
    """The given codec if it can read the picture, or else the usual one for that kind of picture."""
    if codec is None:
        return bundled() if picture.latent is None else LatentCodec(picture.frames.shape[1])
    if codec.reads_latents != (picture.latent is not None):
        wanted, fix = (
            ("latents", "Encode it with the VAE") if codec.reads_latents else ("images", "Decode it with the VAE")
        )
        raise ValueError(f"The codec {codec.id} reads {wanted}, but {name} is not one. {fix} first.")
    if isinstance(codec, LatentCodec) and codec.reads_latents and picture.frames.shape[1] != codec.channels:
        raise ValueError(
            f"{name} has {picture.frames.shape[1]} channels, but the codec {codec.id} reads {codec.channels}. "
            "Encode both with the same VAE."
        )
    return codec


def gaussian_of(x: Tensor, weights: Tensor | None = None, groups: int | None = None) -> Gaussian:
    """The Gaussian of each frame of a map, or of each of `groups` equal runs of frames."""
    if weights is None:
        cells = cells_of(x, groups)
        step = max(1, round(cells.shape[1] / ENOUGH_CELLS)) if x.shape[1] >= WIDE else 1
        # A step that shares no factor with the width visits every column and every phase of a pattern.
        step = next(n for n in count(step) if math.gcd(n, 2 * x.shape[3]) == 1)
        return measure(cells[:, ::step])
    x, shares = torch.broadcast_tensors(x, averaged(weights, size_of(x)).to(x.device))
    return measure(cells_of(x, groups), cells_of(shares[:, :1], groups)[..., 0])


@dataclass(frozen=True)
class Features:
    codec: Codec
    picture: Picture
    sizes: tuple[Size, ...]
    map: Tensor
    """The features at the current level, moved or not."""
    originals: tuple[Tensor, ...]
    """The picture's own maps from level 0 to the current one. Left empty once nothing needs them."""
    wrap: Wrap = NO_WRAP
    keep: Tensor = field(default_factory=lambda: torch.ones(1, dtype=torch.float64))
    """How much to give back of the detail that decoding loses. It fades as the features move."""
    contrast: Tensor | None = None
    """The share of the style's variance to aim for, which is below one only for a nearly flat picture."""
    amount: Tensor | None = None
    """Where the result replaces the picture. None is everywhere."""

    @property
    def level(self) -> int:
        return len(self.sizes) - 1

    @property
    def is_moved(self) -> bool:
        return not self.originals or self.map is not self.originals[-1]

    def __len__(self) -> int:
        return len(self.map)

    def gaussians(self, weights: Tensor | None, groups: int | None = None) -> dict[int, Gaussian]:
        """Of unmoved features at every level, or of moved ones at their own."""
        maps = {self.level: self.map} if self.is_moved else dict(enumerate(self.originals[1:], 1))
        return {level: gaussian_of(x, weights, groups) for level, x in maps.items()}

    def residual(self, level: int, stop: int) -> Tensor:
        """What decoding the picture's own `level` fails to rebuild of its level `stop`."""
        return self.originals[stop] - self.codec.decode(self.originals[level], level, stop, self.sizes, self.wrap)

    def _with_maps(self, change: Callable[[Tensor], Tensor]) -> "Features":
        originals = tuple(change(x) for x in self.originals)
        return replace(self, map=change(self.map) if self.is_moved else originals[-1], originals=originals)

    def __getitem__(self, items: slice | list[int]) -> "Features":
        return replace(self._with_maps(lambda x: pick(x, items)), picture=self.picture[items])

    def to(self, device: torch.device) -> "Features":
        amount = None if self.amount is None else self.amount.to(device)
        return replace(self._with_maps(lambda x: x.to(device)), amount=amount)


def encode_pixels(pixels: Tensor, picture: Picture, codec: Codec, level: int, wrap: Wrap = NO_WRAP) -> Features:
    maps = [pixels]
    for current in range(1, level + 1):
        runtime.report()
        maps.append(codec.up(maps[-1], current, wrap))
    return Features(codec, picture, tuple(size_of(x) for x in maps), maps[-1], tuple(maps), wrap)


def descend(features: Features, stop: int) -> Features:
    """Decode to the finer level `stop`, where 0 is the pixels."""
    codec, level, originals = features.codec, features.level, features.originals

    made = (
        codec.decode(features.map, level, stop, features.sizes, features.wrap) if features.is_moved else originals[stop]
    )
    if features.is_moved and features.keep.any() and not codec.is_exact(level):
        made = torch.addcmul(made, features.residual(level, stop), per_item(features.keep, made))
    return replace(features, sizes=features.sizes[: stop + 1], map=made, originals=originals[: stop + 1])
