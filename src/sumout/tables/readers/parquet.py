"""Parquet files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from json import JSONDecodeError
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from sumout.errors import DataError
from sumout.tables.form import TableForm
from sumout.tables.readers.source import ByteSource
from sumout.tables.table import Chunk, Table, ordered_columns
from sumout.threads import thread_count


class ParquetTable(Table):
    groups: Sequence[int] | None = None
    """The row groups that `chunks` reads, if not all."""

    def __init__(self, source: ByteSource) -> None:
        self.title, self.form = source.title, TableForm("parquet")
        self._source = source
        with self._opened() as file:
            stored, self._length = file.schema_arrow, int(file.metadata.num_rows)
            pandas = stored.pandas_metadata or {}
            index = [name for name in pandas.get("index_columns", ()) if name in stored.names]
            self.index_names = [name for name in index if not re.fullmatch(r"__index_level_\d+__", name)]
            # Unnamed levels of the index hold only the numbers that the rows once had. They come last in the file.
            self.schema = pa.schema(
                field for field in stored if field.name in self.index_names or field.name not in index
            )
            self.names = self.schema.names
            categorical = {
                c.get("field_name") for c in pandas.get("columns", ()) if c.get("pandas_type") == "categorical"
            }
            ordered = ordered_columns(self.schema)
            declaring = {
                position: field.name
                for position, field in enumerate(self.schema)
                if position in ordered or (field.name in categorical and pa.types.is_dictionary(field.type))
            }
            self.declared = _categories(file, declaring) if declaring else {}

    def chunks(self, positions: Sequence[int], size: int) -> Iterator[Chunk]:
        names = [self.names[position] for position in positions]
        by_name = len(set(self.names)) == len(self.names)
        start = 0
        with self._opened() as file:
            for batch in file.iter_batches(size, self.groups, names if by_name else None, thread_count() > 1):
                yield Chunk(start, start + len(batch), [batch.column(key) for key in (names if by_name else positions)])
                start += len(batch)

    def group_sizes(self) -> list[int]:
        with self._opened() as file:
            return [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with pa.OSFile(self._source.path()) as source:  # given a name, Arrow would take some for addresses
            try:
                yield pq.ParquetFile(source, pre_buffer=False, buffer_size=1 << 16)
            except (pa.ArrowException, OSError, UnicodeError, JSONDecodeError) as error:
                raise DataError(f"{self.title} is not a whole Parquet file: {error}") from None


def _categories(file: Any, columns: dict[int, str]) -> dict[int, list[Any]]:
    """The values in the dictionaries of these columns, in order. Each row group has dictionaries of its own."""
    found: dict[int, dict[Any, None]] = {position: {} for position in columns}
    for group in range(file.num_row_groups):
        if first := next(file.iter_batches(1, [group], list(columns.values()), False), None):
            for position, name in columns.items():
                found[position] |= dict.fromkeys(first.column(name).dictionary.to_pylist())
    return {position: list(values) for position, values in found.items() if values}
