"""What each format keeps, reports and refuses on writing."""

import warnings

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import sumout
from sumout import Continuous, Discrete, FormatError, Linear, Network, NoisyMax, Notice, TooLarge
from sumout.network.nodes.categorical import Categorical
from sumout.network.nodes.node import Node

from strategies import networks

FORMATS = ["bif", "xmlbif", "net", "xdsl", "dne", "dsc"]
each_format = pytest.mark.parametrize("format", FORMATS)
texts = st.text(st.sampled_from(list("aZ7_ .-/*%#\\\"'(){}[];,|=:<>&@\n\t\r\0é雨\u2028\ud800n")), max_size=5)


@pytest.fixture(scope="module")
def round_trip(tmp_path_factory):
    """The model as it reads back, and the notices given on writing it."""
    path = tmp_path_factory.mktemp("losses") / "model"

    def round_trip(model, format):
        with warnings.catch_warnings(record=True) as notices:
            warnings.simplefilter("always")
            sumout.save(model, path, format)
            said = " ".join(str(notice.message) for notice in notices)
            try:
                return sumout.load(path), said
            except FormatError as error:
                pytest.fail(f"{error}\n{path.read_text()}")

    return round_trip


def pair(name="A", states=("x", "y"), **notes):
    table = [[0.9, 0.1], [0.2, 0.8]]
    return [Discrete.from_array(name, states, [0.3, 0.7], **notes), Discrete.from_array("B", ["u", "v"], table, [name])]


def fever(causes=2, **options):
    roots = [Discrete(f"C{i}", {"no": 0.6, "some": 0.3, "much": 0.1}) for i in range(causes)]
    rows = {root.name: {"some": {"mild": 0.3}, "much": {"mild": 0.2, "high": 0.7}} for root in roots}
    states = ["none", "mild", "high"][:: -1 if options else 1]
    child = Discrete.from_array("Bed", ["no", "yes"], [[0.9, 0.1], [0.5, 0.5], [0.2, 0.8]], ["Fever"])
    return Network([child, NoisyMax("Fever", states, rows, {"mild": 0.05}, **options), *roots])


@each_format
@given(net=networks)
def test_a_network_comes_back_bit_for_bit(round_trip, format, net):
    assert round_trip(net, format) == (net, "")


@each_format
@given(label=st.one_of(st.sampled_from(["下雨", "(1.5, 3]", "Asy/Patch", "07", "node", "table", "a\\"]), texts))
def test_a_label_comes_back_or_is_named(round_trip, format, label):
    for net in (Network(pair(name=label)), Network(pair(states=[label, "7.0"])), Network(pair(states=["yy", label]))):
        try:
            back, said = round_trip(net, format)
        except FormatError as error:
            back, said = None, error.message
        assert back == net or repr(label) in said
        assert back in (net, None) or back.nodes[0].title == label


@each_format
@given(text=texts.filter(bool))
@example(text="A node with data = &#61; /* and &#38;")
def test_a_note_comes_back_or_is_reported(round_trip, format, text):
    net = Network(pair(title=text, description=text), title=text, description=text)
    back, said = round_trip(net, format)
    for note in ("title", "description"):
        assert getattr(back, note) == (None if f"the network's {note}" in said else text)
        assert getattr(back["A"], note) == (None if f"the {note} of 'A'" in said else text)


@pytest.mark.parametrize("format", ["xmlbif", "net", "xdsl", "dne"])
def test_titles_descriptions_and_positions_are_kept(round_trip, format):
    nodes = pair(title="First; 100% é", description="One\nand two", position=(-15, 230))
    net = Network(nodes, title="My network", description="About\tit")
    back, said = round_trip(net, format)
    assert back == net
    assert said.startswith("Netica DNET is an ASCII format") if format == "dne" else not said


@each_format
def test_labels_that_become_text_are_reported(round_trip, format):
    back, said = round_trip(Network(pair(states=[True, 7])), format)
    assert back["A"].states == ("True", "7")
    assert "the type of the labels of 'A'" in said


def test_a_rounded_position_is_reported(round_trip):
    back, said = round_trip(Network(pair(position=(10.4, 20.5))), "xdsl")
    assert back["A"].position == (10.5, 20.5)
    assert "the exact position of 'A'" in said


