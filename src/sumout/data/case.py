"""One case, read by a model's schema as a row of a table is."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from sumout.arguments import is_finite
from sumout.arrays import MISSING
from sumout.data.calendar import calendar_findings
from sumout.data.encode import UNKNOWN, code_of, note_nearest, note_unseen, number_of
from sumout.data.matching import variables_meant
from sumout.data.schema import Column, Schema
from sumout.errors import DataError
from sumout.labels import fold
from sumout.tables.notation import Notation


def read_case(schema: Schema, case: Any) -> Any:
    """The evidence in a mapping or a frame's row, without its missing values and the columns that training left out.

    Whatever cannot be read is passed on, for the model to refuse in its own words.
    """
    if not (isinstance(case, Mapping) or (hasattr(case, "items") and getattr(case, "ndim", 0) == 1)):
        return case
    if dated := {key: name for name in schema.calendar for key in case.keys() if fold(str(key)) == fold(str(name))}:  # noqa: SIM118
        parts = (
            calendar_findings(schema, name, None if schema.marks(case[key]) else case[key])
            for key, name in dated.items()
        )
        case = {k: v for each in parts for k, v in each.items()} | {k: v for k, v in case.items() if k not in dated}
    meant = variables_meant(case.keys(), schema.names, schema.titles)
    cells = [(name, value, found) for (name, value), found in zip(case.items(), meant, strict=True)]
    if not any(found for *_, found in cells):
        return case
    left_out, evidence = {fold(str(name)) for name in schema.left_out}, {}
    for name, value, found in cells:
        if not found and fold(str(name)) in left_out:
            continue
        is_cell = len(found) == 1 and not isinstance(value, Mapping | set | frozenset | list | tuple | np.ndarray)
        if is_cell and (schema.marks(value) or (value := _finding(schema.columns[found[0]], value)) is None):
            continue
        is_title = len(found) == 1 and name not in schema.names and schema.columns[found[0]].name not in evidence
        evidence[schema.columns[found[0]].name if is_title else name] = value
    return evidence


def _finding(column: Column, value: object) -> object:
    """A cell as the evidence that it is, or None if it is missing."""
    if value in column.labels:
        return value
    with suppress(DataError):
        if column.kind != "discrete":  # the node finds the bin, and knows its range
            return number if is_finite(number := number_of(value, Notation())) else None
        if column.is_open:
            codes, states = column.codes
            note_unseen(int((code := code_of(codes, None, value, None)) == UNKNOWN), [column.name])
            return column.labels.values[states[code]] if code >= 0 else None
        if (code := code_of(column.labels, None, value, None)) != UNKNOWN:
            return None if code == MISSING else column.labels.values[code]
        if (nearest := column.nearest_count(value)) is not None:
            note_nearest(1, [column.name])
            return column.labels.values[nearest]
    return value
