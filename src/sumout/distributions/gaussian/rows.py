"""A Gaussian given each row of a table: imputed values, conditional means and sds, and outlier scores."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import IO, Any, NamedTuple, TypeAlias, Unpack

import numpy as np
from scipy.special import chdtrc

from sumout.arguments import as_count
from sumout.arrays import Floats
from sumout.cluster.pieces import Watcher
from sumout.data.encode import CodedChunk
from sumout.data.inputs import as_frame, is_array
from sumout.data.schema import Schema
from sumout.distributions.gaussian.factor import CovarianceRoot
from sumout.distributions.gaussian.fitting import rows_at_once
from sumout.distributions.gaussian.missing import Filled, fill
from sumout.distributions.predictions import Progress, Target, write_columns
from sumout.distributions.rows import BaseRows, chunk_span
from sumout.files import PathLike
from sumout.labels import Label, Labels
from sumout.tables.table import Frame, Table, TableOptions, as_arrow

_SCORES = ("distance", "dof", "p_value")


class Outlier(NamedTuple):
    """A row that lies far from the mean of a Gaussian.

    Attributes:
        position: Its place in the table, from 0.
        name: What messages call it, such as "row 3".
        distance: Its Mahalanobis distance.
        p_value: The probability of going so far.
        values: The values that it has.

    Example:
        >>> gaussian = sumout.Gaussian([0, 0], [[1, 0.8], [0.8, 1]], ["a", "b"])
        >>> gaussian.given_rows([[1, 1], [2, -2]]).most_outlying(1)[0].values
        {'a': 2.0, 'b': -2.0}
    """

    position: int
    name: str
    distance: float
    p_value: float
    values: dict[Label, float]


_Ranked: TypeAlias = tuple[list[Outlier], int]
"""The worst of some rows, and how many those rows are."""


class GaussianRows(BaseRows):
    """A Gaussian given each row of a table, from `Gaussian.given_rows`.

    A missing value is unobserved, and so is a variable without a column. Answers come as frames of the table's own
    kind, or pandas for an array or a file, or lazy Dask frames on a cluster.

    Example:
        >>> gaussian = sumout.Gaussian([0, 0], [[1, 0.8], [0.8, 1]], ["a", "b"])
        >>> gaussian.given_rows(pd.DataFrame({"a": [1.0, -2.0]})).marginal("b").round(2)
           mean   sd
        0   0.8  0.6
        1  -1.6  0.6
    """

    def __init__(
        self,
        names: Labels,
        factor: CovarianceRoot,
        table: Any,
        *,
        schema: Schema,
        ignore: Label | Iterable[Hashable] | None = (),
        progress: Progress | None = None,
        **options: Unpack[TableOptions],
    ) -> None:
        source = as_frame(table, schema, names.values) if is_array(table) else table
        super().__init__(names, schema, source, ignore, "error", options)
        self._factor, self._progress = factor, Watcher(progress)

    def outliers(self) -> Frame:
        """Score how far each row lies from the mean, over the values that it has.

        Returns:
            A frame with the Mahalanobis `distance`, its degrees of freedom `dof`, and the `p_value` of going so far.

        Example:
            >>> gaussian = sumout.Gaussian([0, 0], [[1, 0.8], [0.8, 1]], ["a", "b"])
            >>> gaussian.given_rows([[1, 1], [2, -2]]).outliers()["distance"].round(2).tolist()
            [1.05, 6.32]
        """
        return self._frame(_SCORES, GaussianRows._all_scores)

    def most_outlying(self, k: int = 10) -> list[Outlier]:
        """Find the rows with the least p-values, in memory that does not grow with the table.

        Args:
            k: How many.

        Returns:
            An `Outlier` for each, the worst first.

        Example:
            >>> gaussian = sumout.Gaussian([0, 0], [[1, 0.8], [0.8, 1]], ["a", "b"])
            >>> [row.position for row in gaussian.given_rows([[1, 1], [2, -2], [0, 0]]).most_outlying(2)]
            [1, 0]
        """
        k = as_count(k, "k", 1)

        def merge(first: _Ranked, second: _Ranked) -> _Ranked:
            later = [row._replace(position=first[1] + row.position) for row in second[0]]
            return sorted(first[0] + later, key=lambda row: (row.p_value, -row.distance))[:k], first[1] + second[1]

        def worst(piece: Table) -> _Ranked:
            found: _Ranked = [], 0
            for chunk, (distances, _, p_values) in self._on(piece)._solved(self._scores):
                rows = [
                    Outlier(row, "", float(distances[row]), float(p_values[row]), self._present(chunk, row))
                    for row in np.lexsort((-distances, p_values))[:k].tolist()
                ]
                found = merge(found, (rows, len(distances)))
            return [row._replace(name=piece.row_name(row.position)) for row in found[0]], found[1]

        return self._table.pieces().merged(worst, merge, self._progress)[0]

    def write_outliers(self, destination: PathLike | IO[bytes]) -> None:
        """Write the table with the columns of `outliers` added, a chunk at a time.

        Args:
            destination: A CSV, Parquet or .xlsx path, or a binary stream for CSV.

        Example:
            >>> gaussian = sumout.Gaussian([0, 0], [[1, 0.8], [0.8, 1]], ["a", "b"])
            >>> gaussian.given_rows([[1, 1], [2, -2]]).write_outliers("scored.csv")
            >>> list(sumout.read_table("scored.csv"))
            ['a', 'b', 'distance', 'dof', 'p_value']
        """
        names, added = [str(name) for name in self._table.names], list(_SCORES)
        while set(added) & set(names):
            added = [f"outlier_{name}" for name in added]

        def columns(piece: Table) -> Iterator[list[Any]]:
            for chunk, (distances, dofs, p_values) in self._on(piece)._solved(self._scores, range(len(names))):
                yield [*map(as_arrow, chunk.carried), distances, dofs.astype(np.int64), p_values]

        partitions = self._progress if self._table.partitioned else None  # rows are reported as they are solved
        write_columns(self._table, names + added, columns, destination, partitions)

    def _target(self, variable: int) -> Target:
        return Target(self._names.values[variable])

    def _chunk_rows(self, written: int) -> int:
        return rows_at_once(len(self._names))

    def _answer(self, chunk: CodedChunk, variables: Sequence[int], out: Floats, logs: Floats) -> None:
        span = chunk_span(chunk)
        filled, logs[span] = self._filled(chunk)
        out[::2, span], out[1::2, span] = filled.means.T[variables], filled.sds.T[variables]
        out[:, span][:, ~filled.possible] = np.nan

    def _complete(self, chunk: CodedChunk) -> tuple[CodedChunk, Floats]:
        filled, logs = self._filled(chunk)
        means = filled.means.T[list(self._columns)]
        means[:, ~filled.possible] = chunk.numbers[:, ~filled.possible]
        return chunk._replace(numbers=means), logs

    @staticmethod
    def _impossible(count: int, names: list[str]) -> str:
        return (
            f"{count:,} row(s) are impossible under the model, as they break a constant or an exact relation between "
            f"variables; the first is {names[0]}"
        )

    def _filled(self, chunk: CodedChunk) -> tuple[Filled, Floats]:
        """The rows' conditional moments and their log densities."""
        values = np.full((chunk.numbers.shape[1], len(self._names)), np.nan)
        values[:, list(self._columns)] = chunk.numbers.T
        filled = fill(self._factor, values)
        return filled, np.where(filled.possible, filled.log_normalisers - filled.squares / 2, -np.inf)

    def _scores(self, chunk: CodedChunk) -> tuple[Floats, Floats]:
        filled, logs = self._filled(chunk)
        squares = np.where(filled.possible, filled.squares, np.inf)
        return np.array([np.sqrt(squares), filled.dofs, chdtrc(np.maximum(filled.dofs, 1), squares)]), logs

    def _all_scores(self) -> Floats:
        out = self._allocate(len(_SCORES))
        for chunk, scores in self._solved(self._scores):
            out[:, chunk_span(chunk)] = scores
        return out

    def _present(self, chunk: CodedChunk, row: int) -> dict[Label, float]:
        cells = zip(self._columns, chunk.numbers[:, row].tolist(), strict=True)
        return {self._names.values[variable]: cell for variable, cell in cells if not np.isnan(cell)}
