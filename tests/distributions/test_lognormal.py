import numpy as np
import pandas as pd
import pytest
from laws import reloaded
from scipy import integrate, stats

import sumout
from sumout import Continuous, Discrete, Linear, LogScale

CASES = {"low": (2.0, 0.9), "high": (4.0, 0.5)}
SHARES = {"low": 0.7, "high": 0.3}


def tickets(shift):
    fare = Continuous("Fare", {k: Linear(m, sd=s) for k, (m, s) in CASES.items()}, ["Class"], scale=LogScale(shift))
    return sumout.Network([Discrete("Class", SHARES), fare, Continuous("Tip", Linear(1, {"Fare": 2}, sd=1))])


def mixed(function, shift):
    """Of SciPy's shifted log-normal distribution in each class."""
    return sum(SHARES[k] * function(stats.lognorm(s, -shift, np.exp(m))) for k, (m, s) in CASES.items())


@pytest.mark.parametrize("shift", [0, 3])
def test_a_marginal_is_in_the_users_units(shift):
    fare, x = tickets(shift).given().marginal("Fare"), np.array([0.5, 7, 80])
    mean, square = (mixed(lambda each, p=p: each.expect(lambda v: v**p, lb=0), shift) for p in (1, 2))
    assert (fare.mean, fare.variance) == pytest.approx((mean, square - mean**2), rel=1e-6)
    assert fare.pdf(x) == pytest.approx(mixed(lambda each: each.pdf(x), shift))
    assert fare.cdf(x) == pytest.approx(mixed(lambda each: each.cdf(x), shift))
    assert fare.quantile(fare.cdf(x)) == pytest.approx(x)
    assert (fare.pdf(-1), fare.cdf(-1), fare.quantile(0)) == (0, 0, 0)


@pytest.mark.parametrize("shift", [0, 3])
def test_evidence_has_its_density_in_the_users_units(shift):
    net, density = tickets(shift), np.log(mixed(lambda each: each.pdf(30), shift))
    post = net.given({"Fare": 30})
    assert (post.evidence["Fare"], post.log_evidence) == (30, pytest.approx(density))
    assert post.marginal("Tip").mean == pytest.approx(1 + 2 * np.log(30 + shift))
    assert (post.marginal("Fare").mean, post.marginal("Fare").sd) == (pytest.approx(30), 0)
    assert net.given_rows({"Fare": [30, None]}).log_evidence == pytest.approx([density, 0])
    assert net.given({"Fare": 30}, method=sumout.Sampling(4000)).log_evidence == pytest.approx(density, abs=0.1)
    assert net.given().joint("Fare").logpdf([30, -1]) == pytest.approx([density, -np.inf])
    assert net.do({"Fare": 30}).given().marginal("Fare").mean == pytest.approx(30)


def test_rows_samples_and_joints_agree_with_single_queries():
    net = tickets(3)
    fare = net.given({"Tip": 7}).marginal("Fare")
    assert net.given_rows({"Tip": [7]}).marginal("Fare").values[0] == pytest.approx([fare.mean, fare.sd])
    assert net.given({"Tip": 7}).joint("Fare").covariance.item() == pytest.approx(fare.variance)
    sampled = net.given({"Tip": 7}, method=sumout.Sampling(4000)).marginal("Fare")
    assert sampled.mean == pytest.approx(fare.mean, abs=4 * sampled.stderr)
    drawn, joint = tickets(0).sample(20_000, seed=0)[["Fare", "Tip"]], tickets(0).given().joint("Fare", "Tip")
    assert drawn.Fare.min() > 0
    assert drawn.mean().values == pytest.approx(joint.mean, rel=0.03)
    assert drawn.cov().values == pytest.approx(joint.covariance, rel=0.08)


def test_the_density_and_the_share_of_zeros_sum_to_one():
    fare = tickets(3).given().marginal("Fare")
    assert fare.cdf(0) + integrate.quad(fare.pdf, 0, np.inf)[0] == pytest.approx(1)


def test_a_missing_value_becomes_the_median_and_the_others_stay():
    filled = tickets(0).given_rows(pd.DataFrame({"Class": ["high", "low"], "Fare": [None, 7.1]})).impute()
    assert filled.Fare.tolist() == [pytest.approx(np.exp(4)), 7.1]


def test_a_formula_sees_the_users_units():
    drawn = sumout.Network([*tickets(3).nodes, sumout.Formula("Both", "2 * Fare")]).sample(50, seed=0)
    assert drawn.Both.values == pytest.approx(2 * drawn.Fare.values)


def test_a_negative_value_is_refused():
    with pytest.raises(sumout.EvidenceError, match="log scale, so it cannot be -1"):
        tickets(3).given({"Fare": -1})
    with pytest.raises(sumout.DataError, match=r"row 1.*log scale"):
        tickets(3).given_rows({"Fare": [1, -1]}).marginal("Class")


def test_json_keeps_the_scale_and_other_formats_name_the_way_out(tmp_path):
    assert reloaded(tickets(3), tmp_path) == tickets(3) != tickets(0) == reloaded(tickets(0), tmp_path)
    for suffix, option in (("net", "continuous"), ("bif", "binned")):
        with pytest.raises(sumout.FormatError, match=f"numeric='{option}'"):
            sumout.save(tickets(0), tmp_path / f"model.{suffix}")
