"""Writing a report of 2,000 problems, and using pages of 1,000 and 10,000 in Chromium."""

import shutil
import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from measure import report, run_autotune
from playwright.sync_api import Browser, sync_playwright

SWEEP = "conv2d:cin=16..{}:16,hin=14..23,win=28,cout=32..320:32,kernel=3,pad=1"
ON_CHIP = ("--soc", "Ascend950PR_9589")
TWO_THOUSAND = SWEEP.format(320)
REPEATS = 5
DRAWN = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
SORT = f"""async () => {{
  const start = performance.now();
  document.querySelector('[data-key="speedup"]').click();
  await {DRAWN};
  return performance.now() - start;
}}"""
COUNT_NODES = """() => {
  const walker = document.createTreeWalker(document);
  let nodes = 0;
  while (walker.nextNode()) nodes++;
  return nodes;
}"""


class Visit(NamedTuple):
    open_seconds: float
    sort_seconds: float
    nodes: int


def visit(browser: Browser, path: Path) -> Visit:
    page = browser.new_page(offline=True)
    start = time.perf_counter()
    page.goto(path.as_uri())
    page.evaluate(DRAWN)
    opened = time.perf_counter() - start
    figures = Visit(opened, page.evaluate(SORT) / 1000, page.evaluate(COUNT_NODES))
    page.close()
    return figures


def median_visit(path: Path) -> Visit:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        visits = [visit(browser, path) for _ in range(REPEATS)]
    return Visit(*map(statistics.median, zip(*visits, strict=True)))


def writing(folder: str) -> None:
    for name in ("report.html", "report.md", "report.csv", "report.json"):
        usage = run_autotune("report", TWO_THOUSAND, *ON_CHIP, "--out", name, folder=folder)
        report(f"{name} of 2,000 problems", usage.seconds, "s", most=20)
        report("  size", Path(folder, name).stat().st_size / 1e6, "MB", most=15)
        report("  peak memory", usage.peak_mb, "MB")


def using(folder: str) -> None:
    page = Path(folder, "report.html")
    run_autotune("report", SWEEP.format(160), *ON_CHIP, folder=folder)
    small = median_visit(page)
    report("a page of 1,000 problems", page.stat().st_size / 1e6, "MB", most=2)
    report("  nodes", small.nodes, "", most=20_000)
    report("  opens in", small.open_seconds, "s", most=0.5)
    report("  sorts in", small.sort_seconds, "s", most=0.1)

    # Five names for each problem give the page as many rows and breakdowns, without more tuning.
    renamed = (f"{TWO_THOUSAND},name=copy{copy}" for copy in range(5))
    run_autotune("report", *renamed, *ON_CHIP, folder=folder)
    large = median_visit(page)
    report("a page of 10,000 problems", page.stat().st_size / 1e6, "MB")
    report("  opens in", large.open_seconds, "s", most=2)
    report("  sorts in", large.sort_seconds, "s")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        run_autotune("tune", TWO_THOUSAND, *ON_CHIP, folder=folder)
        writing(folder)
        using(folder)


if __name__ == "__main__":
    main()
