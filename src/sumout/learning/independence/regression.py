"""Tests of independence that involve continuous columns, on arrays without missing values.

They regress on the rows and not from `Moments`: a test needs the residuals themselves, and squaring would halve the
digits by which it tells an exact relation from a close one.

An array of floats is continuous and one of integers holds codes. `given` is (rows, continuous conditions).
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc, chdtri, log_softmax, softmax

from sumout import memory
from sumout.arrays import Floats, Ints
from sumout.errors import Message, Remedy, TooLarge
from sumout.learning.independence.contingency import Outcome, group_rows

_ROUNDING = 1e-11  # a column that keeps less of its length than this after a regression was determined by it
_ROWS_FOR_SPREAD = 20
_ROWS_PER_WEIGHT = 5
_MOST_PAIRS = 1_000
_MOST_INFLATION = 1.05  # of a statistic's variance, up to which the normal theory stands


def correlation_test(x: Floats, y: Floats, given: Floats, *, assume_normal: bool = False) -> Outcome:
    """The partial correlation, with the two-sided p-value of Student's t, corrected for heavy tails."""
    r, dof, kept = _correlation(x, y, given)
    if not dof:
        return Outcome(0.0, 0, 1.0)
    return Outcome(r, dof, _f_tail((1 - r) * (1 + r), 1, dof, 1.0 if assume_normal else kept))


def _correlation(x: Floats, y: Floats, given: Floats) -> tuple[float, int, float]:
    """The partial correlation, its degrees of freedom, and the share of them that its test keeps."""
    basis = _basis(given)
    dof = len(x) - 2 - basis.shape[1]
    x, y = _residual(x, basis), _residual(y, basis)
    if dof < 1 or not x.any() or not y.any():
        return 0.0, 0, 1.0
    x, y = x / np.linalg.norm(x), y / np.linalg.norm(y)
    return float(np.clip(x @ y, -1, 1)), dof, min(_dof_share(x, y * y, 1, dof), _dof_share(y, x * x, 1, dof))


def mixed_test(x: NDArray[Any], y: NDArray[Any], groups: Ints, given: Floats) -> Outcome:
    """Regress within each group of rows, and add the evidence up on the chi-square scale."""
    if x.dtype.kind == "f":
        x, y = y, x
    evidence = _of_slope if x.dtype.kind == "f" else _of_states if y.dtype.kind == "f" else _of_two_discrete
    parts = [part for rows in _split(groups) if len(rows) > 2 for part in evidence(x[rows], y[rows], given[rows])]
    return Outcome.chi_square(sum(statistic for statistic, _ in parts), sum(dof for _, dof in parts))


def _of_slope(x: Floats, y: Floats, given: Floats) -> Iterator[tuple[float, int]]:
    r, dof, kept = _correlation(x, y, given)
    yield from _as_chi_square(1 - r * r, 1, dof, kept)


def _of_states(x: Ints, y: Floats, given: Floats) -> Iterator[tuple[float, int]]:
    """Whether y's regression differs between the states of x (Chow's F test), and whether its spread does."""
    basis, states = _basis(given), _split(x)
    noise, left = _residual(y, basis), len(y) - 1 - basis.shape[1]
    if len(states) == 1 or not noise.any():
        return
    squares, dof = 0.0, 0
    of_means = 1 / np.bincount(x)[x] - 1 / len(y)
    leverages = of_means - np.square(basis).sum(axis=1)
    for rows in states:
        own = _basis(given[rows])
        squares += _squares(_project_out(noise[rows], own))
        dof += len(rows) - 1 - own.shape[1]
        leverages[rows] += np.square(own).sum(axis=1)
    yield from _as_chi_square(squares / _squares(noise), left - dof, dof, _dof_share(noise, leverages, left - dof, dof))
    if dof < _ROWS_FOR_SPREAD:
        return
    # With the noise itself among the regressors, this evidence is uncorrelated with that above even if y is skewed.
    spread, known = np.sqrt(np.abs(noise)), np.column_stack([basis, noise])
    shared = _basis(known)
    unexplained = _project_out(spread, shared)
    before = _squares(unexplained)
    for rows in states:
        spread[rows] -= spread[rows].mean()
        known[rows] -= known[rows].mean(axis=0)
    if before > _ROUNDING**2 * len(y):
        after = _squares(_project_out(spread, _basis(known)))
        added, dof = len(states) - 1, len(y) - len(states) - shared.shape[1]
        yield from _as_chi_square(after / before, added, dof, _dof_share(unexplained, of_means, added, dof))


def _of_two_discrete(x: Ints, y: Ints, given: Floats) -> Iterator[tuple[float, int]]:
    """Whether the errors of the two logistic regressions go together. Without regressors this is Pearson's test."""
    n = len(x)
    x, y = group_rows([x], n), group_rows([y], n)
    if not (pairs := int(x.max() * y.max())) or n < _ROWS_PER_WEIGHT * (given.shape[1] + 1):
        return
    if pairs > _MOST_PAIRS:
        raise TooLarge(
            Message(
                f"Given a continuous column, a test takes about {_MOST_PAIRS:,} pairs of states at most",
                Remedy("cut that column into bins", "kinds"),
            )
        )
    memory.require(24 * n * (int(x.max()) ** 2 + int(y.max()) ** 2), "This test", "Bin the continuous columns.")
    if n >= 2 * _ROWS_PER_WEIGHT * (3 * given.shape[1] + 1):  # there are rows enough to let the effects bend
        ranks = np.column_stack([np.searchsorted(np.sort(column), column) for column in given.T] or [given]) / n
        given = np.column_stack([given, ranks, ranks**2])
    design = np.column_stack([np.ones(n), _basis(given) * math.sqrt(n)])
    (errors_x, variance_x), (errors_y, variance_y) = _logistic_errors(x, design), _logistic_errors(y, design)
    variance = np.tensordot(variance_x, variance_y, (0, 0)).transpose(0, 2, 1, 3).reshape(pairs, pairs)
    sizes, directions = np.linalg.eigh(variance)
    # A direction with hardly any variance is a coincidence of rare states, to which no chi-square limit applies.
    kept = sizes > 0.25
    scores = (errors_x.T @ errors_y).ravel() @ directions[:, kept]
    yield float((scores**2 / sizes[kept]).sum()) * (1 - (design.shape[1] - 1) / n), int(kept.sum())


