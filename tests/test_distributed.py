import os
import socket
import subprocess
import sys

import pytest
import torch

# Adam and plain haze, so that rounding is not amplified and the comparison can be tight.
SETTINGS = ["width=8", "loss=adversarial", "optimiser=adam", "rate=0.001", "size=48", "patch=32", "batch_size=4"]
LAUNCHERS = {
    "torchrun": "torch.distributed.run --nproc-per-node=2 --master-addr=127.0.0.1 --master-port={port}",
    "accelerate": "accelerate.commands.launch --multi_gpu --num_processes=2 "
    "--main_process_ip=127.0.0.1 --main_process_port={port}",
}
KILLED_AT_STEP_FIVE = """
import os, sys
from dehaze_nb import cli
from dehaze_nb.training import checkpoints
add = checkpoints.Progress.add
checkpoints.Progress.add = lambda self, *figures: os._exit(9) if self.step == 4 else add(self, *figures)
cli.main()
"""


@pytest.fixture
def launch(tmp_path):
    def run(launcher, script, *arguments):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        options = LAUNCHERS[launcher].format(port=port).split()
        environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}
        command = [sys.executable, "-m", *options, *map(str, [*script, *arguments])]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300)

    return run


@pytest.mark.slow
def test_two_processes_killed_and_resumed_end_where_one_does(cli, launch, program, samples, tmp_path):
    train = ["train", "gcanet", samples, "--steps", 6, *(f"--set={each}" for each in [*SETTINGS, "validations=2"])]
    cli(*train, "-o", "one")
    (tmp_path / "killed.py").write_text(KILLED_AT_STEP_FIVE)
    assert launch("torchrun", ["killed.py"], *train, "-o", "two").returncode
    assert torch.load(tmp_path / "two/checkpoint.pt")["progress"]["step"] == 3
    done = launch("accelerate", ["--no_python", program], *train, "-o", "two")
    assert done.returncode == 0, done.stderr

    one, two = (torch.load(tmp_path / name / "checkpoint.pt") for name in ["one", "two"])
    for network in (0, 2):  # the dehazer and its critic
        apart = torch.cat(
            [(one["states"][network][key] - each).flatten() for key, each in two["states"][network].items()]
        )
        assert apart.abs().mean() < 1e-6
    losses = [[row["loss"] for row in each["progress"]["history"]] for each in (one, two)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)
    assert {path.name for path in (tmp_path / "two").iterdir()} == {path.name for path in (tmp_path / "one").iterdir()}
