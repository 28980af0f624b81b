"""Structure learning: the graph of a network, and then its parameters, from a table."""

import math
import time
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np

from sumout.arrays import Ints
from sumout.cluster.pieces import Watcher
from sumout.compiled.ahead import expecting
from sumout.data.dataset import Dataset, PartitionedDataset
from sumout.data.source import DataOptions, Progress
from sumout.engine.exact.sweep import sweep_counts, sweep_marginals
from sumout.errors import notice
from sumout.graph.dag import Graph
from sumout.labels import Label
from sumout.learning.parameters.em import FitSettings
from sumout.learning.parameters.fit import Numeric, Structure, fit_dataset
from sumout.learning.structure.classifiers.choice import Searched, better_classifier
from sumout.learning.structure.discovery import Discovery, discover
from sumout.learning.structure.methods import OrderSearch, Search
from sumout.learning.structure.numbers import settle_numbers, with_bins
from sumout.learning.structure.plan import SearchPlan, prepare
from sumout.learning.structure.scores import ScoreName, arcs_of, attainable, penalised, scorer_of
from sumout.learning.structure.search.families import TITLES
from sumout.learning.structure.search.insertion import improve
from sumout.network.network import Network
from sumout.remedies import OUT_OF_TIME

_MOST_SORTED = 20_000


def learn(
    data: object,
    *,
    method: Search | None = None,
    score: ScoreName | None = None,
    prior: float | None = None,
    arc_cost: float | None = None,
    target: Label | None = None,
    numeric: Numeric = "auto",
    required: Structure = (),
    forbidden: Structure = (),
    tiers: Iterable[Iterable[Label]] = (),
    max_parents: int | None = None,
    time_limit: float | None = None,
    seed: int = 0,
    progress: Progress | None = None,
    **options: Unpack[DataOptions],
) -> Network:
    """Learn the structure and the parameters of a network from a table. Missing values bring structural EM.

    Args:
        data: A table in any form: a pandas, Polars, Arrow or Dask frame, columns or records in Python, an array, or a
            path.
        method: `OrderSearch` (the default), `HillClimbing`, `Tabu`, `PC`, `ChowLiu` or `ExactSearch`.
        score: What the search maximises, by default "sparse" for `OrderSearch` without a discrete target, and else
            "bic". See `sumout.score`.
        prior: The equivalent sample size, in the CPTs and in BDeu or BGe. Without it, the CPTs get the hierarchical
            prior of `fit`.
        arc_cost: Taken off the score for each arc. By default 0, or with "sparse" about log(variables).
        target: A column to predict. For a discrete one the searched graph competes on held-out rows with a logistic
            regression and a discriminant analysis, unless a method, score, prior or limit on the graph is given.
        numeric: Makes every column of measurements "continuous" or "binned". By default the rows decide between those,
            a log scale and pooled codes. `kinds` settles single columns.
        required: Arcs that must be there, as (parent, child) pairs or a graph.
        forbidden: Arcs that must not be.
        tiers: Groups of names in order of time, so that no arc leads to an earlier group.
        max_parents: The most parents of any variable.
        time_limit: Seconds, after which the search gives the best graph that it has.
        seed: Fixes all randomness.
        progress: Called with a stage, how much of it is done, and how much is expected.
        **options: How to read the table, as in `fit`.

    Returns:
        The `Network`. Its `provenance` says what was done.

    Example:
        >>> rows = sumout.example("asia").sample(500, seed=0)
        >>> sumout.learn(rows[["Smoker", "Bronchitis"]], tiers=["Smoker", "Bronchitis"]).graph.edges
        (('Smoker', 'Bronchitis'),)
    """
    said = method, score, prior, arc_cost, target, numeric, required, forbidden, tiers, max_parents, time_limit, seed
    plan, dataset = prepare(data, progress, *said, **options)
    queries = [sweep_marginals, sweep_counts] if dataset.n_missing.any() else [sweep_marginals] * bool(plan.undecided)
    with expecting(*queries, *[improve] * isinstance(plan.method, OrderSearch)):
        plan = settle_numbers(plan, dataset)
        if plan.classifiers and isinstance(dataset, PartitionedDataset) and dataset.is_small:
            return dataset.on_sample(lambda rows: learn_predictor(plan, rows)[0], plan.seed)
        if plan.classifiers:
            return learn_predictor(plan, dataset, progress=progress)[0]
        dataset = with_bins(plan, dataset)
        if isinstance(dataset, PartitionedDataset) and dataset.is_small:
            return _learned_on_workers(plan, dataset, progress)
        return learn_dataset(plan, dataset, progress)


