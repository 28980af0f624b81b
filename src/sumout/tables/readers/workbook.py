"""Reading a sheet of an .xlsx, .xls, .xlsb or .ods workbook. Every cell becomes the text that it would be in CSV."""

import datetime
import itertools
import posixpath
import re
import zlib
from array import array
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError, fromstring
from zipfile import BadZipFile, ZipFile, is_zipfile

import python_calamine as calamine

from sumout.errors import DataError, Message, Remedy, SumoutError, TooLarge, listing, notice
from sumout.labels import Labels
from sumout.memory import require
from sumout.tables.form import TableForm
from sumout.tables.notation import MISSING_MARKS, Notation, number_text
from sumout.tables.readers.dialect import Dialect, layout, report_empty
from sumout.tables.readers.faulty_rows import FaultyRows
from sumout.tables.readers.margins import SAMPLE_ROWS, Record, report_margin, table_bottom
from sumout.tables.readers.source import ByteSource
from sumout.tables.readers.spooled import Row, SpooledTable
from sumout.tables.table import Table, TableOptions, column_names

MOST_CELLS = 100_000_000
"""In the rectangle from A1 to the last filled row and column, for all of which calamine may take memory."""

_CELL_BYTES = 40
_NOTE_ROWS = 30  # a sheet of one column and no more rows than this holds notes
_BLOCK = 1 << 22
_FILLED = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]{1,7})(\d{1,12})["'][^<>]*+(?<!/)>""")
_UNCOMPUTED = re.compile(rb"""<c r="(\w+)"(?![^<>]*t="str")[^<>]*+><f[^<]*+(?:</f>)?(?:<v ?/>|<v></v>)?</c>""")
_MERGED_ODS = re.compile(rb'number-rows-spanned="(?!1")')
_DAMAGE = (BadZipFile, zlib.error, ParseError, EOFError, LookupError, ValueError, RuntimeError, OSError)


class _Extent(NamedTuple):
    height: int
    columns: set[int]
    uncomputed: str | None
    """The first cell with a formula but no value, which calamine would take for an empty cell."""


class _SheetTable(SpooledTable):
    """Rows are named by the numbers that a spreadsheet shows."""

    def __init__(self, title: str, records: Iterable[Record], dialect: Dialect, options: TableOptions) -> None:
        self._numbers = array("i")
        self._width = len(dialect.names)
        super().__init__(title, self._rows(records, dialect, options), dialect.notation)
        self.names = column_names(dialect.names + [""] * (self._width - len(dialect.names)), title)

    def row_name(self, row: int) -> str:
        return f"row {self._numbers[row]:,}"

    def _rows(self, records: Iterable[Record], dialect: Dialect, options: TableOptions) -> Iterator[Row]:
        stop, left_out, headers = dialect.first_line, 0, 0
        for record in records:
            if dialect.drops_headers and record.cells[: len(dialect.names)] == dialect.names:
                stop, headers = record.stop, headers + 1
                continue
            if options.get("keep_empty"):
                self._numbers.extend(range(stop + 1, record.stop))
                yield from itertools.repeat((), record.start - stop)
            elif self._numbers:
                left_out += record.start - stop
            self._numbers.append(stop := record.stop)
            if any(record.cells[self._width :]):
                self._width = record.extent
            yield [cell or None for cell in record.cells[: self._width]]
        report_empty(left_out, self.title)
        FaultyRows(self.title, options).report(headers)


