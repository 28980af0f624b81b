"""Logs: tables with a row for each step of one or many sequences, read by the rules for sequence files."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from sumout.arguments import listed
from sumout.arrays import Floats, Ints
from sumout.data.encode import Encoder
from sumout.data.inputs import chunk_rows, is_table, open_data, reading_of
from sumout.data.matching import match_columns, variables_meant
from sumout.data.schema import Schema, Unknown
from sumout.errors import DataError, listing
from sumout.labels import Label, Labels
from sumout.memory import require
from sumout.sequence.dynamic.skipped_times import SkippedTimes, empty_steps, filled
from sumout.sequence.dynamic.steps import Log
from sumout.sequence.dynamic.template import Template
from sumout.sequence.readers.events import RowOrder, ordered_rows
from sumout.sequence.readers.layout import OWN_COLUMNS
from sumout.sequence.readers.recipe import ReadRequest, Recipe, schema_of
from sumout.sequence.readers.roles import StepRoles, named_roles, settled_roles, unused
from sumout.tables.table import Table, TableOptions


class LogOptions(TableOptions, total=False):
    """How a log is read, besides the options of `read_table`."""

    id: Label | None
    time: Label | None
    ignore: Label | Iterable[Hashable]
    unknown: Unknown
    skipped_times: SkippedTimes | None


class LogVariables(NamedTuple):
    """Those that a log's columns may hold. A header names one, or gives its title."""

    names: Labels
    titles: Mapping[Label, str]

    def columns(self, table: Table, among: Sequence[int]) -> list[int]:
        meant = variables_meant([table.names[at] for at in among], self.names, self.titles)
        return [at for at, found in zip(among, meant, strict=True) if found]


class LogTable(NamedTuple):
    """A log that is opened and put in order, but not yet encoded."""

    table: Table
    roles: StepRoles
    """Its `values` are the columns that hold variables."""
    rows: RowOrder
    recipe: Recipe
    """For a model that is fitted to it."""
    empty: Ints
    """How many steps without a row come before each of the ordered rows."""


def open_log(
    source: Any, variables: LogVariables | None, recipe: Recipe | None, **options: Unpack[LogOptions]
) -> LogTable:
    """One table, of these variables or else of all its columns but the id and the time. A Dask frame is gathered."""
    source = source.compute() if hasattr(type(source), "npartitions") else source
    source, options = without_index(source, recipe, options)
    given = {"id": options.pop("id", None), "time": options.pop("time", None)}
    ignore, rule, _ = options.pop("ignore", ()), options.pop("skipped_times", None), options.pop("unknown", None)
    reading: Any = options
    schema = reading_of(source, schema_of(recipe), reading)
    # An empty row is a missing step where rows are steps by their place alone; beside an id or a time it is nothing.
    table = open_data(source, schema, **(TableOptions(keep_empty=True) | reading))
    headers = Labels(dict.fromkeys(map(str, table.names)), "column", table.title)
    taken = variables.names if variables else ()
    for role, own in zip(given, OWN_COLUMNS, strict=True):
        usual = (name for name in (getattr(recipe, role, None), own) if name and name not in taken)
        given[role] = next((name for name in usual if name in headers), None) if given[role] is None else given[role]
    request = ReadRequest("numbers", id=given["id"], time=given["time"], schema=schema)
    roles = named_roles(table, request)
    expected = {str(name) for name in (*listed(ignore), *schema.left_out)}
    passed = [at for at in unused(table, roles) if str(table.names[at]) in expected]
    values = variables.columns(table, [at for at in unused(table, roles) if at not in passed]) if variables else []
    if variables and not values:
        match_columns(table, variables.names, [table.names[at] for at in (*passed, *roles[1:]) if at is not None])
    if len(table):  # without variables, the values are all that the id and the time leave
        roles = settled_roles(table, request, roles._replace(values=values + passed))
    else:
        roles = roles._replace(owner=None, clock=None)
    values = values or unused(table, roles._replace(values=passed))
    if (roles.owner, roles.clock) != (None, None):
        table = open_data(source, schema, **reading)
    rows = ordered_rows(table, roles._replace(values=values + passed), request)
    id_name, time_name = (None if at is None else str(table.names[at]) for at in (roles.owner, roles.clock))
    recipe = Recipe("records", False, (), id_name, time_name, schema)
    return LogTable(table, roles._replace(values=values), rows, recipe, empty_steps(rows, rule, table.title))


