"""Rewrites docs/report.png from today's page."""

import shutil
import tempfile
from pathlib import Path

from measure import run_autotune
from playwright.sync_api import sync_playwright

INPUT = ("backprop", "--soc", "Ascend950PR_9589")
PICTURE = Path(__file__).resolve().parents[1] / "docs" / "report.png"
WIDTH = 1240


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        for command in ("tune", "report"):
            run_autotune(command, *INPUT, folder=folder)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(offline=True, viewport={"width": WIDTH, "height": 800})
        page.goto(Path(folder, "report.html").as_uri())
        page.get_by_role("button", name="Saved µs").click()
        page.locator(".problem").first.click()
        page.evaluate("scrollTo(0, 0)")
        last_panel = page.locator(".panels > div").last.locator(":scope > :last-child")
        box = last_panel.bounding_box()
        height = box["y"] + box["height"] + 24
        page.screenshot(
            path=PICTURE, full_page=True, clip={"x": 0, "y": 0, "width": WIDTH, "height": height}
        )


if __name__ == "__main__":
    main()
