"""A fitted classifier: its priors, the statistics of its rows, and the evidence that they give."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from sumout.arrays import Floats, logarithm
from sumout.cluster.notices import counted_notice
from sumout.data.schema import Schema
from sumout.errors import DataError, EvidenceError, ImpossibleEvidence
from sumout.labels import Label, Labels
from sumout.network.nodes.discrete import Discrete
from sumout.network.nodes.node import Node
from sumout.tables.table import Cells, Table

if TYPE_CHECKING:
    import pandas as pd


class Calibration(NamedTuple):
    """The evidence of the features is multiplied by `slope`, and each class's log-prior gains its bias."""

    slope: float
    biases: Floats
    rows: float = 0.0
    """The weight of the rows that it was fitted on."""
    final: bool = True
    """No rows may be added. Only a file that does not say so takes more, as it did when it was written."""


class ScoredRows(NamedTuple):
    """The rows from `start` up to `stop`."""

    start: int
    stop: int
    logs: Floats
    """(classes, rows)"""
    carried: list[Cells]


class Contributions(NamedTuple):
    """The features that one row shows."""

    row: int
    features: list[Label]
    values: list[object]
    logs: Floats
    """(features, classes)"""


class ClassStatistics(Protocol):
    """The sufficient statistics of the rows in each class."""

    @property
    def totals(self) -> Floats:
        """The weight of each class."""

    def widened(self, places: Sequence[int], classes: int) -> Self:
        """The same, with the classes moved to these places among more."""

    def scaled(self, factor: float) -> Self:
        """The same, had every row weighed this many times as much."""


class EvidenceScorer(Protocol):
    """The likelihoods of the features. `ignore` is None for the training table, about which nothing need be said."""

    names: Collection[Label]
    left_out: Mapping[Label, str]
    """The columns from which nothing could be learned, and why."""

    def schema(self, reading: Schema) -> Schema:
        """`reading`, with the columns that are read and those that are not."""

    def evidence(self, table: Table, ignore: Sequence[Any] | None, carry: Sequence[int]) -> Iterator[ScoredRows]:
        """The log-likelihood of each row in each class, with the columns at the positions `carry`."""

    def shares(self, table: Table, ignore: Sequence[Any], rows: Collection[int] | None) -> Iterator[Contributions]:
        """The terms of that sum, for some rows or all."""

    def information(self) -> dict[Label, float]: ...

    def nodes(self, target: Label) -> list[Node]: ...

    def report(self, final: bool) -> None:
        """Say what training left out. `final` means that no more rows will come."""


