"""Findings, from the user's labels to positions and weights."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from sumout.arguments import is_finite
from sumout.arrays import Codes, Floats
from sumout.data.scales import log_jacobian
from sumout.distributions.categorical import Bins, state_numbers
from sumout.engine.model import CompiledNetwork, Evidence, Model
from sumout.errors import EvidenceError, listing
from sumout.immutable import Compared
from sumout.labels import Label, Labels
from sumout.network.nodes.node import Node


class Likelihood(Compared):
    """Soft (virtual) evidence on a discrete variable.

    Args:
        weights: For each state, how probable some observation would be under it. Only the ratios move beliefs.

    Example:
        >>> sumout.example("asia").given({"Smoker": sumout.Likelihood({"yes": 3, "no": 1})}).marginal("Smoker")
        {'no': 0.25, 'yes': 0.75}
    """

    weights: Mapping[Any, float]

    def __init__(self, weights: Mapping[Any, float]) -> None:
        if not isinstance(weights, Mapping):
            raise EvidenceError(f"A Likelihood maps each state to a weight, not {weights!r}")
        for state, weight in weights.items():
            if not (is_finite(weight) and weight >= 0):
                raise EvidenceError(f"The likelihood of {state!r} must be a finite number, 0 or more, not {weight!r}")
        self._set(weights=MappingProxyType({state: float(weight) for state, weight in weights.items()}))

    def _identity(self) -> frozenset[tuple[Any, float]]:
        return frozenset(self.weights.items())

    def __reduce__(self) -> tuple[Any, ...]:
        return Likelihood, (dict(self.weights),)

    def __repr__(self) -> str:
        return f"Likelihood({dict(self.weights)})"


class Between(Compared):
    """Evidence that a number lies in an interval, whose ends are included.

    It is for a continuous variable, for one whose states are numbers, and for one with bins if its ends are cuts.

    Args:
        low: The least value, or None for no limit.
        high: The greatest value, or None for no limit.

    Example:
        >>> net = sumout.Network([sumout.Continuous("Temp", sumout.Linear(90, sd=5))])
        >>> round(net.given({"Temp": sumout.Between(100, None)}).marginal("Temp").mean, 1)
        101.9
    """

    low: float | None
    high: float | None

    def __init__(self, low: float | None = None, high: float | None = None) -> None:
        ends = [
            None if isinstance(end, float) and end == far else end for end, far in ((low, -math.inf), (high, math.inf))
        ]
        if not all(end is None or (is_finite(end) and not isinstance(end, bool)) for end in ends):
            raise EvidenceError(f"The ends of an interval are numbers, or None for no limit, not {low!r} and {high!r}")
        first, last = (None if end is None else float(end) for end in ends)
        if first is not None and last is not None and first > last:
            raise EvidenceError(f"An interval has its lower end first, and {low!r} is above {high!r}")
        self._set(low=first, high=last)

    def _identity(self) -> tuple[float, float]:
        return -math.inf if self.low is None else self.low, math.inf if self.high is None else self.high

    def __repr__(self) -> str:
        return f"Between({self.low!r}, {self.high!r})"


_SOFT = Likelihood, Between, set, frozenset, list, tuple, Mapping


class Findings:
    """Checked evidence. Each mapping is keyed by the variable's position among the nodes."""

    def __init__(self, names: Labels, nodes: Sequence[Node], evidence: Mapping[Any, object] | None) -> None:
        if evidence is not None and not has_items(evidence):
            raise EvidenceError(f"Evidence is a mapping from variable to state, not {type(evidence).__name__}")
        self.states: dict[int, int] = {}
        self.weights: dict[int, Floats] = {}
        """For a likelihood or a set of allowed states: a weight for each state."""
        self.numbers: dict[int, float] = {}
        """For a continuous variable, on its scale."""
        self.intervals: dict[int, tuple[float, float]] = {}
        """For a continuous variable, on its scale, the ends of a `Between`."""
        self.log_jacobian = 0.0
        """Added to the log density of `numbers`, it gives that of the values as the user gave them."""
        self._nodes = nodes
        self._values: dict[int, object] = {}  # in the order given; None for a state, which is spelt on demand
        if type(evidence) is dict and (states := _plain_states(names, nodes, evidence)):
            self.states, self._values = states, dict.fromkeys(states)
            return
        for name, value in () if evidence is None else evidence.items():
            variable = names.index(name)
            node = nodes[variable]
            if variable in self._values:
                raise EvidenceError(f"The evidence names {node.name!r} twice")
            try:
                if node.is_discrete and (type(value) is str or not isinstance(value, _SOFT)):
                    self.states[variable], self._values[variable] = node.index(value), None
                else:
                    self._values[variable] = self._add(variable, node, value)
            except EvidenceError:
                if node.is_discrete and _is_missing(value):
                    raise EvidenceError(f"{value} is not a state of {node.name!r}; leave out what is unknown") from None
                raise

    @cached_property
    def labelled(self) -> dict[Label, object]:
        """Every finding, spelt as the model spells it."""
        nodes, states = self._nodes, self.states
        return {nodes[v].name: nodes[v].finding(states[v]) if v in states else x for v, x in self._values.items()}

    def packed(self, compiled: CompiledNetwork) -> Evidence:
        """The evidence as the engine reads it."""
        return compiled.evidence(self.states, self.weights, self.numbers)

    def applied(self, compiled: CompiledNetwork) -> tuple[Model, Codes]:
        """The discrete factors with the likelihoods multiplied in, and the observed states."""
        model = compiled.discrete
        if not compiled.continuous_positions:  # positions are the engine's numbers; this saves a tenth of a small query
            codes = model.no_evidence()
            entries = codes.data  # twice as quick as making arrays of the positions and the states
            for variable, state in self.states.items():
                entries[variable] = state
            return model.weighted(self.weights), codes
        codes, likelihoods, _ = self.packed(compiled)
        return model.weighted(likelihoods), codes

    def _add(self, variable: int, node: Node, value: Any) -> object:
        """Take in a number, a set of states or a likelihood, and give it as the model spells it."""
        if isinstance(value, Between):
            if node.is_discrete:
                return self._add(variable, node, _states_within(node, *value._identity()))
            low, high = value._identity()
            if node.scale:  # what would fall below 0 counts as 0
                low, high = float(node.scale.apply(low)) if low > 0 else -math.inf, float(node.scale.apply(high))
            self.intervals[variable] = low, high
            return value
        if not node.is_discrete:
            if isinstance(value, bool) or not is_finite(value):
                raise EvidenceError(f"{node.name!r} is continuous, so it takes a finite number, not {value!r}")
            self.numbers[variable] = number = float(value)
            if node.scale:
                if node.scale.excludes(number):
                    raise EvidenceError(node.scale.refusal(node.name, number))
                self.numbers[variable] = float(node.scale.apply(number))
                self.log_jacobian += float(log_jacobian([node.scale], [self.numbers[variable]]))
            return number
        if isinstance(value, Mapping):
            raise EvidenceError(f"For soft evidence on {node.name!r}, write Likelihood({dict(value)})")
        weights = self.weights[variable] = np.zeros(len(node.states))
        if not isinstance(value, Likelihood):
            weights[[node.index(state) for state in value]] = 1
            return tuple(map(node.finding, np.flatnonzero(weights).tolist()))
        positions = [node.labels.index(state) for state in value.weights]
        if sorted(positions) != list(range(len(weights))):
            raise EvidenceError(f"Soft evidence on {node.name!r} needs one weight for each of {listing(node.states)}")
        weights[positions] = list(value.weights.values())
        return Likelihood(dict(zip(node.states, weights.tolist(), strict=True)))


