"""One step of a Rao-Blackwellised particle filter.

A particle holds a state for each discrete variable, and a Gaussian over the numbers. It branches over the states of a
hidden discrete variable, and keeps a linear Gaussian one in closed form. A number is drawn only when a node that is not
linear gives it or needs it. So nothing is random until that happens, or the particles grow too many.
"""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from sumout.arrays import Floats, Ints
from sumout.engine.dynamic.kalman import ROUNDING
from sumout.errors import EvidenceError
from sumout.network.nodes.node import Node, Values
from sumout.sequence.dynamic import densities
from sumout.sequence.dynamic.recursion import Cloud, CloudPosterior
from sumout.sequence.dynamic.template import Member, NodeFamily

_MOST_BRANCHES = 16  # for each particle, within a step


class Budget(NamedTuple):
    size: int
    """The particles that go from one step to the next."""
    random: Callable[[], np.random.Generator]
    maximise: bool
    """The best particles are kept, and not a fair sample: a beam search."""


class Population:
    """The particles within a step. Every array has an entry for each along its last axis."""

    def __init__(self, variables: Sequence[Node], members: Sequence[Member], cloud: Cloud, budget: Budget) -> None:
        self._variables, self._budget, self._incoming = variables, budget, len(cloud.logs)
        self.is_exact, self.is_drawn = True, cloud.is_drawn and len(cloud.logs) > 1
        self.logs, self.origins = cloud.logs, np.arange(len(cloud.logs))
        is_open, normals = np.asarray(cloud.loadings.any(axis=(1, 2))), cloud.loadings.shape[1]
        self.values: dict[Member, Values] = {
            member: densities.typed(variables[member.variable], line)
            for member, line, skipped in zip(members, cloud.values, is_open, strict=True)
            if not skipped
        }
        self.predictions: dict[int, Floats] = {}
        """The beliefs about each missing leaf."""
        # The Gaussian numbers. The incoming normals come first, for the way back.
        self.open: list[Member | None] = [None] * normals + [m for m in members if m not in self.values]
        self.means = np.vstack([np.zeros((normals, len(self))), cloud.values[is_open]])
        self.loadings = np.vstack([np.eye(normals)[..., None].repeat(len(self), axis=2), cloud.loadings[is_open]])
        if len(self) > budget.size or (self.is_drawn and self.effective_size < budget.size / 2):
            self._resample()
        self.is_drawn = False

    def __len__(self) -> int:
        return len(self.logs)

    @property
    def effective_size(self) -> float:
        weights = np.exp(self.logs - self.logs.max())
        return float(weights.sum() ** 2 / (weights @ weights))

    def add(self, family: NodeFamily, value: float, is_leaf: bool) -> None:
        """Extend the particles by a variable, and weigh them by its value unless that is NaN."""
        node, is_missing = family.node, math.isnan(value)
        if densities.is_linear(node):
            return self._add_linear(family, value)
        for parent in family.parents:
            self._settle(parent)
        is_listed = node.is_discrete and node.offers("log_density")
        if is_missing and not is_listed:
            random = self._start_drawing(node)
        parents = [self.values[parent] for parent in family.parents]
        if not is_missing:
            self.values[family.own] = own = densities.typed(node, np.full(len(self), value))
            self._weigh(densities.log_density(node, [*parents, own]))
        elif not is_listed:
            self.values[family.own] = node.sample(len(self), parents, random)
        elif is_leaf:
            self.predictions[family.variable] = densities.predicted(node, parents, (len(self),)) * np.ones(len(self))
        else:
            logs = self.logs + densities.log_density(node, [*parents, np.arange(len(node.states))[:, None]])
            states, particles = np.nonzero(logs > -math.inf)
            self._take(particles, logs[states, particles])
            self.values[family.own] = states
            if len(self) > _MOST_BRANCHES * self._budget.size:
                self._resample()

    def close(self, outgoing: Sequence[Member]) -> tuple[Cloud, float]:
        """The belief that goes out, in which equal particles are one; and the log-probability of the step."""
        total = self.logs.max() if self._budget.maximise else _log_total(self.logs)
        self.logs = self.logs - total
        values = np.array([self._mean(member) for member in outgoing], np.float64).reshape(len(outgoing), len(self))
        rows = {at: self.open.index(member) for at, member in enumerate(outgoing) if member not in self.values}
        self._basis = _orthonormal(self.loadings[list(rows.values())])
        loadings = np.zeros((len(outgoing), len(rows), len(self)))
        loadings[list(rows)] = np.einsum("rcn,qcn->rqn", self.loadings[list(rows.values())], self._basis)
        self._into, self._shares = np.arange(len(self)), np.ones(len(self))
        cards = [len(self._variables[member.variable].states) for member in outgoing]
        numbers = values[[not card for card in cards]]
        if rows or (numbers != numbers[:, :1]).any():
            return Cloud(self.logs, values, loadings, self.is_drawn), total
        best, logs = self._merge(values[[bool(card) for card in cards]], [card for card in cards if card])
        return Cloud(logs, values[:, best], loadings[..., best]), total

    def posterior(self, later: CloudPosterior | None, weight: float) -> "ParticleBeliefs":
        """Given what later steps say of the cloud that went out, or as the last step of a sequence of this weight."""
        if later is None:
            is_best = np.arange(len(self)) == self.logs.argmax()
            weights = weight * (is_best if self._budget.maximise else np.exp(self.logs))
        else:
            weights = later.weights[self._into] * self._shares
        alive = np.flatnonzero(weights)
        kept = self._taken(alive)
        means, covariances = kept.means, np.einsum("acn,bcn->abn", kept.loadings, kept.loadings)
        if later is not None and later.means is not None and later.covariances is not None and len(self._basis):
            gains = np.einsum("rcn,qcn->rqn", kept.loadings, self._basis[..., alive])
            change = later.covariances[..., alive] - np.eye(len(self._basis))[..., None]
            means = means + np.einsum("rqn,qn->rn", gains, later.means[:, alive])
            covariances += np.einsum("aqn,bqn->abn", np.einsum("apn,pqn->aqn", gains, change), gains)
        return ParticleBeliefs(kept, weights[alive], means, covariances, self._incoming)

    def _mean(self, member: Member) -> Values:
        return self.values[member] if member in self.values else np.asarray(self.means[self.open.index(member)])

    def _add_linear(self, family: NodeFamily, value: float) -> None:
        node, parents = family.node, [self._mean(parent) for parent in family.parents]
        means, sds = (each + np.zeros(len(self)) for each in densities.normals(node, parents))
        if not math.isnan(value) and all(parent in self.values for parent in family.parents):
            self.values[family.own] = np.full(len(self), value)
            return self._weigh(densities.normal_log_density(node, value, means, sds))
        numbers = [parent for parent, line in zip(family.parents, parents, strict=True) if line.dtype.kind == "f"]
        pairs = zip(numbers, densities.regression(node, parents)[2:], strict=True)
        terms = [weight * self.loadings[self.open.index(p)] for p, weight in pairs if p not in self.values]
        row = sum(terms, np.zeros(self.loadings.shape[1:]))
        row = np.vstack([np.where(abs(row) > ROUNDING * sum(map(abs, terms)), row, 0), sds])
        self.loadings = np.hstack([self.loadings, np.zeros((len(self.open), 1, len(self)))])
        if not math.isnan(value):
            self.values[family.own], sds = np.full(len(self), value), np.sqrt(np.einsum("cn,cn->n", row, row))
            self._fix(row, sds, (value - means) / np.where(sds > 0, sds, 1))
            self._weigh(densities.normal_log_density(node, value, means, sds))
        elif row.any():
            self.open = [*self.open, family.own]
            self.means, self.loadings = np.vstack([self.means, means]), np.vstack([self.loadings, row[None]])
        else:
            self.values[family.own] = means

    def _fix(self, row: Floats, sds: Floats, scores: Floats) -> None:
        """Condition on a number that has these loadings, and lies so many sds from its mean."""
        direction = row / np.where(sds > 0, sds, 1)
        gains = np.einsum("rcn,cn->rn", self.loadings, direction)
        self.means, self.loadings = self.means + gains * scores, self.loadings - gains[:, None] * direction

    def _settle(self, member: Member) -> None:
        """Draw a Gaussian number."""
        if member in self.values:
            return
        random, at = self._start_drawing(self._variables[member.variable]), self.open.index(member)
        row = self.loadings[at]
        self._fix(row, np.sqrt(np.einsum("cn,cn->n", row, row)), random.standard_normal(len(self)))
        self.values[member], self.open = self.means[at], self.open[:at] + self.open[at + 1 :]
        self.means, self.loadings = np.delete(self.means, at, axis=0), np.delete(self.loadings, at, axis=0)

    def _start_drawing(self, variable: Node) -> np.random.Generator:
        """Make copies of the particles if they are few."""
        if self._budget.maximise:
            raise EvidenceError(
                f"{variable.name!r} is hidden and meets a node that is not linear Gaussian, so there is no most "
                "probable path in closed form. Smoothing gives the beliefs at each step"
            )
        if (copies := self._budget.size // len(self)) > 1:
            self._take(np.arange(len(self)).repeat(copies), self.logs.repeat(copies) - math.log(copies))
        self.is_exact, self.is_drawn = False, True
        return self._budget.random()

    def _weigh(self, logs: Floats) -> None:
        self.logs = self.logs + logs
        if not (possible := self.logs > -math.inf).all():
            self._take(np.flatnonzero(possible), self.logs[possible])

    def _resample(self) -> None:
        """Systematic resampling. Without draws, copies would never part; so heavy particles are kept as they are."""
        count, total, self.is_exact = self._budget.size, _log_total(self.logs), False
        weights, heavy = np.exp(self.logs - total), np.empty(0, np.int64)
        if self._budget.maximise or not self.is_drawn:  # as Fearnhead and Clifford (2003) do
            order = np.argsort(-self.logs, kind="stable")
            rests = weights[order][::-1].cumsum()[::-1][:count]
            is_light = weights[order[:count]] * np.arange(count, 0, -1) < rests
            heavy = order[: count if self._budget.maximise or not is_light.any() else is_light.argmax()]
            weights[heavy] = 0
        light, logs = heavy[:0], self.logs[heavy]
        if left := count - len(heavy):
            sums = weights.cumsum()
            points = (np.arange(left) + self._budget.random().random()) * (sums[-1] / left)
            light = np.searchsorted(sums[:-1], points, "right")
            logs = np.append(logs, np.full(left, total + math.log(sums[-1]) - math.log(left)))
        self._take(np.append(heavy, light), logs)

    def _merge(self, states: Floats, cards: Sequence[int]) -> tuple[Ints, Floats]:
        """The best particle of each combination of the states, and the log weight of that combination."""
        keys, size = np.zeros(len(self), np.int64), 1
        for line, card in zip(states, cards, strict=True):
            if size * card > 1 << 62:
                keys, size = np.unique(keys, return_inverse=True)[1], len(self)
            keys, size = keys * card + line.astype(np.int64), size * card
        order = np.lexsort((-self.logs, keys))
        is_best = np.append(True, keys[order][1:] != keys[order][:-1])
        best, self._into[order] = order[is_best], is_best.cumsum() - 1
        if self._budget.maximise:
            self._shares[order] = is_best
            return best, self.logs[best]
        shares = np.exp(self.logs - self.logs[best][self._into])
        sums = np.bincount(self._into, shares)
        self._shares = shares / sums[self._into]
        return best, self.logs[best] + np.log(sums)

    def _take(self, particles: Ints, logs: Floats) -> None:
        self.logs, self.origins = logs, self.origins[particles]
        self.values = {member: line[particles] for member, line in self.values.items()}
        self.predictions = {variable: lines[:, particles] for variable, lines in self.predictions.items()}
        self.means, self.loadings = self.means.take(particles, axis=1), self.loadings.take(particles, axis=2)

    def _taken(self, particles: Ints) -> Self:
        if len(particles) == len(self):
            return self
        (some := copy.copy(self))._take(particles, self.logs[particles])
        return some


class ParticleBeliefs(NamedTuple):
    """A step's particles with their posterior weights, and the posterior moments of their Gaussian numbers."""

    particles: Population
    weights: Floats
    means: Floats
    covariances: Floats
    n_incoming: int

    def earlier(self) -> CloudPosterior:
        """What they say of the cloud that came in."""
        origins, normals = self.particles.origins, self.particles.open.count(None)
        totals = np.bincount(origins, self.weights, self.n_incoming).astype(np.float64)
        if not normals:
            return CloudPosterior(totals)
        shares = self.weights / totals[origins]

        def averaged(array: Floats) -> Floats:
            lines = [np.bincount(origins, line * shares, len(totals)) for line in array.reshape(-1, len(shares))]
            return np.reshape(lines, (*array.shape[:-1], len(totals)))

        means = averaged(self.means[:normals])
        gaps = self.means[:normals] - means[:, origins]
        return CloudPosterior(totals, means, averaged(self.covariances[:normals, :normals] + gaps[:, None] * gaps))

    def about(self, variable: int, node: Node) -> Floats:
        own = Member(variable)
        if variable in self.particles.predictions:
            return densities.mixed(node, self.particles.predictions[variable], self.weights)
        if node.is_discrete:
            return np.bincount(self.mean(own), self.weights / self.weights.sum(), len(node.states)).astype(np.float64)
        beliefs = densities.in_own_units(node, self.mean(own), np.maximum(self.covariance(own, own), 0))
        return densities.mixed(node, beliefs, self.weights)

    def statistics(self, family: NodeFamily) -> Any:
        members = [self.mean(member) for member in family.members]
        numbers = [member for member, line in zip(family.members, members, strict=True) if line.dtype.kind == "f"]
        covariances = np.array([[self.covariance(a, b) for a in numbers] for b in numbers])
        return densities.statistics(family.node, members, self.weights, covariances if covariances.any() else None)

    def mean(self, member: Member) -> Values:
        known, numbers = self.particles.values, self.particles.open
        return known[member] if member in known else np.asarray(self.means[numbers.index(member)])

    def covariance(self, a: Member, b: Member) -> Floats:
        if a in self.particles.values or b in self.particles.values:
            return np.zeros(len(self.weights))
        return np.asarray(self.covariances[self.particles.open.index(a), self.particles.open.index(b)])


def _log_total(logs: Floats) -> float:
    return float((top := logs.max()) + math.log(np.exp(logs - top).sum()))


def _orthonormal(rows: Floats) -> Floats:
    """Gram-Schmidt, done twice, on (rows, normals, particles). A row that adds no direction becomes zero."""
    basis = np.zeros(rows.shape)
    for i, row in enumerate(rows):
        rest = row
        for _ in range(2 if i else 0):
            rest = rest - np.einsum("qn,qcn->cn", np.einsum("qcn,cn->qn", basis[:i], rest), basis[:i])
        length = np.sqrt(np.einsum("cn,cn->n", rest, rest))
        basis[i] = rest / np.where(length > ROUNDING * abs(row).sum(axis=0), length, math.inf)
    return basis
