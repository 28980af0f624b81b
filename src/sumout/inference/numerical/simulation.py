"""A group of nodes and its findings as terms: each node by what it offers, and the discrete part summed out."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy.special import ndtr

from sumout.arrays import Floats
from sumout.engine.numerical.inversion import Inversion, is_atom
from sumout.engine.numerical.smoothing import Smoothing
from sumout.engine.numerical.terms import PILOT, Term, TermGraph, TermProgram
from sumout.engine.numerical.truncation import Truncation
from sumout.formula.evaluation import slack
from sumout.formula.families import NORMAL
from sumout.formula.operations import Numbers
from sumout.inference.numerical.reduction import Reduction, closure, has_density
from sumout.inference.numerical.summed import SummedPart
from sumout.labels import Label
from sumout.network.nodes.formula import undefined_formula
from sumout.network.nodes.node import Node

_LEAST_SOFT = 5  # inputs; fewer are drawn, since the discrete part is then solved once for each combination of them


class GroupModel:
    """`evidence` is the program for the log-likelihood alone. Any other takes its noise first.

    No draw behind a variable of `kept` is integrated out.
    """

    def __init__(self, reduction: Reduction, names: Sequence[Label], kept: Collection[Label]) -> None:
        self._reduction, self.graph, nodes = reduction, TermGraph(), reduction.nodes
        self.findings = [name for name in names if name in reduction.observed or name in reduction.intervals]
        self._above_findings = closure(self.findings, reduction.parents)
        simulated = [name for name in names if not (nodes[name].is_discrete and nodes[name].offers("factors"))]
        above, below = closure(simulated, reduction.parents), set(simulated)
        for name in names:
            if not below.isdisjoint(reduction.parents[name]):
                below.add(name)
        summed = [name for name in names if not (name in above and name in below)]
        read = {parent for name in above & below for parent in reduction.parents[name]}
        self.switches = sorted((name for name in summed if name in read), key=lambda n: n not in self._above_findings)
        self.summed = SummedPart(reduction, summed, self.switches) if summed else None
        self.terms: dict[Label, Term] = {}
        """The value of each variable that is drawn, as its children see it."""
        self._log_proposals: dict[Label, Term] = {}  # by switch
        with np.errstate(all="ignore"):
            for at, name in enumerate(self.switches):
                self._draw_switch(name, self.switches[:at])
            self._condition({name: self._own(nodes[name]) for name in names if name in above and name in below})
            self._log_likelihood = self.graph.computed(_total, *self.graph.log_factors)
            self._soft, self._integrated = self._softened(kept)
            drawn = [name for name in self._interface if name in self._above_findings]
            self.evidence = TermProgram(self.graph, [self._weighed(drawn, [])[0]])

    @property
    def is_impossible(self) -> bool:
        """Whether that can be proved."""
        is_void = any(factor.is_constant and factor.pilot == -math.inf for factor in self.graph.log_factors)
        return is_void or bool(self.summed and self.summed.is_impossible)

    @property
    def has_one_draw(self) -> bool:
        return self._upstream(self.terms).bit_count() == 1

    def lacks(self, name: Label) -> bool:
        """Whether a variable depends on a draw that was integrated out, so that it needs a model which keeps it."""
        return name not in self._soft and bool(self._upstream([name]) & self._integrated)

    def program(self, targets: Sequence[Label], raw: bool = False) -> TermProgram:
        """Gives the log-likelihood, and for each target its value, or a line for each state with its probability.

        If `raw`, each is as `Values` hold it.
        """
        with np.errstate(all="ignore"):
            summed = [name for name in targets if name in self._soft or name not in self.terms]
            log_likelihood, found = self._weighed(self._interface, summed)
            held = self._upstream(self._above_findings)
            outputs = [found.get(name) or (self.terms[name] if raw else self._shown(name, held)) for name in targets]
        return TermProgram(self.graph, [log_likelihood, *outputs], self.evidence.noises)

    def _shown(self, name: Label, held: int) -> Term:
        node, term = self._reduction.nodes[name], self.terms[name]
        if not node.is_discrete:
            return self.graph.computed(node.scale.restore, term) if node.scale else term
        return Smoothing(self.graph, [term], held).chances(term, len(node.states)) or term

    def _upstream(self, names: Iterable[Label]) -> int:
        return reduce(int.__or__, (self.terms[name].upstream for name in names if name in self.terms), 0)

    @property
    def _interface(self) -> list[Label]:
        return [*self.switches, *self.summed.inputs] if self.summed else []

    def _softened(self, kept: Collection[Label]) -> tuple[dict[Label, Term], int]:
        """The chances of the inputs that need not be drawn, and the draws that this takes out of the weights."""
        inputs = self.summed.inputs if self.summed else []
        held = self._upstream([*self.findings, *kept, *self.switches])
        smoothing = Smoothing(self.graph, [self.terms[name] for name in inputs], held)
        found = {name: smoothing.chances(self.terms[name], len(self._reduction.nodes[name].states)) for name in inputs}
        soft = {name: chances for name, chances in found.items() if chances}
        if len(soft) < _LEAST_SOFT:
            return {}, 0
        return soft, smoothing.integrated & self._upstream(self._above_findings)

    def _weighed(self, interface: Sequence[Label], targets: Sequence[Label]) -> tuple[Term, dict[Label, Term]]:
        graph, marginals, start = self.graph, {}, 1
        if not self.summed:
            return self._log_likelihood, {}
        drawn, soft = ([name for name in interface if (name in self._soft) == side] for side in (False, True))
        solve = partial(_on_values, self.summed.solver(drawn, soft, targets), [True] * len(drawn) + [False] * len(soft))
        solved = graph.computed(solve, *map(self.terms.__getitem__, drawn), *map(self._soft.__getitem__, soft))
        for name in targets:
            span = slice(start, start := start + len(self._reduction.nodes[name].states))
            marginals[name] = graph.computed(lambda lines, span=span: lines[span], solved)
        proposals = [self._log_proposals[name] for name in drawn if name in self._log_proposals]
        parts = self._log_likelihood, solved, *proposals
        return graph.computed(lambda own, lines, *logs: own + lines[0] - _total(*logs), *parts), marginals

    def _draw_switch(self, name: Label, earlier: Sequence[Label]) -> None:
        assert self.summed
        graph, (context, cpt) = self.graph, self.summed.conditional(name, earlier)
        given, by_state = [self.terms[other] for other in context], np.moveaxis(cpt, -1, 0)
        chances = graph.computed(lambda *states: by_state[:, *_positions(states)].reshape(len(by_state), -1), *given)
        self.terms[name] = state = self._picked(chances, len(by_state))
        self._log_proposals[name] = graph.computed(lambda *states: np.log(cpt[_positions(states)]), *given, state)

    def _picked(self, chances: Term, count: int) -> Term:
        term = self.graph.random(self.graph.computed(_pick, self.graph.noise(), chances), is_continuous=False)
        term.low, term.high = 0.0, count - 1.0
        return term

    def _own(self, node: Node) -> Term:
        """The term for a node's distribution. Its children see a constant instead, if it is known."""
        graph, known = self.graph, self._reduction.known
        parents = {
            name: graph.constant(float(known[name])) if name in known else self.terms[name] for name in node.parents
        }
        if node.offers("mechanism"):
            term = graph.written(node.mechanism(), parents)
        elif node.offers("linear_gaussian"):
            term = self._linear(node, parents)
        else:
            term = self._opaque(node, list(parents.values()))
        if node.name in self._above_findings and not np.isfinite(np.atleast_1d(term.pilot)[:PILOT]).all():
            raise undefined_formula(node.name, "in some cases")
        self.terms[node.name] = term
        return term

    def _linear(self, node: Node, parents: dict[Label, Term]) -> Term:
        graph, (by, on, array) = self.graph, node.linear_gaussian()
        case = graph.constant(0.0)
        for name, size in zip(by, array.shape, strict=False):
            case = graph.computed(lambda before, state, size=size: before * size + state, case, parents[name])

        def entry(at: int) -> Term:
            column = array[..., at].ravel()
            return (
                graph.applied("[lookup]", graph.constant(column), case) if np.ptp(column) else graph.constant(column[0])
            )

        products = [graph.applied("*", entry(2 + at), parents[name]) for at, name in enumerate(on)]
        return graph.drawn(NORMAL, reduce(partial(graph.applied, "+"), products, entry(0)), entry(1))

    def _opaque(self, node: Node, parents: Sequence[Term]) -> Term:
        """A node that has only its `sample` or `log_density` to offer."""
        graph, kinds = self.graph, [self._reduction.nodes[name].is_discrete for name in node.parents]
        density = partial(_on_values, lambda x, *rest: node.log_density(x, rest), [node.is_discrete, *kinds])
        if node.is_discrete and node.offers("log_density"):
            states = np.arange(float(len(node.states)))
            chances = graph.computed(lambda *rest: np.exp([density(x, *rest) for x in states]), *parents)
            term = self._picked(chances, len(states))
        else:
            number = len(self.terms)

            def sample(source: tuple[int, int], *rest: Numbers) -> Numbers:
                rng = np.random.default_rng([source[1], number])
                return _on_values(
                    lambda _, *own: node.sample(source[0], own, rng), [False, *kinds], np.zeros(source[0]), *rest
                )

            term = graph.random(graph.computed(sample, graph.seed, *parents), not node.is_discrete)
        term.log_density, term.parameters = density if node.offers("log_density") else None, parents
        return term

    def _condition(self, own: dict[Label, Term]) -> None:
        """Values come before intervals, which can do without a draw to truncate, and the simplest equations first.

        A finding with noise of its own can do without any other draw, so it comes last.
        """
        reduction, inversion, intervals = self._reduction, Inversion(self.graph), []
        observed = [name for name in self.findings if name in own and name in reduction.observed]
        for name in sorted(
            observed, key=lambda name: (has_density(reduction.nodes[name]), own[name].upstream.bit_count())
        ):
            term, value = own[name], float(reduction.observed[name])
            if is_atom(term, value) and not (term.log_density and not term.bit & inversion.held):
                margin = 0.0 if reduction.nodes[name].is_discrete else float(slack(value))
                intervals.append((term, value - margin, value + margin))
            else:
                refusal = (
                    f"The finding on {name!r} cannot be solved for any one draw behind it that other findings leave "
                    "free. Give an interval around the value, or add some noise to its formula"
                )
                inversion.fix(term, value, refusal)
        truncation = Truncation(self.graph, inversion.held)
        intervals += [(own[name], *reduction.intervals[name]) for name in self.findings if name in reduction.intervals]
        for term, low, high in intervals:
            truncation.confine(term, low, high)
        truncation.finish()


