"""The edits that lead from one revision of a model to the next. Each edit is the body of a request."""

import bisect
from typing import Annotated, Literal, TypeAlias

import numpy as np
from pydantic import Field, FiniteFloat

from sumout import (
    Continuous,
    Discrete,
    Exact,
    Label,
    Linear,
    LogMarginal,
    Marginal,
    ModelError,
    Network,
    Node,
)
from sumout.web import boxes, limits
from sumout.web.bodies import Body, Coordinate, NewLabel, Note
from sumout.web.editing.drafts import DiscreteDraft, Floats, NodeDraft, NoisyDraft, draft_of
from sumout.web.revisions import Revision, require_room

StateDraft: TypeAlias = DiscreteDraft | NoisyDraft


class Change:
    """The next revision, while an edit is making it."""

    def __init__(self, old: Revision) -> None:
        self._old, self.net, self.places, self.moved = old, old.net, dict(old.places), set(old.moved)
        self.nodes: dict[Label, Node | NodeDraft] = {node.name: node for node in old.net.nodes}
        """By the names that they had before the edit."""
        self.provenance = old.net.provenance
        self.grown: Label | None = None
        """A node whose card may now overlap another."""
        self._altered: list[Label] = []

    def node(self, name: Label) -> Node:
        if (found := self.net[name]).role == "utility":
            raise ModelError(f"That would change {found.name!r}, and the workbench cannot edit a utility node")
        return found

    def children(self, name: Label) -> list[Label]:
        """Those that must change with a node, which therefore cannot have a utility among them."""
        return [self.node(child).name for child in self.net.diagram.children(name)]

    def draft(self, name: Label, altered: bool = True) -> NodeDraft:
        """The node to edit. `altered` says that it will no longer be the distribution that was learned."""
        name = self.node(name).name
        if not isinstance(found := self.nodes[name], NodeDraft):
            found = self.nodes[name] = draft_of(found)
        if altered:
            self._altered.append(name)
        return found

    def restate(self, draft: StateDraft, states: list[Label], flow: Floats, mix: Floats, altered: bool = True) -> None:
        """Give a node other states. `flow` is for its own parameters, and `mix` for its children's."""
        draft.restate(states, flow)
        for child in self.children(draft.name):
            self.draft(child, altered).restate_parent(draft.name, states, mix)
        self.grown = draft.name

    def place(self, name: Label, at: boxes.Point) -> None:
        self.places[name] = at
        self.moved.add(name)

    def belief(self, name: Label) -> Floats:
        """The prior of a variable, or a flat one where finding it would be slow."""
        node = self.net[name]
        if (
            self.net.decisions
            or not self.net.is_exact
            or self.net.cost(targets=[name]).operations > limits.QUICK_OPERATIONS
        ):
            return np.full(len(node.states), 1 / len(node.states)) if node.is_discrete else np.zeros(2)
        found = self.net.given(method=Exact(limits.QUESTION_MEMORY)).marginal(name)
        found = found.log if isinstance(found, LogMarginal) else found  # weights are on a variable's scale
        return np.array(found if isinstance(found, Marginal) else [found.mean, found.variance])

    def finished(self) -> Revision:
        net = self.net
        if list(self.nodes.values()) != list(net.nodes):
            require_room(len(self.nodes))
            nodes = [node.build() if isinstance(node, NodeDraft) else node for node in self.nodes.values()]
            changed = [*self._altered, *(self.nodes.keys() ^ set(net))]
            record = self.provenance and self.provenance.after_edit(nodes, changed)
            net = Network([*nodes, *net.utilities], title=net.title, description=net.description, provenance=record)
        places = self.places if self.grown is None else boxes.with_room(net, self.places, self.grown)
        return self._old.followed_by(net, places, self.moved & places.keys())


class NodeEdit(Body):
    node: str


class ArcEdit(Body):
    parent: str
    child: str


class AddNode(Body):
    """A variable with equally likely states, or without `states` a standard normal one."""

    op: Literal["add_node"]
    name: NewLabel
    states: list[NewLabel] | None = Field(None, min_length=1, max_length=1000)
    at: tuple[Coordinate, Coordinate] = (0, 0)

    def apply(self, change: Change) -> None:
        _require_unused(change, self.name)
        change.nodes[self.name] = (
            Discrete.from_array(self.name, self.states, np.full(len(self.states), 1 / len(self.states)))
            if self.states
            else Continuous(self.name, Linear(0, sd=1))
        )
        change.place(self.name, self.at)
        change.grown = self.name


class RemoveNode(NodeEdit):
    """Each child is averaged over the node's prior."""

    op: Literal["remove_node"]

    def apply(self, change: Change) -> None:
        name = change.node(self.node).name
        if len(change.net) == 1:
            raise ModelError("A network needs at least one node; add another before you remove this one")
        for child in change.children(name):
            change.draft(child).drop_parent(name, change.belief)
        del change.nodes[name], change.places[name]


class RenameNode(NodeEdit):
    op: Literal["rename_node"]
    name: NewLabel

    def apply(self, change: Change) -> None:
        old = change.node(self.node).name
        _require_unused(change, self.name)
        change.draft(old, altered=False).name = self.name
        for child in change.children(old):
            change.draft(child, altered=False).rename_parent(old, self.name)
        change.places[self.name], change.grown = change.places.pop(old), self.name
        change.moved |= {self.name} if old in change.moved else set()
        change.provenance = change.provenance and change.provenance.renamed(old, self.name)


class DescribeNode(NodeEdit):
    """Set the title, the description or both. Empty text removes one."""

    op: Literal["describe_node"]
    title: Note | None = None
    description: Note | None = None

    def apply(self, change: Change) -> None:
        node = change.node(self.node)
        notes = self.model_dump(include={"title", "description"}, exclude_none=True)
        change.nodes[node.name] = node.with_notes(**{key: text or None for key, text in notes.items()})
        change.grown = node.name if "title" in notes else None


