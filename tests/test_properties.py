"""What must hold for any times, any EXIF and any tree of photos. The examples are the same in every run."""

import os
import tempfile
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as some
from PIL import Image, ImageOps
from PIL.ExifTags import GPS, IFD, Base

from dehaze_nb import DehazeError, dehaze_file
from dehaze_nb.images.metadata import EXIF_PREFIX, fresh_exif
from dehaze_nb.media.plans import plan
from dehaze_nb.media.timeline import LEAP, Timeline

quick = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))

FRAME = 40  # milliseconds
clips = some.lists(
    some.fixed_dictionaries(
        {
            "start": some.integers(0, 100).map(lambda seconds: 1000 * seconds),
            "frames": some.integers(5, 20),
            "sound_lag": some.integers(0, FRAME - 1),
            "reordering": some.sampled_from([0, 2 * FRAME]),
        }
    ),
    min_size=1,
    max_size=5,
)


def packets_of(clip):
    """A picture's and a sound's, in turn."""
    for number in range(clip["frames"]):
        for index, kind, lag in [(0, "video", 0), (1, "audio", clip["sound_lag"])]:
            time = clip["start"] + number * FRAME + lag
            yield SimpleNamespace(
                stream=SimpleNamespace(index=index, type=kind),
                dts=time,
                pts=time + clip["reordering"],
                duration=FRAME,
                time_base=Fraction(1, 1000),
                is_keyframe=number == 0,
            )


@quick
@given(clips, some.booleans())
def test_mended_times_rise_and_each_clip_keeps_its_shape(clips, reconnects):
    timeline = Timeline(LEAP)
    mended = []
    for clip in clips:
        packets = list(packets_of(clip))
        for packet in packets:
            timeline.mend(packet)
        if reconnects:
            timeline.restart()
        moved = {after.dts - before.dts for before, after in zip(packets_of(clip), packets, strict=True)}
        assert len(moved) == 1 and all(each.pts - each.dts == clip["reordering"] for each in packets)
        mended += packets
    assert mended[0].dts == clips[0]["start"]
    for track in (0, 1):
        steps = np.diff([each.dts for each in mended[track::2]])
        assert steps.min() > 0 and steps.max() < 1000 * LEAP + FRAME


@quick
@given(clips, some.integers(0, 10**6))
def test_a_camera_comes_back_now_or_just_after_what_it_has_sent(clips, now):
    timeline = Timeline(LEAP)
    before = list(packets_of(clips[0]))
    for packet in before:
        timeline.mend(packet)
    timeline.restart()
    first = next(packets_of(clips[-1]))
    timeline.mend(first, now / 1000)
    assert first.dts == max(now, before[-1].dts + FRAME)


words = some.text(some.characters(min_codepoint=33, max_codepoint=126), min_size=1, max_size=40)


@some.composite
def exifs(draw):
    exif = Image.Exif()
    exif.endian = draw(some.sampled_from("<>"))
    exif.update(draw(some.dictionaries(some.sampled_from([Base.Make, Base.Model, Base.Artist, Base.Copyright]), words)))
    exif[Base.Orientation] = draw(some.integers(1, 8))
    exif[IFD.Exif] = {Base.LensModel: draw(words), Base.ExifImageWidth: draw(some.integers(1, 10**5))}
    exif[IFD.Exif][Base.MakerNote] = b"Acme" + draw(some.binary(min_size=1, max_size=60))
    exif[IFD.GPSInfo] = {GPS.GPSLatitudeRef: "N", GPS.GPSLatitude: (float(draw(some.integers(0, 89))), 2.0, 3.0)}
    return exif.tobytes()


def said_by(exif):
    """All that it says but for the orientation and the width, and then those two."""
    if isinstance(exif, bytes):
        content = exif
        exif = Image.Exif()
        exif.load(content)
    inner = dict(exif.get_ifd(IFD.Exif))
    width = inner.pop(Base.ExifImageWidth)
    main = [exif.get(tag) for tag in (Base.Make, Base.Model, Base.Artist, Base.Copyright)]
    return (main, inner, exif.get_ifd(IFD.GPSInfo)), exif.get(Base.Orientation, 1), width


@quick
@given(exifs(), some.integers(1, 10**5))
def test_fresh_exif_changes_only_what_is_stale_and_moves_nothing(exif, width):
    exif = exif.removeprefix(EXIF_PREFIX)
    fresh = fresh_exif(exif, width, 7)
    assert said_by(fresh) == (said_by(exif)[0], 1, width)
    assert len(fresh) == len(exif) and fresh.index(b"Acme") == exif.index(b"Acme")
    assert fresh_exif(fresh, width, 7) == fresh


@settings(quick, max_examples=30)
@given(exifs(), some.lists(some.sampled_from([".jpg", ".png", ".tif", ".webp"]), min_size=1, max_size=3))
def test_exif_survives_any_chain_of_formats(exif, suffixes):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "first.png")
        Image.radial_gradient("L").crop((0, 0, 96, 64)).convert("RGB").save(path, exif=exif)
        upright = np.asarray(ImageOps.exif_transpose(Image.open(path)), int)
        for number, suffix in enumerate(suffixes):
            path = dehaze_file(path, Path(folder, f"{number}{suffix}"), strength=0)
        with Image.open(path) as result:
            assert said_by(result.getexif()) == (said_by(exif)[0], 1, upright.shape[1])
            assert np.abs(np.asarray(result) - upright).mean() < 3


FOLDERS = ["", "trip", "trip/out", "trip-dehazed", "other", "other/trip"]
NAMES = ["a.jpg", "a-dehazed.jpg", "a.heic", "b.mp4"]
files = some.builds(Path, some.sampled_from(FOLDERS), some.sampled_from(NAMES))


@settings(quick, max_examples=150)
@given(some.lists(files, min_size=1, max_size=8, unique=True), some.data())
def test_a_plan_covers_each_input_and_loses_no_file(tree, data):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(os.path.realpath(folder), "root")
        photos = [root / each for each in tree]
        for photo in photos:
            photo.parent.mkdir(parents=True, exist_ok=True)
            photo.touch()
        (root.parent / "link").symlink_to(root)
        there = sorted({*photos, *(each.parent for each in photos)})
        inputs = data.draw(some.lists(some.sampled_from(there), min_size=1, max_size=3))
        places = [base / name for base in (root, root.parent / "link") for name in [*FOLDERS, "trip/a.jpg"]]
        output = data.draw(some.none() | some.sampled_from(places))
        before = set(root.parent.rglob("*"))
        try:
            jobs = plan(inputs, output).jobs
        except DehazeError:
            assert output or len(set(inputs)) > 1  # one input always has a place beside it
            return
        finally:
            assert set(root.parent.rglob("*")) == before
        sources = {source for source, _ in jobs}
        sources_of = {}
        for source, target in jobs:
            sources_of.setdefault(target.resolve(), set()).add(source)
        assert not sources & set(sources_of) and all(len(each) == 1 for each in sources_of.values())
        asked = {photo for photo in photos if any(each == photo or each in photo.parents for each in inputs)}
        assert sources <= asked and all(each in sources_of for each in asked - sources)
        assert not output or all(output.resolve() in [target, *target.parents] for target in sources_of)
