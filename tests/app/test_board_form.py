"""The Submit tab in Chromium, at home and on a Space with a login."""

import os
import tempfile
import uuid
from pathlib import Path

import pytest
from playwright.sync_api import expect

from leaderboard.benchmarks import BENCHMARKS
from leaderboard.predictions import MAX_BYTES
from scripts.serving import predictions_csv, serving
from tests.app.visiting import Held, choose, download, open_tab
from tests.fake_login import CLIENT, SECRET, Provider

MOUNTED = "/dev/shm"  # a Space takes submissions only onto a mounted volume


@pytest.fixture
def form(page):
    open_tab(page, "Submit")
    page.get_by_label("Name", exact=True).fill(f"Model {uuid.uuid4().hex}")
    return page


def offer(page, name, content):
    choose(page, "a CSV", {"name": name, "mimeType": "text/csv", "buffer": content})


def submit(page):
    page.get_by_role("button", name="Submit", exact=True).click(force=True)


def receipts(page):
    return page.locator(".fz-receipts > div")


def test_it_says_what_to_hand_in_before_a_file_is_chosen(form):
    expect(form.get_by_text(BENCHMARKS["fer2013"].id_order).filter(visible=True)).to_have_count(1)
    form.get_by_role("combobox", name="Benchmark").select_option("ckplus")
    for text in ("981", "contempt", "has no answer key for CK+", "ResNet-18"):
        expect(form.locator(".fz-submit")).to_contain_text(text, use_inner_text=True, ignore_case=True)
    expect(form.get_by_text("has no answer key").filter(visible=True)).to_have_count(1)
    assert download(form, "Download the template for CK+").read_text() == BENCHMARKS["ckplus"].template()


def test_the_receipt_names_its_file_and_leads_to_the_entry(form):
    open_tab(form, "Leaderboard")  # a board that was seen before the entry came must not be shown again
    expect(form.locator("#board")).to_contain_text("distilled.fer2013")
    open_tab(form, "Submit")
    name = "می\u200cخواهم <b>x</b>"
    offer(form, "<i>p.csv", predictions_csv(wrong=359))
    form.get_by_label("Hardware").fill("An abacus")
    form.get_by_label("Name", exact=True).fill(name)
    form.keyboard.press("Enter")
    expect(receipts(form)).to_contain_text("<b>x</b> scores 90.00% on fer2013")
    expect(receipts(form)).to_contain_text("From <i>p.csv")
    form.get_by_role("link", name="See it on the board").click()
    expect(form.locator("#board tbody .fz-name bdi")).to_have_text([name])
    form.locator("#board tbody button").click()
    expect(form.locator(".fz-facts")).to_contain_text("An abacus")


def test_a_refused_file_is_not_replaced_by_the_one_before(form):
    offer(form, "old.csv", predictions_csv(wrong=1))
    for name, content, cause in (
        ("huge.csv", bytes(MAX_BYTES + 1), "over the limit"),
        ("few.csv", b"0,sad", "missing"),
    ):
        offer(form, name, content)
        submit(form)
        expect(form.get_by_role("alert")).to_contain_text(cause)
    expect(receipts(form)).to_have_count(0)


def test_after_a_failed_upload_the_latest_file_is_sent(form):
    held = Held(form, "**/page/submit")
    offer(form, "old.csv", predictions_csv(wrong=2))
    submit(form)
    held.wait()
    offer(form, "new.csv", predictions_csv(wrong=718))
    held.cut()
    form.get_by_role("button", name="Try again").click()
    expect(receipts(form)).to_contain_text(["scores 79.99%"])
    expect(receipts(form)).to_contain_text(["From new.csv"])


def test_more_clicks_neither_send_again_nor_replace_the_receipt(form):
    held, sent = Held(form, "**/page/submit"), []
    form.on("request", lambda request: request.url.endswith("page/submit") and sent.append(request))
    offer(form, "p.csv", predictions_csv(wrong=3))
    submit(form)
    held.wait()
    submit(form)
    held.release()
    expect(receipts(form)).to_contain_text(["scores 99.92%"])
    submit(form)
    expect(form.get_by_role("alert")).to_have_text("Choose a predictions file first.")
    assert len(sent) == 1

    offer(form, "q.csv", predictions_csv(wrong=4))
    submit(form)
    expect(form.get_by_role("alert")).to_contain_text("already has an entry")
    expect(receipts(form)).to_contain_text(["scores 99.92%"])


def test_a_file_chosen_while_another_is_scored_waits_its_turn(form):
    held = Held(form, "**/page/submit")
    offer(form, "first.csv", predictions_csv(wrong=5))
    submit(form)
    held.wait()
    offer(form, "second.csv", predictions_csv(wrong=6))
    held.release()
    expect(receipts(form)).to_contain_text(["From first.csv"])
    expect(form.locator(".fz-chosen")).to_contain_text("second.csv")


@pytest.fixture
def provider():
    with Provider() as server:
        yield server
        server.shutdown()


@pytest.fixture
def space(provider):
    env = {"SYSTEM": "spaces", "SPACE_ID": "owner/fer-zoo", "OPENID_PROVIDER_URL": provider.url}
    env |= {"OAUTH_CLIENT_ID": CLIENT, "OAUTH_CLIENT_SECRET": SECRET, "OAUTH_SCOPES": "openid profile"}
    with tempfile.TemporaryDirectory(dir=MOUNTED) as root, serving(Path(root), env=env) as app:
        yield app
        log = app.log()  # Gradio's hot reloading wants a package that only a real Space has
        assert log.count("Traceback") == log.count("RuntimeError: `spaces` package is required"), log


@pytest.mark.skipif(not os.path.ismount(MOUNTED), reason="needs a mounted folder")
def test_on_a_space_the_entry_belongs_to_whoever_signed_in(browser, provider, space):
    def send(name):
        offer(page, "p.csv", predictions_csv(wrong=7))
        page.get_by_label("Name", exact=True).fill(name)
        submit(page)

    with browser.new_context() as context:
        page = context.new_page()
        # On a Space, Gradio's page asks huggingface.co about itself.
        page.route(lambda url: not url.startswith((space.url, provider.url)), lambda route: route.abort())
        page.goto(f"{space.url}#submit")
        send("Anonymous")
        expect(page.get_by_role("alert")).to_contain_text("Sign in")

        page.get_by_role("link", name="Sign in with Hugging Face").click()
        expect(page.get_by_text(f"Signed in as {provider.account}")).to_be_visible()
        send("Signed")
        page.get_by_role("link", name="See it on the board").click()
        expect(page.locator("#board tbody .fz-name")).to_have_text(f"Signedby {provider.account}")

        open_tab(page, "Submit")
        page.get_by_role("link", name="Sign out").click()
        provider.lifetime = -60  # the next login has run out by the time that it is used
        with page.expect_response("**/login/callback*"):
            page.get_by_role("link", name="Sign in with Hugging Face").click()
        page.wait_for_url(f"{space.url}/#submit")
        expect(page.get_by_role("link", name="Sign in with Hugging Face")).to_be_visible()
        send("Late")
        expect(page.get_by_role("alert")).to_contain_text("Sign in")
    assert len(list((space.home / "submissions").glob("*.jsonl"))) == 1
