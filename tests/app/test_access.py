"""Every tab on a phone, in the dark, and by keyboard alone."""

import pytest
from playwright.sync_api import expect

from tests.app.visiting import PHONE, WIDE, accessible, choose, open_tab, shown, two_people
from tests.material import EXAMPLES, write_clip


@pytest.mark.parametrize(("viewport", "scheme"), [(PHONE, "dark"), (PHONE, "light"), (WIDE, "dark")])
def test_every_tab_meets_wcag_aa(visit, app, tmp_path, viewport, scheme):
    page = visit(app, viewport=viewport, color_scheme=scheme)
    choose(page, "a photo", EXAMPLES / "both.jpg")
    for tab in page.get_by_role("tab").all():
        expect(tab).to_be_in_viewport(ratio=1)
    for name in ("Photo", "Compare", "Neutralise"):
        open_tab(page, name)
        expect(shown(page, ".fz-origin")).to_be_visible()
        expect(shown(page, ".fz-status")).to_have_attribute("data-state", "")
        accessible(page)
    open_tab(page, "Live")
    page.get_by_role("button", name="Start the camera").click()
    expect(page.locator(".fz-who")).to_contain_text("person")
    page.get_by_role("button", name="Stop").click()
    accessible(page)
    open_tab(page, "Video")
    choose(page, "a clip", write_clip(tmp_path / f"{'long_name' * 12}.mp4", two_people(5)))
    page.locator(".fz-person summary").first.click()
    accessible(page)
    open_tab(page, "About")
    page.get_by_text("Download and use").first.click()
    accessible(page)


def tab_to(page, target):
    """Everything that takes the focus on the way must show it."""
    ringed = """() => [document.activeElement, document.activeElement.closest(".fz-drop, .fz-slider")]
      .some((node) => node && getComputedStyle(node).outlineStyle === "solid")"""
    for _ in range(40):
        page.keyboard.press("Tab")
        assert page.evaluate(ringed), page.evaluate("document.activeElement.outerHTML")[:200]
        if target.evaluate("node => node === document.activeElement"):
            return
    raise AssertionError("The keyboard can't reach it.")


def test_by_keyboard_the_focus_shows_and_survives_each_answer(page):
    example = page.get_by_role("button", name="Example: Both portraits")
    expect(example).to_be_visible()
    tab_to(page, example)
    page.keyboard.press("Enter")
    expect(page.locator(".fz-verdict")).to_be_visible()
    tab_to(page, method := page.get_by_role("combobox", name="Method"))
    page.keyboard.press("ArrowDown")
    title = method.evaluate("select => select.options[1].dataset.title")
    expect(page.locator(".fz-origin")).to_contain_text(title)
    expect(method).to_be_focused()
    for button in (page.get_by_role("button", name="Face 1"), page.locator(".fz-bar", has_text="sad")):
        tab_to(page, button)
        page.keyboard.press("Space")
        expect(button).to_have_attribute("aria-pressed", "true")
        expect(button).to_be_focused()
