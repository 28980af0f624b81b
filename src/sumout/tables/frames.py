"""Tables that are in memory: pandas, Polars and Arrow, and copies of such frames with some columns replaced."""

import sys
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from sumout.arrays import Floats
from sumout.errors import DataError, Message, Remedy
from sumout.labels import Labels
from sumout.tables.notation import Notation
from sumout.tables.table import TEXT, Cells, Chunk, Distinct, Frame, Table, View, ordered_columns

_PROBE = 64


def is_frame_of(library: str, value: object) -> bool:
    """Whether a value is a library's `DataFrame`. One that the caller has not imported cannot have made it."""
    return isinstance(value, getattr(sys.modules.get(library), "DataFrame", ()))


def wrap(frame: Frame) -> Table:
    """The table in a frame."""
    if is_frame_of("pandas", frame):
        return PandasTable(frame)
    if is_frame_of("polars", frame):
        return PolarsTable(frame, frame.columns)
    if isinstance(frame, pa.Table | pa.RecordBatch):
        return ArrowTable(frame if isinstance(frame, pa.Table) else pa.Table.from_batches([frame]))
    advice = "call its collect()" if hasattr(frame, "collect") else "make one with pandas.DataFrame(...)"
    raise DataError(
        f"A table is a pandas, Polars, Arrow or Dask table or a path, not a {type(frame).__name__}; {advice}"
    )


class FrameTable(Table):
    """A table in memory, whose rows are named by their positions from 0, as its owner would index them."""

    def __init__(self, frame: Frame, names: Sequence[Hashable]) -> None:
        self._frame = frame
        self.names = names

    def __len__(self) -> int:
        return len(self._frame)

    def row_name(self, row: int) -> str:
        return f"row {row}"

    def _chunks(self, columns: list[Any], size: int, cells: Callable[[Any], Cells]) -> Iterator[Chunk]:
        for start in range(0, len(self), size):
            parts = columns if size >= len(self) else [column[start : start + size] for column in columns]
            yield Chunk(start, min(start + size, len(self)), list(map(cells, parts)))


class PandasTable(FrameTable):
    def __init__(self, frame: Frame) -> None:
        super().__init__(frame, frame.columns.tolist())
        self.index_names = [name for name in frame.index.names if name is not None]

    @cached_property
    def declared(self) -> Mapping[int, Sequence[Any]]:  # type: ignore[override]
        kinds = enumerate(self._frame.dtypes)
        return {position: kind.categories.tolist() for position, kind in kinds if hasattr(kind, "categories")}

    def matching(self, states: Mapping[int, Labels]) -> Table:
        return respelled(self, self._frame, states) if SPELLINGS in self._frame.attrs else self

    def held(self) -> Frame:
        return self._frame

    def row_name(self, row: int) -> str:
        return f"row {self._frame.index[row : row + 1].tolist()[0]!r}"

    def chunks(self, positions: Sequence[int], size: int) -> Iterator[Chunk]:
        # Making a Series of a column costs more than encoding it, so go round that where pandas allows.
        array_at = getattr(self._frame, "_get_column_array", None) or (lambda at: self._frame.iloc[:, at].array)
        return self._chunks(list(map(array_at, positions)), size, _pandas_cells)

    def frame(self, names: Sequence[Hashable], values: Floats, nulls: bool) -> Frame:
        import pandas as pd

        return pd.DataFrame(values.T, self._frame.index.view(), pd.Index(list(names)), copy=False)


class ArrowTable(FrameTable):
    def __init__(self, frame: Frame) -> None:
        super().__init__(frame, frame.schema.names)
        self.declared = {at: _whole(frame.column(at)).dictionary.to_pylist() for at in ordered_columns(frame.schema)}

    def chunks(self, positions: Sequence[int], size: int) -> Iterator[Chunk]:
        return self._chunks(list(map(self._frame.column, positions)), size, _whole)

    def frame(self, names: Sequence[Hashable], values: Floats, nulls: bool) -> Frame:
        return pa.Table.from_batches([_batch(names, values, nulls)])


