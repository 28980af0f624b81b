"""The part that each column of a table plays: a model's variable, the rows' weights, or none."""

import difflib
import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from numbers import Real
from types import MappingProxyType
from typing import Any

import numpy as np

from sumout.arguments import listed
from sumout.arrays import Floats
from sumout.data.encode import measurements
from sumout.data.schema import IGNORED, WEIGHTS, Schema
from sumout.errors import DataError, Message, Remedy, listing, notice
from sumout.labels import Label, Labels, fold
from sumout.remedies import NO_HEADER, ignoring
from sumout.tables.readers.mended import require_own_names
from sumout.tables.table import Cells, Table

KINDS = ("discrete", "continuous", "binned", "ignore")
NETWORK_KINDS = (*KINDS, "log", "pooled", "date")
_CASES = "NumCases"  # Netica's column of weights
_UNTITLED: Mapping[Label, str] = MappingProxyType({})
_MOST_OFFERED = 4
_AS_COLUMN = Remedy("make it a column", "reset_index", python="call reset_index()")


def variables_meant(headers: Iterable[Hashable], variables: Labels, titles: Mapping[Label, str]) -> list[list[int]]:
    """For each header, the positions of the variables that it could mean: by name, or else by title.

    Names win. So a title is not looked at if the header is some variable's name, or if its owner's name is a header.
    """
    by_name = [(header, variables.fits(header)) for header in headers]
    named, owners = {variable for _, found in by_name for variable in found}, defaultdict(list)
    for variable, name in enumerate(variables.values if titles else ()):
        if name in titles:
            owners[titles[name]].append(variable)
    known = Labels(owners, "title", "the model")

    def by_title(header: Hashable) -> list[int]:
        found = [variable for at in known.fits(header) for variable in owners[str(known.values[at])]]
        return [] if named.issuperset(found) else found

    return [found or by_title(header) for header, found in by_name]


def match_columns(
    table: Table,
    variables: Labels,
    ignore: Any = (),
    left_out: Collection[Label] = (),
    titles: Mapping[Label, str] = _UNTITLED,
) -> dict[int, int]:
    """The position of each variable that has a column, in rising order, with the position of that column.

    The columns that training `left_out` are expected, so they get no notice and are never taken for misspelt.
    """
    ignored = _ignored(table, ignore)
    headers = {position: name for position, name in enumerate(table.names) if position not in ignored}
    matched: dict[int, int] = {}
    leftover = []
    meanings = variables_meant(headers.values(), variables, titles)
    for (position, name), found in zip(headers.items(), meanings, strict=True):
        if len(found) > 1:
            meant = [variables.values[variable] for variable in found]
            problem = f"The column {name!r} of {table.title} fits more than one variable ({listing(meant)})"
            raise DataError(
                Message(problem, *(_renaming(name, each) for each in meant[:_MOST_OFFERED]), ignoring(name))
            )
        if not found:
            leftover.append(name)
        elif matched.setdefault(found[0], position) != position:
            first = table.names[matched[found[0]]]
            raise DataError(
                Message(
                    f"The columns {first!r} and {name!r} of {table.title} both match the variable "
                    f"{variables.values[found[0]]!r}",
                    *map(ignoring, dict.fromkeys([name, first])),
                )
            )
    for name in table.index_names:
        if any(variable not in matched for variable in variables.fits(name)):
            notice(Message(f"The index {name!r} is not used as evidence", _AS_COLUMN))
    expected = {fold(str(name)) for name in left_out} if leftover else ()
    if strange := [name for name in leftover if fold(str(name)) not in expected]:
        _refuse_misspelt(table, strange, [name for i, name in enumerate(variables.values) if i not in matched])
    if not matched:
        remedies = [NO_HEADER, Remedy("look for the names further down", "skip")] if table.notation else []
        raise DataError(
            Message(
                f"No column of {table.title} matches a variable. Its columns are {listing(leftover) or 'none'}, and "
                f"the variables are {listing(variables.values)}",
                *remedies,
            )
        )
    if strange:
        notice(f"These columns match no variable and are not used as evidence: {listing(strange)}")
    return dict(sorted(matched.items()))


