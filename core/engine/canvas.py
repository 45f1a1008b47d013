"""The grid on which a picture is worked."""

from dataclasses import dataclass

from torch import Tensor

from .. import runtime
from ..checks import whole, within
from ..codecs import Codec
from ..media import NO_WRAP, Size, Wrap, check_size, resized, whole_cells

VARIATION, KEEP_TONES = 0.5, 0.3
LARGEST_SEED = 2**53


@dataclass(frozen=True)
class Brush:
    """How a canvas is painted by scales. `stylize` describes the fields."""

    seed: int = 0
    variation: float = VARIATION
    keep_tones: float = KEEP_TONES

    def __post_init__(self) -> None:
        whole(self.seed, "seed", 0, LARGEST_SEED)
        within(self.variation, "variation", 0, 1)
        within(self.keep_tones, "keep_tones", 0, 1)


@dataclass(frozen=True)
class Canvas:
    """A size, the edges that wrap, and a codec with the level to start from."""

    codec: Codec
    level: int
    size: Size
    wrap: Wrap = NO_WRAP
    brush: Brush | None = None
    """Without one, it is painted as in the paper: at one scale, and with no noise."""

    def pixels(self, source: Tensor) -> Tensor:
        """A picture (B, C, H, W) of any size, on this canvas."""
        size = whole_cells(self.size, self.codec.period(self.level), self.wrap)
        check_size(*size, "At this brush size, the canvas")
        return resized(source, size, self.wrap)

    def maps(self, pixels: Tensor, top: int | None = None) -> list[Tensor]:
        """The pixels, and the map of each level above them."""
        maps = [pixels]
        for level in range(1, (top or self.level) + 1):
            runtime.report()
            maps.append(self.codec.up(maps[-1], level, self.wrap))
        return maps
