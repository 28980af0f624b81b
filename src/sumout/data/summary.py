"""What the rows show of each column, in bounded memory, and the one set of rules that tells from this what it is."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from sumout.arrays import Ints
from sumout.cluster.pieces import Meter
from sumout.data.inputs import chunk_rows, compact, is_numbers
from sumout.data.schema import Case, Column, Schema
from sumout.errors import DataError, Message, Remedy, TooLarge, listing, notice
from sumout.labels import Label, fold
from sumout.remedies import as_kind, as_missing, as_missing_in
from sumout.tables.dates import is_datetime
from sumout.tables.markers import is_marker
from sumout.tables.notation import MISSING_MARKS, MISSING_WORDS, Notation
from sumout.tables.table import Cells, Chunk, Distinct, Table, View, distinct, is_null

Value: TypeAlias = Label | float
"""A cell in plain form."""

MOST_STATES = 1_000
"""Text with more different values than this is discrete only on request."""
MOST_REQUESTED = 30_000
KEPT_NUMBERS = 256

BOOL, NUMBER, TEXT = range(3)
Key: TypeAlias = tuple[int, Any]
"""A type and a value, so that True and 1 differ and any two can be ordered."""

_PROBE, _GLANCE_ROWS = 64, 1 << 10
_TEXT_TYPES = pa.string(), pa.large_string(), pa.string_view()
_REMEMBERED_BYTES = 64 << 20


def as_value(cell: object) -> Value | None:
    """A cell in plain form, with a whole number as an int, or None if it is missing."""
    if isinstance(cell, str):
        return None if (text := str.strip(cell)) in MISSING_MARKS else text
    if isinstance(cell, bool | np.bool_):
        return bool(cell)
    if isinstance(cell, int | np.integer):
        return int(cell)
    if isinstance(cell, Real | Decimal):
        number = float(str(cell)) if isinstance(cell, np.floating) else float(cell)  # float32(0.1) means 0.1
        return None if math.isnan(number) else int(number) if number.is_integer() else number
    return None if is_null(cell) else str(cell)


def as_state(cell: object) -> Label | None:
    """A cell as a label, which for a fraction is its text, or None if it is missing."""
    return str(value) if isinstance(value := as_value(cell), float) else value


def spelled(value: Any) -> Any:
    """The number that a text spells, or else the value itself."""
    number = Notation(stated=True).number(value.strip()) if isinstance(value, str) else None
    return value if number is None else as_value(number)


def key_of(value: Value) -> Key:
    return TEXT if isinstance(value, str) else BOOL if isinstance(value, bool) else NUMBER, value


@dataclass
class ColumnSummary:
    """The different values of a column. What the rules make of it depends on neither the rows' order nor the chunks."""

    requested: bool = False
    """The user said that the column is discrete, so every value is kept."""
    numbers_only: bool = False
    """The model takes only numbers, so text may spell one, and other text need not be counted to the end.

    Such a summary uses no kernel, since nothing else in fitting a Gaussian loads Numba.
    """
    counts: Counter[Key] = field(default_factory=Counter)
    many_numbers: bool = False
    """Only the smallest numbers are kept, or a few that show fractions."""
    many_texts: bool = False
    settled: bool = False
    """Further rows can change nothing, so counting has stopped."""
    blank: bool = False
    """Some missing value is written as text, such as spaces or `?`."""

    @classmethod
    def of(cls, cells: Iterable[object], counts: Iterable[float]) -> "ColumnSummary":
        """From values that have been counted already. Every one is kept."""
        summary = cls()
        summary._count(cells, map(math.ceil, counts))
        return summary

    def add(self, cells: Cells) -> Cells:
        """Count some cells, and give them back in a form that is smaller and quicker to read again, if there is one."""
        if self.settled:
            return cells
        if not self.numbers_only:
            cells = compact(self._among_known(cells) or cells)
        if is_numbers(cells):
            self._add_numbers(cells.drop_null().to_numpy())
        else:
            values, indices = distinct(cells)
            indices = np.require(indices, np.int8 if len(values) < 1 << 7 else np.int32, ["C", "W"])
            counts = self._tally(indices, len(values))
            one_type = isinstance(cells, pa.Array)
            shown = np.flatnonzero(counts)[: 4 * self._most(MOST_STATES) if one_type else None]
            self._count((values[at] for at in shown.tolist()), counts[shown].tolist())
            if self.numbers_only and one_type:
                others = sum(kind != NUMBER and not is_marker(value) for kind, value in self.counts)
                self.settled = others > len(self.of_type(NUMBER))
            cells = Distinct(values, indices)
        self.trimmed()
        return cells

    def merge(self, other: "ColumnSummary") -> "ColumnSummary":
        flags = {flag: True for flag in ("many_numbers", "many_texts", "settled", "blank") if vars(other)[flag]}
        return replace(self, counts=self.counts + other.counts, **flags).trimmed()

    def of_type(self, kind: int) -> list[Any]:
        return [value for found, value in self.counts if found == kind]

    def _most(self, usual: int) -> int:
        return MOST_REQUESTED if self.requested else usual

    def _tally(self, indices: Any, values: int) -> Ints:
        if self.numbers_only:
            return np.bincount(indices[indices >= 0], minlength=values)
        from sumout.data.kernels import tally

        tally(indices, copies := np.zeros((4, 1 + values), np.int64))
        return np.asarray(copies.sum(axis=0)[1:])

    def _count(self, cells: Iterable[object], counts: Iterable[int]) -> None:
        for cell, count in zip(cells, counts, strict=True):
            if (value := as_value(cell)) is None:
                self.blank |= isinstance(cell, str)
            elif count:
                self.counts[key_of(spelled(value) if self.numbers_only else value)] += count

    def _add_numbers(self, numbers: Any) -> None:
        """Count the numbers that matter: the smallest, or where there are fractions a few that show it."""
        for some in (numbers[:_PROBE], numbers) if numbers.dtype.kind == "f" and not self.requested else ():
            some = some[~np.isnan(some)]
            if (fractions := some[some != np.rint(some)]).size and (some.min() < some.max()):
                self.many_numbers = self.settled = True
                self._count([some.min(), fractions[0], some.max()], [1, 1, 1])
                return
        if self.many_numbers:
            numbers = numbers[numbers <= max(self.of_type(NUMBER))]
        values, counts = np.unique(numbers, return_counts=True)
        most = self._most(KEPT_NUMBERS) + 1
        self._count(values[:most], counts[:most].tolist())
        # Numbers that repeat so often are no ids.
        self.settled = self.numbers_only and self.counts.total() > _PROBE + 2 * len(self.counts)

    def _among_known(self, cells: Cells) -> Distinct | None:
        """Looking text up among the words of earlier rows is several times as fast as hashing it afresh."""
        if not isinstance(cells, pa.Array) or cells.type not in _TEXT_TYPES or len(cells) < 4 * _GLANCE_ROWS:
            return None
        words = self.of_type(TEXT) or [word for word in distinct(cells[: 4 * _GLANCE_ROWS]).values if word is not None]
        if len(words) > len(cells) // 100:
            return None
        from sumout.data.kernels import vocabulary_of

        indices = np.empty(len(cells), np.int32)
        words.sort()  # as the states will be, so that the indices are their codes
        return Distinct(words, indices) if vocabulary_of(tuple(words)).encode(cells, indices) else None

    def trimmed(self) -> "ColumnSummary":
        """Forget what is beyond the limits, in place."""
        numbers, most = self.of_type(NUMBER), self._most(KEPT_NUMBERS)
        if len(numbers) > most:
            self.many_numbers = True
            for number in sorted(numbers)[most:]:
                del self.counts[NUMBER, number]
        if len(self.of_type(TEXT)) > self._most(MOST_STATES):
            self.many_texts = self.settled = True
        return self


