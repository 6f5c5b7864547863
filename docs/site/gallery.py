"""Make the gallery's pictures and the README's. `make gallery` runs this."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image

from dehaze_nb import dehaze
from dehaze_nb.haze.fog import camera
from dehaze_nb.haze.scattering import Dice, scatter
from dehaze_nb.images.tensors import to_array, to_tensor
from dehaze_nb.pictures import sheet

WIDTH = 1000
FOLDER = Path("docs/gallery")


def photo(name: str) -> Image.Image:
    image = Image.open(f"data/{name}.jpg").convert("RGB")
    image.thumbnail((WIDTH, WIDTH))
    return image


def fogged(name: str, near: float, far: float, airlight: float, horizon: float = 0.35) -> Image.Image:
    """A photo behind fog of optical depth `near` at its foot and `far` at its horizon, with a camera's noise."""
    clear = to_tensor(np.array(photo(name)))
    rows = torch.linspace(0, 1, clear.shape[2])[:, None]
    depth = near + (far - near) * ((1 - rows) / (1 - horizon)).clamp(0, 1) ** 2
    measured = Path(f"data/{name.replace('clear', 'depth')}.png")
    if measured.exists():
        depth = near + (far - near) * to_tensor(np.array(Image.open(measured).convert("L"))[..., None])
    return Image.fromarray(to_array(camera(scatter(clear, torch.exp(-depth), airlight), Dice(clear, 0))))


SCENES = {
    "pier": photo("samples/foggy/cold-ripple"),
    "shore": photo("samples/foggy/darkest-hour"),
    "mountain": photo("samples/foggy/aitzgorri"),
    "sunset": photo("gallery/sunset"),
    "boats": fogged("gallery/boats", 0.7, 1.7, 0.72),
    "forest": fogged("gallery/forest", 0.6, 1.5, 0.6),
    "garage": fogged("samples/clear/motorcycle", 0.3, 1.8, 0.8),
    "whiteout": fogged("samples/clear/picos", 2.2, 4.2, 0.8),
}

FOLDER.mkdir(exist_ok=True)
for name, foggy in SCENES.items():
    foggy.save(FOLDER / f"{name}.jpg", quality=85)
    for method in ("swift", "clahe", "dcp"):
        dehaze(foggy, method).save(FOLDER / f"{name}-{method}.jpg", quality=85)

rows = []
for name, band in [("shore", (150, 250, 850, 480)), ("mountain", (0, 60, 1000, 390))]:
    pair = {"before": SCENES[name], "after Swift": dehaze(SCENES[name])}
    rows.append({label: to_tensor(np.array(each.crop(band))) for label, each in pair.items()})
sheet(*rows, width=600).save(Path("docs/before-after.jpg"))
