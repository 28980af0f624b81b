"""Expectations as questions for the exact engine, which multiplies factors that are never negative.

A term of the utility comes as its parts, gains and losses, along a first axis. A sum of terms becomes a product by a
chain of auxiliary variables. Each is 0 until a term has been picked, and from then on names the part that was, so every
product holds at most one term, and the last variable tells the probability from the expectation of each part.
"""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from sumout.arrays import Floats
from sumout.engine.cache import Cache
from sumout.engine.exact import single
from sumout.engine.exact.elimination_order import KEPT
from sumout.engine.exact.plan import Plan, ask, fitted, make_plan
from sumout.engine.exact.propagate import Run
from sumout.engine.model import Factor, Model, ints
from sumout.errors import Message, Remedy, TooLarge
from sumout.inference.decisions.tables import Potential
from sumout.remedies import ESTIMATE

PART = -1
"""The last auxiliary variable. The others have the numbers below it."""


class Engine:
    """Makes contractions. Those of one shape, such as the stages of a process, share their plans."""

    def __init__(self, memory: int | None, remedy: Remedy | str) -> None:
        """The `remedy` is what a refusal suggests, since decisions cannot be sampled."""
        self.memory, self.remedy, self._plans = memory, remedy, dict[Hashable, Cache]()

    @contextmanager
    def advising(self) -> Iterator[None]:
        try:
            yield
        except TooLarge as error:
            remedies = (self.remedy if remedy == ESTIMATE else remedy for remedy in error.remedies)
            raise TooLarge(Message(error.problem, *remedies)) from None

    def contraction(self, factors: Sequence[Factor], kept: Sequence[int], evidence: Mapping[int, int]) -> "FactorSum":
        cards = {v: n for factor in factors for v, n in zip(factor.variables, factor.table.shape, strict=True)}
        number = dict(zip(cards, range(len(cards)), strict=True))
        scopes = tuple([tuple([number[variable] for variable in factor.variables]) for factor in factors])
        own = [
            Factor(scope, table, conditional) for scope, (_, table, conditional) in zip(scopes, factors, strict=True)
        ]
        model = Model(list(cards.values()), own)
        model.plans = self._plans.setdefault(scopes, model.plans)
        states = {at: evidence[variable] for variable, at in number.items() if variable in evidence}
        return FactorSum(model, [number[variable] for variable in kept], states, self)


class FactorSum:
    """The product of some factors at the evidence, summed over all variables but the kept ones."""

    def __init__(self, model: Model, kept: list[int], evidence: Mapping[int, int], engine: Engine) -> None:
        self.model, self._kept, self._memory, self._advising = model, ints(kept), engine.memory, engine.advising
        self._evidence = model.evidence(list(evidence), list(evidence.values()))

    @cached_property
    def entries(self) -> float:
        """In the cliques of a first plan."""
        return plan.tree.order.entries if (plan := self.plan(rough_above=0)) else 0.0

    def plan(self, rough_above: float = math.inf, keep_zeros: bool = False) -> Plan | None:
        question = ask(self.model, self._evidence, self.model.mask(self._kept), False, KEPT)
        return make_plan(self.model, question._replace(keep_zeros=keep_zeros), rough_above)

    def logs(self) -> Floats:
        """The logarithms of the result, with an axis for each kept variable."""
        with self._advising():
            if not len(self._kept):
                return np.array(single.log_evidence(self.model, self._evidence, self._memory))
            return single.log_joint(self.model, self.plan(), self._kept, self._memory)

    def expectations(self, is_normalised: bool) -> Floats:
        """For the factors of `chained`, with `PART` kept first: each part's expectation, or 0 where nothing can be."""
        with self._advising():
            found = self._scaled()
        if found:
            weights, log_scale = found
            if is_normalised:
                return np.asarray(weights[1:] / np.where(weights[0] > 0, weights[0], 1.0))
            return weights * math.exp(log_scale) if log_scale else weights
        logs = self.logs()
        return np.exp(logs[1:] - np.where(logs[0] > -math.inf, logs[0], 0.0) if is_normalised else logs)

    def log_derivatives(self) -> list[Floats]:
        """For each factor, those of each entry of the result, along a first axis. One variable is kept."""
        with self._advising():
            logs = single.log_derivatives(self.model, self._evidence, int(self._kept[0]), self._memory)
        return [np.array([self.model.table(factor, row) for row in logs]) for factor in range(len(self.model.given))]

    def _scaled(self) -> tuple[Floats, float] | None:
        """The result and the log of its scale, if one run of the tree gives it without logarithms."""
        if (plan := self.plan()) is None or len((plan := fitted(self.model, plan, self._memory)).cut):
            return None
        run = Run(self.model, plan)
        log_scale = run.up(plan.domain)
        return None if run.in_logs else (single.laid_out(self.model, plan, self._kept, run.root, 0.0), log_scale)


def chained(terms: Sequence[Potential], is_normalised: bool) -> list[Factor]:
    """A factor for each term. Unless the probability is needed to normalise by, `PART` has no state for it."""
    links = []
    for at, (variables, parts) in enumerate(terms):
        before, after, n = -len(terms) + at - 1, -len(terms) + at, len(parts) + 1
        first = int(after == PART and not is_normalised)
        if at:
            link = np.zeros((n, n, *parts.shape[1:]))
            link[range(n), range(n)], link[0, 1:] = 1.0, parts
            links.append(Factor((before, after, *variables), link[:, first:], False))
        else:
            links.append(Factor((after, *variables), parts if first else np.insert(parts, 0, 1.0, axis=0), False))
    return links
