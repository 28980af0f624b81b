import math

import numpy as np
import pytest
from scipy import integrate, stats

import sumout
from sumout import Between, Continuous, Decision, Discrete, EvidenceError, Formula, Linear, Logistic, Network, Utility

GO = ["no", "yes"]


def investment(*seen):
    """The return is linear Gaussian given the market and the decision, and a gauge reads the trend behind it."""
    return Network(
        [
            Discrete("Market", {"bad": 0.4, "good": 0.6}),
            Continuous("Trend", {"bad": Linear(-2, sd=1), "good": Linear(3, sd=1)}, by=["Market"]),
            Continuous("Gauge", Linear(0, {"Trend": 1}, sd=2)),
            Decision("Invest", GO, seen),
            Continuous("Return", {"no": Linear(1, sd=0), "yes": Linear(0, {"Trend": 2}, sd=3)}, by=["Invest"]),
            Utility("Profit", formula="10 * Return - 5"),
        ]
    )


def trend_given(gauge):
    weights = np.array([0.4, 0.6]) * stats.norm.pdf(gauge, [-2, 3], math.sqrt(5))
    return weights @ (0.8 * np.array([-2, 3]) + 0.2 * gauge) / weights.sum()


def test_linear_gaussian_utilities_are_exact():
    plan = investment().decide()
    assert (plan.options("Invest"), plan.stderr) == (pytest.approx({"no": 5, "yes": 15}), None)
    assert (plan.risk_profile.mean, plan.risk_profile.variance) == pytest.approx((15, 400 * 7 + 900))
    assert investment("Market").expected_utility() == pytest.approx(0.4 * 5 + 0.6 * 55)


def test_a_measurement_is_evidence_for_one_case_or_for_rows():
    net, gauges = investment("Gauge"), [-3.0, 0.5, 4.0]
    expected = [20 * trend_given(gauge) - 5 for gauge in gauges]
    assert [net.decide({"Gauge": gauge}).options("Invest")["yes"] for gauge in gauges] == pytest.approx(expected)
    found = net.given_rows({"Gauge": gauges}).decide("Invest")
    assert (found["yes"].tolist(), found["best"].tolist()) == (pytest.approx(expected), ["no", "yes", "yes"])


def test_a_decision_cannot_wait_for_a_number_that_matters():
    with pytest.raises(EvidenceError, match="'Invest' depends on the continuous 'Gauge'"):
        investment("Gauge").decide()
    net = Network([*investment().all_nodes, Formula("Noise", "Uniform(0, 1)")])
    net = net.replace(Decision("Invest", GO, ["Noise"]))
    assert net.expected_utility() == pytest.approx(15)


@pytest.mark.parametrize("evidence", [{}, {"Gauge": 1.0}])
def test_a_normal_risk_costs_half_its_variance_over_the_tolerance(evidence):
    means, variance, weights = np.array([-2.0, 3.0]), 1.0, np.array([0.4, 0.6])
    if evidence:
        weights = weights * stats.norm.pdf(1, means, math.sqrt(5))
        means, variance = 0.8 * means + 0.2, 0.8
    each = 20 * means - 5 - (400 * variance + 900) / (2 * 50)
    plan = investment().decide(evidence, risk_tolerance=50)
    assert plan.options("Invest")["yes"] == pytest.approx(-50 * math.log(weights @ np.exp(-each / 50) / weights.sum()))
    assert (plan.stderr, plan.expected_utility) == (None, pytest.approx(5))


def test_a_long_chain_of_numbers_is_no_wider_than_one_stage():
    nodes = [Continuous("X0", Linear(0, sd=1))]
    for t in range(60):
        steps = {"no": Linear(0, {f"X{t}": 0.5}, sd=1), "yes": Linear(1, {f"X{t}": 0.5}, sd=1)}
        nodes += [Decision(f"D{t}", GO, [f"D{t - 1}"] * (t > 0)), Continuous(f"X{t + 1}", steps, by=[f"D{t}"])]
        nodes += [Utility(f"U{t}", formula=f"X{t + 1} - 1.6 * (D{t} == 'yes')")]
    expected = sum(max(0, 2 - 0.5**left - 1.6) for left in range(60))
    assert Network(nodes).expected_utility() == pytest.approx(expected)


