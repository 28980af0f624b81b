"""Solving an influence diagram within the server's limits."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sumout import Between, Exact, Label, Network, Posterior, Sampling, SinglePolicyUpdating, Strategy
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
    _solved: list[Strategy] = field(default_factory=list)  # before Python 3.12, a cached property has one lock for all

    @cached_property
    def operations(self) -> float:
        """Of solving it once."""
        return self.induction + _PER_NUMBER * sum(not node.is_discrete for node in self.net.nodes)

    @cached_property
    def induction(self) -> float:
        """The operations of solving it again for one option, which needs no new integrals."""
        net = self.net
        setting_up = _PER_NODE * len(net.all_nodes)
        if self.local:  # a few rounds over the decisions
            return setting_up * (1 + len(net.decisions))
        return setting_up + (net.cost(self.known).operations if net.is_discrete else 0)

    @cached_property
    def known(self) -> list[Label]:
        """The variables whose value is certain."""
        return [self.net[name].name for name, value in self.evidence.items() if isinstance(value, str | int | float)]

    @property
    def strategy(self) -> Strategy:
        if not self._solved:
            require_affordable(self.operations)
            self._solved.append(self.net.decide(self.evidence, **self.settings))
        return self._solved[0]

    @property
    def settings(self) -> dict[str, Any]:
        """The keywords that `decide` and `value_of_observing` share."""
        exact = Exact(limits.QUESTION_MEMORY) if self.net.is_discrete else None
        method = SinglePolicyUpdating(limits.QUESTION_MEMORY) if self.local else exact
        return {"risk_tolerance": self.risk_tolerance, "method": method}

    def posterior(self, method: Exact | Sampling | None = None) -> Posterior:
        """In an influence diagram, the open decisions are taken for the best."""
        net = self.strategy.network if self.net.decisions and self.net.utilities else self.net
        ranged = (name for name, finding in self.evidence.items() if isinstance(finding, Between))
        has_closed_form = net.is_exact and all(net[name].is_discrete for name in ranged)
        return net.given(self.evidence, method=method or (Exact(limits.QUESTION_MEMORY) if has_closed_form else None))

    @cached_property
    def total(self) -> Label | None:
        """The utility that is the total, if only one is no parent of another."""
        last = [node.name for node in self.net.utilities if not self.net.diagram.children(node.name)]
        return last[0] if len(last) == 1 else None

    def expected(self, utility: Label) -> float:
        """The mean of one utility when the strategy is followed."""
        if utility == self.total:
            return self.strategy.expected_utility
        followed = self.strategy.network
        parts = {utility, *followed.diagram.ancestors(utility)}
        alone = Network([*followed.nodes, *(node for node in followed.utilities if node.name in parts)])
        return alone.expected_utility(self.evidence)
