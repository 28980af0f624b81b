"""Make the pictures of the workbench under docs/. It needs Playwright, and Chromium on the path."""

import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import sumout

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from workbench import bar, card, chromium, drop, served, settled  # noqa: E402


@contextmanager
def picture(example, name):
    """Yield the page of an example, and then take its picture."""
    with served(example) as link, chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 840}, device_scale_factor=1.25)
        page.goto(link)
        settled(page)
        yield page
        page.mouse.move(0, 0)
        settled(page)
        page.screenshot(path=ROOT / "docs" / f"{name}.png")


with tempfile.TemporaryDirectory() as scratch:
    os.environ["SUMOUT_STATE"] = scratch

    with picture("asia", "workbench") as page:
        for name in ("Smoker", "Dyspnoea", "Xray"):
            bar(page, name, "yes").click()
        bar(page, "Asia", "no").click(modifiers=["Alt"])
        card(page, "Cancer").locator("header").click()

    with picture("wildcatter", "workbench-decisions") as page:
        card(page, "Drill").locator("header").click()

    with picture("machine", "workbench-dynamic") as page:
        machine, log = sumout.example("machine"), Path(scratch, "shift.csv")
        machine.sample(38, seed=1).drop(columns="Health").round(1).to_csv(log, index=False)
        drop(page, log)
        page.locator(".table-view:not([aria-busy])").wait_for()
        page.get_by_role("dialog").locator("footer .primary").click()
        page.get_by_role("dialog").wait_for(state="hidden")
