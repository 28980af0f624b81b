"""A network with decisions, given each row of a table: its posteriors, and its best options.

A row means what it would as the evidence of `decide`. The decisions that no column settles are solved once, as if the
columns were known, and each term that is then left becomes a chance node whose posterior gives its expectation
(Cooper, 1988). So the rows go through the batch engine, once for each option.
"""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import IO, Any, Self

import numpy as np

from sumout.arrays import Bools, Floats
from sumout.data.encode import CodedChunk
from sumout.distributions.predictions import Progress, Target, best_states
from sumout.distributions.rows import chunk_span
from sumout.errors import EvidenceError, TooLarge
from sumout.files import PathLike
from sumout.inference.batches import RowSolver
from sumout.inference.decisions.induction import ROUNDING, Induction
from sumout.inference.decisions.pending import consequences, undecided
from sumout.inference.decisions.problem import DecisionProblem
from sumout.inference.decisions.rules import at_random, decided_by, decision_position
from sumout.inference.decisions.solver import discrete_diagram
from sumout.inference.decisions.strategy import Strategy
from sumout.inference.decisions.summands import Summand
from sumout.inference.decisions.tables import Potential
from sumout.inference.posterior import Method
from sumout.inference.rows import Rows
from sumout.labels import Label
from sumout.network.base import BaseNetwork
from sumout.network.evidence import Findings
from sumout.network.network import Network
from sumout.network.nodes.discrete import Discrete
from sumout.network.nodes.node import Node
from sumout.tables.frames import with_first_column
from sumout.tables.table import Frame, Table


class DecisionRows(Rows):
    """The `Rows` of a network with decisions, from `given_rows`. A decision's column holds the option that was taken.

    A question of probability is refused if it depends on a decision that some row leaves open.

    Example:
        >>> rows = sumout.example("wildcatter").given_rows({"Test": ["yes", "yes"], "Result": ["closed", "diffuse"]})
        >>> rows.marginal("Oil")["dry"].round(2).tolist()
        [0.21, 0.73]
    """

    _choices: "_ChoiceSolver | None" = None

    def __init__(self, net: Network, table: object, *, method: Method | None = None, **options: Any) -> None:
        self._diagram, self._stand_in, self._asked = net, net.replace(*map(at_random, net.decisions)), method
        super().__init__(self._stand_in, table, method=method, **options)

    def decide(self, decision: Label, *, policy: Any = None, risk_tolerance: float | None = None) -> Frame:
        """Find the best option of a decision in each row, as `Strategy.options` would with the row as evidence.

        Args:
            decision: Its name. Its own column, if there is one, is withheld.
            policy: Rules for other decisions, as for `Network.decide`.
            risk_tolerance: As for `Network.decide`.

        Returns:
            A frame with the `best` option, the first of any that tie, and the expected total utility of each option.
            Estimates add columns named like "yes_stderr". An impossible row has missing values.

        Example:
            >>> sites = {"Test": ["yes", "yes"], "Result": ["closed", "diffuse"]}
            >>> sumout.example("wildcatter").given_rows(sites).decide("Drill").round(1)
              best    no   yes
            0  yes -10.0  77.5
            1   no -10.0 -40.5
        """
        rows, variable = self._choosing(decision, policy, risk_tolerance)
        target = rows._target(variable)
        names = [f"{target.name}={field}" if field == "best" else field for field in target.fields]

        def answer(piece: Table) -> Frame:
            out = rows._on(piece)._marginals([variable])
            frame = piece.frame(names, out, nulls=bool(np.isnan(out[0]).any()))
            return with_first_column(frame, "best", best_states(target, out))

        return self._table.answer(answer)

    def write_decisions(
        self,
        destination: PathLike | IO[bytes],
        decision: Label,
        *,
        policy: Any = None,
        risk_tolerance: float | None = None,
        keep_form: bool = False,
        progress: Progress | None = None,
    ) -> None:
        """Write the table with the answers of `decide` added, a chunk at a time, named as by `write_predictions`.

        Args:
            destination: As for `write_predictions`.
            decision: Its name.
            policy: As for `decide`.
            risk_tolerance: As for `decide`.
            keep_form: As for `write_predictions`.
            progress: Is told the rows done and the rows expected.

        Example:
            >>> rows = sumout.example("wildcatter").given_rows({"Test": ["yes"], "Result": ["open"]})
            >>> rows.write_decisions("do.csv", "Drill")
            >>> list(sumout.read_table("do.csv"))
            ['Test', 'Result', 'Drill_predicted', 'Drill=no', 'Drill=yes']
        """
        rows, _ = self._choosing(decision, policy, risk_tolerance)
        rows.write_predictions(destination, decision, keep_form=keep_form, progress=progress)

    def _choosing(self, decision: Label, policy: Any, risk_tolerance: float | None) -> tuple[Self, int]:
        """The same rows, whose answer for a decision is the value of each option."""
        variable, rows = decision_position(self._diagram, decision), copy.copy(self).without(decision)
        problem = DecisionProblem.of(self._diagram, None, policy, risk_tolerance, self._asked)
        if variable in problem.rules:
            raise EvidenceError(
                f"The decision {self._diagram.variables[variable]!r} is not open, since the given policy settles it"
            )
        rows._choices = _ChoiceSolver(problem, variable, list(rows._columns))
        return rows, variable

    def _target(self, variable: int) -> Target:
        target = super()._target(variable)
        return Target(target.name, target.states, not self._choices.is_exact) if self._choices else target

    def _answer(self, chunk: CodedChunk, variables: Sequence[int], out: Floats, logs: Floats) -> None:
        if self._choices:
            self._choices.answer(chunk, variables, out, logs)
            return
        log_options = self._require_settled(chunk, variables)
        super()._answer(chunk, variables, out, logs)
        logs[chunk_span(chunk)] += log_options

    def _complete(self, chunk: CodedChunk) -> tuple[CodedChunk, Floats]:
        self._require_settled(chunk, list(self._columns))
        return super()._complete(chunk)

    def _require_settled(self, chunk: CodedChunk, asked: Sequence[int]) -> Floats:
        """Gives what each row's log evidence has lost by its decisions being drawn at random."""
        net, shown, lost = self._stand_in, _shown(self._solver, chunk), np.zeros(chunk.codes.shape[1])
        for decision in self._diagram.decisions:
            is_taken = shown.get(net.names.index(decision.name), np.zeros(len(lost), bool))
            lost += is_taken * math.log(len(decision.states))
            for variable in () if is_taken.all() else net.positions(consequences(net, [decision.name])):
                is_read = variable in asked or bool(net.nodes[variable].constraint) or shown.get(variable, False)
                for row in np.flatnonzero(is_read & ~is_taken)[:1].tolist():
                    raise undecided(
                        net.variables[variable], decision.name, f" in {self._table.row_name(chunk.start + row)}"
                    )
        return lost


