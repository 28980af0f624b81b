"""Answers that are slow, cancelled, refused or sampled, in a browser."""

import pytest
from playwright.sync_api import expect
from workbench import assert_shows, bar, button, card, settled

import sumout
from sumout import Discrete, Network

ASIA = sumout.example("asia")


class Held:
    """Keeps every query from the server until it is released."""

    def __init__(self, page):
        self.page, self.routes, self.holding = page, [], True
        page.route("**/query", lambda route: self.routes.append(route) if self.holding else route.continue_())

    def click(self, name, state):
        with self.page.expect_request("**/query"):
            bar(self.page, name, state).click()

    def release(self):
        expect(button(self.page, "Cancel")).to_be_visible()
        self.holding = False
        self.routes[-1].continue_()


def test_good_findings_behind_a_conflict_are_kept(page, opened):
    opened(ASIA)
    held, aborted = Held(page), []
    page.on("requestfailed", aborted.append)
    for name, state in [("Cancer", "yes"), ("Either", "no"), ("Smoker", "no"), ("Asia", "yes")]:
        held.click(name, state)
    held.release()
    expect(page.get_by_role("alert")).to_contain_text("Cancer = yes and Either = no cannot hold together")
    expect(page.locator("#findings .chip")).to_have_text(["Cancer = yes", "Smoker = no", "Asia = yes"])
    assert len(aborted) == 3
    button(page, "Drop Cancer = yes instead").click()
    assert_shows(page, ASIA.given({"Either": "no", "Smoker": "no", "Asia": "yes"}), "Cancer", "Smoker", "Dyspnoea")


def test_cancel_aborts_the_request_and_returns_to_the_last_state(page, opened):
    opened(ASIA)
    bar(page, "Smoker", "yes").click()
    settled(page)
    expect(button(page, "Cancel")).to_be_hidden()
    held = Held(page)
    held.click("Xray", "yes")
    with page.expect_event("requestfailed"):
        button(page, "Cancel").click()
    settled(page)
    expect(page.get_by_role("alert")).to_be_hidden()

    page.reload()
    button(page, "Cancel").click()
    expect(page.get_by_role("alert")).to_contain_text("not entered: Smoker = yes")
    held.holding = False
    button(page, "Ask again").click()
    assert_shows(page, ASIA.given({"Smoker": "yes"}), "Xray", "Cancer")


def test_sampling_shows_no_noise_as_movement_and_no_certainty(page, opened):
    coins = [Discrete(f"Coin {i}", {"heads": 0.5, "tails": 0.5}) for i in range(6)]
    opened(Network([Discrete("Apart", {"a": 0.5, "b": 0.5}), Discrete("Fault", {"no": 1 - 1e-6, "yes": 1e-6}), *coins]))
    too_large = {"error": "TooLarge", "message": "That is too much"}
    page.route("**/query", lambda route: route.fulfill(status=413, json=too_large), times=1)
    bar(page, "Apart", "a").click()
    button(page, "Estimate by sampling").click()
    expect(page.locator("#findings .chip")).to_have_text(["Estimated from 50,000 samples", "Apart = a"])
    expect(card(page, "Fault").locator(".percent")).to_have_text([">99.9", "<0.1"])
    expect(card(page, "Apart").locator(".percent")).to_have_text(["100", "0"])
    expect(page.locator(".card:not(.seen) .was:visible")).to_have_count(0)
    assert "".join(page.locator(".card:not(.seen) .trend").all_text_contents()) == ""

    Held(page)
    button(page, "Answer exactly").click()
    button(page, "Cancel").click()
    expect(page.locator("#findings .chip")).to_have_text(["Estimated from 50,000 samples", "Apart = a"])


def confounded():
    table = {"no": {"no": 0.8, "yes": 0.2}, "yes": {"no": 0.3, "yes": 0.7}}
    effect = Discrete.from_array("Y", ["no", "yes"], [[[0.9, 0.1], [0.6, 0.4]], [[0.5, 0.5], [0.2, 0.8]]], ["U", "X"])
    nodes = [Discrete("U", {"no": 0.5, "yes": 0.5}), Discrete("X", table, parents=["U"]), effect]
    return Network(nodes, provenance=sumout.Provenance(rows=100, hidden=("U",)))


def undirected():
    return Network(confounded().nodes, provenance=sumout.Provenance(rows=100, undirected=(("X", "Y"),)))


@pytest.mark.parametrize(
    ("make", "heading", "way"),
    [
        (confounded, "The data cannot answer this", "Trust the model as fitted"),
        (undirected, "The direction of an arc is unknown", "Trust the arcs as drawn"),
    ],
)
def test_an_intervention_that_the_data_cannot_settle_offers_to_trust_the_model(page, opened, make, heading, way):
    opened(net := make())
    bar(page, "X", "yes").click(modifiers=["Alt"])
    expect(page.get_by_role("alert")).to_contain_text(heading)
    expect(page.get_by_role("alert")).not_to_contain_text("assume")
    assert_shows(page, net.given(), "Y")
    button(page, way).click()
    expect(bar(page, "Y", "yes").locator(".percent")).to_have_text("60.0")
    page.reload()
    expect(bar(page, "Y", "yes").locator(".percent")).to_have_text("60.0")
