"""A kind of node that neither the page nor the drawings know is shown all the same."""

import numpy as np
import pandas as pd
import pytest

import sumout
from sumout.network.nodes.node import NodeFactor


class Copy(sumout.Node):
    """It repeats a parent of two states with some fidelity."""

    kind = "copy"
    n_parameters = 1

    def __init__(self, name, parent, fidelity, **notes):
        super().__init__(name, [parent], **notes)
        self._set_states(["no", "yes"])
        self._set(fidelity=fidelity)

    def bind(self, parents):
        return self

    def cpt(self):
        return np.where(np.eye(2), self.fidelity, 1 - self.fidelity)

    def factors(self, variable, parents, fresh):
        return [NodeFactor([*parents, variable], self.cpt())]

    def parameter_table(self):
        return pd.DataFrame({"fidelity": [self.fidelity]})

    def _identity(self):
        return self.name, self.parents, self.fidelity, *self.notes.values()


NET = sumout.Network([*sumout.example("flu").nodes, Copy("Echo", "Flu", 0.9)])


@pytest.fixture
def api(serve):
    return serve(NET, in_memory=True)


def echo(model):
    return next(node for node in model["nodes"] if node["name"] == "Echo")


def test_it_is_described_and_answered(api):
    node = echo(api.get("/api/models/main").json())
    assert (node["kind"], node["discrete"], node["editable"], node["states"]) == ("copy", True, False, ["no", "yes"])
    assert api.ask("query")["marginals"]["Echo"]["yes"] == pytest.approx(0.1 * 0.9 + 0.9 * 0.1)
    grid = api.get("/api/models/main/grid", params={"node": "Echo"}).json()
    assert grid == {"given": [], "rows": [[]], "columns": ["fidelity"], "values": [[0.9]]}


def test_it_is_moved_and_described_but_keeps_its_distribution(api):
    assert echo(api.edit("move", node="Echo", at=[900, 900]))["at"] == [900, 900]
    assert echo(api.edit("describe_node", node="Echo", title="Heard"))["title"] == "Heard"
    assert "cannot edit a copy node" in api.edit("set_table", 422, node="Echo", values=[[0.5]])["message"]
    assert "cannot edit a copy node" in api.edit("remove_node", 422, node="Flu")["message"]
    assert api.edit("remove_node", node="Echo")["variables"] == len(NET) - 1


def test_it_is_drawn_and_shown_in_a_notebook():
    assert ">18.0%<" in sumout.draw(NET.given(), around="Echo").svg
    assert "<th>fidelity</th></tr></thead><tbody><tr><td>0.9</td>" in NET["Echo"]._repr_mimebundle_()["text/html"]
    assert sumout.draw(NET.given(), sensitivity="Echo").figure.axes[0].patches


def test_gates_and_logistic_nodes_are_shown(serve):
    parts = [sumout.Discrete(f"x{i}", {"no": 0.9, "yes": 0.1}) for i in range(70)]
    gate = sumout.Gate("Any", ["no", "yes"], {part.name: "yes" for part in parts})
    net = sumout.Network([*parts, gate, sumout.Logistic("Alarm", ["no", "yes"], -1, {"Any": {"yes": 2}})])
    api = serve(net, in_memory=True)
    assert api.ask("query")["marginals"]["Any"]["no"] == pytest.approx(0.9**70)
    assert api.get("/api/models/main/grid", params={"node": "Any"}).json()["rows"][-1] == ["at least", ""]
    assert api.get("/api/models/main/grid", params={"node": "Alarm"}).json()["values"] == [[-1], [0], [2]]
    assert api.ask("sensitivity", target="Any", state="yes")["rows"][0]["state"] == "yes"
    assert all("<table" in net[name]._repr_mimebundle_()["text/html"] for name in ("Any", "Alarm"))
    assert "Alarm" in sumout.draw(net, around="Alarm").svg


def test_formulas_are_answered_with_their_errors(serve):
    road = sumout.Discrete.from_array("Road", ["icy", "dry"], [[0.6, 0.4], [0, 1]], ["Temp"])
    nodes = [sumout.Formula("Temp", "Uniform(-5, 15)"), sumout.Binned(road, {"Temp": [0]})]
    net = sumout.Network([*nodes, sumout.Formula("Coin", "Bernoulli(0.5)")])
    api = serve(net)
    answer = api.ask("query", densities=True)
    assert answer["marginals"]["Road"]["icy"] == pytest.approx(0.15, abs=0.002)
    assert (set(answer["stderr"]), set(answer["densities"])) == ({"Temp", "Road"}, {"Temp"})
    for question in ("why", "next", "best"):
        assert api.ask(question, target="Road", evidence={"Temp": -1})["rows"]
    assert api.ask("next", target="Temp")["rows"][0]["candidate"] == "Road"
    assert "Uniform(-5, 15)" in api.get("/api/models/main/grid", params={"node": "Temp"}).json()["message"]
    assert "Uniform(-5, 15)" in net["Temp"]._repr_mimebundle_()["text/html"]
    assert "<th>&gt;= 0</th>" in net["Road"]._repr_mimebundle_()["text/html"]
    assert "s.e. " in net.given()._repr_mimebundle_()["image/svg+xml"]
