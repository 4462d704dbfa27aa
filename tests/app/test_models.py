"""An app that serves someone's own checkpoint, and a model whose backbone is still on the Hub."""

import csv
import json
import shutil
import threading

import pytest
from gradio_client import Client, handle_file
from playwright.sync_api import expect

from fer_models.checkpoints.files import SHIPPED
from fer_zoo.cli import main
from scripts.serving import serving
from tests import fake_hub, tiny_backbone
from tests.app.visiting import PHONE, accessible, choose, download, open_tab, pick_method, shown, two_people
from tests.material import EXAMPLES, write_clip

LARGE = "siglip.ferplus"
CLASSES = ["in pain", "<b>bored</b>", "score", "très content, même ravi", "=1+1", "a" * 60, "7"]
SMILING = CLASSES[3]


class Gated(fake_hub.Handler):
    """Notes each request, and answers none until the gate opens."""

    def do_HEAD(self):
        self.server.asked.append(self.path)
        self.server.gate.wait()
        self.handle_any()

    do_GET = do_HEAD


@pytest.fixture(scope="module")
def hub():
    hub = fake_hub.Hub()
    hub.RequestHandlerClass, hub.gate, hub.asked = Gated, threading.Event(), []
    yield hub
    hub.gate.set()
    hub.shutdown()


