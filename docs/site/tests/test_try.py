"""The page that dehazes a visitor's photo, against Python."""

import base64
import io
import re
from pathlib import Path

import numpy as np
import pytest
import pyvips
from PIL import Image, ImageOps
from PIL.ExifTags import Base
from playwright.sync_api import expect

from dehaze_nb import dehaze, measure_haze

GREY_LEVELS = 2  # how far the page may be from Python
SAMPLES = sorted(Path("data/samples/foggy").glob("*.jpg"))
MOUNTAIN = Image.open("docs/gallery/mountain.jpg").resize((400, 250))
SHORE = Image.open("docs/gallery/shore.jpg").resize((300, 200))

# Holds back each picture on its way to the worker until the test lets it go, and notes each result that is shown.
SLOW_WORKER = """() => {
    const post = Worker.prototype.postMessage;
    window.held = [];
    Worker.prototype.postMessage = function (...sent) { held.push(() => post.apply(this, sent)); };
    window.shown = [];
    const [label, canvas] = ["try-label", "try-after"].map((id) => document.getElementById(id));
    new MutationObserver(() => shown.push([canvas.width, label.textContent])).observe(label, {childList: true});
}"""


@pytest.fixture
def page(page):
    page.goto("docs/try.html")
    return page


def encoded(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def choose(page, name, content):
    page.locator("#try-file").set_input_files({"name": name, "mimeType": "", "buffer": content})


def settled(page):
    """What the page says, once it has stopped working."""
    page.locator("#try-page:is([data-state=done], [data-state=failed])").wait_for()
    return page.get_by_role("status").inner_text()


def shown(page, side="after"):
    settled(page)
    address = page.locator(f"#try-{side}").evaluate("canvas => canvas.toDataURL()")
    return Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))).convert("RGB")


def downloaded(page):
    settled(page)
    with page.expect_download() as started:
        page.get_by_role("button", name="Download").click()
    return started.value.suggested_filename, Image.open(started.value.path())


def difference(first, second):
    assert first.size == second.size
    return np.abs(np.asarray(first, int) - np.asarray(second, int))


def test_the_result_and_the_level_are_pythons(page):
    for sample, strength in zip(SAMPLES, (1, 2, 0.4), strict=True):
        photo = Image.open(sample)
        page.get_by_label("Strength").evaluate("(slider, value) => slider.value = value", strength)
        choose(page, sample.name, sample.read_bytes())
        assert difference(shown(page), dehaze(photo, strength=strength)).max() <= GREY_LEVELS
        assert float(page.locator("#try-level").inner_text()) == pytest.approx(measure_haze(photo).level, abs=0.01)


def test_the_download_is_at_full_size_and_at_the_chosen_strength(page):
    photo = MOUNTAIN.resize((2001, 1203))
    choose(page, "hill.png", encoded(photo, compress_level=1))
    page.get_by_label("Strength").fill("1.5")
    name, result = downloaded(page)
    assert name == "hill-dehazed.png"
    assert shown(page).width < photo.width
    assert difference(result.convert("RGB"), dehaze(photo, strength=1.5)).max() <= GREY_LEVELS


def test_a_portrait_photo_is_upright_and_loses_its_tags(page):
    tags = Image.Exif()
    tags[Base.Orientation] = 6
    tags[Base.Make] = "A camera"
    content = encoded(MOUNTAIN, "JPEG", exif=tags)
    expected = dehaze(ImageOps.exif_transpose(Image.open(io.BytesIO(content))))
    choose(page, "portrait.jpeg", content)
    assert difference(shown(page), expected).max() <= GREY_LEVELS
    name, result = downloaded(page)
    assert (name, result.format, result.size) == ("portrait-dehazed.jpg", "JPEG", (250, 400))
    assert difference(result, expected).mean() < 3  # JPEG's own loss
    assert not result.getexif()


def test_a_very_large_photo_is_reduced_and_the_page_says_so(page):
    choose(page, "large.jpg", encoded(MOUNTAIN.resize((8000, 6000), Image.Resampling.NEAREST), "JPEG"))
    message = settled(page)
    assert re.search("8000 . 6000.* reduced to 2560 . 1920", message)
    assert downloaded(page)[1].size == (2560, 1920)


