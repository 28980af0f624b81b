"""The stage and the keyboard, in a browser."""

from playwright.sync_api import expect
from workbench import assert_shows, button, card, press, settled

import sumout
from sumout import Discrete, Network

FLU = sumout.example("flu")


def test_the_keyboard_alone(page, opened, tmp_path):
    opened(FLU)
    press(page, "/", "n", "o", "s", "Enter", "2", "ArrowUp", "i", "1")
    assert_shows(page, FLU.do({"Sinus": "no"}).given({"Nose": "yes"}), *FLU)
    press(page, "Shift+Enter")
    expect(page.get_by_label("Independence")).to_contain_text("Nose and Sinus are not independent")
    press(page, "c", "n")
    expect(page.get_by_role("dialog").get_by_label("Name", exact=True)).to_be_focused()
    press(page, "A", "Enter")
    expect(page.get_by_role("dialog")).to_be_hidden()
    press(page, "e", "Tab", "T", "Tab")
    page.keyboard.type("typed while the title is sent", delay=10)
    press(page, *["Tab"] * 5, "z", "Enter")
    expect(card(page, "A").locator(".state")).to_have_count(3)
    press(page, "Tab", "Tab", "f", "l", "Enter")
    expect(button(page, "Remove the parent Flu")).to_be_visible()
    press(page, "Escape", "Shift+ArrowLeft", "Delete")
    expect(card(page, "A")).to_be_hidden()
    press(page, "Control+z")
    expect(card(page, "A")).to_be_visible()
    button(page, "Download").press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("keeps everything")
    with page.expect_download() as download:
        press(page, "Tab", "Tab", "Enter")
    node = sumout.load(download.value.path())["A"]
    assert (node.title, node.description) == ("T", "typed while the title is sent")
    assert (node.states, node.parents) == (("no", "yes", "z"), ("Flu",))


def test_a_large_network_has_cards_only_where_one_looks(page, opened):
    table = [[0.9, 0.1], [0.2, 0.8]]
    tree = [Discrete.from_array(f"n{i}", ["off", "on"], table, [f"n{i // 2}"]) for i in range(1, 1100)]
    opened(net := Network([Discrete("n0", {"off": 0.5, "on": 0.5}), *tree]))
    expect(page.locator(".card")).to_have_count(0)
    press(page, "/", *"n900", "Enter", "2", "/", *"n450", "Enter")
    assert_shows(page, net.given({"n900": "on"}), "n450")
    assert page.locator(".card").count() < 100


def test_an_arrow_key_shows_the_cursor_in_a_model_opened_by_pointer(page, home):
    page.goto(home)
    page.get_by_text("Flu or allergy?").click()
    settled(page)
    press(page, "ArrowDown")
    ring = "card => getComputedStyle(card, '::before').borderTopStyle"
    assert page.locator(".card.cursor").evaluate(ring) == "dashed"


def test_a_slow_question_in_the_panel_can_be_cancelled(page, opened):
    opened(FLU)
    page.route("**/next", lambda route: None)  # never answered
    card(page, "Flu").locator("header").click()
    section = page.get_by_label("What to check next")
    with page.expect_event("requestfailed"):
        section.get_by_role("button", name="Cancel").click()
    expect(page.get_by_label("Most probable explanations")).to_contain_text("%")
    page.unroute("**/next")
    section.get_by_role("button", name="Ask again").click()
    expect(section).to_contain_text("bit")


def test_a_phone_has_every_control_within_its_width(page, opened):
    page.set_viewport_size({"width": 390, "height": 800})
    opened(FLU)
    card(page, "Flu").locator("header").click()
    settled(page)
    edges = "controls => controls.map(control => control.getBoundingClientRect()).flatMap(box => [box.left, box.right])"
    found = page.locator(":is(#toolbar, #findings, #zoom, #panel) :is(button, input):visible").evaluate_all(edges)
    assert min(found) >= 0
    assert max(found) <= 390
    assert page.locator("#stage").bounding_box()["height"] > 280
