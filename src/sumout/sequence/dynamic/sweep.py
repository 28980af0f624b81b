"""Choosing a recursion for each step of a log, and running it forward and back within the memory budget."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby, pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from sumout import memory
from sumout.arrays import Bools, Floats, Ints
from sumout.errors import EvidenceError, ImpossibleEvidence, Message, Unreliable
from sumout.network.nodes.node import Node
from sumout.remedies import PARTICLES
from sumout.sequence.dynamic.densities import has_moments, is_linear
from sumout.sequence.dynamic.gaussians import KalmanRecursion
from sumout.sequence.dynamic.particles import ParticleRecursion, Particles
from sumout.sequence.dynamic.recursion import BlockPass, Cloud, ItemCost, Recursion, StepBlock, planned
from sumout.sequence.dynamic.steps import Log
from sumout.sequence.dynamic.tables import TableRecursion
from sumout.sequence.dynamic.template import TimeSlice, ancestors
from sumout.threads import checkpoint, spread, thread_count
from sumout.time_limit import prepaid

BLOCK_CELLS = 250_000
"""About how many numbers a block holds, so that they stay in the cache."""


@dataclass(frozen=True)
class LogQuestion:
    """What is asked of a log."""

    variables: Sequence[Node]
    slices: Sequence[TimeSlice]
    """Of the steps from 0 on. The last also stands for all later steps."""
    log: Log
    goal: Literal["score", "carry", "filter", "smooth", "decode", "count"]
    """To "score" takes an impossible log too, and to "carry" only finds the belief after the last step."""
    method: Particles | None = None
    wanted: frozenset[int] = frozenset()
    start: int | None = None
    """If the log's one sequence goes on from a cloud, and is to end in one: the step at which it does."""
    weights: Floats | None = None
    """By sequence."""
    place: Callable[[int], str] | None = None
    """Names a row, in place of the log."""

    @cached_property
    def missing(self) -> Bools:
        return np.isnan(self.log.values)

    @cached_property
    def stages(self) -> list[tuple[TimeSlice, int, float]]:
        """Each slice with the steps that it spans, without the variables that bear on nothing."""
        seen = np.flatnonzero(~self.missing.all(axis=1)).tolist()
        carried = [] if self.start is None else [member.variable for member in self.slices[-1].outgoing]
        families = [family for each in dict.fromkeys(self.slices) for family in each.families]
        needed, found, step = ancestors(families, [*seen, *self.wanted, *carried]), [], 0
        for each, run in groupby(self.slices):
            own = each if len(needed) == len(self.variables) else planned(each, needed, partial(each.only, needed))
            found.append((own, step, step := step + len(list(run))))
        return [*found[:-1], (*found[-1][:2], math.inf)]

    def where(self, row: int) -> str:
        return (self.place or self.log.place)(row)


class Swept(NamedTuple):
    logs: Floats
    """Of each row, given those before it."""
    results: list[Any]
    """What was read from each block."""
    cloud: Cloud | None
    is_exact: bool
    collapsed: float
    """The first row at which hardly any particle was left."""


