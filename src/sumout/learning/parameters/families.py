"""The families that a fit estimates, and one pass over their rows: sufficient statistics, and the rows left for EM."""

import math
import pickle
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from sumout.arrays import Bools, Ints
from sumout.cluster.pieces import added
from sumout.data.dataset import Dataset, code_type
from sumout.data.schema import Column, Schema
from sumout.errors import DataError, Message, ModelError, listing
from sumout.graph.dag import Graph
from sumout.labels import Label
from sumout.learning.parameters.decisions import log_options, up_to_unexplained_decisions
from sumout.memory import require
from sumout.network.nodes.continuous import Continuous
from sumout.network.nodes.discrete import Discrete
from sumout.network.nodes.logistic import Logistic
from sumout.network.nodes.node import Node
from sumout.remedies import as_kind
from sumout.statistics.bulk import by_magnitude
from sumout.statistics.counts import count_tables
from sumout.statistics.moments import Moments
from sumout.time_limit import Workload

if TYPE_CHECKING:
    from sumout.learning.parameters.expectation import Expectation, IncompleteRows

_HELD_BYTES = 32 << 20
LARGEST, RESCALE = 1e100, "give it in other units, so that its squares can be summed"

Statistics: TypeAlias = list[Any]
"""What `Node.statistics` gives for each node. Those of two sets of rows add.

An iterative node has 0 until an E-step, and a fixed one the log-likelihood of its values.
"""


_Expected: TypeAlias = list[tuple[Statistics, float]]
"""For each of some runs, expected statistics and a log-likelihood."""


class FamilySummary(NamedTuple):
    """What some rows give without inference. Those of two sets of rows merge."""

    rows: int
    open_rows: int  # those that need inference
    weight: float
    missing: Ints  # by column
    settled: Statistics  # of the rows that need no inference
    shown: Statistics  # of each family, from every row that shows it whole
    marginals: list[Moments]  # of each continuous column alone; `by_magnitude` if it is `scaled`
    kept: list[Dataset] | None  # the rows that an update would need again, unless they are many

    def merge(self, other: "FamilySummary") -> "FamilySummary":
        kept = None if self.kept is None or other.kept is None else _unless_many(self.kept + other.kept)
        return FamilySummary._make([*added(self[:4], other[:4]), *map(added, self[4:7], other[4:7]), kept])


def _unless_many(rows: list[Dataset]) -> list[Dataset] | None:
    return rows if sum(chunk.__sizeof__() for chunk in rows) <= _HELD_BYTES else None


class _HeldRows(NamedTuple):
    """What each iteration reads of one chunk."""

    incomplete: "IncompleteRows | None"
    families: dict[int, Dataset]
    """By the position of each node that is fitted by derivatives: its complete cases among the other rows."""


class Spool:
    """Cases that go to a temporary file once they are many."""

    def __init__(self) -> None:
        self._file, self._length = tempfile.SpooledTemporaryFile(_HELD_BYTES), 0  # noqa: SIM115

    def __del__(self) -> None:
        self._file.close()

    def __iter__(self) -> Iterator[_HeldRows]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._length))

    def __len__(self) -> int:
        return self._length

    def append(self, cases: _HeldRows) -> None:
        pickle.dump(cases, self._file)
        self._length += 1


_Held: TypeAlias = Spool | list[_HeldRows]