@pytest.mark.parametrize("tolerance", [None, 200])
def test_the_newsvendor_is_numerical_with_an_error(tolerance):
    net = Network(
        [
            Formula("Demand", "LogNormal(4, 0.5)"),
            Decision("Stock", [40, 70, 100]),
            Utility("Profit", formula="5 * min(Demand, Stock) - 2 * Stock"),
        ]
    )

    def worth(stock):
        felt = (lambda u: math.exp(-u / tolerance)) if tolerance else float
        demand = stats.lognorm(0.5, scale=math.exp(4))
        mean = demand.expect(lambda x: felt(5 * x - 2 * stock), ub=stock) + demand.sf(stock) * felt(3 * stock)
        return -tolerance * math.log(mean) if tolerance else mean

    plan = net.decide(risk_tolerance=tolerance)
    assert 0 < plan.stderr < 0.5
    assert plan.certainty_equivalent == pytest.approx(max(map(worth, (40, 70, 100))), abs=4 * plan.stderr + 1e-4)


def test_a_decision_may_see_a_discrete_sign_of_a_number():
    net = Network(
        [
            Continuous("X", Linear(0, sd=1)),
            Logistic("Sign", GO, intercept=0, weights={"X": 2}),
            Decision("Act", GO, ["Sign"]),
            Utility("Gain", formula="X if Act == 'yes' else 0"),
        ]
    )
    expected = integrate.quad(lambda x: x * math.exp(-x * x / 2) / (1 + math.exp(-2 * x)), -9, 9)[0] / math.sqrt(
        math.tau
    )
    plan = net.decide()
    assert plan.policy("Act")["best"].tolist() == GO
    assert plan.expected_utility == pytest.approx(expected, abs=4 * plan.stderr)
    assert net.expected_utility({"Sign": "yes"}) == pytest.approx(2 * expected, abs=0.01)
    assert net.given_rows({"Sign": GO}).decide("Act")["yes"].tolist() == pytest.approx(
        [-2 * expected, 2 * expected], abs=0.01
    )


def test_intervals_ranges_and_rules_on_numbers():
    act, gain = Decision("Act", GO, ["X"]), Utility("Gain", formula="X if Act == 'yes' else 0")
    free, half = Network([Formula("X", "Normal(0, 1)"), act, gain]), math.sqrt(2 / math.pi)
    rule = Formula("Act", "'yes' if X > 0 else 'no'", states=GO)
    assert free.decide(policy={"Act": rule}).expected_utility == pytest.approx(half / 2, abs=0.005)
    blind = free.replace(Decision("Act", GO))
    assert blind.expected_utility({"X": Between(0, None)}) == pytest.approx(half, abs=0.005)
    assert blind.replace(Formula("X", "Normal(0, 1)", within=(0, math.inf))).expected_utility() == pytest.approx(
        half, abs=0.005
    )


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("loss", ["LogNormal(0, 0.5)", "Weibull(shape=0.7, scale=30)", "Exponential(0.009)"])
def test_a_tail_that_makes_the_certainty_equivalent_infinite_is_refused(loss, sign):
    net = Network([Formula("Loss", loss), Utility("Wealth", weights={"Loss": -sign})])
    with pytest.raises(sumout.Unreliable, match="outweigh all other outcomes"):
        net.decide(risk_tolerance=100 * sign)


def test_a_light_tail_has_its_certainty_equivalent():
    plan = Network([Formula("Loss", "Exponential(0.1)"), Utility("Wealth", formula="-Loss")]).decide(risk_tolerance=30)
    assert plan.certainty_equivalent == pytest.approx(30 * math.log(1 - 1 / 3), abs=4 * plan.stderr)
