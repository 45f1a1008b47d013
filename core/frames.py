"""How the frames of a batch are split up, and which of them a shared map is fitted on."""

import torch
from torch import Tensor

from . import runtime
from .checks import one_of
from .grids import Size
from .picture import Picture

SOURCE_STATS = ("per_frame", "uniform", "target_frame")
# `uniform` holds the frames that it fits on in memory together, so it takes an even sample of a long clip.
FIT_PIXELS, FEWEST_FIT_FRAMES = 5_000_000, 4


def chunks(count: int, size: Size) -> list[slice]:
    """Runs of frames that are worth processing together: many on a GPU, mostly single ones on a CPU."""
    step = max(1, runtime.current().tile // 32 // (size[0] * size[1]))
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def fit_frames(
    picture: Picture, source_stats: str | None, target_index: int, mask: Tensor | None = None, few: bool = False
) -> list[int] | None:
    """The frames that each clip's shared map is fitted on, or None if every frame gets its own."""
    source_stats = source_stats or ("uniform" if picture.clips else "per_frame")
    one_of(SOURCE_STATS, source_stats, "source_stats")
    if source_stats == "per_frame":
        return None
    length = len(picture) // (picture.clips or 1)
    if source_stats == "target_frame":
        if not 0 <= target_index < length:
            raise ValueError(f"target_index is {target_index}, but the frames are numbered 0 to {length - 1}.")
        chosen = [target_index]
    else:
        most = max(FEWEST_FIT_FRAMES, 0 if few else FIT_PIXELS // (picture.size[0] * picture.size[1]))
        useful = torch.arange(length)
        if mask is not None and len(mask) == length and mask.any():
            useful = useful[mask.flatten(1).any(1).cpu()]
        count = min(len(useful), most)
        chosen = useful[((torch.arange(count) + 0.5) * len(useful) / count).long()].tolist()
    return [start + frame for start in range(0, len(picture), length) for frame in chosen]
