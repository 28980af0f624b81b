"""Dates and times as people write them."""

import datetime
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser
from numpy.typing import NDArray

from sumout.errors import DataError, Message, Remedy
from sumout.remedies import as_missing
from sumout.tables.notation import is_missing_text
from sumout.tables.table import DATE_ORDERS, Cells, Table, distinct, is_null

# dateutil finds a date in "may", "10-40" and "1.2.3", drops the zone "EST" and reverses "GMT+1". Users are promised no
# guess, so it gets only text that has the shape of a whole date, or of a time with a plain offset. It gets the two
# apart, since each repeats far more than the pair does: a log at ten-minute steps is read five times as fast.
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:z|utc|gmt|[+-]\d\d(?::?\d\d)?)?"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? "
_PARTS = re.compile(rf"(?:{_WEEKDAY})?([-/.,\w ]{{0,30}}?)(?:(?:^|t|,? +)({_TIME}))?", re.IGNORECASE | re.ASCII)
_NUMERIC = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?|\d{4}[-/](?:0[1-9]|1[0-2])")
_NAMED = re.compile("[12]M[24]|M[12][24]|M4|4M[12]")  # the month's name, and the number of digits in each number
_EPOCH = datetime.datetime(1970, 1, 1)
_TYPE = "datetime64[us]"
_CHUNK_ROWS = 1 << 16
_FIRST = {"d": "day", "m": "month", "y": "year"}


class _English(parser.parserinfo):
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        """The century rule of `strptime`. That of dateutil moves with the clock."""
        return year if century_specified or year > 99 else year + (1900 if year >= 69 else 2000)


_WORDS = _English()


def is_datetime(value: object) -> bool:
    """Whether a value is a date or a time of day, or is written like one."""
    if isinstance(value, str):
        return _split(value.strip()) is not None
    return isinstance(value, datetime.date | datetime.time | np.datetime64)


def datetimes(table: Table, position: int) -> NDArray[np.datetime64] | None:
    """A column as instants that sort, with NaT for a missing value, or None unless it starts with a date or a time.

    One order of day and month must fit the whole column. A time with an offset is put in UTC, and a time of day alone
    on 1 January 1970.
    """
    allowed = [table.date_order] if table.date_order else DATE_ORDERS
    by_order: dict[str, list[NDArray[np.datetime64]]] = {order: [] for order in allowed}
    started, example = False, None
    for start, _, (cells,) in table.chunks([position], _CHUNK_ROWS):
        if (exact := _exact(cells)) is not None:
            started |= not np.isnat(exact).all()
            for parts in by_order.values():
                parts.append(exact)
            continue
        values, indices = distinct(cells)
        texts = ["" if is_null(value) else str(value).strip() for value in values]
        used = [index for index in dict.fromkeys(indices.tolist()) if index >= 0 and not is_missing_text(texts[index])]
        if not started and used and not is_datetime(texts[used[0]]):
            return None
        started |= bool(used)
        found = {order: np.full(len(texts) + 1, "NaT", _TYPE) for order in by_order}
        for index in used:
            fitting = _instants(texts[index], by_order, table.date_order == "ymd")
            if not fitting or (not example and len(set(fitting.values())) > 1):
                example = f"{table.place(start + int(np.argmax(indices == index)), position)}: {texts[index]!r}"
            if not fitting:
                raise DataError(_no_date(str(example), texts[index]))
            by_order = {order: by_order[order] for order in fitting}
            for order, instant in fitting.items():
                found[order][index] = instant
        for order, parts in by_order.items():
            parts.append(found[order][indices])
    if not started:
        return None
    first, *others = map(np.concatenate, by_order.values())
    if not all(np.array_equal(first, other, equal_nan=True) for other in others):
        raise DataError(_ambiguous(str(example), by_order))
    return first


def date_order(table: Table, position: int) -> str | None:
    """The one order of day and month that fits a column, read as far as it takes. None if no value depends on it."""
    orders, example = list(DATE_ORDERS), None
    for start, _, (cells,) in table.chunks([position], _CHUNK_ROWS):
        if _exact(cells) is not None:
            continue
        values, indices = distinct(cells)
        for index in np.unique(indices[indices >= 0]).tolist():
            if fitting := _days(values[index], orders):
                orders = list(fitting)
                if not example and len(set(fitting.values())) > 1:
                    example = f"{table.place(start + int(np.argmax(indices == index)), position)}: {values[index]!r}"
            if len(orders) == 1:
                return orders[0]
    if example:
        raise DataError(_ambiguous(example, orders))
    return orders[0] if len(orders) < len(DATE_ORDERS) else None