class Roles:
    """Columns are known by their positions in the table. `weights` names a column or gives a number for each row."""

    def __init__(
        self, table: Table, kinds: Any = None, ignore: Any = None, weights: Any = None, words: Sequence[str] = KINDS
    ) -> None:
        self._table, self.headers = table, _headers(table)
        self.kinds = checked_kinds(kinds, self.headers, words)
        ignored = [self.position(name, "ignore") for name in listed(ignore)]
        ignored += [position for position, kind in self.kinds.items() if kind == "ignore"]
        self.left_out = {self.headers.values[position]: IGNORED for position in ignored}
        self._named = isinstance(weights, str | int)
        self.weights_at = [self.position(weights, "weights")] if self._named else []
        """The position of the column of weights, if there is one."""
        self.left_out |= {self.headers.values[position]: WEIGHTS for position in self.weights_at}
        self._weights = None if self._named or weights is None else _as_weights(weights, table)
        self.unused: list[Label] = []
        """The columns that are no variable, and that the user did not account for."""

    @property
    def is_weighted(self) -> bool:
        return bool(self.weights_at) or self._weights is not None

    @property
    def weights_name(self) -> Label | None:
        return self.headers.values[self.weights_at[0]] if self.weights_at else None

    @property
    def index(self) -> list[Label]:
        """The columns that are a frame's index, as a file holds it: under its names, or first and without a name."""
        names, named = self.headers.values, self._table.index_names if self._table.held() is None else ()
        unnamed = names[0] == "column1" and names[1:2] not in ((), ("column2",))
        return [name for at, name in enumerate(names) if name in named or (unnamed and not at)]

    def follow(self, schema: Schema, variables: Iterable[Label] = ()) -> None:
        """Weigh the rows as a model's training rows were, or else as a case file is, unless the call says otherwise."""
        if self.is_weighted:
            return
        if schema.weights is None:
            spoken_for = {
                *variables,
                *schema.names.values,
                *self.left_out,
                *(self.headers.values[i] for i in self.kinds),
            }
            if _CASES in self.headers.values and _CASES not in spoken_for:
                self.weights_at, self.left_out[_CASES] = self.headers.fits(_CASES), WEIGHTS
                notice(f"Each row counts as many times as its {_CASES!r} says. If that is a variable, rename it")
        elif not (found := self.headers.fits(schema.weights)):
            notice(f"The model's rows had their weights in {schema.weights!r}. These have none, so each counts once")
        elif (name := self.headers.values[found[0]]) not in self.left_out:
            self.weights_at, self.left_out[name] = found[:1], WEIGHTS

    def position(self, name: object, option: str) -> int:
        return _position(self.headers, name, option)

    def match(
        self,
        variables: Iterable[Label] | None = None,
        optional: Collection[Label] = (),
        titles: Mapping[Label, str] = _UNTITLED,
    ) -> dict[Label, int]:
        """The column of each variable that has one. Without `variables`, each column not left out is one."""
        free = {name: i for i, name in enumerate(self.headers.values) if name not in self.left_out}
        if variables is None:
            return free
        names = Labels(variables, "variable", "the model")
        meant = dict(zip(free, variables_meant(free, names, titles), strict=True))
        self.unused = [name for name in free if not meant[name]]
        self.left_out |= dict.fromkeys(self.unused, "it is no variable")
        taken = {variable for found in meant.values() for variable in found}
        for variable, name in enumerate(names.values):
            if variable not in taken and (name not in optional or not taken):
                raise DataError(self.no_column(name))
        found = match_columns(self._table, names, list(self.left_out), titles=titles)
        return {names.values[variable]: position for variable, position in found.items()}

    def no_column(self, name: Label) -> str:
        """Say that a variable has no column, and what could be meant."""
        if (found := self.headers.fits(name)) and (why := self.left_out.get(self.headers.values[found[0]])):
            return f"The column of the variable {name!r} is left out, as {why}"
        unused = Labels(self.unused, "column", self._table.title).nearest(name)
        nearest = self.headers.nearest(name) if unused is None else unused
        offer = "" if nearest is None else f" Is the column {nearest!r} meant?"
        columns = listing(self.headers.values)
        problem = f"The variable {name!r} has no column in {self._table.title}.{offer} The columns are {columns}"
        return Message(problem, *([] if unused is None else [_renaming(unused, name)]))

    def weights(self, table: Table, start: int, stop: int, carried: Sequence[Cells]) -> Floats | None:
        """The weights of some rows of the table or of a piece of it. The last of `carried` is their column, if any."""
        if self.weights_at:
            weights = measurements(table, self.weights_at[0], start, carried[-1]).copy()
        elif self._weights is None:
            return None
        elif len(weights := self._weights[start:stop]) < stop - start:
            self.check_length(len(table))
        for row in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))[:1].tolist():
            shown = "missing" if np.isnan(weights[row]) else f"{weights[row]:g}"
            problem = f"In {self._table.title}, the weight of {table.row_name(start + row)} is {shown}"
            remedies = self._other_weights(shown == "missing")
            raise DataError(Message(f"{problem}; a weight is a finite number, 0 or more", *remedies))
        return weights

    def _other_weights(self, is_missing: bool) -> Iterator[Remedy]:
        if (name := self.weights_name) is not None:
            if is_missing:
                yield Remedy("give such rows the weight 0", "recode", {str(name): {"": 0}})
            once = Remedy("", "weights", unset=True) if self._named else ignoring(name)
            yield once._replace(purpose="count every row once")

    def check_length(self, rows: int) -> None:
        """Refuse a table without rows, or with more or fewer than there are weights."""
        if not rows:
            raise DataError(f"There are no rows in {self._table.title}, so nothing can be learned from it")
        if self._weights is not None and len(self._weights) != rows:
            raise DataError(f"There are {len(self._weights):,} weights for {rows:,} rows; give one for each row")


