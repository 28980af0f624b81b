"""Baum-Welch: EM for a hidden Markov model, over many sequences and from several random starts."""

import functools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sumout.arguments import as_count, generator
from sumout.arrays import Floats, Ints
from sumout.compiled.lanes import width
from sumout.errors import DataError, Message, ModelError, Remedy, listing, notice
from sumout.labels import Label
from sumout.memory import SMALL, budget, require
from sumout.sequence.hmm.emissions import log_prior, reestimated
from sumout.sequence.hmm.forward_backward import backward_pass, forward_pass
from sumout.sequence.hmm.kernels import PaddedChain
from sumout.sequence.hmm.mixed import Emitter
from sumout.sequence.steps import TimeSteps
from sumout.sequence.symbols import Alphabet, learn_alphabet
from sumout.statistics.em import EM, EmRun, EStep
from sumout.threads import spread

_RESTARTS = 8
_WAVE = 16
"""The statistics of this many batches are held at a time."""


class HmmParameters(NamedTuple):
    initial: Floats
    matrix: Floats
    emitter: Emitter
    starved: Ints | Sequence[int] = ()
    """The states that had too few steps at the last M-step."""
    floored: Ints | Sequence[int] = ()
    """The states whose spread it held at the floor."""


class HmmStatistics(NamedTuple):
    """The expected sufficient statistics, and the log-likelihood. Each field adds up over sequences."""

    log_likelihood: float
    starts: Floats
    transitions: Floats
    emissions: Any


HmmRun: TypeAlias = EmRun[HmmParameters, HmmStatistics]


