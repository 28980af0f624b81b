"""Putting known values into the nodes, so that as many as possible become ones that the exact engines take."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from sumout.arrays import Floats
from sumout.formula.finite import combinations
from sumout.formula.linear import linear_form
from sumout.formula.tree import Constant, draws, substituted
from sumout.graph.dseparation import reachable
from sumout.labels import Label
from sumout.network.base import can_compile
from sumout.network.nodes.continuous import Continuous
from sumout.network.nodes.discrete import Discrete
from sumout.network.nodes.node import Node, Values
from sumout.network.surgery import constant_node

_Variable = TypeVar("_Variable")

_MOST_CELLS = 1 << 20
_LEAST_LIKELIHOOD = 1e-290  # of the greatest; a smaller one is raised to this, so that it stays possible


class Given(NamedTuple):
    """Findings by name. A value is as `Values` hold it: the position of a state, or a number on the node's scale."""

    values: Mapping[Label, float]
    intervals: Mapping[Label, tuple[float, float]] = {}
    likelihoods: Mapping[Label, Floats] = {}


class Reduction:
    """Nodes that have the same posterior as some others under some findings. Both come with parents first.

    Soft evidence, and the density of a number that depends on discrete variables alone, become an observed child of
    those variables.
    """

    def __init__(self, nodes: Sequence[Node], given: Given) -> None:
        self.nodes: dict[Label, Node] = {}
        self.observed, self.intervals = dict(given.values), given.intervals
        self.known = dict(given.values)
        """What is observed, and what is certain without being so."""
        self.log_scale = 0.0
        """What the logarithm of the evidence's weight has lost."""
        self._taken = {str(node.name) for node in nodes}
        for node in nodes:
            self.nodes[node.name] = self._reduced(node)
        for name, weights in given.likelihoods.items():
            with np.errstate(divide="ignore"):
                self._add_likelihood([name], np.log(weights))
        self.parents = {name: self._free(node) for name, node in self.nodes.items()}
        """Those that are not known. Nothing passes through the others."""

    @property
    def findings(self) -> list[Label]:
        return [*self.observed, *self.intervals]

    def is_exact(self, name: Label) -> bool:
        return can_compile(self.nodes[name]) and name not in self.intervals

    def groups(self, names: Iterable[Label]) -> list[list[Label]]:
        """Some variables and their ancestors, in groups that are independent given what is known."""
        members = closure(names, self.parents)
        neighbours = {name: list(self.parents[name]) for name in self.nodes if name in members}
        for name in neighbours:
            for parent in self.parents[name]:
                neighbours[parent].append(name)
        groups, found = list[list[Label]](), dict[Label, list[Label]]()
        for name in neighbours:
            if name not in found:
                groups.append([])
                found |= dict.fromkeys(closure([name], neighbours), groups[-1])
            found[name].append(name)
        return groups

    def closed(self, names: Collection[Label]) -> list[Node]:
        """Some nodes, after a constant for each known parent that is not among them."""
        inside = set(names)
        outside = [parent for name in names for parent in self.nodes[name].parents if parent not in inside]
        constants = [self.constant(name) for name in dict.fromkeys(outside) if name in self.known]
        return [*constants, *(self.nodes[name] for name in names)]

    def constant(self, name: Label) -> Node:
        return constant_node(self.nodes[name], self.known[name])

    def evidence(self, names: Iterable[Label]) -> dict[Label, object]:
        """The observed values among some variables, as a user would give them."""
        pairs = ((self.nodes[name], self.observed[name]) for name in names if name in self.observed)
        return {node.name: as_finding(node, value) for node, value in pairs}

    def _free(self, node: Node) -> list[Label]:
        return [parent for parent in node.parents if parent not in self.known]

    def _reduced(self, node: Node) -> Node:
        name, free = node.name, self._free(node)
        if not free and name not in self.known and (value := self._certain(node)) is not None:
            self.known[name] = value
            return constant_node(node, value)
        sizes = {parent: len(self.nodes[parent].states) for parent in free}
        is_tabular = 0 < math.prod(sizes.values()) * (len(node.states) or 1) <= _MOST_CELLS and len(sizes) < 32
        if is_tabular and name in self.observed and not node.is_discrete and has_density(node):
            logs = self._tabulated(node, sizes, [self.observed[name]])[..., 0]
            if logs.max() < math.inf:
                self._add_likelihood(free, logs)
                return constant_node(node, self.observed.pop(name))
        if can_compile(node):
            return node
        if node.is_discrete and is_tabular and node.offers("log_density"):
            cpt = np.exp(self._tabulated(node, sizes, range(len(node.states))))
            return Discrete.from_array(name, node.states, cpt, free, cuts=node.cuts, bounds=node.bounds)
        if not node.is_discrete and node.offers("mechanism") and len(free) < len(node.parents):
            by, on = {key: size for key, size in sizes.items() if size}, [key for key in sizes if not sizes[key]]
            constants = {key: Constant(float(self.known[key])) for key in node.parents if key not in sizes}
            if (form := linear_form(substituted(node.mechanism(), constants), by, on)) is not None:
                return Continuous.from_arrays(name, form[..., 0], form[..., 2:], form[..., 1], by, on)
        return node

    def _certain(self, node: Node) -> float | None:
        """The value of a node whose parents are known, if it has no noise."""
        if node.is_discrete:
            return int(node.cpt().argmax()) if node.is_constant and node.offers("cpt") else None
        if not is_noiseless(node):
            return None
        return float(node.sample(1, self._parent_values(node, {}, 1), np.random.default_rng(0))[0])

    def _parent_values(self, node: Node, free: Mapping[Label, Values], n: int) -> list[Values]:
        return [free[parent] if parent in free else np.full(n, self.known[parent]) for parent in node.parents]

    def _tabulated(self, node: Node, sizes: Mapping[Label, int], values: Iterable[float]) -> Floats:
        """The log density, with an axis for each free parent and a last one for the values."""
        n, listed = math.prod(sizes.values()), np.array(list(values))
        parents = [each.repeat(len(listed)) for each in self._parent_values(node, combinations(sizes), n)]
        return node.log_density(np.tile(listed, n), parents).reshape(*sizes.values(), -1)

    def _add_likelihood(self, parents: Sequence[Label], logs: Floats) -> None:
        name, peak = unused_name(self._taken), float(np.nan_to_num(logs.max(), neginf=0))
        seen = np.where(logs > -np.inf, np.maximum(np.exp(logs - peak), _LEAST_LIKELIHOOD), 0.0)
        self.nodes[name] = Discrete.from_array(name, [0, 1], np.stack([1 - seen, seen], axis=-1), parents)
        self.observed[name] = self.known[name] = 1
        self.log_scale += peak
        self._taken.add(name)


def closure(names: Iterable[_Variable], neighbours: Mapping[_Variable, Iterable[_Variable]]) -> set[_Variable]:
    """Some variables, with all that can be reached from them."""
    starts = set(names)
    return starts | reachable(starts, neighbours)


def unused_name(taken: Collection[str]) -> str:
    return next(name for number in range(len(taken), 2 * len(taken) + 1) if (name := f"#{number}") not in taken)


def as_finding(node: Node, value: float) -> object:
    if node.is_discrete:
        return node.finding(int(value))
    return float(node.scale.restore(value)) if node.scale else value


def is_noiseless(node: Node) -> bool:
    """Whether the node is a function of its parents, as far as it tells."""
    if node.offers("mechanism"):
        return not draws(node.mechanism())
    return node.offers("linear_gaussian") and node.offers("sample") and not node.linear_gaussian().array[..., 1].any()


def has_density(node: Node) -> bool:
    """Whether `log_density` can be called for any parents."""
    is_degenerate = node.offers("linear_gaussian") and not node.linear_gaussian().array[..., 1].all()
    return node.offers("log_density") and not is_degenerate
