"""Edits that remove, rename or describe a node, or turn it into another kind."""

from typing import Any, Literal, TypeAlias

from sumout import ModelError, Network
from sumout.web.bodies import Body, NewLabel, Note, OfNode
from sumout.web.editing.change import Change
from sumout.web.editing.conversions import Form, converted


class RemoveNode(OfNode):
    """Each child loses it as with remove_arc."""

    op: Literal["remove_node"]

    def apply(self, change: Change) -> None:
        name = change.net[self.node].name
        if change.net.variables == (name,):
            raise ModelError("A network needs at least one variable; add another before you remove this one")
        for child in change.children(name):
            change.draft(child).drop_parent(name, change.priors)
        del change.nodes[name], change.places[name]


class RenameNode(OfNode):
    """Formulas that name it follow."""

    op: Literal["rename_node"]
    name: NewLabel

    def apply(self, change: Change) -> None:
        old = change.net[self.node].name
        change.require_unused(self.name)
        change.draft(old, altered=False).name = change.renamed[old] = self.name
        for child in change.children(old):
            change.draft(child, altered=False).rename_parent(old, self.name)
        change.places[self.name], change.grown = change.places.pop(old), self.name
        change.provenance = change.provenance and change.provenance.renamed(old, self.name)


class Description(Body):
    title: Note | None = None
    description: Note | None = None

    @property
    def notes(self) -> dict[str, Any]:
        given = self.model_dump(include={"title", "description"}, exclude_none=True)
        return {key: text or None for key, text in given.items()}


class DescribeNode(Description, OfNode):
    """Set the title, the description or both. Empty text removes one."""

    op: Literal["describe_node"]

    def apply(self, change: Change) -> None:
        node = change.net[self.node]
        change.nodes[node.name] = node.with_notes(**self.notes)
        change.grown = node.name if "title" in self.notes else None


class DescribeModel(Description):
    """Set the model's title, its description or both. Empty text removes one."""

    op: Literal["describe_model"]

    def apply(self, change: Change) -> None:
        notes: dict[str, Any] = {**change.net.notes, **self.notes}
        change.net = Network(change.net.all_nodes, provenance=change.provenance, **notes)
        change.nodes = {node.name: node for node in change.net.all_nodes}


class Convert(OfNode):
    """Turn a node into another kind, with the nearest parameters that the kind has. For a formula, use set_formula."""

    op: Literal["convert"]
    kind: Form

    def apply(self, change: Change) -> None:
        change.put(converted(change.net, change.net[self.node], self.kind))


NodeEdit: TypeAlias = RemoveNode | RenameNode | DescribeNode | Convert
