"""Everything that the user said about a search, checked once, and the columns made ready for it."""

import inspect
import itertools
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias, Unpack

import numpy as np

from sumout.arguments import as_count, listed
from sumout.arrays import Bools
from sumout.data.dataset import Dataset
from sumout.data.pooling import predicted_outcomes
from sumout.data.scales import LogScale
from sumout.data.schema import MANY_STATES
from sumout.data.source import DataOptions, DataSource, Progress, report_left_out
from sumout.errors import DataError, Message, ModelError, Remedy, listing, notice
from sumout.graph.dag import Graph
from sumout.labels import Label, Labels, as_label
from sumout.learning.parameters.fit import Numeric, as_amount, as_numeric
from sumout.learning.parameters.numbers import pooled_text
from sumout.learning.structure.methods import OrderSearch, Search
from sumout.learning.structure.scores import as_rule, check_rule, for_search
from sumout.learning.structure.search.families import BDEU, BIC, K2, GraphLimits, Rule
from sumout.memory import require
from sumout.network.network import Network
from sumout.remedies import as_kind

_PRIOR_FOR_TARGET = 10.0
"""Predictions multiply entries of several thin CPTs, and on held-out rows gain from more smoothing."""

Edges: TypeAlias = tuple[tuple[Label, Label], ...]


@dataclass(frozen=True)
class SearchPlan:
    """The options once checked against the columns. It holds no rows, so it can be applied to any sample of them."""

    method: Search
    rule: Rule
    target: Label | None
    variables: tuple[Label, ...]
    """In the order of the table."""
    binned: tuple[Label, ...]
    """The columns of measurements whose cuts are to be chosen."""
    undecided: tuple[Label, ...]
    """Those that may go either way."""
    limits: GraphLimits
    """Those that the user set."""
    time_limit: float
    seed: int
    prior: float | None = None
    """Of the CPTs that are fitted at the end. None is the hierarchical prior."""
    reported: int = BIC
    """The kind of score that the provenance gives: the one that was named, or else that of `sumout.score`."""
    most_copies: int = 10
    """How often the rows of a small table are repeated when their missing values are drawn."""
    classifiers: tuple[str, ...] = ()
    """Those of "additive" and "discriminant" that may compete with the searched graph to predict the target."""
    pooled: Mapping[Label, Label] = field(default_factory=dict)
    """The columns of codes, each with the outcome by which they are pooled."""
    skewable: Mapping[Label, bool] = field(default_factory=dict)
    """The columns that may go on a log scale, and whether each must."""
    scales: Mapping[Label, LogScale] = field(default_factory=dict)
    """Those that do, unless they are binned."""
    earlier: tuple[Label, ...] = ()
    """Those of `binned` that are so only because they come before a discrete variable."""
    bins: Mapping[Label, int] = field(default_factory=dict)
    """How many bins a column gets, if not the usual number."""
    logistic: Mapping[Label, int] = field(default_factory=dict)
    """The numbers that may be parents of logistic nodes, and in how many bins the search sees each as such."""


