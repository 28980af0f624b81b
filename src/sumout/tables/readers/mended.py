"""A table with other names for some columns, and other values in place of some cells: `rename` and `recode`."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import pyarrow as pa

from sumout.errors import DataError, Message, Remedy, listing
from sumout.labels import Labels, unused_label
from sumout.remedies import NO_HEADER
from sumout.tables.table import TEXT, Cells, Distinct, Table, TableOptions, View, distinct, value_type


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

    def place(self, row: int, position: int) -> str:
        old, new = (f"column {names[position]!r}" for names in (self._table.names, self.names))
        return super().place(row, position).replace(old, new)

    def changed(self, position: int, start: int, cells: Cells) -> Cells:
        if position not in self._recoded:
            return cells
        values, indices = distinct(cells)
        if not isinstance(cells, pa.Array):
            return Distinct([self._meant(position, value) for value in values], indices)
        kind = value_type(cells.type)
        meant = (self._meant(position, value) for value in values)
        typed = [old if new is old else self._as(kind, new, position) for old, new in zip(values, meant, strict=True)]
        plain = TEXT if pa.types.is_string_view(kind) else kind  # Arrow cannot take from views
        recoded = pa.array(typed, plain).take(pa.array(indices, mask=indices < 0))
        return (recoded.dictionary_encode() if pa.types.is_dictionary(cells.type) else recoded).cast(cells.type)

    def _meant(self, position: int, value: object) -> object:
        return self._recoded.get(position, {}).get(str(value).strip(), value)

    def _as(self, kind: Any, value: object, position: int) -> object:
        try:
            return None if value is None else pa.scalar(str(value), TEXT).cast(kind).as_py()
        except pa.ArrowException:
            raise DataError(f"The column {self.names[position]!r} is of the type {kind}, unlike {value!r}") from None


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
