"""From what a file declares to a checked network, with errors that name the node, the row and the line."""

import graphlib
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sumout import memory
from sumout.arrays import Floats
from sumout.distributions.categorical import checked_rows
from sumout.errors import Message, ModelError, listing
from sumout.formats.scanner import floats
from sumout.formats.source import ModelFile, Place
from sumout.labels import Label, Labels
from sumout.network.network import Network
from sumout.network.nodes.decision import Decision
from sumout.network.nodes.discrete import Discrete
from sumout.network.nodes.node import Node, Notes
from sumout.network.nodes.origin import Origin, OriginalFile
from sumout.network.nodes.utility import Utility

MAX_ENTRIES = 100_000_000
"""The most probabilities that the CPTs of one file may declare, together."""

MAX_STATES = 5_000_000
"""The most states that the variables of one file may have, together. Some formats declare them by a count alone."""

MAX_PARENTS = 60

CUTS = "sumout_cuts"
"""The property that holds a node's cuts, in the formats that have no bins but let a node have any property."""

_BYTES_PER_ENTRY = 40  # the CPT, its copy in the node, and the sums that check them


class DeclaredFamily(NamedTuple):
    """A variable of a file, and its parents. Rows are numbered with the last parent changing fastest."""

    source: ModelFile
    at: Place
    name: Label
    states: Labels
    """Empty for a continuous variable or a utility."""
    cuts: Sequence[float] | None
    notes: Notes
    parents: Sequence[Label] = ()
    axes: Sequence[Labels] = ()
    on: Sequence[Label] = ()
    """The parents without states, which are not among `parents`."""
    bounds: Sequence[float] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """A row of a continuous node holds an intercept, an sd and a weight for each continuous parent."""
        return (*map(len, self.axes), len(self.states) or len(self.on) + 2)

    @property
    def n_rows(self) -> int:
        return math.prod(map(len, self.axes))

    def row_text(self, row: int) -> str:
        key = zip(self.parents, self.axes, np.unravel_index(row, self.shape[:-1]), strict=True)
        given = ", ".join(f"{repr(str(parent))[1:-1]}={axis.values[i]!r}" for parent, axis, i in key)
        return f"The row of {self.name!r}" + (f" for {given}" if given else "")

    def discrete(self, rows: Floats, place: Callable[[int], Place]) -> Discrete:
        """The node with these rows. `place` finds the row of some number, if that one is no distribution."""
        cpt = rows.reshape(self.shape)
        try:
            return Discrete.from_array(
                self.name, self.states.values, cpt, self.parents, cuts=self.cuts, bounds=self.bounds, **self.notes
            )
        except ModelError:
            self._check_rows(rows, place)
            raise

    def _check_rows(self, rows: Floats, place: Callable[[int], Place]) -> None:
        """The node's own error cannot name a faulty row's states or its line, and this one does."""
        faulty: list[int] = []

        def describe(index: tuple[int, ...]) -> str:
            faulty.extend(index)
            return self.row_text(index[0])

        try:
            checked_rows(rows, describe)
        except ModelError as error:
            raise self.source.invalid(Message(error), place(faulty[0])) from None

    def flat(self, values: Sequence[float] | Floats, at: Place, *, child_first: bool = False) -> Discrete:
        """The node whose CPT is one list, in which the child changes fastest, or slowest if `child_first`."""
        self.check_count(len(values), math.prod(self.shape), "numbers", at)
        return self.discrete(np.reshape(values, (self.n_rows, -1), order="F" if child_first else "C"), lambda _: at)

    def determined(self, positions: Sequence[int | None], at: Place) -> Discrete:
        """The node that is certain to take, in each row, the state at the given position. None makes a uniform row."""
        self.check_count(len(positions), self.n_rows, "states", at)
        taken = np.array(positions, np.float64)[:, None]  # None becomes NaN
        rows = np.where(np.isnan(taken), 1 / len(self.states), taken == np.arange(len(self.states)))
        return self.discrete(rows, lambda _: at)

    def utility(self, values: Sequence[float] | Floats, at: Place) -> Utility:
        """The utility whose table is one list, with a number for each row."""
        for parent in self.on:
            raise self.source.invalid(f"{parent!r} has no states for the table of the utility {self.name!r}", at)
        self.check_count(len(values), self.n_rows, "numbers", at)
        return Utility.from_array(self.name, np.reshape(values, self.shape[:-1]), self.parents, **self.notes)

    def check_count(self, given: int, needed: int, noun: str, at: Place) -> None:
        if given != needed:
            table = "CPT" if self.states else "table"
            raise self.source.invalid(f"The {table} of {self.name!r} has {given:,} {noun}, and needs {needed:,}", at)

    def sized(self, values: list[float], what: str, at: Place) -> list[float]:
        """A row, once it is known to have a number for each state."""
        if len(values) != len(self.states):
            raise self.source.invalid(f"{what} has {len(values)} numbers for {len(self.states)} states", at)
        return values


