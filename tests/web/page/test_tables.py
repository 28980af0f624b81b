"""Tables and jobs, in a browser."""

from playwright.sync_api import expect
from workbench import assert_shows, button, drop

import sumout

FLU = sumout.example("flu")


def test_learning_from_a_dropped_table_and_scoring_it(page, home, tmp_path):
    FLU.sample(2000, seed=0).to_csv(path := tmp_path / "patients.csv", index=False)
    page.goto(home)
    drop(page, path)
    button(page, "Learn a model").click()
    page.get_by_role("dialog", name="Working on").get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("dialog").locator("[aria-busy]")).to_have_count(0)
    button(page, "Learn a model").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    assert_shows(page, sumout.learn(path).given(), *FLU)
    drop(page, path)
    page.get_by_role("checkbox", name="Flu").check()
    button(page, "Start").click()
    with page.expect_download() as download:
        button(page, "Download the answers").click()
    assert download.value.suggested_filename == "patients-scored.csv"
    assert "Flu=yes" in download.value.path().read_text().splitlines()[0]
