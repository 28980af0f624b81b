"""Which columns of a table with a row for each step are the values, the id and the time."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sumout.arrays import Ints
from sumout.data.encode import whole_column
from sumout.errors import DataError, Message, Remedy, listing, notice
from sumout.labels import Labels
from sumout.remedies import BY_ID, BY_TIME, FROM_COLUMN, NO_TIME, ONE_SEQUENCE
from sumout.sequence.readers.clocks import first_moment, instants, is_even, likely_clocks, other_half
from sumout.sequence.readers.columns import holds_labels, holds_measurements, only, position_of
from sumout.sequence.readers.layout import OWN_COLUMNS
from sumout.sequence.readers.names import suggests
from sumout.sequence.readers.recipe import ReadRequest
from sumout.tables.table import Table


class StepRoles(NamedTuple):
    """Positions of columns."""

    values: list[int]
    owner: int | None
    clock: int | None
    half: int | None
    """The date that goes with a time of day, or the reverse."""
    label: int | None
    weights: int | None


def adapted(request: ReadRequest, table: Table) -> ReadRequest:
    """The request for a table that a model gave out, which lacks columns that the model's own files had."""
    names = [str(name) for name in table.names]
    changes: dict[str, object] = {}
    if names[:2] == OWN_COLUMNS and (request.inherited or {"observed", "state"} & set(names)):
        columns = [str(name) for name in ("filled", "observed") if name in names][:1]
        columns = columns or [f"observed {name}" if f"observed {name}" in names else name for name in request.columns]
        columns = columns or [name for name in names[2:] if name not in ("time", "state")]
        changes = {"id": "sequence", "time": "step", "columns": tuple(columns), "lines": False, "between": ""}
    elif len(names) == len(request.columns):
        changes = {"id": "", "time": ""}
    if request.weights and request.weights not in Labels(dict.fromkeys(names), "column", table.title):
        changes["weights"] = ""
    still_open = {key for key in changes if key in request.inherited or getattr(request, key) in (None, ())}
    return request._replace(**{key: changes[key] for key in still_open})  # type: ignore[arg-type]


def named_roles(table: Table, request: ReadRequest) -> StepRoles:
    """The roles that the request gives."""
    names = [str(name) for name in table.names]
    if len(set(names)) < len(names):
        raise DataError(f"Two columns of {table.title} have the same name; rename one")
    headers = Labels(names, "column", table.title)
    columns = [headers.index(str(name), DataError) for name in request.columns]
    owner, clock, label, weights = (
        position_of(headers, getattr(request, role), role) for role in ("id", "time", "label", "weights")
    )
    named = [at for at in (*columns, clock, weights, *{owner, label}) if at is not None]
    if len(set(named)) < len(named):
        raise DataError("A column can be only one of the values, the id, the time, the label and the weights")
    return StepRoles(columns, owner, clock, None, label, weights)


def unused(table: Table, roles: StepRoles) -> list[int]:
    taken = {*roles.values, *roles[1:]}
    return [at for at in range(len(table.names)) if at not in taken]


def likely_owner(table: Table, free: list[int]) -> int | None:
    """The column that is named like an id, and repeats. The case of an event log comes before any other."""
    for role in ("case", "id"):
        named = (at for at in free if suggests(table.names[at], role))
        if repeating := [at for at in named if len(whole_column(table, at)[0]) < len(table)]:
            return only(table, repeating, f"be the id in {table.title}", BY_ID, ONE_SEQUENCE)
    return None


def settled_roles(table: Table, request: ReadRequest, roles: StepRoles) -> StepRoles:
    """The named `roles`, with those that the columns plainly have."""
    names, free = [str(name) for name in table.names], unused(table, roles)
    if guessing := len(free) > (0 if roles.values else 1) and None in (request.id, request.time):
        if request.time is None:
            roles = roles._replace(
                clock=only(table, likely_clocks(table, free), f"be the time in {table.title}", BY_TIME, NO_TIME)
            )
        if request.id is None:
            roles = roles._replace(owner=likely_owner(table, unused(table, roles)))
    if roles.clock is not None:
        roles = roles._replace(half=other_half(table, roles.clock, unused(table, roles)))
    roles = roles._replace(values=roles.values or _likely_values(table, request, unused(table, roles)))
    if (guessing and len(roles.values) < len(names)) or roles.half is not None:
        parted = "as one sequence" if roles.owner is None else f"as a sequence for each {names[roles.owner]!r}"
        ordered = " and ".join(repr(names[at]) for at in (roles.clock, roles.half) if at is not None) or "its rows"
        what = f"{listing(names[at] for at in roles.values)} of " if unused(table, roles) else ""
        notice(
            Message(
                f"Read {what}{table.title} {parted}, in the order of {ordered}",
                Remedy("part it otherwise", "id"),
                Remedy("order it otherwise", "time"),
            )
        )
    return roles


