"""Turning the cells of a table into the positions of states and into numbers."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sumout.arguments import is_finite
from sumout.arrays import MISSING, Codes, Floats, Ints
from sumout.cluster.notices import counted_notice
from sumout.data.inputs import chunk_rows, chunks_carrying, compact, is_numbers
from sumout.data.schema import Column, Unknown, bin_codes
from sumout.data.summary import Value, as_value
from sumout.errors import DataError, Message, Remedy, listing, outside_bins, prefixed
from sumout.labels import Labels
from sumout.remedies import SKIP_HEADERS, SKIP_UNKNOWN, as_missing, as_text
from sumout.tables.markers import is_marker
from sumout.tables.notation import MISSING_MARKS, Notation, is_missing_text
from sumout.tables.table import Cells, Distinct, Table, distinct, is_null

UNKNOWN = -2
"""The code of a value that is no state."""

_vocabularies: WeakKeyDictionary[Labels, Any] = WeakKeyDictionary()


class CodedChunk(NamedTuple):
    """The rows from `start` on."""

    start: int
    codes: Codes
    """(discrete columns, rows)"""
    carried: list[Cells]
    """Columns as they are."""
    numbers: Floats
    """(continuous columns, rows), each on its scale, with NaN for a missing value."""


class CodedCells(NamedTuple):
    """Cells whose codes are `states[indices]`. The last of `states` is `MISSING`, for the index -1 of a null."""

    indices: Any
    states: Codes

    def codes(self) -> Codes:
        return np.asarray(self.states[self.indices])

    def count_unknown(self) -> int:
        strange = np.flatnonzero(self.states == UNKNOWN).tolist()
        marks = [self.indices == at for at in strange] if len(strange) < 8 else [self.codes() == UNKNOWN]
        return int(sum(map(np.count_nonzero, marks)))


class Encoder:
    """Reads some columns of a table, each given by its position, as states or numbers."""

    def __init__(self, table: Table, columns: Mapping[int, Column], unknown: Unknown = "error") -> None:
        if unknown not in ("error", "skip"):
            raise DataError(f"unknown must be 'error' or 'skip', not {unknown!r}")
        self._discrete = {position: column for position, column in columns.items() if column.states}
        self._numeric = {position: column for position, column in columns.items() if not column.states}
        self._table = table.matching({at: c.codes[0] if c.pools else c.labels for at, c in self._discrete.items()})
        for position, column in self._discrete.items():
            if column.has_numbered_bins and _names_bins(self._table, position, column):
                self._discrete[position] = Column(column.name, column.states)
        self._refusal = [SKIP_UNKNOWN] if unknown == "error" else None
        self._skipped, self._moved, self._unseen = Counter[Hashable](), Counter[Hashable](), Counter[Hashable]()

    def chunks(self, size: int, carry: Sequence[int] = ()) -> Iterator[CodedChunk]:
        """The codes of at most `size` rows at a time, with the columns at the positions `carry`."""
        positions = [*self._discrete, *self._numeric]
        for start, stop, columns, carried in chunks_carrying(self._table, positions, carry, size):
            codes = np.empty((len(self._discrete), stop - start), np.int32)
            for position, cells, out in zip(self._discrete, columns, codes, strict=False):
                self._encode(position, start, cells, out)
                self._check_bounds(position, start, cells, out)
            numbers = np.empty((len(self._numeric), stop - start))
            for position, cells, values in zip(self._numeric, columns[len(codes) :], numbers, strict=True):
                values[:] = self._scaled(position, start, measurements(self._table, position, start, cells))
            yield CodedChunk(start, codes, carried, numbers)

    def report(self) -> None:
        """Give notice of the cells that were skipped, or taken as another count."""
        counted_notice(_skipped, self._skipped.total(), self._skipped)
        note_nearest(self._moved.total(), self._moved)
        note_unseen(self._unseen.total(), self._unseen)

    def _encode(self, position: int, start: int, cells: Cells, out: Codes) -> None:
        if _encode_quickly(column := self._discrete[position], cells, out):
            return
        if column.is_open:
            codes, states = column.codes
            found = look_up(self._table, position, start, cells, codes).codes()
            out[:] = np.where(found >= 0, states[found], MISSING)
            self._unseen += Counter({self._table.names[position]: int((found == UNKNOWN).sum())})
            return
        if column.is_count:
            cells, moved = with_known_counts(column, cells)
            self._moved += Counter({self._table.names[position]: moved})
        coded = look_up(self._table, position, start, cells, column.labels, column.cuts, self._refusal)
        if np.array_equal(coded.states[:-1], np.arange(len(coded.states) - 1)):
            out[:] = coded.indices
        else:
            np.maximum(coded.states, MISSING).take(coded.indices, out=out, mode="wrap")
        if self._refusal is None and (count := coded.count_unknown()):
            self._skipped[self._table.names[position]] += count

    def _scaled(self, position: int, start: int, values: Floats) -> Floats:
        if not (scale := (column := self._numeric[position]).scale):
            return values
        if (outside := scale.excludes(values)).any() and self._refusal is not None:
            place = self._table.place(start + int(row := outside.argmax()), position)
            raise DataError(prefixed(f"{place}: ", Message(scale.refusal(column.name, values[row]), *self._refusal)))
        self._skipped += Counter({self._table.names[position]: int(outside.sum())})
        return scale.apply(np.where(outside, np.nan, values))

    def _check_bounds(self, position: int, start: int, cells: Cells, out: Codes) -> None:
        """A measurement beyond the range that a model states for its bins is no state."""
        if not (bounds := (column := self._discrete[position]).bounds):
            return
        # With these cuts, no number gets the code of a named state: it is n below the range, and n + 2 above it.
        n = len(column.labels)
        cuts = [-math.inf] * n + [bounds[0], math.nextafter(bounds[1], math.inf)]
        outside = np.isin(look_up(self._table, position, start, cells, column.labels, cuts).codes(), (n, n + 2))
        if outside.any() and self._refusal is not None:
            place = self._table.place(start + int(outside.argmax()), position)
            raise DataError(Message(f"{place}: {outside_bins('The number', column.name, bounds)}", *self._refusal))
        out[outside] = MISSING
        self._skipped += Counter({self._table.names[position]: int(outside.sum())})


def look_up(
    table: Table,
    position: int,
    start: int,
    cells: Cells,
    states: Labels,
    cuts: Sequence[float] | None = None,
    refusal: Sequence[Remedy] | None = None,
) -> CodedCells:
    """The state of each cell of a column from row `start` on, by the label rule.

    A value that is no state is `UNKNOWN`, or with a `refusal` an error that has those remedies. One that could mean
    two states is always an error.
    """
    values, indices = distinct(compact(cells))
    codes, faults, notation = [], {}, table.notation_at(position)
    for index, value in enumerate(values):
        try:
            codes.append(code_of(states, cuts, value, notation))
        except DataError as error:
            codes.append(UNKNOWN)
            faults[index] = Message(error)
    coded = CodedCells(indices, np.array([*codes, MISSING], np.int32))
    if faults or (refusal is not None and UNKNOWN in codes and coded.count_unknown()):
        fatal = np.isin(indices, list(faults)) if refusal is None else coded.codes() == UNKNOWN
        for row in np.flatnonzero(fatal)[:1].tolist():
            value = values[index := int(indices[row])]
            shown = value.item() if isinstance(value, np.generic) else value
            mending = _mending(table, position, shown, states) if SKIP_UNKNOWN in (refusal or ()) else ()
            cause = faults.get(index) or Message(states.mismatch(shown), *refusal or (), *mending)
            raise DataError(prefixed(f"{table.place(start + row, position)}: ", cause))
    return coded


def _mending(table: Table, position: int, value: object, states: Labels) -> list[Remedy]:
    """As a rule, the remedy that names the state most like a value, with all the states as its choices."""
    column = table.names[position]
    if table.notation and value == table.as_written().names[position]:
        return [SKIP_HEADERS]
    if not states:
        return []
    state = str(states.values[0] if (nearest := states.nearest(value)) is None else nearest)
    setting, choices = {str(column): {str(value): state}}, tuple(map(str, states.values))
    return [Remedy(f"read it as a state such as {state!r}", "recode", setting, choices)]


def with_known_counts(column: Column, cells: Cells) -> tuple[Cells, int]:
    """The cells with the nearest state in place of each count that training never saw, and how many those are."""
    values, indices = distinct(compact(cells))
    unseen = {at: column.nearest_count(value) for at, value in enumerate(values) if value not in column.labels}
    known = {at: column.labels.values[state] for at, state in unseen.items() if state is not None}
    moved = int(np.isin(indices, list(known)).sum()) if known else 0
    return Distinct([known.get(at, value) for at, value in enumerate(values)], indices), moved


def note_nearest(count: int, columns: Iterable[Hashable]) -> None:
    counted_notice(_nearest, count, columns)


def note_unseen(count: int, columns: Iterable[Hashable]) -> None:
    counted_notice(_unseen, count, columns)


def measurements(table: Table, position: int, start: int, cells: Cells) -> Floats:
    """The numbers in a column from row `start` on, with NaN for a missing value. They may be read-only.

    Anything else, an infinity too, is an error that names its cell.
    """
    notation = table.notation_at(position) or Notation()
    if (quick := plain_numbers(cells, notation)) is not None and not np.isinf(quick).any():
        return quick
    values, indices = distinct(cells)
    numbers, faults = np.full(len(values) + 1, np.nan), {}
    for index, value in enumerate(values):
        try:
            numbers[index] = number_of(value, notation)
        except DataError as error:
            faults[index] = Message(error)
    for row in np.flatnonzero(np.isin(indices, list(faults)))[:1].tolist():
        raise DataError(prefixed(f"{table.place(start + row, position)}: ", faults[int(indices[row])]))
    return np.asarray(numbers[indices])


def whole_column(table: Table, position: int) -> tuple[list[Value], Ints]:
    """A column's different values in the order of their first rows, and each row's place among them or `MISSING`."""
    import pandas as pd

    known: dict[Any, int] = {None: MISSING}
    parts = [np.empty(0, np.int64)]
    for _, _, (cells,) in table.chunks([position], chunk_rows(1)):
        values, indices = distinct(cells)
        codes = np.full(len(values) + 1, MISSING)
        for index in pd.unique(indices[indices >= 0]).tolist():
            codes[index] = known.setdefault(as_value(values[index]), len(known) - 1)
        parts.append(codes[indices])
    return list(known)[1:], np.concatenate(parts)


def whole_numbers(table: Table, positions: Sequence[int]) -> Floats:
    """All the measurements (rows, columns) at these positions, with NaN for a missing value."""
    chunks = Encoder(table, dict.fromkeys(positions, Column(""))).chunks(chunk_rows(len(positions)))
    return np.concatenate([np.empty((0, len(positions))), *(chunk.numbers.T for chunk in chunks)])


def _skipped(count: int, columns: list[Hashable]) -> str:
    return f"Took {count:,} value(s) that are no state as missing, in the column(s) {listing(columns)}"


def _unseen(count: int, columns: list[Hashable]) -> str:
    return f"Took {count:,} code(s) that training never saw as missing, in the column(s) {listing(columns)}"


def _nearest(count: int, columns: list[Hashable]) -> str:
    return f"Took {count:,} count(s) that training never saw as the nearest it did, in the column(s) {listing(columns)}"


def _names_bins(table: Table, position: int, column: Column) -> bool:
    """Whether a column's numbers are the names of its bins, as in a sample, and so no measurements.

    They are if every one is a name, and there are several or the column is to stay text. A text file that
    shows only one, which as a measurement lies in another bin, is asked about.
    """
    named, written, notation = set[int](), set[object](), table.notation_at(position)
    for _, _, (cells,) in table.chunks([position], chunk_rows(1)):
        values, indices = distinct(cells)
        for at in np.unique(indices[indices >= 0]).tolist():
            named.add(code_of(column.labels, None, values[at], notation))
            written.add(values[at])
            if UNKNOWN in named:
                return False
    if len(named := named - {MISSING}) > 1 or position in table.textual:
        return True
    for code in named if notation else ():
        if (text := str(column.labels.values[code])) in written and code != code_of(
            column.labels, column.cuts, text, notation
        ):
            raise DataError(
                Message(
                    f"In {table.title}, {text!r} in column {table.names[position]!r} could be that state or a "
                    "measurement. For the measurement, add a decimal zero",
                    as_text(table.names[position])._replace(purpose="take it as the state"),
                )
            )
    return False


def _encode_quickly(column: Column, cells: Cells, out: Codes) -> bool:
    """Encode the common columns, which hold states exactly as they are written or finite measurements."""
    if not isinstance(cells, pa.Array) or column.pools:
        return False
    if column.cuts is not None:
        if not is_numbers(cells):
            return False
        numbers = cells.to_numpy(zero_copy_only=False).astype(np.float64, copy=False)
        out[:] = bin_codes(column.cuts, numbers)
        return not np.isinf(numbers).any()
    if (vocabulary := _vocabularies.get(column.labels)) is None:
        from sumout.data.kernels import Vocabulary

        vocabulary = _vocabularies[column.labels] = Vocabulary([str(state) for state in column.labels.values])
    return bool(vocabulary.encode(cells, out))


def code_of(states: Labels, cuts: Sequence[float] | None, value: object, notation: Notation | None) -> int:
    """The code of one value. With a `notation`, text may stand for a number, as it does in a text file."""
    if not isinstance(value, str) and is_null(value):
        return MISSING
    found = states.fits(value)
    if isinstance(value, str):
        text = value.strip()
        if not found and (is_missing_text(text) or ((cuts is not None or states.are_numbers) and is_marker(text))):
            return MISSING
        if cuts is None:  # an unclear decimal mark is an error only in a number that could be a state
            marks = ".," if not found and (notation or states.are_numbers) else ""
            may_be_number = any(states.fits(Notation(mark, stated=True).number(text)) for mark in marks)
        else:
            may_be_number = bool(notation) or not found
        if may_be_number and (number := (notation or Notation()).number(text)) is not None:
            return code_of(states, cuts, number, None)
    elif cuts is not None and isinstance(value, Real | Decimal) and not isinstance(value, bool):
        if is_finite(measured := float(value) if isinstance(value, Decimal) else value):
            return int(np.searchsorted(cuts, float(measured), side="right"))
    elif not isinstance(value, Real | Decimal | np.bool_):  # such as a date or an interval, whose state is its text
        found = states.fits(str(value))
    if len(found) > 1:
        raise DataError(states.mismatch(value))
    return found[0] if found else UNKNOWN


def plain_numbers(cells: Cells, notation: Notation) -> Floats | None:
    """The common columns, which hold numbers, or text in which every number is written plainly."""
    if not isinstance(cells, pa.Array):
        return None
    if pa.types.is_large_string(cells.type) or pa.types.is_string(cells.type):
        if notation.decimal != "." and pc.match_substring(cells, ".").true_count:
            return None
        cells = pc.replace_substring(cells, ",", ".") if notation.decimal == "," else cells
        missing = pc.is_in(cells, pa.array([*MISSING_MARKS, "NA"], cells.type))
        with suppress(pa.ArrowInvalid):
            cells = pc.if_else(missing, None, cells).cast(pa.float64())
    return np.asarray(cells.to_numpy(zero_copy_only=False), np.float64) if is_numbers(cells) else None


def number_of(value: object, notation: Notation) -> float:
    """The measurement in one cell, or NaN if it is missing."""
    number: object = value
    if isinstance(value, str):
        if is_marker(text := value.strip()):
            return math.nan
        number = int(text) if text.isdecimal() and len(text) < 100 else notation.number(text)
    elif is_null(value):
        return math.nan
    with suppress(OverflowError):
        if isinstance(number, Real | Decimal) and not isinstance(number, bool) and math.isfinite(number):
            return float(number)
    shown = value.item() if isinstance(value, np.generic) else value
    raise DataError(Message(f"{shown!r} is not a finite number", as_missing(shown)))
