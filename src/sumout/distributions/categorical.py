"""The distribution of one discrete variable."""

import itertools
import math
from collections.abc import Callable, ItemsView, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, NoReturn, Self, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from sumout.arguments import as_count
from sumout.arrays import Floats, Ints, frozen, plain
from sumout.distributions.probability import Probability, as_values, with_error
from sumout.errors import EvidenceError, ModelError
from sumout.labels import Label, Labels
from sumout.shown import Shown

ROW_TOLERANCE = 0.005
"""No row may be further from summing to 1, however few digits it has."""

_SINGLE = 2.0**-23  # the relative error of single precision, through which many tools pass their numbers
_UNWRITTEN = 0.0004  # what a plain 0 or 1, which shows no decimals, may have lost
_excused: ContextVar[list[str] | None] = ContextVar("excused", default=None)
_FEW = 32  # entries, which Python checks sooner than NumPy starts
_SHOWN = 20
_ASK_FOR_STATES = "The variable is discrete; ask for marginal[state]"


class UnknownState(EvidenceError, KeyError):
    """A `KeyError` too, so that `in` and `get` work as on any mapping."""

    __str__ = EvidenceError.__str__


class WrongKind(EvidenceError, AttributeError):
    """An `AttributeError` too, so that `hasattr` is false."""


class Lacking:
    """Stands for a member that only the other kind of marginal has.

    The user gets advice, and a type checker accepts `marginal(name).mean` though it cannot know the variable's kind.
    """

    def __init__(self, advice: str) -> None:
        self._advice = advice

    def __get__(self, marginal: object, owner: type) -> NoReturn:
        raise WrongKind(self._advice)


class Bins(Labels):
    """States that are the intervals of a number between some `edges`, of which the outer two may be infinite.

    `percentiles` are rising values that each stand for an equal share of the rows from which the bins were learned.
    """

    def __init__(self, states: Labels, edges: Sequence[float], percentiles: Sequence[float] = ()) -> None:
        super().__init__(states.values, states.noun, states.owner)
        self.edges, self.percentiles = tuple(edges), tuple(percentiles)

    def pieces(self) -> "Stretches":
        """How the numbers lie within the bins: around each percentile, or else evenly."""
        if not self.percentiles:
            edges = self.closed_edges()
            return Stretches(np.arange(len(self)), edges[:-1], edges[1:])
        edges, points = np.array(self.edges), np.array(self.percentiles)
        states = np.searchsorted(edges[1:-1], points, side="right")
        # Each piece is centred on its point, which keeps the mean, and reaches neither the next piece nor a cut.
        gaps = np.diff(np.r_[-np.inf, points, np.inf]) / 2
        reach = np.min([gaps[:-1], gaps[1:], points - edges[states], edges[states + 1] - points], axis=0)
        reach[[0, -1]] = 0
        lows, highs = points - np.maximum(reach, 0), points + np.maximum(reach, 0)
        step, rare = np.ptp(points) / len(points), np.setdiff1d(np.arange(len(self)), states)
        ends = np.where(np.isinf(edges), edges[np.r_[1, 1 : len(self), -2]] + np.sign(edges) * step, edges)
        states, lows, highs = np.r_[states, rare], np.r_[lows, ends[rare]], np.r_[highs, ends[rare + 1]]
        order = np.argsort(states, kind="stable")
        return Stretches(states[order], lows[order], highs[order])

    def closed_edges(self) -> Floats:
        """An open bin is taken to be as wide as its neighbour, but not to reach across 0."""
        edges = np.array(self.edges)
        if np.isfinite(edges).sum() < 2:
            raise WrongKind(f"The bins of {self.owner} have no width to go by; give the node bounds")
        for end, inner, beyond in ((0, 1, 2), (-1, -2, -3)):
            if np.isinf(edges[end]):
                mirrored = 2 * edges[inner] - edges[beyond]
                edges[end] = 0 if mirrored * edges[inner] < 0 else mirrored
        return edges


