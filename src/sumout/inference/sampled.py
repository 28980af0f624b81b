"""A network under evidence, answered approximately from samples."""

import math
from collections.abc import Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from sumout import memory
from sumout.arguments import generator
from sumout.arrays import Floats, frozen
from sumout.distributions.empirical import SampledMarginal, SampledNumber
from sumout.distributions.joint import Joint
from sumout.engine.exact.domain import live_states
from sumout.engine.sampling.choice import checked, run
from sumout.engine.sampling.estimate import Estimate
from sumout.engine.sampling.problem import SamplingProblem
from sumout.errors import EvidenceError, ImpossibleEvidence, Message, TooLarge, Unreliable
from sumout.inference.conflict import impossible_evidence
from sumout.inference.exact import provably_impossible
from sumout.inference.posterior import AnyMarginal, Method, Posterior
from sumout.labels import Label
from sumout.network.base import BaseNetwork
from sumout.network.sampling import case_frame, check_range, new_key, require_cases
from sumout.remedies import USUAL_ALGORITHM

if TYPE_CHECKING:
    import pandas as pd

_MOST_DRAWN = 1e11  # values; about half an hour's work
_MOST_ASKED = 1e12
_MOST_KEPT = 1 << 18  # values of one continuous variable, for its quantiles


class SampledPosterior(Posterior):
    """A `Posterior` from `Sampling`. Its marginals are each a `SampledMarginal` or a `SampledNumber`.

    The samples are drawn when the first answer is asked for, and every answer comes from the same ones. An answer with
    too little support raises `Unreliable`. `sample` resamples by weight from new samples.

    Example:
        >>> post = sumout.example("asia").given({"Xray": "yes"}, method=sumout.Sampling(10_000))
        >>> post.algorithm, post.effective_samples > 1000
        ('adaptive', True)
    """

    def __init__(
        self,
        network: BaseNetwork,
        evidence: Mapping[Any, object] | None,
        method: Method,
        n: int,
        seed: int,
        algorithm: str,
    ) -> None:
        super().__init__(network, evidence, method)
        self._compiled, self._n, self._seed, self._algorithm = network.compiled, n, seed, algorithm
        self._check_suited()

    @property
    def algorithm(self) -> str:
        """The algorithm that gave the answers."""
        return self._estimate.sampler.name

    @property
    def effective_samples(self) -> float:
        return self._estimate.effective

    @property
    def log_partition(self) -> float:
        return self._weighed.log_weight + self.findings.log_jacobian

    @property
    def log_evidence(self) -> float:
        return self._log_evidence[0]

    @property
    def log_evidence_stderr(self) -> float:
        """The standard error of `log_evidence`."""
        return self._log_evidence[1]

    def marginals(self, *names: Label) -> dict[Label, AnyMarginal]:
        variables = self.network.positions(names or self.network)
        return {self.network.variables[variable]: self._marginal(variable) for variable in variables}

    def joint(self, *names: Label) -> Joint:
        variables = self._distinct(names, "A joint")
        states = {node.name: node.states for node in map(self.network.nodes.__getitem__, variables)}
        if not all(states.values()):
            raise EvidenceError("A sampled joint is of discrete variables; for continuous ones, draw cases")
        memory.require(48 * math.prod(map(len, states.values())), "This joint table", "Ask about fewer variables")
        table, errors = self._estimate.joint(self._compiled.numbered(variables).tolist())
        joint = Joint.from_array(states, table)
        return joint._with(stderr=joint._with(array=frozen(errors)))

    def sample(self, n: int, seed: int | None = None) -> "pd.DataFrame":
        n, estimate, random = require_cases(self.network, n), self._estimate, generator(seed)
        draws = max(estimate.n, math.ceil(n * estimate.n / estimate.effective))  # so that n are effective
        if draws > 10 * max(n, estimate.n) and draws * len(self.network) > _MOST_DRAWN:
            raise TooLarge(f"{n:,} cases would take {draws:,} samples, as so few are effective. Ask for fewer cases")
        fresh, order = checked(Estimate(estimate.sampler, draws, new_key(seed))), random.permutation(n)
        discrete, continuous = self._compiled.discrete_positions, self._compiled.continuous_positions
        states, numbers = fresh.resampled(n, range(len(discrete)), range(len(continuous)), random.random())
        check_range(self.network, numbers)
        return case_frame(self.network.nodes, self._compiled.lines(states[:, order], numbers[:, order]))

    def _check_suited(self) -> None:
        if self._n * len(self.network) > _MOST_ASKED:
            most = int(_MOST_ASKED / len(self.network))
            raise TooLarge(f"So many samples would take hours. For this network, ask for at most {most:,}")
        numeric = [self.network.nodes[v] for v in self.findings.numbers]
        if self._algorithm == "rejection" and (numeric or not self._compiled.discrete.is_directed):
            cause = f"no draw would match {numeric[0].name!r} exactly" if numeric else "a Markov network has no arcs"
            raise EvidenceError(Message(f"Rejection sampling cannot work here, as {cause}", USUAL_ALGORITHM))
        for node in numeric:
            if not node.linear_gaussian().array[..., 1].all():
                raise EvidenceError(
                    f"{node.name!r} has an sd of 0, so sampling cannot weigh a finding on it. Use exact inference, or "
                    "give it a small sd"
                )

    @cached_property
    def _estimate(self) -> Estimate:
        try:
            problem = SamplingProblem(self._compiled, self.findings.packed(self._compiled))
            estimate = run(problem, self._algorithm, self._n, new_key(self._seed))
        except (ImpossibleEvidence, Unreliable) as error:
            raise self._conflict() or error from None
        check_range(self.network, np.column_stack([estimate.means, estimate.variances]))
        return estimate

    def _conflict(self) -> ImpossibleEvidence | None:
        """A density is never 0, so only findings on discrete variables can conflict."""
        discrete = {name: value for name, value in self.evidence.items() if self.network[name].is_discrete}
        if not (self._compiled.discrete_positions and provably_impossible(self.network, discrete)):
            return None
        return impossible_evidence(discrete, lambda some: provably_impossible(self.network, some))

    @cached_property
    def _weighed(self) -> Estimate:
        """Chains say nothing of the total weight, so for them it takes another run."""
        if not (estimate := self._estimate).sampler.is_chain:
            return estimate
        try:
            return run(estimate.sampler.problem, "adaptive", estimate.n, estimate.key)
        except Unreliable as error:
            raise Unreliable(
                Message("The marginals hold, but the probability of the evidence is unknown", error)
            ) from None

    @cached_property
    def _log_evidence(self) -> tuple[float, float]:
        _ = self._estimate
        if not self.evidence:
            return 0.0, 0.0
        log_weight, stderr = self.log_partition, self._weighed.log_weight_stderr
        if not self._compiled.discrete.is_directed:
            whole = SampledPosterior(self.network, None, self.method, self._n, self._seed + 1, "adaptive")._estimate
            log_weight, stderr = log_weight - whole.log_weight, math.hypot(stderr, whole.log_weight_stderr)
        return self._bounded(log_weight), stderr

    def _marginal(self, variable: int) -> AnyMarginal:
        estimate, node, number = self._estimate, self.network.nodes[variable], self._compiled.number[variable]
        if node.scale:
            values = node.scale.restore(_values(estimate, number))
            mean, variance = float(values.mean()), float(np.var(values - values[0]))
            stderr = math.sqrt(variance / min(estimate.effective, len(values)))
            return SampledNumber(mean, variance, stderr, estimate.effective, values.copy)
        if not node.is_discrete:
            moments = (float(each[number]) for each in (estimate.means, estimate.variances, estimate.mean_errors))
            mean, variance, stderr = moments
            return SampledNumber(mean, variance, stderr, estimate.effective, partial(_values, estimate, number))
        model = self._compiled.discrete
        span = slice(*model.factors.first_state[number : number + 2])
        live, errors = live_states(model, estimate.sampler.problem.domain, number), np.zeros(len(node.states))
        if len(live) > 1:
            errors[live] = estimate.state_errors[span][live]
        return SampledMarginal(node.labels, estimate.probabilities[span], errors, estimate.effective)


def _values(estimate: Estimate, number: int) -> Floats:
    """Equally weighted values of one continuous variable."""
    return np.asarray(estimate.resampled(min(estimate.n, _MOST_KEPT), [], [number], 0.5)[1][0])
