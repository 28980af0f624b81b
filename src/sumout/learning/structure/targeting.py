"""Shaping a search so that the network predicts one variable well."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sumout.arguments import generator
from sumout.arrays import MISSING, Bools, Floats, Ints
from sumout.data.dataset import Dataset
from sumout.data.encode import CodedChunk
from sumout.distributions.predictions import Target
from sumout.learning.folds import held_out_masks
from sumout.learning.parameters.em import FitSettings
from sumout.learning.parameters.expectation import log_likelihoods
from sumout.learning.parameters.fit import fit_dataset
from sumout.learning.structure.plan import SearchPlan
from sumout.learning.structure.scores import graph_of, row_unit, scorer_of
from sumout.learning.structure.search.families import Arcs, GraphLimits
from sumout.learning.structure.search.hill_climbing import climb
from sumout.learning.structure.search.scorer import FamilyScorer
from sumout.network.network import Network

_FOLDS = 5
_LEAST_ROWS, _MOST_ROWS, _ENOUGH_HELD = 30, 20_000, 8_000
_MOST_CELLS = 40_000
"""Rows times states of the target, in picking its children."""

_MOST_TRIED = 16
"""States of a target that are each tried in its Markov blanket. With more, the engine is quicker."""

_MOST_CANDIDATES, _MOST_STEPS, _FIRST_COMPANIONS, _RETRIED = 24, 20, 4, 24
_LEAST_GAIN = 1.0
"""In the Brier score, summed over the rows. The best of many moves gains about this much by chance."""


class InnerFolds(NamedTuple):
    """The cross-validation by which all the candidates for a target are judged."""

    rows: Ints
    """Those that take part, in random order."""
    weights: Floats
    """Of each of them, as a number of cases."""
    held: Bools
    """(folds, rows). Of a long table only the first folds are tried."""

    @classmethod
    def of(cls, data: Dataset, target: int, seed: int) -> "InnerFolds | None":
        """There are none if too few rows show the target."""
        weights = case_weights(data, target)
        rows = generator(seed).permutation(np.flatnonzero(weights))[:_MOST_ROWS]
        if len(rows) < _LEAST_ROWS:
            return None
        return cls(rows, weights[rows], held_out_masks(len(rows), _FOLDS, _ENOUGH_HELD))

    @property
    def held_weight(self) -> float:
        return float(self.weights @ self.held.any(axis=0))


class Shape(NamedTuple):
    limits: GraphLimits | None = None
    """None where the user's own are best."""
    loss: float | None = None
    """The log-loss of a held-out target, unless the rows were too few or the time too short."""


def shape_for_target(plan: SearchPlan, data: Dataset, whole: Dataset, limits: GraphLimits) -> Shape:
    """The limits under which hill climbing best predicts held-out targets.

    `whole` holds one or more copies of the rows with their missing values drawn.
    """
    target, copies = data.index(plan.target), len(whole) // len(data)
    if not (folds := InnerFolds.of(data, target, plan.seed)):
        return Shape()
    # The hierarchical prior would take the copies of a row for further rows.
    rows, prior = folds.rows, None if plan.prior is None and copies == 1 else (plan.rule.prior or 1.0) * copies
    losses: list[list[float]] = [[] for _ in folds.held]
    for fold, is_held in enumerate(folds.held):
        limits.progress(fold, len(folds.held))
        held, rest = data.take(rows[is_held]), rows[~is_held]
        training = whole.take((rest + len(data) * np.arange(copies)[:, None]).ravel())
        trial = scorer_of(training, plan.rule, copies)
        for shape in _shapes(plan, data.take(rest), trial, limits):
            if limits.out_of_time():
                return Shape()
            graph = graph_of(climb(trial, shape, shape.required), data.names)
            net = fit_dataset(graph, training, FitSettings(prior))
            losses[fold].append(-folds.weights[is_held] @ log_predictions(net, held, target))
    means = np.sum(losses, axis=0) / folds.held_weight
    if not (best := int(means.argmin())):
        return Shape(None, float(means[0]))
    shapes = _shapes(plan, data.take(rows), scorer_of(whole, plan.rule, copies), limits)
    return Shape(next(itertools.islice(shapes, best, None)), float(means[best]))


def log_predictions(net: Network, data: Dataset, target: int, whole: Floats | None = None) -> Floats:
    """For each row, the log-probability or log-density of its target given its other cells.

    `whole` is the rows' log-likelihoods, if they are known.
    """
    logs = _from_markov_blanket(net, data, target)
    if (rest := np.isnan(logs)).any():
        data = data if rest.all() else data.take(rest)
        others = with_column(data, target, MISSING if data.cards[target] else np.nan)
        logs[rest] = (log_likelihoods(net, data) if whole is None else whole[rest]) - log_likelihoods(net, others)
    return logs


