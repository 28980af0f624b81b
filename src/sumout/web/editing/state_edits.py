"""Edits of a node's states, which for a decision are its options, and of the cuts between bins."""

import bisect
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np
from pydantic import Field, FiniteFloat

from sumout import Binned, Label, ModelError
from sumout.web.bodies import Cuts, Ends, NewLabel, OfNode, as_range
from sumout.web.editing.change import Change
from sumout.web.editing.drafts.base import NodeDraft
from sumout.web.editing.drafts.discrete import BinnedDraft
from sumout.web.editing.priors import Floats
from sumout.web.editing.restatements import Restatement, common_bins


class AddState(OfNode):
    """The state starts with probability 0. On a node with bins it takes the upper half of the bin that `cut` splits."""

    op: Literal["add_state"]
    name: NewLabel
    cut: FiniteFloat | None = None

    def apply(self, change: Change) -> None:
        draft = _with_states(change, self.node)
        if (draft.cuts is None) != (self.cut is None):
            raise ModelError("A new state needs a cut if its node has bins, and otherwise takes none")
        if draft.cuts is None or self.cut is None:
            at, old = draft.vacancy(), draft.states
            _flow(change, draft, [*old[:at], self.name, *old[at:]], np.insert(np.eye(len(old)), at, 0, axis=1))
        elif self.cut in draft.cuts:
            raise ModelError(f"{draft.name!r} is cut at {self.cut:.15g} already")
        else:
            at = bisect.bisect(draft.cuts, self.cut) + 1
            _rebin(change, draft, sorted([*draft.cuts, self.cut]), [*draft.states[:at], self.name, *draft.states[at:]])


class RemoveState(OfNode):
    """The others share its probability in proportion; a bin or a noisy-MAX degree joins the one below it."""

    op: Literal["remove_state"]
    state: str

    def apply(self, change: Change) -> None:
        draft = _with_states(change, self.node)
        n, at = len(draft.states), draft.original.index(self.state)
        if n == 1:
            raise ModelError(f"{draft.name!r} needs at least one state")
        states, flow = draft.states[:at] + draft.states[at + 1 :], np.eye(n)
        if draft.cuts is not None:
            return _rebin(change, draft, np.delete(draft.cuts, max(at - 1, 0)).tolist(), states)
        if (heir := draft.heir(at)) is not None:
            flow[at, heir] = 1
        _flow(change, draft, states, np.delete(flow, at, axis=1))


class RenameState(OfNode):
    """Formulas that name it follow. One that counts with the states takes the number that the new name spells."""

    op: Literal["rename_state"]
    state: str
    name: NewLabel

    def apply(self, change: Change) -> None:
        draft = _with_states(change, self.node, altered=False)
        states = list(draft.states)
        states[draft.original.index(self.state)] = self.name
        change.restate(draft.name, Restatement.renaming(draft.states, states), altered=False)


class SetCuts(OfNode):
    """As many cuts as there were only move. With more or fewer, the new bins take after those that they overlap."""

    op: Literal["set_cuts"]
    cuts: Cuts | None = Field(None, description="With null, the node's states cease to be bins.")
    parent: str | None = Field(None, description="The cuts are of this parent of a binned node, and not its own.")
    bounds: Ends | None = Field(None, description="The least and the greatest number allowed. By default they stay.")

    def apply(self, change: Change) -> None:
        draft = _with_states(change, self.node)
        if self.parent is not None:
            return self._of_parent(change, draft, change.net[self.parent].name)
        if not draft.takes_cuts:
            raise ModelError(f"Only the states of a CPT or a logistic node can be bins. Turn {draft.name!r} into a CPT")
        if self.bounds is not None:
            draft.bound_by(as_range(self.bounds))
        if self.cuts is None:
            draft.cuts = draft.bounds = None
            change.restate(draft.name, Restatement.renaming(draft.states, draft.states))
        elif len(self.cuts) == len(draft.states) - 1:
            states = _following(draft, self.cuts, draft.states)
            draft.cuts = tuple(self.cuts)
            change.restate(draft.name, Restatement.renaming(draft.states, states))
        elif draft.cuts is None:
            raise ModelError(f"{draft.name!r} needs a cut between each two states, which makes {len(draft.states) - 1}")
        else:
            kept = dict(zip(Binned.bin_names(draft.cuts), draft.states, strict=True))
            names = zip(Binned.bin_names(self.cuts), Binned.bin_names(self.cuts, draft.bounds), strict=True)
            _rebin(change, draft, self.cuts, [kept.get(span, name) for span, name in names])

    def _of_parent(self, change: Change, draft: NodeDraft, parent: Label) -> None:
        if not isinstance(draft, BinnedDraft) or parent not in draft.by:
            raise ModelError(f"{draft.name!r} does not go by bins of {parent!r}")
        if not self.cuts or self.bounds:
            raise ModelError(f"The bins of {parent!r} need one or more cuts, and take no bounds")
        draft.recut_parent(parent, self.cuts, change.priors)


StateEdit: TypeAlias = AddState | RemoveState | RenameState | SetCuts


def _with_states(change: Change, name: str, altered: bool = True) -> NodeDraft:
    if not (node := change.net[name]).is_discrete:
        raise ModelError(f"{name!r} is {'a utility' if node.role == 'utility' else 'continuous'}, so it has no states")
    return change.draft(name, altered)


def _flow(change: Change, draft: NodeDraft, states: Sequence[Label], flow: Floats) -> None:
    change.restate(draft.name, Restatement.flowing(draft.states, states, flow, change.priors.shares(draft.name)))


def _rebin(change: Change, draft: NodeDraft, cuts: Sequence[float], states: Sequence[Label]) -> None:
    """The pieces into which a bin is cut get equal shares of it."""
    _, within_old, within_new = common_bins(draft.cuts or (), cuts)
    states = _following(draft, cuts, states)
    draft.cuts = tuple(cuts)
    _flow(change, draft, states, (within_old / within_old.sum(axis=0)).T @ within_new)


def _following(draft: NodeDraft, cuts: Sequence[float], states: Sequence[Label]) -> list[Label]:
    """The states under new cuts. One that was named after its range, as "0 to 4" is, is named after the new one."""
    node, names = draft.original, Binned.bin_names(cuts, draft.bounds)
    ranges = [Binned.bin_names(node.cuts, bounds) for bounds in (None, node.bounds)] if node.cuts else []
    stale = {state for state, *own in zip(node.states, *ranges, strict=True) if state in own}
    return [name if state in stale else state for state, name in zip(states, names, strict=True)]
