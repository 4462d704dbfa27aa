"""`fer-zoo demo` in a process and folder of its own, on loopback, for the checks and the tests."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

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
    start_seconds: float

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

    def wait_until_idle(self) -> None:
        """The models load in the background after the start."""
        while self.process.cpu_percent(1) > 20:
            pass


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def predictions_csv(wrong: int = 0, ids: int = IDS) -> bytes:
    """Right by the made-up answer key, but for the last `wrong` ids."""
    rows = (f"{i},{BASIC[(i + (i >= ids - wrong)) % 7]}\n" for i in range(ids))
    return ("id,label\n" + "".join(rows)).encode()


@contextmanager
def serving(root: Path, *arguments: str, env: Mapping[str, str] | None = None) -> Iterator[App]:
    """It has a made-up answer key for fer2013, and none for the rest."""
    port, keys = free_port(), root / "home" / "keys"
    keys.mkdir(parents=True)
    key = {"format": 1, "sha256": BENCHMARKS["fer2013"].sha256, "targets": [n % 7 for n in range(IDS)]}
    (keys / "fer2013.json").write_text(json.dumps(key))
    env = {**os.environ, "FER_ZOO_HOME": str(root / "home"), "GRADIO_TEMP_DIR": str(root / "scratch"), **(env or {})}
    command = [*CLI, "demo", "--port", str(port), *arguments]
    started = time.perf_counter()
    with (root / "log").open("w") as log:
        process = subprocess.Popen(command, env=env, cwd=root, stdout=log, stderr=log)
    try:
        while not _answers(port):
            if process.poll() is not None or time.perf_counter() > started + 300:
                raise RuntimeError(f"The app did not start:\n{(root / 'log').read_text()}")
            time.sleep(0.05)
        yield App(f"http://127.0.0.1:{port}", root, psutil.Process(process.pid), time.perf_counter() - started)
    finally:
        process.kill()
        process.wait()


def _files(root: Path) -> Iterator[Path]:
    """Unlike a glob, a walk passes over a folder that goes meanwhile."""
    return (Path(folder, name) for folder, _, names in os.walk(root) for name in names)


def _answers(port: int) -> bool:
    try:
        with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
    except ConnectionError:
        return False
