"""Sequences in a table. It has a row for each step, as an event log has, or else a row for each sequence."""

from typing import Any, NamedTuple

import numpy as np

from sumout.arguments import listed
from sumout.arrays import Ints
from sumout.data.inputs import open_data
from sumout.errors import DataError, notice
from sumout.labels import Labels
from sumout.memory import require
from sumout.sequence.readers.clocks import in_order, instants, skipped_steps
from sumout.sequence.readers.columns import keys_in, one_for_each, steps_in
from sumout.sequence.readers.recipe import ReadRequest, Recipe, Sequences
from sumout.sequence.readers.roles import (
    StepRoles,
    adapted,
    check_undivided,
    check_unmixed,
    check_untied,
    named_roles,
    settled_roles,
)
from sumout.sequence.readers.rows import row_sequences
from sumout.tables.table import Table, TableOptions


class RowOrder(NamedTuple):
    """How the rows of a table make sequences."""

    order: Ints
    bounds: Ints
    """Sequence i has the rows `order[bounds[i] : bounds[i + 1]]`."""
    owners: Ints
    """The sequence of each row of the table."""
    ids: Any
    times: Any
    """In the `order`, if there are any."""


def ordered_rows(table: Table, roles: StepRoles, request: ReadRequest) -> RowOrder:
    if lacks_id := roles.owner is request.id is None:
        check_undivided(table, roles)
    undivided = np.zeros(len(table), np.int64), [table.title]
    owners, ids = undivided if roles.owner is None else keys_in(table, roles.owner, request.schema, "an id")
    times = None if roles.clock is None else instants(table, roles.clock, roles.half)
    if lacks_id and times is not None:
        check_untied(table, roles, times)
    order = np.argsort(owners, kind="stable") if times is None else in_order(times, owners, table.title)
    bounds = np.append(0, np.bincount(owners, minlength=1).cumsum())
    return RowOrder(order, bounds, owners, ids, None if times is None else times[order])


def table_sequences(source: Any, options: TableOptions, request: ReadRequest) -> Sequences:
    """Sequences are held in memory, so a Dask frame is gathered."""
    source = source.compute() if hasattr(type(source), "npartitions") else source
    schema, text = request.schema, listed(options.get("text"))
    options = options | {"text": None}  # the schema has them, and applies them to a frame too
    # An empty row is a missing step where rows are steps by their place alone; beside an id or a time it is nothing.
    table = open_data(source, schema, **(TableOptions(keep_empty=True) | options))
    for name in text:
        Labels(dict.fromkeys(map(str, table.names)), "column", table.title).index(str(name), DataError)
    require(64.0 * table.expected_rows() * (len(request.columns) + 2), f"Reading {table.title}")
    if not len(table):
        raise DataError(f"{table.title} has no rows")
    request = adapted(request, table)
    roles = named_roles(table, request)
    if (found := row_sequences(table, request, roles)) is not None:
        return found
    roles = settled_roles(table, request, roles)
    if (roles.owner, roles.clock) != (None, None):
        table = open_data(source, schema, **options)
    if roles.owner is request.id is None and len(roles.values) > 1 and not request.columns:
        check_unmixed(table, roles.values)
    order, bounds, owners, ids, times = ordered_rows(table, roles, request)
    unit, parts = steps_in(table, roles.values, order, bounds, request)
    id_name, time_name = (None if at is None else str(table.names[at]) for at in (roles.owner, roles.clock))
    columns = tuple(str(table.names[at]) for at in roles.values)
    found = Sequences(parts, Recipe(unit, False, columns, id_name, time_name, schema), map(str, ids))
    if times is not None:
        found.times = np.split(times, bounds[1:-1])
        if places := np.count_nonzero(skipped_steps(times, bounds)):
            advice = "Each row is one step; add empty rows for a gap"
            notice(f"The times in {table.title} skip ahead in {places:,} places. {advice}")
    if roles.label is not None:
        found.labels = one_for_each(table, roles.label, schema, owners, "label")
    if roles.weights is None:
        return found
    return found.repeated(
        one_for_each(table.typed(), roles.weights, schema, owners, "weight"), table.names[roles.weights]
    )
