"""A logistic or softmax node: a discrete variable whose log odds are linear in its parents."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from sumout import memory
from sumout.arguments import is_finite
from sumout.arrays import Floats, frozen
from sumout.distributions.categorical import as_floats
from sumout.errors import ModelError
from sumout.labels import Label
from sumout.network.nodes.categorical import Categorical, as_row
from sumout.network.nodes.node import Ability, Estimation, Node, Notes, Replayed, Values
from sumout.network.nodes.tabular import labelled_rows
from sumout.statistics.bulk import bulk_mean_and_sd, by_magnitude
from sumout.statistics.logistic import Derivatives, LogisticRegression
from sumout.statistics.posteriors import Loadings, laplace_loadings

if TYPE_CHECKING:
    import pandas as pd

_LARGEST_FACTOR = 1 << 22


class Logistic(Categorical):
    """A logistic node, or with more than two states a softmax node. Its parents may be continuous or discrete.

    Each state has a score, which is its intercept plus its weights for the parents. Its probability is in proportion
    to the exponential of that. With two states an intercept or a weight is one number, which adds to the log odds of
    the second. With more it maps states to numbers, and those that it leaves out have 0.

    Args:
        name: The variable's name.
        states: The states in order.
        intercept: The scores when no parent adds to them.
        weights: Maps a continuous parent to its weight, and a discrete one to a weight for each of its states that has
            any. A parent whose states are whole numbers or bools may have one weight, as if it were continuous.
        cuts: Makes the states bins of a number.
        **notes: `title`, `description` and `position`, which change no answer.

    Example:
        >>> sumout.Logistic("Treated", ["no", "yes"], intercept=-10, weights={"Age": 0.2, "Sex": {"female": 0.4}})
        <Logistic 'Treated': states ['no', 'yes'], parents ['Age', 'Sex']>
        >>> sumout.Logistic("Mode", ["walk", "bus", "car"], {"car": -2}, {"Km": {"bus": 0.5, "car": 0.8}}).n_parameters
        4
    """

    kind = "logistic"
    _anchor: tuple[Floats, Floats] | None = None  # the mean and precision of the coefficients, from earlier rows
    sufficient = None
    iterative = "derivatives"

    _intercept: Floats  # like each weight, the log odds of the later states against the first
    _weights: tuple[Floats | dict[Any, Floats], ...]  # by parent: one weight, or one for some of its states
    _levels: tuple[tuple[Label, ...], ...] | None = None  # by parent, once bound: its states, if any
    _regression: LogisticRegression  # once bound
    _iterate: LogisticRegression  # during a fit: the same, in the standardised terms that the prior speaks of

    def __init__(
        self,
        name: Label,
        states: Iterable[Label],
        intercept: float | Mapping[Any, float] = 0.0,
        weights: Mapping[Any, Any] | None = None,
        *,
        cuts: Sequence[float] | None = None,
        **notes: Unpack[Notes],
    ) -> None:
        weights = {} if weights is None else weights
        if not isinstance(weights, Mapping):
            raise ModelError(f"The weights of {name!r} are written {{parent: weight, parent: {{its state: weight}}}}")
        super().__init__(name, list(weights), **notes)
        self._set_states(states, cuts)
        self._set(
            _intercept=self._log_odds(intercept, f"The intercept of {name!r}"),
            _weights=tuple(self._parent_weights(parent, given) for parent, given in weights.items()),
        )

    @property
    def intercept(self) -> Any:
        """The intercept as the constructor takes it, in log odds against the first state."""
        return self._written(self._intercept)

    @property
    def weights(self) -> dict[Label, Any]:
        """A copy of the mapping that the constructor takes, in log odds against the first state."""
        return {
            parent: {state: self._written(each) for state, each in own.items()}
            if isinstance(own, dict)
            else self._written(own)
            for parent, own in zip(self.parents, self._weights, strict=True)
        }

    @property
    def weighted_states(self) -> dict[Label, tuple[Label, ...]]:
        """All the states of each parent that is weighted by state, and not as a number. The node is in a network."""
        parents = zip(self.parents, self._weights, self._parent_levels(), strict=True)
        return {parent: states for parent, own, states in parents if isinstance(own, dict)}

    @property
    def n_parameters(self) -> int:
        terms = [len(own) if isinstance(own, dict) else 1 for own in self._weights]
        if self._levels:  # a weight for every state of a parent is one more than can be told apart
            terms = [min(n, len(states) - 1) if states else n for n, states in zip(terms, self._levels, strict=True)]
        return (len(self.states) - 1) * (1 + sum(terms))

    def offers(self, ability: Ability) -> bool:
        if ability in ("cpt", "factors"):
            return 0 < self._cpt_size() <= (_LARGEST_FACTOR if ability == "factors" else math.inf)
        return super().offers(ability)

    def bind(self, parents: Sequence[Node]) -> Self:
        bound = self._with(
            parents=tuple(parent.name for parent in parents),
            parent_states=tuple(parent.states for parent in parents if parent.is_discrete),
            _levels=tuple(parent.states for parent in parents),
            _weights=tuple(self._matched(parent, own) for parent, own in zip(parents, self._weights, strict=True)),
        )
        return bound._assembled()

    def cpt(self) -> Floats:
        shape = [len(states) for states in self._parent_levels()]
        if not all(shape):
            self._lacks("CPT while it has a continuous parent")
        memory.require(8 * (4 + len(shape)) * self._cpt_size(), f"The full CPT of {self.name!r}")
        n = math.prod(shape)
        return self._rows_for(n, list(np.indices(shape).reshape(len(shape), n))).reshape(*shape, len(self.states))

    def log_probabilities(self, n: int, parents: Sequence[Values]) -> Floats:
        """(states, cases), given the values of each parent in `n` cases.

        :meta private:
        """
        return self._regression.log_probabilities(n, self._predictors(parents))

    def log_density(self, values: Values, parents: Sequence[Values]) -> Floats:
        return np.asarray(self.log_probabilities(len(values), parents)[values, np.arange(len(values))])

    def slopes(self) -> dict[Label, Floats]:
        pairs = zip(self.parents, self._weights, self._parent_levels(), strict=True)
        return {parent: np.asarray(own) for parent, own, states in pairs if not states}

    def started(self, scales: Sequence[Sequence[float]], afresh: bool, rng: np.random.Generator | None) -> Self:
        numbers = [
            _mean_and_sd(states) if states and not isinstance(own, dict) else scale
            for states, own, scale in zip(self._parent_levels(), self._weights, scales, strict=True)
        ]
        start = LogisticRegression.null(len(self.states), self._regression.cards, numbers)
        if rng:
            start.coefficients[:] = rng.standard_normal(start.coefficients.shape) / math.sqrt(1 + len(self.parents))
        return self.with_regression(start if afresh else self._regression.rescaled(start.centres, start.spreads))

    def statistics(self, values: Values, parents: Sequence[Values], weights: Floats | None) -> Derivatives:
        return self._iterate.derivatives(values, self._predictors(parents), weights)

    def estimate(self, statistics: Derivatives | float, estimation: Estimation) -> Self:
        return self.with_regression(self._iterate.stepped(statistics + self._prior(estimation.prior)))

    def halfway(self, other: Self) -> Self:
        return self.with_regression(self._iterate.halfway(other._iterate))

    def log_prior(self, prior: float) -> float:
        return self._prior(prior).log_likelihood

    def anchored(self, posterior: Loadings | None, row_weight: float = 1.0) -> Self:
        if posterior is None:
            return self._with(_anchor=None)
        root = np.linalg.pinv(posterior.matrix)
        return self._with(_anchor=(self._regression.coefficients, row_weight * root.T @ root))

    def anchoring_error(self, before: Replayed, moved: Self, after: Replayed, prior: float) -> float:
        """It is the Newton step for what the anchor leaves out.

        That is the part of the earlier log-likelihood that is not quadratic, and the change in the units of the prior.

        :meta private:
        """
        earlier, later = before.posterior.matrix, after.posterior.matrix
        if earlier.shape[1] < self.n_loadings:  # the information was kept only in some random directions
            return math.inf
        # The outcomes cancel in a difference of gradients.
        cases = np.zeros(before.n, np.intp), self._predictors(before.parents), None
        old, new = self._regression.derivatives(*cases), moved._regression.derivatives(*cases)
        step = (moved._regression.coefficients - self._regression.coefficients).ravel()
        remainder = (new.gradient - old.gradient).ravel() + old.information @ step
        # Each case is so many earlier rows that together they have the information that was kept.
        weight = self.n_parameters / max(float((earlier * (old.information @ earlier)).sum()), 1e-100)
        first, second = (moved._prior_gradient(each.parents, later, prior) for each in (before, after))
        return float(np.linalg.norm(weight * remainder @ later + second - first))

    def _prior_gradient(self, parents: Sequence[Values], loadings: Floats, prior: float) -> Floats:
        """Along each loading, of the prior that a fit to these values of the parents would have."""
        scales = [bulk_mean_and_sd(by_magnitude(values.astype(np.float64), None)) for values in parents]
        scaled = self.started(scales, False, None)._iterate
        stacked = replace(self._regression, coefficients=loadings.T.reshape(-1, scaled.coefficients.shape[1]))
        directions = stacked.rescaled(scaled.centres, scaled.spreads).coefficients.reshape(loadings.T.shape)
        return directions @ scaled.log_prior(prior).gradient.ravel()

    def _prior(self, prior: float) -> Derivatives:
        return self._iterate.log_prior(prior) if self._anchor is None else self._iterate.log_normal(*self._anchor)

    def information(self, values: Values, parents: Sequence[Values], weights: Floats | None) -> Floats:
        return self.statistics(values, parents, weights).information

    def loadings(self, information: Floats, estimation: Estimation) -> Floats:
        precision = (information + self._prior(estimation.prior).information) / estimation.row_weight
        columns = laplace_loadings(precision).T
        stacked = replace(self._iterate, coefficients=columns.reshape(-1, self._iterate.coefficients.shape[1]))
        # The conventional coefficients are linear in the standardised ones.
        return stacked.conventional().coefficients.reshape(columns.shape).T

    @property
    def n_loadings(self) -> int:
        return self._regression.coefficients.size

    def draws(
        self, statistics: Loadings, shown: Floats | None, estimation: Estimation, n: int, rng: np.random.Generator
    ) -> Iterable[Node]:
        fitted = self._regression.coefficients
        drawn = fitted + statistics.deviations(n, rng).reshape(n, *fitted.shape)
        return map(self.with_array, drawn)

    def with_array(self, array: Floats) -> Self:
        return self.with_regression(replace(self._regression, coefficients=array))

    def with_regression(self, regression: LogisticRegression) -> Self:
        """This bound node with the coefficients of a regression on its parents, such as `fit_logistic` gives.

        :meta private:
        """
        plain = regression.conventional()
        terms = plain.coefficients.T
        weights = tuple(
            dict(zip(states[1:], terms[span][1:], strict=True)) if card else terms[span.start]
            for states, card, span in zip(self._parent_levels(), plain.cards, plain.spans, strict=True)
        )
        return self._with(_intercept=terms[0], _weights=weights, _regression=plain, _iterate=regression)

    def terms(self) -> list[tuple[Label, Label | None, Floats]]:
        """The intercept and each weight: its parent, the parent's state or None, and the later states' log odds.

        :meta private:
        """
        weights = [
            (parent, state, row)
            for parent, own in zip(self.parents, self._weights, strict=True)
            for state, row in (own.items() if isinstance(own, dict) else [(None, own)])
        ]
        return [("intercept", None, self._intercept), *weights]

    def parameter_table(self) -> "pd.DataFrame":
        terms = self.terms()
        keys = [(parent, "" if state is None else state) for parent, state, _ in terms]
        columns = [f"log odds of {state}" for state in self.states[1:]]
        return labelled_rows(np.array([row for *_, row in terms]), keys, ["term", "state"], columns)

    def _rows_for(self, n: int, parents: Sequence[Values]) -> Floats:
        return np.exp(self.log_probabilities(n, parents)).T

    def _parent_levels(self) -> tuple[tuple[Label, ...], ...]:
        if self._levels is None:
            raise ModelError(f"The parents of {self.name!r} are not known until it is in a network; use net[name]")
        return self._levels

    def _cpt_size(self) -> int:
        """It is 0 if there is no CPT, or none is known yet."""
        return 0 if self._levels is None else len(self.states) * math.prod(map(len, self._levels))

    def _predictors(self, parents: Sequence[Values]) -> list[Values]:
        return [
            np.array(states, np.float64)[values] if states and not isinstance(own, dict) else values
            for states, own, values in zip(self._parent_levels(), self._weights, parents, strict=True)
        ]

    def _assembled(self) -> Self:
        """With the regression that its weights stand for."""
        terms, cards, none = [self._intercept], [], np.zeros_like(self._intercept)
        for states, own in zip(self._parent_levels(), self._weights, strict=True):
            terms += [own.get(state, none) for state in states] if isinstance(own, dict) else [own]
            cards.append(len(states) * isinstance(own, dict))
        regression = LogisticRegression(tuple(cards), np.zeros(len(cards)), np.ones(len(cards)), np.array(terms).T)
        return self._with(_regression=regression)

    def _matched(self, parent: Node, own: Floats | dict[Any, Floats]) -> Floats | dict[Any, Floats]:
        """A parent's weights, checked against it and keyed by its own labels."""
        if isinstance(own, dict) and parent.is_discrete:
            return self._by_state(parent, own, "weights")
        if isinstance(own, dict):
            raise ModelError(f"{parent.name!r} is continuous, so {self.name!r} takes one weight for it, with no states")
        if parent.cuts is not None or any(isinstance(state, str) for state in parent.states):
            raise ModelError(
                f"{parent.name!r} is discrete, so {self.name!r} needs a weight for each of its states that has any, as "
                f"in {{{parent.name!r}: {{{parent.states[-1]!r}: {self._written(own)}}}}}"
            )
        return own

    def _parent_weights(self, parent: Label, given: Any) -> Floats | dict[Any, Floats]:
        what, binary = f"The weight of {parent!r} in {self.name!r}", len(self.states) == 2
        if isinstance(given, Mapping) and (binary or all(isinstance(each, Mapping) for each in given.values())):
            return {state: self._log_odds(each, f"{what}, for {state!r},") for state, each in given.items()}
        return self._log_odds(given, what)

    def _log_odds(self, given: Any, what: str) -> Floats:
        if isinstance(given, Mapping):
            scores = as_row(given, self.labels, what)[0]
        elif is_finite(given) and (len(self.states) == 2 or not given):
            scores = as_floats([0, *[given] * (len(self.states) - 1)], what)
        else:
            form = "be a finite number" if len(self.states) == 2 else f"map states of {self.name!r} to numbers"
            raise ModelError(f"{what} must {form}, not {given!r}")
        if not np.isfinite(scores).all():
            raise ModelError(f"{what} must hold finite numbers, not {given!r}")
        return frozen(np.asarray(scores[1:] - scores[0]))

    def _written(self, log_odds: Floats) -> Any:
        numbers = (log_odds + 0.0).tolist()  # -0.0 becomes 0.0
        return numbers[0] if len(numbers) == 1 else dict(zip(self.states, [0.0, *numbers], strict=True))

    def _identity(self) -> str:
        return repr((self.name, self.states, self.cuts, self.intercept, self.weights, self.notes))


def _mean_and_sd(states: Sequence[Label]) -> tuple[float, float]:
    numbers = np.array(states, np.float64)
    return float(numbers.mean()), float(numbers.std())
