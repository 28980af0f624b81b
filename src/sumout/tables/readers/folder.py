"""A folder, a glob or a list of files as one table."""

import bisect
import copy
import glob
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from sumout.errors import DataError, Message, listing
from sumout.labels import Labels
from sumout.remedies import NO_HEADER
from sumout.tables.notation import Notation
from sumout.tables.readers.source import LONGEST_LINE
from sumout.tables.readers.versioned import current_files
from sumout.tables.table import TEXT, Chunk, Table, ordered_columns, value_type

_TABLE_NAME = re.compile(
    r".*\.(parquet|parq|pq|xls[xmb]?|ods|(csv|tsv|arff|jsonl|ndjson|cas)(\.(gz|bz2|xz|zst|zip))?)", re.IGNORECASE
)
_ASIDE = re.compile(
    r"(_[^.]*|.*~|(read[ _-]?me|licen[cs]e|copying|notes?|sources?|changelog|codebook|requirements)\b.*"
    r"|makefile|manifest|thumbs\.db|.*sums(\.txt)?|.*\.(md|rst|pdf|docx?|pptx?|rtf|html?|tex|names|log|png|jpe?g|gif|svg"
    r"|py|pyc|ipynb|r|rmd|sh|sql|ya?ml|toml|ini|cfg|xml|crc|md5|sha\d*|bak|orig|old|tmp|lock"
    r"|bif|xmlbif|bifxml|net|xdsl|dne|dsc|uai|dot)(\.gz)?)",
    re.IGNORECASE,
)
"""The names of what lies beside tables: documents, code, models, backups, and the marks of Spark and Excel."""

_JSON_ROWS = re.compile(rb'\s*(\[\s*\{|\{(?!\s*"format").*\}\s*\n\s*\{)')
_UNSET = ("", "__HIVE_DEFAULT_PARTITION__")


def paths_in(source: Any) -> list[str]:
    """The path or paths, or none for other data. A list starts with a path object, or text named like a table."""
    first = source[0] if isinstance(source, list | tuple) and source else None
    several = isinstance(first, os.PathLike) or (isinstance(first, str) and _TABLE_NAME.fullmatch(first))
    given = source if several else [source]
    return list(map(os.path.expanduser, given)) if all(isinstance(each, str | os.PathLike) for each in given) else []


def files_of(path: str) -> list[str]:
    """The files that a folder or a glob stands for, with part 9 before part 10. Any other path stands for itself."""
    if path == "-":
        return [path]
    if os.path.isdir(path):
        inside = glob.glob("**", root_dir=path, recursive=True)
        found = [os.path.join(path, name) for name in inside if _is_part(path, name)]
    elif not os.path.exists(path) and re.search(r"[*?\[]", path):
        found = glob.glob(path, recursive=True)
    else:
        return [path]
    files = current_files(name for name in found if os.path.isfile(name) and os.path.getsize(name))
    if not files:
        raise DataError(f"{path} holds no table: there is no file of rows there")
    return sorted(files, key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name))


def _is_part(folder: str, path: str) -> bool:
    """Whether a file may hold rows. Only known kinds do not, so an unreadable one is an error, not a loss."""
    *folders, name = path.split(os.sep)
    if name.startswith("~$") or any(part.startswith("_") and "=" not in part for part in folders):  # unfinished work
        return False
    if name.lower().endswith(".json") and os.path.isfile(place := os.path.join(folder, path)):
        with open(place, "rb") as file:
            return bool(_JSON_ROWS.match(file.read(LONGEST_LINE)))
    return bool(_TABLE_NAME.fullmatch(name) or not _ASIDE.fullmatch(name))


