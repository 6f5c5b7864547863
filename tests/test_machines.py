"""Odd folders, locked-down machines, process pools and damaged weights."""

import json
import multiprocessing
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from dehaze_nb import DehazeError, Dehazer
from dehaze_nb.media import folders
from dehaze_nb.media.look import Look
from dehaze_nb.media.plans import plan
from dehaze_nb.weights_file import SHIPPED


@pytest.fixture
def photo(samples, tmp_path):
    (tmp_path / "trip/sub").mkdir(parents=True)
    Image.open(samples / "foggy/aitzgorri.jpg").reduce(8).save(tmp_path / "trip/a.jpg")
    return tmp_path / "trip/a.jpg"


def test_odd_entries_stop_nothing_and_are_counted(cli, photo, tmp_path):
    trip = photo.parent
    for name in [os.fsdecode(b"caf\xe9.jpg"), "b.jfif", "c.gif"]:
        shutil.copy(photo, trip / name)
    (trip / "gone.jpg").symlink_to("nowhere")
    (trip / "loop.jpg").symlink_to("loop.jpg")
    (trip / "linked").symlink_to(trip)
    os.mkfifo(trip / "pipe.jpg")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/.0123456789ab.part").touch()
    done = cli("run", "trip", "-o", "out", status=1)
    assert "Wrote 3 of 6" in done.stdout and "Passed over 2" in done.stdout and len(done.stderr.splitlines()) == 3
    assert sorted(os.listdir(os.fsencode(tmp_path / "out"))) == [b"a.jpg", b"b.jfif", b"caf\xe9.jpg"]  # noqa: PTH208
    assert len(cli("measure", "trip", "--maps", "maps", status=1).stdout.splitlines()) == 4
    assert Image.open(tmp_path / "maps/a.jpg-haze.png").size == Image.open(photo).size


def test_an_output_inside_the_input_never_replaces_an_original(cli, photo):
    original = shutil.copy(photo, photo.parent / "sub/a.jpg").read_bytes()
    assert "never overwritten" in cli("run", "trip", "-o", "trip/sub", "--overwrite", status=1).stderr
    assert (photo.parent / "sub/a.jpg").read_bytes() == original
    for _ in range(2):
        assert "Wrote 2 of 2" in cli("run", "trip", "-o", "trip/new", "--overwrite").stdout


def test_a_photo_that_exhausts_memory_does_not_stop_the_rest(photo, monkeypatch):
    shutil.copy(photo, photo.with_stem("vast"))
    read = folders.read_photo
    monkeypatch.setattr(
        folders, "read_photo", lambda path: np.empty(2**60, "u1") if path.stem == "vast" else read(path)
    )
    jobs = plan([photo.parent]).jobs
    (failure,) = (line for _, line in folders.dehaze_files(Dehazer(), jobs, Look()) if line)
    assert "vast.jpg" in failure and "MemoryError" in failure and jobs[0][1].is_file()


def test_a_read_only_install_with_no_home_folder_works(root, photo, tmp_path):
    copy = shutil.copytree(root / "dehaze_nb", tmp_path / "dehaze_nb", ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "images/__pycache__").touch()  # a file in the way stops even the superuser
    environment = {"HOME": os.devnull, "PYTHONPATH": str(tmp_path)}
    command = [sys.executable, "-c", "from dehaze_nb.cli import main; main()", "run", photo]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    assert photo.with_stem("a-dehazed").is_file()


def test_telemetry_is_off_before_onnx_runtime_loads_and_nothing_is_stored(photo, tmp_path):
    script = """
import os, sys
class Watch:
    def find_spec(name, *_):
        assert name != "onnxruntime" or os.environ.get("ORT_DISABLE_TELEMETRY") == "1"
sys.meta_path.insert(0, Watch)
from dehaze_nb import dehaze_file
dehaze_file(sys.argv[1])
assert "onnxruntime" in sys.modules
"""
    (home := tmp_path / "home").mkdir()
    subprocess.run([sys.executable, "-c", script, photo], env={"HOME": str(home)}, check=True)
    assert not list(home.iterdir())


@pytest.mark.parametrize(("model", "start"), [("swift", "fork"), ("aodnet", "spawn")])
def test_a_dehazer_works_in_a_process_pool(photo, model, start):
    dehazer, pixels = Dehazer(model), np.asarray(Image.open(photo).resize((1000, 700)))
    expected = dehazer(pixels)
    with multiprocessing.get_context(start).Pool(1) as pool:
        assert np.abs(pool.apply_async(dehazer, [pixels]).get(120).astype(int) - expected).max() <= 1


@pytest.mark.parametrize("ending", ["del dehazer; gc.collect(); os._exit(0)", "sys.exit()"])
def test_a_forked_child_may_drop_a_dehazer(ending):
    script = f"""
import gc, os, signal, sys, time, numpy, dehaze_nb
dehazer = dehaze_nb.Dehazer()
dehazer(numpy.zeros((720, 1280, 3), "uint8"))
time.sleep(0.5)  # its threads fall asleep
if not os.fork():
    signal.alarm(30)
    {ending}
sys.exit(os.wait()[1])
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_cameras_thread_may_outlive_the_main_one():
    script = """
import threading, numpy, dehaze_nb
def watch():
    threading.main_thread().join()
    print(dehaze_nb.VideoDehazer()(numpy.zeros((1080, 1920, 3), "uint8")).shape)
dehaze_nb.dehaze(numpy.zeros((1080, 1920, 3), "uint8"))
threading.Thread(target=watch).start()
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "(1080, 1920, 3)\n"


@pytest.mark.parametrize("name", ["swift", "aodnet"])
def test_damaged_weights_get_one_line(tmp_path, name):
    path = SHIPPED / f"{name}.safetensors"
    with safe_open(path, "numpy") as opened:
        card = json.loads(opened.metadata()["dehaze_nb"])
    (key, first), *rest = (tensors := load_file(path)).items()
    files = [(each, card) for each in [dict(rest), dict(rest, renamed=first), tensors | {key: first.ravel()[:0]}]]
    changes = [
        {"options": None},
        {"options": {"width": "x"}},
        {"architecture": ["swift"]},
        {"architecture": "x"},
        {"format": "1"},
    ]
    for content, header in [*files, *((tensors, card | each) for each in changes), (tensors, [])]:
        save_file(content, tmp_path / "bad.safetensors", {"dehaze_nb": json.dumps(header)})
        with pytest.raises(DehazeError, match=r"^[^\n]*bad\.safetensors: [^\n]*$"):
            Dehazer(tmp_path / "bad.safetensors")(np.zeros((8, 8, 3), "uint8"))
