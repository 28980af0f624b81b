"""The Shapley shares that the API gives, against their definition."""

import itertools

import numpy as np
import pytest

import sumout
from sumout import Discrete, Formula, Logistic, Network
from sumout.web import limits

from oracle import intervened

ASIA = sumout.example("asia")


def by_definition(players, value):
    orders = list(itertools.permutations(players))
    steps = {p: [(order[: order.index(p)], order[: order.index(p) + 1]) for order in orders] for p in players}
    values = {frozenset(some): None for pairs in steps.values() for pair in pairs for some in pair}
    values = {some: value({name: players[name] for name in some}) for some in values}
    return {p: np.mean([values[frozenset(b)] - values[frozenset(a)] for a, b in steps[p]]) for p in players}


def shares(found):
    assert found["prior"] + sum(row["share"] for row in found["rows"]) + found["rest"] == pytest.approx(
        found["posterior"]
    )
    return {" ".join(row["findings"]): row["share"] for row in found["rows"]}


def test_interventions_share_first_and_observations_after_them(serve):
    do, evidence = {"Bronchitis": "yes", "Smoker": "no"}, {"Xray": {"yes": 3, "no": 1}, "Asia": ["yes"]}

    def value(do, evidence=None):
        return intervened(ASIA, do, evidence).marginal("Dyspnoea")["yes"]

    api = serve("asia")
    found = api.ask("shares", target="Dyspnoea", state="yes", do=do, evidence=evidence)
    expected = by_definition(do, value) | by_definition(evidence, lambda some: value(do, some))
    assert shares(found) == pytest.approx(expected)
    assert (found["prior"], found["posterior"]) == pytest.approx((value({}), value(do, evidence)))
    assert found["rows"][0]["without"] == pytest.approx(value({"Smoker": "no"}, evidence))
    short = api.ask("shares", target="Dyspnoea", do=do, evidence=evidence, top=1)
    assert (len(shares(short)), short["total"], short["rest"]) == (3, 4, pytest.approx(expected["Xray"]))


def test_many_interventions_have_one_share(serve):
    do = {name: "yes" for name in ASIA if name != "Dyspnoea"}
    found = serve("asia").ask("shares", target="Dyspnoea", state="yes", do=do)
    assert list(shares(found)) == [" ".join(do)]
    assert found["posterior"] == pytest.approx(0.9)


def test_an_observation_that_only_an_intervention_makes_possible(serve):
    found = serve("asia").ask("shares", target="Xray", do={"Either": "no"}, evidence={"Cancer": "yes"})
    assert (shares(found)["Cancer"], found["rows"][0]["without"]) == (0, pytest.approx(0.02))
    never = Network([Discrete("A", {"n": 1, "y": 0}), Discrete.from_array("B", ["n", "y"], np.eye(2), ["A"])])
    assert serve(never).ask("shares", target="B", do={"A": "y"}, evidence={"B": "y"})["rows"][0]["without"] is None


def test_estimates_carry_their_error(serve):
    """For independent causes of a sum, each share is that cause's own shift."""
    causes = [Formula("A", "Uniform(0, 1)"), Formula("B", "Exponential(1)"), Formula("Apart", "Uniform(0, 1)")]
    net = Network([*causes, Formula("Sum", "A + B"), Logistic("Alarm", ["no", "yes"], 0, {"Sum": 1})])
    api, evidence = serve(net), {"A": 0.9, "B": {"between": [2, None]}, "Apart": 0.5}
    for samples in (None, 5000):
        found = api.ask("shares", target="Sum", evidence=evidence, samples=samples)
        assert shares(found) == pytest.approx({"B": 2, "A": 0.4, "Apart": 0}, abs=0.02)
        assert [row["stderr"] > 0 for row in found["rows"]] == [True, True, False]
    assert shares(api.ask("shares", target="Alarm", state="yes", evidence=evidence))["B"] > 0


def test_many_findings_are_sampled_and_too_many_are_only_left_out(serve, monkeypatch):
    signs = [Discrete.from_array(f"s{i}", ["n", "y"], [[0.6, 0.4], [0.5, 0.5]], ["C"]) for i in range(30)]
    api = serve(Network([Discrete("C", {"n": 0.9, "y": 0.1}), *signs]))
    about = {"target": "C", "state": "y", "evidence": {node.name: "y" for node in signs}, "top": 30}
    found = api.ask("shares", **about)
    equal = (found["posterior"] - 0.1) / 30
    assert shares(found) == pytest.approx(dict.fromkeys(about["evidence"], equal), abs=4 * found["rows"][0]["stderr"])
    assert 0 < found["rows"][0]["stderr"] < equal / 5
    monkeypatch.setattr(limits, "EXTRA_OPERATIONS", 1)
    row, odds = api.ask("shares", **about)["rows"][0], 1.25**29 / 9
    assert (row["share"], row["without"]) == (None, pytest.approx(odds / (1 + odds)))