Build: TypeAlias = Callable[[DeclaredFamily], Node]


class NetworkDraft:
    """What another tool's file declares. `noun` is the format's word for what gives a variable its probabilities.

    With a `format`, each node remembers the file, so that saving can keep what else it holds.
    """

    def __init__(self, source: ModelFile, noun: str, format: str | None = None) -> None:
        self.source = source
        self.y_is_up = False
        self._file = OriginalFile(format, source.data, source.writer) if format else None
        self.variables: dict[Label, DeclaredFamily] = {}
        self._noun = noun
        self._definitions: list[tuple[str, Sequence[str], Place, Build, bool]] = []
        self._decisions: set[Label] = set()
        self._n_states = 0
        self._refused: dict[str, dict[str, Place]] = {}
        self._remarks: dict[str, list[Label]] = {}

    def declare(
        self, name: str, at: Place, states: Sequence[object] | None, notes: Notes, edges: Sequence[float] | None = None
    ) -> None:
        """Add a variable, or without `states` a continuous one or a utility. `edges` bound its bins, ends included."""
        if name in self.variables:
            raise self.source.invalid(f"{name!r} is declared twice", at)
        self._n_states += len(states or ())
        if self._n_states > MAX_STATES:
            raise self.source.too_large(f"With {name!r} the file has more than {MAX_STATES:,} states in all", at)
        if states is not None and not states:
            raise self.source.invalid(f"{name!r} has no states", at)
        with self.source.blamed(at):
            labels = Labels(map(str, states or ()), "state", repr(name))
        if edges is not None and len(edges) != len(labels) + 1:
            raise self.source.invalid(f"{name!r} has {len(labels):,} states, and {len(edges):,} edges for them", at)
        cuts = None if edges is None else inner_cuts(edges)
        if edges is not None and cuts is None:
            self.remark("The bins of {} do not rise, so evidence must name a state and cannot be a raw number", name)
        if notes.get("title") in (name, ""):  # tools repeat the name where nobody gave a title
            notes["title"] = None
        notes["description"] = notes.get("description") or None
        bounds = (edges[0], edges[-1]) if edges and cuts is not None else None
        self.variables[name] = DeclaredFamily(self.source, at, name, labels, cuts, notes, bounds=bounds)

    def edges(self, name: str, at: Place, cuts: str | None) -> list[float] | None:
        """The edges of the bins that a `CUTS` property gives."""
        if cuts is None:
            return None
        if (values := floats(cuts)) is None:
            raise self.source.error(f"The {CUTS} of {name!r} must be numbers", at)
        return [-math.inf, *values, math.inf]

    def define(self, name: str, parents: Sequence[str], at: Place, build: Build, *, compact: bool = False) -> None:
        """Say how to make a node once its parents are known. A `compact` one never holds its full CPT."""
        self._definitions.append((name, parents, at, build, compact))

    def decision(self, name: str) -> None:
        """Make a variable a decision. Of its definition, if it has one, only the parents count: a table is a policy."""
        self._decisions.add(name)

    def blank_utility(self, family: DeclaredFamily) -> Utility:
        self.remark("The file gives no table for the utility {}; it counts as 0", family.name)
        return family.utility(np.zeros(family.n_rows), family.at)

    def refuse(self, kind: str, name: str, at: Place) -> None:
        """Note a node that cannot be represented. One error will name them all."""
        self._refused.setdefault(kind, {}).setdefault(name, at)

    def remark(self, message: str, name: Label) -> None:
        """Add a node to a notice, which is given if the file loads. The names take the place of `{}`."""
        self._remarks.setdefault(message, []).append(name)

    def observed(self, name: str) -> None:
        self.remark("The evidence on {} saved in this file is not applied; give it again", name)

    def check_states(self, name: str, declared: int, listed: int, at: Place) -> None:
        if listed != declared or not listed:
            raise self.source.invalid(f"{name!r} declares {declared:,} states and lists {listed:,}", at)

    def network(self, title: str | None = None, description: str | None = None) -> Network:
        if self._refused:
            kinds = "; ".join(f"{kind} nodes ({listing(names, 8)})" for kind, names in self._refused.items())
            message = f"sumout cannot represent {kinds}. Remove them, or make them chance nodes with CPTs"
            raise self.source.error(message, next(at for names in self._refused.values() for at in names.values()))
        if not self.variables:
            raise self.source.error("The file has no variables", 0)
        defined, nodes, places = self._defined(), [], []
        for name, variable in self.variables.items():
            if name not in defined:
                raise self.source.invalid(f"{name!r} has no {self._noun}; is the file cut short?", variable.at)
            family, build = defined[name]
            if self._file:
                family.notes["origin"] = Origin(self._file, str(name), self.y_is_up)
            with self.source.blamed(family.at):
                nodes.append(build(family))
            places.append(family.at)
        network = network_of(self.source, nodes, places, title=title or None, description=description or None)
        for message, concerned in self._remarks.items():
            self.source.notice(message.format(listing(dict.fromkeys(concerned), 8)))
        return network

    def _defined(self) -> dict[Label, tuple[DeclaredFamily, Build]]:
        """Each variable that has a definition, with its parents, once all are known to be within the limits."""
        names = Labels(self.variables, "variable", "the file")
        defined: dict[Label, tuple[DeclaredFamily, Build]] = {}
        full = []
        for child, given, at, build, compact in self._definitions:
            with self.source.blamed(at):
                name, *parents = (names.match(text, ModelError) for text in (child, *given))
            if name in defined:
                raise self.source.invalid(f"{name!r} has a second {self._noun}", at)
            if len(set(parents)) < len(parents):
                raise self.source.invalid(f"The parents of {name!r} name one variable twice", at)
            if name in self._decisions:
                defined[name] = self.variables[name]._replace(at=at, parents=parents), _decision
                continue
            axes = {parent: axis for parent in parents if (axis := self.variables[parent].states)}
            on = [parent for parent in parents if parent not in axes]
            family = self.variables[name]._replace(at=at, parents=list(axes), axes=list(axes.values()), on=on)
            if on and family.states:
                raise self.source.invalid(f"The discrete node {name!r} cannot have the continuous parent {on[0]!r}", at)
            defined[name] = family, build
            if not compact:
                full.append(family)
        admit(self.source, full)
        return {name: (self.variables[name], _decision) for name in self._decisions} | defined


