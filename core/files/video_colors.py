"""Between a video's pixels and sRGB, in which all jobs work."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import av
import av.filter
import numpy as np
import torch
from torch import Tensor

from .deep import samples_of
from .primaries import BT2020, CINEMA_P3, DISPLAY_P3, SRGB, Primaries, converted
from .profiles import from_linear, to_linear

# The codes of ITU-T H.273.
RGB, BT709, UNSPECIFIED, BT601, PQ, HLG = 0, 1, 2, 6, 16, 18
LIMITED, FULL = 1, 2
WIDE_PRIMARIES = {9: BT2020, 11: CINEMA_P3, 12: DISPLAY_P3}
# In nits: the white of paper in HDR (ITU-R BT.2408), and the peak of the screen that HDR is made for.
PAPER_WHITE, PEAK = 203, 1000
# The constants of PQ and HLG, from ITU-R BT.2100.
M1, M2, C1, C2, C3 = 2610 / 16384, 2523 / 32, 107 / 128, 2413 / 128, 2392 / 128
A, B, C, SYSTEM_GAMMA = 0.17883277, 0.28466892, 0.55991073, 1.2
LUMINANCE = torch.tensor([[0.2627], [0.6780], [0.0593]])
# Light up to half of paper white stays as it is, and the rest is rolled off.
TONE_MAP = f"tonemap=mobius:param=0.5:desat=0:peak={PEAK / PAPER_WHITE}"
SCALING = "flags=spline+accurate_rnd+full_chroma_int+full_chroma_inp:sws_dither=none"
# FFmpeg converts YUV's white to this in 16 bits. Taking it for 65535 would shift the colours at every save.
YUV_WHITE = 255 * 256


def filtered(frames: Sequence[Any], *filters: str) -> list[Any]:
    """The frames after a chain of FFmpeg's filters, each written as `name=options`."""
    first, graph = frames[0], av.filter.Graph()
    source = f"buffer=video_size={first.width}x{first.height}:pix_fmt={first.format.name}:time_base=1/1"
    source += f":colorspace={int(first.colorspace)}:range={int(first.color_range)}"
    steps = (step.partition("=") for step in (source, *filters, "buffersink"))
    graph.link_nodes(*(graph.add(name, options or None) for name, _, options in steps)).configure()
    for frame in (*frames, None):
        graph.vpush(frame)
    return [graph.vpull() for _ in frames]


def _tone_mapped(light: Tensor) -> Tensor:
    frame = av.VideoFrame.from_ndarray(light.clamp_min(0).contiguous().numpy(), "gbrpf32le")
    return torch.from_numpy(samples_of(filtered([frame], TONE_MAP)[0]))


