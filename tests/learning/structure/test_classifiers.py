import numpy as np
import pandas as pd
import pytest
from laws import reloaded
from scipy.special import expit, softmax
from scipy.stats import multivariate_normal

import sumout
from sumout import FormatError, ModelError, learn
from sumout.data.source import DataSource
from sumout.learning.structure.classifiers.exact_form import ExactForm

pytestmark = pytest.mark.filterwarnings("ignore::sumout.Notice")


def votes(n, seed=0):
    """Ten columns that share a cause, of which each adds to the log odds."""
    rng = np.random.default_rng(seed)
    x = rng.random((n, 10)) < expit(rng.normal(size=(n, 1)))
    p = expit((x - 0.5) @ np.resize([2.0, -1.5], 10) - 1)
    return pd.DataFrame(np.where(x, "aye", "nay")).add_prefix("v").assign(y=rng.random(n) < p), p


COVARIANCE, MEANS = 0.05 * np.eye(3) + 0.95, np.array([[0, 0, 0], [0.4, -0.4, 0]])


def measurements(n, seed=0):
    """The classes differ only in the small differences between three close measurements."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n)
    x = MEANS[y] + rng.multivariate_normal(np.zeros(3), COVARIANCE, n)
    densities = np.array([multivariate_normal(mean, COVARIANCE).pdf(x) for mean in MEANS])
    return pd.DataFrame(x * [1, 100, 1e-3], columns=list("abc")).assign(y=y == 1), densities[1] / densities.sum(axis=0)


def predicted(net, table):
    return net.given_rows(table.drop(columns="y")).marginal("y")[True].to_numpy()


def excess_loss(truth, p):
    return np.mean(truth * np.log(truth / p) + (1 - truth) * np.log((1 - truth) / (1 - p)))


@pytest.fixture(scope="module")
def additive():
    return learn(votes(1000)[0], target="y")


@pytest.fixture(scope="module")
def discriminant():
    return learn(measurements(300)[0], target="y")


def test_many_small_effects_get_a_logistic_regression(additive):
    table, truth = votes(2000, 1)
    assert additive.provenance.method == "additive logistic regression"
    assert excess_loss(truth, predicted(additive, table)) < 0.025
    assert additive.given().marginal("y")[True] == pytest.approx(votes(1000)[0].y.mean(), abs=0.005)
    assert additive.given().marginal("v3")["aye"] == pytest.approx(0.5, abs=0.05)


def test_correlated_measurements_get_a_discriminant_analysis(discriminant):
    table, truth = measurements(2000, 1)
    assert discriminant.provenance.method.endswith("discriminant analysis")
    assert excess_loss(truth, predicted(discriminant, table)) < 0.02
    assert discriminant.given({"y": False, "a": 1}).marginal("b").mean == pytest.approx(95, abs=10)


@pytest.mark.parametrize("name", ["additive", "discriminant"])
def test_a_classifier_answers_every_question_exactly(name, request, tmp_path):
    net, table = request.getfixturevalue(name), (votes if name == "additive" else measurements)(5)[0]
    first, second = table.columns[:2]
    post = net.given({first: table[first][0]})
    assert post.marginal("y").stderr is None
    assert len(post.explain("y", True)) == 1
    assert post.marginal(second) is not None
    assert "y" in post.most_probable()[0].states
    assert not net.given_rows(table.mask(np.eye(*table.shape, dtype=bool))).impute().isna().any(axis=None)
    sumout.save(net, tmp_path / "net.json")
    assert predicted(sumout.load(tmp_path / "net.json"), table) == pytest.approx(predicted(net, table))
    low, high = post.interval("y", draws=50)[True]
    assert 0 < low < post.marginal("y")[True] < high < 1
    assert sumout.load(tmp_path / "net.json").given(post.evidence).interval("y", draws=50)[True] == pytest.approx(
        (low, high), abs=0.03
    )
    with pytest.raises(sumout.EvidenceError, match="cannot tell"):
        net.do({"y": True})


@pytest.mark.parametrize(("name", "draw"), [("additive", votes), ("discriminant", measurements)])
def test_a_saved_classifier_grows_surer_and_better_with_more_rows(name, draw, request, tmp_path):
    net, (table, truth) = request.getfixturevalue(name), draw(100, 1)
    more = sumout.update(reloaded(net, tmp_path), draw(3 * net.provenance.rows, 2)[0])
    before, after = (each.given_rows(table).interval("y", draws=60) for each in (net, more))
    assert 0.35 < (after.True_high - after.True_low).mean() / (before.True_high - before.True_low).mean() < 0.7
    assert excess_loss(truth, predicted(more, table)) < excess_loss(truth, predicted(net, table))


@pytest.mark.parametrize(("draw", "n"), [(votes, 600), (measurements, 300)])
def test_the_intervals_of_a_classifier_hold_the_truth(draw, n):
    (table, truth), nets = draw(60, 9), [learn(draw(n, seed)[0], target="y") for seed in range(1, 5)]
    found = [net.given_rows(table).interval("y", draws=79) for net in nets]
    assert {net.provenance.classifies for net in nets} == {"y"}
    assert np.mean([(each.True_low <= truth) & (truth <= each.True_high) for each in found]) > 0.87


def test_a_regression_follows_new_rows_in_any_batches(additive):
    table = votes(1000, 1)[0]
    table["v0"] = np.where(table.index % 4, table.v0, "away")
    table["y"] |= table.v0 == "away"
    with pytest.warns(sumout.Notice, match="normal approximation"):
        once = sumout.update(additive, table)
    twice = sumout.update(sumout.update(additive, table[:300]), table[300:])
    assert predicted(twice, table) == pytest.approx(predicted(once, table), abs=0.05)
    assert once.given({"v0": "away"}).marginal("y")[True] > 0.9
    assert once.given().marginal("v0")["away"] == pytest.approx(1 / 8, abs=0.01)
    assert once.given().marginal("y")[True] == pytest.approx((table.y.mean() + votes(1000)[0].y.mean()) / 2, abs=0.005)
    assert predicted(sumout.update(additive, table.assign(y=None)), table[1:4]) == pytest.approx(
        predicted(additive, table[1:4])
    )


def test_a_regression_refuses_rows_that_set_it_against_the_earlier_ones(additive):
    table = votes(1000, 1)[0]
    table["y"] = ~table.y
    with pytest.raises(ModelError, match="'y' so far. Refit.*approximate=True"):
        sumout.update(additive, table)
    rough = sumout.update(additive, table, approximate=True)
    assert rough.given().marginal("y")[True] == pytest.approx(0.5, abs=0.02)


def test_a_discriminant_analysis_is_updated_exactly(discriminant):
    later = measurements(100, 1)[0].assign(n=np.arange(100) % 3)
    rows = pd.concat([measurements(300)[0], later.loc[later.index.repeat(later.n)]])
    net = sumout.update(discriminant, later, weights="n")
    assert net.given({"y": True}).marginal("b").mean == pytest.approx(rows.b[rows.y].mean())
    kept = net.provenance.statistics["c"].values
    assert kept.covariance()[1] == pytest.approx(rows[rows.y][["a", "b", "c"]].cov(ddof=0).to_numpy())


def test_what_a_classifier_cannot_do_says_what_can(additive, discriminant):
    with pytest.raises(sumout.EvidenceError, match="numeric='binned'"):
        discriminant.given().sensitivity("y")
    with pytest.raises(ModelError, match="when it is edited"):
        additive.do({"v0": "aye"}, assume_causal=True).given().interval("y")
    with pytest.raises(ModelError, match="Learn it again"):
        sumout.update(additive, votes(5)[0].assign(y="maybe"))


def test_bif_holds_a_logistic_regression_and_says_how_to_get_one(additive, discriminant, tmp_path):
    path, table = tmp_path / "net.bif", votes(5)[0]
    sumout.save(additive, path)
    assert sumout.load(path).given_rows(table.drop(columns="y")).marginal("y").to_numpy()[:, 1] == pytest.approx(
        predicted(additive, table)
    )
    with pytest.raises(FormatError, match="numeric='binned'"):
        sumout.save(discriminant, path)
    sumout.save(learn(measurements(300)[0], target="y", numeric="binned"), path)


def test_the_exact_form_gives_the_regression_and_keeps_the_classes_shares():
    rng = np.random.default_rng(0)
    codes = (rng.integers(3, size=(800, 1)) + (rng.random((800, 14)) < 0.3)) % 3
    effects, intercept = dict(enumerate(rng.normal(size=(14, 3, 3)) / 2)), np.array([0.0, 1.0, -1.0])
    expected = softmax(intercept + sum(effects[at][codes[:, at]] for at in effects), axis=1)
    y = (expected.cumsum(axis=1) < rng.random((800, 1))).sum(axis=1)
    table = pd.DataFrame(codes).add_prefix("x").assign(y=y)
    data = DataSource(table).held()
    net = sumout.Network(ExactForm.of(data, data, 14, effects, 0).nodes(intercept, effects))
    assert any(len(node.parents) == 2 and "y" in node.parents for node in net.nodes)
    assert net.given_rows(table.drop(columns="y")).marginal("y").to_numpy() == pytest.approx(expected, abs=1e-9)
    assert list(net.given().marginal("y").values()) == pytest.approx(np.bincount(y) / 800, abs=0.01)


def test_missing_values_are_summed_out_without_much_loss():
    (table, _), (new, truth) = votes(600), votes(1000, 1)
    gaps = np.random.default_rng(0).random(table.shape) < 0.1
    assert excess_loss(truth, predicted(learn(table.mask(gaps), target="y"), new)) < 0.05


def test_an_interaction_keeps_the_searched_graph():
    a, b, flip = np.random.default_rng(0).random((3, 400)) < [[0.3], [0.3], [0.05]]
    table = pd.DataFrame({"a": a, "b": b, "y": a ^ b ^ flip})
    net = learn(table, target="y")
    assert net.given({"a": True, "b": True}).marginal("y")[True] < 0.25
    assert sumout.update(net, table).provenance.rows == 800


@pytest.mark.parametrize("said", [{"prior": 10}, {"method": sumout.HillClimbing()}, {"forbidden": [("y", "a")]}])
def test_a_search_that_the_user_steers_has_no_rivals(said):
    assert learn(measurements(100)[0], target="y", **said).provenance.score is not None


def test_the_order_of_rows_and_columns_does_not_matter(discriminant):
    table = measurements(300)[0]
    assert predicted(learn(table.iloc[::-1, ::-1], target="y"), table) == pytest.approx(predicted(discriminant, table))


def test_a_column_may_have_values_only_where_the_target_has_none():
    table = measurements(200)[0]
    table = table.assign(y=table.y.astype(object).mask(table.index < 50), d=table.a.where(table.index < 50) ** 3)
    assert np.isfinite(predicted(learn(table, target="y"), table)).all()


def test_wide_noise_is_not_believed():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(260, 40))).add_prefix("x").assign(y=rng.random(260) < 0.5)
    assert excess_loss(0.5, predicted(learn(table[:60], target="y"), table[60:])) < 0.1
