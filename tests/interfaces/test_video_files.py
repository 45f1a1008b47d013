"""We read what a player shows, and a result keeps all the picture, sound and timing that its format can hold."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest
import torch

from ot_style.cli import main
from ot_style.core.files import video_reading
from ot_style.core.files.deep import encoded
from ot_style.core.files.profiles import to_linear
from ot_style.core.files.video_colors import filtered
from ot_style.core.files.video_reading import Trim, Video
from ot_style.core.image_files import read_image, write_image
from tests.pictures import panning, psnr, sample
from tests.videos import BT709, Track, channels_of, lumas, pitch, read_video, write_video, yuv_frame

SIZE = (64, 96)
OUTPUTS = ["out.mp4", "out.mov", "out.mkv", "out.webm"]
LOSSLESS = {"qp": "0"}
# From ITU-R BT.2087.
TO_BT2020 = torch.tensor([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def save_again(source, output):
    assert main(["grade", source, "sample:shapes", "--strength", "0", "-o", output]) == 0


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize(("rotation", "shape"), [(0, Fraction(4, 3)), (90, Fraction(3, 4))])
def test_a_stated_pixel_shape_is_kept(folder, output, rotation, shape):
    write_video(folder / "in.mp4", panning(3, SIZE), rotation=rotation, sample_aspect_ratio=Fraction(4, 3))
    save_again("in.mp4", output)
    assert read_video(folder / output).aspect == shape


def write_hdr(path, light, transfer):
    """Of sRGB's linear light (H, W, 3), with paper white at 203 nits, by the formulas of ITU-R BT.2100."""
    nits = 203 * light @ TO_BT2020.T
    if transfer == 16:
        power = (nits / 10_000) ** 0.1593017578125
        signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    else:
        luminance = (nits / 1000 * torch.tensor([0.2627, 0.6780, 0.0593])).sum(2, keepdim=True)
        scene = nits / 1000 * (luminance + 1e-9) ** (-0.2 / 1.2)
        signal = torch.where(
            scene < 1 / 12, (3 * scene).sqrt(), 0.17883277 * (12 * scene - 0.28466892).log() + 0.5599107
        )
    tags = {"colorspace": 9, "color_range": 1, "color_primaries": 9, "color_trc": transfer}
    frames = [yuv_frame(signal, 0.2627, 0.0593, 10) for _ in range(2)]
    write_video(path, frames, layout="yuv444p10le", options=LOSSLESS, **tags)


@pytest.mark.parametrize("transfer", [16, 18], ids=["PQ", "HLG"])
class TestHDR:
    @pytest.fixture(autouse=True)
    def clip(self, folder, transfer):
        """A photograph, under a strip of highlights from paper white to four times that."""
        self.picture = sample("coffee", *SIZE)[0] * 0.7
        light = to_linear(self.picture)
        light[:16] = torch.linspace(1, 4, SIZE[1])[:, None]
        write_hdr(folder / "in.mov", light, transfer)

    def test_pictures_get_it_tone_mapped(self, folder, caplog):
        save_again("in.mov", "frames")
        made = read_image(folder / "frames" / "000000.png")[0]
        assert psnr(made[16:], self.picture[16:]) > 42 and "tone-mapped" in caplog.text
        highlights = made[0, ::16, 1]
        assert highlights[0] > 0.85 and (highlights.diff() > 0).all()

    def test_painting_gets_it_tone_mapped_and_plays_anywhere(self, folder):
        assert main(["stylize", "in.mov", "sample:shapes", "--strength", "0", "-o", "out.mp4"]) == 0
        made = read_video(folder / "out.mp4")
        assert made.tags == (1, 1, 1, 1) and made.layout == "yuv420p"
        assert psnr(made.frames[0, 18:], self.picture[18:]) > 33

    @pytest.mark.parametrize("output", ["out.mp4", "out.webm"])
    def test_a_grade_keeps_it(self, folder, transfer, output):
        save_again("in.mov", output)
        made = read_video(folder / output)
        assert made.tags == (9, 1, 9, transfer) and made.layout == "yuv420p10le"
        assert np.abs(lumas(folder / output) - lumas(folder / "in.mov")).mean() < 1.2

    def test_a_grade_takes_the_references_white_for_paper_white(self, folder):
        write_image(folder / "reference.png", self.picture[None] * torch.tensor([0.7, 1, 1.3]))
        assert main(["grade", "in.mov", "reference.png", "-o", "out.mp4"]) == 0
        made = Video(folder / "out.mp4", keeps_range=True).read([0])[0]
        assert (
            made[:12, -8:].min() > 1 and made[18:].max() < 1 and made[18:, :, 0].mean() < self.picture[18:, :, 0].mean()
        )


