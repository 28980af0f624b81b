"""What the edits do to gates, logistic and binned nodes, formulas, decisions and utilities."""

import math
from statistics import NormalDist

import numpy as np
import pytest

import sumout
from sumout import Binned, Continuous, Discrete, Formula, Gate, Linear, Logistic, LogScale, Network, NoisyMax, Utility

TEMP = Continuous("Temp", Linear(5, sd=6), title="Air temperature")
ROAD = Binned(Discrete.from_array("Road", ["icy", "dry"], [[0.6, 0.4], [0.1, 0.9]], ["Temp"]), {"Temp": [0]})
A, B, C = (Discrete(name, {"failed": 0.1, "worn": 0.2, "working": 0.7}) for name in "ABC")
OIL = sumout.example("wildcatter")


def definition(api, node):
    return api.get("/api/models/main/definition", params={"node": node}).json()


def test_bins_of_a_parent_are_averaged_by_its_prior(serve):
    api, below = serve(Network([TEMP, ROAD])), NormalDist(5, 6).cdf
    api.edit("set_cuts", node="Road", parent="Temp", cuts=[-3, 4])
    frozen = (below(0) - below(-3)) / (below(4) - below(-3))
    assert api.downloaded()["Road"].array[:, 0] == pytest.approx([0.6, 0.1 + 0.5 * frozen, 0.1])
    api.edit("remove_arc", parent="Temp", child="Road")
    assert api.downloaded()["Road"].table["icy"] == pytest.approx(0.1 + 0.5 * below(0))
    [remedy] = api.edit("add_arc", 422, parent="Temp", child="Road")["remedies"]
    api.edit("add_arc", parent="Temp", child="Road", **{remedy["option"]: remedy["choices"][0]})
    assert definition(api, "Road")["by"] == {"Temp": [5]}


def test_a_prior_without_a_closed_form_is_sampled(serve):
    treated = Logistic("Treated", ["no", "yes"], -10, {"Age": 0.2, "A": {"failed": 3}})
    api = serve(Network([Formula("Age", "Uniform(20, 80)"), A, treated]))
    api.edit("remove_node", node="A")
    api.edit("remove_node", node="Age")
    assert api.downloaded()["Treated"].intercept == pytest.approx(-10 + 0.3 + 0.2 * 50, abs=0.1)


def test_bins_named_after_their_ranges_follow_the_cuts(serve):
    age = Discrete("Age", {"child": 0.2, "18 to 65": 0.5, ">= 65": 0.3}, cuts=[18, 65])
    api = serve(Network([age, Formula("Works", 'Age == "18 to 65"')]))
    api.edit("set_cuts", node="Age", cuts=[18, 67])
    assert api.downloaded()["Works"].formula == 'Age == "18 to 67"'
    assert "Change the formula of 'Works' first" in api.edit("set_cuts", 422, node="Age", cuts=[18, 40, 67])["message"]
    api.edit("set_cuts", node="Age", cuts=[18, 67, 80], bounds=[0, None])
    assert api.downloaded()["Age"].table == {"child": 0.2, "18 to 67": 0.5, "67 to 80": 0.15, ">= 80": 0.15}
    api.edit("set_cuts", node="Age", cuts=None)
    assert (api.downloaded()["Age"].cuts, api.downloaded()["Age"].bounds) == (None, None)


def test_a_gate_follows_its_inputs(serve):
    api = serve(Network([A, B, C, Gate("All", ["no", "yes"], {"A": "failed", "B": "failed"}, "all")]))
    api.edit("add_arc", parent="C", child="All")
    api.edit("add_state", node="C", name="new")
    assert (api.downloaded()["All"].of["C"], definition(api, "All")["at_least"]) == (("failed",), 3)
    assert "Choose another" in api.edit("remove_state", 422, node="A", state="failed")["message"]
    assert "into a CPT first" in api.edit("add_state", 422, node="All", name="maybe")["message"]
    api.edit("set_gate", node="All", active={"A": ["worn", "failed"]})
    api.edit("remove_node", node="B")
    api.edit("remove_node", node="C")
    assert api.downloaded()["All"] == Gate("All", ["no", "yes"], {"A": ["failed", "worn"]})
    api.edit("remove_arc", parent="A", child="All")
    assert api.downloaded()["All"].table == pytest.approx({"no": 0.7, "yes": 0.3})


