"""What `learn`, or a model, makes of each column of some rows. One column's fault hides nothing of the others."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from sumout.arguments import listed
from sumout.arrays import Bools
from sumout.data.calendar import with_calendar
from sumout.data.encode import Encoder
from sumout.data.inputs import chunk_rows
from sumout.data.matching import match_columns, variables_meant
from sumout.data.schema import DATED, IGNORED, WEIGHTS, Column, Schema, Unknown
from sumout.data.source import DataSource
from sumout.errors import DataError, Message, SumoutError, listing
from sumout.labels import Label
from sumout.learning.parameters.fit import fitting_source, fixed_nodes, hidden_columns
from sumout.remedies import AS_HEADER, NO_HEADER
from sumout.tables.readers.margins import is_number
from sumout.tables.table import Table

EXAMINED_COLUMNS = 200

_UNCOUNTED = "it has too many different values, unless they are codes that predict another column"


class ColumnReading(NamedTuple):
    """As in `ColumnPreview`. `is_missing` has an entry for each row, if the column could be encoded."""

    kind: str | None = None
    states: tuple[Label, ...] = ()
    span: tuple[float, float] | None = None
    variable: Label | None = None
    left_out: str | None = None
    is_missing: Bools | None = None


class OpenQuestions(dict[str, Message]):
    """Errors by their problems, so that each is asked once."""

    @contextmanager
    def asking(self) -> Iterator[None]:
        """An error ends the block, and is kept."""
        try:
            yield
        except SumoutError as error:
            self.setdefault(error.problem, Message(error))


class _ColumnByColumn(DataSource):
    _needs_columns = False

    def __init__(self, table: Table, questions: OpenQuestions, **options: Any) -> None:
        self._questions = questions
        super().__init__(table, codes=True, **options)

    def _inferred_columns(self, kept: Collection[int]) -> tuple[Column, ...]:
        positions, table, columns = self._positions, self.table.typed(), list[Column]()
        examined = dict(list(positions.items())[:EXAMINED_COLUMNS])
        with self._questions.asking():  # only all the columns together show that a first row is no header
            next(table.chunks(list(examined.values()), 1), None)
        for name, at in examined.items():
            self.table, self._positions = table, {name: at}
            with self._questions.asking():
                columns += super()._inferred_columns({at} & {*kept})
        self.table, self._positions = table, positions
        return tuple(columns)


def as_learned(
    table: Table, targets: Sequence[Label], options: dict[str, Any], questions: OpenQuestions
) -> dict[int, ColumnReading]:
    """By position, as `learn` would read the columns."""
    source = _ColumnByColumn(table, questions, keep=targets, **options)
    roles, found = source.roles, {}
    for column in source.columns:
        at = roles.headers.index(column.name)
        said = roles.kinds.get(at)
        if column.name in source.uncounted and column.name not in targets:
            found[at] = ColumnReading(left_out=_UNCOUNTED)
            continue
        kind = said if isinstance(said, str) else column.kind
        found[at] = _encoded(source.table, at, column, "error", questions)._replace(kind=kind)
    for name, why in roles.left_out.items():
        found[roles.headers.index(name)] = _left_out(why)
    _check_weights(source, questions)
    return found


def as_matched(
    table: Table,
    model: Any,
    targets: Sequence[Label],
    hidden: Sequence[Label] | None,
    options: Any,
    questions: OpenQuestions,
) -> dict[int, ColumnReading]:
    """By position, as a model would read the columns: for `given_rows`, or if `hidden` is a list for `fit`."""
    schema: Schema = model.schema
    dated, ignored = with_calendar(table, schema), listed(options.get("ignore"))
    unused = dict(schema.left_out) | dict.fromkeys(listed(options.get("weights")), WEIGHTS)
    with questions.asking():
        if hidden is None:
            match_columns(dated, schema.names, ignored, schema.left_out, schema.titles)
        else:
            unseen = hidden_columns(model.graph, schema.columns, hidden)
            source, _ = fitting_source(model.graph, schema, table, unseen, fixed_nodes(model), None, options)
            _check_weights(source, questions)
    aside = {*ignored, *listed(options.get("weights"))}
    found = {
        at: ColumnReading(left_out=unused.get(name, IGNORED)) for at, name in enumerate(dated.names) if name in aside
    }
    headers = {at: name for at, name in enumerate(dated.names) if at not in found}
    withheld = {schema.names.match(name) for name in targets}
    meanings = variables_meant(headers.values(), schema.names, schema.titles)
    for (at, name), meant in zip(headers.items(), meanings, strict=True):
        if len(meant) != 1 or (column := schema.columns[meant[0]]).name in (hidden or ()):
            found[at] = _left_out(unused.get(name, "it matches no variable"))
            continue
        found[at] = ColumnReading(column.kind, column.states or ())
        if column.name not in withheld and at < EXAMINED_COLUMNS:
            found[at] = _encoded(dated, at, column, options.get("unknown", "error"), questions)
        found[at] = found[at]._replace(variable=column.name)
    with questions.asking():
        _check_header(table, {at: reading.states for at, reading in found.items() if reading.variable is not None})
    return found


def _left_out(why: str) -> ColumnReading:
    """A column of dates is used all the same, through its month and weekday."""
    return ColumnReading("date") if why == DATED else ColumnReading(left_out=why)


def _check_header(table: Table, states: Mapping[int, Sequence[Label]]) -> None:
    """Columns that were matched by `rename` may be headed by a case, which would be lost."""
    written = table.as_written().names
    headers = [written[at] for at in states if at < len(written) and written[at] != table.names[at]]
    are_values = (str(written[at]) in map(str, each) or is_number(str(written[at])) for at, each in states.items())
    if table.notation and not table.header_known and 0 < len(headers) == len(states) and all(are_values):
        problem = f"The first row of {table.title} holds values ({listing(headers, 4)})"
        raise DataError(Message(problem, NO_HEADER, AS_HEADER))


def _encoded(table: Table, position: int, column: Column, unknown: Unknown, questions: OpenQuestions) -> ColumnReading:
    reading = ColumnReading(column.kind, column.states or ())
    with questions.asking():
        encoder = Encoder(table, {position: column}, unknown)
        parts = [chunk.codes[0] if column.states else chunk.numbers[0] for chunk in encoder.chunks(chunk_rows(1))]
        encoder.report()
        values = np.concatenate([np.zeros(0), *parts])
        reading = reading._replace(is_missing=values < 0 if column.states else np.isnan(values))
        if not column.states and len(numbers := values[~np.isnan(values)]):
            numbers = column.scale.restore(numbers) if column.scale else numbers
            reading = reading._replace(span=(float(numbers.min()), float(numbers.max())))
    return reading


def _check_weights(source: DataSource, questions: OpenQuestions) -> None:
    with questions.asking():
        for start, stop, cells in source.table.chunks(source.roles.weights_at, chunk_rows(1)):
            source.roles.weights(source.table, start, stop, cells)
