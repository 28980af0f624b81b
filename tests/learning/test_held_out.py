"""Held-out accuracy, against folds that are fitted and judged with the public calls alone."""

import numpy as np
import pandas as pd
import pytest

import sumout
from sumout import Continuous, Discrete, Linear, Network
from sumout.arguments import generator

ASIA = sumout.example("asia")
MIXED = Network(
    [
        Discrete("Kind", {"a": 0.7, "b": 0.3}),
        Continuous("Size", {"a": Linear(0, sd=1), "b": Linear(2, sd=1)}, by=["Kind"]),
    ]
)


def held_out(rows, structure=None, **options):
    net = sumout.fit(structure, rows, **options) if structure else sumout.learn(rows, **options)
    return sumout.with_held_out(net, rows, structure, **options).provenance.held_out


def test_the_figures_are_those_of_refitting_without_each_fold():
    rows, cases = MIXED.sample(60, seed=0), []
    for fold in range(5):
        held = generator(0).permutation(60) % 5 == fold
        net, usual = sumout.fit(MIXED, rows[~held]), rows["Kind"].value_counts().idxmax()
        for kind, size in rows[held].itertuples(index=False):
            p, mean = net.given({"Size": size}).marginal("Kind")[kind], net.given({"Kind": kind}).marginal("Size").mean
            cases.append([p > 0.5, kind == usual, -np.log(p), (mean - size) ** 2, (rows["Size"].mean() - size) ** 2])
    kind, size = held_out(rows, MIXED).values()
    found = kind.accuracy, kind.baseline_accuracy, kind.log_loss, size.rmse**2, size.baseline_rmse**2
    assert found == pytest.approx(np.mean(cases, axis=0))
    assert (kind.rows, kind.rmse, size.accuracy) == (60, None, None)


def test_noise_is_not_predicted_although_some_column_fits_it_by_chance():
    rows = pd.DataFrame(np.random.default_rng(0).choice(["u", "v"], (40, 30)), columns=[f"c{i}" for i in range(30)])
    (found,) = held_out(rows, target="c0", score="aic").values()
    assert found.log_loss > 0.95 * np.log(2)


def test_a_table_of_counts_is_divided_by_its_cases():
    counts = pd.DataFrame({"A": list("xxyy"), "B": list("uvuv"), "n": [450, 50, 100, 400]})
    found = held_out(counts, weights="n")["B"]
    assert (found.rows, found.accuracy, found.baseline_accuracy) == pytest.approx((1000, 0.85, 0.55))


def test_a_long_table_is_learned_once_more_and_missing_values_are_not_judged():
    rows = ASIA.sample(10_000, seed=0)[["Smoker", "Bronchitis"]]
    rows.loc[:4999, "Smoker"] = None
    found = held_out(rows)
    assert found["Bronchitis"].rows == 2000
    assert found["Smoker"].rows == pytest.approx(1000, abs=80)


def test_a_hidden_variable_is_not_judged():
    rain = sumout.example("rain")
    assert list(held_out(rain.sample(50, seed=0).drop(columns="Rain"), rain, hidden="Rain", restarts=1)) == [
        "Traffic",
        "Umbrella",
    ]


def test_it_is_saved_and_renamed_but_outlives_no_change(tmp_path):
    rows = MIXED.sample(30, seed=0)
    net = sumout.with_held_out(sumout.fit(MIXED, rows), rows, MIXED)
    sumout.save(net, tmp_path / "net.json")
    assert sumout.load(tmp_path / "net.json").provenance.held_out == net.provenance.held_out
    assert list(net.provenance.renamed("Kind", "Sort").held_out) == ["Sort", "Size"]
    assert sumout.update(net, rows).provenance.held_out == net.replace(MIXED["Kind"]).provenance.held_out == {}
    with pytest.raises(sumout.ModelError, match="just as it was learned"):
        sumout.with_held_out(net.replace(MIXED["Kind"]), rows, MIXED)
    with pytest.raises(sumout.DataError, match="at least 10 rows"):
        sumout.with_held_out(net, rows[:6], MIXED)


def test_a_fold_that_takes_the_only_values_of_a_column_is_passed_over():
    rows = MIXED.sample(20, seed=0).assign(Gap=[1.5, 2.5] + [None] * 18)
    assert 12 <= held_out(rows, numeric="continuous")["Kind"].rows < 20


def test_of_an_influence_diagram_only_the_chance_nodes_are_judged():
    net = sumout.example("wildcatter")
    rows = net.decide().network.sample(40, seed=0)
    assert list(held_out(rows, net)) == ["Oil", "Result"]
