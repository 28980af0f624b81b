"""What stands around a table in a text file or a sheet: titles and units above it, notes and totals below."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sumout.arguments import listed
from sumout.errors import listing, notice
from sumout.tables.markers import is_marker
from sumout.tables.notation import Notation
from sumout.tables.table import TableOptions

SAMPLE_ROWS = 500
"""How many rows at either end of a table are looked at."""

TOTAL = (
    "(?i)^((grand |overall |sub-?)?totals?|sum|total g[ée]n[ée]ral|totale|totaal|totalt|summe|gesamt|insgesamt"
    "|gesamtergebnis|somme|suma|razem|итого|всего|合计|总计|合計|総計|합계):?$"
)
"""The label of a row of totals."""

_STATISTIC = re.compile(r"(mean|average|median|min(imum)?|max(imum)?|count|sd|std):?", re.IGNORECASE)
_NOTE = re.compile(r"```|(#|//|%|[*†‡]+|©|\(c\)) ?\w|\(\d+ rows?\b|(?P<heading>(sources?|notes?|quelle) ?:)", re.I)
_HEADING = re.compile(r"sources?|notes?|quelle", re.IGNORECASE)  # above notes; alone, it may be a case
_RULE = re.compile(r"[-=:+]{3}[-=:+| ]*")
_AMOUNT = re.compile(r"[-+<>≤≥=~$€£ ]*(\d[-–\d.,]*|inf(inity)?|none|zero|trace) ?[+%$€£]?", re.IGNORECASE)
_NO_UNIT = re.compile(r"[-–]+|\(.*\)|\[.*\]")
_REMARKS = ("//", "sep=")  # no header starts like a comment of Netica's, or a hint to Excel
_MOST_NOTES = 50
_LONG = 100  # rows, so many that no single case comes up to their sum


class Record(NamedTuple):
    """A row with something in it, and the number of lines in the file before it and up to its end."""

    cells: list[str]
    start: int
    stop: int

    @property
    def extent(self) -> int:
        """The number of cells up to the last that is filled."""
        return max(position for position, cell in enumerate(self.cells, 1) if cell)

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def is_commented(self) -> bool:
        return self.cells[0].startswith(("#", "%", *_REMARKS))


def usual_width(records: Sequence[Record]) -> int:
    counts = Counter(len(record.cells) for record in records)
    return max(counts, key=lambda width: (counts[width] * min(width, 3), width), default=0)


def used_width(records: Sequence[Record]) -> int:
    return max(record.extent for record in records)


def is_number(cell: str) -> bool:
    return Notation(stated=True).number(cell) is not None


def mostly_numbers(cells: Sequence[str]) -> bool:
    return 2 * sum(map(is_number, cells)) > len(cells)


def report_margin(records: Sequence[Record], side: str, separator: str, title: str) -> None:
    if records:
        lines = (separator.join(record.cells[: record.extent]) for record in records)
        notice(f"Passed over {listing(lines, 3)} {side} the table in {title}")


def table_top(records: Sequence[Record], headed: bool) -> int:
    """The position of the table's first row. A title has fewer cells, is padded to the width, or is set apart."""
    width = usual_width([record for record in records if not record.is_commented] or records)
    used = used_width([record for record in records if len(record.cells) == width])
    for position, record in enumerate(records):
        below = records[position + 1 : position + 2]
        apart = any(row.start > record.stop for row in below)
        narrow = len(record.cells) < width and record.extent < used
        wide = record.extent > width and (record.is_commented or apart)
        padded = headed and record.extent < used and record.extent <= max(1, used // 2)
        remark = record.cells[0].startswith(_REMARKS)
        if not (narrow or wide or padded or remark or (headed and _heads_groups(record, below, used))):
            return position
    return 0


def holds_units(record: Record, below: Sequence[Record]) -> bool:
    """Whether the row under a header has no value of a case, and words or dashes above several columns of numbers.

    A rule, as Markdown has, counts too. An amount such as `<5` or `07` is a value, though it is no number.
    """
    if all(map(_RULE.fullmatch, record.filled)) and not any(row.filled[0] == record.filled[0] for row in below):
        return True
    rows = [row.cells for row in below if len(row.cells) == len(record.cells)]
    values = (is_number(c) or _AMOUNT.fullmatch(c) or (is_marker(c) and c.strip("-–")) for c in record.filled)
    if len(rows) < 3 or any(values):
        return False
    columns = [(cell, cells) for cell, *cells in zip(record.cells, *rows, strict=True) if cell]
    others = [cell for cell, cells in columns if not _are_measurements(cells)]
    foreign = not any(cell in cells for cell, cells in columns)
    return foreign and len(columns) - len(others) > 1 and all(map(_NO_UNIT.fullmatch, others))


def table_bottom(records: Sequence[Record], width: int, names: Sequence[str], options: TableOptions) -> int:
    """The position of the first note or row of totals among a table's last rows, or their number if there is none.

    `width` is the usual number of cells in a row. Nothing in a first column that is to stay text is a total.
    """
    totals = names[0] not in listed(options.get("text"))
    for position in range(max(1, len(records) - _MOST_NOTES), len(records)):
        record, rest = records[position], records[position + 1 :]
        headed = bool(rest and _HEADING.fullmatch(" ".join(record.filled)))
        apart, named = record.start > records[position - 1].stop, _NOTE.match(record.cells[0]) or _is_summary(record)
        if not (apart or named or _is_misshapen(record, width, len(names)) or (not rest and not record.cells[0])):
            continue
        body = _Body(records[:position], width, len(names))
        begins = (totals and body.adds_up_to(record)) or body.signs_of_note(record) + headed >= 2
        if begins and all(body.signs_of_note(row, apart=False) or _is_summary(row) for row in rest):
            return position
    if totals and options.get("faulty_rows") == "skip" and len(records) > 2:
        *others, last = (bool(re.match(TOTAL, record.cells[0])) for record in records[1:])
        return len(records) - (last and not any(others))
    return len(records)


class _Body:
    """The rows of a table, with which a line below them is compared."""

    def __init__(self, records: Sequence[Record], width: int, columns: int) -> None:
        self._width, self._columns, self._stop = width, columns, records[-1].stop
        self._rows = [record.cells for record in records if len(record.cells) == width]
        self._cells = list(zip(*self._rows, strict=True))  # of each column
        self._labels = {cells[0] for cells in self._rows}
        self._words = max((len(label.split()) for label in self._labels), default=0)
        self._sparse = any(not any(cells[1:]) for cells in self._rows)  # some case has only its first cell
        self._unbroken = records[-1].stop - records[0].start < 1.5 * len(records)

    def signs_of_note(self, record: Record, apart: bool = True) -> int:
        """How many of these hold: it has no row's shape, it reads as prose, and an empty line sets it `apart`.

        One alone may be a case with missing values or a row that was cut short, which must not be lost.
        """
        first, misshapen = record.filled[0], _is_misshapen(record, self._width, self._columns)
        misshapen &= not (self._sparse and len(record.cells) == self._width)
        if first in self._labels or is_number(first) or is_marker(first):
            return 0
        marked = None if any(map(_NOTE.match, self._labels)) else _NOTE.match(" ".join(record.filled))
        prose = bool(marked) or len(first.split()) > self._words + 1
        spaced = apart and self._unbroken and record.start > self._stop
        if marked and marked["heading"]:
            return 2
        return (misshapen or self._has_word_for_number(record)) + prose + spaced

    def adds_up_to(self, record: Record) -> bool:
        """Whether a row holds totals: one sum if it alone has such a label, or nothing but sums if it has no label."""
        label = record.filled[0]
        sums = sum(_is_sum(cell, cells) for cell, cells in zip(record.cells, self._cells, strict=False))
        if re.match(TOTAL, label):
            return sums > 0 and len(self._rows) > 1 and not any(label in cells for cells in self._rows)
        return "" not in self._labels and not record.cells[0] and len(self._rows) > 4 and sums == len(record.filled) > 1

    def _has_word_for_number(self, record: Record) -> bool:
        pairs = zip(record.cells, self._cells, strict=False)
        return any(not (is_number(cell) or is_marker(cell)) and mostly_numbers(cells) for cell, cells in pairs)


def _are_measurements(cells: Sequence[str]) -> bool:
    """Where a tenth are words, as with playing cards, one more word is a value like them."""
    return mostly_numbers(cells) and 10 * sum(not (is_number(cell) or is_marker(cell)) for cell in cells) < len(cells)


def _is_sum(cell: str, column: Sequence[str]) -> bool:
    """Of a long table only the last rows are at hand, and a total is more than they come to."""
    for notation in (Notation(".", stated=True), Notation(",", stated=True)):
        if total := notation.number(cell):
            terms = [notation.number(text) or 0 for text in column]
            if math.isclose(total, sum(terms), rel_tol=1e-3) or (
                len(terms) > _LONG and 0 < sum(map(abs, terms)) < total
            ):
                return True
    return False


def _is_misshapen(record: Record, width: int, columns: int) -> bool:
    return len(record.cells) != width or len(record.filled) == 1 < columns


def _is_summary(record: Record) -> bool:
    return bool(re.match(TOTAL, record.filled[0]) or _STATISTIC.fullmatch(record.filled[0]))


def _heads_groups(record: Record, below: Sequence[Record], used: int) -> bool:
    """Whether a row is mostly gaps, above one that could name every column."""
    names = {cell for row in below for cell in row.cells if cell and not cell.lstrip("+-.")[:1].isdecimal()}
    return len(names) == used and 2 * len(record.filled) <= used > 2
