"""Pooling codes, such as postcodes, into a few groups by what they predict (target encoding, then k-means)."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sumout.arrays import MISSING, Bools, Floats, Ints
from sumout.cluster.pieces import Meter, Pieces
from sumout.data.dataset import Dataset, code_type
from sumout.data.discretize import equal_count_cuts
from sumout.data.schema import Column, bin_codes
from sumout.errors import Message, TooLarge
from sumout.labels import Label
from sumout.remedies import ignoring

MOST_CODES = 30_000
_MOST_PAIRS, _MOST_ROWS, _MOST_OUTCOME_STATES = 200, 50_000, 50  # in seeking what a column predicts
_STRENGTHS = 2.0 ** np.arange(-4, 10, 0.5)
"""How many rows the overall mean may be worth in the mean of each code."""
_LEAST_SHARE, _LEAST_ROWS_WORTH = 0.01, 15.0
"""What codes must explain of an outcome's variance: a share of it, and that of so many rows, which chance does not."""
_OVER_BINS = 2.0  # how many times as much whole numbers must explain as codes than they do in their order
_LEAST_GROUPS, _MOST_GROUPS, _ITERATIONS = 3, 16, 30


class CodeTally(NamedTuple):
    """An outcome's sums for each code, which merge. The outcome is a number, or an indicator of each of its states."""

    codes: Floats
    """Rising: whole numbers, or the positions of states."""
    weights: Floats
    squares: Floats
    sums: Floats
    """(codes, dimensions of the outcome)"""

    @classmethod
    def of(cls, data: Dataset, name: Label, outcome: Label) -> "CodeTally":
        values, target = _codes(data, name), data.index(outcome)
        shown = ~np.isnan(values)
        codes, which = np.unique(values[shown], return_inverse=True)
        weights = ((1.0 if data.weights is None else data.weights) * ~data.is_missing(target))[shown]
        outcomes = _outcomes(data, target)[shown]
        lines = [weights, weights * (outcomes**2).sum(axis=1), *(weights * outcomes.T)]
        return cls._summed(codes, which, lines)

    @classmethod
    def _summed(cls, codes: Floats, which: Ints, lines: Iterable[Any]) -> "CodeTally":
        weights, squares, *sums = (np.bincount(which, line, len(codes)).astype(np.float64) for line in lines)
        return cls(codes, weights, squares, np.array(sums).T)

    def merge(self, other: "CodeTally") -> "CodeTally":
        both = CodeTally(*map(np.concatenate, zip(self, other, strict=True)))
        return both.regrouped(both.codes)

    def regrouped(self, groups: Floats) -> "CodeTally":
        """With the codes that have the same entry in `groups` as one."""
        return self._summed(*np.unique(groups, return_inverse=True), [self.weights, self.squares, *self.sums.T])

    @property
    def mean(self) -> Floats:
        return np.asarray(self.sums.sum(axis=0) / (self.weights.sum() or 1))

    def shrinkage(self) -> tuple[float, float]:
        """The strength with which a code's shrunk mean best predicts a row that is left out, and the R² of that."""
        mean, weights = self.mean, self.weights
        sums = self.sums - weights[:, None] * mean
        squares = self.squares - 2 * self.sums @ mean + weights * (mean @ mean)
        if not squares.sum() > 1e-12 * self.squares.sum():
            return _STRENGTHS[-1], 0.0
        # A row's error is y - (S - own y) / (n - own + strength), whose square sums in closed form over a code.
        own, lengths = np.minimum(weights, 1), (sums**2).sum(axis=1)
        shares = 1 / (weights - own + _STRENGTHS[:, None])
        kept = 1 + own * shares
        errors = (kept**2 * squares - (2 * kept - weights * shares) * shares * lengths).sum(axis=1)
        return float(_STRENGTHS[errors.argmin()]), float(1 - errors.min() / squares.sum())

    def explained_in_order(self) -> float:
        """The R² of the codes as amounts, in bins."""
        # An amount that each state of the outcome fixes, as a grade does a salary, needs a bin for each.
        counts = {2 * self.sums.shape[1], *(min(bins, len(self.codes) // 4 + 1) for bins in (5, 20))}
        cuts = (equal_count_cuts(self.codes, bins, self.weights) for bins in counts)
        return max(self.regrouped(bin_codes(each, self.codes).astype(np.float64)).shrinkage()[1] for each in cuts)


def predicted_outcomes(
    data: Dataset, candidates: Mapping[Label, Sequence[Label]], forced: Iterable[Label] = ()
) -> dict[Label, Label]:
    """For each column that is worth pooling, or is `forced`, the one among its candidates that it predicts best.

    Whole numbers are worth it only if their order tells much less than they do. No outcome is itself pooled.
    """
    forced, found, data = set(forced), {}, data.thinned(_MOST_ROWS)
    for name, outcomes in candidates.items():
        usable = [each for each in outcomes if each != name and data.cards[data.index(each)] <= _MOST_OUTCOME_STATES]
        usable = usable[:: -(-len(usable) // max(2, _MOST_PAIRS // len(candidates))) or 1]
        tallies = {outcome: CodeTally.of(data, name, outcome) for outcome in usable}
        shares = {outcome: tally.shrinkage()[1] for outcome, tally in tallies.items()}
        least = {o: max(_LEAST_SHARE, _LEAST_ROWS_WORTH / (t.weights.sum() or 1)) for o, t in tallies.items()}
        ranked = [o for o in sorted(usable, key=lambda o: -shares[o]) if name in forced or shares[o] > least[o]]
        if ranked and name not in forced and not data.cards[data.index(name)]:
            ordered = _OVER_BINS * max(0.0, *(tally.explained_in_order() for tally in tallies.values()))
            ranked = [outcome for outcome in ranked if shares[outcome] > least[outcome] + ordered]
        if ranked:
            found[name] = ranked
    chosen = {name: [outcome for outcome in ranked if outcome not in found] for name, ranked in found.items()}
    return {name: ranked[0] for name, ranked in chosen.items() if ranked}


@dataclass(frozen=True, eq=False)
class Pooling:
    """The groups of one column's codes.

    A row that was tallied goes to the group that its code would have without it. Otherwise a rare code would seem to
    foretell its own outcome, and the CPT that is counted from the groups would be far too sure of itself.
    """

    column: Column
    outcome: Label
    tally: CodeTally
    strength: float
    centres: Floats
    is_share: bool

    @classmethod
    def learn(
        cls, pieces: Pieces[Iterable[Dataset]], outcomes: Mapping[Label, Label], progress: Meter | None = None
    ) -> list["Pooling"]:
        """For each of these columns, by its outcome, in one pass."""

        def merge(first: list[_Tallied], second: list[_Tallied]) -> list[_Tallied]:
            if not (first and second):
                return first or second
            return [a._replace(tally=a.tally.merge(b.tally)) for a, b in zip(first, second, strict=True)]

        def of(chunks: Iterable[Dataset]) -> list[_Tallied]:
            found: list[_Tallied] = []
            for chunk in chunks:
                found = merge(found, [_Tallied.of(chunk, *pair) for pair in outcomes.items()])
            return found

        return [cls._of(*each) for each in pieces.merged(of, merge, progress)] if outcomes else []

    @classmethod
    def _of(cls, source: Column, outcome: Column, tally: CodeTally) -> "Pooling":
        if len(tally.codes) > MOST_CODES:
            raise TooLarge(Message(f"Column {source.name!r} has over {MOST_CODES:,} codes", ignoring(source.name)))
        strength, is_share = tally.shrinkage()[0], outcome.kind == "discrete"
        points = _points(tally.sums, tally.weights, tally.mean, strength, is_share)
        wanted = int(np.clip(tally.weights.sum() ** (1 / 3) / 2, _LEAST_GROUPS, _MOST_GROUPS))
        centres = _centres(points, tally.weights, max(wanted, tally.sums.shape[1]))
        groups, pools = _nearest(points, centres), []
        for group in range(len(centres)):
            members = np.flatnonzero(groups == group)
            codes = tally.codes[members[np.argsort(-tally.weights[members], kind="stable")]].tolist()
            pools.append([source.states[int(code)] if source.states else _label(code) for code in codes])
        return cls(Column.pooled(source.name, pools), outcome.name, tally, strength, centres, is_share)

    def groups(self, data: Dataset, tallied: Bools | bool) -> Ints:
        """The state of each row, which is missing for a code that was not tallied."""
        values, target, tally = _codes(data, self.column.name), data.index(self.outcome), self.tally
        at = np.minimum(np.searchsorted(tally.codes, values), len(tally.codes) - 1)
        own = (1.0 if data.weights is None else np.minimum(data.weights, 1)) * (tallied & ~data.is_missing(target))
        sums, weights = tally.sums[at] - own[:, None] * _outcomes(data, target), tally.weights[at] - own
        points = _points(sums, weights, tally.mean, self.strength, self.is_share)
        return np.where(tally.codes[at] == values, _nearest(points, self.centres), MISSING)


class _Tallied(NamedTuple):
    source: Column
    outcome: Column
    tally: CodeTally

    @classmethod
    def of(cls, data: Dataset, name: Label, outcome: Label) -> "_Tallied":
        return cls(data.columns[data.index(name)], data.columns[data.index(outcome)], CodeTally.of(data, name, outcome))


def pooled(data: Dataset, poolings: Sequence[Pooling], tallied: Bools | bool = True) -> Dataset:
    """The rows, of which those that are marked were `tallied`, with the codes of some columns in groups."""
    columns, arrays = list(data.columns), list(data.arrays)
    for each in poolings:
        i = data.index(each.column.name)
        columns[i], arrays[i] = each.column, each.groups(data, tallied).astype(code_type(each.column))
    return replace(data, columns=tuple(columns), arrays=tuple(arrays)) if poolings else data


def with_pools(data: Dataset, outcomes: Mapping[Label, Label], training: Ints | None = None) -> Dataset:
    """All the rows with these columns pooled by their outcomes, as the training rows or else all show them."""
    if not outcomes:
        return data
    rows = data if training is None else data.take(training)
    poolings = Pooling.learn(rows.pieces().map(lambda piece: [piece]), outcomes)
    tallied = True if training is None else np.isin(np.arange(len(data)), training)
    return data.mapped(lambda piece, _: pooled(piece, poolings, tallied))


def _codes(data: Dataset, name: Label) -> Floats:
    position = data.index(name)
    return np.where(data.is_missing(position), np.nan, data.arrays[position].astype(np.float64))


def _label(number: float) -> Label:
    return int(number) if number.is_integer() else str(number)


def _outcomes(data: Dataset, position: int) -> Floats:
    """(rows, dimensions). Bins are in order, so their positions count as numbers."""
    values = data.arrays[position][:, None]
    if data.columns[position].kind == "discrete":
        return np.asarray(values == np.arange(data.cards[position]), np.float64)
    return np.nan_to_num(values.astype(np.float64))


def _points(sums: Floats, weights: Floats, mean: Floats, strength: float, is_share: bool) -> Floats:
    """Shrunk means. Probabilities get their roots, whose distances (Hellinger's) keep the extremes apart."""
    means = (sums + strength * mean) / (weights[:, None] + strength)
    return np.asarray(np.sqrt(np.maximum(means, 0)) if is_share else means - mean)


def _nearest(points: Floats, centres: Floats) -> Ints:
    return np.asarray(((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1))


def _centres(points: Floats, weights: Floats, most: int) -> Floats:
    """Weighted k-means, in which each new centre starts at the point that is worst served. None is left unused."""
    weights = weights + 1e-9
    centres = np.average(points, axis=0, weights=weights)[None]
    for _ in range(most - 1):
        gaps = weights * ((points - centres[_nearest(points, centres)]) ** 2).sum(axis=1)
        centres = np.vstack([centres, points[gaps.round(12).argmax()]])
    for _ in range(_ITERATIONS):
        which = np.unique(_nearest(points, centres), return_inverse=True)[1]
        centres = np.array([np.bincount(which, weights * line) / np.bincount(which, weights) for line in points.T]).T
    centres = centres[np.unique(_nearest(points, centres))]
    return np.asarray(centres[np.argsort(centres[:, -1], kind="stable")])
