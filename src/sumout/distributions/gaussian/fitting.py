"""Estimating a Gaussian from rows: moments, shrinkage, and EM for missing values."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from sumout.arguments import as_count
from sumout.arrays import Floats
from sumout.cluster.pieces import Pieces, added
from sumout.data.inputs import chunk_rows
from sumout.data.source import NumberSource
from sumout.distributions.gaussian.arguments import LIMIT, as_number, require_room
from sumout.distributions.gaussian.factor import EPSILON, CovarianceRoot, correlations
from sumout.distributions.gaussian.missing import fill
from sumout.errors import DataError, Message, ModelError, Remedy, listing, notice
from sumout.labels import Label
from sumout.remedies import ignoring
from sumout.statistics.em import EM, EmRun, EStep
from sumout.statistics.moments import Moments
from sumout.tables.table import TableOptions

Shrinkage: TypeAlias = float | Literal["auto"]
Chunks: TypeAlias = Iterator[tuple[Floats, Floats | None]]
Part: TypeAlias = tuple[Floats, Floats]
"""The values and weights of some rows."""

_KEPT_BYTES = 128 << 20
"""Incomplete rows stay in memory between the iterations of EM up to this size, and are otherwise read again."""


class ColumnOptions(TableOptions, total=False):
    """How to read the columns. `Gaussian.fit` describes each."""

    ignore: Label | Iterable[Label] | None
    names: Iterable[Label] | None


class GaussianSummary(NamedTuple):
    """What one pass learns of some rows. Each field adds up over sets of rows."""

    complete: Moments
    complete_rows: int
    incomplete_rows: int
    together: Floats
    """(variables, variables): the number of rows in which both have a value."""
    singles: Moments
    """Of the values of each variable, as a group, in the incomplete rows."""

    @classmethod
    def of(cls, complete: Part, incomplete: Part) -> "GaussianSummary":
        (values, weights), rows = incomplete, len(complete[0])
        seen = ~np.isnan(values)
        at, variables = np.nonzero(seen)
        singles = Moments.of(values[at, variables, None], weights[at], [variables], values.shape[1:])
        moments = Moments.of(complete[0], None if (complete[1] == 1).all() else complete[1])
        return cls(moments, rows, len(values), rows + seen.T.astype(np.float64) @ seen, singles)

    @np.errstate(over="ignore", invalid="ignore")
    def plus(self, other: "GaussianSummary") -> "GaussianSummary":
        return GaussianSummary(*added(self, other))

    @np.errstate(over="ignore", invalid="ignore")
    def separately(self) -> tuple[Floats, Floats]:
        """The mean and variance of each column's own values. One that varies only in its last bit is constant."""
        columns = Moments.stack([self.complete.select([i]) for i in range(len(self.together))]) + self.singles
        means, variances = columns.mean[:, 0], columns.covariance()[:, 0, 0]
        return means, np.where(np.sqrt(variances) <= EPSILON * abs(means), 0, variances)


class _Estimate(NamedTuple):
    mean: Floats
    covariance: Floats
    weight: float
    shrinkage: float
    run: "EmRun[_Iterate, Moments] | None" = None


class _Iterate(NamedTuple):
    factor: CovarianceRoot
    estimate: _Estimate | None = None
    step: float = math.inf
    """The most that a mean or a covariance moved, in the variables' sds."""
    sharpening: bool = False
    """An exact relation among the variables is still emerging."""


def read_numbers(data: object, columns: Any, progress: Callable[[int, int], None] | None, options: Any) -> NumberSource:
    """The source of a Gaussian's variables, whose progress has no stages."""

    def report(stage: str, done: int, total: Any) -> None:
        if progress and stage == "Reading":
            progress(done, total)

    return NumberSource(data, columns, progress=report, **options)


def rows_at_once(variables: int) -> int:
    """The size of a chunk that stays in the cache."""
    return min(1 << 16, chunk_rows(4 * variables, 1 << 10))


def chunks_of(source: NumberSource) -> Pieces[Chunks]:
    return source.numbers(rows_at_once(len(source.columns)))


def check_variances(source: NumberSource, variances: Floats) -> None:
    for i in np.flatnonzero(~np.isfinite(variances))[:1]:
        name = source.columns[i].name
        raise DataError(f"In {source.table.title}, the variance of {name!r} is beyond a float; use a larger unit")


