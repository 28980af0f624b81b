"""The draft of a conditional linear Gaussian node."""

import math

import numpy as np

from sumout import Continuous, Label, Node
from sumout.web.editing.drafts.base import ArrayDraft
from sumout.web.editing.grids import GridView
from sumout.web.editing.priors import Priors


class ContinuousDraft(ArrayDraft):
    """The last axis of `array` holds the intercept, the sd, and a weight for each of `on`."""

    form = "continuous"

    def __init__(self, node: Continuous) -> None:
        super().__init__(node, node.array)
        self.on, self.scale, self._terms = list(node.on), node.scale, node.terms

    def build(self) -> Node:
        intercepts, sds, weights = self.array[..., 0], self.array[..., 1], self.array[..., 2:]
        return Continuous.from_arrays(
            self.name, intercepts, weights, sds, list(self.axes), self.on, scale=self.scale, **self.notes
        )

    def grid(self) -> GridView:
        own = f" of {self.scale.text(self.name)}" if self.scale else ""
        return self._grid([f"{'intercept' if self.on else 'mean'}{own}", f"sd{own}", *self._terms])

    def add_parent(self, parent: Node) -> None:
        if parent.is_discrete:
            super().add_parent(parent)
        else:
            self.on.append(parent.name)
            self.array = np.concatenate([self.array, np.zeros_like(self.array[..., :1])], axis=-1)

    def drop_parent(self, parent: Label, priors: Priors) -> None:
        """The variation that the parent explained joins the noise."""
        if parent in self.on:
            column, (mean, variance) = 2 + self.on.index(parent), priors.moments(parent)
            weight, array = self.array[..., column], np.delete(self.array, column, axis=-1)
            array[..., 0] += weight * mean
            array[..., 1] = np.hypot(array[..., 1], weight * math.sqrt(variance))
            self.on.remove(parent)
        else:
            shares, cases = priors.shares(parent), np.moveaxis(self.array, self._axis(parent), 0)
            means = cases[..., 0] + cases[..., 2:] @ np.array([priors.moments(other)[0] for other in self.on])
            spread = cases[..., 1] ** 2 + (means - np.tensordot(shares, means, 1)) ** 2
            array = np.tensordot(shares, cases, 1)
            array[..., 1] = np.sqrt(np.tensordot(shares, spread, 1))
            del self.axes[parent]
        self.array = array

    def rename_parent(self, old: Label, new: Label) -> None:
        super().rename_parent(old, new)
        self.on = [new if parent == old else parent for parent in self.on]