class Sweep:
    """One run over a log. Steps are exact wherever tables or the Kalman filter can take them."""

    def __init__(self, question: LogQuestion, key: Sequence[int], cloud: Cloud | None = None) -> None:
        """`key` seeds the run."""
        self._question, self._cloud, self._logs = question, cloud, np.zeros(question.log.values.shape[1])
        slices = list(dict.fromkeys(each for each, *_ in question.stages))
        self._families = [family for each in slices for family in each.families]
        self._needed = frozenset(family.variable for family in self._families)
        inner = [*(p for family in self._families for p in family.parents), *(m for s in slices for m in s.outgoing)]
        self._reach = {member.variable: member.lag for member in sorted(inner)}
        self._leaves = self._needed - self._reach.keys()
        self._incomplete = self._needed & frozenset(np.flatnonzero(question.missing.any(axis=1)).tolist())
        method = question.method or Particles()
        settings = question.wanted, question.goal == "decode", method.count, (method.seed, *key)
        self._particles = ParticleRecursion(question.variables, self._leaves, *settings)
        self._exact, self._hard = self._chosen()

    def run(self, read: Callable[[BlockPass], Any] = id) -> Swept:
        """Pass each block to `read`, once it holds the beliefs that the question asks for."""
        batches = [list(self._blocks(sequences)) for sequences in self._batches()]
        blocks = [each for batch in batches for each in batch]
        n_bytes = sum(8 * recursion.cost(block.slice).cells * len(block.rows) for recursion, block in blocks)
        self._room = memory.SMALL if n_bytes < memory.SMALL else memory.budget() / 4 / thread_count()
        with prepaid(_operations(blocks), len(self._logs), "steps"):
            results = spread(partial(self._sweep, read), batches)
        particles = self._particles
        return Swept(
            self._logs, [x for part in results for x in part], self._cloud, particles.is_exact, particles.collapsed
        )

    def operations_of_all_runs(self) -> float:
        """Steps that are left to particles are taken to need the independent runs that give their errors."""
        runs = (self._question.method or Particles()).runs if self._hard.any() else 1
        return runs * _operations(each for sequences in self._batches() for each in self._blocks(sequences))

    def _chosen(self) -> tuple[Recursion, Bools]:
        """The exact recursion, and the rows that it must leave to particles."""
        question, variables, leaves = self._question, self._question.variables, self._leaves
        hard = np.full(len(self._logs), question.method is not None)
        for variable in self._incomplete:
            missing = question.missing[variable]
            if variable not in leaves and not variables[variable].is_discrete:
                for lag in range(min(self._reach[variable] + 1, len(hard))):
                    hard[lag:] |= missing[: len(hard) - lag]
            elif variable in question.wanted or variable not in leaves:
                own = (family.node for family in self._families if family.variable == variable)
                hard |= False if all(map(has_moments, own)) else missing | (variable not in leaves)
        hard[: question.start or 0] = False
        if hard.any() and question.method is None and (kalman := self._kalman()):
            return kalman, np.zeros_like(hard)
        hidden = frozenset(variable for variable in self._incomplete - leaves if variables[variable].is_discrete)
        return TableRecursion(variables, leaves, hidden, question.goal == "decode"), hard

    def _kalman(self) -> Recursion | None:
        question = self._question
        linear = self._needed - {family.variable for family in self._families if not is_linear(family.node)}
        hidden = self._incomplete | (linear & self._leaves)
        touched = (family for family in self._families if any(m.variable in hidden for m in family.members))
        if not all(is_linear(family.node) for family in touched) or not hidden <= linear:
            return None
        if self._cloud and len(self._cloud.logs) > 1:
            return None
        return KalmanRecursion(question.variables, self._leaves, hidden, question.wanted, question.goal == "count")

    def _batches(self) -> list[Ints]:
        """The sequences that run side by side, the longest first."""
        log = self._question.log
        order = np.argsort(-log.lengths, kind="stable")[: np.count_nonzero(log.lengths > (self._question.start or 0))]
        is_hard = np.diff(np.searchsorted(np.flatnonzero(self._hard), log.bounds))[order] > 0
        easy = order[~is_hard]
        width = min(self._exact.cost(each).width for each, *_ in self._question.stages) if len(easy) > 1 else 1
        return [*(easy[at : at + width] for at in range(0, len(easy), width)), *order[is_hard, None]]

    def _blocks(self, sequences: Ints) -> Iterator[tuple[Recursion, StepBlock]]:
        question, log = self._question, self._question.log
        starts, lengths = log.bounds[sequences], log.bounds[sequences + 1] - log.bounds[sequences]
        weights = np.ones(len(sequences)) if question.weights is None else question.weights[sequences].astype(float)
        hard = self._hard[starts[0] : starts[0] + lengths[0]]
        changes = np.flatnonzero(hard[1:] != hard[:-1]) + 1
        for time_slice, first, end in question.stages:
            first, end = max(first, question.start or 0), int(min(end, lengths[0]))
            cuts = changes[slice(*np.searchsorted(changes, [first + 1, end]))].tolist()
            for step, stop in pairwise([first, *cuts, end] if first < end else []):
                recursion = self._particles if hard[step] else self._exact
                while step < stop:
                    width = int(np.count_nonzero(lengths > step))
                    steps = np.arange(
                        step, min(stop, step + self._span(recursion.cost(time_slice), width, lengths[0])) + 1
                    )
                    widths, rows = np.searchsorted(-lengths, -steps), range(starts[0] + step, starts[0] + steps[-1])
                    grid = (starts + steps[:-1, None])[lengths > steps[:-1, None]] if width > 1 else rows
                    yield recursion, StepBlock(time_slice, log.values, grid, widths, weights[:width])
                    step = int(steps[-1])

    def _span(self, cost: ItemCost, width: int, length: int) -> int:
        """The most steps in a block. With the root of the length, checkpoints take no more room than one block."""
        if width == 1 and not cost.is_divisible:
            return length
        least = math.isqrt(length) if self._question.goal in ("smooth", "decode", "count") else 1
        memory.require(24 * cost.cells * width * least, f"A block of {least:,} steps")
        return max(least, int(BLOCK_CELLS / cost.cells / width))

    def _sweep(self, read: Callable[[BlockPass], Any], blocks: Sequence[tuple[Recursion, StepBlock]]) -> list[Any]:
        """Passes are kept for the way back while there is room. Of the others only the incoming message is."""
        goal, results, room = self._question.goal, [], self._room
        kept: list[BlockPass | Callable[[], BlockPass]] = []
        done: BlockPass | None = None
        for recursion, block in blocks:
            checkpoint()
            message = self._cloud if done is None else done.message if done.recursion is recursion else done.cloud()
            forward = partial(recursion.forward, block, message, goal == "filter")
            if not self._record(done := forward()) and block.widths[0] == 1:
                self._logs[block.rows[-1] + 1 : self._end_of(block.rows[-1])] = -math.inf
                return []
            if goal == "filter":
                results.append(read(done))
            elif goal not in ("score", "carry"):
                room -= 8 * recursion.cost(block.slice).cells * len(block.rows)
                kept.append(done if room > 0 else forward)
        if done and self._question.start is not None:
            self._cloud = done.cloud()
        later = None
        while kept:
            checkpoint()
            done = entry if isinstance(entry := kept.pop(), BlockPass) else entry()
            later = done.backward(later)
            results.append(read(done))
        return results

    def _end_of(self, row: int) -> int:
        bounds = self._question.log.bounds
        return int(bounds[np.searchsorted(bounds, row, "right")])

    def _record(self, done: BlockPass) -> bool:
        """Keep the log-probabilities of a pass, in the user's units, and tell whether its steps are possible."""
        block, logs = done.block, done.logs
        for family in block.slice.families:
            logs = logs - np.nan_to_num(block.line(family.own)) if family.node.scale else logs
        self._logs[block.at()] = logs
        if logs.min() > -math.inf:
            return True
        first = np.argmin(np.where(logs > -math.inf, math.inf, block.rows))
        where = self._question.where(block.rows[first])
        if np.isnan(logs[first]):
            raise EvidenceError(f"The numbers pass the range of a float at {where}; the model grows without bound")
        if not self._particles.is_exact:
            raise Unreliable(
                Message(
                    f"No particle fits what is observed at {where}. It is impossible, or needs more particles",
                    PARTICLES,
                )
            )
        if self._question.goal != "score":
            raise ImpossibleEvidence(f"What is observed at {where} is impossible, given the steps before it")
        return False


def _operations(blocks: Iterable[tuple[Recursion, StepBlock]]) -> float:
    return sum(3.0 * recursion.cost(block.slice).operations * len(block.rows) for recursion, block in blocks)
