"""Checking a list of nodes against one another, which gives their names and their graph."""

from collections.abc import Sequence

from sumout.errors import ModelError
from sumout.graph.dag import Graph
from sumout.labels import Labels
from sumout.network.nodes.node import Node


class VariableNames(Labels):
    """The variables of a network that also has utilities."""

    def __init__(self, variables: Sequence[Node], utilities: Sequence[Node]) -> None:
        if not variables:
            raise ModelError("A Network needs a variable or a decision beside its utilities")
        super().__init__((node.name for node in variables), "variable", "the network")
        self._utilities = Labels((node.name for node in utilities), "utility", "the network")

    def mismatch(self, value: object) -> str:
        if value in self._utilities:
            return f"{value!r} is a utility and no variable. The best strategy has its mean, and the risk profile"
        return super().mismatch(value)


def bind_all(given: Sequence[Node]) -> tuple[Labels, Graph, list[Node]]:
    """The names of the nodes, their graph, and each node checked against its parents."""
    names, nodes = Labels((node.name for node in given), "variable", "the network"), list(given)
    spelt, parents = names.values, [_parent_positions(node, names) for node in nodes]
    graph = Graph(((spelt[i], name) for name, own in zip(spelt, parents, strict=True) for i in own), spelt)
    for at in map(names.index, graph.order):  # a node's states may follow from those of its parents
        own = [nodes[i] for i in parents[at]]
        for parent in own:
            if parent.role == "utility" != nodes[at].role:
                raise ModelError(f"The utility {parent.name!r} can be a parent only of utilities, not of {spelt[at]!r}")
        nodes[at] = nodes[at].bind(own)
    return names, graph, nodes


def _parent_positions(node: Node, names: Labels) -> list[int]:
    try:
        positions = [names.index(parent, ModelError) for parent in node.parents]
    except ModelError as error:
        raise ModelError(f"In the parents of {node.name!r}: {error}") from None
    if len(set(positions)) < len(positions):
        raise ModelError(f"The parents of {node.name!r} name one variable twice: {node.parents!r}")
    return positions
