import json
import os
import subprocess
import time
from types import SimpleNamespace

import httpx
import pytest

from leaderboard.benchmarks import BENCHMARKS
from tests.material import CLI, free_port


@pytest.fixture(scope="session")
def app(tmp_path_factory):
    """`fer-zoo demo` in a process of its own, with a made-up answer key for fer2013 and none for the rest."""
    root, port = tmp_path_factory.mktemp("app"), free_port()
    (root / "home" / "keys").mkdir(parents=True)
    key = {"format": 1, "sha256": BENCHMARKS["fer2013"].sha256, "targets": [n % 7 for n in range(3589)]}
    (root / "home" / "keys" / "fer2013.json").write_text(json.dumps(key))
    env = os.environ | {"FER_ZOO_HOME": str(root / "home"), "GRADIO_TEMP_DIR": str(root / "scratch")}
    with (root / "log").open("w") as log:
        process = subprocess.Popen([*CLI, "demo", "--port", str(port)], env=env, cwd=root, stdout=log, stderr=log)
    url = f"http://127.0.0.1:{port}"

    def files_left():
        for _ in range(50):  # a result is deleted just after it is sent
            if not (left := [path for path in (root / "scratch").rglob("*") if path.is_file()]):
                break
            time.sleep(0.1)
        return left

    try:
        for _ in range(600):
            assert process.poll() is None, (root / "log").read_text()
            try:
                httpx.get(url, timeout=60)
                break
            except httpx.ConnectError:
                time.sleep(0.2)
        yield SimpleNamespace(url=url, home=root / "home", files_left=files_left)
    finally:
        process.kill()
        process.wait()
    assert "Traceback" not in (root / "log").read_text(), (root / "log").read_text()
