"""The Leaderboard and Papers tabs in Chromium."""

import itertools
import re

import pytest
from playwright.sync_api import expect

from leaderboard import board
from leaderboard import submit as rules
from leaderboard.papers.findings import shipped_findings
from leaderboard.papers.sources import SOURCES
from leaderboard.papers.tables import claim_rows
from leaderboard.results import shipped_results
from leaderboard.store import Store
from scripts.serving import predictions_csv, serving
from tests.app.visiting import PHONE, WIDE, Held, accessible, download, open_tab

MARKUP = "=<img src=x onerror=alert(1)>${alert(2)}{{7*7}}"
LONG = "W" * 80
CROWD = 70


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """An app with more submissions than its table shows at first, and one that is pending."""
    with serving(tmp_path_factory.mktemp("board")) as app, pytest.MonkeyPatch.context() as patch:
        patch.setenv("FER_ZOO_HOME", str(app.home))
        store = Store()
        names = [MARKUP, LONG, "Café Net", *(f"Entry {n}" for n in range(3, CROWD))]
        for n, name in enumerate(names):
            times = (1 + n % 9, 40) if n % 4 < 3 else (None, None)
            entry = rules.describe(name, 'https://example.org/"onmouseover=alert(3)', MARKUP, *times, MARKUP)
            rules.submit(store, predictions_csv(wrong=1000 + 3 * n), "fer2013", entry)
        rules.submit(store, predictions_csv(ids=213), "jaffe", rules.describe("Patient"))
        yield app
    assert "Traceback" not in app.log(), app.log()


@pytest.fixture
def page(visit, crowded):
    page = visit(crowded, "#leaderboard")
    expect(page.locator("#board")).to_contain_text("distilled.fer2013")
    return page


def names(page):
    return page.locator("#board tbody .fz-name bdi")


def entry(page, name):
    return page.locator("#board").get_by_role("button", name=name, exact=True)


def column(page, title):
    at = page.locator("#board thead th").all_text_contents().index(title) + 1
    return page.locator(f"#board [data-place] > :nth-child({at})").all_text_contents()


def pick(page, benchmark):
    page.get_by_role("combobox", name="Benchmark").select_option(benchmark)


def test_one_click_sorts_by_that_column_alone_with_blanks_last(page):
    page.get_by_role("checkbox", name="scored").uncheck()
    for title, falling in (("Mean recall", True), ("M parameters", False), ("M parameters", True)):
        entry(page, title).click()
        cells = column(page, title)
        figures = [float(cell) for cell in cells if cell != "–"]
        assert figures == sorted(figures, reverse=falling) and len(set(figures)) > 3
        assert set(cells[len(figures) :]) == {"–"}
    expect(page.locator("[aria-sort]")).to_have_text(["M parameters"])
    entry(page, "Rank").click()
    expect(page.locator(".fz-group b")).to_have_text(["reproduced", "reported"])


def test_search_forgives_and_reaches_every_row(page):
    expect(entry(page, f"Entry {CROWD - 1}")).to_have_count(0)
    searches = {
        "gap_svm ": "gap_svm.fer2013",
        " GAP-svm": "gap_svm.fer2013",
        "ferplus distiled": "distilled.ferplus",
        "texture fusion": "fusion_resnet.fer2013",
        "net cafe": "Café Net",
        f"entry{CROWD - 1}": f"Entry {CROWD - 1}",
        "(<img": MARKUP,
    }
    for typed, found in searches.items():
        page.get_by_label("Search").fill(typed)
        expect(names(page)).to_have_text([found])
    page.get_by_label("Search").fill("zzzzzz")
    expect(page.get_by_text("No entry matches")).to_be_visible()
    page.get_by_label("Search").fill("")
    page.get_by_role("button", name="Show more").click()
    expect(entry(page, f"Entry {CROWD - 1}")).to_have_count(1)


