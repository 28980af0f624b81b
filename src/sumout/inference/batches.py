"""Answering and completing a chunk of rows: one row at a time for any method, and many together for exact inference."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from sumout import memory as system_memory
from sumout.arrays import Bools, Codes, Floats, Ints
from sumout.data.encode import CodedChunk
from sumout.data.scales import log_jacobian
from sumout.distributions.rows import chunk_span
from sumout.engine.exact.batch import solve_rows
from sumout.errors import EvidenceError, ImpossibleEvidence, Message, Unreliable
from sumout.labels import Label
from sumout.network.base import BaseNetwork
from sumout.remedies import USUAL_METHOD
from sumout.threads import spread, thread_count
from sumout.time_limit import Workload, charge, prepaid

if TYPE_CHECKING:
    from sumout.engine.clg.batch import ClgBatch

RowAnswer: TypeAlias = Callable[[BaseNetwork, dict[Label, object], list[Label]], list[float]]
"""From one row's evidence and the targets' names, its log evidence and then the fields of the targets."""

_TASK = 32  # rows handed to a thread at a time


class RowSolver:
    """A network given rows with a value, perhaps missing, for each of `variables`: rising positions among its nodes."""

    most_rows = 256
    """In a chunk that is written, so that progress shows."""

    def __init__(
        self, net: BaseNetwork, variables: Sequence[int], answer_row: RowAnswer, operations: float = 0
    ) -> None:
        """`operations` is the work on a row that no engine charges for by itself."""
        self._net, self._answer_row, self._operations = net, answer_row, operations
        self.continuous = [] if net.is_discrete else [v for v in variables if not net.nodes[v].is_discrete]
        self._scales = [net.nodes[v].scale for v in self.continuous]
        self.discrete = sorted(set(variables).difference(self.continuous))

    def answer(self, chunk: CodedChunk, targets: Sequence[int], out: Floats, logs: Floats) -> None:
        """Fill the chunk's span of `out`, which has a row for each field of each target, and of `logs`.

        An impossible row gets -inf, and one that sampling cannot answer NaN. An approximate method finds the other
        logs only when there are no targets.
        """
        left, span = self._answer_together(chunk, targets, out, logs), chunk_span(chunk)
        if any(self._scales):
            logs[span][~left] += log_jacobian(self._scales, chunk.numbers[:, ~left])
        if left.any():
            rows, copies = distinct(chunk, left)
            found, workload = np.empty((len(rows), 1 + len(out))), Workload(len(rows), "rows")
            for answer, row in zip(found, rows, strict=True):
                with workload.part():
                    charge(self._operations)
                    answer[:] = self._answer_alone(chunk, row, targets, len(out))
            logs[span][left], out[:, span][:, left] = found[copies, 0], found[copies, 1:].T

    def complete(self, chunk: CodedChunk) -> tuple[CodedChunk, Floats]:
        """The chunk with its missing values filled, except in impossible rows, and the filled rows' log evidence."""
        raise EvidenceError(Message("The most probable completion needs exact inference", USUAL_METHOD))

    def _answer_together(self, chunk: CodedChunk, targets: Sequence[int], out: Floats, logs: Floats) -> Bools:
        """Answer what rows can be answered at once, and give those that are left. `logs` lacks the Jacobian."""
        return np.ones(chunk.codes.shape[1], bool)

    def _answer_alone(self, chunk: CodedChunk, row: int, targets: Sequence[int], width: int) -> list[float]:
        (states, numbers), nodes = self._findings(chunk, row), self._net.nodes
        evidence: dict[Label, object] = {nodes[v].name: nodes[v].finding(code) for v, code in states.items()}
        for v, number in numbers.items():
            evidence[nodes[v].name] = float(scale.restore(number)) if (scale := nodes[v].scale) else number
        try:
            return self._answer_row(self._net, evidence, [nodes[target].name for target in targets])
        except ImpossibleEvidence:
            return [-math.inf] + [math.nan] * width
        except Unreliable:
            return [math.nan] * (1 + width)

    def _findings(self, chunk: CodedChunk, row: int) -> tuple[dict[int, int], dict[int, float]]:
        codes = zip(self.discrete, chunk.codes[:, row].tolist(), strict=True)
        numbers = zip(self.continuous, chunk.numbers[:, row].tolist(), strict=True)
        return {v: code for v, code in codes if code >= 0}, {v: x for v, x in numbers if not math.isnan(x)}


