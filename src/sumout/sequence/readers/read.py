"""Reading sequences from text, FASTA and tables of events."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, pairwise
from typing import Any, Unpack

import numpy as np

from sumout.arguments import listed
from sumout.data.inputs import is_table, reading_of
from sumout.data.schema import Case, Schema
from sumout.errors import DataError, Message, Remedy, SumoutError, collect_notices, listing, notice
from sumout.labels import Label
from sumout.remedies import FROM_COLUMN
from sumout.sequence.readers.layout import SAMPLE, filled, is_numbers, is_table_text, line_layout, preamble
from sumout.sequence.readers.letters import format_of
from sumout.sequence.readers.recipe import (
    FASTA_LETTERS,
    TABLE_UNITS,
    UNITS,
    ReadRequest,
    Sequences,
    recipe_of,
    schema_of,
)
from sumout.sequence.readers.text import file_sequences, read_text, unfenced
from sumout.tables.readers.source import ByteSource, DecodedText
from sumout.tables.table import TableOptions

_TABLE_NAME = re.compile(r"\.(csv|tsv|tab|xlsx?|parquet|pq|arff|jsonl|ndjson)(\.gz)?\Z", re.IGNORECASE)
_STRUCTURED_NAME = re.compile(r"\.(xlsx?|parquet|pq|arff|jsonl|ndjson)(\.gz)?\Z", re.IGNORECASE)
_PROBE = 10_000


def read_sequences(
    source: object,
    unit: str | None = None,
    *,
    lines: bool | None = None,
    column: Label | Iterable[Label] | None = None,
    id: Label | None = None,
    time: Label | None = None,
    label: Label | None = None,
    weights: Label | None = None,
    between: str | None = None,
    like: object = None,
    case: Case | None = None,
    **options: Unpack[TableOptions],
) -> Sequences:
    """Read the sequences in text, a file of DNA or proteins, or a table.

    Text is one sequence, and FASTA has one for each record. A table has one for each `id`, with a row for each step,
    or else one in each row.

    Args:
        source: A file, gzipped or not, or a folder of tables; "-" for standard input; a table in any form; or a
            list of paths or frames.
        unit: What a step is. Of text: "characters", "words" or "bytes". Of FASTA: "nucleotides" or "residues". Of a
            table: "events", "numbers", or "records" for columns of several kinds. By default it is told from the
            source.
        lines: Whether each line of a text, or each row of a table, is a sequence.
        column: The column of events, or the columns of numbers.
        id: The column that tells the sequences apart, or "" for none. By default a plain one is looked for.
        time: The column that puts the rows in order, or "" for none. By default a plain one is looked for.
        label: The column of each sequence's class, or "" if each file is a class.
        weights: The column that says how often each sequence occurred, or "" for none.
        between: What stands between the steps of a path such as `a > b > c`, or "" if cells are no paths. By default
            it is told from the source.
        like: A model of sequences. The source is then read as its training data were. Or the class
            `HiddenMarkov`, to read it as its `fit` does.
        case: "merge" or "keep", for events or ids that differ only in letter case.
        **options: How a table is written, as in `read_table`. A fitted model remembers `missing`, `text` and `dates`.

    Returns:
        The `Sequences`: strings or lists of symbols, or frames.

    Raises:
        DataError: If the source could be read in more than one way, or does not suit the model in `like`.

    Example:
        >>> log = {"user": ["ann", "bob", "ann"], "time": [2, 1, 1], "page": ["pay", "home", "cart"]}
        >>> sumout.read_sequences(log, column="page", id="user", time="time")
        [['cart', 'pay'], ['home']]
    """
    request = ReadRequest(unit, lines, tuple(listed(column)), id, time, label, weights, between, Schema(case=case))
    return _requested(source, request, like, options)


def read_steps(source: object, unit: str | None, like: object, symbolic: bool) -> Sequences:
    """`read_sequences` as a model calls it. For one that is `symbolic`, whole numbers are always events."""
    return _requested(source, ReadRequest(unit, symbolic=symbolic), like, {})


def _requested(source: object, request: ReadRequest, like: object, options: TableOptions) -> Sequences:
    if not isinstance(request.between, str | None):
        raise DataError(f"between= takes the text between two steps, such as '>', not {request.between!r}")
    if (unit := request.unit) not in (None, *UNITS):
        raise DataError(f"The unit must be one of {listing(UNITS)}, not {unit!r}")
    if isinstance(like, type) and hasattr(like, "takes_records"):
        request, like = request._replace(mixed=like.takes_records), None
    columns, domain = request.columns, getattr(like, "domain", like)
    states, variables, recipe = getattr(domain, "states", ()), getattr(domain, "variables", ()), recipe_of(domain)
    if like is not None and not hasattr(domain, "recipe"):
        raise DataError(f"like= takes a model of sequences, not a {type(like).__name__}")
    sources = list(source) if isinstance(source, list | tuple) and all(map(is_table, source)) else [source]
    if not sources:
        raise DataError("Name at least one file")
    schema = reading_of(sources[0], schema_of(recipe), {**options, "case": request.schema.case})
    request = request._replace(schema=schema, states=states)
    if recipe:
        request = request.following(recipe)
    elif variables:
        named = variables if all(isinstance(name, str) for name in variables) else ()
        request = request._replace(unit=getattr(domain, "unit", "numbers"), columns=columns or named)
    parts = []
    try:
        with collect_notices() as heard:  # a file may be opened more than once
            for each in sources:
                parts.append(_suited(_read(each, request, options, insisted=unit is not None), states, variables))
                request = request.following(parts[0].recipe)
    finally:
        for message in dict.fromkeys(heard):
            notice(message)
    whole = _joined(parts, sources)
    if len(parts) == 1 or not whole.recipe.id:
        return whole
    ids = [name for part in parts for name in part.names]
    files_are_classes = request.label == "" or (hasattr(like, "chains") and not request.label)
    return _continued(whole, ids, by_label=files_are_classes or bool(request.label))


def _read(source: Any, request: ReadRequest, options: TableOptions, insisted: bool) -> Sequences:
    """Where the user `insisted` on a unit, a file's looks do not matter."""
    unit, is_path = request.unit, isinstance(source, str | os.PathLike)
    named = request.columns or request.id or request.time or request.label or request.weights or request.between
    tabular = named or options.keys() - {"encoding"}
    looks_tabular = not is_path or _TABLE_NAME.search(os.fspath(source)) or os.path.isdir(os.path.expanduser(source))
    as_table = unit in TABLE_UNITS or (unit is None and bool(tabular or looks_tabular))
    may_be_table = as_table or (unit is None and not {" ", "\n"} & set(request.states))
    as_table |= unit in FASTA_LETTERS and bool(tabular or (looks_tabular and not (insisted and is_path)))
    if is_path and may_be_table and filled(lines := _first_lines(path := os.path.expanduser(source), options)):
        stated = bool(request.lines and as_table)
        by_step = request.lines is False or ((request.columns or request.time) and not stated)
        top = 0 if options.get("skip") is not None else preamble(lines)
        titles, lines = filled(lines[:top]), filled(lines[top:])
        if not by_step and (layout := line_layout(lines, request.between, options, stated)):
            from sumout.sequence.readers.rows import line_sequences  # it loads pandas

            text = read_text(file := ByteSource(path), options.get("encoding"))
            if titles:
                notice(f"Passed over {listing(titles, 3)} above the sequences in {file.title}")
            return line_sequences(text, file.title, layout, request, options.get("skip") or top)
        as_table |= not request.lines and is_table_text(lines)
        if as_table and is_numbers(lines[:1]) and is_numbers(lines) and lines[0].strip() != "0":
            options = TableOptions(header=False) | options
    if as_table:
        from sumout.sequence.readers.events import table_sequences  # it loads pandas

        return table_sequences(source, options, request)
    if tabular or not is_path or (looks_tabular and not insisted):
        raise DataError(f"A table holds events or numbers, but {unit} are wanted; those come from text or FASTA")
    return file_sequences(os.path.expanduser(source), request, options.get("encoding"), insisted)


