"""A conditional linear Gaussian node: a linear function of its continuous parents, plus normal noise."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from types import MappingProxyType
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from sumout.arguments import is_finite
from sumout.arrays import Bools, Floats, frozen
from sumout.data.scales import LogScale
from sumout.distributions.categorical import as_floats
from sumout.errors import DataError, Message, ModelError, Remedy
from sumout.immutable import Compared
from sumout.labels import Label, Labels, as_label
from sumout.network.nodes.node import Estimation, LinearGaussian, Node, Notes, Values
from sumout.network.nodes.tabular import Tabular
from sumout.statistics.moments import LEAST_SHARE, Moments
from sumout.statistics.posteriors import regression_draws

LEAST_SD = 1e-150
"""Inference works with variances, and the square of a smaller sd would pass for no noise at all."""

_TOO_SMALL = f"is above 0 but below {LEAST_SD:g}, which is too small to compute with; use a smaller unit, or make it 0"


class Linear(Compared):
    """A linear Gaussian distribution: an intercept, plus each continuous parent times its weight, plus normal noise.

    Args:
        intercept: The mean when every parent is 0.
        weights: Maps each continuous parent to its weight.
        sd: The standard deviation of the noise. With 0 there is none.

    Example:
        >>> sumout.Linear(-100, {"Height": 1}, sd=8).weights["Height"]
        1.0
    """

    intercept: float
    """The mean when every parent is 0."""
    _weights: dict[Label, float]
    sd: float
    """The standard deviation of the noise."""

    def __init__(self, intercept: float, weights: Mapping[Any, float] | None = None, *, sd: float) -> None:
        if weights is not None and not isinstance(weights, Mapping):
            raise ModelError(f"The weights of a Linear map each continuous parent to a number, not {weights!r}")
        checked = {
            as_label(parent, "A parent's name"): _finite(weight, f"The weight of {parent!r}")
            for parent, weight in (weights or {}).items()
        }
        self._set(intercept=_finite(intercept, "An intercept"), _weights=checked, sd=_finite(sd, "An sd"))
        if self.sd < 0:
            raise ModelError(f"An sd must be 0 or more, not {sd!r}")
        if 0 < self.sd < LEAST_SD:
            raise ModelError(f"The sd {sd!r} {_TOO_SMALL}")

    @property
    def weights(self) -> Mapping[Label, float]:
        """The weight of each continuous parent."""
        return MappingProxyType(self._weights)

    def _identity(self) -> tuple[object, ...]:
        return self.intercept, frozenset(self._weights.items()), self.sd

    def __repr__(self) -> str:
        weights = f", {self._weights}" if self._weights else ""
        return f"Linear({self.intercept!r}{weights}, sd={self.sd!r})"


class Continuous(Tabular):
    """A conditional linear Gaussian variable: a `Linear` for each combination of its discrete parents' states.

    Args:
        name: The variable's name.
        cases: Without `by`, one `Linear`. Otherwise a mapping from each tuple of their states (or the bare state, for
            one parent) to a `Linear`. The continuous parents are those that any case gives a weight.
        by: The names of the discrete parents.
        scale: With a `LogScale`, the cases are of the variable's logarithm.
        **notes: `title`, `description` and `position`, which change no answer.

    Example:
        >>> cases = {"f": sumout.Linear(-100, {"Height": 1}, sd=8), "m": sumout.Linear(-95, {"Height": 1}, sd=9)}
        >>> sumout.Continuous("Weight", cases, by=["Sex"])
        <Continuous 'Weight': by ['Sex'], on ['Height']>
    """

    kind = "continuous"
    sufficient = "moments"
    by: tuple[Label, ...]
    """The discrete parents."""
    on: tuple[Label, ...]
    """The continuous parents."""
    _scales: Sequence[LogScale | None] = ()  # of each of `on`, once the node is in a network
    _row_noun = "case"

    def __init__(
        self,
        name: Label,
        cases: Linear | Mapping[Any, Linear],
        by: Iterable[Label] = (),
        *,
        scale: LogScale | None = None,
        **notes: Unpack[Notes],
    ) -> None:
        by = _names(by, name)
        keyed: Mapping[Any, Linear] = cases if isinstance(cases, Mapping) else {(): cases}
        if not keyed or not all(isinstance(case, Linear) for case in keyed.values()):
            raise ModelError(f"{name!r} takes a Linear, such as Linear(0, sd=1), or a mapping from states to Linears")
        keys = tuple(key if isinstance(key, tuple) else (key,) for key in keyed)
        for key in keys:
            if not key and by:
                raise ModelError(f"{name!r} needs a Linear for each combination of the states of {by!r}")
            if len(key) != len(by):
                hint = f"one state for each of {by!r}" if by else "states of its discrete parents; list them in by="
                raise ModelError(f"The case {key!r} of {name!r} must name {hint}")
        on = tuple(dict.fromkeys(parent for case in keyed.values() for parent in case._weights))
        super().__init__(name, by + on, **notes)
        rows = [[case.intercept, case.sd, *(case._weights.get(each, 0.0) for each in on)] for case in keyed.values()]
        self._set(by=by, on=on, scale=_checked_scale(scale, name))
        self._set_rows(frozen(np.array(rows)), keys)

    @classmethod
    def from_arrays(
        cls,
        name: Label,
        intercepts: ArrayLike,
        weights: ArrayLike,
        sds: ArrayLike,
        by: Iterable[Label] = (),
        on: Iterable[Label] = (),
        *,
        scale: LogScale | None = None,
        **notes: Unpack[Notes],
    ) -> Self:
        """Make a node from arrays that have an axis for each discrete parent.

        Args:
            name: The variable's name.
            intercepts: The intercept of each case.
            weights: Has a further, last axis for `on`, or is empty.
            sds: The standard deviation of each case.
            by: The names of the discrete parents.
            on: The names of the continuous parents.
            scale: With a `LogScale`, the arrays are of the variable's logarithm.
            **notes: `title`, `description` and `position`.

        Returns:
            The node.

        Example:
            >>> sumout.Continuous.from_arrays("Weight", -100, [1], 8, on=["Height"]).cases
            Linear(-100.0, {'Height': 1.0}, sd=8.0)
        """
        node = cls.__new__(cls)
        by, on = _names(by, name), _names(on, name)
        Node.__init__(node, name, by + on, **notes)
        first, spread = as_floats(intercepts, f"The intercepts of {name!r}"), as_floats(sds, f"The sds of {name!r}")
        coefficients, shape = as_floats(weights, f"The weights of {name!r}"), (*first.shape, len(on))
        fitting = coefficients.shape == shape or not (on or coefficients.size)
        if first.ndim != len(by) or not first.size or spread.shape != first.shape or not fitting:
            raise ModelError(
                f"The intercepts, weights and sds of {name!r} have shapes {first.shape}, {coefficients.shape} and "
                f"{spread.shape}; each needs an axis for each of {by!r}, and the weights a last one for {on!r}"
            )
        array = np.concatenate([first[..., None], spread[..., None], coefficients.reshape(shape)], axis=-1)
        node._set(by=by, on=on, scale=_checked_scale(scale, name))
        node._set_rows(node._checked(array))
        return node

    @property
    def intercepts(self) -> Floats:
        """The intercepts, read-only, with an axis for each of `by`."""
        return self.array[..., 0]

    @property
    def sds(self) -> Floats:
        """The standard deviations, read-only, with an axis for each of `by`."""
        return self.array[..., 1]

    @property
    def weights(self) -> Floats:
        """The weights, read-only, with an axis for each of `by` and a last one for `on`."""
        return self.array[..., 2:]

    @property
    def cases(self) -> Any:
        """The `Linear`, or the mapping to them, that the constructor takes."""
        cases = {
            key: Linear(intercept, dict(zip(self.on, weights, strict=True)), sd=sd)
            for key, (intercept, sd, *weights) in self._keyed_rows()
        }
        return cases if self.by else cases[()]

    @property
    def terms(self) -> list[str]:
        """The heading of each weight, such as `× Age` or `× log(Fare)`.

        :meta private:
        """
        return [f"× {scale.text(name) if scale else name}" for name, scale in zip_longest(self.on, self._scales)]

    @property
    def n_parameters(self) -> int:
        return self._array.size

    @property
    def is_constant(self) -> bool:
        return not self.parents and bool(self.sds == 0)

    def bind(self, parents: Sequence[Node]) -> Self:
        split = len(self.by)
        for position, parent in enumerate(parents):
            if position < split and not parent.is_discrete:
                raise ModelError(
                    f"{parent.name!r} is continuous, so {self.name!r} needs a weight for it, and no case for each state"
                )
            if position >= split and parent.is_discrete:
                raise ModelError(
                    Message(
                        f"{parent.name!r} is discrete, so it cannot have a weight in {self.name!r}",
                        Remedy(
                            "have a case for each of its states",
                            "by",
                            [parent.name],
                            python="list it in by= and give a Linear for each",
                        ),
                    )
                )
        names = tuple([parent.name for parent in parents])
        return self._laid_out(
            parents, split, by=names[:split], on=names[split:], _scales=[p.scale for p in parents[split:]]
        )

    def linear_gaussian(self) -> LinearGaussian:
        return LinearGaussian(self.by, self.on, self.array)

    def equations(self, parents: Sequence[Node], varying: Collection[Label], names: Iterator[str]) -> list[Node]:
        """The sd becomes the weight of a standard normal parent.

        :meta private:
        """
        noise, weights = Continuous(next(names), Linear(0, sd=1)), np.append(self.weights, self.sds[..., None], axis=-1)
        on, sds = [*self.on, noise.name], np.zeros_like(self.sds)
        return [noise, Continuous.from_arrays(self.name, self.intercepts, weights, sds, self.by, on, scale=self.scale)]

    def sample(self, n: int, parents: Sequence[Values], rng: "np.random.Generator") -> Values:
        means, sds = self._normals(parents)
        return np.asarray(means + sds * rng.standard_normal(n))

    def log_density(self, values: Values, parents: Sequence[Values]) -> Floats:
        means, sds = self._normals(parents)
        if not sds.all():
            self._lacks("density where its sd is 0")
        return np.asarray(-0.5 * ((values - means) / sds) ** 2 - np.log(sds * math.sqrt(math.tau)))

    def statistics(self, values: Values, parents: Sequence[Values], weights: Floats | None) -> Moments:
        states, numbers = parents[: len(self.by)], parents[len(self.by) :]
        return Moments.of(np.array([*numbers, values]).T, weights, states, self.sds.shape)

    def estimate(self, statistics: Moments, estimation: Estimation) -> Node:
        if statistics.weight.sum() < 1.5 * estimation.row_weight:
            raise DataError(f"The continuous variable {self.name!r} has fewer than two values, so its sd is not known")
        array, _ = regressions(statistics, estimation.row_weight)
        array[..., 1] = np.maximum(array[..., 1], estimation.least_sds)
        if estimation.improve:  # a borrowed estimate is no maximum
            worse = _log_likelihoods(statistics, array) < _log_likelihoods(statistics, self.array)
            array = np.where(worse[..., None], self.array, array)
        return self._refilled(Continuous, self._checked(array))

    def draws(
        self, statistics: Moments, shown: Floats | None, estimation: Estimation, n: int, rng: "np.random.Generator"
    ) -> Iterable[Node]:
        rows = np.asarray(statistics.weight if shown is None else shown) / estimation.row_weight
        return map(self.with_array, frozen(regression_draws(self.array, statistics, rows, n, rng)))

    def borrows(self, statistics: Moments, estimation: Estimation) -> bool:
        return bool(_too_few(statistics, estimation.row_weight).any())

    def log_likelihood(self, statistics: Moments) -> float:
        return log_likelihood(statistics, self.array, self.scale)

    def __repr__(self) -> str:
        return (
            f"<Continuous {self.name!r}: by {list(self.by)}, on {list(self.on)}{', on a log scale' * bool(self.scale)}>"
        )

    @property
    def _by(self) -> tuple[Label, ...]:
        return self.by

    @property
    def _columns(self) -> Sequence[Label]:
        own = f" of {self.scale.text(self.name)}" if self.scale else ""
        return [f"intercept{own}", f"sd{own}", *self.terms]

    def _checked(self, array: Floats) -> Floats:
        sds = array[..., 1]
        if not np.isfinite(array).all() or (least := sds.min()) < 0:
            index = np.argwhere(~np.isfinite(array).all(axis=-1) | (sds < 0))[0].tolist()
            raise ModelError(f"{self._row_text(index, '#{}')} must hold finite numbers, and an sd of 0 or more")
        if least < LEAST_SD and (tiny := (sds > 0) & (sds < LEAST_SD)).any():
            raise ModelError(f"{self._row_text(np.argwhere(tiny)[0].tolist(), '#{}')} has an sd that {_TOO_SMALL}")
        return frozen(array)

    def _normals(self, parents: Sequence[Values]) -> tuple[Floats, Floats]:
        """The mean and the sd in each case."""
        states, numbers = tuple(parents[: len(self.by)]), parents[len(self.by) :]
        weights = np.moveaxis(self.weights[states], -1, 0)
        return self.intercepts[states] + sum(map(np.multiply, weights, numbers)), self.sds[states]


def _names(parents: Iterable[Label], owner: Label) -> tuple[Label, ...]:
    return () if isinstance(parents, tuple) and not parents else Labels(parents, "parent", repr(owner)).values


def _checked_scale(scale: object, owner: Label) -> LogScale | None:
    if scale is not None and not isinstance(scale, LogScale):
        raise ModelError(f"The scale of {owner!r} is a value such as sumout.LogScale(), not {scale!r}")
    return scale


def _finite(value: Any, what: str) -> float:
    if is_finite(value) and not isinstance(value, bool):
        return float(value)
    raise ModelError(f"{what} must be a finite number, not {value!r}")


def _too_few(moments: Moments, row_weight: float) -> Bools:
    """The cases with no more rows than coefficients. `row_weight` is the weight that counts as a row."""
    return np.asarray(moments.weight < (moments.mean.shape[-1] + 1 - 1e-9) * row_weight)


def regressions(moments: Moments, row_weight: float) -> tuple[Floats, Bools]:
    """Least squares in each case, with the maximum-likelihood sd. The last column is the variable, after its parents.

    A case with too few rows takes the regression that ignores its least telling discrete parent, and in the end that
    over all cases. One that fits exactly keeps its coefficients, and its sd is that of one further row with the pooled
    residual.

    This gives an array like that of `LinearGaussian`, and marks the cases whose own estimate left no residual.
    """
    (array, exact), borrowed = _least_squares(moments), _too_few(moments, row_weight)
    if (exact | borrowed).any():
        pooled = _pooled(moments.pooled(), row_weight)
        further = moments.weight / row_weight if moments.weight.size > 1 else 0
        array[..., 1] = np.where(exact, pooled[1] / np.sqrt(1 + further), array[..., 1])
        if borrowed.any() and len(moments.shape) > 1:
            axis = _least_telling(moments)
            pooled = np.expand_dims(regressions(moments.without(axis), row_weight)[0], axis)
        array = np.where(borrowed[..., None], pooled, array)
    return array, exact & ~borrowed


def _least_telling(moments: Moments) -> int:
    """The discrete parent whose states, taken alone, differ least in the variable's mean."""
    sums, between = moments.weight * (moments.mean[..., -1] - moments.pooled().mean[-1]), []
    for axis in range(len(moments.shape)):
        others = tuple(other for other in range(len(moments.shape)) if other != axis)
        weights = moments.weight.sum(others)
        between.append((sums.sum(others)[weights > 0] ** 2 / weights[weights > 0]).sum())
    return int(np.argmin(between))


