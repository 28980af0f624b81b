import json
import pickle

import pytest

import sumout
from sumout import Between, Continuous, Discrete, Likelihood, Linear, Network, Scenario

AGE = Discrete("Age", {"child": 0.2, "adult": 0.6, "old": 0.2}, cuts=[18, 65])
SKY = Discrete("Sky", {"clear": 0.5, "cloudy": 0.3, "rain": 0.2})
HEAT = Continuous("Heat", Linear(20, sd=5))
DIE = Discrete(7, {1: 0.5, 2: 0.25, 3: 0.25})
FLAG = Discrete("Flag", {False: 0.5, True: 0.5})
EVERY_KIND = {
    "none": Scenario(),
    "states": Scenario({"Sky": "rain", 7: 2, "Flag": False}),
    "numbers": Scenario({"Age": 40, "Heat": 0}),
    "sets": Scenario({"Sky": {"rain", "clear"}, 7: [1, 3]}),
    "soft": Scenario({"Flag": Likelihood({True: 3, False: 1}), 7: Likelihood({1: 0, 2: 1, 3: 2})}),
    "ranges": Scenario({"Age": Between(18, None), "Heat": Between(None, 21.5), 7: Between(2, 3)}),
    "set": Scenario({"Sky": "rain"}, do={"Heat": 3, "Age": "old"}),
}
NET = Network([AGE, SKY, HEAT, DIE, FLAG], title="All", scenarios=EVERY_KIND)


def inherited(old, finding, new, do=False, **renames):
    scenario = Scenario(do={old.name: finding}) if do else Scenario({old.name: finding})
    with sumout.collect_notices() as notices:
        net = Network([new]).with_scenarios_of(Network([old], scenarios={"A": scenario}), **renames)
    assert net == Network(net.nodes, **net.notes)
    found = net.scenarios["A"]
    return (found.do if do else found.evidence).get(new.name), notices


def test_a_scenario_is_answered_as_its_interventions_and_then_its_evidence():
    net = sumout.example("asia").with_scenarios({"Ban": Scenario({"Xray": "yes"}, do={"Smoker": "no"})})
    either = 1 - 0.99 * (1 - 0.0104)
    assert net.under("ban").marginal("Cancer")["yes"] == pytest.approx(0.0098 / (0.98 * either + 0.05 * (1 - either)))
    with pytest.raises(sumout.EvidenceError, match="Did you mean 'Ban'"):
        net.under("Bann")
    with pytest.raises(sumout.EvidenceError, match="has no scenarios"):
        sumout.example("asia").under("Ban")


@pytest.mark.parametrize(
    ("scenarios", "message"),
    [
        ({"A": Scenario({"Skye": "rain"})}, "In the scenario 'A': 'Skye' is not a variable"),
        ({"A": Scenario({"Sky": "snow"})}, "'snow' is not a state"),
        ({"A": Scenario({"Sky": "rain"}, do={"sky": "rain"})}, "both observed and set"),
        ({"A": Scenario(do={"Sky": ["rain", "clear"]})}, "single state"),
        ({"A": {"Sky": "rain"}}, "must be a Scenario"),
        ({" ": Scenario()}, "must be some text"),
        ([Scenario()], "a mapping from name"),
    ],
)
def test_a_scenario_that_does_not_fit_is_refused(scenarios, message):
    with pytest.raises(sumout.ModelError, match=message):
        Network([SKY], scenarios=scenarios)


def test_scenarios_cannot_be_changed():
    states = ["rain"]
    scenario = Scenario({"Sky": states})
    states.append("clear")
    assert scenario.evidence == {"Sky": ("rain",)}
    for mapping in (NET.scenarios, scenario.evidence, scenario.do):
        with pytest.raises(TypeError):
            mapping["x"] = None


def test_copies_keep_the_scenarios_and_equality_counts_them():
    assert NET == pickle.loads(pickle.dumps(NET)) == Network(NET.nodes, **NET.notes) == NET.replace(SKY)
    assert NET.do({"Sky": "rain", "Age": 3, "Heat": 1}).scenarios == NET.scenarios
    assert len({NET, NET.replace(SKY), NET.with_scenarios({})}) == 2


