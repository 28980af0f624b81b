import pandas as pd
import pytest

import sumout
from sumout import DataError

FLU = sumout.example("flu")


def titled(**titles):
    return FLU.replace(*(FLU[name].with_notes(title=title) for name, title in titles.items()))


def flu_given(**evidence):
    return pytest.approx(FLU.given(evidence).marginal("Flu")["yes"])


def test_a_title_heads_a_column_in_every_call():
    net, rows = titled(Nose="Runny nose"), FLU.sample(100, seed=0)
    assert net.given_rows({"runny nose": ["yes"]}).marginal("Flu")["yes"][0] == flu_given(Nose="yes")
    assert net.given(pd.Series({"Runny nose": "yes"})).marginal("Flu")["yes"] == flu_given(Nose="yes")
    assert sumout.fit(net, rows.rename(columns={"Nose": "Runny nose"})) == sumout.fit(net, rows)


def test_a_decision_has_its_title_too():
    net = sumout.example("wildcatter")
    net = net.replace(net["Test"].with_notes(title="Seismic test"))
    best = net.given_rows({"Seismic test": ["yes", "yes"], "Result": ["closed", "diffuse"]}).decide("Drill")["best"]
    assert best.tolist() == ["yes", "no"]


def test_names_win():
    assert titled(Nose="Headache").given_rows({"Headache": ["yes"]}).marginal("Flu")["yes"][0] == flu_given(
        Headache="yes"
    )
    with pytest.warns(sumout.Notice, match="match no variable.*'Runny'"):
        rows = titled(Nose="Runny").given_rows({"Runny": ["no"], "Nose": ["yes"]})
    assert rows.marginal("Flu")["yes"][0] == flu_given(Nose="yes")


def test_a_shared_title_is_asked_about():
    net, rows = titled(Nose="Symptom", Headache="Symptom"), {"Symptom": ["yes"]}
    with pytest.raises(DataError, match="fits more than one variable") as caught:
        net.given_rows(rows)
    (remedy,) = (each for each in caught.value.remedies if each.value == {"Symptom": "Nose"})
    assert net.given_rows(rows, rename=remedy.value).marginal("Flu")["yes"][0] == flu_given(Nose="yes")
