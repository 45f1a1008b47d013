"""Pictures whose frames are not simply a tensor: a film that is read as it is needed, and the inside of a letterbox."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import override

from torch import Tensor

from .picture import Emit, Picture
from .resampling import resized_bilinear

# A bar is this dark on nearly all of each line, which leaves room for noise and subtitles.
DARK, PLAIN = 0.08, 0.9
# Bars come in equal pairs, end in a straight edge, and leave most of the picture.
UNEQUAL, STRAIGHT, WIDEST, NARROWEST = 3, 0.6, 0.36, 4
LOOKED_AT, POINTS = 8, 128


@dataclass(frozen=True, kw_only=True)
class Film(Picture):
    """A clip of any length. `stylize` and `propagate` read it a few frames at a time, and write their result to it.

    `frames` is its first frame alone.
    """

    length: int
    read: Callable[[list[int]], Tensor]
    """Gives those frames as (B, H, W, C)."""
    write: Callable[[int, Tensor], None]
    """Takes a frame's number and its result (H, W, C), in order. A job that is retried starts again."""
    part: range
    """The frames to render. They come out just as they would in the whole."""

    @override
    def __len__(self) -> int:
        return self.length

    @override
    def __getitem__(self, items: slice | list[int]) -> Picture:
        numbers = list(range(self.length)[items]) if isinstance(items, slice) else items
        return Picture(self.read(numbers).movedim(3, 1), is_hdr=self.is_hdr)

    @override
    def wanted(self, count: int) -> range:
        return self.part

    @override
    def collected(self, count: int, render: Callable[[Emit], None]) -> Tensor:
        def emit(start: int, frames: Tensor) -> None:
            for index, frame in enumerate(frames.movedim(1, 3), start):
                self.write(index, frame)

        render(emit)
        return self.frames[:0]


@dataclass(frozen=True, kw_only=True)
class Letterboxed(Picture):
    """What lies between black bars. Masks are cut to it, and results get the bars back."""

    outer: Picture
    rows: slice
    columns: slice

    @override
    def __len__(self) -> int:
        return len(self.outer)

    @override
    def __getitem__(self, items: slice | list[int]) -> Picture:
        return Picture(self.outer[items].frames[..., self.rows, self.columns], is_hdr=self.is_hdr)

    @override
    def checked_mask(self, mask: Tensor | None, name: str) -> Tensor | None:
        mask = self.outer.checked_mask(mask, name)
        return None if mask is None else resized_bilinear(mask.float(), self.outer.size)[..., self.rows, self.columns]

    @override
    def wanted(self, count: int) -> range:
        return self.outer.wanted(count)

    @override
    def collected(self, count: int, render: Callable[[Emit], None]) -> Tensor:
        def boxed(emit: Emit) -> None:
            def emit_inside(start: int, inside: Tensor) -> None:
                frames = self.outer[start : start + len(inside)].frames.expand(len(inside), -1, -1, -1).clone()
                frames[..., self.rows, self.columns] = inside.to(frames)
                emit(start, frames)

            render(emit_inside)

        return self.outer.collected(count, boxed)


def _between_bars(lines: Tensor) -> slice:
    """Of the brightest channel (frames, lines, points)."""
    darkness = (lines < DARK).float().mean(2).amin(0).tolist()
    first, last = (next((i for i, share in enumerate(x) if share < PLAIN), 0) for x in (darkness, darkness[::-1]))
    if NARROWEST <= first <= WIDEST * len(darkness) and abs(first - last) <= UNEQUAL:
        inside = darkness[first : len(darkness) - last]
        if min(*inside[:UNEQUAL], *inside[-UNEQUAL:]) < 1 - STRAIGHT:
            return slice(first, len(darkness) - last)
    return slice(None)


def without_bars(picture: Picture) -> Picture:
    """The picture, or its inside if all frames have the same black bars."""
    if picture.latent is not None:
        return picture
    (height, width), count = picture.size, min(len(picture), LOOKED_AT)
    colors = (
        picture[[int((index + 0.5) * len(picture) / count) for index in range(count)]].frames
        if count > 1
        else picture.frames
    )
    if colors.shape[1] == 4 and colors[:, 3].min() < 1:
        return picture
    rows = _between_bars(colors[:, :3, :, :: 1 + width // POINTS].amax(1))
    columns = _between_bars(colors[:, :3, rows][:, :, :: 1 + height // POINTS].amax(1).mT)
    if rows == columns == slice(None):
        return picture
    return Letterboxed(
        picture.frames[..., rows, columns], is_hdr=picture.is_hdr, outer=picture, rows=rows, columns=columns
    )
