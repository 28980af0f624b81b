"""Entering findings, in a browser."""

from playwright.sync_api import expect
from workbench import assert_shows, bar, button, card, press, settled

import sumout
from sumout import Discrete, Network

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


def edit(page, **body):
    page.evaluate("async (body) => (await import('./static/js/files/models.js')).edit(body)", body)


def test_findings_follow_edits_and_their_undo_and_redo(page, opened, clinic):
    opened(clinic)
    chips = page.locator("#findings .chip")
    bar(page, "Rest", "True").click()
    bar(page, "Cough", "none").click(modifiers=["Shift"])
    expect(chips).to_have_text(first := ["Rest = True", "Cough ≠ none"])
    card(page, "Rest").locator("header").click()
    page.locator("#stage").press("Delete")
    expect(chips).to_have_text(["Cough ≠ none"])
    expect(page.locator("#toasts")).to_contain_text("Cleared Rest = True")
    edit(page, op="rename_state", node="Cough", state="bad", name="awful")
    edit(page, op="rename_node", node="Cough", name="Bark")
    expect(chips).to_have_text(["Bark ≠ none"])
    page.reload()
    settled(page)
    press(page, *["Control+z"] * 3)
    expect(chips).to_have_text(first)
    assert_shows(page, clinic.given({"Rest": True, "Cough": {"mild", "bad"}}), "Age", "Cough")
    press(page, *["Control+Shift+z"] * 3)
    expect(chips).to_have_text(["Bark ≠ none"])
    press(page, *["Control+z"] * 3)
    expect(chips).to_have_text(first)


def test_a_finding_on_a_bin_that_changes_is_not_kept_in_silence(page, opened, clinic):
    opened(clinic)
    bar(page, "Age", "adult").click()
    settled(page)
    edit(page, op="add_state", node="Age", name="middle", cut=40)
    expect(page.locator("#toasts")).to_contain_text("Cleared Age = adult")
    press(page, "Control+z")
    expect(page.locator("#findings .chip")).to_have_text(["Age = adult"])


def test_fifteen_findings_are_all_readable_with_their_titles(page, opened):
    signs = [Discrete(f"s{i}", {"absent": 0.5, "present": 0.5}, title=f"Clinical sign {i}") for i in range(15)]
    opened(Network(signs))
    for sign in signs:
        page.locator(f"[data-name={sign.name}] .state").last.dispatch_event("click")
    chips = page.locator("#findings .chip")
    expect(chips).to_have_text([f"{sign.title} = present" for sign in signs])
    for width in (1024, 390):
        page.set_viewport_size({"width": width, "height": 800})
        for chip in chips.all():
            expect(chip).to_be_in_viewport(ratio=0.99)
        assert chips.locator("button").evaluate_all("all => all.every((one) => one.scrollWidth <= one.clientWidth)")


def test_any_of_many_states_can_be_picked_and_is_then_in_sight(page, opened):
    opened(Network([Discrete("Site", {f"site {i}": 1 / 63 for i in range(63)})]))
    card(page, "Site").get_by_text("40 more…").click()
    page.get_by_label("Find a state").fill("57")
    press(page, "Enter")
    for _ in range(2):
        expect(bar(page, "Site", "site 57").locator(".percent")).to_have_text("100")
        expect(card(page, "Site").locator(".state")).to_have_count(23)
        expect(page.locator("#panel .state[aria-pressed=true]")).to_be_in_viewport(ratio=0.99)
        press(page, "Escape", "Escape")
        card(page, "Site").locator("header").click()


def test_a_finding_is_kept_though_another_tab_has_removed_an_observed_node(page, opened):
    opened(sumout.example("asia"))
    bar(page, "Xray", "yes").click()
    settled(page)
    second = page.context.new_page()
    second.goto(page.url)
    card(second, "Xray").locator("header").click()
    press(second, "Delete")
    expect(card(second, "Xray")).to_be_hidden()
    bar(page, "Smoker", "yes").click()
    expect(page.locator("#findings .chip")).to_have_text(["Smoker = yes"])
    expect(page.get_by_text("Cleared Xray = yes")).to_be_visible()
