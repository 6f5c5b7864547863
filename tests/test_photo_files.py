"""What a photo's file holds is kept, with its meaning, or one line says what was left out."""

import io

import cv2
import numpy as np
import pytest
import pyvips
import tifffile
from PIL import Image, ImageCms, ImageOps
from PIL.PngImagePlugin import PngInfo, putchunk

from dehaze_nb import DehazeError, dehaze, dehaze_file
from dehaze_nb.images.photos import read_photo, read_rgb

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/" xmlns:tiff="http://ns.adobe.com/tiff/1.0/">'
    b"<tiff:Orientation>6</tiff:Orientation><tiff:Artist>Example</tiff:Artist></x:xmpmeta>"
)
TAGGED = [".jpg", ".png", ".tif", ".webp", ".avif"]


@pytest.fixture(scope="module")
def rgb(samples):
    return np.asarray(Image.open(samples / "foggy/aitzgorri.jpg").resize((160, 96), Image.Resampling.LANCZOS))


def apart(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second)).mean()


def phone_exif():
    exif = Image.Exif()
    exif.update({274: 6, 271: "Acme", 0x8769: {36867: "2020:01:02 03:04:05"}, 0x8825: {1: "N", 2: (1.0, 2.0, 3.0)}})
    return exif.tobytes()


def png_with(path, pixels, **chunks):
    plain, extra = cv2.imencode(".png", pixels[..., ::-1])[1].tobytes(), io.BytesIO()
    for name, content in chunks.items():
        putchunk(extra, name.encode(), content)
    path.write_bytes(plain[:33] + extra.getvalue() + plain[33:])
    return path


@pytest.mark.parametrize("target", TAGGED)
@pytest.mark.parametrize("source", TAGGED)
def test_a_portrait_photo_keeps_its_tags_from_any_format_to_any(rgb, tmp_path, caplog, source, target):
    tags = {"exif": phone_exif(), "icc_profile": PROFILE, "xmp": XMP, "quality": 95}
    (text := PngInfo()).add_itxt("XML:com.adobe.xmp", XMP)
    if source == ".tif":
        (exif := Image.Exif()).load(phone_exif())
        exif[700] = XMP
        tags = {"exif": exif.tobytes(), "icc_profile": PROFILE}
    Image.fromarray(np.rot90(rgb)).save(tmp_path / f"a{source}", pnginfo=text, **tags)
    with Image.open(dehaze_file(tmp_path / f"a{source}", tmp_path / f"b{target}")) as result:
        exif = result.getexif()
        assert exif[271] == "Acme" and exif.get(274, 1) == 1 and exif.get_ifd(0x8825)[2] == (1, 2, 3)
        assert exif.get_ifd(0x8769)[36867] == "2020:01:02 03:04:05" and result.info["icc_profile"] == PROFILE
        assert b"Example" in result.info["xmp"] and b"Orientation" not in result.info["xmp"]
        assert apart(result.convert("RGB"), dehaze(rgb)) < 8 < apart(rgb, dehaze(rgb)) / 2
    assert not caplog.text


@pytest.mark.parametrize("suffix", TAGGED)
def test_pillows_open_and_save_show_a_portrait_photo_upright(rgb, tmp_path, suffix):
    Image.fromarray(np.rot90(rgb)).save(tmp_path / "a.jpg", exif=phone_exif(), icc_profile=PROFILE, quality=95)
    dehaze(Image.open(tmp_path / "a.jpg")).save(tmp_path / f"b{suffix}")
    with Image.open(tmp_path / f"b{suffix}") as result:
        assert result.info["icc_profile"] == PROFILE and apart(ImageOps.exif_transpose(result), dehaze(rgb)) < 9


def test_what_a_format_cannot_hold_is_named_in_one_line(rgb, tmp_path, caplog):
    Image.fromarray(rgb).save(tmp_path / "a.jpg", exif=phone_exif(), comment="Fog")
    assert Image.open(dehaze_file(tmp_path / "a.jpg")).info["comment"] == b"Fog" and not caplog.text
    dehaze_file(tmp_path / "a.jpg", tmp_path / "b.bmp")
    assert caplog.messages == [f"{tmp_path / 'b.bmp'}: left out: EXIF, the text 'Comment'"]


def test_png_text_and_colour_chunks_survive(rgb, tmp_path):
    source = png_with(
        tmp_path / "a.png", rgb, tEXt=b"Copyright\0Example", gAMA=(45455).to_bytes(4), cHRM=bytes(range(32))
    )
    with Image.open(source) as before, Image.open(dehaze_file(source)) as after:
        assert after.text == {"Copyright": "Example"} and before.info.items() <= after.info.items()
        assert apart(after, dehaze(rgb)) == 0


