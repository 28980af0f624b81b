"""Telling from the start of a text table or a sheet how it is laid out."""

import csv
import io
import re
from contextlib import suppress
from typing import Any, NamedTuple

from sumout.errors import DataError, Message, Remedy, listing, notice
from sumout.tables.markers import is_marker
from sumout.tables.notation import Notation
from sumout.tables.readers.margins import (
    SAMPLE_ROWS,
    Record,
    holds_units,
    is_number,
    mostly_numbers,
    report_margin,
    table_top,
    used_width,
    usual_width,
)
from sumout.tables.table import TableOptions

_SEPARATORS = "\t;|,"  # on a tie the earliest wins, since commas are the likeliest to stand inside cells
SEPARATORS = {";": ";", ",": ",", "tab": "\t", "|": "|", "space": " ", "none": "\x02"}
_NAMED_SEPARATORS = SEPARATORS | {"\\t": "\t"}
_SURPLUS_SPACES = re.compile(r'("[^"\n]*+")|(?<![^ \n]) ++| ++$', re.MULTILINE)
_ONE_COLUMN = Remedy("read it as one column", "separator", "none")


class Dialect(NamedTuple):
    separator: str
    notation: Notation
    names: list[str]
    """One for each column, and empty where the column has none."""
    width: int
    """The usual number of cells in a row, which counts empty ones past the last column."""
    first_line: int
    """The number of lines before the first row of data."""
    aligned: bool = False
    """Any run of spaces and tabs is one separator, so the text is to be `squeezed`."""
    drops_headers: bool = False
    """A row that equals the `names` is to be left out."""


def sniff(sample: str, title: str, options: TableOptions) -> Dialect:
    """The dialect of a file that starts with these whole lines."""
    stated = options.get("separator")
    stated = _NAMED_SEPARATORS.get(stated or "", stated)
    if stated is not None and (not isinstance(stated, str) or len(stated) != 1 or stated in '"\r\n\0'):
        raise DataError(f"The separator must be one character, such as ';', or 'tab', not {stated!r}")
    separator = stated or _separator(sample, title, options)
    records, aligned = _spaced(sample, options) if separator == " " else (split(sample, separator, options), False)
    if records and options.get("header") is not False:
        records = _with_whole_header(records, sample.split("\n", records[-1].stop), separator, title, options)
    return layout(records, separator, title, options)._replace(aligned=aligned)


def layout(records: list[Record], separator: str, title: str, options: TableOptions) -> Dialect:
    """The dialect of a table with these first rows, from which those to skip are gone."""
    if not records:
        raise DataError(f"{title} holds no table: it is empty, or its first row is too long")
    headed, decimal = options.get("header") is not False, options.get("decimal")
    top = 0 if options.get("skip") is not None else table_top(records, headed)
    first, *rows = records[top:]
    units = rows[:1] if headed and rows and not options.get("keep_empty") and holds_units(rows[0], rows[1:]) else []
    report_margin(records[:top] + units, "above", separator, title)
    notation = Notation(decimal, stated=True) if decimal else Notation("" if separator == ";" else ".")
    names = first.cells[: used_width(records[top:])] if headed else [""] * len(first.cells)
    first_line = [first, *units][-1].stop if headed else first.start
    drops = options.get("faulty_rows") == "skip" and _are_no_values(names, rows)
    return Dialect(separator, notation, names, usual_width(records[top:]), first_line, drops_headers=drops)


def _are_no_values(names: list[str], rows: list[Record]) -> bool:
    """Whether names stand among the rows only all together, and seldom, as where files were joined end to end."""
    repeats = [row for row in rows if any(name and name == cell for name, cell in zip(names, row.cells, strict=False))]
    are_whole = all(row.cells[: len(names)] == names for row in repeats)
    return sum(map(bool, names)) > 1 and are_whole and 4 * len(repeats) <= len(rows)


def split(text: str, separator: str, options: TableOptions) -> list[Record]:
    """The first rows of a text, below the lines to skip."""
    skip = options.get("skip") or 0
    quoting: Any = csv.QUOTE_NONE if options.get("quotes") is False else csv.QUOTE_MINIMAL
    lines = io.StringIO(text).readlines()[skip:]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", quoting=quoting)
    records: list[Record] = []
    start = skip
    with suppress(csv.Error):  # an overlong cell ends the sample
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                records.append(Record(cells, start, skip + reader.line_num))
            if len(records) == SAMPLE_ROWS:
                break
            start = skip + reader.line_num
    return records


def squeezed(text: str) -> str:
    """Whole lines with one space between their cells."""
    return _SURPLUS_SPACES.sub(r"\1", text.replace("\t", " "))


def report_empty(count: int, title: str) -> None:
    """Empty rows between others may have been meant as cases with nothing observed."""
    if count:
        notice(Message(f"Left out {count:,} empty row(s) of {title}", Remedy("keep them as cases", "keep_empty", True)))


