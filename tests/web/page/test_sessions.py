"""What must hold across the parts of the page: from model to model, for the focus, and when requests fail."""

from playwright.sync_api import expect
from workbench import assert_shows, bar, button, card, press, settled

import sumout
from sumout import Discrete, Network

FLU = sumout.example("flu")


def switch_to(page, example):
    button(page, "sumout").click()
    page.get_by_role("button", name=example).click()
    settled(page)


def test_nothing_of_one_model_reaches_the_next(page, home):
    page.goto(home)
    switch_to(page, "The oil wildcatter")
    page.get_by_text("Risk and memory").click()
    page.get_by_label("Risk tolerance, in").fill("50")
    press(page, "Enter")
    button(page, "Intervene").click()
    bar(page, "Oil", "wet").click()
    expect(page.locator("#findings .chip")).to_have_text(["Risk tolerance 50", "do(Oil = wet)"])
    switch_to(page, "The oil wildcatter")
    bar(page, "Oil", "dry").click()
    expect(page.locator("#findings .chip")).to_have_text(["Oil = dry"])
    switch_to(page, "A machine that wears")
    page.locator("#timeline .chart").hover()
    page.go_back()
    expect(page.locator("#timeline .plot")).to_have_count(0)
    switch_to(page, "Flu or allergy?")
    assert_shows(page, FLU.given(), *FLU)


def test_the_focus_outlives_the_control_that_had_it(page, opened):
    opened(FLU)
    card(page, "Nose").locator("header").dblclick()
    button(page, "Remove this node").press("Enter")
    expect(card(page, "Nose")).to_be_hidden()
    (undo := button(page, "Undo (Ctrl Z)")).press("Enter")
    expect(undo).to_be_disabled()
    expect(undo).to_be_focused()
    bar(page, "Flu", "yes").click()
    press(page, "/", *"flu", "Enter", "Delete")
    button(page, "Dismiss").last.press("Enter")
    expect(page.locator("#stage")).to_be_focused()
    page.go_back()
    expect(page.locator("#home")).to_be_focused()


def test_a_request_that_fails_leaves_a_way_on(page, opened):
    opened(FLU)
    page.route("**/information.js", lambda route: route.abort())
    page.route("**/best", lambda route: route.abort(), times=1)
    card(page, "Flu").locator("header").click()
    expect(page.get_by_label("What to check next")).to_contain_text("A part of the page did not load")
    button(best := page.get_by_label("Most probable explanations"), "Ask again").click()
    expect(best).to_contain_text("%")

    page.route("**/api/models", lambda route: route.abort())
    page.reload()
    expect(page.locator("#home")).to_contain_text("The server does not answer")
    page.unroute("**/api/models")
    button(page, "Try again").click()
    button(page, "model.json").click()
    assert_shows(page, FLU.given(), "Flu")


def test_a_learned_model_opens_large_enough_to_read(page, opened):
    table = [[0.9, 0.1], [0.2, 0.8]]
    chain = [Discrete.from_array(f"n{i}", ["off", "on"], table, [f"n{i - 1}"]) for i in range(1, 90)]
    leaves = [Discrete.from_array(name, ["off", "on"], table, ["n20"]) for name in "ab"]
    opened(Network([Discrete("n0", {"off": 0.5, "on": 0.5}), *chain, *leaves], provenance=sumout.Provenance(rows=100)))
    expect(page.locator("#zoom")).to_contain_text("70%")
    expect(card(page, "n20")).to_be_in_viewport(ratio=0.99)


def test_an_arrow_between_right_to_left_names_points_the_right_way(page, opened):
    effect = Discrete.from_array("גשם", ["no", "yes"], [[0.9, 0.1], [0.2, 0.8]], ["ענן"])
    opened(Network([Discrete("ענן", {"no": 0.5, "yes": 0.5}), effect]))
    bar(page, "גשם", "yes").click(modifiers=["Alt"])
    card(page, "גשם").locator("header").click()
    card(page, "ענן").locator("header").click(modifiers=["Shift"])
    expect(names := page.get_by_label("Independence").locator("bdi")).to_have_text(["ענן", "גשם"])
    assert names.first.bounding_box()["x"] < names.last.bounding_box()["x"]
