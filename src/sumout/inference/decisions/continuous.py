"""Integrating the continuous variables out of an influence diagram, which leaves a discrete one of the same value.

Where a term is linear in a linear Gaussian variable that nothing else reads, that variable gives way to its parents.
The other unobserved numbers fall into connected groups. A group's outcomes are its discrete children, its findings and
its terms, and each becomes a table by ordinary queries: given the group's discrete parents, and the outcomes before it.
"""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from sumout.arrays import Floats
from sumout.distributions.mixture import ContinuousDistribution
from sumout.engine.model import Factor
from sumout.errors import EvidenceError, ImpossibleEvidence, Message, Remedy, TooLarge, Unreliable, listing
from sumout.formula.evaluation import evaluate
from sumout.formula.linear import linear_form
from sumout.formula.lowering import looked_up_by
from sumout.formula.tree import Constant, Expression, Reference, call, references, substituted
from sumout.inference.decisions.problem import DecisionProblem
from sumout.inference.decisions.rules import at_random
from sumout.inference.decisions.summands import Summand
from sumout.inference.decisions.tables import Potential, added, multiplied
from sumout.inference.decisions.timeline import Scope, Timeline, Turn
from sumout.inference.methods import Exact, Numerical
from sumout.inference.numerical.reduction import closure, unused_name
from sumout.inference.posterior import Posterior
from sumout.labels import Label
from sumout.network.evidence import Between
from sumout.network.network import Network
from sumout.network.nodes.continuous import Continuous
from sumout.network.nodes.formula import undefined_formula
from sumout.network.nodes.node import Node, Values
from sumout.network.surgery import constant_node

_MOST_QUERIES = 1 << 12
_FARTHEST = 600  # risk tolerances from the mean, beyond which the exponential utility leaves the range of floats


class Computed(Node):
    """A lowered expression of some variables, as a variable of its own."""

    kind = "computed"
    _expression: Expression

    def __init__(self, name: Label, expression: Expression) -> None:
        super().__init__(name, references(expression))
        self._set(_expression=expression)

    @property
    def n_parameters(self) -> int:
        return 0

    def bind(self, parents: Sequence[Node]) -> Self:
        return self._with(parent_states=tuple(parent.states for parent in parents if parent.is_discrete))

    def mechanism(self) -> Expression:
        return self._expression

    def sample(self, n: int, parents: Sequence[Values], rng: np.random.Generator) -> Values:
        values = evaluate(self._expression, dict(zip(self.parents, parents, strict=True))) + np.zeros(n)
        if not np.isfinite(values).all():
            raise undefined_formula(self.name, "for some values of its parents")
        return np.asarray(values)

    def _identity(self) -> object:
        return self.name, self._expression


def as_variable(name: Label, expression: Expression, net: Network) -> Node:
    """A lowered expression of a network's variables as a node, which is linear Gaussian if it can be."""
    by = {parent: size for parent in references(expression) if (size := len(net[parent].states))}
    on = [parent for parent in references(expression) if parent not in by]
    if (form := linear_form(expression, by, on)) is None:
        return Computed(name, expression)
    return Continuous.from_arrays(name, form[..., 0], form[..., 2:], form[..., 1], by, on)


def total_of(summands: Sequence[Summand]) -> Expression:
    return _sum([call("*", Constant(each.weight), each.expression or each.utility.mechanism()) for each in summands])


def _sum(parts: Sequence[Expression]) -> Expression:
    half = len(parts) // 2
    return call("+", _sum(parts[:half]), _sum(parts[half:])) if half else parts[0]


@dataclass
class Integrated:
    """What takes the place of the continuous variables."""

    cpts: dict[int, Factor] = field(default_factory=dict)
    likelihoods: list[Potential] = field(default_factory=list)
    terms: list[Potential] = field(default_factory=list)
    """All those of the utility."""
    stderr: float | None = None


class _ContinuousTerm(NamedTuple):
    """A term of the utility that reads unobserved numbers."""

    name: Label
    expression: Expression
    variables: Scope


def integrate_out(problem: DecisionProblem, steps: Sequence[Turn]) -> Integrated:
    _require_discrete_observations(problem, steps)
    return _Integration(problem, Timeline(problem.chance_parents, problem.observed, steps), steps).result()


