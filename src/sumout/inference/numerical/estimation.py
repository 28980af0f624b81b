"""Estimates for one group of variables that depend on each other, each made as precise as is asked."""

import math
import zlib
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np

from sumout.arrays import Floats
from sumout.engine.numerical import integration
from sumout.engine.numerical.integration import REPLICATES, Cases, Integral, SobolCases, Summary, proposed
from sumout.engine.numerical.proposal import ModeMixture
from sumout.engine.numerical.search import SearchResult, from_prior, locate, resampled
from sumout.engine.numerical.terms import PILOT, TermProgram
from sumout.errors import ImpossibleEvidence, Message, Remedy, TooLarge, Unreliable, listing, notice
from sumout.inference.numerical.accuracy import Accuracy, MeanEstimate, NothingFound
from sumout.inference.numerical.reduction import Reduction
from sumout.inference.numerical.simulation import GroupModel
from sumout.labels import Label
from sumout.network.nodes.formula import undefined_formula
from sumout.network.nodes.node import Values
from sumout.time_limit import most_operations

_FIRST = 256 * REPLICATES  # cases
_LEAST_EFFECTIVE = 1000
_PATIENCE = 0.025  # of the time limit, for one estimate
_SPARE, _FINE = 3e7, 0.1  # operations that are spent anyway, until the error is this share of what is allowed
_HEAVY = 1 << 22  # cases, after which a mean that has not settled is taken to have too heavy a tail to do so
_MOST_UNDEFINED = 1e-4
_OUTLYING = 60  # times the furthest value in a pilot, beyond which wider noise shows that a mean needs its tail
_MOST_TAILS = 4
_KEPT = 1 << 18  # values of a variable, for its quantiles
_OVERSAMPLING = 4  # effective cases for each that is drawn


