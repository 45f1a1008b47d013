"""Carries a video's sound tracks over to a new file."""

import logging
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from .video_reading import fraction

# The sound that players expect in each kind of file.
COPIED = {".mp4": ("aac", "mp3", "ac3", "eac3", "alac"), ".webm": ("opus", "vorbis")}
COPIED[".mov"] = (*COPIED[".mp4"], "pcm_s16le", "pcm_s24le", "pcm_s32le", "pcm_s16be", "pcm_s24be")
COPIED[".mkv"] = (*COPIED[".mov"], *COPIED[".webm"], "mp2", "flac", "dts", "truehd", "pcm_f32le")
# Counts of channels that have one usual arrangement of speakers.
USUAL_COUNTS = (1, 2, 6, 8)
RATE = 48000
# Some languages have two codes, and a MOV takes only one of them.
MOV_LANGUAGES = {"deu": "ger", "fre": "fra", "nld": "dut", "swe": "sve", "ell": "gre", "isl": "ice", "zho": "chi"}

logger = logging.getLogger(__name__)


def _add_track(output: Any, suffix: str, source: Any) -> tuple[Any, bool]:
    """The new track, and whether it takes the source's packets as they are."""
    context = source.codec_context
    name, count = context.codec.canonical_name, context.channels
    if name in COPIED[suffix]:
        return output.add_stream_from_template(source), True
    if count in USUAL_COUNTS:
        # Raw sound often says only how many channels it has.
        return output.add_stream("libopus" if suffix == ".webm" else "aac", RATE, layout=f"{count}c"), False
    if count in (4, 5) and suffix != ".webm":
        layout = context.layout.name if context.layout.name == "quad" else f"{count}c"
        return output.add_stream("aac", RATE, layout=layout), False
    # AAC would take one of these channels for the subwoofer, and keep only its bass.
    codec, options = ("pcm_s24le", {}) if suffix == ".mov" else ("libopus", {"mapping_family": "255"})
    return output.add_stream(codec, RATE, options, layout=context.layout.name), False


class Sound:
    """Copies every sound track from `start` to `stop`, in seconds, or encodes those that the new file cannot hold."""

    def __init__(self, source: Any, output: Any, suffix: str, start: Fraction, stop: Fraction | None) -> None:
        self.output, self.start, self.stop, self.tracks = output, start, stop, {}
        usable = [stream for stream in source.streams.audio if stream.codec_context and stream.codec_context.channels]
        if len(usable) < len(source.streams.audio):
            logger.warning("A sound track that FFmpeg cannot decode, such as a phone's spatial audio, is left out.")
        for stream in usable:
            track, _ = self.tracks[stream.index] = _add_track(output, suffix, stream)
            track.metadata.update({key: text for key, text in stream.metadata.items() if key in ("language", "title")})
            if suffix == ".mov" and stream.language in MOV_LANGUAGES:
                track.metadata["language"] = MOV_LANGUAGES[stream.language]
            track.disposition = stream.disposition.value
        packets = source.demux(usable) if usable else ()
        self.packets: Iterator[Any] = (packet for packet in packets if packet.pts is not None)
        self.unfinished = set(self.tracks)

    def write_until(self, seconds: Fraction | None) -> None:
        """Sound is written along with the pictures, or the file would have to wait for all of them."""
        while self.unfinished and (packet := next(self.packets, None)) is not None:
            tick = fraction(packet.time_base)
            time, (track, is_copied) = packet.pts * tick, self.tracks[packet.stream.index]
            if self.stop is not None and time >= self.stop:
                self.unfinished.discard(packet.stream.index)
            # A decoder needs the packet before the first one that is heard.
            elif time + (2 * packet.duration or 1) * tick > self.start:
                shift = round(self.start / tick)
                packet.pts, packet.dts = packet.pts - shift, packet.dts - shift
                if is_copied:
                    packet.stream = track
                    self.output.mux(packet)
                else:
                    self.output.mux([piece for frame in packet.decode() for piece in track.encode(frame)])
            if seconds is not None and time > seconds:
                return

    def finish(self) -> None:
        self.write_until(None)
        for track, is_copied in self.tracks.values():
            self.output.mux([] if is_copied else track.encode())