class PolarsTable(FrameTable):
    @cached_property
    def declared(self) -> Mapping[int, Sequence[Any]]:  # type: ignore[override]
        import polars as pl

        kinds = enumerate(self._frame.dtypes)
        return {position: kind.categories.to_list() for position, kind in kinds if isinstance(kind, pl.Enum)}

    def chunks(self, positions: Sequence[int], size: int) -> Iterator[Chunk]:
        import polars as pl

        level = pl.CompatLevel.newest()  # shares the text, which the default would copy

        def cells(part: Any) -> Cells:
            return part.to_numpy() if isinstance(part.dtype, pl.Object) else part.to_arrow(compat_level=level)

        return self._chunks(list(map(self._frame.to_series, positions)), size, cells)

    def frame(self, names: Sequence[Hashable], values: Floats, nulls: bool) -> Frame:
        import polars as pl

        return pl.DataFrame(_batch(names, values, nulls))  # twice as fast as from NumPy, and no copy either


def _batch(names: Sequence[Hashable], values: Floats, nulls: bool) -> Any:
    flat, n = pa.array(values.reshape(-1), from_pandas=nulls), values.shape[1]
    return pa.RecordBatch.from_arrays([flat.slice(i * n, n) for i in range(len(names))], list(map(str, names)))


def _whole(array: Any) -> Any:
    if not isinstance(array, pa.ChunkedArray):
        return array
    return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()


def _pandas_cells(array: Any) -> Cells:
    if hasattr(array, "__arrow_array__"):
        return _whole(array.__arrow_array__())
    if hasattr(array, "categories"):
        return Distinct(list(array.categories.to_numpy()), array.codes)
    if array.dtype != object:
        try:
            return _whole(pa.array(array, from_pandas=True))
        except (pa.ArrowException, TypeError):
            return np.asarray(array, dtype=object)
    return _object_cells(np.asarray(array))


def _object_cells(array: Any) -> Cells:
    import pandas as pd

    # The bytes of an array of objects are their addresses. Where a few objects are repeated, as they are after
    # indexing or parsing, telling them apart by address spares reading each cell's text.
    addresses = np.frombuffer(array.tobytes(), np.int64 if array.itemsize == 8 else np.int32)
    if len(set(addresses[:_PROBE].tolist())) <= _PROBE // 4:
        indices, different = pd.factorize(addresses, size_hint=_PROBE)
        if len(different) <= _PROBE:
            examples = np.empty(len(different), np.intp)
            examples[indices] = np.arange(len(indices))
            return Distinct(array[examples].tolist(), indices)
    try:
        return _whole(pa.array(array, TEXT, from_pandas=True))
    except (pa.ArrowException, UnicodeError):
        return array


SPELLINGS = "read as missing"
"""The key of the `Spellings` in a pandas frame's `attrs`."""


class Spelling(NamedTuple):
    written: Distinct
    values: list[Any]
    """What `read_table` made of each text."""
    notation: Notation


class Spellings(dict[Hashable, list[str]]):
    """How a file spelt the cells that `read_table` typed.

    Only a model can say that `NA` is a state, or that `1.10` is not `1.1`. So that a frame answers as its file does, it
    carries the spellings of its few-valued columns, and they are used for as long as a column is unchanged. The items
    are the words that became missing values in each column, which is plain data, since pandas saves `attrs` as JSON.
    """

    def __init__(self) -> None:
        self.columns: dict[Hashable, Spelling] = {}

    def __deepcopy__(self, memo: object) -> Self:
        return self  # pandas copies `attrs` in every operation

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def _meaning(text: str, states: Labels, notation: Notation) -> object:
    """A cell of a text file as a frame must hold it to be read alike: a state's own text, or else a number."""
    number = None if states.fits(text) else notation.number(text)
    return text if number is None else number


def respelled(table: Table, frame: Frame, states: Mapping[int, Labels]) -> Table:
    """The table of a frame from `read_table`, with the file's cells in each column where they fit other states."""
    spellings, columns = frame.attrs[SPELLINGS], {}
    for position, labels in states.items():
        name = table.names[position]
        if isinstance(spellings, Spellings) and (spelling := spellings.columns.get(name)):
            meant = [_meaning(text, labels, spelling.notation) for text in spelling.written.values]
            if all(labels.fits(one) == labels.fits(other) for one, other in zip(meant, spelling.values, strict=True)):
                continue
            if (indices := _unchanged(frame.iloc[:, position], spelling)) is not None:
                columns[position] = Distinct(meant, indices)
                continue
        words = [word for word in spellings.get(name, ()) if labels.fits(word)]
        if words and frame.iloc[:, position].isna().any():
            raise DataError(
                Message(
                    f"{words[0]!r} in column {name!r} was read as missing, but it is a state of {labels.owner}, and "
                    "the column has changed since",
                    Remedy("keep it", "read_table", python=f"read the file with text=[{name!r}]"),
                )
            )
    return _Respelled(table, columns) if columns else table