def fit_parameters(
    source: NumberSource, shrinkage: Shrinkage | None, ddof: float, iterations: int, tolerance: float
) -> tuple[Floats, Floats]:
    """The mean and covariance for `Gaussian.fit`."""
    ddof = as_number(ddof, "ddof", ModelError)
    if not (shrinkage is None or str(shrinkage) == "auto" or (isinstance(shrinkage, Real) and 0 <= shrinkage <= 1)):
        raise ModelError(f"shrinkage must be 'auto' or a share from 0 to 1, not {shrinkage!r}")
    fit = _GaussianFit(source, as_count(iterations, "iterations", 1), as_number(tolerance, "tolerance", ModelError))
    found = fit.by_default() if shrinkage is None else fit.estimate(shrinkage)
    if found.run:
        found.run.notice_if_cut_short(Remedy("steady the fit", "shrinkage"))
    if found.weight <= ddof:
        raise DataError(f"ddof is {ddof:g}, and must be below the number or total weight of the rows, {found.weight:g}")
    return found.mean, found.covariance * (found.weight / (found.weight - ddof))


def divided(values: Floats, weights: Floats | None) -> tuple[Part, Part]:
    """The complete rows, and the incomplete ones. Rows with no weight or no value say nothing, and are in neither."""
    missing, weights = np.isnan(values), np.ones(len(values)) if weights is None else weights
    if not missing.any() and weights.all():
        return (values, weights), (values[:0], weights[:0])
    counts = missing.sum(axis=1)
    complete, incomplete = (weights > 0) & (counts == 0), (weights > 0) & (counts > 0) & (counts < values.shape[1])
    return (values[complete], weights[complete]), (values[incomplete], weights[incomplete])


def expected_moments(factor: CovarianceRoot, values: Floats, weights: Floats) -> Moments:
    """The E-step: the moments that incomplete rows are expected to have."""
    filled = fill(factor, values, weights)
    moments = Moments.of(filled.means, weights)
    return Moments(moments.weight, moments.mean, moments.scatter + filled.covariance, moments.remainder)


def oracle_shrinkage(covariance: Floats, rows: float) -> float:
    """The share that approximates the least squared error, for Gaussian rows (Chen, Wiesel, Eldar and Hero, 2010).

    It is worked out on the correlations, so that units do not matter, and needs nothing but the moments.
    """
    correlation = correlations(covariance)
    d, squares = len(correlation), float((correlation**2).sum())
    if d < 2 or squares <= d:
        return 1.0
    return min(1.0, ((1 - 2 / d) * squares + d**2) / ((rows - 2 / d) * (squares - d)))


@np.errstate(over="ignore", invalid="ignore")
def _first_pass(width: int, room: float, chunks: Chunks) -> tuple[GaussianSummary, list[Part]]:
    """The summary of some rows, and the incomplete ones unless there are more than `room`."""
    nothing, kept = (np.empty((0, width)), np.empty(0)), list[Part]()
    summary = GaussianSummary.of(nothing, nothing)
    for values, weights in chunks:
        complete, incomplete = divided(values, weights)
        summary = summary.plus(GaussianSummary.of(complete, incomplete))
        kept = [] if summary.incomplete_rows > room else [*kept, incomplete] if len(incomplete[0]) else kept
    return summary, kept


def _expected(factor: CovarianceRoot, origin: Floats, incomplete: Iterable[Part]) -> Moments:
    parts = (expected_moments(factor, values - origin, weights) for values, weights in incomplete)
    return sum(parts, Moments.empty(len(origin)))