def _separator(sample: str, title: str, options: TableOptions) -> str:
    """The mark that gives the most regular rows. Spaces stand in so many cells that they need more in their favour."""
    splits = {mark: _uncommented(split(sample, mark, options)) for mark in _SEPARATORS}
    best = max(splits, key=lambda mark: _regularity(splits[mark]))
    best = best if (regularity := _regularity(splits[best])) else ","
    if regularity == 1 or not splits[best]:
        return best
    lines = [record.cells[0] for record in splits[";"][1:]]
    numbers = all(is_number(line) or is_marker(line) for line in lines)
    widths = [len(record.cells) for record in splits[best]]
    if best == "," and numbers and widths[0] == 1 < max(widths) and options.get("header") is not False:
        return ";"  # one column, with commas in its numbers
    rows = _uncommented(_spaced(sample, options)[0])
    if len(rows) < 2 or (evenness := _regularity(rows)) < 0.75 or evenness <= regularity:
        return best
    top = table_top(rows, headed=True)
    titled = 0 < top < len(rows) - 1 and not _is_case(rows[top], rows[top + 1 :])
    rows = rows[top:] if titled else rows
    headed = len(rows[0].cells) == usual_width(rows)
    if any(best in cell for cell in rows[0].cells) or (best == "\t" and widths[0] == 1):
        return best
    if not numbers and _are_columns(rows, headed, sample):
        return " "
    if headed and not titled and evenness > 0.95 and widths[0] == 1:
        raise DataError(
            Message(
                f"{title} may have the columns {listing(rows[0].cells, 4)}, parted by spaces, or be one column",
                Remedy("part the cells at spaces", "separator", "space"),
                _ONE_COLUMN,
            )
        )
    return best


def _are_columns(rows: list[Record], headed: bool, sample: str) -> bool:
    """Whether the words on each line are surely cells, and not those of a name, a date or an amount with its unit."""
    width = usual_width(rows)
    columns = list(map(set, zip(*(row.cells for row in rows[1:] if len(row.cells) == width), strict=True)))
    numeric = width > 1 + (not headed) and all(is_number(cell) or is_marker(cell) for cell in set().union(*columns))
    if numeric or '" "' in sample[:1000]:
        return True
    aligned = 2 * len(re.findall(r"(?m)^.*\S(?:  |\t)\s*\S", sample[:100_000])) > len(rows)
    shared = any(one <= other or other <= one for at, one in enumerate(columns[:3]) for other in columns[:at])
    return headed and (width > 3 or aligned or shared)


def _spaced(sample: str, options: TableOptions) -> tuple[list[Record], bool]:
    """The rows, and whether they are aligned. If they are not, two spaces enclose an empty cell."""
    exact = split(sample, " ", options)
    if (narrower := squeezed(sample)) == sample:
        return exact, False
    aligned = split(narrower, " ", options)
    return (aligned, True) if _regularity(_uncommented(aligned)) >= _regularity(_uncommented(exact)) else (exact, False)


def _with_whole_header(
    records: list[Record], lines: list[str], separator: str, title: str, options: TableOptions
) -> list[Record]:
    """A header that differs from the rows in width must not pass for a title, which would make a case the header."""
    skipped = options.get("skip") is not None
    top = 1 if skipped else table_top(records, headed=True)
    if not 0 < top < len(records) or records[top - 1].stop < records[top].start:
        return records
    above, width = records[top - 1], len(records[top].cells)
    rows = [record for record in records[top:] if len(record.cells) == width]
    if above.cells[0] == "#" and len(above.cells) == width + 1 and all(map(is_number, rows[0].cells)):  # as NumPy's
        return [*records[: top - 1], above._replace(cells=above.cells[1:]), *records[top:]]
    if len(above.cells) >= used_width(rows) or above.is_commented:
        return records
    columns = [(name, cells) for name, *cells in zip(*(row.cells for row in rows), strict=True)]
    is_case = _is_case(rows[0], rows[1:])
    quoted = lines[rows[0].start].startswith('"')
    if len(above.cells) == width - 1 and _has_row_names(rows, is_case and width > 2 and (quoted or separator != ",")):
        notice(f"The header of {title} is one name short, so its first column is taken for row names, as R writes them")
        return [*records[: top - 1], above._replace(cells=["", *above.cells]), *records[top:]]
    if skipped or options.get("header") or any(_heads_numbers(name, cells) for name, cells in columns):
        return records
    listed = f"{separator} " in lines[rows[0].start] or all(len(set(cells)) == len(cells) for _, cells in columns)
    if is_case or (listed if len(above.cells) == 1 else len(above.cells) == width - 1):
        raise DataError(
            Message(
                f"In {title}, {lines[above.start][:60]!r} has fewer cells than the rows below it",
                Remedy("take it as a title, with the columns' names below it", "skip", rows[0].start),
                Remedy("take it as a title, with only cases below it", "header", False),
                _ONE_COLUMN._replace(purpose="take it as the name of the only column"),
            )
        )
    return records


def _has_row_names(rows: list[Record], any_names: bool) -> bool:
    """Whether the rows start with their numbers or, if `any_names` will do, each with a name of its own."""
    names = [row.cells[0] for row in rows]
    counted = names == [str(number + 1) for number in range(len(rows))]
    return len(rows) > 1 and (counted or (any_names and len(set(names)) == len(rows)))


def _is_case(row: Record, below: list[Record]) -> bool:
    """Whether a row is unlike a header: it has a number, or a cell that comes again beside it or below it."""
    again = (cell and cell == other for case in below for cell, other in zip(row.cells, case.cells, strict=False))
    return any(map(is_number, row.filled)) or len(set(row.filled)) < len(row.filled) or any(again)


def _heads_numbers(name: str, cells: list[str]) -> bool:
    return not (is_number(name) or is_marker(name)) and mostly_numbers(cells)


def _uncommented(records: list[Record]) -> list[Record]:
    """The rows without comments. One that is as wide as the rest may be a header, such as that of Hugin's counts."""
    width = usual_width([record for record in records if not record.is_commented] or records)
    return [row for row in records if not row.is_commented or (len(row.cells) == width and row.cells[0] != "//")]


def _regularity(records: list[Record]) -> float:
    """The share of rows that have the usual number of cells, or 0 if that number is 1."""
    width = usual_width(records)
    return sum(len(record.cells) == width for record in records) / len(records) if width > 1 else 0
