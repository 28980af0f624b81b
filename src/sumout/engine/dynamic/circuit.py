"""One step of the interface algorithm as an arithmetic circuit: the exact engine's tree, unrolled into multiply-adds.

Its inputs are the belief over the incoming interface, tables that differ from step to step, and constant CPTs. Its
outputs are the belief over the outgoing interface. A product with a zero of a CPT gets no term.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sumout.arrays import Floats, Ints
from sumout.engine.exact.elimination_order import KEPT
from sumout.engine.exact.junction_tree import Tree
from sumout.engine.exact.plan import ask, make_plan
from sumout.engine.model import Factor, Model, firsts
from sumout.errors import Message
from sumout.memory import require
from sumout.remedies import PARTICLES

Scope: TypeAlias = tuple[int, ...]
"""The variables of a table's axes."""

_ZERO, _ONE = 0, 1
_BYTES_PER_OPERATION = 64
_ADVICE = Message(
    "Tie fewer hidden variables together from step to step", PARTICLES._replace(purpose="accept an estimate")
)


class StepCircuit(NamedTuple):
    """Nodes are numbered: the constants, the incoming belief, the varying entries, and then the sums of products."""

    constants: Floats  # 0, 1, and the entries of the CPTs
    first_varying: int
    first_sum: int
    terms: NDArray[np.uint32]  # rows (a, b), sum by sum
    first_term: Ints  # by sum, with a closing entry
    outgoing: Ints  # the node of each entry of the outgoing belief

    @property
    def n_nodes(self) -> int:
        return self.first_sum + len(self.first_term) - 1

    @property
    def n_incoming(self) -> int:
        return self.first_varying - len(self.constants)


def step_circuit(
    cards: Sequence[int], cpts: Sequence[Factor], incoming: Scope, varying: Sequence[Scope], outgoing: Scope
) -> StepCircuit:
    """Every table lies in C order over its scope."""
    scopes = (*(tuple(cpt.variables) for cpt in cpts), incoming, *varying)
    tree = _tree(tuple(cards), scopes, outgoing)
    require(_BYTES_PER_OPERATION * tree.operations, "An exact step of this dynamic network", _ADVICE)
    starts = 2 + firsts([math.prod(cards[v] for v in scope) for scope in scopes])
    constants = np.concatenate([[0.0, 1.0], *(cpt.table.ravel() for cpt in cpts)])
    inputs = np.arange(starts[-1])
    inputs[np.flatnonzero(constants == 0)] = _ZERO

    def spread(tensor: tuple[Scope, Ints], over: Sequence[int]) -> Ints:
        """A tensor's nodes, with an entry for each combination of the states of more variables."""
        scope, nodes = tensor
        axes = sorted((axis for axis, v in enumerate(scope) if cards[v] > 1), key=lambda axis: over.index(scope[axis]))
        ordered = np.moveaxis(nodes.reshape([cards[v] for v in scope]), axes, range(len(axes)))
        laid_out = ordered.reshape([cards[v] if v in scope else 1 for v in over])
        return np.broadcast_to(laid_out, [cards[v] for v in over]).ravel()

    tensors: dict[int, tuple[Scope, Ints]] = {0: ((), np.array([_ONE]))}
    loops, terms, counts, n_nodes = tree.steps.loops["variable"].tolist(), [], [], int(starts[-1])
    for t, tensor in enumerate(tree.steps.tensors[1:], 1):
        if (factor := tensor["factor"]) >= 0:
            tensors[t] = scopes[factor], inputs[starts[factor] : starts[factor + 1]]
            continue
        summed, kept = loops[tensor["begin"] : tensor["split"]], loops[tensor["split"] : tensor["end"]]
        pairs = np.stack([spread(tensors[tensor[side]], kept + summed) for side in ("left", "right")], axis=1)
        possible = np.minimum(*pairs.T) != _ZERO
        count = possible.reshape(tensor["size"], -1).sum(axis=1)
        tensors[t] = tuple(kept), np.where(count > 0, n_nodes + (count > 0).cumsum() - 1, _ZERO)
        terms.append(pairs[possible].astype(np.uint32))
        counts.append(count[count > 0])
        n_nodes += len(counts[-1])
    return StepCircuit(
        constants,
        int(starts[len(cpts) + 1]),
        int(starts[-1]),
        np.concatenate([np.empty((0, 2), np.uint32), *terms]),
        firsts(np.concatenate([np.empty(0, np.int64), *counts])),
        np.array(spread(tensors[len(tensors) - 1], outgoing)),
    )


@lru_cache(64)
def _tree(cards: tuple[int, ...], scopes: tuple[Scope, ...], outgoing: Scope) -> Tree:
    """It follows from the shapes alone, so all the iterations of a fit share it."""
    shapes = [[cards[v] for v in scope] for scope in (*scopes, outgoing)]
    require(_BYTES_PER_OPERATION * sum(map(math.prod, shapes)), "An exact step of this dynamic network", _ADVICE)
    model = Model(cards, [Factor(scope, np.ones(shape), False) for scope, shape in zip(scopes, shapes, strict=False)])
    model.links.always[len(scopes) :] = False  # the findings come in as varying tables
    question = ask(model, model.no_evidence(), model.mask(outgoing), both_ways=False, stage=KEPT)
    plan = make_plan(model, question._replace(keep_zeros=True, in_logs=True))
    assert plan is not None
    return plan.tree
