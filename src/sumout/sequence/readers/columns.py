"""The columns of a table as steps, and as the ids, labels and weights of sequences."""

import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sumout.arrays import Ints
from sumout.data.encode import whole_column, whole_numbers
from sumout.data.numerals import holds_numerals
from sumout.data.schema import Schema
from sumout.data.summary import FEW, ColumnSummary, is_numeric, settled_values, spelled, summarise
from sumout.errors import DataError, Message, Remedy, listing, notice
from sumout.labels import Label, Labels, fold
from sumout.sequence.readers.names import suggests
from sumout.sequence.readers.recipe import ReadRequest, are_amounts
from sumout.tables.markers import is_marker
from sumout.tables.table import Table


def steps_in(
    table: Table, columns: list[int], order: Ints, bounds: Ints, request: ReadRequest
) -> tuple[str, list[Any]]:
    """The unit, and the sequences that the rows in this `order` make when they are cut at the `bounds`."""
    typed, names = table.typed(), [str(table.names[at]) for at in columns]
    if not (unit := request.unit or ("events" if request.states else None)):
        unit = "numbers" if len(columns) > 1 else _likely_unit(typed, columns[0], order, request)
        if len(columns) > 1 and not request.symbolic and any(holds_labels(table, at) for at in columns):
            unit = "records"
    if unit in ("numbers", "records"):
        rows = pd.DataFrame(whole_numbers(table, columns)) if unit == "numbers" else records_in(table, columns)
        whole = rows.take(order).set_axis(names, axis=1).reset_index(drop=True)
        return unit, [whole[start:stop] for start, stop in pairwise(bounds)]
    if len(columns) > 1:
        raise DataError(f"Events stand in one column, not in {listing(names)}")
    events, places = events_in(table, columns[0], request.schema, request.states)
    events = events[places[order]]
    return unit, [events[start:stop].tolist() for start, stop in pairwise(bounds)]


def records_in(table: Table, columns: Iterable[int]) -> pd.DataFrame:
    """Columns of numbers as floats, and the others as they stand, for a model to match with its symbols."""
    found = {}
    for at in columns:
        if holds_labels(table, at):
            values, codes = _composed(table.typed(), at)
            found[at] = pd.Series(np.array([*values, None], object)[codes], dtype=object)
        else:
            found[at] = pd.Series(whole_numbers(table, [at])[:, 0])
    return pd.DataFrame(found)


def holds_labels(table: Table, position: int) -> bool:
    """Whether a column holds text or booleans. Among fractions, those would be mistakes."""
    summary = summarise(table.typed(), {position: ColumnSummary()}, [position], lambda *_: None)[0].columns[position]
    if position in table.textual or not (summary.counts and table.declared.get(position) is None):
        return bool(summary.counts)
    if any(isinstance(value, float) for _, value in summary.counts):
        return False
    return not (is_numeric(summary) or holds_numerals(summary, marked=bool(table.stated.get("missing"))))


def holds_measurements(table: Table, position: int) -> bool:
    """Whether a column holds fractions, or whole numbers that are plainly amounts."""
    values, codes = _numbers(table.typed(), position)
    return float in set(map(type, values)) or _holds_amounts(table, position, values, codes)


def position_of(headers: Labels, name: Any, role: str) -> int | None:
    if name not in (None, "") and len(headers.fits(str(name))) != 1:
        raise DataError(f"{headers.mismatch(name)}. Name the {role} with {role}= (--{role}), or give '' for none")
    return None if name in (None, "") else headers.index(str(name))


def only(table: Table, found: list[int], ambiguity: str, choosing: Remedy, *others: Remedy) -> int | None:
    """The one column that was found, if any. Several are an error, and become the choices of a remedy."""
    if len(found) > 1:
        names = tuple(str(table.names[at]) for at in found)
        raise DataError(
            Message(f"Any of {listing(names)} could {ambiguity}", choosing._replace(choices=names), *others)
        )
    return found[0] if found else None


