"""Scores for structure learning: how well a graph fits a table."""

import math
import operator
from collections.abc import Iterable
from typing import Literal, Unpack

import numpy as np

from sumout.arrays import Floats
from sumout.data.dataset import Dataset, row_weight
from sumout.data.source import DataOptions
from sumout.errors import DataError, Message, ModelError, Remedy, listing
from sumout.graph.dag import Graph
from sumout.labels import Label, Labels
from sumout.learning.parameters.em import FitSettings
from sumout.learning.parameters.families import check_sizes
from sumout.learning.parameters.fit import Structure, as_amount, fit_dataset, read_for
from sumout.learning.structure.search.families import BDEU, BGE, SPARSE, TITLES, Arcs, Rule, arc_prior, table_cost
from sumout.learning.structure.search.scorer import FamilyScorer
from sumout.network.network import Network
from sumout.network.nodes.continuous import total_jacobian
from sumout.network.nodes.node import Estimation
from sumout.remedies import as_kind

ScoreName = Literal["sparse", "bic", "aic", "bdeu", "k2", "bge", "log-likelihood"]

_USE_BIC = Remedy("use BIC", "score", "bic")


def score(
    structure: Structure, data: object, score: ScoreName = "bic", *, prior: float = 1.0, **options: Unpack[DataOptions]
) -> float:
    """Score a graph on a table.

    "bic", "aic" and "sparse", which `learn` maximises, are the log-likelihood less a penalty, for any kinds of column.
    With missing values it is the likelihood of what the rows show, as EM finds it. "bdeu" and "k2" are for discrete
    columns and "bge" for continuous ones, all without missing values.

    Args:
        structure: A `Graph`, a list of (parent, child) edges, or a `Network`, whose states, cuts and `schema` are then
            used.
        data: A table in any form: a pandas, Polars, Arrow or Dask frame, columns or records in Python, an array, or a
            path.
        score: "bic", "aic", "sparse", "bdeu", "k2", "bge" or "log-likelihood".
        prior: The equivalent sample size of BDeu or BGe.
        **options: How to read the table, as in `fit`.

    Returns:
        The score in nats. Higher is better.

    Example:
        >>> round(sumout.score([("A", "B")], {"A": list("xxyy"), "B": list("uuvv")}), 3)
        -4.852
    """
    rule = as_rule(score, prior)
    graph, dataset = read_for(structure, data, options, as_given=True)
    check_rule(rule, dataset)
    rule = rule._replace(dispersion=design_effect(dataset))
    logistic = any(dataset.cards[dataset.index(b)] > dataset.cards[dataset.index(a)] == 0 for a, b in graph.edges)
    if dataset.n_missing.any() or logistic:
        if rule.is_bayesian:
            raise DataError(Message(f"{TITLES[rule.kind]} is not defined for a table with missing values", _USE_BIC))
        return penalised(fit_dataset(graph, dataset, FitSettings(prior=1e-9)), dataset, rule)
    value = scorer_of(dataset, rule).total(arcs_of(graph.edges, dataset.names))
    if not len(dataset.continuous) or (rule.is_bayesian and not any(column.scale for column in dataset.columns)):
        return value
    return attainable(value, fit_dataset(graph, dataset, FitSettings(prior=0)), dataset, rule)


def as_rule(name: object, prior: object) -> Rule:
    kind = list(TITLES)[Labels(map(str.lower, TITLES.values()), "score", "sumout").index(name, ModelError)]
    rule = Rule(kind, as_amount(prior, "prior"))
    if kind in (BDEU, BGE) and not rule.prior:
        raise ModelError(f"{TITLES[kind]} needs a prior above 0")
    return rule


def for_search(rule: Rule, data: Dataset, arc_cost: object) -> Rule:
    """The rule with the user's cost for an arc. The sparse score's own starts from a prior of one parent a variable."""
    rule, variables = rule._replace(dispersion=design_effect(data)), len(data.columns)
    if arc_cost is not None:
        return rule._replace(arc_cost=as_amount(arc_cost, "arc_cost"))
    return rule._replace(arc_cost=arc_prior(variables, variables), adaptive=True) if rule.kind == SPARSE else rule


