"""The draft of a decision, whose parents are only what is known when it is taken."""

from sumout import Decision, Label, Node
from sumout.web.editing.drafts.base import NodeDraft
from sumout.web.editing.grids import GridView
from sumout.web.editing.priors import Priors
from sumout.web.editing.restatements import Restatement


class DecisionDraft(NodeDraft):
    form = "decision"

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self.parents = list(node.parents)

    def build(self) -> Node:
        return Decision(self.name, self.states, self.parents, **self.notes)

    def grid(self) -> GridView:
        raise self._no_table()

    def add_parent(self, parent: Node) -> None:
        self.parents.append(parent.name)

    def drop_parent(self, parent: Label, priors: Priors) -> None:
        self.parents.remove(parent)

    def rename_parent(self, old: Label, new: Label) -> None:
        self.parents[self.parents.index(old)] = new

    def restate_parent(self, parent: Label, change: Restatement) -> None:
        """It holds nothing for the parent's states."""

    def retype_parent(self, parent: Node) -> None:
        """It takes parents of any domain."""
