"""Following a log through the API: beliefs over time, entries by hand, and logs that are long or impossible."""

import io
import time

import numpy as np
import pandas as pd
import pytest
from machine_oracle import LOG, health

import sumout
from sumout import Discrete, DynamicNetwork, Formula

MACHINE = sumout.example("machine")
PATH = "/api/models/main/log"


def follow(api, frame, status=200, **options):
    table = api.post("/api/tables?name=unit.csv", content=frame.to_csv(index=False)).json()["id"]
    reply = api.put(PATH, json={"task": "filter", "table": table, "model": "main", **options})
    assert reply.status_code == status, reply.text
    return reply.json()


def enter(api, step, variable, value, status=200, **more):
    reply = api.patch(PATH, json={"step": step, "variable": variable, "value": value, **more})
    assert reply.status_code == status, reply.text
    return reply.json()


def curves(api, variable="Health", part="mean", **query):
    plot = api.ask("timeline", variables=[variable], **query)["plots"][0]
    return np.transpose([curve[part] for curve in plot["curves"]])


def test_filtering_smoothing_and_forecasting_agree_with_a_plain_forward_backward_pass(serve):
    api = serve("machine")
    np.testing.assert_allclose(curves(api, ahead=5), health(MACHINE, LOG[:0], 5)[0], atol=1e-12)
    follow(api, LOG)
    for of, right in zip(["filter", "smooth"], health(MACHINE, LOG, 3), strict=True):
        np.testing.assert_allclose(curves(api, of=of, ahead=3), right, atol=1e-12)
        cards = api.ask("step", of=of, ahead=3, step=4)
        shown = [list(cards["marginals"][name].values()) for name in ("Health[t-1]", "Health")]
        np.testing.assert_allclose(shown, right[3:5], atol=1e-12)
        assert cards["observed"] == {"Load": "high", "Temperature": 66.3, "Alarm": "off"}
        link = f"/api/models/main/timeline/download?of={of}&ahead=3&token=secret"
        table = pd.read_csv(io.BytesIO(api.get(link).content))
        np.testing.assert_allclose(table.filter(like="Health="), right, atol=1e-12)
        assert table["forecast"].tolist() == [False] * 8 + [True] * 3
    assert "Health[t-1]" not in api.ask("step", step=0)["marginals"]


def test_sequences_are_chosen_by_id_and_ordered_by_their_times(serve):
    api, times = serve("machine"), pd.Timestamp("2024-03-01") + pd.to_timedelta([0, 1, 2, 3, 4, 7, 8, 9], "h")
    both = pd.concat([LOG[:3].assign(pump="a", at=times[:3]), LOG.assign(pump="b", at=times)])
    log = follow(api, both.sample(frac=1, random_state=0), id="pump", time="at", skipped_times="ignore")
    assert (sorted(log["ids"]), log["id"], log["rows"]) == (["a", "b"], "pump", 11)
    np.testing.assert_allclose(curves(api, sequence="b"), health(MACHINE, LOG)[0], atol=1e-12)
    view = api.ask("timeline", sequence="b", ahead=1)
    assert (view["times"][-2:], view["skips"]) == (["2024-03-01 09:00", "2024-03-01 10:00"], [5])
    table = api.get("/api/models/main/timeline/download?sequence=b&ahead=1").content
    assert pd.read_csv(io.BytesIO(table), parse_dates=["at"])["at"].iloc[-1] == pd.Timestamp("2024-03-01 10:00")
    assert "no sequence" in api.ask("timeline", 422, sequence="c")["message"]


@pytest.mark.parametrize(
    ("times", "last"),
    [
        (["2024-01-01", "2024-02-01", "2024-03-01"], ["2024-03-01", "+1"]),
        (["2024-01-01T10:00+02:00", "2024-01-01T10:30+02:00", "2024-01-01T11:00+02:00"], None),
        (["8:00", "8:15", "8:30"], ["08:30", "08:45"]),
        ([0.1, 0.2, 0.3], ["0.3", "0.4"]),
        ([2001, 2002, 2003], ["2003", "2004"]),
        ([1, 4, 6], ["6", "+1"]),
    ],
)
def test_only_a_regular_clock_goes_on_into_the_forecast(serve, times, last):
    api = serve("machine")
    follow(api, LOG[:3].assign(when=times), time="when")
    shown = api.ask("timeline", ahead=1)["times"][-2:]
    assert shown == last if last else pd.Timestamp(shown[1]) - pd.Timestamp(shown[0]) == pd.Timedelta("30min")
    assert len(api.get("/api/models/main/timeline/download?ahead=2").text.splitlines()) == 6