@pytest.mark.parametrize(
    "node",
    [
        Gate("X", ["no", "yes"], {"A": "failed", "B": ["failed", "worn"], "C": "working"}, 2),
        NoisyMax("X", list("abc"), {"A": {"failed": {"b": 0.2, "c": 0.5}}, "B": {"worn": {"b": 0.4}}}, {"c": 0.1}),
        Logistic("X", list("abc"), {"b": 1}, {"A": {"worn": {"c": 2}}, "B": {"failed": {"b": -1, "c": 0.5}}}),
    ],
    ids=lambda node: node.kind,
)
def test_a_kind_is_found_again_in_its_cpt(serve, node):
    api = serve(net := Network([A, B, C, node]))
    for kind in ("discrete", node.kind):
        assert kind in definition(api, "X")["conversions"]
        api.edit("convert", node="X", kind=kind)
        found = api.downloaded()["X"]
        assert (found.kind, found.cpt()) == (kind, pytest.approx(net["X"].cpt()))


def test_the_inputs_of_a_gate_start_active_in_the_state_of_its_name(serve):
    api = serve(Network([A, B, Discrete("Spare", {"Failed": 0.5, "ok": 0.5})]))
    api.edit("add_node", name="Top", kind="gate", states=["working", "failed"], parents=["A", "B"])
    api.edit("add_arc", parent="Spare", child="Top")
    assert api.downloaded().given().marginal("Top")["working"] == pytest.approx(0.9 * 0.9 * 0.5)


def test_a_new_node_with_the_wrong_number_of_states_is_refused_in_plain_words(serve):
    api, new = serve(Network([A])), {"name": "Top", "states": ["failed"], "parents": ["A"]}
    assert api.edit("add_node", 422, kind="gate", **new)["message"] == "A gate has two states"
    assert api.edit("add_node", 422, kind="logistic", **new)["message"] == "A logistic node needs two states or more"


@pytest.mark.parametrize("descending", [False, True])
def test_a_cpt_gives_back_the_noisy_max_node_whichever_way_its_states_run(serve, descending):
    causes = {"A": {"failed": {"mild": 0.3, "bad": 0.5}}, "B": {"worn": {"mild": 0.2, "bad": 0.1}}}
    states = ["bad", "mild", "none"] if descending else ["none", "mild", "bad"]
    node = Network([A, B, NoisyMax("Leak", states, causes, {"mild": 0.1}, descending=descending)])["Leak"]
    api = serve(Network([A, B, node.to_discrete()]))
    api.edit("convert", node="Leak", kind="noisy_max")
    assert definition(api, "Leak")["descending"] == descending
    assert api.downloaded()["Leak"].cpt() == pytest.approx(node.cpt())


def test_children_follow_the_states_of_a_formula(serve):
    tip = Discrete.from_array("Tip", ["low", "high"], [[0.9, 0.1], [0.4, 0.6]], ["Mood"])
    api = serve(Network([A, Formula("Mood", '"bad" if A == "failed" else "good"'), tip]))
    api.edit("set_formula", node="Mood", formula='"fine" if A != "failed" else "bad"')
    assert api.downloaded()["Tip"].array.tolist() == [[0.4, 0.6], [0.9, 0.1]]
    api.edit("set_formula", node="Mood", formula='"bad" if A == "failed" else "meh" if A == "worn" else "fine"')
    assert api.downloaded()["Tip"].table["meh",]["low"] == pytest.approx(0.1 * 0.9 + 0.9 * 0.4)
    assert "Remove that arc first" in api.edit("set_formula", 422, node="Mood", formula="Normal(0, 1)")["message"]


def test_a_formula_is_tried_without_changing_the_model(serve):
    api = serve(Network([TEMP, ROAD, Utility("Cost", 0)]))
    reading = api.ask("formula", formula="`Air temperature` > 3 or road == 'icy'")
    assert (reading["parents"], reading["states"]) == (["Temp", "Road"], ["False", "True"])
    for body, words, position in [
        ({"formula": "1 + (Road == 'icy')", "node": "Temp"}, "cycle", 5),
        ({"formula": "2 * Cost"}, "only of other utilities", 4),
        ({"formula": "Temp ^ 2"}, "write **", 0),
        ({"formula": "Road == icy"}, 'in quotes: "icy"', 8),
        ({"formula": "Road + 1"}, "compare it with a state", None),
        ({"formula": "Normal(0, 1)", "utility": True}, "not random", None),
        ({"formula": " "}, "cannot be empty", None),
    ]:
        reading = api.ask("formula", **body)
        assert (words in reading["fault"], reading["position"]) == (True, position)
    assert api.get("/api/models/main").json()["revision"] == 0


