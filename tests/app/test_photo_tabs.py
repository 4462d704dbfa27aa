"""Photo, Compare and Neutralise in Chromium: the latest action wins, and every failure leaves a way on."""

import json
import re

import numpy as np
import pytest
from PIL import Image, ImageCms
from playwright.sync_api import expect

from fer_models import list_models
from fer_models.faces.read import read_image
from tests.app.visiting import PHONE, Held, choose, download, open_tab, pick_method, shown
from tests.material import EXAMPLES, busts, scene

SMILE, STRAIGHT, BOTH = (EXAMPLES / f"{name}.jpg" for name in ("eileen_collins", "grace_hopper", "both"))


def showing(page, file, verdict):
    expect(shown(page, ".fz-origin")).to_contain_text(file.name)
    expect(shown(page, ".fz-output h2")).to_contain_text(verdict)
    expect(shown(page, ".fz-status")).to_have_attribute("data-state", "")


def test_one_upload_serves_every_face_method_class_and_tab(page):
    uploads = []
    page.on("request", lambda request: request.url.endswith("page/keep") and uploads.append(request))
    choose(page, "a photo", BOTH)
    showing(page, BOTH, "neutral")
    page.locator(".fz-box").first.click()
    showing(page, BOTH, "happy")
    page.locator(".fz-bar", has_text="sad").click()
    expect(page.get_by_role("img", name="Heat map for sad")).to_have_count(2)
    expect(shown(page, ".fz-heat-key")).to_contain_text("Speaks for sad")
    pick_method(page, "fusion_resnet.fer2013")
    expect(page.get_by_text("LBP", exact=True)).to_be_visible()
    expect(page.locator(".fz-origin")).to_have_text("both.jpg · Texture fusion ResNet")
    page.get_by_role("checkbox", name="Heat map").uncheck()
    expect(shown(page, ".fz-heat")).to_have_count(0)

    open_tab(page, "Compare")
    showing(page, BOTH, "All 7 say happy")
    expect(page.locator(".fz-card", has_text="% on FER2013")).to_have_count(7)
    expect(page.locator(".fz-card .fz-heat")).to_have_count(7)

    open_tab(page, "Neutralise")
    showing(page, BOTH, "now neutral")
    page.get_by_label("Slide between").fill("20")
    expect(page.locator(".fz-slider")).to_have_css("--at", "20%")
    page.get_by_role("button", name="Face 2").click()
    open_tab(page, "Photo")
    expect(page.get_by_text("Face 2 of 2")).to_be_visible()
    assert len(uploads) == 1

    open_tab(page, "About")
    expect(page.locator(".fz-about section")).to_have_count(len(list_models()))


def test_of_two_overlapping_uploads_the_later_wins(page):
    slow = Held(page, "**/page/keep")
    choose(page, "a photo", SMILE)
    slow.wait()
    expect(shown(page, ".fz-status")).to_contain_text(SMILE.name)
    expect(page.get_by_role("progressbar")).to_be_visible()
    choose(page, "a photo", STRAIGHT)
    showing(page, STRAIGHT, "neutral")
    slow.release()
    showing(page, STRAIGHT, "neutral")
    open_tab(page, "Compare")
    showing(page, STRAIGHT, "neutral")


def test_a_tab_opened_during_an_upload_gets_the_new_photo(page):
    choose(page, "a photo", STRAIGHT)
    open_tab(page, "Neutralise")
    showing(page, STRAIGHT, "at rest")
    open_tab(page, "Photo")
    slow = Held(page, "**/page/keep")
    choose(page, "a photo", SMILE)
    slow.wait()
    open_tab(page, "Neutralise")
    expect(shown(page, ".fz-status")).to_contain_text(SMILE.name)
    expect(page.get_by_text("Download the whole photo")).to_have_count(0)
    slow.release()
    showing(page, SMILE, "happy")
    assert Image.open(download(page, "Download the whole photo")).size == Image.open(SMILE).size
    open_tab(page, "Photo")
    showing(page, SMILE, "happy")