@pytest.fixture(scope="module")
def app(hub, tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    tiny, cache = tiny_backbone.write(root)
    (backbone,) = cache.rglob(tiny_backbone.FILE)
    hub.repos[tiny_backbone.REPOSITORY] = [(tiny_backbone.REVISION, {tiny_backbone.FILE: backbone.read_bytes()})]
    shipped = shutil.copytree(SHIPPED, root / "weights", ignore=shutil.ignore_patterns(LARGE))
    tiny.rename(shipped / LARGE)

    own = shutil.copytree(SHIPPED / "gap_svm.fer2013", root / "mine")
    config = json.loads((own / "config.json").read_bytes()) | {"name": "mine", "labels": CLASSES, "training": {}}
    (own / "config.json").write_text(json.dumps(config))

    env = {"HF_ENDPOINT": hub.url, "HF_HUB_OFFLINE": "0", "HF_HOME": str(root / "empty"), "HF_HUB_ETAG_TIMEOUT": "900"}
    first = f"""
import pathlib, sys
sys.modules["torch"] = None
from fer_models.checkpoints import files
files.SHIPPED = pathlib.Path({str(shipped)!r})"""
    hub.gate.set()  # for the detector, which this Hub lacks
    with serving(root / "app", "--model", str(own), env=env, first=first) as served:
        hub.gate.clear()
        yield served
    assert "Traceback" not in served.log(), served.log()


def test_own_classes_in_every_tab_and_api(visit, app, tmp_path):
    page = visit(app, viewport=PHONE)
    choose(page, "a photo", EXAMPLES / "eileen_collins.jpg")
    expect(page.locator(".fz-verdict")).to_contain_text(SMILING)
    expect(page.locator(".fz-origin")).to_have_text("eileen_collins.jpg · mine")
    page.get_by_role("button", name=CLASSES[1]).click()
    expect(page.get_by_role("img", name=f"Heat map for {CLASSES[1]}")).to_have_count(2)
    colours = page.eval_on_selector_all(".fz-bar", "bars => bars.map(bar => bar.style.getPropertyValue('--hue'))")
    assert len(set(colours)) == len(CLASSES)
    accessible(page)
    open_tab(page, "Compare")
    expect(page.locator(".fz-card").first).to_contain_text(SMILING)
    open_tab(page, "Live")
    page.get_by_role("button", name="Start the camera").click()
    expect(page.locator(".fz-who")).to_contain_text(SMILING)
    open_tab(page, "Video")
    choose(page, "a clip", write_clip(tmp_path / "two.mp4", two_people(3)))
    expect(page.locator(".fz-shares").first).to_have_text(f"{SMILING} 100%")
    first = next(csv.DictReader(download(page, "Download the CSV").read_text(encoding="utf-8-sig").splitlines()))
    assert (first["model"], first["label"]) == ("mine", SMILING)
    open_tab(page, "About")
    expect(page.get_by_text("This server's own model")).to_contain_text(CLASSES[1])

    (face,) = app.http.post("/v1/predict", content=(EXAMPLES / "eileen_collins.jpg").read_bytes()).json()
    client = Client(app.url, token=False, verbose=False, analytics_enabled=False)
    (same,) = client.predict(handle_file(EXAMPLES / "eileen_collins.jpg"), api_name="/predict")
    assert face["label"] == same["label"] == SMILING
    assert {app.http.get(f"/download/{kind}/mine").status_code for kind in ("checkpoint", "onnx")} == {404}


def test_a_large_model_is_downloaded_only_when_picked_and_then_serves_every_tab(visit, app, hub, tmp_path):
    page = visit(app)
    choose(page, "a photo", EXAMPLES / "both.jpg")
    open_tab(page, "Compare")
    expect(page.locator(".fz-card .fz-heat")).to_have_count(8)
    expect(page.get_by_role("button", name="MB download)")).to_be_visible()
    assert app.http.get(f"/download/onnx/{LARGE}").status_code == 404
    assert not any(tiny_backbone.REPOSITORY in path for path in hub.asked)

    open_tab(page, "Photo")
    expect(shown(page, "select").locator("option").last).to_contain_text("MB download)")
    pick_method(page, LARGE)
    expect(shown(page, ".fz-status")).to_contain_text("The server is downloading")
    for _ in range(5):  # more than an address has turns: waits that were given up hold none
        pick_method(page, "dmtl.fer2013")
        expect(page.locator(".fz-origin").first).to_contain_text("DMTL")
        pick_method(page, LARGE)
        expect(shown(page, ".fz-status")).to_contain_text("The server is downloading")
    open_tab(page, "Live")
    pick_method(page, LARGE)
    page.get_by_role("checkbox", name="Heat map").check()
    page.get_by_role("button", name="Start the camera").click()
    expect(shown(page, ".fz-status")).to_contain_text("The server is downloading")
    one_address_cannot_fill_the_apis_queue(app)

    hub.gate.set()
    expect(page.locator(".fz-legend span")).to_have_count(3)
    open_tab(page, "Photo")
    expect(page.locator(".fz-bar")).to_have_count(3)
    expect(shown(page, ".fz-heat")).to_have_count(2)
    open_tab(page, "Compare")
    page.get_by_role("button", name="MB download)").click()
    expect(page.locator(".fz-card .fz-heat")).to_have_count(9)
    open_tab(page, "Video")
    pick_method(page, LARGE)
    choose(page, "a clip", write_clip(tmp_path / "two.mp4", two_people(3)))
    assert LARGE in download(page, "Download the CSV").read_text(encoding="utf-8-sig")


def one_address_cannot_fill_the_apis_queue(app):
    """It needs calls that can't end, as those that wait for the download can't."""

    def call(who, endpoint, *data):
        reply = app.http.post(f"/gradio_api/call/{endpoint}", json={"data": data}, headers={"X-Forwarded-For": who})
        return f"/gradio_api/call/{endpoint}/{reply.raise_for_status().json()['event_id']}"

    (path,) = app.http.post("/gradio_api/upload", files={"files": (EXAMPLES / "both.jpg").read_bytes()}).json()
    calls = [call("192.0.2.1", "predict", {"path": path}, LARGE) for _ in range(270)]
    assert "already has 64 requests" in app.http.get(calls[-1]).text
    assert "event: complete" in app.http.get(call("192.0.2.2", "models")).text
    assert app.http.post("/v1/predict", content=b"1", headers={"X-Forwarded-For": "192.0.2.1"}).status_code == 429


def test_a_folder_that_is_no_checkpoint_stops_the_app(tmp_path, capsys):
    assert main(["demo", "--model", str(tmp_path)]) == 1
    assert "There is no model" in capsys.readouterr().err
