"""A node whose distribution is written as a formula of its parents."""

import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NoReturn, Self, Unpack

import numpy as np

from sumout import memory
from sumout.arrays import Bools, Floats, frozen, logarithm
from sumout.distributions.categorical import as_floats, state_numbers
from sumout.errors import Message, ModelError, Remedy, listing
from sumout.formula import finite
from sumout.formula.evaluation import agrees, evaluate, log_density, measure
from sumout.formula.linear import linear_form
from sumout.formula.lowering import Lowered, Operand, looked_up, lower
from sumout.formula.noise import noise_apart
from sumout.formula.parser import parse
from sumout.formula.tree import Constant, Expression, call, draws, references, with_references
from sumout.labels import Label, Labels
from sumout.network.nodes.node import Ability, LinearGaussian, Node, NodeFactor, Notes, Values
from sumout.network.nodes.tabular import labelled_rows

if TYPE_CHECKING:
    import pandas as pd

_ONE_TABLE = 1 << 16  # entries; a larger CPT is given to the engine as a small one for each operation
_MOST_OUTCOMES = 1 << 12


class Formula(Node):
    """A variable that is a formula of its parents, which are the variables that it names, and of random draws.

    The formula is written like a Python expression, but it is only parsed and never run. It may hold arithmetic,
    comparisons, conditionals, the usual functions, and draws such as `Weibull(shape=1.5, scale=1000)`. A name that is
    no identifier goes in backticks. In a network, a formula with finitely many values is discrete, and any other is a
    number.

    Args:
        name: The variable's name.
        formula: The formula.
        states: The states of a discrete formula in order. By default numbers rise, and texts come as they are written.
        within: The least and the greatest value. A case in which the variable falls outside is rejected whole, so
            this is evidence that always holds, and it moves the parents too. To cut off one draw, use `TruncNormal`.
        intervals: The edges of the intervals into which GeNIe is to discretise it, which change no answer.
        **notes: `title`, `description` and `position`, which change no answer.

    Raises:
        ModelError: The formula is not in the language. The message gives the position.

    Example:
        >>> net = sumout.Network([sumout.Formula("Temp", "Normal(90, 5)"), sumout.Formula("Trip", "Temp > 100")])
        >>> net["Trip"].parents, net["Trip"].states
        (('Temp',), (False, True))
    """

    kind = "formula"
    formula: str
    """The formula as it was written."""
    within: tuple[float, ...] | None
    """The range outside which a case is rejected, as it was given."""
    intervals: tuple[float, ...] | None
    """The edges of the intervals that GeNIe is to use."""
    expression: Expression  # its tree, which `str` writes again
    _declared: Labels | None
    _operands: tuple[Operand, ...] | None = None  # the parents, once they are known; the fields below follow from them
    _mechanism: Expression
    _abilities: frozenset[Ability] = frozenset()
    _linear: Floats | None
    _stages: finite.Stage | None

    def __init__(
        self,
        name: Label,
        formula: str,
        *,
        states: Iterable[Label] | None = None,
        within: Sequence[float] | None = None,
        intervals: Sequence[float] | None = None,
        **notes: Unpack[Notes],
    ) -> None:
        if not isinstance(formula, str):
            raise ModelError(f"The formula of {name!r} must be text, such as 'Normal(0, 1)', not {formula!r}")
        expression = parse(formula, f"The formula of {name!r}")
        super().__init__(name, references(expression), **notes)
        declared = None if states is None else Labels(states, "state", repr(name))
        self._set(formula=formula, expression=expression, _declared=declared)
        self._set(
            within=_edges(within, f"The range of {name!r}", 2),
            intervals=_edges(intervals, f"The intervals of {name!r}"),
        )
        if declared is not None:
            self._set_states(declared.values)
        if not self.parents:
            self._analyse(())

    @property
    def declared_states(self) -> tuple[Label, ...] | None:
        """The states that it was given, unless they are just those that the formula gives."""
        return None if self._declared is None else self._declared.values

    @property
    def n_parameters(self) -> int:
        """A formula has none that could be fitted."""
        return 0

    @property
    def is_constant(self) -> bool:
        return not self.parents and not draws(self.expression)

    def offers(self, ability: Ability) -> bool:
        return ability in self._abilities

    def bind(self, parents: Sequence[Node]) -> Self:
        operands = tuple(map(operand_of, parents))
        if self._operands is not None and _spelt(operands) == _spelt(self._operands):
            return self
        bound = self._with()
        bound._analyse(operands)
        return bound

    def renamed(self, name: Label, parents: Sequence[Label]) -> Self:
        expression = with_references(self.expression, parents)
        return super().renamed(name, parents)._with(formula=str(expression), expression=expression)

    def mechanism(self) -> Expression:
        self._require("mechanism", "mechanism")
        return self._mechanism

    def lowered(self) -> Lowered:
        """The formula in numbers alone: its value, and not the position of that, from parents in the user's units.

        :meta private:
        """
        self._require("mechanism", "mechanism")
        return self._lowered([operand._replace(log_shift=None) for operand in self._operands or ()])

    def equations(self, parents: Sequence[Node], varying: Collection[Label], names: Iterator[str]) -> list[Node]:
        if not (found := noise_apart(with_references(self.expression, self.parents), varying, names)):
            return []
        rule, noise = found
        drawn = [Formula(name, str(draw)) for name, draw in noise.items()]
        return [*drawn, Formula(self.name, str(rule), states=self.states or None)] if noise else [self]

    def cpt(self) -> Floats:
        self._require("cpt", "CPT")
        sizes, count = self._sizes, len(self.states)
        n, ways = math.prod(sizes.values()), finite.count_outcomes(self._mechanism, sizes)
        memory.require(16 * n * (count + ways + len(sizes)), f"The CPT of {self.name!r}")
        rows = finite.tabulated(*self._outcomes(self._mechanism, finite.combinations(sizes), n), count)
        return frozen(rows.reshape(*sizes.values(), count))

    def factors(self, variable: int, parents: Sequence[int], fresh: Iterator[int]) -> Iterable[NodeFactor]:
        self._require("factors", "factors")
        if self._stages is None:
            yield NodeFactor([*parents, variable], self.cpt())
            return
        named, numbers = dict(zip(self.parents, parents, strict=True)), dict[int, int]()
        for stage in finite.stages_of(self._stages):
            inputs = [numbers[id(each)] if isinstance(each, finite.Stage) else named[each] for each in stage.inputs]
            numbers[id(stage)] = variable if stage is self._stages else next(fresh)
            yield NodeFactor([*inputs, numbers[id(stage)]], stage.cpt)

    def linear_gaussian(self) -> LinearGaussian:
        self._require("linear_gaussian", "linear Gaussian form")
        assert self._linear is not None
        sizes = self._sizes
        return LinearGaussian(tuple(sizes), tuple(name for name in self.parents if name not in sizes), self._linear)

    def sample(self, n: int, parents: Sequence[Values], rng: np.random.Generator) -> Values:
        given, mechanism = dict(zip(self.parents, parents, strict=True)), self.mechanism()
        values = evaluate(mechanism, given, rng.standard_normal((len(draws(mechanism)), n))) + np.zeros(n)
        if not (defined := np.isfinite(values)).all():
            self._undefined(given, ~defined)
        return np.asarray(values, np.int64 if self.is_discrete else np.float64)

    def log_density(self, values: Values, parents: Sequence[Values]) -> Floats:
        self._require("log_density", "density in closed form")
        given = dict(zip(self.parents, parents, strict=True))
        if not measure(self._mechanism):
            results, weights = self._outcomes(self._mechanism, given, len(values))
            return logarithm((weights * (results == values)).sum(axis=0))
        logs: Floats = log_density(self._mechanism, values, given) + np.zeros(len(values))
        if np.isnan(logs).any():
            self._undefined(given, np.isnan(logs))
        return logs

    def parameter_table(self) -> "pd.DataFrame":
        import pandas as pd

        if self.offers("cpt") and self._stages is None:
            return labelled_rows(self.cpt(), itertools.product(*self.parent_states or ()), self.parents, self.states)
        return pd.DataFrame({"formula": [self.formula]})

    def __repr__(self) -> str:
        return f"<Formula {self.name!r}: {self.formula}>"

    def _identity(self) -> str:
        return repr((self.name, self.formula, self.states, self.parents, self.within, self.intervals, self.notes))

    @property
    def _sizes(self) -> dict[Label, int]:
        """The number of states of each discrete parent."""
        return {operand.name: len(operand.states) for operand in self._operands or () if operand.states}

    def _lowered(self, operands: Sequence[Operand]) -> Lowered:
        written = dict(zip(references(self.expression), operands, strict=True))
        return lower(self.expression, written, f"The formula of {self.name!r}")

    def _analyse(self, operands: tuple[Operand, ...]) -> None:
        """Find the domain and the abilities, for these parents."""
        lowered = self._lowered(operands)
        states = tuple(operand.states.values for operand in operands if operand.states)
        self._set(_operands=operands, parents=tuple(operand.name for operand in operands), parent_states=states)
        self._set(_linear=None, _stages=None)
        abilities: set[Ability] = {"mechanism", "sample", "parameter_table"}
        values = self._values(lowered)
        self._set(constraint=self._constraint(lowered, values))
        values = None if self.constraint else values
        abilities |= self._as_number(lowered.expression) if values is None else self._as_states(lowered, values)
        self._set(_abilities=frozenset(abilities))

    def _values(self, lowered: Lowered) -> Floats | None:
        """Those of a discrete formula. A bare number is none, so that it can be set to another."""
        expression, sizes = lowered.expression, self._sizes
        values = finite.possible_values(expression, sizes)
        if values is None or (lowered.type == "number" and self.is_constant and not self._declared):
            return None
        if self._fits_one_table(expression, len(values)):
            values, _ = self._outcomes(expression, finite.combinations(sizes), math.prod(sizes.values()))
        return np.array([0.0, 1.0]) if lowered.type == "truth" else np.unique(values[np.isfinite(values)])

    def _constraint(self, lowered: Lowered, values: Floats | None) -> tuple[float, ...] | None:
        """`within`, unless every value is known to lie there."""
        if self.within and lowered.type == "text":
            raise ModelError(f"The formula of {self.name!r} gives a text, so it takes no range")
        values = finite.possible_values(lowered.expression, {}) if self.is_constant else values
        if self.within and values is not None and agrees(values.clip(self.within[0], self.within[1]), values).all():
            return None
        return self.within

    def _as_number(self, expression: Expression) -> set[Ability]:
        if self._declared is not None:
            raise ModelError(
                Message(
                    f"The formula of {self.name!r} has too many values to have states",
                    Remedy("make it a number", "states", unset=True),
                )
            )
        sizes = self._sizes
        linear = linear_form(expression, sizes, [name for name in self.parents if name not in sizes])
        self._set(is_discrete=False, states=(), _mechanism=expression, _linear=linear)
        offered: dict[Ability, object] = {
            "linear_gaussian": linear is not None and not self.constraint,
            "log_density": measure(expression),
        }
        return {ability for ability, holds in offered.items() if holds}

    def _as_states(self, lowered: Lowered, values: Floats) -> set[Ability]:
        expression, sizes = lowered.expression, self._sizes
        positions = self._name_states([_label(value, lowered) for value in values.tolist()])
        is_counted = np.array_equal(values, np.arange(len(values)))
        ranked = expression if is_counted else call("[position]", Constant(tuple(values.tolist())), expression)
        self._set(_mechanism=looked_up(positions, ranked))
        is_listed, is_tabular = (
            finite.count_outcomes(expression, sizes) <= _MOST_OUTCOMES,
            len(sizes) == len(self.parents),
        )
        has_factors = self._fits_one_table(expression, len(values))
        stages = finite.decomposed(expression, sizes) if is_tabular and not has_factors else None
        if stages and np.isfinite(stages.values).all():
            merged = np.eye(len(self.states))[positions][np.searchsorted(values, stages.values)]
            self._set(_stages=stages._replace(cpt=stages.cpt @ merged))
        offered: dict[Ability, object] = {
            "log_density": is_listed or has_factors,
            "cpt": has_factors or (is_listed and is_tabular),
            "factors": has_factors or self._stages,
        }
        return {ability for ability, holds in offered.items() if holds}

    def _name_states(self, labels: list[Label]) -> list[int]:
        """Set the states, and give the position of each label among them."""
        own = list(dict.fromkeys(labels))
        if self._declared is not None and self._declared.are(own):
            self._set(_declared=None)  # as in a saved model, whose states should go on following the parents
        self._set_states(own if self._declared is None else self._declared.values)
        if missing := [label for label in own if label not in self.labels]:
            raise ModelError(
                Message(
                    f"The formula of {self.name!r} can give {listing(missing)}, which its states do not include",
                    Remedy("take the states from the formula", "states", unset=True),
                )
            )
        return [self.labels.index(label, ModelError) for label in labels]

    def _fits_one_table(self, expression: Expression, count: int) -> bool:
        sizes = self._sizes
        width = max(count, finite.count_outcomes(expression, sizes))
        return len(sizes) == len(self.parents) < 32 and math.prod(sizes.values()) * width <= _ONE_TABLE

    def _outcomes(self, expression: Expression, given: Mapping[Label, Values], n: int) -> tuple[Floats, Floats]:
        results, weights = finite.outcomes(expression, given, n)
        if (undefined := (~np.isfinite(results) & (weights > 0)).any(axis=0)).any():
            self._undefined(given, np.asarray(undefined))
        return results, weights

    def _undefined(self, given: Mapping[Label, Values], cases: Bools) -> NoReturn:
        case = {name: values[cases.argmax()] for name, values in given.items()}
        shown = [
            f"{name}={states.values[int(case[name])]}" if states else f"{name}={case[name]:.6g}"
            for name, states, *_ in self._operands or ()
        ]
        raise undefined_formula(self.name, f"for {', '.join(shown)}" if shown else "for some of its draws")

    def _require(self, ability: Ability, what: str) -> None:
        if self._operands is None:
            raise ModelError(f"The formula of {self.name!r} has no {what} until it is in a network; use net[name]")
        if not self.offers(ability):
            raise ModelError(f"The formula of {self.name!r} has no {what}")


