"""What `fit` and `learn` make of numbers, codes and dates."""

import numpy as np
import pandas as pd
import pytest
from laws import check_path_equals_frame, reloaded
from scipy import special, stats

import sumout
from sumout.statistics.posteriors import MOST_LOADINGS

pytestmark = pytest.mark.filterwarnings("ignore::sumout.Notice")

CONFOUNDED = [("Age", "X"), ("Age", "Y"), ("X", "Y")]
TIERS = [["Age"], ["X"], ["Y"]]


def confounded(seed, n=20_000, effect=0):
    rng = np.random.default_rng(seed)
    age = rng.normal(50, 12, n)
    treated = (rng.random(n) < special.expit((age - 50) / 5)).astype(int)
    return pd.DataFrame({"Age": age, "X": treated, "Y": age + effect * treated + rng.normal(0, 5, n)})


def effect_of(net):
    treated, untreated = (net.do({"X": x}).given().marginal("Y").mean for x in (1, 0))
    return treated - untreated


@pytest.mark.parametrize("seed", [0, 1])
def test_bins_of_a_confounder_invent_no_effect(seed):
    net = sumout.fit(CONFOUNDED, confounded(seed))
    assert net["X"].kind == "logistic"
    assert abs(effect_of(net)) < 0.35


@pytest.mark.parametrize("effect", [0, 1])
def test_a_confounder_neither_invents_an_arc_nor_hides_one(effect):
    net = sumout.learn(confounded(0, effect=effect), tiers=TIERS)
    assert set(net.graph.edges) == set(CONFOUNDED[: 2 + effect])
    assert effect_of(net) == pytest.approx(effect, abs=0.35)


def test_the_bootstrap_sees_the_same_arcs():
    found = sumout.edge_strengths(confounded(0, 4000), 3, tiers=TIERS)
    assert sorted(zip(found.parent, found.child, found.strength, strict=True)) == [("Age", "X", 1), ("Age", "Y", 1)]


def test_a_saved_logistic_node_takes_more_rows_by_laplaces_approximation(tmp_path):
    rows = confounded(0, 4000).assign(Sex=np.tile(["f", "m"], 2000))
    first = reloaded(sumout.fit([*CONFOUNDED, ("Sex", "X")], rows[:2000], logistic="X"), tmp_path)
    with pytest.warns(sumout.Notice, match="normal approximation"):
        second = reloaded(sumout.update(first, rows[2000:3000]), tmp_path)
    gappy = reloaded(sumout.fit(first, rows[:200].assign(Sex=rows.Sex[:190])), tmp_path)
    with pytest.raises(sumout.ModelError, match="approximate=True"):
        sumout.update(gappy, rows[2000:])
    third, once = sumout.update(second, rows[3000:], approximate=True), sumout.fit(first, rows)
    assert third["Y"].array == pytest.approx(once["Y"].array)
    assert third["X"].parameter_table().values == pytest.approx(once["X"].parameter_table().values, rel=0.01, abs=0.003)
    assert sumout.fit(third, rows)["X"].weights["Age"] == pytest.approx(once["X"].weights["Age"])


def doses(rng, n, intercept=0, slope=1, sd=1):
    dose = rng.normal(0, sd, n)
    return pd.DataFrame({"Dose": dose, "Cured": rng.random(n) < special.expit(intercept + slope * dose)})


@pytest.mark.parametrize(
    ("earlier", "later", "goes_on"),
    [
        pytest.param((1000,), (1000,), True, id="alike"),
        pytest.param((30,), (10_000, 1, -1), True, id="few, then many that differ"),
        pytest.param((30, 0, 99), (10_000,), True, id="separated, then many"),
        pytest.param((1000, -5), (1000, -2), False, id="a rare class grows common"),
        pytest.param((1000,), (1000, 1, -1), False, id="the effect turns round"),
        pytest.param((100, 0, 5), (100, 0, 5, 10), False, id="the units of the prior change"),
    ],
)
def test_a_saved_logistic_node_is_updated_as_by_a_refit_or_refused(earlier, later, goes_on, tmp_path):
    rng = np.random.default_rng(0)
    first, second = doses(rng, *earlier), doses(rng, *later)
    net, rows = reloaded(sumout.fit([("Dose", "Cured")], first, logistic="Cured"), tmp_path), pd.concat([first, second])
    rough, refit = sumout.update(net, second, approximate=True)["Cured"], sumout.fit(net, rows)["Cured"]
    p = special.expit(refit.intercept + refit.weights["Dose"] * rows.Dose)
    gaps = rough.intercept - refit.intercept + (rough.weights["Dose"] - refit.weights["Dose"]) * rows.Dose
    assert (np.sqrt((p * (1 - p) * gaps**2).sum()) < 0.25) == goes_on  # standard errors
    if goes_on:
        assert sumout.update(net, second)["Cured"] == rough
    else:
        with pytest.raises(sumout.ModelError, match="'Cured' so far. Refit.*approximate=True"):
            sumout.update(net, second)


