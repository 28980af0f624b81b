"""The next revision of a model, while an edit is making it."""

from typing import Any

from sumout import Label, ModelError, Network, Node
from sumout.web.cards import boxes
from sumout.web.editing.drafts import draft_of
from sumout.web.editing.drafts.base import NodeDraft
from sumout.web.editing.drafts.formula import FormulaDraft
from sumout.web.editing.priors import Priors
from sumout.web.editing.restatements import Restatement
from sumout.web.editing.revisions import Revision, require_room


class Change:
    """Nodes go by the names that they had before the edit."""

    def __init__(self, old: Revision) -> None:
        self._old, self.net, self.places, self.priors = old, old.net, dict(old.places), Priors(old.net)
        self.nodes: dict[Label, Node | NodeDraft] = {node.name: node for node in old.net.all_nodes}
        self.provenance = old.net.provenance
        self.moved: set[Label] = set()
        """The nodes that this edit has placed."""
        self.grown: Label | None = None
        """A node whose card may now overlap another."""
        self.renamed: dict[Label, Label] = {}
        self.relabelled: dict[Label, dict[Label, Label]] = {}
        """For each node that has other states, the new name of each that goes on."""
        self._altered: list[Label] = []

    def children(self, name: Label) -> tuple[Label, ...]:
        """A node that is new has none."""
        return tuple(self.net.diagram.children(name)) if name in self._old.places else ()

    def require_unused(self, name: str) -> None:
        if name in map(str, self.net.diagram.nodes):
            raise ModelError(f"There is already a node named {name!r}")

    def require_allowed(self, parent: Node, child: Node) -> None:
        """Refuse an arc that no kind of child could take."""
        if parent.role == "utility" != child.role:
            raise ModelError(f"The utility {parent.name!r} can be a parent only of other utilities")
        if parent is child or child.name in self.net.diagram.ancestors(parent.name):
            raise ModelError(f"An arc from {parent.name!r} to {child.name!r} would close a cycle")

    def draft(self, name: Label, altered: bool = True) -> NodeDraft:
        """The node to edit. `altered` says that it will no longer be the distribution that was learned."""
        name = self.net[name].name
        found = self.nodes[name]
        found = self.nodes[name] = found if isinstance(found, NodeDraft) else draft_of(found)
        if altered:
            self._altered.append(name)
        return found

    def put(self, node: Node | NodeDraft) -> None:
        """Add a node, or put it in the place of the one with its name."""
        self.nodes[node.name], self.grown = node, node.name
        self._altered.append(node.name)

    def restate(self, name: Label, restatement: Restatement, altered: bool = True) -> None:
        """Give a node other states."""
        self.draft(name, altered).restate(restatement)
        self._restate_children(name, restatement, altered)
        self.grown = name

    def place(self, name: Label, at: boxes.Point) -> None:
        self.places[name] = at
        self.moved.add(name)

    def network(self) -> Network:
        net = self.net
        if list(self.nodes.values()) == list(net.all_nodes):
            return net
        require_room(len(self.nodes))
        nodes = self.built()
        variables = [node for node in nodes if node.role != "utility"]
        known = {*net, *(node.name for node in variables)}
        changed = [name for name in (*self._altered, *(n for n in net if n not in self.nodes)) if name in known]
        record = self.provenance and self.provenance.after_edit(variables, changed)
        notes: dict[str, Any] = {**net.notes, "scenarios": None}
        built = Network(nodes, provenance=record, **notes)
        return built.with_scenarios_of(net, names=self.renamed, states=self.relabelled)

    def finished(self) -> Revision:
        net = self.network()
        places = self.places if self.grown is None else boxes.with_room(net, self.places, self.grown)
        return self._old.followed_by(net, places, self.moved)

    def _restate_children(self, name: Label, restatement: Restatement, altered: bool = True) -> None:
        self.relabelled[name] = restatement.successors
        for child in self.children(name):
            self.draft(child, altered).restate_parent(name, restatement)

    def built(self) -> list[Node]:
        """Parents come first, since the states of a formula follow from theirs, and its children must follow it."""
        built = {node.name: node for node in self.nodes.values() if isinstance(node, Node)}  # by their new names
        for name in dict.fromkeys([*self.net.diagram.order, *self.nodes]):
            if isinstance(draft := self.nodes.get(name), FormulaDraft):
                built[draft.name] = draft.bound(built)
                self._follow(draft.original, built[draft.name])
            elif isinstance(draft, NodeDraft):
                built[draft.name] = draft.build()
        return [built[node.name] for node in self.nodes.values()]

    def _follow(self, old: Node, new: Node) -> None:
        """Bring the children of a formula in line with its domain."""
        if not self.children(old.name):
            return
        if (old.is_discrete, old.scale) != (new.is_discrete, new.scale):
            for child in self.children(old.name):
                self.draft(child).retype_parent(new)
        elif repr(old.states) != repr(new.states):  # False is not 0
            self._restate_children(old.name, Restatement.matching(old.states, new.states, self.priors.shares(old.name)))