def _require_discrete_observations(problem: DecisionProblem, steps: Sequence[Turn]) -> None:
    """A policy is a table, so a decision can make no use of a number that is yet to be seen."""
    findings, nodes = problem.findings, problem.nodes
    known = [*findings.states, *findings.numbers]
    soft = dict(enumerate(([v] for v in problem.observed if v not in known), len(nodes)))
    timeline = Timeline({**problem.chance_parents, **soft}, [*known, *soft], steps)
    stages = timeline.stages([each.variables for each in problem.summands], problem.risk_tolerance is not None)
    for decision, stage in zip(reversed(timeline.decisions), stages, strict=False):
        needed = problem.parents[decision] if problem.is_local else stage.observed
        for name in (nodes[v].name for v in needed if not nodes[v].is_discrete and v not in known):
            raise EvidenceError(
                Message(
                    f"The decision {nodes[decision].name!r} depends on the continuous {name!r}, so its policy is no "
                    f"table. Give the value of {name!r} as evidence, or let the decision see a discrete formula of it",
                    Remedy(
                        "find what seeing such a formula is worth",
                        "value_of_observing",
                        python="give value_of_observing its node as test=",
                    ),
                )
            )


class _Integration:
    def __init__(self, problem: DecisionProblem, timeline: Timeline, steps: Sequence[Turn]) -> None:
        self._problem, self._timeline, self._found = problem, timeline, Integrated()
        self._nodes, self._numbers, self._position = problem.nodes, problem.findings.numbers, problem.net.names.index
        self._hidden = {v for v, node in enumerate(self._nodes) if not node.is_discrete and v not in self._numbers}
        self._hidden_parents = {v: [p for p in own if p in self._hidden] for v, own in enumerate(problem.parents)}
        self._findings: dict[int, object] = {
            self._position(name): value for name, value in problem.findings.labelled.items()
        }
        for name, (low, high) in problem.net.constraints.items():
            self._findings[self._position(name)] = _within(self._findings.get(self._position(name)), low, high)
        self._findings = {v: value for v, value in self._findings.items() if v not in problem.findings.weights}
        read = [v for each in problem.summands for v in each.variables] + problem.observed
        read += [v for decision, seen in steps for v in (decision, *seen) if self._nodes[v].is_discrete]
        relevant = closure(read, dict(enumerate(problem.parents)) | dict.fromkeys(problem.open, ()))
        self._outcomes = [
            v
            for v in problem.topological
            if v in relevant and v in timeline.parents and not self._nodes[v].offers("factors")
            if self._nodes[v].is_discrete or v in self._findings
        ]
        self._relevant = relevant
        self._errors: tuple[list[float], list[float]] = [], []  # of terms, and in total variation of CPTs

    def result(self) -> Integrated:
        terms = self._peeled()
        for outcomes, own in self._groups(terms):
            self._tabulate(outcomes, own)
        for variable, node in enumerate(self._nodes):  # no answer depends on those that are left
            if node.is_discrete and variable not in self._relevant and not node.offers("factors"):
                self._found.cpts[variable] = Factor((variable,), at_random(node).cpt(), True)
        if any(self._errors):
            reach = sum(float(np.ptp(term.array)) for term in self._found.terms)
            self._found.stderr = sum(self._errors[0]) + reach * sum(self._errors[1])
        return self._found

    def _peeled(self) -> list[_ContinuousTerm]:
        """Tabulate what has a closed form, and give the terms that are left."""
        net, nodes, tables = self._problem.net, self._nodes, self._found.terms
        constants = {nodes[v].name: Constant(number) for v, number in self._numbers.items()}
        left, slopes = list[_ContinuousTerm](), dict[int, Potential]()

        def spread(slope: Potential, by: Sequence[Label], on: Sequence[Label], form: Floats) -> None:
            """Add a slope times a linear Gaussian form."""
            axes = tuple(map(self._position, by))
            intercept, sd, *weights = (
                multiplied(slope, Potential(axes, each).squeezed()) for each in np.moveaxis(form, -1, 0)
            )
            tables.append(intercept)
            if tolerance := self._problem.risk_tolerance:
                tables.append(sd._replace(array=-(sd.array**2) / (2 * tolerance)))
            for variable, weight in zip(map(self._position, on), weights, strict=True):
                if variable in self._numbers:
                    tables.append(weight._replace(array=weight.array * self._numbers[variable]))
                else:
                    slopes[variable] = added(slopes[variable], weight) if variable in slopes else weight

        for summand in self._problem.summands:
            if self._hidden.isdisjoint(summand.variables):
                tables.append(summand.tabulated(net, self._numbers))
                continue
            node = as_variable(summand.utility.name, expression := substituted(total_of([summand]), constants), net)
            if node.offers("linear_gaussian"):
                spread(Potential((), np.ones(())), *node.linear_gaussian())
            else:
                left.append(_ContinuousTerm(node.name, expression, list(map(self._position, node.parents))))
        read = [v for term in left for v in term.variables if v in self._hidden] + self._outcomes
        read += [v for v in self._hidden & self._relevant if not nodes[v].offers("linear_gaussian")]
        staying = closure(read, self._hidden_parents)
        for variable in (v for v in reversed(self._problem.topological) if v in slopes):
            slope = slopes[variable]
            if variable in staying:
                left.append(self._linear_term(variable, slope))
            else:
                spread(slope, *nodes[variable].linear_gaussian())
        return left

    def _linear_term(self, variable: int, slope: Potential) -> _ContinuousTerm:
        name = self._nodes[variable].name
        factor = looked_up_by(slope.array, [self._nodes[v].name for v in slope.variables])
        return _ContinuousTerm(name, call("*", factor, Reference(name)), (variable, *slope.variables))

    def _groups(self, terms: Sequence[_ContinuousTerm]) -> Iterator[tuple[list[int], list[_ContinuousTerm]]]:
        """The outcomes and the terms of each connected group of unobserved numbers. Terms are numbered below 0."""
        links = dict(self._hidden_parents)
        links |= {~at: [v for v in term.variables if v in self._hidden] for at, term in enumerate(terms)}
        ends = [*self._outcomes, *(~at for at in range(len(terms)))]
        neighbours = {member: list(links[member]) for member in closure(ends, links)}
        for member in neighbours:
            for parent in links[member]:
                neighbours[parent].append(member)
        done = set[int]()
        for end in (end for end in ends if end not in done):
            done |= (group := closure([end], neighbours))
            yield [v for v in self._outcomes if v in group], [terms[~at] for at in sorted(group) if at < 0]

    def _tabulate(self, outcomes: list[int], terms: list[_ContinuousTerm]) -> None:
        """Outcomes go in the order of their stages, so that none is made to depend on a later decision."""
        stage_of = self._timeline.stage_of
        outcomes = sorted(outcomes, key=lambda variable: stage_of([variable]))
        has_findings = any(variable in self._findings for variable in outcomes)
        first = [v for v in outcomes if has_findings and not stage_of([v])]
        if first:
            self._add_likelihood(first)
        for at in range(len(first), len(outcomes)):
            self._add_cpt(outcomes[at], outcomes[:at])
        if self._problem.risk_tolerance and terms:
            variables = [v for term in terms for v in term.variables]
            self._add_term(
                _ContinuousTerm(terms[0].name, _sum([term.expression for term in terms]), variables), outcomes
            )
            return
        for term in terms:
            self._add_term(term, [v for v in outcomes if stage_of([v]) <= stage_of(term.variables)])

    def _add_likelihood(self, outcomes: list[int]) -> None:
        """The findings and the discrete outcomes beside them get one factor, which is their joint density."""
        cases = self._cases(outcomes, [], self._nodes[outcomes[-1]].name)
        logs, errors = np.full(cases.shape, -math.inf), []
        for index, post in cases.posteriors():
            with suppress(ImpossibleEvidence):
                logs[index] = post.log_evidence
                errors.append(getattr(post, "log_evidence_stderr", 0.0))
        weights = np.exp(logs - np.nan_to_num(logs.max(), neginf=0))
        self._found.likelihoods.append(Potential(cases.variables, weights))
        for variable in (variable for variable in outcomes if self._nodes[variable].is_discrete):
            self._found.cpts[variable] = Factor((variable,), at_random(self._nodes[variable]).cpt(), True)
        self._errors[1].extend([max(errors)] if any(errors) else [])

    def _add_cpt(self, variable: int, earlier: list[int]) -> None:
        node = self._nodes[variable]
        cases = self._cases(earlier, [variable], node.name)
        cpt, errors = np.full((*cases.shape, len(node.states)), 1 / len(node.states)), []
        for index, post in cases.posteriors():
            with suppress(ImpossibleEvidence):
                marginal: Any = post.marginal(node.name)
                cpt[index] = marginal.values()
                errors += [] if marginal.stderr is None else [sum(marginal.stderr.values()) / 2]
        self._found.cpts[variable] = Factor((*cases.variables, variable), cpt, True)
        self._errors[1].extend([max(errors)] if errors else [])

    def _add_term(self, term: _ContinuousTerm, earlier: list[int]) -> None:
        net, tolerance = self._problem.net, self._problem.risk_tolerance
        cases = self._cases(earlier, [v for v in term.variables if v in self._hidden], term.name, term.variables)
        name = unused_name(set(map(str, net))) if term.name in net else term.name
        table, errors = np.zeros(cases.shape), []
        for index, post in cases.posteriors(as_variable(name, term.expression, net)):
            with suppress(ImpossibleEvidence):
                found: Any = post.marginal(name)
                table[index], error = found.mean, found.stderr
                if tolerance:
                    table[index], error = self._certainty_equivalent(post, name, found, tolerance)
                errors += [] if error is None else [error]
        self._found.terms.append(Potential(cases.variables, table))
        self._errors[0].extend([max(errors)] if errors else [])

    def _certainty_equivalent(
        self, post: Posterior, name: Label, found: ContinuousDistribution, tolerance: float
    ) -> tuple[float, float | None]:
        if post.method.is_exact:  # all discrete variables are given, so it is normal
            return found.mean - found.variance / (2 * tolerance), None
        _require_light_tail(found, tolerance)
        exponent = call("/", call("-", Constant(found.mean), Reference(name)), Constant(tolerance))
        tilt = Computed(f"exp(-{name} / risk tolerance)", call("exp", exponent))
        mean: Any = Network([*post.network.nodes, tilt]).given(post.evidence, method=post.method).marginal(tilt.name)
        return found.mean - tolerance * math.log(mean.mean), mean.stderr and abs(tolerance) * mean.stderr / mean.mean

    def _cases(self, given: Collection[int], asked: Collection[int], name: Label, read: Scope = ()) -> "_Cases":
        """For a question about some variables of a group, and perhaps others that a term reads, `given` outcomes."""
        nodes, inside = self._nodes, closure([*given, *asked], self._hidden_parents)
        outside = dict.fromkeys([*(p for v in sorted(inside) for p in self._problem.parents[v]), *read])
        inputs = [v for v in outside if v not in inside]
        own = [nodes[v]._with(constraint=None) if nodes[v].constraint else nodes[v] for v in sorted(inside)]
        own += [
            at_random(nodes[v]) if nodes[v].is_discrete else constant_node(nodes[v], self._numbers[v]) for v in inputs
        ]
        variables = tuple(v for v in (*inputs, *given) if nodes[v].is_discrete and v not in self._findings)
        if (count := math.prod(len(nodes[v].states) for v in variables)) > _MOST_QUERIES:
            raise TooLarge(
                f"{name!r} depends, through continuous variables, on {count:,} combinations of the states of "
                f"{listing((nodes[v].name for v in variables), 6)}, and the limit is {_MOST_QUERIES:,}. Give some of "
                "those continuous variables states"
            )
        findings = {
            nodes[v].name: self._findings[v]
            for v in (*inputs, *given)
            if v in self._findings and (v in inside or nodes[v].is_discrete)
        }
        return _Cases(own, variables, [nodes[v] for v in variables], findings, self._problem.query_method)