@dataclass(frozen=True)
class ColorTags:
    """What a video's numbers mean. The fields have FFmpeg's names."""

    colorspace: int = BT709
    color_range: int = LIMITED
    color_primaries: int = BT709
    color_trc: int = BT709

    @classmethod
    def of(cls, frame: Any, context: Any) -> Self:
        """What a video leaves unsaid is guessed as players guess it."""
        primaries, transfer = int(context.color_primaries), int(context.color_trc)
        if is_rgb(frame):
            return cls(BT709, LIMITED, primaries, transfer)
        is_hd = frame.width >= 1280 or frame.height > 576
        matrix = (BT709 if is_hd else BT601) if frame.colorspace in (RGB, UNSPECIFIED) else int(frame.colorspace)
        is_full = frame.color_range == FULL or frame.format.name.startswith("yuvj")
        return cls(matrix, FULL if is_full else LIMITED, primaries, transfer)

    @property
    def is_hdr(self) -> bool:
        return self.color_trc in (PQ, HLG)

    @property
    def is_wide(self) -> bool:
        """Whether it can hold light or colours that sRGB cannot."""
        return self.is_hdr or self.color_primaries in WIDE_PRIMARIES

    @property
    def _primaries(self) -> Primaries:
        is_assumed = self.is_hdr and self.color_primaries == UNSPECIFIED
        return BT2020 if is_assumed else WIDE_PRIMARIES.get(self.color_primaries, SRGB)

    def _light(self, signal: Tensor) -> Tensor:
        """As a screen gives it off, with paper white at 1."""
        if self.color_trc == PQ:
            root = signal ** (1 / M2)
            return ((root - C1).clamp_min(0) / (C2 - C3 * root)) ** (1 / M1) * (10_000 / PAPER_WHITE)
        if self.color_trc == HLG:
            scene = torch.where(signal <= 0.5, signal.square() / 3, (((signal - C) / A).exp() + B) / 12)
            return scene * ((scene @ LUMINANCE) ** (SYSTEM_GAMMA - 1) * (PEAK / PAPER_WHITE))
        return to_linear(signal)

    def _signal(self, light: Tensor) -> Tensor:
        if self.color_trc == PQ:
            power = (light * (PAPER_WHITE / 10_000)) ** M1
            return ((C1 + C2 * power) / (1 + C3 * power)) ** M2
        if self.color_trc == HLG:
            shown = light * (PAPER_WHITE / PEAK)
            scene = shown * (shown @ LUMINANCE + 1e-12) ** (1 / SYSTEM_GAMMA - 1)
            return torch.where(scene <= 1 / 12, (3 * scene).sqrt(), A * (12 * scene - B).log() + C)
        return from_linear(light)

    def decoded(self, frame: Any, size: tuple[int, int], has_alpha: bool, keeps_range: bool) -> Tensor:
        """The frame as sRGB (H, W, C) of that size. With `keeps_range`, what sRGB cannot show lies outside [0, 1]."""
        scale = f"scale=h={size[0]}:w={size[1]}:{SCALING}"
        if not is_rgb(frame):
            scale += f":in_color_matrix={self.colorspace}:in_range={self.color_range}"
            layout, white = "gbrap16le" if has_alpha else "gbrp16le", YUV_WHITE
        elif frame.format.components[0].bits > 8:
            layout, white = "gbrap16le" if has_alpha else "gbrp16le", 65535
        else:
            layout, white = "rgba" if has_alpha else "rgb24", 255
        image = torch.from_numpy(samples_of(filtered([frame], scale, f"format={layout}")[0]))
        image[..., :3].div_(white).clamp_max_(1)
        image[..., 3:].div_(255 if white == 255 else 65535)
        if self.is_wide:
            # FFmpeg's own conversion of HDR clips light above white, or takes seconds to start.
            light = converted(self._light(image[..., :3]), self._primaries, SRGB)
            if not keeps_range:
                light = (_tone_mapped(light) if self.is_hdr else light).clamp(0, 1)
            image[..., :3] = from_linear(light)
        return image

    def encoded(self, image: Tensor, layout: str) -> Any:
        """An sRGB image (H, W, C) as a frame in that pixel format."""
        colors, alpha = image.float().cpu().tensor_split([3], 2)
        if self.is_wide:
            colors = self._signal(converted(to_linear(colors), SRGB, self._primaries).clamp_min(0))
        # Straight to a full range of few bits, FFmpeg puts grey half a level off. By way of 16 bits it does not, but
        # it then drops the low bits without scaling.
        bits = av.VideoFormat(layout).components[0].bits
        white = YUV_WHITE * (1 - 2**-bits if self.color_range == FULL else 1)
        values = torch.cat([colors.clamp(0, 1) * white, alpha.clamp(0, 1) * 65535], 2).round_()
        a = "a" * alpha.shape[2]
        frame = av.VideoFrame.from_ndarray(values.numpy().astype(np.uint16, order="C"), f"gbr{a}p16le")
        to_yuv = f"scale=out_color_matrix={self.colorspace}:out_range={self.color_range}:{SCALING}"
        # Players take halved colour to lie at the left of its pixels.
        halve = f"{to_yuv}:out_chroma_loc=left"
        return filtered([frame], to_yuv, f"format=yuv{a}444p16le", halve, f"format={layout}")[0]


def is_rgb(frame: Any) -> bool:
    return frame.format.is_rgb or frame.format.has_palette