class Families:
    """The nodes that are to be fitted, in the order of the columns."""

    def __init__(self, nodes: Sequence[Node], members: list[list[int]] | None = None) -> None:
        for node in nodes:
            if not (node.offers("estimate") or node.is_fixed):
                raise ModelError(f"{node.name!r} is a {type(node).__name__} node, whose parameters cannot be fitted")
        self.nodes = tuple(nodes)
        self.iterates = any(node.iterative for node in nodes)
        """Whether some node has no sufficient statistics, so that even complete rows are read in each iteration."""
        position = {node.name: i for i, node in enumerate(nodes)}
        self.members = members or [[position[name] for name in (*node.parents, node.name)] for node in nodes]
        """For each node, the positions of its parents and then its own."""
        refined = (own for node, own in zip(nodes, self.members, strict=True) if node.iterative == "derivatives")
        self.scaled = {parent for *parents, _ in refined for parent in parents if not nodes[parent].is_discrete}
        """The continuous parents of logistic nodes, whose prior goes by their spread."""

    @classmethod
    def over(cls, graph: Graph, columns: Iterable[Column], logistic: Collection[Label] = ()) -> "Families":
        """A full CPT or a conditional linear Gaussian for each of the graph's variables.

        Those in `logistic`, and the discrete children of continuous variables, get a logistic node.
        """
        named = {column.name: column for column in columns}
        logistic = {*logistic, *(b for a, b in graph.edges if named[b].states and not named[a].states)}
        parents = {name: [named[parent] for parent in graph.parents(name)] for name in graph.nodes}
        cells = {}
        for name, own in parents.items():
            shape = [len(parent.states) for parent in own if parent.states and name not in logistic]
            cells[name] = math.prod(shape) * (len(named[name].states or ()) or (2 + len(own) - len(shape)) ** 2)
        what = f"Fitting the CPTs, of which {max(cells, key=cells.__getitem__)!r} is largest,"
        require(64 * sum(cells.values()), what, "Give it fewer parents.")
        nodes = {name: _uninformed(named[name], own, name in logistic) for name, own in parents.items()}
        return cls([n.bind([nodes[p] for p in n.parents]) if n.name in logistic else n for n in nodes.values()])

    def _statistics(self, data: Dataset) -> Statistics:
        """Of each family, from the rows in which none of its values is missing. All counts take one pass."""
        row_of, pairs = np.cumsum(data.cards > 0) - 1, list(zip(self.nodes, self.members, strict=True))
        scopes = [row_of[members].tolist() for node, members in pairs if node.sufficient == "counts"]
        codes = data.codes(dtype=np.int8 if data.cards.max() < 1 << 7 else np.int32)
        counts = iter(count_tables(codes, data.cards[data.discrete], scopes, data.weights) if scopes else ())
        return [
            next(counts) if node.sufficient == "counts" else family_statistics(node, data, members)
            for node, members in pairs
        ]

    def needs_inference(self, data: Dataset) -> Bools:
        """The rows in which some variable is observed and a parent of it is not, or an auxiliary variable of it.

        The likelihood of any other row is a product over the families that it shows whole.
        """
        found = np.zeros(len(data), bool)
        for *parents, child in self.members:
            if self.nodes[child].iterative == "factors":
                found |= ~data.is_missing(child)
            for parent in parents:
                if data.n_missing[parent]:
                    found |= data.is_missing(parent) & ~data.is_missing(child)
        return found

    def read(self, chunks: Iterable[Dataset], held: _Held) -> tuple[FamilySummary | None, _Held]:
        """The summary of one piece of the rows. Those that need inference go into `held`."""
        total = None
        for whole in chunks:
            chunk = up_to_unexplained_decisions(whole, self.nodes, self.members)
            marginals, needy = (
                [column_moments(chunk, at, at in self.scaled) for at in chunk.continuous],
                self.needs_inference(chunk),
            )
            open_rows = int(np.count_nonzero(needy))
            easy = chunk.take(~needy) if open_rows else chunk
            settled = shown = self._statistics(easy)
            refined = (i for i, node in enumerate(self.nodes) if node.iterative == "derivatives")
            again = _HeldRows(None, {i: complete_cases(easy, self.members[i]) for i in refined})
            kept = [chunk] if self.iterates else []
            if open_rows:
                rest = chunk.take(needy)
                shown = added(settled, self._statistics(rest))
                again = again._replace(incomplete=self._incomplete(rest))
                kept = kept or [rest]
            if any(again):
                held.append(again)
            at_hand = _unless_many(kept) if isinstance(held, Spool) or not kept else None  # a cluster's stay on it
            own = FamilySummary(
                len(chunk), open_rows, chunk.total_weight, chunk.n_missing, settled, shown, marginals, at_hand
            )
            total = total.merge(own) if total else own
        return total, held

    def expect(self, runs: Sequence[Sequence[Node]], held: _Held) -> _Expected:
        """The E-step on one piece of the rows, under the nodes of each run. It is empty if the piece holds none."""
        total: _Expected = []
        workload = Workload(len(held), "chunks of rows")
        for cases in held:
            with workload.part():
                total = added_by_run(total, [self._expected(nodes, cases) for nodes in runs])
        return total

    def information(self, nodes: Sequence[Node], held: _Held) -> Statistics:
        """The Fisher information of each iterative node, from those rows of one piece that show its family whole."""
        total: Statistics = [0.0] * len(nodes)
        columns = Schema().over(nodes).columns
        for incomplete, families in held:
            parts = list(families.items())
            if incomplete:
                lines = {True: iter(incomplete.states), False: iter(incomplete.numbers)}
                rest = Dataset(columns, tuple(next(lines[node.is_discrete]) for node in nodes), incomplete.weights)
                parts += [(i, complete_cases(rest, self.members[i])) for i, node in enumerate(nodes) if node.iterative]
            for i, cases in parts:
                total[i] = total[i] + nodes[i].information(cases.arrays[-1], cases.arrays[:-1], cases.weights)
        return total

    def _incomplete(self, data: Dataset) -> "IncompleteRows":
        """Rows that need inference, once it is known that the E-step can take them."""
        from sumout.inference.completions import is_opaque

        shown = (node.name for node, n in zip(self.nodes, data.n_missing, strict=True) if n < len(data))
        informed = self._expectation.graph.ancestors(*(names := set(shown))) | names
        for node in filter(is_opaque, self.nodes):
            if node.role == "chance" and (not node.is_fixed or node.name in informed):
                raise ModelError(
                    f"Rows with missing values need EM, which cannot fit the {type(node).__name__} node {node.name!r}. "
                    "Fit to the complete rows"
                )
        return self._expectation.cases(data)

    def _expected(self, nodes: Sequence[Node], rows: _HeldRows) -> tuple[Statistics, float]:
        statistics, log_likelihood = list(self.of_no_rows), 0.0
        if rows.incomplete:
            statistics, log_likelihood = self._inferred(nodes, rows.incomplete)
            if log_likelihood == -math.inf and (fixed := [node.name for node in nodes if node.is_fixed]):
                raise DataError(f"Whatever its missing values are, some row contradicts one of {listing(fixed)}")
        for i, cases in rows.families.items():
            own = nodes[i].statistics(cases.arrays[-1], cases.arrays[:-1], cases.weights)
            statistics[i], log_likelihood = statistics[i] + own, log_likelihood + own.log_likelihood
        return statistics, log_likelihood

    def _inferred(self, nodes: Sequence[Node], incomplete: "IncompleteRows") -> tuple[Statistics, float]:
        statistics, log_likelihood = self._expectation.statistics(nodes, incomplete)
        return statistics, log_likelihood + log_options(nodes, incomplete.states, incomplete.weights)

    @cached_property
    def of_no_rows(self) -> Statistics:
        columns = Schema().over(self.nodes).columns
        return self._statistics(Dataset(columns, tuple(np.empty(0, code_type(column)) for column in columns)))

    @cached_property
    def _expectation(self) -> "Expectation":
        from sumout.learning.parameters.expectation import Expectation  # loads the engine

        return Expectation(self.nodes)


