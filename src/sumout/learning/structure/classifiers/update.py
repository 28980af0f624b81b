"""Adding rows to a classifier from `learn`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from sumout.data.dataset import Dataset
from sumout.data.schema import Schema
from sumout.errors import DataError, Message, ModelError, listing, notice
from sumout.labels import Label
from sumout.learning.parameters.families import check_sizes
from sumout.learning.parameters.growth import Growth
from sumout.learning.structure.classifiers.additive_update import updated_additive
from sumout.learning.structure.classifiers.discriminant import updated_discriminant
from sumout.network.classifiers.additive import AdditiveForm
from sumout.network.network import Network
from sumout.remedies import APPROXIMATE


def admit_approximation(strayed: Sequence[Label]) -> None:
    """Refuse if the regression of any variable may have `strayed` from a refit."""
    if strayed:
        raise ModelError(
            Message(
                "The earlier rows are no longer at hand, and what was kept of them is too little to revise the "
                f"regression of {listing(strayed)} so far. Refit it, with all the rows",
                APPROXIMATE,
            )
        )
    notice("A regression goes on from a normal approximation to its earlier rows, within a standard error of a refit")


def updated_classifier(net: Network, chunks: Iterable[Dataset], schema: Schema, approximate: bool) -> Network:
    """One chunk after another, each with all the network's columns."""
    found, strayed = net, False
    for rows in filter(len, chunks):
        record = found.provenance
        assert record
        check_sizes(rows)
        cases = (np.ones(len(rows)) if rows.weights is None else rows.weights) / record.row_weight
        growth = Growth(found.nodes, {column.name: column for column in rows.columns})
        blanks = record.blanks + int(rows.n_missing.sum())
        record = replace(record, schema=schema, rows=record.rows + len(rows), blanks=blanks, held_out={})
        if net.is_discrete:
            fitted, strain = updated_additive(found, rows.weighted(cases), growth)
            strayed |= not strain <= 1
        else:
            fitted = updated_discriminant(found, rows.weighted(cases), growth)
        found = fitted.network(net.variables, record)
    if found is net:
        raise DataError("There are no rows in the table, so nothing can be learned from it")
    if net.is_discrete and not approximate:
        admit_approximation([AdditiveForm(net).target] if strayed else [])
    nodes = (node.with_notes(**net[node.name].notes) for node in found.nodes)
    return Network([*nodes, *net.utilities], **net.notes, provenance=found.provenance)
