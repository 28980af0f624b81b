"""The node protocol: what every kind of node declares, and what it may offer."""

import bisect
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, NoReturn, Self, TypeAlias, TypedDict, Unpack, cast

import numpy as np
from numpy.typing import NDArray

from sumout.arguments import is_finite
from sumout.arrays import Floats
from sumout.data.scales import LogScale
from sumout.distributions.categorical import Bins, as_floats
from sumout.errors import EvidenceError, ModelError, outside_bins
from sumout.immutable import Compared
from sumout.labels import Label, Labels, as_label
from sumout.network.nodes.origin import NotesWithOrigin, Origin
from sumout.shown import Shown

if TYPE_CHECKING:
    import pandas as pd

    from sumout.formula.tree import Expression

Ability: TypeAlias = Literal[
    "cpt",
    "factors",
    "linear_gaussian",
    "mechanism",
    "sample",
    "log_density",
    "statistics",
    "estimate",
    "anchored",
    "draws",
    "parameter_table",
]
Values: TypeAlias = NDArray[Any]
"""One variable in many cases: the positions of its states, or its numbers on its scale."""


class Notes(TypedDict, total=False):
    """What a node carries for people. None of it changes an answer."""

    title: str | None
    description: str | None
    position: Sequence[float] | None
    origin: Origin | None


class NodeFactor(NamedTuple):
    """The CPT of the last of `variables`, given the others. It is a node's distribution, or a part of it."""

    variables: Sequence[int]
    cpt: Floats
    parameters_given: tuple[Label, ...] | None = None
    """Where the entries are parameters of the node, the parents that the rows stand for."""
    beside: int | None = None
    """A hint for the elimination order: sum this auxiliary variable out at about the same time as that one."""


class LinearGaussian(NamedTuple):
    """For each combination of the states of `by`, a normal distribution around a linear function of `on`."""

    by: tuple[Label, ...]
    on: tuple[Label, ...]
    array: Floats
    """An axis for each of `by`, and a last one with the intercept, the sd and the weights."""


class Replayed(NamedTuple):
    """What stands in for the rows that a node was fitted to."""

    posterior: Any
    parents: Sequence[Values]
    """Their values in cases that the network drew."""
    n: int


class Estimation(NamedTuple):
    """What a node is told when it estimates its parameters."""

    prior: float = 1.0
    """The equivalent sample size of the Dirichlet prior: pseudo-counts, spread evenly over a CPT."""
    row_weight: float = 1.0
    """The weight that counts as one row. It is less than 1 where the weights are shares."""
    least_sds: Floats | float = 0.0
    """For each case of a linear Gaussian. EM would otherwise narrow one to nothing around a value that repeats."""
    improve: bool = False
    """The node is the last iterate of EM, so the estimate must fit the statistics no worse than it does."""
    pseudo_counts: Floats | None = None
    """For a `dirichlet` node, those of the hierarchical prior, shaped like its CPT. They take the place of `prior`."""


