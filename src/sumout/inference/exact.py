"""Exact inference in a discrete network, and what it would cost."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from sumout.arguments import as_count, generator
from sumout.arrays import Codes, Floats, Ints
from sumout.distributions.categorical import Marginal, Spans, end_to_end
from sumout.distributions.joint import Joint
from sumout.engine.exact import single
from sumout.engine.exact.plan import ask, make_plan
from sumout.engine.model import Model
from sumout.errors import EvidenceError, listing
from sumout.inference.conflict import impossible_evidence
from sumout.inference.posterior import AnyMarginal, Explanation, Method, Posterior
from sumout.labels import Label
from sumout.memory import size_text
from sumout.network.base import BaseNetwork, can_compile
from sumout.network.evidence import Findings

if TYPE_CHECKING:
    import pandas as pd

    from sumout.distributions.gaussian.distribution import Gaussian
    from sumout.distributions.mixture import Mixture

_QUICK = 1e7  # operations; about as long as planning a few dozen questions
_TINY = 1e-150


class ExactPosterior(Posterior):
    """The answers about discrete variables. Each is a sum or a maximum over the factors of `_discrete`."""

    def __init__(
        self, network: BaseNetwork, evidence: Mapping[Any, object] | None, method: Method, memory: int | None
    ) -> None:
        super().__init__(network, evidence, method)
        self._compiled, self._nodes, self._memory = network.compiled, network.nodes, memory
        self._factors: tuple[Model, Codes] | None = None
        self._known: dict[int, AnyMarginal] = {}
        self._all: list[Marginal] = []  # in place of `_known`, if the first question was for all the variables
        self._log_weight = math.nan  # until some answer finds it

    @property
    def log_partition(self) -> float:
        return self._log_total()

    @property
    def log_evidence(self) -> float:
        log_partition = self.log_partition
        return self._bounded(log_partition - self.network.log_normaliser(self._memory)) if self.evidence else 0.0

    def marginal(self, name: Label) -> AnyMarginal:
        variable = self.network.names.index(name)
        if self._all:
            return self._all[variable]
        if variable not in self._known:
            self._solve(range(len(self._nodes)) if len(self._known) == 2 and self._all_are_quick() else [variable])
        return self._known[variable]

    def marginals(self, *names: Label) -> dict[Label, AnyMarginal]:
        network, known = self.network, self._known
        if not (names or known) and network.is_discrete:  # the commonest question, with no look-up for each variable
            self._all = self._all or self._marginals(np.arange(len(self._nodes)), network.state_spans)
            return dict(zip(network.names.values, self._all, strict=True))
        variables = network.positions(names) if names else range(len(self._nodes))
        if self._all:
            return {network.names.values[v]: self._all[v] for v in variables}
        if missing := [v for v in dict.fromkeys(variables) if v not in known]:
            self._solve(missing)
        return {network.names.values[v]: known[v] for v in variables}

    def joint(self, *names: Label) -> "Joint | Gaussian | Mixture":
        variables = self._distinct(names, "A joint")
        array, log_weight = single.joint(*self._discrete(), self._compiled.numbered(variables), self._memory)
        self._possible(log_weight)
        return Joint.from_array({self._nodes[v].name: self._nodes[v].states for v in variables}, array)

    def most_probable(self, k: int = 1, over: Iterable[Label] | None = None) -> list[Explanation]:
        from sumout.engine.exact.mpe import best

        k, discrete = as_count(k, "k", least=1), self._compiled.discrete_positions
        unobserved = [v for v in discrete if v not in self.findings.states]
        variables = unobserved if over is None else self._distinct(over, "over=")
        nodes, found = [self._nodes[v] for v in variables], []
        for name in (node.name for node in nodes if not node.is_discrete):
            raise EvidenceError(f"Only states can be ranked, and {name!r} is continuous; ask for its marginal")
        if not discrete:
            raise EvidenceError("Only states can be ranked, and every variable is continuous; ask for the marginals")
        log_total = self._log_total()
        for codes, log_weight in best(*self._discrete(), self._compiled.numbered(variables), k, self._memory):
            states = {node.name: node.finding(code) for node, code in zip(nodes, codes.tolist(), strict=True)}
            log_probability = min(log_weight - log_total, 0.0)
            found.append(Explanation(states, math.exp(log_probability), log_probability))
        return found

    def sample(self, n: int, seed: int | None = None) -> "pd.DataFrame":
        from sumout.engine.exact.mpe import draw
        from sumout.network.sampling import case_frame, require_cases

        n, random = require_cases(self.network, n), generator(seed)
        codes = np.zeros((0, n), np.int32)
        if count := len(self._compiled.discrete_positions):
            codes, log_weight = draw(*self._discrete(), np.arange(count), n, random, self._memory)
            self._possible(log_weight)
        return case_frame(self._nodes, self._compiled.lines(codes, self._draw_numbers(codes, random)))

    def sensitivity(self, target: Label, state: Label | None = None, *, all_entries: bool = False) -> "pd.DataFrame":
        from sumout.inference.sensitivity import sensitivity_table

        marginal, variable = self._of_discrete_network("sensitivity", target), self.network.names.index(target)
        position = int(np.argmax(marginal.values())) if state is None else self._nodes[variable].index(state)
        logs = single.log_derivatives(*self._discrete(), variable, self._memory) - self._log_total()
        return sensitivity_table(self.network, marginal, position, logs, all_entries)

    def steps(self, name: Label, latex: bool = False) -> str:
        from sumout.inference.steps import derivation

        marginal = self._of_discrete_network("steps", name)
        return derivation(self.network, self.findings, self.network.names.index(name), marginal, latex)

    def _discrete(self) -> tuple[Model, Codes]:
        """The factors over the discrete variables, with all the evidence taken in, and the observed states."""
        if self._factors is None:
            self._factors = self.findings.applied(self._compiled)
        return self._factors

    def _draw_numbers(self, codes: Codes, random: "np.random.Generator") -> Floats:
        """The continuous variables in cases with these states."""
        return np.empty((0, codes.shape[1]))

    def _provably_impossible(self, evidence: Mapping[Label, object]) -> bool:
        return provably_impossible(self.network, evidence, self._memory)

    def _of_discrete_network(self, question: str, name: Label) -> Marginal:
        if not (self.network.is_discrete and isinstance(marginal := self.marginal(name), Marginal)):
            self._refuse(question)
        return marginal

    def _log_total(self) -> float:
        if math.isnan(self._log_weight):
            self._possible(single.log_evidence(*self._discrete(), self._memory))
        return self._log_weight

    def _log_marginal(self, name: Label) -> Floats:
        """The logarithms are finite even where a probability is too small for a float."""
        if min(probabilities := self.marginal(name).values()) > _TINY:
            return np.log(probabilities)
        number = self._compiled.number[self.network.names.index(name)]
        return single.log_marginal(*self._discrete(), number, self._memory)

    def _beliefs_without(self, target: Label) -> Iterator[Floats]:
        from sumout.engine.leave_one_out import LeaveOneOut

        evidence, position = self.findings.packed(self._compiled), self.network.names.index
        found = LeaveOneOut(self._compiled, evidence, position(target), self._memory).beliefs()
        for name in self.evidence:
            yield found[position(name)] if position(name) in found else self._belief_without(target, name)

    def _solve(self, variables: Sequence[int]) -> None:
        spans = end_to_end([self._nodes[v].labels for v in variables])
        found = self._marginals(self._compiled.numbered(variables), spans)
        self._known.update(zip(variables, found, strict=True))

    def _marginals(self, targets: Ints, spans: Spans) -> list[Marginal]:
        is_all = len(targets) == len(self._compiled.discrete_positions)
        flat, log_weight = single.marginals(*self._discrete(), targets, self._memory, weighed=is_all)
        self._possible(log_weight)
        return Marginal.several(spans, flat.tolist())

    def _all_are_quick(self) -> bool:
        """Whether someone who asks for one variable after another is better served by a single pass for them all."""
        if not self.network.is_discrete:
            return False
        model, codes = self._discrete()
        plan = make_plan(model, ask(model, codes, np.ones(len(model), bool), both_ways=True), rough_above=0)
        return plan is not None and plan.operations < _QUICK + 100 * plan.tree.order.effort

    def _possible(self, log_weight: float) -> None:
        if log_weight == -math.inf:
            raise impossible_evidence(self.evidence, self._provably_impossible)
        if math.isnan(self._log_weight):
            self._log_weight = log_weight


def provably_impossible(network: BaseNetwork, evidence: Mapping[Any, object], memory: int | None = None) -> bool:
    """Whether the findings on discrete variables have probability zero, as far as a fraction of a second can tell."""
    model, codes = Findings(network.names, network.nodes, evidence).applied(network.compiled)
    plan = make_plan(model, ask(model, codes, model.mask([]), both_ways=False), rough_above=0)
    return plan is None or (plan.operations < _QUICK and single.log_evidence(model, codes, memory) == -math.inf)


@dataclass(frozen=True)
class Cost:
    """The size of the best plan found for exact inference, from `cost`.

    Beyond a width of 60 the search gives up, and `operations` and `bytes` are infinite.

    Attributes:
        width: The most variables in one clique of the junction tree, less one: an upper bound on the treewidth.
        operations: Multiply-adds for one case.
        bytes: The memory for the cliques' tables, if the plan is not cut into slices.

    Example:
        >>> cost = sumout.example("asia").cost(observed=["Xray"], targets=["Cancer"])
        >>> cost.width, cost.operations < 1000
        (2, True)
    """

    width: int
    operations: float
    bytes: float

    @property
    def memory(self) -> str:
        """`bytes` as text, such as "1.5 GiB"."""
        return size_text(self.bytes)


def exact_cost(network: BaseNetwork, observed: Sequence[int], targets: Sequence[int]) -> Cost:
    """The work on the continuous variables, if there are any, and then the discrete marginals."""
    if not network.is_exact:
        others = (node.name for node in network.nodes if not can_compile(node))
        raise EvidenceError(f"cost is that of exact inference, which cannot take {listing(others, 5)}")
    compiled, stages = network.compiled, [(0, 0.0, 0.0)]
    model: Model | None = compiled.discrete
    if not network.is_discrete:
        from sumout.engine.clg.answers import cost

        continuous, model = cost(compiled, observed, targets)
        stages += continuous
    if model is not None and compiled.discrete_positions:
        evidence, wanted = model.evidence(compiled.by_kind(observed)[0], 0), compiled.by_kind(targets)[0]
        question = ask(model, evidence, model.mask(wanted), len(wanted) > 0)._replace(keep_zeros=True)
        stages += [(p.tree.order.width, p.operations, p.n_bytes) for p in single.marginal_plans(model, question)]
    widths, operations, sizes = zip(*stages, strict=True)
    return Cost(max(widths), sum(operations), max(sizes))