def test_a_logistic_node_too_large_to_keep_its_information_is_not_updated(tmp_path):
    rng, states = np.random.default_rng(0), MOST_LOADINGS + 1
    rows = pd.DataFrame({"Shop": np.arange(4 * states) % states, "Sold": rng.random(4 * states) < 0.5})
    shop = sumout.Discrete("Shop", dict.fromkeys(range(states), 1 / states))
    net = sumout.fit(sumout.Network([shop, sumout.Logistic("Sold", [False, True], 0, {"Shop": {1: 0}})]), rows)
    with pytest.raises(sumout.ModelError, match="Refit"):
        sumout.update(reloaded(net, tmp_path), rows)


def test_a_number_before_a_discrete_variable_closes_no_cycle():
    forbidden = [("X", "Age"), ("Y", "X"), ("Age", "Y")]  # the rows then favour Age -> X -> Y -> Age
    net = sumout.learn(confounded(0, 2000, effect=10), forbidden=forbidden, required=[("Age", "X")])
    assert len({("X", "Y"), ("Y", "Age")} & set(net.graph.edges)) == 1


def test_a_case_without_rows_borrows_from_its_own_bin():
    rows = confounded(0, 4000)
    rows["X"] = (rows.Age > 50).astype(int)
    assert abs(effect_of(sumout.fit(CONFOUNDED, rows, kinds={"Age": [30, 40, 50, 60, 70]}))) < 0.35


def test_a_shape_that_is_not_logistic_gets_as_many_bins_as_the_rows_support():
    def bins(n):
        rng = np.random.default_rng(0)
        hour = rng.uniform(0, 24, n)
        return sumout.fit([("T", "Y")], {"T": hour, "Y": rng.random(n) < 0.5 + 0.45 * np.sin(hour)})["T"].states

    assert 5 == len(bins(60)) < 20 <= len(bins(6000))


def test_numeric_gives_a_network_that_every_format_holds(tmp_path):
    rows = confounded(0, 2000)
    with pytest.raises(sumout.FormatError, match="numeric='binned'"):
        sumout.save(sumout.fit(CONFOUNDED, rows), tmp_path / "model.bif")
    sumout.save(sumout.fit(CONFOUNDED, rows, numeric="binned"), tmp_path / "model.bif")


def fares(seed=0, n=900, zeros=0.02):
    rng = np.random.default_rng(seed)
    first = rng.random(n) < 0.3
    fare = np.exp(rng.normal(2.3 + 1.8 * first, 0.7)).round(2) * (rng.random(n) >= zeros)
    age = np.where(rng.random(n) < 0.2, np.nan, rng.normal(26 + 14 * first, 7).round())
    return pd.DataFrame({"Class": np.where(first, "first", "third"), "Fare": fare, "Age": age})


@pytest.mark.parametrize("zeros", [0, 0.02, 0.2])
def test_a_skewed_column_stays_positive_and_near_its_data(zeros):
    rows = fares(zeros=zeros)
    first = rows.Fare[rows.Class == "first"]
    for net in (sumout.learn(rows, target="Fare"), sumout.fit([("Class", "Fare")], rows)):
        fare = net.given({"Class": "first"}).marginal("Fare")
        assert fare.quantile(0.05 + zeros) > 0
        assert net.sample(500, seed=0).Fare.min() >= 0
        assert (fare.mean, fare.quantile(0.5)) == pytest.approx((first.mean(), first.median()), rel=0.2 + zeros)


