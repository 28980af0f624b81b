"""Tree-augmented naive Bayes (Friedman, Geiger and Goldszmidt, 1997): each feature may also depend on one other."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sumout.arrays import Floats, logarithm
from sumout.classify.examples import Targets
from sumout.classify.fitted import log_shares, summed_information, widened
from sumout.classify.naive_bayes.features import CategoricalFeature
from sumout.data.schema import Column
from sumout.errors import Message, Remedy
from sumout.memory import require
from sumout.statistics.counts import count_tables
from sumout.threads import spread, thread_count

MOST_LINKED_STATES = 200
"""A feature with more states than this depends on the class alone."""


@dataclass(frozen=True, eq=False)
class Pairs:
    """The counts of every two columns together. Those of two sets of rows add."""

    columns: tuple[Column, ...]
    counts: Mapping[tuple[int, int], Floats]
    """For positions i < j, (states of i, states of j, classes)."""

    @classmethod
    def empty(cls, columns: Sequence[Column], classes: int) -> "Pairs":
        sizes = [len(column.states or ()) for column in columns]
        needed = 24 * classes * (sum(sizes) ** 2 - sum(size**2 for size in sizes)) // 2 + 300 * len(sizes) ** 2
        require(
            needed,
            f"Counting every pair of {len(sizes):,} features",
            Message("Use fewer", Remedy("count no pairs", "augmented", False)),
        )
        pairs = itertools.combinations(range(len(sizes)), 2)
        return cls(tuple(columns), {(i, j): np.zeros((sizes[i], sizes[j], classes)) for i, j in pairs})

    @classmethod
    def of(cls, columns: Sequence[Column], codes: NDArray[Any], answers: Targets, classes: int) -> "Pairs":
        """From a chunk's codes (columns, rows)."""
        cards = np.array([*(len(column.states or ()) for column in columns), classes])
        both = np.vstack([codes, answers.truth]).astype(np.int8 if cards.max() < 1 << 7 else np.int32)
        pairs = list(itertools.combinations(range(len(columns)), 2))
        parts = [pairs[first :: thread_count()] for first in range(min(len(pairs), thread_count()))]
        tables = spread(
            lambda part: count_tables(both, cards, [(*p, len(columns)) for p in part], answers.weights), parts
        )
        return cls(tuple(columns), dict(zip(itertools.chain(*parts), itertools.chain(*tables), strict=True)))

    def __add__(self, other: "Pairs") -> "Pairs":
        return Pairs(self.columns, {pair: counts + other.counts[pair] for pair, counts in self.counts.items()})

    def widened(self, places: Sequence[int], classes: int) -> "Pairs":
        return Pairs(self.columns, {pair: widened(counts, places, classes) for pair, counts in self.counts.items()})

    def scaled(self, factor: float) -> "Pairs":
        return Pairs(self.columns, {pair: factor * counts for pair, counts in self.counts.items()})

    def moved(self, features: Sequence[CategoricalFeature], classes: int) -> "Pairs":
        """The same counts for features that have since gained states, or turned from a few numbers into bins."""
        new = Pairs.empty([feature.column for feature in features], classes)
        at = {feature.name: i for i, feature in enumerate(features)}
        moves = {i: (at[c.name], _move(c, features[at[c.name]])) for i, c in enumerate(self.columns) if c.name in at}
        for (i, first), (j, second) in itertools.combinations(moves.items(), 2):
            counts = np.tensordot(first[1], np.matmul(second[1], self.counts[i, j]), 1)
            new.counts[first[0], second[0]][...] = counts  # features stay in the order of their names
        return new

    def among(self, features: Sequence[CategoricalFeature]) -> dict[tuple[int, int], Floats]:
        """The counts of the pairs of these features, by their positions. Both lists are in the order of the names."""
        at = {feature.name: i for i, feature in enumerate(features)}
        places = {i: at[column.name] for i, column in enumerate(self.columns) if column.name in at}
        return {(places[i], places[j]): self.counts[i, j] for i, j in itertools.combinations(places, 2)}


