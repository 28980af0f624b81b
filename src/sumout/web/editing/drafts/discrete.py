"""Drafts of nodes with a CPT, whose rows may go by bins of continuous parents."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sumout import Binned, Discrete, Label, Node
from sumout.web.editing.drafts.base import ArrayDraft, rekeyed
from sumout.web.editing.grids import GridView, require_editable_size
from sumout.web.editing.priors import Priors
from sumout.web.editing.restatements import Restatement, common_bins


class DiscreteDraft(ArrayDraft):
    form = "discrete"
    takes_cuts = True

    def __init__(self, node: Any) -> None:
        super().__init__(node, node.array)

    def build(self) -> Node:
        return Discrete.from_array(
            self.name, self.states, self.array, list(self.axes), cuts=self.cuts, bounds=self.bounds, **self.notes
        )

    def grid(self) -> GridView:
        return self._grid(self.states)

    def bound_by(self, bounds: tuple[float, float] | None) -> None:
        self.bounds = bounds

    def restate(self, change: Restatement) -> None:
        """Probability that flows nowhere is shared by the other states."""
        if len(change.new) > len(change.old):
            require_editable_size(self.name, self.array.size // len(change.old) * len(change.new))
        array = self.array @ change.flow
        if not change.flow.any(axis=1).all():
            array = np.where(array.any(axis=-1, keepdims=True), array, 1.0)
            array /= array.sum(axis=-1, keepdims=True)
        self.states, self.array = change.new, array


class BinnedDraft(DiscreteDraft):
    """Without a parent that is cut into bins, it is a plain CPT again."""

    form = "binned"

    def __init__(self, node: Node) -> None:
        """From a binned node, or from a plain CPT that is about to get such a parent."""
        super().__init__(node)
        self.by: dict[Label, tuple[float, ...]] = getattr(node, "by", {})
        self.axes = dict(zip(node.parents, getattr(node, "row_labels", node.parent_states) or (), strict=True))

    def build(self) -> Node:
        return Binned(super().build(), self.by) if self.by else super().build()

    def add_parent_in_bins(self, parent: Label, cuts: Sequence[float]) -> None:
        self._add_axis(parent, Binned.bin_names(cuts))
        self.by[parent] = tuple(cuts)

    def recut_parent(self, parent: Label, cuts: Sequence[float], priors: Priors) -> None:
        """As many cuts as before only move. Otherwise a bin's row is the average of those that it overlaps."""
        old, new = self.axes[parent], Binned.bin_names(cuts)
        change = Restatement.renaming(old, new)
        if len(new) != len(old):
            pieces, within_old, within_new = common_bins(self.by[parent], cuts)
            shares = Restatement.flowing(range(len(pieces) + 1), new, within_new, priors.shares_of_bins(parent, pieces))
            change = change._replace(mix=shares.mix @ within_old)
        super().restate_parent(parent, change)
        self.by[parent] = tuple(cuts)

    def drop_parent(self, parent: Label, priors: Priors) -> None:
        cuts = self.by.pop(parent, None)
        self._average(parent, priors.shares(parent) if cuts is None else priors.shares_of_bins(parent, cuts))

    def rename_parent(self, old: Label, new: Label) -> None:
        super().rename_parent(old, new)
        self.by = rekeyed(self.by, old, new)

    def restate_parent(self, parent: Label, change: Restatement) -> None:
        """A parent whose states were cut as numbers gets a row for each, since they may be numbers no longer."""
        if (cuts := self.by.pop(parent, None)) is not None:
            numbers = [float(state if isinstance(state, bool) else str(state)) for state in change.old]
            self.array = self.array.take(np.searchsorted(cuts, numbers, side="right"), self._axis(parent))
        super().restate_parent(parent, change)
