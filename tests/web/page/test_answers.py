"""The answers about a target, in a browser."""

import re

from playwright.sync_api import expect
from workbench import bar, button, card, settled

import sumout
from sumout import Continuous, Discrete, Linear, Network

from oracle import intervened

FLU, ASIA = sumout.example("flu"), sumout.example("asia")


def test_the_side_panel(page, opened):
    opened(FLU)
    card(page, "Flu").locator("header").click()
    card(page, "Allergy").locator("header").click(modifiers=["Shift"])
    expect(page.get_by_label("Independence")).to_contain_text("Flu and Allergy are independent.")
    bar(page, "Nose", "yes").click()
    expect(page.get_by_label("Independence")).to_contain_text("Open path: Flu → Sinus ← Allergy")
    post = FLU.given({"Nose": "yes"})
    expect(page.get_by_label("Why")).to_contain_text(f"+{100 * (post.marginal('Flu')['yes'] - 0.1):.1f} pts")
    expect(page.get_by_label("What to check next")).to_contain_text(
        f"{post.value_of_information('Flu').bits.max():.3f}"
    )
    best = post.most_probable(over=["Flu", "Allergy", "Sinus"])[0]
    expect(page.get_by_label("Most probable explanations")).to_contain_text(f"{100 * best.probability:.1f}%")
    page.get_by_label("Most sensitive parameters").get_by_role("button").first.click()
    expect(page.get_by_role("dialog", name="Flu")).to_be_visible()


def choose(page, target, other=None):
    card(page, target).locator("header").click()
    if other:
        card(page, other).locator("header").click(modifiers=["Shift"])


def section(page, title):
    return page.locator("#panel").get_by_role("region", name=title, exact=True)


def enter(page, name, number):
    card(page, name).get_by_role("textbox").fill(str(number))
    page.keyboard.press("Enter")


def test_an_intervention_is_named_with_its_share_and_its_cut_arc(page, opened):
    opened(ASIA.replace(ASIA["Smoker"].with_notes(title="Smokes")))
    bar(page, "Bronchitis", "yes").click(modifiers=["Alt"])
    choose(page, "Dyspnoea")
    prior, now = (100 * intervened(ASIA, do).marginal("Dyspnoea")["yes"] for do in ({}, {"Bronchitis": "yes"}))
    why = section(page, "Why")
    expect(why.locator(".number")).to_have_text([f"{prior:.1f}%", f"+{now - prior:.1f} pts", f"{now:.1f}%"])
    expect(why).to_contain_text("do(Bronchitis = yes)")
    expect(section(page, "Most sensitive parameters")).to_contain_text("| Smokes=yes)")
    choose(page, "Bronchitis", "Smoker")
    expect(section(page, "Independence")).to_contain_text("are independent after do(Bronchitis = yes)")
    expect(section(page, "Independence")).to_contain_text("cuts the arc Smokes → Bronchitis")
    expect(page.locator("#panel")).not_to_contain_text("Smoker")


def test_an_effect_beside_observation_and_its_reverse(page, opened):
    opened(ASIA)
    choose(page, "Dyspnoea", "Bronchitis")
    cases = [case for state in ("no", "yes") for case in (({"Bronchitis": state}, {}), ({}, {"Bronchitis": state}))]
    expected = [100 * intervened(ASIA, *case).marginal("Dyspnoea")["yes"] for case in cases]
    effect = section(page, "Effect")
    expect(effect.get_by_role("cell")).to_have_text([f"{p:.1f}%" for p in expected])
    expect(effect).to_contain_text(f"raises Dyspnoea = yes by {expected[2] - expected[0]:.1f} pts")
    button(page, "Swap").click()
    expect(effect).to_contain_text("Dyspnoea has no effect on Bronchitis, since no directed path")


def test_an_effect_that_cannot_be_known_until_the_model_is_trusted(page, opened):
    rain = sumout.example("rain")
    wet = Discrete.from_array("Late", ["no", "yes"], [[[0.9, 0.1]] * 2, [[0.6, 0.4], [0.3, 0.7]]], ["Rain", "Traffic"])
    opened(Network([*rain.nodes, wet], provenance=sumout.Provenance(hidden=("Rain",))))
    choose(page, "Late", "Traffic")
    effect = section(page, "Effect")
    expect(effect).to_contain_text("Confounding path: Traffic ← Rain → Late")
    expect(effect).to_contain_text("Measuring Rain")
    expect(card(page, "Rain")).to_contain_class("on-path")
    effect.get_by_role("button", name="Trust the model as fitted").click()
    expect(effect).to_contain_text("raises Late = yes by 9.0 pts")


