"""Edits that add or remove an arc."""

from typing import Literal, TypeAlias

from pydantic import Field

from sumout import ModelError, Node
from sumout.web.bodies import Body, Cuts
from sumout.web.editing.change import Change
from sumout.web.editing.conversions import converted
from sumout.web.editing.drafts.discrete import BinnedDraft
from sumout.web.editing.drafts.utility import WeightedSumDraft, is_blank


class Arc(Body):
    parent: str
    child: str


class AddArc(Arc):
    """The parent starts with no effect, so no belief changes yet. Only the input of a gate counts at once."""

    op: Literal["add_arc"]
    kind: Literal["binned", "logistic"] | None = Field(
        None, description="What a child with states turns into, so that it can take a continuous parent."
    )
    cuts: Cuts | None = Field(None, description="For the kind binned, the parent's. By default one near its median.")

    def apply(self, change: Change) -> None:
        parent, child = change.net[self.parent], change.net[self.child]
        if parent.name in child.parents:
            raise ModelError(f"{parent.name!r} is already a parent of {child.name!r}")
        change.require_allowed(parent, child)
        if self.kind == "binned":
            return self._in_bins(change, parent, child)
        if self.cuts is not None:
            raise ModelError("An arc takes cuts only where the child goes by bins of the parent")
        if self.kind:
            change.put(converted(change.net, child, self.kind))
        elif is_blank(child) and not parent.is_discrete:
            change.put(WeightedSumDraft(child))
        change.draft(child.name).add_parent(parent)

    def _in_bins(self, change: Change, parent: Node, child: Node) -> None:
        if parent.is_discrete:
            raise ModelError(f"{parent.name!r} has states already, so it needs no bins")
        draft = BinnedDraft(child if child.kind == "binned" else converted(change.net, child, "discrete"))
        draft.add_parent_in_bins(parent.name, self.cuts or [change.priors.middle(parent.name)])
        change.put(draft)


class RemoveArc(Arc):
    """The child is averaged over the parent's prior. A gate or a weighted sum only loses the parent."""

    op: Literal["remove_arc"]

    def apply(self, change: Change) -> None:
        parent, child = change.net[self.parent], change.net[self.child]
        if parent.name not in child.parents:
            raise ModelError(f"{parent.name!r} is not a parent of {child.name!r}")
        change.draft(child.name).drop_parent(parent.name, change.priors)


ArcEdit: TypeAlias = AddArc | RemoveArc
