"""Drafts of a utility that is a table or a weighted sum."""

import numpy as np

from sumout import Decision, Label, ModelError, Node, Utility
from sumout.web.editing.drafts.base import ArrayDraft, NodeDraft, needs_formula, rekeyed
from sumout.web.editing.drafts.formula import FormulaDraft
from sumout.web.editing.grids import GridView, grid_view
from sumout.web.editing.priors import Floats, Priors
from sumout.web.editing.restatements import Restatement


class UtilityTableDraft(ArrayDraft):
    form = "utility"

    def __init__(self, node: Utility) -> None:
        super().__init__(node, node.array[..., None])

    def build(self) -> Node:
        return Utility.from_array(self.name, self.array[..., 0], list(self.axes), **self.notes)

    def grid(self) -> GridView:
        return self._grid(["utility"])

    def add_parent(self, parent: Node) -> None:
        if not parent.is_discrete:
            raise needs_formula(
                f"{parent.name!r} has no states for the table of {self.name!r}. Turn that into a formula that names it"
            )
        super().add_parent(parent)


class WeightedSumDraft(NodeDraft):
    """Without terms it is a table that holds 0."""

    form = "weighted_sum"

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self.weights: dict[Label, float] = dict(getattr(node, "weights", None) or {})

    def build(self) -> Node:
        if not self.weights:
            return Utility(self.name, 0, **self.notes)
        return Utility(self.name, weights=self.weights, **self.notes)

    def grid(self) -> GridView:
        terms = [[parent] for parent in self.weights]
        return grid_view(["Term"], terms, ["weight"], np.array(list(self.weights.values()))[:, None])

    def fill(self, values: Floats) -> None:
        self.weights = dict(zip(self.weights, values[:, 0].tolist(), strict=True))

    def add_parent(self, parent: Node) -> None:
        """A utility counts only through the one that names it, so it takes the weight 1 to leave the total as it is."""
        self.retype_parent(parent)
        self.weights[parent.name] = float(parent.role == "utility")

    def drop_parent(self, parent: Label, priors: Priors) -> None:
        del self.weights[parent]

    def rename_parent(self, old: Label, new: Label) -> None:
        self.weights = rekeyed(self.weights, old, new)

    def restate_parent(self, parent: Label, change: Restatement) -> None:
        """Its states count as the numbers that they now spell."""
        self.retype_parent(Decision(parent, change.new))

    def retype_parent(self, parent: Node) -> None:
        if not is_number(parent):
            raise needs_formula(
                f"The sum {self.name!r} needs numbers, which the states of {parent.name!r} would not be. "
                "Turn it into a formula first"
            )


def utility_draft(node: Utility) -> NodeDraft:
    if node.formula is not None:
        return FormulaDraft(node)
    return UtilityTableDraft(node) if node.weights is None else WeightedSumDraft(node)


def is_blank(node: Node) -> bool:
    """Whether it is a utility as it was first added, which may as well become a sum as a table."""
    return node == Utility(node.name, 0, **node.notes)


def is_number(node: Node) -> bool:
    """Whether it can be a term of a sum, as a variable whose states are numbers can."""
    try:
        Utility("Sum", weights={node.name: 1}).bind([node])
    except ModelError:
        return False
    return True
