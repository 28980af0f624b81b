"""Random networks as pyAgrum and pgmpy write them, and what they make of ours. Each is judged by its whole joint."""

import itertools
from typing import NamedTuple

import numpy as np
import pytest

import sumout
from sumout import FormatError

pytestmark = pytest.mark.filterwarnings("ignore::sumout.Notice", "ignore::FutureWarning")

SEEDS = range(6)


class Truth(NamedTuple):
    sizes: dict
    families: dict
    """For each variable, its parents and its CPT, whose last axis is its own."""

    def joint(self, order):
        return product([([*parents, name], cpt) for name, (parents, cpt) in self.families.items()], order)


def product(factors, order):
    order = list(order)
    operands = [part for scope, table in factors for part in (table, [order.index(name) for name in scope])]
    joint = np.einsum(*operands, range(len(order)))
    return joint / joint.sum()


def joint_of(model, order):
    if isinstance(model, sumout.MarkovNetwork):
        return product(model.factors, order)
    return product([((*node.parents, node.name), node.cpt()) for node in model.nodes], order)


def states(name, size):
    return [f"{name}{i}" for i in range(size)][::-1]


def random_truth(seed):
    """Names, declarations and parents are each in an order of their own. With an even seed all sizes are equal."""
    rng = np.random.default_rng(seed)
    names = rng.permutation(list("abcde")).tolist()
    sizes = dict(zip(names, rng.permutation([2, 2, 3, 4, 10]).tolist() if seed % 2 else [2] * 5, strict=True))
    families = {}
    for i, name in enumerate(names):
        parents = rng.permutation(names[:i])[:3].tolist()
        families[name] = parents, rng.dirichlet(np.full(sizes[name], 0.5), [sizes[parent] for parent in parents])
    return Truth({name: sizes[name] for name in rng.permutation(names).tolist()}, families)


def in_agrum(truth):
    gum = pytest.importorskip("pyagrum")
    net = gum.BayesNet("random")
    for name, size in truth.sizes.items():
        net.add(gum.LabelizedVariable(name, name, states(name, size)))
    for name, (parents, cpt) in truth.families.items():
        for parent in parents:
            net.addArc(parent, name)
        for row in itertools.product(*map(range, cpt.shape[:-1])):
            net.cpt(name)[dict(zip(parents, row, strict=True))] = cpt[row].tolist()
    return net


def in_pgmpy(truth):
    net = pytest.importorskip("pgmpy.models").DiscreteBayesianNetwork()
    cpd = pytest.importorskip("pgmpy.factors.discrete").TabularCPD
    net.add_nodes_from(truth.sizes)
    for name, (parents, cpt) in truth.families.items():
        net.add_edges_from((parent, name) for parent in parents)
        labels = {each: states(each, truth.sizes[each]) for each in (name, *parents)}
        columns = cpt.reshape(-1, cpt.shape[-1]).T
        net.add_cpds(cpd(name, cpt.shape[-1], columns, parents, cpt.shape[:-1], state_names=labels))
    return net


def assert_same(net, truth, numbered):
    """`numbered` is the order in which a format without names counts the variables."""
    assert isinstance(net, sumout.Network)
    order = list(numbered or truth.sizes)
    if not numbered:
        assert {name: list(net[name].states) for name in net} == {n: states(n, k) for n, k in truth.sizes.items()}
    np.testing.assert_allclose(joint_of(net, range(5) if numbered else order), truth.joint(order), atol=2e-6)


AGRUM_READ = ["bif", "net", "bifxml", "uai", "xdsl"]
AGRUM_REFUSED = {"dsl": "DSL", "o3prm": "O3PRM", "pkl": "pickle", "jgum": r"\.jgum", "bgum": r"\.bgum"}
PGMPY_READ = ["BIF", "NET", "XMLBIF", "XDSL", "UAI"]


def test_every_format_that_the_peers_write_is_tried():
    assert set(pytest.importorskip("pyagrum").availableBNExts().split("|")) == {*AGRUM_READ, *AGRUM_REFUSED}
    writers = {name.removesuffix("Writer") for name in dir(pytest.importorskip("pgmpy.readwrite")) if "Writer" in name}
    assert writers == {*PGMPY_READ, "XBN", "PomdpX"}  # the last takes no network


@pytest.mark.parametrize("ending", AGRUM_READ)
def test_what_pyagrum_writes_means_what_it_meant(tmp_path, ending):
    for truth in map(random_truth, SEEDS):
        pytest.importorskip("pyagrum").saveBN(in_agrum(truth), path := str(tmp_path / f"net.{ending}"))
        assert_same(sumout.load(path), truth, ending == "uai" and truth.sizes)


@pytest.mark.parametrize(("ending", "words"), AGRUM_REFUSED.items())
def test_the_formats_of_pyagrum_alone_are_refused_by_name(tmp_path, ending, words):
    pytest.importorskip("pyagrum.prm")
    pytest.importorskip("pyagrum").saveBN(in_agrum(random_truth(0)), path := str(tmp_path / f"net.{ending}"))
    with pytest.raises(FormatError, match=f"This is .*{words}.* as .*bif"):
        sumout.load(path)


@pytest.mark.parametrize("format", PGMPY_READ)
def test_what_pgmpy_writes_means_what_it_meant(tmp_path, format):
    writer = getattr(pytest.importorskip("pgmpy.readwrite"), f"{format}Writer")
    for truth in map(random_truth, SEEDS):
        writer(in_pgmpy(truth)).write(path := str(tmp_path / "net"))
        by_size = sorted(truth.sizes, key=lambda name: (str(truth.sizes[name]), name))
        assert_same(sumout.load(path), truth, format == "UAI" and by_size)


