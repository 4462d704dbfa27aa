"""Video in Chromium, and the timeline that it draws."""

import csv
import json

import httpx
import pytest
from playwright.sync_api import expect

from demo.timeline import Spell, Timeline
from fer_models.faces.video import Clip
from fer_models.stream import Frame
from tests.app.visiting import Held, choose, download, open_tab, pick_method, shown, two_people
from tests.material import scene, write_clip


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    return write_clip(folder / "two.mov", [scene()] * 3 + two_people(12)), write_clip(
        folder / "wall.mp4", [scene()] * 3
    )


@pytest.fixture
def page(page):
    open_tab(page, "Video")
    return page


def rows(page):
    return list(csv.DictReader(download(page, "Download the CSV").read_text(encoding="utf-8-sig").splitlines()))


def test_the_page_and_the_csv_name_the_clip_and_the_model(page, clips):
    choose(page, "a clip", clips[0])
    expect(page.locator(".fz-shares")).to_have_text(["happy 100%", "neutral 100%"])
    page.wait_for_function("document.querySelector('.fz-left video').duration > 0.5")
    faces = [(row["source"], row["model"], row["person"], row["label"]) for row in rows(page) if row["label"]]
    assert faces == [("two.mov", "distilled.ferplus", *who) for who in (("1", "happy"), ("2", "neutral"))] * 12
    assert len(list(Clip(download(page, "Download the clip")))) == 15
    page.locator(".fz-person summary").first.press("Enter")
    page.get_by_role("button", name="0.1 to 0.6 s: happy").press("Enter")
    page.wait_for_function("document.querySelector('.fz-left video').currentTime > 0.1")

    slow = Held(page, "**/page/video")
    pick_method(page, "dmtl.fer2013")
    slow.wait()
    expect(page.locator(".fz-person")).to_have_count(0)
    slow.release()
    assert {row["model"] for row in rows(page)} == {"dmtl.fer2013"}
    expect(shown(page, ".fz-origin")).not_to_contain_text("Distilled")


def test_a_second_clip_replaces_the_first(page, clips):
    slow = Held(page, "**/page/video")
    choose(page, "a clip", clips[0])
    slow.wait()
    choose(page, "a clip", clips[1])
    expect(page.get_by_text("No face was found in this clip")).to_be_visible()
    slow.release()
    expect(shown(page, ".fz-origin")).to_contain_text("wall.mp4")


def test_a_cancelled_or_cut_clip_can_be_tried_again(page, clips):
    slow = Held(page, "**/page/video")
    choose(page, "a clip", clips[0])
    slow.wait()
    page.get_by_role("button", name="Cancel").click()
    slow.release()
    expect(shown(page, ".fz-status")).to_contain_text("Cancelled two.mov.")
    expect(page.locator(".fz-person")).to_have_count(0)

    part = json.dumps({"status": "Fetching the result", "file": "movie", "piece": "AAAA"}) + '\n{"status": "Fet'
    page.route("**/page/video", lambda route: route.fulfill(body=part), times=1)
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_role("alert")).to_have_text("The connection to the server was lost.")
    expect(page.locator(".fz-left video")).to_have_count(0)
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".fz-person")).to_have_count(2)


def test_a_clip_that_ends_early_shows_what_it_has(page, tmp_path):
    whole = write_clip(tmp_path / "whole.mkv", two_people(60), range(60), codec="mpeg4").read_bytes()
    (tmp_path / "half.mkv").write_bytes(whole[: len(whole) // 2])
    choose(page, "a clip", tmp_path / "half.mkv")
    expect(page.locator(".fz-error")).to_contain_text("half.mkv")
    expect(page.locator(".fz-person").first).to_be_visible()
    (tmp_path / "notes.mp4").write_text("words")
    choose(page, "a clip", tmp_path / "notes.mp4")
    expect(page.get_by_role("alert")).to_contain_text("notes.mp4 is not a video")


def test_abandoned_clips_stop_and_lock_nobody_out(app, clips, tmp_path):
    long = write_clip(tmp_path / "long.mp4", two_people(1) * 400).read_bytes()
    for _ in range(10):  # more than an address may have in hand
        with httpx.stream("POST", f"{app.url}/page/video", files={"file": ("long.mp4", long)}, timeout=120) as reply:
            assert any(json.loads(line).get("done") for line in reply.iter_lines())
    reply = httpx.post(f"{app.url}/page/video", files={"file": ("wall.mp4", clips[1].read_bytes())}, timeout=120)
    assert "No face was found" in reply.text and app.files_left() == []


def test_the_timeline_keeps_last_frames_and_gaps():
    timeline, image = Timeline(), scene()
    for second, labels in enumerate(["a", "ab", "bb", "", "b"], start=300):
        faces = [{"person": n, "smoothed_label": label, "box": (9, 9, 50, 50)} for n, label in enumerate(labels, 1)]
        timeline.add(Frame(second, second, image, faces))
    assert (timeline.start, timeline.end) == (300, 305)
    assert timeline.spells == {
        1: [Spell("a", 300, 302), Spell("b", 302, 303), Spell("b", 304, 305)],
        2: [Spell("b", 301, 303)],
    }
    assert timeline.shares(1) == {"a": 0.5, "b": 0.5}
