"""Ctrl-C in a place that drops exceptions."""

import signal
import time
from contextlib import suppress

import pytest

from dehaze_nb.cli.interrupts import ended_by_ctrl_c


@pytest.fixture(autouse=True)
def handler_restored():
    before = signal.getsignal(signal.SIGINT)
    yield
    signal.signal(signal.SIGINT, before)


def test_a_dropped_interrupt_comes_again_and_spares_the_cleaning_up():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    steps = []
    with pytest.raises(KeyboardInterrupt), ended_by_ctrl_c():
        try:
            with suppress(KeyboardInterrupt):
                signal.raise_signal(signal.SIGINT)
            for _ in range(1000):
                time.sleep(0.01)
            steps.append("went on")
        finally:
            time.sleep(0.6)
            steps.append("cleaned up")
    assert steps == ["cleaned up"]


def test_a_job_in_the_background_still_ignores_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with ended_by_ctrl_c():
        assert signal.getsignal(signal.SIGINT) == signal.SIG_IGN
