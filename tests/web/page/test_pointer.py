"""Clicks that slip or come twice, in a browser."""

from playwright.sync_api import expect
from workbench import assert_shows, bar, button, card, served, settled

import sumout

ASIA = sumout.example("asia")


def test_a_click_that_slips_is_still_a_finding(page, opened):
    opened(ASIA)
    place = card(page, "Smoker").bounding_box()
    row = bar(page, "Smoker", "no").bounding_box()
    x, y = row["x"] + row["width"] / 2, row["y"] + row["height"] - 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 3, y + 5, steps=3)  # onto the next row
    page.mouse.up()
    assert_shows(page, ASIA.given({"Smoker": "no"}), "Smoker", "Cancer")
    assert card(page, "Smoker").bounding_box() == place


def test_a_double_click_opens_one_example_and_enters_one_finding(page, home):
    page.goto(home)
    page.get_by_text("The chest clinic").dblclick(delay=150)
    settled(page)
    assert len(page.request.get(home.replace("/?", "/api/models?")).json()) == 1
    expect(page.locator("dialog, .card.chosen, .card.seen")).to_have_count(0)
    bar(page, "Xray", "yes").dblclick()
    settled(page)
    assert_shows(page, ASIA.given({"Xray": "yes"}), "Xray")


def twice(page, target, between):
    """A double click whose second half comes only once the first has had its effect."""
    box = target.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        between()
        settled(page)


def test_a_double_click_removes_one_state_or_parent(page, opened):
    opened(sumout.Network([*ASIA.nodes, sumout.Discrete("Size", dict.fromkeys("abcd", 0.25))]))
    card(page, "Size").locator("header").dblclick()
    removal = button(page, "Remove the state a")
    twice(page, removal, expect(removal).to_be_hidden)
    card(page, "Dyspnoea").locator("header").dblclick()
    removal = page.get_by_role("button", name="Remove the parent").first
    removal.scroll_into_view_if_needed()
    twice(page, removal, lambda: expect(page.get_by_role("button", name="Remove the parent")).to_have_count(1))
    page.reload()
    expect(card(page, "Size").locator(".state .clip")).to_have_text(["b", "c", "d"])
    button(page, "Undo (Ctrl Z)").dblclick()  # this one is meant to repeat
    expect(card(page, "Size").locator(".state")).to_have_count(4)
    expect(button(page, "Undo (Ctrl Z)")).to_be_disabled()


def test_a_double_click_does_not_reach_what_appears_beneath(page, opened):
    opened(ASIA)
    bar(page, "Cancer", "yes").click()
    settled(page)
    link = page.locator("#panel .ranked button").first
    name = link.inner_text()
    twice(page, link, lambda: expect(page.locator("#panel h2")).to_have_text(name))
    bar(page, "Either", "no").click()
    dismiss = page.get_by_role("alert").get_by_role("button", name="Dismiss")
    expect(dismiss).to_be_visible()
    places = page.locator(".card").evaluate_all("cards => cards.map(card => card.style.left)")
    twice(page, dismiss, expect(dismiss).to_be_hidden)
    assert page.locator(".card").evaluate_all("cards => cards.map(card => card.style.left)") == places
    expect(page.locator(".card.seen header")).to_have_text(["Cancer"])
    expect(page.locator("#panel h2")).to_have_text(name)
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_a_double_click_saves_once(page, tmp_path):
    sumout.save(ASIA, path := tmp_path / "asia.json")
    with served(path) as link:
        page.goto(link)
        settled(page)
        button(page, "Arrange the nodes afresh").click()
        expect(page.locator("#unsaved")).to_be_visible()
        saves = []
        page.on("request", lambda request: "/save" in request.url and saves.append(request))
        twice(page, button(page, "Save"), expect(page.locator("#unsaved")).to_be_hidden)
        assert len(saves) == 1
