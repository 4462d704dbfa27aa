"""`fer-zoo demo` in a process and folder of its own, on loopback, for the checks and the tests."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import psutil

from fer_models.labels import BASIC
from leaderboard.benchmarks import BENCHMARKS

CLI = [sys.executable, "-c", "import sys; from fer_zoo.cli import main; sys.exit(main())"]
EXAMPLES = Path(__file__).parents[1] / "demo" / "examples"
IDS = 3589


@dataclass(frozen=True)
class App:
    url: str
    root: Path
    process: psutil.Process
    started: float  # by time.perf_counter
    http: httpx.Client

    @property
    def home(self) -> Path:
        return self.root / "home"

    def megabytes(self) -> float:
        return self.process.memory_info().rss / 1e6

    def log(self) -> str:
        return (self.root / "log").read_text()

    def files_left(self) -> list[Path]:
        for _ in range(600):  # abandoned work takes a moment to stop
            if not (left := list(_files(self.root / "scratch"))):
                break
            time.sleep(0.1)
        return left

    def load_small_models(self) -> int:
        """Have each explain a face, as Compare does, and wait for the server to rest. Returns how many there are."""
        key = self.ask("keep", {"example": "both"})["key"]
        count = self.ask("compare", {"key": key, "next": "true"})["html"].count("<article")
        while self.process.cpu_percent(1.5) > 20:
            pass
        return count

    def ask(self, name: str, fields: dict[str, str], **files: Any) -> dict[str, Any]:
        """As the page does."""
        reply = self.http.post(f"/page/{name}", data=fields, files=files).raise_for_status()
        last = json.loads(reply.text.splitlines()[-1])
        assert "result" in last, last
        return last["result"]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def predictions_csv(wrong: int = 0, ids: int = IDS) -> bytes:
    """Right by the made-up answer key, but for the last `wrong` ids."""
    rows = (f"{i},{BASIC[(i + (i >= ids - wrong)) % 7]}\n" for i in range(ids))
    return ("id,label\n" + "".join(rows)).encode()


@contextmanager
def serving(root: Path, *arguments: str, env: Mapping[str, str] | None = None, first: str = "") -> Iterator[App]:
    """It has a made-up answer key for fer2013, and none for the rest. `first` is Python that runs before it."""
    port, keys = free_port(), root / "home" / "keys"
    keys.mkdir(parents=True)
    key = {"format": 1, "sha256": BENCHMARKS["fer2013"].sha256, "targets": [n % 7 for n in range(IDS)]}
    (keys / "fer2013.json").write_text(json.dumps(key))
    env = {**os.environ, "FER_ZOO_HOME": str(root / "home"), "GRADIO_TEMP_DIR": str(root / "scratch"), **(env or {})}
    command = [*CLI[:-1], f"{first}\n{CLI[-1]}", "demo", "--port", str(port), *arguments]
    url = f"http://127.0.0.1:{port}"
    http, started = httpx.Client(base_url=url, timeout=120, trust_env=False), time.perf_counter()
    with (root / "log").open("w") as log:
        process = subprocess.Popen(command, env=env, cwd=root, stdout=log, stderr=log)
    try:
        while not _is_healthy(http):
            if process.poll() is not None or time.perf_counter() > started + 300:
                raise RuntimeError(f"The app did not start:\n{(root / 'log').read_text()}")
            time.sleep(0.02)
        yield App(url, root, psutil.Process(process.pid), started, http)
    finally:
        http.close()
        process.kill()
        process.wait()


def _files(root: Path) -> Iterator[Path]:
    """Unlike a glob, a walk passes over a folder that goes meanwhile."""
    return (Path(folder, name) for folder, _, names in os.walk(root) for name in names)


def _is_healthy(http: httpx.Client) -> bool:
    try:
        return http.get("/health").is_success
    except httpx.TransportError:
        return False
