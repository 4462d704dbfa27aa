"""The board and the papers in Chromium."""

from playwright.sync_api import expect

from scripts.serving import predictions_csv
from tests.app.visiting import choose, download, open_tab


def test_leaderboard_and_a_submission(page, tmp_path):
    name = "=<img src=x onerror=alert(1)>${alert(2)}"
    open_tab(page, "Leaderboard")
    expect(page.locator("#board")).to_contain_text("distilled.fer2013")
    expect(page.get_by_text("Pareto front")).to_be_visible()

    page.get_by_text("Submit your model's predictions").click()
    (tmp_path / "p.csv").write_bytes(predictions_csv(wrong=359))
    choose(page, "a CSV", tmp_path / "p.csv")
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
