"""How `learn`, `fit` or `given_rows` would read a file, judged from its first rows, with every question at once."""

import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sumout.arguments import listed
from sumout.data.inputs import open_data
from sumout.data.schema import Schema
from sumout.data.source import DataOptions
from sumout.errors import Message, SumoutError, collect_notices, listing
from sumout.files import PathLike
from sumout.labels import Label
from sumout.learning.inspection import ColumnReading, OpenQuestions, as_learned, as_matched
from sumout.remedies import NO_HEADER, SKIP_HEADERS
from sumout.tables.form import TableForm
from sumout.tables.notation import MISSING_MARKS
from sumout.tables.readers.first_rows import FIRST_ROWS, FirstRows, OpeningText
from sumout.tables.readers.read import as_stated, check_table_options, open_first_rows
from sumout.tables.readers.source import ByteSource, version_of
from sumout.tables.table import TEXT, Table, TableOptions, texts_of

_SHOWN_ROWS = 20

_SHOWN_LINES, _LONGEST_SHOWN = 12, 200
_OF_ANY_TABLE = ("missing", "text", "dates", "rename", "recode")
_OF_THE_FILE = TableOptions.__annotations__.keys() - {*_OF_ANY_TABLE, "scheduler"}


@dataclass(frozen=True)
class ColumnPreview:
    """One column of a `TablePreview`.

    Attributes:
        header: Its name in the file.
        name: Its name once `rename` is applied.
        cells: The text of its first cells.
        gaps: The positions among those of the missing values.
        missing: The number of missing values in all the rows that were read.
        kind: "discrete", "continuous", "binned", "log", "pooled" or "date". It is None for a column that is left out,
            that a question is open about, or that is past the first 200.
        states: Those of a discrete or binned variable.
        span: The least and the greatest number in a column of measurements.
        variable: The model's variable that it matches.
        left_out: Why it is not used.

    Example:
        >>> pd.DataFrame({"Rain": ["yes", "no", "?"], "Town": "Oslo"}).to_csv("days.csv", index=False)
        >>> rain, town = sumout.preview_table("days.csv").columns
        >>> rain.states, rain.missing, town.left_out
        (('no', 'yes'), 1, 'it is constant')
    """

    header: str
    name: str
    cells: tuple[str, ...]
    gaps: tuple[int, ...]
    missing: int
    kind: str | None = None
    states: tuple[Label, ...] = ()
    span: tuple[float, float] | None = None
    variable: Label | None = None
    left_out: str | None = None


class _Opening(NamedTuple):
    """What a file's start shows under the options for the file alone."""

    key: tuple[object, ...]
    """All that this depends on."""
    form: TableForm
    lines: tuple[str, ...]
    rows: FirstRows | None
    questions: OpenQuestions
    notices: list[str]


@dataclass(frozen=True)
class TablePreview:
    """What `preview_table` found.

    Attributes:
        form: The `TableForm`. Of a file that cannot be read as it stands, only the `kind` is known.
        lines: The first lines of a text file.
        columns: A `ColumnPreview` for each column, or none if the file cannot be read as it stands.
        rows: How many rows were read.
        is_whole: Whether those are all. If not, later rows may change a column's kind, or raise other questions.
        questions: The errors that stand in the way, each a `Message` with its remedies.
        notices: The notices that reading gives, each a `Message` too.

    Example:
        >>> pd.DataFrame({"Sex": ["Male", "male", "female"]}).to_csv("people.csv", index=False)
        >>> [remedy.value for remedy in sumout.preview_table("people.csv").questions[0].remedies]
        ['merge', 'keep']
    """

    form: TableForm
    lines: tuple[str, ...]
    columns: tuple[ColumnPreview, ...] = ()
    rows: int = 0
    is_whole: bool = False
    questions: tuple[Message, ...] = ()
    notices: tuple[Message, ...] = ()
    _opening: _Opening | None = field(default=None, repr=False, compare=False)


