"""From the user's words to rows and numbers: the states to compare, the outcomes to measure, and the subgroups."""

import dataclasses
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, cast

import numpy as np

from sumout.arrays import Bools, Floats
from sumout.causal.effects.study import numbers_of
from sumout.data.dataset import Dataset
from sumout.data.discretize import equal_count_cuts
from sumout.data.schema import Column
from sumout.errors import DataError, EvidenceError, Message
from sumout.labels import Label, fold
from sumout.network.evidence import Between
from sumout.remedies import as_kind

_UNTREATED = re.compile(
    r"0|absent|baseline|false|n|negative|never|no|none|off|reference|sham|untreated|(placebo|control|usual.?care)(.?(arm|group))?"
)
_NEGATION = re.compile(r"(?:un|non|not|no|without)[ _-]?(.+)")
_GROUPS_OF_A_NUMBER, _MOST_ARMS, _LEAST_IN_AN_ARM = 3, 5, 10


def column_of(data: Dataset, name: Label) -> tuple[Column, Any]:
    at = data.index(name)
    return data.columns[at], data.arrays[at]


def as_number(data: Dataset, name: Label) -> Dataset:
    """The same rows, with a column whose states are whole numbers as those numbers."""
    columns, arrays, at = list(data.columns), list(data.arrays), data.index(name)
    if (numbers := numbers_of(columns[at])) is not None:
        columns[at], arrays[at] = Column(name), np.where(arrays[at] < 0, np.nan, numbers[arrays[at]])
    return dataclasses.replace(data, columns=tuple(columns), arrays=tuple(arrays))


def is_graded(data: Dataset, name: Label) -> bool:
    """Whether a treatment's whole numbers are too many, or some too rare, for each to be compared with the first."""
    codes = column_of(data, name)[1]
    cases = np.bincount(codes + 1, data.weights)[1:]
    return len(cases) > _MOST_ARMS or bool(cases.min() < _LEAST_IN_AN_ARM)


def arms_of(data: Dataset, name: Label, treated: object, control: object) -> tuple[int, ...]:
    """The states of the treatment to compare, the control first. A number has none."""
    column, values = _varying(data, name)
    if not column.states:
        return ()
    chosen = [] if treated is None else [column.labels.index(treated)]
    states = _shown_states(column, values)
    first = next(at for at in states if at not in chosen) if control is None else column.labels.index(control)
    if first in chosen:
        raise EvidenceError(f"The treated and the control state are both {column.states[first]!r}")
    return first, *(chosen or (at for at in states if at != first))


def doses_of(data: Dataset, name: Label, treated: object, control: object) -> tuple[float, ...]:
    """The two values of a continuous treatment to compare, the control first, if any were chosen."""
    if column_of(data, name)[0].states or (treated is None and control is None):
        return ()
    with suppress(TypeError, ValueError):
        doses = tuple(float(cast(Any, each)) for each in (control, treated))
        if all(map(math.isfinite, doses)) and doses[0] != doses[1]:
            return doses
    raise EvidenceError(
        Message(
            f"{name!r} is continuous, so the treated and the control value are two different numbers, not "
            f"{treated!r} and {control!r}",
            as_kind("binned", name)._replace(purpose="compare ranges of it"),
        )
    )


def responses_of(data: Dataset, name: Label, event: object) -> list[tuple[Label | None, Floats]]:
    """The outcome as a number, or an indicator for each state to report. Of two states, one is enough."""
    column, values = _varying(data, name)
    if not column.states:
        if event is not None:
            raise EvidenceError(
                Message(
                    f"{name!r} is continuous, so it has no states",
                    as_kind("binned", name)._replace(purpose="ask about a range"),
                )
            )
        return [(None, values)]
    states = _shown_states(column, values) if event is None else [column.labels.index(event)]
    return [(column.states[at], (values == at) * 1.0) for at in states[len(states) == 2 :]]


def matching(data: Dataset, given: Mapping[Label, object]) -> Bools:
    """The rows that have these states, or lie in these ranges."""
    rows = np.ones(len(data), np.bool_)
    for name, wanted in given.items():
        column, values = column_of(as_number(data, name) if isinstance(wanted, Between) else data, name)
        if isinstance(wanted, Between) == bool(column.states):
            kind = "one of its states" if column.states else "an interval"
            raise EvidenceError(f"As a condition, {name!r} takes {kind}, not {wanted!r}")
        if isinstance(wanted, Between):
            rows &= values >= (-np.inf if wanted.low is None else wanted.low)
            rows &= values <= (np.inf if wanted.high is None else wanted.high)
        else:
            rows &= values == column.labels.index(wanted)
    return rows


def subgroups(data: Dataset, by: Mapping[Label, Any], rows: Bools) -> Iterator[tuple[dict[Label, Label], Bools]]:
    """Some rows, split by each combination that occurs. `by` has a number's cuts, or None for thirds."""
    if not by:
        return
    within = data.take(rows)
    cuts = {
        name: points or equal_count_cuts(column_of(within, name)[1], _GROUPS_OF_A_NUMBER, within.weights)
        for name, points in by.items()
        if not column_of(data, name)[0].states
    }
    groups = data.binned(cuts).select(map(data.index, by))
    codes = groups.codes()
    for own in np.unique(codes[:, rows], axis=1).T:
        group = {column.name: column.labels.values[at] for column, at in zip(groups.columns, own, strict=True)}
        yield group, rows & (own == codes.T).all(axis=1)


def _varying(data: Dataset, name: Label) -> tuple[Column, Any]:
    column, values = column_of(data, name)
    if values.min() == values.max():
        raise DataError(f"Every row has the same value of {name!r}, so there is nothing to compare")
    return column, values


def _shown_states(column: Column, codes: Any) -> list[int]:
    """Those that occur, in their order, except that one such as "no", "placebo" or "unexposed" comes first."""
    texts = {at: fold(str(column.labels.values[at])) for at in np.unique(codes).tolist()}
    shown = set(texts.values())

    def is_control(text: str) -> bool:
        negated = _NEGATION.fullmatch(text)
        return bool(_UNTREATED.fullmatch(text) or (negated and negated[1] in shown))

    return sorted(texts, key=lambda at: not is_control(texts[at]))
