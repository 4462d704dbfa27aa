"""Many visitors at once on loopback: python scripts/load_check.py [VISITORS [SECONDS]].

Each has its face at a place of its own in the picture, and a score of its own, so a swapped answer shows.
"""

import io
import json
import random
import re
import statistics
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
from PIL import Image
from websockets.sync.client import ClientConnection, connect

from demo import zoo
from fer_models import Recognizer, list_models
from scripts.serving import EXAMPLES, IDS, App, predictions_csv, serving

FRAMES = 15  # for each time that a camera is switched on


@dataclass
class Report:
    seconds: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    faults: list[str] = field(default_factory=list)
    megabytes: list[float] = field(default_factory=list)  # once a second


def answer(camera: ClientConnection) -> dict[str, Any]:
    """The next message that is more than a sign of life."""
    while "status" in (message := json.loads(camera.recv(120))):
        pass
    return message


class Visitor:
    def __init__(self, number: int, app: App, recognizer: Recognizer) -> None:
        self.number, self.app, self.random = number, app, random.Random(number)
        self.http = httpx.Client(base_url=f"{app.url}/gradio_api", timeout=120, trust_env=False)
        picture, content = Image.new("RGB", (640, 480), "grey"), io.BytesIO()
        bust = Image.open(EXAMPLES / "eileen_collins.jpg").crop((110, 10, 350, 250))
        picture.paste(bust, (80 * (number % 5), 30 * (number // 5 % 8)))
        picture.save(content, "JPEG")
        self.jpeg, self.entries = content.getvalue(), 0
        self.box = recognizer.predict(self.jpeg)[0].box
        self.models = [name for name in list_models() if zoo.is_at_hand(name)]  # never one that is a download

    def _upload(self, name: str, content: bytes) -> str:
        return self.http.post("/upload", files={"files": (name, content)}).raise_for_status().json()[0]

    def _call(self, endpoint: str, *data: Any) -> Any:
        event = self.http.post(f"/call/{endpoint}", json={"data": data}).raise_for_status().json()["event_id"]
        text = self.http.get(f"/call/{endpoint}/{event}").raise_for_status().text
        assert "event: complete" in text, text
        return json.loads(text.rpartition("data: ")[2])[0]

    def _is_mine(self, box: list[float]) -> None:
        assert all(abs(a - b) < 8 for a, b in zip(box, self.box, strict=True)), f"got {box}, not {self.box}"

    def page(self) -> None:
        """A photo on a newly opened page, then another method, which the server answers from what it kept."""
        key = self.app.ask("keep", {}, file=("photo.jpg", self.jpeg))["key"]
        for _ in range(2):
            html = self.app.ask("photo", {"key": key, "model": self.random.choice(self.models)})["html"]
            shares = re.findall(r"(?:left|top|width|height): ([\d.]+)%", html.partition("fz-box")[2])[:4]
            self._is_mine([float(share) * side / 100 for share, side in zip(shares, (640, 480) * 2, strict=True)])

    def api(self) -> None:
        (face,) = self._call("predict", {"path": self._upload("photo.jpg", self.jpeg)}, self.random.choice(self.models))
        self._is_mine(face["box"])

    def rest(self) -> None:
        query = {"model": self.random.choice(self.models)}
        (face,) = self.app.http.post("/v1/predict", params=query, content=self.jpeg).raise_for_status().json()
        self._is_mine(face["box"])

    def camera(self) -> None:
        with connect(self.app.url.replace("http", "ws") + "/live", proxy=None, open_timeout=120) as socket:
            socket.send(json.dumps({"model": self.random.choice(self.models), "heat": self.random.random() < 0.2}))
            for _ in range(FRAMES):
                socket.send(self.jpeg)
                (face,) = answer(socket)["faces"]
                self._is_mine(face["box"])

    def submission(self) -> None:
        self.entries += 1
        name, wrong = f"visitor {self.number} entry {self.entries}", 10 * self.number
        file = {"path": self._upload("predictions.csv", predictions_csv(wrong))}
        receipt = self._call("submit", file, "fer2013", name, "", "", "", None, None, "")
        assert (receipt["name"], receipt["accuracy"]) == (name, round(100 * (1 - wrong / IDS), 2)), receipt

    def visit(self, until: float, report: Report) -> None:
        """Without a pause, so the server is as busy as this many visitors can make it."""
        actions = [self.page, self.api, self.rest, self.camera, self.submission]
        while time.monotonic() < until:
            for action in self.random.sample(actions, len(actions)):
                started = time.perf_counter()
                try:
                    action()
                except Exception as error:
                    report.faults.append(f"visitor {self.number}, {action.__name__}: {error!r}")
                report.seconds[action.__name__].append(time.perf_counter() - started)


def load(app: App, visitors: int, seconds: float) -> Report:
    recognizer, report = Recognizer(threads=1), Report()
    crowd = [Visitor(number, app, recognizer) for number in range(visitors)]
    with ThreadPoolExecutor(visitors) as pool:
        visits = [pool.submit(visitor.visit, time.monotonic() + seconds, report) for visitor in crowd]
        while wait(visits, timeout=1).not_done:
            report.megabytes.append(app.megabytes())
    report.faults += [f"left behind: {path}" for path in app.files_left()]
    report.faults += [app.log()[-2000:]] if "Traceback" in app.log() else []
    return report


def main(visitors: int = 20, seconds: int = 300) -> int:
    with TemporaryDirectory() as folder, serving(Path(folder)) as app:
        count = app.load_small_models()
        print(f"{app.megabytes():,.0f} MB at the start, with {count} models loaded")
        report = load(app, visitors, seconds)
    for action, times in report.seconds.items():
        print(f"{action}: {len(times):,} times, median {statistics.median(times):.2f} s, longest {max(times):.2f} s")
    fifth = max(1, len(report.megabytes) // 5)
    print("Peak MB in each fifth:", *(f"{max(report.megabytes[k * fifth :][:fifth]):,.0f}" for k in range(5)))
    print(f"Faults: {len(report.faults)}", *report.faults[:10], sep="\n")
    return int(bool(report.faults))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
