"""The draft of a gate."""

from collections.abc import Sequence

import numpy as np

from sumout import Discrete, Gate, Label, ModelError, Node
from sumout.web.editing.drafts.base import NodeDraft, rekeyed
from sumout.web.editing.priors import Priors
from sumout.web.editing.restatements import Restatement


class GateDraft(NodeDraft):
    form = "gate"

    def __init__(self, node: Gate) -> None:
        super().__init__(node)
        self.active, self.at_least = node.of, node.at_least
        self._chance = 0.0  # of the second state, once the last input is gone

    def build(self) -> Node:
        if not self.active:
            return Discrete.from_array(self.name, self.states, [1 - self._chance, self._chance], **self.notes)
        return Gate(self.name, self.states, self.active, self.at_least, **self.notes)

    def add_parent(self, parent: Node) -> None:
        """An input always counts, and AND stays AND."""
        self.at_least += 1 < self.at_least == len(self.active)
        usual = [state for own in self.active.values() for state in own]
        self.active[parent.name] = presumed_active(self._states_of(parent), usual, self.states[1:])

    def drop_parent(self, parent: Label, priors: Priors) -> None:
        """A gate that loses its last input becomes a CPT with the same prior."""
        if len(self.active) == 1:
            self._chance = float(priors.shares(self.original.name)[1])
        del self.active[parent]
        self.at_least = min(self.at_least, len(self.active))

    def rename_parent(self, old: Label, new: Label) -> None:
        self.active = rekeyed(self.active, old, new)

    def restate_parent(self, parent: Label, change: Restatement) -> None:
        """A state is active if most of what flows into it was."""
        was = np.array([state in self.active[parent] for state in change.old])
        now = (change.mix @ was > 0.5) & change.flow.any(axis=0)
        if not now.any():
            raise ModelError(
                f"That would leave the gate {self.name!r} no state in which {parent!r} is active. "
                "Choose another there, or remove that arc, first"
            )
        self.active[parent] = tuple(change.new[at] for at in np.flatnonzero(now))

    def restate(self, change: Restatement) -> None:
        if len(change.new) != 2:
            raise ModelError(f"A gate has two states. Turn {self.name!r} into a CPT first")
        super().restate(change)


def presumed_active(states: Sequence[Label], *examples: Sequence[Label]) -> tuple[Label, ...]:
    """The states of a new input that are named like the first examples that tell them apart, or else its last."""
    for names in ({str(state).casefold() for state in each} for each in examples):
        alike = tuple(state for state in states if str(state).casefold() in names)
        if 0 < len(alike) < len(states):
            return alike
    return (states[-1],)