class Node(Compared, Shown):
    """One variable and its conditional distribution given its parents: the base of every kind of node.

    A kind declares its `kind`, its `role` and its domain, and overrides the abilities that it has. Other code asks
    `offers`, and never tests a node's class. `net[name]` gives a node.

    Args:
        name: The variable's name.
        parents: The names of its parents.
        title: A longer name to show.
        description: Any text.
        position: Where it is drawn, as (x, y).
        origin: From the `notes` of a loaded node whose place this one takes. Saving then keeps what the file held about
            it, such as its colour. It is no part of equality.

    Example:
        >>> node = sumout.example("asia")["Cancer"]
        >>> node.kind, node.states, node.parents
        ('discrete', ('no', 'yes'), ('Smoker',))
    """

    kind: ClassVar[str]
    """The kind's name, as model files spell it: "discrete", "noisy_max" or "continuous"."""
    role: ClassVar[Literal["chance", "decision", "utility"]] = "chance"
    """What the node stands for. A chance node is a random variable, a decision is chosen, and a utility is a worth."""
    # Which `statistics` it gives, if they are the counts of its CPT's cells or the `Moments` of its linear Gaussian
    # form. Those are gathered for many nodes at once, expected by EM, and kept for `update`.
    sufficient: ClassVar[Literal["counts", "moments"] | None] = None
    # If it has no such statistics, what each iteration of a fit gathers for its `estimate`: the `Derivatives` that its
    # `statistics` give at its present parameters, or the expected counts of those of its `factors` that hold any.
    iterative: ClassVar[Literal["derivatives", "factors"] | None] = None
    # Whether its parameters are the rows of its CPT, each with a Dirichlet prior.
    dirichlet: ClassVar[bool] = False
    name: Label
    """The variable's name."""
    parents: tuple[Label, ...]
    """The names of its parents."""
    is_discrete: bool = False
    """Whether the variable has states. If not, it is a real number."""
    states: tuple[Label, ...] = ()
    """The states in order. A continuous variable has none."""
    cuts: tuple[float, ...] | None = None
    """Where the states are bins of a number, the points between them. A cut belongs to the bin above it."""
    bounds: tuple[float, float] | None = None
    """The least and the greatest number that the bins hold, if the outer ones do not both go on for ever."""
    scale: LogScale | None = None
    """The `LogScale` of a continuous variable, if it has one. Its parameters and its children's weights are on it."""
    constraint: tuple[float, float] | None = None
    """The range of a continuous variable outside which the network rejects a whole case, if it has one."""
    parent_states: tuple[tuple[Label, ...], ...] | None = None
    """The states of each discrete parent. They are known once the node is in a network."""
    title: str | None
    """A longer name to show."""
    description: str | None
    """Any text."""
    position: tuple[float, float] | None
    """Where the node is drawn."""
    labels: Labels  # the states, for look-up by the label rule; only a discrete variable has them
    _origin: Origin | None = None

    def __init__(
        self,
        name: Label,
        parents: Iterable[Label] = (),
        title: str | None = None,
        description: str | None = None,
        position: Sequence[float] | None = None,
        origin: Origin | None = None,
    ) -> None:
        name = as_label(name, "A node's name")
        notes = _checked_notes(name, title, description, position, origin)
        self._set(name=name, parents=Labels(parents, "parent", repr(name)).values, **notes)

    @property
    def notes(self) -> Notes:
        """The title, description, position and any origin, as keyword arguments for a node's constructor."""
        notes = Notes(title=self.title, description=self.description, position=self.position)
        return cast(Notes, NotesWithOrigin(notes, origin=self._origin)) if self._origin else notes

    @property
    def y_is_up(self) -> bool:
        """Whether the node is from a file in which the y of a `position` grows upwards, as in Hugin and SamIam."""
        return self._origin is not None and self._origin.y_is_up

    @property
    @abstractmethod
    def n_parameters(self) -> int:
        """The number of free parameters."""

    @property
    def is_constant(self) -> bool:
        """Whether the node has no parents and is certain of one value, as after an intervention."""
        return False

    @property
    def is_fixed(self) -> bool:
        """Whether the node has no parameters to fit, as a gate or a formula has none. `fit` leaves it as it is."""
        return not self.offers("estimate") and not self.n_parameters

    def with_notes(self, **notes: Unpack[Notes]) -> Self:
        """Copy the node with other notes.

        Args:
            **notes: `title`, `description`, `position` and `origin`. Those left out stay, and None removes one.

        Returns:
            A node with the same distribution.

        Example:
            >>> sumout.example("asia")["Cancer"].with_notes(title="Lung cancer").title
            'Lung cancer'
        """
        return self._with(**_checked_notes(self.name, **(self.notes | notes)))

    def renamed(self, name: Label, parents: Sequence[Label]) -> Self:
        """This bound node under another name, for parents that have other names. It is then to be bound again.

        :meta private:
        """
        return self._with(name=name, parents=tuple(parents))

    def with_percentiles(self, percentiles: Sequence[float]) -> Self:
        """This node, whose bins, if it has any, know how the training values lay within them.

        :meta private:
        """
        bins = self.labels if self.is_discrete else None
        return self._with(labels=Bins(bins, bins.edges, percentiles)) if isinstance(bins, Bins) else self

    def index(self, value: object) -> int:
        """Find the state that a value means, by the label rule.

        Args:
            value: A state. On a node with bins, a number is a measurement.

        Returns:
            The state's position in `states`.

        Example:
            >>> sumout.Discrete("Age", {"child": 0.2, "adult": 0.8}, cuts=[18]).index(40)
            1
        """
        if self.cuts is not None and is_finite(value) and not isinstance(value, bool):
            if self.bounds and not self.bounds[0] <= value <= self.bounds[1]:
                raise EvidenceError(outside_bins(f"{float(value):.15g}", self.name, self.bounds))
            return bisect.bisect_right(self.cuts, float(value))
        if not self.is_discrete:
            self._lacks("states")
        return self.labels.index(value)

    def finding(self, position: int) -> Label:
        """The value that `index` takes to a position: the state, or with bins its text, which is no measurement.

        :meta private:
        """
        return self.states[position] if self.cuts is None else str(self.states[position])

    @abstractmethod
    def bind(self, parents: Sequence["Node"]) -> Self:
        """This node checked against its parents, one for each name in `self.parents`, and laid out in their order.

        :meta private:
        """

    def offers(self, ability: Ability) -> bool:
        """Tell whether this kind of node has an ability.

        Args:
            ability: The name of a method of the node protocol, such as "cpt" or "sample".

        Returns:
            Whether the method can be called.

        Example:
            >>> sumout.Continuous("Height", sumout.Linear(170, sd=10)).offers("cpt")
            False
        """
        return getattr(type(self), ability) is not getattr(Node, ability)

    def cpt(self) -> Floats:
        """Give the conditional probability table (CPT) of a discrete node that is in a network.

        Returns:
            An array whose axes are the parents in order, then the node.

        Example:
            >>> sumout.example("asia")["Cancer"].cpt().shape
            (2, 2)
        """
        self._lacks("CPT")

    def factors(self, variable: int, parents: Sequence[int], fresh: Iterator[int]) -> Iterable[NodeFactor]:
        """The distribution as CPTs, for the numbers of the node and its parents. `fresh` numbers auxiliary variables.

        :meta private:
        """
        self._lacks("factors")

    def linear_gaussian(self) -> LinearGaussian:
        """The distribution of a conditional linear Gaussian node.

        :meta private:
        """
        self._lacks("linear Gaussian form")

    def mechanism(self) -> "Expression":
        """The variable as a lowered expression of its parents and of independent draws, all as `Values` hold them.

        :meta private:
        """
        self._lacks("mechanism")

    def equations(self, parents: Sequence["Node"], varying: Collection[Label], names: Iterator[str]) -> list["Node"]:
        """The node's mechanism: nodes with its distribution, none of which has noise if it depends on `varying`.

        The last has this node's name, and `names` has some for the others. The list is empty if the kind fixes none.

        :meta private:
        """
        return []

    def sample(self, n: int, parents: Sequence[Values], rng: "np.random.Generator") -> Values:
        """Draw the variable in `n` cases, given the values of each parent in them.

        :meta private:
        """
        self._lacks("sampler")

    def log_density(self, values: Values, parents: Sequence[Values]) -> Floats:
        """The log probability, or log density, of each case's value given those of the parents.

        :meta private:
        """
        self._lacks("density")

    def statistics(self, values: Values, parents: Sequence[Values], weights: Floats | None) -> Any:
        """The sufficient statistics of complete cases. Those of two sets of cases must merge with `+`.

        :meta private:
        """
        self._lacks("sufficient statistics")

    def estimate(self, statistics: Any, estimation: Estimation) -> "Node":
        """This node with the parameters that the statistics favour: the M-step, and all of a fit to complete rows.

        :meta private:
        """
        self._lacks("estimator")

    def started(self, scales: Sequence[Sequence[float]], afresh: bool, rng: "np.random.Generator | None") -> Self:
        """The first iterate of an `iterative` fit: near this node, or `afresh`, and then at random if there is `rng`.

        `scales` has the mean and the sd of each parent that is continuous.

        :meta private:
        """
        return self

    def halfway(self, other: Self) -> Self:
        """Between two iterates of a fit by `derivatives`, whose steps may overshoot.

        :meta private:
        """
        return self

    def slopes(self) -> dict[Label, Floats]:
        """A node that is fitted by `derivatives` depends on a linear score for each state but the first. These are
        the weights of each continuous parent in those.

        :meta private:
        """
        self._lacks("linear scores")

    def borrows(self, statistics: Any, estimation: Estimation) -> bool:
        """Whether `estimate` gives some case the pooled estimate, for lack of rows.

        :meta private:
        """
        return False

    def log_likelihood(self, statistics: Any) -> float:
        """Of the cases behind the statistics. A kind that has `estimate` needs it.

        :meta private:
        """
        self._lacks("likelihood")

    def anchored(self, posterior: Any, row_weight: float = 1.0) -> Self:
        """This node with the posterior that it kept as the prior of its next fit, or for None with the usual prior.

        :meta private:
        """
        self._lacks("posterior to go on from")

    def anchoring_error(self, before: Replayed, moved: Self, after: Replayed, prior: float) -> float:
        """How many standard errors `moved`, which was fitted `anchored` here, may lie from a fit to all the rows.

        :meta private:
        """
        self._lacks("posterior to go on from")

    def log_prior(self, prior: float) -> float:
        """What `estimate` adds to the log-likelihood in the objective that it maximises.

        :meta private:
        """
        return 0.0

    def with_array(self, array: Floats) -> Self:
        """This bound node with other parameters, laid out as it holds its own. They are not checked.

        :meta private:
        """
        return self._with(_array=array)

    def draws(
        self, statistics: Any, shown: Floats | None, estimation: Estimation, n: int, rng: "np.random.Generator"
    ) -> Iterable["Node"]:
        """`n` nodes from the posterior of this fitted one's parameters, given what its `Provenance` keeps.

        :meta private:
        """
        self._lacks("posterior of its parameters")

    def information(self, values: Values, parents: Sequence[Values], weights: Floats | None) -> Floats:
        """The Fisher information of complete cases, at the end of an `iterative` fit.

        :meta private:
        """
        self._lacks("Fisher information")

    def loadings(self, information: Floats, estimation: Estimation) -> Floats:
        """From the `information` of all cases, the matrix of the `Loadings` that are kept for `draws`.

        :meta private:
        """
        self._lacks("Fisher information")

    @property
    def n_loadings(self) -> int:
        """How many rows that matrix has.

        :meta private:
        """
        return 0

    def parameter_table(self) -> "pd.DataFrame":
        """Give the parameters with their labels, to read or to show.

        Returns:
            A row for each combination of the discrete parents' states, or for each cause of a noisy-MAX node. The
            columns are the states, or the intercept, the sd and the weights.

        Example:
            >>> float(sumout.example("asia")["Cancer"].parameter_table().loc["yes", "yes"])
            0.1
        """
        self._lacks("table of parameters")

    def __repr__(self) -> str:
        domain = f"states {list(self.states)}, " * self.is_discrete
        return f"<{type(self).__name__} {self.name!r}: {domain}parents {list(self.parents)}>"

    def _set_states(self, states: Iterable[Label], cuts: Sequence[float] | None = None) -> None:
        """Declare the variable discrete."""
        labels = Labels(states, "state", repr(self.name))
        if not labels:
            raise ModelError(f"{self.name!r} has no states; give it at least one")
        if cuts is not None:
            points = as_floats(cuts, f"The cuts of {self.name!r}")
            if points.shape != (len(labels) - 1,) or not np.isfinite(points).all() or (np.diff(points) <= 0).any():
                raise ModelError(
                    f"{self.name!r} has {len(labels)} states, so it needs {len(labels) - 1} finite cuts in rising "
                    f"order, not {cuts!r}"
                )
            cuts = tuple(points.tolist())
            labels = Bins(labels, [-np.inf, *cuts, np.inf])
        self._set(is_discrete=True, labels=labels, states=labels.values, cuts=cuts)

    def _set_bounds(self, bounds: Sequence[float] | None) -> None:
        """Close the outer bins of a variable that has its cuts."""
        if bounds is None:
            return
        ends = as_floats(bounds, f"The bounds of {self.name!r}")
        if self.cuts is None or ends.shape != (2,) or not (np.diff([ends[0], *self.cuts, ends[1]]) >= 0).all():
            raise ModelError(
                f"The bounds of {self.name!r} must be two numbers on either side of its cuts, not {bounds!r}"
            )
        if np.isfinite(ends).any():
            self._set(bounds=tuple(ends.tolist()), labels=Bins(self.labels, [ends[0], *self.cuts, ends[1]]))

    def _lacks(self, what: str) -> NoReturn:
        raise ModelError(f"{self.name!r} is a {type(self).__name__} node, which has no {what}")


def as_note(text: object, what: str) -> str | None:
    if text is not None and not isinstance(text, str):
        raise ModelError(f"{what} must be text, not {text!r}")
    return text


def _checked_notes(
    name: Label, title: object, description: object, position: Sequence[float] | None, origin: object = None
) -> dict[str, Any]:
    """The attributes that hold these notes."""
    if not isinstance(origin, Origin | None):
        raise ModelError(f"The origin of {name!r} must come from the notes of a node, and cannot be {origin!r}")
    if position is not None:
        point = as_floats(position, f"The position of {name!r}")
        if point.shape != (2,) or not np.isfinite(point).all():
            raise ModelError(f"The position of {name!r} must be two finite numbers, not {position!r}")
        position = tuple(point.tolist())
    return {
        "title": as_note(title, f"The title of {name!r}"),
        "description": as_note(description, f"The description of {name!r}"),
        "position": position,
        "_origin": origin,
    }
