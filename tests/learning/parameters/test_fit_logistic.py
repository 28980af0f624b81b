"""Fitting logistic nodes, against a regression on the complete rows and likelihoods summed on a grid."""

import itertools

import laws
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import sumout
from sumout import Continuous, Discrete, Linear, Logistic, ModelError, Network, TooLarge
from sumout.statistics.logistic import fit_logistic

EDGES = [("Age", "Treated"), ("Sex", "Treated")]
TRUTH = Network(
    [
        Continuous("Age", Linear(50, sd=12)),
        Discrete("Sex", {"female": 0.4, "male": 0.6}),
        Logistic("Treated", ["no", "yes"], -10, {"Age": 0.2, "Sex": {"male": -0.8}}),
    ]
)


def describe(net):
    return {"intercept": net["Treated"].intercept, "weights": net["Treated"].weights}


def test_complete_rows_give_the_penalised_regression_however_it_is_asked_for(tmp_path):
    rows = TRUTH.sample(300, seed=0).assign(n=np.arange(300) % 3)
    predictors = [rows.Age.to_numpy(), rows.Sex.cat.codes.to_numpy()]
    model = fit_logistic(rows.Treated.cat.codes.to_numpy(), 2, predictors, [0, 2], rows.n.to_numpy(float))
    intercept, age, _, male = model.conventional().coefficients[0].tolist()
    expected = {"intercept": intercept, "weights": {"Age": age, "Sex": {"male": male}}}
    for structure, options in [
        (TRUTH, {}),
        (EDGES, {"logistic": "Treated"}),
        (EDGES, {"kinds": {"Age": "continuous"}}),
    ]:
        laws.assert_alike(describe(sumout.fit(structure, rows, weights="n", **options)), expected, 1e-6)
    laws.check_path_equals_frame(lambda data: sumout.fit(TRUTH, data, weights="n"), describe, rows, tmp_path)
    net = sumout.fit(TRUTH, rows, weights="n")
    assert laws.reloaded(net, tmp_path) == net


@pytest.mark.filterwarnings("ignore:'Sex' has gained")
def test_an_update_equals_a_refit_while_the_rows_are_at_hand(tmp_path):
    rows = TRUTH.sample(200, seed=0).astype({"Sex": object})
    rows.loc[::9, "Age"], rows.loc[190:, "Sex"] = np.nan, "other"
    first, whole = (sumout.fit(EDGES, part, logistic="Treated") for part in (rows[:80], rows))
    both = sumout.update(sumout.update(first, rows[80:150]), rows[150:])
    laws.assert_alike(describe(both), describe(whole), 1e-7)
    assert (both.provenance.rows, both.provenance.blanks) == (200, 23)
    with pytest.raises(ModelError, match="'Treated' are not kept.*Refit"):
        sumout.update(laws.reloaded(first, tmp_path), rows[80:])


def test_separated_rows_stay_finite_in_any_unit():
    rows = pd.DataFrame({"Age": np.arange(12) + 0.5, "Treated": ["no"] * 6 + ["yes"] * 6})
    years, days = (sumout.fit(EDGES[:1], each, logistic="Treated") for each in (rows, rows.assign(Age=rows.Age * 365)))
    assert 0.5 < years["Treated"].weights["Age"] < 2
    assert days["Treated"].weights["Age"] * 365 == pytest.approx(years["Treated"].weights["Age"])
    laws.assert_alike(describe(sumout.fit(years, rows, weights=np.full(12, 1 / 12))), describe(years), 1e-6)
    assert 5 < sumout.fit(years, rows, prior=0)["Treated"].weights["Age"] < 100


def test_a_step_that_overshoots_is_halved():
    rows = TRUTH.sample(200, seed=0)
    far = Network([*TRUTH.replace(Logistic("Treated", ["no", "yes"], 20, {"Age": -0.3, "Sex": {}})).nodes])
    far = Network([*far.nodes, Discrete("Unseen", {0: 0.5, 1: 0.5})])
    with pytest.warns(sumout.Notice):
        net = sumout.fit(far, rows, hidden="Unseen", restarts=1)
    assert (np.diff(net.provenance.objective) > -1e-9).all()
    laws.assert_alike(describe(net), describe(sumout.fit(TRUTH, rows)), 1e-5)


