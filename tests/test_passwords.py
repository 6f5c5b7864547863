"""Nothing that is printed or raised holds a password, however the command is mistyped. None of these opens a socket."""

import shlex
import traceback

import pytest

from dehaze_nb import DehazeError, Dehazer, dehaze_file, dehaze_stream

ADDRESSES = [
    "rtsp://admin:hunter2@127.0.0.1/main",
    "rtsp://admin:hunter2 hunter3@127.0.0.1/main.mp4",
    "http://127.0.0.1/video.mp4?password=hunter2",
]
MISTYPED = [
    "admin:hunter2@127.0.0.1/main",
    "admin:hunter2 hunter3@127.0.0.1/main.mp4",
    "127.0.0.1/video?pwd=hunter2",
    "rtps://admin:hunter2@127.0.0.1",
    "rtsp:/admin:hunter2@127.0.0.1",
    "rtsp//admin:hunter2@127.0.0.1",
    " RTSP://admin:hunter2@127.0.0.1",
]
MISPLACED = [
    "{} -o a.mp4",
    "rnu {} -o a.mp4",
    "run {}",
    "run {} {} -o a.mp4",
    "run a.jpg --model {}",
    "run a.jpg --strength={}",
    "run a.mp4 --report {}",
    *(f"{command} {{}}" for command in ["measure", "horizon", "export", "evaluate", "data", "reproduce", "bench"]),
    "train swift photos -o run --fog {}",
]


@pytest.mark.parametrize("line", [*MISPLACED, "run {} -o a.mp4", "run a.mp4 -o{}"])
def test_a_mistyped_command_shows_no_password(command, tmp_path, line):
    for address in MISTYPED + ADDRESSES if line in MISPLACED else MISTYPED:
        quoted = shlex.split(line.replace("{}", shlex.quote(address)))
        unquoted = line.replace("{}", address).split()
        for words in (quoted, unquoted):
            done = command(*words, status=1)
            assert "hunter" not in done.out + done.err and len(done.err.splitlines()) == 1, words
    assert not list(tmp_path.iterdir())


def test_an_unquoted_space_in_a_numeric_password_shows_neither_half(command):
    done = command("run", "rtsp://admin:1234", "5678@127.0.0.1", "-o", "a.mp4", status=1)
    assert "quotes" in done.err and "1234" not in done.err and "5678" not in done.err


@pytest.mark.parametrize("address", ADDRESSES + MISTYPED)
def test_python_raises_no_password(samples, tmp_path, monkeypatch, address):
    monkeypatch.chdir(tmp_path)
    calls = [lambda: dehaze_file(address), lambda: dehaze_file(samples / "foggy/aitzgorri.jpg", address)]
    calls.append(lambda: Dehazer(address).load() if address in ADDRESSES else next(dehaze_stream(address)))
    for call in calls:
        with pytest.raises(DehazeError) as raised:
            call()
        assert "hunter" not in "".join(traceback.format_exception(raised.value))
    assert not list(tmp_path.iterdir())
