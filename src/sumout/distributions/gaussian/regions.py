"""Regions of a Gaussian: the probability of a box, and the ellipse that holds a given probability."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv, ndtr, ndtri

from sumout.arguments import as_count
from sumout.arrays import Floats
from sumout.distributions.gaussian.factor import CovarianceRoot, deviations, lengths
from sumout.distributions.probability import Probability
from sumout.errors import Message, Remedy, Unreliable

_REPEATS = 12
_CONFIDENCE = 4.0
"""With 12 repeats, Student's t stays within this 998 times in 1,000."""
_NARROW = 0.01  # the log density changes by less than this across a narrow interval
_BLOCK = 1 << 12
_MOST_EVALUATIONS = 1 << 28


class _Step(NamedTuple):
    """Bounds on one standard normal, given the earlier ones `z`: each of lower <= it + weights @ z <= upper."""

    weights: Floats
    lower: Floats
    upper: Floats
    width: Floats  # upper - lower, from before rounding could close the gap


def box_probability(
    factor: CovarianceRoot, lower: Floats, upper: Floats, tolerance: float, rng: np.random.Generator
) -> Probability:
    """The probability that each variable lies within its bounds, ends included, to within `tolerance`.

    This is Genz's (1992) separation of variables, on scrambled Sobol points.
    """
    sds, slack = lengths(factor.root), deviations(factor.slack)
    with np.errstate(over="ignore"):
        width = np.subtract(upper, lower, out=np.zeros(len(sds)), where=upper > lower)
    lower, upper, varying = lower - factor.mean, upper - factor.mean, sds > 0
    if ((lower > slack) | (upper < -slack))[~varying].any() or (width == 0)[varying].any():
        return Probability(0.0)
    bounded = varying & (np.isfinite(lower) | np.isfinite(upper))
    noise = 4 * deviations(factor.noise)[bounded]
    steps = _separated(factor.root[bounded], noise, lower[bounded], upper[bounded], width[bounded])
    if all(abs(step.weights).max(initial=0) < 1e-14 for step in steps):
        return Probability(float(_integrand(steps, np.full((len(steps), 1), 0.5))[0]))
    from scipy.stats import qmc

    engines = [qmc.Sobol(len(steps), rng=rng) for _ in range(_REPEATS)]
    sums, n = np.zeros(_REPEATS), 0
    while True:
        for _ in range(max(1, n // _BLOCK)):  # Sobol points are balanced in powers of two
            sums += [_integrand(steps, engine.random(_BLOCK).T).sum() for engine in engines]
            n += _BLOCK
        p, stderr = float(sums.mean() / n), float(sums.std(ddof=1) / n / np.sqrt(_REPEATS))
        error, work = _CONFIDENCE * stderr, n * _REPEATS * len(steps)
        if error <= tolerance:
            return Probability(p, stderr)
        # In many dimensions the error falls no faster than 1 / n, so a hopeless case shows early.
        if work * max(2, (error / tolerance) ** (1 if len(steps) > 4 else 0.5)) > _MOST_EVALUATIONS:
            raise Unreliable(
                Message(
                    f"The probability is {p:.6g} to within {error:.1g}, and reaching {tolerance:g} would take too long",
                    Remedy("allow a larger error", "tolerance"),
                )
            )


def _separated(root: Floats, noise: Floats, lower: Floats, upper: Floats, width: Floats) -> list[_Step]:
    """Triangulate, taking the tightest bound first. A variable that has no freedom left bounds the current step."""
    steps: list[_Step] = []
    loadings, expected = np.zeros((len(root), 0)), np.zeros(len(root))
    while len(root):
        sds = lengths(root)
        mass, middle = _truncated((lower - expected) / sds, (upper - expected) / sds, width / sds, 0.5)
        first = int(mass.argmin())
        axis = root[first] / sds[first]
        column = root @ axis
        root = root - np.outer(column, axis)
        done = (lengths(root) <= noise) & (column != 0)
        done[first] = True
        ends = np.sort(np.array([lower[done], upper[done]]) / column[done], axis=0)
        steps.append(_Step(loadings[done] / column[done, None], ends[0], ends[1], width[done] / abs(column[done])))
        loadings, expected = np.column_stack([loadings, column]), expected + column * middle[first]
        root, noise, lower, upper, width, loadings, expected = (
            each[~done] for each in (root, noise, lower, upper, width, loadings, expected)
        )
    return steps


def _integrand(steps: list[_Step], uniforms: Floats) -> Floats:
    """For `uniforms` (steps, points), the product of the probabilities of staying in bounds at each step."""
    product, z = np.ones(uniforms.shape[1]), np.empty(uniforms.shape)
    for i, step in enumerate(steps):
        shift = step.weights @ z[:i]
        lows, highs, narrowest = step.lower[:, None] - shift, step.upper[:, None] - shift, step.width.argmin()
        low, high = lows.max(axis=0), highs.min(axis=0)
        width = np.where((low == lows[narrowest]) & (high == highs[narrowest]), step.width[narrowest], high - low)
        mass, z[i] = _truncated(low, high, width, uniforms[i])
        product *= mass
    return product


def _truncated(low: Floats, high: Floats, width: Floats, share: Floats | float) -> tuple[Floats, Floats]:
    """A standard normal's mass between bounds, and its quantile there. The upper tail is mirrored, to keep digits."""
    mirrored = low > -high
    start, end = ndtr(np.where(mirrored, -high, low)), ndtr(np.where(mirrored, -low, high))
    mass = np.maximum(end - start, 0)
    if (narrow := (width > 0) & (width < _NARROW / np.maximum(abs(low), 1))).any():
        mass[narrow] = _narrow_mass(low[narrow] + width[narrow] / 2, width[narrow])
    z = np.clip(ndtri(np.minimum(start + np.where(mirrored, 1 - share, share) * mass, 1)), -40, 40)
    return mass, np.where(mirrored, -z, z)


def _narrow_mass(middle: Floats, width: Floats) -> Floats:
    """By three-point Gauss-Legendre quadrature, where the difference of two tails would cancel."""
    points = np.clip(middle + np.sqrt(0.15) * width * np.array([[-1], [0], [1]]), -40, 40)
    return np.asarray(np.array([5, 8, 5]) / 18 @ np.exp(-(points**2) / 2) * width / np.sqrt(2 * np.pi))


class Ellipse(NamedTuple):
    """An ellipse of equal density, from `Gaussian.ellipse`. For a singular Gaussian it is a segment or a point.

    Attributes:
        center: The mean.
        radii: The long and the short half-axis.
        angle: Of the long half-axis, in degrees from the first variable.

    Example:
        >>> round(sumout.Gaussian.bivariate([0, 0], [1, 1], 0.5).ellipse().angle)
        45
    """

    center: tuple[float, float]
    radii: tuple[float, float]
    angle: float

    def points(self, n: int = 200) -> Floats:
        """Trace the outline, ending where it starts.

        Args:
            n: The number of points.

        Returns:
            An array of shape (n, 2).

        Example:
            >>> sumout.Gaussian.bivariate([0, 0], [1, 1], 0.5).ellipse().points(50).shape
            (50, 2)
        """
        turn, angle = np.linspace(0, 2 * np.pi, as_count(n, "The number of points", 2)), np.radians(self.angle)
        outline = (self.radii[0] * np.cos(turn) + 1j * self.radii[1] * np.sin(turn)) * np.exp(1j * angle)
        return np.column_stack([self.center[0] + outline.real, self.center[1] + outline.imag])


def ellipse_of(factor: CovarianceRoot, probability: float) -> Ellipse:
    """The squared Mahalanobis distance is chi-squared, with the rank for its degrees of freedom."""
    axes, sds, _ = np.linalg.svd(np.pad(factor.root, ((0, 0), (0, 2 - factor.rank))))
    sds[factor.rank :] = 0
    long, short = (sds * np.sqrt(2 * gammaincinv(max(factor.rank, 1) / 2, probability))).tolist()
    angle = 90 - (90 - float(np.degrees(np.arctan2(axes[1, 0], axes[0, 0])))) % 180
    return Ellipse((float(factor.mean[0]), float(factor.mean[1])), (long, short), angle)
