"""The vector autoregression: a Markov chain of real numbers or vectors."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import block_diag, solve_discrete_lyapunov
from scipy.special import ndtri

from sumout.arguments import as_count, generator
from sumout.arrays import Floats, Ints, frozen
from sumout.distributions.gaussian.arguments import LIMIT, as_number, as_numbers, checked_mean, require_room
from sumout.distributions.gaussian.distribution import Gaussian
from sumout.distributions.gaussian.factor import CovarianceRoot
from sumout.errors import DataError, Message, ModelError, listing, notice
from sumout.labels import Label, Labels
from sumout.memory import require
from sumout.remedies import CHOOSE_ORDER
from sumout.sequence.autoregressive.filtering import Filtered, Regression, filter_chain
from sumout.sequence.base import SequenceModel, forecast_frame
from sumout.sequence.dynamic.previous import lagged
from sumout.sequence.series import Measurements, learn_measurements
from sumout.sequence.steps import TimeSteps
from sumout.statistics.moments import LeastSquares, Moments

if TYPE_CHECKING:
    import pandas as pd

    from sumout.network.network import Network
    from sumout.network.nodes.node import Node
    from sumout.sequence.dynamic.model import DynamicNetwork


_CHUNK_CELLS = 1 << 20
_MAX_ORDER = 30
_RUNS_PER_WEIGHT = 10


class GaussianChain(SequenceModel):
    """An autoregression, AR or VAR: each step is a linear function of the `order` steps before, plus Gaussian noise.

    Args:
        intercept: A number, a vector, or a mapping from the variables' names.
        weights: One for each earlier step, the latest first. For vectors, each is a matrix with a row for each
            variable that it predicts.
        sd: Of the noise.
        covariance: Of the noise, in place of `sd`.
        initial: The `Gaussian` of the first `order` steps end to end, or of each of them alone. By default the chain
            starts in its stationary distribution.
        names: Of the variables, by default 0, 1, 2 and so on.

    Example:
        >>> sumout.GaussianChain(2.0, [0.5], sd=1).forecast([10.0], steps=3)["mean"].tolist()
        [7.0, 5.5, 4.75]
    """

    domain: Measurements
    intercept: Floats
    """A number for each variable."""
    weights: Floats
    """An array (order, variables, variables), the latest step first."""
    noise: Gaussian
    """The distribution of what the earlier steps do not predict."""
    initial: Gaussian | None
    """The distribution of the first `order` steps. None at order 0."""

    def __init__(
        self,
        intercept: Any,
        weights: Any,
        *,
        sd: float | None = None,
        covariance: Any = None,
        initial: Gaussian | None = None,
        names: Iterable[Label] | None = None,
    ) -> None:
        constant, labels = checked_mean(intercept, names)
        self._set(domain=Measurements(labels), intercept=frozen(constant))
        self._set(weights=_checked_weights(weights, len(labels)), noise=_checked_noise(sd, covariance, labels))
        self._set(initial=self._checked_initial(initial))

    @classmethod
    def fit(cls, sequences: Any, order: int | Literal["auto"] = 1, *, max_order: int | None = None) -> "GaussianChain":
        """Fit by least squares to every run of `order + 1` steps without a missing value.

        Args:
            sequences: A list of sequences, a table or a path.
            order: How many steps of the past a prediction uses. "auto" chooses by BIC.
            max_order: The highest order that "auto" tries, by default 30.

        Returns:
            A `GaussianChain`, whose first steps have the Gaussian of all such runs.

        Example:
            >>> levels = sumout.GaussianChain(2.0, [0.5], sd=1).sample(5000, seed=0)
            >>> sumout.GaussianChain.fit([levels], order="auto").weights.round(1).tolist()
            [[[0.5]]]
        """
        domain, steps = learn_measurements(sequences)
        (fit, start), d = _least_squares(steps, order, max_order), len(domain.variables)
        weights = fit.weights.reshape(d, -1, d).swapaxes(0, 1)[::-1]
        initial = Gaussian(start.mean, start.covariance()) if len(weights) else None
        chain = cls(fit.intercept, weights, covariance=fit.covariance, initial=initial, names=domain.variables)
        return chain.with_recipe(domain.recipe)

    @property
    def order(self) -> int:
        """How many steps of the past a prediction uses."""
        return len(self.weights)

    @property
    def n_parameters(self) -> int:
        """The free parameters of the intercept, the weights and the noise."""
        d = len(self.variables)
        return d + self.weights.size + d * (d + 1) // 2

    @cached_property
    def stable(self) -> bool:
        """Whether the chain forgets its past, and so has a stationary distribution."""
        return bool(abs(np.linalg.eigvals(self._companion())).max() < 1 - 1e-9)

    def long_run(self) -> Gaussian:
        """Find the stationary distribution of one step.

        Returns:
            The `Gaussian` that each step tends to.

        Raises:
            ModelError: If the chain is not `stable`.

        Example:
            >>> round(sumout.GaussianChain(2.0, [0.6], sd=4).long_run().sd, 6)
            5.0
        """
        mean, covariance, d = *self._stationary("it has no long-run distribution"), len(self.variables)
        return Gaussian(mean[:d], covariance[:d, :d], self.variables)

    def next(self, context: Any = ()) -> Gaussian:
        """Predict the next step, by the Kalman filter if values are missing.

        Args:
            context: The sequence so far.

        Returns:
            The `Gaussian` of the step after it.

        Example:
            >>> sumout.GaussianChain(2.0, [0.5], sd=1).next([10.0, None]).mean.tolist()
            [5.5]
        """
        d = len(self.variables)
        _, means, covariances = self._filter(self._encode(context), 1, np.indices((d, d)).reshape(2, -1).T)
        return Gaussian(means[0], covariances.reshape(d, d), self.variables)

    def forecast(self, context: Any = (), steps: int = 1, *, level: float = 0.95) -> "pd.DataFrame":
        """Predict several steps ahead.

        Args:
            context: The sequence so far.
            steps: How many steps to predict.
            level: The probability of the prediction interval.

        Returns:
            A frame with a row for each step, and its `mean`, `sd`, `low` and `high`. With several variables, a column
            is named (variable, statistic).

        Example:
            >>> sumout.GaussianChain(2.0, [0.5], sd=1).forecast([10.0]).round(2).loc[1].to_dict()
            {'mean': 7.0, 'sd': 1.0, 'low': 5.04, 'high': 8.96}
        """
        if not 0 < as_number(level, "level", ModelError) < 1:
            raise ModelError(f"level must be a probability between 0 and 1, such as 0.95, not {level!r}")
        _, means, variances = self._filter(self._encode(context), as_count(steps, "The number of steps", 1))
        sds, z = np.sqrt(variances), ndtri((1 + level) / 2)
        table = np.dstack([means, sds, means - z * sds, means + z * sds])
        return forecast_frame(table, ["mean", "sd", "low", "high"], self.variables)

    def sample(self, length: int, seed: int | None = None, *, prefix: Any = ()) -> Any:
        past, length = self._encode(prefix), as_count(length, "The length")
        return self.domain.decode(
            self._filter(past, length, random=generator(seed)).means.reshape(length, len(self.variables))
        )

    def to_network(self, steps: int) -> "Network":
        """Unroll the chain into a linear Gaussian network.

        Args:
            steps: The number of steps.

        Returns:
            A `Network` of the variables X1, X2 and so on, or X1_name for vectors.

        Example:
            >>> net = sumout.GaussianChain(2.0, [0.5], sd=1).to_network(3)
            >>> round(net.given({"X1": 10}).marginal("X3").mean, 6)
            5.5
        """
        from sumout.sequence.dynamic.conversion import unrolled

        return unrolled(self, self._nodes, steps)

    def to_dynamic(self) -> "DynamicNetwork":
        """Write the chain as a linear Gaussian dynamic network, which also smooths, and can be given more nodes.

        Returns:
            A `DynamicNetwork` of the variables. One without a name is X.

        Example:
            >>> sumout.GaussianChain(2.0, [0.5, 0.2], sd=1).to_dynamic().nodes[0].parents
            ('X[t-2]', 'X[t-1]')
        """
        from sumout.sequence.dynamic.conversion import as_dynamic

        return as_dynamic(self, self._nodes)

    def __repr__(self) -> str:
        sizes = f"order {self.order}, {self.n_parameters:,} parameters"
        return f"<GaussianChain over {listing(self.variables, 6)}: {sizes}>"

    def _nodes(self, names: Sequence[Label]) -> tuple[list["Node"], list["Node"]]:
        """Those of a step and the initial ones. Each variable is regressed on the past and on those before it."""
        from sumout.network.nodes.continuous import Continuous

        def node(at: int, depth: int, intercept: float, weights: Floats, sd: float) -> "Node":
            on = weights != 0
            if depth > (self.order == 1) and not on[:d].any():  # how far a node looks back says which step it is for
                on[at] = True
            parents = [lagged(names[place % d], depth - place // d) for place in np.flatnonzero(on).tolist()]
            return Continuous.from_arrays(names[at], intercept, weights[on], sd, on=parents)

        d, (first, later) = len(names), self._regressions
        initial = [node(at % d, at // d, *own) for at, own in enumerate(zip(*first, strict=True))] if self.order else []
        return [node(at, self.order, *own) for at, own in enumerate(zip(*later, strict=True))], initial

    def _log_probabilities(self, steps: TimeSteps) -> Floats:
        return self._filter(steps)[0]

    def _filter(
        self, past: TimeSteps, steps: int = 0, pairs: Ints | None = None, random: np.random.Generator | None = None
    ) -> Filtered:
        """With further `steps`: their means and the covariances of `pairs`, by default the variances; or else draws."""
        d = len(self.variables)
        require(64.0 * steps * d, f"{steps:,} further steps")
        values = np.vstack([past.values, np.full((steps, d), np.nan)]) if steps else past.values
        shocks = np.vstack([past.values * np.nan, random.standard_normal((steps, d))]) if random else values[:0]
        pairs = np.arange(d).repeat(2).reshape(d, 2) if pairs is None else pairs
        bounds = np.append(past.bounds[:-1], len(values))
        found = filter_chain(*self._regressions, values, bounds, steps, np.ascontiguousarray(pairs), shocks)
        if not (
            np.isfinite(found.logs).all() and np.isfinite(found.covariances).all() and (abs(found.means) <= LIMIT).all()
        ):
            cause = "a value is too many sds out" if self.stable else "the chain grows without bound; use fewer steps"
            raise DataError(f"The numbers pass the range of a float: {cause}")
        return found

    @cached_property
    def _regressions(self) -> tuple[Regression, Regression]:
        """Of the first `order` steps together, and of a later one."""
        _, within, sds = self.noise.regressions()
        rest, none = np.eye(len(sds)) - within, Regression(sds[:0], within[:0, :0], sds[:0])
        later = Regression(rest @ self.intercept, np.hstack([rest @ self._flat_weights(), within]), sds)
        return Regression(*self.initial.regressions()) if self.initial else none, later

    def _flat_weights(self) -> Floats:
        return self.weights[::-1].swapaxes(0, 1).reshape(len(self.variables), -1)

    def _companion(self) -> Floats:
        """Takes the last `order` steps, oldest first, one step on."""
        d = len(self.variables)
        matrix = np.eye(max(self.order, 1) * d, k=d)
        matrix[-d:, : self.order * d] = self._flat_weights()
        return matrix

    def _stationary(self, consequence: str) -> tuple[Floats, Floats]:
        if not self.stable:
            raise ModelError(f"This chain wanders or grows without bound, so {consequence}")
        matrix, d, repeats = self._companion(), len(self.variables), max(self.order, 1)
        units, shocks = np.tile(self.noise.sds, repeats), np.zeros(matrix.shape)
        shocks[-d:, -d:] = self.noise.correlation
        covariance = solve_discrete_lyapunov(matrix * units / units[:, None], shocks) * np.outer(units, units)
        mean = np.linalg.solve(np.eye(d) - self.weights.sum(axis=0), self.intercept)
        return np.tile(mean, repeats), (covariance + covariance.T) / 2

    def _checked_initial(self, initial: object) -> Gaussian | None:
        d, k = len(self.variables), self.order
        if initial is None and not k:
            return None
        if initial is None:
            mean, covariance = self._stationary("it needs initial=, the Gaussian of its first steps")
        elif not (isinstance(initial, Gaussian) and k and initial.rank == len(initial.names) in (d, k * d)):
            raise ModelError(
                f"initial= must be a Gaussian that is not singular, of the {k * d:,} numbers in the first {k:,} steps, "
                "or of one step"
            )
        else:
            named = set(initial.variables) == set(self.variables)
            given, repeats = initial.marginal(*self.variables) if named else initial, k * d // initial.rank
            mean, covariance = np.tile(given.mean, repeats), block_diag(*[given.covariance] * repeats)
        return Gaussian(mean, covariance, [name for step in range(k) for name in self.domain.node_names(step + 1)])


def _checked_weights(weights: Any, d: int) -> Floats:
    given = as_numbers(weights, "The weights", ModelError)
    fits = not given.size or (d == 1 and given.ndim < 2) or (given.ndim < 4 and given.shape[-2:] == (d, d))
    if not (fits and np.isfinite(given).all()):
        each = "a finite number" if d == 1 else f"a {d} by {d} matrix of finite numbers"
        raise ModelError(f"The weights must list {each} for each earlier step, the latest first")
    require(96.0 * (given.size / d + d) ** 2, f"A chain of order {given.size // d**2:,}", "Use a lower order.")
    return frozen(given.reshape(-1, d, d).copy())


def _checked_noise(sd: object, covariance: Any, names: Labels) -> Gaussian:
    if (sd is None) == (covariance is None):
        raise ModelError("Give the noise as either sd= or covariance=")
    if sd is not None:
        covariance = np.eye(len(names)) * np.square(np.clip(as_number(sd, "sd", ModelError), 0, 10 * LIMIT))
    noise = Gaussian(np.zeros(len(names)), covariance, names.values)
    if noise.rank < len(names):
        raise ModelError("The noise must have an sd above 0 in every direction, or a sequence has no density")
    return noise


def _least_squares(steps: TimeSteps, order: int | str, max_order: int | None) -> tuple[LeastSquares, Moments]:
    """The regression of a step on the `order` before it, over the runs of complete steps; and the moments of those."""
    values, bounds, *_ = steps
    d, depths = values.shape[1], _depths(values, bounds)
    if order == "auto":
        order = _best_order(values, depths, _MAX_ORDER if max_order is None else as_count(max_order, "max_order"))
    elif max_order is not None:
        raise ModelError(Message("A highest order is for choosing the order", CHOOSE_ORDER))
    order = as_count(order, "The order, unless it is 'auto',")
    runs, possible = np.count_nonzero(depths >= order), int(np.maximum(np.diff(bounds) - order, 0).sum())
    if runs <= (order + 1) * d:
        raise DataError(
            f"Order {order:,} needs more than {(order + 1) * d:,} runs of {order + 1:,} complete steps, and the "
            f"sequences hold {runs:,}. Give more steps, or a lower order"
        )
    if runs < possible:
        notice(f"{possible - runs:,} of {possible:,} runs of {order + 1:,} steps miss a value, and were not fitted to")
    moments, past = _moments(values, depths, order), order * d
    if _root(moments) is None:
        raise DataError(
            f"At order {order:,} a variable is constant, or follows exactly from the others and from earlier steps, "
            "so it has no noise. Leave it out, or use a lower order"
        )
    return moments.regress(range(past, past + d), range(past)), moments.select(range(past))


def _depths(values: Floats, bounds: Ints) -> Ints:
    """For each step, how many complete steps of its sequence come right before it; -1 if it is not complete itself."""
    places = np.arange(len(values))
    starts = np.where(np.isnan(values).any(axis=1), places + 1, np.repeat(bounds[:-1], np.diff(bounds)))
    return np.asarray(places - np.maximum.accumulate(starts))


def _moments(values: Floats, depths: Ints, order: int) -> Moments:
    """Of the complete runs of `order + 1` steps, each as one row."""
    d, width = values.shape[1], (order + 1) * values.shape[1]
    require_room(width)
    rows, firsts = sliding_window_view(values.ravel(), width)[::d], np.flatnonzero(depths >= order) - order
    size = max(1, _CHUNK_CELLS // width)
    return sum((Moments.of(rows[firsts[at : at + size]]) for at in range(0, len(firsts), size)), Moments.empty(width))


def _root(moments: Moments) -> Floats | None:
    """The Cholesky factor of the covariance, unless that is singular."""
    factor = CovarianceRoot.of_covariance(moments.mean, moments.covariance())
    return factor.root if factor.rank == len(moments.mean) else None


def _best_order(values: Floats, depths: Ints, top: int) -> int:
    """By BIC on the same steps for all. The highest order tried keeps half of the steps, and some for each weight."""
    d, runs = values.shape[1], np.bincount(depths[depths >= 0])[::-1].cumsum()[::-1]
    enough = (2 * runs >= runs[:1]) & (runs >= _RUNS_PER_WEIGHT * d * np.arange(1, len(runs) + 1))
    if (top := min(top, int(enough.sum()) - 1)) <= 0:
        return 0
    moments, n, costs = _moments(values, depths, top), runs[top], []
    for order in range(top + 1):
        if (root := _root(moments.select(range((top - order) * d, (top + 1) * d)))) is None:
            return order  # the fit then says why it has no noise
        costs.append(2 * n * np.log(np.diagonal(root)[-d:]).sum() + order * d * d * math.log(n))
    return int(np.argmin(costs))
