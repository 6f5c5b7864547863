"""`dehaze-nb data`, against a server on loopback."""

import hashlib
import io
import signal
import socket
import subprocess
import threading
import time
from collections import Counter
from dataclasses import astuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from dehaze_nb import DehazeError, build_model
from dehaze_nb.data.download import THREADS, UNFINISHED, download, require
from dehaze_nb.data.lists import read_rows
from dehaze_nb.data.sources import ListedFile, data_folder, select_sources
from dehaze_nb.models.published import PUBLISHED


@pytest.fixture
def server():
    """Serves `answers`: for each path a list of (status, body, *headers), of which the last one repeats."""
    state = SimpleNamespace(answers={}, asked=Counter(), times=[], over=threading.Event())

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answers = state.answers.get(path := unquote(self.path), [(404, b"")])
            status, body, *headers = answers[min(state.asked[path], len(answers) - 1)]
            state.asked[path] += 1
            state.times.append(time.monotonic())
            if status is None:  # a server that hangs
                return state.over.wait()
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.02], daemon=True).start()
        state.url = f"http://127.0.0.1:{running.server_port}"
        yield state
        state.over.set()
        running.shutdown()


def png(image):
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return buffer.getvalue()


def offer(server, name, *first, step="resize-q90", group="test/hsts"):
    return serve(server, f"{group}/hazy/{name}.jpg", png(Image.new("RGB", (40, 30), "teal")), *first, step=step)


def serve(server, file, content, *first, step="copy", size=(20, 15)):
    """The row of a file whose original the server has, after the `first` answers."""
    path = f"a folder/{file} #1%.png"
    server.answers[f"/someone/photos/c0ffee/{path}"] = [*first, (200, content)]
    digest = hashlib.sha256(content).hexdigest()
    return ListedFile(file, "someone/photos", "c0ffee", path, digest, len(content), size, step)


def write_list(folder, sources):
    folder.mkdir(parents=True)
    rows = [[*astuple(each)[:6], *each.size, each.step] for each in sources]
    header = "file,repository,commit,path,sha256,bytes,width,height,step"
    (folder / "sources.csv").write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))


def test_files_are_remade_and_a_second_run_fetches_only_what_is_missing(server, tmp_path):
    wanted = [offer(server, "a"), offer(server, "b", step="copy"), offer(server, "c", group="test/horizon")]
    assert not list(download(wanted, tmp_path, server.url))
    assert [Image.open(tmp_path / each.file).size for each in wanted] == [(20, 15), (40, 30), (20, 15)]
    (tmp_path / wanted[0].file).unlink()
    assert not list(download(wanted, tmp_path, server.url)) and sorted(server.asked.values()) == [1, 1, 2]
    require(["test/hsts", "test"], tmp_path)


def test_the_shipped_lines_serve_a_downloaded_horizon_set(server, tmp_path):
    assert not list(download([offer(server, "a", group="test/horizon")], tmp_path, server.url))
    labelled = {f"test/horizon/images/{row['file']}" for row in read_rows(tmp_path / "test/horizon/horizon.csv")}
    assert labelled == {each.file for each in select_sources(["test/horizon"], tmp_path)}
    (tmp_path / "test/horizon/horizon.csv").unlink()
    with pytest.raises(DehazeError, match="dehaze-nb data test/horizon"):
        require(["test/horizon"], tmp_path)


@pytest.mark.parametrize("status", [429, 403, 503])
def test_it_waits_when_told_to_and_says_so(server, tmp_path, capsys, status):
    assert not list(download([offer(server, "a", (status, b"", ("Retry-After", "1")))], tmp_path, server.url))
    assert len(server.times) == 2 and server.times[1] - server.times[0] >= 1
    assert f"limits requests (status {status}). Waiting 1 s" in capsys.readouterr().err


@pytest.mark.parametrize("time_given", ["86400", "Fri, 31 Dec 2100 23:59:59 GMT"])
def test_a_block_that_is_too_long_ends_it_at_once(server, tmp_path, time_given):
    with pytest.raises(DehazeError, match="goes on from here later"):
        list(download([offer(server, "a", (429, b"", ("Retry-After", time_given)))], tmp_path, server.url))
    assert (tmp_path / "test/hsts" / UNFINISHED).exists()


def test_all_threads_share_the_pause_and_one_ctrl_c_ends_it(program, server, tmp_path):
    blocked = [offer(server, number, (403, b"", ("Retry-After", "1800"))) for number in range(40)]
    write_list(tmp_path / "d", [offer(server, "hangs", (None, b"")), *blocked])
    command = [program, "data", "--data", tmp_path / "d", "--mirror", server.url]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as running:
        try:
            assert "Waiting 30 min" in running.stderr.readline()
            running.send_signal(signal.SIGINT)
            assert running.wait(25) == 130  # sooner than the request that hangs would time out
        finally:
            running.kill()
        assert "Traceback" not in running.stderr.read()
    assert sum(server.asked.values()) <= THREADS


def test_a_ctrl_c_that_does_not_wake_the_main_thread_ends_the_pause_too(server, tmp_path):
    def press():
        while not server.times:
            time.sleep(0.01)
        time.sleep(0.3)
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)

    blocked = offer(server, "a", (429, b"", ("Retry-After", "30")))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=press).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            list(download([blocked], tmp_path, server.url))
    finally:
        signal.signal(signal.SIGINT, before)
    assert len(server.times) == 1


