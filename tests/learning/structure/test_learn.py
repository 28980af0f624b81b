import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import sumout
from sumout import DataError, EvidenceError, ModelError, learn

FLU = sumout.example("flu")


@pytest.fixture(scope="module")
def cases():
    return FLU.sample(4000, seed=0)


@pytest.fixture
def pair():
    return pd.DataFrame({"a": ["u", "v"] * 20, "b": ["p", "q"] * 20})


def test_identical_columns_give_one_graph_in_fresh_processes():
    code = (
        "import sys, pandas, sumout; table = pandas.DataFrame({name: [0, 1, 1] * 9 for name in sys.argv[1]});"
        "print(sorted(sumout.learn(table).graph.edges))"
    )
    graphs = {
        subprocess.check_output([sys.executable, "-c", code, order], env=os.environ | {"PYTHONHASHSEED": seed})
        for order, seed in (("abc", "1"), ("cba", "2"))
    }
    assert len(graphs) == 1
    assert graphs != {b"[]\n"}


def test_threads_and_column_order_change_nothing():
    table = sumout.example("asia").sample(3000, seed=1)
    table = table.mask(np.random.default_rng(0).random(table.shape) < 0.05)
    found = []
    for threads, columns in ((1, table.columns), (3, table.columns[::-1])):
        sumout.set_threads(threads)
        try:
            found.append(learn(table[columns], method=sumout.OrderSearch(restarts=2), seed=4))
        finally:
            sumout.set_threads(None)
        assert found[-1].variables == tuple(columns)
    assert found[0].graph == found[1].graph


def test_structural_em_needs_no_complete_row(cases):
    holed = cases.mask(np.arange(len(cases))[:, None] % cases.shape[1] == np.arange(cases.shape[1]))
    net = learn(holed)
    assert net.graph.distance(FLU.graph) == 0
    assert (net.provenance.rows, net.provenance.blanks) == (4000, 4000)
    assert net.provenance.score == pytest.approx(sumout.score(net, holed), abs=0.5)


def test_structural_em_with_numbers():
    rng = np.random.default_rng(0)
    group, x = rng.integers(2, size=1000), rng.normal(size=1000)
    table = pd.DataFrame({"g": group, "x": x, "y": x + 2 * group + rng.normal(size=1000)})
    net = learn(table.mask(rng.random(table.shape) < 0.2))
    assert set(net.graph.edges) == {("g", "y"), ("x", "y")}


@pytest.mark.filterwarnings("error")
def test_counts_as_weights_give_the_same_network(cases):
    counted, plain = learn(cases.value_counts().reset_index(), weights="count"), learn(cases)
    assert counted.graph.distance(plain.graph) == 0
    assert counted.provenance.score == pytest.approx(plain.provenance.score)


def test_do_refuses_until_the_direction_is_known(pair, tmp_path):
    sumout.save(learn(pair), tmp_path / "model.json")
    with pytest.raises(EvidenceError, match="cannot tell"):
        sumout.load(tmp_path / "model.json").do({"a": "u"})
    for knowledge in ({"required": [("b", "a")]}, {"forbidden": [("a", "b")]}, {"tiers": [["b"], ["a"]]}):
        assert learn(pair, **knowledge).do({"a": "u"}).given().marginal("b")["p"] == pytest.approx(0.5)


def test_a_number_that_must_come_first_can_be_a_parent():
    rng = np.random.default_rng(0)
    age = rng.normal(40, 10, 500)
    table = pd.DataFrame({"age": age, "ill": age + rng.normal(0, 5, 500) > 45})
    assert learn(table)["age"].parents == ("ill",)
    net = learn(table, tiers=[["age"], ["ill"]])
    assert net.graph.edges == (("age", "ill"),)
    assert net.given({"age": 65}).marginal("ill")[True] > 0.8
    with pytest.raises(ModelError, match="'age' is continuous"):
        learn(table, required=[("age", "ill")], numeric="continuous")


