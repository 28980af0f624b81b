"""What the findings did to a target, by comparing posteriors."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from sumout.arrays import Floats
from sumout.errors import EvidenceError, Message, notice
from sumout.labels import Label
from sumout.network.nodes.node import Node
from sumout.remedies import MORE_TIME

_ROUNDING = 1e-9  # answers that agree to this share of their size are the same answer
_Effect: TypeAlias = tuple[float, float, float, float, bool]  # a row of the `columns` in `explain`


def position_of(node: Node, state: Label | None, marginal: Any) -> int:
    """Of the state to explain, which by default is the most probable. For a mean it is 0."""
    if node.is_discrete:
        return int(np.argmax(marginal.values())) if state is None else node.index(state)
    if state is not None:
        raise EvidenceError(f"{node.name!r} is continuous, so it has no state {state!r}; leave the state out")
    return 0


def explain(
    node: Node, position: int, evidence: Mapping[Label, object], full: Floats, others: Iterable[Floats]
) -> pd.DataFrame:
    """Compare the belief with those that each lack a finding. One is log probabilities, or a mean and variance."""
    discrete = node.is_discrete
    rows = [_on_states(full, without, position) if discrete else _on_number(full, without) for without in others]
    columns = ["without", "change", "log_odds" if discrete else "sd_without", "impact", "irrelevant"]
    table = pd.DataFrame(rows, pd.Index(list(evidence), name="finding"), columns)
    table.insert(0, "value", pd.Series(list(evidence.values()), table.index, object))
    return _about(table, node, position)


def shares_table(node: Node, position: int, findings: Iterable[Label], shares: tuple[Floats, Floats]) -> pd.DataFrame:
    table = with_shares(pd.DataFrame(index=pd.Index(list(findings), name="finding")), shares)
    return _about(table.sort_values("share", key=abs, ascending=False, kind="stable"), node, position)


def with_shares(table: pd.DataFrame, shares: tuple[Floats, Floats] | None) -> pd.DataFrame:
    """The table with Shapley values and their standard errors, or with nulls if they could not be had."""
    if shares is None:
        notice(Message("The Shapley shares would take more than a few seconds, and are left out", MORE_TIME))
        nulls = pd.array([pd.NA] * len(table), "Float64")
        return table.assign(share=nulls, share_stderr=nulls)
    return table.assign(share=shares[0], share_stderr=shares[1])


def _about(table: pd.DataFrame, node: Node, position: int) -> pd.DataFrame:
    table.attrs = {"target": node.name, "state": node.states[position] if node.is_discrete else None}
    return table


def _on_states(logs: Floats, logs_without: Floats, position: int) -> _Effect:
    if np.allclose(logs, logs_without, rtol=1e-12, atol=_ROUNDING):
        return np.exp(logs[position]), 0.0, 0.0, 0.0, True
    after, before = (each[position] - np.logaddexp.reduce(np.delete(each, position)) for each in (logs, logs_without))
    without, log_odds = np.exp(logs_without), 0.0 if after == before else after - before
    change = np.exp(logs) - without
    return without[position], change[position], log_odds, np.abs(change).sum() / 2, False


def _on_number(moments: Floats, moments_without: Floats) -> _Effect:
    """The impact is how far the mean and sd move together, in units of the larger sd."""
    (mean, sd), (mean_without, sd_without) = ((float(m), math.sqrt(v)) for m, v in (moments, moments_without))
    shift, scale = math.hypot(mean - mean_without, sd - sd_without), max(sd, sd_without)
    if shift <= _ROUNDING * scale + 1e-14 * abs(mean):
        return mean_without, 0.0, sd_without, 0.0, True
    return mean_without, mean - mean_without, sd_without, shift / scale if scale else math.inf, False
