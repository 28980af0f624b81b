import math

import numpy as np
import pytest

import sumout
from sumout import DataError, Gaussian, HiddenMarkov, MarkovChain, ModelError, Notice

CHAIN = MarkovChain({0: {0: 0.95, 1: 0.05}, 1: {0: 0.1, 1: 0.9}})
LETTERS = HiddenMarkov(CHAIN, {0: {"a": 0.7, "b": 0.2, "c": 0.1}, 1: {"a": 0.1, "b": 0.2, "c": 0.7}})
VECTORS = HiddenMarkov(CHAIN, {0: Gaussian([0, 0], [[1, 0.8], [0.8, 1]]), 1: Gaussian([3, -1], [[2, -1], [-1, 1]])})


def means(model):
    return np.array([gaussian.mean for gaussian in model.emissions.values()])


def test_recovers_symbols_from_many_sequences_with_missing_values():
    sequences = [[None if t % 7 == 3 else s for t, s in enumerate(LETTERS.sample(200, seed=i))] for i in range(60)]
    model = HiddenMarkov.fit([*sequences, []], states=["low", "high"])
    assert model.training.converged
    np.testing.assert_allclose(model.chain.matrix, CHAIN.matrix, atol=0.02)
    assert model.emissions["high"].to_dict() == pytest.approx(LETTERS.emissions[1].to_dict(), abs=0.03)


def test_recovers_vectors_with_missing_values_and_never_loses_likelihood():
    values = VECTORS.sample(4000, seed=0).to_numpy()
    values = np.where(np.random.default_rng(0).random(values.shape) < 0.3, np.nan, values)
    model = HiddenMarkov.fit([values], 2, prior=0, restarts=2, tolerance=1e-5)
    assert (np.diff(model.training.history) > 0).all()
    np.testing.assert_allclose(means(model), means(VECTORS), atol=0.1)
    np.testing.assert_allclose(model.emissions[1].covariance, VECTORS.emissions[1].covariance, atol=0.2)
    diagonal = HiddenMarkov.fit([values], 2, emissions="diagonal", restarts=1, tolerance=1e-4)
    assert (diagonal.emissions[0].covariance[0, 1], diagonal.n_parameters) == (0, model.n_parameters - 2)


def test_units_and_origin_do_not_matter():
    values = VECTORS.sample(500, seed=1).to_numpy()
    plain, moved = (HiddenMarkov.fit([each], 2, restarts=2) for each in (values, values * [1, 1e-20] + [1e9, 0]))
    np.testing.assert_allclose(moved.emissions[0].sds, plain.emissions[0].sds * [1, 1e-20], rtol=1e-5)


@pytest.mark.parametrize("source", [LETTERS, VECTORS])
def test_the_thread_count_changes_nothing(source):
    sequences, found = [source.sample(20_000, seed=i) for i in range(4)], []
    for threads in (1, 3):
        sumout.set_threads(threads)
        try:
            found += [HiddenMarkov.fit(sequences, 3, restarts=n, iterations=3, tolerance=0).training for n in (1, 3)]
        finally:
            sumout.set_threads(None)
    assert found[:2] == found[2:]


def test_a_mean_that_starts_far_from_all_data():
    start = HiddenMarkov(CHAIN, {0: Gaussian(0, 1), 1: Gaussian(1e6, 1)})
    values = np.random.default_rng(0).normal(2, 1, 300)
    for prior in (0, 1):
        with pytest.warns(Notice, match="Too few steps fall to the states 1"):
            model = HiddenMarkov.fit([values], start=start, prior=prior)
        assert means(model)[:, 0] == pytest.approx([values.mean(), 1e6])
        assert model.chain.matrix.sum(axis=1) == pytest.approx([1, 1])


def test_every_mean_starts_far_from_the_data():
    values = np.random.default_rng(0).normal(1e9, 1, 300)
    start = HiddenMarkov(MarkovChain({0: {0: 1}}), {0: Gaussian(0, 1)})
    model = HiddenMarkov.fit([values], start=start, iterations=1, tolerance=0)
    assert model.emissions[0].sd == pytest.approx(values.std(), rel=1e-6)