def months_and_weekdays(cells: Cells, order: str | None, place: Callable[[int], str]) -> NDArray[np.int8]:
    """(2, rows): each date's month from January and weekday from Monday, as it is written, or -1 if it is missing."""
    if isinstance(cells, pa.Array) and (exact := _exact(cells)) is not None:
        local = cells if pa.types.is_temporal(cells.type) else pa.array(exact, from_pandas=True)
        parts = pc.subtract(pc.month(local), 1), pc.day_of_week(local)
        return np.array([part.fill_null(-1).to_numpy() for part in parts], np.int8)
    values, indices = distinct(cells)
    found = np.full((2, len(values) + 1), -1, np.int8)
    for index in np.unique(indices[indices >= 0]).tolist():
        if is_null(value := values[index]) or is_missing_text(str(value).strip()):
            continue
        if len(days := set((fitting := _days(value, [order] if order else DATE_ORDERS)).values())) != 1:
            example = f"{place(int(np.argmax(indices == index)))}: {str(value)!r}"
            raise DataError(_ambiguous(example, fitting) if days else _no_date(example, str(value).strip()))
        found[:, index] = (day := days.pop()).month - 1, day.weekday()
    return found[:, indices]


def _days(value: object, orders: Sequence[str]) -> dict[str, datetime.datetime]:
    """The day of a date, without its time or offset, in each order that fits it."""
    parts = _split(str(value).strip())
    return _instants(parts[0], orders, orders == ["ymd"]) if parts and parts[0] else {}


def _ambiguous(example: str, orders: Iterable[str]) -> Message:
    remedies = (Remedy(f"read the {_FIRST[order[0]]} first", "dates", order) for order in orders)
    return Message(f"{example} could be more than one date", *remedies)


def _no_date(example: str, text: str) -> Message:
    return Message(f"{example} is not a date written like the rest", as_missing(text))


def _exact(cells: Cells) -> NDArray[np.datetime64] | None:
    """The instants, where Arrow holds them as such or as ISO text."""
    if isinstance(cells, pa.Array) and re.match("timestamp|date|string|large_string", str(cells.type)):
        with suppress(pa.ArrowException):
            return np.asarray(cells.cast(pa.timestamp("us"), safe=False).to_numpy(zero_copy_only=False))
    return None


def _split(text: str) -> tuple[str, str | None] | None:
    """The date and the time, either of which may be absent."""
    found = _PARTS.fullmatch(text)
    return (found[1], found[2]) if found and (_is_date(found[1]) if found[1] else text == found[2]) else None


@lru_cache(maxsize=1 << 16)
def _is_date(text: str) -> bool:
    words = (word for word in re.findall(r"\d+|[a-zA-Z_]+", text) if not _WORDS.jump(word))
    shape = "".join(str(len(word)) if word.isdecimal() else "M" if _WORDS.month(word) else "?" for word in words)
    return bool(_NUMERIC.fullmatch(text) or _NAMED.fullmatch(shape))


def _instants(text: str, orders: Iterable[str], year_first: bool) -> dict[str, datetime.datetime]:
    """What the text means in each order that fits it. A year comes before a month's name only if that is stated."""
    instants = {}
    if parts := _split(text):
        day, time = parts
        for order in orders:
            with suppress(ValueError, OverflowError):
                midnight = _midnight(day, order, year_first) if day else _EPOCH
                instants[order] = midnight + _elapsed(time) if time else midnight
    return instants


@lru_cache(maxsize=1 << 16)
def _midnight(text: str, order: str, year_first: bool) -> datetime.datetime:
    parts = re.findall(r"\d+|[a-zA-Z]+", text)
    if len(parts) < 3 or not "".join(parts).isdecimal():
        if year_first and parts[0].isdecimal() and len(parts) == 3 and len(parts[2]) <= 2:
            parts[0] = str(_WORDS.convertyear(int(parts[0])))
        return parser.parse(" ".join(parts), _WORDS, default=_EPOCH)
    # dateutil would swap a day and a month that do not fit, where the whole column has to decide.
    fields = dict(zip("ymd" if len(parts[0]) == 4 else order, parts, strict=True))
    year = "%Y" if len(fields["y"]) == 4 else "%y"
    return datetime.datetime.strptime("{y} {m} {d}".format(**fields), f"{year} %m %d")


@lru_cache(maxsize=1 << 17)
def _elapsed(text: str) -> datetime.timedelta:
    moment = parser.parse(text.upper(), default=_EPOCH)
    return moment.replace(tzinfo=None) - _EPOCH - (moment.utcoffset() or datetime.timedelta())