class TableSummary(NamedTuple):
    columns: dict[int, ColumnSummary]
    """By position in the table."""
    rows: int
    """How many were read. That is all of them, unless every column was settled sooner."""

    def merge(self, other: "TableSummary") -> "TableSummary":
        columns = {at: summary.merge(other.columns[at]) for at, summary in self.columns.items()}
        return TableSummary(columns, self.rows + other.rows)


def summarise(
    table: Table, empty: Mapping[int, ColumnSummary], positions: Sequence[int], progress: Meter
) -> tuple[TableSummary, Table]:
    """The summaries that `empty` asks for, in one pass, and the table from which to read `positions` next.

    If those columns are small, that is the cells just seen.
    """
    seen: list[Chunk] = []

    def fresh(wanted: Iterable[int]) -> dict[int, ColumnSummary]:
        return {at: replace(empty[at], counts=Counter()) for at in wanted}

    def of(piece: Table, wanted: Iterable[int], read: Sequence[int], room: int) -> TableSummary:
        own, stop = fresh(wanted), 0
        for start, stop, columns in piece.chunks(read, chunk_rows(len(read))):
            cells = [own[at].add(c) if at in own else c for at, c in zip(read, columns, strict=True)]
            room -= sum(map(_n_bytes, cells))
            seen[:] = [] if room < 0 else [*seen, Chunk(start, stop, cells)]
            progress(stop, piece.expected_rows())
            if room < 0 and all(summary.settled for summary in own.values()):
                break
        return TableSummary(own, stop)

    def of_piece(piece: Table) -> TableSummary:
        if not all(summary.numbers_only for summary in empty.values()):
            return of(piece, empty, positions, -1 if table.partitioned else _REMEMBERED_BYTES)
        glance = fresh(empty)  # the first rows settle most columns, and then a Gaussian takes only one pass
        if first := next(piece.chunks(list(glance), _GLANCE_ROWS), None):
            for summary, cells in zip(glance.values(), first.columns, strict=True):
                summary.add(cells)
        pending = [at for at, summary in glance.items() if not summary.settled]
        rest = of(piece, pending, pending, -1) if pending else TableSummary({}, first.stop if first else 0)
        return TableSummary(glance | rest.columns, rest.rows)

    found = table.pieces(positions).merged(of_piece, TableSummary.merge, progress)
    return found, _Remembered(table, positions, seen) if seen else table


