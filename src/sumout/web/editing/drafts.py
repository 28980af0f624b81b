"""A node taken apart, so that an edit can change its shape and carry its parameters over."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from sumout import Continuous, Discrete, Label, ModelError, Node, NoisyMax, TooLarge
from sumout.web import limits

Floats: TypeAlias = NDArray[np.float64]
Belief: TypeAlias = Callable[[Label], Floats]
"""A variable's prior: the probability of each state, or its mean and variance."""


class GridView(BaseModel):
    """A node's parameters as a table."""

    given: list[str]
    rows: list[list[str]] = Field(description="For each row, a label under each of `given`.")
    columns: list[str]
    values: list[list[float]]


class NodeDraft(ABC):
    def __init__(self, node: Node) -> None:
        self.name, self.notes, self.states, self.cuts = node.name, node.notes, list(node.states), node.cuts
        self.bounds = node.bounds
        self.axes = dict(zip(node.parents, node.parent_states or (), strict=False))
        """The states of each discrete parent."""

    @abstractmethod
    def build(self) -> Node: ...

    @abstractmethod
    def grid(self) -> GridView: ...

    @abstractmethod
    def fill(self, values: Floats) -> None:
        """Take the values of a grid."""

    @abstractmethod
    def add_parent(self, parent: Node) -> None:
        """The new parent starts with no effect."""

    @abstractmethod
    def drop_parent(self, parent: Label, belief: Belief) -> None:
        """Average over the parent's prior."""

    @abstractmethod
    def restate_parent(self, parent: Label, states: Sequence[Label], mix: Floats) -> None:
        """Row i of `mix` says in what shares the parent's new state i stands for its old ones."""

    def rename_parent(self, old: Label, new: Label) -> None:
        self.axes = {new if parent == old else parent: states for parent, states in self.axes.items()}

    def _axis(self, parent: Label) -> int:
        return list(self.axes).index(parent)

    def _states_of(self, parent: Node) -> tuple[Label, ...]:
        if not parent.is_discrete:
            raise ModelError(
                f"{self.name!r} has states, so it cannot have the continuous parent {parent.name!r}. "
                "Draw the arc the other way"
            )
        return parent.states


