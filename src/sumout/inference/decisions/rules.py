"""Decisions that are no longer open: those that evidence takes, and those that follow a rule of the user's."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from sumout.errors import EvidenceError, ModelError, listing
from sumout.labels import Label
from sumout.network.evidence import Findings
from sumout.network.network import Network
from sumout.network.nodes.discrete import Discrete
from sumout.network.nodes.node import Node
from sumout.network.surgery import constant_node


def read_findings(net: Network, evidence: Mapping[Any, object] | None) -> Findings:
    """The evidence, read as `given` reads it."""
    if not (net.provenance and net.schema.missing):
        with suppress(EvidenceError):
            return Findings(net.names, net.nodes, evidence)
    from sumout.data.case import read_case  # it loads Arrow

    return Findings(net.names, net.nodes, read_case(net.schema, evidence))


def decided_by(net: Network, findings: Findings) -> dict[int, Node]:
    """A constant for each decision that has a finding."""
    for node in (net.nodes[variable] for variable in findings.weights if net.nodes[variable].role == "decision"):
        raise EvidenceError(f"{node.name!r} is a decision, so it takes a single option: one of {listing(node.states)}")
    taken = {variable: state for variable, state in findings.states.items() if net.nodes[variable].role == "decision"}
    return {variable: constant_node(net.nodes[variable], state).bind([]) for variable, state in taken.items()}


def at_random(decision: Node) -> Node:
    """A stand-in for a decision whose option is known in each case, or on which no answer depends."""
    uniform = np.full(len(decision.states), 1 / len(decision.states))
    return Discrete.from_array(decision.name, decision.states, uniform, **decision.notes)


def decision_position(net: Network, name: Label) -> int:
    if (node := net[name]).role != "decision":
        decisions = listing(each.name for each in net.decisions) or "none"
        raise EvidenceError(f"{node.name!r} is no decision. The decisions of this network are {decisions}")
    return net.names.index(name)


def as_rules(net: Network, policy: Mapping[Any, Any] | None) -> dict[int, Node]:
    """The bound chance node that each rule of a policy means."""
    if policy is None:
        return {}
    if not isinstance(policy, Mapping):
        raise ModelError(
            f"policy= maps decisions to their rules, as in {{'Drill': 'yes'}}, not {type(policy).__name__}"
        )
    first_known, rank = dict[Label, int](), dict[Label, int]()
    for node in (node for node in map(net.__getitem__, net.graph.order) if node.role == "decision"):
        rank[node.name] = at = len(rank)
        first_known[node.name] = at + 1
        for parent in node.parents:
            first_known.setdefault(parent, at)
    rules = {}
    for name, given in policy.items():
        decision = net.nodes[position := decision_position(net, name)]
        rule = _as_node(decision, given)
        parents = [net[parent] for parent in rule.parents]
        for parent in (each.name for each in parents if first_known.get(each.name, len(rank)) > rank[decision.name]):
            raise ModelError(f"The rule for {decision.name!r} reads {parent!r}, which is not known when it is taken")
        rules[position] = _with_options(rule.bind(parents), decision, parents)
    return rules


def _as_node(decision: Node, rule: Any) -> Node:
    name, options, parents = decision.name, decision.states, decision.parents
    if isinstance(rule, Node):
        return rule._with(name=name)
    if callable(rule) and parents:
        return Discrete.from_function(name, options, rule, parents)
    if hasattr(rule, "columns") and "best" in rule.columns:  # as `Strategy.policy` gives it
        parents = tuple(level for level in rule.index.names if level is not None)
        rule = rule["best"].to_dict() if parents else rule["best"].iloc[0]
    if not isinstance(rule, Mapping):
        return constant_node(decision, decision.index(rule))
    if not parents:
        return Discrete(name, rule, states=options)
    rows = {key: row if isinstance(row, Mapping) else {row: 1.0} for key, row in rule.items()}
    return Discrete(name, rows, parents=parents, states=options)


def _with_options(rule: Node, decision: Node, parents: list[Node]) -> Node:
    """The rule with all the decision's options as its states, in their order."""
    if rule.role == "chance" and decision.labels.are(rule.states):
        return rule
    if not rule.offers("cpt"):
        raise ModelError(f"The rule for {decision.name!r} must be a chance node with states={list(decision.states)}")
    options = np.eye(len(decision.states))[[decision.labels.index(state, ModelError) for state in rule.states]]
    return Discrete.from_array(decision.name, decision.states, rule.cpt() @ options, rule.parents).bind(parents)
