"""The built site, served on loopback and opened in Chromium. build.sh runs these tests."""

import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True}
LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
PATIENCE = 120_000  # ms; a busy machine is slow, and no test waits for a set time
expect.set_options(timeout=PATIENCE)


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def site():
    return Path("build/site/_site")


@pytest.fixture(scope="session")
def home(site):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=site)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.exit("The site is built, but checking it needs `chromium` on the PATH", returncode=1)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[LOOPBACK_ONLY])


@pytest.fixture
def page(browser, home):
    """A phone's page. The test fails if a script does, or if the page sends anything or asks another host."""
    faults = []

    def check(request):
        if request.method != "GET" or not request.url.startswith((home, "blob:")):
            faults.append(f"{page.url}: {request.method} {request.url}")

    with browser.new_context(base_url=home, **PHONE) as context:
        context.set_default_timeout(PATIENCE)
        context.on("request", check)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(f"{page.url}: {error}"))
        yield page
    assert not faults
