"""Rows whose classes are known: where the class and weight of each comes from, and which rows make a fold."""

import copy
import operator
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from sumout.arrays import MISSING, Codes, Floats, Ints
from sumout.classify.estimator import also
from sumout.cluster.pieces import Watcher
from sumout.data import inputs
from sumout.data.encode import look_up
from sumout.data.inputs import ArrayTable, as_array, chunks_carrying, open_data
from sumout.data.matching import Roles
from sumout.data.schema import Column, Schema
from sumout.data.source import Progress
from sumout.data.summary import ColumnSummary, grown_states, summarise
from sumout.errors import DataError, Notice, notice
from sumout.labels import Label, Labels
from sumout.tables.frames import FrameTable
from sumout.tables.table import Cells, Chunk, Table, View

_Result = TypeVar("_Result")

_FEW_ROWS = 1 << 14


def chunk_rows(table: Table, columns: int) -> int:
    """Rows that are in memory already cost little more in a large chunk, and each chunk has its overhead."""
    return inputs.chunk_rows(columns, least=1 << 8) * (4 if isinstance(table, FrameTable) else 1)


class Targets(NamedTuple):
    """What is known of the rows of a chunk."""

    truth: Codes
    """The position of each row's class, `MISSING` for a row that does not count, or `UNKNOWN`."""
    weights: Floats | None

    def each_weight(self) -> Floats:
        return np.ones(len(self.truth)) if self.weights is None else self.weights

    def totals(self, classes: int) -> Floats:
        """The weight of each class."""
        return np.bincount(self.truth + 1, self.weights, classes + 1)[1:].astype(np.float64)