def _logistic_errors(codes: Ints, design: Floats) -> tuple[Floats, Floats]:
    """Each row's indicators of all states but the commonest, less their fitted probabilities, and their covariance."""
    from scipy.optimize import minimize

    seen = np.equal.outer(codes, np.arange(codes.max() + 1)).astype(np.float64)
    shape = design.shape[1], seen.shape[1]
    ridge = np.full((shape[0], 1), 0.02)  # keeps the weights finite where the regressors separate the states
    ridge[0] = 0

    def loss(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(shape)
        logs = log_softmax(design @ weights, axis=1)
        gradient = design.T @ (np.exp(logs) - seen) + ridge * weights
        return float((ridge * weights**2).sum() / 2 - (seen * logs).sum()), gradient.ravel()

    start = np.zeros(shape)
    start[0] = np.log(seen.mean(axis=0))
    weights = minimize(loss, start.ravel(), jac=True, method="L-BFGS-B").x.reshape(shape)
    others = np.arange(shape[1]) != seen.sum(axis=0).argmax()
    p = softmax(design @ weights, axis=1)[:, others]
    return seen[:, others] - p, p[:, :, None] * (np.eye(p.shape[1]) - p[:, None, :])


def _dof_share(noise: Floats, leverages: Floats, added: int, dof: int) -> float:
    """What multiplies both degrees of freedom of an F test, to give it the variance that it has over permutations.

    That variance (Box and Watson, 1962) exceeds the normal theory's where the noise has heavy tails and a few rows
    have much of the leverage of the `added` weights. The share is 1 unless both are plain.
    """
    n = len(noise)
    if n < 4 or added < 1 or dof < 1:
        return 1.0
    scale = (n - 1) / (n - 3)
    kurtosis = scale * (n * (n + 1) * _squares(noise * noise) / _squares(noise) ** 2 - 3 * (n - 1)) / (n - 2)
    unevenness = (n + 1) * _squares(leverages) - added * (added + 2) * (n - 1) / n
    inflation = 1 + kurtosis * unevenness / (2 * added * (n - 1 - added))
    if kurtosis < 2 * math.sqrt(24 / n) or inflation < _MOST_INFLATION:  # the first is two standard errors
        return 1.0
    total = added + dof
    return max((total + 2) / inflation - 2, 1 / total) / total


def _f_tail(unexplained: float, added: int, dof: int, kept: float) -> float:
    """The p-value of the F test in which `added` weights leave this share unexplained. `kept` is from `_dof_share`."""
    return float(max(betainc(share * dof / 2, share * added / 2, unexplained) for share in (1.0, kept)))


def _as_chi_square(unexplained: float, added: int, dof: int, kept: float) -> Iterator[tuple[float, int]]:
    """The chi-square value with the p-value of `_f_tail`."""
    if added < 1 or dof < 1:
        return
    unexplained = min(max(unexplained, _ROUNDING**2), 1.0)
    # Rounded values can fit a few rows exactly, which is no rarer than one arrangement of those rows.
    p_value = max(_f_tail(unexplained, added, dof, kept), math.exp(-math.lgamma(added + dof + 2)))
    far_out = -kept * (dof + added / 2) * math.log(unexplained)
    yield float(chdtri(added, p_value)) if p_value > 1e-300 else far_out, added


def _split(codes: Ints) -> list[Ints]:
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)


def _centred(columns: Floats) -> Floats:
    """Each column with mean 0 and within [-2, 2], whatever its unit and origin. A constant one is exactly 0."""
    shifted = columns - columns[0]
    reach = np.abs(shifted).max(axis=0)
    scaled = shifted / np.where(reach > 0, reach, 1)
    return np.asarray(scaled - scaled.mean(axis=0))


def _basis(columns: Floats) -> Floats:
    """Orthonormal columns that span these, less their means."""
    if not columns.size:
        return columns
    vectors, sizes, _ = np.linalg.svd(_centred(columns), full_matrices=False)
    return vectors[:, sizes > _ROUNDING * sizes[0]]


def _project_out(column: Floats, basis: Floats) -> Floats:
    return np.asarray(column - column.mean() - basis @ (basis.T @ column))


def _residual(column: Floats, basis: Floats) -> Floats:
    """What a regression leaves of a column, in a unit of its own, and exactly 0 if that is only rounding error."""
    centred = _centred(column)
    left = _project_out(centred, basis)
    return left if _squares(left) > _ROUNDING**2 * _squares(centred) else np.zeros(len(left))


def _squares(column: Floats) -> float:
    return float(column @ column)
