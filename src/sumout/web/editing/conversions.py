"""Turning a node into another kind. A kind that cannot hold its distribution gets one near it."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from sumout import Continuous, Decision, Discrete, Gate, Logistic, ModelError, Network, Node, NoisyMax, Utility
from sumout.web.editing.drafts import draft_of
from sumout.web.editing.drafts.utility import is_number
from sumout.web.editing.grids import require_editable_size
from sumout.web.editing.priors import Floats

Form: TypeAlias = Literal[
    "discrete", "noisy_max", "gate", "logistic", "continuous", "decision", "utility", "weighted_sum"
]

_LEAST = 1e-6  # what a probability of 0 counts as where its logarithm is needed


def converted(net: Network, node: Node, form: Form) -> Node:
    if draft_of(node).form == form:
        return node
    parents = [net[parent] for parent in node.parents]
    if obstacle := _obstacle(node, parents, form):
        raise ModelError(obstacle)
    return _MAKERS[form](node, parents).bind(_in_order(parents, form))


def forms_for(net: Network, node: Node) -> list[str]:
    """What else a node can be turned into."""
    parents, own = [net[parent] for parent in node.parents], draft_of(node).form
    forms = [*(form for form in get_args(Form) if not _obstacle(node, parents, form)), "formula"]
    return [form for form in forms if form != own]


def _obstacle(node: Node, parents: Sequence[Node], form: Form) -> str | None:
    name = repr(node.name)
    if (node.role == "utility") != (form in ("utility", "weighted_sum")):
        return f"A utility and a variable cannot be turned into each other. Add a new node in place of {name}"
    if form == "continuous":
        return None if node.offers("linear_gaussian") else f"{name} is not linear in its parents with normal noise"
    if form == "weighted_sum":
        return None if parents and all(map(is_number, parents)) else f"{name} needs parents that all are numbers"
    if form != "utility" and not node.is_discrete:
        return f"{name} is continuous, so it has no states"
    if form == "decision":
        return None
    for parent in (parent for parent in parents if not parent.is_discrete):
        return f"{parent.name!r} has no states for a table of {name}. Remove that arc first"
    if node.role == "chance" and not node.offers("cpt"):
        return f"The CPT of {name} has no closed form"
    if form == "gate" and (len(node.states) != 2 or not parents):
        return f"A gate needs two states and at least one input. Give {name} those first"
    is_too_few = form == "logistic" and len(node.states) < 2
    return f"A logistic node needs two states or more, and {name} has one" if is_too_few else None


def _in_order(parents: Sequence[Node], form: Form) -> Sequence[Node]:
    return sorted(parents, key=lambda parent: not parent.is_discrete) if form == "continuous" else parents


def _cpt(node: Node, parents: Sequence[Node]) -> Floats:
    """A decision is taken at random."""
    shape = [len(each.states) for each in (*parents, node)]
    require_editable_size(node.name, math.prod(shape))
    return np.full(shape, 1 / shape[-1]) if node.role == "decision" else node.cpt()


def _by_state(array: Floats, axis: int) -> Floats:
    """From an array that is shaped like a CPT, the mean row under each state of one parent."""
    return np.asarray(np.moveaxis(array, axis, 0).reshape(array.shape[axis], -1, array.shape[-1]).mean(axis=1))


def _discrete(node: Node, parents: Sequence[Node]) -> Node:
    cpt = _cpt(node, parents)
    return Discrete.from_array(
        node.name, node.states, cpt, node.parents, cuts=node.cuts, bounds=node.bounds, **node.notes
    )


def _logistic(node: Node, parents: Sequence[Node]) -> Node:
    """Least squares on the log odds. The rows of a CPT are a balanced design, so each effect is a mean."""

    def written(scores: Floats) -> dict[Any, float]:
        return dict(zip(node.states, scores.tolist(), strict=True))

    logs = np.log(np.maximum(_cpt(node, parents), _LEAST))
    effects = [_by_state(logs, axis) for axis in range(len(parents))]
    mean = logs.reshape(-1, logs.shape[-1]).mean(axis=0)
    weights = {
        parent.name: {state: written(row - rows[0]) for state, row in zip(parent.states, rows, strict=True)}
        for parent, rows in zip(parents, effects, strict=True)
    }
    intercept = written(mean + sum(rows[0] - mean for rows in effects))
    return Logistic(node.name, node.states, intercept, weights, cuts=node.cuts, **node.notes)


def _noisy_max(node: Node, parents: Sequence[Node]) -> Node:
    """Its absent state is the first, unless the last fits better."""
    cpt = _cpt(node, parents)
    fits = [_fitted_noisy_max(node, parents, cpt, descending).bind(parents) for descending in (False, True)]
    return min(fits, key=lambda fit: round(np.abs(fit.cpt() - cpt).mean(), 9))


def _fitted_noisy_max(node: Node, parents: Sequence[Node], cpt: Floats, descending: bool) -> Node:
    """The leak is the row with each parent in its mildest state, and a cause's effect is what it adds to that alone."""
    upwards = slice(None, None, -1 if descending else 1)

    def written(cumulative: Floats) -> dict[Any, float]:
        rising = np.maximum.accumulate(np.append(cumulative[:-1].clip(0, 1), 1))
        return dict(zip(node.states[upwards], np.diff(rising, prepend=0).tolist(), strict=True))

    below = cpt[..., upwards].cumsum(axis=-1)
    mildest = tuple(int(_by_state(below, axis).sum(axis=1).argmax()) for axis in range(len(parents)))
    leak, causes = below[mildest], {}
    for axis, parent in enumerate(parents):
        alone = np.moveaxis(below, axis, -2)[mildest[:axis] + mildest[axis + 1 :]]
        effects = np.divide(alone, leak, out=np.zeros_like(alone), where=leak > 0)
        rows = zip(parent.states, alone, effects, strict=True)
        causes[parent.name] = {state: written(effect) for state, row, effect in rows if (row != leak)[:-1].any()}
    return NoisyMax(node.name, node.states, causes, written(leak), descending=descending, **node.notes)


