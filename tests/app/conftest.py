import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from scripts.serving import serving
from tests.app.visiting import PATIENCE, WIDE, two_people
from tests.material import write_clip

CHROMIUM = os.environ.get("FER_ZOO_CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")


@pytest.fixture(scope="session")
def app(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("app")) as served:
        yield served
    assert "Traceback" not in served.log(), served.log()


@pytest.fixture(scope="package")
def playwright():
    """Its event loop ends with this package, so that other tests can run their own."""
    with sync_playwright() as started:
        yield started


@pytest.fixture(scope="package")
def browser(playwright, tmp_path_factory):
    """Chromium, whose camera shows two people."""
    if not CHROMIUM and not os.environ.get("CI"):
        pytest.skip("needs Chromium")
    camera = write_clip(tmp_path_factory.mktemp("camera") / "camera.y4m", two_people(20), codec="rawvideo")
    flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream", "--disable-background-networking"]
    return playwright.chromium.launch(
        executable_path=CHROMIUM, args=[*flags, f"--use-file-for-fake-video-capture={camera}"]
    )


@pytest.fixture
def visit(browser):
    """Opens an app in a new page. The test fails on an error in the page, or on a request to any other server."""
    pages, faults = [], []

    def opened(app, path="", before=lambda page: None, **options):
        pages.append(page := browser.new_page(**{"viewport": WIDE} | options))
        page.set_default_timeout(PATIENCE)
        # Tests cut connections on purpose, and the browser logs each cut.
        page.on("console", lambda m: m.type == "error" and "net::ERR_" not in m.text and faults.append(m.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda r: r.url.startswith("http") and not r.url.startswith(app.url) and faults.append(r))
        before(page)
        page.goto(app.url + path)
        return page

    yield opened
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture
def page(visit, app):
    yield visit(app)
    assert app.files_left() == []