def test_likelihoods_are_in_the_users_units():
    rows = fares(zeros=0)[["Fare"]]
    net, plain = (sumout.fit(sumout.Graph(nodes=["Fare"]), rows, numeric=each) for each in ("auto", "continuous"))
    shift = net["Fare"].scale.shift
    expected = stats.lognorm(*stats.lognorm.fit(rows.Fare, floc=-shift)).logpdf(rows.Fare).sum()
    assert plain.provenance.log_likelihood < net.provenance.log_likelihood == pytest.approx(expected)
    assert net.given_rows(rows).log_evidence.sum() == pytest.approx(expected)
    assert sumout.score(net, rows, "log-likelihood") == pytest.approx(expected, abs=0.01)


def test_em_and_update_work_on_the_log_scale(tmp_path):
    rows, graph = fares().drop(columns="Age"), [("Class", "Fare")]
    first = sumout.fit(graph, rows[:500])
    assert sumout.update(reloaded(first, tmp_path), rows[500:])["Fare"].array == pytest.approx(
        sumout.fit(first, rows)["Fare"].array
    )
    rows.loc[::5, "Class"] = None
    net = sumout.fit(graph, rows)
    assert net.provenance.log_likelihood == pytest.approx(net.given_rows(rows).log_evidence.sum(), abs=0.01)


def test_a_logarithm_bends_no_straight_line():
    rng = np.random.default_rng(0)
    cost = np.exp(rng.normal(3, 1, 1000))
    net = sumout.fit([("Cost", "Price")], {"Cost": cost, "Price": 30 + 2 * cost + rng.normal(0, 5, 1000)})
    assert net.given({"Cost": 100}).marginal("Price").mean == pytest.approx(230, abs=2)
    net = sumout.fit([("Cost", "Price")], {"Cost": cost, "Price": cost**0.5 * np.exp(rng.normal(0, 0.2, 1000))})
    assert net["Price"].weights.item() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("options", [{"numeric": "binned"}, {"kinds": {"Age": [18, 35]}}, {}])
def test_imputed_numbers_are_numbers_near_the_conditional_median(options, tmp_path):
    rows = fares()
    net = reloaded(sumout.learn(rows, **options), tmp_path)
    filled, gaps = net.given_rows(rows).impute().Age, rows.Age.isna()
    assert filled.dtype == float
    assert filled[~gaps].equals(rows.Age[~gaps])
    assert filled[gaps].groupby(rows.Class).median().tolist() == pytest.approx([40, 26], abs=2)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    net.given_rows(tmp_path / "rows.csv").write_imputed(tmp_path / "whole.csv")
    assert pd.read_csv(tmp_path / "whole.csv").Age.values == pytest.approx(filled.values)


@pytest.mark.parametrize("kind", ["binned", [20], [0.001, 20, 5000]])
def test_a_learned_binned_variable_has_the_mean_and_quantiles_of_its_rows(kind, tmp_path):
    rows, shares = fares(), [0.05, 0.5, 0.95]
    net = reloaded(sumout.fit([("Class", "Fare")], rows, kinds={"Fare": kind}, prior=0), tmp_path)
    fare = net.given().marginal("Fare")
    assert fare.mean == pytest.approx(rows.Fare.mean(), rel=0.02)
    assert fare.quantile(shares) == pytest.approx(rows.Fare.quantile(shares).values, rel=0.1)
    assert fare.cdf(fare.quantile(shares)) == pytest.approx(shares)
    assert fare.quantile(0) == 0