def _first_lines(path: str, options: TableOptions) -> list[str]:
    """Of a file of plain text that can be read again. Its reader reports any fault."""
    if (path == "-" or os.path.isfile(path)) and not _STRUCTURED_NAME.search(path):
        with suppress(SumoutError), collect_notices():
            sample = unfenced(DecodedText(ByteSource(path), options).sample)
            if not format_of(sample, path) and not sample.lstrip().startswith(("{", "[", "@", "%")):
                return sample.split("\n", (skip := options.get("skip") or 0) + SAMPLE)[skip:-1]
    return []


def _suited(found: Sequences, states: tuple[Label, ...], variables: tuple[Label, ...]) -> Sequences:
    """Sequences as a model takes them. Those that are mostly foreign to it were read the wrong way."""
    unit = found.recipe.unit
    if unit == "words" and (spelt := {str(state): state for state in states if not isinstance(state, str)}):
        found[:] = [[spelt.get(word, word) for word in words] for words in found]
    columns = found[0].columns if variables and found else ()
    if variables and len(variables) == len(columns) and not set(variables) & set(columns):
        found[:] = [frame.set_axis(list(variables), axis=1) for frame in found]
    if states:
        known, some = set(states), [step for each in found[:100] for step in each[:_PROBE] if step is not None]
        if len(foreign := [step for step in some if step not in known]) > 0.9 * len(some):
            raise DataError(
                Message(
                    f"Read as {unit}, the sequences hold {listing(dict.fromkeys(foreign), 6)}, but the model knows "
                    f"{listing(states, 6)}. Check the file",
                    Remedy("read it in another unit", "unit"),
                    FROM_COLUMN,
                )
            )
    return found


