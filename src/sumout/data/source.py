"""The road from a user's data to datasets, a chunk at a time or whole: summary, then schema, then encoder."""

import math
import operator
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias, Unpack

import numpy as np

from sumout.arguments import listed
from sumout.arrays import Floats
from sumout.cluster.pieces import Pieces, Watcher, added
from sumout.data.calendar import with_calendar
from sumout.data.dataset import Dataset, code_type, concatenated, hold, sample_of
from sumout.data.discretize import BINS, Histogram, histograms_of
from sumout.data.encode import CodedChunk, Encoder
from sumout.data.inputs import as_array, chunk_rows, is_array, open_data, reading_of
from sumout.data.matching import KINDS, NETWORK_KINDS, Roles
from sumout.data.numerals import as_numbers, numbers_in
from sumout.data.pooling import Pooling, pooled
from sumout.data.scales import LogScale
from sumout.data.schema import DATED, IGNORED, INDEX, WEIGHTS, Case, Column, Kind, Schema, Unknown
from sumout.data.summary import (
    FREE_TEXT,
    NUMBER,
    NUMERALS,
    ColumnSummary,
    grown_states,
    is_continuous,
    may_be_codes,
    reason_to_leave_out,
    states_of,
    summarise,
)
from sumout.errors import DataError, Message, Remedy, listing, notice
from sumout.labels import Label, Labels
from sumout.memory import require
from sumout.remedies import ON_CLUSTER, as_kind
from sumout.tables.dates import date_order
from sumout.tables.table import Table, TableOptions

Progress: TypeAlias = Callable[[str, int, int | None], None]
"""Called with the name of a stage, how much of it is done, and about how much there is if that is known."""
_Summaries: TypeAlias = dict[int, ColumnSummary]
_DESCRIBED_ROWS = 5_000
_WITH_STATES = ("discrete", "pooled")


class DataOptions(TableOptions, total=False):
    """How to read a table for learning. `fit` describes each."""

    kinds: Mapping[Any, Kind] | None
    case: Case | None
    weights: Any
    unknown: Unknown
    ignore: Label | Iterable[Label] | None
    names: Iterable[Label] | None