class Stretches(NamedTuple):
    """Rising intervals, each within one state. Those of a state share its probability equally, and spread it evenly."""

    states: Ints
    lows: Floats
    highs: Floats

    def weights(self, probabilities: Floats) -> Floats:
        return np.asarray((probabilities / np.bincount(self.states))[self.states])

    def quantiles(self, probabilities: Floats, shares: Floats | float) -> Floats:
        """The number below which a share lies, for each column of `probabilities` (states, cases)."""
        starts = np.flatnonzero(np.diff(self.states, prepend=-1))
        sizes, probabilities = np.diff(starts, append=len(self.states)), probabilities[self.states[starts]]
        above = probabilities.cumsum(axis=0)
        wanted, cases = shares * above[-1], np.arange(above.shape[1])
        state = ((above >= wanted) & (probabilities > 0)).argmax(axis=0)
        with np.errstate(invalid="ignore"):
            inner = sizes[state] * (1 - (above[state, cases] - wanted) / probabilities[state, cases])
        piece = np.clip(np.nan_to_num(inner).astype(np.int64), 0, sizes[state] - 1)
        lows, highs = self.lows[starts[state] + piece], self.highs[starts[state] + piece]
        return np.asarray(lows + np.clip(inner - piece, 0, 1) * (highs - lows))


Spans: TypeAlias = list[tuple[Labels, slice]]
"""The states of some variables, and where each one's probabilities lie when they all follow each other."""


def end_to_end(labels: Sequence[Labels]) -> Spans:
    ends = itertools.accumulate(map(len, labels))
    return [(states, slice(end - len(states), end)) for states, end in zip(labels, ends, strict=True)]


