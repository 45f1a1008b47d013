"""The render: frames of a matching, for values of t, for masks or for weights."""

from collections.abc import Callable
from functools import lru_cache, partial

import torch
from torch import Tensor

from .. import runtime
from ..checks import Batches, Schedule, Weights, batch_size, mixing_weights, pick, schedule, within
from ..engine import check_refinable, placed
from ..media import Picture, Source, resized_bilinear, size_of
from ..motion import chunks, in_chunks
from ..runtime import Device, Progress
from .anchored import Anchored
from .anchored_frames import AnchoredFrames
from .matching import Matching
from .morph_frames import MorphFrames
from .transitions import EDGE_WIDTH, lowest_first, widened

type Frames = MorphFrames | AnchoredFrames


def _rendered(
    matching: Matching,
    batches: Batches,
    weights_of: Callable[[int, Frames], Tensor],
    refine: int,
    device: Device,
    progress: Progress | None,
) -> Source:
    picture, canvas = matching.picture, matching.items[0].canvas
    count = batch_size({"the matching": matching.items} | batches)
    check_refinable(refine, canvas.size, canvas.codec)

    def job() -> Tensor:
        @lru_cache(1)
        def frames_of(index: int) -> Frames:
            item = placed(matching.items[index])
            return AnchoredFrames(item) if isinstance(item, Anchored) else MorphFrames(item)

        def frame(items: slice) -> Tensor:
            frames = frames_of(items.start % len(matching.items))
            return frames(weights_of(items.start, frames), refine)

        return picture.collected(count, partial(in_chunks, frame, chunks(range(count), canvas.size, singly=True)))

    return picture.returned(runtime.run(job, picture.frames, device, progress))


def _heights(height_map: Tensor | None, like: Picture) -> Tensor | None:
    """As masks (B, 1, H, W), from an image or a mask."""
    if isinstance(height_map, Tensor) and height_map.ndim == 4:
        height_map = Picture.of(height_map, "height_map").colors.float().mean(1)
    return like.checked_mask(height_map, "height_map")


def blend(
    matching: Matching,
    t: Schedule = 0.5,
    *,
    refine: int = 0,
    edge_width: float = EDGE_WIDTH,
    height_map: Tensor | None = None,
    device: Device = None,
    progress: Progress | None = None,
) -> Source:
    """Frames (B, H, W, C) or a latent between two textures.

    Args:
        t: A number, a list with one for each frame, or a mask (B, H, W), which is stretched to the canvas.
        refine: Gradient steps toward the mixture's statistics.
        edge_width: A mask's hard edges become a band of this share of the first texture's shorter side.
        height_map: An image or a mask of the first texture's heights. The second fills its lowest parts first.
    """
    if len(matching.sizes) != 2:
        raise ValueError(f"t moves between two textures, but the matching has {len(matching.sizes)}. Give weights.")
    within(edge_width, "edge_width", 0, 2)
    masks = matching.picture.checked_mask(t, "The mask of t") if isinstance(t, Tensor) and t.ndim > 1 else None
    values, heights = schedule(t, "t") if masks is None else masks, _heights(height_map, matching.picture)
    if refine and (masks is not None or heights is not None):
        raise ValueError(
            "Refining aims at one mix for the whole picture, so it cannot follow a mask or heights. Set refine to 0."
        )
    canvas = matching.items[0].canvas

    def weights_of(index: int, frames: Frames) -> Tensor:
        own, storage = pick(values, [index]), runtime.current().storage
        if masks is not None:
            own = resized_bilinear(own.to(storage, torch.float32), canvas.size).clamp(0, 1)
            own = widened(own, edge_width * min(matching.sizes[0]), canvas.wrap)
        if heights is not None and (masks is not None or 0 < own < 1):
            height = pick(heights, [index]).to(storage, torch.float32)
            is_of_canvas = size_of(height) == canvas.size != matching.sizes[0]
            own = lowest_first(own.to(height), height if is_of_canvas else frames.on_canvas(height))
        return torch.cat([1 - own, own])

    batches: Batches = {"t" if masks is None else "the mask": values, "height_map": heights}
    return _rendered(matching, batches, weights_of, refine, device, progress)


def blend_many(
    matching: Matching,
    weights: Weights | None = None,
    *,
    refine: int = 0,
    device: Device = None,
    progress: Progress | None = None,
) -> Source:
    """A mixture (B, H, W, C) with a weight for each texture. A weight may be a list, with a value for each frame."""
    table = mixing_weights(matching.weights if weights is None else weights, len(matching.sizes), "textures")
    return _rendered(
        matching, {"the weights": table}, lambda index, _: pick(table, [index])[0], refine, device, progress
    )