def prepare(
    data: object,
    progress: Progress | None,
    method: Any = None,
    score: str | None = None,
    prior: float | None = None,
    arc_cost: float | None = None,
    target: Label | None = None,
    numeric: Numeric = "auto",
    required: Any = (),
    forbidden: Any = (),
    tiers: Any = (),
    max_parents: int | None = None,
    time_limit: float | None = None,
    seed: int = 0,
    **options: Unpack[DataOptions],
) -> tuple[SearchPlan, Dataset]:
    """From the arguments of `learn`: the plan, and the columns sorted by name so that their order cannot matter."""
    check_options(options, list(inspect.signature(prepare).parameters)[1:-1], "learn")
    method, seed = as_search(method), as_count(seed, "seed")
    usual = 1.0 if target is None else _PRIOR_FOR_TARGET
    rule = as_rule(method.usual_score if score is None else score, usual if prior is None else prior)
    treatment = as_numeric(numeric)
    seconds = math.inf if time_limit is None else as_amount(time_limit, "time_limit")
    required, forbidden, tiers = as_edges(required, "required"), as_edges(forbidden, "forbidden"), _as_tiers(tiers)
    if target is not None and not isinstance(target, str | int | np.integer):
        raise ModelError(f"target is the name of one column, not a {type(target).__name__}")
    keep = [*listed(target), *itertools.chain(*required)]
    source = DataSource(data, keep=keep, codes=True, progress=progress, **options)
    source.describe_bins()
    table, pooled = _with_codes(source, keep, target, treatment == "auto", seed)
    variables = table.names.values
    dataset = table.select(sorted(range(len(variables)), key=lambda i: str(variables[i])))
    most = len(variables) if max_parents is None else as_count(max_parents, "max_parents")
    limits = graph_limits(dataset, required, forbidden, tiers, most)
    target = None if target is None else _checked_target(dataset, target)

    binned, logged = _among(dataset, {*dataset.to_bin, *pooled}), source.said("log")
    said = _among(dataset, source.said("continuous") | logged)
    free = (dataset.cards == 0) & ~binned & ~said & (treatment != "continuous")
    classes = (_among(dataset, [target]) & (binned | (dataset.cards > 0))).any()
    if treatment == "binned" or rule.kind in (BDEU, K2) or classes:
        binned |= free
    earlier = _with_earlier_numbers(dataset, binned, free, limits) & ~binned
    binned = (binned | earlier) & (dataset.cards == 0)
    numbers = (dataset.cards == 0) & ~binned
    tied = limits.one_way[:, numbers & ~free].any()
    undecided = free & numbers & bool(len(dataset.discrete) and target is None and not tied)
    cut, open_ = _named(dataset, binned & ~_among(dataset, pooled)), _named(dataset, undecided)

    check_rule(rule, dataset.take(slice(0)).binned(dict.fromkeys(_named(dataset, binned), ())))
    if classes and score is None:  # dozens of graphs will be searched, and BIC's are far quicker to find
        rule = rule._replace(kind=BIC)
    rule = for_search(rule, dataset, arc_cost)
    report_left_out(dataset.origin.left_out)
    plan = SearchPlan(method, rule, target, variables, cut, open_, limits, seconds, seed, prior and rule.prior)
    steered = required or forbidden or tiers or any(each is not None for each in (score, prior, arc_cost, max_parents))
    if classes and method == OrderSearch() and not steered:
        possible = {"additive": not numbers.any(), "discriminant": treatment != "binned" and dataset.to_bin <= {target}}
        plan = replace(plan, classifiers=tuple(name for name in possible if possible[name]))
    plan = plan if score is None else replace(plan, reported=rule.kind)
    positive = (name for name in _named(dataset, free & (numbers | earlier)) if name not in source.signed)
    skewable = dict.fromkeys(positive, False) | {name: True for name in dataset.names.values if name in logged}
    return replace(plan, pooled=pooled, skewable=skewable, earlier=_named(dataset, earlier)), dataset


def check_options(options: Iterable[str], own: Iterable[str], call: str) -> None:
    """Refuse a keyword that is neither one of the call's own nor one for reading the table."""
    known = Labels([*own, *DataOptions.__annotations__], "keyword", call)
    for name in (name for name in options if name not in known.values):
        raise ModelError(known.mismatch(name))


def as_search(method: Any) -> Search:
    if isinstance(method, type) and issubclass(method, Search):
        method = method()
    if method is not None and not isinstance(method, Search):
        raise ModelError(
            "method is a value such as sumout.OrderSearch(), HillClimbing(), Tabu(), PC(), ChowLiu() or "
            f"ExactSearch(), not {method!r}"
        )
    return method or OrderSearch()


def _checked_target(data: Dataset, target: Label) -> Label:
    if target not in data.names.values and target in data.origin.left_out:
        raise DataError(f"The target {target!r} is left out, as {data.origin.left_out[target]}")
    if data.cards[data.index(target)] == 1:
        raise DataError(f"The target {target!r} has only one value, so there is nothing to predict")
    return data.names.match(target)


def _with_codes(
    source: DataSource, keep: Sequence[Label], target: Label | None, numbers: bool, seed: int
) -> tuple[Dataset, dict[Label, Label]]:
    """All the rows, and the outcome by which to pool each column of codes. `numbers` says that whole ones may be codes.

    Text that has too many values to be states is left out after all, unless it predicts something.
    """
    data = source.held()
    kept = {data.names.values[at] for name in keep for at in data.names.fits(name)}
    forced = source.said("pooled") | (kept & set(source.uncounted))
    outcomes = sorted(data.names.values, key=str) if target is None else [_checked_target(data, target)]
    candidates = {}
    for name, states in sorted(zip(data.names.values, data.cards.tolist(), strict=True), key=lambda pair: str(pair[0])):
        # The states of a hand-made network are never so many. A prediction needs no state kept for its own sake.
        thin = len(data) < 2 * states**2 and (states > MANY_STATES or target is not None)
        if name in forced or name in source.uncounted or (name in source.coded and (thin if states else numbers)):
            candidates[name] = outcomes
    found = data.on_sample(lambda rows: predicted_outcomes(rows, candidates, forced), seed) if candidates else {}
    for name in (name for name in found if name not in source.said("pooled")):
        notice(pooled_text(name, found[name]))
    if idle := {name: why for name, why in source.uncounted.items() if name not in found and name not in kept}:
        if len(idle) == len(data.columns):
            raise source.nothing_left(idle)
        origin = replace(data.origin, left_out={**data.origin.left_out, **idle})
        data = data.select(at for at, name in enumerate(data.names.values) if name not in idle)
        data = data.mapped(lambda piece, _: replace(piece, origin=origin))
    return data, found


