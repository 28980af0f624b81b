"""Parameter learning: fitting a network whose graph is known."""

import dataclasses
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal, TypeAlias, Unpack, get_args

import numpy as np

from sumout.arguments import as_count, is_finite, listed
from sumout.arrays import MISSING
from sumout.cluster.pieces import Pieces
from sumout.data.dataset import Dataset, code_type
from sumout.data.schema import Column, Schema
from sumout.data.source import DataOptions, DataSource, Progress
from sumout.errors import DataError, Message, ModelError, Remedy, listing, notice
from sumout.graph.dag import Graph
from sumout.labels import Label, Labels
from sumout.learning.parameters.em import FitSettings, NetworkFit, NetworkRun
from sumout.learning.parameters.families import Families
from sumout.learning.parameters.numbers import settle_columns
from sumout.network.base import BaseNetwork
from sumout.network.network import Network
from sumout.network.provenance import Provenance, Sufficient

Structure: TypeAlias = Graph | Network | Iterable[Sequence[Label]]
Hidden: TypeAlias = Label | Iterable[Label] | Mapping[Any, int | Sequence[Label] | str]
Numeric: TypeAlias = Literal["auto", "continuous", "binned"]

DEFAULT = FitSettings()
_MOST_HIDDEN_STATES = 30_000
_FROM_GRAPH = Remedy("choose them anew", "graph", python="start from net.graph")


def fit(
    structure: Structure,
    data: object,
    *,
    prior: float | None = DEFAULT.prior,
    hidden: Hidden = (),
    logistic: Label | Iterable[Label] = (),
    numeric: Numeric = "auto",
    seed: int = DEFAULT.seed,
    restarts: int = DEFAULT.restarts,
    iterations: int = DEFAULT.iterations,
    tolerance: float = DEFAULT.tolerance,
    progress: Progress | None = None,
    **options: Unpack[DataOptions],
) -> Network:
    """Learn the parameters of a network whose graph is known. Missing values and hidden variables bring EM.

    Args:
        structure: A `Graph`, a list of (parent, child) edges, or a `Network`, which keeps its kinds of node, states,
            cuts and notes, and reads the table by its `schema`.
        data: A table in any form: a pandas, Polars, Arrow or Dask frame, columns or records in Python, an array, or a
            path.
        prior: By default the Dirichlet prior is hierarchical: a sparse row of a CPT shrinks toward what the other rows
            predict. A number is the equivalent sample size of BDeu: pseudo-counts, spread evenly over each CPT. 0
            gives maximum likelihood.
        hidden: The variables that have no column. With a graph, it maps each to its states, their number, or
            "continuous". That goes for the common cause in `X <-> Y` too, which is named `U_X_Y`.
        logistic: With a graph, the variables that are to be `Logistic` nodes, whose parents' numbers are not binned. A
            discrete child of a column that `kinds` calls "continuous" is one too.
        numeric: With a graph, makes every column of measurements "continuous" or "binned". By default the rows decide
            between those, a log scale and pooled codes.
        seed: Fixes the random restarts.
        restarts: How many random restarts EM tries, where there are hidden variables.
        iterations: The most iterations of EM.
        tolerance: EM stops once its objective gains less than this for each row.
        progress: Called with a stage, how much of it is done, and how much is expected.
        **options: `weights` is a column's name, or a number for each row. `ignore` names columns to leave out, and
            `names` those of an array. `kinds` maps columns to "discrete", "continuous", "log", "binned", "pooled",
            "date" or a list of cuts.
            `case` ("merge" or "keep") settles values that differ only in letter case, and `missing` lists the markers
            of a missing value. `unknown="skip"` takes a value that is no state of a network as missing. The others are
            those of `read_table`.

    Returns:
        The fitted `Network`. Its `provenance` says how the fit went.

    Raises:
        DataError: A variable has no column, or a value cannot be read.
        ModelError: A node is of a kind that cannot be fitted.

    Example:
        >>> rows = {"Rain": ["yes", "yes", "no", "no"], "Grass": ["wet", "wet", "wet", "dry"]}
        >>> sumout.fit([("Rain", "Grass")], rows, prior=0)["Grass"].table[("no",)]
        {'dry': 0.5, 'wet': 0.5}
    """
    settings = checked(FitSettings(prior, seed, restarts, iterations, tolerance, progress))
    numeric = as_numeric(numeric)
    graph, schema = as_structure(structure, options.get("kinds") or numeric != "auto")
    graph, net = _with_hidden_causes(graph, hidden), structure if isinstance(structure, Network) else None
    families, unseen = net and Families(net.nodes), hidden_columns(graph, schema.columns, hidden)
    asked = {graph.nodes[graph.names.index(name, ModelError)] for name in listed(logistic)}
    if net and asked:
        raise ModelError(
            Message("A network's nodes keep their kinds", Remedy("keep them", "logistic", unset=True), _FROM_GRAPH)
        )
    fixed = fixed_nodes(net)
    source, unseen = fitting_source(graph, schema, data, unseen, fixed, progress, options)
    if not net:
        settle_columns(source, graph, numeric, asked)
    families = families or Families.over(graph, [*source.columns, *unseen.values()], asked)
    fitting = NetworkFit(families, _pieces(source, families), settings)
    report_gaps(source, graph, fitting.unobserved, unseen, fixed)
    run = fitting.solve(net.nodes if net and fitting.unobserved else (), restart=True)
    undirected = net.provenance.undirected if net and net.provenance else ()
    record = Provenance(hidden=fitting.unobserved, undirected=undirected, schema=source.schema)
    return fitted_network(fitting, run, record, net)


