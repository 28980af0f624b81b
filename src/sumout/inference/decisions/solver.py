"""Solving a decision problem: making its discrete diagram, and checking that one answer is the answer."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sumout.engine.model import Factor
from sumout.errors import EvidenceError, Message, ModelError, TooLarge, listing
from sumout.inference.conflict import impossible_evidence
from sumout.inference.decisions.diagram import DiscreteDiagram, likelihood
from sumout.inference.decisions.induction import PolicyTooLarge, Solution, induction, local_optimum
from sumout.inference.decisions.order import Rival
from sumout.inference.decisions.problem import DecisionProblem
from sumout.inference.decisions.rules import at_random
from sumout.inference.decisions.tables import Potential
from sumout.inference.decisions.timeline import Timeline, Turn
from sumout.inference.exact import Cost
from sumout.network.evidence import Findings
from sumout.network.network import Network
from sumout.remedies import LOCAL_OPTIMUM

_SAME = 1000  # roundings within which two orders of the decisions are worth the same


def solve(problem: DecisionProblem) -> tuple[DiscreteDiagram, Solution]:
    diagram = discrete_diagram(problem)
    if not _is_possible(problem, diagram):
        raise impossible_evidence(problem.findings.labelled, lambda some: _is_impossible(problem, some))
    try:
        solution = optimum(problem, diagram)
        for rival in () if problem.is_local else problem.rivals():
            _require_same(problem, rival, solution, diagram.stderr or 0.0)
    except PolicyTooLarge as error:
        names = problem.net.variables
        raise TooLarge(
            Message(
                f"The policy of {names[error.decision]!r} must tell apart the states of {len(error.observed):,} "
                f"variables ({listing((names[v] for v in error.observed), 6)}). The policies need about {error}. "
                "Give some of them as evidence",
                problem.engine.remedy,
            )
        ) from None
    return diagram, solution


def optimum(problem: DecisionProblem, diagram: DiscreteDiagram) -> Solution:
    """Of the problem's diagram, in which further decisions may follow rules."""
    if not problem.is_local:
        return induction(diagram, problem.engine, problem.risk_tolerance).solve()
    observed = {d: [v for v in problem.parents[d] if v in diagram.cards] for d in problem.open if d not in diagram.cpts}
    return local_optimum(diagram, observed, problem.engine, problem.risk_tolerance)


def decision_cost(net: Network, observed: Sequence[int]) -> Cost:
    """That of the discrete diagram, in the default order. It does not depend on the values that are observed."""
    nodes = [net.nodes[variable] for variable in observed]
    evidence = {node.name: node.finding(0) if node.is_discrete else 1.0 for node in nodes}
    problem = DecisionProblem.of(net, evidence, None, None, None)
    return induction(discrete_diagram(problem), problem.engine, None).cost()


def discrete_diagram(problem: DecisionProblem, order: Sequence[int] | None = None) -> DiscreteDiagram:
    nodes, steps = problem.nodes, problem.steps(order)
    if problem.observed:
        _require_no_consequence(problem, Timeline(problem.chance_parents, problem.observed, steps))
    cpts = {part.variables[-1]: Factor(part.variables, part.cpt, True) for _, part in problem.factors}
    evidence, stderr = dict(problem.findings.states), None
    likelihoods = [Potential((variable,), weights) for variable, weights in problem.findings.weights.items()]
    if problem.is_tabular:
        terms = [summand.tabulated(problem.net, {}) for summand in problem.summands]
    else:
        from sumout.inference.decisions.continuous import integrate_out

        found = integrate_out(problem, steps)
        cpts, terms, stderr = cpts | found.cpts, found.terms, found.stderr
        likelihoods += found.likelihoods
    if not math.isfinite(2 * sum(float(np.abs(term.array).max()) for term in terms)):
        raise ModelError("The utilities add up to more than a float can hold; give them a larger unit")
    for variable, (scope, weights) in zip(itertools.count(len(nodes) + len(cpts)), likelihoods):
        cpts[variable], evidence[variable] = likelihood(variable, scope, weights), 0
    cards = {v: cpt.table.shape[-1] for v, cpt in cpts.items()} | {d: len(nodes[d].states) for d in problem.open}
    steps = [Turn(decision, [v for v in observed if v in cards]) for decision, observed in steps]
    return DiscreteDiagram(cards, cpts, evidence, terms, steps, stderr)


def _require_no_consequence(problem: DecisionProblem, timeline: Timeline) -> None:
    names = problem.net.variables
    for variable in (variable for variable in problem.observed if variable in timeline.after):
        name, decision = names[variable], names[timeline.decisions[timeline.after[variable] - 1]]
        what = "A finding on" if name in problem.findings.labelled else "The range of"
        raise EvidenceError(
            f"{what} {name!r} cannot hold yet: it is a consequence of the decision {decision!r}, which is still open. "
            f"Give the option that was taken for {decision!r} as evidence too"
        )


def _is_possible(problem: DecisionProblem, diagram: DiscreteDiagram) -> bool:
    if not diagram.evidence:
        return True
    return bool(problem.engine.contraction(diagram.ancestral([]), [], diagram.evidence).logs() > -np.inf)


def _is_impossible(problem: DecisionProblem, evidence: Mapping[Any, object]) -> bool:
    """With fewer findings. A decision that has lost its own is at random, so that a conflict names those it needs."""
    net = problem.net
    findings = Findings(net.names, net.nodes, evidence)
    freed = {d: at_random(net.nodes[d]) for d in problem.rules if d in problem.findings.states.keys() - findings.states}
    fewer = replace(problem.following(freed), findings=findings)
    return not _is_possible(fewer, discrete_diagram(fewer))


def _require_same(problem: DecisionProblem, rival: Rival, solution: Solution, stderr: float) -> None:
    first, second = (problem.net.variables[decision] for decision in rival[:2])
    if rival.order is None:
        finding = "there are too many orders to tell whether that matters"
    else:
        other = induction(discrete_diagram(problem, rival.order), problem.engine, problem.risk_tolerance).solve()
        if abs(other.value - solution.value) <= _SAME * solution.rounding + 3 * stderr:
            return
        finding = f"that matters: the best is {solution.value:.8g} with {first!r} first, and {other.value:.8g} if not"
    raise ModelError(
        Message(
            f"The order of the decisions {first!r} and {second!r} is open, and {finding}. Make the earlier a parent "
            "of the later",
            LOCAL_OPTIMUM._replace(purpose="let each know only its own parents"),
        )
    )
