"""Cameras and files at an address. Every server here is the test's own, on loopback."""

import json
import re
import shutil
import ssl
import subprocess
import threading
import time
from types import SimpleNamespace

import av
import numpy as np
import pytest
from cameras import (
    MOTION_JPEG,
    at_once,
    filmed,
    frames_in,
    hang_up,
    http,
    http_file,
    joined,
    photographed,
    rtsp,
    serve,
    tone_in,
)

from dehaze_nb import DehazeError, dehaze_stream
from dehaze_nb.media import connections, sources
from dehaze_nb.media.timeline import Timeline


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in ("http_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def record(command, tmp_path, monkeypatch):
    """Record a camera until it is given up. No frame is dropped, however busy the machine."""
    monkeypatch.setattr(sources, "_SLACK", 60)

    def run(address, name="a.mp4", give_up=0.1):
        return tmp_path / name, command("run", address, "-o", name, "--give-up", give_up, status=1).err

    return run


def connect(address, **options):
    return connections.Connection(address, options, live=None)


def test_a_slow_loop_gets_a_cameras_newest_frames():
    frames = []
    with pytest.raises(DehazeError):
        for frame in dehaze_stream(f"rtsp://{serve(rtsp(filmed(3, 'mp2'))).host}/a", give_up=0, horizon=True):
            frames.append(frame)
            time.sleep(0.4)
    assert 1 < len(frames) < 12 and frames[-1].dropped > 15 and frames[-1].level > 0.3


def test_a_lost_camera_is_connected_again_and_its_password_never_shown(command, tmp_path):
    camera = serve(http(filmed(1, "mp2")), hang_up, http(filmed(1, "mp2")))
    address = f"http://admin:s3cret@{camera.host}/video?token=s3cret"
    done = command("run", address, "-o", "a.mkv", "--give-up", 1.5, "--report", "a.jsonl", status=1)
    assert re.findall(r"again in (\S+) s", done.err)[:3] == ["0.25", "0.5", "0.25"]
    written, dropped = map(int, re.search(r"Wrote (\d+) frames and dropped (\d+); delay", done.err).groups())
    lines = [json.loads(line) for line in (tmp_path / "a.jsonl").read_text().splitlines()]
    assert written + dropped == 20 and len(frames_in(tmp_path / "a.mkv")) == len(lines) == written
    assert {"clock", "level", "horizon", "delay_ms"} < set(lines[0])
    assert "s3cret" not in done.err + done.out
    assert not any(b"s3cret" in path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".mp4", ".mov"])
def test_a_camera_with_aac_is_recorded(record, suffix):
    path, _ = record(serve(http(filmed(1, "aac"))).url, f"a{suffix}", give_up=0)
    assert len(frames_in(path)) == 10 and tone_in(path)[1] > 0.9


@pytest.mark.parametrize(("sound", "rate", "name"), [("mp2", 48000, "a.mp4"), ("aac", 16000, "a.mkv")])
def test_sound_goes_on_when_it_comes_back_in_another_form(record, sound, rate, name):
    path, _ = record(serve(http(filmed(1, "aac")), http(filmed(1, sound, rate))).url, name)
    assert len(frames_in(path)) == 20 and 1.75 < tone_in(path)[1] < 2.2


def test_sound_that_the_file_has_no_track_for_is_named(record):
    _, printed = record(serve(http(filmed(1)), http(filmed(1, "aac"))).url)
    assert printed.count("left out: the new audio track 1 (aac)") == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_an_outage_keeps_its_length_and_the_sound_its_step(record, name):
    camera = serve(http(filmed(1, "aac")), hang_up, hang_up, http(filmed(1, "aac")))
    path, _ = record(camera.url, name, give_up=1.7)
    times = np.array([frame.time for frame in frames_in(path)])
    assert len(times) == 20 and abs(times[10] - times[0] - (camera.began[3] - camera.began[0])) < 0.5
    heard, _ = tone_in(path)
    assert abs(heard[np.diff(heard).argmax() + 1] - times[10]) < 0.15
    with av.open(path) as reader:  # a player that ignores the sound's times keeps step too
        assert abs(sum(each.samples for each in reader.decode(audio=0)) / 48000 - times[-1]) < 0.3


def lengthen_outages(monkeypatch, seconds):
    mend = Timeline.mend
    monkeypatch.setattr(Timeline, "mend", lambda self, packet, now: mend(self, packet, now and now + seconds))


def test_a_recording_goes_on_after_an_outage_of_a_day(record, monkeypatch):
    lengthen_outages(monkeypatch, 86_400)
    path, _ = record(serve(*[http(at_once(joined(filmed(2, "aac"))))] * 2).url)
    assert sum(frame.time > 86_400 for frame in frames_in(path)) >= 20
    heard, seconds = tone_in(path)
    assert seconds > 3.7 and heard[-1] > 86_400


