"""Random edits to a network with every kind of node."""

import itertools
import random
import re

import numpy as np
import pytest
from edit_oracle import cases
from pydantic import TypeAdapter

import sumout
from sumout import Binned, Continuous, Decision, Discrete, Formula, Gate, Linear, Logistic, Network, NoisyMax, Utility
from sumout.web.editing.drafts import draft_of
from sumout.web.editing.edits import Edit, edited
from sumout.web.editing.formulas import as_formula
from sumout.web.editing.revisions import Revision

EDIT = TypeAdapter(Edit)
FORMS = ["discrete", "noisy_max", "gate", "logistic", "continuous", "decision", "utility", "weighted_sum"]
NODES = [
    Discrete("Season", {"dry": 0.5, "wet": 0.3, "cold": 0.2}),
    Discrete("Age", {"young": 0.4, "old": 0.6}, cuts=[40]),
    Discrete("Count", {1: 0.3, 2: 0.3, 5: 0.4}),
    Decision("Act", ["wait", "go"], ["Age"]),
    Continuous("Temp", {"dry": Linear(9, sd=3), "wet": Linear(4, sd=2), "cold": Linear(-2, sd=4)}, by=["Season"]),
    Binned(Discrete.from_array("Road", ["icy", "safe"], [[0.7, 0.3], [0.1, 0.9]], ["Temp"]), {"Temp": [3]}),
    Binned(Discrete.from_array("Queue", ["short", "long"], [[0.8, 0.2], [0.3, 0.7]], ["Count"]), {"Count": [2]}),
    NoisyMax("Delay", ["none", "some", "much"], {"Road": {"icy": {"some": 0.3, "much": 0.5}}}, {"some": 0.2}),
    Gate("Late", ["no", "yes"], {"Delay": ["some", "much"], "Queue": "long", "Act": "wait"}, 2),
    Logistic("Mode", ["walk", "bus", "car"], {"bus": 1}, {"Temp": {"car": -0.2}, "Age": {"old": {"car": 1}}}),
    Logistic("Full", [False, True], -1, {"Count": 0.5}),
    Formula("Load", 'Normal(2 * Temp + (5 if Season in ("wet", "cold") else 0), 1)'),
    Formula("Mood", '"bad" if Full and Late == "yes" else "good"'),
    Discrete.from_array("Tip", ["low", "high"], [[0.9, 0.1], [0.4, 0.6]], ["Mood"]),
    Utility.from_array("Fare", [[0, -2, -7], [1, -3, -9]], ["Act", "Mode"]),
    Utility("Wear", formula='Load / 10 if Road != "icy" else 3'),
    Utility("Total", weights={"Fare": 1, "Wear": -2}),
]
START = Network(node.with_notes(description=str(node.name)) for node in NODES)


def random_edit(net, rng, fresh):
    node, other = rng.sample(net.all_nodes, 2)
    state, name = str(rng.choice(node.states or ["none"])), rng.choice(["n{}", "a name {}"]).format(next(fresh))
    cuts = sorted(rng.sample(range(-5, 90), rng.randint(1, 3)))
    kind = rng.choice([*FORMS, "binned"])
    states = ["off", "on"] if kind not in ("continuous", "utility", "weighted_sum") else None
    arc = {"parent": other.name, "child": node.name}
    edits = [
        {"op": "add_node", "name": name, "kind": kind, "states": states, "parents": [other.name]}
        | {"at": [500 * next(fresh), -5000]},
        {"op": "add_arc", **arc},
        {"op": "add_arc", **arc, "kind": None if other.is_discrete else rng.choice(["binned", "logistic"])},
        {"op": "remove_arc", **arc, "parent": rng.choice(node.parents or [other.name])},
        {"op": "rename_node", "name": name},
        {"op": "rename_state", "state": state, "name": name},
        {"op": "add_state", "name": name, "cut": None if node.cuts is None else rng.uniform(0, 90)},
        {"op": "remove_state", "state": state},
        {"op": "convert", "kind": rng.choice(FORMS)},
        {"op": "set_cuts", "cuts": cuts, "parent": rng.choice([None, *node.parents])},
        {"op": "set_formula", "formula": as_formula(net, node)},
        {"op": "remove_node"},
    ]
    [edit] = rng.choices(edits, [3, 3, 3, 2, 3, 4, 3, 2, 3, 2, 1, 1])
    return node, edit if edit["op"] in ("add_node", "add_arc", "remove_arc") else edit | {"node": node.name}


def keeps_beliefs(node, edit):
    match edit:
        case {"op": "add_arc", "kind": "logistic"}:
            return node.kind == "logistic"
        case {"op": "add_arc"}:  # an input counts at once, and so does a utility in a sum
            return node.role != "utility" and (node.kind != "gate" or edit.get("kind"))
        case {"op": "add_state"}:
            return node.role == "chance" and node.cuts is None
        case {"op": "convert"}:
            return edit["kind"] in ("discrete", "continuous", "utility")
    return edit["op"] in ("add_node", "rename_node", "rename_state", "set_formula")


def assert_same_cases(before, after, node, edit):
    expected, found = cases(before), cases(after)
    if edit["op"] == "rename_state":
        own = expected[node.description]
        expected[node.description] = [edit["name"] if str(state) == edit["state"] else state for state in own]
    for key, values in expected.items():
        assert found[key] == pytest.approx(values), (key, edit)


@pytest.mark.parametrize("seed", range(4))
def test_random_edits_keep_what_they_promise(seed, tmp_path):
    rng, fresh, refusals = random.Random(seed), itertools.count(), []
    revision = Revision(START, {node.name: (0, 1000 * at) for at, node in enumerate(START.all_nodes)})
    for _ in range(60):
        before = revision.net
        node, body = random_edit(before, rng, fresh)
        edit = EDIT.validate_python(body)
        try:
            after = edited(revision, edit)
        except sumout.ModelError as error:
            refusals.append(error.problem)
            continue
        assert edited(revision, EDIT.validate_json(edit.model_dump_json(exclude_unset=True))).net == after.net
        if body["op"] == "add_node":
            after = edited(
                after, EDIT.validate_python({"op": "describe_node", "node": edit.name, "description": edit.name})
            )
        revision, net = after, after.net
        assert set(revision.places) == {each.name for each in net.all_nodes}
        assert all(each.description for each in net.all_nodes)
        sumout.save(net, tmp_path / "edited.json")
        assert sumout.load(tmp_path / "edited.json") == net, body
        if keeps_beliefs(node, body):
            assert_same_cases(before, net, node, body)
    assert len(refusals) < 40
    assert [text for text in refusals if re.search(r"\w=|--\w", text)] == []


@pytest.mark.parametrize("name", [node.name for node in NODES])
def test_every_kind_is_rebuilt_as_it_was(name):
    draft = draft_of(START[name])
    if draft.form not in ("gate", "formula", "decision"):
        draft.fill(np.array(draft.grid().values))
    assert START.replace(draft.build()) == START
