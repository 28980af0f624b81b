"""What every source of rows offers, so that the code above need not know where the rows are."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, Self, TypeAlias, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sumout.arrays import Floats
from sumout.cluster.pieces import Pieces
from sumout.errors import TooLarge
from sumout.labels import Labels
from sumout.tables.form import TableForm
from sumout.tables.notation import Notation

Cells: TypeAlias = Any
"""Part of a column: an Arrow array, a `Distinct`, or a NumPy array of objects of several types."""

Frame: TypeAlias = Any
"""A pandas or Polars frame, or an Arrow table."""

DATE_ORDERS = ("dmy", "mdy", "ymd")
MOST_COLUMNS = 50_000
TEXT = pa.large_string()


class TableOptions(TypedDict, total=False):
    """The keywords that say how a table is written, for when that cannot be told from the file.

    `read_table` and every call that takes data accept them. Each may be None, which is the default.

    Attributes:
        separator: The character between cells; also "tab", "space", or "none" for a single column.
        decimal: The decimal mark, "." or ",", for a number such as 1,234.
        encoding: The encoding, such as "cp1250", where it is not told rightly from the file.
        header: Whether the first row holds names. If not, the columns are "column1", "column2" and so on.
        skip: The number of lines above the table.
        quotes: Whether quotes enclose cells, or are ordinary characters.
        keep_empty: Whether an empty row above the last is a case with every value missing.
        sheet: The sheet of a workbook, by name or by number from 1.
        missing: Further values that mean a missing value, in a frame too.
        text: The columns that stay as typed.
        dates: The order in a date such as 01/02/2024: "dmy", "mdy" or "ymd".
        rename: New names for some columns, each given by its name or by its number from 1. Other options use these.
        recode: For some columns, the value to read in place of each of some others. None is a missing value, and
            the key "" stands for every missing value.
        faulty_rows: With "skip", a row is left out if it has too few or too many cells, cannot be read, repeats the
            header, or is the last and is named like totals.
        formulas: With "missing", a sheet's formula that was never worked out is a missing value, and no error.
        scheduler: A Dask client or a scheduler's address, whose workers read the files.

    Example:
        >>> pd.DataFrame({"dose": [2, -99]}).to_csv("doses.csv", index=False)
        >>> options = sumout.TableOptions(missing="-99")
        >>> sumout.read_table("doses.csv", **options)["dose"].tolist()
        [2, <NA>]
    """

    separator: str | None
    decimal: str | None
    encoding: str | None
    header: bool | None
    skip: int | None
    quotes: bool | None
    keep_empty: bool | None
    sheet: str | int | None
    missing: str | Iterable[str] | None
    text: str | Iterable[str] | None
    dates: str | None
    rename: Mapping[Any, str] | None
    recode: Mapping[Any, Mapping[Any, Any]] | None
    faulty_rows: Literal["error", "skip"] | None
    formulas: Literal["error", "missing"] | None
    scheduler: Any


class Distinct(NamedTuple):
    """Cells as positions in a list of values, with -1 for a null. A value may go unused."""

    values: list[Any]
    indices: NDArray[np.signedinteger[Any]]


class Chunk(NamedTuple):
    """The rows from `start` up to `stop`."""

    start: int
    stop: int
    columns: list[Cells]


class Table(ABC):
    """Named columns that can be read any number of times, a chunk of rows at a time. `open_table` makes one.

    Every call that takes data takes a table. ``len(table)`` counts its rows.

    Attributes:
        names: The names of the columns, in order.
        form: The `TableForm` in which its file is written.

    Example:
        >>> table = sumout.open_table(pd.DataFrame({"Rain": ["yes", "no", "no"]}))
        >>> table.names, len(table)
        (['Rain'], 3)
    """

    names: Sequence[Hashable]
    form = TableForm("frame")
    title = "the table"
    paths: Sequence[str] = ()  # the files, folders and globs that it is read from, which must not be written
    notation: Notation | None = None  # how numbers are written, where every cell is text whatever it holds
    notations: Mapping[int, Notation] = MappingProxyType({})  # those of the columns that have their own, by position
    marks_vary = False  # whether columns may differ in notation, and the rows have yet to show how
    index_names: Sequence[Hashable] = ()
    declared: Mapping[int, Sequence[Any]] = MappingProxyType({})  # a column's states in order, by position
    textual: frozenset[int] = frozenset()  # the columns that stay text whatever they hold
    schema: Any = None  # the Arrow types of the columns, where a file gives them
    date_order: str | None = None
    stated: Mapping[str, Any] = MappingProxyType({})  # the `missing`, `text` and `dates` that were given
    header_known = False  # whether the names cannot be a row of data
    has_changed_cells = False  # whether options have made some differ from those of `as_written`
    partitioned = False  # whether the rows are on a cluster, where only `pieces` and `answer` reach them
    _length: int

    def __len__(self) -> int:
        return self._length

    def __getstate__(self) -> dict[str, Any]:
        """A read-only mapping cannot be pickled, so it travels as a dictionary."""
        return {key: dict(value) if isinstance(value, MappingProxyType) else value for key, value in vars(self).items()}

    @abstractmethod
    def chunks(self, positions: Sequence[int], size: int) -> Iterator[Chunk]:
        """The columns at these positions, at most `size` rows at a time.

        :meta private:
        """

    def pieces(self, positions: Sequence[int] = ()) -> Pieces["Table"]:
        """The table as pieces, each a table of which the columns at these positions can be read.

        :meta private:
        """
        return Pieces(self)

    def answer(self, work: Callable[["Table"], Frame]) -> Frame:
        """The frame that `work` makes of a table, with a row for each of its rows. On a cluster it is lazy.

        :meta private:
        """
        return work(self)

    def held(self) -> Frame | None:
        """The pandas frame that holds the rows, if there is one.

        :meta private:
        """
        return None

    def starts_file(self, row: int) -> bool:
        """Whether a chunk that begins at this row begins a file.

        :meta private:
        """
        return not row

    def expected_rows(self) -> int:
        """About how many rows there are, without reading them.

        :meta private:
        """
        return len(self)

    def notation_at(self, position: int) -> Notation | None:
        """How the numbers of a column are written, where every cell is text.

        :meta private:
        """
        return self.notation and self.notations.get(position, self.notation)

    def as_written(self) -> "Table":
        """The same rows with the names and cells of their source, before any option changed those.

        :meta private:
        """
        return self

    def typed(self) -> "Table":
        """The same rows with the values that `read_table` gives. Only a file of text has any to work out.

        :meta private:
        """
        return self

    def matching(self, states: Mapping[int, Labels]) -> "Table":
        """The table for a model with these states: where typing a cell hid the state it names, it is text again.

        :meta private:
        """
        return self

    def place(self, row: int, position: int) -> str:
        """Name a cell for the start of a message.

        :meta private:
        """
        return f"In {self.title}, {self.row_name(row)}, column {self.names[position]!r}"

    def row_name(self, row: int) -> str:
        """Name a row in a message.

        :meta private:
        """
        return f"row {row + 1:,}"

    def frame(self, names: Sequence[Hashable], values: Floats, nulls: bool) -> Frame:
        """A frame of the caller's kind over `values` (columns, rows). `nulls` says that it holds NaN, for null.

        :meta private:
        """
        import pandas as pd

        return pd.DataFrame(values.T, columns=pd.Index(list(names)), copy=False)

    def _describe_as(self, table: "Table") -> None:
        """Take all that another table says of its columns."""
        self.names, self.title, self.index_names = table.names, table.title, table.index_names
        self.notation, self.date_order, self.header_known = table.notation, table.date_order, table.header_known
        self.notations, self.marks_vary = dict(table.notations), table.marks_vary
        self.declared, self.textual, self.schema = table.declared, table.textual, table.schema
        self.has_changed_cells = table.has_changed_cells
        self.stated, self.paths, self.form = dict(table.stated), table.paths, table.form


class View(Table):
    """Another table with some cells changed."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self.partitioned = table.partitioned
        self._describe_as(table)

    def __len__(self) -> int:
        return len(self._table)

    def changed(self, position: int, start: int, cells: Cells) -> Cells:
        """What stands for these cells, which begin at the row `start`."""
        return cells

    def chunks(self, positions: Sequence[int], size: int) -> Iterator[Chunk]:
        for start, stop, columns in self._table.chunks(positions, size):
            yield Chunk(start, stop, [self.changed(at, start, c) for at, c in zip(positions, columns, strict=True)])

    def pieces(self, positions: Sequence[int] = ()) -> Pieces[Table]:
        return self._table.pieces(positions).map(self._over) if self.partitioned else Pieces(self)

    def answer(self, work: Callable[[Table], Frame]) -> Frame:
        return self._table.answer(lambda piece: work(self._over(piece))) if self.partitioned else work(self)

    def held(self) -> Frame | None:
        return self._table.held()

    def as_written(self) -> Table:
        return self._table.as_written()

    def expected_rows(self) -> int:
        return self._table.expected_rows()

    def matching(self, states: Mapping[int, Labels]) -> Table:
        return self._over(self._table.matching(states))

    def place(self, row: int, position: int) -> str:
        return self._table.place(row, position)

    def row_name(self, row: int) -> str:
        return self._table.row_name(row)

    def frame(self, names: Sequence[Hashable], values: Floats, nulls: bool) -> Frame:
        return self._table.frame(names, values, nulls)

    def _over(self, table: Table) -> Self:
        view = copy.copy(self)
        view._table, view.partitioned = table, table.partitioned
        return view