def _learned_on_workers(plan: SearchPlan, data: PartitionedDataset, progress: Progress | None) -> Network:
    """A whole search on one worker for each restart. With a target, the score does not say which is best."""
    plans = [plan]
    if isinstance(plan.method, OrderSearch) and plan.target is None:
        once = replace(plan.method, restarts=1)
        turns = math.ceil(plan.method.restarts / data.pieces().cluster.threads())
        seeds = range(plan.seed, plan.seed + plan.method.restarts)
        plans = [replace(plan, method=once, seed=seed, time_limit=plan.time_limit / turns) for seed in seeds]

    nets = data.each(_with_merit, plans, partial(Watcher(progress), "Searching"))
    return max(nets, key=lambda pair: pair[1])[0]


def _with_merit(rows: Dataset, plan: SearchPlan) -> tuple[Network, float]:
    """A learned network, and the score by which the search would compare it with another."""
    net = learn_dataset(plan, rows)
    if rows.n_missing.any():
        return net, penalised(net, rows, plan.rule.for_missing_values)
    return net, scorer_of(rows, plan.rule).total(arcs_of(net.graph.edges, rows.names))


def learn_predictor(
    plan: SearchPlan, data: Dataset, training: Ints | None = None, progress: Progress | None = None
) -> tuple[Network, Dataset]:
    """The searched network or a better classifier, from the training rows or else all, and the rows in its terms."""

    def taken(rows: Dataset) -> Dataset:
        return rows if training is None else rows.take(training)

    if plan.classifiers and training is None and len(data) <= _MOST_SORTED and not isinstance(data, PartitionedDataset):
        data = data.take(np.lexsort(data.arrays))  # so that the order of the rows does not decide the inner folds
    began, binned = time.monotonic(), with_bins(plan, data, training)
    found = discover(plan, taken(binned), progress)
    if plan.classifiers and found.loss is not None and 2 * (time.monotonic() - began) < plan.time_limit:
        cuts = {name: binned.columns[binned.index(name)].cuts or () for name in plan.binned if name != plan.target}
        loose = with_bins(replace(plan, binned=tuple(name for name in plan.binned if name not in cuts)), data, training)
        searched = Searched(found.graph, found.loss, cuts)
        if better := taken(loose).on_sample(partial(better_classifier, plan, searched), plan.seed):
            return better.network, loose if training is None else loose.binned(better.cuts)
    return _fitted(plan, taken(binned), found, progress, training is not None), binned


def learn_dataset(plan: SearchPlan, data: Dataset, progress: Progress | None = None) -> Network:
    """The network for columns that already have their bins."""
    return _fitted(plan, data, discover(plan, data, progress), progress, False)


def _fitted(plan: SearchPlan, data: Dataset, found: Discovery, progress: Progress | None, quiet: bool) -> Network:
    if not found.finished and not quiet:
        notice(OUT_OF_TIME)
    rule = plan.rule._replace(kind=plan.reported, arc_cost=0.0)
    rule = rule if found.scorer else rule.for_missing_values
    method = plan.method.title + ("" if found.finished else ", until its time limit")
    graph, scorer = Graph(found.graph.edges, plan.variables), found.scorer
    net = fit_dataset(graph, data, FitSettings(plan.prior, progress=progress), found.start, quiet)
    if scorer:
        value = attainable(scorer.under(rule).total(arcs_of(graph.edges, data.names)), net, data, rule)
    else:
        value = penalised(net, data, rule)
    assert net.provenance
    record = replace(net.provenance, method=method, score=value, score_name=TITLES[rule.kind])
    return Network(net.nodes, provenance=replace(record, undirected=found.undirected))
