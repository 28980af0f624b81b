"""The answers about a log: beliefs, the most probable path, likelihoods and EM's expected statistics."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sumout.arrays import Floats
from sumout.engine.model import firsts
from sumout.errors import EvidenceError, Message, ModelError, notice
from sumout.memory import require
from sumout.network.nodes.node import Node
from sumout.remedies import PARTICLES
from sumout.sequence.dynamic import densities
from sumout.sequence.dynamic.particles import Particles
from sumout.sequence.dynamic.recursion import BlockPass, Cloud
from sumout.sequence.dynamic.steps import Log
from sumout.sequence.dynamic.sweep import LogQuestion, Sweep, Swept
from sumout.sequence.dynamic.template import Template
from sumout.statistics.moments import Moments


class StepBeliefs(NamedTuple):
    """About some variables at each row of a log."""

    variables: Sequence[Node]
    lines: Floats
    """(fields, rows): for each variable in turn, the probability of each state, or the mean and the variance."""
    errors: Floats | None
    """Their standard errors, unless they are exact."""

    @property
    def spans(self) -> list[slice]:
        return field_spans(self.variables)


class ExpectedStatistics(NamedTuple):
    """The E-step, summed over steps and sequences."""

    log_likelihood: float
    statistics: list[Any]
    """For each of `Template.all_nodes`: as `densities.statistics` gives them, or None if it has no `estimate`."""
    is_exact: bool


def field_spans(variables: Sequence[Node]) -> list[slice]:
    starts = firsts([len(variable.states) or 2 for variable in variables]).tolist()
    return list(map(slice, starts, starts[1:]))


def repeated(
    question: LogQuestion, run: Callable[[Sweep], Swept], clouds: Sequence[Cloud | None] = (None,), key: int = 0
) -> list[Swept]:
    """One sweep if that is exact, and otherwise independent ones. Each goes on from a cloud of its own, or from one."""
    if not isinstance(question.method, Particles | None):
        raise ModelError(f"The method of a dynamic network is None or sumout.Particles(...), not {question.method!r}")
    runs = [run(Sweep(question, (0, key), clouds[0]))]
    if question.goal != "decode" and (len(clouds) > 1 or not runs[0].is_exact):
        others = range(1, (question.method or Particles()).runs)
        runs += [run(Sweep(question, (at, key), clouds[at % len(clouds)])) for at in others]
    if (row := sorted(each.collapsed for each in runs)[len(runs) // 2]) < math.inf:
        notice(
            Message(
                f"Hardly any particle fits what is observed at {question.where(int(row))}, so the errors may "
                "be larger than stated",
                PARTICLES,
            )
        )
    return runs


def beliefs(
    question: LogQuestion, wanted: Sequence[int], clouds: Sequence[Cloud | None] = (None,), key: int = 0
) -> tuple[StepBeliefs, list[Swept]]:
    """About the `wanted` variables, from the question's start on."""
    variables, start = [question.variables[variable] for variable in wanted], question.start or 0
    spans, n, tables = field_spans(variables), question.log.values.shape[1], list[Floats]()
    require(16.0 * n * spans[-1].stop, f"The beliefs about {n:,} steps", "Ask about fewer variables.")

    def run(sweep: Sweep) -> Swept:
        def read(done: BlockPass) -> None:
            for variable, span in zip(wanted, spans, strict=True):
                lines[span, done.block.at()] = done.beliefs(variable)

        tables.append((lines := np.empty((spans[-1].stop, n)))[:, start:])
        with np.errstate(over="ignore", invalid="ignore"):
            return sweep.run(read)

    runs = repeated(replace(question, wanted=frozenset(wanted)), run, clouds, key)
    for variable, span in zip(variables, spans, strict=True):
        if not variable.is_discrete and not all(np.isfinite(table[span]).all() for table in tables):
            raise EvidenceError(f"The mean or the sd of {variable.name!r} passes the range of a float; use fewer steps")
    if len(tables) == 1:
        return StepBeliefs(variables, tables[0], None), runs
    offsets = np.array(tables) - tables[0]  # what all runs agree on stays as it is
    lines, scatter = tables[0] + offsets.mean(axis=0), offsets.var(axis=0)
    for span in (span for variable, span in zip(variables, spans, strict=True) if not variable.is_discrete):
        lines[span.start + 1] += scatter[span.start]
    return StepBeliefs(variables, lines, np.sqrt(scatter / (len(tables) - 1))), runs


def pooled_logs(runs: Sequence[Swept]) -> Floats:
    """Each row's log-probability given those before it, from the mean of the runs' probabilities."""
    if len(runs) == 1:
        return runs[0].logs
    return np.asarray(np.logaddexp.reduce([each.logs for each in runs]) - math.log(len(runs)))


def log_probabilities(template: Template, log: Log, method: Particles | None) -> Floats:
    """Of each row given those before it in its sequence."""
    question = LogQuestion(template.variables, template.slices, log, "score", method)
    logs = pooled_logs(runs := repeated(question, Sweep.run))
    if len(runs) > 1 and logs.min() > -math.inf:
        error = np.std([each.logs.sum() for each in runs], ddof=1) / math.sqrt(len(runs))
        notice(f"The log-probability is a particle filter's estimate, with a standard error of {error:.2g} in all")
    logs[question.missing.all(axis=0)] = 0
    return logs


def most_probable(template: Template, log: Log, method: Particles | None) -> list[Floats]:
    """Each variable's state on the most probable path, or its mean given that path, in the user's units."""
    wanted = frozenset(np.flatnonzero(np.isnan(log.values).any(axis=1)).tolist())
    pairs = zip(template.variables, log.values, strict=True)
    lines = [node.scale.restore(line) if node.scale else line.copy() for node, line in pairs]

    def read(done: BlockPass) -> None:
        for variable in wanted:
            lines[variable][done.block.at()] = done.modes(variable)

    question = LogQuestion(template.variables, template.slices, log, "decode", method, wanted)
    if not repeated(question, partial(Sweep.run, read=read))[0].is_exact:
        notice(
            Message(
                "The paths were too many to list, so this is the best that a beam search found",
                PARTICLES._replace(purpose="widen it"),
            )
        )
    return lines


def expectation(
    template: Template, log: Log, method: Particles | None = None, weights: Floats | None = None
) -> ExpectedStatistics:
    """`weights` has one for each sequence. A missing leaf adds nothing to its node's statistics."""
    question = LogQuestion(template.variables, template.slices, log, "count", method, weights=weights)

    def read(done: BlockPass) -> dict[int, Any]:
        return {f.number: done.statistics(f) for f in done.block.slice.families if f.node.offers("estimate")}

    runs, found = repeated(question, partial(Sweep.run, read=read)), []
    for family in template.families:
        parts = [part for each in runs for block in each.results if (part := block.get(family.number)) is not None]
        members = [densities.typed(template.variables[member.variable], np.empty(0)) for member in family.members]
        none = densities.statistics(family.node, members, np.empty(0)) if family.node.offers("estimate") else None
        found.append(None if none is None else _scaled(sum(parts, none), 1 / len(runs)))
    logs = pooled_logs(runs)
    total = logs.sum() if weights is None else logs @ np.repeat(weights, log.lengths)
    return ExpectedStatistics(float(total), found, len(runs) == 1)


def _scaled(statistics: Any, share: float) -> Any:
    if isinstance(statistics, Moments):
        return replace(statistics, weight=statistics.weight * share, scatter=statistics.scatter * share)
    if isinstance(statistics, list):
        return [cases._replace(weights=cases.weights * share) for cases in statistics]
    return statistics * share
