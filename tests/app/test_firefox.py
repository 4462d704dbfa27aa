"""Photo, Live and Video in the system's own Firefox, which Playwright can't drive and Mozilla's Marionette can."""

import shutil

import pytest
from marionette_driver import By, Wait
from marionette_driver.marionette import Marionette

from scripts.serving import free_port
from tests.app.visiting import PATIENCE, two_people
from tests.material import EXAMPLES, write_clip

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
pytestmark = pytest.mark.skipif(not FIREFOX, reason="needs Firefox on PATH")

# Firefox's own test camera shows no face, so this one films an example.
CAMERA = """window.eval(`navigator.mediaDevices.getUserMedia = async () => {
  const canvas = Object.assign(document.createElement("canvas"), { width: 480, height: 480 });
  const [pen, picture] = [canvas.getContext("2d"), document.querySelector("[data-value=eileen_collins] img")];
  setInterval(() => pen.drawImage(picture, 0, 0, 480, 480), 100);
  return canvas.captureStream();
}`)"""


class Firefox:
    def __init__(self, driver):
        self.driver = driver

    def until(self, condition):
        return Wait(self.driver, timeout=PATIENCE / 1000).until(lambda _: condition())

    def find(self, selector, text=""):
        """Waits for the first match in the open tab that has the text."""
        script = """const [selector, text] = arguments;
          return [...document.querySelectorAll(selector)]
            .find((node) => (node.closest("select") ?? node).offsetParent && node.textContent.includes(text)) ?? null"""
        return self.until(lambda: self.driver.execute_script(script, [selector, text]))

    def count(self, selector):
        return len(self.driver.find_elements(By.CSS_SELECTOR, selector))


@pytest.fixture(scope="module")
def firefox(app, tmp_path_factory):
    folder = tmp_path_factory.mktemp("firefox")
    options = {"workspace": str(folder), "gecko_log": str(folder / "log"), "startup_timeout": PATIENCE / 1000}
    driver = Marionette(bin=FIREFOX, headless=True, port=free_port(), **options)
    try:
        driver.start_session()
        driver.navigate(app.url)
        yield Firefox(driver)
    finally:
        driver.quit(in_app=False, clean=True)


def test_photo(firefox):
    firefox.find("[type=file]").send_keys(str(EXAMPLES / "both.jpg"))
    firefox.find("button", "Face 1").click()
    firefox.find(".fz-verdict", "happy")
    firefox.find("option[value='fusion_resnet.fer2013']").click()
    assert firefox.find("figcaption", "LBP") and firefox.count(".fz-box") == 2


def test_live(firefox):
    firefox.driver.execute_script(CAMERA, sandbox=None)
    firefox.find("[role=tab]", "Live").click()
    firefox.find(".fz-live .fz-toggle").click()
    firefox.find("button", "Start the camera").click()
    firefox.find(".fz-who", "person 1, happy")
    firefox.find("option[value='gap_svm.fer2013']").click()
    firefox.find(".fz-rate", "CNN + SVM")  # so frames keep coming
    assert firefox.until(lambda: firefox.count(".fz-legend span") == 7)
    firefox.find("button", "Stop").click()


def test_video(firefox, tmp_path):
    firefox.find("[role=tab]", "Video").click()
    firefox.find("[type=file][accept^=video]").send_keys(str(write_clip(tmp_path / "two.mp4", two_people(15))))
    firefox.find(".fz-shares", "happy 100%")
    firefox.until(lambda: firefox.find(".fz-left video").get_property("readyState"))
    script = "const [link, done] = arguments; fetch(link.href).then((reply) => reply.text()).then(done)"
    table = firefox.driver.execute_async_script(script, [firefox.find("[data-file=table]")], sandbox=None)
    assert len(table.splitlines()) == 1 + 30
