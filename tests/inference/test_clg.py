import gzip
import json
import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from mixed_oracle import Oracle, network_of, random_case, random_nodes
from scipy import stats

import sumout
from sumout import Continuous, Discrete, ImpossibleEvidence, Likelihood, Linear, Network, TooLarge
from sumout.engine.clg import answers, layout

COIN = {"a": 0.5, "b": 0.5}
FEVER = Network(
    [
        Discrete("Flu", {"no": 0.9, "yes": 0.1}),
        Continuous("Temp", {"no": Linear(36.8, sd=0.3), "yes": Linear(38.5, sd=0.7)}, by=["Flu"]),
        Continuous("Pulse", Linear(-300, {"Temp": 10}, sd=5)),
    ]
)


def assert_agrees(post, oracle, rtol=1e-8, atol=1e-9):
    assert post.log_evidence == pytest.approx(oracle.log_evidence, rel=rtol, abs=1e-8)
    marginals = post.marginals()
    for name in set(oracle.names) - set(post.evidence):
        assert (marginals[name].mean, marginals[name].variance) == pytest.approx(oracle.moments(name), rtol, atol)
    for name, node in oracle.discrete.items():
        expected = [oracle.probability(**{name: state}) for state in node["states"]]
        assert marginals[name].values() == pytest.approx(expected, rel=rtol, abs=1e-10)


def question(seed, n_discrete=3, n_continuous=7, noiseless=0.0):
    random = np.random.default_rng(seed)
    nodes = random_nodes(random, seed % (n_discrete + 1), n_continuous, noiseless, random.choice([0.2, 0.5]))
    share = random.random()
    return nodes, {name: value for name, value in random_case(random, nodes).items() if random.random() < share}


@pytest.mark.parametrize("noiseless", [0, 0.5])
def test_random_networks_match_exact_arithmetic(noiseless):
    for seed in range(40):
        nodes, evidence = question(seed, noiseless=noiseless)
        if seed % 5 == 0 and "x5" in evidence:
            evidence["x5"] += 0.25
        oracle = Oracle(nodes, evidence, number=Fraction)
        # Which of two tied values has the density follows the order of the nodes.
        post = network_of(nodes if noiseless else nodes[::-1]).given(evidence)
        if oracle.log_evidence == -math.inf:
            with pytest.raises(ImpossibleEvidence) as caught:
                post.marginal("x0")
            assert Oracle(nodes, caught.value.findings, number=Fraction).log_evidence == -math.inf
            continue
        assert (post.marginal("x6").mean, post.marginal("x6").variance) == pytest.approx(oracle.moments("x6"), abs=1e-9)
        assert_agrees(post, oracle)
        assert post.joint(*oracle.names).covariance == pytest.approx(oracle.covariance(), abs=1e-8)


def test_the_frontier_algorithm_matches_enumeration(monkeypatch):
    monkeypatch.setattr(answers, "_FEW", 1)
    monkeypatch.setattr(layout, "_OVERHEAD", 1e6)
    for seed in range(40):
        random = np.random.default_rng(seed)
        nodes = random_nodes(random, 5, 6, density=0.25)
        evidence = {name: value for name, value in random_case(random, nodes).items() if random.random() < 0.15}
        assert_agrees(network_of(nodes).given(evidence), Oracle(nodes, evidence))


def test_wider_gaussian_networks():
    for seed in range(6):
        random = np.random.default_rng(seed)
        nodes = random_nodes(random, 0, 150, density=0.012)
        share = (0.1, 0.6)[seed % 2]
        evidence = {name: value for name, value in random_case(random, nodes).items() if random.random() < share}
        assert_agrees(network_of(nodes).given(evidence), Oracle(nodes, evidence), 1e-7, 1e-7)


def test_soft_and_set_evidence_and_the_most_probable_states():
    nodes, evidence = question(7)
    evidence = {name: value for name, value in evidence.items() if name.startswith("x")} | {"x6": 1.0}
    likelihood = dict(zip(nodes[0]["states"], [3, 0.5, 1], strict=False))
    allowed = {state: float(state != "c") for state in nodes[1]["states"]}
    oracle = Oracle(nodes, evidence, {"d0": likelihood, "d1": allowed})
    post = network_of(nodes).given(evidence | {"d0": Likelihood(likelihood), "d1": {"a", "b"}})
    assert_agrees(post, oracle)
    assert [found.probability for found in post.most_probable(3)] == pytest.approx(sorted(oracle.weights)[::-1][:3])
    assert post.joint("d2", "d0")["a", "b"] == pytest.approx(oracle.probability(d2="a", d0="b"))
    with pytest.raises(sumout.EvidenceError, match="'x1' is continuous"):
        post.most_probable(over=["d0", "x1"])


