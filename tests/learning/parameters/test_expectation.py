"""The E-step against dense Gaussians, by each of its routes, and models that only the junction tree can fit."""

import math

import numpy as np
import pandas as pd
import pytest
from mixed_oracle import Oracle, network_of, random_case, random_nodes
from scipy import stats

import sumout
from sumout import Continuous, Discrete, Linear, Network
from sumout.engine.clg import expectation

ROUTES = {"enumerated": (1e7, 1e7), "one layout": (1, 1e7), "a layout for each pattern": (1, 1), "chosen": (300, 3000)}


@pytest.fixture(params=ROUTES)
def route(request, monkeypatch):
    quick, planning = ROUTES[request.param]
    monkeypatch.setattr(expectation, "_QUICK", quick)
    monkeypatch.setattr(expectation, "_LAYOUT", 0 if quick == 1 else planning)
    monkeypatch.setattr(expectation, "_ALONE", planning)
    monkeypatch.setattr(expectation, "_BLOCK_ENTRIES", 200)


def as_arrays(nodes, rows):
    discrete, continuous = ([node for node in nodes if key in node] for key in ("states", "cases"))
    states = [[n["states"].index(row[n["name"]]) if n["name"] in row else -1 for row in rows] for n in discrete]
    numbers = [[row.get(node["name"], math.nan) for row in rows] for node in continuous]
    return np.array(states, np.int32).reshape(-1, len(rows)), np.array(numbers)


def gapped_rows(random, nodes, n, share):
    cases = (random_case(random, nodes) for _ in range(n))
    return [{name: value for name, value in case.items() if random.random() > share} for case in cases]


def parents_of(node):
    return node["parents"] if "states" in node else [*node["by"], *node["on"]]


def oracle_statistics(nodes, rows, weights):
    """Each family's weight, sums and sums of products, over the rows that observe it or a descendant."""
    states = {node["name"]: node.get("states") for node in nodes}
    sums, logs = {name: {} for name in states}, []
    for row, weight in zip(rows, weights, strict=True):
        oracle, needed = Oracle(nodes, row), set(row)
        logs.append(oracle.log_evidence)
        for node in reversed(nodes):
            if node["name"] not in needed:
                continue
            needed.update(parents_of(node))
            family = [*parents_of(node), node["name"]]
            columns = [oracle.names.index(name) for name in family if not states[name]]
            for share, term in zip(oracle.weights, oracle.terms, strict=True):
                case = tuple(states[name].index(term.states[name]) for name in family if states[name])
                mean = np.append(1.0, term.mean[columns])
                products = np.outer(mean, mean) + np.pad(term.covariance[np.ix_(columns, columns)], (1, 0))
                sums[node["name"]][case] = sums[node["name"]].get(case, 0) + weight * share * products
    return sums, logs


