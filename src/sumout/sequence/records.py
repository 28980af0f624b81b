"""Sequences whose steps are records: a symbol, a count or a measurement in each column."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sumout.arrays import MISSING, Codes, Floats
from sumout.data.schema import Column
from sumout.distributions.gaussian.arguments import as_names, positions_of
from sumout.distributions.poisson import MOST_COUNT, are_counts
from sumout.errors import DataError, listing
from sumout.labels import Label, Labels
from sumout.sequence.readers.recipe import Recipe, recipe_of, schema_of
from sumout.sequence.series import Measurements, keyed, series_list
from sumout.sequence.steps import TimeSteps, described, is_file, is_sequence, only_sequence
from sumout.sequence.symbols import Alphabet

if TYPE_CHECKING:
    import pandas as pd

_ROWS_FOR_A_CODE = 5
"""Whole numbers that repeat less often than this are no codes."""


class Records(Measurements):
    """`alphabets` has the symbols of some variables, and `counts` lists others, by position. The rest are real.

    A symbol is held as its code, among the numbers of its step.
    """

    def __init__(
        self, names: Labels, alphabets: Mapping[int, Alphabet], counts: Iterable[int] = (), recipe: Recipe | None = None
    ) -> None:
        super().__init__(names, recipe)
        self.alphabets, self.counts = dict(alphabets), frozenset(counts)
        self.numeric = tuple(at for at in range(len(names)) if at not in alphabets)
        self.unit = "records" if alphabets else "numbers"

    @property
    def columns(self) -> list[Column]:
        states = {at: alphabet.states for at, alphabet in self.alphabets.items()}
        return [Column(name, states.get(at)) for at, name in enumerate(self.variables)]

    def with_recipe(self, recipe: Recipe | None) -> Self:
        if recipe and recipe.columns and set(recipe.columns) > set(own := tuple(map(str, self.variables))):
            recipe = recipe._replace(columns=own)  # later tables need not have what was left out
        return type(self)(self.names, self.alphabets, self.counts, recipe)

    def encode(self, sequence: Any) -> TimeSteps:
        if isinstance(sequence, str) or is_file(sequence):
            sequence = only_sequence(sequence, self)
        return self._encoded([sequence])

    def encode_all(self, sequences: Any) -> TimeSteps:
        return self._encoded(series_list(sequences, None, self))

    def decode(self, values: Floats) -> Any:
        """An array for one number, and otherwise a frame."""
        import pandas as pd

        columns: dict[Label, Any] = dict(zip(self.variables, values.T, strict=True))
        for at in self.counts:
            columns[self.variables[at]] = values[:, at].astype(np.int64)
        for at, alphabet in self.alphabets.items():
            columns[self.variables[at]] = alphabet.decode(codes_in(values[:, at]))
        return columns[self.variables[0]] if self.numeric and len(columns) == 1 else pd.DataFrame(columns)

    def frame(self, sequence: Any) -> "pd.DataFrame":
        frame = self._selected(_frame(sequence, self.recipe, len(self.names)))
        return frame.set_axis(list(map(str, self.variables)), axis=1).reset_index(drop=True)

    def _encoded(self, sequences: Sequence[Any]) -> TimeSteps:
        if self.alphabets:
            frames = [self._selected(_frame(each, self.recipe, len(self.names))) for each in sequences]
            return self.checked(self._coded(frames))
        return self.checked(self._steps(sequences))

    def checked(self, steps: TimeSteps) -> TimeSteps:
        """Refuse a count that is none."""
        for at in sorted(self.counts):
            for step in np.flatnonzero(~are_counts(np.nan_to_num(column := steps.values[:, at])))[:1]:
                raise DataError(
                    f"{self.variables[at]!r} is a count, a whole number from 0 to {MOST_COUNT:g}, but step {step:,} "
                    f"holds {column[step]:g}"
                )
        return steps

    def _selected(self, frame: "pd.DataFrame") -> "pd.DataFrame":
        """The variables' columns. They are matched by name wherever both they and the variables have names."""
        keys, d = list[Any](frame.columns), len(self.names)
        if tuple(keys) == self.variables:
            return frame
        if not len(frame):
            return frame.reindex(columns=list(self.variables))
        numbered = self.variables == tuple(range(d)) and not all(map(self.names.fits, keys))
        if not (numbered or keys == list(range(len(keys)))):
            frame = frame.iloc[:, positions_of(keys, self.names, "The sequence", DataError)]
        elif len(keys) != d:
            raise DataError(f"Each step needs a value for each of {listing(self.variables)}, but has {len(keys):,}")
        return frame.set_axis(list(self.variables), axis=1)

    def _coded(self, frames: Sequence["pd.DataFrame"]) -> TimeSteps:
        from sumout.data.encode import whole_numbers  # it loads Arrow
        from sumout.data.inputs import open_data
        from sumout.sequence.readers.columns import events_in

        bounds = np.cumsum([0, *map(len, frames)], dtype=np.int64)
        values, unseen, strange = np.empty((bounds[-1], len(self.names))), list[Label](), np.full(bounds[-1], MISSING)
        if not len(values):
            return TimeSteps(values, bounds)
        table = open_data(joined_frames(frames), self._schema)
        if self.numeric:
            values[:, self.numeric] = whole_numbers(table, self.numeric)
        for at, alphabet in self.alphabets.items():
            events, places = events_in(table, at, self._schema, alphabet.states)
            symbols = [str(event) if isinstance(event, float) else event for event in events]
            codes = np.array(alphabet.codes(symbols))
            values[:, at] = np.where(codes == MISSING, np.nan, codes)[places]
            for place in np.flatnonzero(codes == len(alphabet)).tolist():
                strange[places == place] = len(unseen)
                unseen.append(f"{self.variables[at]}={symbols[place]}")
        return TimeSteps(self._within_limit(values), bounds, tuple(unseen), which_unseen=strange[strange >= 0])


