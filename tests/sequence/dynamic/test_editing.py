"""Reading a log to look at it, costing it, and making an edited copy of a model."""

import numpy as np
import pandas as pd

import sumout
from sumout import Discrete, DynamicNetwork, Particles

MACHINE = sumout.example("machine")


def test_a_log_that_was_read_means_the_same_when_it_is_given_back():
    log = MACHINE.sample(6, seed=0, sequences=2).drop(columns="Health").sample(frac=1, random_state=0)
    log.loc[3, ["Load", "Temperature"]] = None
    read = MACHINE.read(log)
    assert list(read) == ["Load", "Temperature", "Alarm", "Status"]
    assert tuple(read["Status"].cat.categories) == MACHINE["Status"].states
    assert read.isna().sum().tolist() == [1, 1, 0, 0]
    pd.testing.assert_frame_equal(MACHINE.smooth(read), MACHINE.smooth(log))


def test_operations_grow_with_the_steps_and_with_particles():
    short, long = (MACHINE.operations({"Alarm": ["off"] * n}) for n in (1000, 10_000))
    np.testing.assert_allclose(long / short, 10, rtol=0.01)
    assert MACHINE.operations({"Alarm": ["off"] * 1000}, method=Particles()) > 100 * short


def test_an_edited_copy_records_only_what_changed():
    log = {"hour": range(6), "Rain": list("nnyyyn"), "Wind": list("ababba")}
    fitted = DynamicNetwork.fit([("Rain[t-1]", "Rain"), ("Rain", "Wind")], log, time="hour")
    titled = fitted.with_nodes([node.with_notes(title="x") for node in fitted.nodes], fitted.initial, title="Weather")
    assert (titled.title, titled.provenance, titled.recipe) == ("Weather", fitted.provenance, fitted.recipe)
    edited = fitted.with_nodes(fitted.nodes, [Discrete("Rain", {"n": 0.1, "y": 0.9})])
    assert (edited.provenance.edited, edited.provenance.log_likelihood) == (("Rain",), None)
