import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import sumout
from sumout import EvidenceError, FormatError, Gaussian, ModelError, Unreliable

G = Gaussian([1, 2, 3], [[4, 2, 1], [2, 3, 1.5], [1, 1.5, 2]], ["a", "b", "c"])


def random_gaussian(rng, d):
    root = rng.normal(size=(d, d + 2))
    return Gaussian(rng.normal(size=d), root @ root.T)


@given(st.integers(0, 10**6), st.integers(2, 7))
def test_agrees_with_scipy_and_the_textbook_formulas(seed, d):
    rng = np.random.default_rng(seed)
    g, h, x = random_gaussian(rng, d), random_gaussian(rng, d), rng.normal(size=(4, d))
    peer, precision = stats.multivariate_normal(g.mean, g.covariance), np.linalg.inv(g.covariance)
    assert_allclose(g.logpdf(x), peer.logpdf(x), rtol=1e-9)
    assert_allclose(g.entropy(), peer.entropy(), rtol=1e-9)
    assert_allclose(g.mahalanobis(x[0]) ** 2, (x[0] - g.mean) @ precision @ (x[0] - g.mean), rtol=1e-9)
    assert_allclose(g.partial_correlation(0, 1), -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1]))
    ratio, gap = precision @ h.covariance, g.mean - h.mean
    expected = (np.trace(ratio) - d - np.linalg.slogdet(ratio)[1] + gap @ precision @ gap) / 2
    assert_allclose(h.kl_divergence(g.marginal(*reversed(g.variables))), expected, rtol=1e-9)
    seen, rest = np.split(rng.permutation(d), [rng.integers(1, d)])
    post = g.given(dict(zip(seen, x[0, seen], strict=True))).marginal(*rest)
    gain = g.covariance[np.ix_(rest, seen)] @ np.linalg.inv(g.covariance[np.ix_(seen, seen)])
    assert_allclose(post.mean, g.mean[rest] + gain @ (x[0] - g.mean)[seen], atol=1e-9)
    assert_allclose(post.covariance, np.linalg.inv(precision[np.ix_(rest, rest)]), atol=1e-9)
    mapped = (g - h).transform(x, [1, 2, 3, 4])
    assert_allclose(mapped.mean, x @ gap + [1, 2, 3, 4], atol=1e-9)
    assert_allclose(mapped.covariance, x @ (g.covariance + h.covariance) @ x.T, atol=1e-9)


def test_points_with_names_are_matched_by_name():
    columns = {"C ": [0.0, 1.0], "note": ["x", "y"], "a": [2.0, 3.0], "b": [5.0, 4.0]}
    expected, frame = G.logpdf([[2, 5, 0], [3, 4, 1]]), pd.DataFrame(columns)
    for points in (
        columns,
        frame,
        pl.DataFrame(columns),
        pa.table(columns),
        frame.to_records(),
        frame.to_dict("records"),
    ):
        assert_allclose(G.logpdf(points), expected)
    assert G.logpdf(frame.iloc[1]) == pytest.approx(expected[1])
    assert G.pdf(np.zeros((4, 5, 3))).shape == (4, 5)
    assert G.logpdf(np.zeros((0, 3))).shape == (0,)
    with pytest.raises(EvidenceError, match="nothing for 'b'"):
        G.logpdf(frame.rename(columns={"b": "z"}))


def test_numbered_variables_and_rows_of_a_frame_go_by_name_too():
    frame, numbered = pd.DataFrame([[2.0, 5.0, 0.0]]), Gaussian(G.mean, G.covariance)
    assert numbered.marginal(2, 1, 0).logpdf(frame) == pytest.approx(G.logpdf([2, 5, 0]))
    assert G.logpdf(frame) == pytest.approx(G.logpdf([2, 5, 0]))
    assert G.marginal("b").pdf(pd.Series({"a": 9.0, "b": 5.0})) == G.marginal("b").pdf(5)


def test_parameters_with_names_are_matched_by_name():
    covariance = pd.DataFrame(G.covariance, G.variables, G.variables).loc[["b", "c", "a"], ["c", "a", "b"]]
    assert Gaussian({"a": 1, "b": 2, "c": 3}, covariance) == G
    assert Gaussian(pd.Series({"c": 3, "a": 1, "b": 2}), covariance, ["a", "b", "c"]) == G
    assert Gaussian.bivariate({"x": 0, "y": 1}, {"y": 3, "x": 2}, 0.5).covariance.tolist() == [[4, 3], [3, 9]]


