"""Parameter learning where each node serves many steps: its statistics are summed over steps and sequences."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sumout.arrays import MISSING, Bools, Floats, Ints
from sumout.cluster.pieces import Pieces, added
from sumout.data.dataset import Dataset, code_type
from sumout.data.schema import Column, Schema
from sumout.errors import DataError, Message, notice
from sumout.learning.parameters.em import FitSettings, NetworkFit, NetworkRun
from sumout.learning.parameters.expectation import Expectation, IncompleteRows
from sumout.learning.parameters.families import (
    Families,
    FamilySummary,
    Statistics,
    column_moments,
    complete_cases,
    family_statistics,
)
from sumout.network.nodes.discrete import Discrete
from sumout.network.nodes.node import Node
from sumout.remedies import BY_ID
from sumout.sequence.dynamic.inference import expectation
from sumout.sequence.dynamic.previous import lagged
from sumout.sequence.dynamic.steps import Log
from sumout.sequence.dynamic.template import Member, NodeFamily, Template
from sumout.statistics.counts import distinct_rows
from sumout.statistics.moments import Moments

FEW_SEQUENCES = 10
"""A continuous node with fewer values than this, as an initial one may have, borrows from all the steps."""
_BORROWED_ROWS = 2.0
_STAYING = 0.8


class _HeldLog(NamedTuple):
    """What each iteration reads of some sequences."""

    incomplete: Log | None
    """Those that need inference."""
    families: dict[int, Dataset]
    """By the number of each node that is fitted by derivatives: its complete cases in the other sequences."""
    served: Ints
    """(2, nodes): the steps that each node serves, and those of them that show its variable."""


def lagged_rows(log: Log, columns: Sequence[Column], members: Iterable[Member], rows: Ints) -> Dataset:
    """For some rows of a log, a column for each member: a variable's value so many steps before."""
    found, arrays = [], []
    for variable, lag in members:
        column, line = columns[variable], log.values[variable, rows - lag]
        found.append(Column(lagged(column.name, lag), column.states, column.cuts, column.bounds, scale=column.scale))
        arrays.append(np.where(np.isnan(line), MISSING, line).astype(code_type(column)) if column.states else line)
    return Dataset(tuple(found), tuple(arrays))


def step_numbers(log: Log) -> Ints:
    """Of each row within its sequence."""
    return np.arange(log.bounds[-1]) - np.repeat(log.bounds[:-1], log.lengths)


class SharedFamilies(Families):
    """The families of `template.all_nodes`. Where a network's fit has rows that need inference, this has sequences."""

    def __init__(self, template: Template) -> None:
        members = [[*(parent.variable for parent in each.parents), each.number] for each in template.families]
        super().__init__(template.all_nodes, members)
        self.template, self._columns = template, Schema().over(template.variables).columns

    def read(self, chunks: Iterable[Any], held: Any) -> tuple[FamilySummary | None, Any]:
        total, families = None, self.template.families
        for log in chunks:
            steps, missing = step_numbers(log), np.isnan(log.values)
            rows = [self._served(family, steps) for family in families]
            needy = np.repeat(open_ := self._needs_inference(log, rows, missing), log.lengths)
            easy = [self._cases(log, family, own[~needy[own]]) for family, own in zip(families, rows, strict=True)]
            settled = shown = self._of_cases(easy)
            incomplete = None
            if open_.any():
                rest = (self._cases(log, family, own[needy[own]]) for family, own in zip(families, rows, strict=True))
                shown = added(settled, self._of_cases(rest))
                incomplete = Log(log.values.compress(needy, axis=1), np.cumsum([0, *log.lengths[open_]]))
            refined = (at for at, node in enumerate(self.nodes) if node.iterative == "derivatives")
            again = {at: complete_cases(easy[at], range(len(self.members[at]))) for at in refined}
            seen = [
                np.count_nonzero(~missing[family.variable, own]) for family, own in zip(families, rows, strict=True)
            ]
            held.append(_HeldLog(incomplete, again, np.array([list(map(len, rows)), seen])))
            whole = lagged_rows(log, self._columns, map(Member, range(len(self._columns))), np.arange(len(steps)))
            numbers = (family for family in families if not family.node.is_discrete)
            marginals = [column_moments(whole, each.variable, each.number in self.scaled) for each in numbers]
            gaps = whole.n_missing[[family.variable for family in families]]
            summary = FamilySummary(
                len(steps), int(needy.sum()), 1.0 * len(steps), gaps, settled, shown, marginals, None
            )
            total = total.merge(summary) if total else summary
        return total, held

    def with_nodes(self, nodes: Sequence[Node]) -> Template:
        """A start of EM has nodes that are not yet bound to their parents."""
        if all(node.parent_states is not None for node in nodes):
            return self.template.with_parameters(nodes)
        n_static, n = self.template.n_static, len(self._columns)
        return Template(nodes[n_static:n], nodes[n:], nodes[:n_static])

    @cached_property
    def of_no_rows(self) -> Statistics:
        empty = Log(np.empty((len(self._columns), 0)), np.zeros(1, np.int64))
        return self._of_cases(self._cases(empty, family, np.empty(0, np.int64)) for family in self.template.families)

    def _served(self, family: NodeFamily, steps: Ints) -> Ints:
        """The rows for which a node gives its variable."""
        serves = np.array([any(own.number == family.number for own in s.families) for s in self.template.slices])
        return np.flatnonzero(serves[np.minimum(steps, len(serves) - 1)])

    def _cases(self, log: Log, family: NodeFamily, rows: Ints) -> Dataset:
        return lagged_rows(log, self._columns, family.members, rows)

    def _of_cases(self, families: Iterable[Dataset]) -> Statistics:
        pairs = zip(self.nodes, families, strict=True)
        return [family_statistics(node, cases, range(len(cases.columns))) for node, cases in pairs]

    def _needs_inference(self, log: Log, served: Sequence[Ints], missing: Bools) -> Bools:
        """The sequences in which some value is observed and a parent of it is not, or an auxiliary variable of it."""
        found = np.zeros(log.bounds[-1], bool)
        for family, rows in zip(self.template.families, served, strict=True):
            rows = rows[~missing[family.variable, rows]]
            found[rows] |= family.node.iterative == "factors"
            for variable, lag in family.parents:
                found[rows] |= missing[variable, rows - lag]
        return np.asarray(np.diff(np.append(0, found.cumsum())[log.bounds]) > 0)

    def _inferred(self, nodes: Sequence[Node], incomplete: Any) -> tuple[Statistics, float]:
        found = expectation(self.with_nodes(nodes), incomplete)
        if not found.is_exact:
            notice("EM's expected statistics are a particle filter's estimates, so the fit is approximate")
        each = zip(nodes, self.template.families, found.statistics, strict=True)
        return [self._as_statistics(*one) for one in each], found.log_likelihood

    def _as_statistics(self, node: Node, family: NodeFamily, expected: Any) -> Any:
        """A node without sufficient statistics has been given weighted cases."""
        if not isinstance(expected, list):
            return 0.0 if expected is None else expected
        if node.iterative != "factors":
            return sum(
                (node.statistics(*cases) for cases in expected[1:]), node.statistics(*expected[0]) if expected else 0.0
            )
        pairs = zip(node.parents, node.parent_states or (), strict=True)
        alone = [*(Discrete.from_array(name, own, np.full(len(own), 1 / len(own))) for name, own in pairs), node]
        solver, total = Expectation(alone), 0.0
        for values, parents, weights in expected:
            states, weights = distinct_rows(np.array([*parents, values], np.int32), weights)
            total += solver.statistics(alone, IncompleteRows(states, np.empty((0, len(weights))), weights))[0][-1]
        return total


