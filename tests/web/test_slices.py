"""A dynamic network opens as two slices, and edits to them are edits to the model."""

import itertools
import shutil

import numpy as np
import pytest

import sumout
from sumout import Continuous, Discrete, DynamicNetwork, Formula, Linear

COIN = [[0.7, 0.3], [0.2, 0.8]]


def coin(name, table, *parents, **notes):
    return Discrete.from_array(name, ["no", "yes"], table, parents, **notes)


@pytest.fixture
def sales():
    """A static variable, a lag of 3, and an initial node for the steps between."""
    return DynamicNetwork(
        [coin("Sale", [COIN, COIN[::-1]], "Sale[t-1]", "Sale[t-3]", title="Sold"), coin("Ad", COIN, "Region")],
        initial=[coin("Sale", COIN, "Region", title="Sold"), coin("Sale", [[0.6, 0.4], [0.1, 0.9]], "Sale[t-1]")],
        static=[coin("Region", [0.4, 0.6])],
        title="Shop",
        steps=7,
    )


def places(view):
    return {node["name"]: np.array(node["at"]) for node in view["nodes"]}


def assert_apart(view):
    for a, b in itertools.combinations(view["nodes"], 2):
        assert (2 * abs(np.subtract(a["at"], b["at"])) >= np.add(a["size"], b["size"])).any(), (a["name"], b["name"])


def same_beliefs(a, b):
    np.testing.assert_allclose(a.forecast((), 7), b.forecast((), 7), atol=1e-12)


def test_slices_stand_side_by_side_under_the_static_nodes(serve, sales):
    api = serve(sales, in_memory=True)
    view = api.get("/api/models/main").json()
    at, lags = places(view), {name: card["lag"] for name, card in view["dynamic"]["cards"].items()}
    assert lags == {"Region": None, "Sale": 0, "Ad": 0, "Sale[t-1]": 1, "Ad[t-1]": 1, "Sale[t-3]": 3}
    assert at["Sale[t-3]"][0] < at["Sale[t-1]"][0] < at["Sale"][0]
    assert at["Region"][1] < at["Sale[t-3]"][1] == at["Sale[t-1]"][1] == at["Sale"][1]
    assert [tuple(each.values()) for each in view["dynamic"]["stages"]["Sale"]] == [
        (0, "Sale[t-1]"),
        (1, "Sale[t=1]"),
        (3, "Sale"),
    ]
    assert (view["variables"], view["parameters"]) == (3, sales.n_parameters)
    assert_apart(view)
    assert api.downloaded() == sales


def test_the_picture_answers_no_question(serve):
    api = serve("machine")
    for path in ["query", "why", "shares", "next", "best", "sensitivity", "independence", "effect", "interval"]:
        assert api.ask(path, 409)["error"] == "Dynamic"


def test_each_card_edits_its_own_table(serve, sales):
    api, table = serve(sales, in_memory=True), [[0.5, 0.5], [0.25, 0.75]]
    api.edit("set_table", node="Sale[t-1]", values=table)
    api.edit("set_table", node="Sale[t=1]", values=table[::-1])
    api.edit("set_table", node="Ad[t-1]", values=table)  # it has one table for all steps
    assert api.downloaded() == DynamicNetwork(
        [sales["Sale"], coin("Ad", table, "Region")],
        [coin("Sale", table, "Region", title="Sold"), coin("Sale", table[::-1], "Sale[t-1]")],
        sales.static,
        title="Shop",
    )
    assert api.downloaded().steps == 7


def test_names_states_and_titles_change_at_every_step(serve, sales):
    api = serve(sales, in_memory=True)
    api.edit("rename_node", node="Sale[t-3]", name="Buy[t-3]")
    api.edit("rename_state", node="Buy[t-1]", state="yes", name="lots")
    api.edit("describe_node", node="Buy[t-1]", title="Bought[t-1]")
    api.edit("rename_node", node="Region", name="Area")
    assert_apart(api.edit("add_state", node="Buy", name="few"))
    model = api.downloaded()
    assert model["Buy"].parents == ("Buy[t-1]", "Buy[t-3]")
    assert {node.states for node in (model["Buy"], *model.initial)} == {("no", "lots", "few")}
    assert [node.title for node in (model["Buy"], *model.initial)] == ["Bought", "Bought", None]
    api.edit("remove_state", node="Buy[t-1]", state="few")
    same_beliefs(api.downloaded(), sales)


@pytest.mark.parametrize(
    ("parent", "child"),
    [("Sale[t-1]", "Ad"), ("Ad[t-2]", "Sale"), ("Ad[t-5]", "Sale"), ("Ad", "Sale"), ("Sale[t-1]", "Ad[t-1]")],
)
def test_a_new_arc_changes_no_belief(serve, sales, parent, child):
    api = serve(sales, in_memory=True)
    view = api.edit("add_arc", parent=parent, child=child)
    assert parent in next(node for node in view["nodes"] if node["name"] == child)["parents"]
    assert_apart(view)
    same_beliefs(api.downloaded(), sales)
    api.edit("remove_arc", parent=parent, child=child)
    assert set(api.downloaded().edges) == set(sales.edges)
    same_beliefs(api.downloaded(), sales)


def test_an_arc_within_the_later_slice_is_one_of_every_step(serve, sales):
    api = serve(sales, in_memory=True)
    api.edit("add_arc", parent="Ad", child="Sale")
    assert all("Ad" in node.parents for node in api.downloaded().initial)
    api.edit("remove_arc", parent="Ad[t-1]", child="Sale[t-1]")
    assert ["Ad" in node.parents for node in api.downloaded().initial] == [False, True]


