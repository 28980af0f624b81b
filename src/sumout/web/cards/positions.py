"""From a card's place on the page to a position in its model's file.

Cards are larger than other tools' nodes, so the page stretches the stored positions and pushes apart what still
overlaps. No formula undoes that, but each node shows what it came to at one point.
"""

import math
from collections.abc import Collection, Sequence

import numpy as np

from sumout import Label
from sumout.web.cards.boxes import Places, Point

_MARGIN = (50, 25)  # a little over half a node in GeNIe, Hugin or Netica
_NEIGHBOURS = 6


class FileFrame:
    """The coordinates of a file, known from `landmarks`: for some nodes, the place on the page and the position."""

    def __init__(self, landmarks: Sequence[tuple[Point, Point]]) -> None:
        self._places, self._positions = np.array(landmarks, dtype=float).transpose(1, 0, 2)
        on_page, in_file = np.ptp(self._places, axis=0), np.ptp(self._positions, axis=0)
        known = (on_page > 0) & (in_file > 0)  # nodes in one row or column show the stretch of one axis only
        stretch = np.ones(2)
        if known.any():
            stretch[:] = (found := on_page[known] / in_file[known]).mean()
            stretch[known] = found
        self._stretch = stretch

    def position(self, place: Point) -> Point:
        """Inverse distance weighting of where each of the nearest landmarks would put it."""
        offsets = np.subtract(place, self._places)
        squares = np.square(offsets).sum(axis=1)
        near = np.argsort(squares, kind="stable")[:_NEIGHBOURS]
        guesses = self._positions[near] + offsets[near] / self._stretch
        x, y = np.average(guesses, axis=0, weights=1 / (squares[near] + 1e-9)).tolist()
        digits = max(0, math.floor(math.log10(self._stretch.max())))  # whole numbers, unless the file's unit is large
        return round(x, digits), round(y, digits)


def shifted_onto_canvas(positions: Places) -> dict[Label, Point]:
    """All move together, if any is too near the origin for another tool to show."""
    right, down = (max(0, margin - min(at[axis] for at in positions.values())) for axis, margin in enumerate(_MARGIN))
    return {name: (x + right, y + down) for name, (x, y) in positions.items()}


def squeezed_onto_canvas(moved: Places, fixed: Collection[Point]) -> dict[Label, Point]:
    """Those that lie beyond the `fixed` positions are drawn in, in their order, as far as another tool needs."""
    columns = []
    for axis, margin in enumerate(_MARGIN):
        values = np.array([at[axis] for at in moved.values()])
        edge = min((at[axis] for at in fixed), default=margin)
        least = min(margin, edge)
        if edge >= 0 and values.min() < least:  # a file that has negative positions is for a tool that shows them
            values = np.where(values < edge, np.interp(values, [values.min(), edge], [least, edge]).round(), values)
        columns.append(values.tolist())
    return dict(zip(moved, zip(*columns, strict=True), strict=True))
