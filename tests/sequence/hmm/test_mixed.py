"""Hidden Markov models with Poisson emissions, with columns of several kinds, and with a chosen number of states."""

import itertools
import json

import laws
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sumout
from sumout import DataError, Gaussian, HiddenMarkov, MarkovChain, ModelError, Notice, Poisson

MATRIX, INITIAL = np.array([[0.9, 0.1], [0.2, 0.8]]), np.array([0.6, 0.4])
CHAIN = MarkovChain.from_array(["well", "worn"], MATRIX, INITIAL)
MEANS, COVARIANCE = [[20, 5], [23, 7]], [[4, 1], [1, 2]]
ALARM = [{False: 0.95, True: 0.05}, {False: 0.4, True: 0.6}]
STATUS = [{"halt": 0.05, "idle": 0.25, "run": 0.7}, {"halt": 0.4, "idle": 0.3, "run": 0.3}]
RATES = [1.0, 4.0]
MACHINE = HiddenMarkov(
    CHAIN,
    {
        state: {("temp", "amps"): Gaussian(mean, COVARIANCE), "alarm": alarm, "status": status, "faults": Poisson(rate)}
        for state, mean, alarm, status, rate in zip(CHAIN.states, MEANS, ALARM, STATUS, RATES, strict=True)
    },
)
STEPS = [
    {"temp": 21.5, "amps": 5.5, "alarm": False, "status": "run", "faults": 0},
    {"temp": 24.0, "alarm": True, "faults": 6},
    {},
    {"amps": 6.5, "status": "halt"},
    {"temp": 19.0, "amps": 4.0, "alarm": True, "status": "idle", "faults": 2},
]


def likelihood(step, state):
    shown = [i for i, name in enumerate(["temp", "amps"]) if name in step]
    mean, covariance = np.array(MEANS[state])[shown], np.array(COVARIANCE)[np.ix_(shown, shown)]
    found = stats.multivariate_normal.pdf([step[["temp", "amps"][i]] for i in shown], mean, covariance) if shown else 1
    found *= stats.poisson.pmf(step["faults"], RATES[state]) if "faults" in step else 1
    return found * ALARM[state].get(step.get("alarm"), 1) * STATUS[state].get(step.get("status"), 1)


def log_of(n, machines=2):
    """Several machines' rows, interleaved, with some cells missing."""
    logs = [MACHINE.sample(n, seed).assign(machine_id=f"m{seed}", time=range(n)) for seed in range(machines)]
    log = pd.concat(logs).sort_values("time", kind="stable").reset_index(drop=True).convert_dtypes()
    for at, name in enumerate(MACHINE.variables):
        log[name] = log[name].mask(log.index % 13 == at + 2)
    return log


def kinds(model):
    return {name: type(model.emissions[model.states[0]][name]).__name__ for name in model.variables}


@pytest.mark.parametrize("form", [list, pd.DataFrame, lambda rows: [[*map(r.get, MACHINE.variables)] for r in rows]])
def test_every_answer_agrees_with_enumerating_the_paths(form):
    paths = np.array(list(itertools.product([0, 1], repeat=len(STEPS))))
    joint = np.array([np.prod(list(map(likelihood, STEPS, path))) for path in paths])
    joint *= INITIAL[paths[:, 0]] * MATRIX[paths[:, :-1], paths[:, 1:]].prod(axis=1)
    log = form(STEPS)
    assert MACHINE.log_probability(log) == pytest.approx(np.log(joint.sum()), rel=1e-12)
    np.testing.assert_allclose(MACHINE.smooth(log)["worn"], joint @ paths / joint.sum(), rtol=1e-10)
    assert MACHINE.decode(log) == [CHAIN.states[i] for i in paths[joint.argmax()]]


def test_tracking_and_forecasts_follow_the_filter():
    tracker = MACHINE.track()
    beliefs = [tracker.update(step or None)["worn"] for step in STEPS]
    np.testing.assert_allclose(beliefs, MACHINE.filter(STEPS)["worn"])
    ahead, coming = np.array([1 - beliefs[-1], beliefs[-1]]) @ MATRIX, tracker.next()
    assert coming["faults"][3] == pytest.approx(ahead @ stats.poisson.pmf(3, RATES))
    assert coming["alarm"][True] == pytest.approx(ahead @ [0.05, 0.6])
    outlook = MACHINE.forecast(STEPS, 2, of="observations").loc[1]
    assert outlook["status", "halt"] == pytest.approx(ahead @ [0.05, 0.4])
    for name in ("faults", "amps"):
        assert outlook[name].tolist() == pytest.approx([coming[name].mean, coming[name].sd])


