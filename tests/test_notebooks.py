"""Every lesson and tutorial runs from top to bottom, with its assertions."""

import multiprocessing
import os
import sys
from pathlib import Path

import pytest
from nbdev.test import test_nb as execute

NBS = Path(__file__).parents[1] / "nbs"
NOTEBOOKS = sorted(
    path.relative_to(NBS).as_posix()
    for folder in ("library", "tutorials")
    for path in (NBS / folder).rglob("*.ipynb")
    if ".ipynb_checkpoints" not in path.parts
)
SLOW = {
    "library/09_runtime/08_export.ipynb",
    "library/09_runtime/05_inference.ipynb",
    "library/11_training/09_trainer.ipynb",
    "library/12_horizon/04_network.ipynb",
    "library/14_benchmarks/03_workloads.ipynb",
    "tutorials/deployment.ipynb",
    "tutorials/own-method.ipynb",
    "tutorials/reproducing.ipynb",
    "tutorials/training.ipynb",
}

# Importing these takes longer than most notebooks do. So each notebook is forked from a process that has them already.
PRELOADED = [
    "accelerate",
    "cv2",
    "kornia",
    "matplotlib.pyplot",
    "nbdev.test",
    "numba",
    "pandas",
    "pytest",
    "scipy.stats",
    "torch._dynamo",
]


def run(path):
    multiprocessing.set_start_method(None, force=True)  # the notebook's own workers start as they would for a user
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"  # for the shell cells
    passed, _ = execute(path)
    sys.exit(0 if passed else 1)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.slow) if name in SLOW else name for name in NOTEBOOKS]
)
def test_notebook(name):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    process = context.Process(target=run, args=[NBS / name])
    process.start()
    process.join()
    assert process.exitcode == 0, f"{name} failed; the cell and its error are in the captured stderr"


def test_the_slow_notebooks_exist():
    assert set(NOTEBOOKS) >= SLOW
