"""Solving an influence diagram within the server's limits."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sumout import Exact, Label, Network, SinglePolicyUpdating, Strategy
from sumout.web import limits
from sumout.web.lanes import require_affordable

_PER_NODE = 1e5  # setting a node up for backward induction takes about as long as this many operations
_PER_NUMBER = 2e7  # and integrating a continuous one out


@dataclass(frozen=True)
class Dilemma:
    """An influence diagram, what is known before its open decisions, and how they are to be taken."""

    net: Network
    evidence: Mapping[Any, object]
    risk_tolerance: float | None = None
    local: bool = False

    @cached_property
    def operations(self) -> float:
        """Of solving it once."""
        net = self.net
        setting_up = _PER_NODE * len(net.all_nodes)
        if not net.is_discrete:
            return setting_up + _PER_NUMBER * sum(not node.is_discrete for node in net.nodes)
        if self.local:  # a few rounds over the decisions
            return setting_up * (1 + len(net.decisions))
        return setting_up + net.cost(self.known).operations

    @cached_property
    def known(self) -> list[Label]:
        """The variables whose value is certain."""
        return [self.net[name].name for name, value in self.evidence.items() if isinstance(value, str | int | float)]

    @cached_property
    def open(self) -> list[Label]:
        """The decisions that are still to be taken, the earliest first."""
        decisions = {node.name for node in self.net.decisions}.difference(self.known)
        return [name for name in self.net.graph.order if name in decisions]

    @cached_property
    def strategy(self) -> Strategy:
        require_affordable(self.operations)
        return self.net.decide(self.evidence, **self.settings)

    @property
    def settings(self) -> dict[str, Any]:
        """The keywords that `decide` and `value_of_observing` share."""
        exact = Exact(limits.QUESTION_MEMORY) if self.net.is_discrete else None
        method = SinglePolicyUpdating(limits.QUESTION_MEMORY) if self.local else exact
        return {"risk_tolerance": self.risk_tolerance, "method": method}

    def expected(self, utility: Label) -> float:
        """The mean of one utility when the strategy is followed."""
        followed = self.strategy.network
        parts = {utility, *followed.diagram.ancestors(utility)}
        alone = Network([*followed.nodes, *(node for node in followed.utilities if node.name in parts)])
        return alone.expected_utility(self.evidence)
