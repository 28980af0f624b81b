"""Shapley values of the findings: each one's mean contribution to an answer, over all orders of taking them in.

A coalition is a set of findings, and its value is the answer given them alone. Few findings have all their coalitions
answered. For more, each estimator gives replicates (samples, findings), whose rows are unbiased for the shares.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from sumout.arrays import MISSING, Bools, Floats, Ints
from sumout.data.encode import CodedChunk
from sumout.distributions.predictions import Target
from sumout.errors import TooLarge, Unreliable
from sumout.graph.dseparation import reachable
from sumout.labels import Label
from sumout.network.base import BaseNetwork
from sumout.network.evidence import Findings
from sumout.network.network import Network
from sumout.time_limit import Workload, charge

MOST_EXACT = 12
MOST_PERMUTED = 64
"""A permutation of n findings is n coalitions, so beyond this many each coalition must serve all the findings."""

_COALITIONS, _FEWER = 8192, 16  # how many are answered, and how many times fewer if that is too slow
_LEAST_EACH = 8  # for each finding: four orders and their reverses, whose spread gives the error
_ADDING = 8  # how many times fewer where each is also answered with every further finding
_LEAVING_OUT = 12, 128  # the fewest and the most, where each is also answered without every member
_SHARE_OF_LIMIT = 1 / 500  # of the time limit: a few seconds
_CHUNK_CELLS = 1 << 22
_QUERY, _QUERY_EACH = 1e5, 1e3  # the operations that setting up a query is worth, and more for each variable


class Explained(Protocol):
    """What is needed of a `Posterior`."""

    network: BaseNetwork
    method: Any
    findings: Findings

    @property
    def evidence(self) -> Mapping[Label, object]: ...

    def marginal(self, name: Label) -> Any: ...

    def _belief(self, name: Label) -> Floats: ...

    def _beliefs_without(self, target: Label) -> Iterator[Floats]: ...


class ShapleyValues(NamedTuple):
    """By finding, in the order of the evidence."""

    values: Floats
    stderr: Floats


def shapley_shares(post: Explained, target: int, state: int) -> ShapleyValues | None:
    """Of the probability of a state, or of the mean if `state` is 0 and there are none. None if they take too long."""
    game = _Game(post, target, state)
    if not game.n:
        return ShapleyValues(np.zeros(0), np.zeros(0))
    first: Callable[[], ShapleyValues] = game.exact if game.n <= MOST_EXACT else partial(game.sampled, _COALITIONS)
    for attempt in (first, partial(game.sampled, _COALITIONS // _FEWER)):
        with suppress(TooLarge), Workload(1 / _SHARE_OF_LIMIT, "shares").part():
            return attempt()
    return None


def budgeted_shares(post: Explained, target: int, state: int, coalitions: int, method: Any) -> ShapleyValues:
    """The same from about so many coalitions, which `method` answers. Findings that never matter take no part."""
    net, found = post.network, ShapleyValues(*np.zeros((2, len(post.evidence))))
    linked = _linked(net, net.variables[target], list(post.evidence))
    if players := {name: finding for name, finding in post.evidence.items() if name in linked}:
        game = _Game(method.posterior(net, players), target, state, whole=post)
        coalitions = max(coalitions, _LEAST_EACH * min(game.n, MOST_PERMUTED))
        shares = game.exact() if game.n <= MOST_EXACT and 1 << game.n <= coalitions else game.sampled(coalitions)
        if np.isnan(shares.values).any():
            raise Unreliable("Some subsets of the findings have too few effective samples for the Shapley shares")
        playing = [name in players for name in post.evidence]
        found.values[playing], found.stderr[playing] = shares
    return found


def _linked(net: BaseNetwork, target: Label, findings: list[Label]) -> set[Label]:
    """The target's component of the ancestral graph. Whatever lies outside is independent of it in any coalition."""
    if not isinstance(net, Network):
        return set(findings)
    graph, asked = net.graph, [target, *findings, *net.constraints]
    kept = graph.ancestors(*asked).union(asked)
    return {target} | reachable([target], {v: kept.intersection(graph.parents(v) + graph.children(v)) for v in kept})


