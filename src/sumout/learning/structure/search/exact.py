"""The best graph of all, by dynamic programming over sets of variables (Silander and Myllymäki, 2006)."""

import itertools
from collections.abc import Iterator

import numpy as np

from sumout.arrays import Bools, Floats, Ints
from sumout.errors import Message, Remedy, TooLarge
from sumout.learning.structure.search.families import (
    AIC,
    BIC,
    K2,
    NONE,
    Arcs,
    GraphLimits,
    combinations,
    families_of,
    packed,
)
from sumout.learning.structure.search.scorer import FamilyScorer
from sumout.memory import require

MOST_VARIABLES = 25
_BATCH, _COUNTED = 1 << 15, 1 << 11


def search_exactly(scorer: FamilyScorer, limits: GraphLimits) -> Arcs:
    """Sets of variables are bit masks. Out of time, this gives the best graph of the families scored so far."""
    p = len(scorer.cards)
    advice = Message("Use fewer columns", Remedy("use the usual search", "method", unset=True))
    if p > MOST_VARIABLES:
        raise TooLarge(
            Message(f"The exact search takes at most {MOST_VARIABLES} variables, and there are {p:,}", advice)
        )
    require((4.0 * p + 48) * 2**p, f"The exact search of {p} variables", advice)
    best = _best_parents(scorer, limits)
    total, last = np.full(1 << p, -np.inf), np.zeros(1 << p, np.int8)
    total[0], sizes = 0.0, np.bitwise_count(np.arange(1 << p))
    for size in range(p):
        sets = np.flatnonzero(sizes == size)
        for v in range(p):
            before = sets[sets >> v & 1 == 0]
            score = total[before] + best[v, _without(before, v)]
            better = score > total[before | 1 << v]
            total[before[better] | 1 << v], last[before[better] | 1 << v] = score[better], v
    arcs, rest = np.zeros((p, p), bool), (1 << p) - 1
    while rest:
        v = int(last[rest])
        parents = rest = rest ^ 1 << v
        for x in range(p):  # the smallest subset that reaches the same score is the family that has it
            if best[v, _without(parents & ~(1 << x), v)] == best[v, _without(rest, v)]:
                parents &= ~(1 << x)
        arcs[v] = parents >> np.arange(p) & 1
    return arcs


