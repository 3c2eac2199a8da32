import shutil

import pytest
from playwright.sync_api import sync_playwright

import autotune
from tests.autotune.test_cli import CONV, ON_950
from tests.autotune.test_report import AWKWARD_NAMES, WIDE
from tests.support import unavailable, write_lines

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        unavailable("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        yield browser.new_page(offline=True)
        browser.close()


def test_the_page_sorts_filters_and_expands_offline(cli, tmp_path, page):
    [wide] = autotune.load_workload(WIDE)
    counts = dict(zip(AWKWARD_NAMES, (2, 10, 9, 100, 3, 4, 5), strict=True))
    lines = [wide | {"name": name, "count": count} for name, count in counts.items()]
    inputs = (write_lines(tmp_path / "net.jsonl", *lines, CONV | {"name": "small"}), *ON_950)
    verdicts = [line["verdict"] for line in cli("tune", *inputs, "--json").lines]
    assert cli("report", *inputs).status == 0
    trouble, requests = [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: trouble.append(what))
    page.on("request", lambda request: requests.append(request.url))
    address = (tmp_path / "report.html").as_uri()
    page.goto(address)

    names = page.locator(".name:visible")
    assert names.all_text_contents() == [*AWKWARD_NAMES, "small"]
    assert "<script>alert(1)</script> (x2)" in page.locator("svg text").all_text_contents()

    by_count = ["small", *sorted(counts, key=counts.get)]
    for expected in (by_count[::-1], by_count):
        page.get_by_role("button", name="Count").click()
        assert names.all_text_contents() == expected

    page.get_by_label("Verdict").select_option("clear")
    assert names.count() == verdicts.count("clear")
    page.get_by_label("Filter").fill("A|B")
    assert names.all_text_contents() == ["a|b"]

    details = page.locator(".details:visible")
    assert details.count() == 0
    names.get_by_role("button").press("Enter")
    assert "the busiest" in details.inner_text().lower()
    assert "hoDim" in details.locator(".changed td").all_text_contents()
    assert details.locator("h3").count() == 5

    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    assert (trouble, requests) == ([], [address])