def test_what_has_gone_is_named_and_the_rest_is_made(server, tmp_path):
    wanted = [offer(server, "gone", (404, b"")), offer(server, "b")]
    (failure,) = download(wanted, tmp_path, server.url)
    assert "gone.jpg" in failure and "has gone" in failure and (tmp_path / wanted[1].file).is_file()
    require(["test/hsts"], tmp_path)


@pytest.mark.parametrize(
    "answer", [(200, b"a login page"), (200, bytes(10**6)), (403, b"")], ids=["page", "long", "403"]
)
def test_a_wrong_answer_writes_nothing_and_leaves_the_set_unfinished(server, tmp_path, answer):
    wanted = [offer(server, "a", answer)]
    assert len(list(download(wanted, tmp_path, server.url))) == 1 and not (tmp_path / wanted[0].file).exists()
    with pytest.raises(DehazeError, match="dehaze-nb data test/hsts"):
        require(["test/hsts"], tmp_path)
    assert not list(download(wanted, tmp_path, server.url)) and not (tmp_path / "test/hsts" / UNFINISHED).exists()


def test_a_file_of_the_users_is_kept(server, tmp_path):
    (own := tmp_path / (source := offer(server, "a")).file).parent.mkdir(parents=True)
    own.write_text("mine")
    assert "was kept" in next(download([source], tmp_path, server.url)) and own.read_text() == "mine"


def test_a_dead_server_ends_it_early_and_its_password_is_not_shown(cli, server, tmp_path):
    write_list(tmp_path / "d", [offer(server, number, group="real/sea") for number in range(100)])
    with socket.socket() as closed:  # bound and not listening, so that it refuses
        closed.bind(("127.0.0.1", 0))
        mirror = f"http://me:secret@127.0.0.1:{closed.getsockname()[1]}"
        done = cli("data", "real", "--data", "d", "--mirror", mirror, status=1)
    assert len(done.stderr.splitlines()) < 30 and "goes on from here" in done.stderr and "secret" not in done.stderr


def test_the_command_states_size_and_terms_and_asks_for_the_listed_originals(cli, server, tmp_path):
    write_list(
        tmp_path / "d", [offer(server, "a"), offer(server, "b", (404, b"")), offer(server, "c", group="real/sea")]
    )
    stated = cli("data", "test/hsts", "--data", "d", "--mirror", server.url, "--dry-run").stdout
    assert "2 files, 0.0 MB" in stated and "Terms" in stated and not server.asked and not (tmp_path / "d/test").exists()
    done = cli("data", "test/hsts", "--data", "d", "--mirror", server.url, status=1)
    assert (
        done.stderr.count("has gone") == 1 and len(server.asked) == 2 and (tmp_path / "d/test/hsts/hazy/a.jpg").exists()
    )


def test_reproduce_names_the_command(command):
    printed = command("reproduce", "agnet/table7", "--profile", "cpu", "--data", "d", status=1)
    assert "run: dehaze-nb data published test/hsts train/outdoor --data d" in printed.err


def made_up_sets(server):
    """What `agnet/table7` needs: blotchy pictures, and untrained weights in place of the authors'."""
    random = np.random.default_rng(0)
    photos = [Image.fromarray(random.integers(0, 256, (6, 8, 3), np.uint8)).resize((160, 120)) for _ in range(9)]
    rows = []
    for name, photo in zip("abcdef", photos[:6], strict=True):
        rows.append(serve(server, f"train/outdoor/clear/{name}.jpg", png(photo), step="resize-q90", size=(128, 96)))
    for number, photo in enumerate(photos[6:]):
        hazy = Image.blend(photo, Image.new("RGB", photo.size, "gainsboro"), 0.3 + 0.1 * number)
        rows.append(serve(server, f"test/hsts/clear/{number}.png", png(photo)))
        rows.append(serve(server, f"test/hsts/hazy/{number}.png", png(hazy)))
    for published in PUBLISHED.values():
        buffer = io.BytesIO()
        torch.save(build_model(published.architecture).state_dict(), buffer)
        rows.append(serve(server, f"published/{published.file}", buffer.getvalue()))
    return rows


@pytest.mark.slow
def test_an_outsider_goes_from_an_empty_cache_to_a_table_with_their_own_network(cli, server, tmp_path, monkeypatch):
    monkeypatch.delenv("DEHAZE_DATA", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    write_list(data_folder(), made_up_sets(server))
    (tmp_path / "mine.py").write_text("import torch\n\ndef Net():\n    return torch.nn.Conv2d(3, 3, 1)\n")
    reproduce = ["reproduce", "agnet/table7", "--profile", "cpu", "--steps", 2, "--set", "seeds=1", "--jobs", 1]
    reproduce += ["-m", "Mine=mine:Net"]

    advice = cli(*reproduce, status=1).stderr.partition("run: dehaze-nb ")[2].split()
    assert advice == ["data", "published", "test/hsts", "train/outdoor"]
    cli(*advice, "--mirror", server.url)
    cli(*reproduce)

    table = pd.read_csv(tmp_path / "out/cpu/agnet/table7.csv", index_col="method")
    assert table.psnr["Mine"] > 0 and table.samples["Mine"] == table.samples["agnet"]
    assert table.psnr.filter(like="LKD").notna().any()
    assert "no evidence" not in (tmp_path / "out/cpu/agnet/table7.md").read_text()
