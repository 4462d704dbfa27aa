"""Live in Chromium, and each way in which a camera or its connection can fail."""

import json
from types import SimpleNamespace

from PIL import Image
from playwright.sync_api import expect

from demo.server import live
from tests.app.visiting import open_tab, pick_method, two_people
from tests.material import encoded

CAMERA_IS_OFF = "!document.querySelector('.fz-live video').srcObject"


def start(page):
    open_tab(page, "Live")
    page.get_by_role("button", name="Start the camera").click()


class Wire:
    """Stands between the page and the server's socket. While `holding`, the server's messages are kept back."""

    def __init__(self):
        self.holding, self.held = False, []

    def lay(self, page):
        page.clock.install()
        page.route_web_socket("**/live", self._connect)

    def _connect(self, socket):
        self.socket = socket
        socket.connect_to_server().on_message(lambda text: (self.held.append if self.holding else socket.send)(text))

    def hold_an_answer(self, page):
        self.holding = True
        while not any("faces" in json.loads(text) for text in self.held):
            page.wait_for_timeout(20)


def test_live(page):
    start(page)
    expect(page.locator(".fz-who")).to_have_text(": person 1, happy")
    pick_method(page, "gap_svm.fer2013")
    page.get_by_role("checkbox", name="Heat map").check()
    expect(page.locator(".fz-live .fz-heat-key")).to_be_visible()
    expect(page.locator(".fz-legend span")).to_have_count(7)
    expect(page.locator(".fz-rate")).to_contain_text("a second")
    expect(page.locator(".fz-who")).to_contain_text("person 1")
    open_tab(page, "About")
    page.wait_for_function(CAMERA_IS_OFF)


def test_when_traffic_stops_the_page_says_so(visit, app):
    page = visit(app, before=(wire := Wire()).lay)
    start(page)
    expect(page.locator(".fz-rate")).to_contain_text("a second")
    wire.hold_an_answer(page)
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 5)
    expect(page.locator(".fz-live [role=status]")).to_have_text("Waiting for the server…")
    expect(page.locator(".fz-rate")).to_be_empty()
    assert not page.locator(".fz-marks").evaluate(
        "c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some(Boolean)"
    )
    page.clock.fast_forward("01:00")
    expect(page.get_by_role("alert")).to_have_text("The connection to the server was lost.")
    assert page.evaluate(CAMERA_IS_OFF)
    wire.holding = False
    page.clock.resume()
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".fz-who")).to_have_text(": person 1, happy")


def test_an_answer_from_the_method_before_is_dropped(visit, app):
    page = visit(app, before=(wire := Wire()).lay)
    start(page)
    expect(page.locator(".fz-legend span")).to_have_count(8)
    wire.hold_an_answer(page)
    pick_method(page, "gap_svm.fer2013")
    wire.socket.send(wire.held.pop())
    wire.hold_an_answer(page)  # to the next frame, so the page has had the late one
    expect(page.locator(".fz-legend span")).to_have_count(0)
    wire.holding = False
    wire.socket.send(wire.held.pop())
    expect(page.locator(".fz-legend span")).to_have_count(7)


def test_each_fault_of_the_camera_is_named(page):
    start(page)
    expect(page.locator(".fz-who")).to_contain_text("person 1")
    page.evaluate("document.querySelector('.fz-live video').srcObject.getTracks()[0].dispatchEvent(new Event('ended'))")
    expect(page.get_by_role("alert")).to_contain_text("unplugged")
    for name, words in (("NotFoundError", "No camera"), ("NotReadableError", "busy"), ("NotAllowedError", "Allow it")):
        page.evaluate(
            "name => { navigator.mediaDevices.getUserMedia = () => Promise.reject(new DOMException('', name)) }", name
        )
        page.get_by_role("button", name="Try again").click()
        expect(page.get_by_role("alert")).to_contain_text(words)


def test_heat_maps_take_turns_and_follow_their_faces(monkeypatch):
    camera, frames = live.Camera(), [encoded(Image.fromarray(frame), "JPEG") for frame in two_people(9)[::4]]
    camera.choose('{"heat": true}')
    answers = []
    for frame in frames:
        monkeypatch.setattr(live, "time", SimpleNamespace(monotonic=lambda: len(answers) / 10))
        answers.append(camera.answer(frame)["faces"])
    assert [sum("heat" in face for face in faces) for faces in answers] == [1, 2, 2]
    (kept,) = [(a, b) for a, b in zip(*answers[1:], strict=True) if a["heat"] == b["heat"]]
    assert kept[0]["transform"] != kept[1]["transform"]
