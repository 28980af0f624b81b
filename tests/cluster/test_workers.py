"""Results on a real cluster of two worker processes equal those in memory."""

import itertools
import logging
import os
import re
import signal
import subprocess
import sys
import warnings

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import sumout
from sumout import DataError, Gaussian, Notice
from sumout.cluster.workers import Cluster
from sumout.threads import thread_count

FLU = sumout.example("flu")
EDGES = list(FLU.graph.edges)
BOUNDS = [0, 0, 7, 7, 1500, 1501, 1510, 1520, 1530, 2000, 2990, 3000, 3000]


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    settings["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # for its health page, which is always served
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster, Client(cluster) as ours:
        yield ours


@pytest.fixture(scope="module")
def rows():
    """Text, numbers that depend on it, weights, and a state that only the last row has."""
    rng, frame = np.random.default_rng(0), FLU.sample(3000, seed=0).astype(str)
    frame["Temp"] = 1e6 + rng.normal(size=3000) + 2.0 * (frame["Flu"] == "yes")
    frame["Pulse"] = 3 * frame["Temp"] + rng.normal(size=3000)
    frame["w"] = rng.integers(0, 4, 3000)
    frame["Late"] = [*rng.choice(["b", "c"], 2999), "a"]
    return frame


def parts(frame):
    return [frame.iloc[start:stop] for start, stop in itertools.pairwise(BOUNDS)]


def partitioned(frame):
    """Uneven partitions, of which the first, the last and one between are empty."""
    return dd.from_delayed([dask.delayed(part) for part in parts(frame)], frame.iloc[:0])


def saved(frame, folder, ending):
    folder.mkdir()
    for i, part in enumerate(parts(frame)):
        (part.to_csv if ending == "csv" else part.to_parquet)(folder / f"{i}.{ending}", index=False)
    return folder


def gapped(frame):
    return frame.mask(np.random.default_rng(1).random(frame.shape) < 0.1)


def assert_same(found, expected, tolerance=1e-10):
    assert (found.variables, found.provenance.rows) == (expected.variables, expected.provenance.rows)
    for name, (_, ours) in found.provenance.statistics.items():
        theirs = expected.provenance.statistics[name].values
        assert found[name].states == expected[name].states
        if not found[name].is_discrete:
            np.testing.assert_allclose(ours.mean, theirs.mean, rtol=tolerance)
            np.testing.assert_allclose(ours.scatter, theirs.scatter, rtol=tolerance)
            ours, theirs = ours.weight, theirs.weight
        np.testing.assert_allclose(ours, theirs, rtol=tolerance if expected.provenance.objective else 0)


def told(work):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        work()
    return [str(each.message) for each in caught if each.category is Notice]


def test_a_logistic_node_is_fitted_on_the_workers(client, rows):
    frame = gapped(rows[["Temp", "Sinus", "Flu"]]).assign(w=rows["w"])
    edges, options = [("Temp", "Flu"), ("Sinus", "Flu")], {"logistic": "Flu", "weights": "w", "iterations": 3}
    with pytest.warns(Notice, match="not converged"):
        found, expected = (sumout.fit(edges, data, **options) for data in (partitioned(frame), frame))
    np.testing.assert_allclose(found["Flu"].parameter_table(), expected["Flu"].parameter_table(), rtol=1e-7)


@pytest.mark.filterwarnings("ignore::sumout.Notice")
@pytest.mark.parametrize("kind", ["frame", "csv", "parquet"])
def test_fit_and_update(client, rows, kind, tmp_path):
    edges = [*EDGES, ("Flu", "Temp"), ("Temp", "Pulse"), ("Nose", "Late")]
    data = partitioned(rows) if kind == "frame" else saved(rows, tmp_path / "rows", kind)
    where = {} if kind == "frame" else {"scheduler": client}
    expected = sumout.fit(edges, rows, weights="w")
    assert expected["Late"].states == ("a", "b", "c")
    assert_same(sumout.fit(edges, data, weights="w", **where), expected)
    if where:
        assert_same(sumout.fit(edges, data, weights="w"), expected)
    first = sumout.fit(edges, rows[:100])
    assert_same(sumout.update(first, data, **where), sumout.update(first, rows))


@pytest.mark.filterwarnings("ignore::sumout.Notice")
def test_bins_missing_values_and_hidden_variables(client, rows):
    data, edges = gapped(rows), [*EDGES, ("Temp", "Late")]
    assert_same(sumout.fit(edges, partitioned(data), iterations=4), sumout.fit(edges, data, iterations=4))
    data, options = rows[["Flu", "Allergy", "Nose", "Headache"]], {"hidden": {"Sinus": 2}, "iterations": 4}
    assert_same(sumout.fit(EDGES, partitioned(data), **options), sumout.fit(EDGES, data, **options))


@pytest.mark.filterwarnings("ignore::sumout.Notice")
def test_a_gaussian_and_its_rows(client, rows, tmp_path):
    data = gapped(rows[["Temp", "Pulse", "Flu"]]).assign(number=range(3000))
    for table, options in ((rows, {"weights": "w"}), (data, {"iterations": 5})):
        found, expected = Gaussian.fit(partitioned(table), **options), Gaussian.fit(table, **options)
        assert found.variables == ("Temp", "Pulse")
        np.testing.assert_allclose(found.mean, expected.mean, rtol=1e-10)
        np.testing.assert_allclose(found.covariance, expected.covariance, rtol=1e-10)
    np.testing.assert_allclose(Gaussian.normality_test(partitioned(data)), Gaussian.normality_test(data), rtol=1e-8)
    there, here = expected.given_rows(partitioned(data)), expected.given_rows(data)
    pd.testing.assert_frame_equal(there.outliers().compute(), here.outliers())
    pd.testing.assert_frame_equal(there.impute().compute(), here.impute(), check_dtype=False)
    np.testing.assert_allclose(there.log_evidence.compute(), here.log_evidence)
    assert [row.position for row in there.most_outlying(5)] == [row.position for row in here.most_outlying(5)]
    there.write_outliers(tmp_path / "out.parquet")
    np.testing.assert_allclose(sumout.read_table(tmp_path / "out.parquet")["distance"], here.outliers()["distance"])


def test_answers_are_lazy_and_line_up_with_the_rows(client, rows):
    data = gapped(rows[["Nose", "Headache"]]).set_axis(np.arange(3000) % 100)
    frame = partitioned(data)
    there, here = FLU.given_rows(frame), FLU.given_rows(data)
    answer = there.marginal("Flu")
    assert isinstance(answer, dd.DataFrame)
    pd.testing.assert_frame_equal(answer.compute(), here.marginal("Flu"))
    np.testing.assert_allclose(frame.assign(p=answer["yes"]).compute()["p"], here.marginal("Flu")["yes"])
    np.testing.assert_allclose(there.log_evidence.compute(), here.log_evidence)
    assert there.impute().compute().to_numpy().tolist() == here.impute().to_numpy().tolist()


@pytest.mark.filterwarnings("ignore::sumout.Notice")
@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_predictions_appear_whole_or_not_at_all(client, rows, ending, tmp_path, run):
    data, out = saved(gapped(rows), tmp_path / "rows", ending), tmp_path / f"out.{ending}"
    command = "predict", "flu", data, "--target", "Flu", "-o"
    assert run(*command, tmp_path / f"local.{ending}").status == 0
    for _ in range(2):
        assert run(*command, out, "--scheduler", client.scheduler.address).status == 0
    expected = sumout.read_table(tmp_path / f"local.{ending}")
    pd.testing.assert_frame_equal(sumout.read_table(out), expected)
    lazy = FLU.given_rows(data, scheduler=client).without("Flu").marginal("Flu")
    np.testing.assert_allclose(lazy.compute()["yes"], expected["Flu=yes"])

    bad = rows[:9].assign(Nose=["yes"] * 8 + ["runny"])
    (bad.to_csv if ending == "csv" else bad.to_parquet)(data / f"99.{ending}", index=False)
    before, local = sorted(tmp_path.rglob("*")), run(*command, tmp_path / "new.csv")
    for name in (out, tmp_path / "new.csv"):
        failed = run(*command, name, "--scheduler", client.scheduler.address)
        assert (failed.status, failed.err) == (2, local.err)
    assert f"99.{ending}, row 9" in local.err
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.filterwarnings("ignore::sumout.Notice")
@pytest.mark.parametrize("case", ["small", "discrete", "mixed", "missing"])
def test_learn(client, rows, case, monkeypatch):
    """Except in the first case, the table counts as large, so the search runs here on the workers' counts."""
    discrete = rows[list(FLU.variables)]
    data, options = {
        "small": (discrete, {"method": sumout.OrderSearch(restarts=2)}),
        "discrete": (discrete, {}),
        "mixed": (rows, {"weights": "w", "method": sumout.HillClimbing(), "numeric": "continuous"}),
        "missing": (gapped(discrete), {"method": sumout.ChowLiu()}),
    }[case]
    if case != "small":
        monkeypatch.setattr("sumout.data.dataset.SMALL_BYTES", 10_000)
    found, expected = sumout.learn(partitioned(data), **options), sumout.learn(data, **options)
    assert found.provenance.score == pytest.approx(expected.provenance.score, rel=1e-3 if case == "missing" else 1e-10)
    assert found.provenance.rows == 3000


@pytest.mark.filterwarnings("ignore::sumout.Notice")
def test_a_large_table_gets_its_bins_and_the_shape_for_a_target_from_a_sample(client, rows, monkeypatch):
    monkeypatch.setattr("sumout.data.dataset.SMALL_BYTES", 20_000)
    data = rows[["Flu", "Sinus", "Temp"]]
    net = sumout.learn(partitioned(data), target="Flu", method=sumout.HillClimbing())
    assert net.given({"Temp": 1e6 + 4}).marginal("Flu")["yes"] > 0.5
    assert sumout.score(net, partitioned(data)) == pytest.approx(sumout.score(net, data), rel=1e-10)


def test_replicates_and_folds(client, rows):
    data = rows[list(FLU.variables)]
    pd.testing.assert_frame_equal(sumout.edge_strengths(partitioned(data), 6), sumout.edge_strengths(data, 6))
    found, expected = (sumout.cross_validate(each, FLU, folds=3, target="Flu") for each in (partitioned(data), data))
    assert found == expected


@pytest.mark.filterwarnings("ignore::sumout.Notice")
@pytest.mark.parametrize("settings", [{}, {"augmented": True, "numeric": "binned"}])
def test_naive_bayes(client, rows, settings, tmp_path):
    data = gapped(rows.drop(columns="w")).assign(w=rows["w"])
    frame = partitioned(data)
    found, expected = (sumout.NaiveBayes(**settings).fit(each, "Flu", "w") for each in (frame, data))
    np.testing.assert_array_equal(found.fitted_.statistics.totals, expected.fitted_.statistics.totals)
    np.testing.assert_allclose(found.predict_proba(frame).compute(), expected.predict_proba(data), atol=1e-8)
    assert found.predict(frame).compute().tolist() == expected.predict(data).tolist()
    assert found.evaluate(frame).confusion.equals(expected.evaluate(data).confusion)
    found.write_predictions(frame, tmp_path / "out.csv")
    assert sumout.read_table(tmp_path / "out.csv")["Flu_predicted"].tolist() == expected.predict(data).tolist()


def test_many_numbers_fall_in_the_same_cells_in_every_partition(client):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=20_000), "y": rng.choice(["a", "b"], 20_000)})
    fitted = (sumout.NaiveBayes().fit(each, "y").fitted_ for each in (dd.from_pandas(data, 3), data))
    np.testing.assert_array_equal(*(each.statistics.margins["x"].numbers.counts for each in fitted))


