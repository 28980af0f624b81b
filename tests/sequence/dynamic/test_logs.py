"""Logs and futures, in the forms in which users hold them."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import sumout
from sumout import Between, Continuous, DataError, Discrete, DynamicNetwork, EvidenceError, Linear, Notice

MACHINE = sumout.example("machine")
FLEET = MACHINE.sample(20, seed=0, sequences=3).rename(columns={"sequence": "unit", "step": "hour"})
ROLES = {"id": "unit", "time": "hour"}
PAST = pd.DataFrame({"hour": [4, 5], "Temperature": [60.0, 66]})


def test_the_id_and_the_time_may_be_in_the_index():
    log = FLEET.drop(columns="Health")
    panel = log.sample(frac=1, random_state=0).set_index(["unit", "hour"])
    right = MACHINE.smooth(log, **ROLES)
    assert MACHINE.smooth(panel, **ROLES).loc[right.index].to_numpy() == pytest.approx(right.to_numpy())
    fitted = DynamicNetwork.fit(MACHINE, FLEET.set_index(["unit", "hour"]), **ROLES)
    assert fitted.log_probability(panel) == pytest.approx(
        DynamicNetwork.fit(MACHINE, FLEET, **ROLES).log_probability(log)
    )


@pytest.mark.filterwarnings("ignore::sumout.Notice")
@pytest.mark.parametrize("index", [["unit", "hour"], "unit"])
def test_an_index_that_groups_the_rows_is_not_taken_as_one_sequence(index):
    with pytest.raises(DataError, match="groups by 'unit'"):
        MACHINE.filter(FLEET.set_index(index))


def test_a_decoded_log_reads_back_as_the_same_sequences():
    log = MACHINE.sample(3, seed=1, sequences=2)
    assert MACHINE.score(MACHINE.decode(log)).each == pytest.approx(MACHINE.score(log).each)


@pytest.mark.parametrize(
    "days", [pd.date_range("2024", periods=3, tz="Europe/Oslo"), pd.period_range("2024-01", periods=3, freq="M")]
)
def test_dates_in_the_index_put_the_rows_in_order(days):
    readings = pd.Series([60.0, 60, 75], days, name="Temperature")
    right = MACHINE.filter({"Temperature": readings.tolist()}).set_axis(days)
    pd.testing.assert_frame_equal(MACHINE.filter(readings[::-1]), right, check_freq=False)


def test_skipped_hours_are_noticed_even_where_they_are_many():
    with pytest.warns(Notice, match="skip ahead in 2 places"):
        MACHINE.filter({"hour": [0, 1, 9, 10, 12], "Temperature": [60.0] * 5}, time="hour")


@pytest.mark.parametrize(
    "times",
    [
        np.arange(60),
        np.arange(60) / 4,
        pd.date_range("2024-03-01", periods=60, freq="15min"),
        pd.date_range("2024-01-01", periods=60, freq="MS"),
        pd.date_range("2024-01-31", periods=60, freq="ME"),
    ],
)
def test_skipped_times_are_filled_in_as_if_they_had_empty_rows(times):
    whole = MACHINE.sample(60, seed=0, sequences=2).drop(columns=["Health", "step"]).assign(at=np.tile(times, 2))
    dropped, roles = [2, 3, *range(10, 50), 61, 118], {"id": "sequence", "time": "at"}
    short, filling = whole.drop(dropped), roles | {"skipped_times": "fill"}
    whole.loc[dropped, ["Load", "Temperature", "Alarm", "Status"]] = None
    pd.testing.assert_frame_equal(MACHINE.smooth(short, **filling), MACHINE.smooth(whole, **roles))
    assert len(MACHINE.filter(short, **roles, skipped_times="ignore")) == len(short)
    with pytest.raises(DataError, match="4 places, leaving out 44 steps"):
        MACHINE.filter(short, **roles, skipped_times="error")


def test_fitting_counts_no_transition_across_filled_times():
    log, arcs = pd.DataFrame({"day": [1, 2, 3, 30, 31, 32], "Rain": list("aaabbb")}), [("Rain[t-1]", "Rain")]
    whole = log.set_index("day").reindex(range(1, 33)).reset_index()
    right = DynamicNetwork.fit(arcs, whole, time="day")
    for logs in log, [log]:
        assert DynamicNetwork.fit(arcs, logs, time="day", skipped_times="fill") == right


def test_a_mistyped_time_is_not_filled_up_to():
    with pytest.raises(sumout.TooLarge, match="mistyped"):
        MACHINE.filter({"at": [1, 2, 3, 4, 1e15], "Alarm": ["on"] * 5}, time="at", skipped_times="fill")


def test_rows_that_share_times_are_offered_the_column_that_parts_them():
    shuffled = FLEET.rename(columns={"unit": "Pumpe"}).sample(frac=1, random_state=0)
    with pytest.raises(DataError, match="share a time") as raised, sumout.collect_notices():
        DynamicNetwork.learn(shuffled, time="hour")
    assert raised.value.remedies[0].choices == ("Pumpe",)


def test_a_column_that_counts_the_steps_is_not_learned_as_a_variable():
    with pytest.raises(DataError, match="'hour' .* counts up"):
        DynamicNetwork.learn(FLEET)


def test_sequences_too_short_to_show_a_transition_are_refused():
    with pytest.raises(DataError, match="'Load' looks 1 step.* no sequence is long enough"):
        DynamicNetwork.fit(MACHINE, FLEET[FLEET["hour"] == 0], **ROLES)


def test_a_tracker_takes_rows_with_their_id_and_time():
    log = FLEET[:4].drop(columns="Health")
    tracker = MACHINE.track(log[:1], **ROLES)
    worn = [tracker.update(row)["Health"]["worn"] for _, row in log[1:].iterrows()]
    assert worn == pytest.approx(MACHINE.filter(log, **ROLES)["Health=worn"].tolist()[1:])


@pytest.mark.parametrize("past", [PAST, PAST.assign(hour=pd.to_datetime(PAST["hour"], unit="h"))])
def test_a_future_with_times_must_begin_at_the_next_step(past):
    last, hour = past["hour"][1], past["hour"][1] - past["hour"][0]

    def forecast(lead):
        plan = pd.DataFrame({"hour": [last + lead * hour], "Load": ["high"]})
        return MACHINE.forecast(past, 3, do=plan, time="hour")

    assert forecast(1).equals(MACHINE.forecast(past, 3, do={"Load": ["high"]}, time="hour"))
    for lead in (0, 2):
        with pytest.raises(DataError, match="not the step after the log"):
            forecast(lead)


@pytest.mark.parametrize(
    ("plan", "words"),
    [
        ({"Load": "lo"}, "^'lo' is not a state of 'Load'. Did you mean 'low'"),
        ({"Temperature": [70, Between(70, 80)]}, "a single value of 'Temperature'"),
    ],
)
def test_a_faulty_plan_is_refused_as_evidence_is(plan, words):
    with pytest.raises(EvidenceError, match=words):
        MACHINE.forecast([], 2, do=plan)


@pytest.mark.parametrize(("low", "high"), [(1, 4), (-np.inf, -1), (12, np.inf)])
def test_the_time_until_a_sensor_is_in_a_range_is_exact_however_rare(low, high):
    moves = np.array([[0.9, 0.1], [0.2, 0.8]])
    chain = Discrete.from_array("S", ["a", "b"], moves, ["S[t-1]"])
    sensor = Continuous("Y", {"a": Linear(0, sd=1), "b": Linear(3, sd=1)}, by=["S"])
    model = DynamicNetwork([chain, sensor], [Discrete("S", {"a": 0.5, "b": 0.5})])
    inside = norm.sf(low, [0, 3]) - norm.sf(high, [0, 3])
    right = [moves[0] @ np.linalg.matrix_power((1 - inside)[:, None] * moves, k) @ inside for k in range(4)]
    found = model.time_until({"S": ["a"]}, {"Y": Between(low, high)}, 4)
    assert list(found) == ["probability", "cumulative"]
    assert found["probability"].tolist() == pytest.approx(right, rel=1e-9, abs=0)
    both = model.time_until({"S": ["a"]}, {"Y": Between(low, high), "S": "b"}, 1)
    assert both["probability"][1] == pytest.approx(0.1 * inside[1], rel=1e-9, abs=0)