def test_units_do_not_matter():
    for seed in range(20):
        nodes, evidence = question(seed, noiseless=0.4 * (seed % 4 == 0))
        unit = {f"x{i}": 10.0 ** ((seed + 7 * i) % 11 * 6 - 30) for i in range(7)}
        before = network_of(nodes).given(evidence).marginals()
        for node in nodes:
            for case in node.get("cases", ()):
                own = unit[node["name"]]
                case["weights"] = [w * own / unit[name] for w, name in zip(case["weights"], node["on"], strict=True)]
                case["intercept"], case["sd"] = case["intercept"] * own, case["sd"] * own
        scaled = {name: value * unit[name] if name in unit else value for name, value in evidence.items()}
        after = network_of(nodes).given(scaled).marginals()
        for name, scale in unit.items():
            expected = before[name].mean, before[name].sd
            assert (after[name].mean / scale, after[name].sd / scale) == pytest.approx(expected, abs=1e-9)


def test_a_small_difference_of_vague_variables_keeps_its_digits():
    net = Network(
        [
            Continuous("X", Linear(0, sd=1e9)),
            Continuous("Y", Linear(0, {"X": 1}, sd=1)),
            Continuous("Gap", Linear(0, {"Y": 1, "X": -1}, sd=0)),
        ]
    )
    assert net.given().marginals()["Gap"].variance == pytest.approx(1, rel=1e-6)
    assert net.given({"Y": 5}).marginals()["X"].variance == pytest.approx(1, rel=1e-12)


def test_the_marginal_is_the_true_mixture():
    pulse, x = FEVER.given().marginal("Pulse"), np.array([50, 68, 80, 120])
    parts = [(0.9, stats.norm(68, math.hypot(3, 5))), (0.1, stats.norm(85, math.hypot(7, 5)))]
    assert pulse.pdf(x) == pytest.approx(sum(weight * part.pdf(x) for weight, part in parts))
    assert pulse.cdf(x) == pytest.approx(sum(weight * part.cdf(x) for weight, part in parts))
    assert pulse.quantile(pulse.cdf(x)) == pytest.approx(x)
    assert pulse.quantile([0, 1]).tolist() == [-math.inf, math.inf]
    joint = FEVER.given().joint("Pulse", "Flu")
    assert {part.states["Flu"]: part.probability for part in joint} == pytest.approx({"no": 0.9, "yes": 0.1})
    assert joint.pdf([80]) == pytest.approx(pulse.pdf(80))
    assert isinstance(FEVER.given({"Flu": "yes"}).joint("Temp", "Pulse"), sumout.Gaussian)
    for wrong in (1.5, math.nan, "half"):
        with pytest.raises(sumout.EvidenceError):
            pulse.quantile(wrong)


def test_a_point_mass_outweighs_any_density():
    stuck = {"a": Linear(0, sd=0), "b": Linear(0, sd=1e-9)}
    net = Network([Discrete("S", {"a": 1e-30, "b": 1}), Continuous("X", stuck, ["S"])])
    assert net.given({"X": 0}).marginal("S")["a"] == pytest.approx(1, abs=1e-15)
    assert net.given({"X": 0}).log_evidence == pytest.approx(math.log(1e-30))
    assert net.given({"X": 1e-12}).marginal("S")["b"] == 1
    assert net.given({"X": 0, "S": Likelihood({"a": 0, "b": 1})}).log_evidence == pytest.approx(
        stats.norm.logpdf(0, 0, 1e-9)
    )
    half = net.replace(Discrete("S", COIN)).given().marginal("X")
    assert (half.cdf(0), half.quantile(0.3), half.quantile(0.7), half.pdf(0)) == (0.75, 0, 0, math.inf)


def test_an_exact_relation():
    net = Network([Continuous("X", Linear(0, sd=1)), Continuous("Y", Linear(0, {"X": 2}, sd=0)), *FEVER.nodes])
    y = net.given({"X": 1}).marginal("Y")
    assert (y.mean, y.variance, y.quantile(0.1)) == (2, 0, 2)
    assert net.given({"X": 0.1, "Y": 0.2}).log_evidence == pytest.approx(stats.norm.logpdf(0.1))
    with pytest.raises(ImpossibleEvidence) as caught:
        net.given({"X": 1, "Temp": 37, "Y": 0}).marginal("Flu")
    assert caught.value.findings == {"X": 1, "Y": 0}


