"""The plain install as a user gets it: into a new environment, with whatever the package index offers today."""

import io
import os
import shutil
import subprocess
import sys
import venv

import av
import pytest
from PIL import Image

from dehaze_nb.images.photos import read_rgb

pytestmark = pytest.mark.slow

PACKAGED = [".gitignore", "LICENSE", "MANIFEST.in", "README.md", "pyproject.toml", "settings.ini", "setup.py"]
FRAMES = 5
SCRIPT = f"""
import importlib.util, sys, dehaze_nb
assert dehaze_nb.__file__.startswith(sys.prefix)
assert not any(map(importlib.util.find_spec, ["torch", "ipykernel", "cv2"]))
assert len(list(dehaze_nb.dehaze_stream("clip.mkv", horizon=True))) == {FRAMES}
widgets = lambda: __import__("dehaze_nb.widgets")
for missing in [lambda: dehaze_nb.add_haze, lambda: dehaze_nb.load_model("agnet"), widgets]:
    try:
        missing()
    except dehaze_nb.DehazeError as error:
        print(error)
"""


@pytest.fixture
def run(tmp_path):
    """Run a program outside the checkout, and with no way back into it."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*command, status=0, cwd=tmp_path, given=b""):
        done = subprocess.run(command, capture_output=True, cwd=cwd, env=environment, input=given, timeout=1200)
        assert done.returncode == status, done.stderr.decode()
        return done

    return run


@pytest.fixture
def source(root, tmp_path):
    """What the package is built from."""
    folder = tmp_path / "source"
    shutil.copytree(root / "dehaze_nb", folder / "dehaze_nb", ignore=shutil.ignore_patterns("__pycache__"))
    for name in PACKAGED:
        shutil.copy(root / name, folder)
    return folder


@pytest.fixture(params=["wheel", "git"])
def installed(request, run, source, tmp_path):
    """A new environment, with the package installed by one route."""
    if request.param == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", source)
        (target,) = (tmp_path / "dist").glob("*.whl")
    else:
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
        for command in [["init"], ["add", "."], ["commit", "-m", "test"]]:
            run(*git, *command, cwd=source)
        target = f"git+{source.as_uri()}"
    fresh = tmp_path / "fresh"
    venv.create(fresh, symlinks=True)
    run(sys.executable, "-m", "pip", "--python", fresh / "bin/python", "install", "--no-compile", target)
    yield fresh
    shutil.rmtree(fresh)


def write_clip(path, photo):
    with av.open(path, "w") as writer:
        video = writer.add_stream("libx264", 25, width=64, height=48)
        for _ in range(FRAMES):
            writer.mux(video.encode(av.VideoFrame.from_image(Image.open(photo))))
        writer.mux(video.encode())


def count_frames(content):
    with av.open(io.BytesIO(content)) as video:
        return len(list(video.decode(video=0)))


def test_the_plain_install_runs_a_photo_a_video_and_a_pipe(installed, run, source, samples, tmp_path):
    (site,) = installed.glob("lib/python*/site-packages")
    assert all((site / path.relative_to(source)).exists() for path in source.glob("dehaze_nb/**/*.*"))
    assert sum(path.stat().st_size for path in site.rglob("*")) < 750e6

    program = installed / "bin/dehaze-nb"
    photo = tmp_path / "small.png"
    Image.open(samples / "clear/picos.jpg").reduce(4).save(photo)
    for command in ["run", "measure", "horizon"]:
        run(program, command, photo)
    assert read_rgb(tmp_path / "small-dehazed.png").shape == read_rgb(photo).shape

    clip = tmp_path / "clip.mkv"
    write_clip(clip, photo)
    run(program, "run", clip, "--horizon", "-o", "clear.mp4")
    assert count_frames((tmp_path / "clear.mp4").read_bytes()) == FRAMES
    piped = run(program, "run", "-", "-o", "-", "--no-live", given=clip.read_bytes())
    assert count_frames(piped.stdout) == FRAMES

    assert run(installed / "bin/python", "-c", SCRIPT).stdout.count(b'pip install "dehaze-nb[') == 3
    for command, extra in [
        (["run", photo, "--model", "agnet", "-o", "agnet.png"], "networks"),
        (["train", "swift", ".", "-o", "a"], "training"),
    ]:
        (line,) = run(program, *command, status=1).stderr.decode().splitlines()
        assert line.endswith(f'pip install "dehaze-nb[{extra}]"')
