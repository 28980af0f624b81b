"""What a model remembers of the table that it was learned from. Loading a model needs this, so it imports little."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from types import MappingProxyType
from typing import Any, Literal, TypeAlias

import numpy as np

from sumout.arguments import is_finite, listed
from sumout.arrays import MISSING, Codes, Floats
from sumout.data.scales import LogScale
from sumout.errors import DataError
from sumout.labels import Label, Labels, fold

Case: TypeAlias = Literal["merge", "keep"]
Kind: TypeAlias = Literal["discrete", "continuous", "log", "binned", "pooled", "date", "ignore"] | Sequence[float]
"""What the user says of a column. A list of numbers gives the cuts of its bins."""
Unknown: TypeAlias = Literal["error", "skip"]
"""What becomes of a value that is no state."""

IGNORED, WEIGHTS = "it was to be ignored", "it holds the weights"
"""The reasons for leaving a column out that are the user's own, and so need no notice."""
INDEX = "it is the index"
DATED = "its month and weekday stand for it"

CALENDAR_PARTS = {
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
}
"""The variables that a column of dates can give, with their states."""

Pools: TypeAlias = Mapping[Label, tuple[Label, ...]]

MANY_STATES = 100
"""With more inferred states than this, a column holds codes, and later rows are bound to bring new ones."""

_LEAST_COUNTS, _MOST_COUNT = 3, 100


@dataclass(frozen=True)
class Column:
    """One column of a `Schema`: a variable as a table shows it.

    Attributes:
        name: The column's name.
        states: The states in order, or None for a continuous column.
        cuts: Where the states are bins of a number, the points between them. A cut belongs to the bin above it.
        bounds: The least and the greatest number that the bins hold, if the model states them.
        inferred: Whether the states are just those that the training rows showed.
        scale: The `LogScale` of a continuous column, if it has one.
        percentiles: Of a binned column's training values, the mean of each of many equal shares, rising.
        pools: Where the states are groups of codes, the codes in each, the commonest first.
        title: The variable's title, by which a table may head its column.

    Example:
        >>> net = sumout.fit([("Age", "Ill")], {"Age": [5, 40, 70], "Ill": [1, 0, 1]}, kinds={"Age": [18]})
        >>> net.schema["Age"]
        Column(name='Age', states=('below 18', '18 and up'), cuts=(18.0,))
    """

    name: Label
    states: tuple[Label, ...] | None = None
    cuts: tuple[float, ...] | None = None
    bounds: tuple[float, float] | None = field(default=None, repr=False)
    inferred: bool = field(default=False, repr=False, compare=False)
    scale: LogScale | None = field(default=None, repr=False)
    percentiles: tuple[float, ...] | None = field(default=None, repr=False, compare=False)
    pools: Pools | None = field(default=None, repr=False, compare=False)
    title: str | None = field(default=None, repr=False, compare=False)

    @classmethod
    def binned(cls, name: Label, cuts: Iterable[float], percentiles: tuple[float, ...] | None = None) -> "Column":
        """A column of bins, each named after its bounds.

        :meta private:
        """
        points = tuple(float(cut) for cut in cuts)
        texts = [str(point).removesuffix(".0") for point in points]
        if not texts:
            return cls(name, ("any",), (), percentiles=percentiles)
        inner = (f"{low} to {high}" for low, high in itertools.pairwise(texts))
        return cls(name, (f"below {texts[0]}", *inner, f"{texts[-1]} and up"), points, percentiles=percentiles)

    @classmethod
    def pooled(cls, name: Label, groups: Iterable[Sequence[Label]]) -> "Column":
        """A column of groups of codes, each named after its first.

        :meta private:
        """
        pools: dict[Label, tuple[Label, ...]] = {f"like {codes[0]}": tuple(codes) for codes in groups}
        return cls(name, tuple(pools), pools=pools)

    @property
    def kind(self) -> str:
        """One of "discrete", "binned" and "continuous"."""
        return "continuous" if self.states is None else "discrete" if self.cuts is None else "binned"

    @cached_property
    def labels(self) -> Labels:
        """The states, for look-up by the label rule.

        :meta private:
        """
        return Labels(self.states or (), "state", repr(self.name))

    @cached_property
    def codes(self) -> tuple[Labels, Codes]:
        """Every value that a cell may hold, a state or a pooled code, and the position of the state that each means.

        :meta private:
        """
        pools = self.pools or {}
        found = {str(v): (v, at) for at, state in enumerate(self.labels.values) for v in (*pools.get(state, ()), state)}
        values, states = zip(*found.values(), strict=True)
        return Labels(values, "code", repr(self.name)), np.array(states, np.int32)

    @property
    def is_open(self) -> bool:
        """Whether the values are codes, of which one that training never saw is no mistake, and no evidence either.

        :meta private:
        """
        return bool(self.pools) or (self.inferred and len(self.labels) > MANY_STATES)

    @cached_property
    def has_numbered_bins(self) -> bool:
        """Whether the bins are named by numbers, of which some would lie in another bin as a measurement.

        :meta private:
        """
        if not self.cuts or not self.labels.are_numbers:
            return False
        numbers = np.array(self.labels.values, np.float64)
        return bool((bin_codes(self.cuts, numbers) != np.arange(len(numbers))).any())

    @cached_property
    def is_count(self) -> bool:
        """Whether the states are the small whole numbers that training happened to see, as of children or visits.

        :meta private:
        """
        counts = [state for state in self.states or () if type(state) is int and 0 <= state < _MOST_COUNT]
        return self.inferred and _LEAST_COUNTS <= len(counts) == len(self.labels) and min(counts) < 10

    def nearest_count(self, value: object) -> int | None:
        """The position of the state that stands for a count which training never saw: the nearest, or the lower of two.

        There is none for a value so far off that it may be a code, as 99 is.

        :meta private:
        """
        if not self.is_count:
            return None
        counts = [*map(int, self.labels.values)]
        count = int(value) if isinstance(value, str) and value.strip().isdecimal() and len(value) < 10 else value
        if isinstance(count, bool) or not is_finite(count) or count % 1 or not 0 <= count <= 2 * max(counts) + 10:
            return None
        return min(range(len(counts)), key=lambda at: (abs(counts[at] - int(count)), counts[at]))