def fixed_nodes(net: Network | None) -> set[Label]:
    """Those that have no parameters to fit, and so need no column."""
    return {node.name for node in net.nodes if node.is_fixed} if net else set()


def fitting_source(
    graph: Graph,
    schema: Schema,
    data: object,
    hidden: Mapping[Label, Column],
    fixed: Collection[Label],
    progress: Progress | None,
    options: DataOptions,
) -> tuple[DataSource, dict[Label, Column]]:
    """The columns of a graph's variables, and the variables that were named as hidden or plainly are."""
    shown = [name for name in graph.nodes if name not in hidden]
    source = DataSource(data, shown, schema=schema, codes=True, optional=shown, progress=progress, **options)
    return source, {**hidden, **plainly_hidden(source, graph, schema.columns, {*hidden, *fixed})}


def fit_dataset(
    graph: Graph, data: Dataset, settings: FitSettings, start: Network | None = None, quiet: bool = True
) -> Network:
    """`fit` for rows that are encoded already. EM begins from the nodes of `start` whose families are unchanged."""
    data = data.select(map(data.index, graph.nodes))
    fitting = NetworkFit(Families.over(graph, data.columns), data.pieces().map(lambda piece: [piece]), settings)
    run = fitting.solve([start[name] for name in graph.nodes] if start else ())
    return fitted_network(fitting, run, Provenance(schema=data.schema), None, quiet)


def checked(settings: FitSettings) -> FitSettings:
    return settings._replace(
        prior=None if settings.prior is None else as_amount(settings.prior, "prior"),
        tolerance=as_amount(settings.tolerance, "tolerance"),
        seed=as_count(settings.seed, "seed"),
        restarts=as_count(settings.restarts, "restarts", 1),
        iterations=as_count(settings.iterations, "iterations", 1),
    )


def as_amount(value: object, what: str) -> float:
    if isinstance(value, bool) or not is_finite(value) or value < 0:
        raise ModelError(f"{what} must be a finite number, 0 or more, not {value!r}")
    return float(value)


def as_numeric(numeric: object) -> Any:
    return Labels(get_args(Numeric), "choice", "numeric=").match(numeric, ModelError)


def as_structure(structure: Any, kinds: object = None) -> tuple[Graph, Schema]:
    """The graph in any form of structure, and the schema by which a table is to be read. A network takes no `kinds`."""
    if isinstance(structure, Network):
        if kinds:
            raise ModelError(
                Message(
                    "A network's variables keep their kinds; only a bare graph leaves them to be chosen", _FROM_GRAPH
                )
            )
        return structure.graph, structure.schema
    edges = isinstance(structure, Iterable) and not isinstance(structure, str | Mapping | BaseNetwork)
    if not isinstance(structure, Graph) and (not edges or hasattr(structure, "columns")):
        raise ModelError(
            "Give a Graph, a Network or a list of (parent, child) edges, and then the data. This call was first given "
            f"a {type(structure).__name__}"
        )
    graph = structure if isinstance(structure, Graph) else Graph(structure)
    if not graph.nodes:
        raise ModelError("The graph has no variables; for variables without edges, give Graph(nodes=[...])")
    return graph, Schema()


