"""The E-step of parameter learning: the expected sufficient statistics of rows with missing values."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from sumout.arguments import generator
from sumout.arrays import Codes, Floats
from sumout.cluster.pieces import added
from sumout.data.dataset import Dataset
from sumout.data.scales import log_jacobian
from sumout.engine.clg import expectation
from sumout.engine.clg.expectation import RowTooLarge, expected_statistics
from sumout.errors import Message, TooLarge, listing
from sumout.graph.dag import Graph
from sumout.inference.completions import Completer, cut_loose, is_opaque
from sumout.network.base import can_compile
from sumout.network.compile import node_factors
from sumout.network.network import Network
from sumout.network.nodes.discrete import Discrete
from sumout.network.nodes.node import Node, NodeFactor
from sumout.remedies import refitting
from sumout.statistics.counts import distinct_rows


class IncompleteRows(NamedTuple):
    """A line for each discrete variable, and for each continuous one, and a column for each row."""

    states: Codes
    numbers: Floats
    weights: Floats


class Expectation:
    """For the families of some nodes, one for each column of the data, in that order."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        forms = list(map(_engine_form, nodes))
        self._compiled, self._forms = Network(forms).compiled, forms
        arcs = ((parent, node.name) for node in nodes for parent in node.parents)
        self.graph = Graph(arcs, [node.name for node in nodes])
        self._order = list(map(self.graph.names.index, self.graph.order))
        parts = defaultdict(list)
        for node, part in node_factors(forms):
            parts[node.name].append(part)
        self._factors = {
            at: [part.variables[-1] for part in _with_parameters(node, parts[node.name])]
            for at, node in enumerate(nodes)
            if node.iterative == "factors"
        }

    def cases(self, data: Dataset) -> IncompleteRows:
        states, weights = data.codes(), np.ones(len(data)) if data.weights is None else data.weights
        if not len(data.continuous):
            states, weights = distinct_rows(states, weights)
        return IncompleteRows(states, data.numbers(), weights)

    def statistics(self, nodes: Sequence[Node], cases: IncompleteRows) -> tuple[list[Any], float]:
        """Under the parameters of `nodes`, each one's expected statistics, and the log-likelihood."""
        self._take_parameters(nodes)
        with within_reach(nodes):
            if any(node.iterative == "derivatives" for node in nodes):
                statistics, logs = self._by_completions(nodes, cases)
            else:
                statistics, logs = self._exact(nodes, cases)
        logs = logs + _jacobian(nodes, cases.numbers)
        return statistics, float(cases.weights @ np.where(cases.weights > 0, logs, 0))

    def log_likelihoods(self, nodes: Sequence[Node], states: Codes, numbers: Floats) -> Floats:
        """Of each row, in a network with logistic nodes."""
        self._take_parameters(nodes)
        logs = np.full(states.shape[1], -np.inf)
        for found in Completer(nodes, self._order, self._compiled).blocks(states, numbers):
            np.logaddexp.at(logs, found.row, found.logs)
        return logs

    def _take_parameters(self, nodes: Sequence[Node]) -> None:
        cpts, number = [factor.table for factor in self._compiled.discrete.given], self._compiled.number
        for at, node in enumerate(nodes):
            if node.sufficient == "counts":
                cpts[number[at]] = node.cpt()
            elif at in self._factors:
                parts = _with_parameters(node, node.factors(0, range(len(node.parents)), itertools.count()))
                for factor, part in zip(self._factors[at], parts, strict=True):
                    cpts[factor] = part.cpt
        present = (form if node.is_fixed else node for node, form in zip(nodes, self._forms, strict=True))
        regressions = [node.linear_gaussian().array for node in present if not node.is_discrete]
        # Each network is made from the last, whose circuits it keeps.
        self._compiled = self._compiled.with_parameters(cpts, regressions)

    def _exact(self, nodes: Sequence[Node], cases: IncompleteRows) -> tuple[list[Any], Floats]:
        """A node that the engine knows nothing of, or that has no parameters, gets 0."""
        counts, moments, logs = expected_statistics(self._compiled, *cases)
        model = self._compiled.discrete
        tables = [model.table(variable, counts) for variable in range(len(self._compiled.discrete_positions))]
        pairs = zip(nodes, self._compiled.lines(tables, moments), strict=True)
        statistics = [each if node.sufficient else 0.0 for node, each in pairs]
        for at, factors in self._factors.items():
            statistics[at] = np.vstack([model.table(factor, counts) for factor in factors])
        return statistics, logs

    def _by_completions(self, nodes: Sequence[Node], cases: IncompleteRows) -> tuple[list[Any], Floats]:
        completer, logs = Completer(nodes, self._order, self._compiled), np.full(len(cases.weights), -np.inf)
        total: list[Any] = []
        for found in completer.blocks(cases.states, cases.numbers):
            np.logaddexp.at(logs, found.row, found.logs)
            weights = cases.weights[found.row] * np.exp(found.logs - logs[found.row])
            statistics, _ = self._exact(nodes, IncompleteRows(found.states, found.numbers, weights))
            for at in completer.logistic:
                shown, (*parents, values) = completer.family(at, found)
                statistics[at] = nodes[at].statistics(values, parents, weights[shown])
            total = added(total, statistics) if total else statistics
        return total, logs