def test_moved_most_is_ordered_by_size_and_counts_a_change_of_spread(page, opened):
    """Every shift here is far past the point at which the two distributions cease to overlap."""
    children = [Continuous(name, Linear(0, {"x": 1}, sd=sd)) for name, sd in (("a", 2), ("b", 0.1), ("c", 1))]
    opened(Network([Continuous("x", Linear(0, sd=1)), *children]))
    moved = section(page, "Moved most by the findings")
    enter(page, "x", 40)
    expect(moved.locator(".number")).to_have_text(["39.8 sd", "28.3 sd", "17.9 sd"])
    enter(page, "x", 0)
    expect(moved.locator(".number")).to_have_text(["0.9 sd", "0.293 sd", "0.106 sd"])
    expect(moved.get_by_role("button")).to_have_text(["b", "c", "a"])
    choose(page, "c", "x")
    expect(section(page, "Effect")).to_contain_text("a mean slope of 1 per unit")
    page.get_by_label("with the value").fill("5")
    page.keyboard.press("Enter")
    expect(section(page, "Effect")).to_contain_text("Setting x to 5 rather than −0.7 raises the mean of c by 5.7")
    expect(section(page, "Most sensitive parameters")).to_have_count(0)


def test_under_sampling_noise_is_not_movement(page, opened):
    opened(Network([Discrete("Apart", {"no": 0.5, "yes": 0.5}), *ASIA.nodes]))
    page.evaluate("""async () => {
        const [{ state }, { restart }] = await Promise.all(
            ["base/store", "findings/findings"].map((name) => import(`./static/js/${name}.js`)));
        state.samples = 2000;
        await restart(new Map());
    }""")
    bar(page, "Apart", "yes").click()
    expect(section(page, "Moved most by the findings")).to_contain_text("no other variable by more than the error")
    bar(page, "Smoker", "yes").click()
    choose(page, "Bronchitis")
    expect(section(page, "Why").locator(".ranked > .number")).to_have_text([re.compile(r"\+1\d\.\d pts"), "no effect"])
    expect(section(page, "Why")).to_contain_text("give or take")
    settled(page)
    expect(section(page, "What to check next")).to_have_count(0)


def test_a_learned_model_shows_its_intervals_and_accuracy_until_it_is_edited(page, opened):
    rows = FLU.sample(200, seed=0)
    opened(net := sumout.with_held_out(sumout.fit(FLU, rows), rows, FLU))
    accuracy, found = section(page, "Held-out accuracy"), net.provenance.held_out["Sinus"]
    accuracy.get_by_role("button", name="Sinus").click()
    expect(accuracy.get_by_role("row").nth(1)).to_contain_text(f"{100 * found.accuracy:.1f}%")
    expect(accuracy.get_by_role("row").nth(1)).to_contain_text(f"{100 * found.baseline_accuracy:.1f}%")
    bar(page, "Nose", "yes").click()
    bounds = net.given({"Nose": "yes"}).interval("Sinus").values()
    expect(page.locator("#panel .interval")).to_have_text([f"{100 * a:.1f} to {100 * b:.1f}%" for a, b in bounds])
    card(page, "Headache").locator("header").click()
    page.keyboard.press("Delete")
    expect(accuracy).to_contain_text("has been edited since it was learned")
    choose(page, "Sinus")
    expect(page.locator("#panel .intervals")).to_contain_text("has been edited since it was learned")


def test_a_learned_effect_says_when_the_rows_leave_its_direction_open(page, opened):
    rows = {"Pill": ["no"] * 20 + ["yes"] * 20, "Cured": ["no"] * 11 + ["yes"] * 20 + ["no"] * 9}
    opened(sumout.fit(sumout.Graph([("Pill", "Cured")]), rows))
    card(page, "Cured").locator("header").click()
    card(page, "Pill").locator("header").click(modifiers=["Shift"])
    verdict = page.get_by_label("Effect", exact=True).locator(".verdict")
    expect(verdict).to_contain_text("Setting Pill to yes rather than no raises Cured = yes")
    expect(verdict).to_contain_text("so the rows leave its direction open")
