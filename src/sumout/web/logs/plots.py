"""A timeline as the page plots it. Where steps share a column, the column keeps their extremes, so no spike is lost."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from sumout import DynamicNetwork, Node
from sumout.web import limits
from sumout.web.logs.timeline import LogTimeline, Outlook
from sumout.web.slices.picture import parent_card


class PlotQuery(Outlook):
    variables: list[str] = Field(
        [], max_length=limits.PLOTTED, description="By default, the hidden ones and then others."
    )
    also: str | None = Field(None, description="A variable to plot after those, if it is not among them.")
    start: int = Field(0, ge=0)
    stop: int | None = Field(None, ge=1, description="The step after the last one to show.")
    columns: int = Field(500, ge=1, le=4000, description="The steps are gathered into about so many.")


class BeliefCurve(BaseModel):
    """A number for each column that lies before any impossible step."""

    state: str | None = Field(description="Null for a continuous variable.")
    mean: list[float] = Field(description="The state's probability, or the variable's mean, averaged over the column.")
    low: list[float] = Field(description="The least probability, or the least of the mean less two sds.")
    high: list[float] = Field(description="Likewise, the greatest.")


class VariablePlot(BaseModel):
    variable: str
    curves: list[BeliefCurve] = Field(description="Of many states, those that reach the highest probabilities.")
    observed: list[float] = Field(description="The share of each column's steps at which the log has a value.")


class TimelineView(BaseModel):
    revision: int
    steps: int = Field(description="Of the log and the forecast.")
    logged: int = Field(description="The steps before the forecast.")
    impossible: int | None = Field(description="The first step that has probability zero. The beliefs end before it.")
    impossible_time: str | None
    edges: list[int] = Field(description="The first step of each column, and the step after the last.")
    clock: str | None = Field(description="The name of the log's column of times.")
    times: list[str] | None = Field(description="Of each column's first step.")
    skips: list[int] = Field(description="The columns at which regular times leave steps out.")
    estimated: bool = Field(description="The beliefs come from a particle filter.")
    notices: list[str]
    plots: list[VariablePlot]


def plotted(timeline: LogTimeline, model: DynamicNetwork, query: PlotQuery, revision: int) -> TimelineView:
    steps, clock, impossible = len(timeline.log), timeline.clock, timeline.impossible
    stop = min(query.stop or steps, steps)
    start = min(query.start, stop - 1)
    breaks = np.clip([timeline.logged, len(timeline.beliefs)], start, stop)
    edges = np.union1d(np.linspace(start, stop, query.columns + 1).astype(int), breaks)
    skips = clock.skips[(clock.skips >= start) & (clock.skips < stop)] if clock else edges[:0]
    return TimelineView(
        revision=revision,
        steps=steps,
        logged=timeline.logged,
        impossible=impossible,
        impossible_time=clock.texts([impossible])[0] if clock and impossible is not None else None,
        edges=edges.tolist(),
        clock=clock.name if clock else None,
        times=clock.texts(edges[:-1].tolist()) if clock else None,
        skips=np.unique(np.searchsorted(edges, skips, "right") - 1).tolist(),
        estimated=any(str(name).endswith("_stderr") for name in timeline.beliefs),
        notices=timeline.notices,
        plots=[_plot(timeline, node, edges) for node in _chosen(timeline, model, query)],
    )


def _chosen(timeline: LogTimeline, model: DynamicNetwork, query: PlotQuery) -> list[Node]:
    """Entries by hand leave the order as it is, so that no plot moves away from under the user's eyes."""
    carried = {parent_card(parent).variable for parent, _ in model.edges if parent_card(parent).lag}
    nodes = sorted(model.nodes, key=lambda node: (node.name in timeline.columns, str(node.name) not in carried))
    names = [*(query.variables or [node.name for node in (*nodes, *model.static)][: limits.PLOTTED]), query.also]
    return list({model[name].name: model[name] for name in names if name is not None}.values())


def _plot(timeline: LogTimeline, node: Node, edges: NDArray[np.int64]) -> VariablePlot:
    known = edges[edges <= len(timeline.beliefs)]

    def curve(state: str | None, line: NDArray[np.float64], spread: Any = 0.0) -> BeliefCurve:
        low, high = _gathered(np.minimum, line - spread, known), _gathered(np.maximum, line + spread, known)
        return BeliefCurve(state=state, mean=_averaged(line, known), low=low.tolist(), high=high.tolist())

    if node.is_discrete:
        lines = [timeline.line(node, state) for state in node.states]
        kept = np.sort(np.argsort([-line.max(initial=0) for line in lines], kind="stable")[: limits.PLOTTED])
        curves = [curve(str(node.states[at]), lines[at]) for at in kept]
    else:
        curves = [curve(None, timeline.line(node, "mean"), 2 * timeline.line(node, "sd"))]
    seen: Any = timeline.log[node.name].notna().to_numpy(float) if node.name in timeline.log else np.zeros(edges[-1])
    return VariablePlot(variable=str(node.name), curves=curves, observed=_averaged(seen, edges))


def _gathered(how: np.ufunc, line: NDArray[np.float64], edges: NDArray[np.int64]) -> NDArray[np.float64]:
    return np.asarray(how.reduceat(line[: edges[-1]], edges[:-1])) if len(edges) > 1 else line[:0]


def _averaged(line: NDArray[np.float64], edges: NDArray[np.int64]) -> list[float]:
    return list((_gathered(np.add, line, edges) / np.diff(edges)).tolist())
