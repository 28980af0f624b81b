"""Shapley shares, against their definition."""

import itertools

import numpy as np
import pandas as pd
import pytest

import sumout
from sumout import Continuous, Discrete, Likelihood, Linear, Network, Notice
from sumout.inference import shapley


def by_definition(net, evidence, value):
    values = {}
    shares = dict.fromkeys(evidence, 0.0)
    orders = list(itertools.permutations(evidence))
    for order in orders:
        for size in range(len(order) + 1):
            if (known := frozenset(order[:size])) not in values:
                values[known] = value(net.given({name: evidence[name] for name in known}))
            if size:
                shares[order[size - 1]] += (values[known] - values[frozenset(order[: size - 1])]) / len(orders)
    return shares


def signs(n, continuous):
    """A cause with `n` signs of several strengths, and a finding on each."""
    rng, nodes = np.random.default_rng(0), [Discrete("C", {"no": 0.7, "yes": 0.3})]
    for i, gap in enumerate(rng.uniform(0, 0.3, n)):
        if i < continuous:
            nodes.append(Continuous(f"s{i}", {"no": Linear(0, sd=1), "yes": Linear(4 * gap, sd=1)}, by=["C"]))
        else:
            nodes.append(Discrete.from_array(f"s{i}", [0, 1], [[0.7, 0.3], [0.7 - gap, 0.3 + gap]], ["C"]))
    return Network(nodes), {f"s{i}": int(i % 3 > 0) for i in range(n)}


@pytest.mark.parametrize("xray", ["yes", Likelihood({"yes": 3, "no": 1})])
def test_few_findings_have_their_exact_shares(xray):
    net, evidence = sumout.example("asia"), {"Xray": xray, "Smoker": "yes", "Asia": "no", "Either": "yes"}
    table = net.given(evidence).explain("Cancer", "yes")
    assert table["share"].to_dict() == pytest.approx(
        by_definition(net, evidence, lambda p: p.marginal("Cancer")["yes"])
    )
    assert not table["share_stderr"].any()


def test_a_continuous_target_shares_out_its_mean():
    net, evidence = signs(4, 2)
    del evidence["s0"]
    expected = by_definition(net, evidence, lambda post: post.marginal("s0").mean)
    assert net.given(evidence).explain("s0")["share"].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize(("most_permuted", "continuous", "error"), [(64, 2, 0.01), (0, 0, 0.02), (0, 2, 0.1)])
def test_each_estimator_is_within_its_errors_of_the_exact_shares(monkeypatch, most_permuted, continuous, error):
    net, evidence = signs(10, continuous)
    exact = net.given(evidence).explain("C", "yes")["share"]
    monkeypatch.setattr(shapley, "MOST_EXACT", 0)
    monkeypatch.setattr(shapley, "MOST_PERMUTED", most_permuted)
    table = net.given(evidence).explain("C", "yes")
    assert ((table["share"] - exact).abs() < 3.5 * table["share_stderr"]).all()
    assert table["share_stderr"].max() < error
    assert table["share"].sum() == pytest.approx(exact.sum())


def test_shares_that_would_take_long_are_left_out():
    net, evidence = signs(10, 0)
    sumout.set_time_limit(1e-7)
    try:
        with pytest.warns(Notice, match="Shapley shares"):
            table = net.given(evidence).explain("C")
    finally:
        sumout.set_time_limit(None)
    assert table["share"].isna().all()
    assert table["change"].notna().all()


def test_numerical_answers_pass_their_error_on_to_the_shares():
    causes = [Continuous(name, Linear(0, sd=1)) for name in "ab"]
    net = Network([*causes, sumout.Logistic("y", ["no", "yes"], 0.5, {"a": 1, "b": -2})])
    expected = by_definition(net, evidence := {"a": 1, "b": 0.2}, lambda post: post.marginal("y")["yes"])
    table = net.given(evidence).explain("y", "yes")
    assert table["share"].to_dict() == pytest.approx(expected, abs=0.003)
    assert table["share"].sum() == pytest.approx(sum(expected.values()))
    assert (table["share_stderr"] < 0.002).all()


def test_no_findings_have_no_shares():
    assert sumout.example("asia").given().explain("Cancer")["share"].empty


def test_findings_that_hide_each_other_share_the_change(data):
    rows = pd.read_csv(data / "tables" / "titanic.csv")[["Survived", "Pclass", "Sex", "Fare"]]
    net = sumout.fit([("Pclass", "Survived"), ("Sex", "Survived"), ("Pclass", "Fare")], rows, kinds={"Fare": "binned"})
    post = net.given(rows.iloc[0].drop("Survived"))
    table = post.explain("Survived", 1)
    assert table.loc["Fare", "irrelevant"]
    assert (table["share"] < -0.02).all()
    assert table["share"].sum() == pytest.approx(post.marginal("Survived")[1] - net.given().marginal("Survived")[1])


@pytest.mark.parametrize(
    ("method", "options", "exact"),
    [
        (None, {}, True),
        (None, {"subsets": 0}, False),
        (sumout.Sampling(20_000), {"subsets": 0, "method": sumout.Sampling(2000)}, False),
    ],
)
def test_shares_alone_keep_to_their_budget_and_sum_to_the_change(method, options, exact):
    net, evidence = signs(7, 2)
    expected = net.given(evidence).explain("C", "yes")["share"]
    net = Network([*net.nodes, Discrete("Apart", {0: 0.5, 1: 0.5})])
    post = net.given(evidence | {"Apart": 1}, method=method)
    table = post.shares("C", "yes", **options)
    assert table.loc["Apart"].tolist() == [0, 0]
    table = table.loc[expected.index]
    assert table["share_stderr"].any() != exact
    assert ((table["share"] - expected).abs() <= 4 * table["share_stderr"] + 1e-12).all()
    prior = net.given(method=method).marginal("C")["yes"]
    assert table["share"].sum() == pytest.approx(post.marginal("C")["yes"] - prior)
