import shutil
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from dehaze_nb import VideoDehazer, dehaze
from dehaze_nb.images.photos import Photo, read_photo, read_rgb
from dehaze_nb.images.saving import write_photo


@pytest.fixture
def photo(samples, tmp_path):
    return shutil.copy(samples / "foggy/aitzgorri.jpg", tmp_path / "fog é.JPG")


def test_run_gives_what_python_gives(cli, photo, tmp_path):
    cli("run", photo, "-o", "result.png", "--strength", 0.7)
    np.testing.assert_array_equal(read_rgb(tmp_path / "result.png"), dehaze(read_rgb(photo), strength=0.7))


def test_sixteen_bits_and_alpha_survive(cli, photo, tmp_path):
    colour = read_rgb(photo)[::4, ::4]
    alpha = np.random.default_rng(0).integers(1, 2**16, colour.shape[:2], np.uint16)
    write_photo(tmp_path / "deep.png", Photo(np.dstack([colour * np.uint16(257), alpha])))
    cli("run", "deep.png")
    result = read_photo(tmp_path / "deep-dehazed.png").pixels
    np.testing.assert_array_equal(result[..., 3], alpha)
    apart = np.abs(result[..., :3] / 257 - dehaze(colour))  # 8 bits are worked in integers, and 16 in floats
    assert apart.max() < 1.5 and apart.mean() < 0.35


def test_a_sideways_phone_photo_gives_the_result_of_its_upright_twin(cli, photo, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    upright = read_rgb(photo)[::4, ::4]
    Image.fromarray(np.rot90(upright)).save(tmp_path / "phone.png", exif=exif)
    cli("run", "phone.png")
    np.testing.assert_array_equal(read_rgb(tmp_path / "phone-dehazed.png"), dehaze(upright))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.jpg"], "absent.jpg: no such file"),
        (["broken.jpg"], "broken.jpg: not a readable photo"),
        (["fog é.JPG", "-o", "fog é.JPG", "--overwrite"], "never overwritten"),
        (["fog é.JPG", "-o", "broken.jpg"], "pass --overwrite"),
        (["fog é.JPG", "--model", "broken.jpg"], "not a dehaze-nb weights file"),
        (["fog é.JPG", "--model", "swfit"], "one of agnet"),
        (["fog é.JPG", "--strength", "-1"], "from 0 to 2"),
    ],
)
def test_a_fault_gets_one_line_and_changes_nothing(cli, photo, tmp_path, arguments, cause):
    (tmp_path / "broken.jpg").write_text("not a photo")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    (line,) = cli("run", *arguments, status=1).stderr.splitlines()
    assert cause in line
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_folder_goes_on_past_a_broken_photo_and_resumes(cli, samples, tmp_path):
    shutil.copytree(samples / "foggy", tmp_path / "trip/day 1")
    (tmp_path / "trip/broken.png").touch()
    assert "Wrote 3 of 4" in cli("run", "trip", status=1).stdout
    assert (tmp_path / "trip-dehazed/day 1/aitzgorri.jpg").exists()
    (tmp_path / "trip/broken.png").unlink()
    assert "Kept 3" in cli("run", "trip").stdout


def test_the_default_model_runs_without_torch(photo):
    script = (
        "import sys; from dehaze_nb.cli import app; app(sys.argv[1:], standalone_mode=False);"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, "run", photo], check=True)
    assert photo.with_stem("fog é-dehazed").exists()


@pytest.mark.slow
def test_synthesize_train_evaluate(cli, samples, tmp_path):
    cli("synthesize", samples, "-o", "pairs", "--recipe", "fog")
    cli("train", "swift", "pairs", "-o", "run", "--steps", 3, "--set", "batch_size=2")
    done = cli("evaluate", "pairs", "--model", "run/model.safetensors", "-o", "scores.csv")
    rows = pd.read_csv(tmp_path / "scores.csv")
    assert f"6 pairs: PSNR {rows.psnr.mean():.2f} dB" in done.stdout
    assert "Protocol" in done.stdout


@pytest.mark.parametrize(
    ("broken", "arguments"),
    [
        ("media.connections._open", ["-", "-o", "b.mkv"]),  # the thread that receives
        ("media.folders.write_photo", ["photos"]),  # those that share a folder
    ],
)
def test_a_failure_in_a_thread_ends_in_one_line(command, photo, tmp_path, monkeypatch, broken, arguments):
    def fail(*_, **__):
        assert threading.current_thread() is not threading.main_thread()
        raise TypeError("not\nforeseen")

    (tmp_path / "photos").mkdir()
    for name in "ab":
        shutil.copy(photo, tmp_path / f"photos/{name}{photo.suffix}")
    monkeypatch.setattr(f"dehaze_nb.{broken}", fail)
    lines = command("run", *arguments, status=1).err.splitlines()
    assert len(lines) == (2 if arguments == ["photos"] else 1)
    assert all("TypeError: not foreseen" in line for line in lines)


@pytest.mark.parametrize("name", ["run", "horizon", "measure"])
def test_a_second_output_is_refused(command, photo, tmp_path, name):
    assert "2 times" in command(name, photo, "-o", "a.png", "--output=b.png", status=1).err
    assert list(tmp_path.iterdir()) == [photo]


def test_a_series_is_steadied_in_order_and_resumes_to_the_same_results(command, photo, tmp_path):
    scene = read_rgb(photo)[::8, ::8]
    frames = [np.roll(scene, 2 * number, 1) for number in range(11)]
    (tmp_path / "lapse").mkdir()
    for number, frame in enumerate(frames):
        write_photo(tmp_path / f"lapse/{number}.png", Photo(frame))
    steady = VideoDehazer()
    expected = [steady(frame) for frame in frames]
    assert (expected[10] != dehaze(frames[10])).any()
    assert "Wrote 11 of 11" in command("run", "lapse", "--series").out
    (tmp_path / "lapse-dehazed/10.png").unlink()
    assert "Kept 10" in command("run", "lapse", "--series").out
    np.testing.assert_array_equal([read_rgb(tmp_path / f"lapse-dehazed/{each}.png") for each in range(11)], expected)