# The second outage is of more frames than AVI can skip at once.
@pytest.mark.parametrize("outage", [90, pytest.param(6500, marks=pytest.mark.slow)])
def test_an_avis_sound_keeps_its_step_after_a_long_outage(record, monkeypatch, outage):
    lengthen_outages(monkeypatch, outage)
    content = joined(filmed(2, "aac", 8000, output_ts_offset="1"))
    path, _ = record(serve(*[http(at_once(content))] * 2).url, "a.avi")
    back = frames_in(path)[-20].time
    heard, seconds = tone_in(path)
    assert back > outage and seconds > 1.9 * tone_in(content)[1]
    assert abs(heard[np.diff(heard).argmax() + 1] - back) < 0.3


def test_sound_whose_clock_is_a_day_off_keeps_to_the_picture(record):
    content = joined(filmed(2, "aac", 8000))  # its first sound is stamped just before 0, and so wraps round
    path, _ = record(serve(http(at_once(content))).url, "a.mkv", give_up=0)
    heard, seconds = tone_in(path)
    assert seconds > 1.5 and heard[-1] < 10


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_stream_is_sent_to_a_web_server(command, tmp_path, certificate, monkeypatch, scheme):
    received = []
    ended = threading.Event()

    def listen(connection):
        while content := connection.recv(2**16):
            received.append(content)
            if b"".join(received).endswith(b"\r\n0\r\n\r\n"):
                break
        ended.set()

    monkeypatch.setenv("SSL_CERT_FILE", certificate.file)
    server = serve(listen, tls=certificate.context if scheme == "https" else None)
    (tmp_path / "a.ts").write_bytes(joined(filmed(0.5)))
    command("run", "a.ts", "-o", f"{scheme}://{server.host.replace('127.0.0.1', 'localhost')}/a")
    assert ended.wait(30) and received[0].startswith(b"POST /a") and b"x264" in b"".join(received)


@pytest.mark.parametrize("in_parts", [True, False])
def test_motion_jpeg_is_timed_by_its_arrival(record, in_parts):
    camera = serve(http(photographed(2.6, 5, in_parts=in_parts), *([MOTION_JPEG] if in_parts else [])))
    times = [frame.time for frame in frames_in(record(camera.url, give_up=0)[0])]
    assert len(times) == 13 and 1.8 < times[-1] - times[0] < camera.ended[0] - camera.began[0] + 1


def test_a_picture_that_stops_counts_as_lost_though_the_sound_goes_on(record, monkeypatch):
    monkeypatch.setattr(connections, "PATIENCE", 1.5)
    camera = serve(http(filmed(20, "aac", picture_until=1)), http(filmed(1, "aac")))
    path, printed = record(camera.url)
    assert "no picture; trying again" in printed and camera.began[1] - camera.began[0] < 15
    assert len(frames_in(path)) >= 18  # a transport stream's last two come out only when others follow


def test_sound_that_stops_becomes_silence(record):
    path, _ = record(serve(http(at_once(joined(filmed(8, "aac", sound_until=1))))).url, give_up=0)
    with av.open(path) as reader:
        assert sum(each.samples for each in reader.decode(audio=0)) / 48000 > 5.5


def test_a_camera_with_a_backlog_is_a_camera_and_its_recording_has_the_backlog(command, tmp_path):
    camera = serve(http(at_once(joined(filmed(8)))), http(filmed(0.5)))
    command("run", camera.url, "-o", "a.mp4", "--give-up", 0.1, status=1)
    assert len(camera.began) == 2 and len(frames_in(tmp_path / "a.mp4")) > 60


def test_a_file_on_a_slow_link_is_fetched_once_and_whole():
    server = serve(*[http_file(filmed(1.5))] * 2)
    assert len([time.sleep(0.13) for _ in dehaze_stream(server.url)]) == 15 and len(server.began) == 1


def test_a_file_of_no_stated_size_is_fetched_once_if_it_is_declared_a_recording():
    assert len(list(dehaze_stream(serve(http(at_once(joined(filmed(3))))).url, live=False))) == 30


