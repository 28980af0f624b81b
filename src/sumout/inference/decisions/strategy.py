"""The answer of `decide`: a policy for each decision, and what following them is worth."""

import itertools
from collections.abc import Iterable, Mapping
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Literal, cast

import numpy as np

from sumout import memory
from sumout.arguments import listed
from sumout.arrays import Floats
from sumout.engine.model import Factor
from sumout.errors import EvidenceError, listing
from sumout.inference.decisions.diagram import DiscreteDiagram
from sumout.inference.decisions.induction import DecisionRule, Induction
from sumout.inference.decisions.problem import DecisionProblem
from sumout.inference.decisions.rules import decision_position
from sumout.inference.decisions.solver import optimum, solve
from sumout.labels import Label
from sumout.network.network import Network
from sumout.network.nodes.discrete import Discrete
from sumout.network.nodes.tabular import labelled_rows

if TYPE_CHECKING:
    import pandas as pd

    from sumout.distributions.mixture import ContinuousDistribution
    from sumout.inference.posterior import Posterior


class Strategy:
    """A policy for each decision, from `decide`.

    Attributes:
        certainty_equivalent: The sure amount that is as good as following the strategy. It is what was maximised.
            Without a risk tolerance it is the `expected_utility`.
        stderr: Where continuous variables were integrated numerically, a bound on the standard error of any expected
            utility. None for an exact answer.
        decisions: The names of the decisions that were open, in the order in which they are taken.
        optimality: "global" for the best strategy there is, "local" for one from `SinglePolicyUpdating`, and "given"
            where some decisions follow the rules of `policy=`.

    Example:
        >>> sumout.example("wildcatter").decide()
        <Strategy for Test, Drill: expected utility 22.5>
    """

    def __init__(self, problem: DecisionProblem) -> None:
        self._problem, self._net = problem, problem.net
        self._diagram, self._solution = solve(problem)
        self._rules = {rule.decision: rule for rule in self._solution.rules}
        self.certainty_equivalent: float = self._solution.value
        self.stderr: float | None = self._diagram.stderr
        self.decisions: tuple[Label, ...] = tuple(self._net.variables[decision] for decision in self._rules)
        is_given = any(decision not in problem.findings.states for decision in problem.rules)
        self.optimality: Literal["global", "local", "given"] = (
            "local" if problem.is_local and self._rules else "given" if is_given else "global"
        )

    @property
    def is_optimal(self) -> bool:
        """Whether no strategy is better."""
        return self.optimality == "global"

    @property
    def evidence(self) -> Mapping[Label, object]:
        """The findings, with the names and states as the network spells them."""
        return MappingProxyType(self._problem.findings.labelled)

    @cached_property
    def expected_utility(self) -> float:
        """The mean of the total utility when the strategy is followed, given the evidence."""
        if self._problem.risk_tolerance is None:
            return self.certainty_equivalent
        if self._net.is_discrete:
            return Induction(self._followed, self._problem.engine).solve().value
        return self.network.decide(self.evidence, method=self._problem.method).expected_utility

    @cached_property
    def network(self) -> Network:
        """The `Network` in which each decision is a chance node with its policy. Give it the `evidence` again."""
        names, rules = self._net.variables, list(self._problem.rules.values())
        for rule in self._rules.values():
            node, parents = self._net.nodes[rule.decision], [names[variable] for variable in rule.observed]
            rules.append(Discrete.from_array(node.name, node.states, rule.cpt().table, parents, **node.notes))
        return self._net.replace(*rules)

    @cached_property
    def risk_profile(self) -> "dict[float, float] | ContinuousDistribution":
        """The probability of each total utility, in rising order. Where that is continuous, its distribution."""
        problem, nodes = self._problem, self._net.nodes
        read = (variable for summand in problem.summands for variable in summand.variables)
        if all(nodes[variable].is_discrete or variable in problem.findings.numbers for variable in read):
            from sumout.inference.decisions.risk_profile import risk_profile

            return risk_profile(self._followed, problem.engine)
        post, total = self._with_total()
        return cast("ContinuousDistribution", post.marginal(total))

    def sample_totals(self, n: int, seed: int | None = None) -> Floats:
        """Draw total utilities, which estimate a `risk_profile` that is too large to list.

        Args:
            n: How many.
            seed: Fixes the draws.

        Returns:
            The total of each of `n` cases in which the strategy is followed, given the evidence.

        Example:
            >>> sorted(set(sumout.example("wildcatter").decide().sample_totals(1000, seed=0).tolist()))
            [-80.0, -10.0, 40.0, 190.0]
        """
        problem = self._problem
        if not self._net.is_discrete:
            post, total = self._with_total()
            return post.sample(n, seed)[total].to_numpy(float)
        cases = self.network.given(self.evidence, method=problem.query_method).sample(n, seed)
        columns = ((node, *cases[node.name].factorize()) for node in self._net.nodes)
        codes = [np.array([node.index(state) for state in met], np.int32)[drawn] for node, drawn, met in columns]
        terms = (summand.tabulated(self._net, {}) for summand in problem.summands)
        return sum((term.array[tuple(codes[v] for v in term.variables)] for term in terms), np.zeros(n))

    def options(self, decision: Label) -> dict[Label, float]:
        """Find what each option is worth if it is taken whatever is seen, and the other open decisions are the best.

        For the worth of the options in one situation, give that situation to `decide` as evidence.

        Args:
            decision: Its name.

        Returns:
            The expected total utility of each option, or with a risk tolerance its certainty equivalent.

        Example:
            >>> options = sumout.example("wildcatter").decide().options("Test")
            >>> {option: round(value, 6) for option, value in options.items()}
            {'no': 20.0, 'yes': 22.5}
        """
        at = self._rule(decision).decision
        states = self._net.nodes[at].states
        taken = (self._diagram.following({at: Factor((at,), certain, True)}) for certain in np.eye(len(states)))
        return {state: optimum(self._problem, diagram).value for state, diagram in zip(states, taken, strict=True)}

    def best(self, decision: Label) -> tuple[Label, ...]:
        """Find the best options of a decision that has nothing more to learn.

        Args:
            decision: Its name.

        Returns:
            The best option, or all of those that tie.

        Raises:
            EvidenceError: It depends on what will be seen. `policy` has every situation.

        Example:
            >>> sumout.example("wildcatter").decide().best("Test")
            ('yes',)
        """
        rule, names = self._rule(decision), self._net.variables
        is_best = rule.is_best[:, self._log_probabilities(rule, at_random=False) > -np.inf].all(axis=1)
        if not is_best.any():
            name, seen = names[rule.decision], listing(names[variable] for variable in rule.observed)
            raise EvidenceError(f"The best option of {name!r} depends on {seen}. Give evidence, or see its policy")
        return tuple(itertools.compress(self._net.nodes[rule.decision].states, np.ravel(is_best)))

    def policy(self, decision: Label) -> "pd.DataFrame":
        """Give the best option in each situation: each combination of the decision's requisite observations.

        Args:
            decision: Its name.

        Returns:
            A row for each situation. `best` is the option to take, and `tie` says that another is as good.
            `reachable` is false where no strategy leads, and `probability` is how often this one leads there. A column
            for each option has the expected sum of the utilities that the decision can affect, or 0 if unreachable.

        Example:
            >>> sumout.example("wildcatter").decide({"Test": "yes"}).policy("Drill")["best"]["closed"]
            'yes'
        """
        rule = self._rule(decision)
        node, axes = self._net.nodes[rule.decision], [self._net.nodes[variable] for variable in rule.observed]
        memory.require(
            rule.choice.size * (100 + 80 * len(axes) + 24 * len(node.states)), f"The policy of {node.name!r}"
        )
        logs = self._log_probabilities(rule, at_random=False).ravel()
        reachable = (
            logs if self._problem.is_local else self._log_probabilities(rule, at_random=True).ravel()
        ) > -np.inf
        values = np.where(reachable, rule.values.reshape(len(node.states), -1), 0.0)
        columns = {
            "best": np.array(node.states, object)[rule.choice.ravel()],
            "tie": reachable & (rule.is_best.sum(axis=0).ravel() > 1),
            "reachable": reachable,
            "probability": np.exp(logs - np.logaddexp.reduce(logs)),
        }
        headings = [f"{node.name}={state}" if state in columns else state for state in node.states]
        keys = itertools.product(*(axis.states for axis in axes))
        frame = labelled_rows(values.T, keys, [axis.name for axis in axes], headings)
        for position, (name, column) in enumerate(columns.items()):
            frame.insert(position, name, column)
        return frame

    def sensitivity(
        self, decision: Label | None = None, *, variables: Label | Iterable[Label] | None = None
    ) -> "pd.DataFrame":
        """Find how far each probability and utility may move before the best option of a decision changes.

        One number moves at a time, and the rest of its row of a CPT is rescaled. Later decisions adapt, and earlier
        ones keep their policies.

        Args:
            decision: Its name. By default, the first that is open.
            variables: The variables and utilities whose numbers are wanted. By default, all.

        Returns:
            A row for each parameter, those nearest to a change first. `variable`, `given` and `state` name it, and
            `value` is its value. The best option holds from `low` to `high`. `flip_change` is the step to the nearer
            of those at which another option, `flips_to`, draws level, and `situation` is what the decision has then
            seen. These three are missing where no value changes the option.

        Raises:
            EvidenceError: The decision is not open, or the optimum is local.

        Example:
            >>> table = sumout.example("wildcatter").decide().sensitivity().set_index(["variable", "given", "state"])
            >>> round(float(table.loc[("Oil", "", "dry"), "low"]), 3)
            0.458
        """
        from sumout.inference.decisions.sensitivity import decision_sensitivity

        if not self._rules or self._problem.is_local:
            raise EvidenceError("Sensitivity analysis needs an open decision, and the exact optimum")
        rule = self._rule(self.decisions[0] if decision is None else decision)
        earlier = itertools.takewhile(lambda each: each is not rule, self._solution.rules)
        diagram = self._diagram.following({each.decision: each.cpt() for each in earlier})
        situations = np.flatnonzero(self._log_probabilities(rule, at_random=False) > -np.inf)
        nodes = self._net.all_nodes if variables is None else [self._net[name] for name in listed(variables)]
        return decision_sensitivity(self._problem, diagram, rule, situations, {node.name for node in nodes})

    def __repr__(self) -> str:
        shown = [*map(str, self.decisions[:5]), *["..."] * (len(self.decisions) > 5)]
        what = "certainty equivalent" if self._problem.risk_tolerance else "expected utility"
        error = "" if self.stderr is None else f" +/- {self.stderr:.2g}"
        remark = {"global": "", "local": ", a local optimum", "given": ", with the given rules"}[self.optimality]
        subject = f" for {', '.join(shown)}" * bool(shown)
        return f"<Strategy{subject}: {what} {self.certainty_equivalent:.6g}{error}{remark}>"

    @cached_property
    def _followed(self) -> DiscreteDiagram:
        return self._diagram.following(self._solution.cpts())

    def _with_total(self) -> "tuple[Posterior, Label]":
        """The posterior of the `network` with one more variable, the total utility, and its name."""
        from sumout.inference.decisions.continuous import as_variable, total_of

        problem = self._problem
        total = as_variable(problem.summands[-1].utility.name, total_of(problem.summands), self._net)
        return Network([*self.network.nodes, total]).given(self.evidence, method=problem.query_method), total.name

    def _rule(self, name: Label) -> DecisionRule:
        if (decision := decision_position(self._net, name)) not in self._rules:
            cause = "the evidence" if decision in self._problem.findings.states else "policy="
            raise EvidenceError(f"The decision {self._net.variables[decision]!r} is not open, since {cause} settles it")
        return self._rules[decision]

    def _log_probabilities(self, rule: DecisionRule, at_random: bool) -> Floats:
        """Of each situation together with the evidence, if the open decisions follow their rules or are at random."""
        if not rule.observed:
            return np.zeros(())
        diagram = self._diagram
        diagram = diagram.following({d: diagram.at_random(d) for d in self._rules}) if at_random else self._followed
        return self._problem.engine.contraction(
            diagram.ancestral(rule.observed), rule.observed, diagram.evidence
        ).logs()