class AddArc(ArcEdit):
    """The rows of the child's CPT are repeated for each state of the parent, so no belief changes yet."""

    op: Literal["add_arc"]

    def apply(self, change: Change) -> None:
        parent, child = change.node(self.parent), change.node(self.child)
        if parent.name in child.parents:
            raise ModelError(f"{parent.name!r} is already a parent of {child.name!r}")
        if parent is child or child.name in change.net.graph.ancestors(parent.name):
            raise ModelError(f"An arc from {parent.name!r} to {child.name!r} would close a cycle")
        change.draft(child.name).add_parent(parent)


class RemoveArc(ArcEdit):
    """The child is averaged over the parent's prior."""

    op: Literal["remove_arc"]

    def apply(self, change: Change) -> None:
        parent, child = change.node(self.parent), change.node(self.child)
        if parent.name not in child.parents:
            raise ModelError(f"{parent.name!r} is not a parent of {child.name!r}")
        change.draft(child.name).drop_parent(parent.name, change.belief)


class AddState(NodeEdit):
    """The state starts with probability 0. On a node with bins it takes the upper half of the bin that `cut` splits."""

    op: Literal["add_state"]
    name: NewLabel
    cut: FiniteFloat | None = None

    def apply(self, change: Change) -> None:
        draft = _with_states(change, self.node)
        n = len(draft.states)
        at = 0 if isinstance(draft, NoisyDraft) and draft.descending else n
        if (draft.cuts is None) != (self.cut is None):
            raise ModelError("A new state needs a cut if its node has bins, and otherwise takes none")
        if draft.cuts is not None and self.cut is not None:
            at = bisect.bisect(draft.cuts, self.cut) + 1
            draft.cuts = tuple(sorted([*draft.cuts, self.cut]))
            mix = np.insert(np.eye(n), at, np.eye(n)[at - 1], axis=0)
            flow = (mix / mix.sum(axis=0)).T
        else:
            mix, flow = np.insert(np.eye(n), at, change.belief(draft.name), axis=0), np.insert(np.eye(n), at, 0, axis=1)
        change.restate(draft, [*draft.states[:at], self.name, *draft.states[at:]], flow, mix)


class RemoveState(NodeEdit):
    """The others share its probability in proportion; a bin or a noisy-MAX degree joins the one below it."""

    op: Literal["remove_state"]
    state: str

    def apply(self, change: Change) -> None:
        draft = _with_states(change, self.node)
        n, at = len(draft.states), change.node(self.node).index(self.state)
        if n == 1:
            raise ModelError(f"{draft.name!r} needs at least one state")
        flow = np.eye(n)
        if isinstance(draft, NoisyDraft):
            if not 0 <= (weaker := at + 1 if draft.descending else at - 1) < n:
                raise ModelError(f"{self.state!r} is the absent state, which a noisy-MAX node cannot do without")
            flow[at, weaker] = 1
        elif draft.cuts is not None:
            flow[at, abs(at - 1)] = 1
            draft.cuts = tuple(np.delete(draft.cuts, max(at - 1, 0)).tolist())
        flow = np.delete(flow, at, axis=1)
        shares = flow.T * (change.belief(draft.name) + 1e-300)
        states = draft.states[:at] + draft.states[at + 1 :]
        change.restate(draft, states, flow, shares / shares.sum(axis=1, keepdims=True))


class RenameState(NodeEdit):
    op: Literal["rename_state"]
    state: str
    name: NewLabel

    def apply(self, change: Change) -> None:
        draft = _with_states(change, self.node, altered=False)
        states, same = list(draft.states), np.eye(len(draft.states))
        states[change.node(self.node).index(self.state)] = self.name
        change.restate(draft, states, same, same, altered=False)


class SetTable(NodeEdit):
    """`values` is laid out as the node's grid is."""

    op: Literal["set_table"]
    values: list[list[FiniteFloat]]

    def apply(self, change: Change) -> None:
        draft = change.draft(self.node)
        rows, columns = np.shape(draft.grid().values)
        if len(self.values) != rows or any(len(row) != columns for row in self.values):
            raise ModelError(f"The table of {self.node!r} needs {rows:,} rows of {columns} numbers")
        draft.fill(np.array(self.values))


class Move(NodeEdit):
    op: Literal["move"]
    at: tuple[Coordinate, Coordinate]

    def apply(self, change: Change) -> None:
        change.place(change.net[self.node].name, self.at)


class Arrange(Body):
    """Lay all the nodes out afresh."""

    op: Literal["arrange"]

    def apply(self, change: Change) -> None:
        for name, at in boxes.arranged(change.net).items():
            change.place(name, at)


_OfNodes: TypeAlias = AddNode | RemoveNode | RenameNode | DescribeNode | SetTable | Move | Arrange
_OfStates: TypeAlias = AddState | RemoveState | RenameState
Edit: TypeAlias = Annotated[_OfNodes | _OfStates | AddArc | RemoveArc, Field(discriminator="op")]


def edited(revision: Revision, edit: Edit) -> Revision:
    change = Change(revision)
    edit.apply(change)
    return change.finished()


def _require_unused(change: Change, name: str) -> None:
    if name in map(str, change.net.diagram.nodes):
        raise ModelError(f"There is already a node named {name!r}")


def _with_states(change: Change, name: str, altered: bool = True) -> StateDraft:
    draft = change.draft(name, altered)
    if not isinstance(draft, StateDraft):
        raise ModelError(f"{name!r} is continuous, so it has no states")
    return draft
