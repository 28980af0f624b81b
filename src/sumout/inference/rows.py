"""The posteriors of a table of cases, each row with its own evidence."""

import copy
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import Self, Unpack

import numpy as np

from sumout.arrays import Floats, Ints
from sumout.data.encode import CodedChunk
from sumout.data.schema import Unknown
from sumout.distributions.predictions import Target
from sumout.distributions.rows import BaseRows, chunk_span
from sumout.inference.batches import distinct
from sumout.inference.credible import Credibility, ParameterPosterior
from sumout.inference.posterior import Method
from sumout.labels import Label
from sumout.network.base import BaseNetwork
from sumout.tables.frames import FrameTable
from sumout.tables.readers.read import open_table, whole_frame
from sumout.tables.readers.typed import StatedTable
from sumout.tables.table import Frame, TableOptions
from sumout.time_limit import Workload

CHUNK_ROWS = 1 << 16
CHUNK_CELLS = 1 << 22
_DRAWN_CELLS = 1 << 24  # the answers that are held at a time for intervals


class Rows(BaseRows):
    """A network given each row of a table, from `given_rows`. A missing value is unobserved.

    Answers come as frames of the table's own kind, or pandas for a file, or lazy Dask frames on a cluster.

    Args:
        net: The network.
        table: The rows, in any form that `given_rows` takes.
        ignore: Columns that are not evidence.
        unknown: With "skip", a value that is no state is taken as missing.
        method: How to answer, as for `given`.
        **options: Those of `read_table`.

    Example:
        >>> rows = sumout.example("asia").given_rows(pd.DataFrame({"Smoker": ["yes", None], "Cancer": ["yes", "no"]}))
        >>> len(rows), np.exp(rows.log_evidence).round(3).tolist()
        (2, [0.05, 0.945])
    """

    _credibility: Credibility | None = None

    def __init__(
        self,
        net: BaseNetwork,
        table: object,
        *,
        ignore: Label | Iterable[Hashable] | None = (),
        unknown: Unknown = "error",
        method: Method | None = None,
        **options: Unpack[TableOptions],
    ) -> None:
        self._net, self._method = net, net.method_for(method)
        super().__init__(net.names, net.schema, table, ignore, unknown, options)
        self._solver = self._method.row_solver(net, list(self._columns))
        # A frame of one chunk is encoded once. Anything larger is encoded for each answer, to keep memory flat.
        self._coded: list[CodedChunk] | None = None
        if isinstance(self._table, FrameTable) and len(self._table) <= (size := self._chunk_rows(0)):
            self._coded = list(self._chunks(size))

    def without(self, *names: Label) -> Self:
        rows = super().without(*names)
        rows._solver, rows._coded = self._method.row_solver(self._net, list(rows._columns)), None
        return rows

    def interval(self, name: Label, level: float = 0.95, *, draws: int | None = None, seed: int = 0) -> Frame:
        """Predict one variable in each row, as `predict` does, with the credible intervals of `Posterior.interval`.

        Args:
            name: The variable. Its own column is withheld.
            level: The probability that an interval holds the answer that endless rows would give.
            draws: How many sets of parameters are drawn, each for a pass over the distinct rows.
            seed: Fixes those draws.

        Returns:
            The frame of `predict`, with further columns named like "yes_low" and "yes_high", or "mean_low".

        Example:
            >>> table = sumout.example("rain").sample(100, seed=0)
            >>> list(sumout.fit([("Rain", "Traffic")], table).given_rows(table, ignore="Umbrella").interval("Rain"))
            ['no', 'yes', 'no_low', 'no_high', 'yes_low', 'yes_high']
        """
        return self.with_intervals(level, draws=draws, seed=seed).predict(name)

    def with_intervals(self, level: float = 0.95, *, draws: int | None = None, seed: int = 0) -> Self:
        """Ask for credible intervals with every marginal and prediction, as in `interval`.

        Args:
            level: As in `interval`.
            draws: As in `interval`.
            seed: As in `interval`.

        Returns:
            The same rows, whose `marginals` and `write_predictions` have the further columns.

        Example:
            >>> net = sumout.fit(sumout.example("rain"), sumout.example("rain").sample(100, seed=0))
            >>> net.given_rows({"Traffic": ["yes"]}).with_intervals().write_predictions("answers.csv", "Rain")
            >>> list(sumout.read_table("answers.csv"))[-2:]
            ['Rain=yes_low', 'Rain=yes_high']
        """
        rows = copy.copy(self)
        rows._credibility = Credibility.of(level, draws, seed, self._method.is_exact)
        return rows

    def _target(self, variable: int) -> Target:
        node = self._net.nodes[variable]
        return Target(node.name, node.states, not self._method.is_exact, bool(self._credibility))

    def _chunk_rows(self, written: int) -> int:
        size = min(CHUNK_ROWS, max(64, CHUNK_CELLS // (4 * written or len(self._columns))))
        return min(size, self._solver.most_rows) if written else size

    def _answer(self, chunk: CodedChunk, variables: Sequence[int], out: Floats, logs: Floats) -> None:
        self._require_identifiable(chunk, variables)
        if not (self._credibility and variables):
            self._solver.answer(chunk, variables, out, logs)
            return
        targets, span = (
            [self._target(variable)._replace(has_interval=False) for variable in variables],
            chunk_span(chunk),
        )
        starts, chunk = np.cumsum([0, *(len(target.fields) for target in targets)]), chunk._replace(start=0)
        plain = np.empty((starts[-1], len(logs[span])))
        self._solver.answer(chunk, variables, plain, logs[span])
        lines = [start + np.arange(len(target.estimates)) for start, target in zip(starts, targets, strict=False)]
        bounds = self._bounds(chunk, variables, plain, np.concatenate(lines), self._credibility)
        by_target = np.split(bounds.swapaxes(0, 1), np.cumsum(list(map(len, lines)))[:-1])
        pairs = zip(np.split(plain, starts[1:-1]), by_target, strict=True)
        out[:, span] = np.vstack([part for own, ends in pairs for part in (own, *ends)])

    def _bounds(
        self, chunk: CodedChunk, variables: Sequence[int], plain: Floats, lines: Ints, settings: Credibility
    ) -> Floats:
        """(2, lines, rows): the intervals of some lines of the `plain` answers."""
        shown, asked = ([self._net.variables[v] for v in some] for some in (self._columns, variables))
        doubt = ParameterPosterior(self._net, [*shown, *asked], settings)
        columns, targets = doubt.network.positions(shown), doubt.network.positions(asked)
        is_probability = [bool(each.states) for each in map(self._target, variables) for _ in each.estimates]

        def answer(rows: CodedChunk, net: BaseNetwork) -> Floats:
            out = np.empty((len(plain), rows.codes.shape[1]))
            self._method.row_solver(net, columns).answer(rows, targets, out, np.empty(out.shape[1]))
            return out[lines]

        bounds, answered = np.full((2, len(lines), plain.shape[1]), np.nan), ~np.isnan(plain[0])
        if answered.any():
            (rows, copies), found = distinct(chunk, answered), []
            workload, size = Workload(len(rows), "rows"), max(1, _DRAWN_CELLS // (settings.draws * len(lines)))
            for some in np.split(rows, range(size, len(rows), size)):
                block = CodedChunk(0, chunk.codes.take(some, axis=1), [], chunk.numbers.take(some, axis=1))
                with workload.part(len(some)):
                    found.append(doubt.bounds(partial(answer, block), plain[np.ix_(lines, some)], is_probability))
            bounds[..., answered] = np.concatenate(found, axis=-1)[..., copies]
        return bounds

    def _complete(self, chunk: CodedChunk) -> tuple[CodedChunk, Floats]:
        self._require_identifiable(chunk, None)
        return self._solver.complete(chunk)

    def _marginals(self, variables: Sequence[int]) -> Floats:
        found = super()._marginals(variables)
        if variables and self._net.identifiability:  # the probability of the rows has not been checked
            self._known_logs = None
        return found

    def _require_identifiable(self, chunk: CodedChunk, variables: Sequence[int] | None) -> None:
        """For each pattern of gaps: the marginals, or with no variables the evidence, or with None what is missing."""
        if not (identifiability := self._net.identifiability):
            return
        nodes = sorted((self._net.nodes[variable] for variable in self._columns), key=lambda node: not node.is_discrete)
        for pattern in np.unique(np.vstack([chunk.codes >= 0, ~np.isnan(chunk.numbers)]), axis=1).T:
            shown = [node.name for node, is_shown in zip(nodes, pattern, strict=True) if is_shown]
            if variables is None:
                identifiability.require([node.name for node in nodes], shown)
            elif not variables:
                identifiability.require(shown)
            for variable in variables or ():
                identifiability.require([self._net.variables[variable]], shown)

    def _chunks(self, size: int, carry: Sequence[int] = ()) -> Iterator[CodedChunk]:
        return super()._chunks(size, carry) if self._coded is None or carry else iter(self._coded)

    def _read_whole(self) -> tuple[Self, Frame]:
        """The states must go into the frame's own types, and a variable's column with no values has no type."""
        table = self._table
        frame = whole_frame(StatedTable(table, {"header": True, "dates": table.date_order}))  # its names have matched
        for position in self._own_positions():
            if frame.iloc[:, position].isna().all():
                frame.isetitem(position, np.full(len(frame), None))
        return self._on(open_table(frame)), frame