class DataSource:
    """A table whose columns have been settled, and which can be read any number of times in bounded memory.

    With `variables`, just those columns are read, in that order and under those names; an `optional` one may be
    absent. Otherwise every column is, except the ids, free text, dates and constants that `keep` does not name.

    With a model's `schema` the table is read as the model's own was, and its columns keep their states and cuts. With
    `grow`, those whose states were inferred gain the ones that are new here. With `codes`, text that has too many
    values to be states is read all the same if they repeat, for the caller to pool or to leave out, and the kinds
    that only a network has are taken.
    """

    _needs_columns = True

    def __init__(
        self,
        data: object,
        variables: Iterable[Label] | None = None,
        *,
        schema: Schema | None = None,
        grow: bool = False,
        codes: bool = False,
        optional: Collection[Label] = (),
        keep: Collection[Label] = (),
        progress: Progress | None = None,
        **options: Unpack[DataOptions],
    ) -> None:
        schema = schema or Schema()
        self.progress, self._told = Watcher(progress), reading_of(data, schema, options)
        options.pop("case", None)
        self._unknown, names = options.pop("unknown", "error"), options.pop("names", None)
        said = (
            options.pop("kinds", None),
            options.pop("ignore", None),
            options.pop("weights", None),
            NETWORK_KINDS if codes or schema.columns else KINDS,
        )
        self.table = open_data(data, schema, names, **options)  # type: ignore[misc]
        self.roles = Roles(self.table, *said)
        self._add_calendar(said)
        variables = None if variables is None else list(variables)
        self.roles.follow(schema, [*(variables or ()), *keep])
        self._positions = self._chosen(variables, optional)
        self.inferred: set[Label] = set(schema.inferred if grow else ())
        """The discrete columns whose states are just those that the rows showed."""
        self.signed: set[Label] = set()
        """Some of the continuous columns that hold a negative number."""
        self.coded: set[Label] = set()
        """The columns whose many values repeat, and so may be codes."""
        self.uncounted: dict[Label, str] = {}
        """Those of them that are text, and are read only on account of `codes`, with why they would be left out."""
        self._reads_codes, self._poolings = codes, list[Pooling]()
        self._unpooled: dict[Label, Column] = {}
        if schema.columns:
            self.columns = self._known_columns()
        else:
            kept = {self.roles.position(name, "the columns to keep") for name in keep} | set(self.roles.kinds)
            every = variables is not None or is_array(data)  # an array's columns are known only by their places
            self.columns = self._inferred_columns(set(self._positions.values()) if every else kept)
        if not (schema.columns or self.columns) and self._needs_columns:
            raise self.nothing_left({})

    @property
    def schema(self) -> Schema:
        """How this table is read, for the model to keep."""
        weights = self._told.weights if self.roles.weights_name is None else self.roles.weights_name
        inferred = tuple(column.name for column in self.columns if column.name in self.inferred)
        absent = tuple(name for name in self._told.inferred if name in self.inferred and name not in self._positions)
        earlier = {name: why for name, why in self._told.left_out.items() if name not in self._positions}
        left_out = self.roles.left_out | earlier | dict.fromkeys(listed(self.roles.weights_name), WEIGHTS)
        return replace(self._told, columns=self.columns, left_out=left_out, weights=weights, inferred=inferred + absent)

    def __iter__(self) -> Iterator[Dataset]:
        return self._datasets("Reading", self.table)

    def pieces(self, stage: str = "Reading") -> Pieces[Iterator[Dataset]]:
        """The rows of each piece of the table, a few million cells at a time."""
        return self.table.pieces(self._needed()).map(partial(self._datasets, stage))

    def read(self) -> Dataset:
        """Every row at once."""
        if not self.table.partitioned:
            row_bytes = sum(np.dtype(code_type(c)).itemsize for c in self.columns) + 8 * self.roles.is_weighted
            advice = Message("Use fewer rows or columns", ON_CLUSTER)
            require(2 * row_bytes * self.table.expected_rows(), f"Holding {self.table.title}", advice)
        return concatenated(list(self))

    def gathered(self) -> Dataset:
        """Every row at once in this process, even from a cluster."""
        if not self.table.partitioned:
            return self.read()
        rows = self.held()
        require(16 * (len(self.columns) + 1) * len(rows), f"Holding {self.table.title}", "Use fewer rows or columns.")
        return concatenated(rows.pieces().merged(lambda piece: [piece], operator.add))

    def held(self) -> Dataset:
        """Every row at once, in this process or on the workers of the table's cluster."""
        if not self.table.partitioned:
            return self.read()
        return hold(self.pieces(), partial(self.progress, "Reading"), self.roles.check_length)

    def said(self, kind: str) -> frozenset[Label]:
        """The columns to which the user gave this kind. Only those of pooled codes can have states already."""
        numbers = (column.name for column in self.columns if column.states is None or kind == "pooled")
        return frozenset(name for name in numbers if self.roles.kinds.get(self._positions[name]) == kind)

    def sample(self, most: int) -> tuple[Dataset, frozenset[Label]]:
        """At most so many rows, and the columns that hold a negative number in any row. This takes a pass."""
        return sample_of(self.pieces(stage := "Choosing scales"), most, partial(self.progress, stage))

    def bin_evenly(self, names: Collection[Label]) -> None:
        """From now on, read these continuous columns as bins of about equal count. Finding the cuts takes a pass.

        A mapping says how many bins each gets.
        """
        stage, wanted = "Choosing bins", [column.name for column in self.columns if column.name in names]
        found = histograms_of(self.pieces(stage), wanted, partial(self.progress, stage)) if wanted else {}
        bins = names if isinstance(names, Mapping) else dict.fromkeys(names, BINS)
        self._change(Column.binned(name, each.cuts(bins[name]), each.percentiles()) for name, each in found.items())

    def describe_bins(self) -> None:
        """Give the columns whose cuts the user chose the percentiles of a sample, unless their cells name the bins."""
        whole = self.columns
        if given := [column for column in whole if column.cuts is not None and not column.percentiles]:
            self.columns = tuple(Column(column.name) for column in given)
            try:
                rows = self.sample(_DESCRIBED_ROWS)[0]
            except DataError:
                return
            finally:
                self.columns = whole
            shown = (Histogram.of(values, rows.weights).percentiles() for values in rows.arrays)
            self._change(replace(column, percentiles=each) for column, each in zip(given, shown, strict=True))

    def rescale(self, scales: Mapping[Label, LogScale]) -> None:
        """From now on, read these continuous columns on a log scale."""
        self._change(Column(name, scale=scale) for name, scale in scales.items())

    def pool(self, outcomes: Mapping[Label, Label]) -> None:
        """From now on, read these columns as groups of codes that say the same of their outcomes. This takes a pass."""
        stage = "Pooling codes"
        self._poolings = Pooling.learn(self.pieces(stage), outcomes, partial(self.progress, stage)) if outcomes else []
        self._unpooled = {column.name: column for column in self.columns if column.name in outcomes}
        self._change(each.column for each in self._poolings)
        self.inferred -= set(outcomes)

    def nothing_left(self, more: Mapping[Label, str]) -> DataError:
        """The error for a table all of whose columns are left out, some `more` of them by the caller."""
        reasons = "; ".join(f"{name!r}: {why}" for name, why in [*self.roles.left_out.items(), *more.items()][:8])
        return DataError(f"No column of {self.table.title} is left to learn from ({reasons})")

    def _change(self, columns: Iterable[Column]) -> None:
        changed = {column.name: column for column in columns}
        self.columns = tuple(changed.get(column.name, column) for column in self.columns)

    def _add_calendar(self, said: Sequence[Any]) -> None:
        """Put the month and weekday in place of each column of dates that the user or the schema names."""
        dated = [at for at, kind in self.roles.kinds.items() if kind == "date"]
        if dated and not self._told.dates and not self.table.partitioned:
            orders = {date_order(self.table, at) for at in dated} - {None}
            self._told = replace(self._told, dates=orders.pop() if len(orders) == 1 else None)
        names = (*self._told.calendar, *(self.roles.headers.values[at] for at in dated))
        self._told = replace(self._told, calendar=tuple(dict.fromkeys(names)))
        if names:
            self.table = with_calendar(self.table, self._told)
            self.roles = Roles(self.table, *said)
            self.roles.left_out |= {self.roles.headers.match(n): DATED for n in names if n in self.roles.headers}

    @property
    def _unchanged(self) -> tuple[Column, ...]:
        """The columns as they are encoded, before any is pooled."""
        return tuple(self._unpooled.get(column.name, column) for column in self.columns)

    def _chosen(self, variables: Iterable[Label] | None, optional: Collection[Label]) -> dict[Label, int]:
        return self.roles.match(variables, optional, self._told.titles)

    def _needed(self) -> list[int]:
        return [*self._positions.values(), *self.roles.weights_at]

    def _encoded(self, stage: str, table: Table, size: int) -> Iterator[tuple[CodedChunk, Floats | None]]:
        stop, encoder = 0, Encoder(table, {self._positions[c.name]: c for c in self._unchanged}, self._unknown)
        for chunk in encoder.chunks(size, self.roles.weights_at):
            stop = chunk.start + chunk.codes.shape[1]
            yield chunk, self.roles.weights(table, chunk.start, stop, chunk.carried)
            self.progress(stage, stop, table.expected_rows())
        if not self.table.partitioned:
            self.roles.check_length(stop)
        encoder.report()

    def _datasets(self, stage: str, table: Table) -> Iterator[Dataset]:
        schema, to_bin, columns = self.schema, self.said("binned"), self._unchanged
        for chunk, weights in self._encoded(stage, table, chunk_rows(len(self.columns))):
            codes, numbers = iter(chunk.codes), iter(chunk.numbers)
            arrays = tuple(next(codes).astype(code_type(c)) if c.states else next(numbers) for c in columns)
            yield pooled(Dataset(columns, arrays, weights, schema, to_bin), self._poolings)

    def _summarised(self, empty: _Summaries, positions: Sequence[int]) -> tuple[_Summaries, int, Table]:
        """The summaries filled in, the number of rows read, and the table from which to read next."""
        if not empty:
            return {}, 0, self.table.typed()
        summary, table = summarise(self.table.typed(), empty, positions, partial(self.progress, "Finding the states"))
        if not summary.rows:
            self.roles.check_length(0)
        return summary.columns, summary.rows, table

    def _known_columns(self) -> tuple[Column, ...]:
        """The table stays as it was typed, where 1.1 and 1.10 can be different states."""
        growing = {at: ColumnSummary(requested=True) for name, at in self._positions.items() if name in self.inferred}
        summaries = self._summarised(growing, list(growing))[0] if growing else {}
        given = {column.name: column for column in self._told.columns}
        return tuple(
            self._grown(given[name], summaries[at]) if at in growing else given[name]
            for name, at in self._positions.items()
        )

    def _grown(self, column: Column, summary: ColumnSummary) -> Column:
        numeric = all(type(state) is int for state in column.labels.values)
        return Column(column.name, grown_states(column, as_numbers(summary) if numeric else summary, self._told))

    def _inferred_columns(self, kept: Collection[int]) -> tuple[Column, ...]:
        empty = {at: summary for at in self._positions.values() if (summary := self._to_summarise(at, at in kept))}
        summaries, rows, self.table = self._summarised(empty, self._needed())
        if len(kept) < len(empty) and rows == 1:
            raise DataError(f"There is only one row in {self.table.title}, and nothing can be learned from that")
        columns, index = [], dict.fromkeys(self.roles.index, INDEX)
        for name, at in list(self._positions.items()):
            if at in summaries:
                summaries[at] = self._typed(name, summaries[at])
            if at in summaries and name not in index and (column := self._codes(name, summaries[at], at in kept, rows)):
                columns.append(column)
            elif at not in kept and (
                why := index.get(name) or reason_to_leave_out(name, summaries[at], self._told.case, rows)
            ):
                self.roles.left_out[name] = why
                del self._positions[name]
            else:
                columns.append(self._column(name, summaries.get(at, ColumnSummary())))
        return tuple(columns)

    def _codes(self, name: Label, summary: ColumnSummary, kept: bool, rows: int) -> Column | None:
        """Note whether a column may hold codes. If that is the only ground for reading it, give it with all of them."""
        if not self._reads_codes or summary.requested or not may_be_codes(name, summary):
            return None
        self.coded.add(name)
        why = reason_to_leave_out(name, summary, self._told.case, rows)
        if why not in (FREE_TEXT, NUMERALS) or (kept and not summary.many_texts):
            return None
        if summary.many_texts:
            at = self._positions[name]
            summary = self._summarised({at: ColumnSummary(requested=True)}, [at])[0][at]
        if summary.many_texts or not may_be_codes(name, summary):
            return None
        self.uncounted[name] = why
        self.inferred.add(name)
        lenient = replace(self._told, case=self._told.case or "merge")
        return Column(name, states_of(name, summary, lenient, [value for _, value in sorted(summary.counts)]))

    def _to_summarise(self, position: int, kept: bool) -> ColumnSummary | None:
        """An empty summary, if the column's type depends on its values."""
        declared = position in self.table.declared and kept and self._told.case != "merge"
        if declared or self.roles.kinds.get(position, "discrete") not in _WITH_STATES:
            return None
        return ColumnSummary(requested=position in self.roles.kinds)

    def _typed(self, name: Label, summary: ColumnSummary) -> ColumnSummary:
        """The summary with its numerals as numbers, unless the column is known to hold labels."""
        labelled = (at := self._positions[name]) in self.table.declared or at in self.table.textual
        return summary if labelled or summary.numbers_only else numbers_in(name, summary, bool(self._told.missing))

    def _column(self, name: Label, summary: ColumnSummary) -> Column:
        position = self._positions[name]
        if (kind := self.roles.kinds.get(position, "discrete")) not in _WITH_STATES:
            return Column(name) if isinstance(kind, str) else Column.binned(name, kind)
        declared = self.table.declared.get(position)
        if not summary.counts and not declared:
            raise DataError(f"Column {name!r} of {self.table.title} is empty, so its states are not known")
        if declared is None:
            if not summary.requested and is_continuous(summary):
                self.signed |= {name} if min(summary.of_type(NUMBER)) < 0 else set()
                return Column(name)
            self.inferred.add(name)
        return Column(name, states_of(name, summary, self._told, declared))