def read_for(structure: Structure, data: object, options: Any, as_given: bool = False) -> tuple[Graph, Dataset]:
    """A structure's graph, and all the rows of its columns as `fit` reads them.

    With a network, `kinds` is not refused, so the options with which it was fitted can be given again. With
    `as_given` the rows choose nothing but cuts, so that every graph is judged on the same scales.
    """
    graph, schema = as_structure(structure)
    graph.require_dag("Scoring or validating a graph")
    source = DataSource(data, graph.nodes, schema=schema, codes=True, **options)
    if not schema.columns:
        settle_columns(source, graph, as_given=as_given)
    return graph, source.held()


def _with_hidden_causes(graph: Graph, hidden: object) -> Graph:
    """The canonical DAG, once the user has said what kind of variable each bidirected edge stands for."""
    full = graph.canonical()
    said = {full.names.match(name, ModelError) for name in listed(hidden)}
    for name, (a, b) in zip(full.nodes[len(graph.nodes) :], graph.confounded, strict=True):
        if name not in said:
            raise ModelError(
                Message(
                    f"In a network, {a!r} <-> {b!r} becomes the hidden variable {name!r}, whose states are not known",
                    _as_hidden(name),
                    Remedy("estimate an effect without it", "effect", python="use effect"),
                )
            )
    return full


def hidden_columns(graph: Graph, known: Sequence[Column], hidden: Any) -> dict[Label, Column]:
    found = {}
    for given in listed(hidden):
        position, states = graph.names.index(given, ModelError), hidden[given] if isinstance(hidden, Mapping) else None
        name = graph.nodes[position]
        if states is None and not known:
            raise ModelError(Message(f"The states of the hidden variable {name!r} are not known", _as_hidden(name)))
        found[name] = known[position] if known else _hidden_column(name, states)
        asked = found[name] if states is None else _hidden_column(name, states)
        if len(asked.labels) != len(found[name].labels):
            raise ModelError(
                Message(f"{name!r} keeps the states that it has in the network", _as_hidden(name, known=True))
            )
    if len(found) == len(graph.nodes):
        raise ModelError("Every variable is hidden, so there is nothing to fit to")
    return found


def _as_hidden(name: Label, known: bool = False) -> Remedy:
    """`known` says that the variable has its states already, from a network."""
    purpose = f"fit {name!r} as a hidden variable"
    return Remedy(purpose, "hidden", [name]) if known else Remedy(f"{purpose} of two states", "hidden", {str(name): 2})


def _hidden_column(name: Label, states: Any) -> Column:
    if isinstance(states, str) and states == "continuous":
        return Column(name)
    if not isinstance(states, Iterable):
        states = range(min(as_count(states, f"The number of states of {name!r}", 1), _MOST_HIDDEN_STATES + 1))
    values = Labels(states, "state", repr(name)).values
    if not 0 < len(values) <= _MOST_HIDDEN_STATES:
        raise ModelError(f"The hidden variable {name!r} must have from 1 to {_MOST_HIDDEN_STATES:,} states")
    return Column(name, values)


def plainly_hidden(
    source: DataSource, graph: Graph, known: Sequence[Column], said: Collection[Label]
) -> dict[Label, Column]:
    """The variables without a column, if they have states and an observed descendant, and no column could be theirs."""
    present = {column.name for column in source.columns}
    absent = [name for name in graph.nodes if name not in present and name not in said]
    unused = [name for name in source.roles.unused if name not in said]
    informed = graph.ancestors(*present) if absent and known and not unused else set()
    if lacking := [name for name in absent if name not in informed]:
        remedies = [_as_hidden(lacking[0], bool(known))]
        if known and len(absent) > 1:
            remedies.append(Remedy(f"fit all {len(absent):,} variables without a column as hidden", "hidden", absent))
        raise DataError(Message(source.roles.no_column(lacking[0]), *remedies))
    if absent:
        notice(f"No column was given for {listing(absent)}, fitted as hidden")
    if unused:
        notice(f"These columns are no variables, and are left out: {listing(unused)}")
    return {column.name: column for column in known if column.name in absent}


