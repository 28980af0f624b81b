"""GeNIe's dynamic networks."""

import numpy as np
import pytest

import sumout
from sumout import Discrete, DynamicNetwork, FormatError, NoisyMax, Notice

pytestmark = pytest.mark.filterwarnings("ignore:.*several orders:sumout.Notice")

AB = ["a", "b"]


def node(name, place, parents, body, tag="cpt"):
    mark = f' dynamic="{place}"' * bool(place)
    return f'<{tag} id="{name}"{mark}><state id="a"/><state id="b"/><parents>{parents}</parents>{body}</{tag}>\n'


def rows(*firsts):
    return f"<probabilities>{' '.join(f'{p} {round(1 - p, 9)}' for p in firsts)}</probabilities>"


def later(name, order, parents, body, tag="cpt"):
    return f'<{tag} id="{name}" order="{order}"><parents>{parents}</parents>{body}</{tag}>\n'


FILE = (
    "<smile><nodes>"
    + node("Start", "anchor", "", rows(0.3))
    + node("Site", "", "", rows(0.6))
    + node("X", "plate", "Start Site", rows(0.1, 0.2, 0.3, 0.4))
    + node("Copy", "plate", "", "<resultingstates>b</resultingstates>", "deterministic")
    + node("Or", "plate", "X", "<parameters>0.8 0.2 0 1 0.1 0.9</parameters>", "noisymax")
    + '</nodes><dynamic numslices="7">'
    + later("X", 3, "Copy", rows(0.11, 0.22, 0.33, 0.44, 0.55, 0.66, 0.77, 0.88))
    + later("X", 1, "X", rows(0.5, 0.6, 0.7, 0.8))
    + later("Copy", 2, "X", "<resultingstates>a b</resultingstates>", "deterministic")
    + later("Or", 1, "Or", "<strengths>0 1 1 0</strengths><parameters>.8 .2 0 1 .5 .5 0 1 0 1</parameters>", "noisymax")
    + "</dynamic></smile>"
)


def saved(model, path):
    sumout.save(model, path)
    return sumout.load(path)


def test_the_sixth_tutorial_of_smile(data):
    model = sumout.load(data / "formats/xdsl/smile-dynamic-tutorial6.xdsl")
    found = model.smooth({"Umbrella": [None, "true", None, "false", None]})
    assert found["Location=Pittsburgh"].tolist() == pytest.approx([0.601942] * model.steps, abs=1e-6)
    assert found["Rain=true"].tolist() == pytest.approx([0.476848, 0.516004, 0.297551, 0.082489, 0.217355], abs=1e-6)


def test_a_latch_holds_until_it_is_reset(data):
    model = sumout.load(data / "formats/xdsl/genie-dynamic-rs-latch.xdsl")
    log = {"R": [True, False, False, False, True, False], "S": [False, False, True, False, False, False]}
    assert model.filter(log)["NOR1=True"].tolist() == [0, 0, 1, 1, 0, 0]


@pytest.mark.parametrize("name", ["smile-dynamic-tutorial6", "genie-dynamic-rs-latch"])
@pytest.mark.parametrize("format", ["xdsl", "json"])
def test_real_files_round_trip(data, tmp_path, name, format):
    model = sumout.load(data / f"formats/xdsl/{name}.xdsl")
    back = saved(model, tmp_path / f"model.{format}")
    assert (back, back.steps) == (model, model.steps)


def test_each_step_takes_the_definition_of_the_highest_order_that_it_can(load_text):
    net = load_text(FILE).to_network(5)
    assert [net[f"X_{step}"].parents for step in range(5)] == [
        ("Start", "Site"),
        ("Site", "X_0"),
        ("Site", "X_1"),
        ("Site", "X_2", "Copy_0"),
        ("Site", "X_3", "Copy_1"),
    ]
    assert net["X_4"].array[1, 0, 1, 0] == 0.66
    assert [net[f"Copy_{step}"].parents for step in range(3)] == [(), (), ("X_0",)]
    assert net["Or_0"].cpt()[:, 0] == pytest.approx([0.82, 0.1])
    assert net["Or_1"].cpt()[..., 0] == pytest.approx(np.array([[0.8, 0.9], [0, 0.5]]))


