"""Plots: a waterfall of findings, a tornado of parameters, densities, ellipses, and hidden states over time."""

import itertools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from sumout.arguments import as_count
from sumout.arrays import Floats
from sumout.data.encode import Encoder
from sumout.data.inputs import chunk_rows, is_array, open_data
from sumout.distributions.gaussian.distribution import Gaussian
from sumout.drawing import scene
from sumout.drawing.canvas import axes_for, labelled, legend, name_rows, new_figure
from sumout.drawing.density import outline
from sumout.drawing.diagram import listed
from sumout.drawing.text import mean_and_sd, number, percent, probability
from sumout.errors import DataError, EvidenceError, Message, ModelError, listing
from sumout.inference.posterior import Posterior
from sumout.labels import Label, Labels
from sumout.network.evidence import finding_text
from sumout.network.network import Network
from sumout.network.nodes.discrete import Discrete
from sumout.network.nodes.node import Node
from sumout.network.nodes.noisy_max import NoisyMax
from sumout.remedies import CHOOSE_VARIABLES

if TYPE_CHECKING:
    from sumout.sequence.hmm.model import HiddenMarkov

_MOST_POINTS, _MOST_PAIRED, _MOST_COLUMNS, _MOST_NAMED = 5_000, 6, 1_500, 24
_SWING = 0.2
_LEVELS = {0.5: "solid", 0.95: "dashed"}
_SHADES = LinearSegmentedColormap.from_list("shades", [scene.PAPER, scene.BLUE])


def waterfall(
    posterior: Posterior, explain: Label, state: Label | None = None, most: int = 12, ax: Axes | None = None
) -> Figure:
    """From the prior to the posterior, a finding at a time, the strongest first.

    The effects in `explain`'s table do not add up, so each step is found anew, given the findings before it.
    """
    table, most = posterior.explain(explain, state, shares=False), as_count(most, "most", 1)
    target, state, order = table.attrs["target"], table.attrs["state"], list(table.index)
    alone = order if len(order) <= most else order[: most - 1]
    names = [finding_text(name, posterior.evidence[name]) for name in alone]
    names += [f"{len(order) - len(alone):,} other findings"] * (len(alone) < len(order))
    levels = []
    for count in sorted({*range(len(alone) + 1), len(order)}):
        findings = {name: posterior.evidence[name] for name in order[:count]}
        found = posterior.network.given(findings, method=posterior.method).marginal(target)
        levels.append(found.mean if state is None else found[state])
    changes, rows, span = np.diff(levels), np.arange(1, len(levels)), float(np.ptp(levels))
    changes[np.abs(changes) <= 1e-9 * np.abs(levels[1:])] = 0
    ax = axes_for(ax, 7.6, 1.5 + 0.36 * (len(levels) + 1))
    bars = ax.barh(rows, changes, 0.6, levels[:-1], color=[scene.BLUE if up else scene.ORANGE for up in changes > 0])
    ax.bar_label(bars, [_change(change, state is not None) for change in changes], padding=4, size=9)
    ax.vlines(levels, np.arange(len(levels)), np.arange(len(levels)) + 1, scene.LINE, linewidth=0.8, zorder=0)
    for row, level in ((0, levels[0]), (len(levels), levels[-1])):
        ax.plot(level, row, "D", color=scene.LINE)
        text = number(level, span) if state is None else _share(level)
        ax.annotate(text, (level, row), (8, 0), textcoords="offset points", va="center", size=9, usetex=False)
    name_rows(ax, ["Prior", *names, "Given all findings"], range(len(levels) + 1))
    ax.set_ylim(len(levels) + 0.6, -0.6)
    _scale(ax, min(levels), max(levels), shares=state is not None)
    title = f"Mean of {target}" if state is None else f"P({finding_text(target, state)})"
    return labelled(ax, "each finding is added to those above it", title=title, room=290)