def value_type(kind: Any) -> Any:
    """The Arrow type of the values, whether or not they are in a dictionary."""
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def ordered_columns(schema: Any) -> list[int]:
    """The positions of the dictionaries that declare an order. That of any other follows the rows."""
    return [position for position, kind in enumerate(schema.types) if pa.types.is_dictionary(kind) and kind.ordered]


def in_microseconds(cells: Any) -> Any:
    """An Arrow array whose times of day are no finer than Python's."""
    return cells.cast(pa.time64("us"), safe=False) if value_type(cells.type) == pa.time64("ns") else cells


def column_names(cells: Sequence[str], title: str) -> list[str]:
    """The names in a header, with one made up for each empty cell."""
    if len(cells) > MOST_COLUMNS:
        raise TooLarge(f"{title} has {len(cells):,} columns, and the limit is {MOST_COLUMNS:,}")
    return [name or f"column{number}" for number, name in enumerate(cells, 1)]


def distinct(cells: Cells) -> Distinct:
    """The different values among the cells. 1, 1.0 and True stay apart."""
    if isinstance(cells, Distinct):
        return cells
    if isinstance(cells, np.ndarray) or pa.types.is_nested(cells.type):
        return _distinct_objects(cells.tolist())
    if pa.types.is_null(cells.type):
        return Distinct([], np.full(len(cells), -1))
    cells = in_microseconds(cells)
    if not pa.types.is_dictionary(cells.type):
        try:
            cells = cells.dictionary_encode()
        except pa.ArrowNotImplementedError:
            return _distinct_objects(cells.tolist())
    values, indices = cells.dictionary, cells.indices
    if not pa.types.is_signed_integer(indices.type):
        indices = indices.cast(pa.int64())
    if indices.null_count:
        indices = pc.coalesce(indices, pa.scalar(-1, indices.type))
    # As NumPy's scalars, narrow floats keep the digits that they were written with.
    listed = list(values.to_numpy(zero_copy_only=False)) if pa.types.is_floating(values.type) else values.to_pylist()
    return Distinct(listed, indices.to_numpy())


