"""Carries painted key frames through their shots."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from .. import runtime
from ..checks import whole
from ..media import NO_WRAP, Emit, Picture, bordered, cells_of, filled, map_of, resized, resized_bilinear, size_of
from ..runtime import Device, Progress
from ..transport import ColorTable, lattice
from .batches import overlap
from .carrying import Carried, blended, shares_for, trust_in
from .flow import View, chained, corrected, find_flow, smoothed, warped
from .shots import find_shots

# A diffusion model rounds a picture's sides. A key whose shape is further off than this shows something else.
OTHER_SHAPE = 0.12
# The table of colours has this many steps a side. A step follows the affine map until about this many pixels say more.
STEPS, FEW_PIXELS = 17, 2.0
# A mark counts half in that table where it is this far from the key's usual colour for its surface.
MARK = 0.1
# Marks are dropped where they would be stretched this much more than the frame as a whole.
SMEAR = 0.8


def _recoloured(pixels: Tensor, table: ColorTable) -> Tensor:
    return map_of(table.apply(cells_of(pixels)), pixels).contiguous()


def _color_table(footage: Tensor, painting: Tensor) -> ColorTable:
    """The colour that the painting usually has for each colour of the footage."""
    before, after = (cells_of(View.of(x).colors)[0].cpu().double() for x in (footage, painting))
    known = F.pad(before, (0, 1), value=1)
    weights = torch.ones_like(before[:, :1])
    for _ in range(3):
        ridge = 1e-4 * weights.sum() * torch.diag(known.new_tensor([1, 1, 1, 0]))
        change = torch.linalg.solve((known * weights).T @ known + ridge, (known * weights).T @ (after - before))
        left = after - before - known @ change
        weights = 1 / (1 + left.square().sum(1, keepdim=True) / MARK**2)
    steps = (before.clamp(0, 1) * (STEPS - 1)).round().long() @ torch.tensor([1, STEPS, STEPS**2])
    sums = torch.zeros(STEPS**3, 4).index_add_(0, steps, (F.pad(left, (0, 1), value=1) * weights).float())
    sums += F.avg_pool3d(sums.T.reshape(1, 4, STEPS, STEPS, STEPS), 3, 1, 1).reshape(4, -1).T
    colors = lattice(torch.linspace(0, 1, STEPS))
    affine = colors + F.pad(colors, (0, 1), value=1) @ change.float()
    return ColorTable((affine + sums[:, :3] / (sums[:, 3:] + FEW_PIXELS))[None])


@dataclass(frozen=True)
class Key:
    """A painting as a change of colours, which suits any frame, and marks, which must follow their surfaces."""

    index: int
    view: View
    painting: Tensor
    table: ColorTable
    marks: Tensor

    @classmethod
    def of(cls, index: int, picture: Picture, clip: Picture) -> Self:
        footage = clip[[index]].pixels()
        painting = resized(picture.pixels(), clip.size)
        if (alpha := picture.alpha) is not None:
            painting = footage.lerp(painting, resized_bilinear(alpha, clip.size))
        table = _color_table(footage, painting)
        return cls(index, View.of(footage), painting, table, painting - _recoloured(footage, table))

    def trust(self, view: View, flow: Tensor) -> Tensor:
        """On a plain surface, the footage agrees even where the flow would pull a mark into a smear."""
        to_cells, wide = flow.new_tensor(size_of(flow)[::-1]).view(1, 2, 1, 1) / 2, bordered(flow, 1, NO_WRAP)
        slopes = [(wide[..., 2:, 1:-1] - wide[..., :-2, 1:-1]), (wide[..., 1:-1, 2:] - wide[..., 1:-1, :-2])]
        stretch = torch.cat([slope * to_cells / 2 for slope in slopes], 1)
        uneven = (stretch - stretch.flatten(2).median(2).values[..., None, None]).abs().amax(1, keepdim=True)
        agreement = trust_in(self.view, view, flow)
        return agreement * resized_bilinear((2 - 2 * smoothed(uneven) / SMEAR).clamp(0, 1), size_of(agreement))

    def flows(self, clip: Picture, frames: range) -> Iterator[Tensor]:
        """From each of the frames, which lead away from the key, back to it. So marks are resampled only once."""
        before, flow = self.view, None
        for index in frames:
            runtime.report()
            view = View.of(clip[[index]].pixels())
            step = find_flow(view, before)
            flow = step if flow is None else corrected(chained(step, flow), view, self.view)
            # What passes in front of a surface breaks its chain, which its surroundings can take up again.
            trust = resized_bilinear(self.trust(view, flow), size_of(flow))
            borrowed = corrected(filled(flow, (trust > 0.9).float()), view, self.view)
            flow = borrowed.where(resized_bilinear(self.trust(view, borrowed), size_of(flow)) > trust + 0.1, flow)
            before = view
            yield flow


def _frame(clip: Picture, index: int, flows: list[tuple[Key, Tensor]]) -> Tensor:
    frame = clip[[index]]
    footage, offers = frame.pixels(), []
    view, plain = View.of(footage), torch.zeros_like(footage)
    total = sum(1 / abs(key.index - index) for key, _ in flows)
    for key, flow in flows:
        colors, nearness = _recoloured(footage, key.table), 1 / abs(key.index - index) / total
        offers.append(Carried(colors + warped(key.marks, flow, "bicubic"), key.trust(view, flow), nearness))
        plain += colors * nearness
    return frame.finished(blended(shares_for(offers), [*(offer.pixels for offer in offers), plain]))


def _stretch(clip: Picture, frames: range, left: Key | None, right: Key | None, emit: Emit) -> None:
    """The frames between two keys, or between a key and the end of its shot."""
    wanted = overlap(frames, clip.wanted(len(clip)))
    with runtime.share(0, 0):
        back = list(right.flows(clip, range(frames.stop - 1, wanted.start - 1, -1))) if right else []
    forth = left.flows(clip, frames) if left else iter(())
    for index in range(frames.start, wanted.stop):
        with runtime.part(index - frames.start, len(frames)):
            flows = [(left, next(forth))] if left else []
            if index in wanted:
                flows += [(right, back.pop())] if right else []
                emit(index, _frame(clip, index, flows) if flows else clip[[index]].frames)


def _checked(keys: Mapping[int, Tensor], clip: Picture) -> dict[int, Picture]:
    if not isinstance(keys, Mapping) or not keys:
        raise ValueError("There are no key frames. Give at least one picture, under the number of its frame.")
    pictures = {}
    for index, image in keys.items():
        whole(index, "A key's frame", 0, len(clip) - 1)
        picture = pictures[int(index)] = Picture.of(image, f"The key for frame {index}")
        (height, width), (own_height, own_width) = picture.size, clip.size
        if picture.latent is not None or clip.latent is not None or len(picture) != 1:
            raise ValueError(f"The key for frame {index} must be one image, and the frames must be images too.")
        if abs(height * own_width / (width * own_height) - 1) > OTHER_SHAPE:
            raise ValueError(
                f"The key for frame {index} is {width} x {height}, but the frames are {own_width} x {own_height}. "
                "Paint over the whole frame, without cropping it."
            )
    return pictures


def propagate(
    frames: Tensor, keys: Mapping[int, Tensor], *, device: Device = None, progress: Progress | None = None
) -> Tensor:
    """The frames (B, H, W, C) with the look of `keys`: paintings (1, H, W, C) over the frames of those numbers, from 0.

    Keys come back as they are, at the frames' size. Their strokes follow the motion, and whatever no key shows takes
    their colours. Where a key is transparent, the footage shows. A shot with no key is unchanged.
    """
    clip = Picture.of(frames, "frames")
    pictures, wanted = _checked(keys, clip), clip.wanted(len(clip))
    clip.tell_of_clipping("The footage")

    def key_at(index: int, shot: range) -> Key | None:
        return Key.of(index, pictures[index], clip) if index in shot else None

    def render(emit: Emit) -> None:
        for shot in (shot.frames for shot in find_shots(clip)):
            stops = [shot.start - 1, *sorted(index for index in pictures if index in shot), shot.stop]
            for left, right in pairwise(stops):
                if not overlap(range(left + 1, min(right + 1, shot.stop)), wanted):
                    continue
                with runtime.share((left + 1) / len(clip), right / len(clip)):
                    key = key_at(right, shot)
                    if overlap(range(left + 1, right), wanted):
                        _stretch(clip, range(left + 1, right), key_at(left, shot), key, emit)
                if key and right in wanted:
                    emit(right, clip[[right]].finished(key.painting.clone()))

    made = runtime.run(lambda: clip.collected(len(clip), render), clip.frames, device, progress)
    return made.permute(0, 2, 3, 1).contiguous()