class _Cases(NamedTuple):
    """A small network, to be asked a question for each combination of the states of some variables."""

    nodes: list[Node]
    variables: tuple[int, ...]
    axes: list[Node]
    findings: dict[Label, object]
    method: Exact | Numerical | None

    @property
    def shape(self) -> list[int]:
        return [len(node.states) for node in self.axes]

    def posteriors(self, *more: Node) -> Iterator[tuple[tuple[int, ...], Posterior]]:
        net = Network([*self.nodes, *more])
        for index in itertools.product(*map(range, self.shape)):
            states = {node.name: node.finding(at) for node, at in zip(self.axes, index, strict=True)}
            yield index, net.given(self.findings | states, method=self.method)


def _require_light_tail(utility: ContinuousDistribution, tolerance: float) -> None:
    """Outcomes beyond the range of floats must not outweigh the rest, as those of a lognormal loss do."""
    edge, share = utility.mean - _FARTHEST * tolerance, 0.0
    with suppress(Unreliable):  # no case gets that far
        share = utility.cdf(edge) if tolerance > 0 else utility.sf(edge)
    if share > math.exp(-_FARTHEST):
        what = "losses" if tolerance > 0 else "gains"
        raise Unreliable(
            f"With a risk tolerance of {tolerance:g}, rare {what} beyond {edge:.6g} outweigh all other outcomes, so a "
            "certainty equivalent is infinite or too large to find. Put a bound on them, with min or max in a formula"
        )


def _within(finding: Any, low: float, high: float) -> object:
    """A finding, or none, together with the range that always holds."""
    if finding is None:
        return Between(low, high)
    ends = finding._identity() if isinstance(finding, Between) else (finding, finding)
    first, last = max(low, ends[0]), min(high, ends[1])
    if first > last:
        raise ImpossibleEvidence(f"The finding {finding!r} lies outside the range of its variable", {})
    return Between(first, last) if isinstance(finding, Between) else finding
