import itertools
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

import sumout
from sumout import Graph, layout
from sumout.web.cards.boxes import size_of


def random_graph(n, arcs, seed=0):
    rng = np.random.default_rng(seed)
    names = rng.permutation(n).tolist()
    pairs = np.sort(rng.integers(n, size=(arcs, 2)), axis=1)
    graph = Graph([(names[a], names[b]) for a, b in pairs if a != b], range(n))
    return graph, {node: tuple(rng.uniform((40, 20), (200, 120))) for node in graph.nodes}


def extent(found, sizes):
    """The width and height of the whole, once it is checked that no boxes overlap and that it starts at (0, 0)."""
    centres, boxes = np.array(list(found.values())), np.array([sizes[node] for node in found])
    touching = (abs(centres[:, None] - centres) < (boxes[:, None] + boxes) / 2).all(axis=2)
    assert touching.sum() == len(found)
    assert (centres - boxes / 2).min(axis=0) == pytest.approx([0, 0], abs=1e-6)
    return (centres + boxes / 2).max(axis=0)


def descends(graph, found, sizes):
    return all(found[a][1] + sizes[a][1] / 2 < found[b][1] - sizes[b][1] / 2 for a, b in graph.edges)


@pytest.mark.parametrize(("n", "arcs"), [(1, 0), (2, 3), (12, 20), (60, 0), (60, 80), (60, 900), (900, 1200)])
def test_parents_stand_above_children_without_overlaps(n, arcs):
    graph, sizes = random_graph(n, arcs)
    found = layout(graph, sizes)
    width, height = extent(found, sizes)
    assert descends(graph, found, sizes)
    assert width < max(1600, 4 * height)


def test_many_children_are_dealt_into_rows():
    graph = Graph.naive_bayes("class", range(200))
    sizes = dict.fromkeys(graph.nodes, (150, 60))
    width, height = extent(layout(graph, sizes), sizes)
    assert 1 < width / height < 3


@pytest.mark.parametrize(("name", "most"), [("alarm", 1600), ("munin", 12_000)])
def test_public_networks_are_compact(data, name, most):
    net = sumout.load(data / f"networks/{name}.bif.gz")
    sizes = {name: (160, 24 + 16 * len(net[name].states)) for name in net}
    found = layout(net.graph, sizes)
    assert max(extent(found, sizes)) < most
    assert descends(net.graph, found, sizes)


@pytest.mark.parametrize(("name", "zoom"), [("alarm", 0.66), ("insurance", 0.66), ("hailfinder", 0.45)])
def test_a_long_network_is_packed_to_a_screen_with_short_arcs(data, name, zoom):
    net, screen = sumout.load(data / f"networks/{name}.bif.gz"), np.array([1020, 710])
    sizes = {name: (160, 36 + 20 * len(net[name].states)) for name in net}
    found = layout(net.graph, sizes, screen=(1020, 710))
    assert min(screen / extent(found, sizes)) > zoom > min(screen / extent(layout(net.graph, sizes), sizes))
    steps = np.array([np.subtract(found[b], found[a]) for a, b in net.graph.edges])
    assert np.hypot(*steps.T).mean() < 0.6 * pdist(list(found.values())).mean()
    assert (steps[:, 1] < 0).mean() < 1 / 3


def test_arcs_are_not_turned_upwards_for_a_small_gain(data):
    net = sumout.load(data / "networks/win95pts.bif.gz")
    sizes = {node.name: size_of(node) for node in net.nodes}
    assert descends(net.graph, layout(net.graph, sizes, screen=(1020, 710)), sizes)


def test_a_graph_that_fits_the_screen_keeps_its_layers():
    graph = sumout.example("asia").graph
    assert layout(graph, screen=(1020, 710)) == layout(graph)


@pytest.mark.parametrize("options", [{"sizes": {"a": (0, 10)}}, {"sizes": {"a": (9, np.nan)}}, {"screen": (0, 700)}])
def test_sizes_must_be_positive(options):
    with pytest.raises(sumout.ModelError, match="positive"):
        layout(Graph([("a", "b")]), **options)


def test_cycles_and_loops_are_placed_too():
    for n in (3, 500):
        ring = SimpleNamespace(nodes=range(n), edges=[(0, 0), *((i, (i + 1) % n) for i in range(n))])
        sizes = dict.fromkeys(range(n), (50, 30))
        assert min(extent(layout(ring, sizes), sizes)) > 0


def test_stored_positions_with_room_are_only_shifted():
    stored = {"a": (500, 900), "b": (100, 300), "c": (900, 100)}
    found = layout(Graph.chain(["a", "b", "c"]), dict.fromkeys(stored, (100, 40)), stored)
    assert found == {"a": (450, 820), "b": (50, 220), "c": (850, 20)}


@pytest.mark.parametrize("step", [1e-9, 1, 30, 1e200])
def test_a_stored_grid_stays_a_grid_in_any_unit(step):
    stored = {f"{i}{j}": (i * step, j * step) for i, j in itertools.product(range(4), repeat=2)}
    sizes = dict.fromkeys(stored, (100, 40))
    found = layout(Graph.empty(stored), sizes, stored)
    assert max(extent(found, sizes)) < 3000
    for a, b in itertools.combinations(stored, 2):
        assert (np.sign(np.subtract(found[a], found[b]).round(6)) == np.sign(np.subtract(stored[a], stored[b]))).all()


@given(st.lists(st.none() | st.tuples(st.integers(0, 9), st.integers(0, 300)), min_size=1, max_size=20))
def test_crowded_repeated_and_absent_positions_never_overlap(points):
    graph, sizes = random_graph(len(points), len(points))
    assert min(extent(layout(graph, sizes, dict(enumerate(points))), sizes)) > 0


def test_a_node_without_a_position_goes_under_its_parent():
    stored = {"a": (0, 0), "b": (900, 0), "c": None}
    found = layout(Graph([("b", "c")], ["a", "b", "c"]), dict.fromkeys(stored, (100, 40)), stored)
    assert found["c"][0] == found["b"][0] == 950
    assert found["c"][1] > found["b"][1] + 40


def test_threads_get_the_same_answers():
    cases = [random_graph(15, 20, seed) for seed in range(4)] * 4
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda case: layout(*case), cases)) == [layout(*case) for case in cases]


def test_an_empty_graph():
    assert layout(Graph(), {}) == {}


def test_a_network_is_not_taken_for_its_graph():
    with pytest.raises(sumout.ModelError, match=r"such as net\.graph, not a Network"):
        layout(sumout.example("flu"))