def test_anchors_orders_and_noisy_max_round_trip(load_text, tmp_path):
    model = load_text(FILE)
    back = saved(model, tmp_path / "model.xdsl")
    assert (back, back.steps) == (model, 7)
    assert 'id="Start" dynamic="anchor"' in (tmp_path / "model.xdsl").read_text()


def test_a_layout_that_no_real_file_confirms_is_noticed(load_text, tmp_path):
    with pytest.warns(Notice, match="The tables of 'X' span temporal parents of several orders"):
        model = load_text(FILE)
    with pytest.warns(Notice, match="The tables of 'X' span"):
        sumout.save(model, tmp_path / "model.xdsl", afresh=True)


def test_a_terminal_node_is_read_at_the_last_step(load_text):
    with pytest.warns(Notice, match=r"terminal nodes \('End'\)"):
        model = load_text(FILE.replace("</nodes>", node("End", "terminal", "X", rows(0.9, 0.2)) + "</nodes>"))
    by_hand = [*load_text(FILE).to_network(3).nodes, Discrete.from_array("End", AB, [[0.9, 0.1], [0.2, 0.8]], ["X_2"])]
    right = sumout.Network(by_hand).given({"End": "a"})
    found = model.smooth({"End": [None, None, "a"]})["X=a"]
    assert found.tolist() == pytest.approx([right.marginal(f"X_{step}")["a"] for step in range(3)])


def test_parents_that_differ_between_steps_are_written_as_the_same_distribution(tmp_path):
    random = np.random.default_rng(0)

    def table(name, *parents):
        return Discrete.from_array(name, AB, random.dirichlet([1, 1], (2,) * len(parents)), parents)

    either = NoisyMax("Or", AB, {"Y[t-1]": {"b": {"b": 0.6, "a": 0.4}}}, {"a": 0.9, "b": 0.1})
    nodes = [table("X", "Y[t-2]", "S"), table("Y", "X[t-1]", "X"), table("Z"), either]
    initial = [table("X"), table("X", "X[t-1]"), table("Y", "S", "Z"), table("Z"), table("Or")]
    model = DynamicNetwork(nodes, initial, [table("S")])
    with pytest.warns(Notice, match="full CPTs|without effect"):
        back = saved(model, tmp_path / "model.xdsl")
    logs = model.sample(5, seed=0, sequences=30)
    assert back.log_probabilities(logs) == pytest.approx(model.log_probabilities(logs))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"anchor"', '"sometimes"', "line 1: 'Start' is marked dynamic='sometimes'"),
        ('"anchor"', '"terminal"', "terminal node 'Start' cannot be a parent of 'X'"),
        ('id="X" order="1"', 'id="X" order="2"', "'X' has no definition for the second step"),
        ('id="X" order="1"', 'id="Site" order="1"', "line 7: 'Site' has a temporal definition"),
        ('order="3"', 'order="1"', "'X' has a second definition of order 1"),
        ('order="3"', 'order="-3"', "needs order, a whole number"),
        ('numslices="7"', 'numslices="many"', "needs numslices"),
        ("<parents>Copy<", "<parents>Site<", "'Site', a temporal parent of 'X', is not in the plate"),
        ("<parents>Copy<", "<parents>Copy Or<", "line 6: The CPT of 'X' has 16 numbers, and needs 32"),
        ("0.66 0.34", "0.66 0.54", r"Site='b', X\[t-1\]='a', Copy\[t-3\]='b'"),
        ("</nodes>", node("Act", "plate", "", "", "decision") + "</nodes>", "the decision 'Act' over time"),
        ("</dynamic>", later("Or", 2, "X", "", "equation") + "</dynamic>", "temporal <equation> of 'Or'"),
    ],
)
def test_refusals(load_text, old, new, words):
    with pytest.raises(FormatError, match=words):
        load_text(FILE.replace(old, new))


@pytest.mark.parametrize("format", sorted(sumout.model_formats().keys() - {"json"}))
def test_a_format_that_cannot_hold_it_says_how_to_unroll_it(tmp_path, format):
    with pytest.raises(FormatError, match=r"(dynamic network|'Temperature').*to_network\(steps\)"):
        sumout.save(sumout.example("machine"), tmp_path / "model", format)
