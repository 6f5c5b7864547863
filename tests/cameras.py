"""Made-up cameras and servers, on loopback. What one sends is a list of pieces, each a time and its bytes."""

import io
import re
import socket
import struct
import threading
import time
from contextlib import suppress
from fractions import Fraction
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
from PIL import Image

SCENE = Image.open(Path(__file__).parents[1] / "data/samples/foggy/cold-ripple.jpg").resize((160, 96))
RATE = 10
MOTION_JPEG = "Content-Type: multipart/x-mixed-replace; boundary=f"
_AT_ONCE = {"flush_packets": "1", "max_delay": "0", "max_interleave_delta": "1"}


@cache
def filmed(seconds, sound=None, rate=48000, *, form="mpegts", picture_until=None, sound_until=None, **options):
    """Ten frames a second of H.264, with a tone in the codec `sound`."""
    pieces = []
    now = 0.0
    sink = SimpleNamespace(write=lambda content: pieces.append((now, bytes(content))))
    with av.open(sink, "w", form, container_options=_AT_ONCE | options) as writer:
        video = writer.add_stream("libx264", RATE, {"tune": "zerolatency", "g": "5"}, width=160, height=96)
        audio = writer.add_stream(sound, rate, layout="mono") if sound else None
        for number in range(round(seconds * RATE)):
            now = number / RATE
            if picture_until is None or now < picture_until:
                writer.mux(video.encode(av.VideoFrame.from_image(SCENE)))
            if audio and (sound_until is None or now < sound_until):
                first = number * rate // RATE
                wave = 8000 * np.sin(np.arange(first, first + rate // RATE) * 2 * np.pi * 440 / rate)
                tone = av.AudioFrame.from_ndarray(wave.astype("int16")[None], "s16", "mono")
                tone.sample_rate = rate
                tone.pts = first
                tone.time_base = Fraction(1, rate)
                writer.mux(audio.encode(tone))
    return pieces


def photographed(seconds, rate, *, in_parts=True):
    """Motion JPEG, as the parts of a web page or as one photo after another."""
    SCENE.save(saved := io.BytesIO(), "JPEG", quality=95)
    photo = saved.getvalue()
    part = b"--f\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(photo), photo)
    return [(number / rate, part if in_parts else photo) for number in range(round(seconds * rate))]


def joined(pieces):
    return b"".join(content for _, content in pieces)


def at_once(content):
    return [(0, content)]


def paced(pieces, send):
    began = time.monotonic()
    for due, content in pieces:
        time.sleep(max(0, began + due - time.monotonic()))
        send(content)


def serve(*handlers, tls=None):
    """Give each connection in turn to the next handler, and then refuse. It notes when each came and ended."""
    server = socket.create_server(("127.0.0.1", 0))
    served = SimpleNamespace(host=f"127.0.0.1:{server.getsockname()[1]}", began=[], ended=[])
    served.url = f"http://{served.host}"

    def handle(connection, handler):
        with suppress(OSError), tls.wrap_socket(connection, server_side=True) if tls else connection as opened:
            handler(opened)
            served.ended.append(time.monotonic())

    def accept():
        with server:
            for handler in handlers:
                connection = server.accept()[0]
                served.began.append(time.monotonic())
                threading.Thread(target=handle, args=(connection, handler), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return served


def http(pieces, *headers, status="200 OK", requests=None):
    def handler(connection):
        request = connection.recv(4096)
        if requests is not None:
            requests.append(request)
        connection.sendall("\r\n".join([f"HTTP/1.0 {status}", *headers, "", ""]).encode())
        paced(pieces, connection.sendall)

    return handler


def http_file(pieces):
    return http(pieces, f"Content-Length: {len(joined(pieces))}")


def hang_up(connection):
    pass


def stay_silent(connection):
    while connection.recv(2**16):
        continue


def rtsp(pieces):
    def handler(connection):
        description = b"v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=-\r\nt=0 0\r\nm=video 0 RTP/AVP 33\r\na=control:1\r\n"
        while request := connection.recv(4096):
            body = description if request.startswith(b"DESCRIBE") else b""
            head = b"RTSP/1.0 200 OK\r\n%s\r\nSession: 1\r\n"
            head += b"Transport: RTP/AVP/TCP;interleaved=0-1\r\nContent-Length: %d\r\n\r\n"
            connection.sendall(head % (re.search(rb"CSeq: \d+", request)[0], len(body)) + body)
            if request.startswith(b"PLAY"):
                break
        numbers = iter(range(2**16))

        def send(content):
            for start in range(0, len(content), 1316):
                part = content[start : start + 1316]
                header = struct.pack(">cBHBBHLL", b"$", 0, len(part) + 12, 0x80, 33, next(numbers), 0, 1)
                connection.sendall(header + part)

        paced(pieces, send)

    return handler


def _opened(content):
    return av.open(io.BytesIO(content) if isinstance(content, bytes) else content)


def frames_in(content):
    """The frames of a path or of bytes, as far as they play."""
    frames = []
    with _opened(content) as reader, suppress(av.InvalidDataError):
        frames.extend(reader.decode(video=0))
    return frames


def tone_in(content):
    """The times of the sound's pieces in which the tone is heard, and its seconds in all."""
    with _opened(content) as reader:
        plain = av.AudioResampler("fltp")
        pieces = [each for frame in reader.decode(audio=0) for each in plain.resample(frame)]
    loud = [each for each in pieces if each.to_ndarray().max() > 0.1]
    return np.array([each.time for each in loud]), sum(each.samples / each.rate for each in loud)
