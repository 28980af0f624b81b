"""Opening whatever a user offers as a table."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sumout.errors import DataError, Message, Remedy, listing
from sumout.files import PathLike
from sumout.memory import require
from sumout.tables.frames import SPELLINGS, Spelling, Spellings, is_frame_of, wrap
from sumout.tables.readers.first_rows import FIRST_ROWS, FirstRows, OpeningText
from sumout.tables.readers.folder import JoinedTable, files_of, paths_in
from sumout.tables.readers.margins import is_number
from sumout.tables.readers.mended import MendedTable
from sumout.tables.readers.source import ByteSource, DecodedText
from sumout.tables.readers.typed import StatedTable, TypedTable
from sumout.tables.table import DATE_ORDERS, TEXT, Distinct, Table, TableOptions, in_microseconds

if TYPE_CHECKING:
    import pandas as pd

_ARFF = re.compile(r"(\s*+%.*+)*+\s*+@relation\b", re.IGNORECASE)
_JSON = re.compile(r'\s*+(\[\s*+)?\{\s*+("[^"\n]*+"\s*+:|\})')
_FLAG = (True, False)
_CHOICES = {
    "decimal": (".", ","),
    "dates": DATE_ORDERS,
    "header": _FLAG,
    "quotes": _FLAG,
    "keep_empty": _FLAG,
    "faulty_rows": ("error", "skip"),
    "formulas": ("error", "missing"),
}
_CHUNK_ROWS = 1 << 16
_MOST_SPELLINGS = 1000
_READ_IN_PLACE = ("parquet", "workbook", "xls")
_FOR_ANY_TABLE = ("missing", "dates", "keep_empty", "rename", "recode", "faulty_rows")


def open_table(source: object, **options: Unpack[TableOptions]) -> Table:
    """Open a table without loading its rows, to look at its columns or to give it to several calls.

    A file's kind is told from its content, not its name.

    Args:
        source: Any path that `read_table` takes, or a pandas, Polars, Arrow or Dask table.
        **options: The `TableOptions`, which then hold for every call that is given the table.

    Returns:
        A `Table`.

    Raises:
        DataError: If the file is no table, or an option does not apply to it.

    Example:
        >>> pd.DataFrame({"Rain": ["yes", "no"], "Wet": ["yes", "no"]}).to_csv("days.csv", index=False)
        >>> sumout.open_table("days.csv").names
        ['Rain', 'Wet']
    """
    check_table_options(options)
    scheduler = options.pop("scheduler", None)
    if not (paths := paths_in(source)):
        table = _open_frame(source, scheduler)
        _allow(options, table.title, "not a file")
        return as_stated(table, options) if any(value is not None for value in options.values()) else table
    files = [file for path in paths for file in files_of(path)]
    if scheduler is not None:
        from sumout.tables.readers.partitioned import ClusterFiles

        table = ClusterFiles(paths, files, partial(_open_file, options=options), scheduler)
    else:
        parts = [_open_file(file, options) for file in files]
        table = parts[0] if files == paths[:1] else JoinedTable(paths, parts)
    table.paths = paths
    return as_stated(table, options)


def as_stated(table: Table, options: TableOptions) -> Table:
    """The table under the options that mean the same for every kind."""
    is_mended = options.get("rename") or options.get("recode")
    return StatedTable(MendedTable(table, options) if is_mended else table, options)


def open_first_rows(path: str, options: TableOptions) -> FirstRows:
    """The first rows of one file, as they are written."""
    texts: list[OpeningText] = []

    def opening(source: ByteSource, options: TableOptions) -> OpeningText:
        texts.append(OpeningText(source, options))
        return texts[0]

    rows = FirstRows(_open_file(path, options, opening, 2 * FIRST_ROWS))
    rows.is_whole &= all(text.is_whole for text in texts)
    return rows


def read_table(path: PathLike | Sequence[PathLike], **options: Unpack[TableOptions]) -> "pd.DataFrame":
    """Read delimited text, ARFF or JSON Lines, compressed or not, Parquet or a workbook into a pandas frame.

    A column of numbers becomes numbers; every other stays text, as typed. An empty cell, ``?`` and ``#N/A`` are missing
    values, and among numbers so are markers such as ``NA`` and ``-``. Empty rows, titles and notes are left out. The
    layout is told from the file, and where that is ambiguous the error names the option that settles it.

    Args:
        path: A file, a folder or glob of files, a list of these, or ``"-"`` for standard input.
        **options: The `TableOptions`. With ``dates``, columns of dates become datetimes.

    Returns:
        A pandas frame, which gives a model the same answers as the file does.

    Raises:
        DataError: If the file is faulty or ambiguous.
        TooLarge: If the rows would not fit in memory.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("doses.csv").write_text("Town;Dose\\nOslo;1,5\\nBern;?\\n")
        >>> sumout.read_table("doses.csv")
           Town  Dose
        0  Oslo   1.5
        1  Bern   NaN
    """
    if not paths_in(path):
        raise DataError(f"read_table takes the path of a file, not a {type(path).__name__}")
    table = open_table(path, **options)
    frame = whole_frame(table)
    return frame.set_index(list(table.index_names)) if table.index_names else frame


def _open_frame(source: object, scheduler: object) -> Table:
    if is_frame_of("dask.dataframe", source):
        from sumout.tables.readers.partitioned import DaskTable

        return DaskTable(source, scheduler)
    if scheduler is not None:
        raise DataError("scheduler= is for a path or a Dask DataFrame, and these rows are in this process")
    return source if isinstance(source, Table) else wrap(source)


def _open_file(
    path: str,
    options: TableOptions,
    decoded: Callable[[ByteSource, TableOptions], DecodedText] = DecodedText,
    sheet_rows: int | None = None,
) -> Table:
    """Each reader is imported only when it is needed, since their libraries are slow to load."""
    source = ByteSource(path)
    kind = source.kind()
    name = kind.name if kind else "text"
    if kind and name not in ("text", "arff", *_READ_IN_PLACE):
        raise DataError(f"{source.title} is {kind.refusal('table')}")
    if kind and name in _READ_IN_PLACE and source.packed:
        raise DataError(f"{source.title} is {kind.description} inside a {source.packed} file; unpack it first")
    if name == "parquet":
        from sumout.tables.readers.parquet import ParquetTable

        _allow(options, source.title, "Parquet")
        return ParquetTable(source)
    if name in _READ_IN_PLACE:
        from sumout.tables.readers.workbook import read_workbook

        _allow(options, source.title, "a workbook", "text", "sheet", "header", "skip", "decimal", "formulas")
        return read_workbook(source, options, sheet_rows)
    text = decoded(source, options)
    if _ARFF.match(text.sample):
        from sumout.tables.readers.arff import read_arff

        _allow(options, source.title, "ARFF", "text", "encoding")
        return read_arff(text)
    if _JSON.match(text.sample):
        from sumout.tables.readers.json_lines import read_json_lines

        _allow(options, source.title, "JSON Lines", "text", "encoding")
        return read_json_lines(text)
    from sumout.tables.readers.delimited import DelimitedTable

    _allow(options, source.title, "text", *TableOptions.__annotations__.keys() - {"sheet", "formulas"})
    return DelimitedTable(text, options)


def check_table_options(options: TableOptions) -> None:
    if strange := options.keys() - TableOptions.__annotations__:
        raise DataError(f"{listing(strange)} is no option for tables; they are {listing(TableOptions.__annotations__)}")
    for name, choices in _CHOICES.items():
        if options.get(name) not in (None, *choices):
            raise DataError(f"{name} must be one of {listing(choices)}, not {options.get(name)!r}")
    if (skip := options.get("skip")) is not None and (not isinstance(skip, int) or not 0 <= skip < 1 << 31):
        raise DataError(f"skip must be a number of lines, not {skip!r}")


def _allow(options: TableOptions, title: str, kind: str, *allowed: str) -> None:
    allowed += _FOR_ANY_TABLE
    if given := [name for name, value in options.items() if value is not None and name not in allowed]:
        settings = listing(name.replace("_", " ") for name in given)
        remedies = (Remedy("read it as it is", name, unset=True) for name in given)
        raise DataError(Message(f"{settings} does not apply to {title}, which is {kind}", *remedies))


def whole_frame(table: Table) -> "pd.DataFrame":
    """All the rows as a pandas frame, which remembers how the file spelt the cells that were typed."""
    streaming = Remedy("stream it", "open_table", python="pass its path, or what open_table gives")
    require(16 * table.expected_rows() * len(table.names), f"Reading {table.title}", streaming)
    typed, positions = table.typed(), range(len(table.names))
    chunks = [chunk.columns for chunk in table.chunks(positions, _CHUNK_ROWS)]
    kinds = [TEXT] * len(positions) if table.schema is None else table.schema.types
    written = [
        pa.chunked_array([chunk[at] for chunk in chunks] or [pa.nulls(0, kinds[at])], kinds[at]) for at in positions
    ]
    frame = _typed_frame(typed, written) if isinstance(typed, TypedTable) else _frame(table, written)
    if table.date_order:
        from sumout.tables.dates import datetimes

        for position in set(positions) - set(table.declared):
            if (instants := datetimes(table, position)) is not None:
                frame.isetitem(position, instants)
    return frame


def _frame(table: Table, columns: list[Any]) -> "pd.DataFrame":
    import pandas as pd

    frame: pd.DataFrame = pa.table(list(map(in_microseconds, columns)), list(table.names)).to_pandas()
    for position, column in enumerate(columns):
        if column.null_count and pa.types.is_integer(column.type):
            kind = pd.UInt64Dtype() if column.type == pa.uint64() else pd.Int64Dtype()
            frame.isetitem(position, column.to_pandas(types_mapper={column.type: kind}.get).array)
    return frame


def _typed_frame(typed: TypedTable, written: list[Any]) -> "pd.DataFrame":
    """The frame of these columns of text, with their `Spellings`."""
    typed.survey(range(len(written)))
    changed = [[typed.changed(at, 0, part) for part in column.chunks] for at, column in enumerate(written)]
    columns = list(map(pa.chunked_array, changed))
    frame, spellings = _frame(typed, columns), Spellings()
    for position in set(range(len(written))) - typed.textual:
        name, texts = typed.names[position], pc.unique(written[position]).drop_null()
        if words := pc.unique(written[position].filter(columns[position].is_null())).drop_null().to_pylist():
            spellings[name] = words
        if len(texts) <= _MOST_SPELLINGS and (words or any(map(is_number, texts.to_pylist()))):
            indices = pc.index_in(written[position], texts).fill_null(-1).to_numpy().astype(np.int16)
            values, notation = typed.changed(position, 0, texts).to_pylist(), typed.written_in(position)
            spelt = Distinct(texts.to_pylist(), indices)
            spellings.columns[name] = Spelling(spelt, values, notation._replace(stated=True))
    if spellings or spellings.columns:
        frame.attrs[SPELLINGS] = spellings
    return frame
