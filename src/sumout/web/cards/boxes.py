"""The size and place of each node's card. The heights are those of static/css/cards.css."""

import unicodedata
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from sumout import Graph, Label, Network, Node, layout

Point: TypeAlias = tuple[float, float]
Places: TypeAlias = Mapping[Label, Point]

_HEAD, _ROW, _FOOT, _DENSITY, _INPUT = 30, 20, 6, 66, 26
_MOST_ROWS, _WIDEST = 24, 340
_SPARSEST = 10  # times the length of all cards in a row
_SCREEN = (1020, 710)  # the room for the network on a laptop
_BESIDE_TITLE, _BESIDE_STATE, _BESIDE_OPTION = 44, 118, 150


def size_of(node: Node) -> Point:
    title = _text_width(node.title or str(node.name), 13.5) + _BESIDE_TITLE
    if node.role == "utility":
        return round(min(max(title + 16, 156), _WIDEST)), _HEAD + _ROW + _FOOT
    if not node.is_discrete:
        return round(min(max(title, 184), _WIDEST)), _HEAD + _DENSITY + _INPUT + _FOOT
    is_decision = node.role == "decision"  # its card has a caption, and utilities in place of percentages
    width = max(title, label_width(node) + (_BESIDE_OPTION if is_decision else _BESIDE_STATE), 156)
    height = _HEAD + _ROW * (min(len(node.states), _MOST_ROWS) + is_decision) + _INPUT * (node.cuts is not None) + _FOOT
    return round(min(width, _WIDEST)), height


def label_width(node: Node) -> int:
    return round(min(max((_text_width(str(state), 12.5) + 4 for state in node.states), default=0), 220))


def arranged(net: Network, stored: Mapping[Label, Point | None] | None = None) -> Places:
    return _laid_out(net, net.diagram, stored)


def _laid_out(net: Network, graph: Graph, stored: Mapping[Label, Point | None] | None) -> Places:
    found = layout(graph, {node.name: size_of(node) for node in net.all_nodes}, stored, _SCREEN)
    return {name: (round(x), round(y)) for name, (x, y) in found.items()}


def is_arrangement(stored: Places, n_nodes: int) -> bool:
    """Whether positions lay a network out. Some tools write none, and some the same one for every node."""
    return 2 * len(set(stored.values())) > n_nodes


def as_stored(net: Network, stored: Places) -> Places:
    """The places with which a model opens: its positions as they stand, if the cards fit there."""
    if not is_arrangement(stored, len(net.all_nodes)):
        stored = _beside_the_layout(net, stored)
    return stored if _fit(net, stored) else arranged(net, stored)


def _beside_the_layout(net: Network, stored: Places) -> Places:
    """A few nodes with positions of their own were added to the others, which are laid out as they were before."""
    uses = Counter(stored.values())
    added = {name: at for name, at in stored.items() if uses[at] == 1}
    edges = [edge for edge in net.diagram.edges if added.keys().isdisjoint(edge)]
    rest = Graph(edges, [name for name in net.diagram.nodes if name not in added]) if added else net.diagram
    return {**_laid_out(net, rest, None), **added}


def _fit(net: Network, places: Places) -> bool:
    """Whether every card has a place, none overlaps another, and they are not lost in the space between them."""
    if len(places) < len(net.all_nodes):
        return False
    nodes = sorted(net.all_nodes, key=lambda node: places[node.name])
    centres, sizes = np.array([places[node.name] for node in nodes]), np.array(list(map(size_of, nodes)))
    for step in range(1, len(nodes)):
        apart = np.abs(centres[step:] - centres[:-step])
        if apart[:, 0].min() >= _WIDEST:
            break
        if (2 * apart < sizes[step:] + sizes[:-step]).all(axis=1).any():
            return False
    return bool(np.ptp(centres, axis=0).max() < _SPARSEST * sizes.sum())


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


@lru_cache(maxsize=1 << 16)
def _text_width(text: str, font_size: float) -> float:
    """A generous guess, since the browser chooses the font."""

    def ems(letter: str) -> float:
        if unicodedata.east_asian_width(letter) in "WF" or letter in "MWmw@%":
            return 1.0
        return 0.74 if letter.isupper() else 0.36 if letter in " ijl.,:;'()[]" else 0.6

    return font_size * sum(map(ems, text[:80]))