def complete_cases(data: Dataset, members: Sequence[int]) -> Dataset:
    """These columns, in the rows that have values for them all."""
    family = data.select(members)
    gaps = [data.is_missing(member) for member in members if data.n_missing[member]]
    return family.take(~np.any(gaps, axis=0)) if gaps else family


def family_statistics(node: Node, data: Dataset, members: Sequence[int]) -> Any:
    """Of one node, from the rows that show all these columns: its parents, and then itself."""
    if node.iterative or (node.is_fixed and not _has_density(node)):
        return 0.0
    cases = complete_cases(data, members)
    if not node.is_fixed:
        return node.statistics(cases.arrays[-1], cases.arrays[:-1], cases.weights)
    weights = np.ones(len(cases)) if cases.weights is None else cases.weights
    logs = np.where(weights > 0, node.log_density(cases.arrays[-1], cases.arrays[:-1]), 0.0)
    for row in np.flatnonzero(logs == -math.inf)[:1]:
        cells = zip(cases.columns, (array[row] for array in cases.arrays), strict=True)
        *given, own = (f"{column.name}={column.states[cell] if column.states else cell}" for column, cell in cells)
        raise DataError(
            f"A row has {own} with {listing(given)}, which the {type(node).__name__} node {node.name!r} rules out. "
            "Mend the row, or use a node that allows exceptions"
        )
    return float(weights @ logs)


def _has_density(node: Node) -> bool:
    exact = node.offers("linear_gaussian") and not node.linear_gaussian().array[..., 1].all()
    return node.offers("log_density") and not exact


def column_moments(data: Dataset, column: int, is_scaled: bool) -> Moments:
    alone = complete_cases(data, [column])
    check_sizes(alone)
    numbers, weights = alone.arrays[0], alone.weights
    return by_magnitude(numbers, weights) if is_scaled else Moments.of(numbers[:, None], weights)


def _uninformed(column: Column, parents: Sequence[Column], logistic: bool) -> Node:
    if logistic:
        if column.states is None:
            raise ModelError(
                Message(
                    f"{column.name!r} is continuous, and a logistic node needs states", as_kind("binned", column.name)
                )
            )
        weights: dict[Label, Any] = {parent.name: {} if parent.states else 0 for parent in parents}
        return Logistic(column.name, column.states, weights=weights, cuts=column.cuts)
    by, on = {p.name: len(p.states) for p in parents if p.states}, [p.name for p in parents if not p.states]
    if column.states is None:
        zeros = np.zeros([*by.values()])
        return Continuous.from_arrays(
            column.name, zeros, np.zeros([*by.values(), len(on)]), zeros + 1, by, on, scale=column.scale
        )
    uniform = np.full([*by.values(), len(column.states)], 1 / len(column.states))
    return Discrete.from_array(column.name, column.states, uniform, by, cuts=column.cuts, bounds=column.bounds)


def check_sizes(data: Dataset) -> None:
    """Refuse numbers whose squares would overflow."""
    for i in data.continuous:
        if max(np.fmax.reduce(data.arrays[i], initial=0), -np.fmin.reduce(data.arrays[i], initial=0)) > LARGEST:
            raise DataError(f"Column {data.columns[i].name!r} holds numbers beyond {LARGEST:g}; {RESCALE}")


def added_by_run(first: _Expected, second: _Expected) -> _Expected:
    if not (first and second):
        return first or second
    return [(added(a[0], b[0]), a[1] + b[1]) for a, b in zip(first, second, strict=True)]
