"""A CPT with continuous parents, each of which counts by the bin in which it falls."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sumout.arrays import Floats, frozen, logarithm
from sumout.distributions.categorical import as_floats, state_numbers
from sumout.errors import ModelError
from sumout.labels import Label, Labels, bin_names
from sumout.network.nodes.categorical import Categorical
from sumout.network.nodes.discrete import Discrete
from sumout.network.nodes.node import Ability, Estimation, Node, Values

if TYPE_CHECKING:
    import pandas as pd


class Binned(Categorical):
    """A discrete variable whose CPT has a row for each bin of a continuous parent. The parent itself stays a number.

    Args:
        node: The variable, written as if those parents were discrete. With the cuts 0 and 30 the states of one are
            "< 0", "0 to 30" and ">= 30".
        by: Maps each such parent to its cuts. A cut belongs to the bin above it.

    Example:
        >>> rows = {"< 0": {"icy": 0.6, "dry": 0.4}, ">= 0": {"dry": 1}}
        >>> sumout.Binned(sumout.Discrete("Road", rows, parents=["Temp"]), by={"Temp": [0]})
        <Binned 'Road': states ['icy', 'dry'], parents ['Temp']>
    """

    kind = "binned"
    sufficient = None
    _table: Node  # once bound, a `Discrete` whose parents are the bins
    _cuts: tuple[tuple[float, ...] | None, ...]  # by parent
    # By parent, once bound: the bin of each state of a discrete one, or the cuts on the scale of a continuous one.
    _bins: tuple[Values, ...] = ()

    def __init__(self, node: Node, by: Mapping[Any, Sequence[float]]) -> None:
        if not (isinstance(node, Node) and node.is_discrete and isinstance(by, Mapping) and by):
            raise ModelError("Binned takes a discrete node and the cuts of its continuous parents, by={parent: [cuts]}")
        super().__init__(node.name, node.parents, **node.notes)
        self._set_states(node.states, node.cuts)
        self._set_bounds(node.bounds)
        names = Labels(node.parents, "parent", repr(node.name))
        given = {names.index(parent, ModelError): self._checked(parent, cuts) for parent, cuts in by.items()}
        bare = node.with_notes(title=None, description=None, position=None)
        self._set(_table=bare, _cuts=tuple(map(given.get, range(len(names)))))

    @property
    def by(self) -> dict[Label, tuple[float, ...]]:
        """The cuts of each parent that has any."""
        return {parent: cuts for parent, cuts in zip(self.parents, self._cuts, strict=True) if cuts is not None}

    @property
    def array(self) -> Floats:
        """The CPT, read-only, with an axis for the bins or the states of each parent, and a last one for the node."""
        return self._table.cpt()

    @property
    def row_labels(self) -> tuple[tuple[Label, ...], ...] | None:
        """The names of the bins or the states of each parent. They are known once the node is in a network."""
        return self._table.parent_states

    @staticmethod
    def bin_names(cuts: Sequence[float], bounds: Sequence[float] | None = None) -> list[str]:
        """Name bins after their ranges.

        Args:
            cuts: The points between the bins.
            bounds: The least and the greatest number, if the outer bins end.

        Returns:
            A name for each bin.

        Example:
            >>> sumout.Binned.bin_names([0, 30])
            ['< 0', '0 to 30', '>= 30']
        """
        low, high = bounds or (-math.inf, math.inf)
        return bin_names([low, *cuts, high])

    @property
    def n_parameters(self) -> int:
        return self._table.n_parameters

    def offers(self, ability: Ability) -> bool:
        if ability in ("cpt", "factors"):
            return len(self.parent_states or ()) == len(self.parents)
        return super().offers(ability)

    def bind(self, parents: Sequence[Node]) -> Self:
        pairs = list(zip(parents, self._cuts, strict=True))
        self._require_discrete([parent for parent, cuts in pairs if cuts is None])
        table = self._table.bind([parent if cuts is None else _bins_of(parent.name, cuts) for parent, cuts in pairs])
        return self._with(
            parents=table.parents,
            parent_states=tuple(parent.states for parent in parents if parent.is_discrete),
            _table=table if table.kind == "discrete" else _expanded(table),
            _bins=tuple(itertools.starmap(self._binning, pairs)),
        )

    def renamed(self, name: Label, parents: Sequence[Label]) -> Self:
        return super().renamed(name, parents)._with(_table=self._table.renamed(name, parents))

    def cpt(self) -> Floats:
        if not self.offers("cpt"):
            self._lacks("CPT over states while it has a continuous parent; see its array")
        return frozen(self.array[np.ix_(*self._bins)])

    def log_probabilities(self, n: int, parents: Sequence[Values]) -> Floats:
        """(states, cases), given the values of each parent in `n` cases.

        :meta private:
        """
        return logarithm(self._rows_for(n, parents).T)

    def equations(self, parents: Sequence[Node], varying: Collection[Label], names: Iterator[str]) -> list[Node]:
        return [self] if self._table.equations(parents, varying, names) else []

    def parameter_table(self) -> "pd.DataFrame":
        return self._table.parameter_table()

    def statistics(self, values: Values, parents: Sequence[Values], weights: Floats | None) -> Any:
        return self._table.statistics(values, self._index(parents), weights)

    def estimate(self, statistics: Any, estimation: Estimation) -> Self:
        return self._with(_table=self._table.estimate(statistics, estimation))

    def log_likelihood(self, statistics: Any) -> float:
        return self._table.log_likelihood(statistics)

    def log_prior(self, prior: float) -> float:
        return self._table.log_prior(prior)

    def _rows_for(self, n: int, parents: Sequence[Values]) -> Floats:
        return np.broadcast_to(self.array[self._index(parents)], (n, len(self.states)))

    def _index(self, parents: Sequence[Values]) -> tuple[Values, ...]:
        return tuple(
            bins[values] if bins.dtype.kind == "i" else np.searchsorted(bins, values, side="right")
            for bins, values in zip(self._bins, parents, strict=True)
        )

    def _binning(self, parent: Node, cuts: tuple[float, ...] | None) -> Values:
        if cuts is None:
            return np.arange(len(parent.states))
        if not parent.is_discrete:
            points = np.array(cuts, np.float64)
            return np.where(points > 0, parent.scale.apply(points), -np.inf) if parent.scale else points
        if parent.cuts is not None or (numbers := state_numbers(parent.labels)) is None:
            raise ModelError(f"The states of {parent.name!r} are no numbers, so {self.name!r} cannot cut it into bins")
        return np.searchsorted(cuts, numbers, side="right")

    def _checked(self, parent: Label, cuts: Sequence[float]) -> tuple[float, ...]:
        points = as_floats(cuts, what := f"The cuts of {parent!r} in {self.name!r}")
        if points.ndim != 1 or not np.isfinite(points).all() or (np.diff(points) <= 0).any():
            raise ModelError(f"{what} must be a list of finite numbers in rising order, not {cuts!r}")
        return tuple(points.tolist())

    def _identity(self) -> tuple[object, ...]:
        return self._table, self._cuts, repr(self.notes)


def _bins_of(name: Label, cuts: Sequence[float]) -> Node:
    """What stands in for a continuous parent. Only its states matter."""
    return Discrete(name, dict.fromkeys(Binned.bin_names(cuts), 1 / (len(cuts) + 1)))


def _expanded(node: Node) -> Node:
    full = Discrete.from_array(node.name, node.states, node.cpt(), node.parents, cuts=node.cuts, bounds=node.bounds)
    return full._with(parent_states=node.parent_states)
