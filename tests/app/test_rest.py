"""The plain HTTP API, the guard in front of every route, and each address's share."""

import asyncio
import json
import re
import shlex
import shutil
import socket
import subprocess
import threading

import httpx
import pytest
from PIL import Image
from starlette.requests import HTTPConnection

from demo.server.visitors import Busy, Share, address
from fer_zoo.cli import main
from tests.material import EXAMPLES, ROOT, busts, encoded, scene, write_clip


def connection(*forwarded, host="10.0.0.1"):
    headers = [(b"x-forwarded-for", value.encode()) for value in forwarded]
    return HTTPConnection({"type": "http", "headers": headers, "client": (host, 1)})


def pages(count):
    first, *others = (Image.fromarray(scene(*[(busts()[0], 20, 20)] * (n == count - 1))) for n in range(count))
    return encoded(first, "TIFF", save_all=True, append_images=others)


@pytest.mark.parametrize("name", ["both.jpg", "pages.tiff"])
def test_predict_answers_as_the_command_line_does(app, name, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_bytes(content := pages(3) if name == "pages.tiff" else (EXAMPLES / name).read_bytes())
    main(["predict", name, "-m", "dmtl.fer2013", "--format", "json", "--threads", "1"])
    answer = app.http.post("/v1/predict", params={"model": "dmtl.fer2013", "source": name}, content=content).json()
    assert answer and answer == json.loads(capsys.readouterr().out)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_curl_line_in_the_docs_works(app, tmp_path):
    line = re.search(r"^curl .*", (ROOT / "docs" / "app.md").read_text(encoding="utf-8"), re.MULTILINE)[0]
    shutil.copy(EXAMPLES / "both.jpg", tmp_path / "photo.jpg")
    command = [*shlex.split(line.replace("http://127.0.0.1:7860", app.url)), "--noproxy", "*"]
    faces = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout)
    assert [face["label"] for face in faces] == ["happy", "neutral"]


def test_health_and_each_mistake(app):
    assert app.http.get("/health").json()["model"] == "distilled.ferplus"
    photo = (EXAMPLES / "both.jpg").read_bytes()
    assert app.http.post("/v1/predict", content=encoded(Image.new("RGB", (99, 99)), "PNG")).json() == []
    for request, words in (
        ({"content": b"words"}, "not an image"),
        ({"content": photo[:4000]}, "truncated"),
        ({"content": b""}, "as the body"),
        ({"files": {"image": photo}}, "as the body"),
        ({"content": photo, "params": {"model": "../dmtl"}}, "no such model"),
        ({"content": photo, "params": {"modle": "dmtl.fer2013"}}, "no parameter 'modle'"),
        ({"content": encoded(Image.new("1", (9000, 9000)), "PNG")}, "80 megapixels"),
        ({"content": pages(33)}, "more than 32"),
    ):
        reply = app.http.post("/v1/predict", **request)
        assert reply.status_code == 400 and words in reply.json()["error"]
    assert app.http.post("/v1/predict", content=iter([photo])).status_code == 411


def test_a_clip_cannot_pass_its_limits_as_a_photo(app, tmp_path):
    clip = write_clip(tmp_path / "a.mp4", [scene()] * 40).read_bytes()
    assert app.http.post("/v1/predict", content=clip).status_code == 400


def test_bodies_too_large_or_cut_short(app):
    def send(path, length):
        wire = socket.create_connection(("127.0.0.1", httpx.URL(app.url).port), timeout=120)
        form = "Content-Type: multipart/form-data; boundary=b"
        wire.sendall(
            f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n{form}\r\nContent-Length: {length}\r\n\r\n--b".encode()
        )
        return wire

    for path, length in (("/v1/predict", 50_000_001), ("/page/video", 201_000_000), ("/gradio_api/upload", 10**9)):
        with send(path, length) as wire:
            assert b" 413 " in wire.recv(999)
        send(path, 1000).close()
    assert app.http.get("/health").is_success and "Traceback" not in app.log()


def test_only_the_listed_routes_are_open(app):
    for path in ("/", "/config", "/theme.css", "/gradio_api/info", "/health"):
        assert app.http.get(path).status_code == 200, path
    # Gradio answers each of these.
    for path in ("/gradio_api/user", "/gradio_api/token", "/gradio_api/queue/status", "/openapi.json", "/monitoring"):
        assert app.http.get(path).json() == {"error": "Not found."}, path
    assert app.http.post("/gradio_api/component_server", json={}).json() == {"error": "Not found."}
    foreign = app.http.post("/page/keep", data={"example": "both"}, headers={"Origin": "http://another.example"})
    assert foreign.status_code == 403


def test_the_address_is_the_one_that_the_proxy_added(monkeypatch):
    assert address(connection("192.0.2.1")) == "10.0.0.1"
    monkeypatch.setenv("SPACE_ID", "owner/space")
    assert address(connection("192.0.2.1, 192.0.2.2")) == address(connection("192.0.2.1", "192.0.2.2")) == "192.0.2.2"
    assert address(connection()) == "10.0.0.1"


def test_an_address_that_fills_its_share_holds_up_nobody_else():
    share, go, outcomes = Share("jobs", at_once=1, most=3, in_all=2), threading.Event(), []

    async def crowd():
        jobs = [share.run(connection(host="a"), go.wait) for _ in range(4)]
        jobs[0].cancel()  # its thread runs on, so it keeps its place
        outcomes.append(await share.run(connection(host="b"), lambda: "served"))
        go.set()
        outcomes.extend(await asyncio.gather(*jobs[1:], return_exceptions=True))
        outcomes.append(await share.run(connection(host="a"), lambda: "again"))

    (thread := threading.Thread(target=asyncio.run, args=(crowd(),), daemon=True)).start()
    thread.join(120)
    go.set()
    assert [type(o) if isinstance(o, Exception) else o for o in outcomes] == ["served", True, True, Busy, "again"]
