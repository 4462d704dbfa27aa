"""The app in Chromium. Every test also fails on a console error or on a request to any other server."""

import csv
import os
import re
import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from fer_models.faces.video import Clip
from scripts.serving import predictions_csv
from tests.material import EXAMPLES, busts, scene, write_clip

CHROMIUM = os.environ.get("FER_ZOO_CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium")
expect.set_options(timeout=60_000)


def two_people(count):
    smiling, straight = busts(220)
    return [scene((smiling, 20 + n, 60), (straight, 400 - n, 80)) for n in range(count)]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    camera = write_clip(tmp_path_factory.mktemp("camera") / "camera.y4m", two_people(20), codec="rawvideo")
    flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream", "--disable-background-networking"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=CHROMIUM, args=[*flags, f"--use-file-for-fake-video-capture={camera}"]
        )


@pytest.fixture
def page(browser, app):
    page, faults = browser.new_page(viewport={"width": 1280, "height": 900}), []
    page.set_default_timeout(60_000)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda r: r.url.startswith("http") and not r.url.startswith(app.url) and faults.append(r.url))
    page.goto(app.url)
    yield page
    page.close()
    assert faults == []
    assert app.files_left() == []


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()


def upload(page, what, path):
    page.get_by_label(f"Choose {what}").filter(visible=True).set_input_files(path)


def download(page, name):
    with page.expect_download() as started:
        page.get_by_text(name).click()
    return started.value.path()


def test_one_upload_serves_every_face_method_class_and_tab(page):
    upload(page, "a photo", EXAMPLES / "both.jpg")
    expect(page.locator(".fz-box")).to_have_count(2)
    expect(page.locator(".fz-verdict")).to_contain_text("neutral")
    page.get_by_role("button", name="Face 1").click()
    expect(page.locator(".fz-verdict")).to_contain_text("happy")
    page.locator(".fz-bar", has_text="sad").click()
    expect(page.get_by_alt_text("Heat map for sad")).to_be_visible()
    page.get_by_role("combobox", name="Method").click()
    page.get_by_role("option", name="Texture fusion ResNet").click()
    expect(page.get_by_text("LBP", exact=True)).to_be_visible()

    open_tab(page, "Compare")
    expect(page.locator(".fz-card", has_text="% on FER2013")).to_have_count(7)
    expect(page.get_by_text("All 7 say happy")).to_be_visible()

    open_tab(page, "Neutralise")
    expect(page.get_by_text("Through the happy generator")).to_be_visible()
    page.get_by_label("Slide between").fill("20")
    expect(page.locator(".fz-slider")).to_have_css("--at", "20%")
    assert Image.open(download(page, "Download the whole photo")).size == Image.open(EXAMPLES / "both.jpg").size

    open_tab(page, "About")
    expect(page.locator(".fz-about section")).to_have_count(7)


def test_no_face_and_bad_files_get_a_sentence(page, tmp_path):
    Image.new("RGB", (200, 200), "teal").save(tmp_path / "wall.heic")
    upload(page, "a photo", tmp_path / "wall.heic")
    expect(page.get_by_text("No face was found")).to_be_visible()
    (tmp_path / "cut.jpg").write_bytes((EXAMPLES / "both.jpg").read_bytes()[:4000])
    upload(page, "a photo", tmp_path / "cut.jpg")
    expect(page.get_by_role("alert")).to_contain_text("cut.jpg can't be read")


def test_on_a_phone_an_example_is_one_tap_and_another_visitor_sees_none_of_it(page, browser, app):
    page.set_viewport_size({"width": 380, "height": 760})
    page.get_by_alt_text("Example: Eileen Collins").first.click()
    expect(page.locator(".fz-verdict")).to_contain_text("happy")
    assert page.evaluate("document.documentElement.scrollWidth") <= 380

    other = browser.new_page()
    other.goto(app.url)
    with other.expect_response(re.compile("run/predict")) as answered:
        open_tab(other, "Compare")
    assert "fz-card" not in answered.value.text()
    other.close()


def test_live(page):
    open_tab(page, "Live")
    page.get_by_role("button", name="Start the camera").click()
    expect(page.locator(".fz-who")).to_have_text(": person 1, happy")
    page.locator(".fz-live select").select_option("cycle_neutral.fer2013")
    page.locator(".fz-live input").check()
    page.wait_for_timeout(1500)
    expect(page.locator(".fz-live output")).to_contain_text("frames a second")
    expect(page.locator(".fz-who")).to_contain_text("person 1")
    open_tab(page, "About")
    page.wait_for_function("!document.querySelector('.fz-live video')?.srcObject")  # the camera is off


def test_video(page, tmp_path):
    open_tab(page, "Video")
    upload(page, "a clip", write_clip(tmp_path / "two.mov", [scene()] * 3 + two_people(12)))
    expect(page.locator(".fz-person")).to_have_count(2)
    page.wait_for_function("document.querySelector('video[data-once]').duration > 0.5")
    rows = list(csv.DictReader(download(page, "Download the CSV").read_text().splitlines()))
    assert {(row["person"], row["label"]) for row in rows} == {("1", "happy"), ("2", "neutral")} and len(rows) == 24
    assert len(list(Clip(download(page, "Download the clip")))) == 15
    address = page.locator("video[data-once]").get_attribute("data-once")
    assert page.request.get(f"{page.url}{address}").status == 404  # it could be fetched only once


def test_leaderboard_and_a_submission(page, tmp_path):
    name = "=<img src=x onerror=alert(1)>${alert(2)}"
    open_tab(page, "Leaderboard")
    expect(page.locator("#board")).to_contain_text("distilled.fer2013")
    expect(page.get_by_text("Pareto front")).to_be_visible()

    page.get_by_text("Submit your model's predictions").click()
    (tmp_path / "p.csv").write_bytes(predictions_csv(wrong=359))
    upload(page, "a CSV", tmp_path / "p.csv")
    expect(page.get_by_text("p.csv is ready")).to_be_visible()
    for label, text in (("Name", name), ("ms for one face", "2"), ("ms for the reference", "50")):
        page.get_by_label(label, exact=True).fill(text)
    page.get_by_role("button", name="Submit", exact=True).click()
    expect(page.get_by_text(f"{name} scores 90.00%")).to_be_visible()

    expect(page.locator("#board")).to_contain_text(name)
    page.locator("#board").get_by_text(name).last.click()
    expect(page.locator(".fz-confusions b")).to_have_text([name])
    assert f"'{name}" in download(page, "Download the table").read_text(encoding="utf-8")
    page.get_by_label("Search").fill("IMG")
    expect(page.locator("#board")).not_to_contain_text("distilled.fer2013")
    expect(page.locator("#board")).to_contain_text(name)
    page.get_by_label("scored").uncheck()
    expect(page.locator("#board")).not_to_contain_text(name)


def test_the_papers_tab_charts_each_tested_claim(page):
    open_tab(page, "Papers")
    expect(page.locator(".barlayer .point")).to_have_count(3 * 8)
    expect(page.locator(".fz-table tr", has_text="MMI").first).to_contain_text("Not run")
    expect(page.locator(".fz-table").last).to_contain_text("no attention")