class NumberSource(DataSource):
    """The columns of measurements, for a model that takes no others: those named in `columns`, or else every one."""

    def __init__(
        self, data: object, columns: Any = None, *, progress: Progress | None = None, **options: Unpack[DataOptions]
    ) -> None:
        if is_array(data):
            data = array.astype(np.float64) if (array := as_array(data)).dtype.kind in "biu" else array
        self._wanted = None if columns is None else listed(columns)
        super().__init__(data, keep=self._wanted or (), progress=progress, **options)
        if reasons := left_out_text(self.roles.left_out):
            notice(Message(f"Left out {reasons}", Remedy("choose the columns yourself", "columns")))

    def numbers(self, size: int) -> Pieces[Iterator[tuple[Floats, Floats | None]]]:
        """For each piece of the table, the values (rows, variables) and weights of at most `size` rows at a time."""

        def chunks(table: Table) -> Iterator[tuple[Floats, Floats | None]]:
            return ((chunk.numbers.T, weights) for chunk, weights in self._encoded("Reading", table, size))

        return self.table.pieces(self._needed()).map(chunks)

    def _chosen(self, variables: Iterable[Label] | None, optional: Collection[Label]) -> dict[Label, int]:
        roles, free = self.roles, self.roles.match()
        if self._wanted is None:
            labelled = {*self.table.declared, *self.table.textual}
            roles.left_out |= {name: "it holds text" for name, at in free.items() if at in labelled}
            return roles.match()
        wanted = [roles.headers.values[roles.position(name, "columns")] for name in self._wanted]
        roles.left_out |= {name: IGNORED for name in free if name not in wanted}
        return {name: free[name] for name in wanted if name in free}

    def _to_summarise(self, position: int, kept: bool) -> ColumnSummary | None:
        return None if kept else ColumnSummary(numbers_only=True)

    def _column(self, name: Label, summary: ColumnSummary) -> Column:
        return Column(name)


