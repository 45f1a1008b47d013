"""Carries a video's sound tracks over to a new file."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any

import av
import av.filter

from .video_reading import fraction

# The sound that players expect in each kind of file.
COPIED = {".mp4": ("aac", "mp3", "ac3", "eac3", "alac"), ".webm": ("opus", "vorbis")}
COPIED |= {".mov": COPIED[".mp4"], ".mkv": (*COPIED[".mp4"], *COPIED[".webm"], "mp2", "flac", "dts", "truehd")}
RAW = ("pcm_s16le", "pcm_s24le", "pcm_s32le", "pcm_f32le")
# Counts of channels that have one usual arrangement of speakers.
USUAL_COUNTS = (1, 2, 6, 8)
RATE, LOWEST_MP3_RATE = 48000, 16000
# An encoder's delay is shorter than this, in seconds. A longer lead is sound that plays, or that an edit list hides.
ENCODER_DELAY = Fraction(1, 10)
# Some languages have two codes, and a MOV takes only one of them.
MOV_LANGUAGES = {"deu": "ger", "fre": "fra", "nld": "dut", "swe": "sve", "ell": "gre", "isl": "ice", "zho": "chi"}

logger = logging.getLogger(__name__)


def _can_copy(context: Any, suffix: str) -> bool:
    name = context.codec.canonical_name
    # Matroska would go on skipping the samples that an edit list hid, though they are gone.
    skips = suffix in (".mkv", ".webm") and getattr(context, "initial_padding", 0) > ENCODER_DELAY * context.sample_rate
    return name in COPIED[suffix] and not skips and not (name == "mp3" and context.sample_rate < LOWEST_MP3_RATE)


def _add_encoded(output: Any, suffix: str, context: Any) -> Any:
    name, count, layout = context.codec.canonical_name, context.channels, context.layout.name
    # Raw sound often says only how many channels it has.
    usual = layout if layout == "quad" else f"{count}c"
    is_usual = count in USUAL_COUNTS or (count in (4, 5) and suffix != ".webm")
    if suffix in (".mov", ".mkv") and (name.startswith("pcm") or not is_usual):
        return output.add_stream(name if name in RAW else "pcm_s24le", context.sample_rate, layout=layout)
    if is_usual:
        return output.add_stream("libopus" if suffix == ".webm" else "aac", RATE, layout=usual)
    # AAC would take one of these channels for the subwoofer, and keep only its bass.
    return output.add_stream("libopus", RATE, {"mapping_family": "255"}, layout=layout)


class Track:
    """One track of the new file, which takes the source's packets."""

    def __init__(self, source: Any, output: Any, suffix: str) -> None:
        self.is_copied, self._kind = _can_copy(source.codec_context, suffix), tuple[Any, ...]()
        self._graph: Any = None
        self._end: float | None = None
        if self.is_copied:
            self.stream = output.add_stream_from_template(source)
        else:
            self.stream = _add_encoded(output, suffix, source.codec_context)
        self.stream.metadata.update({key: x for key, x in source.metadata.items() if key in ("language", "title")})
        if suffix == ".mov" and source.language in MOV_LANGUAGES:
            self.stream.metadata["language"] = MOV_LANGUAGES[source.language]
        self.stream.disposition = source.disposition.value

    def _encoded(self, frame: Any) -> list[Any]:
        """The packets that are ready after this frame. None flushes the filters."""
        if self._graph is None:
            return []
        self._graph.push(frame)
        packets = []
        with suppress(av.BlockingIOError, av.EOFError):
            while ready := self._graph.pull():
                self._end = ready.time + ready.samples / ready.sample_rate
                packets += self.stream.encode(ready)
        return packets

    def _start_filters(self, frame: Any) -> Any:
        """They fill gaps with silence, so that the sound stays with the picture."""
        context, graph = self.stream.codec_context, av.filter.Graph()
        given = f"sample_rate={frame.sample_rate}:sample_fmt={frame.format.name}:channel_layout={frame.layout.name}"
        goes_on = "" if self._end is None else f":first_pts={round(self._end * frame.sample_rate)}"
        graph.link_nodes(
            graph.add("abuffer", f"{given}:time_base={fraction(frame.time_base)}"),
            graph.add("aresample", f"{context.sample_rate}:async=1:min_hard_comp=0.01{goes_on}"),
            graph.add("aformat", f"sample_fmts={context.format.name}:channel_layouts={context.layout.name}"),
            graph.add("abuffersink"),
        ).configure()
        return graph

    def packets_for(self, packet: Any) -> list[Any]:
        if self.is_copied:
            packet.stream = self.stream
            return [packet]
        try:
            frames, packets = packet.decode(), []
        except av.FFmpegError:
            logger.warning("The sound is damaged at %.1f s, and is silent there.", packet.pts * packet.time_base)
            return []
        for frame in frames:
            # A broadcast can change from stereo to surround sound.
            if (kind := (frame.sample_rate, frame.format.name, frame.layout.name)) != self._kind:
                packets += self._encoded(None)
                self._graph, self._kind = self._start_filters(frame), kind
            packets += self._encoded(frame)
        return packets

    def last_packets(self) -> list[Any]:
        return [] if self.is_copied else [*self._encoded(None), *self.stream.encode()]


class Sound:
    """Copies every sound track from `start` to `stop`, in seconds, or encodes those that the new file cannot hold."""

    def __init__(self, source: Any, output: Any, suffix: str, start: Fraction, stop: Fraction | None) -> None:
        self.output, self.start, self.stop = output, start, stop
        usable = [stream for stream in source.streams.audio if stream.codec_context and stream.codec_context.channels]
        if len(usable) < len(source.streams.audio):
            logger.warning("A sound track that FFmpeg cannot decode, such as a phone's spatial audio, is left out.")
        self.tracks = {stream.index: Track(stream, output, suffix) for stream in usable}
        packets = source.demux(usable) if usable else ()
        self.packets: Iterator[Any] = (packet for packet in packets if packet.pts is not None)
        self.unfinished = set(self.tracks)

    def write_until(self, seconds: Fraction | None) -> None:
        """Sound is written along with the pictures, or the file would have to wait for all of them."""
        while self.unfinished and (packet := next(self.packets, None)) is not None:
            tick, index = fraction(packet.time_base), packet.stream.index
            time = packet.pts * tick
            if self.stop is not None and time >= self.stop:
                self.unfinished.discard(index)
            # A decoder needs the packet before the first one that is heard.
            elif time + (2 * packet.duration or 1) * tick > self.start:
                shift = round(self.start / tick)
                packet.pts, packet.dts = packet.pts - shift, packet.dts - shift
                self.output.mux(self.tracks[index].packets_for(packet))
            if seconds is not None and time > seconds:
                return

    def finish(self) -> None:
        self.write_until(None)
        self.output.mux([packet for track in self.tracks.values() for packet in track.last_packets()])
