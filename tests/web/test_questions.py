import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sumout
from sumout import Discrete, Network
from sumout.web import limits
from sumout.web.answers import beliefs as route

from oracle import Enumerated


@pytest.mark.parametrize(
    ("sent", "meant"),
    [
        ({}, {}),
        ({"dyspnoea": " YES", "Smoker": "no"}, {"Dyspnoea": "yes", "Smoker": "no"}),
        ({"Xray": ["yes"]}, {"Xray": "yes"}),
    ],
)
def test_beliefs_agree_with_enumeration(serve, sent, meant):
    answer, truth = serve("asia").ask("query", evidence=sent), Enumerated(sumout.example("asia"), meant)
    assert answer["marginals"] == {name: pytest.approx(truth.marginal(name)) for name in truth.net}
    assert answer["log_evidence"] == pytest.approx(truth.log_evidence)


def test_intervening_says_nothing_about_causes(serve):
    api = serve("rain")
    assert api.ask("query", do={"Umbrella": "yes"})["marginals"]["Rain"]["yes"] == pytest.approx(0.3)
    assert api.ask("query", evidence={"Umbrella": "yes"})["marginals"]["Rain"]["yes"] == pytest.approx(27 / 34)
    assert "both" in api.ask("query", 422, evidence={"rain": "no"}, do={"Rain": "yes"})["message"]


def test_mixed_network_with_densities(serve, clinic):
    answer = serve(clinic).ask("query", evidence={"Pulse": 80, "Age": 70, "Rest": "True"}, densities=True)
    temp = clinic.given({"Pulse": 80, "Age": "old", "Rest": True}).marginal("Temp")
    assert answer["marginals"]["Temp"] == pytest.approx({"mean": temp.mean, "sd": temp.sd})
    assert list(answer["densities"]) == ["Temp"]
    curve = answer["densities"]["Temp"]
    edges = np.linspace(curve["low"], curve["high"], len(curve["values"]) + 1)
    assert curve["values"] == pytest.approx(temp.pdf((edges[1:] + edges[:-1]) / 2), abs=0.005)


def test_sampling_gives_its_errors(serve, clinic):
    answer = serve(clinic).ask("query", evidence={"Rest": True}, samples=4000)
    exact = clinic.given({"Rest": True})
    assert abs(answer["marginals"]["Flu"]["yes"] - exact.marginal("Flu")["yes"]) < 5 * answer["stderr"]["Flu"]["yes"]
    assert abs(answer["marginals"]["Temp"]["mean"] - exact.marginal("Temp").mean) < 5 * answer["stderr"]["Temp"]["mean"]


def test_mistakes_are_named(serve):
    api = serve("asia")
    problem = api.ask("query", 422, evidence={"Cancer": "yes", "Smoker": "no", "Either": "no"})
    assert (problem["error"], problem["details"]) == ("ImpossibleEvidence", ["Cancer", "Either"])
    assert "Did you mean 'Smoker'" in api.ask("query", 422, evidence={"Smokr": "no"})["message"]
    assert "given" in api.ask("query", 422, given={"Smoker": "no"})["message"]
    assert api.ask("query", 422, evidence={"Smoker": None})["error"] == "BadRequest"
    assert api.post("/api/models/main/query", content="{").status_code == 422
    assert api.post("/api/models/other/query", json={}).status_code == 404


def test_analysis_of_a_target(serve):
    api, net, evidence = serve("asia"), sumout.example("asia"), {"Smoker": "yes", "Dyspnoea": "yes"}
    about = {"evidence": evidence, "target": "Cancer", "state": "yes"}
    why = {row["finding"]: row for row in api.ask("why", **about)["rows"]}
    assert (why["Dyspnoea"]["without"], why["Dyspnoea"]["irrelevant"]) == (pytest.approx(0.1), False)
    assert [row["candidate"] for row in api.ask("next", **about, top=2)["rows"]] == ["Either", "Xray"]
    joint = Enumerated(net, evidence).joint("Cancer", "Bronchitis")
    best = api.ask("best", **about, over=["Cancer", "Bronchitis"])["rows"]
    assert {tuple(row["states"].values()): row["probability"] for row in best} == pytest.approx(joint)
    assert "Cancer" in api.ask("best", **about)["rows"][0]["states"]
    first = api.ask("sensitivity", **about)["rows"][0]
    assert (first["variable"], first["given"]) == ("Cancer", "Smoker=yes")
    last = api.ask("sensitivity", **about, top=1000)["rows"][-1]
    assert (last["flip_change"], last["flips_to"]) == (None, None)


def test_analysis_in_a_mixed_network(serve, clinic):
    api, about = serve(clinic), {"evidence": {"Pulse": 80}, "do": {"Age": "old"}}
    assert api.ask("why", **about, target="Temp")["rows"][0]["without"] == pytest.approx(36.97)
    assert [row["candidate"] for row in api.ask("next", **about, target="Flu")["rows"]] == ["Cough", "Rest"]
    assert list(api.ask("best", **about, target="Temp")["rows"][0]["states"]) == ["Flu"]
    assert "continuous" in api.ask("best", 422, target="Flu", over=["Temp"])["message"]
    assert "discrete" in api.ask("sensitivity", 422, target="Flu")["message"]