def check_rule(rule: Rule, data: Dataset) -> None:
    """Refuse a score that is not defined for these columns."""
    kind, others = ("continuous", data.discrete) if rule.kind == BGE else ("discrete", data.continuous)
    if rule.is_bayesian and len(others):
        title, odd = TITLES[rule.kind], [data.columns[i].name for i in others]
        raise DataError(
            Message(
                f"{title} is for {kind} columns, unlike {listing(odd)}",
                _USE_BIC,
                *([as_kind("binned", *odd)] if kind == "discrete" else []),
            )
        )


def scorer_of(data: Dataset, rule: Rule, copies: int = 1) -> FamilyScorer:
    """A scorer of complete rows, among which each real row stands `copies` times."""
    if len(data.continuous):
        data.pieces().merged(check_sizes, min)
    return FamilyScorer(data, rule, row_unit(data) / copies)


def penalised(net: Network, data: Dataset, rule: Rule) -> float:
    """The log-likelihood of a network that was fitted to the data, less the rule's penalty."""
    assert net.provenance
    likelihood = net.provenance.log_likelihood
    return -math.inf if likelihood is None else _less_penalty(likelihood, net, data, rule)


def attainable(value: float, net: Network, data: Dataset, rule: Rule) -> float:
    """A search's score of a graph, with no more credit for a continuous variable than its fitted node earns.

    Where its parents fix a number the likelihood has no maximum. A search puts a floor under the variance, so that
    nothing further can gain, but the network takes a wider sd.
    """
    assert net.provenance
    kept, likelihood = net.provenance.statistics or {}, 0.0
    value += row_unit(data) * sum(total_jacobian(kept[node.name].values) for node in net.nodes if node.scale)
    if rule.is_bayesian or not len(data.continuous):
        return value
    for node in net.nodes:
        best = node.estimate(kept[node.name].values, Estimation(prior=0)) if node.is_discrete else node
        likelihood += best.log_likelihood(kept[node.name].values)
    return min(value, _less_penalty(likelihood, net, data, rule))


def _less_penalty(likelihood: float, net: Network, data: Dataset, rule: Rule) -> float:
    assert net.provenance
    unit, kept = row_unit(data), net.provenance.statistics or {}
    rows, cost = unit * data.total_weight, rule.arc_cost * len(net.graph.edges)
    for node in net.nodes:
        if rule.kind == SPARSE and isinstance(counts := kept[node.name].values, np.ndarray):
            family, parents = (table_cost(n.size, np.minimum(unit * n, 1).sum()) for n in (counts, counts.sum(axis=-1)))
            cost += rule.dispersion * (family - parents) + rule.parent_cost(rows) * len(node.parents)
        else:
            cost += rule.penalty(rows) * node.n_parameters
    return unit * likelihood - cost


def arcs_of(edges: Iterable[tuple[Label, Label]], names: Labels) -> Arcs:
    arcs = np.zeros((len(names), len(names)), bool)
    for parent, child in edges:
        arcs[names.index(child), names.index(parent)] = True
    return arcs


def edges_of(arcs: Arcs, names: Labels) -> list[tuple[Label, Label]]:
    return [(names.values[parent], names.values[child]) for child, parent in np.argwhere(arcs).tolist()]


def graph_of(arcs: Arcs, names: Labels) -> Graph:
    return Graph(edges_of(arcs, names), names.values)


def row_unit(data: Dataset) -> float:
    """What a weight of 1 counts for. Weights that average less than 1 are shares, and are scaled up to that."""
    if data.weights is None:
        return 1.0
    if not data.weighted_rows:
        raise DataError("Every row has weight 0, so nothing can be learned")
    return 1 / row_weight(data.total_weight, data.weighted_rows)


def design_effect(data: Dataset) -> float:
    """Kish's, for sampling weights: those that average less than 2 and are not all whole. Others count cases."""
    unit = row_unit(data)
    if data.weights is None or data.total_weight >= 2 * data.weighted_rows:
        return 1.0
    squares, fractions = data.pieces().merged(_weight_sums, operator.add)
    return float(unit * squares / data.total_weight) if fractions else 1.0


def _weight_sums(rows: Dataset) -> Floats:
    assert rows.weights is not None
    return np.array([np.square(rows.weights).sum(), (rows.weights % 1).sum()])