def read_log(source: Any, template: Template, recipe: Recipe | None, **options: Unpack[LogOptions]) -> Log:
    """The steps in a table, or in a list of tables of which each has sequences of its own."""
    schema = schema_of(recipe).over(template.variables)
    if isinstance(source, list | tuple) and source and all(map(is_log, source)):
        if not (options.get("id") and all(isinstance(each, str) or hasattr(each, "__fspath__") for each in source)):
            return _joined([read_log(each, template, recipe, **options) for each in source])
    elif source is None or (isinstance(source, list | tuple | Mapping) and not source):
        return Log(np.empty((len(template.names), 0)), np.zeros(2, np.int64))
    elif isinstance(source, list | tuple | np.ndarray | pd.Series):
        source = _with_names(source, template)
    opened = open_log(source, LogVariables(template.names, schema.titles), recipe, **options)
    log = encoded(opened, schema, template.n_static, options.get("unknown", "error"), options.get("ignore", ()))
    if not isinstance(source, pd.DataFrame) or opened.empty.any():
        return log
    in_columns = {opened.recipe.id, opened.recipe.time}.intersection(map(str, source.columns))
    return log if in_columns else log._replace(index=source.index[opened.rows.order])


def without_index(source: Any, recipe: Recipe | None, options: Any) -> tuple[Any, Any]:
    """A frame and its options, with its index as columns if that may hold the id or the time. Dates are the time."""
    if not isinstance(source, pd.DataFrame):
        return source, options
    index, columns = source.index, set(map(str, source.columns))
    usual = zip(("id", "time"), OWN_COLUMNS, strict=True)
    ids, times = ({options.get(role), getattr(recipe, role, None), own} - {None} for role, own in usual)
    levels = [index.get_level_values(at) for at in range(index.nlevels)]
    dated = [at for at, level in enumerate(levels) if isinstance(level, pd.DatetimeIndex | pd.PeriodIndex)]
    has_time = options.get("time") is not None or times & {*columns, *index.names}
    is_time = len(dated) == 1 and not has_time
    is_named = index.name in ids | times or (index.name is not None and not index.is_unique)
    if not (is_time or is_named or len(levels) > 1):
        return source, options
    frame = source.reset_index(drop=True)
    for at, level in enumerate(levels):
        unnamed = "time" if is_time and at in dated and "time" not in columns else f"level_{at}"
        name = unnamed if level.name is None else level.name
        if str(name) not in columns:  # `set_index` may have kept the column
            frame[name] = level.to_timestamp() if isinstance(level, pd.PeriodIndex) else level
        if is_time and at in dated:
            options = options | {"time": name}
    return frame, options


def encoded(opened: LogTable, schema: Schema, n_static: int, unknown: Any = "error", ignore: Any = ()) -> Log:
    """The steps, with a line for each column of the schema. The first `n_static` are facts of a whole sequence."""
    table, roles, rows, recipe, empty = opened
    require(16.0 * len(table) * len(schema.columns), f"Reading {table.title}")
    others = [table.names[at] for at in roles[1:] if at is not None]
    columns = match_columns(table, schema.names, [*listed(ignore), *others], schema.left_out, schema.titles)
    encoder = Encoder(table, {at: schema.columns[variable] for variable, at in columns.items()}, unknown)
    discrete, continuous = ([v for v in columns if bool(schema.columns[v].states) is kind] for kind in (True, False))
    values = np.full((len(schema.columns), len(table)), np.nan)
    for chunk in encoder.chunks(chunk_rows(len(columns))):
        span = slice(chunk.start, chunk.start + chunk.codes.shape[1])
        values[discrete, span] = np.where(chunk.codes < 0, np.nan, chunk.codes)
        values[continuous, span] = chunk.numbers
    encoder.report()
    if (roles.owner, roles.clock) != (None, None):
        values = values.take(rows.order, axis=1)
    for variable in (variable for variable in columns if variable < n_static and len(table)):
        values[variable] = _constant(values[variable], rows, table, columns[variable])
    ids = None if roles.owner is None else pd.Index(list(rows.ids), name=recipe.id)
    log = filled(Log(values, rows.bounds, ids, rows.times), empty, n_static)
    return log if log.times is None else log._replace(times=pd.Index(_plain_times(log.times), name=recipe.time))


