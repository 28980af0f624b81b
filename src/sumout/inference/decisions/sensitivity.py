"""How far each probability and utility may move before the best option of a decision changes."""

import math
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from sumout.arrays import Bools, Ints
from sumout.errors import Message
from sumout.inference.decisions.diagram import DiscreteDiagram
from sumout.inference.decisions.induction import DecisionRule, felt_tolerance
from sumout.inference.decisions.overtaking import ExponentialOvertaking, Flip, Overtaking, ParameterBlock
from sumout.inference.decisions.problem import DecisionProblem
from sumout.inference.decisions.tables import Potential
from sumout.inference.sensitivity import parameters_among
from sumout.labels import Label
from sumout.remedies import CHOOSE_VARIABLES
from sumout.time_limit import Workload

_COLUMNS = ["variable", "given", "state", "value", "low", "high", "flip_change", "flips_to", "situation"]


def decision_sensitivity(
    problem: DecisionProblem, diagram: DiscreteDiagram, rule: DecisionRule, situations: Ints, names: Collection[Label]
) -> pd.DataFrame:
    """For the parameters of the nodes with these `names`. The earlier decisions of the diagram follow their rules."""
    diagram, blocks = _parameters(problem, diagram, names)
    given = diagram, problem.engine, blocks, rule, situations
    tolerance, reach = felt_tolerance(diagram, problem.risk_tolerance), diagram.reach or 1.0
    search = Overtaking(*given) if tolerance is None else ExponentialOvertaking(*given, tolerance=tolerance)
    entries = [(block, cell) for block in blocks for cell in np.ndindex(block.values.shape)]
    listed = np.flatnonzero(np.concatenate([np.empty(0, bool), *map(_listed, blocks)], axis=None)).tolist()
    rows, workload = [], Workload(len(listed), "parameters", Message("Ask about fewer", CHOOSE_VARIABLES))
    for at in listed:
        with workload.part():
            flips = [search.nearest(at, *entries[at], direction) for direction in (-1, 1)]
        rows.append(_row(problem, rule, *entries[at], flips, reach))
    table = pd.DataFrame([row for _, row in sorted(rows, key=lambda each: each[0])], columns=_COLUMNS, dtype=object)
    return table.astype({"value": float, "low": float, "high": float, "flip_change": "Float64"})


def _parameters(
    problem: DecisionProblem, diagram: DiscreteDiagram, names: Collection[Label]
) -> tuple[DiscreteDiagram, list[ParameterBlock]]:
    """The blocks, and the diagram with a term of zeros for each table of utilities, which takes its changes."""
    net, blocks, terms = problem.net, [], list(diagram.terms) or [Potential((), np.zeros(()))]
    for variable, part in problem.factors:
        if part.parameters_given is not None and variable not in problem.rules and net.variables[variable] in names:
            node, shape = net.nodes[variable], [len(net[parent].states) for parent in part.parameters_given]
            cpt = part.cpt.reshape(*shape, -1)
            blocks.append(ParameterBlock(node.name, part.parameters_given, node.states, cpt, part.variables[-1]))
    entangled = {name for summand in problem.summands for name in summand.entangled}
    for utility, weight, variables, expression, _ in problem.summands:
        if expression is None and utility.name in names and utility.name not in entangled:
            blocks.append(
                ParameterBlock(utility.name, utility.parents, [None], utility.array[..., None], len(terms), weight)
            )
            terms.append(Potential(variables, np.zeros(utility.array.shape)))
    return diagram._replace(terms=terms), blocks


def _listed(block: ParameterBlock) -> Bools:
    rows = block.values.reshape(-1, len(block.states))
    if block.weight is None:
        return parameters_among(rows, bool(block.parents)) & (rows.shape[1] > 1)
    return np.ones(rows.shape, bool)


def _row(
    problem: DecisionProblem,
    rule: DecisionRule,
    block: ParameterBlock,
    cell: tuple[int, ...],
    flips: Sequence[Flip | None],
    reach: float,
) -> tuple[float, list[object]]:
    """With the share of its range that the parameter must move, by which the rows are sorted."""
    net, value = problem.net, float(block.values[cell])

    def text(names: Sequence[Label], states: Sequence[int]) -> str:
        return ", ".join(f"{name}={net[name].states[at]}" for name, at in zip(names, states, strict=False))

    limits = (0.0, 1.0) if block.weight is None else (-math.inf, math.inf)
    ends = [value + flip.change if flip else limit for flip, limit in zip(flips, limits, strict=True)]
    row: list[object] = [block.name, text(block.parents, cell), block.states[cell[-1]], value, *ends]
    if not (nearest := min(filter(None, flips), key=lambda flip: abs(flip.change), default=None)):
        return math.inf, [*row, None, None, None]
    seen = list(map(int, np.unravel_index(nearest.situation, rule.choice.shape)))
    situation = text([net.variables[variable] for variable in rule.observed], seen)
    share = abs(nearest.change) / (1.0 if block.weight is None else reach)
    return share, [*row, nearest.change, net.nodes[rule.decision].states[nearest.option], situation]
