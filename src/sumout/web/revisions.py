"""One state of an open model: the network that is drawn, and where its cards are."""

import itertools
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

from sumout import DynamicNetwork, Label, ModelError, Network, TooLarge
from sumout.web import boxes, limits


@dataclass(frozen=True, eq=False)
class Revision:
    net: Network
    places: boxes.Places
    """The centre of each card. Keeping them beside the network lets a drag keep the network's plans."""
    moved: frozenset[Label] = frozenset()
    """The nodes that the user has placed, whose positions replace those that the file had."""

    @classmethod
    def first(cls, net: Network) -> Self:
        require_room(len(net.all_nodes))
        texts = [(node.name, node.title, node.description, *node.states) for node in net.all_nodes]
        if re.search("[\ud800-\udfff]", "".join(map(str, itertools.chain((net.title, net.description), *texts)))):
            raise ModelError("A label or description in this model holds half a character, which cannot be shown")
        return cls(net, boxes.arranged(net, {node.name: node.position for node in net.all_nodes}))

    def followed_by(self, net: Network, places: boxes.Places, moved: Collection[Label]) -> Self:
        """The revision that an edit leads to."""
        return replace(self, net=net, places=places, moved=frozenset(moved))

    def for_saving(self) -> Network | DynamicNetwork:
        return self.placed()

    def placed(self) -> Network:
        """The network that is drawn, with the positions that its file is to hold."""
        placed = [self.net[name].with_notes(position=self.places[name]) for name in self.moved]
        nodes = {node.name: node for node in (*self.net.all_nodes, *placed)}.values()
        return Network(nodes, title=self.net.title, description=self.net.description, provenance=self.net.provenance)


def require_room(n_variables: int) -> None:
    if n_variables > limits.VARIABLES:
        raise TooLarge(f"The workbench holds up to {limits.VARIABLES:,} variables, and this has {n_variables:,}")