def read_workbook(source: ByteSource, options: TableOptions, most: int | None = None) -> Table:
    """All the rows, or the first `most`."""
    with open(source.path(), "rb") as file:
        try:
            sheet, sheets = _sheet(file, source, options)
        except SumoutError:
            raise
        except calamine.PasswordError:
            raise DataError(f"{source.title} has a password; save it as .xlsx without one") from None
        except (*_DAMAGE, calamine.CalamineError) as error:
            raise DataError(f"{source.title} is not a whole workbook ({error}); save it as .xlsx") from None
    decimal, held = options.get("decimal") or ".", set[tuple[int, type]]()
    sample = itertools.islice(_records(sheet, options.get("skip") or 0, decimal, set()), SAMPLE_ROWS)
    dialect = layout(list(sample), ",", source.title, options)
    records = _above_notes(_records(sheet, dialect.first_line, decimal, held), dialect, source.title, options)
    table = _SheetTable(source.title, itertools.islice(records, most), dialect, options)
    numeric = [column for column, kind in held if kind is float]
    typed = frozenset(column for column, kind in held if issubclass(kind, float | datetime.date))
    table.form = TableForm("workbook", sheet=sheet.name, sheets=sheets, typed=typed)
    if not dialect.notation.stated:  # only a column that is all text has a notation to find out
        table.notations, table.marks_vary = dict.fromkeys(numeric, Notation()), True
    return table


def _sheet(file: Any, source: ByteSource, options: TableOptions) -> tuple[Any, tuple[str, ...]]:
    """The table's sheet, and the names of all. One of an .xlsx is measured before calamine takes memory for it."""
    archive = ZipFile(file) if is_zipfile(file) else None
    if archive:
        _check_size(archive, source)
    file.seek(0)
    book = calamine.CalamineWorkbook.from_filelike(file)
    visible = {sheet.name: sheet.visible == calamine.SheetVisibleEnum.Visible for sheet in book.sheets_metadata}
    parts = dict(_parts(archive)) if archive and "xl/workbook.xml" in archive.namelist() else {}

    def measure(name: str) -> _Extent:
        if archive and name in parts:
            return _extent(archive, parts[name])
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        return _Extent(sheet.height, set(range(1, sheet.width + 1)), None)

    name, extent = _chosen(visible, measure, source.title, options.get("sheet"))
    if extent.uncomputed and options.get("formulas") != "missing":
        raise DataError(
            Message(
                f"In {source.title}, the formula in {extent.uncomputed} has never been worked out; open the workbook "
                "in a spreadsheet and save it",
                Remedy("take such formulas as missing", "formulas", "missing"),
            )
        )
    _check_cells(extent, source.title)
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True), tuple(visible)
    except calamine.MergedCellsNotSupported:
        if archive and _MERGED_ODS.search(archive.read("content.xml")):
            raise DataError(f"{source.title} has cells merged downwards; save it as .xlsx, which keeps them") from None
        return book.get_sheet_by_name(name, load_merged_cells=False), tuple(visible)


def _above_notes(records: Iterator[Record], dialect: Dialect, title: str, options: TableOptions) -> Iterator[Record]:
    held = deque(itertools.islice(records, SAMPLE_ROWS))
    for record in records:
        held.append(record)
        yield held.popleft()
    last = list(held)
    bottom = table_bottom(last, dialect.width, dialect.names, options)
    report_margin(last[bottom:], "below", ",", title)
    yield from last[:bottom]


def _check_size(archive: ZipFile, source: ByteSource) -> None:
    size = sum(entry.file_size for entry in archive.infolist())
    source.check_unpacked(size, "save the sheet as CSV")
    require(2 * size, f"Reading {source.title}", "Save the sheet as CSV to stream it.")
    # zipfile stops at the declared size, which calamine does not, so a false one shows as a wrong checksum.
    if damaged := archive.testzip():
        raise BadZipFile(f"{damaged} is damaged")


def _parts(archive: ZipFile) -> Iterator[tuple[str, str]]:
    """Each sheet's name, and its file in the archive."""
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): posixpath.join("/xl", link.get("Target", ""))[1:] for link in links}
    for sheet in fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        yield sheet.get("name", ""), posixpath.normpath(targets[link])


