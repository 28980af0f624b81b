"""Weka's ARFF, dense or sparse."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sumout.errors import DataError, listing
from sumout.tables.form import TableForm
from sumout.tables.notation import Notation, number_text
from sumout.tables.readers.faulty_rows import UNREADABLE
from sumout.tables.readers.source import DecodedText
from sumout.tables.readers.spooled import Row, SpooledTable
from sumout.tables.table import Table, column_names

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]++)\s*(\S.*)", re.IGNORECASE)
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[{{}},]|[^\s{{}},%]+")
_PLAIN = re.compile(r"[^\s'\"{}%]*")
_ESCAPE = re.compile(r"\\(?:([0-3]?[0-7]{1,2})|u([0-9a-fA-F]{4})|(.))")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_NUMERIC = ("numeric", "real", "integer")


class _Attribute(NamedTuple):
    name: str
    kind: str
    states: dict[str, None]


def read_arff(text: DecodedText) -> Table:
    attributes: list[_Attribute] = []
    table = SpooledTable(text.title, _rows(text, attributes), Notation(stated=True))
    table.names = column_names([attribute.name for attribute in attributes], text.title)
    table.declared = {at: list(attribute.states) for at, attribute in enumerate(attributes) if attribute.states}
    table.textual = frozenset(at for at, attribute in enumerate(attributes) if attribute.kind not in _NUMERIC)
    table.header_known, table.form = True, TableForm("arff", encoding=str(text.encoding))
    text.faulty.report()
    return table


def _rows(text: DecodedText, attributes: list[_Attribute]) -> Iterator[Row]:
    """Fills `attributes` from the header on the way."""
    in_data = False
    for number, line in text.lines():
        try:
            if line.startswith("%"):
                continue
            if in_data:
                yield _row(line, attributes)
            elif line.lower().startswith("@data") and attributes:
                in_data = True
            elif not line.lower().startswith("@relation"):
                attributes.append(_attribute(line))
        except DataError as error:
            problem = f"In {text.title}, line {number:,}: {error}"
            if not in_data:
                raise DataError(problem) from None
            text.faulty.meet(number, UNREADABLE, problem)
    if not in_data:
        raise DataError(f"{text.title} starts as ARFF, but has no @data line")


def _attribute(line: str) -> _Attribute:
    found = _ATTRIBUTE.fullmatch(line)
    if not found or not (tokens := _tokens(found[2])):
        raise DataError(f"expected '@attribute NAME TYPE', not {line[:60]!r}")
    name, kind = _unquoted(found[1]), tokens[0].lower()
    if kind == "{" and tokens[-1] == "}":
        return _Attribute(name, "nominal", dict.fromkeys(_unquoted(token) for token in tokens[1:-1] if token != ","))
    if kind not in (*_NUMERIC, "string", "date"):
        raise DataError(f"the type of {name!r} is {found[2][:60]!r}, not numeric, string, date or a list in braces")
    return _Attribute(name, kind, {})


def _row(line: str, attributes: list[_Attribute]) -> Row:
    tokens = line.split(",") if _PLAIN.fullmatch(line) else _tokens(line)
    cells = [token for token in tokens if token != ","]
    if "{" in cells[1:]:
        raise DataError("the row has a weight, which sumout cannot use; remove it")
    if cells[:1] == ["{"]:
        return _sparse(cells, attributes)
    if cells[len(attributes) :] == [""]:  # a comma at the end of the row
        cells.pop()
    if len(cells) != len(attributes):
        raise DataError(f"there are {len(cells)} values for {len(attributes)} attributes")
    return list(map(_value, cells, attributes))


def _sparse(cells: list[str], attributes: list[_Attribute]) -> Row:
    """A value that is left out is 0, or the first state."""
    row: list[str | None] = [next(iter(attribute.states), "0") for attribute in attributes]
    if cells[-1] != "}" or len(cells) % 2:
        raise DataError("a sparse row must be pairs of a position and a value, in braces")
    for index, cell in zip(cells[1:-1:2], cells[2:-1:2], strict=True):
        if not (index.isdecimal() and len(index) < 10 and int(index) < len(row)):
            raise DataError(f"{index!r} is not the position of an attribute")
        row[int(index)] = _value(cell, attributes[int(index)])
    return row


def _value(token: str, attribute: _Attribute) -> str | None:
    if token in ("?", ""):
        return None
    value = _unquoted(token)
    if attribute.kind in _NUMERIC:
        try:
            return number_text(float(value))
        except ValueError:
            raise DataError(f"{value!r} is not a number, as {attribute.name!r} is declared to be") from None
    if attribute.kind == "nominal" and value not in attribute.states:
        raise DataError(f"{value!r} is not declared for {attribute.name!r}, which has {listing(attribute.states)}")
    return value


def _tokens(text: str) -> list[str]:
    return [token for token in _TOKEN.findall(text) if not token.startswith("%")]


def _unquoted(token: str) -> str:
    if not token.startswith(("'", '"')):
        return token
    if len(token) < 2 or token[-1] != token[0]:
        raise DataError(f"the quote in {token[:60]!r} is never closed")
    if "\\" not in token:
        return token[1:-1]
    # A character beyond the first 65,536 is escaped as two halves.
    return _ESCAPE.sub(_unescaped, token[1:-1]).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _unescaped(escape: re.Match[str]) -> str:
    octal, hexadecimal, other = escape.groups()
    return _ESCAPES.get(other, other) if other else chr(int(octal, 8) if octal else int(hexadecimal, 16))