def test_sharp_sensors_that_disagree_are_not_impossible():
    sharp = {"a": Linear(0, sd=1e-3), "b": Linear(1, sd=1e-3)}
    copy = Discrete("T", {"a": {"a": 1, "b": 0}, "b": {"b": 1}}, parents=["S"])
    net = Network(
        [Discrete("S", {"a": 0.3, "b": 0.7}), copy, Continuous("X", sharp, ["S"]), Continuous("Y", sharp, ["T"])]
    )
    post = net.given({"X": 0, "Y": 1})
    assert post.marginal("T")["a"] == pytest.approx(0.3)
    assert post.log_evidence == pytest.approx(stats.norm.logpdf([0, 1], 0, 1e-3).sum())
    assert (post.sample(4000, seed=0)["S"] == "a").mean() == pytest.approx(0.3, abs=0.03)


def test_many_discrete_parents_with_their_own_sensors():
    nodes = [Discrete("Mode", COIN)]
    for i in range(300):
        nodes.append(Discrete(f"S{i}", {"a": COIN, "b": COIN}, parents=["Mode"]))
        nodes.append(Continuous(f"X{i}", {"a": Linear(0, sd=1), "b": Linear(2, sd=1)}, [f"S{i}"]))
        nodes.append(Continuous(f"Y{i}", Linear(0, {f"X{i}": 1}, sd=1)))
    post = Network(nodes).given({f"Y{i}": 1.0 for i in range(300)})
    x = post.marginals()["X299"]
    assert (x.mean, x.variance, post.log_evidence) == pytest.approx((1, 0.75, 300 * stats.norm.logpdf(1, 0, 2**0.5)))


def test_a_long_switching_chain_has_moments_but_no_density():
    step, slope, shift = np.array([[0.9, 0.1], [0.3, 0.7]]), np.array([0.5, -0.9]), np.array([0.0, 1.0])
    nodes = [Discrete("S0", COIN), Continuous("X0", Linear(2, sd=0))]
    shares, first, second = np.full(2, 0.5), np.full(2, 1.0), np.full(2, 2.0)  # E[X^k; S], for k = 0, 1, 2
    for t in range(1, 120):
        nodes.append(Discrete.from_array(f"S{t}", ["a", "b"], step, [f"S{t - 1}"]))
        nodes.append(Continuous.from_arrays(f"X{t}", shift, slope[:, None], [1, 1], [f"S{t}"], [f"X{t - 1}"]))
        shares, first, second = shares @ step, first @ step, second @ step
        second = slope**2 * second + 2 * slope * shift * first + (shift**2 + 1) * shares
        first = slope * first + shift * shares
    net = Network(nodes)
    last = net.given().marginal("X119")
    assert (last.mean, last.variance) == pytest.approx((first.sum(), second.sum() - first.sum() ** 2), rel=1e-10)
    with pytest.raises(TooLarge, match=r"method=sumout.Sampling\(\)"):
        last.pdf(0)
    with pytest.raises(TooLarge, match="Sampling"):
        net.given({"X119": 0}).marginal("S0")
    assert net.cost().operations < 1e9 < net.cost(["X119"]).operations
    assert math.isfinite(net.do({f"S{t}": "a" for t in range(120)}).given({"X119": 0}).log_evidence)


def test_a_long_filter_stays_narrow():
    n = 3000
    nodes = [Continuous(f"X{t}", Linear(0, {f"X{t - 1}": 1} if t else {}, sd=1)) for t in range(n)]
    net = Network(nodes + [Continuous(f"Y{t}", Linear(0, {f"X{t}": 1}, sd=1)) for t in range(n)])
    middle = net.given({f"Y{t}": 3.0 for t in range(n)}).marginals()["X1500"]
    assert (middle.mean, middle.variance) == pytest.approx((3, 5**-0.5))
    assert net.cost([f"Y{t}" for t in range(n)]).width == 1


def test_overflow_is_an_error():
    net = Network(Continuous(t, Linear(1, {t - 1: 1e10} if t else {}, sd=1)) for t in range(40))
    for ask in (net.given().marginals, lambda: net.given().marginal(39), lambda: net.given({39: 0}).log_evidence):
        with pytest.raises(TooLarge, match="too large for a float"):
            ask()