def part_name(column: Label, part: str) -> str:
    return f"{column}_{part}"


def _column_of(variable: Any, inferred: bool, schema: "Schema") -> Column:
    """It shares a node's `labels`, so that what is cached by them serves every model with that node."""
    name, states, cuts = variable.name, variable.states or None, variable.cuts
    percentiles = getattr(variable, "percentiles", None) or (None if cuts is None else schema.percentiles.get(name))
    pools = getattr(variable, "pools", None) or (schema.pools.get(name) if states else None)
    title = getattr(variable, "title", None)
    column = Column(name, states, cuts, variable.bounds, inferred, variable.scale, percentiles, pools, title)
    if "labels" in vars(variable):
        vars(column)["labels"] = variable.labels
    return column


def bin_codes(cuts: Sequence[float] | Floats, numbers: Floats) -> Codes:
    """The bin of each number, or `MISSING` for NaN."""
    return np.where(np.isnan(numbers), MISSING, np.searchsorted(cuts, numbers, side="right")).astype(np.int32)


@dataclass(frozen=True, kw_only=True)
class Schema:
    """How a model reads a table: its columns, and what it was told of the table that it was learned from.

    Every later table is read by it. `schema[name]` gives one `Column`.

    Attributes:
        columns: The `Column` of each variable.
        left_out: Each column of the training table that is no variable, and why.
        missing: The markers of a missing value, or None if nothing was said of them.
        case: "merge" or "keep", for values that differ only in letter case, or None if nothing was said.
        text: The columns that stay text, whatever they hold.
        dates: The order of day, month and year in dates.
        weights: The column that holds each row's weight.
        inferred: The variables whose states are just those that the rows showed, so that more rows may add to them.
        calendar: The columns of dates whose month and weekday are variables, named like `Sold_month`.
        percentiles: Those of each binned `Column` that has them.
        pools: Those of each `Column` of pooled codes.

    Example:
        >>> rows = {"Temp": [36.6, -99, 39.2], "n": [90, 2, 8]}
        >>> schema = sumout.fit(sumout.Graph(nodes=["Temp"]), rows, missing=-99, weights="n").schema
        >>> schema["Temp"].kind, schema.missing, schema.weights
        ('continuous', ('-99',), 'n')
    """

    columns: tuple[Column, ...] = ()
    left_out: Mapping[Label, str] = field(default_factory=dict, hash=False)
    missing: tuple[str, ...] | None = None
    case: Case | None = None
    text: tuple[str, ...] = ()
    dates: str | None = None
    weights: Label | None = None
    inferred: tuple[Label, ...] = field(default=(), repr=False)
    calendar: tuple[Label, ...] = field(default=(), repr=False)
    percentiles: Mapping[Label, tuple[float, ...]] = field(default_factory=dict, repr=False, hash=False)
    pools: Mapping[Label, Pools] = field(default_factory=dict, repr=False, hash=False)

    def __post_init__(self) -> None:
        if self.case not in (None, "merge", "keep"):
            raise DataError(f"case must be 'merge' or 'keep', not {self.case!r}")
        object.__setattr__(self, "left_out", MappingProxyType(dict(self.left_out)))
        for key in ("percentiles", "pools"):  # they outlive the columns, which a network makes again from its nodes
            own = {column.name: value for column in self.columns if (value := getattr(column, key))}
            object.__setattr__(self, key, MappingProxyType({**getattr(self, key), **own}))

    def __getitem__(self, name: Label) -> Column:
        return self.columns[self.names.index(name)]

    def __reduce__(self) -> tuple[Any, ...]:
        """A read-only mapping cannot be pickled, so it travels as a dictionary."""
        given = {each.name: getattr(self, each.name) for each in fields(self)}
        given |= {key: dict(value) for key, value in given.items() if isinstance(value, MappingProxyType)}
        return partial(Schema, **given), ()

    @cached_property
    def names(self) -> Labels:
        """The names of the columns, for look-up by the label rule.

        :meta private:
        """
        return Labels((column.name for column in self.columns), "variable", "the model")

    @cached_property
    def titles(self) -> dict[Label, str]:
        """The title of each variable that has one, unless a column that training left out was headed by it.

        :meta private:
        """
        left_out = {fold(str(name)) for name in self.left_out}
        return {c.name: c.title for c in self.columns if c.title and fold(c.title) not in left_out}

    def over(self, variables: Iterable[Any]) -> "Schema":
        """The same options for a model with these columns or nodes.

        :meta private:
        """
        inferred = set(self.inferred)
        columns = tuple(_column_of(variable, variable.name in inferred, self) for variable in variables)
        still = tuple(column.name for column in columns if column.inferred)
        return replace(self, columns=columns, inferred=still, percentiles={}, pools={})

    def renamed(self, old: Label, new: Label) -> "Schema":
        """The schema once a variable has another name.

        :meta private:
        """
        columns = tuple(replace(column, name=new) if column.name == old else column for column in self.columns)
        text = tuple(str(new) if name == str(old) else name for name in self.text)
        inferred = tuple(new if name == old else name for name in self.inferred)
        percentiles = {new if name == old else name: own for name, own in self.percentiles.items()}
        pools = {new if name == old else name: own for name, own in self.pools.items()}
        return replace(self, columns=columns, text=text, inferred=inferred, percentiles=percentiles, pools=pools)

    def told(self, options: Mapping[str, Any]) -> "Schema":
        """The schema under the options of a call. Markers add to those remembered, and `missing=[]` clears them.

        :meta private:
        """
        changes = {name: options[name] for name in ("case", "dates") if options.get(name) is not None}
        if options.get("missing") is not None:
            markers = [str(marker) for marker in listed(options["missing"]) if marker != ""]
            changes["missing"] = tuple(dict.fromkeys([*(self.missing or ()), *markers] if markers else ()))
        if text := listed(options.get("text")):
            changes["text"] = tuple(dict.fromkeys([*self.text, *map(str, text)]))
        return replace(self, **changes) if changes else self

    def marks(self, value: object) -> bool:
        """Whether a value is one of the markers of a missing value.

        :meta private:
        """
        if not self.missing:
            return False
        if isinstance(value, bool) or not is_finite(value):
            return str(value).strip() in self.missing
        return bool(np.isnan(self.masked(np.array(float(str(value)) if isinstance(value, np.floating) else value))))

    def masked(self, numbers: Floats) -> Floats:
        """An array of measurements with NaN in place of the markers that are numbers. The given one is not changed.

        :meta private:
        """
        for marker in self.missing or ():
            with suppress(ValueError):
                numbers = np.where(numbers == float(marker), np.nan, numbers)
        return numbers
