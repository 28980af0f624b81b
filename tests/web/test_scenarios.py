"""Ranges as findings, and the scenarios of an open model, through the API."""

import pytest
from scipy import stats

import sumout
from sumout import Between, Discrete, Likelihood, Network, Scenario
from sumout.web import limits

EVIDENCE = {
    "Flu": {"no": 1.0, "yes": 3.0},
    "Cough": ["mild", "bad"],
    "Rest": "True",
    "Temp": {"between": [38.0, None]},
    "Pulse": 80.0,
}


def test_a_range_on_a_continuous_variable_is_estimated(serve, clinic):
    found = serve(clinic).ask("query", evidence={"Temp": {"between": [37.5, None]}}, densities=True)
    flu, other = 0.1 * stats.norm.sf(37.5, 38.5, 0.7), 0.9 * stats.norm.sf(37.5, 36.8, 0.3)
    error = found["stderr"]["Flu"]["yes"]
    assert found["marginals"]["Flu"]["yes"] == pytest.approx(flu / (flu + other), abs=5 * error + 1e-9)
    assert error < 0.001
    assert found["densities"]["Temp"]["low"] == pytest.approx(37.5, abs=0.1)


def test_a_range_on_bins_is_exact_and_must_end_at_cuts(serve, clinic):
    api = serve(clinic)
    found = api.ask("query", evidence={"Age": {"between": [18, None]}})
    assert found["marginals"]["Age"] == pytest.approx({"child": 0, "adult": 5 / 8, "old": 3 / 8})
    assert found["stderr"] is None
    for between, message in [
        ([40, None], "must end at its cuts"),
        ([65, 18], "lower end first"),
        ([1], "A finding is"),
    ]:
        assert message in api.ask("query", 422, evidence={"Age": {"between": between}})["message"]


@pytest.mark.parametrize("states", [("low", "high"), ("between", "outside")])
def test_a_likelihood_is_no_range_whatever_its_states_are_called(serve, states):
    api = serve(Network([Discrete("Level", dict.fromkeys(states, 0.5))]))
    found = api.ask("query", evidence={"Level": dict(zip(states, (1, 3), strict=True))})
    assert list(found["marginals"]["Level"].values()) == pytest.approx([0.25, 0.75])


def test_a_scenario_comes_back_as_it_was_given_and_is_saved(serve, clinic):
    api = serve(clinic)
    view = api.edit("add_scenario", name=" Ill ", evidence=EVIDENCE, do={"Age": 70})
    assert view["scenarios"] == [{"name": "Ill", "evidence": EVIDENCE, "do": {"Age": 70}}]
    assert view["unsaved"]
    api.ask("save")
    seen = {"Flu": Likelihood({"no": 1, "yes": 3}), "Cough": ("mild", "bad"), "Rest": True, "Temp": Between(38)}
    expected = Scenario(seen | {"Pulse": 80.0}, do={"Age": 70.0})
    assert sumout.load(api.folder / "model.json").scenarios == {"Ill": expected}


def test_scenarios_are_updated_renamed_and_removed_in_place_and_undone(serve):
    api = serve("flu")

    def listed(view):
        return [(each["name"], each["evidence"]) for each in view["scenarios"]]

    for name in "ABC":
        first = api.edit("add_scenario", name=name, evidence={"Nose": "yes"})
    api.edit("update_scenario", scenario="A", evidence={"Flu": "no"})
    api.edit("rename_scenario", scenario="A", name="D")
    assert listed(api.edit("remove_scenario", scenario="B")) == [("D", {"Flu": "no"}), ("C", {"Nose": "yes"})]
    assert [listed(api.ask("undo")) for _ in range(3)][-1] == listed(first)


def test_a_bad_edit_of_scenarios_is_refused_in_plain_words(serve, monkeypatch):
    api = serve(sumout.example("flu").with_scenarios({"A": Scenario(), "B": Scenario()}))
    for op, fields, message in [
        ("add_scenario", {"name": "A"}, "already a scenario named 'A'"),
        ("add_scenario", {"name": " "}, "cannot be empty"),
        ("add_scenario", {"name": "C", "evidence": {"Nose": "blue"}}, "'blue' is not a state"),
        ("rename_scenario", {"scenario": "A", "name": "B"}, "already a scenario named 'B'"),
        ("remove_scenario", {"scenario": "C"}, "'C' is not a scenario"),
    ]:
        assert message in api.edit(op, 422, **fields)["message"]
    monkeypatch.setattr(limits, "SCENARIOS", 2)
    assert "up to 2 scenarios" in api.edit("add_scenario", 413, name="C")["message"]


def test_scenarios_follow_edits_and_each_change_of_meaning_is_told(serve, clinic):
    api = serve(clinic)
    api.edit("add_scenario", name="Ill", evidence=EVIDENCE | {"Age": "adult"})
    assert api.edit("rename_state", node="Flu", state="yes", name="ill")["remarks"] == []
    assert api.edit("rename_node", node="Cough", name="Bark")["remarks"] == []
    assert api.edit("add_state", node="Age", name="middle", cut=40)["remarks"] == []
    view = api.edit("remove_node", node="Rest")
    assert view["remarks"] == ["The finding on 'Rest' no longer fits, and was taken out of the scenario 'Ill'"]
    expected = {"Flu": {"no": 1, "ill": 3}, "Bark": ["mild", "bad"], "Age": ["adult", "middle"]}
    assert view["scenarios"][0]["evidence"] == expected | {name: EVIDENCE[name] for name in ("Temp", "Pulse")}
    assert api.ask("undo")["scenarios"][0]["evidence"]["Rest"] == "True"
