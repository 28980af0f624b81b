"""What a network believes with no findings. An edit that takes a parent away averages over that."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sumout import (
    Continuous,
    Discrete,
    Exact,
    Label,
    Linear,
    LogMarginal,
    Network,
    Node,
    Sampling,
    SumoutError,
    collect_notices,
)
from sumout.web import limits

Floats: TypeAlias = NDArray[np.float64]

_SAMPLES = 10_000
"""Behind a prior that has no quick exact answer. Their seed is fixed, so an edit gives the same model every time."""


class Priors:
    """Each option of a decision counts as equally likely."""

    def __init__(self, net: Network) -> None:
        self._net = net
        self._found: dict[Label, Any] = {}

    def shares(self, name: Label) -> Floats:
        """The probability of each state."""
        return np.array(self._marginal(name))

    def shares_of_bins(self, name: Label, cuts: Sequence[float]) -> Floats:
        """The probability of each bin of a number. A cut belongs to the bin above it."""
        below = self._marginal(name).cdf(np.nextafter(cuts, -np.inf)) if cuts else []
        return np.diff([0, *below, 1]).clip(0)

    def moments(self, name: Label) -> tuple[float, float]:
        """The mean and the variance, on the scale that the weights of the variable's children are on."""
        found, scale = self._marginal(name), self._net[name].scale
        if scale and not isinstance(found, LogMarginal):
            logs = scale.apply(found.quantile(np.linspace(0.001, 0.999, 500)))
            return float(logs.mean()), float(logs.var())
        found = found.log if scale else found
        return found.mean, found.sd**2

    def middle(self, name: Label) -> float:
        """A round number near the median."""
        low, median, high = self._marginal(name).quantile([0.25, 0.5, 0.75]).tolist()
        return float(round(median, -int(np.floor(np.log10(high - low)))) if high > low else median) + 0.0

    def _marginal(self, name: Label) -> Any:
        if name not in self._found:
            self._found[name] = self._inferred(name)
        return self._found[name]

    def _inferred(self, name: Label) -> Any:
        relevant = {name, *self._net.graph.ancestors(name)}
        net = Network(
            flat(node) if node.role == "decision" else node for node in self._net.nodes if node.name in relevant
        )
        # A model that cannot be answered must still be open to the edit that mends it.
        with suppress(SumoutError), collect_notices():
            is_quick = net.is_exact and net.cost(targets=[name]).operations <= limits.QUICK_OPERATIONS
            return net.given(method=Exact(limits.QUESTION_MEMORY) if is_quick else Sampling(_SAMPLES)).marginal(name)
        return Network([flat(net[name])]).given().marginal(name)


def flat(node: Node) -> Node:
    """A node with the same domain and no parents: equally likely states, or a standard normal."""
    if not node.is_discrete:
        return Continuous(node.name, Linear(0, sd=1), scale=node.scale, **node.notes)
    shares = np.full(len(node.states), 1 / len(node.states))
    return Discrete.from_array(node.name, node.states, shares, cuts=node.cuts, bounds=node.bounds, **node.notes)
