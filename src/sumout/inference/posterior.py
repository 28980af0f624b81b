"""The bases of inference methods, and of the posteriors that they build."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, NoReturn, TypeAlias

import numpy as np

from sumout.arguments import as_count, generator
from sumout.arrays import Floats, logarithm
from sumout.distributions.categorical import Marginal
from sumout.distributions.joint import Joint
from sumout.distributions.mixture import ContinuousDistribution
from sumout.errors import EvidenceError, Message
from sumout.labels import Label
from sumout.network.base import BaseNetwork
from sumout.network.evidence import Findings, finding_text
from sumout.network.nodes.node import Node
from sumout.remedies import USUAL_METHOD, refitting
from sumout.shown import Shown

if TYPE_CHECKING:  # these load pandas, SciPy or Numba
    import pandas as pd

    from sumout.distributions.gaussian.distribution import Gaussian
    from sumout.distributions.mixture import Mixture
    from sumout.inference.batches import RowSolver

AnyMarginal: TypeAlias = Marginal | ContinuousDistribution

_BATCH_CELLS = 1 << 22


class Method(ABC):
    """The base of inference methods, which `given` and `given_rows` take as `method=`.

    A method says which nodes it `supports`, and builds its own `posterior`. A network with any other node is refused,
    with that node's name. Rows are answered by a posterior for each distinct one, unless the method has a faster way.

    Attributes:
        is_exact: Whether the answers are exact. If not, every marginal must carry its `stderr`.

    Example:
        >>> class OnlyCPTs(sumout.Exact):
        ...     def supports(self, node):
        ...         return node.offers("cpt")
        >>> sumout.Network([sumout.Continuous("Height", sumout.Linear(170, sd=10))]).given(method=OnlyCPTs())
        Traceback (most recent call last):
        sumout.errors.EvidenceError: The method OnlyCPTs does not support the Continuous node(s) 'Height'. ...
    """

    is_exact: ClassVar[bool] = True
    _may_be_exact: ClassVar[bool] = False  # an answer without a `stderr` is then an exact one

    @abstractmethod
    def supports(self, node: Node) -> bool:
        """Tell whether the method can answer for a network with this node, by asking what the node `offers`.

        Args:
            node: A node of the network.

        Returns:
            Whether it can.

        Example:
            >>> sumout.Exact().supports(sumout.example("asia")["Cancer"])
            True
        """

    @abstractmethod
    def posterior(self, network: BaseNetwork, evidence: Mapping[Any, object] | None) -> "Posterior":
        """Build the posterior. `given` calls this once it has found every node supported.

        Args:
            network: The network.
            evidence: As given to `given`.

        Returns:
            The method's own kind of `Posterior`.

        Example:
            >>> sumout.Exact().posterior(sumout.example("asia"), {"Smoker": "yes"})
            <Posterior given Smoker=yes>
        """

    def row_solver(self, network: BaseNetwork, variables: Sequence[int]) -> "RowSolver":
        """What answers chunks of rows that have columns for the variables at these positions.

        :meta private:
        """
        from sumout.inference.batches import RowSolver

        return RowSolver(network, variables, self._answer_row)

    def _answer_row(self, network: BaseNetwork, evidence: dict[Label, object], names: list[Label]) -> list[float]:
        """The log evidence, then the fields of each marginal. An estimate of the first can take a run of its own."""
        posterior = self.posterior(network, evidence)
        found = [posterior.log_evidence if self.is_exact or not names else 0.0]
        for marginal in posterior.marginals(*names).values() if names else ():
            found += marginal.values() if isinstance(marginal, Marginal) else [marginal.mean, marginal.sd]
            if not self.is_exact:
                if (stderr := marginal.stderr) is not None:
                    found += stderr.values() if isinstance(stderr, Marginal) else [stderr]
                elif self._may_be_exact:
                    found += [0.0] * (len(marginal) if isinstance(marginal, Marginal) else 1)
                else:
                    raise TypeError(f"{type(self).__name__} is not exact, so its marginals must carry a stderr")
        return found


class Explanation(NamedTuple):
    """States for some variables, from `most_probable`.

    Attributes:
        states: The state of each variable.
        probability: Their probability given the evidence.
        log_probability: Its natural logarithm, which stays finite where the probability is too small for a float.

    Example:
        >>> (best,) = sumout.example("rain").given({"Traffic": "yes"}).most_probable()
        >>> list(best.states), 0 < best.probability < 1
        (['Rain', 'Umbrella'], True)
    """

    states: dict[Label, Label]
    probability: float
    log_probability: float


class Posterior(Shown, ABC):
    """The distribution of a network's variables given some evidence, from `given`.

    Answers are computed when first asked for, and any of them raises `ImpossibleEvidence` if the evidence has
    probability zero. A new `Method` subclasses this, and defines at least `log_evidence` and `marginals`.

    Args:
        network: The network.
        evidence: As given to `given`. It is checked here.
        method: The method that builds this posterior.

    Attributes:
        network: The network.
        method: The `Method` that answers.

    Example:
        >>> post = sumout.example("asia").given({"smoker": "YES"})
        >>> post, round(post.log_evidence, 3)
        (<Posterior given Smoker=yes>, -0.693)
    """

    def __init__(self, network: BaseNetwork, evidence: Mapping[Any, object] | None, method: Method) -> None:
        self.network = network
        self.method = method
        self.findings = Findings(network.names, network.nodes, evidence)

    @property
    def evidence(self) -> Mapping[Label, object]:
        """The findings, with the names and states as the network spells them."""
        return MappingProxyType(self.findings.labelled)

    @property
    def observed(self) -> tuple[Label, ...]:
        """The variables with hard evidence: one state or a number, and not a set, an interval or a `Likelihood`."""
        soft = {*self.findings.weights, *self.findings.intervals}
        return tuple(name for name in self.evidence if self.network.names.index(name) not in soft)

    @property
    @abstractmethod
    def log_evidence(self) -> float:
        """The natural logarithm of the probability, or density, of the evidence. Likelihoods count as given."""

    @property
    def log_partition(self) -> float:
        """As `log_evidence`, but for a Markov network not normalised: the log of the factors' product, summed."""
        return self.log_evidence + self.network.log_normaliser()

    @property
    def effective_samples(self) -> float | None:
        """About how many independent draws a sampled answer is worth. None for an exact one."""
        return None

    @abstractmethod
    def marginals(self, *names: Label) -> dict[Label, AnyMarginal]:
        """Find the marginal distributions of several variables at once.

        Args:
            *names: The variables. By default, all.

        Returns:
            For each, a `Marginal` or a `ContinuousDistribution`.

        Example:
            >>> sumout.example("asia").given({"Smoker": "yes"}).marginals("Cancer", "Bronchitis")
            {'Cancer': {'no': 0.9, 'yes': 0.1}, 'Bronchitis': {'no': 0.4, 'yes': 0.6}}
        """

    def marginal(self, name: Label) -> AnyMarginal:
        """Find the marginal distribution of one variable.

        Args:
            name: The variable.

        Returns:
            A `Marginal` if it is discrete, and otherwise a `ContinuousDistribution`.

        Example:
            >>> sumout.example("asia").given({"Smoker": "yes"}).marginal("Cancer")
            {'no': 0.9, 'yes': 0.1}
        """
        (found,) = self.marginals(name).values()
        return found

    def interval(
        self,
        name: Label,
        level: float = 0.95,
        *,
        draws: int | None = None,
        seed: int = 0,
        minus: "Posterior | None" = None,
    ) -> dict[Label, tuple[float, float]] | tuple[float, float]:
        """Find a credible interval for an answer of a fitted network: the doubt that comes from having few rows.

        The graph and the bins are taken as right, and so is a node that was set by `do` or `replace`.

        Args:
            name: The variable.
            level: The probability that the interval holds the answer that endless rows would give.
            draws: How many sets of parameters are drawn from their posterior, each for a query. By default 1,000, or
                250 if the method is not exact, and more for a level above 0.96.
            seed: Fixes those draws.
            minus: A posterior of the same fitted network under other findings or interventions. The interval is then
                that of the difference from its answer, such as a causal effect. Both are asked under each draw.

        Returns:
            For each state, its probability's (low, high). For a continuous variable, the (low, high) of its mean.

        Raises:
            ModelError: The network keeps no counts.
            EvidenceError: The answer depends on a variable that was hidden in the fit.

        Example:
            >>> net = sumout.fit(sumout.Graph(nodes=["Coin"]), {"Coin": ["H"] * 30 + ["T"] * 20})
            >>> [round(end, 1) for end in net.given().interval("Coin")["H"]]
            [0.5, 0.7]
        """
        from sumout.inference.credible import Credibility, ParameterPosterior

        node, settings = self.network[name], Credibility.of(level, draws, seed, self.method.is_exact)

        def answer(post: Posterior, drawn: BaseNetwork | None = None) -> Floats:
            found = (post if drawn is None else post.method.posterior(drawn, dict(post.evidence))).marginal(name)
            return np.array(list(found.values()) if isinstance(found, Marginal) else [found.mean])

        doubt, estimate = ParameterPosterior(self.network, [node.name, *self.evidence], settings), answer(self)
        if minus is None:
            ends = doubt.bounds(lambda net: answer(self, net), estimate, [node.is_discrete] * len(estimate))
        else:
            twins = ParameterPosterior(minus.network, [node.name, *minus.evidence], settings).networks()
            ends = doubt.bounds(
                lambda net: answer(self, net) - answer(minus, next(twins)), estimate - answer(minus), []
            )
        low, high = ends.tolist()
        return dict(zip(node.states, zip(low, high, strict=True), strict=True)) if node.states else (low[0], high[0])

    def joint(self, *names: Label) -> "Joint | Gaussian | Mixture":
        """Find the joint distribution of any variables.

        Args:
            *names: The variables.

        Returns:
            A `Joint` of discrete ones, a `Gaussian` where continuous ones have one, and otherwise a `Mixture`.

        Example:
            >>> round(sumout.example("asia").given().joint("Smoker", "Cancer")["yes", "yes"], 3)
            0.05
        """
        raise EvidenceError(f"The method {type(self.method).__name__} gives no joints")

    def sample(self, n: int, seed: int | None = None) -> "pd.DataFrame":
        """Draw cases from the posterior.

        Args:
            n: How many.
            seed: The same seed gives the same cases.

        Returns:
            A frame with a column for each variable.

        Example:
            >>> set(sumout.example("asia").given({"Either": "no"}).sample(100, seed=0)["Cancer"])
            {'no'}
        """
        raise EvidenceError(f"The method {type(self.method).__name__} draws no cases")

    def sample_batches(self, n: int, seed: int | None = None) -> Iterator["pd.DataFrame"]:
        """Draw more cases than fit in memory, a batch at a time.

        Args:
            n: How many in all.
            seed: The same seed gives the same cases.

        Yields:
            One or more frames of bounded size.

        Example:
            >>> post = sumout.example("rain").given({"Traffic": "yes"})
            >>> sum(len(batch) for batch in post.sample_batches(1000, seed=0))
            1000
        """
        n, size, random = as_count(n, "The number of cases"), max(1, _BATCH_CELLS // len(self.network)), generator(seed)
        for start in range(0, max(n, 1), size):
            yield self.sample(min(size, n - start), int(random.integers(1 << 63)) if start else seed)

    def most_probable(self, k: int = 1, over: Iterable[Label] | None = None) -> list[Explanation]:
        """Find the most probable explanation (MPE), or with `over` the marginal MAP, and the next best.

        Args:
            k: How many combinations of states. There are fewer if fewer are possible.
            over: The variables to give states for. By default, all discrete ones that are not observed. The others,
                continuous ones too, are summed out.

        Returns:
            An `Explanation` for each, the best first.

        Example:
            >>> post = sumout.example("asia").given({"Smoker": "yes", "Xray": "yes"})
            >>> post.most_probable(over=["Cancer", "Tuberculosis"])[0].states
            {'Cancer': 'yes', 'Tuberculosis': 'no'}
        """
        self._refuse("Finding the most probable states")

    def explain(self, target: Label, state: Label | None = None, *, shares: bool = True) -> "pd.DataFrame":
        """Find how much each finding moves a target: when it alone is left out, and as its Shapley value.

        Args:
            target: The variable.
            state: The state of a discrete target. By default, its most probable one.
            shares: Whether to find the Shapley values, which take far more queries than the rest.

        Returns:
            A row for each finding, the strongest first: its `value`, the probability or mean `without` it, the
            `change` that it makes, `log_odds` (or `sd_without`), its `impact` on the whole distribution, and whether it
            is `irrelevant` given the others. Its `share` is its Shapley value, and these sum to the posterior less the
            prior. `share_stderr` is 0 where they are exact, as they are for up to 12 findings unless that is slow. The
            frame's `attrs` hold the `target` and the `state`.

        Example:
            >>> post = sumout.example("asia").given({"Smoker": "yes", "Xray": "yes"})
            >>> post.explain("Cancer", "yes")["change"].round(2).to_dict()
            {'Xray': 0.55, 'Smoker': 0.16}
            >>> post.explain("Cancer", "yes")["share"].round(2).to_dict()
            {'Xray': 0.49, 'Smoker': 0.1}
        """
        from sumout.inference.explain import explain, position_of, with_shares

        self._require_exact("An explanation")
        node = self.network[target]
        position = position_of(node, state, self.marginal(target))
        table = explain(node, position, self.evidence, self._belief(target), self._beliefs_without(target))
        if shares:
            from sumout.inference.shapley import shapley_shares

            table = with_shares(table, shapley_shares(self, self.network.names.index(target), position))
        return table.sort_values(["irrelevant", "impact"], ascending=[True, False])

    def shares(
        self, target: Label, state: Label | None = None, *, subsets: int = 8192, method: Method | None = None
    ) -> "pd.DataFrame":
        """Find the Shapley shares of `explain` alone, for a chosen amount of work. It takes `Sampling` too.

        Args:
            target: The variable.
            state: The state of a discrete target. By default, its most probable one.
            subsets: About how many subsets of the findings to answer, and at least 8 for each of the first 64
                findings. If there are more than that, the shares are estimates.
            method: How to answer those subsets, if more roughly than this posterior does.

        Returns:
            A row for each finding, the largest first, with its `share` and `share_stderr`. The shares sum to this
            posterior less its prior, unless no finding is linked to the target.

        Example:
            >>> post = sumout.example("asia").given({"Smoker": "yes", "Xray": "yes"}, method=sumout.Sampling())
            >>> post.shares("Cancer", "yes")["share"].round(1).to_dict()
            {'Xray': 0.5, 'Smoker': 0.1}
        """
        from sumout.inference.explain import position_of, shares_table
        from sumout.inference.shapley import budgeted_shares

        node, method = self.network[target], self.network.method_for(method or self.method)
        position, subsets = position_of(node, state, self.marginal(target)), as_count(subsets, "subsets")
        found = budgeted_shares(self, self.network.names.index(target), position, subsets, method)
        return shares_table(node, position, self.evidence, found)

    def value_of_information(
        self, target: Label, candidates: Iterable[Label] | None = None, costs: Mapping[Any, float] | None = None
    ) -> "pd.DataFrame":
        """Rank what could be observed next by its mutual information with a target.

        Args:
            target: The variable.
            candidates: The variables that could be observed. By default those with a cost, or else all that are not
                observed.
            costs: The cost of observing each candidate.

        Returns:
            A row for each candidate, the best first: its `bits`, the probability of its `outcomes`, and the target's
            `posteriors` after each. Costs add `cost` and `bits_per_cost`, by which the rows are then sorted. If
            some bits are estimates, all have a `stderr`. A continuous candidate lists no outcomes, and the posterior
            of a continuous target is its mean and sd.

        Example:
            >>> post = sumout.example("asia").given({"Smoker": "yes"})
            >>> list(post.value_of_information("Cancer", ["Dyspnoea", "Xray"]).index)
            ['Xray', 'Dyspnoea']
        """
        from sumout.inference.information import value_of_information

        self._require_exact("The value of information")
        return value_of_information(self, target, candidates, costs)

    def sensitivity(self, target: Label, state: Label | None = None, *, all_entries: bool = False) -> "pd.DataFrame":
        """Find the derivative of P(target = state) by each parameter of a discrete network.

        Args:
            target: The variable.
            state: Its state. By default, the most probable one.
            all_entries: List also the fixed entries of deterministic CPTs, and both entries of a row of two. By default
                the smaller stands for both.

        Returns:
            A row for each CPT entry, the steepest first. `variable`, `given` and `state` name it, and `value` is the
            entry. The `derivative` rescales the rest of its row. `flip_change` is the smallest change at which another
            state, `flips_to`, draws level with the most probable one. The `elasticity` is the percentage by which the
            answer changes for each percent that the entry does.

        Example:
            >>> steepest = sumout.example("asia").given({"Smoker": "yes"}).sensitivity("Cancer", "yes").iloc[0]
            >>> steepest["variable"], steepest["given"]
            ('Cancer', 'Smoker=yes')
        """
        self._refuse("Sensitivity analysis")

    def steps(self, name: Label, latex: bool = False) -> str:
        """Write out the variable elimination that finds one marginal of a discrete network.

        Args:
            name: The variable.
            latex: Whether to write LaTeX in place of plain text.

        Returns:
            The factored joint, the nested sums, and each intermediate factor.

        Example:
            >>> print(sumout.example("rain").given().steps("Traffic"))
            The joint:
              P(Rain, Traffic, Umbrella) = P(Rain) P(Traffic | Rain) P(Umbrella | Rain)
            ...
        """
        self._refuse("Showing the steps")

    def __repr__(self) -> str:
        findings = ", ".join(finding_text(name, value) for name, value in self.evidence.items())
        return f"<Posterior given {findings or 'nothing'}>"

    def _belief(self, name: Label) -> Floats:
        """A discrete variable's log probabilities, or a continuous one's mean and variance."""
        found = self.marginal(name)
        return self._log_marginal(name) if isinstance(found, Marginal) else np.array([found.mean, found.variance])

    def _beliefs_without(self, target: Label) -> Iterator[Floats]:
        """The belief in the target with each finding left out in turn."""
        return (self._belief_without(target, name) for name in self.evidence)

    def _belief_without(self, target: Label, name: Label) -> Floats:
        others = {other: finding for other, finding in self.evidence.items() if other != name}
        return self.method.posterior(self.network, others)._belief(target)

    def _log_marginal(self, name: Label) -> Floats:
        return logarithm(self.marginal(name).values())

    def _bounded(self, log_evidence: float) -> float:
        """A probability is kept from passing 1 by rounding. Densities and likelihoods may pass it."""
        if not self.evidence:
            return 0.0
        return log_evidence if self.findings.weights or self.findings.numbers else min(log_evidence, 0.0)

    def _distinct(self, names: Iterable[Label], what: str) -> list[int]:
        variables = self.network.positions(names)
        if not variables or len(set(variables)) < len(variables):
            raise EvidenceError(f"{what} needs one or more different variables, not {names!r}")
        return variables

    def _require_exact(self, question: str) -> None:
        if not self.method.is_exact:
            raise EvidenceError(
                Message(
                    f"{question} compares answers whose differences sampling would blur; ask it exactly", USUAL_METHOD
                )
            )

    def _refuse(self, question: str) -> NoReturn:
        learned = bool(getattr(self.network, "provenance", None)) and not self.network.is_discrete
        remedies = [refitting("get one", numeric="binned")] if learned else []
        raise EvidenceError(Message(f"{question} needs exact inference on a network of discrete variables", *remedies))
