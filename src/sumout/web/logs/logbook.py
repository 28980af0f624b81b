"""A model's log: the steps of a table, and the cells that were entered by hand. It follows the model's edits."""

import math
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from sumout import DataError, EvidenceError, Label, Node, TooLarge
from sumout.web import limits
from sumout.web.logs.clock import StepClock
from sumout.web.slices.revision import Slices

if TYPE_CHECKING:
    import pandas as pd


_STATIC = -1  # the step of an entry that holds for the whole sequence


class LogCell(NamedTuple):
    sequence: int
    step: int
    variable: int
    """Its identity."""


@dataclass(frozen=True, eq=False)
class Logbook:
    """A value is a number, the identity of a state, or NaN."""

    name: str | None = None
    lines: Mapping[int, NDArray[np.float64]] = field(default_factory=dict)
    """By the identity of a variable, its values in all the sequences, end to end."""
    bounds: Sequence[int] = (0, 0)
    ids: "pd.Index[Any] | None" = None
    times: "pd.Index[Any] | None" = None
    notices: Sequence[str] = ()
    entries: Mapping[LogCell, float] = field(default_factory=dict)
    stamp: str = field(init=False, default_factory=lambda: secrets.token_hex(6))

    @classmethod
    def of(cls, name: str, log: "pd.DataFrame", slices: Slices) -> Self:
        """From what the model's `read` gave."""
        import pandas as pd

        if not len(log):
            raise DataError(f"{name} has no rows, so there are no steps to follow")
        lines = {}
        for variable in log:
            own, column = slices.identities[slices.model[variable].name], log[variable]  # type: ignore[index]
            states = np.array([*own.states.values(), math.nan])
            lines[own.variable] = states[column.cat.codes] if own.states else column.to_numpy(float)
        times, ids, starts = log.index.get_level_values(-1), None, [0]
        if isinstance(log.index, pd.MultiIndex):
            starts = np.flatnonzero(np.diff(log.index.codes[0], prepend=-2)).tolist()
            ids = log.index.get_level_values(0)[starts].map(str)
        bounds = (*starts, len(log))
        steps = np.arange(len(log)) - np.repeat(starts, np.diff(bounds))
        return cls(name, lines, bounds, ids, None if times.equals(pd.Index(steps)) else times)

    def position(self, id: str | None) -> int:
        """Of a sequence, by default the first."""
        if id is None:
            return 0
        if self.ids is None or not len(found := np.flatnonzero(self.ids == id)):
            raise EvidenceError(f"The log has no sequence named {id!r}")
        return int(found[0])

    def rows(self, sequence: int) -> slice:
        return slice(*self.bounds[sequence : sequence + 2])

    def length(self, sequence: int) -> int:
        """Entries may go on past the end of the table."""
        entered = (max(cell.step, 0) + 1 for cell in self.entries if cell.sequence == sequence)
        return max([self.bounds[sequence + 1] - self.bounds[sequence], *entered])

    def clock(self, sequence: int) -> StepClock | None:
        return None if self.times is None else StepClock(self.times[self.rows(sequence)])

    def table(self, slices: Slices, sequence: int) -> "pd.DataFrame":
        """A sequence with its entries, to be opened again. Unless each step has a time, they are numbered."""
        steps, clock = self.length(sequence), self.clock(sequence)
        frame = self.frame(slices, sequence, steps)[0]
        name, times = (clock.name, clock.column(steps)) if clock else ("", None)
        if times is None or times.hasnans:
            name, times = "step", np.arange(steps)
        if name not in frame:
            frame.insert(0, name, times)
        return frame

    def entered(self, slices: Slices, sequence: int, step: int, name: str, value: object) -> Self:
        """With one cell changed. The value None leaves it empty."""
        node, rows = slices.model[name], self.rows(sequence)
        own, number = slices.identities[node.name], math.nan
        if value is not None:
            number = list(own.states.values())[node.index(value)] if node.is_discrete else _number(node, value)
        cell = LogCell(sequence, _STATIC if slices.cards[node.name].lag is None else step, own.variable)
        was = self.lines.get(own.variable, np.empty(0))[rows][max(cell.step, 0) :][:1]
        entries = {**self.entries, cell: number}
        if np.array_equal([number], was if len(was) else [math.nan], equal_nan=True):
            del entries[cell]
        if len(entries) > limits.LOG_ENTRIES:
            raise TooLarge(
                f"Up to {limits.LOG_ENTRIES:,} cells can be entered by hand. Put more in a table, and open that"
            )
        return replace(self, entries=entries)

    def frame(self, slices: Slices, sequence: int, steps: int) -> tuple["pd.DataFrame", list[str]]:
        """A sequence in the model's present terms, with empty rows up to `steps`; and notices of what is lost."""
        import pandas as pd

        columns: dict[Label, Any] = {}
        notices = []
        for name, own in slices.identities.items():
            line = self._line(sequence, own.variable, steps)
            if np.isnan(line).all() and columns:  # without any column, the frame would be no table
                continue
            columns[name] = line
            if own.states:
                codes = pd.Index(list(own.states.values()), dtype=float).get_indexer(pd.Index(line))
                columns[name] = pd.Categorical.from_codes(codes, pd.Index(map(str, slices.model[name].states)))
                if lost := np.count_nonzero((codes < 0) & ~np.isnan(line)):
                    notices.append(
                        f"At {lost:,} of its steps the log has a state or bin that {name!r} no longer has, so they "
                        "count as missing. Undo the edit, or open the log again"
                    )
        return pd.DataFrame(columns, copy=False), notices

    def _line(self, sequence: int, variable: int, steps: int) -> NDArray[np.float64]:
        line, read = np.full(steps, math.nan), self.lines.get(variable, np.empty(0))[self.rows(sequence)]
        line[: len(read)] = read
        for cell, value in self.entries.items():
            if (cell.sequence, cell.variable) == (sequence, variable):
                line[slice(None) if cell.step == _STATIC else cell.step] = value
        return line


def _number(node: Node, value: object) -> float:
    if not isinstance(value, int | float) or isinstance(value, bool):
        raise EvidenceError(f"{node.name!r} is continuous, so it takes a number and not {value!r}")
    if node.scale and node.scale.excludes(value):
        raise EvidenceError(node.scale.refusal(node.name, value))
    return float(value)
