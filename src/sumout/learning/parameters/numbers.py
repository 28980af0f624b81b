"""What becomes of each column of numbers in a known graph: a log scale, bins, or the parent of a logistic node."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache

import numpy as np

from sumout.arrays import Bools, Floats, Ints
from sumout.data.dataset import Dataset
from sumout.data.discretize import BINS, Histogram
from sumout.data.pooling import predicted_outcomes, with_pools
from sumout.data.scales import LogScale, log_scales_for
from sumout.data.source import DataSource
from sumout.errors import Message, listing, notice
from sumout.graph.dag import Graph
from sumout.labels import Label
from sumout.learning.folds import held_out_masks
from sumout.network.nodes.continuous import log_likelihood, regressions
from sumout.remedies import as_kind
from sumout.statistics.logistic import fit_logistic
from sumout.statistics.moments import Moments

TRIAL_ROWS, _SCALE_ROWS = 20_000, 3_000
_LEAST_ROWS, _FOLDS, _ENOUGH_HELD = 100, 3, 2_000
_MOST_BINS = 80
_WORTH_LOGISTIC = 0.01
"""The log-loss of a row that each logistic node must save in a network that bins would leave discrete. Only such a one
has a sensitivity analysis, and fits every file format."""
_SHAPE_WEIGHT = 10.0
"""How much more a family counts if it has a continuous parent. A wrong shape there leaves confounding behind, where
elsewhere it only misplaces some quantiles."""


def settle_columns(
    source: DataSource, graph: Graph, numeric: str = "auto", logistic: Collection[Label] = (), as_given: bool = False
) -> None:
    """Have the source read each column as the graph and the rows suggest, unless the user has said how.

    With `as_given` the rows have no say: a number stays as it is, or gets the usual bins if it has a discrete child.
    """
    numbers = {column.name for column in source.columns if not column.states}
    asked, plain = source.said("binned"), source.said("continuous") | source.said("log")
    free = numbers - asked - plain - source.said("pooled")
    if numeric == "binned":
        asked, free = asked | free, set()
    elif numeric == "continuous":
        plain, free = plain | free, set()
    logistic = {*logistic, *(child for name in plain for child in graph.children(name))}
    discrete = {column.name for column in source.columns if column.states} | asked | source.said("pooled")
    positive = (free - source.signed) | source.said("log")
    forced = {*source.said("pooled"), *source.uncounted}
    coded = (source.coded & free) | forced
    bins, scales, outcomes = dict.fromkeys(asked, BINS), {}, {}
    if as_given:
        positive, coded = set(source.said("log")), forced
        bins |= dict.fromkeys(_before_discrete(graph, free, discrete, logistic), BINS)
    if positive or coded or _before_discrete(graph, free - set(bins), discrete, logistic):
        sample, negative = source.sample(TRIAL_ROWS)
        shown = Graph(
            [edge for edge in graph.edges if all(end in sample.names.values for end in edge)], sample.names.values
        )
        related = {n: shown.children(n) or shown.parents(n) * (n in forced) for n in sample.names.values if n in coded}
        outcomes = predicted_outcomes(sample, related, forced)
        sample, free = with_pools(sample, outcomes), free - set(outcomes)
        sample = sample.binned({name: _histogram(sample, name).cuts(BINS) for name in asked})
        options = scale_options(sample, (positive - negative - set(outcomes)) | source.said("log"), source.said("log"))
        scales = chosen_scales(shown, sample, options)
        bins |= chosen_bins(shown, sample.scaled(scales), free - set(bins), logistic)[0]
    source.bin_evenly(bins)
    source.describe_bins()
    source.rescale({name: scale for name, scale in scales.items() if name not in bins})
    source.pool(outcomes)
    for column in source.columns:
        if column.cuts is not None and column.name in free:
            problem = f"{column.name!r} has a discrete child, so it is cut into bins at {listing(column.cuts)}"
            notice(Message(problem, as_kind("continuous", column.name)))
        elif column.name in outcomes and column.name not in source.said("pooled"):
            notice(pooled_text(column.name, outcomes[column.name]))


def pooled_text(name: Label, outcome: Label) -> str:
    return Message(f"{name!r} holds codes, which are pooled by what they say of {outcome!r}", as_kind("discrete", name))


def scale_options(
    data: Dataset, names: Collection[Label], forced: Collection[Label] = ()
) -> dict[Label, list[LogScale | None]]:
    """For each of these columns that is skewed or `forced`, the scales that it may have, with None for the user's."""
    options: dict[Label, list[LogScale | None]] = {}
    data = data.thinned(_SCALE_ROWS) if names else data
    for name, values in zip(data.names.values, data.arrays, strict=True):
        if name in names and (scales := log_scales_for(values, data.weights, name in forced)):
            options[name] = [*scales, *[None] * (name not in forced)]
    return options


