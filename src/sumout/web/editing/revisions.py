"""One state of an open model: the network that is drawn, and where its cards are."""

import itertools
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Self

from sumout import DynamicNetwork, Label, ModelError, Network, TooLarge
from sumout.web import limits
from sumout.web.cards import boxes
from sumout.web.cards.positions import FileFrame, shifted_onto_canvas, squeezed_onto_canvas

_FARTHEST = 1e12  # a position beyond this is damage, and would overflow


@dataclass(frozen=True, eq=False)
class Revision:
    net: Network
    places: boxes.Places
    """The centre of each card. Keeping them beside the network lets a drag keep the network's plans."""
    moved: boxes.Places = field(default_factory=dict)
    """For each node that the user has placed, its position in the file's coordinates, with y growing downwards."""
    as_shown: bool = False
    """Whether the whole arrangement is the user's, so that each node's position is its card's place."""

    @classmethod
    def first(cls, net: Network) -> Self:
        require_room(len(net.all_nodes))
        texts = [(node.name, node.title, node.description, *node.states) for node in net.all_nodes]
        texts.append((net.title, net.description, *net.scenarios))
        require_showable(itertools.chain(*texts))
        return cls(net, boxes.as_stored(net, _stored(net)))

    def followed_by(self, net: Network, places: boxes.Places, placed: Collection[Label]) -> Self:
        """The revision that an edit leads to, in which the user has `placed` some cards."""
        before = (stored := _stored(self.net)) | dict(self.moved)
        has_frame = boxes.is_arrangement(before, len(self.places))
        # Where the file has no arrangement, the page's becomes it once a card is moved, or half have been added.
        is_drawn_here = not stored and 2 * (len(before) + len(placed)) >= len(places)
        arranges = is_drawn_here or any(name in self.places for name in placed)
        if self.as_shown or len(placed) == len(places) or (placed and arranges and not has_frame):
            return replace(self, net=net, places=places, moved=places, as_shown=True)
        vacated = {self.places[name]: at for name, at in self.moved.items() if name not in places}  # by renaming
        moved = {name: vacated[places[name]] for name in places.keys() - self.places.keys() if places[name] in vacated}
        moved |= {name: at for name, at in self.moved.items() if name in places}
        if placed and has_frame:
            now = {**self.places, **{name: at for name, at in places.items() if name not in placed}}
            frame = FileFrame([(now[name], at) for name, at in before.items()])
            moved |= {name: frame.position(places[name]) for name in placed}
        else:
            moved |= {name: places[name] for name in placed}
        return replace(self, net=net, places=places, moved=moved)

    def on_canvas(self) -> Self:
        """For another tool, whose canvas ends at the origin."""
        if not self.moved:
            return self
        moved, stored = _flipped(self.net, self.moved), _flipped(self.net, _stored(self.net))
        if len(moved) == len(self.places):
            moved = shifted_onto_canvas(moved)
        else:
            moved = squeezed_onto_canvas(moved, [at for name, at in stored.items() if name not in moved])
        return replace(self, moved=_flipped(self.net, moved))

    def for_saving(self) -> Network | DynamicNetwork:
        return self.placed()

    def placed(self) -> Network:
        """The network that is drawn, with the positions that its file is to hold."""
        if not self.moved:
            return self.net
        placed = [self.net[name].with_notes(position=at) for name, at in _flipped(self.net, self.moved).items()]
        nodes = {node.name: node for node in (*self.net.all_nodes, *placed)}.values()
        return Network(nodes, **self.net.notes, provenance=self.net.provenance)


def _stored(net: Network) -> dict[Label, boxes.Point]:
    found = {node.name: at for node in net.all_nodes if (at := node.position) and max(map(abs, at)) < _FARTHEST}
    return _flipped(net, found)


def _flipped(net: Network, positions: boxes.Places) -> dict[Label, boxes.Point]:
    """From the file's y to the page's, or back. Hugin's grows upwards."""
    sign = -1 if any(node.y_is_up for node in net.all_nodes) else 1
    return {name: (x, 0 + sign * y) for name, (x, y) in positions.items()}


def require_showable(labels: Iterable[object]) -> None:
    if re.search("[\ud800-\udfff]", "".join(map(str, labels))):
        raise ModelError("A label or description in this model holds half a character, which cannot be shown")


def require_room(n_variables: int) -> None:
    if n_variables > limits.VARIABLES:
        raise TooLarge(f"The workbench holds up to {limits.VARIABLES:,} variables, and this has {n_variables:,}")
