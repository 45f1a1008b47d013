"""What every codec offers. Maps are BCHW in channels-last memory; level 0 is the picture itself."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import override

from torch import Tensor

from ..checks import whole
from ..media import Size, Wrap
from ..transport import RIDGE

type Sizes = Sequence[Size]
"""The height and width of each level, from level 0 up."""

# Colours and latent cells have few channels, all of them meaningful, so they get a tenth of the ridge.
PLAIN_RIDGE = RIDGE / 10
DEFAULT_LEVEL, DEEPEST_LEVEL = 4, 5
# Three colours that each vary by 3.6 of 255. Above it, even dark footage is a picture to be graded in full.
NOISE_VARIANCE = 6e-4


class Codec(ABC):
    """Turns a picture (B, C, H, W) into a map (B, channels, H / stride, W / stride) at each level, and back."""

    id: str
    """Names the feature space. Statistics are valid only under the id that they were measured with."""
    depth: int
    reads_latents = False
    plain_first_level = True
    """Level 1 holds colours or latent cells, not the responses of filters."""
    flat_share = 0.01
    brushes: "Codec | None" = None
    """The same features with decoders that paint by scales, if there are any."""
    exact_levels = 0
    """Decoding loses nothing from the levels up to this one."""
    false_borders = range(0)
    """The levels whose outer cells are unlike any inside a picture."""

    def grades_from(self, level: int) -> bool:
        """Whether starting there changes colour alone, which is done through a table."""
        return level == 1 and self.exact_levels >= 1 and not self.reads_latents

    @abstractmethod
    def up(self, x: Tensor, level: int, wrap: Wrap) -> Tensor:
        """Make `level` from the level below it."""

    @abstractmethod
    def decode(self, x: Tensor, level: int, stop: int, sizes: Sizes, wrap: Wrap) -> Tensor:
        """Make the finer level `stop` from `level`."""

    def stride(self, level: int) -> int:
        return 2 ** (level - 1)

    def period(self, level: int) -> int:
        """A picture wraps only along a side that is a multiple of this."""
        return self.stride(level)

    def ridge(self, level: int) -> float:
        return PLAIN_RIDGE if level == 1 and self.plain_first_level else RIDGE

    def flat_variance(self, level: int, style_variance: Tensor) -> Tensor:
        """A picture with less total variance than this is nearly flat, and its noise is not amplified."""
        if level == 1 and self.plain_first_level:
            return (Codec.flat_share * style_variance).clamp_max(NOISE_VARIANCE)
        return self.flat_share * style_variance

    def top(self, level: int | None, name: str = "level") -> int:
        """The level to start from: the usual one if none is named, and the deepest if `level` is beyond it."""
        level = DEFAULT_LEVEL if level is None else level
        whole(level, name, 1, DEEPEST_LEVEL)
        return min(level, self.depth)


class ChainedCodec(Codec):
    """A codec whose decoder passes through every level on its way to the picture."""

    @abstractmethod
    def down(self, x: Tensor, level: int, wrap: Wrap) -> Tensor:
        """Make the level below from `level`. The result may be too large, and is cropped."""

    @override
    def decode(self, x: Tensor, level: int, stop: int, sizes: Sizes, wrap: Wrap) -> Tensor:
        for current in range(level, stop, -1):
            x = cropped(self.down(x, current, wrap), sizes[current - 1])
        return x


def cropped(x: Tensor, size: Size) -> Tensor:
    return x[..., : size[0], : size[1]]


def fingerprint(weights: Mapping[str, Tensor]) -> str:
    """Twelve hexadecimal digits that name tensors of any shape, for the id of a codec."""
    # Adding zero turns -0 into 0, which is the same weight.
    halves = (weights[name].detach().cpu().half() + 0 for name in sorted(weights))
    return hashlib.sha256(b"".join(x.numpy().tobytes() for x in halves)).hexdigest()[:12]