def _from_markov_blanket(net: Network, data: Dataset, target: int) -> Floats:
    """As `log_predictions` for rows that show the families of the target and its children, and NaN for the others.

    It spares a mixed network the E-step over all its families, which would be most of what a first `learn` interprets.
    """
    logs, name, n_states = np.full(len(data), np.nan), data.columns[target].name, data.cards[target]
    nodes = [node for node in net.nodes if name in (node.name, *node.parents)]
    if net.is_discrete or not 0 < n_states <= _MOST_TRIED or not all(node.offers("log_density") for node in nodes):
        return logs
    families = [[data.index(each) for each in (node.name, *node.parents)] for node in nodes]
    blanket = set(itertools.chain(*families))
    rows = np.flatnonzero(~np.any([data.is_missing(at) for at in blanket], axis=0))
    cells, joint = {at: data.arrays[at][rows] for at in blanket}, np.zeros((n_states, len(rows)))
    for state in range(n_states):
        cells[target] = np.full(len(rows), state)
        for node, (own, *parents) in zip(nodes, families, strict=True):
            joint[state] += node.log_density(cells[own], [cells[at] for at in parents])
    with np.errstate(invalid="ignore"):  # a row that no state makes possible
        logs[rows] = joint[data.arrays[target][rows], np.arange(len(rows))] - np.logaddexp.reduce(joint)
    return logs


def predictions(net: Network, data: Dataset, target: int) -> Floats:
    """Given the rest of each row, the target's probabilities (states, rows) or its mean (rows,)."""
    node, method = net[data.columns[target].name], net.method_for(None)
    data = with_column(data, target, MISSING if node.states else np.nan).select(map(data.index, net.variables))
    out = np.empty((len(Target(node.name, node.states, not method.is_exact).fields), len(data)))
    chunk = CodedChunk(0, data.codes(), [], data.numbers())
    method.row_solver(net, range(len(net))).answer(chunk, [data.index(node.name)], out, np.empty(len(data)))
    return out[: len(node.states)] if node.states else out[0]


def case_weights(data: Dataset, target: int, unit: float | None = None) -> Floats:
    """How many cases each row stands for, if a weight of 1 is `unit`. Without its target, it stands for none."""
    weights = 1.0 if data.weights is None else data.weights * (unit or row_unit(data))
    return np.where(data.is_missing(target), 0.0, weights)


def with_column(data: Dataset, position: int, value: float) -> Dataset:
    """The rows with one value throughout a column."""
    arrays = list(data.arrays)
    arrays[position] = np.full_like(arrays[position], value)
    return replace(data, arrays=tuple(arrays))


