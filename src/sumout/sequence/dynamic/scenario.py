"""What is known of the steps after a log: a single step, or the inputs and interventions of a forecast."""

from collections.abc import Hashable, Iterable, Mapping, Set
from functools import lru_cache
from typing import Any

import numpy as np

from sumout.arrays import Floats
from sumout.data.schema import Schema
from sumout.errors import DataError, EvidenceError, Message, Remedy
from sumout.network.evidence import Findings
from sumout.sequence.dynamic.steps import Log
from sumout.sequence.dynamic.template import Template
from sumout.sequence.readers.layout import OWN_COLUMNS
from sumout.sequence.readers.recipe import Recipe, schema_of


def step_values(template: Template, schema: Schema, observation: Mapping[Any, object] | None) -> Floats:
    """One step, as a row of a log holds it."""
    from sumout.data.case import read_case  # it loads Arrow

    findings = Findings(template.names, template.variables, read_case(schema, observation))
    for variable in (*findings.weights, *findings.intervals):
        raise EvidenceError(f"A step holds a single value of {template.names.values[variable]!r}, or none")
    values, known = np.full(len(template.variables), np.nan), findings.states | findings.numbers
    values[list(known)] = list(known.values())
    return values


def future_values(source: Any, template: Template, recipe: Recipe | None, past: Log, steps: int) -> Floats:
    """(variables, steps), from a log of at most so many steps. In a mapping, a single value stands for all of them."""
    from sumout.sequence.dynamic.logs import read_log  # it loads pandas and Arrow

    if isinstance(source, Mapping):
        return _planned(source, template, schema_of(recipe).over(template.variables), steps)
    recipe = recipe or Recipe("records")
    log = read_log(source, template, recipe if past.times is None else recipe._replace(time=past.times.name))
    if len(log.lengths) > 1:
        raise DataError(f"The future is one sequence, which follows each of the log's, and not {len(log.lengths):,}")
    _check_length(int(log.lengths[0]), steps)
    _check_next(past, log)
    return np.pad(log.values, ((0, 0), (0, steps - log.lengths[0])), constant_values=np.nan)


def _planned(plan: Mapping[Any, Any], template: Template, schema: Schema, steps: int) -> Floats:
    @lru_cache(typed=True)
    def read(variable: int, value: Any) -> float:
        return float(step_values(template, schema, {template.names.values[variable]: value})[variable])

    values = np.full((len(template.names), steps), np.nan)
    for name, given in plan.items():
        variable = template.names.index(template.names.match(name))
        is_listed = isinstance(given, Iterable) and not isinstance(given, str | Set | Mapping)
        column = list(given) if is_listed else [given]
        if not all(isinstance(value, Hashable) for value in column):
            raise DataError(f"The future of {name!r} is one value, or a list with a value or None for each step")
        _check_length(len(column), steps)
        values[variable, : len(column) if is_listed else steps] = [read(variable, value) for value in column]
    return values


def _check_length(length: int, steps: int) -> None:
    if length > steps:
        raise DataError(
            Message(
                f"The future has {length:,} steps, and the forecast only {steps:,}",
                Remedy("forecast that far", "steps", int(length)),
            )
        )


def _check_next(past: Log, future: Log) -> None:
    """Rows are steps by their place, so a future that has times must begin at the next step."""
    if future.times is None or (future.times.name == OWN_COLUMNS[1] and future.times[0] in (0, 1)):
        return
    first, name = future.times[0], future.times.name
    if past.times is not None and past.times.name == name and past.times.dtype.kind == future.times.dtype.kind:
        times, ends = past.times, past.bounds[1:] - 1
        gaps = np.delete(np.asarray(times[1:] - times[:-1]), ends[:-1])
        leads = np.asarray(first - times[ends])
        follows = (first > times[ends]).all() and (not len(gaps) or (leads <= 1.5 * np.median(gaps)).all())
    else:
        follows = name != OWN_COLUMNS[1] or (past.lengths == first).all()
    if not follows:
        raise DataError(
            f"The future begins where {name!r} is {first}, which is not the step after the log. Give it a row for each "
            "step from the next on, or leave that column out"
        )