class DynamicFit(NetworkFit):
    """The EM of a network, on the logs of a dynamic one."""

    _families: SharedFamilies

    def __init__(self, template: Template, pieces: Pieces[Iterable[Any]], settings: FitSettings) -> None:
        super().__init__(SharedFamilies(template), pieces, settings)
        self.unobserved = tuple(dict.fromkeys(self.unobserved))
        served, shown = self._held.merged(_served_in, np.add)
        self._borrowed: dict[int, Moments] = {}
        for family in template.families:
            node, at = family.node, family.number
            if not served[at] and at < len(template.names) and not node.is_fixed:
                raise DataError(
                    Message(
                        f"{node.name!r} looks {family.depth:,} step(s) back, and no sequence is long enough to "
                        "show that",
                        BY_ID,
                    )
                )
            once = not template.n_static <= at < len(template.names)
            if (
                once
                and node.sufficient == "moments"
                and (served if node.name in self.unobserved else shown)[at] < FEW_SEQUENCES
            ):
                self._borrowed[at] = self._typical(family)
        more = [self._borrowed.get(at, none) for at, none in enumerate(self._families.of_no_rows)]
        self._settled, self._shown = added(self._settled, more), added(self._shown, more)

    def template(self, run: NetworkRun) -> Template:
        return self._families.with_nodes(run.parameters.nodes)

    def log_likelihood(self, run: NetworkRun) -> float:
        """Of the logs alone."""
        nodes = run.parameters.nodes
        return run.log_likelihoods[-1] - sum(nodes[at].log_likelihood(each) for at, each in self._borrowed.items())

    def _typical(self, family: NodeFamily) -> Moments:
        """A few rows in which the continuous members are unrelated, each with its mean and sd over all steps."""
        numbers = [variable for variable, _ in family.members if variable in self._marginals]
        means, sds = np.array(list(map(self._mean_and_sd, numbers))).T
        shape = self._settled[family.number].shape
        weight = np.full(shape, _BORROWED_ROWS + len(numbers))[()]
        return Moments(weight, np.tile(means, (*shape, 1)), np.multiply.outer(weight, np.diag(sds**2)))

    def _randomised(self, plain: Sequence[Any], hidden: set[int], rng: np.random.Generator) -> list[Any]:
        """A hidden number starts stable, and in most restarts a hidden state tends to stay as it is."""
        guesses, stays = super()._randomised(plain, hidden, rng), rng.random() < 0.75
        for family in self._families.template.families:
            own, guess = Member(family.variable, 1), guesses[family.number]
            if family.number not in hidden or isinstance(guess, Node):
                continue
            if not family.node.is_discrete:
                for place, parent in enumerate(family.parents[guess.ndim - 1 :], 2):
                    guess[..., place] = rng.uniform(0.3, 0.95) if parent == own else guess[..., place] / 10
            elif stays and own in family.parents:
                guesses[family.number] = _staying(guess, family.parents.index(own))
        return guesses


def _served_in(read: Any) -> Any:
    return sum(each.served for each in read[1])


def _staying(cpt: Floats, axis: int) -> Floats:
    """A CPT that mostly keeps the state of the parent at this axis."""
    shape = [size if at in (axis, cpt.ndim - 1) else 1 for at, size in enumerate(cpt.shape)]
    return np.asarray((1 - _STAYING) * cpt + _STAYING * np.eye(cpt.shape[-1]).reshape(shape))