def test_details_open_under_their_row_and_leave_with_it(page):
    name = "gap_svm.fer2013"
    (metrics,) = (r.metrics for r in shipped_results() if (r.entry.name, r.benchmark) == (name, "fer2013"))
    entry(page, name).click()
    details = page.locator("tr:has([aria-expanded=true]) + .fz-details")
    expect(details.locator(".fz-meter")).to_have_text(
        [f"{label}{share:.1f}" for label, share in metrics.recall.items()]
    )
    expect(details.locator(".fz-meter").last).to_be_in_viewport()
    expect(details.locator("tr td:last-child")).to_have_text([f"{sum(row):,}" for row in metrics.confusion])
    page.get_by_label("Search").fill("dmtl")
    expect(page.locator(".fz-details")).to_have_count(0)


def test_the_last_benchmark_chosen_wins(page):
    held = Held(page, "**/board/rafdb")
    pick(page, "rafdb")
    held.wait()
    expect(page.locator("#board")).to_be_hidden()
    expect(page.get_by_text("Loading RAF-DB")).to_be_visible()
    pick(page, "jaffe")
    expect(entry(page, "Patient")).to_be_visible()
    held.release()
    expect(entry(page, "Patient")).to_be_visible()
    expect(page.get_by_text("Download the table")).to_have_attribute("href", re.compile("jaffe$"))


def test_late_details_do_not_land_on_another_benchmark(page):
    held = Held(page, "**/board/fer2013/details*")
    entry(page, "dmtl.fer2013").click()
    held.wait()
    pick(page, "jaffe")
    expect(entry(page, "Patient")).to_be_visible()
    entry(page, "dmtl.fer2013").click()
    expect(page.get_by_text("Recall by class on JAFFE")).to_be_visible()
    held.release()
    expect(page.get_by_text("Recall by class on")).to_have_text(["Recall by class on JAFFE"])


def test_a_cut_connection_gets_a_sentence_and_a_way_on(page):
    held = Held(page, "**/board/jaffe")
    pick(page, "jaffe")
    held.cut()
    expect(page.get_by_role("alert")).to_contain_text("connection")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("tbody", has=page.get_by_text("Patient"))).to_contain_text("pending")


def test_ranking_by_unseen_datasets_and_sharing_that_view(page):
    wanted = board.unseen_rows(board.results(Store()))
    page.get_by_role("button", name="Rank by datasets").click()
    for _ in ("as chosen", "from its address"):
        expect(names(page)).to_have_text([row["name"] for row in wanted])
        assert column(page, "Accuracy") == [f"{row['accuracy']:.2f}" for row in wanted]
        assert column(page, "JAFFE")[0] == f"{wanted[0]['datasets']['jaffe']:.1f}"
        page.reload()
    entry(page, wanted[0]["name"]).click()
    expect(page.get_by_text("Recall by class on")).to_have_count(len(board.UNSEEN))
    assert wanted[0]["name"] in download(page, "Download the table").read_text(encoding="utf-8")


def test_models_that_trained_under_the_damage_are_marked(page):
    marked = page.locator("#board .fz-name", has_text="trained under this damage").locator("bdi")
    expect(marked).to_have_count(0)
    trained = [row["name"] for row in board.table(Store(), "fer2013-occlusion") if row["trained_under_damage"]]
    pick(page, "fer2013-occlusion")
    assert trained
    expect(marked).to_have_text(trained)


def test_a_submitters_text_stays_text(page):
    entry(page, MARKUP).click()
    expect(page.locator(".fz-facts bdi", has_text=MARKUP)).to_have_count(3)  # name, training data and hardware
    link = page.get_by_role("link", name=f"Page of {MARKUP}")
    expect(link).to_have_attribute("href", 'https://example.org/"onmouseover=alert(3)')
    link.hover()
    expect(page.locator(".fz-board img")).to_have_count(0)
    assert f"'{MARKUP}" in download(page, "Download the table").read_text(encoding="utf-8")