def test_a_file_whose_download_breaks_off_is_an_error():
    content = joined(filmed(3))
    server = serve(http(at_once(content[: len(content) // 2]), f"Content-Length: {len(content)}"))
    with pytest.raises(DehazeError):
        list(dehaze_stream(server.url))


def test_a_source_is_what_it_says_it_is(tmp_path):
    for suffix in (".mkv", ".avi", ".flv", ".mp4"):
        options = {"movflags": "faststart"} if suffix == ".mp4" else {}
        with av.open(tmp_path / f"a{suffix}", "w", container_options=options) as writer:
            video = writer.add_stream("libx264", 10, width=16, height=16)
            writer.mux(video.encode(av.VideoFrame(16, 16)) + video.encode())
        assert not connect(serve(http(at_once((tmp_path / f"a{suffix}").read_bytes()))).url).live, suffix
    endless = [filmed(2, form=form) for form in ("mpegts", "matroska", "flv", "nut")]
    endless += [filmed(2, form="mp4", movflags=flags) for flags in ("frag_keyframe", "frag_keyframe+empty_moov")]
    for pieces in endless:
        assert connect(serve(http(at_once(joined(pieces)))).url).live
    for size in (2**31 - 1, 99_999_999_999):
        assert connect(serve(http(at_once(joined(filmed(2))), f"Content-Length: {size}")).url).live


def test_nginxs_form_of_flv_is_read():
    content = joined(filmed(2, form="flv"))
    start = content.index(b"onMetaData") + 10
    length = int.from_bytes(content[14:17])
    said = b"\x03\0\x06Server\x02\0\x2eNGINX RTMP (github.com/arut/nginx-rtmp-module)\0\0\x09"
    tag = content[13:14] + (13 + len(said)).to_bytes(3) + content[17:start] + said
    nginx = content[:13] + tag + len(tag).to_bytes(4) + content[13 + 11 + length + 4 :]
    assert connect(serve(http(at_once(nginx))).url).reader.format.name == "live_flv"


def test_a_stream_opens_nothing_else(command, tmp_path):
    other = serve(*[http_file(at_once(joined(filmed(1))))] * 2)
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{other.url}/a.ts\n#EXT-X-ENDLIST\n"
    server = serve(http_file(at_once(playlist.encode())))
    command("run", f"{server.url}/a.m3u8", "-o", "a.mp4", "--give-up", 0, status=1)
    assert not other.began and not (tmp_path / "a.mp4").exists()

    (tmp_path / "secret.ts").write_bytes(joined(filmed(1)))
    (tmp_path / "list.ts").write_text("ffconcat version 1.0\nfile secret.ts\n")
    with pytest.raises(DehazeError):
        next(dehaze_stream(tmp_path / "list.ts"))


def test_even_a_playlist_that_is_asked_for_keeps_to_the_addresss_protocols():
    def playlist(protocol):
        other = serve(http_file(at_once(joined(filmed(1)))))
        text = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n{protocol}#EXTINF:1,\n{other.url}/a.ts\n#EXT-X-ENDLIST\n"
        return f"{serve(http_file(at_once(text.encode()))).url}/a.m3u8", other

    options = {"format_whitelist": "hls,mpegts"}
    assert len(list(dehaze_stream(playlist("")[0], options=options))) == 10
    key = serve(http_file(at_once(bytes(16))))
    address, other = playlist(f'#EXT-X-KEY:METHOD=AES-128,URI="{key.url}/key"\n')  # by FFmpeg's protocol `crypto`
    with pytest.raises(DehazeError):
        next(dehaze_stream(address, options=options))
    assert not other.began


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """A server's TLS, with a certificate for localhost that it has signed itself."""
    if not shutil.which("openssl"):
        pytest.skip("needs the openssl program")
    folder = tmp_path_factory.mktemp("tls")
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost -addext"
    subprocess.run([*make.split(), "subjectAltName=DNS:localhost"], cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    return SimpleNamespace(context=context, file=str(folder / "cert.pem"))


def secure(scheme, certificate):
    handler = (rtsp if scheme == "rtsps" else http_file)(at_once(joined(filmed(2))))

    def lingering(connection):
        handler(connection)
        connection.recv(1)

    host = serve(lingering, tls=certificate.context).host.replace("127.0.0.1", "localhost")
    if scheme == "redirect":
        return serve(http([], f"Location: https://{host}/a", status="302 Found")).url
    return f"{scheme}://{host}/a"


@pytest.mark.parametrize("scheme", ["https", "rtsps", "redirect"])
def test_a_certificate_is_checked_against_the_systems_authorities(certificate, monkeypatch, scheme):
    with pytest.raises(av.FFmpegError):
        connect(secure(scheme, certificate))
    assert connect(secure(scheme, certificate), tls_verify="0").video.cctx.width == 160
    monkeypatch.setenv("SSL_CERT_FILE", certificate.file)
    assert connect(secure(scheme, certificate)).video.cctx.width == 160


def test_https_goes_through_a_proxy(certificate, monkeypatch):
    requests = []

    def proxy(connection):
        requests.append(connection.recv(4096))
        connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
        with certificate.context.wrap_socket(connection, server_side=True) as tunnel:
            http_file(at_once(joined(filmed(2))))(tunnel)
            tunnel.recv(1)

    monkeypatch.setenv("SSL_CERT_FILE", certificate.file)
    monkeypatch.setenv("http_proxy", serve(proxy).url)
    unused = serve(hang_up).host.replace("127.0.0.1", "localhost")
    assert connect(f"https://{unused}/a").video.cctx.width == 160 and requests[0].startswith(b"CONNECT localhost")
