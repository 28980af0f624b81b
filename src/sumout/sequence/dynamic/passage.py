"""First-passage times, as the beliefs about one more variable, which says whether a target has held."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sumout.arrays import Floats
from sumout.errors import EvidenceError
from sumout.memory import require
from sumout.network.evidence import Findings
from sumout.network.nodes.binned import Binned
from sumout.network.nodes.discrete import Discrete
from sumout.network.nodes.node import Node
from sumout.sequence.dynamic.densities import is_linear
from sumout.sequence.dynamic.sweep import LogQuestion
from sumout.sequence.dynamic.template import Member, NodeFamily, Template, TimeSlice

PASSAGE = ("not yet", "now", "earlier")


def with_passage(question: LogQuestion, template: Template, target: Mapping[Any, object]) -> LogQuestion:
    """A forecast, with a last variable whose states are `PASSAGE`."""
    own, start, log = len(template.variables), question.start or 0, question.log
    first, later = _families(question, template, target)
    slices = [*question.slices, *[question.slices[-1]] * (start + 2 - len(question.slices))]
    widened = {
        each: TimeSlice((*each.families, later), (*each.incoming, Member(own, 1)), (*each.outgoing, Member(own)))
        for each in dict.fromkeys(slices[start:])
    }
    entry = replace(widened[slices[start]], families=(*slices[start].families, first), incoming=slices[start].incoming)
    return replace(
        question,
        variables=(*question.variables, first.node),
        slices=[*slices[:start], entry, *(widened[each] for each in slices[start + 1 :])],
        log=log._replace(values=np.vstack([log.values, np.full(log.values.shape[1], np.nan)])),
    )


def uniform(name: Any, states: Sequence[Any]) -> Node:
    return Discrete.from_array(name, states, np.full(len(states), 1 / len(states)))


def _families(question: LogQuestion, template: Template, target: Mapping[Any, object]) -> tuple[NodeFamily, NodeFamily]:
    """Those of the first step of a forecast and of the later ones."""
    findings, variables = Findings(template.names, template.variables, target), template.variables
    for variable in findings.numbers:
        raise EvidenceError(f"{variables[variable].name!r} is continuous, so its target is an interval")
    # The probability that the target holds is the product of these tables, each over some variables.
    factors: list[tuple[list[int], Any]] = [
        *(([v], np.arange(len(variables[v].states)) == state) for v, state in findings.states.items()),
        *(([v], weights > 0) for v, weights in findings.weights.items()),
    ]
    cuts = {}
    for variable, ends in findings.intervals.items():
        if sensor := _sensor(question, variable):
            factors.append(([parent.variable for parent in sensor.parents], _shares(sensor.node, *ends)))
            continue
        between: Any = findings.labelled[variables[variable].name]
        below = [] if between.low is None else [between.low]
        above = [] if between.high is None else [math.nextafter(between.high, math.inf)]
        cuts[variables[variable].name] = below + above
        factors.append(([variable], np.array([False] * len(below) + [True] + [False] * len(above))))
    if not factors:
        raise EvidenceError("The target maps one or more variables to a state, a set of states or a range")
    sizes = {variable: size for scope, table in factors for variable, size in zip(scope, table.shape, strict=True)}
    require(72.0 * math.prod(sizes.values()), "The table of this target")
    states = dict(zip(sizes, np.indices(list(sizes.values()), sparse=True), strict=True))
    holds = math.prod((table[tuple(states[v] for v in scope)] for scope, table in factors), start=np.float64(1))
    waiting = np.stack([1 - holds, holds, 0 * holds], axis=-1)
    passed, own = np.broadcast_to([0.0, 0, 1], waiting.shape), len(variables)

    def family(cpt: Floats, *earlier: Member) -> NodeFamily:
        given = [*(uniform("[t-1]", PASSAGE) for _ in earlier), *(variables[variable] for variable in sizes)]
        node: Node = Discrete.from_array("", PASSAGE, cpt, [parent.name for parent in given])
        node = Binned(node, cuts) if cuts else node
        return NodeFamily(node.bind(given), (*earlier, *map(Member, sizes)), own, -1)

    return family(waiting), family(np.array([waiting, passed, passed]), Member(own, 1))


def _sensor(question: LogQuestion, variable: int) -> NodeFamily | None:
    """The family of a number that can be summed out: an unseen leaf, normal given discrete variables of its step."""
    start = question.start or 0
    families = [
        f for each in dict.fromkeys(question.slices[min(start, len(question.slices) - 1) :]) for f in each.families
    ]
    own = [family for family in families if family.variable == variable]
    if not own or any(family.node is not own[0].node for family in own) or not is_linear(own[0].node):
        return None
    is_leaf = all(member.variable != variable for member in question.slices[-1].outgoing) and all(
        parent.variable != variable for family in families for parent in family.parents
    )
    is_plain = all(question.variables[v].is_discrete and not lag for v, lag in own[0].parents)
    has_noise = own[0].node.linear_gaussian().array[..., 1].all()
    return own[0] if is_leaf and is_plain and has_noise and question.missing[variable, start:].all() else None


def _shares(node: Node, low: float, high: float) -> Floats:
    """The probability of an interval for each of the parents' states, taken from the tail that keeps its digits."""
    means, sds = np.moveaxis(node.linear_gaussian().array, -1, 0)
    side, erfc = np.where(low > means, 1, -1) / (sds * math.sqrt(2)), np.vectorize(math.erfc)
    return np.asarray(abs(erfc((low - means) * side) - erfc((high - means) * side)) / 2)
