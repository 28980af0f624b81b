"""Writing a table a batch at a time, as CSV, Parquet or .xlsx. A cluster writes a folder of such files."""

import codecs
import gzip
import itertools
import operator
import os
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from sumout.cluster.pieces import Meter
from sumout.errors import DataError, listing
from sumout.files import PathLike, check_destination, folder_beside, replacing
from sumout.tables.form import TableForm
from sumout.tables.frames import as_batch
from sumout.tables.notation import protect
from sumout.tables.readers.dialect import SEPARATORS
from sumout.tables.table import TEXT, Frame, Table, texts_of

_PART = re.compile(r"part-\d{6}\.[a-z.]+")
_SHEET = re.compile(r"xl/(work|chart)sheets/[^/]+")
_PARQUET = (".parquet", ".pq")
_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": ",", "": ","}


def write_table(frames: Frame | Iterable[Frame], destination: PathLike | IO[bytes]) -> None:
    """Write a frame, or a stream of frames with the same columns, as one table.

    A file appears whole or not at all. The index of a pandas frame is left out, and a column of Python objects is
    written as text. In CSV, text that a spreadsheet would run as a formula gets an apostrophe in front, which
    `read_table` takes off.

    Args:
        frames: A pandas or Polars frame or an Arrow table, or an iterable of them, which is read one at a time.
        destination: A path that ends in .csv, .tsv, .csv.gz, .xlsx or .parquet, or a binary stream, which gets CSV.

    Raises:
        DataError: If the name has another ending or is that of a workbook with several sheets, if there is no frame, or
            if the frames differ in their columns.

    Example:
        >>> days = (pd.DataFrame({"day": [day], "rain": ["yes"]}) for day in (1, 2))
        >>> sumout.write_table(days, "days.csv")
        >>> sumout.read_table("days.csv")
           day rain
        0    1  yes
        1    2  yes
    """
    several = isinstance(frames, Iterable) and not hasattr(frames, "columns")
    write_batches(_alike(map(as_batch, frames if several else [frames])), destination)


def _alike(batches: Iterator[Any]) -> Iterator[Any]:
    if (first := next(batches, None)) is None:
        raise DataError("There is no frame to write; for a table without rows, give one empty frame")
    yield first
    for batch in batches:
        if batch.schema.names != first.schema.names:
            raise DataError(
                f"A frame has the columns {listing(batch.schema.names)}, but the first has "
                f"{listing(first.schema.names)}; give them the same columns in the same order"
            )
        yield batch


def write_answers(
    table: Table,
    batches: Callable[[Table], Iterable[Any]],
    destination: PathLike | IO[bytes],
    progress: Meter | None,
    form: TableForm | None = None,
) -> None:
    """Write the batches made from each piece of a table. On a cluster, that makes a folder with a file for each."""
    check_destination(destination, *table.paths)
    if not table.partitioned:
        write_batches(batches(table), destination, form)
        return
    if not isinstance(destination, str | os.PathLike):
        raise DataError("The workers of a cluster cannot print their rows; name a .parquet or .csv to write")
    ending = _ending(destination)
    pieces: Any = table.pieces(range(len(table.names)))
    with _replacing_folder(destination) as (folder, whole):

        def written(piece: Table, number: int) -> dict[str, bool]:
            if not folder.is_dir():
                raise DataError(f"A worker cannot see {folder.parents[1]}; write to a folder that all of them share")
            name = f"part-{number:06}{ending if ending.removesuffix('.gz') else '.csv' + ending}"
            write_batches(batches(piece), folder / name, form)
            return {name: len(piece) > 0}

        files = pieces.map_with(written, range(len(pieces))).joined(operator.or_).only(progress)
        # An empty piece has no types, so its file stays only if there is no other.
        for name in [name for name, filled in files.items() if filled] or [min(files)]:
            (folder / name).rename(whole / name)


@contextmanager
def _replacing_folder(path: PathLike) -> Iterator[tuple[Path, Path]]:
    """Yield two hidden folders: one to write in, and one that on success takes the place of `path`."""
    target = Path(path).resolve()
    _check_replaceable(path, target)
    with folder_beside(path) as hidden:
        parts, whole, old = (hidden / name for name in ("parts", "whole", "old"))
        parts.mkdir()
        whole.mkdir()
        try:
            yield parts, whole
            _check_replaceable(path, target)
            if target.exists():
                target.rename(old)
            whole.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
            parts.rename(parts.with_name("dropped"))  # a task that is still running can now add nothing


def _check_replaceable(path: PathLike, target: Path) -> None:
    """A file is replaced, as it would be without a cluster, and so is a folder that an earlier run wrote."""
    ours = target.is_dir() and all(_PART.fullmatch(each.name) and each.is_file() for each in target.iterdir())
    if target.exists() and not (target.is_file() or ours):
        raise DataError(f"{os.fspath(path)} is there already, and is not the output of an earlier run; name another")