def chosen_scales(
    graph: Graph, data: Dataset, options: Mapping[Label, Sequence[LogScale | None]]
) -> dict[Label, LogScale]:
    """The options under which the graph's linear Gaussians are likeliest, in the user's units.

    A column can be skewed because its parent is, or because it mixes groups, and a logarithm would then bend what was
    straight. One column changes at a time, from all on a log scale and from none.
    """
    if not options:
        return {}
    numbers, data = {data.columns[i].name for i in data.continuous}, data.thinned(_SCALE_ROWS)
    members = {n: [*(p for p in graph.parents(n) if p in numbers), n] for n in graph.nodes if n in numbers}

    @cache
    def moments_of(child: Label) -> tuple[Moments, list[tuple[Label, LogScale | None]], float] | None:
        """Those of the family on all the scales that it may have, what each column is, and the weight of a row."""
        family = data.select(map(data.index, (*graph.parents(child), child)))
        # A density at 0 says more about the shift than about the fit.
        family = family.take(_complete(family) & ((family.arrays[-1] != 0) | (child not in options)))
        if not len(family) or np.abs(family.numbers()).max() > 1e100:
            return None
        values, cells = dict(zip(family.names.values, family.arrays, strict=True)), _cells(family)
        variants = [(name, scale) for name in members[child] for scale in options.get(name, [None])]
        columns = np.array([scale.apply(values[name]) if scale else values[name] for name, scale in variants])
        moments = Moments.of(columns.T, family.weights, [cells], (int(cells.max()) + 1,))
        return moments, variants, min(1.0, family.total_weight / len(family))

    @cache
    def merit(child: Label, scales: tuple[LogScale | None, ...]) -> float:
        if not (found := moments_of(child)):
            return 0.0
        every, variants, row_weight = found
        moments = every.select(list(map(variants.index, zip(members[child], scales, strict=True))))
        fit = log_likelihood(moments, regressions(moments, row_weight)[0], scales[-1])
        return fit * (_SHAPE_WEIGHT if len(scales) > 1 else 1)

    def total(scales: Mapping[Label, LogScale | None], changed: Iterable[Label]) -> float:
        children = dict.fromkeys(each for name in changed for each in (name, *graph.children(name)) if each in numbers)
        return sum(merit(child, tuple(map(scales.get, members[child]))) for child in children)

    ends = []
    for start in (0, -1):
        scales = {name: own[start] for name, own in options.items()}
        for name in [*options] * 2:
            merits = [total(scales | {name: scale}, [name]) for scale in options[name]]
            scales[name] = options[name][int(np.argmax(merits))]
        ends.append(scales)
    return {name: scale for name, scale in max(ends, key=lambda scales: total(scales, options)).items() if scale}


def chosen_bins(
    graph: Graph, data: Dataset, free: Collection[Label], logistic: Collection[Label] = ()
) -> tuple[dict[Label, int], dict[Label, int]]:
    """Of the `free` numbers that lead to a discrete variable, those to bin, and those to give logistic children.

    Each has the number of bins with which it best predicts its children in held-out rows. Numbers that meet in a family
    go the same way.
    """
    discrete = {data.columns[i].name for i in data.discrete}
    wanted, binned, kept = _before_discrete(graph, free, discrete, logistic), dict[Label, int](), dict[Label, int]()
    margin = _WORTH_LOGISTIC * (len(wanted) == len(data.continuous))
    for group in _groups(graph, wanted):
        children = [n for n in graph.nodes if n not in group and not group.isdisjoint(graph.parents(n))]
        names = dict.fromkeys(name for child in children for name in (*graph.parents(child), child))
        rows = data.select(map(data.index, names))
        rows = rows.take(_complete(rows) & (True if rows.weights is None else rows.weights > 0))
        families = [[*graph.parents(child), child] for child in children]
        bins, stay = _trial(rows, families, [n for n in names if n in group], margin * len(children))
        (kept if stay else binned).update(dict.fromkeys(group, bins))
    return binned, kept


def _before_discrete(
    graph: Graph, free: Collection[Label], discrete: Collection[Label], logistic: Collection[Label]
) -> set[Label]:
    """The numbers that need bins if every discrete variable that is not `logistic` is to have a CPT."""
    wanted = set[Label]()
    for name in reversed(graph.order):
        children = (child for child in graph.children(name) if child not in logistic)
        if name in free and any(child in discrete or child in wanted for child in children):
            wanted.add(name)
    return wanted