@pytest.mark.parametrize("seed", range(8))
def test_expected_statistics_match_dense_gaussians(seed, route):
    random = np.random.default_rng(seed)
    nodes = random_nodes(random, seed % 4, 2 + seed)
    rows, weights = gapped_rows(random, nodes, 12, 0.5), random.random(12) * (np.arange(12) > 0)
    sums, logs = oracle_statistics(nodes, rows, weights)
    compiled, arrays = network_of(nodes).compiled, as_arrays(nodes, rows)
    counts, moments, found = expectation.expected_statistics(compiled, *arrays, weights)
    np.testing.assert_allclose([found, expectation.log_likelihoods(compiled, *arrays)], [logs, logs], atol=1e-9)
    for variable, node in enumerate(nodes[: seed % 4]):
        for case, count in np.ndenumerate(compiled.discrete.table(variable, counts)):
            assert count == pytest.approx(np.sum(sums[node["name"]].get(case, 0)), abs=1e-10)
    for node, each in zip(nodes[seed % 4 :], moments, strict=True):
        for case, weight in np.ndenumerate(each.weight):
            mean = np.append(1.0, each.mean[case])
            products = weight * np.outer(mean, mean) + np.pad(each.scatter[case], (1, 0))
            np.testing.assert_allclose(products, sums[node["name"]].get(case, 0), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_draws_follow_each_rows_posterior(seed, route, monkeypatch):
    monkeypatch.setattr(expectation, "_BLOCK_ENTRIES", 1 << 16)
    random, n = np.random.default_rng(seed), 4000
    nodes = random_nodes(random, 3, 5)
    rows = gapped_rows(random, nodes, 3, 0.6)
    before = [array.repeat(n, axis=1) for array in as_arrays(nodes, rows)]
    states, numbers = expectation.drawn(network_of(nodes).compiled, *before, random)
    assert np.array_equal(np.where(before[0] < 0, -1, states), before[0])
    assert np.array_equal(np.where(np.isnan(before[1]), math.nan, numbers), before[1], equal_nan=True)
    for i, row in enumerate(rows):
        oracle, span = Oracle(nodes, row), slice(i * n, (i + 1) * n)
        for line, node in zip(states[:, span], nodes[:3], strict=True):
            assert (line == 0).mean() == pytest.approx(oracle.probability(**{node["name"]: "a"}), abs=2.5 / n**0.5)
        gaps = numbers[:, span] - np.array([oracle.moments(name)[0] for name in oracle.names])[:, None]
        products = gaps[:, None] * gaps
        assert (abs(gaps.mean(axis=1)) <= 5 * gaps.std(axis=1) / n**0.5 + 1e-9).all()
        assert (abs(products.mean(axis=2) - oracle.covariance()) <= 5 * products.std(axis=2) / n**0.5 + 1e-9).all()


def unrolled_hmm(steps, gap=4.0, stay=0.8):
    nodes = [Discrete("S0", {"low": 0.5, "high": 0.5})]
    for t in range(1, steps):
        nodes.append(Discrete.from_array(f"S{t}", ["low", "high"], [[stay, 1 - stay], [1 - stay, stay]], [f"S{t - 1}"]))
    cases = {"low": Linear(0, sd=1), "high": Linear(gap, sd=1)}
    return Network([*nodes, *(Continuous(f"Y{t}", cases, by=[f"S{t}"]) for t in range(steps))])


def forward_algorithm(net, rows):
    logs = np.zeros((len(rows), 1))
    for t in range(len(net) // 2):
        with np.errstate(divide="ignore"):
            logs = np.logaddexp.reduce(logs[:, :, None] + np.log(net[f"S{t}"].array.reshape(-1, 2)), axis=1)
        densities = stats.norm.logpdf(rows[[f"Y{t}"]].to_numpy(), net[f"Y{t}"].intercepts, net[f"Y{t}"].sds)
        logs = logs + np.nan_to_num(densities)
    return np.logaddexp.reduce(logs, axis=1)


@pytest.mark.parametrize("share", [0, 0.1])
def test_an_unrolled_hmm_fits_with_its_states_hidden(share):
    truth, hidden = unrolled_hmm(20), [f"S{t}" for t in range(20)]
    rows = truth.sample(400, seed=0).drop(columns=hidden)
    rows = rows.mask(np.random.default_rng(0).random(rows.shape) < share)
    net = sumout.fit(truth.graph, rows, hidden=dict.fromkeys(hidden, 2), restarts=1, tolerance=1e-5)
    assert net.provenance.log_likelihood == pytest.approx(forward_algorithm(net, rows).sum(), rel=1e-10)
    assert net.provenance.log_likelihood > forward_algorithm(truth, rows).sum()
    for t in range(20):
        assert sorted(net[f"Y{t}"].intercepts) == pytest.approx([0, 4], abs=0.4)


def test_the_work_on_an_unrolled_hmm_is_linear_in_the_steps():
    def entries_and_terms(steps):
        compiled = unrolled_hmm(steps).compiled
        expectation.expected_statistics(compiled, np.full((steps, 64), -1, np.int32), np.ones((steps, 64)), np.ones(64))
        (block,) = (held for held, _ in compiled.discrete.plans._held.values() if hasattr(held, "with_densities"))
        ((strategy, _),) = block._model.circuits._held.values()
        return np.array([block.first[-1], len(strategy.unrolled.terms)])

    assert entries_and_terms(80) / entries_and_terms(20) == pytest.approx([4, 4], rel=0.1)


def test_densities_too_far_apart_for_floats_keep_their_ratio():
    net = unrolled_hmm(12, gap=60.0, stay=1.0)
    rows = pd.DataFrame([[0.0] * 7 + [60.0] * 5, [60.0] * 12, [0.0, 60.0] * 6], columns=[f"Y{t}" for t in range(12)])
    arrays = np.full((12, 3), -1, np.int32), rows.to_numpy().T.copy()
    counts, _, logs = expectation.expected_statistics(net.compiled, *arrays, np.ones(3))
    np.testing.assert_allclose(logs, forward_algorithm(net, rows), rtol=1e-12)
    np.testing.assert_allclose(net.compiled.discrete.table(0, counts), [1.5, 1.5])


def test_a_value_that_only_an_impossible_state_explains_keeps_the_ratio_of_the_others(route):
    cases = {"a": Linear(0, sd=1), "b": Linear(1, sd=1), "c": Linear(100, sd=1)}
    net = Network([Discrete("S", {"a": 0.5, "b": 0.5, "c": 0}), Continuous("Y", cases, by=["S"])])
    numbers = np.array([[100.0, 0.5] * 32])
    counts, _, logs = expectation.expected_statistics(
        net.compiled, np.full((1, 64), -1, np.int32), numbers, np.ones(64)
    )
    np.testing.assert_allclose(logs, np.logaddexp(*stats.norm.logpdf(numbers, [[0], [1]])) - math.log(2), rtol=1e-12)
    np.testing.assert_allclose(counts[:3], [16, 48, 0])


def test_a_long_hidden_gaussian_chain_needs_no_dense_matrix():
    steps = 2000
    chain = [Continuous(f"X{t}", Linear(0, {f"X{t - 1}": 1} if t else {}, sd=1)) for t in range(steps)]
    net = Network([*chain, *(Continuous(f"Y{t}", Linear(0, {f"X{t}": 1}, sd=2)) for t in range(steps))])
    numbers = np.vstack([np.full((steps, 1), math.nan), np.ones((steps, 1))])
    _, moments, _ = expectation.expected_statistics(net.compiled, np.zeros((0, 1), np.int32), numbers, np.ones(1))
    assert moments[steps - 1].scatter[1, 1] == pytest.approx((math.sqrt(17) - 1) / 2)  # the Kalman filter's limit


def test_a_row_that_no_query_could_take_is_refused_by_name():
    edges = [edge for t in range(50) for edge in ((f"S{t}", f"X{t}"), (f"X{t}", f"Y{t}"), (f"X{t}", f"X{t + 1}"))][:-1]
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 50)), columns=[f"Y{t}" for t in range(50)])
    hidden = {f"S{t}": 2 for t in range(50)} | {f"X{t}": "continuous" for t in range(50)}
    with pytest.raises(sumout.TooLarge, match=r"One row lacks 'S0'.*numeric="):
        sumout.fit(edges, rows, hidden=hidden)


