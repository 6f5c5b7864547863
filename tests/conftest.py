import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[1]


@pytest.fixture(scope="session")
def samples(root):
    return root / "data/samples"


@pytest.fixture(scope="session")
def program():
    return Path(sys.executable).with_name("dehaze-nb")


@pytest.fixture
def cli(program, tmp_path):
    """Run `dehaze-nb` in an empty folder and check its exit status."""

    def run(*arguments, status=0):
        done = subprocess.run([program, *map(str, arguments)], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done

    return run