class Forest:
    """Which feature depends on which, and the CPT of each. Features are known by their positions."""

    def __init__(self, features: Sequence[CategoricalFeature], pairs: Pairs | None, smoothing: float) -> None:
        joint = pairs.among(features) if pairs else {}
        self.parents = _parents(features, joint) if joint else {}
        """In an order that puts each feature directly before its descendants."""
        self.logs = [log_shares(feature.counts, smoothing) for feature in features]
        """(states, classes), or (the parent's states, states, classes)."""
        for child, parent in self.parents.items():
            counts = joint[parent, child] if parent < child else joint[child, parent].transpose(1, 0, 2)
            # The pseudo-counts follow the feature's distribution in the class, which is what a rare parent state gets.
            usual = np.exp(self.logs[child])
            prior = np.where(counts.any(axis=1, keepdims=True), smoothing * len(usual), 1.0)
            self.logs[child] = logarithm((counts + prior * usual) / (counts.sum(axis=1, keepdims=True) + prior))

    def shares(self, codes: NDArray[Any]) -> Iterator[tuple[int, Floats]]:
        """Each feature's log-probability (rows, classes) given the class and the features before it; 0 if missing.

        So they sum to the row's log-likelihood with the missing values summed out. Only the rows in which a parent is
        missing need more than a look-up: for those, belief propagation runs down the tree and back up.
        """
        linked = set(self.parents.values())
        for root in (i for i in range(len(self.logs)) if i not in self.parents):
            yield root, np.where(codes[root, :, None] < 0, 0.0, self.logs[root][codes[root]])
        path: list[_Unobserved] = []
        for child, parent in self.parents.items():
            while path and path[-1].feature != parent:
                self._leave(path)
            if not path:
                rows = np.flatnonzero(codes[parent] < 0)
                path.append(_Unobserved(parent, rows, np.tile(np.exp(self.logs[parent]), (len(rows), 1, 1))))
            above, logs, own = path[-1], self.logs[child], codes[child]
            share = logs[codes[parent], own]
            expected = np.einsum("rpc,psc->rsc", above.belief(), np.exp(logs))
            shown = own[above.rows] >= 0
            share[above.rows] = logarithm(expected[np.arange(len(shown)), own[above.rows]])
            above.below[shown] += logs[:, own[above.rows[shown]]].transpose(1, 0, 2)
            share[own < 0] = 0.0
            yield child, share
            if child in linked:
                rows = np.flatnonzero(own < 0)
                prior = np.exp(logs[codes[parent][rows]])
                prior[codes[parent][rows] < 0] = expected[~shown]
                path.append(_Unobserved(child, rows, prior))

    def _leave(self, path: list["_Unobserved"]) -> None:
        """Tell a missing parent what the descendants of its missing child showed."""
        done = path.pop()
        if path:
            _, here, there = np.intersect1d(done.rows, path[-1].rows, True, True)
            message = np.einsum("psc,rsc->rpc", np.exp(self.logs[done.feature]), _scaled(done.below[here]))
            path[-1].below[there] += logarithm(message)


class _Unobserved:
    """A feature in the rows where it is missing. The arrays are (those rows, states, classes)."""

    def __init__(self, feature: int, rows: NDArray[np.intp], prior: Floats) -> None:
        self.feature, self.rows, self._prior = feature, rows, logarithm(prior)
        self.below = np.zeros(prior.shape)
        """The log-likelihood of the descendants met so far."""

    def belief(self) -> Floats:
        scaled = _scaled(self._prior + self.below)
        return np.asarray(scaled / np.maximum(scaled.sum(axis=1, keepdims=True), 1.0))


def _scaled(logs: Floats) -> Floats:
    """Powers whose largest along the states is 1, or which are all 0."""
    return np.asarray(np.exp(logs - np.maximum(logs.max(axis=1, keepdims=True), -1e300)))


def _move(old: Column, new: CategoricalFeature) -> Floats:
    """(new states, old states): 1 where the one takes the other's rows."""
    move = np.zeros((len(new.counts), len(old.states or ())))
    for i, state in enumerate(old.states or ()):
        if new.column.cuts is not None and old.cuts is None:
            move[np.searchsorted(new.column.cuts, float(state), side="right"), i] = 1
        else:
            move[new.column.labels.fits(state)[:1], i] = 1
    return move


def _parents(features: Sequence[CategoricalFeature], joint: Mapping[tuple[int, int], Floats]) -> dict[int, int]:
    """The forest that gains most likelihood, less one for each parameter (AIC), rooted at its best features."""
    from scipy.sparse.csgraph import depth_first_order, minimum_spanning_tree

    gains = np.zeros((len(features), len(features)))
    for pair, counts in joint.items():
        free = [np.maximum(counts.any(axis=axis).sum(axis=0) - 1, 0) for axis in (0, 1)]
        gains[pair] = max(0.0, round(float(summed_information(counts).sum() - free[0] @ free[1]), 6))
    forest, parents, reached = minimum_spanning_tree(-gains), dict[int, int](), set[int]()
    for root in sorted(range(len(features)), key=lambda i: -round(features[i].information, 10)):
        if root not in reached:
            order, above = depth_first_order(forest, root, directed=False)
            reached.update(order.tolist())
            parents |= {child: int(above[child]) for child in order[1:].tolist()}
    return parents
