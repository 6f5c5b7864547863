"""Pipes, and what a stream is written to. `test_cameras.py` has what comes from an address."""

import io
import json
import os
import signal
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import datetime

import av
import numpy as np
import pytest
from cameras import RATE, SCENE, filmed, frames_in, http, joined, paced, serve, stay_silent, tone_in
from PIL import Image

from dehaze_nb import DehazeError, dehaze, dehaze_all, dehaze_file, dehaze_stream
from dehaze_nb.media import outputs, sources
from dehaze_nb.media.runs import Streaming


@pytest.fixture
def piped(tmp_path):
    """Make a named pipe that gives these bytes."""
    pipes = []

    def pipe(content):
        def write():
            with suppress(BrokenPipeError):
                path.write_bytes(content)

        path = tmp_path / f"pipe{len(pipes)}"
        pipes.append(path)
        os.mkfifo(path)
        threading.Thread(target=write, daemon=True).start()
        return path

    return pipe


def as_file(form, *, frames=30, scene=SCENE, tags=None, **options):
    """The bytes of a file that was finished properly, and so states its length."""
    with av.open(content := io.BytesIO(), "w", form, container_options=options) as writer:
        writer.metadata.update(tags or {})
        video = writer.add_stream("libx264", RATE, {"g": "1"}, width=160, height=96)
        for _ in range(frames):
            writer.mux(video.encode(av.VideoFrame.from_image(scene)))
        writer.mux(video.encode())
    return content.getvalue()


def test_a_recording_goes_through_pipes_with_every_frame_and_its_sound(program):
    content = joined(filmed(8, "mp2"))
    done = subprocess.run([program, "run", "-", "-o", "-"], input=content, capture_output=True)
    assert done.stderr == b"Wrote 80 frames and dropped 0\n"
    expected = dehaze(frames_in(content)[-1].to_ndarray(format="rgb24")).astype(int)
    frames = frames_in(done.stdout)
    assert len(frames) == 80 and np.abs(frames[-1].to_ndarray(format="rgb24") - expected).mean() < 4
    assert tone_in(done.stdout)[1] > 7.8


def test_a_photo_goes_through_pipes(program, tmp_path):
    SCENE.save(tmp_path / "a.png")
    once = subprocess.check_output([program, "run", "a.png", "-o", "-"], cwd=tmp_path)
    subprocess.run([program, "run", "-", "-o", "b.png", "--strength", "0"], input=once, cwd=tmp_path, check=True)
    np.testing.assert_array_equal(Image.open(tmp_path / "b.png"), dehaze(SCENE))


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".ts"])
def test_a_transport_streams_aac_is_copied(command, piped, tmp_path, suffix):
    assert "left out" not in command("run", piped(joined(filmed(2, "aac"))), "-o", f"a{suffix}").err
    assert len(frames_in(tmp_path / f"a{suffix}")) == 20 and tone_in(tmp_path / f"a{suffix}")[1] > 1.9


def test_a_pipe_loses_no_frame_however_slow_its_writer_and_its_reader(tmp_path):
    def write():
        with pipe.open("wb", 0) as file:
            paced(filmed(1.5), file.write)

    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=write, daemon=True).start()
    assert len([time.sleep(0.13) for _ in dehaze_stream(pipe)]) == 15


def test_a_pipe_that_is_declared_live_drops_late_frames(piped):
    frames = [time.sleep(0.1) or frame for frame in dehaze_stream(piped(joined(filmed(3))), live=True)]
    assert len(frames) < 10 and len(frames) + frames[-1].dropped == 30