def test_a_labelled_mean_in_another_order_does_not_reorder_a_plain_covariance():
    with pytest.raises(ModelError, match="order"):
        Gaussian({"b": 2, "a": 1}, [[1, 0], [0, 9]], ["a", "b"])


def test_maps_by_name():
    gap = G.transform({"gap": {"a": 1, "b": -1}, "twice": {"c": 2}}, {"twice": 1, "gap": 0})
    assert (gap.variables, gap.mean.tolist()) == (("gap", "twice"), [-1, 7])
    assert_allclose(gap.covariance, [[3, -1], [-1, 8]])
    frame = pd.DataFrame({"c": [0, 2], "b": [-1, 0], "a": [1, 0]}, ["gap", "twice"])
    assert G.transform(frame, [0, 1]) == gap
    assert G.transform({"a": 1, "b": 1}).variance == pytest.approx(11)
    assert (np.array([1, 1, 1]) + 2 * G - {"c": 1, "a": 0, "b": 0}).mean.tolist() == [3, 5, 6]
    assert ((1 - G) / 2).mean.tolist() == [0, -0.5, -1]
    assert G.transform(np.eye(3)[:2], names=["p", "q"]).variables == ("p", "q")


def test_one_variable():
    a, peer = G.marginal("a"), stats.norm(1, 2)
    assert (a.sd, a.variance) == (2, 4)
    assert_allclose(a.cdf([-40, 0, 3]), peer.cdf([-40, 0, 3]))
    assert_allclose(a.pdf(pd.Series([0.0, 3.0], ["x", "y"])), peer.pdf([0, 3]))
    assert a.quantile(0.975) == pytest.approx(peer.ppf(0.975))
    assert (Gaussian(5, 0).quantile(0.3), Gaussian(5, 0).cdf([4, 5]).tolist()) == (5, [0, 1])


def test_independence_is_read_from_the_covariance_in_any_units():
    chain = G.transform(np.diag([1e-9, 1, 1e12]), names=G.variables)
    assert chain.independent("a", "c", given="b")
    assert not chain.independent("a", "c")
    assert not chain.independent("a", ["b", "c"])
    assert chain.partial_correlation("a", "c", given=[]) == pytest.approx(G.correlation[0, 2])


def test_boxes():
    r = G.correlation
    orthant = 1 / 8 + (np.arcsin(r[0, 1]) + np.arcsin(r[0, 2]) + np.arcsin(r[1, 2])) / (4 * np.pi)
    p = G.probability({"a": (1, None), "b": (2, np.inf), "c": (3, None)}, tolerance=1e-6)
    assert abs(p - orthant) < 1e-6
    assert 0 < p.stderr < 2.5e-7
    assert G.cdf([1, 2, 3]) == G.cdf([1, 2, 3]) == pytest.approx(orthant, abs=1e-4)
    assert G.probability({"a": (21, None)}) == pytest.approx(stats.norm.sf(10), rel=1e-12, abs=0)
    assert (G.probability({}), G.probability({"a": (1, 1)})) == (1, 0)
    g = random_gaussian(np.random.default_rng(1), 6)
    peer = stats.multivariate_normal(g.mean, g.covariance, seed=0).cdf(np.full(6, 4), lower_limit=np.full(6, -3))
    assert g.probability(dict.fromkeys(range(6), (-3, 4))) == pytest.approx(peer, abs=1e-4)
    with pytest.raises(Unreliable, match="larger error, give tolerance="):
        g.probability(dict.fromkeys(range(6), (-3, 4)), tolerance=1e-13)