@pytest.mark.parametrize("viewport", [WIDE, PHONE])
def test_the_charts_labels_keep_clear_of_each_other(visit, crowded, viewport):
    page = visit(crowded, "#leaderboard", viewport=viewport)
    labels = page.locator(".fz-scatter .fz-label")
    expect(labels.first).to_be_attached()
    ours = {r.entry.name for r in shipped_results() if (r.benchmark, r.tier) == ("fer2013", "reproduced")}
    assert ours <= set(labels.all_text_contents())
    boxes = labels.evaluate_all("all => all.map(label => label.getBBox()).map(b => [b.x, b.y, b.width, b.height])")
    for (x, y, width, height), (left, top, wide, high) in itertools.combinations(boxes, 2):
        assert x + width <= left or left + wide <= x or y + height <= top or top + high <= y
    page.locator(".fz-point", has_text="onpp_cnn").dispatch_event("click")  # another point may lie on it
    expect(page.locator(".fz-facts h3")).to_have_text("onpp_cnn.fer2013")


def test_on_a_phone_names_stay_in_view_and_leave_room_for_figures(visit, crowded):
    page = visit(crowded, "#leaderboard", viewport=PHONE)
    entry(page, LONG).click()
    row = page.locator("tr", has=page.get_by_role("button", name=LONG))
    expect(row.locator("td").nth(1)).to_be_in_viewport(ratio=1)
    page.locator(".fz-sheet").evaluate("sheet => sheet.scrollLeft = sheet.scrollWidth")
    for part in (entry(page, LONG), row.locator("td").last, page.locator(".fz-details .fz-meter").first):
        expect(part).to_be_in_viewport(ratio=0.99)


def test_by_keyboard_alone(page):
    entry(page, "Name").focus()
    for key in ("Tab", "Enter", "Enter"):
        page.keyboard.press(key)
    expect(entry(page, "Accuracy")).to_be_focused()
    expect(page.locator("[aria-sort=ascending]")).to_have_text("Accuracy")
    entry(page, "Training data").focus()
    for key in ("Tab", "Space"):
        page.keyboard.press(key)
    expect(page.locator(".fz-details")).to_contain_text("Recall by class")
    expect(page.locator("#board [aria-expanded=true]")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".fz-details")).to_have_count(0)


def test_papers_are_named_and_mean_recall_is_not_shown_as_accuracy(page):
    open_tab(page, "Papers")
    expect(page.locator(".fz-papers h2")).to_have_text([source.title for source in SOURCES.values()])
    for source in SOURCES.values():
        expect(page.locator(".fz-papers")).to_contain_text(source.authors)
    rows = claim_rows(shipped_findings())
    recalls = [row["strict_protocol"] for row in rows if row["strict_measure"] == "mean recall"]
    assert recalls
    expect(page.locator(".fz-strict", has_text="mean recall")).to_contain_text([f"{value:.1f}" for value in recalls])
    expect(page.locator(".fz-claimed")).to_have_count(sum(bool(row["claimed"]) for row in rows))
    expect(page.locator(".fz-claims > div", has_text="MMI").first).to_contain_text("Not run")
    expect(page.locator(".fz-variants tr", has_text="no attention")).to_contain_text(re.compile("the part|within"))


@pytest.mark.parametrize(("viewport", "scheme"), [(WIDE, "light"), (PHONE, "dark")])
def test_the_three_tabs_are_accessible(visit, crowded, viewport, scheme):
    page = visit(crowded, "?benchmark=jaffe#leaderboard", viewport=viewport, color_scheme=scheme)
    entry(page, "dmtl.fer2013").click()
    expect(page.locator(".fz-confusion")).to_be_visible()
    accessible(page)
    for tab, text in (("Submit", "has no answer key for JAFFE"), ("Papers", "What each paper claims")):
        open_tab(page, tab)
        expect(page.get_by_text(text)).to_be_visible()
        accessible(page)
