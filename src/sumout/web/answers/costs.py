"""The operations that a posterior's answers take, estimated before they are asked."""

from collections.abc import Iterable
from typing import cast

from sumout import BaseNetwork, Label, Network, Posterior, Sampling

_DRAWS_FOR_ONE, _DRAWS_FOR_ALL = 200_000, 1_000_000  # what a numerical answer about so many variables is worth
_PER_NODE = 1e4  # planning and reporting one variable take about as long as this many operations
_PER_DRAW = 20  # and so does drawing one value


def cost_of(post: Posterior, targets: Iterable[Label] | None = None) -> float:
    """The operations of one pass for these marginals."""
    if not (post.network.is_exact and post.method.is_exact):
        return sampling_cost(post.network, _DRAWS_FOR_ALL)
    wanted = None if targets is None else [*targets, *post.evidence]
    return post.network.cost(post.observed, wanted).operations + _PER_NODE * len(post.network)


def sampling_cost(net: BaseNetwork, samples: int) -> float:
    return samples * len(net) * _PER_DRAW


def marginal_cost(post: Posterior, *names: Label) -> float:
    """The operations for a few marginals, by the posterior's own method."""
    if post.method.is_exact:
        return cost_of(post, names)
    if isinstance(post.method, Sampling):
        return sampling_cost(post.network, post.method.n)
    return sampling_cost(post.network, _DRAWS_FOR_ONE) * len(bearing_on(post, *names)) / len(post.network)


def bearing_on(post: Posterior, *names: Label) -> set[Label]:
    """The variables that an answer about these needs: they and those with findings, and their ancestors."""
    net = cast(Network, post.network)
    asked = [*(net[name].name for name in names), *post.evidence]
    return net.graph.ancestors(*asked).union(asked)