def undefined_formula(name: Label, where: str) -> ModelError:
    return ModelError(
        f"The formula of {name!r} is undefined or too large {where}. Look for a division by 0, a root or logarithm of "
        "a negative number, or a parameter out of its range, and guard it with max(...) or a conditional"
    )


def _edges(given: Sequence[float] | None, what: str, count: int | None = None) -> tuple[float, ...] | None:
    """None also for the whole line."""
    if given is None:
        return None
    edges = as_floats(given, what)
    if edges.ndim != 1 or len(edges) < 2 or count not in (None, len(edges)) or not (edges[:-1] <= edges[1:]).all():
        raise ModelError(f"{what} must be {count or 'two or more'} numbers in rising order, not {given!r}")
    return tuple(edges.tolist()) if np.isfinite(edges).any() else None


def operand_of(parent: Node) -> Operand:
    if not parent.is_discrete:
        return Operand(parent.name, log_shift=parent.scale.shift if parent.scale else None)
    return Operand(parent.name, parent.labels, state_numbers(parent.labels))


def _spelt(operands: Iterable[Operand]) -> str:
    return repr([(name, states and states.values, *rest) for name, states, *rest in operands])


def _label(value: float, lowered: Lowered) -> Label:
    """The state for a value. Numbers that differ only by rounding share one, and a fraction is spelt as text."""
    if lowered.type != "number":
        return bool(value) if lowered.type == "truth" else lowered.texts[int(value)]
    rounded = value if value.is_integer() else float(f"{value:.14g}")
    return int(rounded) if rounded.is_integer() and abs(rounded) < 1e16 else repr(rounded)
