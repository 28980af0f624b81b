"""Cards joined by lines: choosing a part of them, placing them, and writing the key beneath."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from sumout import arguments
from sumout.arrays import Floats
from sumout.drawing import scene
from sumout.drawing.cards import Card, Look
from sumout.drawing.graphviz import LABEL_HEIGHT, MOST, Placement, is_small, layered, routed, sprung
from sumout.drawing.layout import Point, place
from sumout.drawing.scene import Box, Curve, Polygon, Scene, Shape, Text
from sumout.drawing.text import fitted, width, wrapped
from sumout.errors import Message, ModelError, Remedy, TooLarge
from sumout.labels import Label, Labels
from sumout.remedies import DRAW_PART

MOST_NODES, MOST_LINKS = 5_000, 20_000
_MARGIN, _SMALL = 16, 11


class Stroke(NamedTuple):
    colour: str = scene.LINE
    thickness: float = 1.3
    dashes: tuple[float, ...] = ()
    arrow: bool = True
    both_ends: bool = False


class Link(NamedTuple):
    tail: Label
    head: Label
    stroke: Stroke = Stroke()
    label: str = ""


@dataclass(frozen=True)
class Diagram:
    names: Sequence[Label]
    links: Sequence[Link]
    cards: Callable[[Sequence[Label]], list[Card]]
    """Makes those of the names that are drawn, so that a small part of a large model costs little."""
    title: str
    key: Mapping[Stroke | Look, str] = field(default_factory=dict)
    """What each stroke and look means. A stroke that is not drawn is not explained."""
    notes: Sequence[str] = ()
    stored: Mapping[Label, Point | None] = field(default_factory=dict)
    sideways: bool = False
    """Layers run to the right, as they read best for a chain of states."""

    def part(self, around: Label | Iterable[Label] | None = None, depth: int = 1, arrange: bool = False) -> "Diagram":
        """What lies within `depth` links of some nodes, in either direction. `arrange` forgets stored positions."""
        whole = replace(self, stored={}) if arrange else self
        if around is None:
            return whole
        names = Labels(self.names, "node", "the picture")
        kept = {names.match(centre) for centre in listed(around)}
        for _ in range(arguments.as_count(depth, "depth")):
            leaving = [link for link in self.links if (link.tail in kept) != (link.head in kept)]
            if not leaving or len(kept) > MOST_NODES:
                break
            kept.update(end for link in leaving for end in (link.tail, link.head))
        if len(kept) == len(names):
            return whole
        return replace(
            self,
            names=[name for name in self.names if name in kept],
            links=[link for link in self.links if link.tail in kept and link.head in kept],
            notes=[*self.notes, f"Showing {len(kept):,} of {len(names):,} nodes."],
            stored={},
        )

    def scene(self) -> Scene:
        if len(self.names) > MOST_NODES or len(self.links) > MOST_LINKS:
            raise TooLarge(
                Message(
                    f"A picture holds at most {MOST_NODES:,} nodes and {MOST_LINKS:,} lines, and this has "
                    f"{len(self.names):,} and {len(self.links):,}",
                    DRAW_PART,
                )
            )
        shapes, (across, down) = self._graph() if self.names else ([], (0, 0))
        strokes = {link.stroke for link in self.links}
        key = {mark: text for mark, text in self.key.items() if isinstance(mark, Look) or mark in strokes}
        footer = _footer(key, self.notes, min(max(across, 340), 900))
        whole = max(across, footer.width)
        shapes = scene.moved(shapes, _MARGIN + (whole - across) / 2, _MARGIN)
        shapes += scene.moved(footer.shapes, _MARGIN, _MARGIN + down)
        return Scene(whole + 2 * _MARGIN, down + footer.height + 2 * _MARGIN, shapes, self.title)

    def _graph(self) -> tuple[list[Shape], Floats]:
        """The lines and the cards, with their corner at (0, 0), and their size."""
        cards = self.cards(self.names)
        boxes = np.array([(card.width, card.height) for card in cards])
        centres, routes = self._placed(boxes)
        shapes: list[Shape] = []
        extremes = [centres - boxes / 2, centres + boxes / 2]
        middles = dict[frozenset[Label], Floats]()
        placed = dict(zip(self.names, zip(cards, centres, strict=True), strict=True))
        for link, route in zip(self.links, routes or (), strict=True):
            route = route._replace(curve=_reaching(route.curve, placed[link.tail], placed[link.head]))
            middle = route.curve.mean(axis=0)
            earlier = middles.setdefault(frozenset(link[:2]), middle)
            if link.stroke.both_ends and earlier is not middle and np.abs(earlier - middle).max() < 4:
                route = route._replace(curve=_bowed(route.curve))
            shapes += _line(route.curve, link.stroke)
            extremes.append(_traced(route.curve))
            if link.label and route.label is not None:
                (x, y), half = route.label, np.array([width(link.label, _SMALL), LABEL_HEIGHT]) / 2
                shapes.append(Text(x, y + 4, link.label, _SMALL, align="center"))
                extremes.append(np.array([route.label - half, route.label + half]))
        for card, (x, y) in zip(cards, extremes[0].tolist(), strict=True):
            shapes += scene.moved(card.shapes, x, y)
        points = np.vstack(extremes)
        return scene.moved(shapes, *-points.min(axis=0)), np.ptp(points, axis=0)

    def _placed(self, boxes: Floats) -> Placement:
        index = {name: i for i, name in enumerate(self.names)}
        edges = [(index[link.tail], index[link.head]) for link in self.links]
        labels = [width(link.label, _SMALL) for link in self.links] if any(link.label for link in self.links) else []
        if self.sideways:
            if not is_small(edges, len(boxes)):
                raise TooLarge(
                    Message(
                        f"{len(boxes):,} states and {len(edges):,} arrows are too many to read",
                        Remedy("draw fewer states", "most"),
                        Remedy("draw only the likelier transitions", "least"),
                    )
                )
            found = layered(edges, boxes, labels, sideways=True)
        else:
            known = {index[name]: at for name, at in self.stored.items() if at}
            directed = labels or any(link.stroke.arrow for link in self.links)
            if not known and not directed and len(boxes) <= len(edges) <= MOST:
                known = dict(enumerate(map(tuple, sprung(edges, boxes))))
            found = place(edges, boxes, known, labels)
        return routed(edges, boxes, found.centres) if found.routes is None else found


def listed(names: Label | Iterable[Label]) -> list[Label]:
    """For an option that takes one name or several, but not none."""
    if not (several := arguments.listed(names)):
        raise ModelError("The list of names is empty; give one or more, or leave the option out")
    return several


def _line(curve: Floats, stroke: Stroke) -> list[Shape]:
    heads = []
    if stroke.both_ends:
        backwards, head = _pointed(curve[::-1], stroke)
        curve, heads = backwards[::-1], [head]
    if stroke.arrow:
        curve, head = _pointed(curve, stroke)
        heads.append(head)
    return [Curve(curve, *stroke[:3]), *heads]


def _pointed(curve: Floats, stroke: Stroke) -> tuple[Floats, Polygon]:
    """A curve whose end gives way to an arrowhead, and that head."""
    tip, length, trace = curve[-1], 7 + 1.5 * stroke.thickness, _traced(curve)
    far = np.flatnonzero(np.hypot(*(trace - tip).T) >= length)
    step = tip - trace[far[-1] if len(far) else 0]
    along = step / (np.hypot(*step) or 1)
    base, aside = tip - length * along, 0.42 * length * np.array([-along[1], along[0]])
    shortened = np.where((np.hypot(*(curve - tip).T) < length)[:, None], base + along, curve)
    return shortened, Polygon(np.array([tip, base + aside, base - aside]), stroke.colour)


def _reaching(curve: Floats, tail: tuple[Card, Floats], head: tuple[Card, Floats]) -> Floats:
    """A curve between the boxes of two cards with these centres, taken on to any outline that lies within its box."""
    curve = curve.copy()
    for end, (card, centre) in ((0, tail), (-1, head)):
        if card.norm < np.inf:
            curve[end] = centre + card.on_outline(curve[end] - centre)
    return curve


def _bowed(curve: Floats) -> Floats:
    """The curve moved aside, so that it does not lie on an arc between the same two nodes."""
    step = curve[-1] - curve[0]
    aside = np.array([step[1], -step[0]]) / (np.hypot(*step) or 1)
    return np.asarray(curve + np.outer([9, *[22] * (len(curve) - 2), 9], aside))


def _traced(curve: Floats) -> Floats:
    """Points along a curve."""
    t = np.linspace(0, 1, 17)[:, None]
    weights = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    return np.vstack([weights @ curve[i : i + 4] for i in range(0, len(curve) - 1, 3)])


def _footer(key: Mapping[Stroke | Look, str], notes: Sequence[str], room: float) -> Card:
    shapes: list[Shape] = []
    x, y, widest = 0.0, 30.0, 0.0
    for mark, meaning in key.items():
        text = fitted(meaning, 300, _SMALL)
        length = 38 + width(text, _SMALL)
        if x and x + length > room:
            x, y = 0, y + 18
        if isinstance(mark, Look):
            shapes.append(Box(x + 1, y - 10, 29, 12, mark.fill, mark.stroke, 3, mark.thickness))
        else:
            shapes += _line(np.linspace((x, y - 4), (x + 32, y - 4), 4), mark)
        shapes.append(Text(x + 38, y, text, _SMALL, scene.MUTED))
        x, widest = x + length + 20, max(widest, x + length)
    y += 18 * bool(key)
    for line in (line for note in notes for line in wrapped(note, room, _SMALL, most=5)):
        shapes.append(Text(0, y, line, _SMALL, scene.MUTED))
        y, widest = y + 16, max(widest, width(line, _SMALL))
    return Card(widest, y - 14 if shapes else 0, shapes)
