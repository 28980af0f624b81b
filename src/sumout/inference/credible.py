"""Credible intervals: an answer in each of many networks that are drawn from the posterior of a fitted one."""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sumout import memory
from sumout.arguments import as_count, is_finite
from sumout.arrays import Floats
from sumout.errors import EvidenceError, ModelError, listing
from sumout.labels import Label
from sumout.network.base import BaseNetwork
from sumout.network.classifiers.additive import AdditiveForm
from sumout.network.classifiers.discriminant import DiscriminantForm
from sumout.network.network import Network
from sumout.network.nodes.node import Estimation, Node
from sumout.network.provenance import Provenance
from sumout.threads import checkpoint
from sumout.time_limit import Workload, charge

_DRAWS, _IN_TAILS = 1000, 40  # by default, the least number of draws, and of those that lie outside the interval
_FEWER = 4  # times, where each takes a numerical or sampled answer
_BLOCK_CELLS = 1 << 15  # the parameters of one node that are drawn at a time
_TOGETHER = 25  # the draws of a whole classifier that are made at a time
_NEGLIGIBLE = 1e-3
_DRAW, _DRAW_EACH = 2e5, 100.0  # the operations that a draw is worth, and more for each parameter


@dataclass(frozen=True)
class Credibility:
    """The checked settings of an interval."""

    level: float
    draws: int
    seed: int

    @classmethod
    def of(cls, level: float, draws: int | None, seed: int, is_exact: bool) -> "Credibility":
        if not (is_finite(level) and 0 < level < 1):
            raise ModelError(f"The level of an interval lies between 0 and 1, such as 0.95, not {level!r}")
        least, usual = math.ceil(2 / (1 - level) - 1e-9) - 1, max(_DRAWS, round(_IN_TAILS / (1 - level)))
        usual //= 1 if is_exact else _FEWER
        draws = usual if draws is None else as_count(draws, f"For a level of {level}, draws", max(2, least))
        return cls(float(level), draws, as_count(seed, "seed"))


class ParameterPosterior:
    """The doubt about the parameters that bear on some variables.

    Attributes:
        network: Those variables and their ancestors, in the order that they had.
    """

    def __init__(self, net: BaseNetwork, names: Iterable[Label], settings: Credibility) -> None:
        if not isinstance(net, Network) or not net.provenance or net.provenance.statistics is None:
            raise ModelError(
                "An interval needs the counts behind a network, and this one keeps none: only one that was fitted or "
                "learned, and if saved then as .json, does. A classifier from learn loses them when it is edited"
            )
        relevant = net.graph.ancestors(*(names := [*names, *net.constraints])).union(names)
        self.network, self.settings = Network(node for node in net.nodes if node.name in relevant), settings
        self._record = net.provenance
        self._whole: AdditiveForm | DiscriminantForm | None = None
        if self._record.classifies is not None:
            self._whole = AdditiveForm(net) if net.is_discrete else DiscriminantForm(net)
            return
        fitted = [node for node in self.network.nodes if not node.is_fixed and node.name not in self._record.edited]
        _require_honest(self.network, fitted, self._record)
        self._told = dict(zip((node.name for node in fitted), self._record.estimations(fitted), strict=True))

    def bounds(self, answer: Callable[[Network], Floats], estimate: Floats, is_probability: Sequence[bool]) -> Floats:
        """(2, *estimate.shape): the equal-tailed interval of each answer, which always holds the fitted network's own.

        `is_probability` goes with the first axis.
        """
        draws, work = self.settings.draws, _DRAW + _DRAW_EACH * self.network.n_parameters
        memory.require(8 * draws * estimate.size, f"An interval from {draws:,} draws", "Ask for a lower level.")
        found, workload = np.empty((*estimate.shape, draws)), Workload(draws, "draws of the parameters")
        for at, network in zip(range(draws), self.networks(), strict=False):
            checkpoint()
            with workload.part():
                charge(work)
                found[..., at] = answer(network)
        outside = max(1, int((draws + 1) * (1 - self.settings.level) / 2 + 1e-9))
        found.partition([outside - 1, draws - outside])
        low, high = np.minimum(found[..., outside - 1], estimate), np.maximum(found[..., -outside], estimate)
        # The data cannot tell so small a probability from 0, which may well be the truth.
        shares = np.flatnonzero(is_probability)
        lower, upper = low[shares], high[shares]
        low[shares] = np.where(lower < _NEGLIGIBLE * upper, 0.0, lower)
        high[shares] = np.where(1 - upper < _NEGLIGIBLE * (1 - lower), 1.0, upper)
        return np.array([low, high])

    def networks(self) -> Iterator[Network]:
        """Endless draws. A node's depend only on the seed, so those for two questions can be paired."""
        network = self.network
        for drawn in self._together(self._whole) if self._whole else self._apart():
            yield (network := network.with_parameters([drawn.get(node.name, node) for node in network.nodes]))

    def _together(self, whole: AdditiveForm | DiscriminantForm) -> Iterator[dict[Label, Node]]:
        rng = np.random.default_rng(self.settings.seed)
        while True:
            yield from whole.draws(_TOGETHER, rng)

    def _apart(self) -> Iterator[dict[Label, Node]]:
        """Each node has random numbers of its own, so that its draws do not depend on the question."""
        streams = {name: self._nodes(self.network[name], told) for name, told in self._told.items()}
        while True:
            yield {name: next(stream) for name, stream in streams.items()}

    def _nodes(self, node: Node, told: Estimation) -> Iterator[Node]:
        rng = np.random.default_rng([self.settings.seed, zlib.crc32(repr(node.name).encode())])
        size, kept = min(_DRAWS, 1 + _BLOCK_CELLS // (1 + node.n_parameters)), self._record.statistics or {}
        while True:
            yield from node.draws(kept[node.name].values, self._record.shown.get(node.name), told, size, rng)


def _require_honest(network: Network, fitted: Sequence[Node], record: Provenance) -> None:
    """Refuse where the statistics do not say how sure the parameters are."""
    kept = record.statistics or {}
    if hidden := [name for name in network.variables if name in record.hidden]:
        raise EvidenceError(
            f"This answer depends on the hidden variable(s) {listing(hidden)}, whose counts are only expected ones, so "
            "an interval from them would be too narrow. Fit to resampled rows (the bootstrap) instead"
        )
    for node in fitted:
        if not node.offers("draws") or node.name not in kept:
            raise ModelError(f"An interval needs the statistics of {node.name!r}, and this network keeps none")
        if node.sufficient and record.objective and node.name not in record.shown:
            raise ModelError(
                "This network's rows needed EM, and it does not say how many of them were complete. For an interval, "
                "fit it again to all the rows"
            )