def _likely_values(table: Table, request: ReadRequest, free: list[int]) -> list[int]:
    """The one column that is left, or a vector of measurements, or the one that is named like events.

    A model that takes `mixed` columns gets them all, unless they are the texts of an event log.
    """
    if len(free) == 1 or (free and request.unit == "records"):
        return free
    if request.unit != "events" and free and all(request.unit or holds_measurements(table, at) for at in free):
        return free
    events = [at for at in free if suggests(table.names[at], "event") and not holds_measurements(table, at)]
    if len(events) > 1:  # beside the activity, such a log may number its events
        events = [at for at in events if len(whole_column(table, at)[0]) < len(table)]
    if request.mixed and not request.unit and free and not (events and all(_holds_text(table, at) for at in free)):
        return free
    if len(events) != 1:
        raise DataError(
            Message(
                f"No column of {table.title} plainly holds the values. It has {listing(table.names)}",
                FROM_COLUMN._replace(choices=tuple(str(table.names[at]) for at in free)),
                Remedy("read each row as a sequence", "lines", True),
                Remedy("read columns of several kinds", "unit", "records"),
            )
        )
    return events


def _holds_text(table: Table, position: int) -> bool:
    return holds_labels(table, position) and any(type(x) is str for x in whole_column(table.typed(), position)[0])


def check_unmixed(table: Table, columns: list[int]) -> None:
    """Refuse to take as a value, unasked, text that names each long run of rows and never comes back."""
    for at in columns:
        if not suggests(table.names[at], "state") and _holds_text(table, at):
            values, codes = whole_column(table.typed(), at)
            if len(values) > 1 and codes.min() >= 0 and np.count_nonzero(np.diff(codes)) < len(values) < len(codes) / 2:
                raise _grouped(table, [table.names[at]])


def check_undivided(table: Table, roles: StepRoles) -> None:
    """Refuse to take as one sequence rows that another column groups, whatever its name."""
    free = [at for at in unused(table, roles) if not suggests(table.names[at], "calendar")]
    if not free:
        return
    is_log = roles.clock is not None and not any(holds_measurements(table, at) for at in roles.values)
    if is_log and roles.clock is not None:
        is_log = not is_even(np.diff(instants(table, roles.clock, roles.half)).astype(float))
    grouping = []
    for at in free:
        values, codes = whole_column(table.typed(), at)
        kinds = set(map(type, values))
        repeats = 1 < len(values) < len(table) and float not in kinds and not first_moment(table, at)
        if repeats and (is_log or _keeps_together(codes[codes >= 0], strictly=str not in kinds)):
            grouping.append(table.names[at])
    if grouping:
        raise _grouped(table, grouping)


def check_untied(table: Table, roles: StepRoles, times: NDArray[Any]) -> None:
    """Refuse to take as one sequence rows of which many share a time, and name the columns that would part them."""
    moments, most_ties = np.unique(times, return_inverse=True)[1], max(1, (len(times) - 1) / 4)

    def is_tied(keys: Ints) -> bool:
        return len(keys) - len(np.unique(keys)) > most_ties

    def parts(position: int) -> bool:
        values, codes = whole_column(table, position)
        return 2 * len(values) <= len(codes) and not is_tied(moments + len(moments) * codes.astype(np.int64))

    if is_tied(moments):
        names = tuple(str(table.names[at]) for at in unused(table, roles) or roles.values if parts(at))
        problem = f"Many rows of {table.title} share a time, as if it held several sequences"
        raise DataError(Message(problem, BY_ID._replace(choices=names), ONE_SEQUENCE))


def _grouped(table: Table, names: list[Any]) -> DataError:
    return DataError(
        Message(
            f"The rows of {table.title} fall into groups by {listing(names)}, as if it held several sequences",
            BY_ID._replace(choices=tuple(map(str, names))),
            ONE_SEQUENCE,
        )
    )


def _keeps_together(codes: Ints, strictly: bool) -> bool:
    """Whether the rows of each value are adjacent; or, unless `strictly`, far closer than chance would put them."""
    counts = np.bincount(codes)
    lasts = len(codes) - 1 - np.unique(codes[::-1], return_index=True)[1]
    spans = (lasts - np.unique(codes, return_index=True)[1]).sum()
    if 3 * len(counts) > 2 * len(codes):
        return False
    by_chance = ((len(codes) + 1) * (counts - 1) / (counts + 1)).sum()
    return bool(spans == len(codes) - len(counts) or spans <= by_chance * (0.1 if strictly else 0.5))