class GroupEstimator:
    def __init__(
        self, reduction: Reduction, names: Sequence[Label], kept: Collection[Label], accuracy: Accuracy
    ) -> None:
        self.names, self._nodes, self._known, self._accuracy = names, reduction.nodes, reduction.known, accuracy
        self.simulation = GroupModel(reduction, names, kept)
        # Groups get different random numbers, so that their errors are independent.
        self._key = [accuracy.seed, zlib.crc32(ascii([names, self.simulation.findings]).encode())]
        self.effective = math.inf
        """The least effective number of cases behind an answer so far."""

    @cached_property
    def located(self) -> SearchResult:
        """Raises unless the findings are possible."""
        simulation, program = self.simulation, self.simulation.evidence
        if simulation.is_impossible:
            raise ImpossibleEvidence("The evidence has probability zero in this model")
        if not (simulation.findings and self._accuracy.adapts):
            return from_prior()

        def log_likelihood(noise: Floats, rng: np.random.Generator) -> Floats:
            return _evaluated(program, noise, int(rng.integers(1 << 62)))[0]

        if found := locate(log_likelihood, len(program.noises), self._rng(0)):
            return found
        raise NothingFound(self._nothing_found())

    @cached_property
    def log_total(self) -> tuple[float, float]:
        """The denominator of a rare probability."""
        return self.log_weight(is_probability=False)

    def log_weight(self, is_probability: bool, share: float = 1.0) -> tuple[float, float]:
        """That of the findings, and its standard error, which may take a share of the tolerance."""
        accuracy, program = self._accuracy, self.simulation.evidence
        if not self.simulation.findings:
            return 0.0, 0.0
        if self.located and not program.is_random:
            return float(_evaluated(program, np.empty((0, 1)), 0)[0][0]), 0.0

        def shortfall(integral: Integral) -> float:
            size = math.exp(min(integral.log_total, 0)) if is_probability else 0.1
            return integral.log_total_error * max(size / accuracy.tolerance, 2 / accuracy.relative) / share

        integral = self._integral(program, self.located, [], [], shortfall)
        return integral.log_total, integral.log_total_error

    def marginals(self, targets: Sequence[Label]) -> dict[Label, MeanEstimate | tuple[Floats, Floats]]:
        """For a discrete target, the probability of each state and its standard error."""
        program, sizes = self.simulation.program(targets), [len(self._nodes[name].states) for name in targets]
        located, centres = self._with_tails(program, targets)
        summaries: list[Summary] = [
            partial(integration.states, size) if size else partial(integration.deviations, centres[name])
            for name, size in zip(targets, sizes, strict=True)
        ]

        def shortfall(integral: Integral, at: int) -> float:
            if sizes[at]:
                return float(integral.probabilities(at)[1].max()) / self._accuracy.tolerance
            _, error, variance, size = integral.moments(at)
            allowed = 2 * self._accuracy.tolerance * math.sqrt(variance)
            if integral.n < _HEAVY:  # where the mean rests on a rare event, the sd is far larger than it
                allowed = min(allowed, self._accuracy.relative / 2 * size)
            return error / (allowed + 1e-13 * abs(centres[targets[at]])) if allowed else 0.0

        integral = self._integral(
            program,
            located,
            targets,
            summaries,
            lambda it: float(np.max([shortfall(it, at) for at in range(len(sizes))])),
        )
        found: dict[Label, MeanEstimate | tuple[Floats, Floats]] = {}
        for at, name in enumerate(targets):
            if name in centres:
                mean, error, variance, size = integral.moments(at)
                if error > self._accuracy.relative * size and not self._accuracy.n:
                    sound = "Its quantiles and tail probabilities are sound"
                    notice(f"The mean of {name!r} does not settle, and may not exist. {sound}")
                found[name] = MeanEstimate(centres[name] + mean, variance, error)
            else:
                found[name] = integral.probabilities(at)
        return found

    def tails(self, name: Label, points: Floats, upper: bool) -> tuple[Floats, Floats]:
        """The probability above each of some rising points, or at and below it, and its standard error."""

        def shortfall(integral: Integral) -> float:
            return float(integral.probabilities(0)[1].max()) / self._accuracy.tolerance

        summary = partial(integration.tails, points, upper)
        return self._integral(
            self.simulation.program([name]), self.located, [name], [summary], shortfall
        ).probabilities(0)

    def values(self, name: Label) -> Floats:
        """Equally weighted values of a continuous variable."""
        program = self.simulation.program([name])
        cases = self._cases(program, self.located.proposal, [name], [])
        blocks = cases.more(min(_KEPT, self._accuracy.n or _KEPT), lambda each: (each.values[0], each.log_weights))
        values, logs = np.hstack(list(blocks))
        order = values.argsort()
        return np.asarray(values[order][resampled(logs[order], len(values), 0.5)])

    def draw(self, n: int, rng: np.random.Generator) -> dict[Label, Values]:
        """Cases of the unobserved variables, resampled from so many more that few are repeated."""
        simulation = self.simulation
        names = [name for name in simulation.terms if name not in self._known]
        program, proposal = simulation.program(names, raw=True), self.located.proposal
        evaluate, lines = partial(self._checked, program, names, []), len(program.noises) + (len(proposal.modes) > 1)
        pilot = self._integral(program, self.located, names, [_nothing] * len(names), lambda _: 0.0)
        rate = 1.0 if not pilot.log_total_error else pilot.effective / pilot.n / _OVERSAMPLING
        if n / rate * program.operations > most_operations():
            raise TooLarge(f"{n:,} cases would take {n / rate:,.0f} samples, as so few are effective. Ask for fewer")
        blocks, count = list[list[Floats]](), 0
        while count < n or not blocks:
            cases = proposed(
                evaluate, proposal, rng.standard_normal((max(lines, 1), _FIRST)), int(rng.integers(1 << 62))
            )
            copies = (rate * np.exp(cases.log_weights - pilot.log_total) + rng.random(_FIRST)).astype(np.int64)
            blocks.append([value.repeat(copies) for value in cases.values])
            count += int(copies.sum())
        order, columns = rng.permutation(count)[:n], map(np.concatenate, zip(*blocks, strict=True))
        drawn = {
            name: column[order].astype(np.int64 if self._nodes[name].is_discrete else np.float64)
            for name, column in zip(names, columns, strict=True)
        }
        return drawn | (simulation.summed.completed(drawn, n, rng) if simulation.summed else {})

    def _rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([*self._key, 1 + purpose])

    def _cases(
        self, program: TermProgram, proposal: ModeMixture, names: Sequence[Label], lost: list[Any]
    ) -> SobolCases:
        return SobolCases(partial(self._checked, program, names, lost), proposal, len(program.noises), self._key)

    def _checked(
        self, program: TermProgram, names: Sequence[Label], lost: list[Any], noise: Floats, seed: int
    ) -> tuple[Floats, list[Any]]:
        """Cases in which a target is undefined get no weight. `lost` takes its name, their noise and their logs."""
        logs, values = _evaluated(program, noise, seed)
        for at, name in enumerate(names):
            if not (is_sound := np.isfinite(values[at])).all():
                unsound = ~np.atleast_2d(is_sound).all(axis=0)
                if (counted := unsound & (logs > -np.inf)).any():
                    lost.append((name, noise[:, counted], logs[counted]))
                logs, values[at] = np.where(unsound, -np.inf, logs), np.where(is_sound, values[at], 0.0)
        return logs, values

    def _integral(
        self,
        program: TermProgram,
        located: SearchResult,
        names: Sequence[Label],
        summaries: Sequence[Summary],
        shortfall: Callable[[Integral], float],
    ) -> Integral:
        """Double the cases until the `shortfall`, which is the error over what is allowed, is at most 1."""
        accuracy, lost, proposal = self._accuracy, list[Any](), located.proposal
        operations = program.operations + 10 * len(names) + proposal.dimensions * (10 + len(proposal.modes))
        integral = Integral(self._cases(program, proposal, names, lost), located, summaries, operations)
        most = max(_PATIENCE * most_operations() / operations, 32 * _FIRST)
        integral.extend(accuracy.n or _FIRST)
        while True:
            self._check_defined(integral, proposal, lost)
            least = min(_LEAST_EFFECTIVE / (10 if accuracy.n else 1), integral.n / 2)
            if is_thin := integral.effective < least:  # then the replicates cannot be trusted to show the error
                need = math.sqrt(least / max(integral.effective, 1e-9))
            else:
                need = 0.0 if accuracy.n else shortfall(integral)
            is_cheap = accuracy.polishes and 2 * integral.n * operations < _SPARE
            if need <= (_FINE if is_cheap else 1):
                break
            is_hopeless = integral.n >= 32 * _FIRST and not need * (integral.n / most) ** 0.5 < 4
            if accuracy.n or 2 * integral.n > most or is_hopeless:
                raise Unreliable(self._too_few(integral, math.nan if is_thin else need))
            integral.extend(integral.n)
        for name in sorted({name for name, *_ in lost}, key=names.index)[:1]:
            notice(f"{name!r} is undefined in a few cases, under {_MOST_UNDEFINED:.2%} of all. They are left out")
        self.effective = min(self.effective, integral.effective)
        return integral

    def _check_defined(self, integral: Integral, proposal: ModeMixture, lost: list[Any]) -> None:
        if not lost:
            return
        log_total = integral.log_total + math.log(integral.n) if integral.effective else -math.inf
        log_lost = np.logaddexp.reduce(np.concatenate([logs - proposal.log_ratio(z) for _, z, logs in lost]))
        if log_lost - log_total > math.log(_MOST_UNDEFINED + 3 / integral.n):
            terms = self.simulation.terms
            blamed = [name for name, term in terms.items() if not np.isfinite(np.atleast_1d(term.pilot)[:PILOT]).all()]
            raise undefined_formula(blamed[0] if blamed else lost[0][0], "in some cases")

    def _with_tails(self, program: TermProgram, targets: Sequence[Label]) -> tuple[SearchResult, dict[Label, float]]:
        """A proposal that also reaches the rare cases on which a mean depends, and a typical value of each number."""
        located, rng = self.located, self._rng(1)
        if not (numeric := [at for at, name in enumerate(targets) if not self._nodes[name].is_discrete]):
            return located, {}
        evaluate, lines = partial(self._checked, program, targets, []), len(program.noises)
        standard = rng.standard_normal((max(1, lines + (len(located.proposal.modes) > 1)), 2048))
        pilot: Cases = proposed(evaluate, located.proposal, standard, 0)
        chosen = resampled(np.nan_to_num(pilot.log_weights, neginf=-1e300), 2048, 0.5)
        centres = {at: float(np.sort(pilot.values[at][chosen])[1024]) for at in numeric}
        middle = pilot.noise[:, chosen].mean(axis=1, keepdims=True)
        logs, wide = evaluate(middle + 3 * (pilot.noise[:, chosen] - middle), 1)
        usual = {at: np.abs(pilot.values[at][chosen] - centres[at]).max() for at in numeric}
        far = {at: np.abs(wide[at] - centres[at]).max(where=logs > -np.inf, initial=0) for at in numeric}
        outlying = [at for at in numeric if far[at] >= _OUTLYING * usual[at]] if lines and self._accuracy.adapts else []

        def log_size(group: Sequence[int], noise: Floats, rng: np.random.Generator) -> Floats:
            logs, values = evaluate(noise, int(rng.integers(1 << 62)))
            with np.errstate(all="ignore"):
                size = np.log(sum(((values[at] - centres[at]) / (far[at] or 1)) ** 2 for at in group))
            return np.where(size < np.inf, logs + size, -np.inf)

        tails = []
        for first in range(min(len(outlying), _MOST_TAILS)):
            with suppress(Unreliable):  # a variance may be infinite
                tails += (
                    [found.proposal]
                    if (found := locate(partial(log_size, outlying[first::_MOST_TAILS]), lines, rng))
                    else []
                )
        if tails:
            blend = ModeMixture.blended([located.proposal, *tails], [len(tails), *[1] * len(tails)])
            padding = rng.standard_normal((max(0, blend.dimensions - len(located.particles)), len(located.logs)))
            particles = np.vstack([located.particles, padding]) if len(located.logs) else located.particles
            located = SearchResult(blend, particles, located.logs)
        return located, {targets[at]: centre for at, centre in centres.items()}

    def _nothing_found(self) -> str:
        shown = [name for name in self.simulation.findings if not str(name).startswith("#")]
        return (
            f"No case was found that agrees with the findings{f' on {listing(shown)}' * bool(shown)}. They are "
            "impossible, or too unlikely for a numerical answer"
        )

    def _too_few(self, integral: Integral, need: float) -> str:
        found = f"is still {need:.2g} times what is allowed" if math.isfinite(need) else "cannot be judged"
        looser = Remedy("allow more", "tolerance", python="say method=sumout.Numerical(tolerance=...)")
        return Message(
            f"After {integral.n:,} samples, of which {integral.effective:,.0f} are effective, the error of the "
            f"numerical answer {found}",
            "Draw more" if self._accuracy.n else looser,
        )


def _evaluated(program: TermProgram, noise: Floats, seed: int) -> tuple[Floats, list[Any]]:
    """The log-likelihood, which is -inf where it is undefined, and the other outputs, each with all its cases."""
    logs, *values = (np.broadcast_to(each, (*np.shape(each)[:-1], noise.shape[1])) for each in program.run(noise, seed))
    return np.where(logs < np.inf, logs, -np.inf), values


def _nothing(weights: Floats, value: Any) -> Floats:
    return weights[:0]
