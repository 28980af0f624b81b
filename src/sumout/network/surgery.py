"""Graph surgery: the nodes that an intervention puts in the place of others."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np

from sumout.labels import Label
from sumout.network.nodes.continuous import Continuous, Linear
from sumout.network.nodes.discrete import Discrete
from sumout.network.nodes.node import Node


def constant_node(node: Node, value: float) -> Node:
    """A node with no parents that is certain of the state at a position, or of a number."""
    if not node.is_discrete:
        return Continuous(node.name, Linear(value, sd=0), scale=node.scale, **node.notes)
    certain = np.arange(len(node.states)) == value
    return Discrete.from_array(node.name, node.states, certain, cuts=node.cuts, bounds=node.bounds, **node.notes)


def remembering(in_order: Iterable[Node], settings: Collection[Label]) -> Iterator[Node]:
    """The decisions that come next after some that are set, with what those knew among their own parents."""
    passed_on: dict[Label, tuple[Label, ...]] = {}
    for node in in_order:
        recalled = tuple(dict.fromkeys(name for parent in node.parents for name in passed_on.get(parent, ())))
        if node.role != "decision":
            passed_on[node.name] = recalled
        elif node.name in settings:
            passed_on[node.name] = *node.parents, *recalled
        elif recalled:
            yield node._with(parents=tuple(dict.fromkeys((*node.parents, *recalled))))
