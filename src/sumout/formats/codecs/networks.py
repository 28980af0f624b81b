"""A Bayesian network, with how it was learned, and a bare graph. Arrays are flat, the last axis changing fastest."""

import math

import numpy as np

from sumout.arrays import Floats
from sumout.errors import ModelError
from sumout.formats import fields as js
from sumout.formats.codecs.codec import Codec
from sumout.formats.codecs.nodes import decode_nodes, encode_node
from sumout.formats.codecs.scenarios import encode_scenarios, with_scenarios
from sumout.formats.codecs.schema import SCHEMA, decode_schema, encode_schema
from sumout.formats.draft import MAX_PARENTS, network_of
from sumout.formats.fields import Field, FieldTypes
from sumout.graph.dag import Graph
from sumout.labels import Label
from sumout.network.network import Network
from sumout.network.provenance import HeldOut, Provenance, Sufficient
from sumout.statistics.moments import Moments
from sumout.statistics.posteriors import Loadings

_NETWORK = FieldTypes(
    title=js.optional(js.TEXT),
    description=js.optional(js.TEXT),
    nodes=js.list_of(js.OBJECT, 1),
    scenarios=js.optional(js.OBJECTS),
    provenance=js.optional(js.OBJECT),
)
_MARKS = ("hidden", "treatments", "outcomes", "adjusted")
_GRAPH = FieldTypes(
    nodes=js.LABELS,
    edges=js.list_of(js.LABELS),
    confounded=js.optional(js.list_of(js.list_of(js.LABEL, 2, 2))),
    positions=js.optional(js.object_of(js.list_of(js.NUMBER, 2, 2))),
    **dict.fromkeys(_MARKS, js.optional(js.LABELS)),
)
_PROVENANCE = FieldTypes(
    rows=js.optional(js.integer(0)),
    blanks=js.optional(js.integer(0)),
    hidden=js.optional(js.LABELS),
    method=js.optional(js.TEXT),
    score=js.optional(js.NUMBER),
    score_name=js.optional(js.TEXT),
    undirected=js.optional(js.list_of(js.list_of(js.LABEL, 2, 2))),
    log_likelihood=js.optional(js.NUMBER),
    converged=js.optional(js.FLAG),
    objective=js.optional(js.NUMBERS),
    prior=js.optional(js.number(ge=0)),
    hierarchical=js.optional(js.FLAG),
    row_weight=js.optional(js.number(gt=0)),
    classifies=js.optional(js.LABEL),
    edited=js.optional(js.LABELS),
    interventions=js.optional(js.list_of(js.list_of(js.LABEL, 1))),
    provisional=js.optional(js.FLAG),
    statistics=js.optional(js.OBJECTS),
    held_out=js.optional(js.OBJECTS),
)
_HELD_OUT = FieldTypes(
    variable=js.LABEL, rows=js.integer(0), **dict.fromkeys(HeldOut._field_defaults, js.optional(js.number(ge=0)))
)
_STATISTICS = FieldTypes(
    variable=js.LABEL,
    parents=js.LABELS,
    shape=js.list_of(js.integer(1)),
    counts=js.optional(js.list_of(js.number(ge=0))),
    loadings=js.optional(js.NUMBERS),
    means=js.optional(js.NUMBERS),
    scatters=js.optional(js.NUMBERS),
    shown=js.optional(js.list_of(js.number(ge=0))),
    hyperparameters=js.optional(js.list_of(js.number(gt=0))),
)


def _encode_network(network: Network) -> dict[str, object]:
    return {
        "title": network.title,
        "description": network.description,
        "nodes": [encode_node(node) for node in network.all_nodes],
        "scenarios": encode_scenarios(network) or None,
        "provenance": network.provenance and encode_provenance(network.provenance),
    }


def _decode_network(field: Field) -> Network:
    items, notes = field.at("nodes").items(), {"title": field["title"], "description": field["description"]}
    network = network_of(field.source, decode_nodes(items), items, **notes, provenance=read_provenance(field))
    return network if field["scenarios"] is None else with_scenarios(network, field.at("scenarios"))


def encode_provenance(record: Provenance) -> dict[str, object]:
    fields = {name: getattr(record, name) for name in _PROVENANCE.fields if name != "hierarchical"}
    fields["hierarchical"] = record.prior is None or None
    fields["row_weight"] = None if record.row_weight == 1 else record.row_weight
    fields["provisional"] = record.provisional or None
    kept = (record.statistics or {}).items()
    fields["statistics"] = [_encode_statistics(name, each, record) for name, each in kept]
    fields["held_out"] = [{"variable": name, **each._asdict()} for name, each in record.held_out.items()]
    return (encode_schema(record.schema) or {}) | {key: v for key, v in fields.items() if v not in (None, (), [])}