def _total(*logs: Numbers) -> Numbers:
    return sum(logs, np.float64(0))


def _positions(states: Sequence[Numbers]) -> tuple[Any, ...]:
    return tuple(np.asarray(each).astype(np.intp) for each in states)


def _on_values(function: Callable[..., Any], is_discrete: Sequence[bool], *numbers: Numbers) -> Floats:
    """Call a function of `Values`. A case with an undefined argument is shown a sound one, and its result is NaN."""
    (n,) = np.broadcast_shapes((1,), *(np.shape(each)[-1:] for each in numbers))
    columns = [np.broadcast_to(each, (*np.shape(each)[:-1], n)) for each in numbers]
    if (unsound := ~np.isfinite(sum((each.reshape(-1, n).sum(axis=0) for each in columns), np.zeros(n)))).any():
        columns = [np.where(unsound, np.nan_to_num(each[..., unsound.argmin(), None]), each) for each in columns]
    values = [each.astype(np.intp) if kind else each for kind, each in zip(is_discrete, columns, strict=True)]
    return np.where(unsound, np.nan, function(*values))


def _pick(noise: Floats, chances: Floats) -> Floats:
    """A state for each standard normal. The rarest lie furthest out in its upper tail, where wider noise finds them."""
    tail = ndtr(-noise)
    if len(chances) == 2:
        is_second_rarer = chances[1] < chances[0]
        return np.asarray(((tail < chances.min(axis=0)) == is_second_rarer) + 0 * chances[0])
    order = chances.argsort(axis=0, kind="stable")
    ranks = (np.take_along_axis(chances, order, axis=0).cumsum(axis=0)[:-1] <= tail).sum(axis=0)
    return np.asarray(np.take_along_axis(order, ranks[None], axis=0)[0] + 0 * chances[0])
