"""The columns that answer a question of each row, and writing a table with them added."""

from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import IO, Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from sumout.arrays import Floats
from sumout.cluster.pieces import Watcher
from sumout.data.inputs import chunk_rows
from sumout.errors import DataError, listing, notice
from sumout.files import PathLike
from sumout.labels import Label
from sumout.tables.form import TableForm
from sumout.tables.table import Cells, Table, as_arrow

Progress: TypeAlias = Callable[[int, int], None]


class Target(NamedTuple):
    """A variable that rows are asked about. A continuous one has no states."""

    name: Label
    states: tuple[Label, ...] = ()
    has_stderr: bool = False
    has_interval: bool = False

    @property
    def fields(self) -> tuple[Label, ...]:
        """The columns of its answer."""
        errors = (f"{field}_stderr" for field in self.estimates if self.has_stderr)
        bounds = (f"{field}_{end}" for field in self.estimates if self.has_interval for end in ("low", "high"))
        return (*(self.states or ("mean", "sd")), *errors, *bounds)

    @property
    def estimates(self) -> tuple[Label, ...]:
        """The first of its fields: those that may have a standard error or an interval."""
        return self.states or ("mean",)


def write_columns(
    table: Table,
    names: list[str],
    columns: Callable[[Table], Iterable[list[Any]]],
    destination: PathLike | IO[bytes],
    progress: Progress | None,
    empty: list[Any] | None = None,
    form: TableForm | None = None,
) -> None:
    """Write the Arrow arrays that `columns` gives for each chunk of a piece, or `empty` if it has no rows."""
    from sumout.tables.writers.write import write_answers

    watcher = Watcher(progress)

    def batches(piece: Table) -> Iterator[Any]:
        done = 0
        for arrays in columns(piece):
            yield pa.RecordBatch.from_arrays(arrays, names)
            watcher(done := done + len(arrays[0]), piece.expected_rows())
        if not done:
            yield pa.RecordBatch.from_arrays(empty or [pa.nulls(0)] * len(names), names)

    write_answers(table, batches, destination, progress, form)


def write_predictions(
    table: Table,
    targets: Sequence[Target],
    answer: Callable[[Table], Iterable[tuple[list[Cells], Floats]]],
    destination: PathLike | IO[bytes],
    progress: Progress | None,
    keep_form: bool = False,
) -> None:
    """Write a table with each target's most probable state and marginal.

    For each chunk of a piece, `answer` gives all its columns, and an array (fields of the targets, rows).
    """
    ends = np.cumsum([len(target.fields) for target in targets])

    def columns(carried: list[Cells], out: Floats) -> list[Any]:
        added = map(_prediction, targets, np.split(out, ends[:-1]))
        return [*map(as_arrow, carried), *(column for each in added for column in each)]

    def chunks(piece: Table) -> Iterator[list[Any]]:
        found = _with_written_cells(piece, answer(piece)) if keep_form and piece.has_changed_cells else answer(piece)
        return (columns(*each) for each in found)

    names = _prediction_names(table.as_written().names if keep_form else table.names, targets)
    empty = columns([np.empty(0, object)] * len(table.names), np.empty((ends[-1], 0)))
    labels = [*names, *(str(state) for target in targets for state in target.states)]
    form = table.form.holding(labels) if keep_form else None
    write_columns(table, names, chunks, destination, progress, empty, form)


def _with_written_cells(
    table: Table, answers: Iterable[tuple[list[Cells], Floats]]
) -> Iterator[tuple[list[Cells], Floats]]:
    """The same answers beside the cells of the table's source, which is read a second time in chunks of its own."""
    positions, held = range(len(table.names)), list[Floats]()
    outs = (out for _, out in answers)
    for start, stop, cells in table.as_written().chunks(positions, chunk_rows(len(positions))):
        while sum(out.shape[1] for out in held) < stop - start:
            held.append(next(outs))
        out, *held = np.split(np.hstack(held), [stop - start], axis=1)
        yield cells, out
    deque(outs, maxlen=0)  # the notices come once the last row is answered


def answer_names(targets: Iterable[Target]) -> list[str]:
    names = [f"{target.name}={field}" for target in targets for field in target.fields]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"Two variables would share the column {listing(repeated)}; ask for them one at a time")
    return names


def _prediction_names(carried: Sequence[Hashable], targets: Sequence[Target]) -> list[str]:
    """The table's own names, then each target's. A name of the table's that is taken gives way."""
    added = []
    for target in targets:
        added += [f"{target.name}_predicted"] * bool(target.states) + answer_names([target])
    wanted, taken, names = list(map(str, carried)), set(added), []
    for name in wanted:
        while name in taken:
            name += "_old"
        taken.add(name)
        names.append(name)
    if changed := [name for name, first in zip(names, wanted, strict=True) if name != first]:
        notice(f"Some columns of the table had to be renamed: {listing(changed)}")
    return names + added


def _prediction(target: Target, answer: Floats) -> Iterator[Any]:
    if target.states:
        yield best_states(target, answer)
    unanswered = np.isnan(answer[0])
    yield from (pa.array(values, mask=unanswered) for values in answer)


def best_states(target: Target, answer: Floats) -> Any:
    """The state with the greatest field in each row, as an Arrow array."""
    states = target.states if len(set(map(type, target.states))) == 1 else list(map(str, target.states))
    scores = answer[: len(states)]
    top = scores.max(axis=0)
    # States that tie but for rounding go to the first, so that a row's answer does not depend on its chunk.
    best = (scores >= top - 1e-12 * np.minimum(np.abs(top), 1)).argmax(axis=0)
    return pa.array(states).take(pa.array(best, mask=np.isnan(top)))