class BaumWelch(EM[HmmParameters, HmmStatistics]):
    """`estimator` goes with the kind of emission. `prior` is the pseudo-count of each row of probabilities."""

    def __init__(
        self, steps: TimeSteps, estimator: Any, prior: float, progress: Callable[[str, int], None] | None
    ) -> None:
        super().__init__(progress)
        self._batches, self._length = steps.batches(), len(steps.values)
        self._estimator, self._prior = estimator, prior

    def uniform(self, k: int) -> HmmParameters:
        """From a model that favours no state, the first iteration counts the labels. Later ones use the other steps."""
        require(64.0 * k * k, f"Fitting {k:,} states")
        return HmmParameters(np.full(k, 1 / k), np.full((k, k), 1 / k), self._estimator.flat(k))

    def random_starts(self, k: int, restarts: int | None, seed: int | None) -> Iterator[HmmParameters]:
        """In each, the states persist, or the transitions follow a random pattern."""
        if k > self._length:
            raise DataError(f"{k:,} states are more than the {self._length:,} steps of the sequences")
        restarts = _RESTARTS if restarts is None else as_count(restarts, "restarts", 1)
        size = 64.0 * restarts * k * (k + self._estimator.flat(1).n_parameters)
        require(size, f"Fitting {k:,} states from {restarts:,} starts", "Use fewer.")
        for random in generator(seed).spawn(restarts):
            matrix = random.dirichlet(np.ones(k), k)
            matrix = 0.2 * matrix + 0.8 * np.eye(k) if random.random() < 0.5 else 0.8 * matrix + 0.2 / k
            yield HmmParameters(np.full(k, 1 / k), matrix, self._estimator.random_start(k, random))

    def best(self, starts: Iterable[HmmParameters], k: int, iterations: int, tolerance: float) -> HmmRun:
        """The best run from some starts with k states. The tolerance is for each step."""
        return self.best_by_halving(starts, iterations, tolerance * self._length, self.threads(k))

    def order(self, run: HmmRun) -> Ints:
        """The states, sorted by what they emit."""
        return np.asarray(self._estimator.order(run.parameters.emitter))

    def threads(self, k: int) -> int | None:
        """How many passes over a batch fit in memory at once, if that is a limit."""
        size = 8 * max(len(batch.values) for batch in self._batches) * (width(k) + 1)
        return None if size < SMALL else max(1, budget() // size)

    def e_steps(self, parameters: Sequence[HmmParameters]) -> Iterator[EStep[HmmStatistics]]:
        for initial, matrix, emitter, *_ in parameters:
            total = functools.reduce(_added, self._statistics(PaddedChain.of(initial, matrix), emitter))
            prior = log_prior(initial, self._prior) + log_prior(matrix, self._prior)
            yield EStep(total, total.log_likelihood, prior + self._estimator.log_prior(emitter))

    def m_step(self, parameters: HmmParameters, statistics: HmmStatistics) -> HmmParameters:
        initial = reestimated(parameters.initial, statistics.starts, self._prior)
        matrix = reestimated(parameters.matrix, statistics.transitions, self._prior)
        return HmmParameters(initial, matrix, *self._estimator.m_step(parameters.emitter, statistics.emissions))

    def _statistics(self, chain: PaddedChain, emitter: Emitter) -> Iterator[HmmStatistics]:
        expect = functools.partial(_forward_backward, chain, emitter)
        for start in range(0, len(self._batches), _WAVE):
            yield from spread(expect, self._batches[start : start + _WAVE], self.threads(chain.k))


def state_names(states: Any) -> Sequence[Label]:
    """From the names of the hidden states, or from their number."""
    if states is None:
        raise ModelError(
            Message(
                "The hidden states are not known",
                Remedy("give their number", "states"),
                Remedy("have it chosen", "states", "auto"),
                Remedy("take them from labels", "labels"),
                Remedy("take them from a model", "start"),
            )
        )
    names = Alphabet(states).states if isinstance(states, Iterable) and not isinstance(states, str) else None
    k = as_count(states if names is None else len(names), "The number of states", 1)
    return names or range(k)


def labelled(steps: TimeSteps, labels: Any, states: Any) -> tuple[TimeSteps, Sequence[Label]]:
    """The steps with their known states, and the names of all states."""
    alphabet, known = learn_alphabet(labels, states=states if np.iterable(states) else None)
    if not (states is None or np.iterable(states) or states == len(alphabet)):
        raise ModelError(
            Message(f"The labels hold {len(alphabet):,} states, not {states!r}", Remedy("list them all", "states"))
        )
    have, need = np.diff(known.bounds), np.diff(steps.bounds)
    if len(have) != len(need):
        raise DataError(f"There are {len(need):,} sequences and {len(have):,} lists of labels; give one for each")
    for i in np.flatnonzero(have != need)[:1]:
        raise DataError(f"Sequence {i} has {need[i]:,} steps and {have[i]:,} labels; use None where one is not known")
    return steps._replace(labels=known.values), alphabet.states


def reordered(parameters: HmmParameters, order: Ints, states: Sequence[Label]) -> HmmParameters:
    """The fitted states in this order, with notices of those that the data could not settle."""
    initial, matrix, emitter, *unsettled = parameters
    starved, floored = ([states[i] for i in np.flatnonzero(np.isin(order, some)).tolist()] for some in unsettled)
    if starved:
        notice(f"Too few steps fall to the states {listing(starved)} to estimate their emissions; try fewer states")
    if floored:
        notice(
            f"The states {listing(floored)} hold values that are tied, or that follow from each other, so their "
            "spread was kept at the precision of the data"
        )
    return HmmParameters(initial[order], matrix[np.ix_(order, order)], emitter.reordered(order))


def _forward_backward(chain: PaddedChain, emitter: Emitter, steps: TimeSteps) -> HmmStatistics:
    logs, beliefs, _ = forward_pass(chain, emitter.likelihoods, steps, keep=True)
    if (log_likelihood := float(logs.sum())) == -math.inf:
        raise DataError("The starting model gives a sequence probability zero, so it cannot learn from it")
    transitions = backward_pass(chain, steps, beliefs)
    starts = beliefs[np.unique(steps.bounds)[:-1], : chain.k].sum(axis=0)
    return HmmStatistics(log_likelihood, starts, transitions, emitter.statistics(steps.values, beliefs))


def _added(one: HmmStatistics, other: HmmStatistics) -> HmmStatistics:
    return HmmStatistics(*map(operator.add, one, other))