def _groups(graph: Graph, names: Collection[Label]) -> list[set[Label]]:
    groups: list[set[Label]] = []
    for child in graph.nodes:
        if family := {name for name in (*graph.parents(child), child) if name in names}:
            met = [group for group in groups if group & family]
            groups = [*(group for group in groups if group not in met), family.union(*met)]
    return groups


def _trial(
    rows: Dataset, families: Sequence[Sequence[Label]], names: Sequence[Label], margin: float
) -> tuple[int, bool]:
    """The best number of bins for these columns, and whether they predict better still without any."""
    if len(rows) < _LEAST_ROWS or any(np.abs(rows.arrays[i]).max() > 1e100 for i in rows.continuous):
        return BINS, False
    # The folds follow the values, so that the order of the rows plays no part.
    places = np.empty(len(rows), np.int64)
    places[np.lexsort(rows.arrays)] = np.random.default_rng(0).permutation(len(rows))
    held = list(held_out_masks(len(rows), _FOLDS, _ENOUGH_HELD).take(places, axis=1))
    weights = np.concatenate([(np.ones(len(rows)) if rows.weights is None else rows.weights)[some] for some in held])
    histograms = {name: _histogram(rows, name) for name in names}

    def logs(data: Dataset) -> Floats:
        own = [data.select(map(data.index, family)) for family in families]
        return np.asarray(np.sum([np.concatenate(list(_held_out(family, held))) for family in own], axis=0))

    def in_bins(bins: int) -> Floats:
        return logs(rows.binned({name: histogram.cuts(bins) for name, histogram in histograms.items()}))

    bins, best = BINS, in_bins(BINS)
    while bins < _MOST_BINS and _is_gain((finer := in_bins(2 * bins)) - best, weights, errors=0.5):
        bins, best = 2 * bins, finer
    return bins, _is_gain(logs(rows) - best - margin, weights, errors=1)


def _is_gain(gains: Floats, weights: Floats, errors: float) -> bool:
    """Whether the mean is above 0 by so many standard errors."""
    mean = np.average(gains, weights=weights)
    return bool(
        mean > errors * math.sqrt(np.average((gains - mean) ** 2, weights=weights) / max(weights.sum(), len(gains)))
    )


def _held_out(family: Dataset, folds: Sequence[Bools]) -> Iterator[Floats]:
    """For the rows of each fold, the log-probability of the last column given the others, as the other rows have it."""
    *parents, values = family.arrays
    states, cells = int(family.cards[-1]), _cells(family)
    pairs = _renumbered(cells * states + values) if states else cells
    weights = np.ones(len(family)) if family.weights is None else family.weights / min(1.0, family.weights.mean())
    for held in folds:
        rest = weights * ~held
        if not states:
            array = regressions(_moments(family.weighted(rest), cells), 1.0)[0][cells[held]]
            errors = values[held] - array[:, 0] - (array[:, 2:] * family.numbers()[:-1, held].T).sum(axis=1)
            # Student's t, so that one far row in a thin case does not decide.
            yield -np.log(array[:, 1]) - 10.5 * np.log1p((errors / array[:, 1]) ** 2 / 20)
        elif len(family.continuous):
            cards = family.cards[:-1].tolist()
            model = fit_logistic(values[~held], states, [each[~held] for each in parents], cards, weights[~held])
            logs = model.log_probabilities(int(held.sum()), [each[held] for each in parents])
            yield logs[values[held], np.arange(logs.shape[1])]
        else:
            overall = np.bincount(values, rest, states) + 0.5
            above = np.bincount(pairs, rest)[pairs[held]] + states * (overall / overall.sum())[values[held]]
            yield np.log(above / (np.bincount(cells, rest)[cells[held]] + states))


def _complete(data: Dataset) -> Bools:
    return np.asarray(~np.any([data.is_missing(i) for i in range(len(data.columns))], axis=0))


def _cells(family: Dataset) -> Ints:
    """For each row, a number for its combination of the discrete parents' states, below the number of rows."""
    cells = np.zeros(len(family), np.int64)
    for i in (i for i in family.discrete if i < len(family.columns) - 1):
        cells = _renumbered(cells * family.cards[i] + family.arrays[i])
    return cells


def _renumbered(cells: Ints) -> Ints:
    return cells if cells.max() < len(cells) else np.unique(cells, return_inverse=True)[1]


def _moments(family: Dataset, cells: Ints) -> Moments:
    return Moments.of(family.numbers().T, family.weights, [cells], (int(cells.max()) + 1,))


def _histogram(data: Dataset, name: Label) -> Histogram:
    return Histogram.of(data.arrays[data.index(name)], data.weights)