def test_json_keeps_every_kind_of_finding_and_has_no_field_for_none(tmp_path):
    sumout.save(NET, tmp_path / "a.json")
    assert repr(sumout.load(tmp_path / "a.json").scenarios) == repr(NET.scenarios)
    sumout.save(NET.with_scenarios({}), tmp_path / "b.json")
    assert "scenarios" not in (tmp_path / "b.json").read_text()


@pytest.mark.parametrize(
    ("scenarios", "message"),
    [
        ([{"name": "A"}, {"name": "A"}], "More than one scenario"),
        ([{"name": "A", "evidence": [{"variable": "Sky"}]}], "exactly one of"),
        ([{"name": "A", "evidence": [{"variable": "Sky", "state": "snow"}]}], "'snow' is not a state"),
        ([{"name": "A", "evidence": [{"variable": "Sky", "state": "rain"}] * 2}], "twice"),
        ([{"name": "A", "evidence": [{"variable": "Heat", "between": [2, 1]}]}], "lower end"),
    ],
)
def test_a_file_with_a_bad_scenario_is_refused_with_its_line(tmp_path, scenarios, message):
    sumout.save(NET, path := tmp_path / "a.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"scenarios": scenarios}, indent=1))
    with pytest.raises(sumout.FormatError, match=message) as caught:
        sumout.load(path)
    assert caught.value.line > 20


SPLIT = Discrete("Age", {"child": 0.2, "adult": 0.3, "middle": 0.3, "old": 0.2}, cuts=[18, 40, 65])
MERGED = Discrete("Age", {"child": 0.2, "adult": 0.8}, cuts=[18])
DRY = Discrete("Sky", {"clear": 0.5, "cloudy": 0.5})
SOFT = Likelihood({"clear": 1, "cloudy": 2, "rain": 6})


@pytest.mark.parametrize(
    ("old", "finding", "new", "expected", "told"),
    [
        (AGE, "adult", SPLIT, ("adult", "middle"), None),
        (AGE, 50, SPLIT, 50, None),
        (AGE, 50, Continuous("Age", Linear(0, sd=1)), 50, None),
        (AGE, Between(18, None), MERGED, Between(18, None), None),
        (AGE, Between(65, None), MERGED, "adult", "so has the finding"),
        (AGE, "adult", MERGED, "adult", "so has the finding"),
        (AGE, "child", MERGED, "child", None),
        (SKY, "clear", DRY, "clear", None),
        (SKY, "rain", DRY, None, "taken out of the scenario 'A'"),
        (SKY, ["rain", "clear"], DRY, ("clear",), "so has the finding"),
        (SKY, SOFT, DRY, Likelihood({"clear": 1, "cloudy": 2}), "so has the finding"),
        (DRY, Likelihood({"clear": 1, "cloudy": 3}), SKY, Likelihood({"clear": 1, "cloudy": 3, "rain": 2}), "so has"),
        (SKY, "rain", Continuous("Sky", Linear(0, sd=1)), None, "taken out"),
        (SKY, "rain", Discrete("SKY", {"rain": 1}), None, "taken out"),
    ],
)
def test_a_finding_keeps_its_meaning_through_an_edit_or_a_notice_says_so(old, finding, new, expected, told):
    found, notices = inherited(old, finding, new)
    assert found == expected
    assert [told in text for text in notices] == ([True] if told else [])


def test_findings_follow_renames_even_when_states_swap_names():
    renames = {"names": {"Sky": "Air"}, "states": {"Sky": {"clear": "rain", "rain": "clear"}}}
    air = Discrete("Air", {"rain": 0.5, "cloudy": 0.3, "clear": 0.2})
    assert inherited(SKY, "rain", air, **renames) == ("clear", [])
    assert inherited(SKY, SOFT, air, **renames) == (Likelihood({"rain": 1, "cloudy": 2, "clear": 6}), [])


def test_an_intervention_on_a_bin_that_is_split_is_taken_out():
    found, notices = inherited(AGE, "adult", SPLIT, do=True)
    assert found is None
    assert "taken out" in notices[0]


def test_fit_and_update_keep_the_scenarios():
    net = sumout.example("flu").with_scenarios({"Runny": Scenario({"Nose": "yes"})})
    fitted = sumout.fit(net, rows := net.sample(200, seed=0))
    assert fitted.scenarios == sumout.update(fitted, rows).scenarios == net.scenarios
