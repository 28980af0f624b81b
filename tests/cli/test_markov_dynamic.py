"""The commands on dynamic networks. Their numbers are the library's, which has tests of its own."""

import io
import json
from pathlib import Path

import pandas as pd
import pytest

import sumout

MACHINE = sumout.example("machine")
LOG = "hour,Load,Temperature,Alarm\n3,high,73,on\n1,low,60,off\n2,,66.5,off\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("log.csv").write_text(LOG)
    Path("plan.csv").write_text("Load\nlow\nhigh\n")


@pytest.fixture
def markov(run):
    def markov(command):
        result = run("markov", *command.split())
        assert result.status == 0, result.err
        return result.out

    return markov


@pytest.mark.parametrize(
    ("command", "arguments", "settings"),
    [
        ("filter", (), {}),
        ("smooth --variable health", ("Health",), {}),
        ("decode", (), {}),
        ("surprise", (), {}),
        ("forecast --steps 3 --do Load=low,?,high", (3,), {"do": {"Load": ["low", None, "high"]}}),
        ("forecast --steps 2 --given Temperature=70", (2,), {"given": {"Temperature": 70}}),
        ("forecast --steps 2 --future plan.csv", (2,), {"given": {"Load": ["low", "high"]}}),
        ("until -t Health=worn,failed --steps 4", ({"Health": {"worn", "failed"}}, 4), {}),
        ("filter --particles 20 --seed 1", (), {"method": sumout.Particles(20, seed=1)}),
    ],
)
def test_each_question_writes_the_librarys_table(markov, command, arguments, settings):
    verb = command.split()[0].replace("until", "time_until")
    right = getattr(MACHINE, verb)("log.csv", *arguments, time="hour", **settings).reset_index()
    found = pd.read_csv(io.StringIO(markov(f"{command} machine log.csv --time hour -o -")))
    pd.testing.assert_frame_equal(found, right, check_dtype=False, check_categorical=False)


def test_fit_and_learn_give_the_librarys_models(markov):
    fleet = MACHINE.sample(30, seed=0, sequences=10)[["sequence", "step", "Load", "Health"]]
    fleet.to_csv("fleet.csv", index=False)
    assert "300 steps" in markov("fit fleet.csv --structure Health[t-1]->Health<-Load --prior 0 -o fitted.json")
    edges = [(sumout.Previous("Health"), "Health"), ("Load", "Health")]
    assert sumout.load("fitted.json") == sumout.DynamicNetwork.fit(edges, "fleet.csv", prior=0)
    markov("learn fleet.csv --forbid Load[t-1]->Load -o learned.json")
    assert sumout.load("learned.json") == sumout.DynamicNetwork.learn("fleet.csv", forbidden=[("Load[t-1]", "Load")])


def test_scores_name_each_sequence(markov):
    Path("two.csv").write_text("unit,Alarm\nb,on\na,off\nb,on\n")
    each = json.loads(markov("score machine two.csv --id unit --each --json"))["each"]
    right = {"a": MACHINE.log_probability({"Alarm": ["off"]}), "b": MACHINE.log_probability({"Alarm": ["on", "on"]})}
    assert {row["name"]: row["log_probability"] for row in each} == pytest.approx(right)


def test_next_and_generate_continue_a_log(markov):
    Path("failed.csv").write_text("hour,Health\n2,failed\n1,worn\n")
    assert json.loads(markov("next machine --after failed.csv --time hour --json"))["steps"][0]["Health=failed"] == 1
    assert markov("generate machine --after failed.csv --time hour -n 5").count("failed") == 5


def test_unroll_writes_a_plain_network(markov):
    markov("unroll machine --steps 3 -o three.json")
    assert sumout.load("three.json") == MACHINE.to_network(3)
    sumout.save(sumout.DynamicNetwork(MACHINE.nodes, MACHINE.initial, steps=2), "usual.json")
    markov("unroll usual.json -o two.json")
    assert len(sumout.load("two.json")) == 10


def test_a_hidden_markov_model_is_filtered_too(markov):
    chain = sumout.MarkovChain({"x": {"x": 0.7, "y": 0.3}, "y": {"x": 0.3, "y": 0.7}})
    sumout.save(sumout.HiddenMarkov(chain, {"x": {"u": 0.9, "n": 0.1}, "y": {"u": 0.2, "n": 0.8}}), "hmm.json")
    Path("seen.txt").write_text("uu")
    found = pd.read_csv(io.StringIO(markov("filter hmm.json seen.txt -o -")))
    assert found["state=x"].tolist() == pytest.approx([0.818182, 0.883357], abs=1e-6)


def test_info_and_draw_take_one(run, markov):
    assert json.loads(run("info", "machine", "--json").out)["arcs"] == 7
    assert "P(Health | Health[t-1], Load)" in markov("info machine")
    assert (
        run(
            "draw",
            "machine",
            "--data",
            "log.csv",
            "--time",
            "hour",
            "--steps",
            2,
            "--do",
            "Load=low",
            "--variable",
            "Health",
            "-o",
            "a.svg",
        ).status
        == 0
    )
    picture = sumout.draw(MACHINE, data="log.csv", time="hour", steps=2, do={"Load": "low"}, variables="Health")
    assert Path("a.svg").read_text() == picture.svg


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("query machine", "sumout markov unroll machine"),
        ("predict machine log.csv --target Health", "sumout markov filter"),
        ("predict machine log.csv", "sumout markov filter"),
        ("fit machine log.csv -o a.json", "sumout markov fit"),
        ("fit Load[t-1]->Load log.csv -o a.json", "sumout markov fit"),
        ("draw machine --bars -o a.svg", "give a log with --data"),
        ("markov unroll machine -o a.json", "--steps"),
        ("markov forecast asia", "needs a dynamic network"),
        ("markov filter machine log.csv --unit words", "--unit does not apply to a dynamic network"),
        ("markov filter machine log.csv -o log.csv", "log.csv"),
        ("markov forecast machine --future plan.csv -o plan.csv", "plan.csv"),
        ("markov forecast machine --future plan.csv --given Load=low", "not both"),
        ("markov until machine -t Health=broken", "'broken' is not a state"),
        ("markov next machine low", "--after"),
        ("markov fit log.csv --model dynamic", "sumout markov learn"),
        ("markov fit log.csv --structure machine --order 2", "--order does not apply to a dynamic network"),
        ("markov fit log.csv -c Load --hidden Health=2", "--hidden does not apply"),
    ],
)
def test_mistakes(run, command, words):
    result = run(*command.split())
    assert (result.status, Path("log.csv").read_text()) == (2, LOG)
    assert words in result.err