def test_tied_values_do_not_collapse_a_state():
    random = np.random.default_rng(0)
    rain = np.where(np.arange(600) // 20 % 2, 0, random.gamma(4, 2, 600).round(1))
    with pytest.warns(Notice, match="tied"):
        model = HiddenMarkov.fit([rain], 2, restarts=2)
    assert model.emissions[0].sd == pytest.approx(0.1 / 12**0.5)
    with pytest.warns(Notice, match="follow from each other"):
        doubled = HiddenMarkov.fit([np.outer(random.normal(size=300), [1, 2])], 1)
    assert doubled.emissions[0].rank == 2


def test_labels_are_counted():
    model = HiddenMarkov.fit(["xxy", "yy"], labels=[["p", "p", "q"], ["q", "p"]], prior=0)
    assert model.chain.matrix.tolist() == [[0.5, 0.5], [1, 0]]
    assert model.emissions["p"].to_dict() == pytest.approx({"x": 2 / 3, "y": 1 / 3})
    with pytest.warns(Notice, match="never saw 'z'"):
        assert model.log_probability("z") == -math.inf
    numbers = HiddenMarkov.fit([[0.5, 1.5, 10.0, 14.0, 1.25]], labels=[["p", "p", "q", "q", "p"]])
    assert (numbers.emissions["q"].mean[0], numbers.emissions["q"].sd) == pytest.approx((12, 2))


def test_a_few_labels_name_the_states():
    states, symbols = LETTERS.simulate(8000, seed=2)
    labels = [("first", "second")[state] if t % 50 == 0 else None for t, state in enumerate(states)]
    model = HiddenMarkov.fit([symbols], labels=[labels])
    assert model.emissions["second"]["c"] == pytest.approx(0.7, abs=0.05)


def test_by_default_nothing_held_out_is_impossible():
    model = HiddenMarkov.fit(["xxy"], labels=[["p", "p", "q"]])
    with pytest.warns(Notice, match="never saw 'z'"):
        score, filtered = model.score(["yyxz"]), model.filter("xz")
    assert (math.isfinite(score.log_probability), score.symbols, score.unseen) == (True, 4, 1)
    np.testing.assert_allclose(filtered, model.filter(["x", None]))


def test_the_zeros_of_a_start_stay():
    start = HiddenMarkov(MarkovChain({0: {0: 0.5, 1: 0.5}, 1: {1: 1}}, 0), LETTERS.emissions)
    model = HiddenMarkov.fit(["aaabaccbcc", "abccc"], start=start)
    assert (model.chain.matrix[1, 0], model.chain.initial[1]) == (0, 0)


@pytest.mark.parametrize(
    ("sequences", "options", "error", "message"),
    [
        ("abab", {"states": 2}, DataError, "list of sequences"),
        ([0.5, 1.5], {"states": 2}, DataError, "list of sequences"),
        (np.ones((5, 2)), {"states": 2}, DataError, "one sequence or many"),
        ([[]], {"states": 2}, DataError, "nothing to fit"),
        (["abab"], {}, ModelError, "states=.auto."),
        (["abab"], {"states": 5}, DataError, "more than the 4 steps"),
        (["abab"], {"states": 2, "prior": -1}, ModelError, "prior must be"),
        (["abab"], {"labels": ["pq"]}, DataError, "4 steps and 2 labels"),
        ([[0.5, 0.5]], {"states": 1}, DataError, "one value only"),
        ([[0.5, math.inf]], {"states": 1}, DataError, "Step 1 holds inf"),
        ([[0.5, 1]], {"states": 1, "emissions": "categorical"}, DataError, "fractional"),
        (["ab" * 10**6], {"states": 10**6}, sumout.TooLarge, "needs about"),
    ],
)
def test_wrong_input(sequences, options, error, message):
    with pytest.raises(error, match=message):
        HiddenMarkov.fit(sequences, **options)