def test_auxiliary_variables_impossible_rows_and_rows_without_numbers(route):
    causes = [Discrete(name, {"no": 0.7, "yes": 0.3}) for name in "ABC"]
    effect = sumout.NoisyMax("E", ["no", "yes"], {name: {"yes": {"no": 0.4, "yes": 0.6}} for name in "ABC"})
    net = Network([*causes, effect, Continuous("X", {"no": Linear(0, sd=1), "yes": Linear(2, sd=1)}, by=["E"])])
    rows = [{"X": 1.5}, {"A": "yes", "X": -1.0}, {"E": "yes"}, {}, {"A": "no", "B": "no", "C": "no", "E": "yes"}]
    states = np.array([[net[v].index(row[v]) if v in row else -1 for row in rows] for v in "ABCE"], np.int32)
    numbers = np.array([[row.get("X", math.nan) for row in rows]])
    on = 1 - 0.82**3, 1 - 0.4 * 0.82**2
    densities = [(1 - p) * stats.norm.pdf(x) + p * stats.norm.pdf(x, 2) for p, x in zip(on, (1.5, -1), strict=True)]
    found = np.exp(expectation.log_likelihoods(net.compiled, states, numbers))
    np.testing.assert_allclose(found, [densities[0], 0.3 * densities[1], on[0], 1, 0], rtol=1e-12)
    states, numbers = expectation.drawn(net.compiled, states, numbers, np.random.default_rng(0))
    assert (states.shape, states.min(), np.isfinite(numbers).all()) == ((4, 5), 0, True)
