"""Making and editing each kind of node, in a browser."""

import pytest
from playwright.sync_api import expect
from workbench import add_node, add_parent, assert_shows, bar, button, card, fill_grid, pick, press, submit

import sumout
from sumout import Binned, Continuous, Decision, Discrete, Formula, Gate, Linear, Logistic, Network, Utility

TEMP = Continuous("Temp", Linear(5, sd=6), title="Air temperature")
PUMPS = [Discrete(name, {"working": 0.9, "failed": 0.1}) for name in "ABC"]


def test_a_decision_and_utilities_of_each_form(page, opened, downloaded):
    opened(Network([oil := Discrete("Oil", {"dry": 0.5, "wet": 0.5})]))
    add_node(page, "Drill", "Decision", Options="no, yes")
    submit(page, "Add")
    add_node(page, "Profit", "Utility: a table")
    submit(page, "Add")
    add_parent(page, "Drill")
    add_parent(page, "Oil")
    fill_grid(page, "Edit the utility", {"utility, yes, dry": "-70", "utility, yes, wet": "200"})
    add_node(page, "Harm", "Utility: a formula", Formula='5 if Drill == "yes" else 0')
    submit(page, "Add")
    add_node(page, "Total", "Utility: a weighted sum")
    submit(page, "Add")
    fill_grid(page, "Edit the utility", {"weight, Harm": "-3"})
    expected = [
        Decision("Drill", ["no", "yes"]),
        Utility.from_array("Profit", [[0, 0], [-70, 200]], ["Drill", "Oil"]),
        Utility("Harm", formula='5 if Drill == "yes" else 0'),
        Utility("Total", weights={"Profit": 1, "Harm": -3}),
    ]
    assert downloaded() == Network([oil, *expected])


def test_a_gate_is_built_and_turned_into_a_cpt(page, opened):
    opened(Network(PUMPS))
    add_node(page, "Flood", "Gate")
    pick(page, "Add an input", "A")
    pick(page, "Add an input", "B")
    press(page, "Enter")
    page.get_by_label("It is “yes” when").select_option(label="all inputs are active (AND)")
    submit(page, "Apply")
    add_parent(page, "C")
    expect(page.locator("#toasts")).to_contain_text("C is active when it is “failed”")
    button(page, "Edit the gate").click()
    page.get_by_label("It is “yes” when").select_option(label="at least 2 of 3 inputs are active")
    third = page.get_by_role("dialog").get_by_role("group", name="C")
    third.get_by_label("failed").uncheck()
    button(page, "Apply").click()
    expect(page.get_by_role("dialog")).to_contain_text("Tick a state in which C is active")
    third.get_by_label("working").check()
    submit(page, "Apply")
    gate = Gate("Flood", ["no", "yes"], {"A": "failed", "B": "failed", "C": "working"}, 2)
    assert_shows(page, Network([*PUMPS, gate]).given(), "Flood")
    button(page, "Change its kind").click()
    submit(page, "Change")
    button(page, "Edit the CPT").click()
    expect(page.get_by_label("yes, failed, working, working")).to_have_value("1")


def test_a_noisy_or_whose_absent_state_comes_last(page, opened):
    opened(Network(PUMPS[:2]))
    add_node(page, "Alarm", "Noisy-MAX", States="present, absent")
    submit(page, "Add")
    add_parent(page, "A")
    add_parent(page, "B")
    button(page, "Edit the parameters").click()
    page.get_by_label("When no cause acts").select_option(label="absent")
    for row, text in {"(leak)": "10%", "A, failed": "0.9", "B, failed": "1/2"}.items():
        page.get_by_label(f"present, {row}").fill(text)
    button(page, "Fill in the rest").click()
    submit(page, "Apply")
    expect(bar(page, "Alarm", "absent")).to_contain_text(f"{100 * 0.9 * (1 - 0.1 * 0.9) * (1 - 0.1 * 0.5):.1f}")


