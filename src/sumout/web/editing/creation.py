"""The edit that adds a node of any kind."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from sumout import Binned, Continuous, Decision, Discrete, Gate, Linear, Logistic, ModelError, Node, NoisyMax, Utility
from sumout.web import limits
from sumout.web.bodies import Body, Coordinate, Cuts, NewLabel
from sumout.web.editing.change import Change
from sumout.web.editing.conversions import Form
from sumout.web.editing.drafts import draft_of
from sumout.web.editing.drafts.base import NodeDraft
from sumout.web.editing.drafts.discrete import BinnedDraft
from sumout.web.editing.drafts.gate import presumed_active
from sumout.web.editing.drafts.utility import WeightedSumDraft
from sumout.web.editing.formulas import formula_draft

_FIELDS = {
    "discrete": {"states", "cuts", "parents"},
    "binned": {"states", "cuts", "parents"},
    "logistic": {"states", "cuts", "parents"},
    "noisy_max": {"states", "parents"},
    "gate": {"states", "parents"},
    "decision": {"states", "parents"},
    "continuous": {"parents"},
    "formula": {"formula"},
    "utility": {"parents", "formula"},
    "weighted_sum": {"parents"},
}


class AddNode(Body):
    """A node with neutral parameters: equally likely states, a standard normal, an OR gate, or a utility of 0."""

    op: Literal["add_node"]
    name: NewLabel
    kind: Literal[Form, "binned", "formula"] | None = Field(
        None, description="By default discrete if there are states or cuts, and otherwise a formula or continuous."
    )
    states: list[NewLabel] | None = Field(None, min_length=1, max_length=limits.STATES)
    cuts: Cuts | None = Field(None, description="Of its own bins, or for the kind binned of its continuous parents.")
    parents: list[str] = Field([], description="A gate, a binned node and a weighted sum need at least one.")
    formula: str | None = Field(None, description="For the kinds formula and utility. It names the parents.")
    at: tuple[Coordinate, Coordinate] = (0, 0)
    static: bool = Field(False, description="In a dynamic network, it has one value for the whole sequence.")

    def apply(self, change: Change) -> None:
        change.require_unused(self.name)
        change.put(self._draft(change))
        change.place(self.name, self.at)

    def _draft(self, change: Change) -> NodeDraft:
        kind = self.kind or ("discrete" if self.states or self.cuts else "formula" if self.formula else "continuous")
        for field in ("states", "cuts", "parents", "formula"):
            if getattr(self, field) and (field not in _FIELDS[kind] or (self.formula and field != "formula")):
                raise ModelError(f"A node of this kind takes no {field}")
        if kind == "formula" or self.formula is not None:
            return formula_draft(change, blank(self.name, kind == "utility"), self.formula or "")
        parents = list({change.net[name].name: change.net[name] for name in self.parents}.values())
        bare = self._bare(kind)
        for parent in parents:
            change.require_allowed(parent, bare)
        if kind in ("gate", "weighted_sum") and not parents:
            raise ModelError("A gate needs at least one input" if kind == "gate" else "A sum needs at least one term")
        if kind == "binned":
            return self._binned(change, bare, parents)
        if kind == "gate":
            return _gate(bare, parents)
        draft = WeightedSumDraft(bare) if kind == "weighted_sum" else draft_of(bare.bind([]))
        for parent in parents:
            draft.add_parent(parent)
        return draft

    def _bare(self, kind: str) -> Node:
        """With no parents. For a kind that needs some, it is a table."""
        if "states" not in _FIELDS[kind]:
            return blank(self.name, kind != "continuous")
        cuts = None if kind == "binned" else self.cuts
        if not (states := self.states or (cuts and Binned.bin_names(cuts))):
            raise ModelError(f"Name at least one {'option' if kind == 'decision' else 'state'}")
        if (kind == "gate" and len(states) != 2) or (kind == "logistic" and len(states) < 2):
            raise ModelError("A gate has two states" if kind == "gate" else "A logistic node needs two states or more")
        if kind == "decision":
            return Decision(self.name, states)
        if kind == "noisy_max":
            return NoisyMax(self.name, states, {})
        if kind == "logistic":
            return Logistic(self.name, states, cuts=cuts)
        return Discrete.from_array(self.name, states, np.full(len(states), 1 / len(states)), cuts=cuts)

    def _binned(self, change: Change, bare: Node, parents: Sequence[Node]) -> NodeDraft:
        if all(parent.is_discrete for parent in parents):
            raise ModelError("A binned node needs a continuous parent")
        draft = BinnedDraft(bare)
        for parent in parents:
            if parent.is_discrete:
                draft.add_parent(parent)
            else:
                draft.add_parent_in_bins(parent.name, self.cuts or [change.priors.middle(parent.name)])
        return draft


def blank(name: str, is_utility: bool) -> Node:
    """A node without states, as it starts."""
    return Utility(name, 0) if is_utility else Continuous(name, Linear(0, sd=1))


def _gate(bare: Node, inputs: Sequence[Node]) -> NodeDraft:
    for node in (node for node in inputs if not node.is_discrete):
        raise ModelError(f"{node.name!r} is continuous, and the input of a gate needs states")
    active = {node.name: presumed_active(node.states, bare.states[1:]) for node in inputs}
    return draft_of(Gate(bare.name, bare.states, active))
