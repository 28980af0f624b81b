import math
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import sumout
from sumout import Continuous, Linear, Network, TooLarge
from sumout.cli.app import main
from sumout.inference import rows
from sumout.time_limit import OPERATIONS_AN_HOUR, Workload, charge

from strategies import grid


@pytest.fixture(autouse=True)
def default_limit():
    yield
    sumout.set_time_limit(None)


def allow(operations):
    sumout.set_time_limit(operations / OPERATIONS_AN_HOUR)


def with_gaps(net, n, share=0.5):
    return net.sample(n, seed=0).mask(np.random.default_rng(0).random((n, len(net))) < share)


def test_a_table_of_cases_that_are_each_within_the_limit_is_refused():
    net = grid(20, 20)
    corner = net.variables[-1]
    table = pd.DataFrame({corner: [net[corner].states[0]] * 100_000})
    assert net.cost([corner]).operations < OPERATIONS_AN_HOUR
    with pytest.raises(TooLarge, match=r"100,000 rows would take about .* hours.*set_time_limit"):
        net.given_rows(table).marginals()


def test_a_streamed_table_counts_all_its_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "CHUNK_ROWS", 100)
    net, target = sumout.example("asia"), tmp_path / "answers.csv"
    with_gaps(net, 5000).to_csv(tmp_path / "cases.csv", index=False)
    allow(100_000)
    assert len(net.given_rows(with_gaps(net, 100)).marginal("Cancer")) == 100
    with pytest.raises(TooLarge, match="rows would take"):
        net.given_rows(tmp_path / "cases.csv").write_predictions(target, "Cancer")
    assert not target.exists()


@pytest.mark.parametrize(
    ("net", "operations", "ask"),
    [
        (grid(4, 4), 1e4, lambda net, table: net.given_rows(table).impute()),
        (grid(4, 4), 1e5, lambda net, table: net.given_rows(table, method=sumout.Sampling(200)).marginals()),
        (
            Network([Continuous("X", Linear(0, sd=1)), Continuous("Y", Linear(0, {"X": 1}, sd=1))]),
            1e4,
            lambda net, table: net.given_rows(table).marginals(),
        ),
    ],
    ids=["completions", "samples", "continuous"],
)
def test_every_kind_of_batch_is_counted(net, operations, ask):
    table = with_gaps(net, 2000)
    allow(operations)
    assert len(ask(net, table.head(2))) == 2
    with pytest.raises(TooLarge, match="2,000 rows"):
        ask(net, table)


def test_em_counts_its_iterations():
    net = sumout.example("asia")
    table = with_gaps(net, 200, 0.3)
    allow(300_000)
    with pytest.warns(sumout.Notice, match="not converged"):
        sumout.fit(net.graph, table, iterations=2)
    with pytest.raises(TooLarge, match="32 iterations"):
        sumout.fit(net.graph, table)


def test_a_workload_is_refused_for_the_work_that_is_left_and_not_for_what_is_done():
    allow(100)
    workload = Workload(10, "rows")
    for operations in (10, 10, 10, 10, 10, 10, 10, 10, 40):
        with workload.part():
            charge(operations)
    with pytest.raises(TooLarge), workload.part():
        charge(101)


def test_the_limit_is_lifted_by_a_call_a_variable_or_a_flag(tmp_path, monkeypatch, capsys):
    net = sumout.example("asia")
    with_gaps(net, 100).to_csv(cases := tmp_path / "cases.csv", index=False)
    monkeypatch.setenv("SUMOUT_HOURS", "1e-10")
    for flags, status in (([], 2), (["--hours", "inf"], 0)):
        with pytest.raises(SystemExit) as stopped:
            main([*flags, "predict", "asia", str(cases), "--impute"])
        assert stopped.value.code == status
    assert "--hours" in capsys.readouterr().err
    sumout.set_time_limit(None)
    with pytest.raises(TooLarge):
        net.given_rows(cases).marginals()
    sumout.set_time_limit(math.inf)
    assert len(net.given_rows(cases).marginals()) == 100


@pytest.mark.parametrize("hours", [0, -1, math.nan, "long", True])
def test_a_limit_is_a_positive_number(hours):
    with pytest.raises(sumout.ModelError, match="positive number of hours"):
        sumout.set_time_limit(hours)


def least_allowance(ask):
    """In operations, to within a factor of two."""
    for operations in 2 ** np.arange(4, 40):
        allow(operations)
        with suppress(TooLarge):
            ask()
            return operations


def test_the_value_of_information_counts_every_state_of_the_target():
    cause = sumout.Discrete.from_array("Cause", range(50), np.full(50, 0.02))
    net = Network([cause, sumout.Discrete.from_array("Sign", range(2), np.full((50, 2), 0.5), ["Cause"])])
    allow(4 * least_allowance(lambda: net.given().marginals()))
    with pytest.raises(TooLarge, match="50 states of the target would take"):
        net.given().value_of_information("Cause")


def test_cross_validation_counts_every_fold():
    net = sumout.example("asia")
    table = with_gaps(net, 200, 0.2)
    allow(2 * least_allowance(lambda: sumout.fit(net.graph, table)))
    with pytest.raises(TooLarge, match="50 fits would take"):
        sumout.cross_validate(table, net.graph, folds=50)
