"""Reading a formula that a user typed against the open model, and writing a node of another kind as one."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from sumout import FormulaError, FormulaText, Label, Labels, ModelError, Network, Node
from sumout.web.editing.change import Change
from sumout.web.editing.drafts.formula import FormulaDraft
from sumout.web.editing.priors import Floats

_WRITTEN_ENTRIES = 200
"""A node with more parameters is not written out as a formula, since nobody could read it."""


def formula_draft(change: Change, node: Node, formula: str) -> FormulaDraft:
    """The node as a formula. That may name a parent by its title, which is then replaced by the name."""
    if not formula.strip():
        raise ModelError("The formula cannot be empty")
    text, nodes = FormulaText(formula), change.net.all_nodes
    names = Labels([each.name for each in nodes], "node", "the model")
    parents = {}
    for written in text.variables:
        titled = [each for each in nodes if each.title == written and written not in names]
        try:
            parent = titled[0] if len(titled) == 1 else nodes[names.index(written, ModelError)]
            change.require_allowed(parent, node)
        except ModelError as error:
            is_state = written not in names and any(written in map(str, each.states) for each in nodes)
            problem = f'A state goes in quotes: "{written}"' if is_state else error.problem
            raise FormulaError(problem, text.position(written)) from None
        parents[written] = parent.name
    return FormulaDraft(node, text.renamed(parents))


def as_formula(net: Network, node: Node) -> str:
    """A formula with the node's distribution or values, to go on from. It is empty if there is no short one."""
    own: Any = node
    if getattr(node, "formula", None):
        return str(own.formula)
    if node.role == "utility" and own.weights:
        return _sum(0, {FormulaText.name(parent): weight for parent, weight in own.weights.items()})
    axes = {parent: net[parent].states for parent in node.parents if net[parent].is_discrete}
    if math.prod(map(len, axes.values())) * (len(node.states) or 1) > _WRITTEN_ENTRIES:
        return ""
    if node.role == "utility":
        return _by_cases(axes, own.array, _number)
    if node.offers("linear_gaussian"):
        return _normal(net, node, axes)
    if node.offers("cpt"):
        chances = (_by_cases(axes, each, _number) for each in np.moveaxis(node.cpt(), -1, 0))
        return f"choose(Categorical({', '.join(chances)}), {', '.join(map(FormulaText.state, node.states))})"
    return ""


def _normal(net: Network, node: Node, axes: Mapping[Label, Sequence[Label]]) -> str:
    def on_scale(parent: Node) -> str:
        name = FormulaText.name(parent.name)
        return f"log({_sum(parent.scale.shift, {name: 1})})" if parent.scale else name

    def case(row: Floats) -> str:
        mean = _sum(row[0], dict(zip(terms, row[2:], strict=True)))
        return f"Normal({mean}, {_number(row[1])})" if row[1] else mean

    form = node.linear_gaussian()
    terms = [on_scale(net[parent]) for parent in form.on]
    text = _by_cases(axes, form.array, case)
    if node.scale and node.scale.shift:
        return f"max(exp({text}) - {_number(node.scale.shift)}, 0)"
    return f"exp({text})" if node.scale else text


def _by_cases(axes: Mapping[Label, Sequence[Label]], array: Floats, written: Callable[[Any], str]) -> str:
    """Conditionals that pick out the entry for the parents' states. Cases that are all alike need none."""
    if not axes:
        return written(array)
    (parent, states), *rest = axes.items()
    cases = [_by_cases(dict(rest), each, written) for each in array]
    tests = [
        f"{f'({case})' if ' if ' in case else case} if {FormulaText.name(parent)} == {FormulaText.state(state)}"
        for state, case in zip(states, cases, strict=True)
        if case != cases[-1]
    ]
    return " else ".join([*tests, cases[-1]])


def _sum(constant: float, weights: Mapping[str, float]) -> str:
    text = _number(constant) if constant or not weights else ""
    for term, weight in weights.items():
        sign = (" - " if weight < 0 else " + ") if text else "-" if weight < 0 else ""
        text += sign + (term if abs(weight) == 1 else f"{_number(abs(weight))} * {term}")
    return text


def _number(value: float) -> str:
    return f"{value + 0.0:.15g}"