def as_arrow(cells: Cells) -> Any:
    """The cells as an Arrow array, which holds the text of objects and categories: its type is every chunk's."""
    # Few of Arrow's functions take views.
    if not isinstance(cells, Distinct | np.ndarray) and not pa.types.is_string_view(value_type(cells.type)):
        return cells
    values, indices = distinct(cells)
    array = pa.array([None if is_null(value) else str(value) for value in values], TEXT)
    return array.take(pa.array(indices, mask=indices < 0))


def texts_of(cells: Any) -> Any:
    """The text of each cell of an Arrow array, whatever its type."""
    try:
        return cells.cast(TEXT)
    except pa.ArrowException:
        return pa.array([None if cell is None else str(cell) for cell in cells.to_pylist()], TEXT)


def is_null(value: Any) -> bool:
    """Whether a value is None, NaN, or one of pandas' markers."""
    if value is None or isinstance(value, str | int):
        return value is None
    import pandas as pd

    return pd.isna(value) is True


def _distinct_objects(cells: list[Any]) -> Distinct:
    seen: dict[tuple[type, object], int] = {}
    keys = ((type(cell), cell if isinstance(cell, str | int) else repr(cell)) for cell in cells)
    indices = [seen.setdefault(key, len(seen)) for key in keys]
    examples = dict(zip(indices, cells, strict=True))
    return Distinct(list(examples.values()), np.array(indices, np.int64))