def checked_kinds(kinds: Any, columns: Labels, words: Sequence[str] = KINDS) -> dict[int, Any]:
    """What `kinds=` says of the column at each position: one of the `words`, or a tuple of cuts."""
    if kinds is not None and not isinstance(kinds, Mapping):
        raise DataError(f"kinds maps columns to kinds, such as {{'Age': 'continuous'}}, not {kinds!r}")
    return {_position(columns, name, "kinds"): _kind(name, kind, words) for name, kind in (kinds or {}).items()}


def _position(columns: Labels, name: object, option: str) -> int:
    try:
        return columns.index(name, DataError)
    except DataError as error:
        raise DataError(f"In {option}: {error}") from None


def _kind(name: object, kind: Any, words: Sequence[str]) -> Any:
    if isinstance(kind, str) and kind in words:
        return kind
    cuts: list[Any] = list(kind) if isinstance(kind, Iterable) else [None]
    if not all(isinstance(cut, Real) for cut in cuts) or not np.isfinite(cuts).all() or (np.diff(cuts) <= 0).any():
        raise DataError(f"The kind of {name!r} is {listing(words)} or a list of cuts in rising order, not {kind!r}")
    return tuple(map(float, cuts))


def _as_weights(given: Any, table: Table) -> Floats:
    if table.partitioned:
        raise DataError("On a cluster, weights must be the name of a column")
    with suppress(TypeError, ValueError):
        if (weights := np.asarray(given)).ndim == 1:
            return weights.astype(np.float64)
    raise DataError("weights is the name of a column, or a list with a number for each row")


def _headers(table: Table) -> Labels:
    require_own_names(table.names, table.title)
    if not table.names:
        raise DataError(f"There are no columns in {table.title}, so nothing can be learned from it")
    names = (name if isinstance(name, str | int | np.integer) else str(name) for name in table.names)
    return Labels(names, "column", table.title)


def _ignored(table: Table, ignore: Any) -> set[int]:
    """Every column under each of these names, since a table that is only asked about may repeat one."""
    if not (wanted := listed(ignore)):
        return set()
    columns = Labels(dict.fromkeys(map(str, table.names)), "column", table.title)
    texts = {columns.values[_position(columns, str(name), "ignore")] for name in wanted}
    return {position for position, name in enumerate(table.names) if str(name) in texts}


def _refuse_misspelt(table: Table, leftover: list[Hashable], unmatched: list[Label]) -> None:
    by_numbers: dict[tuple[str, ...], dict[str, Label]] = defaultdict(dict)
    for variable in unmatched:
        numbers, letters = _parts(variable)
        by_numbers[numbers][letters] = variable
    for name in leftover:
        numbers, letters = _parts(name)
        candidates = by_numbers[numbers]
        close = difflib.get_close_matches(letters, candidates, n=1, cutoff=0.8 if len(letters) > 2 else 1)
        if close := close or [other for other in candidates if _one_slip(letters, other)]:
            raise DataError(
                Message(
                    f"The column {name!r} of {table.title} matches no variable. Did you mean {candidates[close[0]]!r}?",
                    _renaming(name, candidates[close[0]]),
                    ignoring(name),
                )
            )


def _renaming(column: Hashable, variable: Label) -> Remedy:
    return Remedy(f"read {column!r} as {variable!r}", "rename", {str(column): str(variable)})


def _parts(name: object) -> tuple[tuple[str, ...], str]:
    """A name's numbers and its letters. Names with different numbers, as X10 and X11, are different on purpose."""
    text = fold(str(name))[:200]
    return tuple(digits.lstrip("0") for digits in re.findall(r"\d+", text)), re.sub(r"[\W\d_]", "", text)


def _one_slip(first: str, second: str) -> bool:
    """Whether one wrong letter or one swap of neighbours parts two words. In short ones difflib misses that."""
    if len(first) != len(second) or len(first) < 3:
        return False
    wrong = [i for i in range(len(first)) if first[i] != second[i]]
    return len(wrong) == 1 or (len(wrong) == 2 and wrong[1] == wrong[0] + 1 and sorted(first) == sorted(second))