def _engine_form(node: Node) -> Node:
    """Counts are wanted for a whole CPT, so such a node is not split into factors."""
    if node.sufficient == "counts" and not is_opaque(node):
        return Discrete.from_array(node.name, node.states, node.cpt(), node.parents)
    return cut_loose(node)


def _with_parameters(node: Node, parts: Iterable[NodeFactor]) -> list[NodeFactor]:
    """Those of a node's factors that hold parameters, in the order of its parents."""
    place = {parent: at for at, parent in enumerate(node.parents)}
    own = (part for part in parts if part.parameters_given is not None)
    return sorted(own, key=lambda part: [place[parent] for parent in part.parameters_given or ()])


@contextmanager
def within_reach(nodes: Sequence[Node]) -> Iterator[None]:
    """Say by name which missing values made a row too large."""
    try:
        yield
    except RowTooLarge as error:
        discrete = [node.name for node in nodes if node.is_discrete]
        cause = "so many connected continuous values that its matrices are too large"
        if error.args:
            names = listing(discrete[variable] for variable in error.args)
            cause = f"{names}, whose continuous children tie together too many combinations of their states"
        binning = refitting("have bins in place of the continuous columns", numeric="binned")
        raise TooLarge(Message(f"One row lacks {cause}", binning)) from None


def log_likelihoods(net: Network, data: Dataset) -> Floats:
    """The log-probability, or log density, of what each row shows. Weights play no part."""
    data = data.select(map(data.index, net.variables))
    states, numbers = data.codes(), data.numbers()
    with within_reach(net.nodes):
        if any(node.iterative == "derivatives" and not can_compile(node) for node in net.nodes):
            logs = Expectation(net.nodes).log_likelihoods(net.nodes, states, numbers)
        else:
            logs = expectation.log_likelihoods(net.compiled, states, numbers)
    return logs + _jacobian(net.nodes, numbers)


def _jacobian(nodes: Sequence[Node], numbers: Floats) -> Floats:
    return np.asarray(log_jacobian([node.scale for node in nodes if not node.is_discrete], numbers))


def completed(net: Network, data: Dataset, seed: int = 0) -> Dataset:
    """The same rows, with the missing values of each replaced by one exact draw from their joint posterior."""
    positions = [data.index(name) for name in net.variables]
    rows = np.flatnonzero(np.any([data.is_missing(position) for position in positions], axis=0))
    some, arrays = data.select(positions).take(rows), list(data.arrays)
    with within_reach(net.nodes):
        states, numbers = expectation.drawn(net.compiled, some.codes(), some.numbers(), generator(seed))
    for position, filled in zip(positions, net.compiled.lines(states, numbers), strict=True):
        arrays[position] = arrays[position].copy()
        arrays[position][rows] = filled
    return dataclasses.replace(data, arrays=tuple(arrays))
