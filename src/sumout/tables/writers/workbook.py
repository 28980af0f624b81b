"""Writing a table as an .xlsx workbook, in which text is stored as text and so is never run as a formula."""

import datetime
import errno
import math
import os
import re
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile

from lxml.etree import LxmlError, SerialisationError
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.writer.excel import ExcelWriter

from sumout.errors import TooLarge
from sumout.tables.form import TableForm
from sumout.tables.notation import number_text

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 1 << 20, 1 << 14, 32_767
_EXACT = 10**15  # a spreadsheet keeps 15 digits
_NUMBER = re.compile(r"(?=.{1,15}$)(0|-?[1-9]\d*|-?(0|[1-9]\d*)\.(0|\d*[1-9]))", re.ASCII)
_UNFIT, _LONGEST_NAME = re.compile(r"[\\/*?:\[\]]"), 31  # for the name of a sheet
_DATE = re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\d:[\d.]+)?", re.ASCII)
_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def write_workbook(batches: Iterable[Any], file: IO[bytes], form: TableForm) -> None:
    book = Workbook(write_only=True)
    sheet: Any = book.create_sheet(_UNFIT.sub("_", form.sheet)[:_LONGEST_NAME])
    try:
        _fill(sheet, batches, form)
        sheet.close()
        with ZipFile(file, "w", ZIP_DEFLATED) as archive:  # on a failure, `book.save` would leave it open
            ExcelWriter(book, archive).write_data()
    except SerialisationError as error:  # lxml's words for a failure to write openpyxl's own temporary file
        number = getattr(errno, str(error).removeprefix("IO_"), errno.EIO)
        raise OSError(number, os.strerror(number), tempfile.gettempdir()) from None
    finally:
        _discard(sheet)


def _fill(sheet: Any, batches: Iterable[Any], form: TableForm) -> None:
    rows = 1
    for number, batch in enumerate(batches):
        rows += len(batch)
        if rows > _MOST_ROWS or batch.num_columns > _MOST_COLUMNS:
            raise TooLarge(f"A sheet holds {_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns; write .csv or .parquet")
        if not number:
            sheet.append([_cell(sheet, name) for name in batch.schema.names])
        columns = (_values(column, at, form) for at, column in enumerate(batch.columns))
        for row in zip(*columns, strict=True):
            sheet.append([_cell(sheet, value) for value in row])


def _discard(sheet: Any) -> None:
    """Remove the temporary file of a sheet that was not saved. Left open, it would complain when it is collected."""
    if writer := sheet._writer:
        for stream in filter(None, (sheet._rows, writer)):
            with suppress(LxmlError, OSError):
                stream.close()
        with suppress(FileNotFoundError):
            writer.cleanup()


def _values(column: Any, position: int, form: TableForm) -> list[Any]:
    """A column that came from a text file is numbers again, unless that would lose a digit, as of 07 or 1.10."""
    values: list[Any] = column.to_pylist()
    if form.kind == "workbook":
        return [_as_stored(value, form.decimal) for value in values] if position in form.typed else values
    if all(value is None or (isinstance(value, str) and _NUMBER.fullmatch(value)) for value in values):
        return [value and float(value) for value in values]
    return values


def _as_stored(text: str | None, decimal: str) -> object:
    """The number or date that a sheet's cell was read from, or else its text."""
    with suppress(ValueError):
        if text and _DATE.fullmatch(text):
            return (datetime.datetime if " " in text else datetime.date).fromisoformat(text)
        if text and number_text(number := float(text.replace(decimal, "."))).replace(".", decimal) == text:
            return number
    return text


def _cell(sheet: Any, value: object) -> object:
    if value is None or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, int | Decimal) and -_EXACT < value < _EXACT:
        return value
    if isinstance(value, datetime.date) and value.year >= 1900 and not getattr(value, "tzinfo", None):
        return value
    text = _ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value))
    if len(text) > _LONGEST_TEXT:
        raise TooLarge(f"A cell of a sheet holds {_LONGEST_TEXT:,} characters, so not {text[:40]!r}...; write .csv")
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"
    return cell
