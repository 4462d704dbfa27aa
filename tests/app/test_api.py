"""The app over HTTP and its socket: the API, the limits, and what one visitor can see of another."""

import io
import json
import socket
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from cachetools import TTLCache
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from PIL import Image
from starlette.datastructures import UploadFile
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from demo import photos
from demo.server import files
from demo.server.actions import Gone
from fer_models import Recognizer
from fer_models.checkpoints.files import SHIPPED
from fer_zoo.cli import main
from scripts.load_check import answer, load
from scripts.serving import predictions_csv, serving
from tests.material import EXAMPLES, busts, encoded, scene, write_clip


@pytest.fixture(scope="module")
def client(app):
    return Client(app.url, token=False, verbose=False, analytics_enabled=False)


def test_predict_returns_the_command_lines_json(app, client, capsys, monkeypatch):
    assert next(iter(client.view_api(print_info=False, return_format="dict")["named_endpoints"])) == "/predict"
    monkeypatch.chdir(EXAMPLES)
    main(["predict", "both.jpg", "-m", "dmtl.fer2013", "--format", "json", "--threads", "1"])
    answer = client.predict(handle_file("both.jpg"), "dmtl.fer2013", api_name="/predict")
    assert answer == json.loads(capsys.readouterr().out)
    assert app.files_left() == []


def test_visitors_at_once_each_get_their_own_answer(client):
    def labels(name):
        return [face["label"] for face in client.predict(handle_file(EXAMPLES / name), api_name="/predict")]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(labels, ["eileen_collins.jpg", "grace_hopper.jpg"] * 8)) == [["happy"], ["neutral"]] * 8


def test_errors_reach_the_caller(app, client, tmp_path):
    (tmp_path / "notes.jpg").write_text("words")
    with pytest.raises(AppError, match=r"^notes\.jpg is not an image"):
        client.predict(handle_file(tmp_path / "notes.jpg"), api_name="/predict")
    with pytest.raises(AppError, match="no such model"):
        client.predict(handle_file(EXAMPLES / "both.jpg"), str(SHIPPED / "dmtl.fer2013"), api_name="/predict")
    assert app.files_left() == []


def test_clips_and_their_limit(client, tmp_path):
    frames = [scene((busts()[0], 20, 20))] * 3
    records = client.predict(handle_file(write_clip(tmp_path / "a.mp4", frames)), api_name="/predict_video")
    assert [(record["frame"], record["person"]) for record in records] == [(0, 1), (1, 1), (2, 1)]
    with pytest.raises(AppError, match="5 minutes"):
        client.predict(handle_file(write_clip(tmp_path / "b.mp4", frames, [0, 200, 400])), api_name="/predict_video")


def test_submitting_from_the_command_line(app, client, tmp_path, capsys):
    (tmp_path / "p.csv").write_bytes(predictions_csv(wrong=359))
    command = ["submit", str(tmp_path / "p.csv"), "--name", "remote", "--runtime-ms", "2.5", "--to", app.url, "-b"]
    assert [main([*command, benchmark]) for benchmark in ("fer2013", "ferplus", "fer2013")] == [0, 0, 1]
    out, err = capsys.readouterr()
    assert "90.00%" in out and "pending" in out and "already has an entry" in err
    (row,) = (row for row in client.predict(api_name="/leaderboard") if row["name"] == "remote")
    assert (row["accuracy"], row["one_face_ms"]) == (90, 2.5)
    with pytest.raises(AppError, match="Only a maintainer"):
        client.predict(row["id"], api_name="/withdraw")


def test_no_file_can_be_fetched(app, client):
    (upload,) = httpx.post(f"{app.url}/gradio_api/upload", files={"files": ("../a.jpg", b"private")}).json()
    for path in (upload, app.home / "keys" / "fer2013.json"):
        for route in ("gradio_api/file=", "gradio_api/file/", "file=", "result/", "download/board/", "static/"):
            reply = httpx.get(f"{app.url}/{route}{path}")
            assert reply.content != b"private" and b"targets" not in reply.content
    with pytest.raises(AppError, match="not an image"):  # it was there all along
        client.predict({"path": upload}, api_name="/predict")
    with pytest.raises(AppError, match="no longer here"):
        client.predict({"path": str(app.home / "keys" / "fer2013.json")}, api_name="/predict")
    assert (app.home / "keys" / "fer2013.json").exists() and app.files_left() == []


