"""The template of a dynamic network: which node gives each variable at each step, and what passes between steps."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from sumout.errors import Message, ModelError, Remedy, TooLarge, listing, prefixed
from sumout.graph.dag import Graph
from sumout.immutable import Immutable
from sumout.labels import Label, Labels
from sumout.memory import require
from sumout.network.nodes.discrete import Discrete
from sumout.network.nodes.node import Node
from sumout.sequence.dynamic.previous import lagged, split_lag

MOST_LAG = 1000


class Member(NamedTuple):
    """A variable, by its position, so many steps before the one at hand. A static one always has the lag 0."""

    variable: int
    lag: int = 0


class NodeFamily(NamedTuple):
    """A node with its parents."""

    node: Node
    parents: tuple[Member, ...]
    variable: int
    number: int
    """The node's place in `Template.all_nodes`."""

    @property
    def own(self) -> Member:
        return Member(self.variable)

    @property
    def members(self) -> tuple[Member, ...]:
        return *self.parents, self.own

    @property
    def depth(self) -> int:
        """The first step at which all the parents exist."""
        return max((parent.lag for parent in self.parents), default=0)


@dataclass(frozen=True, eq=False)
class TimeSlice:
    """One step. Its interface is what later steps depend on: `outgoing[i]` is `incoming[i]` of the next step."""

    families: tuple[NodeFamily, ...]
    """Parents come first."""
    incoming: tuple[Member, ...]
    outgoing: tuple[Member, ...]

    def only(self, variables: Collection[int]) -> Self:
        """Without the other variables, none of which may be a parent of these."""
        return type(self)(
            tuple(family for family in self.families if family.variable in variables),
            tuple(member for member in self.incoming if member.variable in variables),
            tuple(member for member in self.outgoing if member.variable in variables),
        )