def test_nodes_come_and_go_with_all_their_cards(serve, sales):
    api = serve(sales, in_memory=True)
    assert_apart(api.edit("add_node", name="Price", at=[0, 0]))
    api.edit("add_arc", parent="Price[t-1]", child="Price")
    assert set(places(api.edit("remove_node", node="Sale[t-1]"))) == {"Region", "Ad", "Ad[t-1]", "Price", "Price[t-1]"}
    model = api.downloaded()
    assert (model.edges, [node.name for node in model.initial]) == (
        (("Region", "Ad"), ("Price[t-1]", "Price")),
        ["Price"],
    )


@pytest.mark.parametrize(
    ("op", "fields", "words"),
    [
        ("add_arc", {"parent": "Sale", "child": "Ad[t-1]"}, "back in time"),
        ("add_arc", {"parent": "Sale", "child": "Region"}, "is static"),
        ("add_arc", {"parent": "Region", "child": "Sale[t-3]"}, "only stands for"),
        ("set_table", {"node": "Sale[t-3]", "values": COIN}, "only stands for"),
        ("add_arc", {"parent": "Sale[t-3]", "child": "Sale[t=1]"}, "from step 1 on"),
        ("add_node", {"name": "Cost[t-1]"}, "without the brackets"),
        ("rename_node", {"node": "Sale[t-1]", "name": "Ad"}, "already"),
    ],
)
def test_what_has_no_meaning_over_time_is_refused(serve, sales, op, fields, words):
    api = serve(sales, in_memory=True)
    assert words in api.edit(op, 422, **fields)["message"]
    assert api.downloaded() == sales


def test_a_moved_card_takes_its_twin_along_and_stays_so_when_opened_again(serve):
    api = serve("machine")
    before = places(api.get("/api/models/main").json())
    after = places(api.edit("move", node="Alarm[t-1]", at=(before["Alarm[t-1]"] + (0, 300)).tolist()))
    moved = {name: (at - before[name]).tolist() for name, at in after.items() if (at != before[name]).any()}
    assert moved == {"Alarm": [0, 300], "Alarm[t-1]": [0, 300]}
    again = places(serve(api.downloaded(), in_memory=True).get("/api/models/main").json())
    assert len({tuple(again[name] - at) for name, at in after.items()}) == 1


def test_formulas_and_fitted_records_outlast_an_edit(serve):
    swing = DynamicNetwork(
        [Formula("Level", "sin(Level[t-2]) + Normal(0, 1)"), Continuous("Seen", Linear(0, {"Level": 1}, sd=1))],
        initial=[Formula("Level", "Normal(0, 1)")],
    )
    api = serve(swing, in_memory=True)
    api.edit("rename_node", node="Seen", name="Read")
    assert (api.downloaded()["Level"], api.downloaded().initial) == (swing["Level"], swing.initial)
    log = {"hour": range(6), "Rain": ["no", "no", "yes", "yes", "yes", "no"], "Wind": list("ababba")}
    api = serve(DynamicNetwork.fit([("Rain[t-1]", "Rain"), ("Rain", "Wind")], log, time="hour"), in_memory=True)
    api.edit("rename_node", node="Rain", name="Wet")
    assert api.downloaded().provenance.edited == ()
    api.edit("set_table", node="Wind", values=COIN)
    model = api.downloaded()
    assert (model.recipe.time, model.provenance.rows, model.provenance.edited) == ("hour", 6, ("Wind",))


@pytest.mark.parametrize("name", ["genie-dynamic-rs-latch", "smile-dynamic-tutorial6"])
def test_a_genie_plate_is_saved_with_only_the_new_node_changed(serve, data, tmp_path, name):
    old = sumout.load(path := shutil.copy(data / f"formats/xdsl/{name}.xdsl", tmp_path))
    api = serve(path)
    assert_apart(api.edit("add_node", name="Extra", states=["a", "b"], at=[100, 900]))
    assert api.post("/api/models/main/save?confirm=true").status_code == 200
    new = sumout.load(path)
    assert (new.nodes[:-1], new.initial, new.static, new.steps) == (old.nodes, old.initial, old.static, old.steps)
    assert [node.position for node in new.nodes[:-1]] == [node.position for node in old.nodes]


def test_formulas_reach_back_and_new_nodes_get_a_first_step(serve):
    api = serve(DynamicNetwork([Continuous("Level", Linear(3, sd=1))]), in_memory=True)
    assert api.ask("formula", node="Level", formula="Level[t-2]")["parents"] == ["Level[t-2]"]
    api.edit("set_formula", node="Level", formula="0.5 * Level[t-2] + Normal(0, 1)")
    api.edit("add_node", name="Gain", static=True, formula="Normal(1, 1)")
    api.edit("add_node", name="Echo", formula="Level[t-1] + Gain")
    api.edit("rename_node", node="Level[t-2]", name="Tide")
    api.edit("describe_model", title="Harbour")
    model = api.downloaded()
    assert (model.title, [node.name for node in model.static]) == ("Harbour", ["Gain"])
    means = model.forecast((), 4)[["Tide=mean", "Echo=mean"]]
    np.testing.assert_allclose(means.T, [[3, 3, 1.5, 1.5], [4, 4, 4, 2.5]])


def test_a_formula_that_gives_other_states_holds_in_both_slices(serve):
    api = serve("machine")
    api.edit("set_formula", node="Alarm[t-1]", formula="Temperature[t-1] > 70")
    model = api.downloaded()
    assert (model["Alarm"].formula, len(model.initial)) == ("Temperature > 70", 2)
    assert "same states" in api.edit("set_formula", 422, node="Load", formula='Load[t-1] == "low"')["message"]
    assert "no decisions" in api.edit("add_node", 422, name="Act", kind="decision", states=["a"])["message"]
    assert "dynamic network" in api.edit("add_scenario", 422, name="Hot")["message"]
