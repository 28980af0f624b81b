"""Distributions as samples show them."""

import math
from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from sumout.arrays import Floats
from sumout.distributions.categorical import Marginal
from sumout.distributions.mixture import ContinuousDistribution
from sumout.errors import Unreliable
from sumout.labels import Label, Labels

_KERNELS = 2048


class SampledMarginal(Marginal):
    """A `Marginal` that was estimated from samples.

    Looking up a state that `Numerical` sought in vain, and could not prove impossible, raises `Unreliable`. The other
    states can be read, and `to_dict` lists all.

    Attributes:
        stderr: The standard error of each state's probability.
        effective_samples: About how many independent draws the estimate is worth.

    Example:
        >>> belief = sumout.example("asia").given(method=sumout.Sampling(10_000)).marginal("Smoker")
        >>> round(belief["yes"], 1), belief.stderr["yes"] < 0.01
        (0.5, True)
    """

    __slots__ = ("_unfound", "effective_samples", "stderr")

    stderr: Marginal

    def __init__(
        self,
        labels: Labels,
        probabilities: Floats,
        errors: Floats,
        effective_samples: float,
        unfound: Mapping[int, str] = {},
    ) -> None:
        super().__init__(labels, probabilities.tolist())
        self.stderr = Marginal(labels, errors.tolist())
        self.effective_samples, self._unfound = effective_samples, unfound

    def __getitem__(self, state: object) -> float:
        p = super().__getitem__(state)
        if self._unfound and (refusal := self._unfound.get(self._labels.index(state))):
            raise Unreliable(refusal)
        return p

    def __contains__(self, state: object) -> bool:
        return state in self.stderr

    def _text(self, state: Label, p: float) -> str:
        return f"0 +/- {self.stderr[state]:.2g}" if self.stderr[state] and not p else super()._text(state, p)


class SampledNumber(ContinuousDistribution):
    """The distribution of a continuous variable, estimated from samples. Its `pdf` is a kernel density estimate.

    Attributes:
        stderr: The standard error of `mean`.
        effective_samples: About how many independent draws the estimate is worth.

    Example:
        >>> net = sumout.Network([sumout.Continuous("Height", sumout.Linear(170, sd=10))])
        >>> height = net.given(method=sumout.Sampling(10_000)).marginal("Height")
        >>> round(height.mean), round(height.sd)
        (170, 10)
    """

    stderr: float
    effective_samples: float
    _draw: Callable[[], Floats]

    def __init__(
        self,
        mean: float,
        variance: float,
        stderr: float,
        effective: float,
        draw: Callable[[], Floats],
        integrate: Callable[[Floats, bool], tuple[Floats, Floats]] | None = None,
    ) -> None:
        self._set(mean=mean, variance=variance, stderr=stderr, effective_samples=effective)
        self._set(_draw=draw, _integrate=integrate)

    def _tails(self, x: Floats, upper: bool) -> tuple[Floats, Floats | float]:
        if self._integrate and x.size:
            return self._integrate(x, upper)
        below, n = np.searchsorted(self._values, x, side="right"), len(self._values)
        p, worth = (n - below if upper else below) / n, min(self.effective_samples, n)
        return p, np.sqrt((p * (1 - p) + 1 / worth) / worth)

    def _quantile(self, shares: Floats) -> Floats:
        beyond = np.minimum(shares, 1 - shares) * len(self._values)
        if self._integrate and ((beyond > 0) & (beyond < 1)).any():
            raise Unreliable(
                "No sample lies as far out as this quantile. The probabilities of tails reach further; ask for those"
            )
        return np.quantile(self._values, shares, method="inverted_cdf")

    def _pdf(self, x: Floats) -> Floats:
        """The bandwidth follows Silverman's rule, with the spread read from the gaps between quantiles.

        So the distance between separate modes does not blur them.
        """
        centres = self._quantile((np.arange(_KERNELS) + 0.5) / _KERNELS)
        gaps = np.diff(centres[:: _KERNELS // 32])
        if not gaps.any():
            return np.where(x == centres[0], math.inf, 0.0)
        width = 9 * np.median(gaps[gaps > 0]) * min(self.effective_samples, len(self._values)) ** -0.2
        total = sum(np.exp(-0.5 * np.minimum(np.abs(x - centre) / width, 40) ** 2) for centre in centres)
        return np.asarray(total / (_KERNELS * width * math.sqrt(math.tau)))

    @cached_property
    def _values(self) -> Floats:
        return np.sort(self._draw())