def log_likelihood(moments: Moments, array: Floats, scale: LogScale | None) -> float:
    """Of the rows behind the moments, in the user's units."""
    return float(_log_likelihoods(moments, array).sum()) + (total_jacobian(moments) if scale else 0.0)


def total_jacobian(moments: Any) -> float:
    """The log Jacobian of a variable on a log scale, summed over the rows behind its family's moments."""
    return -float((moments.weight * moments.mean[..., -1]).sum())


def _log_likelihoods(moments: Moments, array: Floats) -> Floats:
    """Of the rows behind the moments, in each case."""
    signed, sds = np.concatenate([-array[..., 2:], np.ones((*moments.shape, 1))], axis=-1), array[..., 1]
    offsets = (signed * moments.mean).sum(axis=-1) - array[..., 0]
    squares = np.maximum(np.einsum("...i,...ij,...j->...", signed, moments.scatter, signed), 0)
    squares += moments.weight * offsets**2
    return np.asarray(-moments.weight * np.log(sds * math.sqrt(math.tau)) - squares / (2 * sds**2))


def _pooled(moments: Moments, row_weight: float) -> Floats:
    if _too_few(moments, row_weight):  # even when pooled, so the parents get no weight
        moments = Moments(moments.weight, moments.mean, np.diag(np.diag(moments.scatter)))
    row, _ = _least_squares(moments)
    row[1] = max(row[1], math.sqrt(LEAST_SHARE * moments.covariance()[-1, -1]), 1e-14 * abs(moments.mean[-1])) or 1e-14
    return row


def _least_squares(moments: Moments) -> tuple[Floats, Bools]:
    parents = moments.mean.shape[-1] - 1
    intercept, weights, variance, exact = moments.regress([parents], range(parents))
    return np.concatenate([intercept, np.sqrt(variance[..., 0]), weights[..., 0, :]], axis=-1), exact[..., 0]
