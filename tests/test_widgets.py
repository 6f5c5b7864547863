"""The widgets in JupyterLab, in Chromium."""

import json
import secrets
import shutil
import subprocess
import sys
import time

import nbformat
import numpy as np
import pytest
import tifffile
from PIL import Image
from playwright.sync_api import expect, sync_playwright

KERNEL = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
# A method that waits for a file, so that the test can look at the page while it is busy.
CELL = """
import os, time
from dehaze_nb.runtime.picture_method import PictureMethod
from dehaze_nb.widgets import PhotoDehazer
plain = PictureMethod.at_any_strength
def held(method, pixels):
    open("held", "w").close()
    while not os.path.exists("go"):
        time.sleep(0.05)
    return plain(method, pixels)
PictureMethod.at_any_strength = held
PhotoDehazer()
"""


@pytest.fixture
def page(root, tmp_path, monkeypatch):
    nbformat.write(
        nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)], metadata=KERNEL), tmp_path / "a.ipynb"
    )
    for name in ("JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("JUPYTER_TOKEN", token := secrets.token_hex())
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", f"--config={root}/nbs/jupyter.json"]
    with (
        subprocess.Popen([sys.executable, "-m", "jupyterlab", *options], cwd=tmp_path) as lab,
        sync_playwright() as tool,
    ):
        try:
            while not (found := [each for each in tmp_path.glob("*/jpserver-*.json") if each.read_text()]):
                assert lab.poll() is None
                time.sleep(0.2)
            assert shutil.which("chromium"), "this test needs Chromium on the PATH"
            page = tool.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.set_default_timeout(120_000)
            expect.set_options(timeout=120_000)
            page.goto(f"{json.loads(found[0].read_text())['url']}lab/tree/a.ipynb?token={token}")
            expect(page.locator("#jp-main-statusbar")).to_contain_text("Idle")
            page.locator(".jp-Cell .cm-content").first.click()
            page.keyboard.press("Control+Enter")
            yield page
        finally:
            lab.terminate()


@pytest.mark.slow
def test_upload_save_download_interrupt_and_change_of_method(page, samples, tmp_path):
    widget = page.locator(".jp-OutputArea .widget-vbox")
    link = page.locator(".jp-OutputArea a[download]")

    def upload(path):
        with page.expect_file_chooser() as chooser:
            widget.get_by_role("button", name="Upload a photo").click()
        chooser.value.set_files(path)

    deep = np.asarray(Image.open(samples / "foggy/cold-ripple.jpg").convert("RGB").resize((1800, 1200))).astype(
        "uint16"
    )
    tifffile.imwrite(tmp_path / "pier #1.tif", 257 * deep)  # 13 MB, over Jupyter's own limit
    upload(tmp_path / "pier #1.tif")
    expect(widget).to_contain_text("pier #1.tif, 1800 x 1200")
    widget.get_by_role("button", name="Save").click()
    with page.expect_download() as download:
        link.click()
    result = tifffile.imread(download.value.path())
    assert download.value.suggested_filename == "pier #1-swift.tif" and len(link.get_attribute("href")) < 200
    assert (result.shape, result.dtype) == (deep.shape, deep.dtype) and (result != 257 * deep).mean() > 0.5

    widget.locator("select").select_option(label="aodnet: a tiny early network")
    expect(widget).to_contain_text("Working")
    expect(link).to_have_count(0)
    expect(widget.get_by_role("button", name="Save")).to_be_disabled()
    while not (tmp_path / "held").exists():
        expect(widget).to_contain_text("Working")
        page.wait_for_timeout(100)
    page.locator('[data-command="notebook:interrupt-kernel"]').click()
    expect(widget.get_by_role("alert")).to_contain_text("Interrupted")
    (tmp_path / "go").touch()
    widget.locator("select").select_option(label="clahe: a contrast filter that knows nothing of haze")
    widget.get_by_role("button", name="Save").click()
    expect(link).to_contain_text("pier #1-clahe.tif")

    with (tmp_path / "huge.tif").open("wb") as huge:
        huge.truncate(600 * 10**6)
    upload(tmp_path / "huge.tif")
    expect(widget.get_by_role("alert")).to_contain_text("huge.tif: has 600 MB, and an upload may have 500 MB")

    (tmp_path / "broken.jpg").write_text("not a photo")
    upload(tmp_path / "broken.jpg")
    expect(widget.get_by_role("alert")).to_contain_text("broken.jpg: not a photo that can be read")
    expect(widget.locator("img")).to_have_css("opacity", "0.3")