class _GaussianFit(EM[_Iterate, Moments]):
    """EM works on offsets from the columns' means, since rounding of large values would keep it from converging."""

    _shrinkage: Shrinkage

    def __init__(self, source: NumberSource, iterations: int, tolerance: float) -> None:
        super().__init__()
        self._source, self._iterations, self._tolerance = source, iterations, tolerance
        require_room(width := len(source.columns))
        pieces = chunks_of(source)
        # Dask moves what does not fit to disk by itself.
        self._room = math.inf if pieces.remote else _KEPT_BYTES // (8 * (width + 1))
        self._read = pieces.map(partial(_first_pass, width, self._room)).kept(partial(source.progress, "Reading"))
        self._summary = self._read.merged(operator.itemgetter(0), GaussianSummary.plus)
        self._origin, self._variances = self._summary.separately()
        self._check()
        self._varying = self._variances > 0

    def by_default(self) -> _Estimate:
        """Maximum likelihood, unless the rows are so few that its covariance would be singular by accident."""
        summary, d = self._summary, int(self._varying.sum())
        if d < 2 or np.diagonal(summary.together)[self._varying].min() > d:
            found = self.estimate(0)
            converged = found.run is None or found.run.converged
            if summary.complete_rows > d or (converged and CovarianceRoot.of_covariance(*found[:2]).rank == d):
                return found
        found = self.estimate("auto")
        notice(
            Message(
                f"{summary.complete_rows:,} complete rows are too few for {d:,} variables, so the correlations "
                f"were shrunk by {found.shrinkage:.1%}",
                Remedy("set that share", "shrinkage"),
            )
        )
        return found

    def estimate(self, shrinkage: Shrinkage) -> _Estimate:
        self._shrinkage = shrinkage
        if not self._summary.incomplete_rows:
            return self._maximised(self._summary.complete)
        start = _Iterate(CovarianceRoot.of_covariance(0 * self._origin, np.diag(self._variances)))
        run = self.run(start, self._iterations, self._tolerance)
        found, run.converged = run.parameters.estimate, run.parameters.step <= self._tolerance
        assert found
        return found._replace(mean=self._origin + found.mean, run=run)

    def e_steps(self, parameters: Sequence[_Iterate]) -> Iterator[EStep[Moments]]:
        whole = self._summary.complete
        complete = Moments(whole.weight, (whole.mean - self._origin) + whole.remainder, whole.scatter)
        for each in parameters:
            incomplete = self._incomplete().merged(partial(_expected, each.factor, self._origin), operator.add)
            yield EStep(complete + incomplete)

    def m_step(self, parameters: _Iterate, statistics: Moments) -> _Iterate:
        found, previous = self._maximised(statistics), parameters.factor
        factor = CovarianceRoot.of_covariance(found.mean, found.covariance)
        scale = np.sqrt(np.where(self._varying, self._variances, 1))
        moved = abs(found.mean - previous.mean) / scale
        spread = abs(found.covariance - previous.root @ previous.root.T) / scale / scale[:, None]
        step = max(moved.max(), spread.max())
        # Where the rows obey an exact relation, its variance dwindles at a steady rate. That is followed to zero, and
        # the relation's weights to their last digit.
        collapsing = factor.whole.log_normaliser - previous.whole.log_normaliser > 1e-3
        singular = factor.rank < self._varying.sum()
        return _Iterate(factor, found, step, collapsing or (singular and step < parameters.step))

    def has_converged(self, run: EmRun[_Iterate, Moments], tolerance: float) -> bool:
        """By the parameters, since the likelihood has no bound where the covariance becomes singular."""
        return run.parameters.step <= tolerance and not run.parameters.sharpening

    def _maximised(self, moments: Moments) -> _Estimate:
        covariance, summary = moments.covariance() * np.outer(self._varying, self._varying), self._summary
        weight, shrinkage = float(moments.weight), self._shrinkage
        if shrinkage == "auto":
            shrinkage = oracle_shrinkage(covariance, max(weight, summary.complete_rows + summary.incomplete_rows))
        shrunk = (1 - shrinkage) * covariance
        np.fill_diagonal(shrunk, np.diagonal(covariance))
        return _Estimate(moments.mean, shrunk, weight, shrinkage)

    def _incomplete(self) -> Pieces[Iterable[Part]]:
        if self._summary.incomplete_rows <= self._room:
            return self._read.map(operator.itemgetter(1))
        return chunks_of(self._source).map(lambda chunks: (divided(*chunk)[1] for chunk in chunks))

    def _check(self) -> None:
        summary, title = self._summary, self._source.table.title
        names, means, variances = [column.name for column in self._source.columns], self._origin, self._variances
        if (rows := summary.complete_rows + summary.incomplete_rows) < 2:
            raise DataError(f"A Gaussian needs at least two rows with values and weight, and {title} has {rows}")
        if empty := [name for name, count in zip(names, np.diagonal(summary.together), strict=True) if not count]:
            raise DataError(Message(f"In {title}, no row has a value for {listing(empty)}", ignoring(*empty)))
        check_variances(self._source, variances)
        for i in np.flatnonzero((variances == 0) & (means != 0) & (abs(means) < 1 / LIMIT))[:1]:
            raise DataError(f"In {title}, the values of {names[i]!r} are too small to square; use a smaller unit")
        if len(apart := np.argwhere(np.triu(summary.together == 0))):
            pairs = listing(((names[i], names[j]) for i, j in apart), 4)
            notice(f"No row has values for both of {pairs}, so the rows do not settle how those are correlated")
