import itertools
import math

import numpy as np
import pandas as pd
import pytest
from causal_oracle import BinaryModel, measured, random_graph
from causal_studies import CONFOUNDED, FRONT_DOOR, INSTRUMENT, SIMULATIONS, coin, expit, instrumented

import sumout
from sumout import Between, DataError, EvidenceError, Graph, ModelError, Notice, NotIdentifiable, parse_graph

pytestmark = pytest.mark.filterwarnings("ignore::sumout.Notice")
TRIANGLE = parse_graph("X -> Y, X <- A -> Y")


def effect(graph, rows, **options):
    return sumout.effect(parse_graph(graph) if isinstance(graph, str) else graph, rows, "X", "Y", **options)


def drawn(name, n, seed=0):
    return pd.DataFrame(SIMULATIONS[name].draw(np.random.default_rng(seed), n))


def triangle(n=2000, chance=expit, mean=lambda x, a: 2 * x + a):
    rng = np.random.default_rng(0)
    x = coin(rng, chance(a := rng.normal(size=n)))
    return pd.DataFrame({"A": a, "X": x, "Y": mean(x, a) + rng.normal(size=n)})


def table(name):
    return getattr(pytest.importorskip("causaldata"), name).load_pandas().data


def figures(found):
    return found.estimate, found.low, found.high


def test_quitting_smoking_adds_weight():
    common = ["sex", "race", "age", "education", "smokeintensity", "smokeyrs", "exercise", "active", "wt71"]
    arcs = [("qsmk", "wt82_71"), *itertools.product(common, ["qsmk", "wt82_71"])]
    found = sumout.effect(arcs, table("nhefs_complete"), "qsmk", "wt82_71")
    assert figures(found) == pytest.approx((3.46, 2.60, 4.32), abs=0.2)
    assert set(found.adjusted) == set(common)


def test_a_randomised_trial_is_a_difference_of_means():
    found = sumout.effect([("treat", "re78")], table("nsw_mixtape"), "treat", "re78")
    assert (found.estimate, found.stderr) == pytest.approx((1794.34, 671.0), abs=1)
    assert found.estimate == pytest.approx(1794.34, abs=0.005)


def test_nearness_to_a_college_is_an_instrument_for_schooling():
    given = ["exper", "black", "south", "married", "smsa"]
    arcs = [("nearc4", "educ"), ("educ", "lwage"), *itertools.product(given, ["educ", "lwage"])]
    found = sumout.effect(Graph(arcs, confounded=[("educ", "lwage")]), table("close_college").dropna(), "educ", "lwage")
    assert found.estimate == pytest.approx(0.1242, abs=5e-5)
    assert found.instruments == ("nearc4",)
    assert "monotonicity" in found.assumptions[0]
    assert not found.cautions


def test_the_front_door_is_exact_on_exact_frequencies():
    cells = [
        (x, m, y, 1e5 * (0.2 + 0.6 * (x == u)) * (0.1 + 0.8 * (m == x)) * abs(1 - y - (0.1 + 0.3 * m + 0.4 * u)))
        for u, x, m, y in itertools.product((0, 1), repeat=4)
    ]
    found = effect(FRONT_DOOR, pd.DataFrame(cells, columns=[*"XMYn"]), weights="n")
    assert found.estimate == pytest.approx(0.24)
    assert 0.23 < found.low < found.high < 0.25
    assert "front door through M" in found.method
    assert "X and Y alone cannot explain the effect away" in str(found)


def test_every_identified_effect_is_that_of_the_full_model():
    rng, methods = np.random.default_rng(0), set()
    hard = ["X -> A -> B -> C -> Y, X <-> B, A <-> Y", "X -> A -> B -> Y <- C, X <-> B, A <-> Y"]
    hard += ["A -> B -> X -> Y <- C, A <-> X, A <-> Y"]
    for graph in [*map(parse_graph, hard * 4), *(random_graph(rng, 5, arcs=0.5, confounded=0.3) for _ in range(150))]:
        model, names, (x, y) = BinaryModel(graph, rng), measured(graph), (graph.order[rng.integers(3)], graph.order[-1])
        x, y = ("X", "Y") if "X" in names else (x, y)
        by = [name for name in names if name not in {x, y, *graph.descendants(x)}][: rng.integers(2)]
        try:
            graph.identify(x, y, given=by)
        except NotIdentifiable:
            continue
        rows = pd.DataFrame(itertools.product((0, 1), repeat=5), columns=names)
        found = sumout.effect(graph, rows, x, y, by=by, weights=1e12 * model.joint(names).ravel())
        truth = [np.diff(model.effect([x], [y], given)[..., 1], axis=0).ravel() for given in ([], by)[: 1 + len(by)]]
        assert [each.estimate for each in found.contrasts] == pytest.approx(np.concatenate(truth), abs=1e-9)
        methods.add(found.method[:9])
    assert methods >= {"Doubly ro", "The front", "The ident", "The graph"}