def test_wide_primaries_are_converted(folder):
    picture = sample("coffee", *SIZE)[0]
    light = to_linear(picture) @ TO_BT2020.T
    signal = torch.where(light > 0.0031308, 1.055 * light ** (1 / 2.4) - 0.055, 12.92 * light)
    tags = {"colorspace": 9, "color_range": 1, "color_primaries": 9, "color_trc": 1}
    write_video(
        folder / "in.mp4", [yuv_frame(signal, 0.2627, 0.0593, 10)], layout="yuv444p10le", options=LOSSLESS, **tags
    )
    assert psnr(read_image(folder / "in.mp4"), picture) > 42


@pytest.mark.parametrize(
    ("source", "codec", "layout"),
    [("in.mov", "prores_ks", "yuva444p10le"), ("in.webm", "libvpx-vp9", "yuva420p"), ("in.mov", "qtrle", "argb")],
)
def test_alpha_is_kept_where_it_fits_and_refused_elsewhere(folder, capsys, source, codec, layout):
    clip = torch.cat([panning(3, SIZE), torch.linspace(0, 1, SIZE[1]).expand(3, *SIZE)[..., None]], 3)
    clip[0, ..., 3] = 1
    write_video(folder / source, clip, codec=codec, layout=layout, sound=None)
    for output in ("out.mov", "out.webm", "out.mkv"):
        save_again(source, output)
        made = read_image(folder / output)
        assert psnr(made[..., 3], clip[..., 3]) > 40 and psnr(made[..., :3], clip[..., :3]) > 30
    assert main(["grade", source, "sample:shapes", "-o", "out.mp4"]) == 1
    assert "out.mp4 cannot hold the frames' transparency" in capsys.readouterr().err
    write_video(folder / source, clip[:1].repeat(2, 1, 1, 1), codec=codec, layout=layout, sound=None)
    save_again(source, "out.mp4")


@pytest.mark.parametrize("settings", [BT709, {"colorspace": 5, "color_range": 2}, {"layout": "yuv420p10le"}, {}])
def test_eight_saves_do_not_shift_the_colours(folder, settings):
    write_video(folder / "0.mp4", panning(2, (128, 192)), sound=None, **settings)
    for number in range(8):
        save_again(f"{number}.mp4", f"{number + 1}.mp4")
    shift = read_video(folder / "8.mp4").frames - read_video(folder / "0.mp4").frames
    assert shift.mean((0, 1, 2)).abs().max() < 1 / 255


@pytest.mark.parametrize("bits", [8, 10])
@pytest.mark.parametrize(("size", "weights"), [((720, 1280), (0.2126, 0.0722)), ((480, 640), (0.299, 0.114))])
def test_a_video_with_no_colour_tags_is_read_as_players_guess(folder, size, weights, bits):
    picture = sample("shapes", *size)[0]
    frame = yuv_frame(picture, *weights, bits)
    write_video(folder / "in.mp4", [frame], layout=frame.format.name, options=LOSSLESS | {"preset": "ultrafast"})
    assert (read_image(folder / "in.mp4") - picture).abs().max() < (1.7 if bits == 8 else 0.5) / 255
    save_again("in.mp4", "out.mp4")
    assert read_video(folder / "out.mp4").tags[0] == (1 if size[0] == 720 else 6)


