"""Images and latents as they arrive from users, checked once and handed back in the form they came in."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from .. import runtime
from ..checks import pick
from .grids import Size, Wrap, size_of
from .resampling import filled, resized

type Latent = dict[str, Any]
type Source = Tensor | Latent
"""An image (B, H, W, C) in [0, 1], or a latent as ComfyUI holds it: {"samples": (B, C, [T,] H, W), ...}."""
type Emit = Callable[[int, Tensor], None]
"""Takes finished frames (B, C, H, W) with the number of the first."""

MAX_PIXELS = 2**27
# Work is done in whole cells and with margins, so a thinner strip costs nearly as much as one this thick.
THINNEST = 64
# Resampling overshoots white by less than this.
OVERSHOOT = 1.25

logger = logging.getLogger(__name__)


def check_size(height: int, width: int, name: str) -> None:
    if height * width > MAX_PIXELS:
        raise ValueError(
            f"{name} is {width} x {height}, above the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down first."
        )
    if max(height, width) * THINNEST > MAX_PIXELS:
        raise ValueError(
            f"{name} is {width} x {height}, above the limit of {MAX_PIXELS // THINNEST:,} for a side. Make it shorter."
        )


def _finite_range(x: Tensor, name: str) -> tuple[float, float]:
    if x.numel() == 0:
        raise ValueError(f"{name} is empty: its shape is {tuple(x.shape)}.")
    low, high = x.detach().aminmax()
    if not (low.isfinite() and high.isfinite()):
        raise ValueError(f"{name} contains NaN or infinity. Check the step that made it.")
    return float(low), float(high)


@dataclass(frozen=True)
class Picture:
    frames: Tensor
    """(frames, C, H, W), with alpha if there is any: a view of what the user gave, never written to."""
    latent: Latent | None = None
    clips: int | None = None
    """For a video latent, how many clips its frames belong to."""
    is_hdr: bool = False
    """Whether it has light above white or colours outside sRGB, which grades and repairs keep."""

    @classmethod
    def of(cls, source: "Source | Picture", name: str) -> "Picture":
        if isinstance(source, Picture):
            return source
        return cls._of_latent(source, name) if isinstance(source, dict) else cls._of_image(source, name)

    @classmethod
    def _of_image(cls, image: Tensor, name: str) -> "Picture":
        if not isinstance(image, Tensor) or image.ndim != 4 or image.shape[3] not in (1, 3, 4):
            came = f"has shape {tuple(image.shape)}" if isinstance(image, Tensor) else f"is a {type(image).__name__}"
            raise ValueError(f"{name} must be a tensor (batch, height, width, 1, 3 or 4 channels), but {came}.")
        check_size(image.shape[1], image.shape[2], name)
        low, high = _finite_range(image, name)
        # An HDR picture has very bright parts, but is not that bright all over.
        if not image.is_floating_point() or (high > 8 and image.float().mean() > 4) or low < -8:
            raise ValueError(
                f"{name} must hold floats from 0 to 1, but holds {image.dtype} from {low:g} to {high:g}. "
                "Divide 8-bit values by 255."
            )
        frames, is_hdr = image.detach().permute(0, 3, 1, 2), max(high, 1 - low) > OVERSHOOT
        return cls(frames.expand(-1, 3, -1, -1) if image.shape[3] == 1 else frames, is_hdr=is_hdr)

    @classmethod
    def _of_latent(cls, latent: Latent, name: str) -> "Picture":
        samples = latent.get("samples")
        if not isinstance(samples, Tensor) or samples.is_nested:
            raise ValueError(f"{name} is a nested latent, such as video with audio. Separate it and use the video.")
        if samples.ndim not in (4, 5) or latent.get("type") == "audio":
            raise ValueError(f"{name} is an audio or other latent of shape {tuple(samples.shape)}. Use a picture's.")
        _finite_range(samples, name)
        # Some image models keep a time axis of length one. Their items are pictures, not clips.
        if samples.ndim == 4 or samples.shape[2] == 1:
            return cls(samples.detach().flatten(2, -2), latent)
        return cls(samples.detach().transpose(1, 2).flatten(0, 1), latent, len(samples))

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, items: slice | list[int]) -> "Picture":
        return replace(self, frames=pick(self.frames, items))

    @property
    def size(self) -> Size:
        return size_of(self.frames)

    @property
    def alpha(self) -> Tensor | None:
        if self.latent is not None or self.frames.shape[1] != 4:
            return None
        return self.frames[:, 3:].to(runtime.current().storage, torch.float32).clamp(0, 1)

    @property
    def colors(self) -> Tensor:
        return self.frames if self.latent is not None else self.frames[:, :3]

    def pixels(self) -> Tensor:
        """What a codec should see: float32, where the job runs, with nothing of the pixels that alpha hides."""
        x = self.colors.to(runtime.current().storage, torch.float32).contiguous(memory_format=torch.channels_last)
        return x if (alpha := self.alpha) is None else filled(x, alpha)

    def in_range(self) -> Tensor:
        """The pixels without their light above white, which no network was trained on."""
        return self.pixels().clamp(0, 1) if self.is_hdr else self.pixels()

    def tell_of_clipping(self, name: str) -> None:
        if self.is_hdr:
            logger.warning(
                "%s has light above white, which painting clips. Tone-map it first to keep its detail.", name
            )

    def resized(self, size: Size, wrap: Wrap) -> "Picture":
        if size == self.size:
            return self
        alpha = self.alpha
        frames = resized(self.pixels() if alpha is None else torch.cat([self.pixels(), alpha], 1), size, wrap)
        return replace(self, frames=(frames if self.latent or self.is_hdr else frames.clamp(0, 1)).to(self.frames))

    def finished(self, made: Tensor, amount: Tensor | None = None, keeps_range: bool = False) -> Tensor:
        """Frames like this picture's, from pixels that the caller gives up: in range, masked, and with alpha."""
        if self.latent is None and not (keeps_range and self.is_hdr):
            made = made.clamp_(0, 1)
        if (alpha := self.alpha) is not None:
            amount = (alpha > 0) * (1.0 if amount is None else amount.to(alpha))
        if amount is not None:
            made = torch.lerp(self.colors.to(made), made, amount.to(made))
        made = made.to(self.frames)
        return made if alpha is None else torch.cat([made, self.frames[:, 3:].expand(len(made), -1, -1, -1)], 1)

    def wanted(self, count: int) -> range:
        """Which of a job's frames are to be rendered."""
        return range(count)

    def collected(self, count: int, render: Callable[[Emit], None]) -> Tensor:
        """The `count` frames that `render` emits, with this picture's type and device."""
        out = self.frames[:0]

        def emit(start: int, frames: Tensor) -> None:
            nonlocal out
            if len(frames) == count:
                out = frames.to(self.frames)
                return
            if not len(out):
                out = self.frames.new_empty(count, *size_of(frames), frames.shape[1]).permute(0, 3, 1, 2)
            out[start : start + len(frames)] = frames

        render(emit)
        return out

    def returned(self, frames: Tensor) -> Source:
        """The frames in the layout that this picture came in."""
        if self.latent is None:
            return frames.permute(0, 2, 3, 1).contiguous()
        if self.latent["samples"].ndim == 5:
            frames = frames.unflatten(0, (self.clips or len(frames), -1)).transpose(1, 2)
        return self.latent | {"samples": frames.contiguous()}

    def checked_mask(self, mask: Tensor | None, name: str) -> Tensor | None:
        """The mask as (B, 1, H, W), still at its own size."""
        if mask is None:
            return None
        if not isinstance(mask, Tensor) or not (mask.ndim in (2, 3) or (mask.ndim == 4 and mask.shape[1] == 1)):
            came = tuple(mask.shape) if isinstance(mask, Tensor) else type(mask).__name__
            raise ValueError(f"{name} must be a tensor (batch, height, width), not {came}.")
        if _finite_range(mask, name)[1] > 8:
            raise ValueError(f"{name} must hold values from 0 to 1. Divide 8-bit values by 255.")
        mask = mask.detach().to(self.frames.device).reshape(-1, 1, *mask.shape[-2:])
        if not self.clips or len(mask) in (1, len(self)):
            return mask
        if len(mask) == self.clips:
            return mask.repeat_interleave(len(self) // self.clips, 0)
        # A video's masks are drawn on its frames, of which its latent has fewer.
        length = len(self) // self.clips
        runs = (
            mask[len(mask) * index // length : math.ceil(len(mask) * (index + 1) / length)] for index in range(length)
        )
        return torch.stack([run.float().mean(0) for run in runs]).repeat(self.clips, 1, 1, 1)
