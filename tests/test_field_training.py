"""Training as other papers do: given pairs, native crops, one's own loss, AdamW and averaged weights."""

import sys

import numpy as np
import pytest
import torch
from PIL import Image

from dehaze_nb import DehazeError, load_model
from dehaze_nb.data.batches import Batches, to_pair
from dehaze_nb.data.datasets import find_items
from dehaze_nb.training.presets import preset
from dehaze_nb.training.trainer import train
from dehaze_nb.weights_file import read_weights


@pytest.fixture
def negatives(tmp_path):
    """Pairs of noise whose hazy side is the negative, which no recipe makes."""
    for number in range(4):
        clear = np.random.default_rng(number).integers(0, 256, (40, 700, 3), np.uint8)
        for side, pixels in [("clear", clear), ("hazy", 255 - clear)]:
            (tmp_path / "pairs" / side).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(tmp_path / "pairs" / side / f"noise{number}.png")
    return tmp_path / "pairs"


@pytest.mark.parametrize("recipe", ["outdoor", "any-weather"])
def test_pairs_beside_clear_photos_keep_their_haze(negatives, samples, recipe):
    batch = Batches(find_items(negatives) + find_items(samples), 10, 32)[0]
    hazy, target = to_pair(batch, recipe, seed=0, recoloured=True)
    is_negative = (hazy + target.colours - 1).abs().amax((1, 2, 3)) < 0.01
    assert is_negative.sum() == 4 and not target.known[is_negative].any()
    assert not torch.equal(hazy[~is_negative], target.colours[~is_negative])


@pytest.mark.parametrize("rehaze", [False, True])
def test_only_rehaze_drops_the_given_haze(negatives, samples, tmp_path, rehaze):
    seen = []

    def loss(result, clear):
        seen.extend(((result + clear - 1).abs().amax((1, 2, 3)) < 0.01).tolist())
        return result.mean()

    settings = preset("aodnet", architecture=torch.nn.PReLU, loss=loss, steps=1, size=32, patch=0, rehaze=rehaze)
    train(settings, [negatives, samples], tmp_path / "run", quiet=True)
    assert sum(seen) == (0 if rehaze else 3)  # the fourth pair validates


def test_a_native_crop_holds_the_photos_own_pixels(negatives):
    (item, *_) = find_items(negatives)
    photo = np.asarray(Image.open(item.clear))
    windows = np.lib.stride_tricks.sliding_window_view(np.hstack([photo, photo[:, ::-1]]), (32, 32, 3))
    clear, hazy = (each.numpy() for each in Batches([item], 4, 32, native=True)[0])
    assert (hazy == 255 - clear).all() and len({each.tobytes() for each in clear}) == 4
    assert all((windows[:, :, 0, 0] == each[0]).all((2, 3)).any() for each in clear)
    assert Batches([item], 1, 64, native=True)[0][0].shape == (1, 64, 64, 3)


def test_the_command_trains_by_ones_own_loss_and_keeps_the_average(command, negatives, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_losses.py").write_text(
        "def scaled(result, clear):\n    return 1000 + (result - clear).abs().mean()"
    )
    changes = "native_crops=true size=32 patch=0 loss=my_losses:scaled optimiser=adamw ema=0.9 validations=1"
    arguments = [
        "train",
        "aodnet",
        negatives,
        "-o",
        "run",
        "--steps",
        5,
        *(f"--set={each}" for each in changes.split()),
    ]
    command(*arguments)
    assert read_weights(tmp_path / "run/model.safetensors")[0].training["result"]["loss"] > 1000
    last, _, average = torch.load(tmp_path / "run/checkpoint.pt")["states"]
    kept = load_model(tmp_path / "run/model.safetensors").conv5.weight.half()
    assert torch.equal(kept, average["module.conv5.weight"].half()) and not torch.equal(
        kept, last["conv5.weight"].half()
    )

    command(*arguments)
    (tmp_path / "my_losses.py").write_text("def scaled(result, clear):\n    return (result - clear).square().mean()")
    del sys.modules["my_losses"]
    assert "other loss code" in command(*arguments, status=1).err
    del sys.modules["my_losses"]


def test_a_checkpoint_never_chooses_the_loss_that_runs(negatives, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "trap_loss.py").write_text("raise SystemExit('imported')")
    (tmp_path / "run").mkdir()
    run = {"architecture": "aodnet", "loss": "trap_loss:loss", "steps": 2, "begun by 0.3": True}
    torch.save({"format": 2, "run": run, "progress": {"step": 1}}, tmp_path / "run/checkpoint.pt")
    with pytest.raises(DehazeError, match="belongs to a run with other"):
        train("aodnet", [negatives], tmp_path / "run", quiet=True)