def test_entries_correct_a_log_and_go_on_after_it(serve):
    api, right = serve("machine"), LOG.reindex(range(10))
    follow(api, LOG)
    for step, name, value in [(6, "Alarm", None), (3, "Temperature", 64.0), (9, "Load", "low")]:
        enter(api, step, name, value)
        right.loc[step, name] = value
    np.testing.assert_allclose(curves(api), health(MACHINE, right)[0], atol=1e-12)
    assert enter(api, 9, "Load", None)["entries"] == 2
    assert "not a state" in enter(api, 0, "Load", "huge", 422)["message"]
    assert "takes a number" in enter(api, 0, "Temperature", "hot", 422)["message"]
    api.delete(PATH + "?entries_only=true")
    np.testing.assert_allclose(curves(api), health(MACHINE, LOG)[0], atol=1e-12)
    assert api.delete(PATH).json()["rows"] == api.ask("timeline")["logged"] == 0


@pytest.mark.parametrize("times", [[1, 2, 3], [1, 4, 6], ["8:00", "8:15", "8:30"]])
def test_a_log_is_downloaded_with_its_entries_and_opens_again(serve, times):
    api = serve("machine")
    stamp = follow(api, LOG[:3].assign(when=times), time="when")["stamp"]
    assert stamp != enter(api, 6, "Alarm", "on")["stamp"] == api.ask("step", step=0)["log"]
    before = curves(api)
    follow(api, pd.read_csv(io.BytesIO(api.get(f"{PATH}/download").content)))
    np.testing.assert_array_equal(curves(api), before)


def test_a_log_follows_renaming_and_says_what_no_longer_fits(serve):
    api, right = serve("machine"), health(MACHINE, LOG)[0]
    follow(api, LOG)
    api.edit("rename_node", node="Alarm", name="Bell")
    api.edit("rename_state", node="Bell", state="on", name="ringing")
    np.testing.assert_allclose(curves(api), right, atol=1e-12)
    api.edit("remove_state", node="Bell", state="ringing")
    assert "'Bell' no longer has" in api.ask("timeline")["notices"][0]
    for _ in range(3):
        api.ask("undo")
    np.testing.assert_allclose(curves(api), right, atol=1e-12)


@pytest.mark.parametrize("of", ["filter", "smooth"])
@pytest.mark.parametrize("step", [0, 2])
def test_an_impossible_step_is_named_and_the_beliefs_reach_up_to_it(serve, of, step):
    stuck = Discrete.from_array("Lamp", ["on", "off"], np.eye(2), ["Lamp[t-1]"])
    api = serve(DynamicNetwork([stuck], [Discrete("Lamp", {"on": 1, "off": 0})]), in_memory=True)
    follow(api, pd.DataFrame({"day": [7, 8, 9, 10], "Lamp": ["on"] * step + ["off"] * (4 - step)}), time="day")
    view = api.ask("timeline", of=of)
    assert (view["impossible"], view["impossible_time"]) == (step, str(7 + step))
    assert view["plots"][0]["curves"][0]["mean"] == [1] * step
    cards = api.ask("step", of=of, step=step)
    assert "Lamp" not in cards["marginals"]
    assert cards["observed"]["Lamp"] == "off"


