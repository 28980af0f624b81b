"""Tables whose rows stay on the workers of a cluster: a Dask frame, or files that the workers read."""

import copy
import operator
import os
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

from sumout.cluster.workers import Cluster, Partitions, empty_frame, lazy_answers, lazy_frame
from sumout.errors import DataError, Message, Remedy
from sumout.tables.frames import PandasTable
from sumout.tables.readers.folder import JoinedTable
from sumout.tables.readers.parquet import ParquetTable
from sumout.tables.readers.source import check_unchanged, version_of
from sumout.tables.table import Chunk, Frame, Table

_PARTITION_CELLS = 1 << 24
"""A Parquet file is divided between its row groups, into partitions of about this size."""


class PartitionedTable(Table):
    """Here it has names and types, but no rows. What says where those are is never sent to a worker."""

    partitioned = True
    _cluster: Cluster

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def chunks(self, positions: Sequence[int], size: int) -> Iterator[Chunk]:
        raise DataError(
            Message(
                "This needs all the rows in one place, and they are on a cluster",
                Remedy("read a file here", "scheduler", unset=True),
                Remedy("gather a Dask frame", "compute", python="call its compute()"),
            )
        )

    @cached_property
    def _length(self) -> int:  # type: ignore[override]
        return self.pieces().merged(len, operator.add)


class DaskTable(PartitionedTable):
    def __init__(self, frame: Frame, scheduler: Any) -> None:
        self._frame, self._cluster = frame.copy(), Cluster(scheduler)
        self._empty = empty_frame(frame)
        empty = PandasTable(self._empty)
        self.names, self.index_names = empty.names, empty.index_names
        self.declared = {at: states for at, states in empty.declared.items() if states}

    def pieces(self, positions: Sequence[int] = ()) -> Partitions[Table]:
        return Partitions(self._cluster, self._tasks).map_with(_Partition, range(len(self._tasks)))

    def answer(self, work: Callable[[Table], Frame]) -> Frame:
        meta = work(_Partition(self._empty, 0))
        return lazy_frame(self._frame, lambda frame, number: work(_Partition(frame, number)), meta)

    @cached_property
    def _tasks(self) -> list[Any]:
        return [(task,) for task in self._frame.to_delayed()]


class _Partition(PandasTable):
    """An index often starts again in each partition, so a row's name has both."""

    def __init__(self, frame: Frame, number: int) -> None:
        super().__init__(frame)
        self._number = number

    def row_name(self, row: int) -> str:
        return f"{super().row_name(row)} of partition {self._number}"


class ClusterFiles(PartitionedTable):
    """Each file is opened as it would be here, and they are joined by the same rules."""

    def __init__(self, paths: list[str], files: list[str], open_file: Callable[[str], Table], scheduler: Any) -> None:
        if any(file == "-" or (os.path.exists(file) and not os.path.isfile(file)) for file in files):
            raise DataError("The workers of a cluster cannot read a pipe; save the table where they can see it")
        self._cluster = Cluster(scheduler)
        places = self._cluster.pieces(map(os.path.abspath, files))
        opened = places.merged(lambda place: [_File(place, open_file)], operator.add)
        whole = opened[0] if files == paths[:1] else JoinedTable(list(map(os.path.abspath, paths)), opened)
        self._describe_as(whole)
        self._rows = whole.expected_rows()

        def within(number: int, part: Table) -> Table:
            return whole.only(number, part) if isinstance(whole, JoinedTable) else part

        self._parts = [within(number, part) for number, file in enumerate(opened) for part in file.divided()]
        self._empty = within(0, opened[0].spanning(0, range(0), 0))

    def expected_rows(self) -> int:
        return self._rows

    def pieces(self, positions: Sequence[int] = ()) -> Partitions[Table]:
        return self._cluster.pieces(self._parts)

    def answer(self, work: Callable[[Table], Frame]) -> Frame:
        return lazy_answers(self._parts, lambda part, _: work(part), work(self._empty))


class _File(Table):
    """What a file, or some of its row groups, was found to hold. Whichever worker reads it opens it again."""

    def __init__(self, path: str, open_file: Callable[[str], Table]) -> None:
        self._open_file = open_file
        self._describe_as(table := open_file(path))
        self.schema = self.schema and self.schema.remove_metadata()  # which would be most of what is sent
        self._version, self._rows = version_of(path), table.expected_rows()
        self._sizes = table.group_sizes() if isinstance(table, ParquetTable) else []
        self._first, self._groups = 0, range(len(self._sizes))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_opened"}

    def __len__(self) -> int:
        return len(self._opened) if self.notation and self._rows else self._rows

    def expected_rows(self) -> int:
        return self._rows

    def chunks(self, positions: Sequence[int], size: int) -> Iterator[Chunk]:
        return self._opened.chunks(positions, size) if self._rows else iter(())

    def row_name(self, row: int) -> str:
        return self._opened.row_name(row) if self.notation else super().row_name(self._first + row)

    def divided(self) -> list["_File"]:
        parts, first, group, rows = [], 0, 0, 0
        for stop, size in enumerate(self._sizes, 1):
            rows += size
            if rows * len(self.names) >= _PARTITION_CELLS or stop == len(self._sizes):
                parts.append(self.spanning(first, range(group, stop), rows))
                first, group, rows = first + rows, stop, 0
        return parts or [self]

    def spanning(self, first: int, groups: range, rows: int) -> "_File":
        part = copy.copy(self)
        part._first, part._groups, part._rows, part._sizes = first, groups, rows, []
        return part

    @cached_property
    def _opened(self) -> Table:
        table = self._open_file(self.title)
        check_unchanged(self.title, self._version, self.title)
        if isinstance(table, ParquetTable):
            table.groups = self._groups
        return table