def test_texts_and_calibration(client, rows):
    data = pd.DataFrame({"text": rows["Sinus"] + "sinus " + rows["Nose"] + "nose", "Flu": rows["Flu"]})
    frame = dd.from_pandas(data, 2)
    found, expected = (sumout.TextClassifier(calibrated=True).fit(each, "Flu") for each in (frame, data))
    assert found.information_ == expected.information_
    assert found.fitted_.calibration.slope == pytest.approx(expected.fitted_.calibration.slope, rel=0.05)


def test_a_folder_of_other_files_is_not_replaced(client, rows, tmp_path):
    (tmp_path / "out.csv").mkdir()
    (tmp_path / "out.csv" / "mine.csv").write_text("a\n1\n")
    with pytest.raises(DataError, match="is there already"):
        FLU.given_rows(partitioned(rows[["Nose"]])).write_predictions(tmp_path / "out.csv", "Flu")
    assert os.listdir(tmp_path / "out.csv") == ["mine.csv"]


def test_one_parquet_file_is_divided_and_its_rows_keep_their_numbers(client, rows, tmp_path, monkeypatch):
    monkeypatch.setattr("sumout.tables.readers.partitioned._PARTITION_CELLS", 4000)
    data, calls = rows[list(FLU.variables)].copy(), []
    data.to_parquet(tmp_path / "a.parquet", row_group_size=500)
    found = sumout.fit(FLU, tmp_path / "a.parquet", scheduler=client, progress=lambda *call: calls.append(call))
    assert_same(found, sumout.fit(FLU, data))
    assert calls == [("Reading", done, 3) for done in (1, 2, 3)]
    data.loc[[1234, 2999], "Nose"] = "runny"
    data.to_parquet(tmp_path / "a.parquet", row_group_size=500)
    with pytest.raises(DataError, match="row 1,235, column 'Nose'"):
        sumout.fit(FLU, tmp_path / "a.parquet", scheduler=client)


