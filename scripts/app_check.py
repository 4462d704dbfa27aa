"""Time the app as a visitor meets it: python scripts/app_check.py [PHOTO...]. Needs Chromium on PATH."""

import shutil
import statistics
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from gradio_client import Client, handle_file
from playwright.sync_api import Page, sync_playwright

from leaderboard.timing import median_ms
from scripts.serving import EXAMPLES, serving

# From the choice of a file to the first frame that has the answer.
STOPWATCH = """() => {
  window.answered = new Promise((resolve) => document.addEventListener("change", () => {
    const started = performance.now();
    const look = () =>
      document.querySelector(".fz-verdict") ? resolve(performance.now() - started) : requestAnimationFrame(look);
    look();
  }, { once: true, capture: true }));
}"""


def in_browser(page: Page, url: str, photo: Path) -> float:
    page.goto(url)
    chooser = page.get_by_label("Choose a photo").filter(visible=True)
    chooser.wait_for(state="attached")
    page.wait_for_timeout(1000)
    page.evaluate(STOPWATCH)
    chooser.set_input_files(photo)
    return page.evaluate("window.answered")


def main(photos: list[Path]) -> None:
    with TemporaryDirectory() as folder, serving(Path(folder)) as app, sync_playwright() as playwright:
        app.wait_until_idle()
        print(f"Serving after {app.start_seconds:.1f} s; {app.megabytes():,.0f} MB with every model loaded")
        client = Client(app.url, token=False, verbose=False, analytics_enabled=False)  # type: ignore[arg-type]
        flags = ["--disable-background-networking"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
        for photo in photos:
            shown = statistics.median(in_browser(page, app.url, photo) for _ in range(5))
            called = median_ms(partial(client.predict, handle_file(photo), api_name="/predict"), seconds=2)
            print(f"{photo.name}: {shown:.0f} ms in the browser, {called:.0f} ms through the API")
        print(f"{app.megabytes():,.0f} MB afterwards")


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]] or [EXAMPLES / "both.jpg"])
