"""One state of an open dynamic network. All slices have one layout, so a variable stays level with itself."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np

from sumout import DynamicNetwork, Graph, Label, Network, Node, Previous, layout
from sumout.web.cards import boxes
from sumout.web.editing.revisions import Revision, require_room
from sumout.web.slices.identities import Identities
from sumout.web.slices.picture import SliceCard, SlicePicture

Offsets: TypeAlias = Mapping[int | None, boxes.Point]

_GAP, _LEAST_GAP = 96, 64  # between slices, with room for their bands and labels
_SLICE_SCREEN = (470, 440)  # the room for one slice on a laptop


@dataclass(frozen=True, eq=False, kw_only=True)
class Slices(Revision):
    """Its `net` is the picture, which is drawn and edited. No question may be put to that."""

    model: DynamicNetwork
    cards: Mapping[Label, SliceCard]
    step: Revision
    """Of one card for each variable. It keeps their positions."""
    offsets: Offsets
    """By lag, how far a slice's cards lie from their places in `step`."""
    identities: Identities

    @classmethod
    def of(cls, model: DynamicNetwork) -> Self:
        step = Revision.first(one_step(model))
        stored = {node.name: node.position for node in step.net.nodes if node.position}
        if not boxes.is_arrangement(stored, len(step.net)):
            step = step.followed_by(step.net, arranged(model, step.net), ())
        return cls.drawn(model, SlicePicture.of(model), step, {}, Identities.of(model))

    @classmethod
    def drawn(
        cls, model: DynamicNetwork, picture: SlicePicture, step: Revision, offsets: Offsets, identities: Identities
    ) -> Self:
        """The slices keep their `offsets`, unless they would then run into each other."""
        require_room(len(picture.cards))
        offsets = _apart(picture.cards.values(), step, offsets)
        places = {}
        for name, card in picture.cards.items():
            (x, y), (dx, dy) = step.places[card.variable], offsets[card.lag]
            places[name] = x + dx, y + dy
        return cls(
            picture.net, places, model=model, cards=picture.cards, step=step, offsets=offsets, identities=identities
        )

    @property
    def picture(self) -> SlicePicture:
        return SlicePicture(self.net, self.cards)

    def on_canvas(self) -> Self:
        return replace(self, step=self.step.on_canvas())

    def for_saving(self) -> DynamicNetwork:
        if not self.step.moved:
            return self.model
        model, placed = self.model, self.step.placed()

        def moved(nodes: Iterable[Node]) -> list[Node]:
            positions = ((node, placed[node.name].position) for node in nodes)
            return [node if at == model[node.name].position else node.with_notes(position=at) for node, at in positions]

        return model.with_nodes(moved(model.nodes), moved(model.initial), moved(model.static))


def one_step(model: DynamicNetwork) -> Network:
    """A node for each variable, with the variable's position and the widest of its titles."""

    def noted(node: Node) -> Node:
        later = model[node.name]
        return node.with_notes(title=str(Previous(later.title or later.name)), position=later.position)

    return Network(map(noted, model.to_network(1, lambda name, _: name).nodes))


def arranged(model: DynamicNetwork, step: Network) -> boxes.Places:
    """A fresh layout of one step, with the static variables above it."""

    def laid_out(nodes: Collection[Node]) -> boxes.Places:
        sizes = {node.name: boxes.size_of(step[node.name]) for node in nodes}
        arcs = [(parent, node.name) for node in nodes for parent in node.parents if parent in sizes]
        return layout(Graph(arcs, sizes), sizes, screen=_SLICE_SCREEN)

    above = laid_out(model.static)
    down = max((y + boxes.size_of(step[name])[1] / 2 + _GAP for name, (_, y) in above.items()), default=0)
    found = {**above, **{name: (x, y + down) for name, (x, y) in laid_out(model.nodes).items()}}
    return {name: (round(x), round(y)) for name, (x, y) in found.items()}


def _apart(cards: Collection[SliceCard], step: Revision, old: Offsets) -> Offsets:
    def corners(lag: int | None) -> tuple[boxes.Point, boxes.Point]:
        names = [card.variable for card in cards if card.lag == lag]
        centres = np.array([step.places[name] for name in names])
        halves = np.array([boxes.size_of(step.net[name]) for name in names]) / 2
        return tuple((centres - halves).min(axis=0).tolist()), tuple((centres + halves).max(axis=0).tolist())

    (left, top), (right, bottom) = corners(0)
    found: dict[int | None, boxes.Point] = {0: (0, 0)}
    for lag in sorted({card.lag for card in cards if card.lag}):
        (low, _), (high, _) = corners(lag)
        is_clear = lag in old and high + old[lag][0] + _LEAST_GAP <= left
        found[lag] = old[lag] if is_clear else (round(left - _GAP - high), 0)
        left = low + found[lag][0]
    if any(card.lag is None for card in cards):
        (x0, y0), (x1, y1) = corners(None)
        dx, dy = old.get(None, (round((left + right - x0 - x1) / 2), None))
        if dy is None or max(left - x1 - dx, x0 + dx - right, top - y1 - dy, y0 + dy - bottom) < _LEAST_GAP:
            dy = round(top - _LEAST_GAP - 8 - y1)
        found[None] = dx, dy
    return found
