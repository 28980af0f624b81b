"""Adding rows to a fitted network."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np

from sumout.data.dataset import Dataset
from sumout.data.schema import Column
from sumout.data.source import DataOptions, DataSource, Progress
from sumout.errors import Message, ModelError, listing, notice
from sumout.labels import Label
from sumout.learning.parameters.em import FitSettings, NetworkFit
from sumout.learning.parameters.families import Families, Statistics
from sumout.learning.parameters.fit import DEFAULT, as_structure, checked, fitted_network, hidden_columns, padded
from sumout.learning.parameters.growth import Growth, recoded
from sumout.learning.structure.classifiers.update import admit_approximation, updated_classifier
from sumout.network.network import Network
from sumout.network.nodes.node import Node, Replayed, Values
from sumout.network.provenance import Provenance
from sumout.remedies import APPROXIMATE

_NOT_KEPT = "The statistics of nodes like {} are not kept, nor are the earlier rows at hand. Refit it to all the rows"
_REPLAYED = 10_000
_MOST_ERROR = 0.25  # standard errors, of any combination of a node's weights


def update(
    net: Network,
    data: object,
    *,
    hidden: Label | Iterable[Label] = (),
    approximate: bool = False,
    iterations: int = DEFAULT.iterations,
    tolerance: float = DEFAULT.tolerance,
    progress: Progress | None = None,
    **options: Unpack[DataOptions],
) -> Network:
    """Add rows to a fitted network, as if it had been fitted to them all with the same graph, cuts and prior.

    Earlier rows that needed EM are needed again, and with a noisy-MAX node all are. A network holds up to 32 MiB of
    them, but a file or a pickle none. Without its rows, a logistic regression goes on from a normal approximation to
    its posterior, if a check shows that a refit would differ by much less than a standard error.

    Args:
        net: A network from `fit`, `learn` or `update`, perhaps through a JSON file.
        data: The new rows, in any form. They are read by the network's `schema`.
        hidden: The variables that have no column in these rows.
        approximate: Where earlier rows needed EM and are no longer at hand, count them as they were completed then
            (incremental EM), and let a regression go on unchecked. The result can differ from a fit to all the rows.
        iterations: The most iterations of EM.
        tolerance: As in `fit`.
        progress: Called with a stage, how much of it is done, and how much is expected.
        **options: How to read the table, as in `fit`.

    Returns:
        A new `Network`.

    Raises:
        ModelError: The network keeps no sufficient statistics, has been edited since, or lacks rows that it needs.

    Example:
        >>> net = sumout.fit(sumout.Graph(nodes=["Coin"]), {"Coin": ["H", "T"]}, prior=0)
        >>> sumout.update(net, {"Coin": ["H", "H"]})["Coin"].table
        {'H': 0.75, 'T': 0.25}
    """
    record = _record_of(net)
    earlier = _remembered(net, record) if record.classifies is None else []
    settings = checked(FitSettings(record.prior, iterations=iterations, tolerance=tolerance, progress=progress))
    graph, schema = as_structure(net, options.get("kinds"))
    unseen = hidden_columns(graph, schema.columns, hidden)
    shown = [name for name in net.variables if name not in unseen]
    source = DataSource(data, shown, schema=schema, grow=True, optional=record.hidden, progress=progress, **options)
    if unused := [name for name in source.roles.unused if name not in record.left_out]:
        notice(f"These columns are no variables, and are left out: {listing(unused)}")
    columns = {column.name: column for column in (*schema.columns, *source.columns)}
    if record.classifies is not None:
        return updated_classifier(net, padded(tuple(columns.values()), source), source.schema, approximate)
    again: Sequence[Dataset] = ()
    nodes = net.nodes
    if record._unsettled and not source.table.partitioned:
        again, earlier = record._unsettled.rows, [record._unsettled.others[name] for name in net.variables]
    elif any(node.iterative for node in net.nodes):
        nodes = _anchored(net, record, approximate)
        earlier = _earlier(net, record)
    elif record.objective and not approximate:
        _object_to_approximation(record)
    families = Families(nodes)
    if tuple(columns.values()) != schema.columns:
        if nodes is not net.nodes:
            raise ModelError("These rows show new states, which the saved weights lack. Refit it, with all the rows")
        families, earlier = _grown(net, earlier, columns)
    again = [recoded(rows, columns) for rows in again]
    pieces = source.pieces().map(partial(itertools.chain, again)).map(partial(padded, tuple(columns.values())))
    settled_rows = record.rows - sum(map(len, again))
    fitting = NetworkFit(families, pieces, settings, earlier, settled_rows)
    run = fitting.solve(() if families.iterates and not fitting.unobserved else nodes)
    if frozen := bool(record.objective and not again):  # expected statistics do not give their rows' likelihood
        run = replace(run, log_likelihoods=[math.nan], objective=run.objective or list(record.objective))
    still = tuple(name for name in record.hidden if name in fitting.unobserved)
    recounted = sum(int(rows.n_missing[rows.index(name)]) for rows in again for name in net if name not in still)
    record = replace(record, rows=settled_rows, blanks=record.blanks - recounted, hidden=still, schema=source.schema)
    found = fitted_network(
        fitting, run, replace(record, score=None, score_name=None, held_out={}), net, revisable=not frozen
    )
    if nodes is net.nodes:
        return found
    if not approximate:
        admit_approximation(_strayed(net, found))
    plain = (node.anchored(None) if node.iterative else node for node in found.nodes)
    return Network([*plain, *net.utilities], **net.notes, provenance=found.provenance)


def _anchored(net: Network, record: Provenance, approximate: bool) -> tuple[Node, ...]:
    """The nodes, with the posterior of each logistic one standing for rows that are gone (Laplace's approximation)."""
    iterative, kept = [node for node in net.nodes if node.iterative], record.statistics or {}
    possible = all(node.offers("anchored") and node.name in kept for node in iterative)
    if not possible or ((record.blanks or record.hidden) and not approximate):
        problem = _NOT_KEPT.format(listing(node.name for node in iterative))
        raise ModelError(Message(problem, *([APPROXIMATE] if possible else [])))
    return tuple(n.anchored(kept[n.name].values, record.row_weight) if n.iterative else n for n in net.nodes)


def _strayed(net: Network, found: Network) -> list[Label]:
    """The logistic nodes that may lie too far from a fit to all the rows."""
    before, after, record = _replayed(net), _replayed(found), _record_of(found)
    prior = 1.0 if record.prior is None else record.prior / record.row_weight
    errors = {name: net[name].anchoring_error(before[name], found[name], after[name], prior) for name in before}
    return [name for name, error in errors.items() if not error <= _MOST_ERROR]


def _replayed(net: Network) -> dict[Label, Replayed]:
    anchored, kept = {node.name: node.parents for node in net.nodes if node.iterative}, _record_of(net).statistics or {}
    needed, cases, rng = net.graph.ancestors(*anchored), dict[Label, Values](), np.random.default_rng(0)
    for node in (net[name] for name in net.graph.order if name in needed or name in anchored):
        cases[node.name] = node.sample(_REPLAYED, [cases[parent] for parent in node.parents], rng)
    return {name: Replayed(kept[name].values, [cases[p] for p in own], _REPLAYED) for name, own in anchored.items()}


def _object_to_approximation(record: Provenance) -> None:
    """A file that does not say `provisional` was written when this was the default, and goes on as it did."""
    cause = "This network's rows needed EM and are no longer at hand, so more rows cannot revise their gaps"
    if record.provisional:
        raise ModelError(Message(f"{cause}. Refit it, with all the rows", APPROXIMATE))
    notice(f"{cause}. A fit to all the rows can differ")


def _record_of(net: object) -> Provenance:
    if not isinstance(net, Network):
        advice = ". Later rows may continue its sequences, so fit it to all the logs" * hasattr(net, "static")
        raise ModelError(f"update takes a Network and then the data; it was first given a {type(net).__name__}{advice}")
    record = net.provenance
    if record and record.edited:
        raise ModelError(
            f"{listing(record.edited)} changed after this network was fitted, so its counts no longer belong to it. "
            "Update the network as it was fitted and make the change again, or fit to all the rows"
        )
    if record is None or (record.statistics is None and not record._unsettled):
        raise ModelError(
            "This network keeps no counts to add to: only one that was fitted or learned, and if saved then as .json, "
            "does. Refit it, with all the rows"
        )
    return record


def _remembered(net: Network, record: Provenance) -> Statistics:
    if record._unsettled and any(node.iterative for node in net.nodes):
        return [record._unsettled.others[name] for name in net.variables]
    if own := [node.name for node in net.nodes if not (node.sufficient or node.is_fixed or node.offers("anchored"))]:
        raise ModelError(_NOT_KEPT.format(listing(own)))
    return _earlier(net, record)


def _earlier(net: Network, record: Provenance) -> Statistics:
    assert record.statistics is not None
    record.estimations([node for node in net.nodes if node.sufficient])  # a file may have been edited
    earlier: Statistics = [record.statistics[node.name].values if node.sufficient else 0.0 for node in net.nodes]
    if not record.objective and (fixed := [i for i, node in enumerate(net.nodes) if node.is_fixed]):
        # Of the fixed nodes only the sum of their log-likelihoods matters, and it is what the others leave over.
        fitted = sum(
            node.log_likelihood(each) for node, each in zip(net.nodes, earlier, strict=True) if node.sufficient
        )
        earlier[fixed[0]] = math.nan if record.log_likelihood is None else record.log_likelihood - fitted
    return earlier


def _grown(net: Network, earlier: Statistics, columns: Mapping[Label, Column]) -> tuple[Families, Statistics]:
    """The nodes and their statistics, with room for the states that are new."""
    logistic = [node.name for node in net.nodes if node.iterative == "derivatives"]
    if fixed := [node.name for node in net.nodes if not node.sufficient and node.name not in logistic]:
        raise ModelError(f"These rows show new states, which {listing(fixed)} may not allow for. Add them, and refit")
    growth = Growth(net.nodes, columns)
    nodes, statistics, families = [], [], Families.over(net.graph, columns.values(), logistic)
    for old, node, each in zip(net.nodes, families.nodes, earlier, strict=True):
        nodes.append(node.with_notes(**old.notes))
        statistics.append(each if node.iterative else growth.widened(each, node.parents, node.name))
    return Families(nodes), statistics
