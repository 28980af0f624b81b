"""Edits that move cards, and leave the network as it is."""

from typing import Literal, TypeAlias

from sumout.web.bodies import Body, Coordinate, OfNode
from sumout.web.cards import boxes
from sumout.web.editing.change import Change


class Move(OfNode):
    op: Literal["move"]
    at: tuple[Coordinate, Coordinate]

    def apply(self, change: Change) -> None:
        change.place(change.net[self.node].name, self.at)


class Arrange(Body):
    """Lay all the nodes out afresh."""

    op: Literal["arrange"]

    def apply(self, change: Change) -> None:
        for name, at in boxes.arranged(change.net).items():
            change.place(name, at)


PlaceEdit: TypeAlias = Move | Arrange
