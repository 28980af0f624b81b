"""The posterior of the numerical method."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from sumout.arguments import as_count, generator
from sumout.arrays import frozen
from sumout.distributions.joint import Joint
from sumout.errors import EvidenceError, ImpossibleEvidence, TooLarge
from sumout.inference.conflict import impossible_evidence
from sumout.inference.numerical.accuracy import Accuracy
from sumout.inference.numerical.question import SplitQuestion
from sumout.inference.numerical.reduction import Given, unused_name
from sumout.inference.posterior import AnyMarginal, Explanation, Method, Posterior
from sumout.labels import Label
from sumout.network.base import BaseNetwork
from sumout.network.evidence import Findings
from sumout.network.network import Network
from sumout.network.nodes.discrete import Discrete
from sumout.network.nodes.node import Node

if TYPE_CHECKING:
    import pandas as pd

    from sumout.distributions.gaussian.distribution import Gaussian
    from sumout.distributions.mixture import Mixture

_MOST_CELLS = 2048  # of a joint that is estimated


class NumericalPosterior(Posterior):
    """A `Posterior` from `Numerical`, or from `Sampling` on a network that needs it.

    A marginal that the exact engines can give is exact, and its `stderr` is None. Any other is a `SampledMarginal` or a
    `SampledNumber`. One that cannot reach the tolerance raises `Unreliable`.

    Example:
        >>> net = sumout.Network([sumout.Formula("Life", "Weibull(shape=1.5, scale=1000)")])
        >>> post = net.given({"Life": sumout.Between(2000, None)})
        >>> round(post.log_evidence, 4), post.log_evidence_stderr
        (-2.8284, 0.0)
    """

    def __init__(
        self,
        network: BaseNetwork,
        evidence: Mapping[Any, object] | None,
        method: Method,
        accuracy: Accuracy,
        exact: Method,
    ) -> None:
        super().__init__(network, evidence, method)
        self._accuracy, self._exact, self._known = accuracy, exact, dict[Label, AnyMarginal]()

    @property
    def algorithm(self) -> str:
        """How cases are proposed: "adaptive", or from the prior by "weighting"."""
        return "adaptive" if self._accuracy.adapts else "weighting"

    @property
    def effective_samples(self) -> float | None:
        """The least behind any answer so far. None while all are exact."""
        return self._question.effective

    @property
    def log_evidence(self) -> float:
        return self._bounded(self._log_weight[0] + self.findings.log_jacobian)

    @property
    def log_evidence_stderr(self) -> float:
        """The standard error of `log_evidence`, which is about the relative error of the probability."""
        return self._log_weight[1]

    def marginals(self, *names: Label) -> dict[Label, AnyMarginal]:
        spelt = self._spelt(self.network.positions(names or self.network))
        if missing := [name for name in dict.fromkeys(spelt) if name not in self._known]:
            with self._explaining():
                self._known |= self._question.marginals(missing)
        return {name: self._known[name] for name in spelt}

    def joint(self, *names: Label) -> "Joint | Gaussian | Mixture":
        spelt = self._spelt(self._distinct(names, "A joint"))
        with self._explaining():
            if exact := self._exact_for(spelt):
                return exact.joint(*spelt)
            states = {name: self.network[name].states for name in spelt}
            if not all(shape := [len(own) for own in states.values()]):
                raise EvidenceError("A numerical joint is of discrete variables; for others, draw cases")
            if (size := math.prod(shape)) > _MOST_CELLS:
                raise TooLarge(
                    f"A numerical joint may have {_MOST_CELLS:,} entries, not {size:,}. Ask about fewer variables"
                )
            name = unused_name(set(map(str, self.network)))
            cell = Discrete.from_array(name, range(size), np.eye(size).reshape(*shape, size), spelt)
            found = self._asked(self.findings, [cell]).marginals([name], refine=False)[name]
        joint = Joint.from_array(states, np.reshape(found.values(), shape))
        return joint._with(stderr=joint._with(array=frozen(np.reshape(cast(Any, found.stderr).values(), shape))))

    def most_probable(self, k: int = 1, over: Iterable[Label] | None = None) -> list[Explanation]:
        k, nodes = as_count(k, "k", least=1), self.network.nodes
        unobserved = [v for v, node in enumerate(nodes) if node.is_discrete and v not in self.findings.states]
        spelt = self._spelt(unobserved if over is None else self._distinct(over, "over="))
        if not all(self.network[name].is_discrete for name in spelt) or not any(node.is_discrete for node in nodes):
            raise EvidenceError("Only states can be ranked; ask for the marginal of a continuous variable")
        with self._explaining():
            if exact := self._exact_for(spelt):
                return exact.most_probable(k, spelt) if spelt else [Explanation({}, 1.0, 0.0)]
        table, found = cast(Joint, self.joint(*spelt)).array, []
        for cell in np.argsort(-table, axis=None, kind="stable")[: min(k, np.count_nonzero(table))]:
            index = np.unravel_index(cell, table.shape)
            states = {name: self.network[name].finding(int(at)) for name, at in zip(spelt, index, strict=True)}
            found.append(Explanation(states, float(table[index]), math.log(table[index])))
        return found

    def sample(self, n: int, seed: int | None = None) -> "pd.DataFrame":
        import pandas as pd

        from sumout.network.sampling import case_frame, require_cases

        if not (self.evidence or self.network.constraints) and all(
            node.offers("sample") for node in self.network.nodes
        ):
            return self.network.sample(n, seed)
        n, rng, question = require_cases(self.network, n), generator(seed), self._question
        with self._explaining():
            drawn, seed = question.draw(n, rng), int(rng.integers(1 << 63))
            exact = question.exact.sample(n, seed) if question.exact else pd.DataFrame()
        estimated = case_frame([self.network[name] for name in drawn], list(drawn.values()))
        return pd.DataFrame({name: estimated[name] if name in drawn else exact[name] for name in self.network})

    @cached_property
    def _question(self) -> SplitQuestion:
        return self._asked(self.findings)

    @cached_property
    def _log_weight(self) -> tuple[float, float]:
        with self._explaining():
            log, error = self._question.log_weight(is_probability=not self.findings.numbers)
            if not self.network.constraints:
                return log, error
            log_kept, kept_error = self._asked(Findings(self.network.names, self.network.nodes, {})).log_weight(False)
        return log - log_kept, math.hypot(error, kept_error) if self.evidence else 0.0

    def _asked(self, findings: Findings, more: Sequence[Node] = ()) -> SplitQuestion:
        network = cast(Network, self.network)

        def named(found: Mapping[int, Any]) -> dict[Label, Any]:
            return dict(zip(self._spelt(found), found.values(), strict=True))

        values, intervals = named(findings.states | findings.numbers), named(findings.intervals)
        for name, (low, high) in network.constraints.items():
            if name not in values or not low <= values[name] <= high:  # a value outside leaves an empty interval
                first, last = (values.pop(name),) * 2 if name in values else intervals.get(name, (low, high))
                intervals[name] = max(low, first), min(high, last)
        given = Given(values, intervals, named(findings.weights))
        return SplitQuestion(
            [*map(network.__getitem__, network.graph.order), *more], given, self._accuracy, self._exact
        )

    def _spelt(self, positions: Iterable[int]) -> list[Label]:
        return [self.network.variables[at] for at in positions]

    def _exact_for(self, names: Sequence[Label]) -> Posterior | None:
        """The exact posterior, if it holds all of some variables."""
        if not all(map(self._question.is_exact, names)):
            return None
        self._question.require_possible()
        return self._question.exact

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """Word impossible evidence in the user's findings, and not in what they were reduced to."""

        def is_impossible(some: Mapping[Label, object]) -> bool:
            return self._asked(Findings(self.network.names, self.network.nodes, some)).is_impossible()

        try:
            yield
        except ImpossibleEvidence:
            raise impossible_evidence(self.evidence, is_impossible) from None

    def _require_exact(self, question: str) -> None:
        """Answers within a tolerance can be compared. A finding that has no bearing changes no random number."""
        if self._accuracy.n is not None:
            super()._require_exact(question)
