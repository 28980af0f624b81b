"""The base of discrete nodes with discrete parents, whose other abilities all follow from their CPT."""

import itertools
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeVar

import numpy as np

from sumout.arrays import Floats, logarithm
from sumout.distributions.categorical import as_floats
from sumout.errors import ModelError
from sumout.labels import Label, Labels
from sumout.network.nodes.node import Node, NodeFactor, Values
from sumout.network.nodes.tabular import labelled_rows

if TYPE_CHECKING:
    import pandas as pd

_Item = TypeVar("_Item")


class Categorical(Node):
    """A kind calls `_set_states` and defines `cpt`. If that can be large, it overrides `factors` and `_rows_for`.

    To be fitted it defines `estimate`, from counts that are shaped like its CPT.
    """

    sufficient: ClassVar[Literal["counts", "moments"] | None] = "counts"

    @abstractmethod
    def cpt(self) -> Floats: ...

    def bind(self, parents: Sequence[Node]) -> Self:
        self._require_discrete(parents)
        return self._with(
            parents=tuple(parent.name for parent in parents), parent_states=tuple(parent.states for parent in parents)
        )

    def factors(self, variable: int, parents: Sequence[int], fresh: Iterator[int]) -> Iterable[NodeFactor]:
        return [NodeFactor([*parents, variable], self.cpt(), self.parents)]

    def sample(self, n: int, parents: Sequence[Values], rng: "np.random.Generator") -> Values:
        cumulative = self._rows_for(n, parents).cumsum(axis=1)
        return np.asarray((cumulative <= rng.random((n, 1)) * cumulative[:, -1:]).sum(axis=1))

    def log_density(self, values: Values, parents: Sequence[Values]) -> Floats:
        return logarithm(self._rows_for(len(values), parents)[np.arange(len(values)), values])

    def statistics(self, values: Values, parents: Sequence[Values], weights: Floats | None) -> Any:
        counts = np.zeros([*map(len, self._axes()), len(self.states)])
        np.add.at(counts, (*parents, values), 1.0 if weights is None else weights)
        return counts

    def log_likelihood(self, statistics: Floats) -> float:
        return float((statistics * logarithm(np.where(statistics > 0, self.cpt(), 1.0))).sum())

    def log_prior(self, prior: float) -> float:
        cpt = self.cpt()
        return prior * float(np.log(cpt[cpt > 0]).sum()) / cpt.size

    def parameter_table(self) -> "pd.DataFrame":
        return labelled_rows(self.cpt(), itertools.product(*self._axes()), self.parents, self.states)

    def _rows_for(self, n: int, parents: Sequence[Values]) -> Floats:
        """The CPT's row for each of `n` cases."""
        return np.broadcast_to(self.cpt()[tuple(parents)], (n, len(self.states)))

    def _axes(self) -> tuple[tuple[object, ...], ...]:
        if self.parents and self.parent_states is None:
            raise ModelError(f"The rows of {self.name!r} have no order until it is in a network; use net[name]")
        return self.parent_states or ()

    def _by_state(self, parent: Node, given: Mapping[Any, _Item], noun: str) -> dict[Label, _Item]:
        """What is given for some states of a parent, keyed by its own labels and in their order."""
        try:
            by_position = {parent.labels.index(state, ModelError): item for state, item in given.items()}
        except ModelError as error:
            raise ModelError(f"In the {noun} of {self.name!r}: {error}") from None
        if len(by_position) < len(given):
            raise ModelError(f"The {noun} of {self.name!r} name one state of {parent.name!r} twice")
        return {parent.states[position]: by_position[position] for position in sorted(by_position)}

    def _require_discrete(self, parents: Sequence[Node]) -> None:
        for parent in parents:
            if not parent.is_discrete:
                raise ModelError(
                    f"The discrete node {self.name!r} cannot have the continuous parent {parent.name!r}. Make it a "
                    f"logistic node or a formula, reverse the arc, or cut {parent.name!r} into bins"
                )


def as_row(given: Mapping[Any, float], states: Labels, what: str, advice: str = "") -> tuple[Floats, list[int]]:
    """A mapping from states to numbers as a row with 0 for the other states, and the positions that it named."""
    try:
        positions = [states.index(state, ModelError) for state in given]
    except ModelError as error:
        raise ModelError(f"{what}: {error}{advice}") from None
    entries, row = as_floats(list(given.values()), what), np.zeros(len(states))
    if len(set(positions)) < len(positions) or entries.ndim != 1:
        raise ModelError(f"{what} must give one number for each state, once")
    row[positions] = entries
    return row, positions