class ArrayDraft(NodeDraft):
    """A node with a row of parameters for each combination of its discrete parents' states."""

    def __init__(self, node: Discrete | Continuous) -> None:
        super().__init__(node)
        self.array = node.array

    def fill(self, values: Floats) -> None:
        self.array = values.reshape(self.array.shape)

    def add_parent(self, parent: Node) -> None:
        states = self._states_of(parent)
        _allow(self.name, self.array.size * len(states))
        self.axes[parent.name] = states
        self.array = np.repeat(self.array[..., None, :], len(states), axis=-2)

    def restate_parent(self, parent: Label, states: Sequence[Label], mix: Floats) -> None:
        axis = self._axis(parent)
        if len(states) > len(self.axes[parent]):
            _allow(self.name, self.array.size // mix.shape[1] * len(states))
        self.array = np.moveaxis(np.tensordot(mix, self.array, (1, axis)), 0, axis)
        self.axes[parent] = tuple(states)

    def _grid(self, columns: Sequence[Label]) -> GridView:
        _allow(self.name, self.array.size)
        return _view(self.axes, itertools.product(*self.axes.values()), columns, self.array.reshape(-1, len(columns)))


class DiscreteDraft(ArrayDraft):
    def build(self) -> Node:
        return Discrete.from_array(
            self.name, self.states, self.array, list(self.axes), cuts=self.cuts, bounds=self.bounds, **self.notes
        )

    def grid(self) -> GridView:
        return self._grid(self.states)

    def drop_parent(self, parent: Label, belief: Belief) -> None:
        self.array = np.tensordot(belief(parent), self.array, (0, self._axis(parent)))
        del self.axes[parent]

    def restate(self, states: Sequence[Label], flow: Floats) -> None:
        """Row i of `flow` says where the probability of old state i goes. What goes nowhere is shared by the rest."""
        if len(states) > len(self.states):
            _allow(self.name, self.array.size // len(self.states) * len(states))
        array = self.array @ flow
        if not flow.any(axis=1).all():
            array = np.where(array.any(axis=-1, keepdims=True), array, 1.0)
            array /= array.sum(axis=-1, keepdims=True)
        self.states, self.array = list(states), array


class ContinuousDraft(ArrayDraft):
    """The last axis of `array` holds the intercept, the sd, and a weight for each of `on`."""

    def __init__(self, node: Continuous) -> None:
        super().__init__(node)
        self.on, self.scale = list(node.on), node.scale
        self.terms = dict(zip(node.on, node.terms, strict=True))

    def build(self) -> Node:
        intercepts, sds, weights = self.array[..., 0], self.array[..., 1], self.array[..., 2:]
        return Continuous.from_arrays(
            self.name, intercepts, weights, sds, list(self.axes), self.on, scale=self.scale, **self.notes
        )

    def grid(self) -> GridView:
        own = f" of {self.scale.text(self.name)}" if self.scale else ""
        terms = (self.terms.get(parent, f"× {parent}") for parent in self.on)
        return self._grid([f"{'intercept' if self.on else 'mean'}{own}", f"sd{own}", *terms])

    def add_parent(self, parent: Node) -> None:
        if parent.is_discrete:
            super().add_parent(parent)
        else:
            self.on.append(parent.name)
            self.terms |= {parent.name: f"× {parent.scale.text(parent.name)}"} if parent.scale else {}
            self.array = np.concatenate([self.array, np.zeros_like(self.array[..., :1])], axis=-1)

    def drop_parent(self, parent: Label, belief: Belief) -> None:
        """The variation that the parent explained joins the noise."""
        if parent in self.on:
            column, (mean, variance) = 2 + self.on.index(parent), belief(parent)
            weight, array = self.array[..., column], np.delete(self.array, column, axis=-1)
            array[..., 0] += weight * mean
            array[..., 1] = np.hypot(array[..., 1], weight * math.sqrt(variance))
            self.on.remove(parent)
        else:
            shares, cases = belief(parent), np.moveaxis(self.array, self._axis(parent), 0)
            means = cases[..., 0] + cases[..., 2:] @ np.array([belief(other)[0] for other in self.on])
            spread = cases[..., 1] ** 2 + (means - np.tensordot(shares, means, 1)) ** 2
            array = np.tensordot(shares, cases, 1)
            array[..., 1] = np.sqrt(np.tensordot(shares, spread, 1))
            del self.axes[parent]
        self.array = array

    def rename_parent(self, old: Label, new: Label) -> None:
        super().rename_parent(old, new)
        self.on = [new if parent == old else parent for parent in self.on]


class NoisyDraft(NodeDraft):
    """`effects` has an array for each of `axes`, with the effect of each of that parent's states in a row."""

    def __init__(self, node: NoisyMax) -> None:
        super().__init__(node)
        self.descending, self.leak, self.effects = node.descending, node.leak, list(node.effects)

    def build(self) -> Node:
        def named(row: Floats) -> dict[Label, float]:
            return dict(zip(self.states, row.tolist(), strict=True))

        idle, causes = self._idle(), {}
        for (parent, states), rows in zip(self.axes.items(), self.effects, strict=True):
            causes[parent] = {state: named(row) for state, row in zip(states, rows, strict=True) if any(row != idle)}
        return NoisyMax(self.name, self.states, causes, named(self.leak), descending=self.descending, **self.notes)

    def grid(self) -> GridView:
        rows = [("(leak)", ""), *((parent, state) for parent, states in self.axes.items() for state in states)]
        return _view(["Cause", "in state"], rows, self.states, np.vstack([self.leak, *self.effects]))

    def fill(self, values: Floats) -> None:
        starts = np.cumsum([1, *map(len, self.effects)])
        self.leak, self.effects = values[0], [values[start:end] for start, end in itertools.pairwise(starts)]

    def add_parent(self, parent: Node) -> None:
        self.axes[parent.name] = self._states_of(parent)
        self.effects.append(np.tile(self._idle(), (len(parent.states), 1)))

    def drop_parent(self, parent: Label, belief: Belief) -> None:
        """A cause that is left out of the model becomes part of the leak."""
        effect, upwards = belief(parent) @ self.effects.pop(self._axis(parent)), -1 if self.descending else 1
        self.leak = np.diff(self.leak[::upwards].cumsum() * effect[::upwards].cumsum(), prepend=0)[::upwards]
        del self.axes[parent]

    def restate_parent(self, parent: Label, states: Sequence[Label], mix: Floats) -> None:
        axis = self._axis(parent)
        self.axes[parent], self.effects[axis] = tuple(states), mix @ self.effects[axis]

    def restate(self, states: Sequence[Label], flow: Floats) -> None:
        self.states, self.leak, self.effects = list(states), self.leak @ flow, [rows @ flow for rows in self.effects]

    def _idle(self) -> Floats:
        """The row of a state that causes nothing."""
        return np.asarray(np.eye(len(self.states))[-1 if self.descending else 0])


DRAFTS: dict[str, Callable[[Any], NodeDraft]] = {
    Discrete.kind: DiscreteDraft,
    Continuous.kind: ContinuousDraft,
    NoisyMax.kind: NoisyDraft,
}
"""The kinds of node that can be edited. Any other is shown, moved and described, but keeps its distribution."""


def draft_of(node: Node) -> NodeDraft:
    if node.kind not in DRAFTS:
        raise ModelError(f"That would change {node.name!r}, and the workbench cannot edit a {node.kind} node")
    return DRAFTS[node.kind](node)


def grid_of(node: Node) -> GridView:
    if node.kind in DRAFTS:
        return draft_of(node).grid()
    table = node.parameter_table()
    if table.select_dtypes("number").empty:
        raise ModelError(f"{node.name!r} has no table. It is {table.iat[0, 0]!s}")
    _allow(node.name, table.size)
    given = [name for name in table.index.names if name is not None]
    return _view(given, table.index.to_frame().to_numpy(object)[:, : len(given)], table.columns, table.to_numpy(float))


def _view(given: Iterable[object], rows: Iterable[Any], columns: Iterable[object], values: Floats) -> GridView:
    labels = [list(map(str, row)) for row in rows]
    return GridView(given=list(map(str, given)), rows=labels, columns=list(map(str, columns)), values=values.tolist())


def _allow(name: Label, entries: int) -> None:
    if entries > limits.GRID_ENTRIES:
        raise TooLarge(
            f"That needs a table of {entries:,} parameters for {name!r}, and the workbench edits tables of up to "
            f"{limits.GRID_ENTRIES:,}"
        )