def test_a_file_that_cannot_be_used_gets_a_plain_message_and_the_next_one_works(page):
    for name, content, message in [
        ("notes.jpg", b"These are words.", "is not a picture"),
        ("empty.png", b"", "is not a picture"),
        ("cut.jpg", SAMPLES[0].read_bytes()[:20_000], "is not a picture"),
        ("phone.HEIC", Path("tests/data/portrait.heic").read_bytes(), "is HEIC, which this browser could not read"),
        ("vast.png", encoded(Image.new("1", (17_000, 17_000))), "over the limit of 268 megapixels"),
    ]:
        choose(page, "shore.png", encoded(SHORE))
        assert shown(page).size == SHORE.size
        choose(page, name, content)
        assert settled(page).startswith(name)
        assert message in settled(page)
        expect(page.locator("#try-result")).to_be_hidden()


def test_a_files_name_stays_text(page):
    name = "<b>fog & mist.png"
    for content in (encoded(SHORE), b"no picture"):
        choose(page, name, content)
        assert settled(page).startswith(name)
        assert page.locator("#try-status *").count() == 0


def test_transparency_is_kept(page):
    pixels = np.array(MOUNTAIN.convert("RGBA"))
    pixels[:, :100, 3] = 0
    photo = Image.fromarray(pixels)
    choose(page, "cut-out.webp", encoded(photo, "WEBP", lossless=True))
    name, result = downloaded(page)
    assert name == "cut-out-dehazed.png"
    assert np.array_equal(result.getchannel("A"), photo.getchannel("A"))
    assert difference(result, dehaze(photo))[:, 100:].max() <= GREY_LEVELS


def test_a_colour_profile_is_obeyed(page):
    plain = pyvips.Image.new_from_array(np.asarray(MOUNTAIN), interpretation="srgb")
    wide = plain.icc_transform("p3", input_profile="srgb")
    choose(page, "wide.png", wide.write_to_buffer(".png"))
    ignored = difference(Image.fromarray(wide.numpy()), MOUNTAIN).mean()
    assert difference(shown(page, "before"), MOUNTAIN).mean() < ignored / 4


def test_a_result_that_is_no_longer_wanted_is_never_shown(page):
    page.evaluate(SLOW_WORKER)

    def let_go(after):
        """Make a change while the worker has a picture, and then let it finish that picture."""
        page.wait_for_function("held.length")
        after()
        page.evaluate("held.shift()()")

    choose(page, "first.png", encoded(MOUNTAIN))
    let_go(after=lambda: choose(page, "second.png", encoded(SHORE)))
    let_go(after=lambda: None)
    assert settled(page).startswith("second.png")
    strength = page.get_by_label("Strength")
    strength.fill("0.2")
    let_go(after=lambda: strength.fill("1.7"))
    let_go(after=lambda: None)
    assert difference(shown(page), dehaze(SHORE, strength=1.7)).max() <= GREY_LEVELS
    assert page.evaluate("shown") == [[SHORE.width, "after, strength 1.0"], [SHORE.width, "after, strength 1.7"]]


def test_a_model_that_did_not_load_is_tried_again(page):
    page.context.route("**/swift.onnx", lambda route: route.abort(), times=1)
    choose(page, "shore.png", encoded(SHORE))
    assert "Swift could not run" in settled(page)
    choose(page, "shore.png", encoded(SHORE))
    assert settled(page).startswith("shore.png")


def test_a_dropped_photo_fits_a_phone(page):
    bring = """bytes => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([new Uint8Array(bytes)], "dropped.jpg"));
        return transfer;
    }"""
    transfer = page.evaluate_handle(bring, list(encoded(SHORE, "JPEG")))
    page.dispatch_event("#try-drop", "drop", {"dataTransfer": transfer})
    assert settled(page).startswith("dropped.jpg")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    expect(page.get_by_role("button", name="Download")).to_be_in_viewport(ratio=1)


def test_the_keyboard_is_enough(page):
    with page.expect_file_chooser():  # first, since it takes effect only by the time of the next step
        page.get_by_role("button", name="Choose a photo").focus()
        page.keyboard.press("Enter")
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    assert settled(page).startswith("mountain.jpg")
    for key in ("Tab", "ArrowLeft", "Tab", "ArrowRight", "Tab"):
        page.keyboard.press(key)
    expect(page.locator("#try-before")).to_have_css("clip-path", "inset(0px 51% 0px 0px)")
    expect(page.locator("#try-label")).to_have_text("after, strength 1.1")
    with page.expect_download() as started:
        page.keyboard.press("Enter")
    assert started.value.suggested_filename == "mountain-dehazed.jpg"


def test_the_first_screen_links_here(page):
    page.goto("index.html")
    expect(page.locator("main a[href$='docs/try.html']").first).to_be_in_viewport()