def hybrid(p):
    """S switches X, which causes W. T is logistic in all three, and shifts Y."""
    return Network(
        [
            Discrete("S", {0: 1 - p[0], 1: p[0]}),
            Continuous("X", {0: Linear(p[1], sd=p[2]), 1: Linear(p[3], sd=p[4])}, by=["S"]),
            Continuous("W", Linear(p[5], {"X": p[6]}, sd=p[7])),
            Logistic("T", [0, 1], p[8], {"X": p[9], "W": p[10], "S": {1: p[11]}}),
            Continuous("Y", {0: Linear(p[12], sd=p[13]), 1: Linear(p[14], sd=p[15])}, by=["T"]),
        ]
    )


def grid_log_likelihood(p, rows):
    grid, total = np.arange(-12, 12, 0.4), 0.0
    for s, x, w, t, y in rows.to_numpy(float):
        area = 0.4 ** np.isnan([x, w]).sum()
        x, w, mass = grid[:, None] if np.isnan(x) else x, grid if np.isnan(w) else w, 0.0
        for a, b in itertools.product(*([0, 1] if np.isnan(each) else [int(each)] for each in (s, t))):
            joint = [1 - p[0], p[0]][a] * normal(x, *p[1 + 2 * a :][:2]) * normal(w, p[5] + p[6] * x, p[7])
            joint = joint * special.expit((2 * b - 1) * (p[8] + p[9] * x + p[10] * w + p[11] * a))
            mass += np.sum(joint) * (1 if np.isnan(y) else normal(y, *p[12 + 2 * b :][:2]))
        total += np.log(mass * area)
    return total


def normal(x, mean, sd):
    return np.exp(-(((x - mean) / sd) ** 2) / 2) / (sd * np.sqrt(2 * np.pi))


def test_missing_values_anywhere_give_the_maximum_of_the_likelihood():
    truth = hybrid([0.4, -1, 1, 1, 0.8, 0, 0.5, 1, 0.2, 0.9, -0.7, 0.5, 0, 1, 1.5, 1])
    rows = truth.sample(120, seed=0).mask(np.random.default_rng(0).random((120, 5)) < 0.25)
    net = sumout.fit(truth, rows, prior=0, tolerance=1e-11)
    weights = net["T"].weights
    logistic = [net["T"].intercept, weights["X"], weights["W"], weights["S"][1]]
    found = np.concatenate(
        [net["S"].array[1:], net["X"].array, net["W"].array[[0, 2, 1]], logistic, net["Y"].array], None
    )
    assert net.provenance.log_likelihood == pytest.approx(grid_log_likelihood(found, rows), abs=1e-4)
    assert_allclose(optimize.approx_fprime(found, grid_log_likelihood, 1e-7, rows), 0, atol=5e-3)


def test_it_is_consistent_where_the_child_decides_what_is_missing():
    rows = TRUTH.sample(4000, seed=1)
    rows["Age"] = rows.Age.mask((rows.Treated == "yes") & (np.random.default_rng(0).random(4000) < 0.6))
    net = sumout.fit(TRUTH, rows)
    assert rows.Age.mean() < 48
    assert float(net["Age"].intercepts) == pytest.approx(50, abs=0.5)
    assert net["Treated"].intercept + 50 * net["Treated"].weights["Age"] == pytest.approx(0, abs=0.2)
    assert net["Treated"].weights["Age"] == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize(("states", "parents"), [(3, 3), (6, 5)])
