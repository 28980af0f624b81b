"""Expectation-maximisation (EM): the loop, convergence and random restarts, for any model that has the two steps."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Generic, NamedTuple, TypeVar

from sumout.errors import Message, Remedy, notice
from sumout.threads import checkpoint, spread

_Parameters = TypeVar("_Parameters")
_Statistics = TypeVar("_Statistics")

_FIRST_ROUND = 50
_HALVINGS, _LEAST_FALL = 12, 1e-7  # a smaller fall, as a share of the objective, is an error of rounding or quadrature


class Training(NamedTuple):
    """How a fit by expectation-maximisation (EM) went.

    Attributes:
        history: A value for each iteration of the best run. For a hidden Markov model it is the log-likelihood that
            the iteration started from. For a network it is the log-likelihood plus the log prior that it reached.
        converged: Whether EM stopped because it gained less than the tolerance, and not for lack of iterations.

    Example:
        >>> rows = pd.DataFrame({"A": ["x", "y", None, "x"], "B": ["u", "v", "v", "u"]})
        >>> training = sumout.fit([("A", "B")], rows).provenance.training
        >>> training.converged, training.history[-1] >= training.history[0]
        (True, True)
    """

    history: tuple[float, ...]
    converged: bool


class EStep(NamedTuple, Generic[_Statistics]):
    """The expected sufficient statistics under some parameters, and how good those parameters are."""

    statistics: _Statistics
    log_likelihood: float = math.nan
    log_prior: float = 0.0

    @property
    def objective(self) -> float:
        return self.log_likelihood + self.log_prior


@dataclass
class EmRun(Generic[_Parameters, _Statistics]):
    """One start, after some iterations."""

    parameters: _Parameters
    log_likelihoods: list[float] = field(default_factory=list)
    objective: list[float] = field(default_factory=list)
    """The log-likelihood plus the log prior at each iteration, which is what EM raises."""
    converged: bool = False
    expected: EStep[_Statistics] | None = None
    """The E-step under `parameters`, if it has been taken."""

    @property
    def gain(self) -> float:
        """What the last iteration added to the objective."""
        return self.objective[-1] - self.objective[-2] if len(self.objective) > 1 else math.inf

    @property
    def training(self) -> Training:
        return Training(tuple(self.log_likelihoods), self.converged)

    def notice_if_cut_short(self, *others: Remedy) -> None:
        if not self.converged:
            notice(
                Message(
                    f"EM had not converged after {len(self.objective):,} iterations",
                    Remedy("allow more", "iterations"),
                    *others,
                )
            )


class EM(ABC, Generic[_Parameters, _Statistics]):
    """A model defines `e_steps` and `m_step`. A tolerance is a change of the objective over all the rows.

    `progress` is told the stage and the iterations done. With `shared_passes` the random restarts go through the data
    together, which saves rounds on a cluster.
    """

    scores_result: ClassVar[bool] = False
    """Whether an iteration is scored by the parameters that it ends with. That costs each run one more E-step."""

    def __init__(self, progress: Callable[[str, int], None] | None = None, shared_passes: bool = False) -> None:
        self._progress, self._shared_passes = progress, shared_passes

    @abstractmethod
    def e_steps(self, parameters: Sequence[_Parameters]) -> Iterable[EStep[_Statistics]]:
        """The E-step under each of one or more sets of parameters, which may share a pass over the data."""

    @abstractmethod
    def m_step(self, parameters: _Parameters, statistics: _Statistics) -> _Parameters:
        """The best parameters for the statistics that were expected under these."""

    def halfway(self, before: _Parameters, after: _Parameters) -> _Parameters | None:
        """A shorter M-step, for a model that `scores_result` and whose M-step is a step of Newton's method."""
        return None

    def has_converged(self, run: EmRun[_Parameters, _Statistics], tolerance: float) -> bool:
        return abs(run.gain) < tolerance

    def merit(self, run: EmRun[_Parameters, _Statistics]) -> tuple[float, ...]:
        """What random restarts are ranked by."""
        return (run.objective[-1],)

    def run(self, start: _Parameters, iterations: int, tolerance: float) -> EmRun[_Parameters, _Statistics]:
        return self.advance([EmRun(start)], iterations, tolerance)[0]

    def advance(
        self, runs: list[EmRun[_Parameters, _Statistics]], iterations: int, tolerance: float, stage: str = "EM"
    ) -> list[EmRun[_Parameters, _Statistics]]:
        """Take runs forward together, until each has converged or has had `iterations` in all."""
        while True:
            for run in runs:
                run.converged = bool(run.objective) and self.has_converged(run, tolerance)
            if not (live := [run for run in runs if not run.converged and len(run.objective) < iterations]):
                return runs
            checkpoint()
            steps, starts = self._expect(live), [run.parameters for run in live]
            for run, step in zip(live, steps, strict=True):
                run.parameters, run.expected = self.m_step(run.parameters, step.statistics), None
            if self.scores_result:
                self._expect(live)
                steps = list(map(self._backtracked, live, starts, steps))
            for run, step in zip(live, steps, strict=True):
                run.log_likelihoods.append(step.log_likelihood)
                run.objective.append(step.objective)
            if self._progress:
                self._progress(stage, max(len(run.objective) for run in live))

    def best_trial(
        self, starts: Iterable[_Parameters], iterations: int, tolerance: float
    ) -> EmRun[_Parameters, _Statistics]:
        """The best of some random restarts. Unless they share their passes they take turns, which needs less memory."""
        if self._shared_passes:
            return max(self.advance(list(map(EmRun, starts)), iterations, tolerance, "EM, starts"), key=self.merit)
        turns = enumerate(starts, 1)
        runs = (self.advance([EmRun(start)], iterations, tolerance, f"EM, start {i}")[0] for i, start in turns)
        return max(runs, key=self.merit)

    def best_by_halving(
        self, starts: Iterable[_Parameters], iterations: int, tolerance: float, threads: int | None = None
    ) -> EmRun[_Parameters, _Statistics]:
        """Successive halving: every start runs for a round, then the better half for as long again, and so on."""
        runs: list[EmRun[_Parameters, _Statistics]] = list(map(EmRun, starts))
        limit = _FIRST_ROUND
        while True:
            limit = iterations if len(runs) == 1 else min(limit, iterations)
            spread(lambda run: self.advance([run], limit, tolerance), runs, threads)  # noqa: B023
            runs.sort(key=self.merit, reverse=True)
            if limit == iterations:
                return runs[0]
            runs, limit = runs[: (len(runs) + 1) // 2], 2 * limit

    def _backtracked(
        self, run: EmRun[_Parameters, _Statistics], start: _Parameters, before: EStep[_Statistics]
    ) -> EStep[_Statistics]:
        """The E-step after the run's last M-step, which is halved while it lowers the objective."""
        least = before.objective - _LEAST_FALL * abs(before.objective)
        for _ in range(_HALVINGS):
            if self._expect([run])[0].objective >= least or (shorter := self.halfway(start, run.parameters)) is None:
                break
            run.parameters, run.expected = shorter, None
        return self._expect([run])[0]

    def _expect(self, runs: Sequence[EmRun[_Parameters, _Statistics]]) -> list[EStep[_Statistics]]:
        if due := [run for run in runs if run.expected is None]:
            for run, step in zip(due, self.e_steps([run.parameters for run in due]), strict=True):
                run.expected = step
        return [run.expected for run in runs if run.expected]