def _unchanged(column: Any, spelling: Spelling) -> Any:
    """The index of each row's text, if the column holds what the file has in the rows that its index names."""
    rows, indices = column.index.to_numpy(), spelling.written.indices
    if rows.dtype.kind != "i" or not ((rows >= 0) & (rows < len(indices))).all():
        return None
    indices = indices[rows]
    expected = np.array([*spelling.values, None], object)[indices]
    return indices if (column.to_numpy(object, na_value=None) == expected).all() else None


class _Respelled(View):
    def __init__(self, table: Table, columns: Mapping[int, Distinct]) -> None:
        super().__init__(table)
        self._columns = columns

    def matching(self, states: Mapping[int, Labels]) -> Table:
        return self._table.matching(states)

    def changed(self, position: int, start: int, cells: Cells) -> Cells:
        if position not in self._columns:
            return cells
        values, indices = self._columns[position]
        return Distinct(values, indices[start : start + len(cells.indices if isinstance(cells, Distinct) else cells)])


def as_batch(frame: Frame) -> Any:
    """A frame as an Arrow record batch. An Arrow column has one type, so Python objects become text."""
    table = wrap(frame)
    if isinstance(table, PandasTable):
        columns = []
        for _, column in frame.items():
            kind = column.cat.categories.dtype if column.dtype == "category" else column.dtype
            columns.append(pa.array(column.map(str, na_action="ignore") if kind == "object" else column))
    else:
        columns = pa.table(frame.to_arrow() if isinstance(table, PolarsTable) else frame).columns
    return pa.record_batch(list(map(_whole, columns)), list(map(str, table.names)))


def own_copy(table: Any) -> Frame | None:
    """The frame as it is now, whatever its owner does to it later; None for a file."""
    if is_frame_of("pandas", table):
        return table.copy(deep=False)  # pandas copies on write
    if is_frame_of("polars", table):
        return table.clone()
    return pa.table(table) if isinstance(table, pa.Table | pa.RecordBatch) else None


def partition_of(piece: Table) -> Frame:
    """The frame that holds a piece of a table on a cluster."""
    if (frame := piece.held()) is None:
        raise DataError("On a cluster, impute() needs a Dask DataFrame; read the files with dask.dataframe first")
    return frame


def with_columns(frame: Frame, columns: Mapping[int, Any]) -> Frame:
    """A copy of a frame with chunked Arrow arrays in place of the columns at some positions."""
    frame = own_copy(frame)
    for position, column in columns.items():
        if isinstance(frame, pa.Table):
            categorical = pa.types.is_dictionary(frame.schema.types[position]) and not pa.types.is_floating(column.type)
            column = column.dictionary_encode() if categorical else column
            frame = frame.set_column(position, frame.schema.names[position], column)
        elif is_frame_of("pandas", frame):
            frame.isetitem(position, _for_pandas(column, frame.iloc[:, position].dtype))
        else:
            frame = frame.with_columns(_for_polars(column, frame.to_series(position)))
    return frame


def with_first_column(frame: Frame, name: str, column: Any) -> Frame:
    """A frame that we have made, with an Arrow array put before its columns."""
    if isinstance(frame, pa.Table):
        return frame.add_column(0, name, column)
    if is_frame_of("pandas", frame):
        frame.insert(0, name, column.to_pandas().array)
        return frame
    import polars as pl

    return frame.insert_column(0, pl.Series(name, column))


def _for_pandas(column: Any, dtype: Any) -> Any:
    import pandas as pd

    values = column.to_pandas()
    if isinstance(dtype, pd.CategoricalDtype):
        values = pd.Series(column.to_pylist(), dtype=object)
        known = list(dtype.categories.map(str) if column.type == TEXT else dtype.categories)
        return pd.Categorical(values, list(dict.fromkeys([*known, *values.dropna().unique()])), dtype.ordered)
    with suppress(TypeError, ValueError):
        if (typed := values.astype(dtype)).astype(values.dtype).equals(values) and (
            column.type != TEXT or not pd.api.types.is_numeric_dtype(dtype)
        ):
            return typed.array
    return values.array


def _for_polars(column: Any, old: Any) -> Any:
    import polars as pl

    new = pl.Series(old.name, column)
    with suppress(pl.exceptions.PolarsError):
        if isinstance(old.dtype, pl.Categorical | pl.Enum):
            return new.cast(old.dtype)
    return new
