"""The draft of a logistic or softmax node."""

from typing import Any

import numpy as np

from sumout import Label, Logistic, ModelError, Node
from sumout.web.editing.drafts.base import NodeDraft, rekeyed
from sumout.web.editing.grids import GridView, grid_view, require_editable_size
from sumout.web.editing.priors import Floats, Priors
from sumout.web.editing.restatements import Restatement

_NEVER = -20.0
"""The log odds that stand for probability 0, which a logistic node cannot give."""


class LogisticDraft(NodeDraft):
    """Each array has a score for each of the node's states in a row. Only differences within a row matter."""

    form = "logistic"
    takes_cuts = True

    def __init__(self, node: Logistic) -> None:
        super().__init__(node)
        self.intercept = self._scores(node.intercept)
        self.axes = node.weighted_states
        """The states of each parent that has a row of weights for each. Any other is a number, and has one row."""
        self.weights: dict[Label, Floats] = {}
        for parent, own in node.weights.items():
            rows = [own.get(state, 0) for state in self.axes[parent]] if parent in self.axes else [own]
            self.weights[parent] = np.array([self._scores(row) for row in rows])

    def build(self) -> Node:
        if len(self.states) < 2:
            raise ModelError(f"A logistic node needs two states or more. Turn {self.name!r} into a CPT first")

        def written(row: Floats) -> Any:
            odds = (row - row[0]).tolist()
            return odds[1] if len(odds) == 2 else dict(zip(self.states, odds, strict=True))

        weights = {
            parent: {state: written(row) for state, row in zip(self.axes[parent], rows, strict=True) if np.ptp(row)}
            if parent in self.axes
            else written(rows[0])
            for parent, rows in self.weights.items()
        }
        return Logistic(self.name, self.states, written(self.intercept), weights, cuts=self.cuts, **self.notes)

    def grid(self) -> GridView:
        rows = [("(intercept)", ""), *((p, state) for p in self.weights for state in self.axes.get(p, ["per unit"]))]
        require_editable_size(self.name, len(rows) * len(self.states))
        columns = [f"log odds of {state}" for state in self.states[1:]]
        return grid_view(
            ["Term", "in state"], rows, columns, np.vstack([self.intercept, *self.weights.values()])[:, 1:]
        )

    def fill(self, values: Floats) -> None:
        scores = np.insert(values, 0, 0, axis=1)
        intercept, *weights, _ = np.split(scores, np.cumsum([1, *map(len, self.weights.values())]))
        self.intercept, self.weights = intercept[0], dict(zip(self.weights, weights, strict=True))

    def add_parent(self, parent: Node) -> None:
        self.axes |= {parent.name: parent.states} if parent.is_discrete else {}
        self.weights[parent.name] = np.zeros((len(parent.states) or 1, len(self.states)))

    def drop_parent(self, parent: Label, priors: Priors) -> None:
        """What the parent added to the log odds on average joins the intercept."""
        mean = priors.shares(parent) if self.axes.pop(parent, None) else np.array(priors.moments(parent)[:1])
        self.intercept = self.intercept + mean @ self.weights.pop(parent)

    def rename_parent(self, old: Label, new: Label) -> None:
        self.axes, self.weights = rekeyed(self.axes, old, new), rekeyed(self.weights, old, new)

    def restate_parent(self, parent: Label, change: Restatement) -> None:
        """A parent that counted as a number gets a weight for each state, since they may be numbers no longer."""
        rows = self.weights[parent] if parent in self.axes else np.outer(np.array(change.old), self.weights[parent])
        self.axes[parent], self.weights[parent] = change.new, change.mix @ rows

    def restate(self, change: Restatement) -> None:
        with np.errstate(divide="ignore"):
            flowed = np.logaddexp.reduce(self.intercept[:, None] + np.log(change.flow), axis=0)
        self.states, self.intercept = (
            change.new,
            np.where(flowed > -np.inf, flowed, change.mix @ self.intercept + _NEVER),
        )
        self.weights = {parent: rows @ change.mix.T for parent, rows in self.weights.items()}

    def _scores(self, written: float | dict[Label, float]) -> Floats:
        later = len(self.states) - 1
        return np.array(list(written.values()) if isinstance(written, dict) else [0, *[written] * later], np.float64)
