"""Time the app as a visitor meets it: python scripts/app_check.py [PHOTO...]. Needs Chromium on PATH."""

import shutil
import statistics
import sys
import time
import timeit
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from gradio_client import Client, handle_file
from playwright.sync_api import Page, sync_playwright

from fer_models import Recognizer
from leaderboard.timing import median_ms
from scripts.serving import EXAMPLES, App, serving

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


def first_answers(app: App) -> None:
    app.http.post("/v1/predict", content=(EXAMPLES / "both.jpg").read_bytes()).raise_for_status()
    answered, used = time.perf_counter(), sum(app.process.cpu_times()[:2])
    key = app.ask("keep", {}, file=("both.jpg", (EXAMPLES / "both.jpg").read_bytes()))["key"]
    assert "fz-heat" in app.ask("photo", {"key": key})["html"]
    print(f"First answer {answered - app.started:.2f} s after starting ({used:.2f} s of CPU)")
    print(f"First heat map, with its upload, {1000 * (time.perf_counter() - answered):.0f} ms after that")


def over_http(app: App, recognizer: Recognizer, content: bytes) -> str:
    """The two take turns, so that a change in the machine's load falls on both."""
    calls = partial(recognizer.predict, content), partial(app.http.post, "/v1/predict", content=content)
    pairs = [[1000 * timeit.timeit(call, number=1) for call in calls] for _ in range(51)]
    posted, more = statistics.median(b for _, b in pairs), statistics.median(b - a for a, b in pairs)
    return f"{posted:.1f} ms by /v1/predict, {more:+.1f} ms on the library call"


def main(photos: list[Path]) -> None:
    with TemporaryDirectory() as folder, serving(Path(folder)) as app:
        first_answers(app)
        count = app.load_small_models()
        print(f"{app.megabytes():,.0f} MB with {count} models loaded and used")
        client = Client(app.url, token=False, verbose=False, analytics_enabled=False)  # type: ignore[arg-type]
        for photo in photos:
            called = median_ms(partial(client.predict, handle_file(photo), api_name="/predict"), seconds=2)
            posted = over_http(app, Recognizer(threads=1), photo.read_bytes())
            print(f"{photo.name}: {posted}; {called:.0f} ms by gradio_client")
        with sync_playwright() as playwright:
            flags = ["--disable-background-networking"]
            page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
            for photo in photos:
                shown = statistics.median(in_browser(page, app.url, photo) for _ in range(5))
                print(f"{photo.name}: {shown:.0f} ms in the browser")
        print(f"{app.megabytes():,.0f} MB afterwards")


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]] or [EXAMPLES / "both.jpg"])