def test_xbn_is_refused_by_name(tmp_path):
    net = in_pgmpy(random_truth(0))
    for name in net.nodes:
        net.nodes[name].update(TYPE="discrete", XPOS="0", YPOS="0", DESCRIPTION=name, STATES=states(name, 2))
    (tmp_path / "net.xml").write_bytes(pytest.importorskip("pgmpy.readwrite").XBNWriter(net).__str__())
    with pytest.raises(FormatError, match="XBN"):
        sumout.load(tmp_path / "net.xml")


def test_a_uai_file_that_is_valid_in_both_orders_asks_for_its_writer(tmp_path, run):
    cycle = np.array([[0.1, 0.2, 0.7], [0.7, 0.1, 0.2], [0.2, 0.7, 0.1]])
    truth = Truth({"a": 3, "b": 3}, {"a": ([], cycle[0]), "b": (["a"], cycle)})
    pytest.importorskip("pgmpy.readwrite").UAIWriter(in_pgmpy(truth)).write(path := str(tmp_path / "net.uai"))
    with pytest.raises(FormatError, match="writer='pgmpy'.*writer='standard'"):
        sumout.load(path)
    assert sumout.load(path, writer="standard")[1].array.tolist() == cycle.T.tolist()
    assert run("convert", path, tmp_path / "net.json", "--writer", "pgmpy").status == 0
    assert sumout.load(tmp_path / "net.json")[1].array.tolist() == cycle.tolist()


def test_an_unknown_version_of_agrum_asks_for_its_writer(tmp_path):
    gum, truth, path = pytest.importorskip("pyagrum"), random_truth(1), tmp_path / "net.xdsl"
    gum.saveBN(in_agrum(truth), str(path))
    path.write_text(path.read_text().replace(gum.__version__, "99.0.0"))
    with pytest.raises(FormatError, match="writer='agrum'.*writer='standard'"):
        sumout.load(path)
    assert_same(sumout.load(path, writer="agrum"), truth, None)


@pytest.mark.parametrize("seed", SEEDS)
def test_markov_networks_of_both_peers(tmp_path, seed):
    truth, path = random_truth(seed), str(tmp_path / "net.uai")
    factors = {frozenset([*parents, name]): ([*parents, name], cpt) for name, (parents, cpt) in truth.families.items()}
    gum = pytest.importorskip("pyagrum.markov_random_field")
    field = gum.MarkovRandomField()
    for name, size in truth.sizes.items():
        field.add(name, size)
    for scope, table in factors.values():
        factor = field.addFactor(scope)
        for cell in np.ndindex(table.shape):
            factor[dict(zip(scope, cell, strict=True))] = table[cell]
    gum.saveMRF(field, path)
    np.testing.assert_allclose(joint_of(sumout.load(path), range(5)), truth.joint(truth.sizes), atol=2e-6)

    net = in_pgmpy(truth).to_markov_model()
    pytest.importorskip("pgmpy.readwrite").UAIWriter(net).write(path)
    by_size = sorted(truth.sizes, key=lambda name: (str(truth.sizes[name]), name))
    np.testing.assert_allclose(joint_of(sumout.load(path), range(5)), truth.joint(by_size), atol=1e-12)


def ours(truth, path):
    families = ((name, *truth.families[name]) for name in truth.sizes)
    nodes = (sumout.Discrete.from_array(n, states(n, cpt.shape[-1]), cpt, parents) for n, parents, cpt in families)
    sumout.save(sumout.Network(nodes), path)
    return str(path)


@pytest.mark.parametrize("ending", AGRUM_READ)
def test_pyagrum_reads_ours_but_turns_the_parents_round_in_xdsl_and_uai(tmp_path, ending):
    truth = random_truth(1)
    net = pytest.importorskip("pyagrum").loadBN(ours(truth, tmp_path / f"net.{ending}"))
    tables = [(net.cpt(node).names[::-1], net.cpt(node).toarray()) for node in net.nodes()]
    found = product(tables, map(str, range(5)) if ending == "uai" else truth.sizes)
    assert np.allclose(found, truth.joint(truth.sizes), atol=2e-6) == (ending not in ("xdsl", "uai"))


@pytest.mark.parametrize("format", ["BIF", "XMLBIF", "NET", "XDSL"])
def test_pgmpy_reads_ours(tmp_path, format):
    truth = random_truth(1)
    reader = getattr(pytest.importorskip("pgmpy.readwrite"), f"{format}Reader")
    cpds = reader(ours(truth, tmp_path / f"net.{format}")).get_model().get_cpds()
    found = product([(cpd.variables, cpd.values) for cpd in cpds], truth.sizes)
    np.testing.assert_allclose(found, truth.joint(truth.sizes), atol=1e-12)


def test_pgmpy_transposes_the_cpts_of_a_standard_uai_file(tmp_path):
    cpt = np.array([[0.1, 0.9], [0.3, 0.7]])
    path = ours(Truth({"a": 2, "b": 2}, {"a": ([], cpt[0]), "b": (["a"], cpt)}), tmp_path / "net.uai")
    theirs = pytest.importorskip("pgmpy.readwrite").UAIReader(path).get_model().get_cpds("var_1")
    assert (theirs.variables, theirs.values.tolist()) == (["var_1", "var_0"], cpt.tolist())