def is_log(value: object) -> bool:
    """Whether an item of a list is a whole sequence, and no single step."""
    if isinstance(value, Mapping):
        return bool(value) and all(map(pd.api.types.is_list_like, value.values()))
    if isinstance(value, str):
        return is_table(value) and "." in value[1:-1] and not value[-1].isdecimal()
    is_steps = isinstance(value, list | tuple) and any(isinstance(step, Mapping) for step in value)
    return is_steps or is_table(value) or isinstance(value, pd.Series)


def _with_names(steps: Any, template: Template) -> Any:
    """Records, which may be None; rows of all the variables; or the values of the one that has no other child."""
    if isinstance(steps, pd.Series) and steps.name in template.names:
        return steps.to_frame()
    if isinstance(steps, np.ndarray) and steps.dtype.names:
        return steps
    if isinstance(steps, list | tuple) and all(step is None or isinstance(step, Mapping) for step in steps):
        keys: Iterable[Hashable] = dict.fromkeys(key for step in steps for key in step or ()) or template.names.values
        return {key: [(step or {}).get(key) for step in steps] for key in keys}
    names, first = template.names.values, next(iter(steps), None)
    parents = {p.variable for family in template.families for p in family.parents if p.variable != family.variable}
    leaves = [name for variable, name in enumerate(names) if variable not in parents]
    if not pd.api.types.is_list_like(first) and len(leaves) == 1:
        return steps.to_frame(leaves[0]) if isinstance(steps, pd.Series) else {leaves[0]: steps}
    if {np.shape(step) for step in steps} == {(len(names),)}:
        return {name: [step[at] for step in steps] for at, name in enumerate(names)}
    raise DataError(f"A log needs named columns, as a frame has, for some of {listing(names)}")


def _constant(line: Floats, rows: RowOrder, table: Table, position: int) -> Floats:
    """A static variable's value in each row: the one that any row of its sequence gives."""
    whole = np.fmax.reduceat(line, rows.bounds[:-1]).repeat(np.diff(rows.bounds))
    for step in np.flatnonzero(line < whole)[:1].tolist():
        raise DataError(
            f"{table.place(int(rows.order[step]), position)} differs from another row of its sequence, and a static "
            "variable has one value for all steps"
        )
    return np.asarray(whole)


def _plain_times(times: Any) -> Any:
    is_whole = times.dtype.kind == "f" and abs(times).max() < 2**53 and not (times % 1).any()
    return times.astype(np.int64) if is_whole else times


def _joined(parts: Sequence[Log]) -> Log:
    lengths: Ints = np.concatenate([np.diff(part.bounds) for part in parts])
    values, bounds = np.hstack([part.values for part in parts]), np.cumsum([0, *lengths])
    ids = pd.RangeIndex(len(lengths), name=OWN_COLUMNS[0])
    if all(part.ids is not None for part in parts):
        own = parts[0].ids.append([part.ids for part in parts[1:]])
        if not own.is_unique:
            raise DataError(f"The ids {listing(own[own.duplicated()], 3)} come in several tables; join those in one")
        ids = own
    has_times = all(part.times is not None for part in parts)
    return Log(values, bounds, ids, parts[0].times.append([part.times for part in parts[1:]]) if has_times else None)