def report_gaps(
    source: DataSource, graph: Graph, unobserved: Sequence[Label], unseen: Collection[Label], fixed: Collection[Label]
) -> None:
    """Say which variables the rows show little or nothing of."""
    if len(unobserved) == len(graph.nodes):
        raise DataError(f"Every value of {source.table.title} is missing, so nothing can be learned from it")
    if empty := [name for name in unobserved if name not in unseen and name not in fixed]:
        notice(f"The column(s) {listing(empty)} are empty, so their variables are fitted as hidden")
    informed = graph.ancestors(*set(graph.nodes).difference(unobserved)) if unobserved else set()
    if unknown := [name for name in unobserved if name not in informed and name not in fixed]:
        notice(f"Nothing in the rows bears on {listing(unknown)}, whose probabilities are left equal")
    if lone := [c.name for c in source.columns if c.name in source.inferred and len(c.labels) == 1]:
        notice(f"The rows show only one value of {listing(lone)}, so that is the only state")


def _pieces(source: DataSource, families: Families) -> Pieces[Iterator[Dataset]]:
    return source.pieces().map(partial(padded, Schema().over(families.nodes).columns))


def padded(columns: tuple[Column, ...], chunks: Iterable[Dataset]) -> Iterator[Dataset]:
    """The chunks with these columns, all missing where the source has none."""
    for chunk in chunks:
        arrays = {column.name: array for column, array in zip(chunk.columns, chunk.arrays, strict=True)}
        for column in (column for column in columns if column.name not in arrays):
            arrays[column.name] = np.full(len(chunk), MISSING if column.states else np.nan, code_type(column))
        yield Dataset(columns, tuple(arrays[column.name] for column in columns), chunk.weights)


def notice_doubts(fitting: NetworkFit, run: NetworkRun, positions: Iterable[int]) -> None:
    """Say which of the nodes at these positions had too few rows, and whether EM was cut short."""
    nodes, statistics = run.parameters.nodes, run.parameters.statistics or []
    if thin := [nodes[at].name for at in positions if nodes[at].borrows(statistics[at], fitting.estimation)]:
        notice(f"Some cases of {listing(thin)} have too few rows of their own, and borrow the pooled estimate")
    run.notice_if_cut_short()


def fitted_network(
    fitting: NetworkFit,
    run: NetworkRun,
    record: Provenance,
    like: Network | None,
    quiet: bool = False,
    revisable: bool = True,
) -> Network:
    """The fitted network, with the notes of `like`. This fit's rows are added to those of `record`.

    It is `revisable` unless some of those needed EM and are gone.
    """
    nodes, summary, log_likelihood = run.parameters.nodes, fitting.summary, run.log_likelihoods[-1]
    pairs = list(zip(nodes, run.parameters.statistics or (), strict=True))
    if not quiet:
        notice_doubts(fitting, run, range(len(nodes)))
    missing = (n for node, n in zip(nodes, summary.missing.tolist(), strict=True) if node.name not in record.hidden)
    statistics = {n.name: Sufficient(n.parents, each) for n, each in pairs if n.sufficient}
    statistics |= {node.name: Sufficient(node.parents, each) for node, each in fitting.loadings(nodes)}
    record = dataclasses.replace(
        record,
        rows=record.rows + summary.rows,
        blanks=record.blanks + sum(missing),
        log_likelihood=log_likelihood if math.isfinite(log_likelihood) else None,
        converged=run.converged,
        objective=tuple(run.objective),
        provisional=bool(run.objective),
        _unsettled=fitting.unsettled() if revisable else None,
        prior=fitting.prior,
        row_weight=fitting.estimation.row_weight,
        statistics=statistics,
        shown=fitting.shown_weights() if run.objective and revisable else {},
    )
    title, description = (like.title, like.description) if like else (None, None)
    net = Network([*nodes, *(like.utilities if like else ())], title=title, description=description, provenance=record)
    return net.with_scenarios_of(like) if like else net