def _shown(solver: RowSolver, chunk: CodedChunk) -> dict[int, Bools]:
    """For each variable with a column, the rows that have a value."""
    return dict(
        zip([*solver.discrete, *solver.continuous], [*(chunk.codes >= 0), *~np.isnan(chunk.numbers)], strict=True)
    )


class _ChoiceSolver(RowSolver):
    """Its fields are the value of each option. A row that the batch does not suit is solved by itself."""

    most_rows = 1 << 16

    def __init__(self, problem: DecisionProblem, decision: int, columns: list[int]) -> None:
        super().__init__(problem.net, columns, self._solve_row)
        net, self._problem, self._decision = problem.net, problem, decision
        taken = [variable for variable in columns if net.nodes[variable].role == "decision"]
        rest = problem.following({variable: at_random(net.nodes[variable]).bind([]) for variable in (decision, *taken)})
        stand_in = net.replace(*rest.rules.values(), *(at_random(net.nodes[variable]) for variable in rest.open))
        later = consequences(stand_in, [net.variables[variable] for variable in (decision, *rest.open)])
        self._unwanted = [variable for variable in columns if net.variables[variable] in later]
        rest = replace(rest, seen=(decision, *(variable for variable in columns if variable not in self._unwanted)))
        self._needed, self._batch = taken, None
        terms = [_worth(net, each, at) for at, each in enumerate(rest.summands) if not _is_tabular(net, each.variables)]
        self.is_exact = stand_in.is_exact and all(node.offers("linear_gaussian") for node in terms)
        self.is_exact &= net.is_discrete or not (rest.open or problem.risk_tolerance)
        if problem.risk_tolerance or later.keys() & net.constraints or (tables := self._left(rest)) is None:
            return
        self._weights = [2 * float(np.abs(table.array).max()) or 1.0 for table in tables]
        coins = [
            _coin(net, *each, at) for at, each in enumerate(zip(tables, self._weights, strict=True), len(rest.summands))
        ]
        wider = Network([*stand_in.nodes, *coins, *terms])
        self._method, self._targets = wider.method_for(problem.query_method), list(range(len(net), len(wider)))
        self._batch = self._method.row_solver(wider, sorted([decision, *columns]))

    def _left(self, rest: DecisionProblem) -> list[Potential] | None:
        """The tables that are left once the other open decisions are solved, if one solution serves the rows."""
        net = rest.net
        if not rest.open:
            return [each.tabulated(net, {}) for each in rest.summands if _is_tabular(net, each.variables)]
        if not rest.is_tabular:
            return None
        plain = replace(rest, seen=(self._decision, *self._needed))
        if next(plain.rivals(), None):
            return None
        solver = Induction(discrete_diagram(rest), rest.engine)
        try:
            rules, terms = solver.backwards()
        except TooLarge:
            return None
        timeline = discrete_diagram(plain).timeline()
        for stage, rule in enumerate(rules, 1):
            self._needed += [variable for variable in rule.observed if not timeline.is_known(variable, stage)]
        return [solver.value_of(term) for term in terms]

    def _answer_together(self, chunk: CodedChunk, targets: Sequence[int], out: Floats, logs: Floats) -> Bools:
        n, shown = chunk.codes.shape[1], _shown(self, chunk)
        left = np.any(
            [np.full(n, self._batch is None), *(~shown[v] for v in self._needed), *(shown[v] for v in self._unwanted)],
            axis=0,
        )
        if self._batch is None or left.all():
            return np.ones(n, bool)
        rows = np.flatnonzero(~left) if left.any() else slice(None)
        line, found = self._batch.discrete.index(self._decision), []
        some = CodedChunk(0, np.insert(chunk.codes[:, rows], line, 0, axis=0), [], chunk.numbers[:, rows])
        log_evidence = np.empty(some.codes.shape[1])
        for option in range(len(self._net.nodes[self._decision].states)):
            some.codes[line] = option
            found.append(self._values(self._batch, some, log_evidence))
        values, sizes, errors = np.array(found).swapaxes(0, 1)
        ties = values + ROUNDING * sizes >= (values - ROUNDING * sizes).max(axis=0)
        values = np.where(ties, values.max(axis=0), values)
        out[:, chunk_span(chunk)][:, rows] = values if self.is_exact else np.vstack([values, errors])
        logs[chunk_span(chunk)][rows] = log_evidence
        return np.asarray(left)

    def _values(self, batch: RowSolver, chunk: CodedChunk, logs: Floats) -> tuple[Floats, Floats, Floats]:
        """The expected utility in each row, the gains and losses that make it up, and a bound on its standard error."""
        is_rough, n_coins, n = not self._method.is_exact, len(self._weights), len(logs)
        coin, number = 6 if is_rough else 3, 3 if is_rough else 2  # fields
        out = np.empty((n_coins * coin + (len(self._targets) - n_coins) * number, n))
        batch.answer(chunk, self._targets, out, logs)
        coins, numbers = out[: n_coins * coin].reshape(n_coins, coin, n), out[n_coins * coin :].reshape(-1, number, n)
        gains, losses, *others = np.einsum("c,cfn->fn", self._weights, coins)
        errors = others[1] + others[2] + numbers[:, 2].sum(axis=0) if is_rough else 0 * gains
        means = numbers[:, 0]
        return gains - losses + means.sum(axis=0), gains + losses + np.abs(means).sum(axis=0), errors

    def _solve_row(self, net: BaseNetwork, evidence: dict[Label, object], names: list[Label]) -> list[float]:
        findings = Findings(net.names, net.nodes, evidence)
        strategy = Strategy(
            replace(self._problem, findings=findings).following(decided_by(self._problem.net, findings))
        )
        values = list(strategy.options(names[0]).values())
        return [0.0, *values, *[strategy.stderr or 0.0] * (0 if self.is_exact else len(values))]


def _is_tabular(net: Network, variables: Sequence[int]) -> bool:
    return all(net.nodes[variable].is_discrete for variable in variables)


def _coin(net: Network, term: Potential, scale: float, number: int) -> Node:
    """A node whose first two states have the probabilities of a term's gains and of its losses, over `scale`."""
    gains, losses = np.maximum(term.array, 0) / scale, np.maximum(-term.array, 0) / scale
    cpt = np.stack([gains, losses, 1 - gains - losses], axis=-1)
    return Discrete.from_array(_name(net, number), range(3), cpt, [net.variables[v] for v in term.variables])


def _worth(net: Network, summand: Summand, number: int) -> Node:
    from sumout.inference.decisions.continuous import as_variable, total_of

    return as_variable(_name(net, number), total_of([summand]), net)


def _name(net: Network, number: int) -> str:
    name = f"term {number + 1} of the utility"
    while name in net:
        name += "'"
    return name