def test_a_raw_pipe_is_not_read_far_ahead(piped, monkeypatch):
    monkeypatch.setattr(sources, "MOST_QUEUED", 10**6)
    frame = b"FRAME\n" + bytes(320 * 240 * 3 // 2)
    receiver = sources.Receiver(str(piped(b"YUV4MPEG2 W320 H240 F25:1 C420\n" + 100 * frame)))
    with closing(receiver.arrivals()) as arrivals:
        next(arrivals)
        time.sleep(0.5)
        assert receiver.connection.received * len(frame) < 1.5 * 10**6
        assert sum(each.item is not None for each in arrivals) == 99


def test_a_piped_files_tags_are_kept_or_named(command, piped, tmp_path):
    content = as_file("matroska", frames=3, tags={"title": "Quay", "CAMERA": "North"})
    for name in ("a.mp4", "a.mkv"):
        assert "left out" not in command("run", piped(content), "-o", name).err
        tags = av.open(tmp_path / name).metadata
        assert (tags["title"], tags["CAMERA"]) == ("Quay", "North")
    assert "left out: the tags title and CAMERA" in command("run", piped(content), "-o", "a.ts").err


@pytest.mark.parametrize("suffix", [".mkv", ".avi", ".mp4"])
def test_a_file_that_was_cut_short_passes_nowhere_as_whole(command, piped, tmp_path, suffix):
    whole = tmp_path / f"whole{suffix}"
    with av.open(whole, "w", container_options={"movflags": "faststart"} if suffix == ".mp4" else {}) as writer:
        video = writer.add_stream("mjpeg", RATE, width=160, height=96, pix_fmt="yuvj420p")
        for _ in range(30):
            writer.mux(video.encode(av.VideoFrame.from_image(SCENE)))
    half = whole.with_stem("half")
    half.write_bytes(whole.read_bytes()[: [packet.pos for packet in av.open(whole).demux()][15]])
    command("measure", whole)
    command("run", piped(whole.read_bytes()), "-o", "a.mkv")
    assert "cut short" in command("measure", half, status=1).err
    assert "cut short" in command("run", piped(half.read_bytes()), "-o", "b.mkv", status=1).err
    assert len(frames_in(tmp_path / "b.mkv")) == 15


@pytest.mark.parametrize("name", ["a.avi", "a.mkv"])
def test_a_piped_transport_streams_clock_delays_nothing(command, piped, tmp_path, name):
    content = joined(filmed(1, "aac", 8000, output_ts_offset="5000"))
    command("run", piped(content), "-o", name)
    heard, seconds = tone_in(tmp_path / name)
    assert frames_in(tmp_path / name)[0].time < 0.3 and heard[0] < 0.3
    assert seconds == pytest.approx(tone_in(content)[1], abs=0.1)


def test_ffmpegs_options_reach_the_input(command, piped, tmp_path):
    raw = ["format=rawvideo", "video_size=160x96", "pixel_format=rgb24", "framerate=5"]
    command("run", piped(3 * SCENE.tobytes()), "-o", "a.mkv", *(f"--input-option={each}" for each in raw))
    assert [(each.width, each.time) for each in frames_in(tmp_path / "a.mkv")] == [(160, 0), (160, 0.2), (160, 0.4)]
    refused = command("run", piped(joined(filmed(1))), "-o", "b.mkv", "--input-option", "vidoe_size=s3cret", status=1)
    assert "no option vidoe_size" in refused.err and "s3cret" not in refused.err


def test_a_time_in_the_name_cuts_the_recording_and_its_report(command, piped, tmp_path):
    arguments = ["-o", "%Y/quay.mp4", "--report", "%Y/quay.jsonl", "--segment", 2]
    command("run", piped(joined(filmed(5, "aac"))), *arguments)
    (folder,) = (path for path in tmp_path.iterdir() if path.is_dir())
    assert abs(int(folder.name) - datetime.now().year) <= 1
    files = sorted(folder.glob("*.mp4"))
    assert [path.name for path in files] == ["quay.mp4", "quay_2.mp4", "quay_3.mp4"]
    for path, count in zip(files, [20, 20, 10], strict=True):
        frames = frames_in(path)
        lines = [json.loads(line) for line in path.with_suffix(".jsonl").read_text().splitlines()]
        assert len(frames) == count and frames[0].time < 0.1
        assert [each["frame"] for each in lines] == list(range(count)) and lines[0]["file"].endswith(path.name)
        assert np.allclose([each["seconds"] for each in lines], [each.time for each in frames], atol=0.03)
        assert abs(tone_in(path)[1] - count / RATE) < 0.15

    before = {path: path.read_bytes() for path in folder.iterdir()}
    command("run", piped(joined(filmed(1))), *arguments, "--overwrite")
    assert all(path.read_bytes() == content for path, content in before.items())
    assert len(frames_in(folder / "quay_4.mp4")) == 10


def test_a_restart_adds_to_a_report_whose_name_has_no_time(command, piped, tmp_path):
    for _ in range(2):
        command("run", piped(joined(filmed(1))), "-o", "%F.mkv", "--report", "all.jsonl")
    files = [json.loads(line)["file"] for line in (tmp_path / "all.jsonl").read_text().splitlines()]
    assert len(files) == 20 and len(set(files)) == 2
    assert "needs a time" in command("run", "-", "-o", "a.mkv", "--segment", 5, status=1).err


def test_an_encoder_that_cannot_start_leaves_no_file(command, piped, tmp_path):
    for name in ("a.mp4", "%F.mp4"):
        done = command("run", piped(joined(filmed(1))), "-o", name, "--encoder-option", "preset=quick", status=1)
        assert "libx264 did not start" in done.err
    assert not list(tmp_path.glob("*.mp4"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "number"),
    [("a.mp4", signal.SIGKILL), ("a.mkv", signal.SIGKILL), ("a.mp4", signal.SIGTERM), ("a.mov", signal.SIGINT)],
)
def test_a_recording_plays_however_it_is_stopped(program, tmp_path, name, number):
    command = [program, "run", serve(http(filmed(20, "aac"))).url, "-o", name, "--report", "-"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as running:
        next(line for line in running.stdout if json.loads(line)["seconds"] > 3.05)
        running.send_signal(number)
        assert running.wait(20) == (-9 if number == signal.SIGKILL else 0)
    assert frames_in(tmp_path / name)[-1].time > (1.5 if number == signal.SIGKILL else 3)
    assert tone_in(tmp_path / name)[1] > 1.4


@pytest.mark.slow
def test_udp_in_and_an_address_out(program):
    with socket.socket(type=socket.SOCK_DGRAM) as free:
        free.bind(("127.0.0.1", 0))
        place = free.getsockname()
    received = bytearray()

    def listen(connection):
        while part := connection.recv(2**16):
            received.extend(part)

    command = [program, "run", f"udp://127.0.0.1:{place[1]}?localaddr=127.0.0.1", "-o", f"tcp://{serve(listen).host}"]
    with subprocess.Popen(command) as running, socket.socket(type=socket.SOCK_DGRAM) as sender:
        for _ in range(40):
            if len(received) < 50_000:
                paced(filmed(1, "mp2"), lambda content: sender.sendto(content, place))
        running.terminate()
    assert running.returncode == 0 and len(frames_in(bytes(received))) > 5


@pytest.mark.parametrize("scheme", ["rtsp", "rtmp"])
def test_publishing_to_a_silent_server_ends(command, tmp_path, monkeypatch, scheme):
    monkeypatch.setattr(outputs, "PATIENCE", 0.3)
    (tmp_path / "a.ts").write_bytes(joined(filmed(1, "aac")))
    done = command("run", "a.ts", "-o", f"{scheme}://me:s3cret@{serve(stay_silent).host}/live/s3cret", status=1)
    assert "could not be written" in done.err and "s3cret" not in done.err


def test_colour_reaches_photos_video_and_streams(command, piped, samples, tmp_path):
    hills = Image.open(samples / "foggy/aitzgorri.jpg").resize(SCENE.size)
    content = as_file("mpegts", frames=5, scene=hills)
    pixels = frames_in(content)[0].to_ndarray(format="rgb24")
    plain, full = (dehaze(pixels, colour=colour).astype(int) for colour in (0, 1))
    Image.fromarray(pixels).save(tmp_path / "a.png")
    (tmp_path / "a.ts").write_bytes(content)
    command("run", "a.png", "a.ts", "-o", "out", "--colour", 0, "--quality", 1)
    command("run", piped(content), "-o", "b.ts", "--colour", 0, "--quality", 1)
    np.testing.assert_array_equal(Image.open(tmp_path / "out/a.png"), plain)
    np.testing.assert_array_equal(Image.open(dehaze_file(tmp_path / "a.png", colour=0)), plain)
    results = [frames_in(tmp_path / name)[0].to_ndarray(format="rgb24") for name in ("out/a.ts", "b.ts")]
    for result in [*results, next(dehaze_stream(tmp_path / "a.ts", colour=0)).pixels]:
        assert np.abs(result - plain).mean() < np.abs(result - full).mean()
    assert "from 0 to 1" in command("run", "a.png", "--colour", 2, status=1).err


def test_a_video_file_gets_a_report_too(command, tmp_path):
    (tmp_path / "a.ts").write_bytes(joined(filmed(1)))
    lines = [json.loads(line) for line in command("run", "a.ts", "--report", "-").out.splitlines()]
    assert [each["frame"] for each in lines] == list(range(10)) and lines[0]["level"] > 0.3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scheme", "options"), [("rtsp", {"rtsp_flags": "listen", "listen_timeout": "10"}), ("rtmp", {"listen": "1"})]
)
def test_what_is_published_plays_at_the_server(tmp_path, scheme, options):
    def server():
        with suppress(DehazeError):  # which says that the camera was lost, at the end
            dehaze_all(address, tmp_path / "b.mp4", streaming=Streaming(give_up=0, options=options))

    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"{scheme}://127.0.0.1:{free.getsockname()[1]}/live/a"
    (tmp_path / "a.ts").write_bytes(joined(filmed(2, "aac")))
    with ThreadPoolExecutor(1) as pool:
        serving = pool.submit(server)
        while not serving.done():
            with suppress(DehazeError):  # until it listens
                dehaze_all(tmp_path / "a.ts", address)
                break
        serving.result()
    assert len(frames_in(tmp_path / "b.mp4")) > 10 and tone_in(tmp_path / "b.mp4")[1] > 1.5
