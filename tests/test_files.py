"""Files as people save them, large ones, and runs that are cut short."""

import json
import resource
import signal
import subprocess
import time

import av
import numpy as np
import pytest
from PIL import Image

from dehaze_nb import dehaze


@pytest.fixture
def scene(samples):
    return Image.open(samples / "foggy/aitzgorri.jpg").resize((400, 250))


def write_clip(path, scene, frames, codec="libx264", kind="yuv420p", **tags):
    with av.open(path, "w") as writer:
        stream = writer.add_stream(codec, 25)
        stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = *scene.size, kind
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
        frame = av.VideoFrame.from_image(scene).reformat(format=kind, **{f"dst_{key}": tags[key] for key in tags})
        for number in range(frames):
            frame.pts = number
            writer.mux(stream.encode(frame))
        writer.mux(stream.encode())


def test_every_kind_of_photo_gives_the_result_of_its_rgb_twin(cli, scene, tmp_path):
    (tmp_path / "in/海 霧").mkdir(parents=True)
    kinds = {"grey.PNG": "L", "palette.png": "P", "海 霧/with alpha.TIFF": "RGBA", "old.BMP": "RGB", "a.webp": "RGB"}
    for name, mode in kinds.items():
        scene.convert(mode).save(tmp_path / "in" / name, lossless=True)
    cli("run", "in", "-o", "out")
    for name in kinds:
        twin, result = (np.asarray(Image.open(tmp_path / side / name).convert("RGB")) for side in ["in", "out"])
        assert np.abs(result.astype(int) - dehaze(twin)).mean() < (4 if name.endswith("webp") else 0.7), name


def test_every_kind_of_video_gives_what_its_frame_does(cli, scene, tmp_path):
    (tmp_path / "in").mkdir()
    clips = {
        "full.MOV": (scene, "libx264", "yuv420p", {"color_range": 2, "colorspace": 1}),
        "deep.mkv": (scene, "libx264", "yuv420p10le", {}),
        "odd.avi": (scene.resize((401, 249)), "mjpeg", "yuvj420p", {}),
        "reordered.avi": (scene, "libx264", "yuv420p", {}),
        "web.webm": (scene, "libvpx-vp9", "yuv420p", {}),
        "camera.ts": (scene, "mpeg2video", "yuv420p", {}),
    }
    for name, (picture, codec, kind, tags) in clips.items():
        write_clip(tmp_path / "in" / name, picture, 5, codec, kind, **tags)
    cli("run", "in", "-o", "out")
    for name in clips:
        before, after = (list(av.open(tmp_path / side / name).decode(video=0)) for side in ["in", "out"])
        assert np.allclose(np.diff(sorted(frame.time for frame in after)), [0.04] * 4), name
        assert (after[0].color_range == 2) == (before[0].color_range == 2), name
        assert after[0].format.components[0].bits == before[0].format.components[0].bits
        expected = dehaze(before[0].to_ndarray(format="rgb24")).astype(int)
        assert (
            np.abs(after[0].to_ndarray(format="rgb24")[: len(expected), : expected.shape[1]] - expected).mean() < 7
        ), name


def test_24_megapixels_fit_in_a_gigabyte(program, scene, tmp_path):
    scene.resize((6000, 4000)).save(tmp_path / "large.jpg")
    # A small process in between, or the child would be charged with the memory of this process.
    report = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); print(resource.getrusage(-1)[2])"
    )
    done = subprocess.check_output([program.with_name("python"), "-c", report, program, "run", tmp_path / "large.jpg"])
    assert int(done.split()[-1]) * 1024 < 10**9


@pytest.mark.parametrize("name", ["photo.png", "photo.bmp", "clip.mp4"])
def test_a_full_disk_leaves_no_half_written_file(cli, program, scene, tmp_path, name):
    scene.save(tmp_path / "photo.png")
    scene.save(tmp_path / "photo.bmp")
    write_clip(tmp_path / "clip.mp4", scene, 5)
    cli("run", name, "-o", "first")  # which also fills the cache of compiled loops

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    done = subprocess.run([program, "run", name, "-o", "out"], cwd=tmp_path, preexec_fn=limit, capture_output=True)
    assert done.returncode == 1 and b"Traceback" not in done.stderr and not list(tmp_path.glob("out/*"))


def test_ctrl_c_leaves_no_half_written_file(program, scene, tmp_path):
    write_clip(tmp_path / "long.mp4", scene, 1000)
    running = subprocess.Popen(
        [program, "run", "long.mp4", "-o", "out"], cwd=tmp_path, preexec_fn=lambda: signal.signal(2, signal.SIG_DFL)
    )
    while running.poll() is None and not list(tmp_path.glob("out/*")):
        time.sleep(0.02)
    running.send_signal(signal.SIGINT)
    assert running.wait() != 0 and not list(tmp_path.glob("out/*"))


def test_horizon_prints_json_and_draws(cli, samples, tmp_path):
    photos = [samples / "clear/summer-1am.jpg", samples / "clear/motorcycle.jpg"]
    lake, room = map(json.loads, cli("horizon", *photos, "-o", "marked").stdout.splitlines())
    assert abs(lake["horizon"]["y_right"] - 267) < 6 and room["horizon"] is None
    assert (tmp_path / lake["overlay"]).is_file()
