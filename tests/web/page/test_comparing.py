"""Saving scenarios and comparing them, in a browser."""

from playwright.sync_api import expect
from workbench import assert_shows, bar, button, card, press, settled

import sumout
from sumout import Scenario

ASIA = sumout.example("asia")


def test_a_scenario_is_saved_applied_updated_renamed_and_deleted(page, opened):
    opened(ASIA)
    section = page.get_by_role("region", name="Scenarios")
    expect(section).to_be_hidden()
    bar(page, "Xray", "yes").click()
    bar(page, "Smoker", "no").click(modifiers=["Alt"])
    card(page, "Cancer").locator("header").click()
    settled(page)
    button(page, "Scenarios").click()
    press(page, "Enter")
    page.keyboard.type("<b>Ban\n")
    expect(button(page, "Apply <b>Ban")).to_have_attribute("aria-pressed", "true")
    button(page, "Clear").click()
    bar(page, "Asia", "yes").click()
    button(page, "Apply <b>Ban").click()
    assert_shows(page, ASIA.do({"Smoker": "no"}).given({"Xray": "yes"}), "Asia", "Cancer")

    bar(page, "Asia", "yes").click()
    button(page, "Update <b>Ban with the present findings").click()
    button(page, "Rename <b>Ban").click()
    page.keyboard.type("Trip\n")
    expect(button(page, "Apply Trip")).to_contain_text("Xray = yes; Asia = yes; do(Smoker = no)")
    button(page, "Delete Trip").click()
    expect(section.get_by_role("listitem")).to_have_count(0)
    press(page, "Control+z")
    expect(button(page, "Apply Trip")).to_be_visible()

    card(page, "Asia").locator("header").click()
    page.locator("#stage").press("Delete")
    expect(page.locator("#toasts")).to_contain_text("taken out of the scenario 'Trip'")


def test_the_comparison_puts_the_most_different_first_and_an_impossible_scenario_spoils_no_other(page, opened):
    kept = {"Odd": Scenario({"Cancer": "yes", "Either": "no"}), "Ban": Scenario(do={"Smoker": "no"})}
    opened(ASIA.with_scenarios(kept))
    bar(page, "Xray", "yes").click()
    settled(page)
    button(page, "Compare…").click()
    table = page.get_by_role("table")
    expect(table.locator("thead th").nth(3)).to_have_text("OddImpossible: Cancer = yes; Either = no")
    posts = [ASIA.given(), ASIA.given({"Xray": "yes"}), ASIA.do({"Smoker": "no"}).given()]

    def spread(name):
        ps = [post.marginal(name)["yes"] for post in posts]
        return max(ps) - min(ps)

    order = sorted(ASIA, key=lambda name: (name in {"Xray", "Smoker"}, -spread(name)))
    expect(table.locator(".variable th > :first-child")).to_have_text(order)
    cancer = [f"{100 * post.marginal('Cancer')['yes']:.1f}" for post in posts]
    row = table.locator("tbody", has_text="Cancer").get_by_role("row").last
    expect(row.get_by_role("cell")).to_have_text([*cancer[:2], "–", cancer[2]])
    page.get_by_role("checkbox", name="Present findings").uncheck()
    expect(table.locator(".variable th").first).to_have_text("Bronchitis")
    expect(table.locator("tbody", has_text="Asia")).to_contain_text("no difference")


def test_the_comparison_of_a_decision_problem_has_expected_utilities(page, opened):
    kept = {"Dry": Scenario({"Oil": "dry"}), "Blind": Scenario({"Test": "no"})}
    opened(sumout.example("wildcatter").with_scenarios(kept))
    button(page, "Compare…").click()
    expect(page.get_by_role("row", name="Expected utility").get_by_role("cell")).to_have_text(["22.5", "0", "20"])
