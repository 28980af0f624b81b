"""The base of the distributions that a formula can draw from.

A draw is a rising function of one standard normal, its noise. So a whole model is a function of independent standard
normals, which can be stratified, tilted towards a rare event, or held fixed while a cause is changed. Both tails keep
their relative accuracy. As with operations, NaN means undefined and callers silence NumPy's warnings.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np

from sumout.formula import special
from sumout.formula.operations import Numbers

_NARROW = 1e-7  # of a tail: a difference of two tails that is smaller has lost half its digits


class Span(NamedTuple):
    """An interval, with the probabilities below it, within it and above it."""

    low: Numbers
    high: Numbers
    below: Numbers
    mass: Numbers
    above: Numbers


class Family(ABC):
    """A family of distributions. Every method takes the parameters last, in the order of `parameters`."""

    parameters: ClassVar[tuple[str, ...]]
    requirement: ClassVar[str]
    """What `is_valid` asks, in words."""
    by_keyword: ClassVar[bool] = False
    """Tools disagree on the order or the meaning of the parameters, so they must be named."""
    counts: ClassVar[range] = range(0)
    """If the parameters are a list, how long it may be. `parameters` then only shows its form."""
    is_count: ClassVar[bool] = False
    """The values are whole numbers, and the density is a probability."""

    def signature(self, name: str) -> str:
        """A draw as it is written, with the names of the parameters in their places."""
        return f"{name}({', '.join(key + '=' * self.by_keyword for key in self.parameters)})"

    @abstractmethod
    def is_valid(self, *parameters: Numbers) -> Any: ...

    def support(self, *parameters: Numbers) -> tuple[Numbers, Numbers]:
        """The least and the greatest value, each monotone in every parameter."""
        return 0.0, math.inf

    def draw(self, noise: Numbers, *parameters: Numbers) -> Numbers:
        return self._checked(self._from_normal(noise, *parameters), parameters)

    def log_density(self, x: Numbers, *parameters: Numbers) -> Numbers:
        low, high = self.support(*parameters)
        inside = (x >= low) & (x <= high) & np.isfinite(x) & (x == np.floor(x) if self.is_count else True)
        return self._checked(np.where(inside, self._log_density(x, *parameters), -np.inf), parameters)

    def tails(self, x: Numbers, *parameters: Numbers) -> tuple[Numbers, Numbers]:
        """P(X <= x) and P(X > x)."""
        if np.ndim(x) == 0 and np.isinf(x):
            return np.float64(x > 0), np.float64(x < 0)
        (low, high), x = self.support(*parameters), np.floor(x) if self.is_count else x
        below, above = self._tails(np.clip(x, low, high), *parameters)
        inside = np.logical_not((x < low) | (x >= high))
        return np.where(inside, below, x >= high), np.where(inside, above, x < high)

    def chances(self, is_above: bool, limit: Numbers, *parameters: Numbers) -> Numbers:
        """Lines over the cases: the probabilities that a draw is not and is above a limit, or else below it."""
        below, above = self.tails(limit, *parameters)
        lines = np.array(np.broadcast_arrays(*((below, above) if is_above else (above, below)), *parameters)[:2])
        return self._checked(lines, parameters).reshape(2, -1)

    def span(self, low: Numbers, high: Numbers, *parameters: Numbers) -> Span:
        """The interval includes its ends."""
        if self.is_count:  # arithmetic may have moved an end off a whole number
            low, high = np.ceil(low - 1e-9), np.floor(high + 1e-9)
        (below, from_low), (to_high, above) = (
            self.tails(low - self.is_count, *parameters),
            self.tails(high, *parameters),
        )
        mass = np.maximum(np.where(below > 0.5, from_low - above, to_high - below), 0.0)
        if not self.is_count and np.any(narrow := (mass < _NARROW * np.minimum(below, above)) & (high > low)):
            mass = np.where(narrow, (high - low) * np.exp(self.log_density(low / 2 + high / 2, *parameters)), mass)
        return Span(low, high, below, self._checked(mass, parameters), above)

    def draw_within(self, noise: Numbers, span: Span, *parameters: Numbers) -> Numbers:
        """A draw from the distribution truncated to a span."""
        below, above = span.below + special.ndtr(noise) * span.mass, span.above + special.ndtr(-noise) * span.mass
        value = self._quantile(np.minimum(below, above), above < below, *parameters)
        return self._checked(np.clip(value, span.low, span.high), parameters)

    def _checked(self, result: Numbers, parameters: tuple[Numbers, ...]) -> Numbers:
        return result if np.all(valid := self.is_valid(*parameters)) else np.where(valid, result, np.nan)

    def _from_normal(self, noise: Numbers, *parameters: Numbers) -> Numbers:
        return self._quantile(special.ndtr(-np.abs(noise)), noise > 0, *parameters)

    @abstractmethod
    def _log_density(self, x: Numbers, *parameters: Numbers) -> Numbers: ...

    @abstractmethod
    def _tails(self, x: Numbers, *parameters: Numbers) -> tuple[Numbers, Numbers]: ...

    @abstractmethod
    def _quantile(self, tail: Numbers, upper: Any, *parameters: Numbers) -> Numbers:
        """The value that has the probability `tail` above it where `upper`, and elsewhere below it."""