def test_all_the_files_decide_the_type_of_a_column(client, tmp_path):
    (tmp_path / "1.csv").write_text("code,n\n1,1\n,\n2,2\n")
    (tmp_path / "2.csv").write_text("n;code\n1;07\n2;1\n")
    notices = told(lambda: sumout.fit([("code", "n")], tmp_path, scheduler=client))
    assert notices == told(lambda: sumout.fit([("code", "n")], tmp_path))
    assert "1 empty row" in notices[0]
    with pytest.warns(Notice):
        assert sumout.fit([("code", "n")], tmp_path, scheduler=client)["code"].states == ("07", "1", "2")


def test_notices_count_over_all_partitions_and_errors_name_the_first_row(client, tmp_path):
    net = sumout.Network([sumout.Discrete("A", {"x": 1, "y": 0}), sumout.Discrete("B", {"u": 0.5, "v": 0.5})])
    data = pd.DataFrame({"A": ["x", "y", "z"] * 1000})

    def write(table, name):
        return told(lambda: net.given_rows(table, unknown="skip").write_predictions(tmp_path / name, "B"))

    there, here = sorted(write(partitioned(data), "a.csv")), sorted(set(write(data, "b.csv")))
    assert [re.sub(r" of partition \d+", "", message) for message in there] == here
    assert "1,000 rows are impossible" in here[0]
    assert "Took 1,000" in here[1]
    with pytest.raises(DataError, match="row 2 of partition 1, column 'A'"):
        sumout.fit(net, partitioned(data.assign(B="u")))
    with pytest.raises(DataError, match="row 2 of partition 1, column 'A'"):
        net.given_rows(dd.from_delayed([*map(dask.delayed, parts(data)[:2])], data[:0])).marginal("B").compute()