def postcodes(count, text, seed=0, n=8000):
    rng = np.random.default_rng(seed)
    codes, which = rng.choice(np.arange(10_000, 99_999), count, replace=False), rng.integers(count, size=n)
    sold = rng.random(n) < rng.beta(0.5, 0.5, count)[which]
    rows = pd.DataFrame({"Zip": [f"Z{code}" for code in codes[which]] if text else codes[which], "Sold": sold})
    return rows[: n // 2], rows[n // 2 :]


@pytest.mark.parametrize(("count", "text"), [(300, False), (1500, True)])
def test_codes_predict_as_well_as_logistic_regression(count, text, tmp_path):
    from sklearn import linear_model, metrics, pipeline, preprocessing

    rows, later = postcodes(count, text)
    rival = pipeline.make_pipeline(
        preprocessing.OneHotEncoder(handle_unknown="ignore"), linear_model.LogisticRegression()
    )
    most = metrics.log_loss(later.Sold, rival.fit(rows[["Zip"]], rows.Sold).predict_proba(later[["Zip"]]))
    for net in (sumout.learn(rows, target="Sold"), sumout.learn(rows), sumout.fit([("Zip", "Sold")], rows)):
        found = reloaded(net, tmp_path).given_rows(later[["Zip"]]).marginal("Sold")
        assert metrics.log_loss(later.Sold, found) < most


@pytest.mark.parametrize("text", [False, True])
def test_a_code_is_evidence_and_an_unseen_one_is_none(text, tmp_path):
    rows = postcodes(1500 if text else 300, text)[0]
    net, code, unseen = sumout.fit([("Zip", "Sold")], rows), rows.Zip[0], "Z7" if text else 7
    with pytest.warns(sumout.Notice, match="1 code.s. that training never saw"):
        asked = net.given_rows({"Zip": [code, unseen]}).marginal("Sold")[True]
    assert net.given({"Zip": code}).marginal("Sold")[True] == pytest.approx(asked[0])
    assert net.do({"Zip": code}).given().marginal("Sold")[True] == pytest.approx(asked[0])
    assert net.given({"Zip": unseen}).marginal("Sold")[True] == pytest.approx(rows.Sold.mean(), abs=0.01)
    filled = net.given_rows(pd.DataFrame({"Zip": [unseen, None], "Sold": True})).impute().Zip
    assert filled[0] == unseen
    assert rows.Sold[rows.Zip == filled[1]].mean() > 0.6
    assert sumout.update(net, rows).provenance.rows == 2 * len(rows)
    assert net.given_rows(net.sample(20, seed=0)).log_evidence.max() < 0
    described = lambda net: [net["Sold"].array, [*map(list, net.schema["Zip"].pools.values())]]  # noqa: E731
    check_path_equals_frame(lambda data: sumout.fit([("Zip", "Sold")], data), described, rows, tmp_path)


def test_ids_noise_and_amounts_are_not_pooled():
    rng, n = np.random.default_rng(0), 3000
    weight = rng.integers(40, 140, n)
    rows = {
        "Name": [f"person {i}" for i in range(n)],
        "Noise": [f"N{code}" for code in rng.integers(1400, size=n)],
        "Weight": weight,
        "Ill": rng.random(n) < special.expit((weight - 90) / 15),
    }
    schema = sumout.learn(rows, target="Ill").schema
    assert (set(schema.left_out), dict(schema.pools)) == ({"Name", "Noise"}, {})
    grade = rng.integers(30, size=n)
    assert not sumout.learn({"Grade": [f"G{g}" for g in grade], "Salary": 500 * grade + 9000}).schema.pools


def test_only_a_network_takes_a_log_scale():
    with pytest.raises(sumout.DataError, match="not 'log'"):
        sumout.Gaussian.fit(fares(), kinds={"Fare": "log"})


@pytest.mark.parametrize("form", [None, "%Y-%m-%d", "%d/%m/%Y", "%b %d, %Y 23:30 -05:00"])
def test_dates_give_their_month_and_weekday(form, tmp_path):
    days = pd.Series(pd.date_range("2023-01-01", periods=730))
    rows = pd.DataFrame({"Day": days.dt.strftime(form) if form else days, "Busy": days.dt.day_of_week >= 5})
    net = reloaded(sumout.learn(rows, kinds={"Day": "date"}, method=sumout.HillClimbing()), tmp_path)
    assert set(net) == {"Day_month", "Day_weekday", "Busy"}
    assert net.given({"Day": rows.Day[34]}).evidence == {"Day_month": "Feb", "Day_weekday": "Sat"}
    later = rows[31:38].assign(Busy=None)  # no day of these tells its order
    assert net.given_rows(later).impute().to_dict("list") == rows[31:38].to_dict("list")
    assert sumout.update(net, later.assign(Busy=True)).provenance.rows == 737
    fit = lambda data: sumout.fit([("Day_weekday", "Busy")], data, kinds={"Day": "date"})  # noqa: E731
    check_path_equals_frame(fit, lambda net: net["Busy"].array, rows, tmp_path)
    with pytest.raises(sumout.DataError, match="'soon' is not a date"):
        net.given_rows({"Day": ["soon"]}).marginal("Busy")
