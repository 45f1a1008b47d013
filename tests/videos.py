"""Video files for tests, made and read with PyAV alone."""

from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import torch


def write_video(path, frames, rate=24, sound="aac", rotation=0, stamps=None, codec="libx264", layout="yuv420p", **tags):
    """With a tone that rises in loudness, so that every stretch of it is its own."""
    with av.open(str(path), "w") as file:
        video = file.add_stream(codec, rate, {"crf": "8", "g": "7"})
        context = video.codec_context
        context.height, context.width, context.pix_fmt = *frames.shape[1:3], layout
        for name, value in tags.items():
            setattr(video.codec_context, name, value)
        if rotation:
            video.set_display_rotation(rotation)
        audio = sound and file.add_stream(sound, 48000, layout="mono")
        for number, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray((image * 255).round().byte().numpy(), "rgb24")
            frame.colorspace = video.codec_context.colorspace
            frame = frame.reformat(format=layout, dst_color_range=video.codec_context.color_range)
            frame.pts, frame.time_base = stamps[number] if stamps else number, 1 / Fraction(rate)
            file.mux(video.encode(frame))
        file.mux(video.encode())
        if audio:
            count = round(48000 * len(frames) / rate)
            wave = np.sin(np.arange(count) * 0.06) * np.linspace(0.2, 0.9, count)
            samples = av.AudioFrame.from_ndarray(wave[None].astype(np.float32), "fltp", "mono")
            samples.sample_rate, samples.pts = 48000, 0
            file.mux([*audio.encode(samples), *audio.encode()])


def read_video(path):
    """As a player shows it."""
    with av.open(str(path)) as file:
        decoded, rate = list(file.decode(video=0)), file.streams.video[0].guessed_rate
    with av.open(str(path)) as file:
        sound = [frame.to_ndarray()[0] for frame in file.decode(audio=0)] if file.streams.audio else [[]]
    first = decoded[0]
    frames = np.stack([np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90)) for frame in decoded])
    return SimpleNamespace(
        frames=torch.from_numpy(frames) / 255,
        times=[frame.time for frame in decoded],
        rate=rate,
        sound=np.concatenate(sound),
        layout=first.format.name,
        tags=(first.colorspace, first.color_range, first.color_primaries, first.color_trc),
    )