def test_a_click_while_an_answer_is_pending_counts(page):
    choose(page, "a photo", BOTH)
    showing(page, BOTH, "neutral")
    slow = Held(page, "**/page/photo")
    pick_method(page, "dmtl.fer2013")
    slow.wait()
    expect(page.locator(".fz-origin")).to_contain_text("Distilled")  # it still says what made it
    page.get_by_role("button", name="Face 1").click()
    showing(page, BOTH, "happy")
    slow.release()
    showing(page, BOTH, "happy")
    expect(page.locator(".fz-origin")).not_to_contain_text("Distilled")


def test_a_photo_that_the_server_forgot_is_sent_again(page, app):
    with page.expect_response("**/page/keep") as kept:
        choose(page, "a photo", BOTH)
    showing(page, BOTH, "neutral")
    key = json.loads(kept.value.text().splitlines()[-1])["result"]["key"]
    assert page.request.post(f"{app.url}/page/keep", form={"example": "both", "replaces": key}).ok
    assert "html" not in page.request.post(f"{app.url}/page/photo", form={"key": key}).text()
    page.get_by_role("button", name="Face 1").click()
    showing(page, BOTH, "happy")


@pytest.mark.parametrize("step", ["keep", "photo"])
def test_after_a_cut_the_visitor_can_try_again(page, step):
    held = Held(page, f"**/page/{step}")
    choose(page, "a photo", SMILE)
    held.cut()
    expect(page.get_by_role("alert")).to_have_text("The connection to the server was lost.")
    page.get_by_role("button", name="Try again").click()
    showing(page, SMILE, "happy")


def test_a_connection_that_falls_silent_is_given_up(visit, app):
    page = visit(app, before=lambda page: page.clock.install())
    choose(page, "a photo", BOTH)
    showing(page, BOTH, "neutral")
    silent = Held(page, "**/page/photo")
    page.get_by_role("button", name="Face 1").click()
    silent.wait()
    page.clock.fast_forward("01:00")
    expect(page.get_by_role("alert")).to_have_text("The connection to the server was lost.")
    expect(page.get_by_alt_text("Your photo")).to_be_visible()
    page.get_by_role("button", name="Try again").click()
    showing(page, BOTH, "happy")


def test_no_face_and_bad_files_get_a_sentence(page, tmp_path):
    Image.new("RGB", (200, 200), "teal").save(wall := tmp_path / "<b>wall & é.heic")
    choose(page, "a photo", wall)
    expect(page.get_by_text(f"No face was found in {wall.name}")).to_be_visible()
    (tmp_path / "cut (1).jpg").write_bytes(BOTH.read_bytes()[:4000])
    choose(page, "a photo", tmp_path / "cut (1).jpg")
    expect(page.get_by_role("alert")).to_contain_text("cut (1).jpg can't be read")
    expect(page.get_by_alt_text("Your photo")).to_have_count(0)
    with (tmp_path / "huge.jpg").open("wb") as huge:
        huge.truncate(50_000_001)
    choose(page, "a photo", tmp_path / "huge.jpg")
    expect(page.get_by_role("alert")).to_have_text("huge.jpg is over the limit of 50 MB.")
    page.get_by_alt_text("Example: Eileen Collins").first.click()
    showing(page, SMILE, "happy")


def test_a_photo_of_many_megabytes_downloads_whole(page, tmp_path):
    rgb = np.random.default_rng(0).integers(0, 256, (3000, 4000, 1), np.uint8).repeat(3, axis=2)
    rgb[:1500, :1500] = busts(1500)[0]
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(rgb).save(tmp_path / "large.jpg", quality=95, icc_profile=profile)
    open_tab(page, "Neutralise")
    choose(page, "a photo", tmp_path / "large.jpg")
    saved = download(page, "Download the whole photo, 4000×3000")
    before, after = (np.asarray(Image.open(file), np.int16) for file in (tmp_path / "large.jpg", saved))
    change = np.abs(after - before).mean(2)
    assert saved.stat().st_size > 8e6 and change[2000:].mean() < 3 and change[:1500, :1500].max() > 50
    assert Image.open(saved).info["icc_profile"] == profile