def test_a_softmax_of_several_missing_numbers_has_the_likelihood_of_a_simulation(states, parents):
    rng, names = np.random.default_rng(0), [f"x{i}" for i in range(parents)]
    weights = {name: dict(enumerate(rng.normal(0, 0.7, states))) for name in names}
    truth = Network([*(Continuous(name, Linear(0, sd=1)) for name in names), Logistic("T", range(states), 0, weights)])
    rows = truth.sample(150, seed=0)
    rows.loc[:4, names] = np.nan
    net = sumout.fit(truth, rows)
    shares = net.sample(200_000, seed=0)["T"].value_counts(normalize=True)
    whole = rows[5:]
    known = net["T"].log_density(whole["T"].to_numpy(), whole[names].to_numpy().T).sum()
    known += sum(stats.norm.logpdf(whole[name], *net[name].array).sum() for name in names)
    assert net.provenance.log_likelihood - known == pytest.approx(np.log(shares[rows["T"][:5]]).sum(), abs=0.05)


def test_many_discrete_parents_need_no_cpt():
    names = [f"x{i}" for i in range(40)]
    causes = [Discrete(name, {"a": 0.5, "b": 0.5}) for name in names]
    truth = Network([*causes, Logistic("T", [0, 1], -1, {name: {"b": 2.0 * (name == "x0")} for name in names})])
    rows = truth.sample(1200, seed=0)
    rows.loc[:50, names[:3]] = None
    assert sumout.fit(truth.graph, rows, logistic="T")["T"].weights["x0"]["b"] == pytest.approx(2, abs=0.4)
    rows.loc[0, names] = None
    with pytest.raises(TooLarge, match="One row lacks 'x0'"):
        sumout.fit(truth, rows)


def test_a_constant_parent_or_child_is_harmless():
    ages = [30.5, None, 41.5, 52.5]
    flat = sumout.fit(EDGES[:1], {"Age": [2.5, None, 2.5, 2.5], "Treated": list("abbb")}, kinds={"Age": "continuous"})
    assert (flat["Treated"].weights, special.expit(flat["Treated"].intercept)) == ({"Age": 0}, pytest.approx(0.7))
    with pytest.warns(sumout.Notice, match="only one value"):
        net = sumout.fit(EDGES[:1], {"Age": ages, "Treated": ["a"] * 4}, kinds={"Age": "continuous"})
    assert float(net["Age"].intercepts) == pytest.approx(41.5)


def test_only_a_discrete_variable_of_a_graph_can_be_asked_for():
    rows = TRUTH.sample(50, seed=0)
    with pytest.raises(ModelError, match="'Age' is continuous"):
        sumout.fit(EDGES, rows, logistic=["Age", "Treated"])
    with pytest.raises(ModelError, match="keep their kinds"):
        sumout.fit(TRUTH, rows, logistic="Sex")


@pytest.mark.parametrize("far", [1e5, 1e10])
def test_an_outlier_does_not_flatten_a_weight(far):
    net = Network([Continuous("X", Linear(0, sd=1)), Logistic("Y", ["a", "b"], 0, {"X": 1.26})])
    rows = net.sample(500, seed=0)
    dirty = pd.concat([rows, pd.DataFrame({"X": [far], "Y": ["b"]})])
    assert sumout.fit(net, dirty)["Y"].weights == pytest.approx(sumout.fit(net, rows)["Y"].weights, rel=1e-3)


@pytest.mark.filterwarnings("ignore:.*fitted as hidden")
def test_a_hidden_trait_keeps_its_units():
    answers = [Logistic(f"Q{i}", [0, 1], i / 2 - 1, {"Trait": 1.5}) for i in range(4)]
    net = Network([Continuous("Trait", Linear(0, sd=1)), *answers])
    fitted = sumout.fit(net, net.sample(400, seed=0).assign(Trait=np.nan), restarts=1)
    assert fitted.provenance.training.converged
    assert fitted["Trait"].linear_gaussian().array.tolist() == [0, 1]
    assert np.mean([abs(fitted[each.name].weights["Trait"]) for each in answers]) == pytest.approx(1.5, abs=0.35)