def _shapes(plan: SearchPlan, data: Dataset, scorer: FamilyScorer, limits: GraphLimits) -> Iterator[GraphLimits]:
    """A score weighs the target as one variable among many. After the user's own, these limits favour it."""
    yield limits
    target = data.index(plan.target)
    allowed = limits.allowed.copy()
    allowed[:, target] = limits.required[:, target]
    childless = replace(limits, allowed=allowed)
    if data.cards.all() and not limits.required.any():
        predictors = _Predictors(data.take(slice(_MOST_CELLS // data.cards[target])), target, plan.rule.prior or 1.0)
        for parents in ([], np.flatnonzero(climb(scorer, childless, limits.required)[target]).tolist()):
            picked = predictors.choose(parents, limits)
            allowed = limits.allowed & ~picked.any(axis=1, keepdims=True)  # the families that predict stay as they are
            allowed[target] = allowed[:, target] = False
            yield replace(limits, allowed=allowed | picked, required=picked)
    else:
        yield childless
    yield _parent_of_all(data, target, limits)


def _parent_of_all(data: Dataset, target: int, limits: GraphLimits) -> GraphLimits:
    """Augmented naive Bayes, as far as the user's limits allow."""
    before = graph_of(limits.required, data.names).ancestors(data.names.values[target])
    children = limits.allowed[:, target] & (limits.required.sum(axis=1) < limits.most_parents)
    children[[data.index(name) for name in before]] = False
    required = limits.required.copy()
    required[children, target] = True
    return replace(limits, required=required)


class _Predictors:
    """Chooses the children of a discrete target by how well they predict it, each row being left out in turn.

    Codes may be missing. A family says nothing about a row that lacks one of its values.
    """

    def __init__(self, data: Dataset, target: int, prior: float) -> None:
        self._arrays, self._cards, self._target, self._prior = data.arrays, data.cards, target, prior
        self._weights = np.ones(len(data)) if data.weights is None else data.weights * row_unit(data)
        self._truth = data.arrays[target].astype(np.int64)
        self._is_truth = self._truth == np.arange(data.cards[target])[:, None]
        self._own = self._is_truth * np.minimum(self._weights, 1)  # of a heavier row, one case is left out

    def choose(self, parents: Sequence[int], limits: GraphLimits) -> Arcs:
        """Give the target these parents. Then add, while that helps, a child or an arc into a child."""
        logs = self._given(parents)
        free = [child for child in range(len(self._cards)) if child not in parents and self._fits(child, (), limits)]
        candidates = sorted(free, key=lambda child: self._loss(logs + self._evidence(child, ())))[:_MOST_CANDIDATES]
        chosen: dict[int, tuple[int, ...]] = {}
        terms: dict[int, Floats] = {}
        gains: dict[tuple[int, tuple[int, ...]], float] = {}
        for _ in range(_MOST_STEPS):
            # A move seldom gains more than it did before, so of the known ones only the best are tried again.
            moves, loss = list(_moves(parents, chosen, candidates)), self._loss(logs)
            known = sorted((move for move in moves if move in gains), key=lambda move: -gains[move])
            tried = [*known[:_RETRIED], *(move for move in moves if move not in gains and self._fits(*move, limits))]
            gains |= {move: loss - self._loss(logs - terms.get(move[0], 0) + self._evidence(*move)) for move in tried}
            if not tried or max(map(gains.__getitem__, tried)) < _LEAST_GAIN or limits.out_of_time():
                break
            child, others = max(tried, key=gains.__getitem__)
            logs = logs - terms.get(child, 0)
            chosen[child], terms[child] = others, self._evidence(child, others)
            logs += terms[child]
        arcs = np.zeros_like(limits.allowed)
        arcs[self._target, list(parents)] = True
        for child, others in chosen.items():
            arcs[child, [self._target, *others]] = True
        return arcs

    def _fits(self, child: int, others: tuple[int, ...], limits: GraphLimits) -> bool:
        family = [self._target, *others]
        small = self._cards[[child, *family]].prod(dtype=float) <= 8 * len(self._truth)
        return bool(small and len(family) <= limits.most_parents and limits.allowed[child, family].all())

    def _given(self, parents: Sequence[int]) -> Floats:
        """(states of the target, rows): log P(target | parents) but for a constant. Here missing is a state."""
        cell = np.zeros(len(self._truth), np.int64)
        for parent in parents:
            cell = np.unique(cell * (self._cards[parent] + 1) + self._arrays[parent], return_inverse=True)[1]
        counts = np.array([np.bincount(cell, self._weights * row) for row in self._is_truth])
        return np.asarray(np.log(np.maximum(counts[:, cell] - self._own, 0) + self._prior / counts.size))

    def _evidence(self, child: int, others: tuple[int, ...]) -> Floats:
        """(states of the target, rows): log P(child | target, others)."""
        arrays, cards = self._arrays, self._cards
        given, seen = np.zeros(len(self._truth), np.int64), arrays[child] >= 0
        for other in others:
            given, seen = given * cards[other] + arrays[other], seen & (arrays[other] >= 0)
        classes, size = cards[self._target], cards[[child, *others]].prod()
        cell, own = (given * cards[child] + arrays[child]) * seen, self._own * seen
        counts = np.bincount(self._truth * size + cell, self._weights * seen, classes * size).reshape(classes, size)
        totals, smoothing = counts.reshape(classes, -1, cards[child]).sum(axis=2), self._prior / counts.size
        above = np.maximum(counts.take(cell, axis=1) - own, 0) + smoothing
        below = np.maximum(totals.take(given * seen, axis=1) - own, 0) + smoothing * cards[child]
        return np.asarray(np.log(above / below) * seen)

    def _loss(self, logs: Floats) -> float:
        """The Brier score, which a single rare row cannot sway as it can the log-loss."""
        odds = np.exp(logs - logs.max(axis=0))
        return float(np.square(odds / odds.sum(axis=0) - self._is_truth).sum(axis=0) @ self._weights)


def _moves(
    parents: Sequence[int], chosen: dict[int, tuple[int, ...]], candidates: Sequence[int]
) -> Iterator[tuple[int, tuple[int, ...]]]:
    """A child with the other parents that it would have. These were all chosen before it, so no cycle forms."""
    earlier = list(parents)
    for child, others in chosen.items():
        yield from ((child, (*others, other)) for other in earlier if other not in others)
        earlier.append(child)
    for child in (child for child in candidates if child not in chosen):
        yield from ((child, others) for others in [(), *zip(earlier[:_FIRST_COMPANIONS], strict=True)])
