"""Tests of independence between two discrete columns within groups of rows, on codes without missing values."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from sumout.arrays import Floats, Ints
from sumout.compiled import allocating_kernel, subroutine
from sumout.errors import Message, Remedy, TooLarge

_LEAST_EXPECTED = 5
_MOST_BIAS = 0.1  # in standard deviations of the statistic

_MOST_DRAWS = 10_000
_FIRST_DRAWS = 100
_SETTLED = 1e-15
_MOST_ROWS = 10**10  # beyond this, the logarithms of factorials lose too many digits
_ROWS_PER_CELL = 12  # below this, shuffling a group's rows is quicker than drawing its cells


class Outcome(NamedTuple):
    statistic: float
    dof: int
    p_value: float

    @classmethod
    def chi_square(cls, statistic: float, dof: int) -> "Outcome":
        """A statistic set against the chi-square distribution. Without degrees of freedom it is no evidence."""
        statistic = max(float(statistic), 0.0)
        return cls(statistic, dof, float(chdtrc(dof, statistic))) if dof else cls(0.0, 0, 1.0)


class CrosstabMargin(NamedTuple):
    """The totals of the states that occur in each group. Those of group g are `totals[starts[g] : starts[g + 1]]`."""

    totals: Floats
    starts: Ints

    @property
    def sizes(self) -> Ints:
        return np.diff(self.starts)

    def reduce(self, operation: np.ufunc, values: Floats) -> Floats:
        return np.asarray(operation.reduceat(values, self.starts[:-1]))


class Crosstab:
    """A table of x by y for each group. Only the cells that occur are held, so it is never larger than the rows."""

    def __init__(self, x: NDArray[Any], y: NDArray[Any], groups: Ints, weights: Floats | None = None) -> None:
        """`groups` is as from `group_rows`, and the weights are above 0."""
        nx, ny = int(x.max()) + 1, int(y.max()) + 1
        cells, self.counts = _tally((groups * nx + x) * ny + y, weights)
        group = _renumbered(cells // (nx * ny))
        self.rows, row_totals = _margin(group, cells // ny % nx, self.counts)
        self.columns, column_totals = _margin(group, cells % ny, self.counts)
        self.group_totals = self.rows.reduce(np.add, self.rows.totals)
        self.expected = row_totals * column_totals / self.group_totals[group]
        self.dofs = (self.rows.sizes - 1) * (self.columns.sizes - 1)
        self.dof = int(self.dofs.sum())

    def g_test(self) -> Outcome:
        return Outcome.chi_square(2 * (self.counts * np.log(self.counts / self.expected)).sum(), self.dof)

    def chi_square_test(self) -> Outcome:
        of_empty_cells = self.counts.sum() - self.expected.sum()
        return Outcome.chi_square(((self.counts - self.expected) ** 2 / self.expected).sum() + of_empty_cells, self.dof)

    def is_thin(self) -> bool:
        """Whether G strays from its chi-square limit: a cell expects too few rows, or many small biases add up."""
        rows, columns, n, varied = self.rows, self.columns, self.group_totals, self.dofs > 0
        least = rows.reduce(np.minimum, rows.totals) * columns.reduce(np.minimum, columns.totals) / n
        across, down = (n * margin.reduce(np.add, 1 / margin.totals) - 1 for margin in (rows, columns))
        bias = (across * down / (6 * n))[varied].sum()  # Williams (1976)
        return bool((least[varied] < _LEAST_EXPECTED).any() or bias > _MOST_BIAS * np.sqrt(2 * self.dof))


def group_rows(columns: Iterable[NDArray[Any]], n_rows: int) -> Ints:
    """Number the combinations of codes that occur, from 0 and in sorted order, and give each row's number."""
    groups = np.zeros(n_rows, np.int64)
    for codes in columns:
        groups = _renumbered(groups * (int(codes.max()) + 1) + codes)
    return groups


def _is_dense(keys: Ints) -> bool:
    return int(keys.max()) < 4 * len(keys) + 1024


def _renumbered(keys: Ints) -> Ints:
    if _is_dense(keys):
        return (np.cumsum(np.bincount(keys) > 0, dtype=np.int64) - 1)[keys]
    return np.unique(keys, return_inverse=True)[1]


def _tally(keys: Ints, weights: Floats | None) -> tuple[Ints, Floats]:
    """The keys that occur, in order, and the total weight of each."""
    if _is_dense(keys):
        totals = np.bincount(keys, weights)
        found = np.flatnonzero(totals)
        return found, totals[found].astype(np.float64)
    found, index = np.unique(keys, return_inverse=True)
    return found, np.bincount(index, weights).astype(np.float64)


def _margin(group: Ints, states: Ints, counts: Floats) -> tuple[CrosstabMargin, Floats]:
    """A margin, and for each cell its own total there."""
    index = _renumbered(group * (int(states.max()) + 1) + states)
    totals = np.bincount(index, counts).astype(np.float64)
    owners = np.empty(len(totals), np.int64)
    owners[index] = group
    return CrosstabMargin(totals, np.searchsorted(owners, np.arange(group[-1] + 2))), totals[index]


def permutation_test(table: Crosstab, random: np.random.Generator, draws: int) -> Outcome:
    """Among random tables with the same margins in every group, and the observed one, the share that reach its G."""
    observed = table.g_test()
    return observed._replace(p_value=(_reaching(_draw(table, random, draws), observed) + 1) / (draws + 1))


