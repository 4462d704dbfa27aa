"""What a visitor does in a browser."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.material import busts, scene

PATIENCE = 120_000  # ms; no test depends on how long anything takes
WIDE, PHONE = {"width": 1280, "height": 900}, {"width": 390, "height": 800}
WCAG_AA = {"runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"], "resultTypes": ["violations"]}

expect.set_options(timeout=PATIENCE)


def two_people(count):
    smiling, straight = busts(220)
    return [scene((smiling, 20 + n, 60), (straight, 400 - n, 80)) for n in range(count)]


def shown(page, selector):
    """Tabs that were left stay in the page."""
    return page.locator(selector).filter(visible=True)


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()


def choose(page, what, path):
    page.get_by_label(f"Choose {what}").filter(visible=True).set_input_files(path)


def pick_method(page, name):
    page.get_by_role("combobox", name="Method").select_option(name)


def download(page, name):
    with page.expect_download() as started:
        page.get_by_text(name).click()
    return started.value.path()


def accessible(page):
    """Nothing that axe can find against WCAG AA, and no sideways scrolling."""
    found = Axe().run(page, options=WCAG_AA).response["violations"]
    faults = [(node["html"][:200], node["failureSummary"]) for fault in found for node in fault["nodes"]]
    assert not faults, faults
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


class Held:
    """Keeps the next request to a matching address unanswered, until it is released or cut."""

    def __init__(self, page, pattern):
        self.page, self.routes, self.ended = page, [], []
        page.route(pattern, lambda route: route.fallback() if self.routes else self.routes.append(route))
        for event in ("requestfinished", "requestfailed"):
            page.on(event, lambda request: self.ended.append(request))

    def _until(self, condition):
        for _ in range(PATIENCE // 20):
            if condition():
                return
            self.page.wait_for_timeout(20)
        raise TimeoutError

    def wait(self):
        self._until(lambda: self.routes)
        return self.routes[0]

    def release(self):
        """Returns once the page has had the answer, or has hung up."""
        (route := self.wait()).continue_()
        self._until(lambda: route.request in self.ended)
        self.page.evaluate("new Promise(requestAnimationFrame)")

    def cut(self):
        self.wait().abort("connectionreset")
