import pickle

import numpy as np
import pandas as pd
import pytest
from causal_oracle import random_graph

import sumout
from sumout import Discrete, Gate, Network, NotIdentifiable, Provenance


def fitted(text, hidden=("U",), seed=0):
    """Random parameters, as if from a fit in which some variables had no column."""
    graph, rng = sumout.parse_graph(text) if isinstance(text, str) else text, np.random.default_rng(seed)
    nodes = (
        Discrete.from_array(name, [0, 1], rng.dirichlet([2, 2], [2] * len(graph.parents(name))), graph.parents(name))
        for name in graph.nodes
    )
    return Network(nodes, provenance=Provenance(hidden=tuple(hidden)))


BOW, FRONT_DOOR = fitted("Z -> X -> Y, X <- U -> Y"), fitted("X -> M -> Y, X <- U -> Y")


@pytest.mark.parametrize(
    "ask",
    [
        lambda net: net.given().marginal("Y"),
        lambda net: net.given().marginals(),
        lambda net: net.given({"U": 1}).marginal("Y"),
        lambda net: net.given({"Y": 1}).marginal("U"),
        lambda net: net.given({"Y": sumout.Likelihood({0: 1, 1: 2})}).marginal("Y"),
        lambda net: net.given({"Y": 1}).log_evidence,
        lambda net: net.given().joint("Z", "Y"),
        lambda net: net.given().most_probable(),
        lambda net: net.given({"Z": 1}).explain("Y"),
        lambda net: net.given().sensitivity("Y"),
        lambda net: net.given().steps("Y"),
        lambda net: net.given().value_of_information("Y"),
        lambda net: net.given(method=sumout.Sampling(100)).marginal("Y"),
        lambda net: net.sample(2),
        lambda net: net.given_rows({"Z": [0, None]}).marginal("Y"),
        lambda net: net.given_rows({"Y": [0]}).log_evidence,
        lambda net: net.given_rows(pd.DataFrame({"Z": [0, 1], "Y": [1, None]})).impute(),
        lambda net: net.do({"X": 0}).given().marginal("Y"),
        lambda net: net.do({"Z": 0}).given().marginal("Y"),
        lambda net: pickle.loads(pickle.dumps(net)).given().marginal("Y"),
        lambda net: net.counterfactual({"Y": 1}, {"Z": 1}),
    ],
)
def test_a_confounded_effect_is_refused_unless_trusted(ask):
    with pytest.raises(NotIdentifiable, match="assume_causal=True"):
        ask(BOW.do({"X": 1}))
    ask(BOW.do({"X": 1}, assume_causal=True))


def test_what_the_data_determine_keeps_its_answer():
    trusted = FRONT_DOOR.do({"X": 1}, assume_causal=True)
    assert FRONT_DOOR.do({"X": 1}).given().marginals() == trusted.given().marginals()
    assert FRONT_DOOR.do({"X": 1}).sample(5, seed=0).equals(trusted.sample(5, seed=0))
    assert (
        FRONT_DOOR.do({"X": 1})
        .given_rows({"M": [0, None]})
        .marginal("Y")
        .equals(trusted.given_rows({"M": [0, None]}).marginal("Y"))
    )
    assert BOW.do({"X": 1}).given({"Y": 1}).marginal("Z") == pytest.approx(BOW.given().marginal("Z"))
    assert BOW.do({"Z": 1}).given().marginal("Y") == pytest.approx(BOW.given({"Z": 1}).marginal("Y"))
    with pytest.raises(NotIdentifiable, match="do not show 'U'"):
        BOW.do({"U": 1}).given().marginal("Y")


def test_a_gate_of_measured_variables_confounds_nothing():
    net = fitted("A -> U -> X -> Y, U -> Y").replace(Gate("U", [0, 1], of={"A": 1}))
    assert net.do({"X": 1}).given().marginal("Y") == net.do({"X": 1}, assume_causal=True).given().marginal("Y")


def test_the_verdict_is_that_of_the_fitted_graph():
    rng = np.random.default_rng(0)
    for _ in range(60):
        graph = random_graph(rng, 5, 0.5, 0.3).canonical()
        x, w, y, z = map(str, rng.permutation(graph.nodes[:5])[:4])
        post = fitted(graph, graph.hidden).do({x: 1}).do({w: 0}).given({z: 1})
        try:
            formula = graph.identify([x, w], y, given=z)
        except NotIdentifiable:
            with pytest.raises(NotIdentifiable):
                post.marginal(y)
        else:
            assert post.marginal(y)[1] == pytest.approx(formula.evaluate(fitted(graph), {x: 1, w: 0, z: 1})[1])


def test_a_real_fit_remembers_through_updates_files_and_the_command(run, tmp_path):
    rows = BOW.sample(200, seed=0)[["Z", "X", "Y"]]
    net = sumout.fit(BOW.graph, rows, hidden={"U": 2}, restarts=1)
    sumout.save(sumout.update(net, rows), path := tmp_path / "net.json")
    sumout.save(sumout.load(path).do({"X": 1}), tmp_path / "set.json")
    with pytest.raises(NotIdentifiable, match="Measuring 'U' would settle it"):
        sumout.load(tmp_path / "set.json").given().marginal("Y")
    with pytest.raises(NotIdentifiable):
        net.causation({"X": 1}, {"Y": 1})
    rows.to_csv(table := tmp_path / "rows.csv", index=False)
    for command in (["query", path, "Y"], ["sample", path], ["predict", path, table, "-t", "Y"]):
        refused = run(*command, "--do", "X=1")
        assert (refused.status, refused.out, "--assume-causal" in refused.err) == (2, "", True)
    assert run("query", path, "Y", "--do", "X=1", "--assume-causal").status == 0


@pytest.mark.parametrize("extension", ["bif", "net", "xdsl", "dne", "xml", "dsc", "uai"])
def test_a_format_that_forgets_what_was_hidden_says_so(extension, tmp_path):
    with pytest.warns(sumout.Notice) as notices:
        sumout.save(BOW, tmp_path / f"bow.{extension}")
    assert "that the data did not show 'U', so even interventions" in str(notices[0].message)


@pytest.mark.parametrize("name", ["bow.dag", "bow.dot"])
def test_a_saved_graph_keeps_what_was_hidden(name, tmp_path):
    sumout.save(BOW, tmp_path / name)
    assert sumout.load(tmp_path / name).hidden == ("U",)
