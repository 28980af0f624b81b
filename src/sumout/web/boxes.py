"""The size and place of each node's card. The heights are those of static/css/cards.css."""

import unicodedata
from collections.abc import Mapping
from typing import TypeAlias

from sumout import Label, Network, Node, layout

Point: TypeAlias = tuple[float, float]
Places: TypeAlias = Mapping[Label, Point]

_HEAD, _ROW, _FOOT, _DENSITY, _INPUT = 30, 20, 6, 66, 26
_MOST_ROWS = 24
_SCREEN = (1020, 710)  # the room for the network on a laptop
_BESIDE_TITLE, _BESIDE_STATE, _BESIDE_OPTION = 44, 118, 150


def size_of(node: Node) -> Point:
    title = _text_width(node.title or str(node.name), 13.5) + _BESIDE_TITLE
    if node.role == "utility":
        return round(min(max(title + 16, 156), 340)), _HEAD + _ROW + _FOOT
    if not node.is_discrete:
        return round(min(max(title, 184), 340)), _HEAD + _DENSITY + _INPUT + _FOOT
    is_decision = node.role == "decision"  # its card has a caption, and utilities in place of percentages
    width = max(title, label_width(node) + (_BESIDE_OPTION if is_decision else _BESIDE_STATE), 156)
    height = _HEAD + _ROW * (min(len(node.states), _MOST_ROWS) + is_decision) + _INPUT * (node.cuts is not None) + _FOOT
    return round(min(width, 340)), height


def label_width(node: Node) -> int:
    return round(min(max((_text_width(str(state), 12.5) + 4 for state in node.states), default=0), 220))


def arranged(net: Network, stored: Mapping[Label, Point | None] | None = None) -> Places:
    found = layout(net.diagram, {node.name: size_of(node) for node in net.all_nodes}, stored, _SCREEN)
    return {name: (round(x), round(y)) for name, (x, y) in found.items()}


def with_room(net: Network, places: Places, name: Label) -> Places:
    """The places once a node that is new or has grown overlaps no other. It stays, and the others give way."""
    (x, y), (width, height) = places[name], size_of(net[name])

    def overlaps(other: Node) -> bool:
        (u, v), (w, h) = places[other.name], size_of(other)
        return other.name != name and 2 * abs(x - u) < width + w and 2 * abs(y - v) < height + h

    if not any(map(overlaps, net.all_nodes)):
        return places
    moved = arranged(net, places)
    return {other: (u + x - moved[name][0], v + y - moved[name][1]) for other, (u, v) in moved.items()}


def _text_width(text: str, font_size: float) -> float:
    """A generous guess, since the browser chooses the font."""

    def ems(letter: str) -> float:
        if unicodedata.east_asian_width(letter) in "WF" or letter in "MWmw@%":
            return 1.0
        return 0.74 if letter.isupper() else 0.36 if letter in " ijl.,:;'()[]" else 0.6

    return font_size * sum(map(ems, text[:80]))
