"""The steps that the regular times of a log leave out, which can be put back as steps with nothing observed."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from sumout.arrays import Ints
from sumout.errors import DataError, Message, Remedy, TooLarge, notice
from sumout.memory import require
from sumout.sequence.dynamic.steps import Log
from sumout.sequence.readers.clocks import skipped_steps
from sumout.sequence.readers.events import RowOrder

SkippedTimes: TypeAlias = Literal["fill", "ignore", "error"]

MOST_EMPTY = 10_000_000
"""Steps that are put back. More come from a mistyped time."""

_FILL = Remedy("count the skipped times as steps with nothing observed", "skipped_times", "fill")
_IGNORE = Remedy("take each row as the next step", "skipped_times", "ignore")


def empty_steps(rows: RowOrder, rule: SkippedTimes | None, title: str) -> Ints:
    """How many to put before each of the ordered rows."""
    if rule not in (None, *get_args(SkippedTimes)):
        raise DataError(f"skipped_times must be 'fill', 'ignore' or 'error', and not {rule!r}")
    if rows.times is None or rule == "ignore" or len(rows.times) < 2:
        return np.zeros(len(rows.order), np.int64)
    skipped = skipped_steps(_on_calendar(rows.times)[0], rows.bounds)
    places, total = int(np.count_nonzero(skipped)), int(skipped.sum())
    text = f"The times in {title} skip ahead in {places:,} place{'s' * (places > 1)}"
    text += f", leaving out {total:,} step{'s' * (total > 1)}"
    if rule == "fill" and total > MOST_EMPTY:
        raise TooLarge(Message(f"{text}. Up to {MOST_EMPTY:,} can be filled in, so look for a mistyped time", _IGNORE))
    if places and rule == "error":
        raise DataError(Message(text, _FILL, _IGNORE))
    if places and rule is None:
        notice(Message(f"{text}. Each row is taken as the next step", _FILL))
    return (skipped * (rule == "fill")).astype(np.int64)


def filled(log: Log, empty: Ints, n_static: int) -> Log:
    """With so many `empty` steps before each row, at evenly spaced times. The times of `log` are an array."""
    if not empty.any():
        return log
    ends = np.cumsum(empty + 1)
    require(16.0 * ends[-1] * (len(log.values) + 2), f"A log of {ends[-1]:,} steps")
    rows = np.arange(len(empty)).repeat(empty + 1)  # the row at or after each step
    early = ends[rows] - 1 - np.arange(ends[-1])
    values, times = log.values[:, rows], log.times
    values[n_static:, early > 0] = np.nan
    if times is not None:
        ticks, as_times = _on_calendar(times)
        pace = (np.divide if ticks.dtype.kind == "f" else np.floor_divide)(np.diff(ticks, prepend=ticks[0]), empty + 1)
        times = as_times(ticks[rows] - pace[rows] * early)
    return log._replace(values=values, bounds=np.append(0, ends)[log.bounds], times=times)


def _on_calendar(times: NDArray[Any]) -> tuple[NDArray[Any], Callable[[NDArray[Any]], NDArray[Any]]]:
    """Dates that all have one place in their months count in months, whose lengths differ; and the way back."""
    for shift in np.array([0, 1] if times.dtype.kind == "M" else [], "m8[D]"):  # from the last day to the first
        months = (times + shift).astype("M8[M]")
        if ((offset := times[0] - months[0]) == times - months).all():
            return months, partial(np.add, offset)
    return times, np.asarray