def _named(data: Dataset, marked: Bools) -> tuple[Label, ...]:
    return tuple(data.columns[i].name for i in np.flatnonzero(marked))


def _among(data: Dataset, names: Collection[Label | None]) -> Bools:
    return np.array([column.name in names for column in data.columns])


def _with_earlier_numbers(data: Dataset, binned: Bools, free: Bools, limits: GraphLimits) -> Bools:
    """Bin the numbers that may be a parent of a discrete variable but not its child, as a continuous one cannot."""
    names = data.names.values
    while True:
        discrete = binned | (data.cards > 0)
        stuck = ~discrete & limits.one_way[discrete].any(axis=0)
        if not (stuck & free).any():
            break
        binned = binned | stuck & free
    for child, parent in np.argwhere(limits.required & stuck & discrete[:, None]):
        raise ModelError(
            Message(
                f"{names[parent]!r} is continuous, so it cannot be a parent of the discrete {names[child]!r}",
                as_kind("binned", names[parent]),
            )
        )
    if stuck.any():
        notice(
            f"{listing(names[i] for i in np.flatnonzero(stuck))} must stay continuous, and so cannot be linked to the "
            "discrete variables that may only come later"
        )
    return binned


def as_edges(edges: Any, what: str) -> Edges:
    edges = edges.graph if isinstance(edges, Network) else edges
    if isinstance(edges, Graph):
        edges.require_dag(what)
    pairs = listed(edges.edges if isinstance(edges, Graph) else edges)
    for pair in pairs:
        if not isinstance(pair, Sequence | np.ndarray) or isinstance(pair, str) or len(pair) != 2:
            raise ModelError(f"{what} is a list of (parent, child) pairs, such as [('Age', 'Pay')], unlike {pair!r}")
    return tuple((as_label(a, f"A name in {what}"), as_label(b, f"A name in {what}")) for a, b in pairs)


def _as_tiers(tiers: Any) -> list[list[Label]]:
    if not isinstance(tiers, Iterable | None) or isinstance(tiers, str | bytes | set | frozenset | dict):
        raise ModelError(f"tiers is a list of lists of names, such as [['Age', 'Sex'], ['Pay']], unlike {tiers!r}")
    return [[as_label(name, "A name in tiers") for name in listed(tier)] for tier in listed(tiers)]


def graph_limits(data: Dataset, required: Edges, forbidden: Edges, tiers: list[list[Label]], most: int) -> GraphLimits:
    """Check the constraints against the columns and each other. Forbidding an arc of a column left out is harmless."""
    names, p = data.names.values, len(data.columns)
    require(64.0 * p * p, f"Searching {p:,} columns", "Use fewer columns.")
    columns = Labels(dict.fromkeys([*names, *data.origin.left_out]), "column", "the table")

    def position(name: Label, option: str) -> int:
        try:
            return min(columns.index(name, DataError), p)
        except DataError as error:
            raise DataError(f"In {option}: {error}") from None

    allowed, needed, rank = ~np.eye(p + 1, dtype=bool), np.zeros((p, p), bool), np.full(p + 1, np.nan)
    for parent, child in forbidden:
        allowed[position(child, "forbidden"), position(parent, "forbidden")] = False
    for k, tier in enumerate(tiers):
        for name in tier:
            if (i := position(name, "tiers")) < p and rank[i] < k:
                raise ModelError(f"{name!r} is in two tiers; keep it in one")
            rank[i] = k
    allowed &= ~(rank[:, None] < rank)
    for parent, child in required:
        a, b = position(parent, "required"), position(child, "required")
        if p in (a, b):
            raise ModelError(f"The arc {parent!r} -> {child!r} is required, but one of its columns is left out")
        if a != b and not allowed[b, a]:
            why = "runs against the tiers" if rank[b] < rank[a] else "forbidden too"
            raise ModelError(f"The arc {parent!r} -> {child!r} is required, but {why}; drop one of the two")
        needed[b, a] = True
    Graph((names[a], names[b]) for b, a in np.argwhere(needed))  # refuses a cycle
    if (count := needed.sum(axis=1)).max() > most:
        problem = f"{names[count.argmax()]!r} has {count.max()} required parents, but the most allowed is {most}"
        raise ModelError(Message(problem, Remedy(f"allow {count.max()}", "max_parents", int(count.max()))))
    return GraphLimits(allowed[:p, :p] & ~needed.T, needed, most)
