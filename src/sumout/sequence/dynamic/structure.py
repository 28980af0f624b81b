"""Structure learning for a dynamic network: the search of `learn`, on rows that hold a step and those before it."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sumout.arguments import as_count, listed
from sumout.arrays import Bools
from sumout.cluster.pieces import Pieces, Watcher
from sumout.data.dataset import Dataset, concatenated, hold
from sumout.data.discretize import BINS
from sumout.data.schema import MANY_STATES, Column
from sumout.data.source import report_left_out
from sumout.errors import DataError, Message, ModelError, Remedy, TooLarge, listing, notice
from sumout.labels import Labels
from sumout.learning.parameters.em import FitSettings
from sumout.learning.parameters.fit import as_amount, as_numeric
from sumout.learning.structure.discovery import discover
from sumout.learning.structure.plan import SearchPlan, as_edges, as_search, graph_limits
from sumout.learning.structure.scores import as_rule, check_rule, for_search
from sumout.memory import require
from sumout.remedies import BY_ID, ON_CLUSTER, OUT_OF_TIME
from sumout.sequence.dynamic.fitting import FittedTemplate, NodeChoices, fitted, settled_columns, template_over
from sumout.sequence.dynamic.shared_parameters import lagged_rows, step_numbers
from sumout.sequence.dynamic.steps import Log
from sumout.sequence.dynamic.template import MOST_LAG, Member
from sumout.sequence.dynamic.training import TrainingLogs

_TOO_MANY = f"it has over {MANY_STATES} different texts, and its kind was not given"
_LOOK_BACK_LESS = Remedy("look back fewer steps", "max_lag")
_MOST_OUTCOMES = 20  # of a logistic node, whose fit takes the cube of its weights


class SearchChoices(NamedTuple):
    """The arguments of `DynamicNetwork.learn` that steer the search."""

    max_lag: Any
    method: Any
    score: Any
    arc_cost: Any
    required: Any
    forbidden: Any
    max_parents: Any
    time_limit: Any


def learn_template(
    data: Any, said: NodeChoices, search: SearchChoices, settings: FitSettings, options: Any
) -> FittedTemplate:
    if (max_lag := as_count(search.max_lag, "max_lag", 1)) > MOST_LAG:
        raise TooLarge(f"max_lag may be up to {MOST_LAG:,}")
    logs = TrainingLogs(data, None, None, options)
    source = logs.source(None, None, settings.progress)
    many = (each.name for each in source.columns if each.name in source.inferred and len(each.labels) > MANY_STATES)
    asked = Labels(options.get("kinds") or (), "column", "kinds")
    source.roles.left_out |= {name: _TOO_MANY for name in many if name not in asked} | source.uncounted
    columns = [
        each for each in settled_columns(source, as_numeric(said.numeric)) if each.name not in source.roles.left_out
    ]
    if not columns:
        raise source.nothing_left({})
    report_left_out(source.roles.left_out)
    names, schema = Labels((column.name for column in columns), "column", "the log"), source.schema
    if said.static is None:
        changes = logs.pieces(schema.over(columns), 0).merged(_changes, operator.or_)
        static = [name for name, changed in zip(names.values, changes, strict=True) if not changed]
        if static:
            notice(
                Message(
                    f"{listing(static)} never change(s) within a sequence, and so are static",
                    Remedy("choose the static columns yourself", "static"),
                )
            )
    else:
        static = [names.match(name, ModelError) for name in listed(said.static)]
    if len(static) == len(columns):
        raise DataError(Message("No column changes within a sequence, so there are no dynamics to learn", BY_ID))
    # The search sees the columns in the order of their names, so that the order in the table cannot matter.
    ordered = sorted(columns, key=lambda column: (column.name not in static, str(column.name)))
    members = [Member(at, lag) for at in range(len(ordered)) for lag in range(1 + max_lag * (at >= len(static)))]
    pieces = logs.pieces(schema.over(ordered), len(static)).map(partial(_windows, ordered, members, max_lag))
    rows = _held(pieces, max_lag, settings)
    given = np.array([member.lag > 0 or member.variable < len(static) for member in members])
    found = discover(plan := _plan(rows, given, search, settings), rows, settings.progress)
    if not found.finished:
        notice(OUT_OF_TIME)
    edges = [(parent, child) for parent, child in found.graph.edges if not given[rows.index(child)]]
    result = fitted(template_over(edges, columns, static, ()), logs, source, {}, settings)
    undirected = tuple(edge for edge in found.undirected if edge in edges and not given[rows.index(edge[0])])
    return result._replace(provenance=replace(result.provenance, method=plan.method.title, undirected=undirected))


def _changes(logs: Iterable[Log]) -> Bools:
    """Whether each variable takes two values in some sequence."""
    found: Any = False
    for values, bounds, *_ in logs:
        found |= (np.fmax.reduceat(values, bounds[:-1], 1) > np.fmin.reduceat(values, bounds[:-1], 1)).any(axis=1)
    return np.asarray(found)


def _windows(columns: Sequence[Column], members: Sequence[Member], lag: int, logs: Iterable[Log]) -> Iterator[Dataset]:
    """A row for each step that has `lag` steps before it."""
    size = 0.0
    for log in logs:
        rows = np.flatnonzero(step_numbers(log) >= lag)
        size += 2 * len(rows) * sum(1 if columns[member.variable].states else 8 for member in members)
        require(size, "Holding each step with those before it", _LOOK_BACK_LESS, ON_CLUSTER)
        yield lagged_rows(log, columns, members, rows)


def _held(pieces: Pieces[Iterable[Dataset]], max_lag: int, settings: FitSettings) -> Dataset:
    def check_length(rows: int) -> None:
        if rows < 2:
            raise DataError(
                Message(f"Too few steps have {max_lag:,} before them in their sequence", BY_ID, _LOOK_BACK_LESS)
            )

    if pieces.remote:
        return hold(pieces, partial(Watcher(settings.progress), "Reading"), check_length)
    check_length(len(rows := concatenated(list(pieces.only()))))
    return rows


def _plan(rows: Dataset, given: Bools, search: SearchChoices, settings: FitSettings) -> SearchPlan:
    """The `given` columns, which are static or earlier, need no parents.

    Where values are missing they may have some among themselves, from which theirs are then drawn.
    """
    method, names = as_search(search.method), rows.names.values
    rule = as_rule(search.score or method.usual_score, 1.0 if settings.prior is None else settings.prior)
    check_rule(rule, rows)
    most = len(names) if search.max_parents is None else as_count(search.max_parents, "max_parents")
    tiers = [[name for name, own in zip(names, given, strict=True) if own == early] for early in (True, False)]
    required, forbidden = as_edges(search.required, "required"), as_edges(search.forbidden, "forbidden")
    limits = graph_limits(rows, required, forbidden, tiers, most)
    if limits.required[given].any():
        raise ModelError("A required arc must lead into a variable of the present step that is not static")
    if not rows.n_missing[given].any():
        limits = replace(limits, allowed=limits.allowed & ~given[:, None])
    wide = (rows.cards > _MOST_OUTCOMES)[:, None] & (rows.cards == 0)
    limits = replace(limits, allowed=limits.allowed & ~wide | limits.required)
    # A logistic node would make inference about a missing parent approximate, so that needs asking for.
    before = limits.one_way[rows.discrete].any(axis=0) & (rows.n_missing == 0) | limits.required[rows.discrete].any(
        axis=0
    )
    logistic = {names[at]: 2 * BINS for at in rows.continuous if before[at]}
    seconds = np.inf if search.time_limit is None else as_amount(search.time_limit, "time_limit")
    rule = for_search(rule, rows, search.arc_cost)
    return SearchPlan(method, rule, None, names, (), (), limits, seconds, settings.seed, logistic=logistic)
