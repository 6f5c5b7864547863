import logging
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


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """As `cli`, but in this process, which is quicker. What it printed is in `out` and `err`."""
    from dehaze_nb.cli import main

    def run(*arguments, status=0):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["dehaze-nb", *map(str, arguments)])
        monkeypatch.setattr(logging.getLogger("dehaze_nb"), "handlers", [])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert ended.value.code == status, printed.err
        return printed

    return run