@pytest.mark.parametrize("options", [{}, {"bigtiff": True}, {"byteorder": ">"}])
def test_a_geotiff_with_overviews_and_an_infrared_band(rgb, tmp_path, caplog, options):
    places = [(33550, "d", 3, (0.1, 0.1, 0)), (34735, "H", 4, (1, 1, 0, 0)), (42113, "s", 0, "0")]
    bands = np.dstack([rgb, rgb[..., 1] * (rgb[..., 1] > 128)]).astype("uint16") * 257
    with tifffile.TiffWriter(tmp_path / "a.tif", **options) as tiff:
        common = {"photometric": "rgb", "extrasamples": ["unspecified"], "metadata": None}
        tiff.write(bands, extratags=places, tile=(32, 32), **common)
        tiff.write(bands[::2, ::2], subfiletype=1, **common)
    with tifffile.TiffFile(dehaze_file(tmp_path / "a.tif")) as tiff:
        page = tiff.pages[0]
        assert [page.tags[tag].value for tag, *_ in places] == [value for *_, value in places]
        assert page.extrasamples == (0,) and (page.asarray()[..., 3] == bands[..., 3]).all()
        assert apart(page.asarray()[..., :3] / 257, dehaze(rgb)) < 0.5
    assert Image.open(dehaze_file(tmp_path / "a.tif", tmp_path / "b.jpg")).mode == "RGB"
    assert "the georeferencing" in caplog.messages[-1] and "the extra bands" in caplog.messages[-1]


def test_alpha_survives_and_takes_no_part(rgb, tmp_path):
    alpha = np.full(rgb.shape[:2], 200, "uint8")
    cv2.imwrite(str(tmp_path / "a.bmp"), np.dstack([rgb[..., ::-1], alpha]))
    assert apart(Image.open(dehaze_file(tmp_path / "a.bmp")), np.dstack([dehaze(rgb), alpha])) == 0
    Image.fromarray(np.dstack([rgb, alpha])).save(tmp_path / "plain.bmp")  # with no mask for the alpha
    assert apart(Image.open(dehaze_file(tmp_path / "plain.bmp")), np.dstack([dehaze(rgb), alpha])) == 0
    dimmed = np.dstack([(rgb * (200 / 255)).round().astype("uint8"), alpha])
    tifffile.imwrite(tmp_path / "a.tif", dimmed, photometric="rgb", extrasamples=["assocalpha"])
    assert apart(Image.open(dehaze_file(tmp_path / "a.tif")), np.dstack([dehaze(rgb), alpha])) < 1.5

    alpha[:, :40] = 0
    black, white = (
        dehaze(np.dstack([np.where(alpha[..., None], rgb, np.uint8(hidden)), alpha])) for hidden in (0, 255)
    )
    assert apart(black[:, 40:], white[:, 40:]) == 0 and (white[:, :40, :3] == 255).all()
    Image.fromarray(black).save(tmp_path / "holed.png")
    with pytest.raises(DehazeError, match="would lose the transparency"):
        dehaze_file(tmp_path / "holed.png", tmp_path / "b.jpg")


def test_a_gain_map_a_motion_clip_and_further_pictures_are_named(rgb, tmp_path, caplog):
    bright = pyvips.Image.new_from_array(rgb, interpretation="srgb").colourspace("scrgb") * 2
    bright.copy(interpretation="scrgb").uhdrsave(str(tmp_path / "hdr.jpg"))
    Image.fromarray(rgb).save(tmp_path / "stereo.jpg", "MPO", save_all=True, append_images=[Image.fromarray(rgb)])
    xmp = b'<x xmlns:GCamera="http://ns.google.com/photos/1.0/camera/" GCamera:MotionPhoto="1"/>'
    Image.fromarray(rgb).save(tmp_path / "motion.jpg", xmp=xmp)
    for name, thing in [("hdr", "the HDR gain map"), ("stereo", "further pictures"), ("motion", "the motion clip")]:
        content = dehaze_file(tmp_path / f"{name}.jpg").read_bytes()
        assert caplog.messages[-1].endswith(f"left out: {thing}")
        assert not any(marker in content for marker in [b"MPF\0", b"MotionPhoto", b"hdr-gain-map", b"ts:21496"])


def linear_profile():
    """sRGB's profile with its three curves made straight."""
    profile = bytearray(PROFILE)
    place = profile.index(b"para")
    profile[place + 8 : place + 16] = bytes(4) + (65536).to_bytes(4)
    return bytes(profile)