def _chosen(
    visible: Mapping[str, bool], measure: Callable[[str], _Extent], title: str, wanted: str | int | None
) -> tuple[str, _Extent]:
    if wanted is not None:
        names, by_number = (
            Labels(visible, "sheet", title),
            {str(number): name for number, name in enumerate(visible, 1)},
        )
        numbered = None if names.fits(str(wanted)) else by_number.get(str(wanted))
        if not numbered and len(names.fits(str(wanted))) != 1:
            raise DataError(Message(names.mismatch(str(wanted)), _choice_of(visible)))
        name = numbered or str(names.match(str(wanted), DataError))
        return name, measure(name)
    extents = {name: measure(name) for name, shown in visible.items() if shown}
    filled = [name for name, extent in extents.items() if extent.height]
    tables = [name for name in filled if len(extents[name].columns) > 1 or extents[name].height > _NOTE_ROWS] or filled
    if len(tables) > 1:
        raise DataError(Message(f"{title} has the sheets {listing(filled)}", _choice_of(filled)))
    if not tables:
        raise DataError(f"{title} holds no table: its sheets are empty or hidden")
    if len(filled) > 1:
        notice(
            Message(
                f"Read the sheet {tables[0]!r} of {title}, since the others hold only notes",
                _choice_of(name for name in filled if name != tables[0])._replace(purpose="read another"),
            )
        )
    return tables[0], extents[tables[0]]


def _choice_of(sheets: Iterable[str]) -> Remedy:
    return Remedy("choose a sheet", "sheet", choices=tuple(sheets))


def _extent(archive: ZipFile, part: str) -> _Extent:
    height, letters, uncomputed, tail = 0, set[bytes](), None, b""
    with archive.open(part) as file:
        while block := file.read(_BLOCK):
            block, tail = tail + block, block[-10_000:]  # so that each cell's tag is whole in one block
            if not uncomputed and b"<f" in block and (formula := _UNCOMPUTED.search(block)):
                uncomputed = formula[1].decode()
            if cells := _FILLED.findall(block):
                columns, rows = map(set, zip(*cells, strict=True))
                height, letters = max(height, *map(int, rows)), letters | columns
            elif not height and re.search(rb"</(\w+:)?c>", block):  # cells need not give their places
                height = _NOTE_ROWS + 1
    numbers = {sum((letter & 31) * 26**place for place, letter in enumerate(reversed(name))) for name in letters}
    return _Extent(height, numbers, uncomputed)


def _check_cells(extent: _Extent, title: str) -> None:
    height, width = extent.height, max(extent.columns, default=0)
    if height * width > MOST_CELLS:
        raise TooLarge(
            f"The sheet of {title} spans {height:,} rows and {width:,} columns, and the limit is {MOST_CELLS:,} cells; "
            "clear any stray cells far from the table"
        )
    require(_CELL_BYTES * height * width, f"Reading {title}", "Save the sheet as CSV to stream it.")


def _records(sheet: Any, skip: int, decimal: str, types: set[tuple[int, type]]) -> Iterator[Record]:
    """The filled rows, without the empty columns on the left. Cells merged downwards all hold the value.

    The column and the type of each value are added to `types`.
    """
    if sheet.start is None:
        return
    left = sheet.start[1]
    merged: dict[int, list[tuple[int, int]]] = {}
    with suppress(calamine.MergedCellsNotSupported):
        for (top, first), (bottom, last) in sheet.merged_cell_ranges or ():
            if first == last and 0 <= first - left < sheet.width:
                merged.setdefault(top, []).append((first - left, bottom))
    held: dict[int, tuple[str, int]] = {}
    for number, row in enumerate(sheet.iter_rows(preserve_errors=True)):
        values = row[-sheet.width :]
        cells = [_text(value, decimal) for value in values]
        held = {column: kept for column, kept in held.items() if kept[1] >= number}
        held |= {column: (cells[column], bottom) for column, bottom in merged.get(number, ())}
        if number >= skip and any(cells):
            for column, (text, _) in held.items():
                cells[column] = text
            types.update(enumerate(map(type, values)))
            yield Record(cells, number, number + 1)


def _text(cell: object, decimal: str) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, float):
        return number_text(cell).replace(".", decimal)
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    if isinstance(cell, calamine.CellError):
        return cell.value if cell.value in MISSING_MARKS else "#N/A"
    return str(cell)