class _Remembered(View):
    """Some columns of a table, in the chunks in which they were first read."""

    def __init__(self, table: Table, positions: Sequence[int], chunks: Sequence[Chunk]) -> None:
        super().__init__(table)
        self._places = {position: place for place, position in enumerate(positions)}
        self._chunks = chunks

    def matching(self, states: Any) -> Table:
        return self

    def chunks(self, positions: Sequence[int], size: int) -> Iterator[Chunk]:
        for start, stop, columns in self._chunks:
            yield Chunk(start, stop, [columns[self._places[position]] for position in positions])


def _n_bytes(cells: Cells) -> int:
    return cells.indices.nbytes + 64 * len(cells.values) if isinstance(cells, Distinct) else int(cells.nbytes)


FEW = 20
"""Whole numbers with no more than this many different values can be states."""
CONSTANT, EMPTY, ID, FREE_TEXT = "it is constant", "it is empty", "it is an id", "it is an id or free text"
NUMERALS = "it holds numbers as text, and its kind was not given"
"""Reasons for leaving a column out."""

_HOLDER = "account|case|client|customer|employee|invoice|member|order|passenger|patient|record|row|student|subject|user"
_ID_NAME = re.compile(
    rf"(?i:(.*[\W_])?(id|idnum|uuid|({_HOLDER})[\W_]?(id|key|no\.?|nr|number))|unnamed: 0)|.*[a-z]I[dD]"
)
_MEASURES = "age|count|day|depth|dose|hour|minute|month|price|rank|score|time|week|year"
_MEASURE_NAME = re.compile(rf"(.*[\W_])?({_MEASURES})s?([\W_].*)?", re.IGNORECASE)
_LONG_RUN, _FIRST_YEARS = 200, range(1500, 2100)
_DATE_NAME = re.compile(r"(?i:(.*[\W_])?(date|datetime|timestamp|dob|datum|fecha)([\W_].*)?)|.*[a-z]Date")
_DAY_NUMBERS = (10_000, 60_000), (1900_01_01, 2100_01_01)  # the first are from 1927 to 2064
_DATES = "it holds dates"
_STRAY_WORDS = 3
_MOST_DISTINCT, _CODE_LENGTH = 0.65, 40  # of codes: the share of the rows, and the mean number of letters
_AMOUNT = re.compile(r"-?[$€£¥₹] ?-?\d[\d.,]*|-?\d[\d.,]*\s?[%$€£¥₹]")


def is_missing_word(value: object) -> bool:
    """Whether a value is a word such as NA, which marks a missing value unless it can be a state."""
    return isinstance(value, str) and value.strip().lower() in MISSING_WORDS


def is_numeric(summary: ColumnSummary) -> bool:
    """Whether a column holds numbers, and beside them only words such as NA."""
    others = [value for kind, value in summary.counts if kind != NUMBER]
    return len(others) < len(summary.counts) and all(map(is_missing_word, others))


def is_continuous(summary: ColumnSummary) -> bool:
    """Whether a column holds measurements: fractions, or too many different whole numbers to be states."""
    numbers = summary.of_type(NUMBER)
    if not is_numeric(summary):
        return False
    few = len(numbers) <= FEW // 2 or len(numbers) <= min(FEW, _rows_of_numbers(summary) // 5)
    return summary.many_numbers or not few or any(isinstance(number, float) for number in numbers)


