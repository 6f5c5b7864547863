import shutil
import subprocess
import time

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

from dehaze_nb import load_model
from dehaze_nb.models.swift.designs import GuardedSwift, PlainSwift
from dehaze_nb.training.presets import preset
from dehaze_nb.training.trainer import train


def state(folder):
    return torch.load(folder / "checkpoint.pt")


@pytest.mark.slow
def test_a_killed_run_ends_where_an_unbroken_one_does(cli, program, samples, tmp_path):
    small = ["size=32", "patch=16", "estimate_depth=false", "validations=8", "batch_size=8"]
    command = ["train", "agnet", samples, "--steps", "120", *(f"--set={each}" for each in small), "-o"]
    killed = tmp_path / "killed"
    with subprocess.Popen([program, *command, killed], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (
            (killed / "checkpoint.pt").exists() and state(killed)["progress"]["step"]
        ):
            time.sleep(0.02)
        process.kill()
    assert 0 < state(killed)["progress"]["step"] < 60  # of the second stage
    cli(*command, killed)
    cli(*command, "unbroken")
    resumed, unbroken = (state(tmp_path / name)["states"][0] for name in ["killed", "unbroken"])
    torch.testing.assert_close(resumed, unbroken, rtol=0, atol=0)


def test_worker_processes_feed_the_same_batches(samples, tmp_path):
    settings = preset("aodnet", steps=4, size=32, patch=0, validations=1)
    alone, fed = (train(settings, [samples], tmp_path / str(n), workers=n, quiet=True) for n in (0, 2))
    torch.testing.assert_close(load_model(alone).state_dict(), load_model(fed).state_dict(), rtol=0, atol=0)


@pytest.mark.slow
def test_a_run_of_release_0_3_resumes_under_its_old_command(cli, root, samples, tmp_path):
    old = root / "tests/data/run-0.3"
    (tmp_path / "run").mkdir()
    shutil.copy(old / "checkpoint.pt", tmp_path / "run")
    changes = [f"--set={each}" for each in ["width=1", "batch_size=2", "validations=2", "estimate_depth=false"]]
    assert "other rate" in cli("train", "swift-base", samples, "--set=rate=0.1", "-o", "run", status=1).stderr
    cli("train", "swift-base", samples, "--steps", 4, *changes, "-o", "run")
    ours, theirs = pd.read_csv(tmp_path / "run/history.csv"), pd.read_csv(old / "unbroken.csv")
    pd.testing.assert_frame_equal(ours[["step", "loss", "psnr"]], theirs[["step", "loss", "psnr"]], rtol=2e-3)
    cli("train", "swift", samples, "-o", "run")  # and it is still known for what it is


def test_weights_of_release_0_3_open_whole_and_can_be_fine_tuned(root, samples, tmp_path):
    path = root / "tests/data/run-0.3/unbroken.safetensors"
    model, stored = load_model(path), load_file(path)
    assert isinstance(model, PlainSwift)
    torch.testing.assert_close({key: each.half() for key, each in model.state_dict().items()}, stored)
    settings = preset("swift", width=1, steps=1, batch_size=2, estimate_depth=False)
    assert isinstance(load_model(train(settings, [samples], tmp_path, start=path, quiet=True)), GuardedSwift)


def test_fog_that_is_passed_for_clear_gets_a_warning(samples, tmp_path, caplog):
    settings = preset("aodnet", steps=1, size=32, patch=0, validations=1)
    train(settings, [samples / "clear"], tmp_path / "clear", quiet=True)
    assert not caplog.text
    holiday = shutil.copytree(samples / "foggy", tmp_path / "holiday")
    train(settings, [holiday], tmp_path / "foggy", quiet=True, device="cpu")
    assert "3 of the 3 photos that were measured are foggy" in caplog.text
