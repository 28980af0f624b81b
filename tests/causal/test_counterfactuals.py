import itertools
import json

import numpy as np
import pytest

import sumout
from sumout import Continuous, Discrete, EvidenceError, Formula, Gate, Linear, Network, NoisyMax, NotIdentifiable

X = Discrete("X", {0: 0.5, 1: 0.5})
PLAIN = Network([X, Discrete.from_array("Y", [0, 1], [[0.8, 0.2], [0.3, 0.7]], ["X"])])


@pytest.mark.parametrize("y", [Continuous("Y", Linear(0, {"X": 2}, sd=1)), Formula("Y", "Normal(2 * X, 1)")])
def test_a_case_keeps_its_noise(y):
    post = Network([Continuous("X", Linear(0, sd=1)), y]).counterfactual(seen={"X": 1, "Y": 3}, do={"X": 0})
    assert (post.marginal("Y").mean, post.marginal("Y").sd) == pytest.approx((1, 0), abs=1e-9)
    assert post.log_evidence == pytest.approx(-1 - np.log(2 * np.pi))


def test_linear_nodes_whose_noise_is_only_partly_known():
    m = Continuous("M", {0: Linear(0, sd=1), 1: Linear(1, sd=2)}, by=["X"])
    net = Network([X, m, Continuous("Y", Linear(0, {"M": 1}, sd=1))])
    found = net.counterfactual({"X": 1, "Y": 6}, {"X": 0}).marginals()
    # 2a + b = 5 for standard normals a and b; M would have been a, and Y would have been a + b.
    assert [found[name].mean for name in "MY"] == pytest.approx([2, 3])
    assert [found[name].variance for name in "MY"] == pytest.approx([0.2, 0.2])


def test_an_unseen_cause_is_inferred_and_a_log_scale_is_kept():
    y = Continuous("Y", {0: Linear(0, sd=1), 1: Linear(1, sd=2)}, by=["X"], scale=sumout.LogScale())
    weights = np.array([np.exp(-2), np.exp(-1 / 8) / 2])  # log Y was 2, so its noise was 2 or a half
    found = Network([X, y]).counterfactual({"Y": np.exp(2)}, {"X": 0}).marginal("Y")
    assert found.mean == pytest.approx(weights @ np.exp([2, 0.5]) / weights.sum())


def test_thresholds_are_mechanisms_and_a_rejecting_range_is_none():
    road = sumout.Binned(
        Discrete("Road", {"< 0": {"icy": 1, "dry": 0}, ">= 0": {"dry": 1}}, parents=["T"]), by={"T": [0]}
    )
    net = Network([X, Formula("T", "X + Uniform(-2, 2)"), road])
    found = net.counterfactual({"X": 0, "Road": "icy"}, {"X": 1}).marginal("Road")
    assert found["dry"] == pytest.approx(0.5, abs=0.005)
    with pytest.raises(EvidenceError, match="range of 'T'"):
        net.replace(Formula("T", "X + Uniform(-2, 2)", within=(0, 1))).counterfactual({"X": 0}, {"X": 1})


def test_a_plain_cpt_gives_only_bounds():
    with pytest.raises(NotIdentifiable, match="of 'Y' does not say .* Y=0 lies between 0.714286 and 1") as caught:
        PLAIN.counterfactual(seen={"X": 1, "Y": 1}, do={"X": 0})
    assert caught.value.variables == ("Y",)
    found = PLAIN.causation({"X": 1}, {"Y": 1})
    assert np.array(found) == pytest.approx(np.array([[5 / 7, 1], [5 / 8, 7 / 8], [0.5, 0.7]]))


def test_the_bounds_are_those_of_a_linear_program_over_all_mechanisms():
    from scipy.optimize import linprog

    rng = np.random.default_rng(0)
    x, y0, y1 = np.array(list(itertools.product([0, 1], repeat=3))).T
    y = np.where(x, y1, y0)
    for _ in range(5):
        pz, px, py = (rng.dirichlet([1, 1], shape) for shape in ((), 2, (2, 2)))
        nodes = zip("ZXY", (pz, px, py), ([], ["Z"], ["Z", "X"]), strict=True)
        net = Network([Discrete.from_array(name, [0, 1], cpt, parents) for name, cpt, parents in nodes])
        joint, forced = np.einsum("z,zx,zxy->xy", pz, px, py), pz @ py[..., 1]
        rows = [*((x == a) & (y == b) for a in (0, 1) for b in (0, 1)), y0, y1]
        helped = (y1 > y0) * 1.0
        goals = helped * x / joint[1, 1], helped * (1 - x) / joint[0, 0], helped
        ends = [[s * linprog(s * goal, A_eq=rows, b_eq=[*joint.flat, *forced]).fun for s in (1, -1)] for goal in goals]
        assert np.array(net.causation({"X": 1}, {"Y": 1})) == pytest.approx(np.array(ends), abs=1e-7)


def test_only_the_nodes_that_matter_need_a_mechanism():
    net = sumout.example("asia")
    post = net.counterfactual({"Either": "yes", "Smoker": "yes"}, {"Cancer": "no"})
    tuberculosis = net.given({"Either": "yes", "Smoker": "yes"}).marginal("Tuberculosis")["yes"]
    assert post.marginal("Xray")["yes"] == pytest.approx(0.98 * tuberculosis + 0.05 * (1 - tuberculosis))
    assert list(post.sample(3, seed=0)) == list(net) == list(post.most_probable()[0].states)
    partly = net.counterfactual({"Xray": "yes"}, {"Cancer": "no"})
    assert partly.joint("Either", "Tuberculosis")["yes", "no"] == 0
    with pytest.raises(NotIdentifiable, match="'Xray'"):
        partly.marginal("Xray")
    with pytest.raises(EvidenceError, match="not an explanation"):
        post.explain("Xray")
    assert PLAIN.counterfactual({"X": 1, "Y": 1}, {"X": 1}).marginal("Y")[1] == 1


