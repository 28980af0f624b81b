"""Entering findings, in a browser."""

from playwright.sync_api import expect
from workbench import assert_shows, bar, button, card, press

import sumout

FLU = sumout.example("flu")


def test_a_click_gives_the_librarys_numbers(page, home):
    page.goto(home)
    page.get_by_text("Flu or allergy?").click()
    assert_shows(page, FLU.given(), *FLU)
    bar(page, "Nose", "yes").click()
    assert_shows(page, FLU.given({"Nose": "yes"}), *FLU)
    expect(bar(page, "Flu", "yes").locator(".was")).to_have_attribute("style", "left: 10%;")

    second = page.context.new_page()
    second.goto(page.url)
    assert_shows(second, FLU.given(), "Flu")
    page.reload()
    assert_shows(page, FLU.given({"Nose": "yes"}), "Flu")

    button(page, "Intervene").click()
    bar(page, "Nose", "yes").click()
    assert_shows(page, FLU.do({"Nose": "yes"}).given(), *FLU)
    expect(card(page, "Nose")).to_contain_class("set")
    bar(page, "Nose", "yes").click()
    assert_shows(page, FLU.given(), "Nose")


def test_a_mixed_network(page, opened, clinic):
    opened(clinic)
    for name, typed in [("Pulse", "80,5"), ("Age", "70")]:
        card(page, name).get_by_role("textbox").fill(typed)
        press(page, "Enter")
    post = clinic.given({"Pulse": 80.5, "Age": 70})
    assert_shows(page, post, "Flu", "Age", "Cough")
    temp = post.marginal("Temp")
    expect(card(page, "Temp").locator(".moments")).to_have_text(f"{temp.mean:.2f} ± {temp.sd:.3f}")
    assert card(page, "Temp").locator("path.now").get_attribute("d").count("L") > 50
    card(page, "Pulse").get_by_role("textbox").fill("1,200")
    press(page, "Enter")
    expect(page.locator("#toasts")).to_contain_text("no mark between thousands")
    assert_shows(page, post, "Flu")


def test_impossible_evidence_keeps_the_last_good_state(page, opened):
    opened(asia := sumout.example("asia"))
    for name, state in [("Cancer", "yes"), ("Smoker", "no"), ("Either", "no")]:
        bar(page, name, state).click()
    expect(page.get_by_role("alert")).to_contain_text("Cancer = yes and Either = no cannot hold together")
    expect(page.locator(".card.conflict header")).to_have_text(["Cancer", "Either"])
    assert_shows(page, asia.given({"Cancer": "yes", "Smoker": "no"}), "Either", "Xray")
    button(page, "Drop Cancer = yes instead").click()
    assert_shows(page, asia.given({"Either": "no", "Smoker": "no"}), "Cancer", "Xray")
    expect(page.get_by_role("alert")).to_be_hidden()
