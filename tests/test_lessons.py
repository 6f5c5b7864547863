"""A student edits a lesson and runs it again."""

import ast
import json
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from dehaze_nb.pictures import Sheet
from dehaze_nb.training import trying

LIBRARY = Path(__file__).parents[1] / "nbs/library"
PATTERNS = [
    "04_haze/0[1-5]_*",
    "07_models/0[2-5]_*/0[1-9]_*",
    "11_training/01_losses.ipynb",
    "11_training/07_swift_lessons.ipynb",
]
LESSONS = sorted(path for pattern in PATTERNS for path in LIBRARY.glob(pattern))


class Outcome(NamedTuple):
    pictures: list[bytes]
    failed_check: str | None


def cells_of(path):
    return json.loads(path.read_text(encoding="utf-8"))["cells"]


def run(lesson, old="", new=""):
    """Run a lesson's cells with one edit, as far as the first check that fails."""
    sources = ["".join(cell["source"]) for cell in cells_of(LIBRARY / lesson) if cell["cell_type"] == "code"]
    sources = [source for source in sources if not source.startswith("%%")]  # those are for a shell
    assert not old or sum(source.count(old) for source in sources) == 1
    page = {"__name__": "a_lesson"}
    pictures = []
    for source in sources:
        for statement in ast.parse(source.replace(old, new)).body:
            try:
                shown = (eval if isinstance(statement, ast.Expr) else exec)(ast.unparse(statement), page)
            except AssertionError as error:
                return Outcome(pictures, str(error))
            if isinstance(shown, Sheet):
                pictures.append(shown.image.tobytes())
    return Outcome(pictures, None)


@pytest.mark.parametrize(
    ("lesson", "old", "new", "check", "misfits"),
    [
        ("04_haze/01_scattering.ipynb", "beta=(0.04, 0.2)", "beta=(0.4, 0.8)", None, False),
        ("07_models/04_agnet/02_blocks.ipynb", "skip * self.coefficients(skip, signal)", "0 * skip", None, False),
        ("07_models/05_baselines/03_dehazenet.ipynb", "_WIDTH = 16", "_WIDTH = 4", "has 8,305 weights", True),
        ("11_training/01_losses.ipynb", "_SSIM_WEIGHT = 0.8", "_SSIM_WEIGHT = 0.01", "SSIM by 0.8", False),
    ],
)
def test_an_edit_changes_a_picture(lesson, old, new, check, misfits, monkeypatch, capsys):
    monkeypatch.setattr(trying, "_SECONDS", 0.1)
    shipped = run(lesson)
    edited = run(lesson, old, new)
    assert shipped.failed_check is None
    assert len(edited.pictures) == len(shipped.pictures) and edited.pictures != shipped.pictures
    assert edited.failed_check is None if check is None else check in edited.failed_check
    assert ("do not fit the network on this page" in capsys.readouterr().out) == misfits


def test_the_photos_tutorial_takes_a_heic_that_lies_beside_it(root, tmp_path, monkeypatch):
    tutorials = tmp_path / "nbs/tutorials"
    tutorials.mkdir(parents=True)
    shutil.copy(root / "tests/data/portrait.heic", tutorials)
    monkeypatch.chdir(tutorials)
    outcome = run("../tutorials/photos.ipynb", "../../data/samples/foggy/aitzgorri.jpg", "portrait.heic")
    assert len(outcome.pictures) == 4
    assert [path.name for path in tmp_path.glob("out/photos/*")] == ["portrait.jpg"]


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_checks_follow_the_pictures_and_say_what_they_pin(path):
    cells = cells_of(path)
    sources = ["".join(cell["source"]) for cell in cells]
    checks = [
        (place, node)
        for place, cell in enumerate(cells)
        if cell["cell_type"] == "code"
        for node in ast.walk(ast.parse(sources[place]))
        if isinstance(node, ast.Assert)
    ]
    last_output = max(place for place, cell in enumerate(cells) if cell.get("outputs"))
    assert checks and not [ast.unparse(node) for place, node in checks if place <= last_output or not node.msg]
    assert sources[-1].startswith("## Things to try")
