"""`dehaze-nb evaluate` on sets and checkpoints as researchers keep them."""

import argparse
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

# A network of a cloned repository: it needs an argument, works on BGR in -1..1, and returns a side output first.
CLONED = """
from torch import nn

class Net(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.head = nn.Conv2d(3, 3, size)

    def forward(self, image):
        return [image, self.head(image)]
"""
HAZE = np.array([60, 80, 100])  # a colour, so that the order of the channels matters


@pytest.fixture
def pairs(samples, tmp_path):
    """Writes a set of three pairs, whose haze is `0.6 * clear + HAZE`."""

    def write(name, hazy="hazy", clear="clear", first=0):
        for number, path in enumerate(sorted(samples.glob("clear/*"))[first : first + 3]):
            pixels = np.asarray(Image.open(path).convert("RGB").resize((96, 64)))
            for side, image in [(clear, pixels), (hazy, (0.6 * pixels + HAZE).round().astype("uint8"))]:
                (tmp_path / name / side).mkdir(parents=True, exist_ok=True)
                Image.fromarray(image).save(tmp_path / name / side / f"{number}.png")

    return write


@pytest.fixture
def cloned(tmp_path, monkeypatch):
    """The network's code, and a checkpoint that undoes the haze of `pairs`."""
    (tmp_path / "cloned.py").write_text(CLONED)
    monkeypatch.syspath_prepend(tmp_path)
    offset = torch.tensor((1 - 2 * HAZE[::-1] / 255) / 0.6 - 1)
    state = {"module.head.weight": torch.eye(3).view(3, 3, 1, 1) / 0.6, "module.head.bias": offset}
    torch.save({"params": state, "psnr": np.float64(30), "args": argparse.Namespace()}, tmp_path / "net_g.pk")
    yield
    sys.modules.pop("cloned", None)


def test_a_cloned_network_runs_with_its_published_file(command, pairs, cloned, tmp_path):
    pairs("ok")
    right = "cloned:Net(size=1)[range=(-1,1),order=bgr,output=1]@net_g.pk"
    command("evaluate", "ok", "-m", f"Theirs={right}", "-m", f"RGB={right.replace('bgr', 'rgb')}", "-o", "all.csv")
    means = pd.read_csv(tmp_path / "all.csv").groupby("model").psnr.mean()
    assert means["Theirs"] > 50 and means["RGB"] < 20


@pytest.mark.parametrize(
    ("model", "said"),
    [
        ("cloned:Net(1)", "only random ones"),
        ("cloned:Net@net_g.pk", "missing a required argument: 'size'"),
        ("cloned:Net(3)@net_g.pk", "head.weight is [3, 3, 1, 1] in the file but [3, 3, 3, 3]"),
        ("cloned:Net(1)@net_g.pk", "[output=0] or [output=1]"),
        ("cloned:Net(1)[output=2]@net_g.pk", "no output 2"),
        ("gcanet-published", "run: dehaze-nb data published --data d"),
    ],
)
def test_a_network_that_would_score_wrongly_is_refused(command, pairs, cloned, model, said):
    pairs("ok")
    assert said in command("evaluate", "ok", "-m", model, "--data", "d", status=1).err


def test_it_writes_a_table_a_figure_and_results_that_score_the_same(command, pairs, tmp_path):
    pairs("ok")
    pairs("two", "LQ", "GT", first=3)
    outputs = ["-o", "t.md", "-o", "t.tex", "-o", "f.png", "-o", "first.csv", "--save-results", "saved"]
    command("evaluate", "ok", "two", "-m", "input", "-m", "A & B=stretch", *outputs)
    command("evaluate", "ok", "two", "-m", "saved/A-B", "-o", "again.csv")
    first = pd.read_csv(tmp_path / "first.csv").query("model == 'A & B'")
    assert first.psnr.tolist() == pd.read_csv(tmp_path / "again.csv").psnr.tolist()
    best = f"{first[first['set'] == 'ok'].psnr.mean():.2f}"
    assert f"**{best}**" in (tmp_path / "t.md").read_text()
    assert rf"A \& B & \textbf{{{best}}}" in (tmp_path / "t.tex").read_text()
    assert Image.open(tmp_path / "f.png").width > 4 * 400


def test_one_sets_results_never_serve_another(command, pairs):
    pairs("ok")
    pairs("two", first=3)
    command("evaluate", "ok", "-m", "stretch", "--save-results", "saved")
    for sets, results in [(["ok", "two"], "saved/stretch"), (["two"], "saved/stretch")]:
        assert "no results for two" in command("evaluate", *sets, "-m", results, status=1).err
    assert "the result of both" in command("evaluate", "ok", "two", "-m", "saved/stretch/ok", status=1).err


def test_pairs_under_unknown_names_are_never_learned_as_clear(command, pairs):
    pairs("set", "B", "A")
    assert "looks like a hazy copy" in command("train", "aodnet", "set", "-o", "run", status=1).err


def test_real_fog_gets_fade(command, pairs, tmp_path):
    pairs("ok")
    command("evaluate", "ok/hazy", "-m", "input", "-m", "stretch", "--measure", "fade", "-o", "all.csv", "-o", "f.jpg")
    means = pd.read_csv(tmp_path / "all.csv").groupby("model").fade.mean()
    assert means["stretch"] < means["input"]