def test_an_arc_from_a_number_leads_to_bins_or_a_logistic_node(page, opened, downloaded):
    opened(Network([TEMP, Discrete("Road", {"icy": 0.2, "dry": 0.8}), Discrete("Coat", {"no": 0.5, "yes": 0.5})]))
    card(page, "Temp").locator("header").dblclick()
    pick(page, "Add a child", "Road")
    page.get_by_label("Cuts of Air temperature").fill("0, 4")
    expect(page.get_by_role("dialog")).to_contain_text("3 bins: below 0; 0 to 4; 4 and above")
    submit(page, "Add the arc")
    pick(page, "Add a child", "Coat")
    page.get_by_label("As a logistic node").check()
    submit(page, "Add the arc")
    button(page, "Coat").click()
    fill_grid(page, "Edit the weights", {"log odds of yes, Air temperature, per unit": "-0.3"})
    card(page, "Road").locator("header").click()
    fill_grid(page, "Edit the CPT", {"icy, < 0": "0.6", "dry, < 0": "0.4"})
    button(page, "Edit the bins of Air temperature").click()
    page.get_by_label("Cuts").fill("-1 4")
    submit(page, "Apply")
    road = Discrete.from_array("Road", ["icy", "dry"], [[0.6, 0.4], [0.2, 0.8], [0.2, 0.8]], ["Temp"])
    coat = Logistic("Coat", ["no", "yes"], 0, {"Temp": -0.3})
    assert downloaded().nodes == Network([TEMP, Binned(road, {"Temp": [-1, 4]}), coat]).nodes


def test_the_other_kinds_are_added(page, opened, downloaded):
    opened(Network([TEMP]))
    for name, kind, texts in [
        ("Cough", "Noisy-MAX", {"States": "none, mild, bad"}),
        ("Coat", "Logistic", {}),
        ("Road", "Binned", {"Cuts": "0"}),
        ("Frost", "Formula", {"Formula": "Temp < 0"}),
    ]:
        add_node(page, name, kind, **texts)
        submit(page, "Add")
    net = downloaded()
    assert [node.kind for node in net.nodes[1:]] == ["noisy_max", "logistic", "binned", "formula"]
    assert (net["Cough"].states, net["Road"].by) == (("none", "mild", "bad"), {"Temp": (0,)})


def test_a_new_formula_outlives_a_stray_escape(page, opened):
    opened(Network([TEMP]))
    form = add_node(page, "Frost", "Formula", Formula="If(Temp < 0, 1, 0)")
    expect(form.get_by_role("status")).to_contain_text("There is no function 'If'; a choice is written like")
    for key in "12":
        press(page, key, "Escape")
        expect(form).to_contain_text("Cancel once more")
    press(page, "Escape")
    expect(form).to_be_hidden()


def test_bins_of_its_own(page, opened):
    opened(Network(PUMPS[:1]))
    add_node(page, "Age", "Discrete, in bins", Cuts="18 65")
    submit(page, "Add")
    button(page, "Edit the bins").click()
    page.get_by_label("Cuts").fill("18 40 65")
    page.get_by_label("Least value").fill("0")
    submit(page, "Apply")
    expect(card(page, "Age").locator(".state .clip")).to_have_text(["0 to 18", "18 to 40", "40 to 65", ">= 65"])
    expect(bar(page, "Age", "18 to 40")).to_contain_text("16.7")


def test_a_formula_shows_its_fault_in_place_and_its_parents_follow(page, opened, downloaded):
    opened(Network([TEMP, PUMPS[0], Formula("Ice", "Bernoulli(0.5) == 1")]))
    card(page, "Ice").locator("header").dblclick()
    button(page, "Edit the formula").click()
    form, box = page.get_by_role("dialog"), page.get_by_label("Formula", exact=True)
    box.fill('A == "failed" and Tmep < 0')
    press(page, "Enter")
    expect(form.locator("mark")).to_have_text("Tmep")
    expect(form).to_contain_text("Did you mean 'Temp'?")
    pick(page, "Insert a node's name", "air")
    expect(box).to_have_value('A == "failed" and Temp < 0')
    expect(form).to_contain_text("Its parents: A, Air temperature.")
    form.get_by_text("What a formula may hold").click()
    expect(form).to_contain_text("Weibull(shape=, scale=)")
    submit(page, "Apply")
    button(page, "Remove the parent A").click()
    expect(form).to_contain_text("Take it out of that formula first")
    box.fill("Temp < 0")
    submit(page, "Apply")
    assert downloaded()["Ice"].parents == ("Temp",)
    expect(bar(page, "Ice", "True")).to_contain_text("20.2")


@pytest.fixture
def downloaded(page, home, tmp_path):
    """The open model, without the places of its cards."""

    def downloaded():
        reply = page.request.get(home.replace("/?", f"/api/models/{page.url.split('#')[1]}/download?"))
        (path := tmp_path / "downloaded.json").write_bytes(reply.body())
        return Network(node.with_notes(position=None) for node in sumout.load(path).all_nodes)

    return downloaded
