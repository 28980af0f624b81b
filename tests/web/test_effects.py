"""The effect of one variable on another, against enumeration, and the reasons why it may be unknown."""

import numpy as np
import pandas as pd
import pytest

import sumout
from sumout import Continuous, Discrete, Linear, Network

from oracle import intervened

ASIA = sumout.example("asia")
CONFOUNDED = Network(
    [
        Discrete("U", {"n": 0.5, "y": 0.5}),
        Discrete.from_array("X", ["n", "y"], [[0.8, 0.2], [0.3, 0.7]], ["U"]),
        Discrete.from_array("Y", ["n", "y"], [[[0.9, 0.1], [0.7, 0.3]], [[0.5, 0.5], [0.2, 0.8]]], ["U", "X"]),
    ]
)


def column(found, name, field="marginal"):
    return {setting["value"]: setting[name] and setting[name][field] for setting in found["settings"]}


@pytest.mark.parametrize(
    ("evidence", "do"), [({}, {}), ({"Xray": {"yes": 3, "no": 1}, "Asia": "no"}, {"Tuberculosis": "no"})]
)
def test_setting_and_observing_agree_with_enumeration(serve, evidence, do):
    own = {"bronchitis": "no", "Dyspnoea": "yes"}
    found = serve("asia").ask("effect", cause="Bronchitis", target="Dyspnoea", evidence=evidence | own, do=do)
    for state in ("no", "yes"):
        done, seen = intervened(ASIA, do | {"Bronchitis": state}, evidence), evidence | {"Bronchitis": state}
        assert column(found, "done")[state] == pytest.approx(done.marginal("Dyspnoea"))
        assert column(found, "seen")[state] == pytest.approx(intervened(ASIA, do, seen).marginal("Dyspnoea"))
    assert (found["path"], found["obstacle"], found["held"]) == (["Bronchitis", "Dyspnoea"], None, [])


def test_no_directed_path_no_effect(serve):
    api = serve("asia")
    for case in ({"cause": "Bronchitis"}, {"cause": "Smoker", "do": {"Either": "no"}}):
        found = api.ask("effect", target="Xray", **case)
        assert (found["path"], found["obstacle"], column(found, "done")) == ([], None, {"no": None, "yes": None})
    assert "another" in api.ask("effect", 422, cause="xray", target="Xray")["message"]


def test_a_setting_may_contradict_a_finding_that_it_affects(serve):
    found = serve("asia").ask("effect", cause="Cancer", target="Xray", evidence={"Either": "no"})
    assert (found["held"], column(found, "done")) == (["Either"], {"no": {"no": 0.95, "yes": 0.05}, "yes": None})


def test_a_continuous_cause_is_compared_at_two_values(serve):
    u, x = Continuous("U", Linear(0, sd=1)), Continuous("X", Linear(10, {"U": 1}, sd=1))
    api = serve(Network([u, x, Continuous("Y", Linear(0, {"X": 2, "U": 3}, sd=1))]))
    assert list(column(api.ask("effect", cause="X", target="Y"), "done")) == [9, 11]
    found = api.ask("effect", cause="X", target="Y", values=[10, 14])
    assert column(found, "done")[14] == pytest.approx({"mean": 28, "sd": 10**0.5})
    assert column(found, "seen")[14]["mean"] == pytest.approx(28 + 3 * 4 / 2)
    rough = api.ask("effect", cause="X", target="Y", values=[10, 14], samples=2000)
    assert abs(column(rough, "done")[14]["mean"] - 28) < 4 * column(rough, "done", "stderr")[14]["mean"]


def test_a_decision_has_an_effect_on_a_utility(serve):
    found = serve("wildcatter").ask("effect", cause="Test", target=str(sumout.example("wildcatter").utilities[0].name))
    net = sumout.example("wildcatter")
    assert column(found, "seen") == {"no": None, "yes": None}
    assert column(found, "done") == {s: {"mean": pytest.approx(net.utilities[0].table[(s,)])} for s in ("no", "yes")}


def test_an_arc_without_a_direction_leaves_the_effect_unknown_either_way(serve):
    rows = CONFOUNDED.sample(500, seed=0)[["X", "Y"]].assign(Apart=list("ab") * 250)
    api = serve(net := sumout.learn(rows))
    for cause, target in ("XY", "YX"):
        obstacle = api.ask("effect", cause=cause, target=target)["obstacle"]
        assert (obstacle["kind"], obstacle["path"]) == ("direction", [cause, target])
    assert api.ask("effect", cause="X", target="Apart")["obstacle"] is None
    ((cause, target),) = net.graph.edges
    found = api.ask("effect", cause=cause, target=target, assume_causal=True)
    low, high = column(found, "done", "bounds")["y"]["y"]
    treated = rows[rows[cause] == "y"][target] == "y"
    assert (low + high) / 2 == pytest.approx(treated.mean(), abs=0.01)
    assert high - low == pytest.approx(2 * 1.96 * treated.sem(), rel=0.1)


def test_a_hidden_confounder_is_named_with_its_path(serve):
    api = serve(sumout.fit(CONFOUNDED, CONFOUNDED.sample(200, seed=0)[["X", "Y"]], hidden="U", restarts=1))
    found = api.ask("effect", cause="X", target="Y")
    expected = {"kind": "confounded", "path": ["X", "U", "Y"], "measure": ["U"], "hidden": ["U"], "unseen": {}}
    assert (found["obstacle"], column(found, "done")) == (expected, {"n": None, "y": None})
    assert api.ask("effect", cause="U", target="Y")["obstacle"]["kind"] == "unmeasured"
    assert all(column(api.ask("effect", cause="X", target="Y", assume_causal=True), "done").values())
    assert api.ask("interval", target="Y")["lack"] == "hidden"


def test_a_setting_that_some_kind_of_row_never_has_is_unknown(serve):
    rows = CONFOUNDED.sample(400, seed=0)
    api = serve(sumout.fit(CONFOUNDED, rows[(rows["U"] == "y") | (rows["X"] == "n")]))
    untreated, treated = api.ask("effect", cause="X", target="Y")["settings"]
    assert (untreated["obstacle"], treated["done"]) == (None, None)
    assert (treated["obstacle"]["kind"], treated["obstacle"]["unseen"]) == ("overlap", {"U": "n", "X": "y"})
    for case in ({"evidence": {"U": "y"}}, {"assume_causal": True}):
        assert all(column(api.ask("effect", cause="X", target="Y", **case), "done").values())


def test_a_gap_that_chance_explains_only_widens_the_interval(serve):
    rows = pd.DataFrame(np.repeat([list("nnn"), list("yyy"), list("yny")], [2, 5, 5], axis=0), columns=list("UXY"))
    assert all(column(serve(sumout.fit(CONFOUNDED, rows)).ask("effect", cause="X", target="Y"), "done").values())