def codes_in(column: Floats) -> Codes:
    return np.where(np.isnan(column), MISSING, column).astype(np.int32)


def learn_records(sequences: list[Any], symbolic: Collection[Label], numeric: Collection[Label]) -> Records:
    """The variables of training sequences, typed by the rules of every table, but for those said to be of a kind."""
    from sumout.data.source import DataSource, report_left_out  # it loads Arrow

    recipe = recipe_of(sequences)
    if not (frames := [frame for each in sequences if len(frame := _frame(each, recipe))]):
        raise DataError("The sequences hold no values, so there is nothing to fit")
    names = as_names(keys := list[Any](frames[0].columns), len(keys))
    whole = joined_frames(list(map(Records(names, {})._selected, frames)))
    kinds: dict[Any, Any] = dict.fromkeys(symbolic, "discrete") | dict.fromkeys(numeric, "continuous")
    by_place = keys if keys == list(range(len(keys))) else None  # so none can be left out
    source = DataSource(whole, by_place, schema=replace(schema_of(recipe), weights=None), kinds=kinds)
    said, alphabets = {names.match(name) for name in symbolic}, {}
    for at, column in enumerate(source.columns):
        if column.states and (column.name in said or _are_symbols(column.states, len(whole))):
            alphabets[at] = Alphabet(column.states)
    if alphabets:
        report_left_out(source.roles.left_out)
    kept = [names.match(column.name) for column in source.columns]
    return Records(as_names(kept, len(kept)), alphabets).with_recipe(recipe)


def _are_symbols(states: tuple[Label, ...], rows: int) -> bool:
    whole = all(type(state) is int for state in states)
    return not whole or states == (0, 1) or 1 < len(states) <= rows / _ROWS_FOR_A_CODE


def _frame(sequence: Any, recipe: Recipe | None, width: int = 1) -> "pd.DataFrame":
    """One sequence. Columns without names are numbered, and there are `width` if every step is missing."""
    import pandas as pd

    if isinstance(sequence, pd.DataFrame):
        return sequence
    from sumout.data.inputs import open_data
    from sumout.sequence.readers.columns import records_in

    sequence, keys = keyed(sequence)
    if keys:
        table = open_data(sequence, schema_of(recipe))
        return records_in(table, range(len(table.names))).set_axis(list(table.names), axis=1)
    if isinstance(sequence, str | bytes) or not is_sequence(sequence):
        raise DataError(f"A sequence of records is a table, or a list of rows, not {described(sequence)}")
    steps = sequence.tolist() if hasattr(sequence, "tolist") else sequence
    rows = [step if step is None or isinstance(step, list | tuple | np.ndarray) else [step] for step in steps]
    if len(widths := {len(row) for row in rows if row is not None} or {width}) > 1:
        raise DataError(f"The steps of a sequence have {listing(sorted(widths))} values; use None for a missing one")
    missing = [None] * widths.pop()
    return pd.DataFrame([missing if row is None else list(row) for row in rows], dtype=object)


def joined_frames(frames: Sequence["pd.DataFrame"]) -> "pd.DataFrame":
    import pandas as pd

    frames = [frame for frame in frames if len(frame)]
    if len({tuple(frame.dtypes) for frame in frames}) > 1:  # pandas would make numbers of booleans
        frames = [frame.astype(object) for frame in frames]
    return frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=True)