def _gate(node: Node, parents: Sequence[Node]) -> Node:
    """An input is active in the states that favour the second state, and the threshold is the one that errs least."""
    cpt = _cpt(node, parents)
    means = [_by_state(cpt, axis)[:, 1] for axis in range(len(parents))]
    active = [each > each.mean() if np.ptp(each) > 1e-12 else np.arange(len(each)) == len(each) - 1 for each in means]
    counts = sum(np.ix_(*(each.astype(int) for each in active)))
    errors = [np.abs(cpt[..., 1] - (counts >= needed)).sum() for needed in range(1, len(parents) + 1)]
    inputs = {p.name: [p.states[at] for at in np.flatnonzero(own)] for p, own in zip(parents, active, strict=True)}
    return Gate(node.name, node.states, inputs, 1 + int(np.argmin(np.round(errors, 9))), **node.notes)


def _continuous(node: Node, parents: Sequence[Node]) -> Node:
    by, on, array = node.linear_gaussian()
    return Continuous.from_arrays(node.name, array[..., 0], array[..., 2:], array[..., 1], by, on, **node.notes)


def _utility_table(node: Any, parents: Sequence[Node]) -> Any:
    require_editable_size(node.name, math.prod(len(parent.states) for parent in parents))
    return node.to_table()


_MAKERS: dict[Form, Callable[[Node, Sequence[Node]], Node]] = {
    "discrete": _discrete,
    "noisy_max": _noisy_max,
    "gate": _gate,
    "logistic": _logistic,
    "continuous": _continuous,
    "decision": lambda node, _: Decision(node.name, node.states, node.parents, **node.notes),
    "utility": _utility_table,
    "weighted_sum": lambda node, _: Utility(node.name, weights=dict.fromkeys(node.parents, 1), **node.notes),
}
