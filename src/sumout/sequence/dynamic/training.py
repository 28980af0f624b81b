"""The logs that a dynamic network is fitted to: their roles and columns settled, and their sequences in pieces."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sumout.arguments import listed
from sumout.cluster.pieces import Pieces
from sumout.data.encode import whole_column
from sumout.data.inputs import open_data, reading_of
from sumout.data.schema import Case, Kind, Schema, Unknown
from sumout.data.source import DataSource, Progress
from sumout.errors import DataError, Message, ModelError, Remedy, collect_notices, listing
from sumout.labels import Label, Labels
from sumout.sequence.dynamic.grouping import grouped, is_long
from sumout.sequence.dynamic.logs import LogOptions, LogTable, LogVariables, encoded, is_log, open_log, without_index
from sumout.sequence.dynamic.steps import Log
from sumout.sequence.readers.columns import position_of, records_in
from sumout.sequence.readers.events import RowOrder
from sumout.sequence.readers.recipe import Recipe, schema_of
from sumout.sequence.readers.roles import StepRoles, check_unmixed
from sumout.sequence.records import joined_frames
from sumout.tables.readers.folder import paths_in
from sumout.tables.table import Table, TableOptions

_FEW_STATES = 12  # so many may be the phases of a cycle, such as months


class TrainingOptions(LogOptions, total=False):
    """How a log is read for learning. `fit` describes each."""

    kinds: Mapping[Any, Kind] | None
    case: Case | None


class _Heading(NamedTuple):
    """How a log is put in order."""

    roles: list[Hashable]
    """The columns of the id and the time."""
    recipe: Recipe


class TrainingLogs:
    """Of these `variables`, or else of all columns but the id and the time. A model's `recipe` gives the defaults.

    A long log whose id is known is parted into groups of whole sequences, on disk or on the workers of its cluster.
    """

    def __init__(self, data: Any, variables: LogVariables | None, recipe: Recipe | None, options: Any) -> None:
        known = Labels(TrainingOptions.__annotations__, "keyword", "this call")
        for name in (name for name in options if name not in known.values):
            raise ModelError(known.mismatch(name))
        data, options = without_index(data, recipe, dict(options))
        self._kinds, self._unknown = options.pop("kinds", None), options.pop("unknown", "error")
        self._ignored = listed(options.get("ignore"))
        recipe = (recipe or Recipe("records"))._replace(schema=reading_of(data, schema_of(recipe), options))
        options.pop("case", None)
        self._open: Callable[[Any], LogTable] = lambda opened: opened
        self._groups: Pieces[Iterable[Any]]
        is_list = isinstance(data, list | tuple) and data and all(map(is_log, data))
        if is_list and not (options.get("id") and paths_in(data)):
            self._hold(_joined([open_log(each, variables, recipe, **options) for each in data]))
            self._ignored = []
        elif (found := _long_table(data, recipe, options)) is None:
            options.pop("scheduler", None)
            self._hold(opened := open_log(data, variables, recipe, **options))
            if variables is None and options.get("id") is opened.roles.owner is None and len(opened.roles.values) > 1:
                check_unmixed(opened.table, opened.roles.values)
            if variables is None and options.get("time") is opened.roles.clock is None:
                _check_uncounted(opened)
        else:
            self._table, owner = found
            roles = {key: options.get(key) for key in ("id", "time", "ignore", "skipped_times")}
            self._groups = grouped(self._table, owner)
            self._open = partial(open_log, variables=variables, recipe=recipe, **roles)
        with collect_notices():  # they are given when the logs are read
            heading = self._groups.merged(partial(_first_heading, self._open), lambda first, _: first)
        if not heading:
            raise DataError(f"There are no rows in {self._table.title}, so nothing can be learned from it")
        self._heading: _Heading = heading

    def source(self, names: Sequence[Label] | None, schema: Schema | None, progress: Progress | None) -> DataSource:
        """The whole table, to settle the columns of these variables or of all. A model's `schema` has done so."""
        told = replace(self._heading.recipe.schema, columns=schema.columns if schema else ())
        ignored = [*self._heading.roles, *self._ignored]
        options: Any = {"kinds": self._kinds, "ignore": ignored, "unknown": self._unknown, "progress": progress}
        source = DataSource(self._table, names, schema=told, codes=True, optional=names or (), **options)
        if odd := [*source.schema.calendar, *source.said("pooled"), *listed(source.roles.weights_name)]:
            raise ModelError(f"A dynamic network takes no dates, pooled codes or weights, as {listing(odd)} would be")
        return source

    def recipe(self, schema: Schema) -> Recipe:
        """For a model whose columns were settled so. It will look for the id and the time, which are not left out."""
        left_out = {name: why for name, why in schema.left_out.items() if name not in self._heading.roles}
        return self._heading.recipe._replace(schema=replace(schema, columns=(), left_out=left_out))

    def pieces(self, schema: Schema, n_static: int) -> Pieces[Iterator[Log]]:
        """The sequences, with a line for each column of the schema. The first `n_static` are static."""
        return self._groups.map(partial(_logs, self._open, schema, n_static, self._unknown))

    def _hold(self, opened: LogTable) -> None:
        self._table, self._groups = opened.table, Pieces([opened] if len(opened.table) else [])