@pytest.mark.parametrize(
    "names",
    [
        ["adjustment, curved", "adjustment, missing values", "continuous treatment, curved"],
        ["front door, discrete", "front door, continuous mediator", "napkin"],
        ["instrument, curved", "instrument, weak", "instrument of four states, weak"],
    ],
    ids=["adjustment", "formulas", "instruments"],
)
def test_intervals_hold_the_truth_95_times_in_100(names):
    verdicts = [SIMULATIONS[name].covers(400, 100 * at + seed) for at, name in enumerate(names) for seed in range(80)]
    assert 0.92 <= np.mean(verdicts) <= 0.98


@pytest.mark.parametrize("name", [name for name in SIMULATIONS if "weak" not in name])
def test_estimates_close_in_on_the_truth(name):
    found = SIMULATIONS[name].effect(10_000, 0)
    assert abs(found.estimate - SIMULATIONS[name].truth) < 3.5 * found.stderr < 0.2


@pytest.mark.parametrize("name", ["adjustment, curved", "napkin", "instrument", "front door, continuous mediator"])
def test_a_count_is_so_many_rows_in_any_order(name):
    rows, graph = drawn(name, 300), SIMULATIONS[name].graph
    counts = np.random.default_rng(1).integers(0, 4, 300)
    repeated = rows.loc[rows.index.repeat(counts)].iloc[::-1, ::-1]
    assert figures(effect(graph, rows, weights=counts)) == pytest.approx(figures(effect(graph, repeated)), rel=1e-4)