def test_what_a_cluster_cannot_do_is_said(client, rows, tmp_path, run):
    frame = partitioned(rows[list(FLU.variables)])
    for call, message in [
        (lambda: sumout.fit(FLU, frame, weights=np.ones(3000)), "name of a column"),
        (lambda: sumout.fit(FLU, frame[frame["Flu"] == "never"]), "no rows"),
        (lambda: sumout.fit(FLU, rows, scheduler=client), "in this process"),
        (lambda: sumout.fit(FLU, tmp_path / "absent.csv", scheduler=client), "No such file"),
        (lambda: sumout.fit(FLU, "-", scheduler=client), "pipe"),
        (lambda: sumout.fit(FLU, "a.csv", scheduler=8786), "address"),
        (lambda: sumout.independence_test(frame, "Flu", "Nose"), "all the rows in one place"),
        (lambda: FLU.given_rows(frame).write_predictions(sys.stdout.buffer, "Flu"), "cannot print"),
    ]:
        with pytest.raises(DataError, match=message):
            call()


def test_a_task_takes_one_thread_and_a_model_goes_once_to_each_worker(client):
    model = np.random.default_rng(0).random(1 << 18)

    def received():
        logs = client.run(lambda dask_worker: [dict(each["keys"]) for each in dask_worker.transfer_incoming_log])
        return [size for log in logs.values() for keys in log for size in keys.values() if size > model.nbytes]

    found = Cluster(client).pieces(range(40)).merged(lambda _: {(thread_count(), os.getpid(), id(model))}, set.union)
    assert [threads for threads, _, _ in found] == [1, 1]
    assert len(received()) == 1  # the other worker had it from the scheduler


