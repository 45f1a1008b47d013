"""The grid on which a picture is worked."""

from dataclasses import dataclass

from torch import Tensor

from .. import runtime
from ..codecs import Codec
from ..media import NO_WRAP, Size, Wrap, check_size, resized, whole_cells

LARGEST_SEED = 2**53


@dataclass(frozen=True)
class Canvas:
    """A size, the edges that wrap, and a codec with the level to start from."""

    codec: Codec
    level: int
    size: Size
    wrap: Wrap = NO_WRAP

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
