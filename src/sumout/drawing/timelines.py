"""The beliefs of a dynamic network over time: a panel for each variable, through a log and on into a forecast."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from sumout.arrays import Floats, Ints
from sumout.drawing import scene
from sumout.drawing.canvas import axes_for, labelled, legend, new_figure
from sumout.drawing.diagram import listed
from sumout.drawing.plots import time_axis
from sumout.errors import DataError, Message, ModelError, Remedy, collect_notices, listing, notice
from sumout.labels import Label
from sumout.network.nodes.node import Node
from sumout.remedies import CHOOSE_VARIABLES
from sumout.sequence.dynamic.model import DynamicNetwork

_MOST_PANELS, _MOST_COLUMNS = 10, 1_500
_COLOURS = (scene.BLUE, scene.ORANGE, scene.VERMILION, scene.GREEN, "#56b4e9", "#cc79a7", "#f0e442", scene.LINE)
_TITLES = {"smooth": "Smoothed: given the whole log", "filter": "Filtered: given the log up to each step"}


def beliefs_over_time(
    model: DynamicNetwork,
    data: Any = (),
    variables: Label | Iterable[Label] | None = None,
    of: Literal["smooth", "filter"] = "smooth",
    steps: int = 0,
    given: Any = None,
    do: Any = None,
    id: Label | None = None,
    time: Label | None = None,
    ax: Axes | None = None,
) -> Figure:
    """The probabilities of a discrete variable's states, stacked, and a number's mean within two sds."""
    if of not in _TITLES:
        raise ModelError(f"of= takes one of {listing(_TITLES)}, not {of!r}")
    if not steps and not (given is None and do is None):
        raise ModelError(
            Message("What is given or set here is for a forecast", Remedy("say how long that is", "steps"))
        )
    nodes = _chosen(model, variables, 1 if ax is not None else _MOST_PANELS)
    names = [node.name for node in nodes]
    with collect_notices() as heard:  # the log is read twice
        past = _one_sequence(getattr(model, of)(data, *names, id=id, time=time))
        future = model.forecast(data, steps, *names, given=given, do=do, id=id, time=time) if steps else past[:0]
    for message in dict.fromkeys(heard):
        notice(message)
    if not (total := len(past) + len(future)):
        raise DataError("The log is empty, so there is nothing to draw")
    times = time_axis(past.index) if len(past) else np.zeros(1, int)
    pace = (times[-1] - times[0]) / (len(times) - 1) if len(times) > 1 else 1
    times = np.append(times[: len(past)], times[-1] + pace * np.arange(1, len(future) + 2))
    firsts = np.unique(np.linspace(0, total, _MOST_COLUMNS, endpoint=False).astype(int))
    edges = times[[*firsts, total]] - pace / 2
    beliefs = pd.concat([frame for frame in (past, future) if len(frame)], ignore_index=True)
    size = (9, 0.9 + 1.25 * len(nodes))
    panels = [ax] if ax is not None else new_figure(*size).subplots(len(nodes), sharex=True, squeeze=False)[:, 0]
    title = (_TITLES[of] + ", and then a forecast" * bool(steps)) if len(past) else "A forecast"
    across = past.index.name or ("step" if times.dtype.kind != "M" else "")
    for node, panel in zip(nodes, map(axes_for, panels), strict=True):
        (_stacked if node.is_discrete else _banded)(panel, node, beliefs, firsts, edges)
        legend(panel, beside=True).set_in_layout(True)
        panel.set_xlim(edges[0], edges[-1])
        if times.dtype.kind != "M":
            panel.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        if len(past) and len(future):
            panel.axvline(times[len(past)] - pace / 2, color=scene.INK, linestyle="dashed", linewidth=1.2)
        figure = labelled(panel, across if node is nodes[-1] else "", node.name, title * (node is nodes[0]), room=420)
    return figure


def _chosen(model: DynamicNetwork, variables: Label | Iterable[Label] | None, most: int) -> list[Node]:
    nodes = [*model.nodes, *model.static] if variables is None else [model[name] for name in listed(variables)]
    if len(nodes) > most and variables is not None:
        raise ModelError(
            Message(f"There is room for {most} of the variables, and {len(nodes):,} are named", CHOOSE_VARIABLES)
        )
    if len(nodes) > most:
        notice(Message(f"Showing the first {most} of {len(nodes):,} variables", CHOOSE_VARIABLES))
    return nodes[:most]


def _one_sequence(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.index.nlevels > 1 and (count := frame.index.get_level_values(0).nunique()) > 1:
        raise DataError(f"A picture shows one sequence, and the log holds {count:,}; give it the rows of one")
    return frame.set_axis(frame.index.get_level_values(-1))


def _stacked(ax: Axes, node: Node, beliefs: pd.DataFrame, firsts: Ints, edges: Any) -> None:
    """Where there are more states than colours, the least probable share the last."""
    shares = _means(beliefs[[f"{node.name}={state}" for state in node.states]].to_numpy(), firsts).T
    room = len(_COLOURS) - (len(shares) > len(_COLOURS))
    kept = np.sort(np.argsort(-shares.sum(axis=1), kind="stable")[:room])
    layers = [(f" {node.states[i]}", shares[i]) for i in kept]  # Matplotlib hides a label that starts with _
    if len(kept) < len(shares):
        layers.append((f"{len(shares) - len(kept):,} others", np.delete(shares, kept, axis=0).sum(axis=0)))
    floor = np.zeros(len(firsts))
    for (label, share), colour in zip(layers, _COLOURS, strict=False):
        ax.stairs(floor + share, edges, baseline=floor, fill=True, color=colour, linewidth=0, label=label)
        floor = floor + share
    ax.set_ylim(0, 1)
    ax.yaxis.set_major_formatter(PercentFormatter(1))


def _banded(ax: Axes, node: Node, beliefs: pd.DataFrame, firsts: Ints, edges: Any) -> None:
    """Where several steps share a column, the band runs between their extremes."""
    mean, sd = (beliefs[f"{node.name}={field}"].to_numpy() for field in ("mean", "sd"))
    low, high = np.minimum.reduceat(mean - 2 * sd, firsts), np.maximum.reduceat(mean + 2 * sd, firsts)
    middles = edges[:-1] + np.diff(edges) / 2
    ax.plot(middles, _means(mean[:, None], firsts), color=scene.BLUE, linewidth=1.2, label="mean")
    ax.fill_between(middles, low, high, color=scene.BLUE, alpha=0.2, linewidth=0, label="± 2 sd")


def _means(rows: Floats, firsts: Ints) -> Floats:
    return np.asarray(np.add.reduceat(rows, firsts) / np.diff(firsts, append=len(rows))[:, None])