def left_out_text(left_out: Mapping[Label, str]) -> str:
    """The columns that were left out unasked, with each reason, for a notice. It is empty if there are none."""
    reasons = [why for why in dict.fromkeys(left_out.values()) if why not in (IGNORED, WEIGHTS, DATED)]
    return "; ".join(f"{listing(name for name, own in left_out.items() if own == why)}: {why}" for why in reasons)


def report_left_out(left_out: Mapping[Label, str]) -> None:
    numerals = [name for name, why in left_out.items() if why == NUMERALS]
    if reasons := left_out_text(left_out):
        notice(Message(f"Left out {reasons}", *([as_kind("continuous", *numerals)] if numerals else [])))


def read_variables(
    data: object,
    variables: Sequence[Label] | None,
    schema: Schema | None = None,
    numeric: bool = False,
    **options: Unpack[DataOptions],
) -> Dataset:
    """These columns in this order, with even bins where bins are asked for. `numeric` makes continuous the default."""
    kinds = options.get("kinds") or {}
    if numeric and variables and isinstance(kinds, Mapping):
        said = Labels(kinds, "column", "kinds")
        options["kinds"] = {**{name: "continuous" for name in variables if not said.fits(name)}, **kinds}
    source = DataSource(data, variables, schema=schema, **options)
    source.bin_evenly(source.said("binned"))
    return source.read()


