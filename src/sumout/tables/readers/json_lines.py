"""JSON Lines: an object on each line, whose keys are the columns."""

import json
from collections.abc import Iterator

from sumout.tables.form import TableForm
from sumout.tables.notation import Notation
from sumout.tables.readers.faulty_rows import UNREADABLE
from sumout.tables.readers.source import DecodedText
from sumout.tables.readers.spooled import Row, SpooledTable
from sumout.tables.table import MOST_COLUMNS, Table, column_names


def read_json_lines(text: DecodedText) -> Table:
    positions: dict[str, int] = {}
    table = SpooledTable(text.title, _rows(text, positions), Notation())
    table.names = column_names([key.strip() for key in positions], text.title)
    table.header_known, table.form = True, TableForm("json", encoding=str(text.encoding))
    text.faulty.report()
    return table


def _rows(text: DecodedText, positions: dict[str, int]) -> Iterator[Row]:
    """Enters each key in `positions` as it is met."""
    # Numbers stay as they are written, so that a column is typed by the same rule as in CSV.
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, object_pairs_hook=_object)
    for number, line in text.lines():
        try:
            record = decoder.decode(line)
            if not isinstance(record, dict):
                raise ValueError("it has no keys")
            if "\\u" in line:
                json.dumps(record, ensure_ascii=False).encode()  # an escape can stand for half a character
        except (ValueError, RecursionError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else error
            problem = f"In {text.title}, line {number:,} is not one JSON object ({cause}); write an object on each line"
            text.faulty.meet(number, UNREADABLE, problem)
            continue
        row: list[str | None] = [None] * (len(positions) + len(record))
        for key, value in record.items():
            row[positions.setdefault(key, len(positions))] = _cell(value)
        if len(positions) > MOST_COLUMNS:
            return
        yield row[: len(positions)]


def _object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("a key is repeated")
    return record


def _cell(value: object) -> str | None:
    if isinstance(value, str):
        return value.strip() or None
    return None if value is None else str(value)