class Template(Immutable):
    """The checked and bound nodes of a dynamic network. The static variables are numbered first."""

    names: Labels
    variables: tuple[Node, ...]
    """The static nodes, and then those of a later step."""
    initial: tuple[Node, ...]
    n_static: int
    slices: tuple[TimeSlice, ...]
    """Of the steps from 0 on. The last also stands for all later steps."""

    def __init__(self, nodes: Iterable[Node], initial: Iterable[Node] = (), static: Iterable[Node] = ()) -> None:
        nodes, initial, static = _listed(nodes, "nodes", 1), _listed(initial, "initial"), _listed(static, "static")
        names = Labels((node.name for node in (*static, *nodes)), "variable", "the dynamic network")
        self._set(names=names, n_static=len(static))
        families = [self._family(node, number) for number, node in enumerate((*static, *nodes, *initial))]
        self._set(slices=self._sliced(families))
        self._place(_bound(self.slices, families, len(names)))

    @property
    def static(self) -> tuple[Node, ...]:
        return self.variables[: self.n_static]

    @property
    def nodes(self) -> tuple[Node, ...]:
        return self.variables[self.n_static :]

    @property
    def all_nodes(self) -> tuple[Node, ...]:
        return *self.variables, *self.initial

    @cached_property
    def families(self) -> tuple[NodeFamily, ...]:
        """One for each of `all_nodes`."""
        found = {family.number: family for each in self.slices for family in each.families}
        return tuple(found[number] for number in sorted(found))

    @cached_property
    def order(self) -> int:
        """The greatest lag."""
        return max(family.depth for family in self.families)

    def slice_at(self, step: int) -> TimeSlice:
        return self.slices[min(step, len(self.slices) - 1)]

    def with_parameters(self, all_nodes: Sequence[Node]) -> Self:
        """A quick copy, with bound nodes that differ from its own only in their parameters."""
        changed = object.__new__(type(self))
        changed._set(names=self.names, n_static=self.n_static, slices=self.slices)
        changed._place(all_nodes)
        return changed

    def changed(self, edited: "Template", former_names: Mapping[Label, Label] | None) -> list[Label]:
        """The variables that an edit has added or removed, or has given other parents or parameters."""
        former = former_names or {}

        def distributions(template: Template, names: Mapping[Label, Label]) -> dict[Label, list[Node]]:
            own, found = [names.get(name, name) for name in template.names.values], dict[Label, list[Node]]()
            for node, parents, variable, _ in template.families:
                plain = node.renamed(own[variable], [lagged(own[each], lag) for each, lag in parents])
                found.setdefault(own[variable], []).append(
                    plain.with_notes(title=None, description=None, position=None)
                )
            return found

        before, after = distributions(self, {old: new for new, old in former.items()}), distributions(edited, {})
        return [name for name in before | after if before.get(name) != after.get(name)]

    def unrolled(self, steps: int, name: Callable[[Label, int], Label]) -> list[Node]:
        """The nodes of so many steps. `name` gives that of a variable at a step, unless it is static."""
        require(steps * sum(4000 + 16.0 * node.n_parameters for node in self.nodes), f"A network of {steps:,} steps")

        def named(member: Member, step: int) -> Label:
            own = self.names.values[member.variable]
            return own if member.variable < self.n_static else name(own, step - member.lag)

        return [
            family.node.renamed(named(family.own, step), [named(parent, step) for parent in family.parents])
            for step in range(steps)
            for family in sorted(self.slice_at(step).families, key=lambda family: family.variable)
        ]

    def _place(self, all_nodes: Sequence[Node]) -> None:
        slices = (
            replace(each, families=tuple(family._replace(node=all_nodes[family.number]) for family in each.families))
            for each in self.slices
        )
        n = len(self.names)
        self._set(variables=tuple(all_nodes[:n]), initial=tuple(all_nodes[n:]), slices=tuple(slices))

    def _family(self, node: Node, number: int) -> NodeFamily:
        if split_lag(node.name)[1]:
            raise ModelError(f"{node.name!r} names an earlier step, so it can be a parent but no node")
        if node.role != "chance" or node.constraint:
            what = "a range" if node.constraint else f"the role of a {node.role}"
            raise ModelError(f"{node.name!r} has {what}, which a dynamic network does not take; use a plain Network")
        variable = self._position(node.name, "initial")
        if variable < self.n_static <= number:
            raise ModelError(f"{node.name!r} is static, so it has one value for all steps and takes no initial node")
        split = map(split_lag, node.parents)
        parents = tuple(Member(self._position(name, f"the parents of {node.name!r}"), lag) for name, lag in split)
        if len(set(parents)) < len(parents):
            raise ModelError(f"The parents of {node.name!r} name one variable twice: {node.parents!r}")
        for name, parent in zip(node.parents, parents, strict=True):
            if parent.lag > MOST_LAG:
                raise TooLarge(f"{node.name!r} has the parent {name!r}, and a lag may be up to {MOST_LAG:,}")
            if parent.variable < self.n_static and parent.lag:
                raise ModelError(f"{node.name!r} has the parent {name!r}, which is static; name it without Previous")
            if variable < self.n_static <= parent.variable:
                raise ModelError(f"{node.name!r} is static, so its parents must be too, and {name!r} is not")
        return NodeFamily(node, parents, variable, number)

    def _position(self, name: Label, where: str) -> int:
        try:
            return self.names.index(name, ModelError)
        except ModelError as error:
            raise ModelError(prefixed(f"In {where}: ", error)) from None

    def _sliced(self, families: Sequence[NodeFamily]) -> tuple[TimeSlice, ...]:
        n, reach = len(self.names), np.zeros(len(self.names), int)
        for parent in (parent for family in families for parent in family.parents):
            reach[parent.variable] = max(reach[parent.variable], parent.lag)
        courses = [_course(later, [f for f in families[n:] if f.variable == later.variable]) for later in families[:n]]
        static, slices = tuple(map(Member, range(self.n_static))), []
        for step in range(max(1, int(reach.max())) + 1):
            # The oldest come first, so that a step drops the head of the interface and adds to its tail.
            past = [Member(v, lag) for lag in range(step + 1, 0, -1) for v in np.flatnonzero(reach >= lag).tolist()]
            incoming = (*static, *(member for member in past if member.lag <= step)) if step else ()
            outgoing = (*static, *(Member(variable, lag - 1) for variable, lag in past))
            own = [course[min(step, len(course) - 1)] for course in courses[self.n_static if step else 0 :]]
            slices.append(TimeSlice(self._parents_first(own), incoming, outgoing))
        return tuple(slices)

    def _parents_first(self, families: Sequence[NodeFamily]) -> tuple[NodeFamily, ...]:
        names = self.names.values
        by_name = {names[family.variable]: family for family in families}
        arcs = [(names[p.variable], name) for name, family in by_name.items() for p in family.parents if not p.lag]
        try:
            return tuple(by_name[name] for name in Graph(arcs, by_name).order if name in by_name)
        except ModelError as error:
            raise ModelError(
                Message(error, Remedy("name a parent at an earlier step", "Previous", python="write Previous(name)"))
            ) from None