def test_each_column_of_a_log_is_fitted_by_its_own_kind():
    with pytest.warns(Notice) as heard:
        model = HiddenMarkov.fit(log_of(1500).assign(site="north"), 2, restarts=3)
    assert any("'site': it is constant" in str(each.message) for each in heard)
    assert [*kinds(model).values()] == ["Gaussian", "Gaussian", "Marginal", "Marginal", "Poisson"]
    worn = model.emissions[1]
    assert (worn["alarm"][True], worn["faults"].mean) == pytest.approx((0.6, 4), rel=0.1)
    np.testing.assert_allclose(worn["temp", "amps"].covariance, COVARIANCE, atol=0.5)
    assert np.diff(model.training.history).min() > -1e-3
    held_out = [MACHINE.sample(3000, seed=9)]
    assert model.score(held_out).bits_per_symbol < MACHINE.score(held_out).bits_per_symbol + 0.02
    assert model.score(log_of(20)).symbols == 40


def test_whole_numbers_are_flags_codes_counts_or_measurements_as_they_behave():
    random = np.random.default_rng(0)
    worn = np.array(MACHINE.simulate(1500, seed=0).states) == "worn"
    columns = {
        "flag": 1 * (random.random(1500) < 0.1 + 0.6 * worn),
        "code": np.where(random.random(1500) < 0.2 + 0.5 * worn, 3, random.choice([0, 1], 1500)),
        "rare": random.poisson(0.3 + 2 * worn),
        "many": random.poisson(60 + 25 * worn),
        "degrees": random.normal(70 + 12 * worn, 3.5).round(),
    }
    expected = ["Marginal", "Marginal", "Poisson", "Poisson", "Gaussian"]
    for log in (pd.DataFrame(columns), np.column_stack(list(columns.values()))):
        assert [*kinds(HiddenMarkov.fit([log], 2, restarts=1, iterations=3, tolerance=0)).values()] == expected
    told = {"code": "poisson", "rare": "categorical", "many": "diagonal"}
    model = HiddenMarkov.fit(columns, 2, emissions=told, restarts=1, iterations=3, tolerance=0)
    assert [*kinds(model).values()] == ["Marginal", "Poisson", "Marginal", "Gaussian", "Gaussian"]
    assert list(model.emissions[0]) == list(columns)


def test_labelled_steps_are_counted():
    states, log = MACHINE.simulate(300, seed=1)
    model = HiddenMarkov.fit([log], labels=[states], prior=0, emissions={"faults": "poisson"})
    rows, worn = log[np.array(states) == "worn"], model.emissions["worn"]
    found = worn["faults"].mean, worn["alarm"][True], worn["temp"].mean[0]
    assert found == pytest.approx(rows[["faults", "alarm", "temp"]].mean().tolist())


def test_poisson_emissions_agree_with_hmmlearn():
    peer = pytest.importorskip("hmmlearn.hmm").PoissonHMM(2, n_iter=5, tol=-1, init_params="")
    peer.startprob_, peer.transmat_, peer.lambdas_ = INITIAL, MATRIX, np.array([[2.0], [900.0]])
    model = HiddenMarkov(CHAIN, {"well": Poisson(2), "worn": Poisson(900)})
    counts = model.sample(200, seed=0)
    assert counts.dtype == np.int64
    assert model.log_probability(counts) == pytest.approx(peer.score(counts[:, None]))
    peer.lambdas_, start = np.array([[2.0], [5.0]]), HiddenMarkov(CHAIN, {"well": Poisson(2), "worn": Poisson(5)})
    counts = MACHINE.sample(400, seed=0)["faults"].to_numpy()
    fitted = HiddenMarkov.fit([counts], start=start, prior=0, iterations=5, tolerance=0)
    peer.fit(counts[:, None])
    np.testing.assert_allclose([each.mean for each in fitted.emissions.values()], peer.lambdas_[:, 0], rtol=1e-9)
    np.testing.assert_allclose(fitted.chain.matrix, peer.transmat_, rtol=1e-9)


def test_a_state_that_counted_nothing_can_still_count():
    model = HiddenMarkov.fit([[0] * 30 + [1000, 990, 1020] * 10], 2, emissions="poisson", restarts=2)
    assert [each.mean for each in model.emissions.values()] == pytest.approx([0.5 / 30, 1003.3], rel=1e-3)
    assert Poisson(0).pmf([0, 1, 0.5]).tolist() == [1, 0, 0]