def test_awkward_states_and_static_values_mean_what_they_say(serve):
    kind = Discrete("Kind", {"NA": 0.5, "None": 0.5})
    count = Discrete.from_array("Count", [0, 1], [[0.9, 0.1], [0.2, 0.8]], ["Kind"])
    age = Discrete("Age", {"1": 0.5, "50": 0.5}, cuts=[0.5])
    api = serve(DynamicNetwork([count, age], static=[kind]), in_memory=True)
    follow(api, pd.DataFrame({"Count": [1, 1], "Age": [0.2, 3.5]}))
    np.testing.assert_allclose(curves(api, "Kind")[:, 0], [1 / 9, 1 / 65])
    assert curves(api, "Age").tolist() == [[1, 0], [0, 1]]
    enter(api, 1, "Kind", "NA")
    assert curves(api, "Kind", ahead=1)[:, 0].tolist() == [1, 1, 1]
    assert api.ask("step", step=0)["observed"]["Kind"] == "NA"


def test_a_thinned_plot_keeps_a_spike_of_one_step(serve):
    api, log = serve("machine"), pd.DataFrame({"Alarm": "off", "Temperature": np.full(50_000, 60.0)})
    log.loc[31_234] = "on", 99.0
    follow(api, log)
    assert np.flatnonzero(curves(api, "Temperature", "high", columns=50)[:, 0] == 99).tolist() == [31]
    assert np.flatnonzero(curves(api, "Alarm", "high", columns=50)[:, 1]).tolist() == [31]
    assert curves(api, "Temperature", start=31_233, stop=31_236)[:, 0].tolist() == [60, 99, 60]


def test_particles_give_their_errors_and_too_many_steps_of_them_are_refused(serve):
    nodes = [Formula("Level", "2 * sin(Level[t-1]) + Normal(0, 1)"), Formula("Reading", "Level + Normal(0, 1)")]
    api = serve(DynamicNetwork(nodes, [Formula("Level", "Normal(0, 1)")]), in_memory=True)
    follow(api, pd.DataFrame({"Reading": [0.5, 2.0, -1.0]}))
    assert api.ask("timeline")["estimated"]
    assert api.ask("step", step=2)["stderr"]["Level"]["mean"] > 0
    assert api.ask("timeline", 413, ahead=100_000)["error"] == "TooLarge"


def test_a_bad_table_leaves_the_log_as_it_was(serve):
    api = serve("machine")
    follow(api, LOG)
    problem = follow(api, LOG.replace("high", "huge"), 422)
    assert "unit.csv" in problem["message"]
    assert "unknown" in [remedy["option"] for remedy in problem["remedies"]]
    follow(api, LOG[:0], 422)
    assert api.get(PATH).json()["rows"] == 8
    assert serve("flu").get(PATH).status_code == 409


def test_columns_may_be_headed_by_titles(serve):
    titled = MACHINE.with_nodes([node.with_notes(title=f"Its {node.name}") for node in MACHINE.nodes], MACHINE.initial)
    api, log = serve(titled, in_memory=True), LOG.add_prefix("Its ").assign(hour=range(8))
    follow(api, log)
    np.testing.assert_allclose(curves(api), health(MACHINE, LOG)[0], atol=1e-12)
    full = MACHINE.sample(200, seed=0)
    with sumout.collect_notices():
        assert DynamicNetwork.fit(titled, full.add_prefix("Its ")) == DynamicNetwork.fit(titled, full)


def test_a_dynamic_network_is_fitted_to_a_log_and_learned_from_one(serve):
    log = MACHINE.sample(40, seed=0, sequences=10).rename(columns={"sequence": "unit", "step": "hour"})
    roles = {"id": "unit", "time": "hour"}
    with serve("machine") as api:
        table = api.post("/api/tables?name=fleet.csv", content=log.to_csv(index=False)).json()["id"]
        for task, right in [
            ({"task": "fit_dynamic", "model": "main"}, DynamicNetwork.fit(MACHINE, log, **roles)),
            ({"task": "learn_dynamic"}, DynamicNetwork.learn(log, **roles)),
        ]:
            body = {"table": table, **roles, **task}
            assert api.post("/api/tables/preview", json=body).json()["questions"] == []
            job = api.post("/api/jobs", json=body).json()
            while job["status"] == "running":
                time.sleep(0.05)
                job = api.get(f"/api/jobs/{job['id']}").json()
            found = api.downloaded(job["model"])
            assert set(found.edges) == set(right.edges)
            assert found.log_probability(log) == pytest.approx(right.log_probability(log))