class Fold(NamedTuple):
    """One of `folds` parts, each with its share of every class, or else all but that part."""

    folds: int
    seed: int
    number: int
    inside: bool

    def keeps(self, truth: Codes, before: Ints) -> NDArray[np.bool_]:
        """Deal each class's rows round the folds, starting each round at a random one. `before` counts the dealt."""
        order = np.argsort(truth, kind="stable")
        ranks, ordered = np.empty(len(truth), np.int64), truth[order]
        ranks[order] = np.arange(len(truth)) - np.searchsorted(ordered, ordered) + before[ordered]
        before += np.bincount(truth[truth >= 0], minlength=len(before))
        mixed = (ranks // self.folds + (truth.astype(np.int64) << 40) + (self.seed % 65521 << 24)).astype(np.uint64)
        for _ in range(2):
            mixed *= np.uint64(0x9E3779B97F4A7C15)
            mixed ^= mixed >> np.uint64(32)
        parts = (ranks + (mixed >> np.uint64(8)).astype(np.int64)) % self.folds
        return np.asarray((parts == self.number) == self.inside)


class Examples:
    """`y` and `weights` each name a column or give a value for each row. Set `classes` before reading."""

    classes: Labels

    def __init__(self, table: Table, y: Any, weights: Any, reading: Schema, progress: Progress | None = None) -> None:
        if y is None:
            raise DataError("A classifier requires y to be passed, but the target y is None; give labels, or a column")
        self.table, self.progress = table, Watcher(progress)
        self.lenient = False
        """Whether a class that is not among `classes` is `UNKNOWN`, and no error."""
        self._folds: tuple[Fold, ...] = ()
        self._row_weight = 1.0
        self.roles = roles = Roles(table, weights=weights)
        roles.follow(reading)
        self.reading = reading if roles.weights_name is None else replace(reading, weights=roles.weights_name)
        """How the table is read, for the classifier to keep."""
        self.label_at = roles.position(y, "the class column") if isinstance(y, str | int) else None
        self.carried = [*([] if self.label_at is None else [self.label_at]), *roles.weights_at]
        """The columns that `answered` needs, which are no features."""
        if table.partitioned and self.label_at is None:
            raise DataError("On a cluster, the classes and the weights must be named columns of X, as in fit(X, 'y')")
        if roles.is_weighted and not roles.weights_at:
            roles.check_length(len(table))
        name = getattr(y, "name", None) if self.label_at is None else table.names[self.label_at]
        self.name: Label | None = name if isinstance(name, str | int) and name != "" else None
        self.class_type: str | None = None
        if self.label_at is None:
            labels = _given_labels(y, len(table))
            self.class_type = "float" if labels.dtype.kind == "f" else None
            self._labels = open_data(ArrayTable(labels[:, None], [self.name or "y"]), Schema(missing=reading.missing))

    def find_classes(self, known: Sequence[Label], promised: Sequence[Any]) -> None:
        """Settle the classes: those `known` from earlier rows, those `promised`, and those that these rows bring."""
        table, at = (self._labels, 0) if self.label_at is None else (self.table, self.label_at)
        name, progress = self.name or "y", partial(self.progress, "Finding the classes")
        (summaries, rows), _ = summarise(table, {at: ColumnSummary(requested=True)}, [at], progress)
        self.roles.check_length(rows)
        if not (counts := summaries[at].counts):
            raise DataError("Every row's class is missing, so nothing can be learned")
        if fractions := [value for _, value in counts if isinstance(value, float)]:
            raise DataError(
                f"The classes in {name!r} are continuous, such as {fractions[0]}. If these are labels, make them text"
            )
        named = ColumnSummary.of(promised, [1] * len(promised))
        states = grown_states(Column(name, tuple(known)), named, replace(self.reading, missing=()))
        states = grown_states(Column(name, states), summaries[at], self.reading)
        self.classes = Labels(states, "label", "the training rows")
        if unlabelled := rows - counts.total():
            notice(f"{unlabelled:,} of {rows:,} rows have no class, and are left out")

    def remembered(self) -> "Examples":
        """The same rows, for reading many times. Opening a small file costs more than counting it."""
        at_hand = self.table.partitioned or isinstance(self.table, FrameTable | _Remembering)
        return self if at_hand or self.table.expected_rows() > _FEW_ROWS else self._over(_Remembering(self.table))

    def size(self) -> Floats:
        """The total weight of the rows that count, and their number."""

        def summed(own: Examples) -> Floats:
            chunks = own.chunks((), chunk_rows(own.table, 2), "Weighing")
            weights = (known.each_weight()[known.truth >= 0] for _, _, known in chunks)
            return sum((np.array([each.sum(), len(each)]) for each in weights), np.zeros(2))

        return self.merged((), summed, operator.add, "Weighing")

    def in_units_of(self, row_weight: float) -> "Examples":
        """The same rows, with this weight counting as 1."""
        examples = self._over(self.table)
        examples._row_weight = row_weight
        return examples

    def split(self, folds: int, seed: int) -> Iterator[list["Examples"]]:
        """For each fold, the rows outside it and those inside."""
        for number in range(folds):
            yield [self._over(self.table, Fold(folds, seed, number, inside)) for inside in (False, True)]

    def merged(
        self, positions: Sequence[int], work: Callable[["Examples"], _Result], merge: Callable[..., Any], stage: str
    ) -> _Result:
        """`work` on the examples of each piece of the table, which may read the columns at these positions."""
        pieces, progress = self.table.pieces([*positions, *self.carried]), partial(self.progress, stage)
        return pieces.merged(lambda piece: work(self._over(piece) if self.table.partitioned else self), merge, progress)

    def chunks(self, positions: Sequence[int], size: int, stage: str) -> Iterator[tuple[int, list[Cells], Targets]]:
        """The first row of each chunk, the columns at these positions, and the targets."""
        return self.answered(chunks_carrying(self.table, positions, self.carried, size), stage)

    def answered(
        self, chunks: Iterable[tuple[int, int, _Result, list[Cells]]], stage: str
    ) -> Iterator[tuple[int, _Result, Targets]]:
        """From one pass of chunks, each with its bounds, its content and the `carried` columns, to their targets."""
        dealt = np.zeros((len(self._folds), len(self.classes) + 2), np.int64)
        for start, stop, content, carried in chunks:
            if self.label_at is None:
                truth = self._whole_truth[start:stop]
            else:
                truth = self._codes(self.table, self.label_at, start, carried[0])
            if (weights := self.roles.weights(self.table, start, stop, carried)) is not None:
                truth = np.where(weights > 0, truth, MISSING)
            if self._row_weight != 1:
                weights = (np.ones(len(truth)) if weights is None else weights) / self._row_weight
                whole = np.rint(weights)  # equal shares must be exactly one row each, for the rules that type a column
                weights = np.where(np.isclose(weights, whole, rtol=1e-9, atol=0), whole, weights)
            for fold, before in zip(self._folds, dealt, strict=True):
                truth = np.where(fold.keeps(truth, before), truth, MISSING)
            yield start, content, Targets(truth, weights)
            self.progress(stage, stop, self.table.expected_rows())

    def _over(self, table: Table, *folds: Fold) -> "Examples":
        """A copy that reads this table, and counts only the rows that these folds keep."""
        examples = copy.copy(self)
        examples.table, examples._folds = table, self._folds + folds
        return examples

    @cached_property
    def _whole_truth(self) -> Codes:
        return self._codes(self._labels, 0, 0, next(self._labels.chunks([0], len(self._labels))).columns[0])

    def _codes(self, table: Table, position: int, start: int, cells: Cells) -> Codes:
        return look_up(table, position, start, cells, self.classes, refusal=None if self.lenient else ()).codes()


def _given_labels(y: Any, rows: int) -> NDArray[Any]:
    labels = as_array(y)
    if labels.shape[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected; its one column is taken"
        warnings.warn(message, also(Notice, "DataConversionWarning"), stacklevel=5)
        labels = labels[:, 0]
    if labels.shape != (rows,):
        raise DataError(f"There are {rows:,} rows, and the labels have the shape {labels.shape}; give one for each")
    return labels


class _Remembering(View):
    """A table that keeps the last few sets of columns that were read."""

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self._read: dict[tuple[int, ...], list[Chunk]] = {}

    def chunks(self, positions: Sequence[int], size: int) -> Iterator[Chunk]:
        if (key := (size, *sorted(set(positions)))) not in self._read:
            self._read = dict(list(self._read.items())[-3:])
            self._read[key] = list(self._table.chunks(key[1:], size))
        places = [key.index(position, 1) - 1 for position in positions]
        return (Chunk(start, stop, [columns[at] for at in places]) for start, stop, columns in self._read[key])
