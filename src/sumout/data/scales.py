"""The log scale of a skewed variable. Models work on that scale, and convert whatever a user gives or gets."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sumout.arguments import is_finite
from sumout.arrays import Floats
from sumout.errors import Message, ModelError
from sumout.labels import Label
from sumout.remedies import refitting

_LEAST_ROWS, _MOST_ZEROS = 30, 0.5
_LEAST_GAIN, _LEAST_GAIN_BY_ROW = 5.0, 0.05
"""In nats, over a normal distribution. A log-normal one gains the second from an sd of about 0.26 in the logarithm."""
_SHIFTS = (0.01, 0.03, 0.1, 0.3, 1.0)  # in medians
_SPARE_ZEROS = 0.02  # the probability that a shift may give to 0, beyond its share of the rows


@dataclass(frozen=True)
class LogScale:
    """Makes a `Continuous` variable x log-normal: its cases, and its children's weights, are of log(x + shift).

    Evidence, answers and samples are in the units of x, which is never negative: what would fall below 0 counts as 0.

    Args:
        shift: Added before the logarithm is taken. With one above 0, x may be 0.

    Example:
        >>> price = sumout.Continuous("Price", sumout.Linear(np.log(20), sd=1), scale=sumout.LogScale())
        >>> sumout.Network([price]).given().marginal("Price").quantile([0.05, 0.5]).round(1).tolist()
        [3.9, 20.0]
    """

    shift: float = 0.0

    def __post_init__(self) -> None:
        if isinstance(self.shift, bool) or not is_finite(self.shift) or self.shift < 0:
            raise ModelError(f"The shift of a log scale must be a finite number, 0 or more, not {self.shift!r}")
        object.__setattr__(self, "shift", float(self.shift))

    def apply(self, values: Any) -> Floats:
        """The values on this scale, with -inf for those that it `excludes`.

        :meta private:
        """
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(np.where(values < 0, 0.0, values + self.shift)))

    def restore(self, logs: Any) -> Floats:
        """The values in the user's units.

        :meta private:
        """
        with np.errstate(over="ignore"):
            return np.where(logs <= self.apply(0.0), 0.0, np.maximum(np.exp(logs) - self.shift, 0))

    def excludes(self, values: Any) -> Any:
        """Which values have no logarithm.

        :meta private:
        """
        return (values < 0) | (values + self.shift == 0)

    def refusal(self, name: Label, value: float) -> str:
        """Say why a value is excluded.

        :meta private:
        """
        return Message(
            f"{name!r} is on a log scale, so it cannot be {value:.15g}",
            refitting("have a model that allows it", kinds={str(name): "continuous"}),
        )

    def text(self, name: Label) -> str:
        """A variable on this scale, such as `log(Fare + 2)`.

        :meta private:
        """
        return f"log({name} + {self.shift:g})" if self.shift else f"log({name})"

    def moments(self, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
        """The mean and variance in the user's units of each of some normal distributions on this scale.

        :meta private:
        """
        with np.errstate(all="ignore"):
            level = np.exp(means + variances / 2)
            mean, variance = level - self.shift, level**2 * np.expm1(variances)
            if self.shift:  # the first two moments of the part that is raised to 0
                from scipy.special import ndtr

                sds, shift = np.sqrt(variances), self.shift
                below = [ndtr((math.log(shift) - means) / sds - power * sds) for power in range(3)]
                first = shift * below[0] - level * below[1]
                second = shift**2 * below[0] - 2 * shift * level * below[1] + level**2 * np.exp(variances) * below[2]
                mean, variance = mean + first, variance - second - first * (2 * mean + first)
        spread = variances > 0
        return np.where(spread, np.maximum(mean, 0), self.restore(means)), np.where(spread, np.maximum(variance, 0), 0)

    def centre(self, means: Floats | float, sds: Floats | float) -> Floats:
        """On this scale, the median of the log-normal distribution with this mean and sd in the user's units.

        :meta private:
        """
        return np.asarray(self.apply(means) - np.log1p((sds / (means + self.shift)) ** 2) / 2)


def log_jacobian(scales: Iterable[LogScale | None], numbers: Iterable[Any]) -> Any:
    """What turns the log density of some variables on their scales into that in the user's units.

    `numbers` has a value or an array for each, on its scale, with NaN where it is not observed.
    """
    return -sum((np.nan_to_num(values) for scale, values in zip(scales, numbers, strict=True) if scale), 0.0)


def log_scales_for(values: Floats, weights: Floats | None = None, forced: bool = False) -> list[LogScale]:
    """The log scales worth trying for a column, the best first: none unless it is skewed or they are `forced`.

    One has a shift too small to matter, which only lets a later value be 0. Another may have a larger one, which keeps
    zeros and small values from stretching the logarithm's left tail, and so from inflating the mean.
    """
    weights = np.ones(len(values)) if weights is None else weights
    kept = ~np.isnan(values) & (weights > 0)
    values, weights = values[kept], weights[kept]
    if not (values > 0).any() or values.min() < 0 or values.min() == values.max() or values.max() > 1e100:
        return [LogScale(1.0)] if forced else []
    shares, rows = weights / weights.sum(), max(weights.sum(), len(weights))
    zeros, gaps = float(shares[values == 0].sum()), (values - shares @ values) / values.max()
    if not forced and (rows < _LEAST_ROWS or zeros > _MOST_ZEROS or shares @ (gaps * gaps * gaps) <= 0):
        return []
    positive = values[values > 0]
    slight, median = LogScale(_round(positive.min() / 100)), float(np.median(positive))
    fits = {slight: _censored_fit(values, shares, slight)[0]}
    least = _censored_fit(values, shares, None)[0] + max(_LEAST_GAIN / rows, _LEAST_GAIN_BY_ROW)
    for scale in (LogScale(_round(median * each)) for each in _SHIFTS):
        fit, at_zero = _censored_fit(values, shares, scale)
        if scale.shift > slight.shift and at_zero <= zeros + _SPARE_ZEROS:
            fits[scale] = fit - _LEAST_GAIN / rows
    best = max(fits, key=fits.__getitem__)
    return list(dict.fromkeys([best] if zeros else [best, slight])) if forced or fits[best] > least else []


def _censored_fit(values: Floats, shares: Floats, scale: LogScale | None) -> tuple[float, float]:
    """The mean log-likelihood of a normal distribution on a scale, and its probability of 0 or less.

    A zero is judged by that probability. Its density would grow without bound as the shift shrinks.
    """
    logs, edge = (scale.apply(values), math.log(scale.shift)) if scale else (values, 0.0)
    mean = float(shares @ logs)
    if not (sd := math.sqrt(shares @ (logs - mean) ** 2)):
        return -math.inf, 0.0
    at_zero = math.erfc((mean - edge) / (sd * math.sqrt(2))) / 2
    densities = -0.5 * ((logs - mean) / sd) ** 2 - math.log(sd * math.sqrt(math.tau)) - (logs if scale else 0)
    return float(shares @ np.where(values > 0, densities, math.log(max(at_zero, 1e-300)))), at_zero


def _round(number: float) -> float:
    return max(float(f"{number:.0e}"), 1e-300)