def frequencies(
    data: object, variables: Label | Iterable[Label] | None, most: int, **options: Unpack[DataOptions]
) -> tuple[dict[Label, tuple[Label, ...]], Floats]:
    """Each column's states, and the shares of the rows without missing values. `most` limits the columns."""
    source = DataSource(data, None if variables is None else listed(variables), **options)
    source.bin_evenly(source.said("binned"))
    if variables is None:
        report_left_out(source.roles.left_out)
    if odd := [column.name for column in source.columns if column.states is None]:
        raise DataError(
            Message(
                f"A Joint is of discrete columns, and {listing(odd)} is continuous",
                Remedy(f"take {odd[0]!r} as counts", "weights", odd[0]),
                as_kind("discrete", *odd),
                as_kind("binned", *odd),
            )
        )
    states = {column.name: column.labels.values for column in source.columns}
    if len(states) > most:
        raise DataError(f"A Joint may have at most {most} variables; name those that you want")
    shape = [*map(len, states.values())]
    require(24 * math.prod(shape), "This joint table", "Name fewer columns, or learn a network.")
    counts, rows, incomplete = source.pieces().merged(partial(_counted, shape), added)
    if not counts.any():
        raise DataError(f"No row that counts has values for all of {listing(states)}")
    if incomplete:
        notice(f"{incomplete:,} of {rows:,} rows lack a value, and are left out; fit uses such rows")
    return states, counts.reshape(shape) / counts.sum()


def _counted(shape: Sequence[int], chunks: Iterable[Dataset]) -> tuple[Floats, int, int]:
    """The flat counts, the number of rows, and the number of those with a missing value."""
    counts, rows, incomplete = np.zeros(math.prod(shape)), 0, 0
    for chunk in chunks:
        whole = chunk.take(np.asarray((chunk.codes() >= 0).all(axis=0)))
        np.add.at(counts, np.ravel_multi_index(whole.arrays, shape), 1.0 if whole.weights is None else whole.weights)
        rows, incomplete = rows + len(chunk), incomplete + len(chunk) - len(whole)
    return counts, rows, incomplete
