"""A decision problem as the user put it, checked and numbered."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from sumout.arguments import is_finite
from sumout.errors import EvidenceError, ModelError
from sumout.inference.decisions.contraction import Engine
from sumout.inference.decisions.order import PartialOrder, Rival
from sumout.inference.decisions.rules import as_rules, decided_by, read_findings
from sumout.inference.decisions.summands import Summand, summands
from sumout.inference.decisions.timeline import Turn
from sumout.inference.methods import Exact, Numerical
from sumout.memory import parse_size
from sumout.network.evidence import Findings
from sumout.network.network import Network
from sumout.network.nodes.node import Node, NodeFactor
from sumout.remedies import LOCAL_OPTIMUM


@dataclass(frozen=True)
class SinglePolicyUpdating:
    """A method of `decide` for a limited-memory influence diagram (LIMID): each decision knows only its own parents.

    One policy at a time is made the best given the others, until none changes. That is a local optimum, and the
    `Strategy` says so. It serves where nothing is remembered, or where policies with perfect recall are too large.

    Args:
        memory: A bound for the process, as for `Exact`.

    Example:
        >>> sumout.example("wildcatter").decide(method=sumout.SinglePolicyUpdating()).optimality
        'local'
    """

    memory: int | str | None = None

    def __post_init__(self) -> None:
        _ = self.memory is None or parse_size(self.memory)


DecisionMethod = Exact | Numerical | SinglePolicyUpdating


@dataclass(frozen=True)
class DecisionProblem:
    net: Network
    findings: Findings
    rules: Mapping[int, Node]
    """The chance node that stands for each decision that is taken, or that follows a rule."""
    risk_tolerance: float | None
    method: DecisionMethod | None
    engine: Engine = field(repr=False)
    seen: tuple[int, ...] = ()
    """Variables whose values every decision will know."""

    @classmethod
    def of(cls, net: Network, evidence: Any, policy: Any, risk_tolerance: Any, method: Any) -> "DecisionProblem":
        if not net.utilities:
            raise ModelError("This network has no Utility node, so nothing is better than anything else; add one")
        if not isinstance(method, DecisionMethod | None):
            raise EvidenceError(
                f"decide takes Exact(), Numerical() or SinglePolicyUpdating() as method=, not {method!r}"
            )
        if risk_tolerance in (None, math.inf):
            risk_tolerance = None
        elif isinstance(risk_tolerance, bool) or not is_finite(risk_tolerance) or not risk_tolerance:
            raise ModelError(f"The risk tolerance must be a number other than 0, not {risk_tolerance!r}")
        if net.identifiability:
            net.identifiability.require(net.identifiability.measured)
        findings, memory = read_findings(net, evidence), getattr(method, "memory", None)
        rules = as_rules(net, policy) | decided_by(net, findings)
        remedy = "Or give the decisions fewer parents" if isinstance(method, SinglePolicyUpdating) else LOCAL_OPTIMUM
        engine = Engine(None if memory is None else parse_size(memory), remedy)
        return cls(net, findings, rules, risk_tolerance, method, engine)

    @cached_property
    def nodes(self) -> list[Node]:
        return [self.rules.get(position, node) for position, node in enumerate(self.net.nodes)]

    @cached_property
    def parents(self) -> list[tuple[int, ...]]:
        position = self.net.names.index
        return [tuple(map(position, node.parents)) for node in self.nodes]

    @cached_property
    def chance_parents(self) -> dict[int, tuple[int, ...]]:
        """Those of every variable but the open decisions."""
        return {variable: own for variable, own in enumerate(self.parents) if self.nodes[variable].role == "chance"}

    @cached_property
    def factors(self) -> list[tuple[int, NodeFactor]]:
        """Each with the position of its node. Auxiliary variables are numbered after the nodes."""
        fresh, nodes = itertools.count(len(self.nodes)), enumerate(self.nodes)
        return [
            (v, part) for v, node in nodes if node.offers("factors") for part in node.factors(v, self.parents[v], fresh)
        ]

    @cached_property
    def is_tabular(self) -> bool:
        """Whether every chance node has factors for the exact engine."""
        return len({variable for variable, _ in self.factors}) + len(self.open) == len(self.nodes)

    @cached_property
    def summands(self) -> list[Summand]:
        return summands(self.net)

    @cached_property
    def topological(self) -> list[int]:
        return self.net.positions(self.net.graph.order)

    @cached_property
    def open(self) -> list[int]:
        """The decisions that are still to be made, in order."""
        return [decision for decision in self._order.default if decision not in self.rules]

    @cached_property
    def observed(self) -> list[int]:
        """The variables with a finding of any kind."""
        net = self.net
        return list(dict.fromkeys(net.positions([*self.findings.labelled, *net.constraints])))

    @property
    def is_local(self) -> bool:
        return isinstance(self.method, SinglePolicyUpdating)

    @property
    def query_method(self) -> Exact | Numerical | None:
        """For the ordinary queries that integrate continuous variables."""
        return None if isinstance(self.method, SinglePolicyUpdating) else self.method

    def following(self, rules: Mapping[int, Node]) -> "DecisionProblem":
        return replace(self, rules={**self.rules, **rules})

    def rivals(self) -> Iterator[Rival]:
        """The other orders of the decisions that might be worth more or less."""
        random = [
            decision for decision, rule in self.rules.items() if not rule.is_constant and decision not in self.seen
        ]
        known = {*self.findings.states, *self.findings.numbers, *self.seen}
        return self._order.rivals((each.variables for each in self.summands), known, set(self.open), random)

    def steps(self, order: Sequence[int] | None = None) -> list[Turn]:
        return [Turn(d, (*self.seen, *self._informed[d])) for d in order or self._order.default]

    @cached_property
    def _informed(self) -> list[tuple[int, ...]]:
        """The parents of each variable. A decision with a rule observes its own and those of the rule."""
        informed = list(self.parents)
        for decision in self.rules:
            own = self.net.positions(self.net.nodes[decision].parents)
            informed[decision] = tuple(dict.fromkeys([*own, *informed[decision]]))
        return informed

    @cached_property
    def _order(self) -> PartialOrder:
        """What a rule reads was known before it in the default order, so that stays topological for the decisions."""
        decisions = set(self.net.positions(node.name for node in self.net.decisions))
        return PartialOrder(self._informed, self.topological, decisions)