def tornado(
    posterior: Posterior, sensitivity: Label, state: Label | None = None, most: int = 12, ax: Axes | None = None
) -> Figure:
    """The answer when each of the most telling probabilities is lowered and raised, with its row rescaled."""
    network, most = posterior.network, as_count(most, "most", 1)
    if not isinstance(network, Network):
        raise EvidenceError(
            "A tornado varies probabilities, and a Markov network has weights; its sensitivity can be had as a table"
        )
    table, node = posterior.sensitivity(sensitivity, state), network[sensitivity]
    belief = posterior.marginal(sensitivity)
    state = node.states[int(np.argmax(belief.values())) if state is None else node.index(state)]
    table["step"] = _SWING * np.minimum(table["value"], 1 - table["value"])
    table["effect"] = (table["derivative"].abs() * table["step"] / (belief[state] or 1)).round(12)
    ranked = table[table["effect"] > 0].sort_values(["effect", "value"], ascending=[False, True])
    swings: dict[str, list[float]] = {}
    for entry in ranked.drop_duplicates(["variable", "given"]).head(2 * most).to_dict("records"):
        varied = [_varied(network, entry, entry["value"] + sign * entry["step"]) for sign in (-1, 1)]
        posteriors = [network.replace(new).given(posterior.evidence, method=posterior.method) for new in varied if new]
        event = " | ".join(filter(None, [finding_text(entry["variable"], entry["state"]), entry["given"]]))
        if answers := [each.marginal(node.name)[state] for each in posteriors]:
            swings[f"P({event})\xa0=\xa0{probability(entry['value'])}"] = answers
    names = sorted(swings, key=lambda name: -np.ptp(swings[name]))[:most]
    ax, rows, base = axes_for(ax, 8.4, 1.7 + 0.4 * max(2, len(names))), range(len(names)), belief[state]
    lowered, raised = np.reshape([swings[name] for name in names], (-1, 2)).T
    ax.barh(rows, lowered - base, 0.6, base, color=scene.ORANGE, label="lowered")
    ax.barh(rows, raised - base, 0.6, base, color=scene.BLUE, label="raised")
    ax.axvline(base, color=scene.LINE, linewidth=1)
    name_rows(ax, names, rows)
    ax.set_ylim(max(1, len(names)) - 0.4, -0.6)
    _scale(ax, min([base, *lowered, *raised]), max([base, *lowered, *raised]), shares=True)
    if swings:
        legend(ax)
    how = f"each parameter moves by {_SWING:.0%} of its distance from 0 or 1" if swings else "no small change moves it"
    return labelled(ax, how, title=f"P({finding_text(node.name, state)}) = {_share(base)}", room=310)


def density(marginal: Any, ax: Axes | None = None) -> Figure:
    """The distribution of one continuous variable."""
    return _curve(axes_for(ax), marginal)


def posterior_density(posterior: Posterior, density: Label, ax: Axes | None = None) -> Figure:
    """That of a variable under evidence, beside its prior."""
    node = posterior.network[density]
    if node.is_discrete:
        raise EvidenceError(f"{node.name!r} has states, not a density. Its bars are in the picture of the network")
    found, ax = posterior.marginal(density), axes_for(ax)
    figure = _curve(ax, found, node.name, "given the evidence")
    if posterior.evidence and (prior := posterior.network.given(method=posterior.method).marginal(density)).sd:
        ax.plot(*outline(prior, 400)[:2], color=scene.LINE, linestyle="dashed", label="prior")
        legend(ax)
    return figure


def ellipses(
    gaussian: Gaussian, data: object = None, variables: Label | Iterable[Label] | None = None, ax: Axes | None = None
) -> Figure:
    """The ellipses that hold 50% and 95% of each pair of variables, over the rows of `data`."""
    shown = gaussian if variables is None else gaussian.marginal(*listed(variables))
    names, n = shown.variables, len(shown.variables)
    if not 1 <= n <= (most := _MOST_PAIRED if ax is None else 2):
        raise ModelError(Message(f"There is room for 1 to {most} of the variables {listing(names)}", CHOOSE_VARIABLES))
    points, total = (np.empty((0, n)), 0) if data is None else _points(gaussian, names, data)
    if n == 1:
        ax = axes_for(ax)
        if np.isfinite(points).any():
            ax.hist(points[np.isfinite(points)], 30, density=True, color="#ccd3db")
        return _curve(ax, shown, names[0])
    grid = new_figure(*(max(5.5, 2.1 * (n - 1)),) * 2) if n > 2 else None
    for i, j in itertools.combinations(range(n), 2):
        panel = axes_for(grid.add_subplot(n - 1, n - 1, (j - 1) * (n - 1) + i + 1) if grid else ax, 5.6, 4.8)
        _pair(panel, shown.marginal(names[i], names[j]), points[:, [i, j]])
        figure = labelled(panel, names[i] if j == n - 1 else "", names[j] if i == 0 else "", room=150 if grid else 380)
        if j == 1:
            legend(panel, f"{len(points):,} of {total:,} rows" if len(points) < total else None, beside=bool(grid))
    return figure


