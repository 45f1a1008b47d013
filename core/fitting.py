"""Which frames and pixels the content's statistics are taken from."""

from dataclasses import dataclass

from torch import Tensor

from .cascade import Cascade, Pass
from .checks import pick_mask
from .codecs.codec import Codec
from .features import codec_for
from .frames import chunks, fit_frames
from .picture import Picture, Source
from .style import Style, batched

Sample = tuple[Picture, Tensor | None, Tensor | None]
"""Frames, their mask for measuring, and their mask for moving."""


@dataclass(frozen=True)
class Fit:
    source_stats: str | None
    target_index: int
    picture: Picture | None
    mask: Tensor | None

    @classmethod
    def of(
        cls,
        content: Picture,
        codec: Codec,
        source_stats: str | None,
        target_index: int,
        on: Source | None,
        mask: Tensor | None,
    ) -> "Fit":
        picture = None if on is None else Picture.of(on, "fit_on")
        fitted = content if picture is None else picture
        codec_for(fitted, codec, "fit_on")
        is_shared = fit_frames(content, source_stats, target_index) is not None or picture is not None
        mask = fitted.checked_mask(mask, "fit_mask")
        if mask is not None:
            if len(mask) not in (1, len(fitted)):
                raise ValueError(
                    f"fit_mask has a batch of {len(mask)} for {len(fitted)} frames. Give one, or one each."
                )
            if not (mask.any() if is_shared else mask.flatten(1).any(1).all()):
                raise ValueError("fit_mask is empty, so there is nothing to fit on. Paint, invert or disconnect it.")
        return cls(source_stats, target_index, picture, mask)

    def sample(self, content: Picture, mask: Tensor | None, few: bool = False) -> Sample | None:
        """What one map for the whole clip is fitted on, or None if each frame is fitted for itself."""
        if self.picture is None:
            counted = mask if self.mask is None else self.mask
            frames = fit_frames(content, self.source_stats, self.target_index, counted, few)
            if frames is None or len(content) == 1:
                return None
            return content[frames], pick_mask(counted, frames), pick_mask(mask, frames)
        # A mask that follows the clip's frames says nothing about other frames.
        still = mask if mask is None or len(mask) == 1 else None
        frames = fit_frames(self.picture, "uniform", 0, self.mask) or []
        return self.picture[frames], still if self.mask is None else pick_mask(self.mask, frames), still


def own_style(content: Picture, cascade: Cascade, fit: Fit, mask: Tensor | None) -> Style:
    """The content as a style, measured just as the cascade will see it, so that moving to it changes nothing."""
    step = Pass([max(level for step in cascade.passes for level in step.levels)], cascade.passes[0].brush_size)

    def style(frames: Picture, counted: Tensor | None, groups: int | None) -> Style:
        features = cascade.encode(frames.pixels(), frames, step)
        return Style(cascade.codec.id, features.gaussians(frames.weights(counted), groups))

    if sample := fit.sample(content, mask):
        return style(sample[0], sample[1], sample[0].clips or 1)
    counted = mask if fit.mask is None else fit.mask
    return batched(
        [style(content[items], pick_mask(counted, items), None) for items in chunks(len(content), content.size)]
    )
