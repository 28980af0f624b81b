"""Sequences that each stand in one row: as a path or DNA in a cell, across numbered columns, or along a line."""

from typing import Any

import numpy as np

from sumout.data.encode import whole_column
from sumout.data.inputs import open_data
from sumout.data.summary import as_value
from sumout.errors import DataError, Message, Remedy, notice
from sumout.memory import require
from sumout.remedies import FROM_COLUMN, NO_HEADER
from sumout.sequence.readers.clocks import likely_clocks
from sumout.sequence.readers.columns import holds_measurements, only, steps_in
from sumout.sequence.readers.layout import ARROW, SAMPLE, Layout, path_separator, split_steps
from sumout.sequence.readers.letters import are_records, record_sequences
from sumout.sequence.readers.names import first_numbered, suggests
from sumout.sequence.readers.recipe import FASTA_LETTERS, ReadRequest, Recipe, Sequences
from sumout.sequence.readers.roles import StepRoles, likely_owner, named_roles, unused
from sumout.tables.markers import is_marker
from sumout.tables.notation import Notation
from sumout.tables.table import Table, distinct


def line_sequences(text: str, title: str, layout: Layout, request: ReadRequest, skip: int) -> Sequences:
    """A sequence for each line. The cells before its steps are a table of their own."""
    require(64.0 * len(text), f"Reading {title}")
    lines = enumerate(text.split("\n")[skip:], skip + 1)
    rows = {f"line {n}": cells for n, line in lines if any(cells := split_steps(line, layout.between))}
    header = rows.pop(next(iter(rows)))[: layout.lead] if layout.header else ["id"][: layout.lead]
    found = _sequences({name: row[layout.lead :] for name, row in rows.items()}, title, request)
    found.recipe = found.recipe._replace(between=layout.between if request.between or layout.between == ARROW else None)
    if not (header or request.label or (request.id and "id" not in request.inherited)):
        return found
    leading = {name or "id": [_cell(row, at) for row in rows.values()] for at, name in enumerate(header)}
    table = open_data(leading or {"line": list(rows)}, request.schema)
    table.title = title
    absent = {role: "" for role in request.inherited & {"id", "weights"} if getattr(request, role) not in leading}
    request = request._replace(columns=(), **absent)  # type: ignore[arg-type]
    return _described(found, table, request, named_roles(table, request), np.arange(len(table)))


def row_sequences(table: Table, request: ReadRequest, roles: StepRoles) -> Sequences | None:
    """A sequence for each row of a table that holds paths or letters, or has a column for each step; else None."""
    if (at := _letters(table, request, roles)) is not None:
        cells = _cells(table, at)
        filled = np.flatnonzero([cell is not None for cell in cells])
        found = record_sequences([(f"row {row + 1}", str(cells[row])) for row in filled], table.title, request.unit)
        return _described(found, table, request, roles._replace(values=[at]), filled)
    if request.lines is False or (request.time and not (request.lines or request.between)):
        return None
    if paths := _paths(table, request, roles):
        roles, between = roles._replace(values=[paths[0]]), paths[1]
        rows = [[] if cell is None else split_steps(str(cell), between) for cell in _cells(table, paths[0])]
    elif columns := _step_columns(table, request, roles):
        require(64.0 * len(table) * len(columns), f"Reading {table.title}")
        roles, between = roles._replace(values=columns), None
        rows = list(map(list, zip(*(_cells(table, at) for at in columns), strict=True)))
    else:
        return None
    filled = np.flatnonzero([any(step is not None for step in row) for row in rows])
    found = _sequences({f"row {at + 1}": rows[at] for at in filled}, table.title, request)
    if between or request.columns:
        found.recipe = found.recipe._replace(
            columns=tuple(str(table.names[at]) for at in roles.values), between=between
        )
    return _described(found, table, request, roles, filled)


def _letters(table: Table, request: ReadRequest, roles: StepRoles) -> int | None:
    """The column that holds DNA or a protein in each cell."""
    if request.unit not in (None, *FASTA_LETTERS) or request.time or request.between:
        return None
    if request.unit and len(roles.values) == 1:
        return roles.values[0] if max(map(len, map(str, _first_cells(table, roles.values[0]))), default=0) > 1 else None
    found = [at for at in roles.values or unused(table, roles) if are_records(_first_cells(table, at))]
    if request.unit and not found:
        raise DataError(Message(f"No column of {table.title} plainly holds {request.unit}", FROM_COLUMN))
    at = only(table, found, "hold the sequences", FROM_COLUMN)
    if at is not None and are_records([table.names[at]] * 3):
        raise DataError(Message(f"The first row of {table.title} is a sequence, and no header", NO_HEADER))
    return at


def _first_cells(table: Table, position: int) -> list[Any]:
    """The different values among the first rows."""
    values = distinct(next(iter(table.chunks([position], SAMPLE))).columns[0]).values
    return [value for value in dict.fromkeys(map(as_value, values)) if value is not None]


