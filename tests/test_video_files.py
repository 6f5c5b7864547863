"""What a video holds is kept and plays, or one line says what was left out."""

import io
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from dehaze_nb import DehazeError, dehaze, dehaze_file
from dehaze_nb.images.frames import upright_frames

SUFFIXES = [".mp4", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts"]


@pytest.fixture(scope="module")
def rgb(samples):
    return np.asarray(Image.open(samples / "foggy/aitzgorri.jpg").resize((160, 96), Image.Resampling.LANCZOS))


def clip(
    form,
    pixels,
    *,
    codec="libx264",
    kind="yuv420p",
    sounds=(),
    options=None,
    mux=None,
    times=None,
    prepare=None,
    pause=0,
):
    """Ten frames in 0.4 seconds, as bytes. `prepare` gets the writer and the picture's stream.

    Half-way, the sound stops for `pause` seconds.
    """
    with av.open(content := io.BytesIO(), "w", form, mux) as writer:
        video = writer.add_stream(codec, 25, options or {}, time_base=Fraction(1, 1000))
        video.cctx.height, video.cctx.width = pixels.shape[:2]
        video.cctx.pix_fmt = kind
        tracks = [writer.add_stream(name, 48000, layout=layout) for name, layout in sounds]
        if prepare:
            prepare(writer, video)
        for number in range(10):
            frame = av.VideoFrame.from_ndarray(
                np.ascontiguousarray(pixels), "rgba" if pixels.shape[2] == 4 else "rgb24"
            )
            frame.pts, frame.time_base = 40 * number, Fraction(1, 1000)
            for packet in video.encode(frame):
                if times:
                    packet.pts = packet.dts = times[number]
                writer.mux(packet)
            for track in tracks:
                wave = (8000 * np.sin((np.arange(1920) + 1920 * number) / 20)).astype("int16").repeat(2)[None]
                tone = av.AudioFrame.from_ndarray(wave, "s16", "stereo")
                start = 1920 * number + (48000 * pause if number >= 5 else 0)
                tone.sample_rate, tone.pts, tone.time_base = 48000, start, Fraction(1, 48000)
                writer.mux(track.encode(tone))
        for stream in (video, *tracks):
            writer.mux(stream.encode())
    return content.getvalue()


@pytest.fixture
def run(tmp_path):
    def dehazed(content, source, target=None, **options):
        (path := tmp_path / f"in{source}").write_bytes(content)
        return dehaze_file(path, tmp_path / f"out{target or source}", overwrite=True, **options)

    return dehazed


def shown(path):
    return [pixels for _, pixels in upright_frames(path, 1000)]


def apart(first, second):
    return np.abs(np.asarray(first, float) - second).mean()


def heard(path):
    """The seconds of sound, and its loudest sample."""
    with av.open(path) as reader:
        plain = av.AudioResampler("fltp", rate=48000)
        samples = np.hstack([each.to_ndarray() for frame in reader.decode(audio=0) for each in plain.resample(frame)])
    return samples.shape[1] / 48000, samples.max()


@pytest.mark.parametrize("target", SUFFIXES)
@pytest.mark.parametrize(
    ("form", "source", "sound"),
    [
        ("mpegts", ".mts", ("pcm_bluray", "stereo")),
        ("mov", ".mov", ("pcm_s24le", "5.1")),
        ("mp4", ".mp4", ("aac", "mono")),
    ],
)
def test_sound_plays_in_every_container(run, rgb, form, source, sound, target):
    mux = {"mpegts_m2ts_mode": "1"} if form == "mpegts" else None
    result = run(clip(form, rgb, sounds=[sound], mux=mux), source, target)
    seconds, loudest = heard(result)
    assert abs(seconds - 0.4) < 0.08 and 0.1 < loudest < 0.6
    given = shown(result.with_name(f"in{source}"))[-1]
    assert len(frames := shown(result)) == 10 and apart(frames[-1], dehaze(given)) < 4


def test_a_track_that_nothing_decodes_does_not_stop_the_rest(run, rgb, caplog):
    content = clip("mov", rgb, sounds=[("aac", "stereo")] * 2)
    last = content.rindex(b"stsd")
    spatial = content[last:].replace(b"mp4a", b"apac").replace(b"esds", b"free").replace(b"wave", b"free")
    assert heard(run(content[:last] + spatial, ".mov"))[1] > 0.1
    assert caplog.messages[-1].endswith("left out: audio track 2 (of an unknown kind)")


def test_subtitles_that_would_not_play_are_named(run, rgb, tmp_path, caplog):
    (tmp_path / "words.srt").write_text("1\n00:00:00,100 --> 00:00:00,300\nFog ahead\n")

    def add_words(writer, video):
        with av.open(tmp_path / "words.srt") as words:
            stream = writer.add_stream_from_template(words.streams[0])
            (line := next(words.demux())).stream = stream
            writer.add_attachment("font.ttf", "font/ttf", b"letters")
            writer.mux(line)

    content = clip("matroska", rgb, prepare=add_words)
    assert [each.type for each in av.open(run(content, ".mkv")).streams] == ["video", "subtitle", "attachment"]
    assert not caplog.text
    assert [bytes(each) for each in av.open(run(content, ".mkv", ".webm")).demux(subtitles=0)] == [b"Fog ahead", b""]
    caplog.clear()
    assert len(av.open(run(content, ".mkv", ".ts")).streams) == 1
    assert "subtitle track 1 (subrip)" in caplog.text


def test_data_tracks_are_copied(run, rgb, caplog):
    def add_positions(writer, video):
        stream = writer.add_data_stream("klv")
        for time in (0, 9000):
            packet = av.Packet(b"\x06\x0e\x2b\x34" + bytes(20))
            packet.stream, packet.pts, packet.dts, packet.time_base = stream, time, time, Fraction(1, 90000)
            writer.mux(packet)

    content = clip("mpegts", rgb, prepare=add_positions)
    with av.open(run(content, ".ts")) as reader:
        assert [each.size for each in reader.demux(data=0) if each.size] == [24, 24] and not caplog.text
    run(content, ".ts", ".mp4")
    assert "data track 1 (klv)" in caplog.text


def test_tags_chapters_and_timecode_survive(run, rgb, caplog):
    tags = {"com.apple.quicktime.model": "Phone", "com.apple.quicktime.location.ISO6709": "+10.0+020.0/"}

    def describe(writer, video):
        writer.metadata.update(tags)
        video.metadata["timecode"] = "01:02:03:04"
        writer.set_chapters(
            [{"id": 0, "start": 0, "end": 400, "time_base": Fraction(1, 1000), "metadata": {"title": "Quay"}}]
        )

    content = clip("mov", rgb, prepare=describe, mux={"movflags": "use_metadata_tags"})
    for target in (".mov", ".mp4", ".mkv"):
        with av.open(run(content, ".mov", target)) as reader:
            kept = {key.lower(): text for key, text in (reader.metadata | reader.streams.video[0].metadata).items()}
            assert all(kept[key.lower()] == text for key, text in tags.items()) and kept["timecode"] == "01:02:03:04"
            assert [each["metadata"]["title"] for each in reader.chapters()] == ["Quay"]
    assert not caplog.text
    run(content, ".mov", ".ts")
    assert "the chapters" in caplog.text and "com.apple.quicktime.model" in caplog.text


@pytest.mark.parametrize("target", [".mp4", ".mkv", ".webm", ".avi", ".ts"])
@pytest.mark.parametrize(("turns", "mirrored"), [(1, False), (0, True), (3, True)])
def test_a_turned_or_mirrored_video_is_dehazed_and_shown_upright(run, rgb, turns, mirrored, target):
    stored = np.rot90(rgb[:, :: -1 if mirrored else 1], -turns)
    content = clip("mp4", stored, prepare=lambda writer, video: video.set_display_rotation(90 * turns, hflip=mirrored))
    assert apart(shown(run(content, ".mp4", target))[-1], dehaze(rgb)) < 9


@pytest.mark.parametrize("target", [".mts", ".mp4", ".avi"])
def test_joined_clips_keep_every_frame_and_stay_in_step(run, rgb, target):
    result = run(3 * clip("mpegts", rgb, sounds=[("ac3", "stereo")]), ".mts", target)
    times = np.array([time for time, _ in upright_frames(result, 16)])
    assert len(times) == 30 and 0.03 < np.diff(times).min() <= np.diff(times).max() < 0.17
    assert abs(heard(result)[0] - 1.25) < 0.1


@pytest.mark.parametrize("target", [".avi", ".mp4", ".mkv"])
@pytest.mark.parametrize("clock", ["1.4", "5000"])
def test_a_transport_streams_clock_delays_neither_picture_nor_sound(run, rgb, clock, target):
    result = run(clip("mpegts", rgb, sounds=[("ac3", "stereo")], mux={"output_ts_offset": clock}), ".ts", target)
    with av.open(result) as reader:
        times = [frame.time for frame in reader.decode(video=0, audio=0)]
    assert len(shown(result)) == 10 and -0.05 < min(times) < max(times) < 0.5


@pytest.mark.parametrize("codec", ["ac3", "aac", "pcm_s24le"])
def test_a_gap_in_the_sound_becomes_silence_in_avi(run, rgb, codec):
    result = run(clip("matroska", rgb, sounds=[(codec, "stereo")], pause=2), ".mkv", ".avi")
    with av.open(result) as reader:
        loud = [frame.time for frame in reader.decode(audio=0) if frame.to_ndarray().any()]
        assert reader.streams.audio[0].cctx.name == ("pcm_s24le" if codec == "pcm_s24le" else "pcm_s16le")
    assert abs(heard(result)[0] - 2.4) < 0.08 and np.diff(loud).max() > 1.9


def test_deep_lossless_sound_stays_deep_in_avi(run, rgb):
    with av.open(run(clip("matroska", rgb, sounds=[("pcm_s32le", "stereo")]), ".mkv", ".avi")) as reader:
        assert reader.streams.audio[0].cctx.name == "pcm_s24le"


def test_a_gap_of_hours_does_not_fill_the_disk(run, rgb, tmp_path):
    with pytest.raises(DehazeError, match="gap of 7200 s"):
        run(clip("matroska", rgb, sounds=[("ac3", "stereo")], pause=7200), ".mkv", ".avi")
    assert not (tmp_path / "out.avi").exists()


def test_times_that_repeat_lose_no_frame(run, rgb):
    content = clip("matroska", rgb, codec="mjpeg", kind="yuvj420p", times=[0, 0, 80, 80, 80, 200, 240, 280, 280, 360])
    times = [time for time, _ in upright_frames(run(content, ".mkv", ".mp4"), 16)]
    assert len(times) == 10 and np.diff(times).min() > 0.01 and times[-1] == pytest.approx(0.36)


def test_a_size_that_changes_is_not_stretched(run, rgb, caplog):
    frames = shown(run(clip("mpegts", rgb) + clip("mpegts", np.rot90(rgb)), ".ts", strength=0))
    assert len(frames) == 20 and frames[-1][:, :48].max() < 12 and "the change of size" in caplog.text
    assert apart(frames[-1][:, 51:109], np.asarray(Image.fromarray(np.rot90(rgb)).resize((58, 96)))) < 8


@pytest.mark.parametrize("target", [".mts", ".avi"])
def test_each_field_of_interlaced_video_becomes_a_frame(run, rgb, target):
    content = clip("mpegts", rgb, options={"flags": "+ildct+ilme", "x264-params": "tff=1"})
    with av.open(run(content, ".mts", target)) as reader:
        frames = list(reader.decode(video=0))
    assert np.allclose(np.diff([each.time for each in frames]), [0.02] * 19) and not frames[0].interlaced_frame


def test_odd_sizes_and_full_colour_become_what_phones_play(run, rgb):
    for codec, kind in [("libx264", "yuv444p"), ("png", "rgb24")]:
        result = run(clip("mov", rgb[:95, :159], codec=codec, kind=kind), ".mov", ".mp4")
        with av.open(result) as reader:
            assert (reader.streams.video[0].cctx.pix_fmt, reader.streams.video[0].profile) == ("yuv420p", "High")
        assert apart(shown(result)[-1][:95, :159], dehaze(rgb[:95, :159])) < 11
        assert result.read_bytes().index(b"moov") < result.read_bytes().index(b"mdat")


@pytest.mark.parametrize(("target", "codec"), [(".mp4", "hevc"), (".mkv", "hevc"), (".webm", "av1"), (".avi", "h264")])
def test_hdr10_keeps_its_depth_its_tags_and_its_mastering_data(run, rgb, target, codec):
    def as_hdr(writer, video):
        video.codec_context.color_trc, video.codec_context.color_primaries, video.codec_context.colorspace = 16, 9, 9

    light = "mastering-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50):cll=1000,400"
    content = clip("mp4", rgb // 2, kind="yuv420p10le", options={"x264-params": light}, prepare=as_hdr)
    with av.open(run(content, ".mp4", target)) as reader:
        frame = next(reader.decode(video=0))
        assert (reader.streams.video[0].cctx.codec.canonical_name, frame.format.name) == (codec, "yuv420p10le")
    assert (frame.color_trc, frame.color_primaries) == (16, 9)
    numbers = np.frombuffer(bytes(frame.side_data["MASTERING_DISPLAY_METADATA"]), "int32")[:20]
    expected = [0.68, 0.32, 0.265, 0.69, 0.15, 0.06, 0.3127, 0.329, 0.005, 1000]
    assert np.allclose(numbers[::2] / numbers[1::2], expected, atol=1e-3)
    assert np.frombuffer(bytes(frame.side_data["CONTENT_LIGHT_LEVEL"]), "uint32").tolist() == [1000, 400]


def test_transparency_survives_where_it_can(run, rgb, caplog):
    alpha = np.tile(np.linspace(0, 255, 160).astype("uint8"), (96, 1))
    content = clip("mov", np.dstack([rgb, alpha]), codec="png", kind="rgba")
    there_and_back = run(run(content, ".mov", ".webm").read_bytes(), ".webm", ".mov")
    with av.open(there_and_back) as reader:
        assert apart(next(reader.decode(video=0)).to_ndarray(format="rgba")[..., 3], alpha) < 2 and not caplog.text
    run(content, ".mov", ".mp4")
    assert "the transparency" in caplog.text


def test_tags_that_are_not_utf8_are_kept_byte_for_byte(run, rgb):
    def describe(writer, video):
        for each in (writer, *writer.streams):
            each.metadata["title"] = "caf?"

    content = clip("matroska", rgb, sounds=[("aac", "mono")], prepare=describe).replace(b"caf?", b"caf\xe9")
    assert run(content, ".mkv").read_bytes().count(b"caf\xe9") == 3


def test_the_tag_of_a_360_degree_video_is_named(run, rgb, caplog):
    content = clip("mp4", rgb)
    said = b"<GSpherical:Spherical>true<GSpherical:Stitched>true<GSpherical:StitchingSoftware>"
    said += b"<GSpherical:ProjectionType>equirectangular"
    box = (24 + len(said)).to_bytes(4) + b"uuid" + bytes.fromhex("ffcc8263f8554a938814587a02521fdd") + said
    for name in (b"moov", b"trak"):
        start = content.rindex(name) - 4
        length = int.from_bytes(content[start : start + 4])
        content = content[:start] + (length + len(box)).to_bytes(4) + content[start + 4 :]
    run(content[: start + length] + box + content[start + length :], ".mp4")
    assert caplog.messages[-1].endswith("left out: the tag of a 360-degree video")


def test_a_picture_tracks_own_tags_are_kept_or_named(run, rgb, caplog):
    content = clip("matroska", rgb, prepare=lambda writer, video: video.metadata.update({"LENS": "Wide"}))
    assert av.open(run(content, ".mkv")).streams.video[0].metadata["LENS"] == "Wide" and not caplog.text
    run(content, ".mkv", ".mp4")
    assert "the picture's tag LENS" in caplog.text


@pytest.mark.parametrize(("encoder", "codec"), [("libx265", "hevc"), ("mpeg4", "mpeg4"), ("mjpeg", "mjpeg")])
def test_the_encoder_and_its_quality_can_be_chosen(command, rgb, tmp_path, encoder, codec):
    (tmp_path / "a.ts").write_bytes(clip("mpegts", rgb))
    for name, quality in [("fine.mp4", 2), ("coarse.mp4", 30)]:
        command("run", "a.ts", "-o", name, "--encoder", encoder, "--quality", quality)
    assert av.open(tmp_path / "fine.mp4").streams.video[0].cctx.codec.canonical_name == codec
    fine, coarse = (apart(shown(tmp_path / name)[-1], dehaze(rgb)) for name in ("fine.mp4", "coarse.mp4"))
    assert fine < min(10, coarse)


def test_a_bit_rate_is_kept_to(command, tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (100, 96, 160, 3), np.uint8)
    with av.open(tmp_path / "a.mp4", "w") as writer:
        video = writer.add_stream("libx264", 25, {"preset": "ultrafast"}, width=160, height=96)
        for frame in [*map(av.VideoFrame.from_ndarray, noise), None]:
            writer.mux(video.encode(frame))
    command("run", "a.mp4", "-o", "b.mp4", "--bitrate", "300k")
    assert 200_000 < av.open(tmp_path / "b.mp4").bit_rate < 400_000
    assert "plays in webm" in command("run", "a.mp4", "-o", "b.webm", "--encoder", "libx264", status=1).err