def sequential_test(table: Crosstab, random: np.random.Generator, enough: int) -> Outcome:
    """Draw until `enough` tables reach the observed G (after Besag and Clifford, 1991).

    Where none does, the p-value is read from a curve fitted to the draws, so that it can outlast a correction for
    thousands of tests.
    """
    observed = table.g_test()
    drawn = _draw(table, random, _FIRST_DRAWS)
    while True:
        reaching = _reaching(drawn, observed)
        p_value = (reaching + 1) / (len(drawn) + 1)
        if not reaching:
            p_value = min(p_value, _tail(drawn, observed.statistic))
        if reaching >= enough or len(drawn) >= _MOST_DRAWS or p_value < _SETTLED:
            return observed._replace(p_value=p_value)
        drawn = np.append(drawn, _draw(table, random, min(len(drawn), _MOST_DRAWS - len(drawn))))


def _reaching(drawn: Floats, observed: Outcome) -> int:
    """Tables that tie with the observed one count, though their sums are rounded differently."""
    return int(np.count_nonzero(drawn >= observed.statistic * (1 - 1e-9) - 1e-6))


def _tail(drawn: Floats, statistic: float) -> float:
    """A chi-square curve moved to the mean of the draws, and wider than they are so as to err on the large side."""
    dof = drawn.var() + 4
    return float(chdtrc(dof, statistic - drawn.mean() + dof))


def _draw(table: Crosstab, random: np.random.Generator, draws: int) -> Floats:
    if table.counts.sum() > _MOST_ROWS:
        raise TooLarge(
            Message(f"A permutation test takes at most {_MOST_ROWS:,} rows", Remedy("use the G test", "test", "g"))
        )
    statistics = np.zeros(draws)
    _add_statistics(table.rows, table.columns, random, statistics)
    return statistics


@allocating_kernel
def _add_statistics(
    rows: CrosstabMargin, columns: CrosstabMargin, random: np.random.Generator, statistics: Floats
) -> None:
    for group in range(len(rows.starts) - 1):
        across = rows.totals[rows.starts[group] : rows.starts[group + 1]]
        down = columns.totals[columns.starts[group] : columns.starts[group + 1]]
        if len(across) == 1 or len(down) == 1:
            continue
        n = 0.0
        for total in across:
            n += total
        work = np.zeros(len(down))
        if n < _ROWS_PER_CELL * len(across) * len(down):
            _by_shuffling(across, down, np.empty(int(n), np.int64), work, np.empty(int(n) + 1), random, statistics)
        else:
            _by_cells(across, down, n, work, random, statistics)


@subroutine
def _by_shuffling(
    across: Floats, down: Floats, urn: Ints, cells: Floats, xlogx: Floats, random: np.random.Generator, out: Floats
) -> None:
    """G / 2 is the sum of x log x over the cells and the total, less that over the margins."""
    n, at = len(urn), 0
    for count in range(n + 1):
        xlogx[count] = count * math.log(max(count, 1))
    fixed = xlogx[n]
    for total in across:
        fixed -= xlogx[int(total)]
    for j in range(len(down)):
        fixed -= xlogx[int(down[j])]
        for _ in range(int(down[j])):
            urn[at] = j
            at += 1
    for draw in range(len(out)):
        half, start = fixed, 0
        for total in across:
            stop = start + int(total)
            for at in range(start, stop):
                if stop < n:  # the last row takes what is left
                    pick = at + int(random.random() * (n - at))
                    urn[at], urn[pick] = urn[pick], urn[at]
                cells[urn[at]] += 1
            for at in range(start, stop):
                half += xlogx[int(cells[urn[at]])]
                cells[urn[at]] = 0
            start = stop
        out[draw] += 2 * half


@subroutine
def _by_cells(across: Floats, down: Floats, n: float, left: Floats, random: np.random.Generator, out: Floats) -> None:
    """Each cell is hypergeometric, given those before it (Patefield, 1981)."""
    for draw in range(len(out)):
        for j in range(len(down)):
            left[j] = down[j]
        unplaced = n
        for total in across:
            wanted, others = total, unplaced
            for j in range(len(down)):
                others -= left[j]
                count = _hypergeometric(left[j], others, wanted, random)
                if count:
                    out[draw] += 2 * count * math.log(count / (total * down[j] / n))
                left[j] -= count
                wanted -= count
            unplaced -= total


@subroutine
def _hypergeometric(good: float, bad: float, taken: float, random: np.random.Generator) -> float:
    """The number of good ones among those taken, by inversion outwards from the mode."""
    least, most = max(0.0, taken - bad), min(good, taken)
    if least == most:
        return least
    mode = min(max((taken + 1) * (good + 1) // (good + bad + 2), least), most)
    peak = math.exp(_log_choose(good, mode) + _log_choose(bad, taken - mode) - _log_choose(good + bad, taken))
    up, down, p_up, p_down = mode, mode, peak, peak
    rest = random.random() - peak
    while rest > 0 and p_up + p_down > 1e-18:
        p_up *= (good - up) * (taken - up) / ((up + 1) * (bad - taken + up + 1))
        up += 1
        rest -= p_up
        if rest <= 0:
            return up
        p_down *= down * (bad - taken + down) / ((good - down + 1) * (taken - down + 1))
        down -= 1
        rest -= p_down
        if rest <= 0:
            return down
    return mode


@subroutine
def _log_choose(n: float, k: float) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
