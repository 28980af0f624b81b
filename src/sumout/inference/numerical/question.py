"""Nodes under findings, split into what the exact engines answer and independent groups that are estimated."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from sumout.arrays import Floats
from sumout.distributions.categorical import Marginal
from sumout.distributions.empirical import SampledMarginal, SampledNumber
from sumout.errors import ImpossibleEvidence, Message, Unreliable, notice
from sumout.inference.clg import ClgPosterior
from sumout.inference.exact import ExactPosterior
from sumout.inference.numerical.accuracy import Accuracy, MeanEstimate, NothingFound
from sumout.inference.numerical.inlining import inlined
from sumout.inference.numerical.reduction import Given, Reduction
from sumout.inference.posterior import AnyMarginal, Method, Posterior
from sumout.labels import Label
from sumout.network.network import Network
from sumout.network.nodes.node import Node, Values
from sumout.remedies import ESTIMATE

if TYPE_CHECKING:  # it loads SciPy
    from sumout.inference.numerical.estimation import GroupEstimator

_RARE = 30  # effective cases, below which a probability is found as a question of its own
_MOST_RARE = 16  # of one variable; with more, as in a long tail of counts, each just has its absolute error


class SplitQuestion:
    def __init__(self, nodes: Sequence[Node], given: Given, accuracy: Accuracy, exact: Method) -> None:
        """`nodes` has parents first. `exact` is the method that the exact posterior is said to have."""
        self.reduction = reduction = Reduction(nodes, given)
        self._nodes, self._given, self._accuracy, self._exact_method = nodes, given, accuracy, exact
        self._simpler: dict[frozenset[Label], SplitQuestion] = {}
        groups = reduction.groups(reduction.findings)
        self._groups = [group for group in groups if not all(map(reduction.is_exact, group))]
        self.estimated = {name for group in self._groups for name in group}
        """The variables that have no exact answer, unless they are observed."""
        for name, parents in reduction.parents.items():
            if not (reduction.is_exact(name) and self.estimated.isdisjoint(parents)):
                self.estimated.add(name)
        self._estimators: dict[tuple[tuple[Label, ...], ...], GroupEstimator] = {}
        self._possible: set[Label] = set()  # variables whose group's findings are known to be

    def __getstate__(self) -> dict[str, object]:
        """A marginal keeps its question, for its tails. What has been worked out is made again when it is needed."""
        return {key: value for key, value in vars(self).items() if key != "exact"} | {"_estimators": {}, "_simpler": {}}

    @cached_property
    def exact(self) -> Posterior | None:
        """Of the variables that are not estimated, and of all that are known."""
        reduction = self.reduction
        names = [name for name in reduction.nodes if name not in self.estimated]
        constants = [reduction.constant(name) for name in reduction.known if name in self.estimated]
        if not (nodes := [*constants, *map(reduction.nodes.__getitem__, names)]):
            return None
        network = Network(nodes)
        kind = ExactPosterior if network.is_discrete else ClgPosterior
        return kind(network, reduction.evidence(names), self._exact_method, None)

    @property
    def effective(self) -> float | None:
        least = min((estimator.effective for estimator in self._estimators.values()), default=math.inf)
        least = min([least, *(each.effective or math.inf for each in self._simpler.values() if each is not self)])
        return least if least < math.inf else None

    def is_exact(self, name: Label) -> bool:
        return name not in self.estimated or name in self.reduction.known

    def is_impossible(self) -> bool:
        """Whether that can be proved."""
        try:
            self._log_exact()
        except ImpossibleEvidence:
            return True
        return any(self._estimator(group).simulation.is_impossible for group in self._groups)

    def log_weight(self, is_probability: bool) -> tuple[float, float]:
        """That of the findings, with numbers on their scales, and its standard error."""
        if (simpler := self._for([])) is not self:
            return simpler.log_weight(is_probability)
        total, share = self._log_exact() + self.reduction.log_scale, max(len(self._groups), 1) ** -0.5
        found = [self._estimator(group).log_weight(is_probability, share) for group in self._groups]
        return total + sum(log for log, _ in found), math.hypot(*(error for _, error in found))

    def require_possible(self) -> None:
        self._log_exact()
        for group in self._groups:
            if not self._possible.issuperset(group) and self._estimator(group).located:
                self._possible.update(group)

    def _estimators_for(self, targets: Iterable[Label]) -> Iterator[tuple["GroupEstimator", list[Label]]]:
        """Each with the targets that it answers, once all the findings are known to be possible."""
        wanted = {name for name in targets if not self.is_exact(name)}
        groups = self.reduction.groups([*wanted, *self.reduction.findings]) if wanted else []
        chosen = [group for group in groups if not wanted.isdisjoint(group)]
        self._log_exact()
        self._possible.update(name for group in chosen if self._estimator(group).located for name in group)
        self.require_possible()
        for group in chosen:
            estimator, own = self._estimator(group), [name for name in group if name in wanted]
            if together := [name for name in own if not estimator.simulation.lacks(name)]:
                yield estimator, together
            yield from ((self._estimator(group, name), [name]) for name in own if estimator.simulation.lacks(name))

    def marginals(self, names: Sequence[Label], refine: bool = True) -> dict[Label, AnyMarginal]:
        """With `refine`, a rare state gets its relative precision too."""
        # A number that is asked about cannot be integrated out, so where the findings gain by that it is asked alone.
        numbers = (name for name in names if not self.reduction.nodes[name].is_discrete)
        alone = list(numbers) if self._for([]) is not self else []
        shared: dict[SplitQuestion, list[Label]] = {}
        for some in filter(None, [[name for name in names if name not in alone], *([name] for name in alone)]):
            shared.setdefault(self._for(some), []).extend(some)
        found = {
            name: each for question, some in shared.items() for name, each in question._marginals(some, refine).items()
        }
        for name, each in found.items():  # a variable's kind of marginal does not depend on the route
            if isinstance(each, Marginal) and each.stderr is None and not self.is_exact(name):
                labels = self.reduction.nodes[name].labels
                found[name] = SampledMarginal(labels, np.asarray(each), np.zeros(len(each)), math.inf)
        return found

    def _for(self, names: Iterable[Label]) -> "SplitQuestion":
        """The same question about some variables alone, with numbers integrated out, or else this one."""
        if (key := frozenset(names)) not in self._simpler:
            kept = key.union(*self._given)
            nodes = inlined(self._nodes, kept, self.reduction.known)
            self._simpler[key] = (
                SplitQuestion(nodes, self._given, self._accuracy, self._exact_method) if nodes else self
            )
        return self._simpler[key]

    def _marginals(self, names: Sequence[Label], refine: bool) -> dict[Label, AnyMarginal]:
        found: dict[Label, AnyMarginal] = {}
        wanted = {name for name in names if not self.is_exact(name)}
        for estimator, own in self._estimators_for(names):
            for name, estimate in estimator.marginals(own).items():
                if isinstance(estimate, MeanEstimate):
                    draw, tails = partial(self._values, name), partial(self._tails, name)
                    found[name] = SampledNumber(*estimate, estimator.effective, draw, tails)
                else:
                    found[name] = self._marginal(estimator, name, *estimate, refine)
        if self.exact and (exact := [name for name in names if name not in wanted]):
            found |= self.exact.marginals(*exact)
        return found

    def draw(self, n: int, rng: np.random.Generator) -> dict[Label, Values]:
        """Cases of the unobserved variables in each group of which some are estimated."""
        self.require_possible()
        groups = [group for group in self.reduction.groups(self.reduction.nodes) if self.estimated.intersection(group)]
        return {
            name: values for group in groups for name, values in self._estimator(group, *group).draw(n, rng).items()
        }

    def _log_exact(self) -> float:
        return self.exact.log_evidence - self.exact.findings.log_jacobian if self.exact else 0.0

    def _estimator(self, group: Sequence[Label], *kept: Label) -> "GroupEstimator":
        from sumout.inference.numerical.estimation import GroupEstimator

        if (key := (tuple(group), kept)) not in self._estimators:
            self._estimators[key] = GroupEstimator(self.reduction, *key, self._accuracy)
        return self._estimators[key]

    def _marginal(
        self, estimator: "GroupEstimator", name: Label, p: Floats, errors: Floats, refine: bool
    ) -> SampledMarginal:
        node, likeliest = self.reduction.nodes[name], int(p.argmax())
        rare = [at for at in self._rare(estimator, p, errors) if at != likeliest] if refine else []
        unfound = {}
        for at in rare:
            if found := self._chance(estimator, Given({name: at})):
                p[at], errors[at] = _better((p[at], errors[at]), found)
            elif errors[at] > self._accuracy.relative * p[at]:
                unfound[at] = _unfound(f"{name}={node.states[at]}", p[at], errors[at])
                notice(unfound[at])
        if rare and len(rare) == len(p) - 1:
            errors[likeliest] = math.hypot(*errors[rare])
        p[likeliest] = max(0.0, 1 - np.delete(p, likeliest).sum())
        return SampledMarginal(node.labels, p, errors, estimator.effective, unfound)

    def _values(self, name: Label) -> Floats:
        return next(self._estimators_for([name]))[0].values(name)

    def _tails(self, name: Label, points: Floats, upper: bool) -> tuple[Floats, Floats]:
        (estimator, _), (distinct, back) = next(self._estimators_for([name])), np.unique(points, return_inverse=True)
        p, errors = estimator.tails(name, distinct, upper)
        for at in self._rare(estimator, p, errors):
            scale, point = self.reduction.nodes[name].scale, distinct[at]
            edge = float(scale.apply(point) if scale else point)
            interval = (math.nextafter(edge, math.inf), math.inf) if upper else (-math.inf, edge)
            if found := self._chance(estimator, Given({}, {name: interval})):
                p[at], errors[at] = _better((p[at], errors[at]), found)
            elif errors[at] > self._accuracy.relative * p[at]:
                raise Unreliable(_unfound(f"{name} {'>' if upper else '<='} {point:g}", p[at], errors[at]))
        return p[back].reshape(points.shape), errors[back].reshape(points.shape)

    def _rare(self, estimator: "GroupEstimator", p: Floats, errors: Floats) -> list[int]:
        """The probabilities to find as questions of their own. With one draw, that may give any in closed form."""
        is_rare = (p * estimator.effective < _RARE) | (errors > self._accuracy.relative / 2 * p)
        rare = np.flatnonzero(is_rare | estimator.simulation.has_one_draw)
        return rare.tolist() if len(rare) <= _MOST_RARE and self._accuracy.n is None else []

    def _chance(self, estimator: "GroupEstimator", event: Given) -> tuple[float, float] | None:
        """The probability of an event as the weight of the findings with it, over that without it."""
        reduction, names = self.reduction, estimator.names
        values = {name: reduction.observed[name] for name in names if name in reduction.observed}
        intervals = {name: reduction.intervals[name] for name in names if name in reduction.intervals}
        for name, (low, high) in event.intervals.items():
            before = intervals.get(name, (low, high))
            intervals[name] = max(low, before[0]), min(high, before[1])
        both = Given({**values, **event.values}, intervals)
        try:
            log, error = SplitQuestion(reduction.closed(names), both, self._accuracy, self._exact_method).log_weight(
                False
            )
        except ImpossibleEvidence:
            return 0.0, 0.0
        except NothingFound:
            return None
        log_total, total_error = estimator.log_total
        chance = math.exp(min(log - log_total, 0.0))
        return chance, chance * math.hypot(error, total_error)


def _better(first: tuple[float, float], second: tuple[float, float]) -> tuple[float, float]:
    """Of two estimates with their errors."""
    return second if second[1] < first[1] else first


def _unfound(event: str, p: float, error: float) -> str:
    """The floor under an error is 0.3 of a case, so the bound follows the rule of three."""
    return Message(
        f"No case was found with {event}, so its probability is not known. It is below {p + 10 * error:.1g}, and "
        "may be 0",
        ESTIMATE._replace(purpose="have it as 0 with a standard error"),
    )