@pytest.mark.parametrize(("first", "count"), [(16, 10), (3, 20), (0, 9)])
def test_an_edit_list_shows_only_its_frames(folder, first, count):
    clip = panning(48, SIZE)
    write_video(folder / "in.mov", clip, sound=None, options={"bf": "0"}, **BT709)
    whole = read_image(folder / "in.mov")
    data = bytearray((folder / "in.mov").read_bytes())
    (ticks,), (movie_ticks,) = (struct.unpack_from(">I", data, data.index(box) + 16) for box in (b"mdhd", b"mvhd"))
    struct.pack_into(">II", data, data.index(b"elst") + 12, movie_ticks * count // 24, ticks * first // 24)
    (folder / "in.mov").write_bytes(data)
    save_again("in.mov", "out.mp4")
    assert torch.equal(read_image(folder / "in.mov"), whole[first : first + count])
    assert read_video(folder / "out.mp4").times == pytest.approx(np.arange(count) / 24)


@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
@pytest.mark.parametrize("mirrored", [False, True])
def test_every_orientation_is_shown_upright(folder, rotation, mirrored):
    clip = panning(2, SIZE)
    write_video(folder / "in.mp4", clip, rotation=rotation, mirrored=mirrored)
    turned = clip.rot90(rotation // 90, (1, 2))
    assert psnr(read_image(folder / "in.mp4"), turned.flip(2) if mirrored else turned) > 32


@pytest.mark.parametrize("first", [0, 1], ids=["top", "bottom"])
def test_an_interlaced_clip_has_no_combs(folder, first):
    fields = panning(24, (128, 192), speed=4)
    woven = fields[0::2].clone()
    woven[:, 1 - first :: 2] = fields[1::2, 1 - first :: 2]
    flag = f"setfield={'tb'[first]}ff"
    frames = filtered([yuv_frame(frame, 0.2126, 0.0722, 8) for frame in woven], flag)
    write_video(folder / "in.mp4", frames, layout="yuv444p", options={"flags": "+ildct+ilme"}, **BT709)
    made = read_image(folder / "in.mp4")
    assert psnr(made, fields[0::2]) > psnr(woven, fields[0::2]) + 6
    assert made.diff(dim=1).abs().mean() < 1.1 * fields.diff(dim=1).abs().mean() < 0.7 * woven.diff(dim=1).abs().mean()
    assert torch.equal(Video(folder / "in.mp4").read([7, 0, 11, 6]), made[[7, 0, 11, 6]])


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_track_that_cannot_be_decoded_leaves_the_usable_sound(folder, caplog, output):
    write_video(folder / "in.mov", panning(12, SIZE), sound=[Track("pcm_s16le"), Track()])
    (folder / "in.mov").write_bytes((folder / "in.mov").read_bytes().replace(b"sowt", b"apac"))
    save_again("in.mov", output)
    assert read_video(folder / output).sound.std() > 0.3 and "cannot decode" in caplog.text


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("layout", ["2.1", "4.0", "quad", "5.1(side)", "7.1", "hexadecagonal"])
def test_every_channel_of_sound_is_kept(folder, output, layout):
    write_video(folder / "in.mov", panning(12, SIZE), sound=[Track("pcm_s16le", layout)])
    save_again("in.mov", output)
    before, after = channels_of(folder / "in.mov"), channels_of(folder / output)
    assert after.shape[1] == before.shape[1]
    loudest = np.abs(np.fft.rfft(after[:16384], axis=0)).argmax(0) * 2 * np.pi / 16384
    # A subwoofer's channel holds only bass.
    heard = [n for n in range(after.shape[1]) if not (n == 3 and layout.startswith(("5.1", "7.1")))]
    assert loudest[heard] == pytest.approx(pitch(np.array(heard)), abs=0.002)


def test_ten_bits_go_into_webm(folder):
    clip = panning(4, (63, 95))
    write_video(folder / "in.mkv", clip, layout="yuv444p10le", **BT709)
    save_again("in.mkv", "out.webm")
    made = read_video(folder / "out.webm")
    assert made.layout == "yuv420p10le" and psnr(made.frames, clip) > 32


@pytest.mark.parametrize("output", OUTPUTS)
def test_tracks_keep_their_languages_and_a_held_last_frame_its_length(folder, output):
    tracks = [Track(language="deu", is_default=False), Track(language="fra")]
    write_video(folder / "in.mp4", panning(6, SIZE), sound=tracks, stamps=[0, 1, 2, 3, 4, 5, 48], options={"bf": "0"})
    save_again("in.mp4", output)
    with av.open(str(folder / output)) as file:
        found = [(stream.language[:2], stream.disposition.value & 1) for stream in file.streams.audio]
    assert found in ([("de", 0), ("fr", 1)], [("ge", 0), ("fr", 1)])
    assert read_video(folder / output).duration == pytest.approx(2, abs=0.03)
    assert Video(folder / output).durations[-1] == pytest.approx(43_000 / 24, abs=30)


def test_sound_that_starts_before_the_picture_is_kept(folder):
    write_video(folder / "in.mkv", panning(24, SIZE), stamps=list(range(12, 36)))
    save_again("in.mkv", "out.mp4")
    made = read_video(folder / "out.mp4")
    assert made.times[0] == pytest.approx(0.5, abs=0.03) and len(made.sound) == pytest.approx(48000, abs=2100)


@pytest.mark.parametrize("name", ["in.mp4", "in.mov", "in.mkv", "in.avi", "in.ts", "in.m2ts", "in.flv"])
def test_a_file_that_is_cut_short_is_refused(folder, name):
    write_video(folder / name, panning(36, SIZE), sound=None if name == "in.m2ts" else "aac")
    data = (folder / name).read_bytes()
    assert len(Video(folder / name)) == 36
    for share in np.linspace(0.3, 0.95, 12):
        (folder / name).write_bytes(data[: int(len(data) * share) | 1])
        with pytest.raises(ValueError, match="cut short"):
            Video(folder / name)


@pytest.mark.sweep
@pytest.mark.parametrize("name", ["in.mp4", "in.mkv", "in.avi", "in.ts"])
def test_reading_backward_takes_linear_time(folder, monkeypatch, name):
    write_video(folder / name, panning(400, (16, 16), 1), sound=None)
    video, packets, decoder = Video(folder / name), [], video_reading._decoder
    forward = video.read(list(range(400)))

    class Counting:
        def __init__(self, stream):
            self.decoder = decoder(stream)

        def decode(self, packet):
            packets.append(packet.pts)
            return self.decoder.decode(packet)

    monkeypatch.setattr(video_reading, "_decoder", Counting)
    assert torch.equal(video.read(list(range(399, -1, -1))), forward.flip(0)) and 350 < len(packets) < 4 * 400


def test_joined_recordings_are_refused_by_name(folder):
    write_video(folder / "in.ts", panning(30, SIZE))
    (folder / "in.ts").write_bytes((folder / "in.ts").read_bytes() * 2)
    with pytest.raises(ValueError, match="as in joined files"):
        Video(folder / "in.ts")


def test_a_trim_gives_its_frames(folder):
    write_video(folder / "in.mp4", panning(48, SIZE))
    trimmed, whole = Video(folder / "in.mp4", trim=Trim(0.75, 0.5)), read_image(folder / "in.mp4")
    assert len(trimmed) == 12 and torch.equal(trimmed.read([11, 0, 3]), whole[[29, 18, 21]])
    with pytest.raises(ValueError, match="no frames to show"):
        Video(folder / "in.mp4", trim=Trim(5))


def with_primaries(data, primaries):
    """An EXR with one more attribute, behind which every block of pixels moves."""
    attribute = b"chromaticities\0" * 2 + struct.pack("<I8f", 32, *primaries)
    table = data.index(b"\0", data.index(b"writer\0string\0") + 18) + 1
    (first,) = struct.unpack_from("<Q", data, table)
    places = np.frombuffer(data[table:first], "<u8") + len(attribute)
    return data[:8] + attribute + data[8:table] + places.tobytes() + data[first:]


@pytest.mark.parametrize(
    ("primaries", "matrix"),
    [
        ((0.708, 0.292, 0.170, 0.797, 0.131, 0.046, 0.3127, 0.3290), TO_BT2020),
        # ACEScg, whose white is another.
        (
            (0.713, 0.293, 0.165, 0.830, 0.128, 0.044, 0.32168, 0.33767),
            torch.tensor([[0.6131, 0.3395, 0.0474], [0.0702, 0.9164, 0.0135], [0.0206, 0.1096, 0.8698]]),
        ),
    ],
)
def test_an_exr_with_other_primaries(folder, primaries, matrix):
    picture = sample("shapes", 48)[0]
    data = encoded((to_linear(picture) @ matrix.T).numpy(), "exr")
    (folder / "in.exr").write_bytes(with_primaries(data, primaries))
    assert psnr(read_image(folder / "in.exr"), picture) > 55


def test_an_exr_whose_alpha_is_unused_shows_its_colours_and_an_empty_one_stays_empty(folder):
    picture = sample("shapes", 48)[0]
    (folder / "in.exr").write_bytes(encoded(np.pad(to_linear(picture).numpy(), ((0, 0), (0, 0), (0, 1))), "exr"))
    (folder / "empty.exr").write_bytes(encoded(np.zeros((4, 4, 4), "f4"), "exr"))
    assert psnr(read_image(folder / "in.exr"), picture) > 55
    assert torch.equal(read_image(folder / "empty.exr"), torch.zeros(1, 4, 4, 4))


def test_sound_survives_a_trim_without_encoding_into_matroska(folder):
    write_video(folder / "in.mov", panning(48, SIZE), options={"bf": "0"})
    data = bytearray((folder / "in.mov").read_bytes())
    (movie_ticks,) = struct.unpack_from(">I", data, data.index(b"mvhd") + 16)
    for edit in (data.index(b"elst"), data.rindex(b"elst", 0, data.index(b"mdat"))):
        (ticks,) = struct.unpack_from(">I", data, data.index(b"mdhd", edit) + 16)
        struct.pack_into(">II", data, edit + 12, movie_ticks * 5 // 4, ticks * 3 // 4)
    (folder / "in.mov").write_bytes(data)
    save_again("in.mov", "out.mkv")
    assert len(read_video(folder / "out.mkv").sound) == pytest.approx(60_000, abs=3100)


def copy_with(source, output, change):
    """`change` takes each packet of sound with its time, and gives its bytes, or None to drop it."""
    with av.open(str(source)) as old, av.open(str(output), "w") as new:
        streams = [new.add_stream_from_template(stream) for stream in old.streams]
        for packet in (x for x in old.demux() if x.size):
            data = change(packet, packet.pts * packet.time_base) if packet.stream.type == "audio" else bytes(packet)
            if data:
                old_packet, packet = packet, av.Packet(data)
                for name in ("pts", "dts", "duration", "time_base", "is_keyframe"):
                    setattr(packet, name, getattr(old_packet, name))
                packet.stream = streams[old_packet.stream.index]
                new.mux(packet)


@pytest.mark.parametrize(
    ("codec", "output", "instead"),
    [("pcm_s16le", "out.mov", lambda _: None), ("aac", "out.webm", lambda x: b"\xff" * x.size)],
    ids=["a gap", "damage"],
)
def test_missing_sound_becomes_silence_and_the_rest_keeps_its_time(folder, codec, output, instead):
    write_video(folder / "whole.mkv", panning(24, SIZE), sound=codec)
    copy_with(folder / "whole.mkv", folder / "in.mkv", lambda x, time: instead(x) if 0.2 < time < 0.5 else bytes(x))
    save_again("in.mkv", output)
    sound = read_video(folder / output).sound
    assert (
        len(sound) == pytest.approx(48_000, abs=2100)
        and np.abs(sound[14_000:21_000]).max() < 0.01 < sound[30_000:].std()
    )


def test_prores_gets_the_limited_range(folder):
    clip = torch.cat([panning(2, SIZE), torch.full((2, *SIZE, 1), 0.9)], 3)
    write_video(folder / "in.mkv", clip, codec="ffv1", layout="yuva444p", sound=None, colorspace=1, color_range=2)
    save_again("in.mkv", "out.mov")
    assert psnr(read_image(folder / "out.mov"), read_image(folder / "in.mkv")) > 40


def test_sound_may_change_from_stereo_to_surround(folder):
    for name, layout in (("stereo.ts", "stereo"), ("surround.ts", "5.1(side)")):
        write_video(folder / name, panning(24, SIZE), sound=[Track("ac3", layout)])
    with av.open(str(folder / "surround.ts")) as file:
        later = iter([bytes(packet) for packet in file.demux(audio=0)])
    copy_with(folder / "stereo.ts", folder / "in.ts", lambda x, time: next(later) if time > 0.6 else bytes(x))
    save_again("in.ts", "out.webm")
    sound = read_video(folder / "out.webm").sound
    assert len(sound) == pytest.approx(48_000, abs=3100) and min(sound[:20_000].std(), sound[-9000:].std()) > 0.05
