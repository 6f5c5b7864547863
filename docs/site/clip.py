"""Make the gallery's clip: pans over two foggy samples, before and after Swift. `make gallery` runs this."""

from collections.abc import Iterator

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from dehaze_nb import VideoDehazer

WIDTH = 640
HEIGHT = 400
RATE = 25  # frames a second
FRAMES_A_PAN = 4 * RATE
STEP = 4  # pixels a frame; a whole number keeps the photo sharp
NOISE = 1.5  # grey levels, as from a small camera by day
ENCODING = {"crf": "28", "b": "0", "cpu-used": "4"}  # a constant quality, and no limit on the bit rate
PANS = {"aitzgorri": (120, 80), "darkest-hour": (120, 320)}  # each sample, and the corner at which its pan starts


def filmed() -> Iterator[np.ndarray]:
    """The frames that a camera would give, turning across each photo."""
    random = np.random.default_rng(0)
    for name, (start, top) in PANS.items():
        photo = np.asarray(Image.open(f"data/samples/foggy/{name}.jpg"))
        for left in range(start, start + STEP * FRAMES_A_PAN, STEP):
            view = photo[top : top + HEIGHT, left : left + WIDTH]
            yield (view + random.normal(0, NOISE, view.shape)).round().clip(0, 255).astype(np.uint8)


def side_by_side(before: np.ndarray, after: np.ndarray) -> Image.Image:
    picture = Image.fromarray(np.hstack([before, after]))
    pen = ImageDraw.Draw(picture)
    pen.line([(WIDTH, 0), (WIDTH, HEIGHT)], "white", 2)
    for left, label in [(0, "before"), (WIDTH, "after Swift")]:
        pen.text((left + 16, 10), label, "white", ImageFont.load_default(32), stroke_width=2, stroke_fill="black")
    return picture


dehazer = VideoDehazer()
with av.open("docs/gallery/clip.webm", "w") as clip:
    track = clip.add_stream("libvpx-vp9", RATE, ENCODING, width=2 * WIDTH, height=HEIGHT, pix_fmt="yuv420p")
    for number, frame in enumerate(filmed()):
        picture = side_by_side(frame, dehazer(frame))
        if number == 0:
            picture.save("docs/gallery/clip.jpg", quality=85)  # shown until the clip is played
        clip.mux(track.encode(av.VideoFrame.from_image(picture)))
    clip.mux(track.encode())