def ancestors(families: Sequence[NodeFamily], variables: Iterable[int]) -> frozenset[int]:
    """These variables, and all that they depend on at any lag."""
    found, new = set[int](), set(variables)
    while new:
        found |= new
        new = {parent.variable for family in families if family.variable in new for parent in family.parents} - found
    return frozenset(found)


def _listed(nodes: Iterable[Node], argument: str, least: int = 0) -> list[Node]:
    given = list(nodes) if isinstance(nodes, Iterable) else [None]
    if len(given) < least or not all(isinstance(node, Node) for node in given):
        raise ModelError(f"{argument}= of a DynamicNetwork takes a list of nodes, such as [Discrete('Rain', {{...}})]")
    return given


def _course(later: NodeFamily, initial: Sequence[NodeFamily]) -> list[NodeFamily]:
    """A variable's family at each step, up to the first at which it has its `later` one."""
    name, by_depth = later.node.name, {family.depth: family for family in initial}
    if len(by_depth) < len(initial):
        raise ModelError(f"Two initial nodes of {name!r} look back equally far, and so are for the same step")
    if later.depth and 0 not in by_depth:
        early = (parent for parent in later.node.parents if split_lag(parent)[1])
        raise ModelError(
            Message(
                f"{name!r} depends on {listing(early)}, but the first step has no earlier one",
                Remedy("give it a node without such parents for the first step", "initial"),
            )
        )
    first = max(later.depth, 1) if initial else 0
    if initial and max(by_depth) >= first:
        raise ModelError(f"An initial node of {name!r} looks back no less far than its later node, so it has no step")
    return [*(by_depth[max(depth for depth in by_depth if depth <= step)] for step in range(first)), later]


def _bound(slices: Sequence[TimeSlice], families: Sequence[NodeFamily], n: int) -> list[Node]:
    """Every node bound to its parents, with the states of its variable's later node."""
    variables = [family.node for family in families[:n]]

    def bound(family: NodeFamily) -> Node:
        parents = [variables[v]._with(name=lagged(families[v].node.name, lag)) for v, lag in family.parents]
        return family.node._with(name=families[family.variable].node.name).bind(parents)

    # A formula's states may follow from those of its parents, and so from its own at the step before.
    for family in (*slices[0].families, *slices[-1].families):
        if not families[family.variable].node.states:
            variables[family.variable] = bound(family)
    return [_conformed(bound(family), variables[family.variable]) for family in families]


def _conformed(node: Node, variable: Node) -> Node:
    """A node that has the variable's states in their order, and its bins."""
    if node.is_discrete != variable.is_discrete or node.scale != variable.scale:
        raise ModelError(
            f"{node.name!r} must be of one kind at every step: discrete, a number, or a number on one log scale"
        )
    if not node.is_discrete:
        return node
    if not variable.labels.are(node.states):
        if not (node.offers("cpt") and all(state in variable.labels for state in node.states)):
            raise ModelError(
                f"{node.name!r} has the states {listing(node.states)} at one step, and {listing(variable.states)} at "
                "another. List the same in each of its nodes"
            )
        cpt = node.cpt() @ np.eye(len(variable.states))[[variable.labels.index(state) for state in node.states]]
        relaid = Discrete.from_array(node.name, variable.states, cpt, node.parents, **node.notes)
        node = relaid._with(parent_states=node.parent_states)
    return node._with(labels=variable.labels, cuts=variable.cuts, bounds=variable.bounds)
