"""Every page of the built site, opened as on a phone, and what a reader would try there."""

import re

import pytest
from playwright.sync_api import expect

from dehaze_nb.papers.catalogue import CATALOGUE

FAULTS = """() => Object.entries({
    "scrolls sideways": document.documentElement.scrollWidth > innerWidth,
    "has a picture without alt text": document.querySelector("main img:not([alt]), main img[alt='']"),
    "has a picture that does not enlarge": document.querySelector("main img:not(a.lightbox *, .frame *)"),
    "has a picture that did not load": [...document.images].some(each => !each.naturalWidth),
    "has no previous or next link": !document.querySelector(".page-navigation a"),
    "has maths that is not typeset": document.querySelector(".math:not(:has(.katex)), .katex-error"),
    "has a code block of comments only": [...document.querySelectorAll(".cell-code code")]
        .some(code => code.textContent.trim().split("\\n").every(line => line.startsWith("#"))),
}).filter(([_, found]) => found).map(([fault]) => fault)"""


def test_no_page_has_a_fault(page, site):
    names = sorted(path.relative_to(site).as_posix() for path in site.glob("**/*.html"))
    assert "index.html" in names
    faults = []
    for name in names:
        page.goto(name)
        faults += [f"{name} {fault}" for fault in page.evaluate(FAULTS)]
    assert not faults, "\n".join(faults)


def test_maths_is_set_in_a_font_that_the_site_serves(page):
    page.goto("nbs/library/07_models/04_agnet/blocks.html")
    page.wait_for_function("[...document.fonts].some(font => font.family == 'KaTeX_Main' && font.status == 'loaded')")


def test_an_experiments_page_opens_on_its_stored_result(page):
    page.set_viewport_size({"width": 1280, "height": 900})
    for name in (name for name in CATALOGUE if "/table" in name):
        page.goto(f"nbs/experiments/{name}.html")
        result = page.locator(".cell:has(.cell-output, table)").first
        assert result.bounding_box()["y"] < 900, name
        assert "smoke" not in result.inner_text(), name


@pytest.fixture
def scene(page):
    page.goto("docs/gallery.html")
    scene = page.locator(".scene").first
    scene.locator(".frame").evaluate("frame => frame.scrollIntoView({block: 'center', behavior: 'instant'})")
    return scene


def test_the_gallerys_pictures_are_labelled(page, scene):
    expect(scene.locator("th")).to_have_text(["Before", "Swift", "CLAHE", "DCP"])
    scene.get_by_role("button", name="DCP").click()
    expect(scene.locator(".frame img").first).to_have_attribute("src", re.compile(r"-dcp\.jpg$"))
    expect(scene.locator(".frame .after")).to_have_text("after DCP")
    scene.locator("a.lightbox").nth(2).click()
    expect(page.locator(".gslide.current .gslide-desc")).to_contain_text("after CLAHE")


def test_a_finger_moves_the_divider_only_sideways(page, scene):
    touch = page.context.new_cdp_session(page)

    def swipe(right, down):
        box = scene.locator(".frame").bounding_box()
        x = box["x"] + box["width"] / 5
        y = box["y"] + box["height"] / 2
        touch.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [{"x": x, "y": y}]})
        for share in (0.1, 0.4, 0.7, 1):
            point = {"x": x + share * right * box["width"], "y": y + share * down * box["height"]}
            touch.send("Input.dispatchTouchEvent", {"type": "touchMove", "touchPoints": [point]})
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    swipe(right=0.6, down=0)
    expect(scene.locator(".before")).to_have_css("clip-path", "inset(0px 20% 0px 0px)")
    scrolled = page.evaluate("scrollY")
    swipe(right=0.03, down=-0.8)
    page.wait_for_function("before => scrollY > before", arg=scrolled)
    assert scene.get_by_role("slider").input_value() == "80"


def test_the_clip_plays(page):
    page.goto("docs/gallery.html")
    page.locator("video").scroll_into_view_if_needed()
    page.locator("video").evaluate("video => video.play()")
    page.wait_for_function("document.querySelector('video').currentTime > 0")


def test_search_finds_names_and_questions(page):
    page.set_viewport_size({"width": 1280, "height": 900})
    page.goto("index.html")
    page.locator("#quarto-search button").first.click()
    for query, target, among in [
        ("dehaze", "reference/dehaze.html", 1),
        ("Dehazer", "reference/Dehazer-class.html", 1),
        ("how to install", "docs/install.html", 1),
        ("download data", "data/README.html", 3),
        ("video flicker", "reference/VideoDehazer-class.html", 5),
        ("command line options", "reference/commands.html", 5),
    ]:
        page.locator(".aa-Input").fill(query)
        expect(page.locator(".aa-Item a").first).to_have_attribute("href", re.compile(rf"\?q={query}(#|$)"))
        links = page.locator(".aa-Item a").evaluate_all("links => links.map(link => link.pathname.slice(1))")
        assert target in list(dict.fromkeys(links))[:among], query


def test_the_commands_are_in_the_menu(page):
    page.set_viewport_size({"width": 1280, "height": 900})
    page.goto("index.html")
    page.locator(".navbar").get_by_role("link", name="Commands").click()
    expect(page.get_by_role("heading", name="dehaze-nb run")).to_be_visible()
