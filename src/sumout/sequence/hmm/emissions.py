"""What the hidden states emit, a symbol or a Gaussian vector, and how Baum-Welch estimates that."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from sumout.arrays import Codes, Floats, Ints, frozen
from sumout.compiled import kernel
from sumout.compiled.lanes import LANES, aligned, every, load, padded, store, width
from sumout.distributions.categorical import Marginal, as_floats, checked_rows
from sumout.distributions.gaussian.arguments import as_names
from sumout.distributions.gaussian.distribution import Gaussian
from sumout.distributions.gaussian.factor import CovarianceRoot
from sumout.distributions.gaussian.missing import fill
from sumout.distributions.mixture import ContinuousMarginal, Mixture, Normals
from sumout.errors import DataError, ModelError, listing, notice
from sumout.labels import Label, Labels, as_label
from sumout.memory import require
from sumout.network.nodes.continuous import Continuous
from sumout.network.nodes.discrete import Discrete
from sumout.sequence.base import forecast_frame
from sumout.sequence.hmm.forward_backward import blocks
from sumout.sequence.hmm.kernels import Likelihoods
from sumout.sequence.series import Measurements
from sumout.sequence.symbols import Alphabet
from sumout.statistics.moments import Moments

if TYPE_CHECKING:
    import pandas as pd


_SAMPLE = 20_000
_THINNEST = 1e-5
"""No direction of a Gaussian gets an sd below this share of its variables' own."""


class CategoricalEmitter:
    """`table` is (states, symbols). `unseen` is the probability of any other symbol, or None if that is an error."""

    def __init__(self, alphabet: Alphabet, table: Floats, unseen: float | None = None) -> None:
        self.domain = alphabet
        self.table = frozen(table)
        self.unseen = unseen

    @classmethod
    def of(cls, rows: Mapping[Label, Any]) -> "CategoricalEmitter":
        alphabet = Alphabet.of(as_label(symbol, "A symbol") for row in rows.values() for symbol, _ in row.items())
        if not len(alphabet):
            raise ModelError("The emissions hold no symbols")
        _require_table(len(rows), len(alphabet))
        table, states = np.zeros((len(rows), len(alphabet))), list(rows)
        for line, (state, row) in zip(table, rows.items(), strict=True):
            probabilities = as_floats([p for _, p in row.items()], f"The emissions of {state!r}")
            if probabilities.ndim != 1:
                raise ModelError(f"The emissions of {state!r} must map each symbol to one probability")
            line[[alphabet.index(symbol) for symbol, _ in row.items()]] = probabilities
        return cls(alphabet, checked_rows(table, lambda index: f"The row of emissions of {states[index[0]]!r}"))

    @property
    def n_parameters(self) -> int:
        return self.table.size - len(self.table)

    def distributions(self) -> list[Marginal]:
        return [Marginal(self.domain, row) for row in self.table]

    def check_unseen(self, symbols: tuple[Label, ...]) -> None:
        if self.unseen is None:
            raise DataError(f"No state emits {listing(symbols)}. The symbols are {listing(self.domain.states)}")
        rule = "each says nothing of the hidden state" if self.unseen else "with no prior each is impossible"
        notice(f"The model never saw {listing(symbols, 6)}; {rule}")

    def likelihoods(self, codes: Codes, scaled: bool = True) -> Likelihoods:
        return self._by_symbol._replace(rows=codes)

    def statistics(self, codes: Codes, weights: Floats) -> Floats:
        """(states, symbols): the expected counts."""
        counts = np.zeros((len(self.domain) + 1, weights.shape[1]))
        _tally(codes, weights, counts)
        return counts[:-1, : len(self.table)].T

    def reordered(self, order: Any) -> "CategoricalEmitter":
        return CategoricalEmitter(self.domain, self.table[order], self.unseen)

    def drawn(self, path: Codes, random: np.random.Generator) -> Codes:
        codes = np.empty(len(path), np.int32)
        for state, row in enumerate(self.table):
            codes[path == state] = random.choice(len(row), np.count_nonzero(path == state), p=row)
        return codes

    def mixture(self, states: tuple[Label, ...], belief: Floats) -> Marginal:
        """The distribution of an observation whose state has this distribution."""
        return Marginal(self.domain, belief @ self.table)

    def forecast(self, beliefs: Floats) -> "pd.DataFrame":
        return forecast_frame(beliefs @ self.table, self.domain.states)

    def nodes(self, names: Sequence[Label], state: Label, states: Sequence[Label]) -> list[Discrete]:
        """The observation as nodes with these names, which are children of the node `state`."""
        return [Discrete.from_array(names[0], self.domain.states, self.table, [state])]

    @cached_property
    def _by_symbol(self) -> Likelihoods:
        """A row for each symbol, then one for an unseen symbol and one for a gap."""
        others = np.tile([[self.unseen or 0.0], [1.0]], len(self.table))
        with np.errstate(divide="ignore"):
            return Likelihoods.of(padded(np.log(np.vstack([self.table.T, others])), -np.inf))