def test_samples_and_the_ellipse():
    pair = G.marginal("a", "b")
    draws, ellipse = pair.sample(40_000, seed=1), pair.ellipse(0.9)
    assert draws.equals(pair.sample(40_000, seed=1))
    assert_allclose(draws.cov(), pair.covariance, atol=0.1)
    radius = np.sqrt(stats.chi2.ppf(0.9, 2))
    assert_allclose(pair.mahalanobis(ellipse.points()), radius)
    assert (pair.mahalanobis(draws) < radius).mean() == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize(
    ("mean", "covariance", "message"),
    [
        ([0, 0, 0], [[1, 0.5, 0], [0, 1, 0], [0, 0, 1]], "not symmetric.*'a' and 'b'"),
        ([0, np.nan, 0], np.eye(3), "mean of 'b' is nan"),
        ([0, 0, 0], np.diag([1, 1, np.inf]), "variance of 'c' is inf"),
        ([0, 0, 0], np.diag([1, -1e-30, 1]), "variance of 'b'.*negative"),
        ([0, 0, 0], [[1, 0, 2], [0, 1, 0], [2, 0, 1]], "semidefinite.*'a' and 'c'"),
        ([0, 0, 0], [[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]], "among 'a', 'b', 'c'"),
        ([0, 0, 0], np.eye(2), r"shape \(3, 3\)"),
        ([0, 0], np.eye(2), "3 names for 2"),
        (["x", 0, 0], np.eye(3), "real numbers"),
    ],
)
def test_bad_parameters_are_named(mean, covariance, message):
    with pytest.raises(ModelError, match=message):
        Gaussian(mean, covariance, ["a", "b", "c"])


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: G.logpdf([[0, 0, 0], [0, np.nan, 0]]), "'b' is missing in point 1"),
        (lambda: G.mahalanobis([np.inf, 0, 0]), "'a' is inf"),
        (lambda: G.logpdf([0, 0]), "shape"),
        (lambda: G.given({"a": np.inf}), "value of 'a'"),
        (lambda: G.given({"a": 1, "A": 2}), "twice"),
        (lambda: G.marginal("aa"), "Did you mean 'a'"),
        (lambda: G.probability({"a": (2, 1)}), "bounds of 'a'"),
        (lambda: G.transform([1, np.nan, 0]), "weight of 'b'"),
        (lambda: G.independent("a", "b", given="a"), "only one of"),
        (lambda: G + G.marginal("a", "b"), "same variables"),
        (lambda: G.sd, "marginal"),
    ],
)
def test_bad_questions_are_named(ask, message):
    with pytest.raises(EvidenceError, match=message):
        ask()


def test_it_is_immutable_also_after_pickling():
    copy = pickle.loads(pickle.dumps(G))
    assert copy == G
    with pytest.raises(ValueError, match="read-only"):
        copy.mean[0] = 5
    with pytest.raises(AttributeError):
        copy.mean = 5


def test_saving_keeps_everything(tmp_path):
    path, thin = tmp_path / "g.json", Gaussian.from_factor([0, 0], [[1, 0], [1, 1e-11]], [7, "y"])
    for g in (G, G.given({"a": 0}), Gaussian([1, 2], np.zeros((2, 2))), (0 * G).marginal("a"), thin):
        sumout.save(g, path)
        assert sumout.load(path) == g
    assert sumout.load(path).given({7: 0}).sd == pytest.approx(1e-11, rel=1e-6, abs=0)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"covariance": [[2, 0], [0, 2]]}))
    with pytest.raises(FormatError, match="remove the factor"):
        sumout.load(path)


def test_a_file_of_version_1_opens(tmp_path):
    (tmp_path / "g.json").write_text(
        '{"format": "sumout", "version": 1, "kind": "gaussian", "variables": ["x", "y"], "mean": [0, 1], '
        '"covariance": [[1, 2], [2, 4]], "factor": {"rank": 1, "root": [[1], [2]], "noise": [1e-14, 1e-14], '
        '"slack": [1e-14, 1e-14]}}'
    )
    assert sumout.load(tmp_path / "g.json").given({"x": 1}) == Gaussian(3, 0, ["y"])


def test_a_factor_too_small_to_square_and_division_by_zero_are_refused():
    with pytest.raises(sumout.ModelError, match="1e-170"):
        Gaussian.from_factor([0], [[-1e-170]])
    with pytest.raises(sumout.EvidenceError, match="divided by 0"):
        Gaussian(0, 1) / 0


def test_gaussians_that_differ_in_the_sign_of_zero_are_equal():
    plus, minus = Gaussian([0.0, 1], [[1, 0.0], [0.0, 1]]), Gaussian([-0.0, 1], [[1, -0.0], [-0.0, 1]])
    assert len({plus, minus}) == 1