class Marginal(Shown, Mapping[Label, float]):
    """The distribution of a discrete variable: a read-only mapping from each state to its probability.

    It keeps the order of the states, and `np.asarray` gives the probabilities in that order. Where the states are
    numbers or bins, it also has a `mean`, `sd`, `cdf`, `sf` and `quantile`. The probability of a bin is spread over it
    as the training rows were, or else evenly.

    Attributes:
        stderr: The standard error of each probability, where they are estimates. None for an exact answer.

    Example:
        >>> belief = sumout.example("asia").given({"Smoker": "yes"}).marginal("Cancer")
        >>> belief, round(belief["yes"], 3)
        ({'no': 0.9, 'yes': 0.1}, 0.1)
    """

    __slots__ = ("_labels", "_probabilities", "_span")

    stderr: "Marginal | None" = None
    pdf = Lacking(_ASK_FOR_STATES)

    def __init__(self, labels: Labels, values: list[float] | Floats) -> None:
        # The probabilities are a span of `values`, so that many marginals can share one list.
        self._labels, self._probabilities, self._span = labels, values, slice(0, len(labels))

    @classmethod
    def several(cls, spans: Spans, values: list[float]) -> list[Self]:
        """Marginals whose probabilities follow each other. This takes a third as long as a call for each.

        :meta private:
        """
        made, new = [], cls.__new__
        for labels, span in spans:
            one = new(cls)
            one._labels, one._probabilities, one._span = labels, values, span
            made.append(one)
        return made

    def __getitem__(self, state: object) -> float:
        return float(self._probabilities[self._span.start + self._labels.index(state, UnknownState)])

    def __iter__(self) -> Iterator[Label]:
        return iter(self._labels.values)

    def __len__(self) -> int:
        return len(self._labels)

    def values(self) -> list[float]:  # type: ignore[override]
        """List the probabilities.

        Returns:
            One for each state, in order.

        Example:
            >>> sumout.example("asia").given().marginal("Smoker").values()
            [0.5, 0.5]
        """
        own = self._probabilities[self._span]
        return own if type(own) is list else list(np.asarray(own).tolist())

    def items(self) -> ItemsView[Label, float]:
        """Pair each state with its probability.

        Returns:
            The pairs, in the order of the states.

        Example:
            >>> list(sumout.example("asia").given().marginal("Smoker").items())
            [('no', 0.5), ('yes', 0.5)]
        """
        return self.to_dict().items()

    def to_dict(self) -> dict[Label, float]:
        """Copy the distribution to a plain dictionary.

        Returns:
            Each state with its probability.

        Example:
            >>> sumout.example("asia").given().marginal("Smoker").to_dict()
            {'no': 0.5, 'yes': 0.5}
        """
        return dict(zip(self._labels.values, self.values(), strict=True))

    def top(self, n: int = 10) -> dict[Label, float]:
        """Give the likeliest states.

        Args:
            n: How many.

        Returns:
            Each with its probability, the best first. Ties keep the order of the states.

        Example:
            >>> list(sumout.example("asia").given().marginal("Cancer").top(1))
            ['no']
        """
        values = np.asarray(self)
        best = np.argsort(-values, kind="stable")[: as_count(n, "n")]
        return {self._labels.values[i]: p for i, p in zip(best.tolist(), values[best].tolist(), strict=True)}

    @property
    def mean(self) -> float:
        """The expected value, where the states are numbers or bins."""
        weights, lows, highs = self._pieces()
        return float(weights @ (lows + highs) / 2)

    @property
    def variance(self) -> float:
        """The variance, where the states are numbers or bins."""
        weights, lows, highs = self._pieces()
        return float(weights @ (((lows + highs) / 2 - self.mean) ** 2 + (highs - lows) ** 2 / 12))

    @property
    def sd(self) -> float:
        """The standard deviation, where the states are numbers or bins."""
        return math.sqrt(self.variance)

    @overload
    def cdf(self, x: float) -> Probability: ...
    @overload
    def cdf(self, x: ArrayLike) -> Floats: ...
    def cdf(self, x: ArrayLike) -> float | Floats:
        """Give the cumulative distribution function, where the states are numbers or bins.

        Args:
            x: A number, or an array of them.

        Returns:
            The probability of each value or less. A single one is a `Probability`, which carries its `stderr`.

        Example:
            >>> sumout.Network([sumout.Discrete("N", {0: 0.5, 1: 0.25, 2: 0.25})]).given().marginal("N").cdf(1)
            0.75
        """
        return self._tail(as_values(x), upper=False)

    @overload
    def sf(self, x: float) -> Probability: ...
    @overload
    def sf(self, x: ArrayLike) -> Floats: ...
    def sf(self, x: ArrayLike) -> float | Floats:
        """Give the survival function, where the states are numbers or bins.

        Args:
            x: A number, or an array of them.

        Returns:
            The probability of more than each value. A single one is a `Probability`, which carries its `stderr`.

        Example:
            >>> sumout.Network([sumout.Discrete("N", {0: 0.5, 1: 0.25, 2: 0.25})]).given().marginal("N").sf(1)
            0.25
        """
        return self._tail(as_values(x), upper=True)

    @overload
    def quantile(self, p: float) -> float: ...
    @overload
    def quantile(self, p: ArrayLike) -> Floats: ...
    def quantile(self, p: ArrayLike) -> float | Floats:
        """Invert `cdf`, where the states are numbers or bins.

        Args:
            p: A probability, or an array of them.

        Returns:
            The least value at which `cdf` reaches each.

        Example:
            >>> sumout.Network([sumout.Discrete("N", {0: 0.5, 1: 0.25, 2: 0.25})]).given().marginal("N").quantile(0.6)
            1.0
        """
        pieces, shares = self._layout(), as_shares(p)
        probabilities = np.broadcast_to(np.asarray(self)[:, None], (len(self), shares.size))
        return plain(pieces.quantiles(probabilities, shares.ravel()).reshape(shares.shape))

    def _pieces(self) -> tuple[Floats, Floats, Floats]:
        """The probability of each piece of each state, and its least and its greatest number."""
        pieces = self._layout()
        return pieces.weights(np.asarray(self)), pieces.lows, pieces.highs

    def _layout(self) -> Stretches:
        if isinstance(self._labels, Bins):
            return self._labels.pieces()
        if (numbers := state_numbers(self._labels)) is None:
            raise WrongKind(_ASK_FOR_STATES)
        return Stretches(np.argsort(numbers), np.sort(numbers), np.sort(numbers))

    def _tail(self, x: Floats, upper: bool) -> Probability | Floats:
        (weights, lows, highs), x = self._pieces(), x[..., None]
        with np.errstate(all="ignore"):
            above = np.where(x >= highs, 0.0, np.where(x <= lows, 1.0, (highs - x) / (highs - lows)))
        errors = np.zeros(len(weights)) if self.stderr is None else self._layout().weights(np.asarray(self.stderr))
        error = np.minimum(above @ errors, (1 - above) @ errors)  # a bound, however the states' errors are related
        return with_error(np.minimum((above if upper else 1 - above) @ weights, 1), error)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        return np.array(self._probabilities[self._span], dtype=dtype)

    def __repr__(self) -> str:
        shown, rest = (self, "") if len(self) <= _SHOWN else (self.top(), f", and {len(self) - 10:,} less likely")
        return "{" + ", ".join(f"{state!r}: {self._text(state, p)}" for state, p in shown.items()) + rest + "}"

    def _text(self, state: Label, p: float) -> str:
        return f"{p:.6g}"