def write_batches(batches: Iterable[Any], destination: PathLike | IO[bytes], form: TableForm | None = None) -> None:
    """Write one or more Arrow record batches to a path, in the format of its extension, or as CSV to a stream.

    A `form` says how text is written, or what a sheet is named.
    """
    form = form or TableForm("frame")
    if not isinstance(destination, str | os.PathLike):
        _write_text(batches, destination, form)
        return
    ending = _ending(destination)
    if form.kind != "text":
        form = form._replace(separator=_SEPARATORS.get(ending.removesuffix(".gz"), ","))
    if os.path.isdir(destination):
        raise DataError(f"{os.fspath(destination)} is a folder, as a cluster writes; remove it or choose another name")
    if ending == ".xlsx":
        _check_one_sheet(destination)
    with replacing(destination) as temporary, temporary.open("wb") as file:
        _write_file(batches, file, ending, form)


def _check_one_sheet(path: PathLike) -> None:
    """A table takes the place of one table, and never of a whole workbook."""
    if os.path.isfile(path) and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as book:
            sheets = sum(bool(_SHEET.fullmatch(name)) for name in book.namelist())
        if sheets > 1:
            raise DataError(f"{os.fspath(path)} has {sheets} sheets, which would be lost; write to another file")


def _write_file(batches: Iterable[Any], file: IO[bytes], ending: str, form: TableForm) -> None:
    if ending in _PARQUET:
        _write_parquet(batches, file)
    elif ending == ".xlsx":
        from sumout.tables.writers.workbook import write_workbook

        write_workbook(batches, file, form)
    elif ending.endswith(".gz"):
        with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
            _write_text(batches, packed, form)
    else:
        _write_text(batches, file, form)


def _ending(destination: PathLike) -> str:
    name = os.fspath(destination).lower().rstrip(os.sep)
    ending = os.path.splitext(name.removesuffix(".gz"))[1] + ".gz" * name.endswith(".gz")
    if ending not in (*_PARQUET, ".xlsx") and ending.removesuffix(".gz") not in _SEPARATORS:
        raise DataError(f"{os.fspath(destination)}: end the name of a table in .csv, .tsv, .csv.gz, .xlsx or .parquet")
    return ending


def _write_parquet(batches: Iterable[Any], file: IO[bytes]) -> None:
    import pyarrow.parquet as pq

    rest = iter(batches)
    first = next(rest)
    with pq.ParquetWriter(file, first.schema) as writer:
        for batch in itertools.chain([first], rest):
            try:
                batch = batch.cast(first.schema)
            except pa.ArrowException as error:
                raise DataError(f"A column of Parquet has one type, which its first rows set: {error}") from None
            writer.write_batch(batch)


def _write_text(batches: Iterable[Any], file: Any, form: TableForm) -> None:
    form = form._replace(separator=",") if form.separator == SEPARATORS["none"] else form
    encoder = None if form.encoding in ("ascii", "utf-8") else codecs.getincrementalencoder(form.encoding)()

    def write(lines: Any) -> None:
        together = pc.binary_join(pa.LargeListArray.from_arrays([0, len(lines)], lines), _text("\n"))[0]
        for part in [encoder.encode(together.as_py() + "\n")] if encoder else [together.as_buffer(), b"\n"]:
            file.write(part)

    for number, batch in enumerate(batches):
        if not number:
            names = _fields(pa.array(batch.schema.names, TEXT), form).to_pylist()
            write(pa.array([form.separator.join(names)], TEXT))
        if len(batch):
            fields = [_fields(column, form) for column in batch.columns]
            write(pc.binary_join_element_wise(*fields, _text(form.separator), null_handling="replace"))
    file.flush()


def _fields(column: Any, form: TableForm) -> Any:
    """The text of each cell, quoted only where it has to be, which Arrow's own writer cannot do."""
    if pa.types.is_dictionary(column.type):
        return _fields(column.dictionary, form).take(column.indices)
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, _text("True"), _text("False"))
    texts = texts_of(column)
    if pa.types.is_integer(column.type) or (pa.types.is_floating(column.type) and form.decimal == "."):
        return texts
    texts = pc.replace_substring(texts, ".", form.decimal) if pa.types.is_floating(column.type) else protect(texts)
    marks = f'[\\x{{{ord(form.separator):x}}};\t"\r\n]'  # a spreadsheet may split at ; or a tab
    awkward = pc.match_substring_regex(texts, marks)
    if not awkward.true_count:
        return texts
    quoted = pc.binary_join_element_wise(_text('"'), pc.replace_substring(texts, '"', '""'), _text('"'), _text(""))
    return pc.if_else(awkward, quoted, texts)


def _text(text: str) -> Any:
    return pa.scalar(text, TEXT)
