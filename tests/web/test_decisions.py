"""Influence diagrams through the API, against the wildcatter's decision tree."""

import json

import numpy as np
import pytest
from scipy import stats

import sumout
from sumout import Decision, Discrete, Formula, Network, Utility
from sumout.inference.decisions import continuous

PRIOR, PROFIT = np.array([0.5, 0.3, 0.2]), np.array([-70, 50, 200])
SOUNDING = np.array([[0.1, 0.3, 0.6], [0.3, 0.4, 0.3], [0.5, 0.4, 0.1]])


def informed(test):
    """The mean profit of one who sees a test's result, and then drills only if that pays."""
    return np.maximum((PRIOR * PROFIT) @ test, 0).sum()


@pytest.fixture
def oil(serve):
    return serve("wildcatter")


def test_the_best_strategy(oil):
    found = oil.ask("decide")
    assert found["expected_utility"] == pytest.approx(informed(SOUNDING) - 10)
    assert found["open"] == ["Test", "Drill"]
    assert found["options"]["Test"] == {"values": pytest.approx({"no": PRIOR @ PROFIT, "yes": 22.5}), "best": ["yes"]}
    assert found["options"]["Drill"]["best"] == []
    assert found["utilities"] == pytest.approx({"Cost": -10, "Profit": informed(SOUNDING)})
    assert found["marginals"]["Drill"]["no"] == pytest.approx(PRIOR @ SOUNDING[:, 2])


@pytest.mark.parametrize("taken", ["evidence", "do"])
def test_a_later_decision_once_the_result_is_in(oil, taken):
    case = {"evidence": {"Result": "diffuse"}}
    case.setdefault(taken, {})["Test"] = "yes"
    drilling = np.average(PROFIT, weights=PRIOR * SOUNDING[:, 2])
    found = oil.ask("decide", **case)
    assert found["options"] == {"Drill": {"values": pytest.approx({"no": -10, "yes": drilling - 10}), "best": ["no"]}}


def test_a_consequence_of_an_open_decision_is_refused(oil):
    assert "'Test', which is still open" in oil.ask("decide", 422, evidence={"Result": "open"})["message"]


def test_a_policy_has_the_situations_that_can_arise(oil):
    found = oil.ask("policy", decision="Drill")
    assert found["given"] == ["Test", "Result"]
    assert [row["best"] for row in found["rows"]] == ["yes", "yes", "no", "yes"]
    assert [row["probability"] for row in found["rows"]] == pytest.approx([*PRIOR @ SOUNDING, 0])
    assert [row["values"]["yes"] for row in found["rows"][:3]] == pytest.approx(
        (PRIOR * PROFIT) @ SOUNDING / (PRIOR @ SOUNDING)
    )
    short = oil.ask("policy", decision="Drill", top=2)
    assert ([row["seen"][1] for row in short["rows"]], short["total"]) == (["open", "diffuse"], 4)
    assert "no decision" in oil.ask("policy", 422, decision="Oil")["message"]


def test_what_a_test_is_worth(oil):
    case = {"before": "Drill", "evidence": {"Test": "no"}}
    gains = {gain["variable"]: gain["value"] for gain in oil.ask("worth", **case)}
    assert gains == pytest.approx({"Oil": informed(np.eye(3)) - 20, "Result": 0})
    accuracy = {"soaking": 0.6, "dry": 0.9, "wet": 0.8}
    (gain,) = oil.ask("worth", variable="Oil", accuracy=accuracy, **case)
    assert gain["value"] == pytest.approx(
        informed(np.array([[0.9, 0.05, 0.05], [0.1, 0.8, 0.1], [0.2, 0.2, 0.6]])) - 20
    )
    assert "for each" in oil.ask("worth", 422, variable="Oil", accuracy={"dry": 1}, **case)["message"]
    oil.ask("worth", 422, accuracy=accuracy, **case)


def test_risk(oil):
    found = oil.ask("risk", evidence={"Test": "no"}, utility="Profit")
    assert np.allclose(found["outcomes"], np.column_stack([PROFIT, PRIOR]))
    assert found["mean"] == pytest.approx(20)
    averse = oil.ask("decide", evidence={"Test": "no"}, risk_tolerance=1000)
    assert averse["certainty_equivalent"] == pytest.approx(-1000 * np.log(PRIOR @ np.exp(-PROFIT / 1000)))
    assert averse["expected_utility"] == pytest.approx(20)