@pytest.mark.parametrize(
    ("a", "b", "case", "path"),
    [
        ("Flu", "Allergy", {}, []),
        ("Flu", "Allergy", {"evidence": {"Nose": "yes", "Flu": "no"}}, ["Flu", "Sinus", "Allergy"]),
        ("Flu", "Allergy", {"evidence": {"Sinus": {"yes": 2, "no": 1}}}, ["Flu", "Sinus", "Allergy"]),
        ("Flu", "Allergy", {"do": {"Sinus": "yes"}}, []),
        ("Nose", "Headache", {"do": {"Sinus": "yes"}}, []),
        ("Nose", "Headache", {"evidence": {"Sinus": {"yes": 2, "no": 1}}}, ["Nose", "Sinus", "Headache"]),
    ],
)
def test_independence(serve, a, b, case, path):
    answer = serve().ask("independence", a=a, b=b, **case)
    assert (answer["independent"], answer["path"]) == (not path, path)


def test_a_question_past_the_limit_is_refused_and_a_small_one_is_not(serve):
    roots = [Discrete(f"r{i}", dict.fromkeys("abcdefgh", 1 / 8)) for i in range(12)]
    table = np.random.default_rng(0).dirichlet([1, 1], (8, 8))
    pairs = [
        Discrete.from_array(f"c{i}.{j}", ["n", "y"], table, [f"r{i}", f"r{j}"]) for i in range(12) for j in range(i)
    ]
    api = serve(Network(roots + pairs))
    assert "operations" in api.ask("query", 413, evidence={node.name: "y" for node in pairs})["message"]
    assert "combinations" in api.ask("best", 413, target="r0", over=[node.name for node in roots])["message"]
    assert api.ask("query", 413, samples=10**9)["error"] == "TooLarge"
    assert api.ask("query", variables=["r0"])["marginals"]["r0"]["a"] == pytest.approx(1 / 8)


def test_slow_questions_hold_up_no_quick_one(serve, monkeypatch):
    release, real = threading.Event(), route.beliefs

    def beliefs(dilemma, revision, query):
        work = real(dilemma, revision, query)
        slow = work._replace(operations=limits.OPERATIONS, run=lambda: release.wait(60) and work.run())
        return slow if query.evidence else work

    monkeypatch.setattr(route, "beliefs", beliefs)
    admitted, answered = limits.SLOW_RUNNING + limits.SLOW_WAITING, threading.Semaphore(0)
    with serve() as api, ThreadPoolExecutor(50) as pool:
        asked = [pool.submit(api.post, "/api/models/main/query", json={"evidence": {"Flu": "no"}}) for _ in range(50)]
        for future in asked:
            future.add_done_callback(lambda _: answered.release())
        try:
            assert all(answered.acquire(timeout=30) for _ in range(50 - admitted))
            assert api.ask("query")["marginals"]["Flu"]["yes"] == pytest.approx(0.1)
        finally:
            release.set()
        assert sorted(future.result().status_code for future in asked) == [200] * admitted + [429] * (50 - admitted)


def test_fifty_clients_each_get_their_own_answer(serve):
    given = {
        state: Enumerated(sumout.example("asia"), {"Smoker": state}).joint("Cancer", "Xray") for state in ("no", "yes")
    }
    cases = [{"Xray": {"yes": i + 1.0, "no": 7.0}, "Smoker": ["no", "yes"][i % 2]} for i in range(50)]
    with serve("asia") as api, ThreadPoolExecutor(50) as pool:
        answers = list(pool.map(lambda case: api.ask("query", evidence=case), cases))
    for case, answer in zip(cases, answers, strict=True):
        weighed = {states: p * case["Xray"][states[1]] for states, p in given[case["Smoker"]].items()}
        expected = (weighed["yes", "no"] + weighed["yes", "yes"]) / sum(weighed.values())
        assert answer["marginals"]["Cancer"]["yes"] == pytest.approx(expected)


def test_an_intervention_that_the_data_cannot_settle_is_refused_in_plain_words(serve):
    asia = sumout.example("asia")
    api = serve(sumout.Network(asia.nodes, provenance=sumout.Provenance(hidden=("Smoker", "Either"))))
    refusal = api.ask("query", 422, do={"Either": "yes"})
    assert refusal["error"] == "NotIdentifiable"
    assert refusal["message"].endswith("as they do not show 'Either'")
    api.ask("query", do={"Either": "yes"}, assume_causal=True)
    assert api.ask("query", do={"Either": "yes"}, evidence={"Xray": "no"}, variables=["Cancer"])["log_evidence"] is None


def test_independence_names_the_arcs_whose_cutting_brought_it_about(serve):
    api, do = serve("asia"), {"Bronchitis": "yes", "Xray": "no"}
    assert api.ask("independence", a="Bronchitis", b="Smoker", do=do)["cut"] == [["Smoker", "Bronchitis"]]
    assert api.ask("independence", a="Asia", b="Smoker", do={"Bronchitis": "yes"})["cut"] == []


def test_numbers_can_be_candidates_and_targets_of_what_to_check_next(serve, clinic):
    api = serve(clinic)
    assert api.ask("next", target="Flu", numbers=True)["rows"][0]["candidate"] == "Temp"
    assert api.ask("next", target="Pulse", numbers=True, evidence={"Flu": "no"})["rows"][0]["bits"] == pytest.approx(
        np.log2(1 + 3**2 / 5**2) / 2
    )


def test_a_conflict_with_soft_evidence_is_told_in_words(serve):
    problem = serve("asia").ask("query", 422, evidence={"Cancer": "yes", "Either": {"no": 0.4, "yes": 0}})
    assert "Cancer=yes and the soft evidence on Either cannot hold together" in problem["message"]
