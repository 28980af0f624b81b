"""The sufficient statistics of a table, and the evidence that its features give for each class."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sumout.arrays import MISSING, Codes, Floats, Ints
from sumout.classify.examples import chunk_rows
from sumout.classify.fitted import Contributions, ScoredRows, widened
from sumout.classify.naive_bayes.features import CategoricalFeature, Feature, GaussianFeature
from sumout.classify.naive_bayes.margins import Margin
from sumout.classify.naive_bayes.tree_augmented import Forest, Pairs
from sumout.cluster.notices import counted_notice
from sumout.compiled import kernel
from sumout.data.encode import CodedCells, note_nearest, with_known_counts
from sumout.data.inputs import CASES, ROWS_FOR_A_THREAD, chunks_carrying, row_spans
from sumout.data.matching import match_columns
from sumout.data.schema import IGNORED, WEIGHTS, Schema
from sumout.data.source import left_out_text
from sumout.data.summary import CONSTANT
from sumout.errors import DataError, Message, Remedy, listing, notice
from sumout.labels import Label, Labels
from sumout.network.nodes.discrete import Discrete
from sumout.network.nodes.node import Node
from sumout.tables.table import Cells, Distinct, Table
from sumout.threads import spread

_BELIEF_CELLS = 1 << 20
_SUMMED_ROWS = 1024
_KEEP = Remedy("keep a column as some kind", "kinds")


@dataclass(frozen=True, eq=False)
class TableCounts:
    names: tuple[Label, ...]
    """The columns of X, in order, with those that are to be ignored."""
    named: bool
    """False where they came as an array."""
    totals: Floats
    margins: Mapping[Label, Margin]
    unused: tuple[Label, ...] = ()
    """The columns of the classes and the weights."""
    pairs: Pairs | None = None
    kept: tuple[Label, ...] = ()
    """Columns that look like ids, but that the classifier was saved with as features."""
    dropped: tuple[Label, ...] = ()
    """Columns that look like measurements, but that it was saved without, as ids."""

    def __add__(self, other: "TableCounts") -> "TableCounts":
        """The pairs stay those of `self`. They are counted in a second pass, once the margins have settled the bins."""
        margins = {name: margin + other.margins.get(name, Margin()) for name, margin in self.margins.items()}
        return replace(self, totals=self.totals + other.totals, margins=margins)

    def widened(self, places: Sequence[int], classes: int) -> "TableCounts":
        margins = {name: margin.widened(places, classes) for name, margin in self.margins.items()}
        pairs = self.pairs and self.pairs.widened(places, classes)
        return replace(self, totals=widened(self.totals, places, classes), margins=margins, pairs=pairs)

    def scaled(self, factor: float) -> "TableCounts":
        margins = {name: margin.scaled(factor) for name, margin in self.margins.items()}
        pairs = self.pairs and self.pairs.scaled(factor)
        return replace(self, totals=factor * self.totals, margins=margins, pairs=pairs)


class FeatureReader:
    """Reads the features that have a column, and counts the values that training never saw."""

    def __init__(self, table: Table, features: Sequence[Feature], columns: Mapping[Label, int]) -> None:
        self._features = features
        self.positions = {i: columns[feature.name] for i, feature in enumerate(features) if feature.name in columns}
        """For the number of each such feature, the position of its column."""
        states = {at: features[i].column.labels for i, at in self.positions.items() if features[i].column.states}
        self._table, self._unseen, self._moved = table.matching(states), Counter[Hashable](), Counter[Hashable]()

    def chunks(self, size: int, carry: Sequence[int]) -> Iterator[tuple[int, int, dict[int, Any], list[Cells]]]:
        """The bounds of each chunk, what `read` gives, and the columns at the positions `carry`."""
        for start, stop, columns, carried in chunks_carrying(self._table, [*self.positions.values()], carry, size):
            yield start, stop, self.read(start, stop, columns), carried

    def read(self, start: int, stop: int, columns: Sequence[Cells]) -> dict[int, Any]:
        """The `CodedCells` of each feature with states, in which an unseen value is missing, or else its numbers."""
        cells = dict(zip(self.positions, columns, strict=True))

        def column(i: int) -> CodedCells | Floats:
            feature, moved = self._features[i], 0
            if feature.column.is_count:
                cells[i], moved = with_known_counts(feature.column, cells[i])
            if moved:
                self._moved[feature.name] += moved
            found = feature.read(self._table, self.positions[i], start, cells[i])
            if isinstance(found, CodedCells) and (unseen := found.count_unknown()):
                self._unseen[feature.name] += unseen
            return found._replace(states=np.maximum(found.states, MISSING)) if isinstance(found, CodedCells) else found

        quick = stop - start < ROWS_FOR_A_THREAD or all(isinstance(each, Distinct) for each in columns)
        return dict(zip(cells, spread(column, cells, 1 if quick else None), strict=True))

    def report(self) -> None:
        counted_notice(_unseen_values, self._unseen.total(), self._unseen)
        note_nearest(self._moved.total(), sorted(self._moved, key=str))


def stacked_codes(read: Mapping[int, Any], features: int, rows: int) -> Codes:
    """(features, rows), from what a `FeatureReader` gave for the first so many features, which have states."""
    codes = np.full((features, rows), MISSING, np.int32)
    for i in read.keys() & range(features):
        codes[i] = read[i].codes()
    return codes


def _unseen_values(count: int, columns: list[Hashable]) -> str:
    return (
        f"{count:,} value(s) were never seen in training, and are left out of their rows' scores, in the column(s) "
        f"{listing(sorted(columns, key=str))}"
    )


class TableScorer:
    """Features are in the order of their names, so the order of the columns changes nothing."""

    def __init__(
        self, counts: TableCounts, features: Sequence[Feature], left_out: Mapping[Label, str], smoothing: float
    ) -> None:
        self._counts, self._classes, self.left_out = counts, len(counts.totals), left_out
        self.names: Collection[Label] = counts.names
        self.categorical = [feature for feature in features if isinstance(feature, CategoricalFeature)]
        self.others = [feature for feature in features if isinstance(feature, GaussianFeature)]
        self.features: list[Feature] = [*self.categorical, *self.others]
        self.forest = Forest(self.categorical, counts.pairs, smoothing)

    def evidence(self, table: Table, ignore: Sequence[Any] | None, carry: Sequence[int]) -> Iterator[ScoredRows]:
        reader = self._reader(table, ignore)
        size = chunk_rows(table, len(reader.positions) + 4 * len(carry) + 4 * self._classes)
        for start, stop, read, carried in reader.chunks(size, carry):
            logs = np.zeros((self._classes, stop - start))
            if self.forest.parents:
                self._add_linked(stacked_codes(read, len(self.categorical), stop - start), logs)
            else:
                self._add_categorical({i: coded for i, coded in read.items() if i < len(self.categorical)}, logs)
            for i, feature in enumerate(self.others, len(self.categorical)):
                if i in read:
                    logs += feature.logs(read[i])
            yield ScoredRows(start, stop, logs, carried)
        if ignore is not None:
            reader.report()

    def shares(self, table: Table, ignore: Sequence[Any], rows: Collection[int] | None) -> Iterator[Contributions]:
        reader = self._reader(table, ignore)
        size = max(1, min(self._belief_rows(), _BELIEF_CELLS // (self._classes * (1 + len(self.features)))))
        for start, stop, read, _ in reader.chunks(size, ()):
            if not (wanted := [row for row in range(start, stop) if rows is None or row in rows]):
                continue
            at = np.array(wanted) - start
            codes = stacked_codes(read, len(self.categorical), stop - start)[:, at]
            logs, values = dict(self.forest.shares(codes)), {}
            for i in read:
                if isinstance(feature := self.features[i], CategoricalFeature):
                    values[i] = [None if code < 0 else feature.column.labels.values[code] for code in codes[i].tolist()]
                else:
                    logs[i] = feature.logs(read[i][at]).T
                    values[i] = [None if np.isnan(number) else number for number in read[i][at].tolist()]
            for n, row in enumerate(wanted):
                shown = [i for i in read if values[i][n] is not None]
                terms = np.array([logs[i][n] for i in shown]).reshape(-1, self._classes)
                yield Contributions(row, [self.features[i].name for i in shown], [values[i][n] for i in shown], terms)
        if rows is None or len(table) == 1:
            reader.report()

    def schema(self, reading: Schema) -> Schema:
        counts, read = self._counts, {feature.name: feature.column for feature in self.features}
        left_out = {name: WEIGHTS if name == reading.weights else "it holds the classes" for name in counts.unused}
        for name in (name for name in counts.names if name not in read):
            left_out[name] = self.left_out.get(name, "it was not selected" if name in counts.margins else IGNORED)
        columns = tuple(read[name] for name in counts.names if name in read)
        inferred = tuple(column.name for column in columns if column.kind == "discrete")
        return replace(reading, columns=columns, left_out=left_out, inferred=inferred)

    def information(self) -> dict[Label, float]:
        return {feature.name: feature.information for feature in self.features}

    def parents(self) -> dict[Label, Label]:
        names = [feature.name for feature in self.categorical]
        return {names[child]: names[parent] for child, parent in self.forest.parents.items()}

    def nodes(self, target: Label) -> list[Node]:
        nodes, parents = {feature.name: feature.node(target) for feature in self.others}, self.parents()
        for feature, logs in zip(self.categorical, self.forest.logs, strict=True):
            name, states, cuts = feature.name, feature.column.states, feature.column.cuts
            above = [target, parents[name]] if name in parents else [target]
            cpt = np.moveaxis(np.exp(logs), -1, 0)
            nodes[name] = Discrete.from_array(name, states or (), cpt, above, cuts=cuts)
        return [nodes[name] for name in self.names if name in nodes]

    def report(self, final: bool) -> None:
        reasons = left_out_text(self.left_out)
        if final and not self.features and set(self.left_out.values()) != {CONSTANT}:
            raise DataError(
                Message(
                    f"No column is left to learn from ({reasons or 'there is none besides the class'})",
                    Remedy("learn from a column of text", "column", python="use TextClassifier"),
                    _KEEP,
                )
            )
        if reasons:
            notice(Message(f"Left out {reasons}", _KEEP))

    def _reader(self, table: Table, ignore: Sequence[Any] | None) -> FeatureReader:
        known = Labels(dict.fromkeys([*self.names, *self._counts.unused]), "column", "the classifier")
        partial = table.title == CASES
        if ignore is None:  # the training table, whose further columns were reported when it was counted
            ignore = [name for name in table.names if not known.fits(name)]
        matched = {} if partial and not table.names else match_columns(table, known, ignore)
        columns = {known.values[i]: at for i, at in matched.items()}
        if not partial and (absent := [feature.name for feature in self.features if feature.name not in columns]):
            if len(absent) == len(self.features):
                raise DataError(f"No column of {table.title} is a feature. The features are {listing(absent)}")
            notice(f"There is no column for {listing(absent)}, taken as missing")
        return FeatureReader(table, self.features, columns)

    def _belief_rows(self) -> int:
        states = (len(self.categorical[i].counts) for pair in self.forest.parents.items() for i in pair)
        return max(16, _BELIEF_CELLS // (self._classes * max(states, default=1)))

    def _add_linked(self, codes: Codes, out: Floats) -> None:
        size = min(self._belief_rows(), 1 << 14)

        def add(start: int) -> None:
            for _, share in self.forest.shares(codes[:, start : start + size]):
                out[:, start : start + size] += share.T

        spread(add, range(0, codes.shape[1], size))

    def _add_categorical(self, read: Mapping[int, CodedCells], out: Floats) -> None:
        """Each CPT is put in the order of its column's values, which spares translating the cells."""
        zeros = np.zeros((1, self._classes))
        narrow = all(coded.indices.itemsize == 1 for coded in read.values())
        codes = np.empty((-(-len(read) // 4) * 4, out.shape[1]), np.int8 if narrow else np.int32)
        codes[len(read) :] = 0
        tables, places, size = [zeros], np.zeros(len(codes), np.int64), 1
        for row, (i, (indices, states)) in enumerate(read.items()):
            logs = np.vstack([self.forest.logs[i], zeros])
            if len(states) > 2 * len(logs) + 128:  # most of these values were never seen
                indices, states = states[indices], np.append(np.arange(len(logs) - 1, dtype=np.int32), MISSING)
                codes = codes.astype(np.int32, copy=False)
            codes[row], places[row] = indices, size + 1
            tables += [zeros, logs[states[:-1]]]
            size += len(states)
        logs = np.ascontiguousarray(np.vstack(tables).T)
        spread(lambda span: _add_logs(codes, places, logs, *span, out), row_spans(out.shape[1]))


@kernel
def _add_logs(codes: NDArray[Any], places: Ints, logs: Floats, first: int, last: int, out: Floats) -> None:
    """out[class, row] += the sum over the columns of logs[class, places[column] + codes[column, row]].

    The number of columns is a multiple of four, which are summed in registers.
    """
    for start in range(first, last, _SUMMED_ROWS):
        n = min(_SUMMED_ROWS, last - start)
        for k in range(len(logs)):
            table, sums = logs[k], out[k]
            for j in range(0, len(codes), 4):
                a, b, c, d = codes[j], codes[j + 1], codes[j + 2], codes[j + 3]
                at_a, at_b, at_c, at_d = places[j], places[j + 1], places[j + 2], places[j + 3]
                for offset in range(n):
                    i = np.uint64(start + offset)
                    sums[i] += (table[np.uint64(at_a + a[i])] + table[np.uint64(at_b + b[i])]) + (
                        table[np.uint64(at_c + c[i])] + table[np.uint64(at_d + d[i])]
                    )