def states_over_time(model: "HiddenMarkov", data: Any, ax: Axes | None = None) -> Figure:
    """The probability of each hidden state at each step, the Viterbi path, and above them any numbers observed."""
    data = data if hasattr(data, "__len__") else list(data) if isinstance(data, Iterable) else data
    beliefs = model.smooth(data)
    if not len(beliefs):
        raise DataError("The sequence is empty, so there is nothing to draw")
    steps, n = beliefs.shape
    firsts = np.unique(np.linspace(0, steps, _MOST_COLUMNS, endpoint=False).astype(int))
    widths = np.diff(firsts, append=steps)
    times = time_axis(beliefs.index)
    edges = np.append(times[firsts], times[-1] + (times[-1] - times[0]) / (steps - 1) if steps > 1 else 1)
    height = 1.3 + 0.3 * min(n, _MOST_NAMED)
    if ax is None and getattr(model.domain, "numeric", False):
        above, ax = new_figure(9, height + 2.2).subplots(2, sharex=True, height_ratios=[2.2, height - 0.8])
        _observations(axes_for(above), model, data, times[firsts], firsts)
    ax = axes_for(ax, 9, height + 0.3)
    shares = np.add.reduceat(beliefs.to_numpy(), firsts).T / widths
    mesh = ax.pcolormesh(edges, np.arange(n + 1) - 0.5, shares, cmap=_SHADES, vmin=0, vmax=1, rasterized=True)
    ax.figure.colorbar(mesh, ax=ax, label="probability", aspect=10, pad=0.02)
    if len(firsts) == steps:
        path = [model.chain.domain.index(state) for state in model.decode(data)]
        ax.step(edges, [*path, path[-1]], where="post", color=scene.ORANGE, linewidth=1.6, label="likeliest path")
        legend(ax, above=True)
    named = range(0, n, -(-n // _MOST_NAMED))
    name_rows(ax, [model.states[i] for i in named], named)
    ax.set_ylim(n - 0.5, -0.5)
    return labelled(ax, beliefs.index.name or ("step" if times.dtype.kind != "M" else ""), "state")


def _varied(network: Network, entry: dict[Any, Any], value: float) -> Node | None:
    """The node with one entry of the sensitivity table at `value`; None if that is in no CPT or noisy-MAX cause."""
    node = network[entry["variable"]]
    column = node.labels.index(entry["state"])

    def moved(row: Any) -> list[float]:
        return [value if i == column else p * (1 - value) / (1 - row[column]) for i, p in enumerate(row)]

    if isinstance(node, NoisyMax):
        causes, leak = node.causes, dict(zip(node.states, node.leak, strict=True))
        named = {f"{parent}={each}": row for parent, active in causes.items() for each, row in active.items()}
        row = named[entry["given"]] if entry["given"] else leak
        row.update(zip(node.states, moved(list(row.values())), strict=True))
        return NoisyMax(node.name, node.states, causes, leak, descending=node.descending)
    keys = itertools.product(*([f"{name}={each}" for each in network[name].states] for name in node.parents))
    at = next((i for i, key in enumerate(keys) if ", ".join(key) == entry["given"]), None)
    if at is None or not node.offers("cpt"):
        return None
    cpt = node.cpt().copy()
    rows = cpt.reshape(-1, len(node.states))
    rows[at] = moved(rows[at])
    return Discrete.from_array(node.name, node.states, cpt, node.parents, cuts=node.cuts)


def _change(change: float, is_share: bool) -> str:
    return "no change" if not change else f"{100 * change:+.3g} pts" if is_share else f"{change:+.3g}"


def _share(p: float) -> str:
    return percent(p) if not 0 < p < 0.01 else f"{100 * p:.2g}%"


def _scale(ax: Axes, low: float, high: float, shares: bool) -> None:
    """Leave room for the figures beside the bars, but mark no share beyond 0 and 1."""
    margin = 0.24 * (high - low if high - low > 1e-9 * abs(high) else abs(high) or 1)
    ax.set_xlim(low - margin, high + margin)
    if shares:
        ax.locator_params(axis="x", nbins=6)
        ax.set_xticks([at for at in ax.get_xticks() if max(0, low - margin) <= at <= min(1 + 1e-9, high + margin)])
        ax.xaxis.set_major_formatter(PercentFormatter(1))


def _curve(ax: Axes, marginal: Any, variable: object = "", name: str | None = None) -> Figure:
    """A density under its mean and sd. `name` is for the legend."""
    mean = float(np.ravel(marginal.mean)[0])
    x, y, masses = outline(marginal, 400) if marginal.sd else (np.empty(0), np.empty(0), [(mean, 1.0)])
    ax.plot(x, y, color=scene.BLUE, label=name)[0].sticky_edges.y[:] = [0]
    ax.fill_between(x, y, color=scene.BLUE, alpha=0.15, linewidth=0)
    for at, share in masses:
        ax.axvline(at, 0, 0.9 * share, color=scene.VERMILION, linewidth=2)
    for at, share in masses[:5]:
        ax.text(at, 0.9 * share + 0.01, percent(share), transform=ax.get_xaxis_transform(), ha="center", usetex=False)
    return labelled(ax, variable, "density", mean_and_sd(mean, marginal.sd))


def _pair(ax: Axes, gaussian: Gaussian, points: Floats) -> None:
    alpha = min(0.8, max(0.2, 12 / (1 + len(points)) ** 0.5))
    x, y = points.T
    ax.scatter(x, y, s=10, color=scene.LINE, alpha=alpha, linewidths=0, rasterized=len(points) > 500)
    for level, style in _LEVELS.items():
        ax.plot(*gaussian.ellipse(level).points().T, color=scene.BLUE, linestyle=style, label=f"{level:.0%}")
    ax.plot(*gaussian.mean, marker="+", color=scene.VERMILION, markersize=10)


def _points(gaussian: Gaussian, names: tuple[Label, ...], data: object) -> tuple[Floats, int]:
    """A fair sample of the rows, found a chunk at a time, and the number of them all."""
    schema = gaussian.schema
    table = open_data(data, schema, gaussian.variables if is_array(data) else None)
    headers = Labels(map(str, table.names), "column", table.title)
    encoder = Encoder(table, {headers.index(name, DataError): schema[name] for name in names})
    kept, total, random = np.empty((0, len(names) + 1)), 0, np.random.default_rng(0)
    for values in (chunk.numbers.T for chunk in encoder.chunks(chunk_rows(len(names)))):
        kept = np.vstack([kept, np.column_stack([values, random.random(len(values))])])
        kept, total = kept[np.argsort(kept[:, -1])[:_MOST_POINTS]], total + len(values)
    return kept[:, :-1], total


def time_axis(index: "pd.Index[Any]") -> Any:
    """The index, where it can serve as an axis, and otherwise the steps."""
    if len(index) > 1 and index.dtype.kind in "iufM" and index.is_monotonic_increasing and index.is_unique:
        return (index.tz_localize(None) if isinstance(index, pd.DatetimeIndex) else index).to_numpy()
    return np.arange(len(index))


def _observations(ax: Axes, model: "HiddenMarkov", data: Any, times: Any, firsts: Any) -> None:
    """Where several steps share a column, the line runs between their extremes."""
    numeric = getattr(model.domain, "numeric", ())
    names, values = [model.variables[at] for at in numeric], model.domain.encode(data).values[:, numeric]
    styles = zip(names, values.T, scene.SERIES, ("solid", "dashed", "dotted", "dashdot"), strict=False)
    for name, column, colour, style in styles:
        extremes = np.column_stack([np.fmin.reduceat(column, firsts), np.fmax.reduceat(column, firsts)])
        ax.plot(np.repeat(times, 2), extremes.ravel(), color=colour, linestyle=style, linewidth=0.9, label=f" {name}")
    if len(names) > 1:
        legend(ax, f"4 of {len(names):,}" if len(names) > 4 else None, above=True)
    labelled(ax, y="observed" if len(names) > 1 or names == [0] else names[0], room=150)