def read_provenance(field: Field) -> Provenance | None:
    """The field `provenance` of a model."""
    record = field.get("provenance", FieldTypes(**_PROVENANCE.fields, **SCHEMA.fields))
    return None if record is None else _decode_provenance(record)


def _decode_provenance(field: Field) -> Provenance:
    fields = field.given(_PROVENANCE)
    if fields.pop("hierarchical", False):
        fields["prior"] = None
    if "statistics" in fields:
        items = field.at("statistics").items(_STATISTICS)
        fields["statistics"] = {item["variable"]: _decode_statistics(item) for item in items}
        fields["shown"] = {item["variable"]: _decode_shown(item) for item in items if item["shown"] is not None}
        fields["hyperparameters"] = {i["variable"]: tuple(own) for i in items if (own := i["hyperparameters"])}
    if "held_out" in fields:
        items = field.at("held_out").items(_HELD_OUT)
        fields["held_out"] = {item["variable"]: HeldOut._make(item[key] for key in HeldOut._fields) for item in items}
    return Provenance(**fields, schema=decode_schema(field))


def _encode_statistics(name: Label, each: Sufficient, record: Provenance) -> dict[str, object]:
    values, shown = each.values, record.shown.get(name)
    if isinstance(values, Loadings):
        matrix = values.matrix
        return {"variable": name, "parents": each.parents, "shape": matrix.shape, "loadings": matrix.ravel()}
    counts = values.weight if isinstance(values, Moments) else values
    more = {"means": values.mean.ravel(), "scatters": values.scatter.ravel()} if isinstance(values, Moments) else {}
    more |= {} if shown is None else {"shown": np.ravel(shown)}
    more |= {"hyperparameters": np.array(own)} if (own := record.hyperparameters.get(name)) else {}
    return {"variable": name, "parents": each.parents, "shape": counts.shape, "counts": counts.ravel(), **more}


def _decode_statistics(field: Field) -> Sufficient:
    parents, shape = tuple(field["parents"]), field["shape"]
    if field["loadings"] is not None and len(shape) == 2:
        return Sufficient(parents, Loadings(field.at("loadings").array(math.prod(shape)).reshape(shape)))
    if field["counts"] is None:
        raise field.error(f"The statistics of {field['variable']!r} need counts, or loadings with two axes")
    continuous = field["means"] is not None or field["scatters"] is not None
    if len(shape) > min(len(parents) + (not continuous), MAX_PARENTS + 1):
        message = f"The counts of {field['variable']!r} need an axis for each discrete member of its family"
        raise field.at("shape").invalid(message)
    n, width = math.prod(shape), len(parents) + 1 - len(shape)
    counts = field.at("counts").array(n).reshape(shape)
    if not continuous:
        return Sufficient(parents, counts)
    means = field.at("means").array(n * width).reshape(*shape, width)
    scatters = field.at("scatters").array(n * width**2).reshape(*shape, width, width)
    return Sufficient(parents, Moments(counts, means, scatters))


def _encode_graph(graph: Graph) -> dict[str, object]:
    more = {name: getattr(graph, name) or None for name in ("confounded", *_MARKS)}
    positions = {str(node): at for node, at in graph.positions.items()}
    return {"nodes": graph.nodes, "edges": graph.edges, **more, "positions": positions or None}


def _decode_shown(field: Field) -> Floats:
    cases = field["shape"][: -1 if field["means"] is None else None]
    return field.at("shown").array(math.prod(cases)).reshape(cases)


def _decode_graph(field: Field) -> Graph:
    with field.at("nodes").blamed():
        names = Graph.empty(field["nodes"]).names
    edges = []
    for edge in field.at("edges").items():
        if len(edge.value) != 2:
            raise edge.error(f"An edge is a pair [parent, child], not a list of {len(edge.value):,}")
        with edge.blamed():
            edges.append([names.match(end, ModelError) for end in edge.value])
    with field.blamed():
        confounded = [[names.match(end, ModelError) for end in pair] for pair in field["confounded"] or ()]
    with field.at("edges").blamed():
        marks = {mark: field[mark] for mark in _MARKS}
        return Graph(edges, names.values, confounded=confounded, positions=field["positions"], **marks)


NETWORK = Codec(Network, _NETWORK, _encode_network, _decode_network)
GRAPH = Codec(Graph, _GRAPH, _encode_graph, _decode_graph)
