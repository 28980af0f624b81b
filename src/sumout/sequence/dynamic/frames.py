"""The answers about a log as frames."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sumout.arrays import Floats
from sumout.distributions.predictions import Target, answer_names
from sumout.network.nodes.node import Node
from sumout.network.sampling import case_frame
from sumout.sequence.dynamic.densities import typed
from sumout.sequence.dynamic.inference import StepBeliefs
from sumout.sequence.dynamic.steps import Log
from sumout.sequence.readers.layout import OWN_COLUMNS

_STEP = OWN_COLUMNS[1]


def row_index(log: Log) -> Any:
    """That of the log's frame; or else the id, and the time or the step."""
    if log.index is not None:
        return log.index
    if log.ids is None:
        return pd.RangeIndex(log.values.shape[1], name=_STEP) if log.times is None else log.times
    steps = pd.Index(np.arange(log.values.shape[1]) - log.bounds[:-1].repeat(log.lengths), name=_STEP)
    return pd.MultiIndex.from_arrays([log.ids.repeat(log.lengths), steps if log.times is None else log.times])


def belief_frame(found: StepBeliefs, index: Any) -> pd.DataFrame:
    """It takes over the lines."""
    lines, parts = found.lines, []
    targets = [Target(node.name, node.states, has_stderr=found.errors is not None) for node in found.variables]
    for target, span in zip(targets, found.spans, strict=True):
        if not target.states:
            np.sqrt(lines[span.start + 1], out=lines[span.start + 1])
        if found.errors is not None:
            parts += [lines[span], found.errors[span][: len(target.estimates)]]
    return pd.DataFrame((np.vstack(parts) if parts else lines).T, index, answer_names(targets), copy=False)


def passage_frame(found: StepBeliefs) -> pd.DataFrame:
    """From the beliefs about `passage.PASSAGE`."""
    _, now, earlier = found.lines
    columns = {"probability": now, "cumulative": np.minimum(now + earlier, 1)}
    if found.errors is not None:
        columns |= {"probability_stderr": found.errors[1], "cumulative_stderr": found.errors[0]}
    return pd.DataFrame(columns)


def forecast_frames(parts: Sequence[pd.DataFrame], log: Log) -> pd.DataFrame:
    """One for each sequence, as one whose steps count from 1. An exact part among estimates has errors of 0."""
    columns = max((part.columns for part in parts), key=len)
    steps = pd.RangeIndex(1, len(parts[0]) + 1, name=_STEP)
    whole = pd.concat([part.reindex(columns=columns, fill_value=0.0) for part in parts])
    return whole.set_axis(steps if log.ids is None else pd.MultiIndex.from_product([log.ids, steps]))


def value_frame(variables: Sequence[Node], lines: Sequence[Floats] | Floats, index: Any = None) -> pd.DataFrame:
    """From complete lines, whose numbers are in the user's units."""
    plain = [variable._with(scale=None) for variable in variables]
    frame = case_frame(plain, [typed(variable, line) for variable, line in zip(variables, lines, strict=True)])
    return frame if index is None else frame.set_axis(index)


def log_frame(variables: Sequence[Node], log: Log) -> pd.DataFrame:
    """The variables that are ever observed, in the user's units."""

    def column(node: Node, line: Floats) -> Any:
        if not node.is_discrete:
            return node.scale.restore(line) if node.scale else line
        states = pd.Index([node.finding(position) for position in range(len(node.states))], dtype=object)
        codes: Any = np.nan_to_num(line, nan=-1).astype(np.int32)
        return pd.Categorical.from_codes(codes, states if states.is_unique else states.map(str))  # 1 equals True

    pairs = zip(variables, log.values, strict=True)
    columns = {node.name: column(node, line) for node, line in pairs if not np.isnan(line).all()}
    return pd.DataFrame(columns, row_index(log), copy=False)


def sample_frame(variables: Sequence[Node], values: Floats, numbered: bool) -> pd.DataFrame:
    """From (variables, sequences, steps). If it is `numbered`, its first columns are the sequence and the step."""
    frame = case_frame(variables, [typed(node, line.ravel()) for node, line in zip(variables, values, strict=True)])
    for name, line in zip(OWN_COLUMNS[::-1], np.indices(values.shape[1:])[::-1], strict=True) if numbered else ():
        frame.insert(0, name, line.ravel())
    return frame