def _joined(parts: list[Sequences], sources: list[Any]) -> Sequences:
    whole = Sequences([], parts[0].recipe, [])
    for part, source in zip(parts, sources, strict=True):
        path = os.fspath(source) if isinstance(source, str | os.PathLike) else "table"
        whole += part
        whole.names += [name if len(parts) == 1 or name == path else f"{path}: {name}" for name in part.names]
        whole.labels += part.labels or [os.path.splitext(os.path.basename(path).removesuffix(".gz"))[0]] * len(part)
        whole.times += part.times
    return whole


def _continued(whole: Sequences, ids: list[str], by_label: bool) -> Sequences:
    """Files may be parts of one log: the sequences of an id are joined if each ends before the next one starts."""
    places = defaultdict(list)
    for at, name in enumerate(ids):
        places[name, whole.labels[at] if by_label else None].append(at)
    runs, apart = [], []
    for (name, _), some in places.items():
        if len(whole.times) == len(whole) and len({whole.times[at].dtype.kind == "M" for at in some}) == 1:
            some.sort(key=lambda at: whole.times[at][0])
            if all(whole.times[a][-1] < whole.times[b][0] for a, b in pairwise(some)):
                runs.append(some)
                continue
        runs += [[at] for at in some]
        apart += [name] * (len(some) > 1 and not whole.recipe.lines)
    if apart:
        notice(
            f"The ids {listing(apart, 3)} come in several files, and have a sequence in each, since no times show that "
            "one continues another"
        )
    if len(runs) == len(whole):
        return whole
    notice(f"Joined {sum(len(run) > 1 for run in runs):,} sequence(s) that go on from one file to another")
    names = (ids[run[0]] if len(run) > 1 else whole.names[run[0]] for run in runs)
    found = Sequences((_end_to_end([whole[at] for at in run]) for run in runs), whole.recipe, names)
    found.labels = [whole.labels[run[0]] for run in runs]
    found.times = [np.concatenate([whole.times[at] for at in run]) for run in runs]
    return found


def _end_to_end(parts: list[Any]) -> Any:
    import pandas as pd

    return list(chain(*parts)) if isinstance(parts[0], list) else pd.concat(parts, ignore_index=True)
