"""Backward induction, and single policy updating.

The last decision's expected utility, given each option and its requisite observations, is one question for the exact
engine. The best of that replaces the terms that the decision can affect, and the decision before it is then the last
(Zhang, 1998; Shachter, 1999).
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sumout import memory
from sumout.arrays import Bools, Codes, Floats
from sumout.engine.exact.plan import fits, table_budget
from sumout.engine.model import Factor
from sumout.errors import Message, TooLarge
from sumout.inference.decisions.contraction import PART, Engine, FactorSum, chained
from sumout.inference.decisions.diagram import DiscreteDiagram
from sumout.inference.decisions.tables import Potential
from sumout.inference.decisions.tilting import log_mean_exponentials
from sumout.inference.decisions.timeline import InductionStage, Turn
from sumout.inference.exact import Cost
from sumout.time_limit import Workload

ROUNDING = 1e-13
"""Expected utilities tie if they differ by less than this share of the gains and losses that make them up."""

_NARROW = 3000  # clique entries for each variable, below which one tree for several terms beats planning one for each
_NEUTRAL = 1e7  # times the range of the utilities
_WORKING = 8  # copies of the largest table that are held at once
_ENDLESS = 1 << 56  # entries, past which NumPy cannot even describe a table
_MOST_PLANNED = 1 << 24  # entries of a table that `cost` makes in order to plan


class PolicyTooLarge(TooLarge):
    """The caller knows the names that the message needs."""

    def __init__(self, decision: int, observed: Sequence[int], sizes: str) -> None:
        super().__init__(sizes)
        self.decision, self.observed = decision, observed


class DecisionRule(NamedTuple):
    """The policy of one decision. Each array has an axis for each of `observed`."""

    decision: int
    observed: tuple[int, ...]
    values: Floats
    """With a first axis for the options: the expected utility that the decision can affect."""
    is_best: Bools
    """Shaped like `values`."""
    choice: Codes

    def cpt(self) -> Factor:
        return Factor((*self.observed, self.decision), np.eye(len(self.values))[self.choice], True)


class Solution(NamedTuple):
    value: float
    """The expected utility, or with a risk tolerance the certainty equivalent."""
    rounding: float
    rules: list[DecisionRule]
    """In the order of the decisions."""

    def cpts(self) -> dict[int, Factor]:
        return {rule.decision: rule.cpt() for rule in self.rules}


class _Question(NamedTuple):
    """The expected sum of some terms, given the `observed` variables."""

    contraction: FactorSum
    observed: tuple[int, ...]
    is_normalised: bool


class Induction:
    """Solves for a decision maker who is neutral to risk.

    A term is held as its gains and its losses apart, since the engine takes no negative numbers. No sum then cancels,
    and each expected utility comes with the size of its own rounding.
    """

    _multiplicative = False

    def __init__(self, diagram: DiscreteDiagram, engine: Engine) -> None:
        self._diagram, self._engine, self._timeline = diagram, engine, diagram.timeline()
        self._fixed = {variable: 0 for variable, card in diagram.cards.items() if card == 1} | dict(diagram.evidence)
        terms = [term.given(self._fixed) for term in diagram.terms]
        self._signs = self._signs_of(terms)
        self._terms = [Potential(variables, self._parts(array)) for variables, array in terms]
        self.stages = [
            stage._replace(observed=[variable for variable in stage.observed if variable not in self._fixed])
            for stage in self._timeline.stages([term.variables for term in terms], self._multiplicative)
        ]

    def solve(self) -> Solution:
        rules, terms = self.backwards()
        total = self._expected(terms, 0, ())
        value, rounding = self._valued(total)
        return Solution(float(value) if abs(value) > rounding else 0.0, float(rounding), rules)

    def backwards(self) -> tuple[list[DecisionRule], list[Potential]]:
        """The best rules, and the terms that are left when all decisions follow them."""
        sizes, terms, rules = self._sizes(), dict(enumerate(self._terms)), list[DecisionRule]()
        self._require_memory(sizes)
        workload = Workload(sum(sizes), "entries of the policies", Message("Give more evidence", self._engine.remedy))
        for (at, decision, stage), size in zip(self._open_stages(), sizes, strict=True):
            with workload.part(size):
                parts = self._expected([terms.pop(term) for term in stage.terms], at, (decision, *stage.observed))
            rule = self._best(decision, tuple(stage.observed), parts)
            chosen = parts[:, 0].copy()
            for option in range(1, parts.shape[1]):
                np.copyto(chosen, parts[:, option], where=rule.choice == option)
            terms[len(self._terms) + len(rules)] = Potential(rule.observed, chosen)
            rules.append(rule)
        return rules[::-1], list(terms.values())

    def value_of(self, term: Potential) -> Potential:
        """One of the terms that are left, as plain numbers."""
        return term._replace(array=self._valued(term.array)[0])

    def cost(self) -> Cost:
        """Where a policy is too large to be held, its size stands for the work on it."""
        terms, cards = list(self._terms), self._diagram.cards
        width, operations, largest = 0, 0.0, 0.0
        for at, stage, size in zip(range(len(self.stages) - 1, -1, -1), self.stages, [*self._sizes(), 1], strict=True):
            own = [terms[term] for term in stage.terms]
            width, operations = max(width, len(stage.observed)), operations + size
            if size > _ENDLESS:
                return Cost(width, math.inf, math.inf)
            is_held = max([size, *(term.array.size for term in own)]) <= _MOST_PLANNED
            for question in self._questions(own, at) if is_held else ():
                plan = question.contraction.plan(keep_zeros=True)
                assert plan, "only zeros show evidence to be impossible"
                width, largest = max(width, plan.tree.order.width), max(largest, plan.n_bytes)
                operations += plan.operations
            shape = len(self._signs), *(cards[variable] for variable in stage.observed)
            terms.append(Potential(tuple(stage.observed), np.broadcast_to(1.0, shape)))
        return Cost(width, operations, largest + self._n_bytes(self._sizes()))

    def _open_stages(self) -> Iterator[tuple[int, int, InductionStage]]:
        """From the last decision to the first: its stage's number, itself and its stage."""
        decisions = self._timeline.decisions
        return zip(range(len(decisions), 0, -1), reversed(decisions), self.stages, strict=False)

    def _sizes(self) -> list[int]:
        cards = self._diagram.cards
        return [
            math.prod([cards[v] for v in (decision, *stage.observed)]) for _, decision, stage in self._open_stages()
        ]

    def _n_bytes(self, sizes: Sequence[int]) -> int:
        return 12 * sum(sizes) + 8 * _WORKING * len(self._signs) * max(sizes, default=0)

    def _require_memory(self, sizes: list[int]) -> None:
        if not fits(n_bytes := self._n_bytes(sizes), self._engine.memory):
            _, decision, stage = list(self._open_stages())[sizes.index(max(sizes))]
            allowed = memory.size_text(table_budget(self._engine.memory))
            raise PolicyTooLarge(decision, stage.observed, f"{memory.size_text(n_bytes)}, and may take {allowed}")

    def _best(self, decision: int, observed: tuple[int, ...], parts: Floats) -> DecisionRule:
        """Of options that tie, the first is taken."""
        values, rounding = self._valued(parts)
        is_best = values + rounding >= (values - rounding).max(axis=0)
        choice = np.zeros(values.shape[1:], np.int32)
        for option in range(len(values) - 1, -1, -1):
            np.copyto(choice, option, where=is_best[option])
        return DecisionRule(decision, observed, values, is_best, choice)

    def _expected(self, terms: Sequence[Potential], stage: int, variables: tuple[int, ...]) -> Floats:
        """The parts of the terms' expected sum, given all that is known at a stage, laid over `variables`."""
        is_known = [all(self._timeline.is_known(v, stage) for v in term.variables) for term in terms]
        found = [term for term, known in zip(terms, is_known, strict=True) if known]
        found += self._conditional([term for term, known in zip(terms, is_known, strict=True) if not known], stage)
        total = np.zeros((len(self._signs), *[1] * len(variables)))
        for term in sorted(found, key=lambda term: term.array.size):
            total = np.add(total, term.over(variables), order="C")
        return np.broadcast_to(total, (len(total), *(self._diagram.cards[variable] for variable in variables)))

    def _conditional(self, terms: Sequence[Potential], stage: int) -> list[Potential]:
        questions = self._questions(terms, stage)
        return [Potential(each.observed, each.contraction.expectations(each.is_normalised)) for each in questions]

    def _questions(self, terms: Sequence[Potential], stage: int) -> list[_Question]:
        """One for all the terms, unless that is wide and those for each half are smaller."""
        if not terms:
            return []
        cpts, observed, is_normalised = self._requisite(terms, stage)
        links = chained(terms if stage == 0 else sorted(terms, key=lambda term: -term.array.size), is_normalised)
        whole = self._engine.contraction([*cpts, *links], (PART, *observed), self._diagram.evidence)
        found = [_Question(whole, observed, is_normalised)]
        if len(terms) == 1 or whole.entries < _NARROW * len(whole.model):
            return found
        halves = self._questions(terms[: len(terms) // 2], stage) + self._questions(terms[len(terms) // 2 :], stage)
        return min(found, halves, key=lambda questions: sum(each.contraction.entries for each in questions))

    def _requisite(self, terms: Sequence[Potential], stage: int) -> tuple[list[Factor], tuple[int, ...], bool]:
        """The CPTs, the observations, and whether some of those CPTs are of observed variables."""
        owners, observed, hidden = self._timeline.requisite((term.variables for term in terms), stage)
        kept = tuple(variable for variable in observed if variable not in self._fixed)
        return [self._diagram.cpts[owner] for owner in owners], kept, len(owners) > len(hidden)

    def _signs_of(self, terms: Sequence[Potential]) -> list[float]:
        """Of the parts that there are."""
        values = np.concatenate([[], *(term.array for term in terms)], axis=None)
        return [sign for sign in (1.0, -1.0) if (sign * values > 0).any()] or [1.0]

    def _parts(self, values: Floats) -> Floats:
        return np.maximum(np.multiply.outer(self._signs, values), 0.0)

    def _valued(self, parts: Floats) -> tuple[Floats, Floats]:
        """The value, and how far rounding may have moved it."""
        if len(parts) == 2:
            return parts[0] - parts[1], ROUNDING * (parts[0] + parts[1])
        return parts[0] if self._signs[0] > 0 else 0.0 - parts[0], ROUNDING * parts[0]


class ExponentialInduction(Induction):
    """Solves for the utility -exp(-total / tolerance). A term has one part: its certainty equivalent."""

    _multiplicative = True

    def __init__(self, diagram: DiscreteDiagram, engine: Engine, tolerance: float) -> None:
        super().__init__(diagram, engine)
        self._tolerance = tolerance

    def _conditional(self, terms: Sequence[Potential], stage: int) -> list[Potential]:
        if not terms:
            return []
        cpts, observed, _ = self._requisite(terms, stage)
        exponents = [Potential(term.variables, -term.array[0] / self._tolerance) for term in terms]
        _, log_means = log_mean_exponentials(self._engine, cpts, exponents, observed, self._diagram.evidence)
        return [Potential(observed, 0.0 - self._tolerance * log_means[None])]

    def _signs_of(self, terms: Sequence[Potential]) -> list[float]:
        return [1.0]

    def _parts(self, values: Floats) -> Floats:
        return values[None]

    def _valued(self, parts: Floats) -> tuple[Floats, Floats]:
        return parts[0], ROUNDING * (np.abs(parts[0]) + abs(self._tolerance) / 10)


def felt_tolerance(diagram: DiscreteDiagram, tolerance: float | None) -> float | None:
    """None where the risk premium is less than the rounding that the exponential would bring."""
    return None if tolerance is None or abs(tolerance) > _NEUTRAL * diagram.reach else tolerance


def induction(diagram: DiscreteDiagram, engine: Engine, tolerance: float | None) -> Induction:
    tolerance = felt_tolerance(diagram, tolerance)
    return Induction(diagram, engine) if tolerance is None else ExponentialInduction(diagram, engine, tolerance)


def local_optimum(
    diagram: DiscreteDiagram, observed: Mapping[int, Sequence[int]], engine: Engine, tolerance: float | None
) -> Solution:
    """Single policy updating (Lauritzen and Nilsson, 2001), for open decisions that know only what they observe.

    From random play, each policy in turn is made the best given the others, until none changes.
    """
    cpts, rules = {decision: diagram.at_random(decision) for decision in observed}, dict[int, DecisionRule]()
    met = set[bytes]()  # choices in situations that do not arise could go round for ever
    while (state := b"".join(rule.choice.tobytes() for rule in rules.values())) not in met:
        met.add(state)
        for decision in reversed(list(observed)):
            # The others keep all their parents, so that what is requisite stays the same from sweep to sweep.
            others = {
                other: _over_family(diagram, cpt, observed[other]) for other, cpt in cpts.items() if other != decision
            }
            alone = diagram.following(others)._replace(steps=[Turn(decision, observed[decision])])
            (rule,), _ = induction(alone, engine, tolerance).backwards()
            if (old := rules.get(decision)) is not None:
                still_best = np.take_along_axis(rule.is_best, old.choice[None], axis=0)[0]
                rule = rule._replace(choice=np.where(still_best, old.choice, rule.choice))
            rules[decision], cpts[decision] = rule, rule.cpt()
    found = induction(diagram.following(cpts), engine, tolerance).solve()
    return found._replace(rules=[rules[decision] for decision in observed])


def _over_family(diagram: DiscreteDiagram, cpt: Factor, observed: Sequence[int]) -> Factor:
    family = (*observed, cpt.variables[-1])
    shape = [diagram.cards[variable] for variable in family]
    memory.require(32 * math.prod(shape), f"A policy over {len(observed):,} observations")
    return Factor(family, np.broadcast_to(Potential(tuple(cpt.variables), cpt.table).over(family), shape), True)
