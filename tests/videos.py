"""Video files for tests, made and read with PyAV alone."""

from dataclasses import dataclass
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import torch

BT709 = {"colorspace": 1, "color_range": 1, "color_primaries": 1, "color_trc": 1}


@dataclass
class Track:
    """A tone for each channel, which rises in loudness so that every stretch of it is its own."""

    codec: str = "aac"
    layout: str = "mono"
    language: str = "und"
    is_default: bool = True


def pitch(channel):
    """In radians a sample."""
    return 0.06 + 0.02 * channel


def _write_sound(file, stream, seconds):
    count, layout = round(48000 * seconds), stream.codec_context.layout
    waves = (
        np.sin(np.arange(count)[:, None] * pitch(np.arange(layout.nb_channels))) * np.linspace(0.2, 0.9, count)[:, None]
    )
    for start in range(0, count, 1024):
        samples = av.AudioFrame.from_ndarray(
            waves[start : start + 1024].reshape(1, -1).astype("f4"), "flt", layout.name
        )
        samples.sample_rate, samples.pts, samples.time_base = 48000, start, Fraction(1, 48000)
        file.mux(stream.encode(samples))
    file.mux(stream.encode())


def frame_of(image, layout, context):
    """Frames of PyAV's own go in as they are."""
    if isinstance(image, av.VideoFrame):
        return image
    frame = av.VideoFrame.from_ndarray((image * 255).round().byte().numpy(), "rgba" if image.shape[2] == 4 else "rgb24")
    frame.colorspace = context.colorspace
    return frame.reformat(format=layout, dst_color_range=context.color_range)


def write_video(
    path, frames, rate=24, sound="aac", rotation=0, mirrored=False, stamps=None, codec="libx264", layout="yuv420p",
    options=None, **tags,
):  # fmt: skip
    """`sound` is a codec or a list of tracks. `stamps` may have one more than there are frames, for the end."""
    stamps = stamps or list(range(len(frames)))
    lengths = dict(zip(stamps, np.diff([*stamps, stamps[-1] + 1]).tolist(), strict=True))
    options = options or {}
    quality = {"crf": "8"} if codec.startswith("lib") and "qp" not in options else {}
    index_first = {"movflags": "faststart"} if path.suffix in (".mp4", ".mov") else {}
    with av.open(str(path), "w", container_options=index_first) as file:
        video = file.add_stream(codec, rate, {"g": "7"} | quality | options)
        context = video.codec_context
        size = frames[0].shape[:2] if torch.is_tensor(frames[0]) else (frames[0].height, frames[0].width)
        context.height, context.width, context.pix_fmt = *size, layout
        for name, value in tags.items():
            setattr(context, name, value)
        if rotation or mirrored:
            video.set_display_rotation(rotation, hflip=mirrored)
        tracks = []
        for track in [Track(sound)] if isinstance(sound, str) else sound or []:
            tracks.append(file.add_stream(track.codec, 48000, layout=track.layout))
            tracks[-1].metadata["language"], tracks[-1].disposition = track.language, int(track.is_default)
        packets = []
        for stamp, image in zip(stamps, frames, strict=False):
            frame = frame_of(image, layout, context)
            frame.pts, frame.time_base = stamp, 1 / Fraction(rate)
            packets += video.encode(frame)
        for packet in [*packets, *video.encode()]:
            packet.duration = lengths[packet.pts]
            file.mux(packet)
        for track in tracks:
            _write_sound(file, track, len(frames) / rate)


def yuv_frame(signal, red, blue, bits):
    """Limited-range YUV 4:4:4 of a signal (H, W, 3), by the formula, with those weights of red and blue in luma."""
    r, g, b = signal.double().numpy().transpose(2, 0, 1)
    y = red * r + (1 - red - blue) * g + blue * b
    planes = [16 + 219 * y, 128 + 112 * (b - y) / (1 - blue), 128 + 112 * (r - y) / (1 - red)]
    frame = av.VideoFrame(y.shape[1], y.shape[0], "yuv444p10le" if bits == 10 else "yuv444p")
    for plane, values in zip(frame.planes, planes, strict=True):
        rows = np.frombuffer(plane, "u2" if bits == 10 else "u1").reshape(frame.height, -1)
        rows[:, : frame.width] = (values * 2 ** (bits - 8)).round()
    return frame


def lumas(path):
    """The first plane of every frame, in levels of 255."""
    with av.open(str(path)) as file:
        frames = list(file.decode(video=0))
    bits = frames[0].format.components[0].bits
    planes = [
        np.frombuffer(x.planes[0], "u2" if bits > 8 else "u1").reshape(x.height, -1)[:, : x.width] for x in frames
    ]
    return np.stack(planes) / 2 ** (bits - 8)


def channels_of(path, track=0):
    """(samples, channels)."""
    with av.open(str(path)) as file:
        packed = av.AudioResampler("flt")
        frames = [piece for frame in file.decode(audio=track) for piece in packed.resample(frame)]
    return np.concatenate(
        [np.frombuffer(x.planes[0], "f4").reshape(-1, x.layout.nb_channels)[: x.samples] for x in frames]
    )


def read_video(path):
    """As a player shows it."""
    with av.open(str(path)) as file:
        stream = file.streams.video[0]
        decoded, context = list(file.decode(stream)), stream.codec_context
        first = decoded[0]
        found = SimpleNamespace(
            times=[frame.time for frame in decoded],
            duration=file.duration / av.time_base,
            rate=stream.guessed_rate,
            aspect=stream.sample_aspect_ratio,
            sound=channels_of(path)[:, 0] if file.streams.audio else np.zeros(0),
            layout=first.format.name,
            tags=(first.colorspace, first.color_range, context.color_primaries, context.color_trc),
        )
    frames = np.stack([np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90)) for frame in decoded])
    found.frames = torch.from_numpy(frames) / 255
    return found