class ExactSolver(RowSolver):
    most_rows = 1 << 16

    def __init__(self, net: BaseNetwork, variables: Sequence[int], answer_row: RowAnswer, memory: int | None) -> None:
        super().__init__(net, variables, answer_row)
        self._memory, self._columns = memory, net.compiled.numbered(self.discrete)

    def complete(self, chunk: CodedChunk) -> tuple[CodedChunk, Floats]:
        chunk, n = chunk._replace(start=0), chunk.codes.shape[1]
        codes, left = chunk.codes.copy(), np.asarray((chunk.codes < 0).any(axis=0))
        if not self._net.is_discrete and left.any():
            codes, done = self._batch(chunk, []).complete()
            left &= ~done
        if left.any():
            rows, copies = distinct(chunk, left)
            codes[:, left] = self._complete_each(chunk, rows)[copies].T
        gaps = np.flatnonzero(np.isnan(chunk.numbers).any(axis=1))
        moments, logs, numbers = np.empty((2 * len(gaps), n)), np.empty(n), chunk.numbers.copy()
        self.answer(chunk._replace(codes=codes), [self.continuous[i] for i in gaps], moments, logs)
        for i, means, sds in zip(gaps, moments[::2], moments[1::2], strict=True):
            centres = scale.centre(means, sds) if (scale := self._scales[i]) else means
            numbers[i] = np.where(np.isnan(numbers[i]), centres, numbers[i])
        return chunk._replace(codes=codes, numbers=numbers), logs

    def _answer_together(self, chunk: CodedChunk, targets: Sequence[int], out: Floats, logs: Floats) -> Bools:
        if self._net.is_discrete:
            model, wanted = self._net.compiled.discrete, np.array(targets, np.int64)
            solve_rows(model, self._columns, chunk.codes, wanted, out, logs, chunk.start, self._memory)
            logs[chunk_span(chunk)] -= self._net.log_normaliser(self._memory)
            return np.zeros(chunk.codes.shape[1], bool)
        scales = [node.scale for node in map(self._net.nodes.__getitem__, targets) if not node.is_discrete]
        found, done = self._batch(chunk, targets).solve(scales)
        logs[chunk_span(chunk)] = found.logs
        states, moments = iter(found.marginals), zip(found.means, np.sqrt(found.variances), strict=True)
        lines = iter(out[:, chunk_span(chunk)])
        for node in (self._net.nodes[target] for target in targets):
            for values in [next(states) for _ in node.states] if node.is_discrete else list(next(moments)):
                next(lines)[:] = values
        return ~done

    def _batch(self, chunk: CodedChunk, targets: Sequence[int]) -> "ClgBatch":
        from sumout.engine.clg.batch import ClgBatch, ClgCases

        cases = ClgCases(self._columns, chunk.codes, self._net.compiled.numbered(self.continuous), chunk.numbers)
        return ClgBatch(self._net.compiled, cases, self._net.compiled.by_kind(targets), self._memory)

    def _complete_each(self, chunk: CodedChunk, rows: Ints) -> Codes:
        """A few rows go first, and tell the time limit what all will cost. Then the threads share the memory."""
        out, workload = np.empty((len(rows), len(chunk.codes)), np.int32), Workload(len(rows), "rows")
        probes = np.arange(len(rows) // 8, len(rows), len(rows) // 4 + 1)
        for at in probes:
            with workload.part():
                out[at] = self._complete_alone(chunk, rows[at], self._memory)
        rest = np.delete(np.arange(len(rows)), probes)
        groups = np.array_split(rest, len(rest) // _TASK + 1)
        threads = min(thread_count(), len(groups))
        memory = self._memory if threads == 1 else (self._memory or system_memory.budget()) // threads

        def complete(group: Ints) -> None:
            for at in group:
                out[at] = self._complete_alone(chunk, rows[at], memory)

        with prepaid(workload.operations / len(probes) * len(rest), len(rest), "rows"):
            spread(complete, groups)
        return out

    def _complete_alone(self, chunk: CodedChunk, row: int, memory: int | None) -> Codes:
        """The marginal MAP of the row's missing states."""
        from sumout.engine.exact.mpe import best

        codes, compiled = chunk.codes[:, row].copy(), self._net.compiled
        model, evidence = compiled.discrete, compiled.discrete.evidence(self._columns, codes)
        if not self._net.is_discrete:
            from sumout.engine.clg.conditioning import condition

            states, numbers = self._findings(chunk, row)
            given, log_weight = condition(compiled, compiled.evidence(states, {}, numbers), self._memory)
            if log_weight == -math.inf:
                return codes
            model, evidence = given.discrete, given.states
        for found, _ in best(model, evidence, self._columns[codes < 0], 1, memory):
            codes[codes < 0] = found
        return codes


def distinct(chunk: CodedChunk, chosen: Bools) -> tuple[Ints, Ints]:
    """One of each kind of the chosen rows, and for each chosen row the position of its kind."""
    rows = np.flatnonzero(chosen)
    cells = np.ascontiguousarray(np.vstack([chunk.codes[:, rows], chunk.numbers[:, rows]]).T)
    _, first, copies = np.unique(cells.view(f"V{cells[0].nbytes}").ravel(), return_index=True, return_inverse=True)
    return rows[first], copies