class Fitted(NamedTuple):
    settings: Mapping[str, Any]
    reading: Schema
    """What was said of the training table. The scorer adds the columns."""
    target: Label | None
    classes: Labels
    priors: Floats
    statistics: ClassStatistics
    scorer: EvidenceScorer
    calibration: Calibration | None = None
    class_type: str | None = None
    """"float" where the whole numbers of the classes came as floats, and so go back as floats."""
    rows: float = 0.0
    """The number of training rows with a class and a weight above 0."""
    row_weight: float = 1.0
    """The weight that counts as one row in the statistics: 1, or the mean weight where the weights were shares."""

    def class_weights(self) -> Floats:
        """The weight of each class, in the unit in which the weights were given."""
        return self.statistics.totals * self.row_weight

    def class_array(self) -> NDArray[Any]:
        return class_array(self.classes, self.class_type)

    def class_node(self) -> Discrete:
        name, taken = "class" if self.target is None else self.target, set(map(str, self.scorer.names))
        while str(name) in taken:
            name = f"{name}_"
        return Discrete.from_array(name, self.classes.values, self.priors)

    def scores(self, table: Table, ignore: Sequence[Any] | None, carry: Sequence[int]) -> Iterator[ScoredRows]:
        """The logarithms of numbers in proportion to the probabilities. A row that no class allows gets the priors."""
        (slope, offsets), impossible = self._line(), 0
        for scored in self.scorer.evidence(table, ignore, carry):
            logs = scored.logs
            logs *= slope
            logs += offsets[:, None]
            if not self.settings["smoothing"]:
                stuck = np.isinf(logs.max(axis=0))
                logs[:, stuck] = offsets[:, None]
                impossible += int(stuck.sum())
            yield scored
        if ignore is not None:
            counted_notice(_impossible, impossible, ())

    def explanation(
        self, table: Table, ignore: Sequence[Any], rows: Collection[int] | None, label: object, against: object
    ) -> "pd.DataFrame":
        import pandas as pd

        if len(self.classes) < 2:
            raise EvidenceError("The classifier knows only one class, so there are no odds to explain")
        if rows and max(rows) >= len(table):
            raise DataError(f"There are only {len(table):,} row(s) in {table.title}")
        (slope, offsets), lines = self._line(), list[tuple[Any, ...]]()
        for row, features, values, logs in self.scorer.shares(table, ignore, rows):
            terms = np.vstack([offsets, slope * logs])
            first, second = self._rivals(terms.sum(axis=0), label, against, table.row_name(row))
            odds = terms[:, first] - terms[:, second]
            names, shown = ["(prior)", *features], [None, *values]
            pair = self.classes.values[first], self.classes.values[second]
            order = [0, *(1 + np.argsort(-np.abs(odds[1:]), kind="stable"))]
            lines += [(row, *pair, names[i], shown[i], odds[i]) for i in order]
        columns = ["row", "class", "against", "feature", "value", "log_odds"]
        return pd.DataFrame(lines, columns=columns, dtype=object).astype({"row": np.int64, "log_odds": np.float64})

    def _rivals(self, scores: Floats, label: object, against: object, row_name: str) -> tuple[int, int]:
        given = [None if value is None else self.classes.index(value) for value in (label, against)]
        others = (int(at) for at in np.argsort(-scores, kind="stable") if at not in given)
        first, second = (next(others) if at is None else at for at in given)
        if first == second:
            raise EvidenceError("The odds are of one class against another; name two different ones")
        if np.isinf(scores[[first, second]]).all():
            raise ImpossibleEvidence(f"With no smoothing, {row_name} is impossible in both classes; give a smoothing")
        return first, second

    def _line(self) -> tuple[float, Floats]:
        """What multiplies the evidence, and what is added to it."""
        slope, biases, *_ = self.calibration or Calibration(1.0, np.zeros(len(self.priors)))
        return slope, logarithm(self.priors) + biases


def _impossible(count: int, _: object) -> str:
    return f"With no smoothing, {count:,} row(s) are impossible in every class, and are given the priors"


def widened(array: Floats, places: Sequence[int], classes: int) -> Floats:
    """An array whose last axis is the classes, with room for more."""
    wider = np.zeros((*array.shape[:-1], classes))
    wider[..., places] = array
    return wider


def class_array(classes: Labels, class_type: str | None) -> NDArray[Any]:
    """The classes in the type in which they were given."""
    types = set(map(type, classes.values))
    if types == {int}:
        return np.array(classes.values, class_type)
    return np.array(classes.values, bool if types == {bool} else object)


def log_shares(counts: Floats, smoothing: float) -> Floats:
    """log P(value | class) from counts (values, classes). A class without any gives every value the same."""
    smoothed = counts + smoothing
    smoothed[:, ~smoothed.any(axis=0)] = 1.0
    return logarithm(smoothed) - logarithm(smoothed.sum(axis=0))


def summed_information(counts: Floats) -> Floats:
    """The rows times their mutual information, in nats, of the first two axes, for each place along the others."""
    from scipy.special import xlogy

    def summed(part: Floats) -> Floats:
        return np.asarray(xlogy(part, part).sum(axis=(0, 1)))

    first, second = counts.sum(axis=0, keepdims=True), counts.sum(axis=1, keepdims=True)
    return summed(counts) - summed(first) - summed(second) + summed(first.sum(axis=1, keepdims=True))