def preview_table(
    path: PathLike,
    model: Any = None,
    *,
    targets: Label | Iterable[Label] = (),
    fitting: bool = False,
    hidden: Label | Iterable[Label] = (),
    earlier: TablePreview | None = None,
    **options: Unpack[DataOptions],
) -> TablePreview:
    """Show how each column of a file would be read, from its first 10,000 rows or million characters or so.

    A fault in the file is not raised, but listed among the questions.

    Args:
        path: One file, of any kind that `read_table` takes.
        model: A model whose variables the columns are to match, as in `given_rows`. Without one, the columns are judged
            as `learn` judges them.
        targets: What is to be predicted. `learn` keeps such a column, and a model does not read it.
        fitting: Judge the table for `fit` with the network, which needs a column for each variable.
        hidden: As in `fit`.
        earlier: A preview of the same file, whose rows are used again unless an option for the file has changed.
        **options: How to read the table, as in `fit`.

    Returns:
        A `TablePreview`.

    Raises:
        DataError: If there is no such file, or an option has a value that it never takes.

    Example:
        >>> pd.DataFrame({"smoker": ["yes", "often"], "Ward": ["A", "B"]}).to_csv("cases.csv", index=False)
        >>> found = sumout.preview_table("cases.csv", sumout.example("asia"))
        >>> [column.variable for column in found.columns], found.questions[0].problem
        (['Smoker', None], "In cases.csv, row 2, column 'smoker': 'often' is not a state of 'Smoker'...")
    """
    source, rest, questions = ByteSource(os.path.expanduser(path)), dict[str, Any](options), OpenQuestions()
    of_file, of_table = _taken(rest, _OF_THE_FILE), _taken(rest, _OF_ANY_TABLE)
    check_table_options(of_file | of_table)
    opening = _opened(source, of_file, earlier._opening if earlier else None)
    preview = TablePreview(opening.form, opening.lines, _opening=opening)
    texts: dict[str, Any] = {}
    with collect_notices() as notices:
        if (rows := opening.rows) is not None:
            table: Table = rows
            readings: dict[int, ColumnReading] = {}
            with questions.asking():
                table = open_data(as_stated(rows, of_table), Schema() if model is None else model.schema)
                if model is None:
                    readings = as_learned(table, listed(targets), rest, questions)
                else:
                    readings = as_matched(
                        table, model, listed(targets), listed(hidden) if fitting else None, rest, questions
                    )
            read = _texts(table)
            columns = tuple(_columns(rows, table.names, read, readings))
            texts = {column.name: cells for column, cells in zip(columns, read, strict=True) if not column.span}
            preview = replace(preview, form=table.form, columns=columns, rows=len(rows), is_whole=rows.is_whole)
    asked = _foremost([*opening.questions.values(), *questions.values()])
    heard = map(Message, dict.fromkeys([*opening.notices, *notices]))
    asked_here, heard_here = (tuple(_with_reach(each, texts) for each in some) for some in (asked, heard))
    return replace(preview, questions=asked_here, notices=heard_here)


def _foremost(questions: list[Message]) -> list[Message]:
    """While it is open which rows are the header, other questions may only follow from that."""
    return [each for each in questions if NO_HEADER in each.remedies or SKIP_HEADERS in each.remedies][:1] or questions


def _with_reach(message: Message, texts: Mapping[str, Any]) -> Message:
    """Taking words as missing in one column is offered, and comes first, only where others hold them too."""
    options = {remedy.option: remedy for remedy in message.remedies if remedy.value}
    if not ((everywhere := options.get("missing")) and (here := options.get("recode"))):
        return message
    words, rest = pa.array(everywhere.value, TEXT), [each for each in message.remedies if each != here]
    others = [name for name in texts if name not in here.value and pc.any(pc.is_in(texts[name], words)).as_py()]
    if not others:
        return Message(message.problem, *rest)
    reach = f" there and in {listing(others, 3)}"
    wider = (each._replace(purpose=each.purpose + reach) if each.option == "missing" else each for each in rest)
    return Message(message.problem, here, *wider)


def _taken(options: dict[str, Any], names: Iterable[str]) -> Any:
    return {name: options.pop(name) for name in names if name in options}


def _opened(source: ByteSource, options: Any, earlier: _Opening | None) -> _Opening:
    key = source.path(), version_of(source.path()), options
    if earlier and earlier.key == key:
        return earlier
    form, rows, questions = TableForm(), None, OpenQuestions()
    with collect_notices() as notices, questions.asking():
        kind = source.kind()
        form = TableForm({"xls": "workbook"}.get(kind.name, kind.name) if kind else "text")
        rows = open_first_rows(source.title, options)
        rows.header_known |= options.get("header") is not None
        form = rows.form
    encoding = options.get("encoding") if rows is None else form.encoding
    lines = _first_lines(source, encoding) if form.kind == "text" else ()
    return _Opening(key, form, lines, rows, questions, notices)


def _first_lines(source: ByteSource, encoding: str | None) -> tuple[str, ...]:
    with suppress(SumoutError), collect_notices():
        lines = OpeningText(source, {"encoding": encoding, "faulty_rows": "skip"}).sample.split("\n", _SHOWN_LINES)[:-1]
        return tuple(line[:_LONGEST_SHOWN] for line in lines)
    return ()


def _columns(
    written: Table, names: Sequence[Hashable], columns: list[Any], readings: Mapping[int, ColumnReading]
) -> Iterator[ColumnPreview]:
    """A cell shows what it is read as or, if that is a missing value, what is written there."""
    for at, (header, name, texts, read) in enumerate(zip(written.names, names, _texts(written), columns, strict=True)):
        found = readings.get(at, ColumnReading())
        gaps = found.is_missing
        if gaps is None:
            gaps = pc.is_in(read.fill_null(""), pa.array(MISSING_MARKS, TEXT)).to_numpy()
        shown = pc.coalesce(read[:_SHOWN_ROWS], texts[:_SHOWN_ROWS]).to_pylist()
        cells = tuple((text or "")[:_LONGEST_SHOWN] for text in shown)
        first_gaps = tuple(np.flatnonzero(gaps[:_SHOWN_ROWS]).tolist())
        yield ColumnPreview(str(header), str(name), cells, first_gaps, int(gaps.sum()), *found[:-1])


def _texts(table: Table) -> list[Any]:
    """Each whole column as text. An error about the last row comes after every row, and is asked elsewhere."""
    positions, chunks = range(len(table.names)), list[Any]()
    with suppress(SumoutError):
        chunks.extend(chunk.columns for chunk in table.chunks(positions, FIRST_ROWS))
    return [pa.chunked_array([texts_of(chunk[at]) for chunk in chunks], TEXT) for at in positions]