@pytest.mark.filterwarnings("ignore::sumout.Notice")
def test_a_worker_is_killed_in_mid_run(client, rows, tmp_path):
    data, victim = gapped(rows[list(FLU.variables)]), min(client.run(os.getpid).values())

    def kill(stage, done, total):
        if (stage, done) == ("EM", 2):  # the worker now holds some of the encoded rows
            os.kill(victim, signal.SIGKILL)

    found = sumout.fit(FLU, partitioned(data), iterations=4, progress=kill)
    assert_same(found, sumout.fit(FLU, data, iterations=4))
    client.wait_for_workers(2)
    assert victim not in client.run(os.getpid).values()


def test_without_a_scheduler_dask_is_not_imported_and_without_dask_the_extra_is_named(tmp_path):
    code = """import sys, sumout
flu = sumout.example("flu")
flu.sample(50, seed=0).to_csv("a.csv", index=False)
sumout.fit(flu, "a.csv").given_rows("a.csv").write_predictions("b.csv", "Flu")
assert not {"dask", "distributed"} & set(sys.modules)
sys.modules["dask"] = None
try:
    sumout.fit(flu, "a.csv", scheduler="unused")
except sumout.SumoutError as error:
    print(error)"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "sumout[dask]" in done.stdout


def test_the_workers_read_a_list_of_paths(client, rows, tmp_path):
    paths = [tmp_path / "b.csv", tmp_path / "a.csv"]
    rows[:30].to_csv(paths[0], index=False)
    rows[30:50].to_csv(paths[1], index=False)
    table = sumout.open_table(paths, scheduler=client)
    assert (table.names, len(table)) == (list(rows), 50)


@pytest.mark.parametrize("small_bytes", [1 << 26, 1 << 13])
def test_a_classifier_may_win_on_a_cluster(client, monkeypatch, small_bytes):
    monkeypatch.setattr("sumout.data.dataset.SMALL_BYTES", small_bytes)
    a, b = np.random.default_rng(0).normal(size=(2, 600))
    net = sumout.learn(partitioned(pd.DataFrame({"a": a, "b": a + b / 9, "y": b > 0})), target="y")
    assert net.provenance.method.endswith("discriminant analysis")
    assert net.given({"a": 1, "b": 1.2}).marginal("y")[True] > 0.9


@pytest.mark.filterwarnings("ignore::sumout.Notice")
def test_the_sequences_of_a_log_may_span_partitions(client):
    chain = sumout.MarkovChain.from_array(["a", "b"], [[0.9, 0.1], [0.2, 0.8]])
    truth = sumout.HiddenMarkov(
        chain, {"a": sumout.Gaussian([0], [[1]]), "b": sumout.Gaussian([2], [[1]])}
    ).to_dynamic()
    log, roles = (
        truth.sample(40, seed=0, sequences=9).sample(frac=1, random_state=0),
        {"id": "sequence", "time": "step"},
    )
    calls = (
        lambda data: sumout.DynamicNetwork.fit(truth, data, hidden="State", restarts=1, iterations=2, **roles),
        lambda data: sumout.DynamicNetwork.learn(data, method=sumout.HillClimbing(), **roles),
    )
    for call in calls:
        here, there = call(log), call(dd.from_pandas(log.reset_index(drop=True), 3))
        assert there.edges == here.edges
        assert there.log_probability(log) == pytest.approx(here.log_probability(log), rel=1e-9)


def test_renaming_recoding_and_faulty_rows(client, rows, tmp_path):
    clean = rows[list(FLU.variables)]
    coded = (clean == "yes").astype(int).rename(columns={"Nose": "N"})
    options = {"rename": {"N": "Nose"}, "recode": {name: {0: "no", 1: "yes"} for name in clean}}
    (path := tmp_path / "rows.csv").write_text(coded.to_csv(index=False) + "1,0\n")
    expected = sumout.fit(FLU, clean)
    assert_same(sumout.fit(FLU, partitioned(coded), **options), expected)
    with pytest.warns(Notice, match="Left out 1 row"):
        assert_same(sumout.fit(FLU, path, scheduler=client, faulty_rows="skip", **options), expected)