def test_many_outcomes_are_summed_up_by_quantiles(serve):
    die = Discrete("Die", dict.fromkeys(range(1, 22), 1 / 21))
    api = serve(Network([die, Utility.from_array("Prize", np.arange(1, 22), ["Die"])]))
    assert api.ask("risk")["quantiles"] == [[0.05, 2], [0.25, 6], [0.5, 11], [0.75, 16], [0.95, 20]]


def test_too_many_totals_are_estimated(serve):
    """Each coin is a binary digit, so the total is uniform. The first is known to be 1."""
    coins = [Discrete(f"C{i}", {0: 0.5, 1: 0.5}) for i in range(1, 31)]
    worths = [Utility.from_array(f"U{i}", [0, 2.0**-i], [f"C{i}"]) for i in range(1, 31)]
    found = serve(Network([*coins, *worths])).ask("risk", evidence={"C1": "1"})
    shares, totals = np.transpose(found["quantiles"])
    assert totals == pytest.approx(0.5 + shares / 2, abs=0.005)
    assert found["draws"]


def test_the_effect_of_a_decision_whose_result_is_in(oil):
    found = oil.ask("effect", cause="Test", target="Drill", evidence={"Test": "yes", "Result": "closed"})
    assert [each["done"] and each["done"]["marginal"]["yes"] for each in found["settings"]] == [None, 1]


def test_a_diagram_is_explained_before_it_has_a_utility(serve):
    api = serve(Network(sumout.example("wildcatter").nodes))
    assert api.ask("next", target="Oil")["rows"] == []
    assert [row["candidate"] for row in api.ask("next", target="Oil", evidence={"Test": "yes"})["rows"]] == ["Result"]
    found = api.ask("shares", target="Oil", state="dry", evidence={"Test": "yes", "Result": "open"})
    assert found["rows"][0]["share"] == pytest.approx(0.5 * 0.3 / (PRIOR @ SOUNDING[:, 1]) - 0.5)
    settings = api.ask("effect", cause="Oil", target="Result", evidence={"Test": "yes"})["settings"]
    assert [each["done"]["marginal"]["open"] for each in settings] == pytest.approx(SOUNDING[:, 1])


def test_a_case_is_integrated_once_for_all_its_questions(serve, monkeypatch):
    calls, integrate = [], continuous.integrate_out
    monkeypatch.setattr(continuous, "integrate_out", lambda *given: calls.append(1) or integrate(*given))
    margin = Utility("Margin", formula="Stock * (Price - Stock)")
    api = serve(Network([Formula("Price", "Normal(4, 1)"), Decision("Stock", [1, 2, 3]), margin]))
    assert api.ask("decide")["options"]["Stock"]["values"] == pytest.approx({"1": 3, "2": 4, "3": 3}, abs=0.01)
    assert api.ask("policy", decision="Stock")["options"]["best"] == ["2"]
    assert len(calls) == 1
    assert api.ask("decide", evidence={"Price": 6})["utilities"] == pytest.approx({"Margin": 9})


def test_a_continuous_diagram_carries_its_error(serve):
    margin = Utility("Margin", formula="5 * min(Demand, Stock) - 2 * Stock")
    api = serve(Network([Formula("Demand", "LogNormal(4, 0.5)"), Decision("Stock", [40, 70, 100]), margin]))
    demand, found = stats.lognorm(0.5, scale=np.exp(4)), api.ask("decide")
    right = {str(n): 5 * (demand.expect(ub=n) + n * demand.sf(n)) - 2 * n for n in (40, 70, 100)}
    assert found["options"]["Stock"]["values"] == pytest.approx(right, abs=5 * found["utility_stderr"] + 1e-6)
    assert dict(api.ask("risk")["quantiles"])[0.5] == pytest.approx(5 * np.exp(4) - 140, rel=0.02)


@pytest.mark.filterwarnings("ignore::sumout.Notice")
@pytest.mark.parametrize("name", ["genie-weighted.xdsl", "unbbayes-mildew.net", "agrum-clemen.xml"])
def test_other_tools_diagrams(serve, data, name):
    expected = json.loads((data / "decisions" / "expected.json").read_text())[name]
    found = serve(data / "decisions" / name).ask("decide")
    assert found["expected_utility"] == pytest.approx(expected)
    assert found["utilities"].keys() == {node.name for node in sumout.load(data / "decisions" / name).utilities}
