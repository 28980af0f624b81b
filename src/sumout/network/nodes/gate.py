"""A logic gate: AND, OR, or k of n."""

import functools
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, Unpack

import numpy as np

from sumout import memory
from sumout.arguments import as_count, listed
from sumout.arrays import Floats, frozen
from sumout.errors import ModelError
from sumout.labels import Label, as_label
from sumout.network.nodes.categorical import Categorical
from sumout.network.nodes.node import Node, NodeFactor, Notes, Values
from sumout.network.nodes.tabular import labelled_rows

if TYPE_CHECKING:
    import pandas as pd

_ONE_DIGIT = 24
"""The most that a single variable counts to. Its CPTs grow with the square of that."""


class _Addend(NamedTuple):
    """An engine variable, and what each of its states adds to a count."""

    variable: int
    amounts: tuple[int, ...]


class Gate(Categorical):
    """A logic gate, which is in its second state exactly when enough of its inputs are active.

    It covers OR, AND and k of n. Inference never makes its full CPT, so it may have hundreds of inputs.

    Args:
        name: The variable's name.
        states: Two states: first for too few active inputs, then for enough.
        of: Maps each input to the state in which it is active, or to a list of such states.
        at_least: How many must be active. 1 is OR, and "all" is AND.
        **notes: `title`, `description` and `position`, which change no answer.

    Example:
        >>> pumps = [sumout.Discrete(name, {"working": 0.99, "failed": 0.01}) for name in "ABC"]
        >>> flood = sumout.Gate("Flood", ["no", "yes"], of=dict.fromkeys("ABC", "failed"), at_least=2)
        >>> round(sumout.Network([*pumps, flood]).given().marginal("Flood")["yes"], 6)
        0.000298
    """

    kind = "gate"
    sufficient = None
    at_least: int
    """How many inputs must be active."""

    _active: tuple[tuple[Label, ...], ...]  # by parent

    def __init__(
        self,
        name: Label,
        states: Iterable[Label],
        of: Mapping[Any, Label | Iterable[Label]],
        at_least: int | Literal["all"] = 1,
        **notes: Unpack[Notes],
    ) -> None:
        if not isinstance(of, Mapping) or not of:
            raise ModelError(f"The gate {name!r} needs one or more inputs, each mapped to its active state")
        super().__init__(name, list(of), **notes)
        self._set_states(states)
        if len(self.states) != 2:
            raise ModelError(f"The gate {name!r} needs two states, such as ['no', 'yes'], not {list(self.states)}")
        what = f"An active state in {name!r}"
        active = tuple(tuple(as_label(state, what) for state in listed(given)) for given in of.values())
        if not all(active):
            raise ModelError(f"The gate {name!r} names no active state of {self.parents[active.index(())]!r}")
        what = f"Unless it is 'all', the number of inputs needed by {name!r}"
        needed = len(of) if isinstance(at_least, str) and at_least == "all" else as_count(at_least, what, 1)
        if needed > len(of):
            raise ModelError(f"The gate {name!r} has {len(of)} inputs, so at least {needed} can never be active")
        self._set(_active=active, at_least=needed)

    @property
    def of(self) -> dict[Label, tuple[Label, ...]]:
        """The active states of each input."""
        return dict(zip(self.parents, self._active, strict=True))

    @property
    def n_parameters(self) -> int:
        return 0

    def bind(self, parents: Sequence[Node]) -> Self:
        named = zip(parents, self._active, strict=True)
        bound = super().bind(parents)
        return bound._with(_active=tuple(tuple(self._by_state(p, dict.fromkeys(own), "inputs")) for p, own in named))

    def cpt(self) -> Floats:
        amounts = self._amounts()
        memory.require(32 * math.prod(map(len, amounts)), f"The full CPT of {self.name!r}")
        return self._rows_at(functools.reduce(np.add.outer, amounts, np.zeros((), np.int64)))

    def factors(self, variable: int, parents: Sequence[int], fresh: Iterator[int]) -> Iterator[NodeFactor]:
        """A chain of auxiliary variables counts the active inputs, or the others if fewer of those settle the gate.

        A long count has two digits, so that its CPTs grow with the count and not with its square. Every chain takes
        its inputs in the network's order, so that chains with shared inputs run side by side.

        :meta private:
        """
        inputs = sorted(map(_Addend, parents, self._amounts()))
        needed, vetoes = self.at_least, len(inputs) - self.at_least + 1
        if negated := vetoes < needed:
            needed, inputs = vetoes, [_Addend(v, tuple(1 - each for each in amounts)) for v, amounts in inputs]
        addends = inputs
        if needed > _ONE_DIGIT:
            base, addends = math.isqrt(needed), []
            # The low digit starts from where the last of the needed inputs makes it carry.
            low = _Addend(inputs[0].variable, tuple(each + -needed % base for each in inputs[0].amounts))
            for each in inputs[1:]:
                digit, carry = _Addend(next(fresh), tuple(range(base))), _Addend(next(fresh), (0, 1))
                yield _sum([low, each], digit.variable, tuple(total % base for total in range(base + 2)))
                yield _sum([low, each], carry.variable, tuple(total // base for total in range(base + 2)))
                low = digit
                addends.append(carry)
            needed = -(-needed // base)
        count = addends[0]
        for each, beside in zip(addends[1:-1], inputs[len(inputs) - len(addends) + 1 :], strict=False):
            most = min(needed, max(count.amounts) + 1)
            yield _sum([count, each], total := next(fresh), (*range(most + 1), most))._replace(beside=beside.variable)
            count = _Addend(total, tuple(range(most + 1)))
        outcomes = tuple(int((total >= needed) != negated) for total in range(needed + 2))
        yield _sum([count, *addends[1:][-1:]], variable, outcomes)._replace(beside=None)

    def equations(self, parents: Sequence[Node], varying: Collection[Label], names: Iterator[str]) -> list[Node]:
        return [self]

    def log_prior(self, prior: float) -> float:
        return 0.0

    def parameter_table(self) -> "pd.DataFrame":
        keys = [(parent, state) for parent, active in self.of.items() for state in active]
        counts = np.array([*[1.0] * len(keys), self.at_least])
        return labelled_rows(counts, [*keys, ("at least", "")], ["input", "state"], ["count"])

    def _amounts(self) -> list[tuple[int, ...]]:
        """For each state of each input, 1 if it is active."""
        pairs = zip(self._axes(), self._active, strict=True)
        return [tuple(int(str(state) in map(str, active)) for state in states) for states, active in pairs]

    def _rows_for(self, n: int, parents: Sequence[Values]) -> Floats:
        return self._rows_at(sum(map(np.take, self._amounts(), parents), np.zeros(n, np.int64)))

    def _rows_at(self, counts: Values) -> Floats:
        return np.stack([counts < self.at_least, counts >= self.at_least], axis=-1).astype(np.float64)

    def _identity(self) -> str:
        return repr((self.name, self.states, self.of, self.at_least, self.notes))


def _sum(addends: Sequence[_Addend], variable: int, states: tuple[int, ...]) -> NodeFactor:
    """The factor by which `variable` is in `states[total]`, for the total of the addends."""
    cpt = _sum_cpt(tuple(each.amounts for each in addends), states)
    return NodeFactor([*(each.variable for each in addends), variable], cpt, beside=addends[-1].variable)


@functools.lru_cache(256)
def _sum_cpt(amounts: tuple[tuple[int, ...], ...], states: tuple[int, ...]) -> Floats:
    totals = functools.reduce(np.add.outer, amounts, np.zeros((), np.int64))
    return frozen(np.eye(max(states) + 1).take(np.take(states, totals), axis=0))