@pytest.mark.parametrize("kind", ["gamma", "profile", "12 bits", "HLG"])
def test_every_encoding_gets_the_look_of_its_twin_and_keeps_its_meaning(rgb, tmp_path, kind):
    light = (rgb / 255) ** 2.2
    if kind == "gamma":
        source = png_with(tmp_path / "a.png", (65535 * light).astype("uint16"), gAMA=(100_000).to_bytes(4))
    elif kind == "HLG":
        scene = 0.26496 * light ** (1 / 1.2)
        signal = np.where(scene < 1 / 12, (3 * scene) ** 0.5, 0.17883 * np.log(abs(12 * scene - 0.28467)) + 0.55991)
        source = png_with(tmp_path / "a.png", (65535 * signal).astype("uint16"), cICP=bytes([1, 18, 0, 1]))
    else:
        pixels = rgb.astype("uint16") * 16 if kind == "12 bits" else (65535 * light).astype("uint16")
        profile = linear_profile() if kind == "profile" else None
        tifffile.imwrite(source := tmp_path / "a.tif", pixels, photometric="rgb", iccprofile=profile)
    assert apart(read_rgb(source), rgb) < 2
    assert apart(read_rgb(dehaze_file(source)), dehaze(rgb)) < 4 < apart(dehaze(rgb), rgb) / 3
    assert apart(Image.open(dehaze_file(source, tmp_path / "b.jpg")), dehaze(rgb)) < 4
    untouched = dehaze_file(source, tmp_path / f"c{source.suffix}", strength=0)
    assert apart(read_photo(untouched).pixels, read_photo(source).pixels) == 0


def test_heic_becomes_jpeg_or_png(root, rgb, tmp_path):
    with Image.open(dehaze_file(root / "tests/data/portrait.heic", tmp_path)) as result:
        assert result.format == "JPEG" and result.getexif()[271] == "Acme" and result.getexif().get(274, 1) == 1
        assert apart(result, dehaze(rgb)) < 7
    result = dehaze_file(root / "tests/data/pq.heic", tmp_path)
    assert b"cICP\x09\x10" in result.read_bytes() and apart(read_rgb(result), dehaze(rgb)) < 7


def test_deep_avif_stays_deep(rgb, tmp_path):
    deep = png_with(
        tmp_path / "a.png", rgb.astype("uint16") * 257, eXIf=phone_exif()[6:].replace(b"\0\6\0\0", b"\0\1\0\0")
    )
    result = dehaze_file(dehaze_file(deep, tmp_path / "b.avif", strength=0))
    assert read_photo(result).pixels.dtype == np.uint16 and Image.open(result).getexif()[271] == "Acme"
    assert apart(read_rgb(result), dehaze(rgb)) < 4


@pytest.mark.parametrize("suffix", [*TAGGED, ".bmp"])
def test_a_damaged_file_gets_a_result_or_a_message(rgb, tmp_path, suffix):
    Image.fromarray(rgb[:24, :32]).save(
        source := tmp_path / f"a{suffix}", exif=phone_exif(), icc_profile=PROFILE, xmp=XMP
    )
    whole, random, refused = source.read_bytes(), np.random.default_rng(0), 0
    for _ in range(40):
        content = np.frombuffer(whole, "uint8")[
            : len(whole) if random.random() < 0.8 else random.integers(9, 200)
        ].copy()
        content[random.integers(0, min(len(content), 400), 3)] = random.integers(0, 256, 3)
        source.write_bytes(content.tobytes())
        try:
            assert read_photo(dehaze_file(source, overwrite=True)).pixels.size
        except DehazeError:
            refused += 1
    assert 0 < refused < 40


def test_a_makers_own_data_is_named(rgb, tmp_path, caplog):
    for suffix in (".jpg", ".webp", ".png"):
        Image.fromarray(rgb).save(tmp_path / f"plain{suffix}", exif=phone_exif(), icc_profile=PROFILE)
        dehaze_file(tmp_path / f"plain{suffix}")
    assert not caplog.text
    jpeg = (tmp_path / "plain.jpg").read_bytes()
    webp = (tmp_path / "plain.webp").read_bytes()[8:] + b"acme\3\0\0\0abc\0"
    (tmp_path / "segment.jpg").write_bytes(jpeg[:2] + b"\xff\xe4\0\x09thermal\xff\xe1\0\x07FLIR\0" + jpeg[2:])
    (tmp_path / "trailer.jpg").write_bytes(jpeg + b"Image_UTC_Data SEFT")
    (tmp_path / "chunk.webp").write_bytes(b"RIFF" + len(webp).to_bytes(4, "little") + webp)
    png_with(tmp_path / "chunk.png", rgb, acMe=b"abc")
    for name, named in {
        "segment.jpg": "the maker's own segments (APP4 and APP1)",
        "trailer.jpg": "the data after the picture",
        "chunk.webp": "the maker's own chunks (acme)",
        "chunk.png": "the maker's own chunks (acMe)",
    }.items():
        dehaze_file(tmp_path / name)
        assert caplog.messages[-1].endswith(f"left out: {named}")