def test_a_formula_keeps_its_range_and_the_order_of_its_states(serve):
    side = Formula("Side", '"l" if Temp < 0 else "r"', states=["r", "l", "neither"])
    api = serve(Network([TEMP, side, Formula("Gap", "Temp-1", within=(0, math.inf), intervals=[0, 1, 2])]))
    api.edit("rename_node", node="Temp", name="T")
    api.edit("set_formula", node="Gap", formula="T - 2")
    net = api.downloaded()
    assert net["Side"].states == side.states
    assert net["Gap"] == Formula("Gap", "T - 2", within=(0, math.inf), intervals=[0, 1, 2])


def test_a_node_on_a_log_scale_is_written_as_a_formula(serve):
    size = Continuous("Size", Linear(1, sd=0.5), scale=LogScale(2))
    api = serve(Network([size, Continuous("Price", Linear(3, {"Size": -0.5}, sd=0.2), scale=LogScale())]))
    assert definition(api, "Size")["formula"] == "max(exp(Normal(1, 0.5)) - 2, 0)"
    assert definition(api, "Price")["formula"] == "exp(Normal(3 - 0.5 * log(2 + Size), 0.2))"
    assert "Remove that arc first" in api.edit("set_formula", 422, node="Size", formula="Normal(0, 1)")["message"]


def test_edits_of_an_influence_diagram_keep_its_worth(serve):
    api = serve(OIL)
    cost, profit = (node.name for node in OIL.utilities)
    for op, fields in [
        ("rename_node", {"node": "Drill", "name": "Bore"}),
        ("rename_state", {"node": "Bore", "state": "yes", "name": "deep"}),
        ("add_state", {"node": "Oil", "name": "gas"}),
        ("add_arc", {"parent": "Result", "child": cost}),
        ("add_node", {"name": "Total", "kind": "utility"}),
        ("add_arc", {"parent": profit, "child": "Total"}),
        ("rename_node", {"node": profit, "name": "Gain"}),
        ("remove_node", {"node": "Total"}),
    ]:
        api.edit(op, **fields)
        assert api.downloaded().decide().expected_utility == pytest.approx(22.5)
    assert "only of other utilities" in api.edit("add_arc", 422, parent="Gain", child="Oil")["message"]
    api.edit("remove_arc", parent="Oil", child="Gain")
    assert api.downloaded()["Gain"].array == pytest.approx(np.array([0, 0.5 * -70 + 0.3 * 50 + 0.2 * 200]))


def test_states_that_count_as_numbers(serve):
    api = serve(Network([sumout.Decision("Stock", [40, 70]), Utility("Cost", formula="-2 * Stock")]))
    api.edit("rename_state", node="Stock", state="70", name="80")
    assert "must be changed first" in api.edit("add_state", 422, node="Stock", name="all")["message"]
    api.edit("convert", node="Cost", kind="utility")
    assert api.downloaded()["Cost"].array.tolist() == [-80, -160]


def test_a_new_node_that_cannot_be_is_refused(serve):
    api = serve(Network([TEMP, A]))
    for fields, words in [
        ({"kind": "gate", "states": ["no", "yes"]}, "at least one input"),
        ({"kind": "gate", "states": ["no", "yes"], "parents": ["Temp"]}, "needs states"),
        ({"kind": "gate", "states": list("abc"), "parents": ["A"]}, "two states"),
        ({"kind": "binned", "states": ["a"], "parents": ["A"]}, "continuous parent"),
        ({"kind": "logistic", "states": ["a"]}, "two states or more"),
        ({"kind": "decision"}, "at least one option"),
        ({"kind": "utility", "states": ["a"]}, "takes no states"),
        ({"kind": "weighted_sum", "parents": ["A"]}, "needs numbers"),
        ({"cuts": [2, 1]}, "greater than the one before"),
    ]:
        assert words in api.edit("add_node", 422, name="New", **fields)["message"]


def test_the_model_is_described(serve):
    api = serve()
    assert api.edit("describe_model", title="Mine", description="")["title"] == "Mine"
    assert (api.downloaded().description, api.downloaded().nodes) == (None, sumout.example("flu").nodes)


def test_a_formula_whose_state_is_half_a_character_is_refused(serve):
    api = serve()
    refusal = api.edit("add_node", 422, name="Mark", formula=r'"\ud83d" if Flu == "yes" else "none"')
    assert "half a character" in refusal["message"]
    assert api.get("/api/models/main").json()["revision"] == 0