@each_format
@pytest.mark.parametrize("cuts", [[18, 65], [-1e-7, 0.1 + 0.2], [-1e300, 1e38], []])
def test_bins_are_kept_or_refused(round_trip, format, cuts):
    states = ["low", "mid", "high"][: len(cuts) + 1]
    net = Network([Discrete("A", dict.fromkeys(states, 1 / len(states)), cuts=cuts)])
    if format == "dsc":
        with pytest.raises(FormatError, match=r"cuts that make bins of 'A'\. Save as \.bif"):
            round_trip(net, format)
    else:
        assert round_trip(net, format) == (net, "")


@pytest.mark.parametrize("format", ["bif", "xmlbif", "xdsl"])
@pytest.mark.parametrize(("cuts", "words"), [("17 19", "2 states, and 4 edges"), ("many", "must be numbers")])
def test_cuts_that_no_longer_fit_are_refused(tmp_path, format, cuts, words):
    sumout.save(Network(pair(cuts=[18.5])), path := tmp_path / "model", format)
    path.write_text(path.read_text().replace("18.5", cuts))
    with pytest.raises(FormatError, match=words):
        sumout.load(path)


@each_format
def test_only_hugin_and_genie_hold_continuous_nodes(round_trip, format):
    cases = {"x": Linear(-1e-7, {"X": -0.1}, sd=0.3), "y": Linear(2, {"X": 3e20}, sd=0)}
    net = Network([*pair(), Continuous("X", Linear(1, sd=0.7)), Continuous("Y", cases, by=["A"])])
    if format == "net":
        assert round_trip(net, format) == (net, "")
    elif format == "xdsl":
        back, said = round_trip(net, format)
        assert back["Y"].linear_gaussian().array.tolist() == net["Y"].array.tolist()
        assert "'X', 'Y', written as equations" in said
    else:
        with pytest.raises(FormatError, match="Continuous node 'X'"):
            round_trip(net, format)


@each_format
@pytest.mark.parametrize("options", [{}, {"descending": True}])
def test_noisy_max_is_kept_or_written_in_full(round_trip, format, options):
    net = fever(**options)
    back, said = round_trip(net, format)
    if format == "xdsl" or (format == "dsc" and not options):
        assert (back, said) == (net, "")
    else:
        assert np.array_equal(back["Fever"].array, net["Fever"].to_discrete().array)
        assert "noisy-MAX form of 'Fever'" in said


def test_a_wide_noisy_max_needs_a_format_that_has_it(round_trip):
    net = fever(100)
    assert round_trip(net, "xdsl")[0] == round_trip(net, "dsc")[0] == net
    with pytest.raises(TooLarge, match="full CPT of the noisy-MAX node 'Fever'"):
        round_trip(net, "bif")


def test_the_loss_of_provenance_is_reported(tmp_path):
    net = sumout.example("rain")
    with pytest.warns(Notice, match="how the network was learned"):
        sumout.save(sumout.fit(net, net.sample(50, seed=0)), tmp_path / "net.dne")


@pytest.mark.parametrize("format", ["bif", "bifxml", "net"])
def test_pyagrum_reads_a_network_with_bins(tmp_path, format):
    pyagrum = pytest.importorskip("pyagrum")
    sumout.save(Network(pair(cuts=[-1e-7])), path := tmp_path / f"model.{format}")
    theirs = pyagrum.loadBN(str(path))
    assert theirs.cpt("B")[{"A": "y"}].tolist() == pytest.approx([0.2, 0.8])


class Both(Categorical):
    kind = "both"
    n_parameters = 0

    def __init__(self, name, parents):
        super().__init__(name, parents)
        self._set_states(["no", "yes"])

    def cpt(self):
        return np.eye(2)[[[0, 0], [0, 1]]]

    def _identity(self):
        return repr((self.name, self.parents))


class Opaque(Node):
    kind = "opaque"
    n_parameters = 0

    def bind(self, parents):
        return self

    def _identity(self):
        return self.name


@each_format
def test_a_new_kind_of_node_is_expanded_or_refused_by_name(round_trip, format):
    back, said = round_trip(Network([*pair(), Both("C", ["A", "B"])]), format)
    assert back["C"].array[..., 1].tolist() == [[0, 0], [0, 1]]
    assert "the both form of 'C', written as full CPTs" in said
    with pytest.raises(FormatError, match=r"cannot hold the Opaque node 'C'\. Save as \.json"):
        round_trip(Network([*pair(), Opaque("C", ["A"])]), format)