class CategoricalEstimator:
    """Starting points and the M-step, under a Dirichlet prior of `prior` pseudo-counts for each state."""

    def __init__(self, alphabet: Alphabet, codes: Codes, prior: float) -> None:
        self._alphabet = alphabet
        self._prior = prior
        self._counts = np.bincount(codes + 1, minlength=len(alphabet) + 2)[1:-1] + prior / len(alphabet)

    def flat(self, k: int) -> CategoricalEmitter:
        _require_table(k, len(self._alphabet))
        return CategoricalEmitter(self._alphabet, np.tile(self._counts / self._counts.sum(), (k, 1)))

    def random_start(self, k: int, random: np.random.Generator) -> CategoricalEmitter:
        flat = self.flat(k).table
        return CategoricalEmitter(self._alphabet, reestimated(flat, flat * random.exponential(size=flat.shape), 0.0))

    def m_step(self, old: CategoricalEmitter, counts: Floats) -> tuple[CategoricalEmitter, Ints]:
        """The new emissions, and the states with too few steps to estimate."""
        table, (k, m) = reestimated(old.table, counts, self._prior), counts.shape
        unseen = float(k * self._prior / m / (counts.sum() + k * self._prior))  # what a cell without counts averages
        return CategoricalEmitter(self._alphabet, table, unseen), np.flatnonzero(counts.sum(axis=1) < 0.5)

    def log_prior(self, emitter: CategoricalEmitter) -> float:
        return log_prior(emitter.table, self._prior)

    def order(self, emitter: CategoricalEmitter) -> Ints:
        """By the average position of their symbols in the alphabet."""
        return np.argsort((emitter.table * np.arange(len(self._alphabet))).sum(axis=1), kind="stable")


def reestimated(old: Floats, counts: Floats, prior: float) -> Floats:
    """The M-step for rows of probabilities. A row without counts or pseudo-counts stays as it was."""
    counts = counts + _pseudo_counts(old, prior)
    totals = counts.sum(axis=-1, keepdims=True)
    return np.asarray(np.divide(counts, totals, out=old.copy(), where=totals > 0))


def log_prior(table: Floats, prior: float) -> float:
    """What the pseudo-counts add to the quantity that each iteration raises."""
    return float((_pseudo_counts(table, prior) * np.log(np.where(table > 0, table, 1))).sum()) if prior else 0.0


def _pseudo_counts(table: Floats, prior: float) -> Floats:
    """`prior` for each row, shared among the entries that are not zero, so that a zero stays one."""
    return np.asarray(prior * (table > 0) / np.count_nonzero(table, axis=-1, keepdims=True))


def _require_table(states: int, symbols: int) -> None:
    require(64.0 * width(states) * symbols, f"A table of {states:,} states by {symbols:,} symbols", "Use fewer states.")


@kernel
def _tally(codes: Codes, weights: Floats, counts: Floats) -> None:
    for t in range(len(codes)):
        for j in range(0, counts.shape[1] if codes[t] >= 0 else 0, LANES):
            store(counts, codes[t], j, load(counts, codes[t], j) + load(weights, t, j))