def keys_in(table: Table, position: int, schema: Schema, what: str) -> tuple[Ints, Any]:
    """Each row's place among the values of a column in which none may be missing, so that NA is a name; and those."""
    values, codes = _composed(table, position)
    # Ids can be as many as rows, so they go through the rules for states only where some are spelt alike.
    if position not in table.textual and len({fold(str(value)) for value in values}) < len(values):
        schema, counts = replace(schema, missing=schema.missing or ()), np.bincount(codes[codes >= 0])
        values = settled_values(str(table.names[position]), values, counts, schema)
    places, keys = pd.factorize(np.array([*values, None], object))
    if (codes := places[codes]).min() < 0:
        raise DataError(f"{table.place(int(codes.argmin()), position)} is missing, and every row needs {what}")
    return codes, keys


def one_for_each(table: Table, position: int, schema: Schema, owners: Ints, what: str) -> list[Any]:
    """Each sequence's value in a column that may not change within one."""
    codes, values = keys_in(table, position, schema, f"a {what}")
    firsts = codes[np.unique(owners, return_index=True)[1]]
    for row in np.flatnonzero(codes != firsts[owners])[:1].tolist():
        raise DataError(
            f"{table.place(row, position)}: {values[codes[row]]!r} differs from {values[firsts[owners[row]]]!r} "
            f"earlier in its sequence. A {what} belongs to a whole sequence"
        )
    return [values[code] for code in firsts]


def _likely_unit(table: Table, position: int, order: Ints, request: ReadRequest) -> str:
    values, codes = _numbers(table, position)
    if float in (kinds := set(map(type, values))):
        return "numbers"
    if not request.symbolic and _holds_amounts(table, position, values, codes[order]):
        as_codes = Remedy("take them as codes", "unit", "events")
        notice(Message(f"The numbers in {table.names[position]!r} are measurements", as_codes))
        return "numbers"
    if len(values) > FEW and str not in kinds and not request.symbolic:
        as_amounts = Remedy("take them as measurements", "unit", "numbers")
        notice(Message(f"Each number in {table.names[position]!r} is an event", as_amounts))
    return "events"


def _numbers(table: Table, position: int) -> tuple[list[Any], Ints]:
    """As `whole_column`, but where markers of a missing value have made text of numbers, they are numbers again."""
    values, codes = whole_column(table, position)
    summary = ColumnSummary.of(values, np.bincount(codes[codes >= 0], minlength=len(values)))
    if position in table.textual or not holds_numerals(summary, marked=bool(table.stated.get("missing"))):
        return values, codes
    return [None if is_marker(value) else spelled(value) for value in values], codes


def _holds_amounts(table: Table, position: int, values: list[Any], codes: Ints) -> bool:
    named = any(suggests(table.names[position], role) for role in ("id", "event"))
    if named or position in table.textual or not all(type(x) is int or x is None for x in values):
        return False
    return are_amounts(np.array([x if type(x) is int else np.nan for x in [*values, None]], float)[codes])


def _composed(table: Table, position: int) -> tuple[list[Any], Ints]:
    """As `whole_column`. Symbols match exactly, so accents are composed as they are when typed."""
    values, codes = whole_column(table, position)
    values = list(map(str, values)) if position in table.textual else values
    return [unicodedata.normalize("NFC", value) if isinstance(value, str) else value for value in values], codes


def events_in(
    table: Table, position: int, schema: Schema, states: tuple[Label, ...]
) -> tuple[NDArray[np.object_], Ints]:
    """The different events, with None for a missing one, and each row's place among them.

    One that means one of a model's `states` is that state.
    """
    table = table.typed()
    (values, codes), known = _composed(table, position), Labels(states, "state", "the model")
    matches = [known.fits(value) for value in values]
    meant = [states[at[0]] if len(at) == 1 else value for value, at in zip(values, matches, strict=True)]
    result, new = np.array([*meant, None], object), [i for i, at in enumerate(matches) if not at]
    if position not in table.textual:
        counts = np.bincount(codes[codes >= 0], minlength=len(values))[new]
        result[new] = settled_values(str(table.names[position]), result[new].tolist(), counts, schema)
    return result, codes