def test_discrete_mechanisms_agree_with_enumerating_their_noise():
    causes = {"A": {1: {1: 0.3, 2: 0.4}}, "B": {1: {1: 0.6}}}
    net = Network(
        [
            Discrete("A", {0: 0.4, 1: 0.6}),
            Formula("B", "1 if A != Bernoulli(0.2) else 0"),
            NoisyMax("C", [0, 1, 2], causes, leak={1: 0.1}),
            Gate("D", [0, 1], of={"B": 1, "C": [1, 2]}, at_least="all"),
        ]
    )
    noises = [0.4, 0.6], [0.8, 0.2], [0.3, 0.3, 0.4], [0.4, 0.6], [0.9, 0.1]

    def world(noise, do):
        a = do.get("A", noise[0])
        b = do.get("B", int(a != noise[1]))
        c = do.get("C", max(a * noise[2], b * noise[3], noise[4]))
        return {"A": a, "B": b, "C": c, "D": int(b and c > 0)}

    findings = [{"D": 1}, {"C": 2, "B": 0}, {"B": 1, "C": 1}, {"A": 0, "D": 0}]
    for seen, do in itertools.product(findings, [{"A": 0}, {"A": 1}, {"B": 0}, {"A": 0, "B": 1}, {"C": 0}]):
        expected = np.zeros((2, 2, 3, 2))
        for noise in itertools.product(*(range(len(each)) for each in noises)):
            if seen.items() <= world(noise, {}).items():
                expected[*world(noise, do).values()] += np.prod([p[i] for p, i in zip(noises, noise, strict=True)])
        assert net.counterfactual(seen, do).joint(*"ABCD").array == pytest.approx(expected / expected.sum())


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("Weibull(shape=X, scale=10)", 10 * 0.3**2),
        ("Exponential(X)", 6),
        ("LogNormal(X, 1)", 3 / np.e),
        ("Uniform(0, 2 * X)", 1.5),
        ("Gamma(shape=2, scale=X)", 1.5),
        ("X ** 2 * Beta(2, 2)", 0.75),
    ],
)
def test_a_draw_keeps_its_quantile(formula, expected):
    net = Network([Formula("X", "Uniform(0.5, 3)"), Formula("Y", formula)])
    assert net.counterfactual({"X": 2, "Y": 3}, {"X": 1}).marginal("Y").mean == pytest.approx(expected)


def test_formulas_agree_with_simulation():
    net = Network(
        [Formula("X", "Normal(0, 1)"), Formula("M", "Bernoulli(logistic(X))"), Formula("Y", "M + X * Uniform(0, 1)")]
    )
    rng = np.random.default_rng(0)
    x, u, v = rng.normal(size=400_000), *rng.random((2, 400_000))
    kept = (u < 1 / (1 + np.exp(-x))) + x * v > 1
    found = net.counterfactual({"Y": sumout.Between(1, None)}, {"X": -1}).marginal("Y")
    assert found.mean == pytest.approx(((u < 1 / (1 + np.e)) - v)[kept].mean(), abs=0.01)
    with pytest.raises(NotIdentifiable, match="Poisson"):
        Network([X, Formula("Y", "Poisson(1 + X)")]).counterfactual({"Y": 2}, {"X": 0})


def test_a_mechanism_closes_the_bounds():
    net = Network([X, NoisyMax("Y", [0, 1], {"X": {1: {1: 0.625}}}, leak={1: 0.2})])
    assert net.causation({"X": 1}, {"Y": 1}).necessity == pytest.approx((5 / 7, 5 / 7))
    assert net.do({"X": 0}).causation({"X": 1}, {"Y": 1}).necessity is None
    with pytest.raises(EvidenceError, match="does not affect"):
        sumout.example("asia").causation({"Smoker": "yes"}, {"Cancer": "yes"}, {"Xray": "yes"})


def test_the_command(run, tmp_path):
    sumout.save(PLAIN, plain := tmp_path / "plain.json")
    assert (
        "both happened: between 0.7143 and 1" in run("counterfactual", plain, "--cause", "X=1", "--effect", "Y=1").out
    )
    refused = run("counterfactual", plain, "Y", "--given", "X=1", "--given", "Y=1", "--do", "X=0")
    assert (refused.status, "between 0.714286 and 1" in refused.err) == (2, True)
    done = run("counterfactual", "asia", "Either", "--given", "Tuberculosis=yes", "--do", "Cancer=no", "--json")
    assert json.loads(done.out)["marginals"] == {"Either": {"no": 0, "yes": 1}}
    sumout.save(Network([X, Formula("Y", "Bernoulli(0.2 + X / 2)")]), plain)
    done = run("counterfactual", plain, "Y", "--given", "X=1", "--given", "Y=1", "--do", "X=0", "--json")
    assert json.loads(done.out)["marginals"]["Y"]["0"] == pytest.approx(5 / 7, abs=0.005)
    assert run("counterfactual", "asia").status == 2
