"""Sets of states, likelihoods and ranges, in a browser."""

import re

from playwright.sync_api import expect
from scipy import stats
from workbench import assert_shows, bar, button, card, press, settled

from sumout import Between, Formula, Likelihood, Network


def type_value(page, name, text):
    card(page, name).get_by_role("textbox").fill("")
    page.keyboard.type(text + "\n")


def test_each_kind_is_entered_shown_and_kept_over_a_reload(page, opened, clinic):
    opened(clinic)
    bar(page, "Cough", "none").click(modifiers=["Shift"])
    expect(bar(page, "Cough", "none")).to_contain_class("out")
    type_value(page, "Age", ">= 18")
    page.locator("[data-name=Flu] header").click()
    button(page, "Uncertain finding…").click()
    expect(page.get_by_label("Likelihood of no")).to_be_focused()
    page.get_by_label("Likelihood of yes").fill("-3")
    press(page, "Enter")
    expect(page.get_by_role("dialog")).to_contain_text("The likelihood of yes must be a number, 0 or more")
    page.get_by_label("Likelihood of yes").fill("3")
    press(page, "Enter")
    post = clinic.given({"Cough": {"mild", "bad"}, "Age": Between(18), "Flu": Likelihood({"no": 1, "yes": 3})})
    for _ in range(2):
        expect(page.locator("#findings .chip")).to_have_text(["Cough ≠ none", "Age ≥ 18", "Influenza: yes ×3, no ×1"])
        assert_shows(page, post, "Cough", "Age", "Rest")
        expect(page.locator(".card.partial")).to_have_count(3)
        expect(page.locator("#world .out .clip")).to_have_text(["child", "none"])
        page.reload()
    bar(page, "Cough", "mild").click(modifiers=["Shift"])
    expect(page.locator("#findings .chip").first).to_have_text("Cough = bad")


def test_the_form_works_from_the_keyboard(page, opened, clinic):
    opened(clinic)
    card(page, "Age").locator("header").click()
    page.locator("#stage").press("s")
    expect(page.get_by_role("checkbox", name="child")).to_be_focused()
    press(page, "Tab", "Space", "Enter")
    assert_shows(page, clinic.given({"Age": {"child", "old"}}), "Age", "Cough")
    press(page, "s")
    expect(page.get_by_role("checkbox", name="adult")).not_to_be_checked()
    press(page, "Shift+Tab", "Enter")
    page.get_by_label("To", exact=True).select_option("65")
    button(page, "Observe").last.press("Enter")
    expect(page.locator("#findings .chip")).to_have_text(["Age < 65"])
    assert_shows(page, clinic.given({"Age": {"child", "adult"}}), "Age", "Cough")


def test_what_is_typed_in_the_value_box(page, opened, clinic):
    opened(clinic)
    box, chip = card(page, "Temp").get_by_role("textbox"), page.locator("#findings .chip.partial")
    for typed, shown in [("36-38,5", "36 to 38.5"), ("-1 – 40", "-1 to 40"), ("<=37", "≤ 37"), (">38", "> 38")]:
        type_value(page, "Temp", typed)
        expect(chip).to_contain_text(shown)
        expect(box).to_have_value(shown)
    flu, other = 0.1 * stats.norm.sf(38, 38.5, 0.7), 0.9 * stats.norm.sf(38, 36.8, 0.3)
    expect(page.locator("#findings .tools")).to_contain_text(f"P(findings) ≈ {flu + other:.2g}")
    for name, typed, advice in [("Temp", "38 to 36", "lower end"), ("Age", "> 40", "at 18, 65"), ("Age", ">", "36 to")]:
        type_value(page, name, typed)
        expect(page.locator("#toasts")).to_contain_text(advice)
    expect(chip).to_have_text(["Temp > 38"])


def test_escape_in_the_value_box_cancels(page, opened, clinic):
    opened(clinic)
    type_value(page, "Pulse", "80")
    expect(page.locator("#findings .chip")).to_have_text(["Pulse = 80"])
    (box := card(page, "Pulse").get_by_role("textbox")).fill("120")
    press(page, "Escape")
    expect(box).to_have_value("80")
    expect(box).not_to_be_focused()
    settled(page)
    expect(page.locator("#findings .chip")).to_have_text(["Pulse = 80"])


def test_a_numerical_answer_says_that_it_is_one_and_a_strict_bound_leaves_out_its_end(page, opened):
    ratio = Formula("Ratio", "1 / X ** 2")
    opened(Network([Formula("X", "Normal(0, 1)"), Formula("Loss", "max(0, X)"), Formula("Large", "X > 1"), ratio]))
    expect(page.locator("#findings")).to_contain_text("The mean of 'Ratio' does not settle")
    type_value(page, "Loss", "> 0")
    expect(bar(page, "Large", "True").locator(".percent")).to_have_text(f"{200 * stats.norm.sf(1):.1f}")
    expect(bar(page, "Large", "True")).to_contain_class("rough")
    expect(page.locator("#findings")).to_contain_text("≈ marks an estimate")
    card(page, "Large").locator("header").click()
    expect(page.locator("#panel .beliefs")).to_contain_text(re.compile(r"standard error of up to 0\.\d+ percentage"))