def _long_table(data: Any, recipe: Recipe, options: Any) -> tuple[Table, int] | None:
    """The table and the position of its id, unless it is to be held whole."""
    if not (name := recipe.id if options.get("id") is None else options["id"]):
        return None
    written: Any = {key: value for key, value in options.items() if key in TableOptions.__annotations__}
    with collect_notices() as heard:
        table = open_data(data, recipe.schema, **written)
    headers = Labels(dict.fromkeys(map(str, table.names)), "column", table.title)
    if not is_long(table) or (options.get("id") is None and name not in headers):
        return None
    owner = position_of(headers, name, "id")
    assert owner is not None
    return open_data(data, recipe.schema, **written) if heard else table, owner


def _check_uncounted(log: LogTable) -> None:
    """Refuse to take as a variable, unasked, a column that numbers the rows: it mostly goes up by one."""
    for at in log.roles.values:
        values, codes = whole_column(log.table.typed(), at)
        has_numbers = len(values) > _FEW_STATES and all(type(value) in (int, float) for value in values)
        if has_numbers and np.mean(np.diff(np.append(values, np.nan)[codes]) == 1) > 0.75:
            name = str(log.table.names[at])
            raise DataError(
                Message(
                    f"The column {name!r} of {log.table.title} counts up, as a time or an id does",
                    Remedy("order the rows by it", "time", name),
                    Remedy("tell the sequences apart by it", "id", name),
                    Remedy("keep it as a variable", "time", ""),
                )
            )


def _first_heading(open_one: Callable[[Any], LogTable], tables: Iterable[Any]) -> _Heading | None:
    for table, roles, _, recipe, _ in map(open_one, tables):
        return _Heading([table.names[at] for at in roles[1:] if at is not None], recipe)
    return None


def _logs(
    open_one: Callable[[Any], LogTable], schema: Schema, n_static: int, unknown: Unknown, tables: Iterable[Any]
) -> Iterator[Log]:
    for opened in map(open_one, tables):
        used = LogVariables(schema.names, schema.titles).columns(opened.table, range(len(opened.table.names)))
        others = [name for at, name in enumerate(opened.table.names) if at not in used]
        yield encoded(opened, schema, n_static, unknown, others)


def _joined(logs: Sequence[LogTable]) -> LogTable:
    """One table of several, each of which has sequences of its own. It holds just the values, in their order."""
    frames = []
    for table, roles, rows, *_ in (log for log in logs if len(log.table)):
        held = table.held() if not table.stated.get("missing") else None
        frame = records_in(table, roles.values) if held is None else held.iloc[:, roles.values]
        frames.append(frame.set_axis([table.names[at] for at in roles.values], axis=1).take(rows.order))
    if not frames:
        return logs[0]
    table = open_data(joined_frames(frames), logs[0].recipe.schema)
    lengths = np.concatenate([np.diff(log.rows.bounds) for log in logs if len(log.table)])
    places = np.arange(len(lengths))
    rows = RowOrder(np.arange(len(table)), np.cumsum([0, *lengths]), places.repeat(lengths), places, None)
    roles = StepRoles(list(range(len(table.names))), None, None, None, None, None)
    return LogTable(table, roles, rows, logs[0].recipe, np.concatenate([log.empty for log in logs]))