class GaussianEmitter:
    """`means` is (states, variables), and `roots` holds the lower Cholesky factor of each state's covariance."""

    def __init__(self, domain: Measurements, means: Floats, roots: Floats) -> None:
        self.domain = domain
        self.means = means
        self.roots = roots

    @classmethod
    def of(cls, given: Mapping[Label, Gaussian]) -> "GaussianEmitter":
        names, gaussians = next(iter(given.values())).names, []
        for state, gaussian in given.items():
            if set(gaussian.variables) != set(names.values):
                raise ModelError(
                    f"Every state must emit the same variables, but {state!r} has {listing(gaussian.variables)} and "
                    f"another has {listing(names.values)}"
                )
            if gaussian.rank < len(names) or not names:
                raise ModelError(f"The Gaussian of {state!r} is singular, so it has no density; give it some spread")
            gaussians.append(gaussian if gaussian.variables == names.values else gaussian.marginal(*names.values))
        roots = _triangular(np.array([gaussian.factor.root for gaussian in gaussians]))
        emitter = cls(Measurements(names), np.array([gaussian.mean for gaussian in gaussians]), roots)
        emitter._gaussians = gaussians
        return emitter

    @property
    def n_parameters(self) -> int:
        """Where no state has a correlation, those are not counted."""
        k, d = self.means.shape
        return int(k * (2 * d + (d * (d - 1) // 2 if np.tril(self.roots, -1).any() else 0)))

    def distributions(self) -> list[Gaussian]:
        return self._gaussians

    def likelihoods(self, values: Floats, scaled: bool = True) -> Likelihoods:
        k, logs = len(self.means), aligned(len(values), len(self.means))
        _log_densities(values, *self._by_lane, logs)
        if np.isnan(values).any():
            logs[np.isnan(values).any(axis=1)] = padded(np.zeros(k), -np.inf)
            partial = _partly_missing(values)
            for state, factor in enumerate(self._factors if len(partial) else ()):
                filled = fill(factor, values[partial])
                logs[partial, state] = filled.log_normalisers - filled.squares / 2
        evidence = Likelihoods.of(logs, scaled)
        for step in np.flatnonzero(~np.isfinite(evidence.shifts))[:1]:
            raise DataError(f"{values[step].tolist()} is too many sds from every state's mean to compute with")
        return evidence

    def statistics(self, values: Floats, weights: Floats) -> Moments:
        """The expected moments of each state. A step's missing values count as the state expects them."""
        moments = self._moments(values, weights, self.means)
        variances = np.diagonal(moments.covariance(), axis1=1, axis2=2)
        if ((moments.mean - self.means) ** 2 > 1e4 * variances).any():  # sums about so far a centre have lost digits
            moments = self._moments(values, weights, moments.mean)
        partial = _partly_missing(values)
        for rows in (partial[block] for block in blocks(len(partial))):
            from sumout.distributions.gaussian.fitting import expected_moments  # it loads the readers of tables

            states = zip(self._factors, weights[rows].T, strict=False)
            moments += Moments.stack([expected_moments(factor, values[rows], own) for factor, own in states])
        return moments

    def reordered(self, order: Any) -> "GaussianEmitter":
        return GaussianEmitter(self.domain, self.means[order], self.roots[order])

    def only(self, at: int) -> "GaussianEmitter":
        """Of one variable."""
        name, sds = as_names([self.domain.variables[at]], 1), np.linalg.norm(self.roots[:, at], axis=1)
        return GaussianEmitter(Measurements(name), self.means[:, [at]], sds[:, None, None])

    def drawn(self, path: Codes, random: np.random.Generator) -> Floats:
        values = random.standard_normal((len(path), self.means.shape[1]))
        for state, (mean, root) in enumerate(zip(self.means, self.roots, strict=True)):
            values[path == state] = mean + values[path == state] @ root.T
        return values

    def mixture(self, states: tuple[Label, ...], belief: Floats) -> ContinuousMarginal | Mixture:
        """The distribution of an observation whose state has this distribution."""
        live = np.flatnonzero(belief)
        weights, means, roots = belief[live], self.means[live], self.roots[live]
        if len(self.domain.variables) > 1:
            axes: dict[Label, Labels] = {"state": Labels(states, "state", "the model")}
            return Mixture(self.domain.variables, axes, live, weights, means, roots)
        mean, variance = self._mixed(belief[None])
        return ContinuousMarginal(mean.item(), variance.item(), lambda: Normals(weights, means[:, 0], roots[:, 0, 0]))

    def forecast(self, beliefs: Floats) -> "pd.DataFrame":
        means, variances = self._mixed(beliefs)
        return forecast_frame(np.dstack([means, np.sqrt(variances)]), ["mean", "sd"], self.domain.variables)

    def nodes(self, names: Sequence[Label], state: Label, states: Sequence[Label]) -> Iterator[Continuous]:
        """Each variable given the node `state` and the variables before it."""
        intercepts, weights, sds = self._regressions
        for i, name in enumerate(names):
            on = np.flatnonzero(weights[:, i].any(axis=0))
            parents = [names[at] for at in on.tolist()]
            yield Continuous.from_arrays(name, intercepts[:, i], weights[:, i, on], sds[:, i], [state], parents)

    @cached_property
    def _regressions(self) -> list[Floats]:
        return list(map(np.array, zip(*(gaussian.regressions() for gaussian in self._gaussians), strict=True)))

    @cached_property
    def _gaussians(self) -> list[Gaussian]:
        pairs = zip(self.means, self.roots, strict=True)
        return [Gaussian(mean, root @ root.T, self.domain.variables) for mean, root in pairs]

    @cached_property
    def _factors(self) -> list[CovarianceRoot]:
        return list(map(CovarianceRoot.of_root, self.means, self.roots))

    @cached_property
    def _by_lane(self) -> tuple[Floats, Floats, Floats]:
        (k, d), sds = self.means.shape, np.diagonal(self.roots, axis1=1, axis2=2)
        whitening = np.linalg.inv(self.roots / sds[:, :, None]) / sds[:, None, :]
        peaks = -np.log(sds).sum(axis=1) - d * math.log(2 * math.pi) / 2
        return padded(self.means.T), padded(whitening.reshape(k, -1).T), padded(peaks[None], -np.inf)

    def _mixed(self, beliefs: Floats) -> tuple[Floats, Floats]:
        """The means and variances (steps, variables) of mixtures (steps, states)."""
        means = beliefs @ self.means
        states = zip(beliefs.T, self.means, (self.roots**2).sum(axis=2), strict=True)
        return means, np.asarray(sum(p[:, None] * (own + (mean - means) ** 2) for p, mean, own in states))

    def _moments(self, values: Floats, weights: Floats, centres: Floats) -> Moments:
        """Of the complete steps. Each has a weight in every state, so `Moments.of` would take a pass for each."""
        k, d = centres.shape
        lanes = padded(np.zeros(((d + 1) ** 2, k)))
        (_weighted_powers if d == 1 else _weighted_products)(values, weights, padded(centres.T), lanes)
        sums = lanes[:, :k].T.reshape(k, d + 1, d + 1)
        sums = sums + np.tril(sums, -1).swapaxes(1, 2)
        totals = sums[:, 0, 0]
        offsets = sums[:, 0, 1:] / np.where(totals > 0, totals, 1)[:, None]
        scatters = sums[:, 1:, 1:] - totals[:, None, None] * (offsets[:, :, None] * offsets[:, None, :])
        return Moments(totals, centres + offsets, scatters)


class GaussianEstimator:
    """Starting points and the M-step.

    A state could raise the likelihood without end by closing in on tied values or on a few steps. So no sd goes below
    the rounding error of the data, and a state with too few steps keeps its covariance.
    """

    def __init__(self, domain: Measurements, values: Floats, diagonal: bool) -> None:
        self._domain = domain
        self._diagonal = diagonal
        self._sample = values[:: -(-len(values) // _SAMPLE)]
        self._mean, self._sds, self._floors = np.array(list(map(_survey, domain.variables, values.T, self._sample.T))).T

    def flat(self, k: int) -> GaussianEmitter:
        return GaussianEmitter(self._domain, np.tile(self._mean, (k, 1)), np.tile(np.diag(self._sds), (k, 1, 1)))

    def random_start(self, k: int, random: np.random.Generator) -> GaussianEmitter:
        """Means from a few rounds of k-means, after seeds drawn far from each other or, half of the time, anywhere."""
        points = np.nan_to_num((self._sample - self._mean) / self._sds)
        points = points[random.choice(len(points), min(len(points), 200 * k), replace=False)]
        centres, nearest, apart = np.empty((k, points.shape[1])), np.full(len(points), 1e100), random.random() < 0.5
        for state in range(k):
            odds = (nearest if apart else nearest > 0) + 1e-100
            centres[state] = points[random.choice(len(points), p=odds / odds.sum())]
            nearest = np.minimum(nearest, ((points - centres[state]) ** 2).sum(axis=1))
        for _ in range(random.integers(1, 6)):
            owners = np.argmin([((points - centre) ** 2).sum(axis=1) for centre in centres], axis=0)
            for state in np.unique(owners):
                centres[state] = points[owners == state].mean(axis=0)
        sds = np.maximum(self._sds * np.sqrt(((points - centres[owners]) ** 2).mean(axis=0)), self._floors)
        return GaussianEmitter(self._domain, self._mean + centres * self._sds, np.tile(np.diag(sds), (k, 1, 1)))

    def m_step(self, old: GaussianEmitter, moments: Moments) -> tuple[GaussianEmitter, Ints, Ints]:
        """The new emissions, the states with too few steps to estimate, and those whose spread is at the floor."""
        weights, d = moments.weight, len(self._mean)
        means = np.where(weights[:, None] > 1e-100, moments.mean, old.means)
        fed, roots = weights > (1 if self._diagonal else d) + 0.5, old.roots.copy()
        covariances = moments.covariance()[fed] * (np.eye(d) if self._diagonal else 1)
        # In these units the constraint is that no eigenvalue is below 1, and raising those that are is its optimum.
        units = np.maximum(self._floors, _THINNEST * np.sqrt(abs(np.diagonal(covariances, axis1=1, axis2=2))))
        scaled = covariances / units[:, :, None] / units[:, None, :]
        values, vectors = np.linalg.eigh(scaled)
        scaled += (vectors * np.maximum(1 - values, 0)[:, None, :]) @ vectors.swapaxes(1, 2)
        roots[fed] = units[:, :, None] * np.linalg.cholesky(scaled)
        return GaussianEmitter(self._domain, means, roots), np.flatnonzero(~fed), np.flatnonzero(fed)[values[:, 0] < 1]

    def log_prior(self, emitter: GaussianEmitter) -> float:
        return 0.0

    def order(self, emitter: GaussianEmitter) -> Ints:
        """By the mean of the first variable."""
        return np.argsort(emitter.means[:, 0], kind="stable")


def _survey(name: object, column: Floats, sample: Floats) -> tuple[float, float, float]:
    """A variable's mean and sd, and the sd of an error from rounding to the finest step between its values."""
    for values in (sample, column):
        values = values[~np.isnan(values)]
        if len(gaps := np.diff(np.unique(values))) >= 20:
            break
    if not len(gaps):
        raise DataError(f"The variable {name!r} has {'one value only' if len(values) else 'no values'}; leave it out")
    real = gaps[gaps > 1e-13 * np.median(abs(values))]  # 0.1 + 0.2 and 0.3 are one value
    return values.mean(), values.std(), (real.min() if len(real) else gaps.max()) / 12**0.5


def _triangular(roots: Floats) -> Floats:
    """The Cholesky factors of `root @ root.T`, without the loss of forming that."""
    lower = np.linalg.qr(roots.swapaxes(-1, -2)).R.swapaxes(-1, -2)
    return np.asarray(lower * np.sign(np.diagonal(lower, axis1=-2, axis2=-1))[..., None, :])


def _partly_missing(values: Floats) -> Any:
    missing = np.isnan(values)
    return np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1) if missing.any() else [])


@kernel
def _log_densities(values: Floats, means: Floats, whitening: Floats, peaks: Floats, logs: Floats) -> None:
    """logs[t] = peak - |W (values[t] - mean)|^2 / 2, where row a * d + b of `whitening` is W[a, b]."""
    d = values.shape[1]
    for j in range(0, logs.shape[1], LANES):
        for t in range(len(values)):
            squares = every(0.0)
            for a in range(d):
                white = every(0.0)
                for b in range(a + 1):
                    white = white + load(whitening, a * d + b, j) * (every(values[t, b]) - load(means, b, j))
                squares = squares + white * white
            store(logs, t, j, load(peaks, 0, j) - every(0.5) * squares)


@kernel
def _weighted_powers(values: Floats, weights: Floats, centres: Floats, sums: Floats) -> None:
    """`_weighted_products` for one variable, whose three sums stay in registers."""
    for j in range(0, sums.shape[1], LANES):
        total, first, second, centre = every(0.0), every(0.0), every(0.0), load(centres, 0, j)
        for t in range(len(values)):
            if not math.isnan(values[t, 0]):
                weight, offset = load(weights, t, j), every(values[t, 0]) - centre
                total, first, second = total + weight, first + weight * offset, second + weight * offset * offset
        store(sums, 0, j, total)
        store(sums, 2, j, first)
        store(sums, 3, j, second)


@kernel
def _weighted_products(values: Floats, weights: Floats, centres: Floats, sums: Floats) -> None:
    """With z = (1, values[t] - centre), add weights[t] * z[a] * z[b] to row a * (d + 1) + b, for b up to a."""
    d = len(centres)
    for t in range(len(values)):
        whole = True
        for a in range(d):
            whole &= not math.isnan(values[t, a])
        for j in range(0, sums.shape[1] if whole else 0, LANES):
            weight = load(weights, t, j)
            store(sums, 0, j, load(sums, 0, j) + weight)
            for a in range(d):
                weighted, row = weight * (every(values[t, a]) - load(centres, a, j)), (a + 1) * (d + 1)
                store(sums, row, j, load(sums, row, j) + weighted)
                for b in range(a + 1):
                    term = weighted * (every(values[t, b]) - load(centres, b, j))
                    store(sums, row + b + 1, j, load(sums, row + b + 1, j) + term)