def test_a_skewed_number_gets_a_log_scale_and_one_with_two_long_tails_bins():
    rng = np.random.default_rng(0)
    group, noise = rng.integers(2, size=600), rng.normal(size=600)
    assert isinstance(learn(pd.DataFrame({"g": group, "x": 3 * group + noise}))["x"], sumout.Continuous)
    assert learn(pd.DataFrame({"g": group, "x": np.exp(3 * (group + noise))}))["x"].scale
    assert learn(pd.DataFrame({"g": group, "x": np.sinh(3 * (group + noise))}))["x"].cuts


def test_a_target_gets_cuts_where_it_changes():
    x = np.random.default_rng(0).uniform(0, 100, 500)
    net = learn(pd.DataFrame({"x": x, "rare": x < 5}), target="rare")
    assert net["x"].cuts == pytest.approx([5], abs=0.5)
    assert net.given({"x": 2}).marginal("rare")[True] > 0.8


def test_many_unrelated_numbers_get_no_arcs_by_default():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 40)))
    assert len(learn(table).graph.edges) <= 1 < len(learn(table, score="bic").graph.edges)


def test_a_copy_of_a_number_is_linked_once():
    x = np.random.default_rng(0).normal(size=100)
    assert len(learn(pd.DataFrame({"x": x, "twice": 2 * x, "thrice": 3 * x})).graph.edges) == 2


def test_an_interruption_stops_the_search(cases):
    def interrupt(stage, done, total):
        if stage == "Searching":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        learn(cases, progress=interrupt, method=sumout.OrderSearch(restarts=4))


def test_titanic_as_published(data):
    net = learn(data / "tables/titanic.csv", target="Survived")
    assert net.provenance.rows == 891
    assert {"PassengerId", "Name", "Ticket"} <= set(net.provenance.left_out)
    assert net.given({"Sex": "male", "Age": 5}).marginal("Survived")[1] > 0.4


@pytest.mark.parametrize(("name", "rows"), [("vote.arff", 435), ("soybean.arff.gz", 683)])
def test_tables_with_missing_values_as_published(data, name, rows):
    net = learn(data / "tables" / name)
    assert net.provenance.rows == rows
    assert net.provenance.blanks
    assert len(net.graph.edges) >= len(net) - 1


def test_columns_that_are_left_out_are_named(pair):
    with pytest.warns(sumout.Notice, match="'empty': it is empty"):
        net = learn(pair.assign(empty=None), forbidden=[("empty", "a")])
    assert net.variables == ("a", "b")


@pytest.mark.parametrize(("rows", "words"), [(0, "no rows"), (1, "only one row")])
def test_too_few_rows(pair, rows, words):
    with pytest.raises(DataError, match=words):
        learn(pair[:rows])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "tabu"}, "such as sumout.OrderSearch"),
        ({"required": ("a", "b")}, "list of .parent, child. pairs"),
        ({"required": [("a", "b"), ("b", "a")]}, "cycle"),
        ({"required": [("a", "b")], "forbidden": [("a", "b")]}, "forbidden too"),
        ({"required": [("a", "b")], "tiers": [["b"], ["a"]]}, "against the tiers"),
        ({"required": [("a", "b")], "max_parents": 0}, "max_parents=1"),
        ({"forbidden": [("a", "bb")]}, "In forbidden.*Did you mean 'b'"),
        ({"tiers": [["a"], ["a", "b"]]}, "two tiers"),
        ({"target": "aa"}, "Did you mean 'a'"),
        ({"target": "a", "ignore": "a"}, "left out"),
        ({"max_parent": 2}, "Did you mean 'max_parents'"),
        ({"time_limit": -1}, "time_limit"),
        ({"numeric": "bins"}, "binned"),
        ({"weights": np.zeros(40)}, "weight 0"),
    ],
)
def test_mistakes(pair, options, words):
    with pytest.raises(sumout.SumoutError, match=words):
        learn(pair, **options)


def test_equal_shares_cut_a_column_for_its_target_as_plain_rows_do():
    level = np.random.default_rng(0).normal(size=128)
    table, options = {"level": level, "far": abs(level) > 0.8}, {"target": "far", "numeric": "binned", "score": "bic"}
    assert learn(table, weights=np.full(128, 1 / 128), **options)["level"].cuts == learn(table, **options)["level"].cuts