def test_sampling_weights_do_not_narrow_the_interval():
    rows = triangle(500)
    plain = figures(effect(TRIANGLE, rows))
    assert figures(effect(TRIANGLE, rows, weights=[1500.5] * 500)) == pytest.approx(plain, rel=1e-3)
    assert figures(effect(TRIANGLE, rows, weights=[1500] * 500, survey=True)) == pytest.approx(plain, rel=1e-3)
    with pytest.raises(DataError, match="shares"):
        effect("X -> Y", {"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1]}, weights=[0.1, 0.2, 0.3, 0.4])


def test_states_of_treatment_and_outcome_each_get_a_contrast():
    rng = np.random.default_rng(0)
    a = rng.normal(size=6000)
    x = np.digitize(a / 2 + rng.logistic(size=6000), [-0.7, 0.7])
    y = np.where(rng.random(6000) < 0.1 + 0.2 * x + 0.3 * (a > 0), "well", rng.choice(["ill", "so-so"], 6000))
    rows = {"A": a, "X": np.array(["placebo", "low", "high"])[x], "Y": y}
    frame = effect(TRIANGLE, rows).to_frame().set_index(["treated", "event"])
    assert set(frame["control"]) == {"placebo"}
    assert frame["estimate"]["high"].to_dict() == pytest.approx({"well": 0.4, "ill": -0.2, "so-so": -0.2}, abs=0.04)
    one = effect(TRIANGLE, rows, treated="LOW", control="high", event="well")
    assert (len(one.contrasts), one.estimate) == (1, pytest.approx(-0.2, abs=0.04))


@pytest.mark.parametrize(
    "states", [("unexposed", "exposed"), ("Non-smoker", "Smoker"), ("never", "current"), ("Usual care", "Drug")]
)
def test_the_control_is_the_state_that_reads_as_one(states):
    rows = triangle(200)
    found = effect(TRIANGLE, rows.assign(X=np.array(states)[rows["X"]]))
    assert (found.main.control, found.estimate) == (states[0], pytest.approx(effect(TRIANGLE, rows).estimate))


def test_subgroups_of_a_number_are_still_adjusted_for_it():
    rows = triangle(6000, mean=lambda x, a: x * (a > 0) + 5 * a)
    found = effect(TRIANGLE, rows, by="A", kinds={"A": [0]})
    assert [each.group for each in found.contrasts] == [{}, {"A": "below 0"}, {"A": "0 and up"}]
    assert [each.estimate for each in found.contrasts] == pytest.approx([0.5, 0, 1], abs=0.1)
    assert effect(TRIANGLE, rows, given={"A": Between(0, None)}).estimate == pytest.approx(found.contrasts[2].estimate)
    assert len(effect(TRIANGLE, rows, by="A").contrasts) == 4


def test_rows_that_lack_a_value_are_stood_in_for():
    rows = triangle(8000, mean=lambda x, a: 2 * x * a)
    rows.loc[np.random.default_rng(1).random(8000) < 0.8 * expit(2 * rows["A"]), "Y"] = np.nan
    with pytest.warns(Notice, match="rows lack a value of 'Y'"):
        found = effect(TRIANGLE, rows)
    assert effect(TRIANGLE, rows.dropna()).high < -0.5 < found.low < 0 < found.high
    rows.loc[rows["A"] > 1, "Y"] = np.nan
    with pytest.raises(NotIdentifiable, match="never has a value for 'Y'"):
        effect(TRIANGLE, rows)


def test_an_adjustment_set_without_missing_values_is_preferred():
    rows = triangle(200).assign(B=[np.nan, 1.5, 2.5, 0.1] * 50)
    assert effect("X -> Y <- B, X <- A -> Y", rows).adjusted == ("A",)


def test_rows_that_could_not_have_had_the_treatment_are_refused():
    rows = triangle(chance=lambda a: 0.5 * (a < 1))
    with pytest.raises(NotIdentifiable, match=r"no overlap: 1\d% .* 'A' from .* never has 'X' = 1"):
        effect(TRIANGLE, rows)
    assert effect(TRIANGLE, rows, given={"A": Between(None, 1)}).estimate == pytest.approx(2, abs=0.15)
    with pytest.raises(NotIdentifiable, match=r"'A' from -0\.[23]\d* to 0\.[23]"):
        effect(TRIANGLE, triangle(500, chance=lambda a: 0.5 * (abs(a) > 0.3)))
    with pytest.raises(NotIdentifiable, match="'A' = 'old'"):
        effect(TRIANGLE, rows.assign(A=np.where(rows["A"] < 1, "young", "old")))
    with pytest.raises(NotIdentifiable, match="'X' follows from 'A'"):
        effect(TRIANGLE, rows.assign(X=3 * rows["A"]))


def under_a_rule(chance, seed):
    rng = np.random.default_rng(seed)
    (a, b), c = rng.normal(size=(2, 3000)), rng.choice(["north", "south", "west"], 3000)
    x = coin(rng, chance(a, b, c))
    return {"A": a, "B": b, "C": c, "X": x, "Y": x + a + rng.normal(size=3000)}


@pytest.mark.parametrize(
    ("barred", "names"),
    [
        (lambda a, b, c: (a > 0.5) & (b > 0.5), "AB"),
        (lambda a, b, c: a + b > 1.5, "AB"),
        (lambda a, b, c: a**2 + b**2 < 0.3, "AB"),
        (lambda a, b, c: (a > 0.5) & (c == "south"), "AC"),
        (lambda a, b, c: (a > 0) & (b > 0) & (c == "south"), "ABC"),
    ],
    ids=["corner", "slanted", "disc", "within a state", "three"],
)
def test_a_rule_on_several_covariates_together_is_refused(barred, names):
    for seed in range(3):
        with pytest.raises(NotIdentifiable, match="never has 'X' = 1") as refusal:
            effect(CONFOUNDED, under_a_rule(lambda *causes: 0.5 * ~barred(*causes), seed))
        assert sorted(refusal.value.variables) == [*names]


@pytest.mark.parametrize("log_odds", [lambda a, b: 2 * a, lambda a, b: a - 3, lambda a, b: 1.5 * a * b])
def test_a_steep_slope_is_not_taken_for_a_rule(log_odds):
    for seed in range(3):
        found = effect(CONFOUNDED, under_a_rule(lambda a, b, c: expit(log_odds(a, b)), seed))
        assert found.estimate == pytest.approx(1, abs=0.4)


def test_an_empty_region_that_chance_could_just_explain_gets_a_caution():
    a, b = np.indices((18, 18)).reshape(2, -1)
    x = (a + b) % 2 * ((a < 12) | (b < 12))
    rows = {"A": a / 10, "B": b / 10, "X": x, "Y": x + np.sin(a * b)}
    (caution,) = effect("X -> Y, X <- A -> Y, X <- B -> Y", rows).cautions
    assert "in doubt: of 11% of the rows, which have 'A' from 1.2 to 1.7 and 'B' from 1.2 to 1.7" in caution


def test_two_doses_are_compared_along_the_curve():
    rows = drawn("two doses", 3000)
    found = effect(CONFOUNDED, rows, treated="1", control=-1)
    assert "X = 1 against -1" in str(found)
    assert (found.estimate, found.main.baseline) == pytest.approx((2, 0.5), abs=0.15)
    assert effect(CONFOUNDED, rows, treated=0, control=-1).estimate == pytest.approx(0.5, abs=0.15)
    with pytest.raises(NotIdentifiable, match="too few rows have 'X' near 9"):
        effect(CONFOUNDED, rows, treated=9, control=0)
    with pytest.raises(NotIdentifiable, match="never has 'X' near 1"):
        effect(CONFOUNDED, rows.assign(X=np.where(rows["B"] > 1, 0, rows["X"])), treated=1, control=0)
    for wrong in ({"treated": 1}, {"treated": 1, "control": 1}, {"treated": "high", "control": 0}):
        with pytest.raises(EvidenceError, match="two different numbers"):
            effect(CONFOUNDED, rows, **wrong)
    with pytest.raises(DataError, match="front door gives the effect of one unit"):
        effect(FRONT_DOOR, drawn("front door, continuous treatment", 100), treated=1, control=0)


@pytest.mark.parametrize("whole", [False, True])
def test_an_instrument_compares_two_doses_along_its_line(whole):
    rows = drawn("instrument", 500)
    rows["X"] = rows["X"].round().astype(int) if whole else rows["X"]
    unit = np.array(figures(effect(INSTRUMENT, rows)))
    assert figures(effect(INSTRUMENT, rows, treated=3, control=1)) == pytest.approx(2 * unit)


def test_a_formula_has_the_standard_error_of_the_delta_method():
    rows, graph = drawn("napkin", 400), SIMULATIONS["napkin"].graph
    cells = rows.assign(Y=rows["Y"] > 1).value_counts().reset_index()
    counts = 1e9 * cells.pop("count").to_numpy()
    found = effect(graph, cells, weights=counts)
    moved = (effect(graph, cells, weights=counts + step).estimate for step in 1e4 * np.eye(len(cells)))
    slopes = (np.array([*moved]) - found.estimate) / 1e4
    assert found.stderr == pytest.approx(math.sqrt(counts @ slopes**2), rel=1e-4)


def test_a_formula_may_have_many_cells():
    rng = np.random.default_rng(0)
    (u, v), w = rng.integers(2, size=(2, 60_000)), rng.integers(60, size=60_000)
    w, z = (w + (u + v) * (w % 3 == 0)) % 60, rng.integers(40, size=60_000)
    x = coin(rng, 0.2 + 0.3 * (z % 2) + 0.3 * u)
    found = effect(
        SIMULATIONS["napkin"].graph, {"W": w, "Z": z, "X": x, "Y": x + 2 * v}, kinds=dict.fromkeys("WZ", "discrete")
    )
    assert abs(found.estimate - 1) < 3 * found.stderr < 0.05


@pytest.mark.parametrize(
    "disguise",
    [
        lambda a: np.append(1e6, a[1:]),
        lambda a: np.exp(3 * a),
        lambda a: pd.Timestamp("2020-01-01") + pd.to_timedelta((100 * a).round(), "D"),
        lambda a: [f"ward {rank // 8}" for rank in a.argsort().argsort()],
    ],
    ids=["outlier", "long tail", "dates", "many states"],
)
def test_a_confounder_is_adjusted_for_however_it_is_recorded(disguise):
    rows = triangle()
    found = effect(TRIANGLE, rows.assign(A=disguise(rows["A"].to_numpy())))
    assert found.estimate == pytest.approx(effect(TRIANGLE, rows).estimate, abs=0.07)


def test_a_dask_frame_gives_the_same_answer():
    rows = triangle(300)
    pieces = pytest.importorskip("dask.dataframe").from_pandas(rows, 3)
    assert figures(effect(TRIANGLE, pieces)) == pytest.approx(figures(effect(TRIANGLE, rows)))


def test_poor_overlap_is_reported():
    with pytest.warns(Notice, match="Overlap is poor"):
        assert effect(TRIANGLE, triangle(chance=lambda a: expit(2.5 * a))).main.overlap < 0.9
    assert not effect(TRIANGLE, triangle()).cautions


def test_a_weak_instrument_has_an_unbounded_interval():
    with pytest.warns(Notice, match="instrument is weak"):
        found = effect(INSTRUMENT, instrumented(0.0)(np.random.default_rng(0), 500))
    assert (found.low, found.high) == (-math.inf, math.inf)


def test_the_instruments_that_are_valid_together_are_all_used():
    rng = np.random.default_rng(0)
    far, z, v, u, e = rng.normal(size=(5, 2000))
    x = coin(rng, expit((z := z + far) + v + u))
    rows = {"Far": far, "Z": z, "V": v, "X": x, "Y": 2 * x + u + e}
    graph = "Far -> Z -> X -> Y, V -> X, X <-> Y"
    both, one = effect(graph, rows), effect(graph, rows, instrument="V")
    assert both.instruments == ("Z", "V")
    assert both.low < 2 < both.high
    assert one.estimate == pytest.approx(np.cov(v, rows["Y"])[0, 1] / np.cov(v, x)[0, 1])


def test_a_confounder_of_the_stated_strength_explains_the_effect_away():
    """X and Y share only U, which accounts for half the variance of each."""
    u, e, f = np.random.default_rng(0).normal(size=(3, 20_000))
    found = effect("X -> Y", {"X": u + e, "Y": u + f})
    assert found.main.robustness == pytest.approx(
        0.43, abs=0.015
    )  # 1/2 with X, and 1/3 with Y given X, bias it as much
    assert found.main.robustness**2 / (1 - found.main.robustness) == pytest.approx(0.5 * (1 / 3) / (1 - 0.5), abs=0.02)
    doubled = effect("X -> Y", {"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1]}, weights=[90, 10, 80, 20])
    assert doubled.main.e_value == pytest.approx(2 + math.sqrt(2))


def test_a_variable_with_no_column_is_hidden():
    with pytest.warns(Notice, match="taken as hidden: 'A'"), pytest.raises(NotIdentifiable) as refusal:
        effect(TRIANGLE, triangle(50).drop(columns="A"))
    assert refusal.value.measure == ("A",)


def test_continuous_variables_that_a_formula_cannot_take_are_refused_by_name():
    rows = drawn("napkin", 200)
    with pytest.raises(DataError, match="unlike 'W'"):
        effect("X -> W -> Z -> Y, X <-> Z, W <-> Y", rows.assign(W=rows["Y"] / 3))
    rows = drawn("front door, continuous treatment", 1000)
    with pytest.raises(DataError, match="linear in 'M'"):
        effect(FRONT_DOOR, rows.assign(Y=rows["Y"] + rows["M"] ** 2))


def test_a_learned_arc_of_unknown_direction_is_not_trusted():
    rows = triangle(500)[["X", "Y"]].assign(Y=lambda rows: rows["Y"] > 1)
    net = sumout.learn(rows)
    with pytest.raises(NotIdentifiable, match="direction"):
        effect(net, rows)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"level": 95}, ModelError, "between 0 and 1"),
        ({"treated": 2}, EvidenceError, "not a state of 'X'"),
        ({"treated": 1, "control": 1}, EvidenceError, "both 1"),
        ({"event": 1}, EvidenceError, "'Y' is continuous"),
        ({"by": "M"}, EvidenceError, "'X' affects 'M'"),
        ({"given": "A"}, EvidenceError, "maps variables"),
        ({"given": {"A": 1}}, EvidenceError, "takes an interval"),
        ({"given": {"A": Between(50, 60)}}, DataError, "No row"),
        ({"adjust": []}, NotIdentifiable, "no adjustment set"),
        ({"instrument": "A"}, NotIdentifiable, "no instrument"),
        ({"weights": [0] * 50}, DataError, "Every weight is 0"),
        ({"ignore": "Y"}, DataError, "'Y' is left out"),
    ],
)
def test_mistakes_are_named(options, error, message):
    with pytest.raises(error, match=message):
        effect("X -> M -> Y, X <- A -> Y", triangle(50).assign(M=[0, 1] * 25), **options)
