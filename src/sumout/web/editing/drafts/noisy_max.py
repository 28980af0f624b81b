"""The draft of a noisy-MAX node."""

import numpy as np

from sumout import Label, ModelError, Node, NoisyMax
from sumout.web.editing.drafts.base import NodeDraft, axes_of, rekeyed
from sumout.web.editing.grids import GridView, grid_view
from sumout.web.editing.priors import Floats, Priors
from sumout.web.editing.restatements import Restatement


class NoisyDraft(NodeDraft):
    """`effects` has an array for each parent, with the effect of each of its states in a row."""

    form = "noisy_max"

    def __init__(self, node: NoisyMax) -> None:
        super().__init__(node)
        self.descending, self.leak, self.axes = node.descending, node.leak, axes_of(node)
        self.effects = dict(zip(node.parents, node.effects, strict=True))

    def build(self) -> Node:
        def named(row: Floats) -> dict[Label, float]:
            return dict(zip(self.states, row.tolist(), strict=True))

        idle, causes = self._idle(), {}
        for parent, rows in self.effects.items():
            pairs = zip(self.axes[parent], rows, strict=True)
            causes[parent] = {state: named(row) for state, row in pairs if any(row != idle)}
        return NoisyMax(self.name, self.states, causes, named(self.leak), descending=self.descending, **self.notes)

    def grid(self) -> GridView:
        rows = [("(leak)", ""), *((parent, state) for parent, states in self.axes.items() for state in states)]
        return grid_view(["Cause", "in state"], rows, self.states, np.vstack([self.leak, *self.effects.values()]))

    def fill(self, values: Floats) -> None:
        leak, *effects, _ = np.split(values, np.cumsum([1, *map(len, self.axes.values())]))
        self.leak, self.effects = leak[0], dict(zip(self.axes, effects, strict=True))

    def add_parent(self, parent: Node) -> None:
        self.axes[parent.name] = self._states_of(parent)
        self.effects[parent.name] = np.tile(self._idle(), (len(parent.states), 1))

    def drop_parent(self, parent: Label, priors: Priors) -> None:
        """A cause that is left out of the model becomes part of the leak."""
        effect, upwards = priors.shares(parent) @ self.effects.pop(parent), -1 if self.descending else 1
        self.leak = np.diff(self.leak[::upwards].cumsum() * effect[::upwards].cumsum(), prepend=0)[::upwards]
        del self.axes[parent]

    def rename_parent(self, old: Label, new: Label) -> None:
        self.axes, self.effects = rekeyed(self.axes, old, new), rekeyed(self.effects, old, new)

    def restate_parent(self, parent: Label, change: Restatement) -> None:
        self.axes[parent], self.effects[parent] = change.new, change.mix @ self.effects[parent]

    def restate(self, change: Restatement) -> None:
        self.states, self.leak = change.new, self.leak @ change.flow
        self.effects = {parent: rows @ change.flow for parent, rows in self.effects.items()}

    def vacancy(self) -> int:
        """A new degree is the strongest."""
        return 0 if self.descending else len(self.states)

    def heir(self, at: int) -> int:
        if not 0 <= (weaker := at + 1 if self.descending else at - 1) < len(self.states):
            raise ModelError(f"{self.states[at]!r} is the absent state, which a noisy-MAX node cannot do without")
        return weaker

    def _idle(self) -> Floats:
        """The row of a state that causes nothing."""
        return np.asarray(np.eye(len(self.states))[-1 if self.descending else 0])