def as_shares(p: Any) -> Floats:
    shares = as_values(p, "A probability")
    if ((shares < 0) | (shares > 1)).any():
        raise EvidenceError(f"A probability lies between 0 and 1, unlike {p!r}")
    return shares


def state_numbers(states: Labels) -> list[float] | None:
    """The number that each state is or spells, if all do. False and True are 0 and 1, and a bin is no one number."""
    if isinstance(states, Bins) or not (states.are_numbers or all(type(state) is bool for state in states.values)):
        return None
    return [float(state) if type(state) is bool else float(str(state)) for state in states.values]


def as_floats(values: Any, what: str) -> Floats:
    """A new C-ordered array of the values."""
    try:
        return np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise ModelError(f"{what} must be numbers in a regular array: {error}") from None


def checked_rows(table: Floats, describe: Callable[[tuple[int, ...]], str]) -> Floats:
    """Check that the last axis of a table holds distributions, rescale them in place, and freeze it.

    `describe` words a row's index for the error. A row may miss 1 by what rounding its entries explains. One that
    misses it only in the last bits is left alone, so that a saved model loads bit for bit.
    """
    rounding = 4e-16 * table.shape[-1]
    if table.size <= _FEW and _is_plain(table.reshape(-1, table.shape[-1]).tolist(), rounding):
        return frozen(table)
    with np.errstate(invalid="ignore", over="ignore"):
        totals = table.sum(axis=-1, keepdims=True)
    errors = np.abs(totals - 1)
    worst = errors.max()
    if not (worst <= ROW_TOLERANCE + 1e-12 and table.min() >= 0):
        valid = (errors[..., 0] <= ROW_TOLERANCE + 1e-12) & (table >= 0).all(axis=-1)
        index = tuple(int(i) for i in np.argwhere(~valid)[0])
        row = table[index]
        if (wrong := row[~(np.isfinite(row) & (row >= 0))]).size:
            raise ModelError(f"{describe(index)} holds {wrong[0]:g}; a probability lies between 0 and 1")
        raise ModelError(f"{describe(index)} sums to {row.sum():.6g}; it must sum to 1 within {ROW_TOLERANCE}")
    if worst > _SINGLE * table.shape[-1]:
        _check_rounding(table, errors[..., 0], describe)
    if worst > rounding:
        table /= np.where(errors > rounding, totals, 1.0)
    return frozen(table)


@contextmanager
def excusing_rows() -> Iterator[list[str]]:
    """Rescale rows whose gap rounding cannot explain, as other tools do. Yield their faults, for a notice."""
    excused: list[str] = []
    token = _excused.set(excused)
    try:
        yield excused
    finally:
        _excused.reset(token)


def _check_rounding(table: Floats, gaps: Floats, describe: Callable[[tuple[int, ...]], str]) -> None:
    """A slip in a small probability can be far larger than that probability, and rescaling would hide it."""
    lost = np.zeros(table.shape)  # half a unit in the last decimal of each entry
    for decimals in range(7, 0, -1):
        lost[np.abs(table - table.round(decimals)) <= _SINGLE * table] = 0.5 * 10.0**-decimals
    lost[(table == 0) | (table == 1)] = _UNWRITTEN
    for row in np.argwhere(gaps > lost.sum(axis=-1) + _SINGLE * table.shape[-1])[:1].tolist():
        fault = f"{describe(tuple(row))} sums to {table[tuple(row)].sum():.9g}"
        if (excused := _excused.get()) is None:
            raise ModelError(f"{fault}, which rounding of its digits cannot explain; make it sum to 1")
        excused.append(fault)


def _is_plain(rows: list[list[float]], rounding: float) -> bool:
    return all(abs(sum(row) - 1) <= rounding and min(row) >= 0 for row in rows)
