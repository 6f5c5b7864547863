import subprocess
import time

import torch

from dehaze_nb import load_model
from dehaze_nb.recipes import preset
from dehaze_nb.training import train


def state(folder):
    return torch.load(folder / "checkpoint.pt")


def test_a_killed_run_ends_where_an_unbroken_one_does(cli, program, samples, tmp_path):
    command = ["train", "agnet-base", samples, "--steps", "80", "--set", "size=32", "--set", "patch=16", "-o"]
    killed = tmp_path / "killed"
    with subprocess.Popen([program, *command, killed], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (
            (killed / "checkpoint.pt").exists() and state(killed)["progress"]["step"]
        ):
            time.sleep(0.02)
        process.kill()
    assert 0 < state(killed)["progress"]["step"] < 80
    cli(*command, killed)
    cli(*command, "unbroken")
    resumed, unbroken = (state(tmp_path / name)["states"][0] for name in ["killed", "unbroken"])
    torch.testing.assert_close(resumed, unbroken, rtol=0, atol=0)


def test_worker_processes_feed_the_same_batches(samples, tmp_path):
    recipe = preset("aodnet", steps=4, size=32, patch=0, validations=1)
    alone, fed = (train(recipe, [samples], tmp_path / str(n), workers=n, quiet=True) for n in (0, 2))
    torch.testing.assert_close(load_model(alone).state_dict(), load_model(fed).state_dict(), rtol=0, atol=0)