def test_the_cyclegans_verdict_agrees_with_its_scores(page):
    open_tab(page, "Neutralise")
    for photo, heading in ((SMILE, "Was happy"), (STRAIGHT, "Left alone: it is at rest already")):
        choose(page, "a photo", photo)
        showing(page, photo, heading)
        expect(page.get_by_role("heading", name="The paper's method: CycleGAN, at 48 pixels")).to_be_visible()
        scores = dict(text.strip().rsplit(" ", 1) for text in page.locator(".fz-large div").all_inner_texts())
        name, score = page.locator(".fz-large [aria-current=true]").inner_text().strip().rsplit(" ", 1)
        assert len(scores) == 7 and float(score) in (max(map(float, scores.values())), abs(float(scores["as it is"])))
        verdict = "Neutral" if score.startswith("+") else "Not neutral"
        expect(shown(page, ".fz-paper")).to_have_text(re.compile(rf"^\s*{verdict}\s.*{name}.*\{score}"))


def test_the_download_is_of_the_faces_and_strength_that_are_shown(page, recognizer, tmp_path):
    smiling, straight = busts(200)
    Image.fromarray(scene((smiling, 0, 60), (straight, 215, 60), (smiling, 430, 60))).save(photo := tmp_path / "3.png")
    open_tab(page, "Neutralise")
    choose(page, "a photo", photo)
    page.get_by_role("button", name="Face 1").click()
    showing(page, photo, "now neutral")
    one = recognizer.neutralise(photo, recognizer.predict(photo)[0])
    assert (read_image(download(page, "Download the whole photo")) == one).all()

    page.get_by_label("Slide between").fill("20")
    page.get_by_role("checkbox", name="Every face").check()
    expect(page.get_by_text("Face 2 is left alone: it is at rest already.")).to_be_visible()
    (strength := page.get_by_role("slider", name="Strength")).focus()
    page.keyboard.press("Home")
    page.keyboard.press("ArrowRight")
    showing(page, photo, "now happy")
    expect(strength).to_be_focused()
    expect(page.get_by_label("Slide between")).to_have_value("20")
    assert (read_image(download(page, "Download the whole photo")) == recognizer.neutralise(photo, None, 0.05)).all()


def test_on_a_phone_every_face_in_a_crowd_takes_its_own_tap(visit, app, tmp_path):
    places = [(busts(110)[n % 2], 95 * (n % 6), 100 * (n // 6)) for n in range(12)]
    Image.fromarray(scene(*places, size=(600, 220))).save(tmp_path / "crowd.png")
    page = visit(app, viewport=PHONE, has_touch=True)
    choose(page, "a photo", tmp_path / "crowd.png")
    expect(page.locator(".fz-box")).to_have_count(12)
    for number in (0, 1, 2, 11):
        page.locator(".fz-box").nth(number).tap()  # which fails if something else would take the tap
        expect(page.get_by_alt_text(f"Close-up of face {number + 1}", exact=True)).to_be_visible()
        expect(page.get_by_role("button", name=f"Face {number + 1} ").first).to_be_in_viewport()
    widths = page.eval_on_selector_all(
        ".fz-box", "all => all.map(b => b.firstElementChild.offsetWidth / b.offsetWidth)"
    )
    assert max(widths) <= 1


def test_another_visitor_sees_none_of_it(page, visit, app):
    choose(page, "a photo", SMILE)
    showing(page, SMILE, "happy")
    other = visit(app, "/#compare")
    expect(other.get_by_role("tab", name="Compare")).to_have_attribute("aria-selected", "true")
    expect(other.locator(".fz-card")).to_have_count(0)
    assert "html" not in other.request.post(f"{app.url}/page/compare", form={"key": ""}).text()