class JoinedTable(Table):
    """The rows of each part in turn. A folder named like `year=2024` gives its files a column."""

    def __init__(self, paths: Sequence[str], parts: Sequence[Table]) -> None:
        first = parts[0]
        self.title = paths[0] if len(paths) == 1 else f"the list of {listing(paths, 3)}"
        self._parts, self.form = parts, first.form
        self._starts = [0]
        self._orders = [_order(first, part) for part in parts]
        self._keys = _folder_columns(paths, parts)
        self.names = [*first.names, *self._keys]
        self.textual, self.header_known, self.index_names = first.textual, first.header_known, first.index_names
        self.declared = {at: self._states(at) for at in first.declared}
        if first.notation:
            alike = len({part.notation for part in parts}) == 1  # or else one file says nothing of another's numbers
            self.notation = first.notation if alike else Notation("")
            self.marks_vary = alike and any(part.marks_vary for part in parts)
            for part, order in zip(parts, self._orders, strict=True):
                own = {position: part.notations[at] for position, at in enumerate(order) if at in part.notations}
                self.notations = {**self.notations, **own} if alike else {}
        else:
            self._keys = {name: _narrowed(values) for name, values in self._keys.items()}
            self.schema = pa.schema([*self._fields(), *((name, values.type) for name, values in self._keys.items())])

    def __len__(self) -> int:
        return sum(map(len, self._parts))

    def expected_rows(self) -> int:
        return sum(part.expected_rows() for part in self._parts)

    def chunks(self, positions: Sequence[int], size: int) -> Iterator[Chunk]:
        for number, (part, order) in enumerate(zip(self._parts, self._orders, strict=True)):
            offset, stop = self._starts[number], 0
            own = [at for at in positions if at < len(order)]
            for start, stop, columns in part.chunks([order[at] for at in own], size):
                found = {at: self._cast(cells, at, part) for at, cells in zip(own, columns, strict=True)}
                for at in set(positions) - found.keys():
                    found[at] = pa.repeat(self._keys[str(self.names[at])][number], stop - start)
                yield Chunk(offset + start, offset + stop, [found[at] for at in positions])
            self._starts[number + 1 : number + 2] = [offset + stop]

    def only(self, number: int, part: Table) -> "JoinedTable":
        """The same columns, over `part` alone, which holds rows of the file with this number."""
        table = copy.copy(self)
        table._parts, table._orders, table._starts = [part], [self._orders[number]], [0]
        table._keys = {name: values.take([number]) for name, values in self._keys.items()}
        return table

    def starts_file(self, row: int) -> bool:
        return self._starts[bisect.bisect_right(self._starts, row) - 1] == row

    def place(self, row: int, position: int) -> str:
        return f"In {self.row_name(row)}, column {self.names[position]!r}"

    def row_name(self, row: int) -> str:
        number = min(bisect.bisect_right(self._starts, row), len(self._parts)) - 1
        return f"{self._parts[number].title}, {self._parts[number].row_name(row - self._starts[number])}"

    def _states(self, position: int) -> list[Any]:
        """The states that the parts declare for a column. Only categories that have no order may differ."""
        first = self._parts[0]
        states = dict.fromkeys(first.declared[position])
        fixed = first.schema is None or position in ordered_columns(first.schema)
        for part, order in zip(self._parts, self._orders, strict=True):
            own = part.declared.get(order[position], ())
            if fixed and own and own != first.declared[position]:
                raise DataError(f"{first.title} and {part.title} declare different states")
            states |= dict.fromkeys(own)
        return list(states)

    def _fields(self) -> Iterator[Any]:
        """For each column, a type that holds it in every part. An empty part may have any."""
        filled = [pair for pair in zip(self._parts, self._orders, strict=True) if len(pair[0])]
        for position, name in enumerate(self._parts[0].names):
            kinds = {part.schema.field(order[position]).type: part for part, order in filled}
            if len(kinds) > 1 and not all(map(pa.types.is_dictionary, kinds)):
                kinds = {value_type(kind): part for kind, part in kinds.items()}
            schemas = [pa.schema([(name, kind)]) for kind in kinds or [self._parts[0].schema.field(position).type]]
            try:
                yield pa.unify_schemas(schemas, promote_options="permissive").field(0)
            except pa.ArrowException:
                found = " and ".join(f"{kind} in {part.title}" for kind, part in kinds.items())
                raise DataError(f"The column {name!r} is {found}; give it one type") from None

    def _cast(self, cells: Any, position: int, part: Table) -> Any:
        try:
            return cells if self.schema is None else cells.cast(self.schema.field(position).type)
        except pa.ArrowException as error:
            raise DataError(
                f"In {part.title}, column {self.names[position]!r} does not fit the rest: {error}"
            ) from None


def _order(first: Table, part: Table) -> list[int]:
    """Where each column of the first part is in another."""
    if (first.notation is None) != (part.notation is None):
        raise DataError(f"Only one of {first.title} and {part.title} is Parquet; pick one kind with a glob, as '*.csv'")
    order = list(range(len(part.names)))
    if part.names != first.names:
        names = Labels(part.names, "column", part.title)
        found = [names.fits(name) for name in first.names]
        order = [fits[0] for fits in found if len(fits) == 1]
        lacking = [name for name, fits in zip(first.names, found, strict=True) if len(fits) != 1]
        extra = [part.names[at] for at in sorted(set(range(len(names))) - set(order))]
        if lacking or extra or len(order) != len(names):
            raise DataError(
                Message(
                    f"{first.title} and {part.title} do not have the same columns: {listing(lacking + extra)} is in "
                    "only one. Pick the files with a glob, as '*.csv'",
                    NO_HEADER,
                )
            )
    return order


def _folder_columns(paths: Sequence[str], parts: Sequence[Table]) -> dict[str, Any]:
    """Each part's value for the columns that folders name, below the one that all the paths share."""
    roots = (path if os.path.isdir(path) else os.path.dirname(re.split(r"[*?\[]", path)[0]) for path in paths)
    root = os.path.commonpath(list(map(os.path.abspath, roots)))
    folders = [os.path.relpath(part.title, root).split(os.sep)[:-1] for part in parts]
    pairs = [dict(unquote(name).split("=", 1) for name in names if "=" in name) for names in folders]
    names = dict.fromkeys(name for found in pairs for name in found if name not in parts[0].names)
    texts = {name: [found.get(name, "") for found in pairs] for name in names}
    return {name: pa.array([None if text in _UNSET else text for text in texts[name]], TEXT) for name in names}


def _narrowed(texts: Any) -> Any:
    whole = all(text is None or re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in texts.to_pylist())
    return texts.cast(pa.int64()) if whole else texts