@pytest.mark.parametrize("rates", [[5], [1, 8, 25]])
def test_the_number_of_states_is_chosen_by_bic(rates):
    k = len(rates)
    chain = MarkovChain.from_array(range(k), 0.85 * np.eye(k) + 0.15 / k)
    counts = HiddenMarkov(chain, dict(enumerate(map(Poisson, rates)))).sample(500, seed=0)
    model = HiddenMarkov.fit([counts], "auto", emissions="poisson", restarts=2)
    assert len(model.states) == k
    assert model.selection.index.tolist() == list(range(1, k + 3))
    expected = model.n_parameters * np.log(500) - 2 * model.log_probability(counts)
    assert model.selection.query("chosen")["bic"].item() == pytest.approx(expected, abs=0.1)


def test_an_unseen_symbol_says_nothing_of_the_state():
    model, log = HiddenMarkov.fit([MACHINE.sample(200, seed=0)], 2, restarts=1), MACHINE.sample(3, seed=1)
    odd, blank = log.assign(status=["RUN", "fire", "run"]), log.assign(status=["run", None, "run"])
    with pytest.warns(Notice, match="status=fire"):
        beliefs, score = model.smooth(odd), model.score([odd])
    np.testing.assert_allclose(beliefs, model.smooth(blank))
    assert score.unseen == 1
    assert score.log_probability < model.log_probability(blank) - 3
    with pytest.raises(DataError, match="No state emits 'status=fire'"):
        MACHINE.smooth(odd)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: MACHINE.decode([{**STEPS[0], "faults": 1.5}]), DataError, "'faults' is a count"),
        (lambda: MACHINE.decode([{**STEPS[0], "temp": "hot"}]), DataError, "'hot' is not a finite number"),
        (lambda: MACHINE.decode([{"temp": 1.0}]), DataError, "nothing for 'amps'"),
        (lambda: MACHINE.decode([[1.0, 2.0]]), DataError, "a value for each of"),
        (lambda: HiddenMarkov.fit([[1, -2]], 1, emissions="poisson"), DataError, "step 1 holds -2"),
        (lambda: HiddenMarkov.fit([STEPS], 1, emissions={"temp": "poisson"}), DataError, "'temp' is a count"),
        (lambda: HiddenMarkov.fit([STEPS], 1, emissions={"tmep": "gaussian"}), sumout.SumoutError, "tmep"),
        (lambda: HiddenMarkov.fit([STEPS], 1, emissions={"temp": "normal"}), ModelError, "must be one of"),
        (lambda: HiddenMarkov.fit([STEPS], 2, max_states=3), ModelError, "only where that number is chosen"),
        (lambda: HiddenMarkov.fit({"unit": [*"aaaabbbb"], "x": np.arange(8) / 3}, 1), DataError, "groups by 'unit'"),
        (lambda: HiddenMarkov(CHAIN, {"well": {"n": Poisson(1)}, "worn": {"n": ALARM[0]}}), ModelError, "same kind"),
        (lambda: Poisson(-1), ModelError, "from 0"),
    ],
)
@pytest.mark.filterwarnings("ignore::sumout.Notice")
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.filterwarnings("ignore::sumout.Notice")
def test_a_path_equals_its_frame_and_a_sample_is_taken_back(tmp_path):
    def fit(data):
        return HiddenMarkov.fit(data, 2, restarts=1, iterations=3)

    log = log_of(60)
    laws.check_path_equals_frame(fit, lambda model: [kinds(model), model.score(log_of(9)).each], log, tmp_path)
    for model in (fit(log), MACHINE):
        loaded, sample = laws.reloaded(model, tmp_path), model.sample(20, seed=0)
        expected = model.score([sample]).each
        laws.check_given_back(lambda data: loaded.score(data).each, sample, expected, tmp_path)  # noqa: B023
        sumout.write_sequence(sample, tmp_path / "sample.csv", like=loaded)
        laws.assert_alike(loaded.score(tmp_path / "sample.csv").each, expected)
    assert HiddenMarkov(CHAIN, MACHINE.emissions).log_probability(STEPS) == MACHINE.log_probability(STEPS)


def test_a_file_must_hold_each_variable_in_one_part(tmp_path):
    sumout.save(MACHINE, path := tmp_path / "machine.json")
    saved = json.loads(path.read_text())
    path.write_text(json.dumps(saved | {"parts": saved["parts"][:-1]}))
    with pytest.raises(sumout.FormatError, match="just one part"):
        sumout.load(path)
