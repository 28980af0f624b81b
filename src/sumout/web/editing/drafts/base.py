"""What the drafts of all kinds of node have in common."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, TypeVar

import numpy as np

from sumout import Label, Message, ModelError, Node, Remedy
from sumout.web.editing.grids import GridView, grid_view, require_editable_size, shown_grid
from sumout.web.editing.priors import Floats, Priors
from sumout.web.editing.restatements import Restatement

_Item = TypeVar("_Item")


class NodeDraft(ABC):
    """An edit that a kind cannot take raises a `ModelError` that says what to do first."""

    form: ClassVar[str]
    """Which editor suits it: its kind, or for a utility also weighted_sum or formula."""
    takes_cuts: ClassVar[bool] = False

    def __init__(self, node: Node) -> None:
        self.original = node
        self.name, self.notes, self.states = node.name, node.notes, node.states
        self.cuts, self.bounds = node.cuts, node.bounds

    @abstractmethod
    def build(self) -> Node: ...

    @abstractmethod
    def add_parent(self, parent: Node) -> None:
        """The new parent starts with no effect, where the kind allows that."""

    @abstractmethod
    def drop_parent(self, parent: Label, priors: Priors) -> None:
        """Average over the parent's prior, where the kind allows that."""

    @abstractmethod
    def rename_parent(self, old: Label, new: Label) -> None: ...

    @abstractmethod
    def restate_parent(self, parent: Label, change: Restatement) -> None: ...

    def retype_parent(self, parent: Node) -> None:
        """A parent has become a number, or has ceased to be one, or is on another scale."""
        becomes = "have states" if parent.is_discrete else "be a plain number"
        raise ModelError(
            f"{parent.name!r} would then {becomes}, which the parameters of its child {self.name!r} do not suit. "
            "Remove that arc first"
        )

    def restate(self, change: Restatement) -> None:
        """Take other states."""
        self.states = change.new

    def bound_by(self, bounds: tuple[float, float] | None) -> None:
        """Close the outer bins."""
        if bounds:
            raise ModelError(f"Only the bins of a CPT can have bounds. Turn {self.name!r} into a CPT first")

    def vacancy(self) -> int:
        """Where a new state goes."""
        return len(self.states)

    def heir(self, at: int) -> int | None:
        """The state that takes the probability of one that is removed. With None, all the others share it."""
        return None

    def grid(self) -> GridView:
        return shown_grid(self.original)

    def fill(self, values: Floats) -> None:
        """Take the values of a grid."""
        raise self._no_table()

    def _no_table(self) -> ModelError:
        return ModelError(f"{self.name!r} is a {self.form}, which has no table to edit")

    def _states_of(self, parent: Node) -> tuple[Label, ...]:
        if not parent.is_discrete:
            raise ModelError(
                Message(
                    f"{self.name!r} has states, so it can take the continuous parent {parent.name!r} only by bins of "
                    "that, or as a logistic node",
                    Remedy("choose one of those", "kind", choices=("binned", "logistic")),
                )
            )
        return parent.states


class ArrayDraft(NodeDraft):
    """A node with a row of parameters for each combination of its discrete parents' states."""

    def __init__(self, node: Node, array: Floats) -> None:
        super().__init__(node)
        self.array, self.axes = array, axes_of(node)

    def fill(self, values: Floats) -> None:
        self.array = values.reshape(self.array.shape)

    def add_parent(self, parent: Node) -> None:
        self._add_axis(parent.name, self._states_of(parent))

    def drop_parent(self, parent: Label, priors: Priors) -> None:
        self._average(parent, priors.shares(parent))

    def rename_parent(self, old: Label, new: Label) -> None:
        self.axes = rekeyed(self.axes, old, new)

    def restate_parent(self, parent: Label, change: Restatement) -> None:
        axis = self._axis(parent)
        if len(change.new) > len(change.old):
            require_editable_size(self.name, self.array.size // len(change.old) * len(change.new))
        self.array = np.moveaxis(np.tensordot(change.mix, self.array, (1, axis)), 0, axis)
        self.axes[parent] = change.new

    def _axis(self, parent: Label) -> int:
        return list(self.axes).index(parent)

    def _add_axis(self, parent: Label, states: Sequence[Label]) -> None:
        require_editable_size(self.name, self.array.size * len(states))
        self.axes[parent] = tuple(states)
        self.array = np.repeat(self.array[..., None, :], len(states), axis=-2)

    def _average(self, parent: Label, shares: Floats) -> None:
        self.array = np.tensordot(shares, self.array, (0, self._axis(parent)))
        del self.axes[parent]

    def _grid(self, columns: Sequence[Label]) -> GridView:
        require_editable_size(self.name, self.array.size)
        rows = itertools.product(*self.axes.values())
        return grid_view(self.axes, rows, columns, self.array.reshape(-1, len(columns)))


def axes_of(node: Node) -> dict[Label, tuple[Label, ...]]:
    """The states of each discrete parent, for a kind whose discrete parents come first."""
    return dict(zip(node.parents, node.parent_states or (), strict=False))


def rekeyed(items: dict[Label, _Item], old: Label, new: Label) -> dict[Label, _Item]:
    return {new if key == old else key: item for key, item in items.items()}


def needs_formula(problem: str) -> ModelError:
    return ModelError(Message(problem, Remedy("write the formula", "formula")))
