"""A distribution given each row of a table: reading the rows, and answering them a chunk at a time."""

import copy
from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import IO, Any, Self, TypeVar, cast

import numpy as np
import pyarrow as pa

from sumout.arrays import Floats, frozen
from sumout.cluster.notices import counted_notice
from sumout.cluster.pieces import Watcher
from sumout.data.calendar import with_calendar
from sumout.data.encode import CodedChunk, Encoder, measurements
from sumout.data.imputed import filled_numbers, filled_states
from sumout.data.inputs import as_frame, open_data
from sumout.data.matching import match_columns
from sumout.data.schema import Column, Schema, Unknown
from sumout.distributions.categorical import Bins, Stretches
from sumout.distributions.predictions import Progress, Target, answer_names, write_columns, write_predictions
from sumout.errors import DataError, EvidenceError, Message, Remedy, Unreliable, listing, notice
from sumout.files import PathLike
from sumout.labels import Label, Labels
from sumout.memory import require
from sumout.tables.frames import own_copy, partition_of, with_columns
from sumout.tables.readers.read import whole_frame
from sumout.tables.table import TEXT, Cells, Frame, Table, TableOptions, as_arrow
from sumout.time_limit import Workload

_Answer = TypeVar("_Answer")


class BaseRows(ABC):
    """All that `Rows` and `GaussianRows` share. Each supplies `_answer` and `_complete` for a chunk of rows.

    Variables are known by their positions among `names`.
    """

    _progress = Watcher()
    _known_logs: Floats | None = None
    _told_skips = _told_failures = False  # each notice is given once, however often the rows are read

    def __init__(
        self,
        names: Labels,
        schema: Schema,
        table: object,
        ignore: Label | Iterable[Hashable] | None,
        unknown: Unknown,
        options: TableOptions,
    ) -> None:
        self._names, self._schema, self._unknown = names, schema, unknown
        self._source = own_copy(table := as_frame(table, schema))
        self._table = open_data(table if self._source is None else self._source, schema, **options)
        self._columns = match_columns(with_calendar(self._table, schema), names, ignore, schema.left_out, schema.titles)

    def __len__(self) -> int:
        return len(self._table)

    def __repr__(self) -> str:
        return f"<Rows of {self._table.title}: {len(self._columns):,} of {len(self._names):,} variables have a column>"

    def marginal(self, name: Label) -> Frame:
        """Find one variable's posterior in each row. Its own column is evidence too; `predict` withholds it.

        Args:
            name: The variable.

        Returns:
            A frame with a column for each state, or with the `mean` and `sd`, which is 0 where the value is observed.
            Sampling adds standard errors, in columns named like "yes_stderr" and "mean_stderr". An impossible row has
            missing values.

        Example:
            >>> rows = sumout.example("asia").given_rows(pd.DataFrame({"Smoker": ["yes", "no", None]}))
            >>> rows.marginal("Cancer")["yes"].round(3).tolist()
            [0.1, 0.01, 0.055]
        """
        variable = self._names.index(name)
        self._notice_if_given([variable])
        return self._frame(self._target(variable).fields, lambda rows: rows._marginals([variable]))

    def predict(self, name: Label) -> Frame:
        """Predict one variable in each row from the other columns. Its own column, if there is one, is withheld.

        Args:
            name: The variable.

        Returns:
            A frame like that of `marginal`.

        Example:
            >>> rows = sumout.example("asia").given_rows(pd.DataFrame({"Smoker": ["yes"], "Cancer": ["no"]}))
            >>> rows.predict("Cancer")["yes"].round(3).tolist()
            [0.1]
        """
        return (self.without(name) if self._names.index(name) in self._columns else self).marginal(name)

    def marginals(self, *names: Label) -> Frame:
        """Find the posteriors of several variables in each row.

        Args:
            *names: The variables. By default, all.

        Returns:
            The frames of `marginal` side by side, in columns named like "Flu=yes" or "Temp=sd".

        Example:
            >>> rows = sumout.example("asia").given_rows(pd.DataFrame({"Smoker": ["yes", "no"]}))
            >>> list(rows.marginals("Cancer", "Xray"))
            ['Cancer=no', 'Cancer=yes', 'Xray=no', 'Xray=yes']
        """
        variables = self._variables(names) if names else range(len(self._names))
        self._notice_if_given(variables if names else ())
        columns = answer_names(map(self._target, variables))
        return self._frame(columns, lambda rows: rows._marginals(variables))

    @property
    def log_evidence(self) -> Floats:
        """The natural logarithm of each row's probability or density, read-only. It is -inf for an impossible row."""
        if self._table.partitioned:
            return cast(Floats, self._frame(["log_evidence"], lambda rows: rows.log_evidence[None])["log_evidence"])
        if self._known_logs is None:
            self._marginals([])
        assert self._known_logs is not None
        for row in np.flatnonzero(np.isnan(self._known_logs))[:1].tolist():
            raise Unreliable(f"The samples cannot tell the probability of {self._table.row_name(row)}. Draw more")
        return self._known_logs

    def without(self, *names: Label) -> Self:
        """Withhold some columns from the evidence, so that their variables can be predicted.

        Args:
            *names: The variables.

        Returns:
            The same rows, in which they are unobserved.

        Example:
            >>> rows = sumout.example("asia").given_rows(pd.DataFrame({"Smoker": ["yes"], "Cancer": ["no"]}))
            >>> rows.without("Cancer").marginal("Cancer")["yes"].round(3).tolist()
            [0.1]
        """
        dropped, rows = self._variables(names), copy.copy(self)
        rows._columns = {variable: position for variable, position in self._columns.items() if variable not in dropped}
        if not rows._columns:
            raise DataError(f"No column of {self._table.title} matches a variable other than {listing(names)}")
        rows._known_logs, rows._told_skips, rows._told_failures = None, False, False
        return rows

    def impute(self) -> Frame:
        """Fill in the missing values of each row.

        Discrete ones get their most probable joint completion (marginal MAP), with the variables that have no column
        summed out. Continuous ones get their means given that, or on a log scale their medians. Among measurements
        that the model bins, a missing one gets its median given the row.

        Returns:
            A copy of the table. Other columns stay as they are, and so does an impossible row.

        Example:
            >>> cases = pd.DataFrame({"Smoker": ["yes", None], "Cancer": [None, "yes"]})
            >>> sumout.example("asia").given_rows(cases).impute().values.tolist()
            [['yes', 'no'], ['yes', 'yes']]
        """
        if self._table.partitioned:
            return self._table.answer(lambda piece: self._on(piece, partition_of(piece)).impute())
        rows, frame = self._read_whole() if self._source is None else (self, self._source)
        pieces, changed = defaultdict(list), set[int]()
        for _, columns, had_missing in rows._imputed(self._own_positions()):
            changed.update(had_missing)
            for position, column in columns.items():
                pieces[position].append(column)
        return with_columns(frame, {position: _joined(pieces[position]) for position in changed})

    def write_imputed(self, destination: PathLike | IO[bytes], progress: Progress | None = None) -> None:
        """Write the table that `impute` gives, a chunk at a time, so that it need not fit in memory.

        Args:
            destination: A CSV, Parquet or .xlsx path, or a binary stream for CSV. On a cluster it becomes a folder.
            progress: Is told the rows done and the rows expected; on a cluster, the partitions.

        Example:
            >>> cases = pd.DataFrame({"Smoker": ["yes", None], "Cancer": [None, "yes"]})
            >>> sumout.example("asia").given_rows(cases).write_imputed("whole.csv")
            >>> sumout.read_table("whole.csv")["Smoker"].tolist()
            ['yes', 'yes']
        """

        def columns(piece: Table) -> Iterator[list[Any]]:
            for carried, filled, _ in self._on(piece)._imputed(range(len(piece.names))):
                yield [filled[at] if at in filled else as_arrow(cells) for at, cells in enumerate(carried)]

        write_columns(self._table, [str(name) for name in self._table.names], columns, destination, progress)

    def write_predictions(
        self,
        destination: PathLike | IO[bytes],
        *names: Label,
        keep_form: bool = False,
        progress: Progress | None = None,
    ) -> None:
        """Write the table with some variables' most probable states and marginals added, a chunk at a time.

        Args:
            destination: A CSV, Parquet or .xlsx path, or a binary stream for CSV. On a cluster it becomes a folder.
            *names: The variables to predict. Their own columns are not used as evidence.
            keep_form: Write it as its own file is written: with the same separator, decimal mark, encoding and name
                of the sheet, and with its names and cells as they stand there, whatever they were read as.
            progress: Is told the rows done and the rows expected; on a cluster, the partitions.

        Example:
            >>> rows = sumout.example("asia").given_rows(pd.DataFrame({"Smoker": ["yes", "no"]}))
            >>> rows.write_predictions("answers.csv", "Cancer")
            >>> list(sumout.read_table("answers.csv"))
            ['Smoker', 'Cancer_predicted', 'Cancer=no', 'Cancer=yes']
        """
        if not names:
            raise EvidenceError("Name at least one variable to predict")
        rows, variables, watcher = self.without(*names), self._variables(names), Watcher(progress)
        targets = [self._target(variable) for variable in variables]
        width = sum(len(target.fields) for target in targets)

        def solve(chunk: CodedChunk) -> tuple[Floats, Floats]:
            out, logs = np.empty((width, chunk.codes.shape[1])), np.empty(chunk.codes.shape[1])
            rows._answer(chunk._replace(start=0), variables, out, logs)
            return out, logs

        def answer(piece: Table) -> Iterator[tuple[list[Cells], Floats]]:
            watcher(0, piece.expected_rows())
            for chunk, out in rows._on(piece)._solved(solve, range(len(piece.names)), width):
                yield chunk.carried, out

        write_predictions(self._table, targets, answer, destination, progress, keep_form)

    @abstractmethod
    def _target(self, variable: int) -> Target: ...

    @abstractmethod
    def _chunk_rows(self, written: int) -> int:
        """How many rows to take at a time, when so many columns are written for each."""

    @abstractmethod
    def _answer(self, chunk: CodedChunk, variables: Sequence[int], out: Floats, logs: Floats) -> None:
        """Fill the chunk's span of `out` (fields of the variables, rows), and of the log evidence.

        An impossible row has NaN and a log of -inf. One that sampling cannot answer has NaN in both.
        """

    @abstractmethod
    def _complete(self, chunk: CodedChunk) -> tuple[CodedChunk, Floats]:
        """The chunk with its missing values filled, except in impossible rows, and the log evidence."""

    @staticmethod
    def _impossible(count: int, names: list[str]) -> str:
        return _unanswered(count, names, "impossible under the model")

    def _marginals(self, variables: Sequence[int]) -> Floats:
        targets = [self._target(variable) for variable in variables]
        out, logs = self._allocate(sum(len(target.fields) for target in targets)), np.empty(len(self))

        def solve(chunk: CodedChunk) -> tuple[None, Floats]:
            self._answer(chunk, variables, out, logs)
            return None, logs[chunk_span(chunk)]

        deque(self._solved(solve), maxlen=0)
        if self._known_logs is None and not any(target.has_stderr for target in targets):
            self._known_logs = frozen(logs)
        return out

    def _notice_if_given(self, variables: Iterable[int]) -> None:
        """A value that is evidence comes back as certain, which would pass for a perfect prediction."""
        if given := [self._names.values[v] for v in variables if v in self._columns and self._has_values(v)]:
            notice(
                Message(
                    f"The table has values of {listing(given)}, which are evidence and so come back as certain",
                    Remedy("predict from the other columns", "predict", given[0], python=f"use predict({given[0]!r})"),
                )
            )

    def _has_values(self, variable: int) -> bool:
        if self._table.partitioned:  # nothing is read until the answer is computed
            return True
        chunks = Encoder(self._table, {self._columns[variable]: self._schema.columns[variable]}, "skip").chunks(1 << 12)
        return any((chunk.codes >= 0).any() or not np.isnan(chunk.numbers).all() for chunk in chunks)

    def _imputed(self, carry: Sequence[int]) -> Iterator[tuple[list[Cells], dict[int, Any], Iterable[int]]]:
        """Each chunk's carried columns, the variables' filled columns by position, and which had missing values."""
        by_kind = sorted(self._columns, key=lambda variable: not self._schema.columns[variable].states)
        for chunk, whole in self._solved(self._complete, carry):
            cells, columns, had_missing = dict(zip(carry, chunk.carried, strict=True)), {}, []
            lines = zip([*chunk.codes, *chunk.numbers], [*whole.codes, *whole.numbers], strict=True)
            for variable, (before, after) in zip(by_kind, lines, strict=True):
                if (at := self._columns[variable]) in cells:
                    columns[at] = self._imputed_column(variable, chunk, cells[at], before, after)
                    had_missing += [at] * bool((before < 0 if before.dtype.kind == "i" else np.isnan(before)).any())
            yield chunk.carried, columns, had_missing

    def _imputed_column(self, variable: int, chunk: CodedChunk, cells: Cells, before: Any, after: Any) -> Any:
        """A variable's cells as an Arrow array, from its codes or numbers before and after the chunk was completed."""
        column, at = self._schema.columns[variable], self._columns[variable]
        if column.scale:
            given = measurements(self._table, at, chunk.start, cells)
            after = np.where(np.isnan(before), column.scale.restore(after), given)
        if not column.states:
            return pa.array(after, from_pandas=True)
        if column.cuts is not None:
            medians, gaps = np.full(len(before), np.nan), np.flatnonzero(before < 0)
            if len(gaps):
                some = CodedChunk(0, chunk.codes.take(gaps, axis=1), [], chunk.numbers.take(gaps, axis=1))
                beliefs = np.empty((len(self._target(variable).fields), len(gaps)))
                self._answer(some, [variable], beliefs, np.empty(len(gaps)))
                medians[gaps] = _stretches(column).quantiles(beliefs[: len(column.states)], 0.5)
            if (numbers := filled_numbers(column, cells, before, medians, self._table.notation_at(at))) is not None:
                return numbers
        return filled_states(column, cells, before, after)

    def _own_positions(self) -> list[int]:
        """Of the variables' columns, without those that are made from dates."""
        return [position for position in self._columns.values() if position < len(self._table.names)]

    def _solved(
        self, solve: Callable[[CodedChunk], tuple[_Answer, Floats]], carry: Sequence[int] = (), added: int = 0
    ) -> Iterator[tuple[CodedChunk, _Answer]]:
        """Each chunk with its answer. The log evidence beside that tells which rows failed, for a notice at the end."""
        table, totals, firsts = self._table, [0, 0], (list[int](), list[int]())
        workload = Workload(table.expected_rows(), "rows")
        for chunk in self._chunks(self._chunk_rows(len(carry) + added), carry):
            with workload.part(chunk.codes.shape[1]):
                answer, logs = solve(chunk)
            for cause, rows in enumerate(map(np.flatnonzero, (logs == -np.inf, np.isnan(logs)))):
                totals[cause] += len(rows)
                firsts[cause].extend((chunk.start + rows[: 3 - len(firsts[cause])]).tolist())
            yield chunk, answer
            self._progress(chunk.start + len(logs), table.expected_rows())
        if not self._told_failures:
            for wording, total, first in zip((self._impossible, _unlikely), totals, firsts, strict=True):
                counted_notice(wording, total, map(table.row_name, first))
        self._told_failures = True

    def _chunks(self, size: int, carry: Sequence[int] = ()) -> Iterator[CodedChunk]:
        columns = {position: self._schema.columns[variable] for variable, position in self._columns.items()}
        encoder = Encoder(with_calendar(self._table, self._schema), columns, self._unknown)
        yield from encoder.chunks(size, carry)
        if not self._told_skips:
            encoder.report()
        self._told_skips = True

    def _read_whole(self) -> tuple[Self, Frame]:
        """A file as a frame, and the rows whose imputed columns go into it."""
        return self, whole_frame(self._table)

    def _on(self, piece: Table, source: Frame | None = None) -> Self:
        """The same question of one piece of the table."""
        if piece is self._table:
            return self
        rows = copy.copy(self)
        rows._table, rows._source = piece, source
        return rows

    def _variables(self, names: Iterable[Label]) -> list[int]:
        return list(dict.fromkeys(map(self._names.index, names)))

    def _frame(self, names: Sequence[Hashable], answer: Callable[[Self], Floats]) -> Frame:
        def of(piece: Table) -> Frame:
            out = answer(self._on(piece))
            return piece.frame(names, out, nulls=bool(np.isnan(out[0]).any()))

        return self._table.answer(of)

    def _allocate(self, width: int) -> Floats:
        streaming = Remedy("stream the answers to a file", "write_predictions", python="use write_predictions")
        n, advice = len(self), Message("Ask for fewer variables", streaming)
        require(8 * n * (width + 1), f"An answer of {n:,} rows and {width:,} columns", advice)
        return np.empty((width, n))