def test_draws_follow_the_posterior():
    post = FEVER.given({"Pulse": 80})
    drawn, temp = post.sample(20_000, seed=0), post.marginal("Temp")
    assert drawn.equals(post.sample(20_000, seed=0))
    assert set(drawn["Pulse"]) == {80}
    assert stats.kstest(drawn["Temp"], temp.cdf).pvalue > 0.001
    assert drawn["Temp"][drawn["Flu"] == "yes"].mean() == pytest.approx(
        FEVER.given({"Pulse": 80, "Flu": "yes"}).marginal("Temp").mean, abs=0.03
    )


def test_noisy_max_parents_explain_and_do():
    ill = sumout.NoisyMax("Ill", ["no", "yes"], causes={"Flu": {"yes": {"yes": 0.8}}}, leak={"yes": 0.01})
    net = Network([*FEVER.nodes, ill, Continuous("Rest", {"no": Linear(7, sd=1), "yes": Linear(12, sd=1)}, ["Ill"])])
    assert net.given({"Flu": "yes"}).marginal("Rest").mean == pytest.approx(7 + 5 * (1 - 0.2 * 0.99))
    table = net.given({"Temp": 38.5, "Pulse": 60}).explain("Flu")
    assert table["irrelevant"].to_dict() == {"Temp": False, "Pulse": True}
    assert net.given({"Temp": 38.5}).explain("Pulse")["without"].item() == pytest.approx(69.7)
    done = net.do({"Temp": 40}).given({"Temp": 40})
    assert (done.marginal("Flu")["yes"], done.marginal("Pulse").mean, done.log_evidence) == pytest.approx((0.1, 100, 0))


def test_to_gaussian_and_back():
    net = Network([Continuous("Y", Linear(0, {"X": 2}, sd=4)), Continuous("X", Linear(1, sd=3))])
    assert net.to_gaussian().covariance == pytest.approx(np.array([[52, 18], [18, 9]]))
    gaussian = network_of(question(0, noiseless=0.3)[0]).to_gaussian()
    for order in (None, gaussian.variables[::-1]):
        again = gaussian.to_network(order).to_gaussian().marginal(*gaussian.variables)
        assert (again.mean, again.covariance) == (pytest.approx(gaussian.mean), pytest.approx(gaussian.covariance))
    with pytest.raises(sumout.ModelError, match="'Flu' is discrete"):
        FEVER.to_gaussian()
    with pytest.raises(sumout.ModelError, match="each of the 7"):
        gaussian.to_network(["x0"])


@pytest.mark.parametrize("name", ["arth150", "ecoli70", "magic-irri", "magic-niab", "sangiovese"])
def test_published_networks(data, name):
    nodes, random = json.loads((data / "gaussian" / f"{name}.nodes.json").read_text()), np.random.default_rng(0)
    case, net = random_case(random, nodes), network_of(nodes)
    for share in (0, 0.2, 0.7):
        evidence = {name: value for name, value in case.items() if random.random() < share}
        assert_agrees(net.given(evidence), Oracle(nodes, evidence))


def test_mehra_against_high_precision(data):
    nodes = json.loads(gzip.decompress((data / "gaussian/mehra.nodes.json.gz").read_bytes()))
    net, random = network_of(nodes), np.random.default_rng(0)
    for free, share in [(("Type", "Season"), 0), (("Type", "Season"), 0.7), (("Region", "Type"), 0.3)]:
        case = net.sample(1, seed=int(random.integers(1000))).iloc[0].to_dict()
        evidence = {
            name: value
            for name, value in case.items()
            if name not in free and (isinstance(value, str) or random.random() < share)
        }
        with mpmath.workdps(80):
            assert_agrees(net.given(evidence), Oracle(nodes, evidence, number=mpmath.mpf), 1e-6, 0)
    with pytest.raises(TooLarge, match="Sampling"):
        net.given({"ssr": 0}).marginals()


@pytest.mark.parametrize("over", [None, ["X"]])
def test_a_network_with_no_discrete_variable_has_no_most_probable_states(over):
    net = sumout.Network([sumout.Continuous("X", sumout.Linear(0, sd=1))])
    with pytest.raises(sumout.EvidenceError, match="Only states can be ranked"):
        net.given().most_probable(over=over)


def test_an_observed_variable_is_a_point_mass():
    post = FEVER.given({"Pulse": 80})
    assert [array.tolist() for array in post.marginal("Pulse").components] == [[1], [80], [0]]
    assert post.joint("Pulse") == sumout.Gaussian([80], [[0]], ["Pulse"])
    by_flu = post.joint("Pulse", "Flu")
    assert [each.gaussian.rank for each in by_flu] == [0, 0]
    assert (by_flu.mean[0], by_flu.covariance[0, 0]) == pytest.approx((80, 0))