def _decision(family: DeclaredFamily) -> Decision:
    return Decision(family.name, family.states.values, family.parents, **family.notes)


def admit(source: ModelFile, families: Sequence[DeclaredFamily]) -> None:
    """Refuse CPTs that pass the limits, before any is made."""
    total = 0
    for family in families:
        if len(family.parents) > MAX_PARENTS:
            message = f"{family.name!r} has {len(family.parents):,} parents; a CPT may have at most {MAX_PARENTS}"
            raise source.too_large(message, family.at)
        total += (entries := math.prod(family.shape))
        if total > MAX_ENTRIES:
            message = f"The CPT of {family.name!r} has {entries:,} entries; a file may have {MAX_ENTRIES:,} in all"
            raise source.too_large(message, family.at)
    memory.require(_BYTES_PER_ENTRY * total, f"The model in {source.path}")


def network_of(source: ModelFile, nodes: Sequence[Node], places: Sequence[Place], **notes: Any) -> Network:
    """The network of the nodes that are defined at these places."""
    try:
        return Network(nodes, **notes)
    except ModelError as error:
        raise source.invalid(Message(error), places[_on_cycle(nodes)]) from None


def _on_cycle(nodes: Sequence[Node]) -> int:
    """The position of a node on a cycle, or else of the first."""
    try:
        graphlib.TopologicalSorter({node.name: node.parents for node in nodes}).prepare()
    except graphlib.CycleError as error:
        return [node.name for node in nodes].index(error.args[1][0])
    return 0


def agrum_order(values: Sequence[float] | Floats, shape: Sequence[int]) -> Floats:
    """The CPT of a list as aGrUM holds it: the child changes fastest, then the first parent, then the second."""
    return np.moveaxis(np.reshape(values, (shape[-1], *shape[:-1]), order="F"), 0, -1)


def point(values: Sequence[float] | None) -> tuple[float, float] | None:
    """A position, or None: a damaged one changes no answer, so it is no reason to refuse a file."""
    return (values[0], values[1]) if values and len(values) == 2 and all(map(math.isfinite, values)) else None


def inner_cuts(edges: Sequence[float]) -> list[float] | None:
    """The inner edges, if they rise. A bin of no width holds just its own value."""
    cuts = [math.nextafter(high, math.inf) if low == high else high for low, high in itertools.pairwise(edges[:-1])]
    rising = all(low < high for low, high in itertools.pairwise([-math.inf, *cuts, math.inf]))
    return cuts if rising and list(edges) == sorted(edges) else None