def _paths(table: Table, request: ReadRequest, roles: StepRoles) -> tuple[int, str] | None:
    """The column of paths and their separator."""
    free, separators = roles.values or unused(table, roles), {}
    if request.between == "" or len(roles.values) > 1:
        return None
    if request.between and len(free) == 1:
        return free[0], request.between
    for at in free:
        cells = [cell for cell in _first_cells(table, at) if isinstance(cell, str)]
        stated = request.between and any(len(split_steps(cell, request.between)) > 1 for cell in cells)
        if between := request.between if stated else path_separator(cells, table.names[at]):
            separators[at] = between
    if (found := only(table, list(separators), "hold the paths", FROM_COLUMN)) is None:
        return None
    if len(split_steps(str(table.names[found]), separators[found])) > 1 and separators[found] == ARROW:
        raise DataError(Message(f"The first row of {table.title} is a path, and no header", NO_HEADER))
    if not (request.between or request.lines or suggests(table.names[found], "path")):
        others = [at for at in unused(table, roles) if at != found]
        owner = likely_owner(table, others) if roles.owner is None else roles.owner
        is_log = owner is not None and len(whole_column(table, owner)[0]) < len(table)
        if is_log or suggests(table.names[found], "event") or (likely_clocks(table, others) and len(others) == 1):
            return None  # events such as "Home > Shoes"
    return found, separators[found]


def _step_columns(table: Table, request: ReadRequest, roles: StepRoles) -> list[int]:
    """The columns that are the steps of a row. Numbered columns of measurements are a vector, unless it is stated."""
    free = roles.values or unused(table, roles)
    first = None if roles.values else first_numbered([table.names[at] for at in free])
    if request.lines:
        return free[first:] if first is not None else [at for at in free if not suggests(table.names[at], "id")]
    if (
        first is None
        or request.unit in ("numbers", "records")
        or any(holds_measurements(table, at) for at in free[first:])
    ):
        return []
    columns = [set(whole_column(table, at)[0]) for at in free[first:]]
    return free[first:] if sum(map(len, columns)) > len(set().union(*columns)) else []


def _sequences(rows: dict[str, list[Any]], title: str, request: ReadRequest) -> Sequences:
    """Rows are padded with missing values, so those that end one are no steps."""
    padding = {None, "", *(request.schema.missing or ())}
    for row in rows.values():
        while row and row[-1] in padding:
            row.pop()
    if not (cells := [cell for row in rows.values() for cell in row]):
        raise DataError(f"{title} has no steps")
    table = open_data({"value": cells if request.schema.text else _typed(cells)}, request.schema)
    table.title, table.textual = title, frozenset([0] if set(request.schema.text) & set(request.columns) else [])
    unit, parts = steps_in(table, [0], np.arange(len(cells)), np.cumsum([0, *map(len, rows.values())]), request)
    return Sequences(parts, Recipe(unit, True, schema=request.schema), rows)


def _described(found: Sequences, table: Table, request: ReadRequest, roles: StepRoles, rows: Any) -> Sequences:
    """The sequences of these `rows`, with the names, labels and weights that the other columns give them."""
    for role, field, kinds in (("id", "owner", ("case", "id")), ("weights", "weights", ("count",))):
        named = [at for at in unused(table, roles) if any(suggests(table.names[at], kind) for kind in kinds)]
        if getattr(request, role) is None and len(named) == 1:
            roles = roles._replace(**{field: named[0]})  # type: ignore[arg-type]
    if roles.owner is not None:
        found.names = list(map(str, _cells(table, roles.owner)[rows]))
    if roles.label is not None:
        found.labels = _cells(table, roles.label)[rows].tolist()
    others = [table.names[at] for at in unused(table, roles)]
    if not request.lines:
        counted = "" if roles.weights is None else f", as often as {table.names[roles.weights]!r} says"
        counting = Remedy("count them by a column", "weights", choices=tuple(map(str, others)))
        remedies = [counting] if others and not counted else []
        notice(Message(f"Read each row of {table.title} as a sequence{counted}", *remedies))
    if roles.weights is None:
        return found
    return found.repeated(_typed(_cells(table, roles.weights)[rows].tolist()), table.names[roles.weights])


def _cell(row: list[str], at: int) -> str:
    return row[at] if at < len(row) else ""


def _cells(table: Table, position: int) -> Any:
    values, codes = whole_column(table, position)
    return np.array([*values, None], object)[codes]


def _typed(cells: list[Any]) -> list[Any]:
    """Numbers, if all the text is numbers or markers of missing values; otherwise the cells as they are."""
    texts = {cell for cell in cells if isinstance(cell, str)}
    numbers = {text: as_value(Notation(stated=True).number(text)) for text in texts}
    if not all(number is not None or is_marker(text) for text, number in numbers.items()):
        return cells
    return [numbers.get(cell, cell) for cell in cells]
