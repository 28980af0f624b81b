"""The time in a table of steps: which columns hold it, and the order of the rows by it."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sumout.arrays import Floats, Ints
from sumout.data.encode import whole_column, whole_numbers
from sumout.data.summary import as_value
from sumout.errors import DataError, notice
from sumout.remedies import BY_TIME
from sumout.sequence.readers.columns import only
from sumout.sequence.readers.names import suggests
from sumout.tables.dates import datetimes, is_datetime
from sumout.tables.table import Table, distinct

_HOUR_NAME = re.compile(r"time(.?of.?day)?|hour|(uhr)?zeit|heure|h?ora|tijd|czas|время|时间|時刻", re.IGNORECASE)
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d")


def likely_clocks(table: Table, free: list[int]) -> list[int]:
    """The columns that could be the time. A date with its time of day in another column counts once."""
    found = [at for at in free if suggests(table.names[at], "time") or first_moment(table, at)]
    found = [at for at in found if not str(table.names[at]).startswith("case:")]  # in XES, a fact of the whole case
    hours = {hour for at in found if _is_day(table, at) for hour in _hours_of(table, at, found)}
    return [at for at in found if at not in hours]


def other_half(table: Table, clock: int, free: list[int]) -> int | None:
    """The column with the date of a time of day, or with the time of day of a date."""
    found: list[int] = []
    if _is_hour(table, clock):
        found = [at for at in free if _is_day(table, at)]
    elif _is_day(table, clock) and (found := _hours_of(table, clock, free)):
        days: Any = datetimes(table, clock)
        found = [] if (days > days.astype("M8[D]")).any() else found
    ambiguity = f"go with {table.names[clock]!r} in {table.title}; put the date and the time in one column"
    return only(table, found, ambiguity, BY_TIME._replace(purpose="order the rows by another column"))


def instants(table: Table, clock: int, half: int | None) -> NDArray[Any]:
    """Each row's time, from one column or from a date and a time of day, which alone lies on 1 January 1970."""
    if half is None:
        return _times(table, clock)
    days, hours = (_times(table, at) for at in ((clock, half) if _is_hour(table, half) else (half, clock)))
    return np.asarray(days.astype("M8[D]") + (hours - np.datetime64("1970-01-01")))


def in_order(times: NDArray[Any], owners: Ints, title: str) -> Ints:
    """The rows by owner and then by time. Those of one time keep their order, from the oldest end of the file."""
    listed = np.argsort(owners, kind="stable")
    within = np.diff(owners[listed]) == 0
    earlier, later = times[listed][:-1][within], times[listed][1:][within]
    newest_first = (later < earlier).any() and not (later > earlier).any()
    places = np.arange(len(times))
    order = np.lexsort((-places if newest_first else places, times, owners))
    if ties := np.count_nonzero(np.diff(times[order])[within].astype(np.float64) == 0):
        rule = "are read upwards, as the file has the newest first" if newest_first else "keep the order of the file"
        notice(f"{ties:,} rows of {title} have the time of the step before, and {rule}")
    return order


def is_even(gaps: NDArray[Any]) -> bool:
    """Whether most steps take the same time."""
    return bool(len(gaps) and (usual := np.median(gaps)) and np.isclose(gaps, usual, rtol=0.1).mean() >= 0.75)


def skipped_steps(times: NDArray[Any], bounds: Ints) -> Floats:
    """How many steps a regular clock leaves out before each of the ordered times of some sequences."""
    rows, skipped = np.delete(np.arange(len(times)), bounds[:-1]), np.zeros(len(times))
    gaps = (times[rows] - times[rows - 1]).astype(np.float64)
    if pace := _pace(gaps):
        skipped[rows] = np.where(gaps > 1.5 * pace, np.round(gaps / pace) - 1, 0)
    return skipped


def _pace(gaps: Floats) -> float:
    """That of a regular clock, or 0. Most steps take the same time, or half do and the rest multiples of it."""
    if is_even(gaps):
        return float(np.median(gaps))
    if not (len(gaps) and gaps.min()):
        return 0
    ticks = np.round(gaps / gaps.min(), 6)
    is_regular = not (ticks % 1).any() and np.count_nonzero(ticks == 1) >= max(2, len(ticks) / 2)
    return float(gaps.min()) if is_regular else 0


def _times(table: Table, position: int) -> NDArray[Any]:
    times: Any = datetimes(table, position)
    times = whole_numbers(table, [position])[:, 0] if times is None else times
    if (missing := np.isnan(times)).any():
        raise DataError(f"{table.place(int(missing.argmax()), position)} is missing, and every row needs a time")
    if times.dtype.kind == "f" and 2**53 <= abs(times).max() < 2**63:  # nanoseconds, which floats would round
        values, codes = whole_column(table.typed(), position)
        times = np.array(values)[codes]
    return np.asarray(times)


def _is_hour(table: Table, position: int) -> bool:
    """Whether a column holds times of day alone."""
    return bool(_TIME_OF_DAY.match(first_moment(table, position)))


def _is_day(table: Table, position: int) -> bool:
    return bool(first_moment(table, position)) and not _is_hour(table, position)


def _hours_of(table: Table, day: int, free: list[int]) -> list[int]:
    """Going by the name too, since a duration is written like a time of day."""
    twin, names = str(table.names[day]).lower().replace("date", "time"), [str(name) for name in table.names]
    return [at for at in free if (_HOUR_NAME.fullmatch(names[at]) or names[at].lower() == twin) and _is_hour(table, at)]


def first_moment(table: Table, position: int) -> str:
    """A column's first value as text if it is a date or a time, and otherwise nothing."""
    values, _ = distinct(next(iter(table.chunks([position], 100))).columns[0])
    first = next((value for value in values if as_value(value) is not None), None)
    return str(first).strip() if is_datetime(first) else ""