class _Game:
    """Coalitions come as an array (findings, coalitions) that marks their members.

    Where `post` is a rougher stand-in, the shares still sum to the change that `whole` gives.
    """

    def __init__(self, post: Explained, target: int, state: int, whole: Explained | None = None) -> None:
        self._post, self._net, self._target, self._state, self._whole = post, post.network, target, state, whole
        self._variables = self._net.positions(post.evidence)
        self.n, self._node = len(self._variables), self._net.nodes[target]
        self._is_hard = self.n == len(post.findings.states) + len(post.findings.numbers)
        self._noise = 0.0  # the largest standard error that a numerical method has given a value

    def exact(self) -> ShapleyValues:
        n, coalitions = self.n, np.arange(1 << self.n)
        members = (coalitions >> np.arange(n)[:, None]) & 1 == 1
        values, sizes = self._values(members), members.sum(axis=0)
        values[[0, -1]] = self._ends()
        weights = np.array([1 / (n * math.comb(n - 1, size)) for size in range(n)])
        lacking = [coalitions[~own] for own in members]
        shares = np.array([weights[sizes[at]] @ (values[at + (1 << i)] - values[at]) for i, at in enumerate(lacking)])
        return ShapleyValues(
            np.where(np.abs(shares) > 1e-14 * np.abs(values).max(), shares, 0.0), np.full(n, self._noise)
        )

    def sampled(self, coalitions: int) -> ShapleyValues:
        rng, states, unseen = np.random.default_rng(0), self._post.findings.states, 0.0
        if self.n <= MOST_PERMUTED:
            replicates = self._by_permutations(coalitions // (2 * self.n), rng)
        elif self._node.is_discrete and len(states) == self.n and self._target not in states:
            replicates = self._by_adding(coalitions // _ADDING, rng)
        else:
            replicates = self._by_leaving_out(int(np.clip(2 * coalitions // self.n, *_LEAVING_OUT)), rng)
            unseen = 1.0  # with so few coalitions, a finding may be in none of those in which it would matter
        shares, variances = replicates.mean(axis=0), replicates.var(axis=0, ddof=1) / len(replicates)
        # The shares must sum to the whole change. Least squares gives what they lack to those that are least sure.
        prior, posterior = self._ends()
        doubt = variances if variances.any() else np.ones(self.n)
        shares += (gap := (posterior - prior - shares.sum()) * doubt / doubt.sum())
        return ShapleyValues(shares, np.sqrt(variances + unseen * variances.mean() + gap**2 + self._noise**2))

    def _by_permutations(self, pairs: int, rng: np.random.Generator) -> Floats:
        """Each order goes with its reverse, which cancels much of the noise."""
        ranks = rng.permuted(np.tile(np.arange(self.n), (pairs, 1)), axis=1)
        ranks = np.vstack([ranks, self.n - 1 - ranks])
        members = ranks.T[:, :, None] < np.arange(self.n + 1)
        steps = np.diff(self._values(members.reshape(self.n, -1)).reshape(2 * pairs, -1), axis=1)
        return np.asarray(np.take_along_axis(steps, ranks, axis=1).reshape(2, pairs, -1).mean(axis=0))

    def _by_adding(self, count: int, rng: np.random.Generator) -> Floats:
        """Two passes give a coalition's value with each further finding: P(t | S) P(e | t, S) / P(e | S).

        Small coalitions are drawn more often, since findings matter most there, and so are large ones, which lack few.
        """
        lacking = np.arange(self.n, 0, -1)
        chances = 1 / lacking + 1 / lacking[::-1]
        sizes = _stratified(chances / chances.sum(), count, rng)
        members, states = self._members(sizes, rng), self._post.findings.states
        asked, starts = [*self._variables, self._target], np.cumsum([0, *map(self._width, self._variables)])
        lines = np.append(starts[:-1] + [states[variable] for variable in self._variables], starts[-1] + self._state)
        alone = np.hstack([out[lines] for out in self._answers(members, asked)])
        given = np.hstack([out[lines] for out in self._answers(members, asked, given_target=True)])
        values = alone[-1]
        ratios = np.divide(given[:-1], alone[:-1], out=np.ones(members.shape), where=(alone[:-1] > 0) & (values > 0))
        weights = chances.sum() / (chances * lacking)[sizes]
        return np.asarray((weights * values * (ratios - 1)).T)

    def _by_leaving_out(self, count: int, rng: np.random.Generator) -> Floats:
        """One backward pass gives a coalition's value without each member."""
        sizes, name = 1 + _stratified(np.full(self.n, 1 / self.n), count, rng), self._node.name
        replicates, members = np.zeros((count, self.n)), self._members(sizes, rng)
        found = self._each(members, lambda post: [post._belief(name), *post._beliefs_without(name)])
        for replicate, own, size, values in zip(replicates, members.T, sizes, found, strict=True):
            replicate[own] = (values[0] - values[1:]) * self.n / size
        return replicates

    def _members(self, sizes: Ints, rng: np.random.Generator) -> Bools:
        return np.ascontiguousarray(rng.permuted(np.arange(self.n) < sizes[:, None], axis=1).T)

    def _ends(self) -> Floats:
        """The prior and the posterior, as a query gives them. A numerical method answers rows less finely."""
        if (whole := self._whole or self._post).method.is_exact and self._post.method.is_exact:
            return self._values(np.tile([False, True], (self.n, 1)))
        return np.concatenate([self._read(end, self._alone) for end in (whole.method.posterior(self._net, {}), whole)])

    def _values(self, members: Bools) -> Floats:
        if not self._is_hard:
            return np.concatenate(self._each(members, self._alone))
        fields = np.hstack(list(self._answers(members, [self._target])))
        if not self._post.method.is_exact:  # the standard errors come last
            self._noise = max(self._noise, fields[self._state - (len(self._node.states) or 1)].max())
        return np.asarray(fields[self._state])

    def _each(self, members: Bools, beliefs: Callable[[Explained], list[Floats]]) -> list[Floats]:
        """Coalitions as posteriors: for each, the values of some beliefs."""
        findings, workload, found = list(self._post.evidence.items()), Workload(members.shape[1], "coalitions"), []
        for own in members.T:
            with workload.part():
                charge(_QUERY + _QUERY_EACH * len(self._net))
                post = self._post.method.posterior(self._net, dict(findings[i] for i in np.flatnonzero(own)))
                found.append(self._read(post, beliefs))
        return found

    def _alone(self, post: Explained) -> list[Floats]:
        return [post._belief(self._node.name)]

    def _read(self, post: Explained, beliefs: Callable[[Explained], list[Floats]]) -> Floats:
        values = np.array(beliefs(post))[:, self._state]
        if errors := post.marginal(self._node.name).stderr:
            self._noise = max(self._noise, errors.values()[self._state] if self._node.is_discrete else errors)
        return np.exp(values) if self._node.is_discrete else values

    def _answers(self, members: Bools, asked: Sequence[int], given_target: bool = False) -> Iterator[Floats]:
        """Coalitions as rows of a table: for each chunk, the fields of the variables that are asked about."""
        findings, shown = self._post.findings, dict(zip(self._variables, members, strict=True))
        states = findings.states | ({self._target: self._state} if given_target else {})
        shown.setdefault(self._target, np.ones(members.shape[1], bool))
        solver = self._post.method.row_solver(self._net, sorted([*states, *findings.numbers]))
        width, workload = sum(map(self._width, asked)), Workload(members.shape[1], "coalitions")
        size = max(1, _CHUNK_CELLS // max(width, self.n))
        for start in range(0, members.shape[1], size):
            count = min(size, members.shape[1] - start)
            span, out = slice(start, start + count), np.empty((width, count))
            codes = np.array([np.where(shown[v][span], states[v], MISSING) for v in solver.discrete], np.int32)
            numbers = np.array([np.where(shown[v][span], findings.numbers[v], np.nan) for v in solver.continuous])
            chunk = CodedChunk(0, codes.reshape(-1, count), [], numbers.reshape(-1, count))
            with workload.part(count):
                solver.answer(chunk, asked, out, np.empty(count))
            yield out

    def _width(self, variable: int) -> int:
        return len(Target(variable, self._net.nodes[variable].states, not self._post.method.is_exact).fields)


def _stratified(chances: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Positions with these chances, one from each of `count` equal parts of their distribution."""
    return np.searchsorted(chances.cumsum()[:-1], (np.arange(count) + rng.random(count)) / count)