def interventions(names: Labels, nodes: Sequence[Node], settings: Mapping[Any, object]) -> Findings:
    findings = Findings(names, nodes, settings)
    for variable in (*findings.weights, *findings.intervals):
        what = "state" if nodes[variable].is_discrete else "number"
        raise EvidenceError(f"An intervention sets {nodes[variable].name!r} to a single {what}")
    return findings


def _plain_states(names: Labels, nodes: Sequence[Node], evidence: dict[Any, Any]) -> dict[int, int] | None:
    """The usual evidence, in which every finding is a state and all is text that is spelt as in the model."""
    positions = names._by_text
    try:
        return {(v := positions[name]): nodes[v].labels._by_text[state] for name, state in evidence.items()}
    except (KeyError, TypeError, AttributeError):
        return None


def _states_within(node: Node, low: float, high: float) -> list[Label]:
    if (numbers := state_numbers(node.labels)) is not None:
        return [state for state, number in zip(node.states, numbers, strict=True) if low <= number <= high]
    if not isinstance(node.labels, Bins):
        raise EvidenceError(
            f"The states of {node.name!r} are no numbers, so give a set of them in place of an interval"
        )
    edges = node.labels.edges
    if any(edges[0] < end < edges[-1] and end not in edges for end in (low, high)):
        raise EvidenceError(f"{node.name!r} has bins, so an interval must end at its cuts: {listing(edges[1:-1])}")
    return [node.finding(at) for at in range(len(node.states)) if low <= edges[at] and edges[at + 1] <= high]


def has_intervals(evidence: Any) -> bool:
    return has_items(evidence) and any(isinstance(value, Between) for _, value in evidence.items())


def has_items(evidence: object) -> bool:
    """A mapping, or one row of a pandas frame."""
    return isinstance(evidence, (dict, Mapping)) or (hasattr(evidence, "items") and getattr(evidence, "ndim", 0) == 1)


def _is_missing(value: object) -> bool:
    return not isinstance(value, str | int) and str(value) in ("None", "nan", "<NA>")


def finding_text(name: Label, value: object) -> str:
    """A finding in words, such as `Nose=yes`."""
    if isinstance(value, Between):
        low, high = value._identity()
        if math.isinf(low) != math.isinf(high):
            return f"{name}>={low:.15g}" if math.isinf(high) else f"{name}<={high:.15g}"
        return f"{name} in [{low:.15g}, {high:.15g}]"
    if isinstance(value, tuple):
        return f"{name} in {{{', '.join(map(str, value))}}}"
    return f"{name}={value}"