def _stretches(column: Column) -> Stretches:
    """Two open bins have no width to go by, and yet each needs a number that lies in it."""
    cuts = column.cuts or (0.0,)
    reach = max(2.0, abs(cuts[0]) / 5) if len(cuts) < 2 and not column.percentiles else np.inf
    low, high = column.bounds or (cuts[0] - reach, cuts[-1] + reach)
    return Bins(column.labels, [low, *(column.cuts or ()), high], column.percentiles or ()).pieces()


def chunk_span(chunk: CodedChunk) -> slice:
    return slice(chunk.start, chunk.start + chunk.codes.shape[1])


def _unanswered(count: int, names: list[str], cause: str) -> str:
    shown = ", ".join(names[:3]) + (", ..." if count > 3 else "")
    subject = "1 row is" if count == 1 else f"{count:,} rows are"
    return f"{subject} {cause} and left without an answer ({shown})"


def _unlikely(count: int, names: list[str]) -> str:
    return _unanswered(count, names, "too unlikely for this many samples")


def _joined(pieces: list[Any]) -> Any:
    """The types of a column's chunks can differ where it holds objects."""
    alike = len({piece.type for piece in pieces}) == 1
    return pa.chunked_array(pieces if alike else [piece.cast(TEXT) for piece in pieces])