def test_addresses_are_not_fetched(app):
    with socket.create_server(("127.0.0.1", 0)) as bait:
        file = {"path": f"http://127.0.0.1:{bait.getsockname()[1]}/a.jpg", "meta": {"_type": "gradio.FileData"}}
        reply = httpx.post(f"{app.url}/gradio_api/call/predict", json={"data": [file, "dmtl.fer2013"]})
    assert (reply.status_code, reply.json()) == (400, {"error": "Upload the file; addresses are not fetched."})


def test_files_that_nobody_used_are_swept(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    unused, in_use = (Path(files.store(UploadFile(io.BytesIO(b"1"), filename="a.jpg"))) for _ in range(2))
    files.sweep(60)
    assert unused.exists()
    with files.taking(str(in_use), 1):
        files.sweep(-1)
        assert in_use.exists() and not unused.parent.exists()


def test_the_photos_used_longest_ago_make_room(monkeypatch):
    def asking(**fields):
        return SimpleNamespace(fields=fields)

    key = photos.keep(asking(example="both"))["key"]
    room = 2.5 * photos.kept(asking(key=key)).weight()
    monkeypatch.setattr(photos, "_kept", TTLCache(room, 900, getsizeof=photos.Photo.weight))
    first, second = (photos.keep(asking(example="both"))["key"] for _ in range(2))
    photos.kept(asking(key=first))
    photos.keep(asking(example="both"))
    assert photos.kept(asking(key=first)).name == "both.jpg"
    with pytest.raises(Gone):
        photos.kept(asking(key=second))


def test_analytics_and_run_history_are_off(app):
    config = httpx.get(f"{app.url}/config").json()
    assert not config["analytics_enabled"] and not config["run_history"]


def test_a_downloaded_model_works(app, tmp_path, smile):
    zipfile.ZipFile(io.BytesIO(httpx.get(f"{app.url}/download/checkpoint/gap_svm.fer2013").content)).extractall(
        tmp_path
    )
    assert Recognizer(tmp_path / "gap_svm.fer2013").predict(smile)[0].label == "happy"
    main(["export", "gap_svm.fer2013", "-o", str(tmp_path / "m.onnx")])
    assert httpx.get(f"{app.url}/download/onnx/gap_svm.fer2013").content == (tmp_path / "m.onnx").read_bytes()


def test_cameras_share_no_state(app):
    address = app.url.replace("http", "ws") + "/live"
    frames = [encoded(Image.fromarray(scene((bust, 200, 80))), "JPEG") for bust in busts()]
    with ExitStack() as stack:
        cameras = [stack.enter_context(connect(address, proxy=None)) for _ in range(4)]
        cameras[0].send(json.dumps({"model": "gap_svm.fer2013", "heat": True}))
        for _ in range(3):
            for n, camera in enumerate(cameras):
                camera.send(frames[n % 2])
            faces = [answer(camera)["faces"][0] for camera in cameras]
            assert [(f["person"], f["smoothed_label"]) for f in faces] == [(1, "happy"), (1, "neutral")] * 2
            assert [(len(f["probabilities"]), "heat" in f) for f in faces] == [(7, True), *[(8, False)] * 3]
        cameras[1].send(b"not a frame")
        assert "not an image" in answer(cameras[1])["error"]
    with pytest.raises(InvalidStatus):
        connect(address, origin="http://another.example", proxy=None)


def test_a_crowd_gets_its_own_answers_and_leaves_nothing(tmp_path):
    with serving(tmp_path) as app:
        report = load(app, visitors=8, seconds=3)
    assert report.faults == [] and len(report.seconds) == 5
