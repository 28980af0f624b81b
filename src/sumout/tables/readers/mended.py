"""A table with other names for some columns, and other values in place of some cells: `rename` and `recode`."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from sumout.errors import DataError, Message, Remedy, listing
from sumout.labels import Labels, unused_label
from sumout.remedies import NO_HEADER
from sumout.tables.notation import is_missing_text
from sumout.tables.table import TEXT, Cells, Distinct, Table, TableOptions, View, distinct, is_null, value_type


class MendedTable(View):
    """`recode` knows a column by its new name, as every other option does."""

    def __init__(self, table: Table, options: TableOptions) -> None:
        super().__init__(table)
        names = list(table.names)
        for old, new in _mapping(options.get("rename"), "rename").items():
            if not str(new).strip():
                raise DataError(f"The new name of the column {old!r} is empty")
            names[_position(table.names, old, table.title)] = new
        self.names = names
        self.index_names = [new for old, new in zip(table.names, names, strict=True) if old in table.index_names]
        self._recoded = {
            _position(names, name, table.title): {
                str(old).strip(): None if new in (None, "") else new for old, new in _mapping(pairs, "recode").items()
            }
            for name, pairs in _mapping(options.get("recode"), "recode").items()
        }
        self.has_changed_cells |= bool(self._recoded)
        self.declared = {
            at: [state for state in dict.fromkeys(self._meant(at, each) for each in states) if state is not None]
            for at, states in table.declared.items()
        }
        for at in self._recoded if self.schema else ():
            field = self.schema.field(at)
            self.schema = self.schema.set(at, field.with_type(self._type(at, field.type)))

    def place(self, row: int, position: int) -> str:
        old, new = (f"column {names[position]!r}" for names in (self._table.names, self.names))
        return super().place(row, position).replace(old, new)

    def changed(self, position: int, start: int, cells: Cells) -> Cells:
        if position not in self._recoded:
            return cells
        values, indices = distinct(cells)
        if "" in self._recoded[position] and (indices < 0).any():
            values, indices = [*values, None], np.where(indices < 0, len(values), indices.astype(np.int64))
        meant = [self._meant(position, value) for value in values]
        if not isinstance(cells, pa.Array):
            return Distinct(meant, indices)
        whole = self._type(position, cells.type)
        kind, keeps = value_type(whole), whole == cells.type
        typed = [old if keeps and new is old else _as(kind, new) for old, new in zip(values, meant, strict=True)]
        plain = TEXT if pa.types.is_string_view(kind) else kind  # Arrow cannot take from views
        recoded = pa.array(typed, plain).take(pa.array(indices, mask=indices < 0))
        return (recoded.dictionary_encode() if pa.types.is_dictionary(whole) else recoded).cast(whole)

    def _meant(self, position: int, value: object) -> object:
        pairs, text = self._recoded.get(position, {}), "" if is_null(value) else str(value).strip()
        return pairs.get("" if text not in pairs and is_missing_text(text) else text, value)

    def _type(self, position: int, kind: Any) -> Any:
        """A column becomes text if its Arrow type cannot hold the new values."""
        try:
            for value in self._recoded[position].values():
                _as(value_type(kind), value)
        except pa.ArrowException:
            return TEXT
        return kind


def _as(kind: Any, value: object) -> object:
    return None if is_null(value) else pa.scalar(str(value), TEXT).cast(kind).as_py()


def require_own_names(names: Sequence[Hashable], title: str) -> None:
    """Refuse columns that share a name. It may be that the first row is no header."""
    texts = list(map(str, names))
    if not (repeated := [text for text, count in Counter(texts).items() if count > 1]):
        return
    taken, seen, numbered = set(texts), Counter[str](), {}
    for number, text in enumerate(texts, 1):
        seen[text] += 1
        if seen[text] > 1:
            numbered[number] = unused_label(f"{text}_{seen[text]}", taken)
            taken.add(numbered[number])
    problem = f"More than one column of {title} is named {listing(repeated)}"
    raise DataError(Message(problem, NO_HEADER, Remedy("number the names that repeat", "rename", numbered)))


def _mapping(given: object, option: str) -> Mapping[Any, Any]:
    if given is not None and not isinstance(given, Mapping):
        example = "{'Smokng': 'Smoking'}" if option == "rename" else "{'Smoker': {'often': 'yes'}}"
        raise DataError(f"{option} takes a mapping such as {example}, not {given!r}")
    return given or {}


def _position(names: Sequence[Hashable], wanted: object, title: str) -> int:
    """Of the first column with this name or, if there is none, of the column with this number from 1."""
    texts = list(map(str, names))
    columns = Labels(dict.fromkeys(texts), "column", title)
    is_name = wanted in names if isinstance(wanted, int) else str(wanted) in columns
    if not is_name and str(wanted) in map(str, range(1, len(names) + 1)):
        return int(str(wanted)) - 1
    return texts.index(str(columns.match(str(wanted), DataError)))