def _best_parents(scorer: FamilyScorer, limits: GraphLimits) -> Floats:
    """For each variable and each set of the others, the best score of its parents within that set."""
    p = len(scorer.cards)
    scores = _SetScores(scorer, limits)
    best = np.full((p, 1 << p - 1), np.nan)  # NaN: neither this set nor any larger one can win
    sets = [np.array([mask]) for mask in limits.required @ (1 << np.arange(p))]
    for v, score in enumerate(scorer.own_scores(families_of(limits.required))):
        best[v, _without(sets[v], v)] = score
    for size, v in itertools.product(range(p), repeat=2):
        limits.progress(size * p + v, p * p)
        if len(sets[v]) and not limits.out_of_time():
            parts = np.array_split(sets[v], -(-len(sets[v]) // _BATCH))
            sets[v] = np.concatenate([_grow(scores, v, part, best[v]) for part in parts])
    for row in best:
        row[np.isnan(row)] = -np.inf
        for bit in range(p - 1):
            halves = row.reshape(-1, 2, 1 << bit)
            np.maximum(halves[:, 0], halves[:, 1], out=halves[:, 1])
    return best


def _grow(scores: "_SetScores", v: int, sets: Ints, best: Floats) -> Ints:
    """Score v with each set and one later variable, where that or a larger set may beat all its subsets."""
    scorer, limits, bits = scores.scorer, scores.limits, scores.bits
    optional, families = ~(limits.required[v] @ bits), _families(np.full(len(sets), v), sets, bits)
    rows, added = np.nonzero(scorer.extras(limits, families) & (bits > (sets & optional)[:, None]))
    sets, record = sets[rows] | bits[added], np.full(len(rows), -np.inf)
    if scorer.cards[v] and scorer.rule.kind in (BIC, AIC):
        each = scorer.rule.penalty(scorer.rows)
        for _, having, smaller in _subsets(sets, optional, bits):
            record[having] = np.maximum(record[having], best[_without(smaller, v)])
        costs = each * combinations(scorer.cards, families[:, 1:])[rows] * scorer.cards[added]
        hopeful = costs * (scorer.cards[v] - 1) < -record  # a log-likelihood is at most 0
        hopeful[hopeful] = _may_repay(scores, v, sets[hopeful], optional, costs[hopeful])
        sets, record = sets[hopeful], record[hopeful]
    best[_without(sets, v)] = np.fmax(record, scores.of(np.full(len(sets), v), sets))
    return sets


def _may_repay(scores: "_SetScores", v: int, sets: Ints, optional: int, costs: Floats) -> Bools:
    """A parent gains at most its own entropy given the others, and more parents only lower that and raise its cost.

    `costs` is the penalty for one parameter in each row of v's table (de Campos, Scanagatta and others, 2018).
    """
    cards, whole, repays = scores.scorer.cards, scores.joint(sets), np.ones(len(sets), bool)
    for x, having, smaller in _subsets(sets, optional, scores.bits):
        cost = costs[having] * (1 - 1 / max(cards[x], 1))
        repays[having] &= scores.joint(smaller) - whole[having] - cost > cost * (cards[v] - 1)
    return repays


class _SetScores:
    """Scores of families whose parents are masks. What there was no time to score is NaN."""

    def __init__(self, scorer: FamilyScorer, limits: GraphLimits) -> None:
        self.scorer, self.limits, self.bits = scorer, limits, 1 << np.arange(len(scorer.cards))
        self._joint = np.full(1 << len(self.bits), np.nan)
        self._joint[0] = 0.0

    def of(self, children: Ints, sets: Ints) -> Floats:
        """Where equivalent graphs score alike, the counts of one set serve each of its members as the child."""
        if self.scorer.rule.kind == K2 or not self.scorer.cards[children].all():
            return self._counted(children, sets)
        return self.joint(sets | self.bits[children]) - self.joint(sets)

    def joint(self, sets: Ints) -> Floats:
        """The score of a complete graph on each set of discrete variables."""
        if len(new := np.unique(sets[np.isnan(self._joint[sets])])) and not self.limits.out_of_time():
            rest = new & new - 1
            self._joint[new] = self.joint(rest) + self._counted(np.bitwise_count(new ^ new - 1) - 1, rest)
        return self._joint[sets]

    def _counted(self, children: Ints, sets: Ints) -> Floats:
        """Families that differ only in their last parent are scored together."""
        p, last = len(self.bits), np.searchsorted(self.bits, sets, side="right") - 1
        stems, rows = np.unique((sets & ~self.bits[last]) * p + children, return_inverse=True)
        extras = np.full((len(stems), p + 1), NONE)
        extras[rows, last] = last
        scores = np.full(extras.shape, np.nan)
        # Regressions with the same discrete parents share a pass over the rows, if they are asked for together.
        order = np.argsort(stems // p & (self.scorer.cards > 0) @ self.bits, kind="stable")
        for part in np.split(order, range(_COUNTED, len(order), _COUNTED)):
            if len(part) and not self.limits.out_of_time():
                families = _families(stems[part] % p, stems[part] // p, self.bits)
                scores[part] = self.scorer.scores(families, extras[part, :p])
        return scores[rows, last + 1]


def _families(children: Ints, sets: Ints, bits: Ints) -> Ints:
    return np.column_stack([children, packed(sets[:, None] & bits != 0)])


def _subsets(sets: Ints, optional: int, bits: Ints) -> Iterator[tuple[int, Ints, Ints]]:
    """For each optional variable: the positions of the sets that have it, and those sets without it."""
    for x in np.flatnonzero(bits & optional).tolist():
        having = np.flatnonzero(sets & bits[x])
        yield x, having, sets[having] ^ bits[x]


def _without(sets: Ints | int, v: int) -> Ints:
    """Masks with the bit of v taken out, and the higher ones moved down."""
    return np.asarray(sets >> v + 1 << v | sets & (1 << v) - 1)
