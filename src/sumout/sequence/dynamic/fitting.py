"""Fitting a dynamic network whose arcs are known."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sumout.arguments import listed
from sumout.data.schema import Column, Schema
from sumout.data.source import DataSource
from sumout.errors import ModelError, listing
from sumout.graph.dag import Graph
from sumout.labels import Label, Labels
from sumout.learning.parameters.em import FitSettings
from sumout.learning.parameters.families import Families
from sumout.learning.parameters.fit import (
    as_numeric,
    as_structure,
    checked,
    hidden_columns,
    notice_doubts,
    plainly_hidden,
    report_gaps,
)
from sumout.learning.parameters.numbers import settle_columns
from sumout.network.network import Network
from sumout.network.nodes.node import Node
from sumout.network.provenance import Provenance
from sumout.sequence.dynamic.logs import LogVariables
from sumout.sequence.dynamic.previous import lagged, split_lag
from sumout.sequence.dynamic.shared_parameters import DynamicFit
from sumout.sequence.dynamic.template import Member, Template, ancestors
from sumout.sequence.dynamic.training import TrainingLogs
from sumout.sequence.readers.recipe import Recipe, schema_of


class FittedTemplate(NamedTuple):
    template: Template
    recipe: Recipe
    provenance: Provenance


class NodeChoices(NamedTuple):
    """What the user said of the variables. Only `hidden` goes with a model, whose nodes settle the rest."""

    hidden: Any = ()
    static: Any = ()
    logistic: Any = ()
    numeric: Any = "auto"


def checked_settings(*settings: Any, **named: Any) -> FitSettings:
    return checked(FitSettings(*settings, **named))


def fit_template(
    template: Template, recipe: Recipe | None, data: Any, said: NodeChoices, settings: FitSettings, options: Any
) -> FittedTemplate:
    """New parameters for the nodes of a model."""
    if options.get("kinds") or listed(said.static) or listed(said.logistic) or said.numeric != "auto":
        raise ModelError("A model's nodes keep their kinds, and which are static. To choose those, give its edges")
    schema = schema_of(recipe).over(template.variables)
    unseen = hidden_columns(Graph(nodes=template.names.values), schema.columns, said.hidden)
    shown = [name for name in template.names.values if name not in unseen]
    logs = TrainingLogs(data, LogVariables(_names(shown), schema.titles), recipe, options)
    source = logs.source(shown, schema, settings.progress)
    absent = set(template.names.values) - {column.name for column in source.columns}
    fixed = {node.name for node in template.variables if node.is_fixed}
    unseen |= plainly_hidden(source, _bearing(template, absent), schema.columns, {*unseen, *fixed})
    return fitted(template, logs, source, unseen, settings, is_start=True)


def fit_edges(edges: Any, data: Any, said: NodeChoices, settings: FitSettings, options: Any) -> FittedTemplate:
    """A CPT, a linear Gaussian or a logistic node for each variable, and initial nodes without the earlier parents."""
    if isinstance(edges, Network):
        raise ModelError("A Network has no steps. Give a DynamicNetwork, or edges such as (Previous('Rain'), 'Rain')")
    graph, numeric = as_structure(edges)[0], as_numeric(said.numeric)
    graph.require_dag("A dynamic network")
    names = _variables(graph)
    unseen = hidden_columns(Graph(nodes=names.values), (), said.hidden)
    shown = [name for name in names.values if name not in unseen]
    logs = TrainingLogs(data, LogVariables(_names(shown), {}), None, options)
    source = logs.source(shown, None, settings.progress)
    plainly_hidden(source, Graph(nodes=names.values), (), unseen)
    columns = {column.name: column for column in (*settled_columns(source, numeric), *unseen.values())}
    static, logistic = ({names.match(name, ModelError) for name in listed(each)} for each in said[1:3])
    template = template_over(graph.edges, [columns[name] for name in names.values], static, logistic)
    return fitted(template, logs, source, unseen, settings)


def settled_columns(source: DataSource, numeric: str) -> tuple[Column, ...]:
    """With the bins and the log scales that the user asked for, and no others."""
    source.uncounted.clear()
    settle_columns(source, Graph(nodes=[column.name for column in source.columns]), numeric, as_given=True)
    return source.columns


def template_over(
    edges: Iterable[tuple[Label, Label]],
    columns: Sequence[Column],
    static: Collection[Label],
    logistic: Collection[Label],
) -> Template:
    """Uninformed nodes. A variable has an initial node for each step at which more of its parents come to exist."""
    names = _names(column.name for column in columns)
    parents: list[list[Member]] = [[] for _ in columns]
    for parent, child in edges:
        name, lag = split_lag(parent)
        parents[names.index(child)].append(Member(names.index(name), lag))

    def node(column: Column, own: Sequence[Member]) -> Node:
        family = [replace(columns[at], name=lagged(columns[at].name, lag)) for at, lag in own]
        graph = Graph([(parent.name, column.name) for parent in family], [column.name])
        return Families.over(graph, [column, *family], {column.name}.intersection(logistic)).nodes[0]

    later, initial = list(map(node, columns, parents)), []
    for column, own in zip(columns, parents, strict=True):
        for depth in sorted({0, *(parent.lag for parent in own)})[:-1]:
            initial.append(node(column, [parent for parent in own if parent.lag <= depth]))
    return Template([n for n in later if n.name not in static], initial, [n for n in later if n.name in static])


def fitted(
    template: Template,
    logs: TrainingLogs,
    source: DataSource,
    unseen: Mapping[Label, Column],
    settings: FitSettings,
    is_start: bool = False,
) -> FittedTemplate:
    """Where variables are hidden, EM also begins from the template's own parameters if it `is_start`."""
    recipe = logs.recipe(source.schema)
    schema: Schema = recipe.schema.over(template.variables)
    fitting = DynamicFit(template, logs.pieces(schema, template.n_static), settings)
    hidden, fixed = fitting.unobserved, {node.name for node in template.variables if node.is_fixed}
    report_gaps(source, _bearing(template, hidden), hidden, unseen, fixed)
    run = fitting.solve(template.all_nodes if is_start and hidden else (), restart=True)
    notice_doubts(fitting, run, range(template.n_static, len(template.names)))
    missing = zip(template.names.values, fitting.summary.missing.tolist(), strict=False)
    log_likelihood = fitting.log_likelihood(run)
    record = Provenance(
        rows=fitting.summary.rows,
        blanks=sum(n for name, n in missing if name not in hidden),
        hidden=hidden,
        log_likelihood=log_likelihood if math.isfinite(log_likelihood) else None,
        converged=run.converged,
        objective=tuple(run.objective),
        prior=fitting.prior,
        schema=recipe.schema,
    )
    return FittedTemplate(fitting.template(run), recipe, record)


def _names(names: Iterable[Label]) -> Labels:
    return Labels(names, "variable", "the dynamic network")


def _variables(graph: Graph) -> Labels:
    """In the order in which the edges first name them, at any lag."""
    if past := [child for _, child in graph.edges if split_lag(child)[1]]:
        raise ModelError(f"An arc leads into {listing(past)}, but an earlier step can only be a parent")
    present = {str(name): name for name in graph.nodes}
    return _names(dict.fromkeys(present.get(str(own := split_lag(name)[0]), own) for name in graph.nodes))


def _bearing(template: Template, unseen: Collection[Label]) -> Graph:
    """An arc from each `unseen` variable to each of the others that it bears on, at any lag."""
    names, edges = template.names.values, []
    for at in (at for at, name in enumerate(names) if unseen and name not in unseen):
        found = ancestors(template.families, [at])
        edges += [(names[ancestor], names[at]) for ancestor in sorted(found) if names[ancestor] in unseen]
    return Graph(edges, names)
