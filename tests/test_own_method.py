"""A researcher's own network, from training to a row in a paper's table."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.numpy import save_file

from dehaze_nb import DehazeError, dehaze, load_model
from dehaze_nb.training.presets import PRESETS, stages
from dehaze_nb.training.trainer import train

# It has what trips a trainer: a size rule, a view, running statistics, a loose tensor, and idle and frozen weights.
SOURCE = """
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self, width=8, shape=(3, 3)):
        super().__init__()
        self.down, self.norm = nn.Conv2d(3, width, 4, 4), nn.BatchNorm2d(width)
        self.up, self.idle = nn.ConvTranspose2d(width, 3, 4, 4), nn.Linear(16, 16)
        self.scale = torch.tensor(0.1)
        self.down.bias.requires_grad_(False)

    def forward(self, image):
        features = self.norm(self.down(image))
        return image + self.scale * self.up(features.view(len(image), -1).view(features.shape))
"""


@pytest.fixture(scope="module")
def net():
    exec(SOURCE, space := {"__name__": "in_a_notebook"})
    return space["Net"]


@pytest.mark.slow
def test_it_trains_reopens_and_is_scored_beside_other_kinds_of_method(cli, samples, tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE)
    cli("synthesize", samples, "-o", "pairs")
    small = ["--steps", 3, "--set", "batch_size=2", "--set", "width=12", "--set", "estimate_depth=false"]
    cli("train", "swift", "pairs", "--network", "mine:Net", "-o", "run", *small, "--set", "size=64")
    (tmp_path / "mine.py").write_text(SOURCE.replace("Linear(16, 16)", "Linear(16, 320)"))
    again = cli("train", "swift", "pairs", "--network", "mine:Net", "-o", "run", *small, "--set", "size=64", status=1)
    assert "other layers" in again.stderr
    (tmp_path / "mine.py").write_text(SOURCE.replace("image + self.scale", "image - self.scale"))
    again = cli("train", "swift", "pairs", "--network", "mine:Net", "-o", "run", *small, "--set", "size=64", status=1)
    assert "other code" in again.stderr
    (tmp_path / "mine.py").write_text(SOURCE)
    refused = cli("run", "pairs/hazy", "--model", "run/model.safetensors", status=1)
    assert "package.module:Class@run/model.safetensors" in refused.stderr
    cli("run", "pairs/hazy", "-o", "theirs", "--model", own := "mine:Net@run/model.safetensors")
    cli("export", "aodnet")
    models = [f"--model={each}" for each in (own, "theirs", "aodnet", "aodnet.onnx", "clahe")]
    cli("evaluate", "pairs", *models, "-o", "all.csv", "-o", "all.md", "-o", "all.tex")
    means = pd.read_csv(tmp_path / "all.csv").groupby(["model", "protocol"]).psnr.mean()[:, "full-size"]
    assert abs(means[own] - means["theirs"]) < 0.05 and abs(means["aodnet"] - means["aodnet.onnx"]) < 0.01
    assert all(f"{means['clahe']:.2f}" in (tmp_path / f"all.{kind}").read_text() for kind in ("md", "tex"))
    cli("reproduce", "agnet/table7", "-m", "mine:Net", "-m", own)
    table = pd.read_csv(tmp_path / "out/smoke/agnet/table7.csv", index_col="method").loc[["mine:Net", own]]
    assert (table.low < table.psnr).all() and table.samples.notna().tolist() == [True, False]


def test_it_fits_every_preset_and_keeps_its_precision(net, samples, tmp_path):
    for name in PRESETS:
        assert {each.architecture for each in stages(name, architecture=net)} == {"in_a_notebook:Net"}
    settings = stages("dehazenet", architecture=net(width=4), steps=2, size=48, validations=1)
    weights = train(settings, [samples], tmp_path, quiet=True)
    state = torch.load(tmp_path / "checkpoint.pt")["states"][0]
    torch.save(state, tmp_path / "plain.pth")
    for file in (weights, tmp_path / "plain.pth"):
        assert all(torch.equal(each, state[key]) for key, each in load_model(file, net(width=4)).state_dict().items())
    with pytest.raises(DehazeError, match="do not fit"):
        load_model(weights, net(width=5))


def test_a_module_is_left_as_it_was(net):
    module, pixels = net(), np.random.default_rng(0).integers(0, 255, (33, 47, 3), np.uint8)
    before = dehaze(pixels, module)
    module.scale = torch.tensor(0.0)
    assert module.training and module.norm.num_batches_tracked == 0
    assert (dehaze(pixels, module) == pixels).all() and (before != pixels).any()


def test_a_file_never_chooses_the_code_that_runs(cli, samples, tmp_path):
    (tmp_path / "trap.py").write_text("open('sprung', 'w')\nNet = None")
    card = {"architecture": "trap:Net", "options": {}, "training": {}, "format": 1}
    save_file({"a": np.zeros(1)}, tmp_path / "w.safetensors", {"dehaze_nb": json.dumps(card)})
    (tmp_path / "run").mkdir()
    run = {"architecture": "trap:Net", "steps": 1, "begun by 0.3": True}
    torch.save({"format": 2, "run": run, "progress": {"step": 1}}, tmp_path / "run/checkpoint.pt")
    cli("run", samples / "foggy", "-o", "o", "--model", "w.safetensors", status=1)
    cli("train", "aodnet", samples, "-o", "o", "--start", "w.safetensors", status=1)
    cli("train", "aodnet", samples, "-o", "run", status=1)
    script = "import dehaze_nb; dehaze_nb.load_model('w.safetensors')"
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True).returncode
    assert not (tmp_path / "sprung").exists()