def stray_words(words: Collection[object], numbers: Collection[float], written: bool = False) -> bool:
    """Whether these words are too few to make labels of these numbers, which look like measurements.

    Whole numbers that are `written` as text are often codes, some of which have letters.
    """
    fractions = any(isinstance(number, float) for number in numbers)
    if any(isinstance(word, str) and word.isdecimal() for word in words):  # 02134 among 90210
        return False
    if len(numbers) <= FEW:
        return fractions and len(words) <= min(_STRAY_WORDS, len(numbers) // 2)
    return len(words) <= max(_STRAY_WORDS, len(numbers) // (20 if written and not fractions else 4))


def is_id_name(name: Label) -> bool:
    return bool(_ID_NAME.fullmatch(str(name)))


def is_id(name: Label, summary: ColumnSummary) -> bool:
    """Whether a column's numbers only tell rows, people or things apart: its name says so, or they are serial."""
    numbers, rows = summary.of_type(NUMBER), _rows_of_numbers(summary)
    if not numbers or not all(isinstance(number, int) for number in numbers):
        return False
    if is_id_name(name):  # a few that repeat are groups, which a model with states can use
        return summary.numbers_only or len(numbers) > FEW or len(numbers) == rows > 2
    first, span, repeats = min(numbers), max(numbers) - min(numbers), rows - len(numbers)
    if len(numbers) <= FEW or len(numbers) ** 2 <= 20 * span:  # measurements so sparse need not repeat either
        return False
    # Years and ages also come once each and in a run, but start higher and end sooner than serial numbers.
    gaps = span + 1 - len(numbers)
    serial = first in (0, 1) or (len(numbers) > _LONG_RUN and first not in _FIRST_YEARS)
    # Where none repeats, the rows may be a sample of half or so of those that were numbered.
    dense = gaps + repeats <= len(numbers) // 10 or (not repeats and gaps <= 1.5 * len(numbers))
    return serial and dense and not _MEASURE_NAME.fullmatch(str(name))


def may_be_codes(name: Label, summary: ColumnSummary) -> bool:
    """Whether a column has many short texts or whole numbers that repeat, as postcodes do and ids do not."""
    values = [value for _, value in summary.counts]
    if len(values) <= FEW or is_id_name(name) or len(values) > _MOST_DISTINCT * summary.counts.total():
        return False
    if is_numeric(summary):
        return not any(isinstance(value, float) for value in values) and not _MEASURE_NAME.fullmatch(str(name))
    return sum(len(str(value)) for value in values) <= _CODE_LENGTH * len(values)


def reason_to_leave_out(name: Label, summary: ColumnSummary, case: Case | None, length: int = 0) -> str | None:
    """Why nothing can be learned from a column, if that is so. `length` counts its missing values too."""
    if not summary.counts:
        return EMPTY
    if _DATE_NAME.fullmatch(str(name)) and _are_day_numbers(summary):
        return _DATES
    if summary.numbers_only:
        return _reason_for_numbers(name, summary)
    if len(summary.counts) == 1 and summary.counts.total() < length:
        return "it has one value and is otherwise missing; if missing means no, write that in"
    if is_numeric(summary):
        return CONSTANT if len(summary.of_type(NUMBER)) == 1 else ID if is_id(name, summary) else None
    if len({fold(str(value)) if case == "merge" else str(value) for _, value in summary.counts}) == 1:
        return CONSTANT
    return _reason_for_text(summary)


def _are_day_numbers(summary: ColumnSummary) -> bool:
    """Whether a column's numbers are dates as a spreadsheet counts them, or are written like 20240131."""
    numbers = summary.of_type(NUMBER)
    return is_numeric(summary) and any(low <= min(numbers) and max(numbers) < high for low, high in _DAY_NUMBERS)


def _reason_for_numbers(name: Label, summary: ColumnSummary) -> str | None:
    """Where most values are numbers, the others are mistakes that the encoder points out. A constant has variance 0."""
    others = {value: n for (kind, value), n in summary.counts.items() if kind != NUMBER and not is_marker(value)}
    if not (numbers := summary.of_type(NUMBER)) and not others:
        return EMPTY
    coded = any(word.isdecimal() for word in _words(summary))  # 02134 among 90210
    mostly = summary.many_numbers or _rows_of_numbers(summary) > sum(others.values()) or stray_words(others, numbers)
    if mostly and not coded and not summary.many_texts:
        return ID if is_id(name, summary) else None
    return _reason_for_text(summary) or ("it holds text" if _words(summary) else "it holds no numbers")


def _reason_for_text(summary: ColumnSummary) -> str | None:
    texts, words, rows = summary.of_type(TEXT), _words(summary), summary.counts.total()
    if words and all(map(is_datetime, words)):
        return _DATES
    if len(words) > FEW and all(map(_AMOUNT.fullmatch, words)):
        return f"it holds amounts such as {min(words)!r}; save them as plain numbers to use them"
    if summary.many_texts or len(texts) > max(FEW, rows // 2) or FEW // 2 < len(texts) == rows:
        if words and all(Notation(stated=True).number(word) is not None for word in words):
            return NUMERALS
        return FREE_TEXT
    return None


def states_of(
    name: Label, summary: ColumnSummary, schema: Schema, declared: Sequence[object] | None = None
) -> tuple[Label, ...]:
    """The states of a discrete column: in the order `declared` by a categorical type, or else sorted."""
    if summary.requested and (summary.many_texts or summary.many_numbers):
        raise TooLarge(f"Column {name!r} has over {MOST_REQUESTED:,} different values, which is the limit")
    if summary.many_texts:
        raise DataError(Message(f"Column {name!r} has over {MOST_STATES:,} different texts", as_kind("discrete", name)))
    keys = sorted(summary.counts) if declared is None else _keys(declared)
    words = [value for _, value in keys if is_missing_word(value)]
    if words and is_numeric(summary):
        keys = [key for key in keys if key[0] == NUMBER]
    elif words and declared is None:
        keeping = Remedy(f"keep {listing(words)} as a state", "missing", [])
        remedies = as_missing(*words), as_missing_in(name, *words), keeping
        if schema.missing is None:
            problem = f"Column {name!r} holds {listing(words)}, which could be a missing value or a state"
            raise DataError(Message(problem, *remedies))
        if schema.missing:  # they may have been named for another column, with no thought of this one
            notice(Message(f"Column {name!r} has the state {listing(words)}", *remedies[:2]))
    by_text: dict[str, Key] = {}
    for key in keys:
        by_text.setdefault(str(key[1]), key)
    values = (value for _, value in _settle_case(name, by_text.values(), summary, schema.case))
    return tuple(str(value) if isinstance(value, float) else value for value in values)


def grown_states(column: Column, summary: ColumnSummary, schema: Schema) -> tuple[Label, ...]:
    """The inferred states of a column with those that further rows bring, in the order that all the rows would give."""
    old = column.labels

    def is_new(value: object) -> bool:
        found = [old.values[position] for position in old.fits(value)]
        return not found or (schema.case == "keep" and isinstance(value, str) and value not in map(str, found))

    textual = bool(old) and all(isinstance(state, str) for state in old.values)  # then 8 would have been read as "8"
    new = Counter({(TEXT, str(key[1])) if textual else key: n for key, n in summary.counts.items() if is_new(key[1])})
    if not new:
        return old.values
    new.update(_keys(old.values))
    if len({fold(str(state)) for state in old.values}) < len(old):  # the earlier rows settled the case
        schema = replace(schema, case="keep")
    states = states_of(column.name, replace(summary, counts=new), schema)
    kept = set(states)
    return (*states, *(state for state in old.values if state not in kept))


def settled_values(name: Label, values: Sequence[Value], counts: Iterable[float], schema: Schema) -> list[Any]:
    """What stands for each of a column's different values, however many: its state, or None if it is missing."""
    labels = Column(name, states_of(name, ColumnSummary.of(values, counts), schema)).labels
    found = (labels.fits(value) for value in values)
    pairs = zip(values, found, strict=True)
    return [value if isinstance(value, float) else labels.values[at[0]] if at else None for value, at in pairs]


def _words(summary: ColumnSummary) -> list[str]:
    return [text for text in summary.of_type(TEXT) if not is_missing_word(text)]


def _rows_of_numbers(summary: ColumnSummary) -> int:
    return sum(count for (kind, _), count in summary.counts.items() if kind == NUMBER)


def _keys(cells: Iterable[object]) -> list[Key]:
    return [key_of(value) for value in map(as_value, cells) if value is not None]


def _settle_case(name: Label, keys: Iterable[Key], summary: ColumnSummary, case: Case | None) -> list[Key]:
    """Where spellings are merged, the commonest stands for them all."""
    if case == "keep":
        return list(keys)
    spellings = defaultdict(list)
    for key in keys:
        spellings[fold(str(key[1]))].append(key)
    for alike in spellings.values():
        if case is None and len({unicodedata.normalize("NFC", str(value)) for _, value in alike}) > 1:
            raise DataError(
                Message(
                    f"Column {name!r} holds {listing(value for _, value in alike)}, which differ only in letter case, "
                    "spaces or a stop",
                    Remedy("take them as one value", "case", "merge"),
                    Remedy("keep them apart", "case", "keep"),
                )
            )
    chosen = {max(alike, key=summary.counts.__getitem__) for alike in spellings.values()}
    return [key for key in keys if key in chosen]
