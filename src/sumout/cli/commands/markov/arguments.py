"""What the `markov` commands share: their arguments, reading the model and the sequences, and showing rows."""

from collections.abc import Iterable
from functools import partial
from typing import Annotated, Any, Literal

import typer

import sumout
from sumout import ModelError
from sumout.cli import options
from sumout.cli.options import CASE, IGNORE, UNKNOWN, Keywords, Option, Reading
from sumout.cli.output import destination, print_lines, table_lines

_MOST_ROWS = 50

Model = Annotated[str, typer.Argument(metavar="MODEL", help="A model of sequences.")]
Files = Annotated[list[str], typer.Argument(metavar="FILE", help="Text, FASTA, FASTQ or tables, gzipped or not; or -.")]
_reading = partial(Option, panel="Reading the sequences")
_SKIPPED_TIMES = _reading(
    "skipped_times",
    Literal["fill", "ignore", "error"],
    help="Where the times of a dynamic network's log skip ahead: fill in empty steps, go on, or stop.",
)
LogReading = Annotated[Reading, options.ID, options.TIME, IGNORE, UNKNOWN, _SKIPPED_TIMES]
SequenceReading = Annotated[
    LogReading,
    CASE,
    _reading("unit", str, help="A step: characters, words, bytes, nucleotides, residues, events, numbers or records."),
    _reading(
        "lines", bool, "--lines/--no-lines", help="Whether each line of a text, or row of a table, is a sequence."
    ),
    _reading("column", list[str], "--column", "-c", help="The column of values. Repeat for a vector."),
    _reading("weights", str, metavar="COLUMN", help="How often each sequence occurred."),
    _reading("between", str, metavar="TEXT", help="What stands between the steps of a path, such as '>'."),
]
LabelledReading = Annotated[SequenceReading, _reading("label", str, metavar="COLUMN", help="Each sequence's class.")]
Rows = Annotated[str | None, options.output_option("Write every row to this table instead; - prints CSV.")]
Variables = Annotated[
    list[str] | None, typer.Option("--variable", metavar="VAR", help="One to show; by default all. Repeat for more.")
]
_particles = partial(Option, panel="Inference")
Method = Annotated[
    Keywords,
    _particles("count", int, "--particles", min=2, help="Filter a dynamic network with this many particles."),
    _particles("seed", int, min=0, help="The seed of the particles; by default 0."),
]
_FOR_SEQUENCES = ("case", "unit", "lines", "column", "weights", "between", "label")
_FOR_LOGS = ("ignore", "unknown", "skipped_times", "count", "seed")
_FLAGS = {"gaps": "gap", "kinds": "kind", "count": "particles"}


def load_model(path: str) -> Any:
    kinds: Any = sumout.SequenceModel | sumout.ChainClassifier
    return options.required(sumout.load(path), path, kinds, "a model of sequences")


def load_dynamic(path: str) -> "sumout.DynamicNetwork":
    return options.required(sumout.load(path), path, sumout.DynamicNetwork, "a dynamic network")


def refuse(keywords: Iterable[str], what: str) -> None:
    """Stop at the first of some options that were typed, and that have no meaning for `what`."""
    for keyword in sorted(keywords):
        raise ModelError(f"--{_FLAGS.get(keyword, keyword).replace('_', '-')} does not apply to {what}")


def sequences_in(files: str | list[str], model: Any, reading: Keywords) -> "sumout.Sequences":
    """For any model but a dynamic network."""
    refuse(reading.keys() & _FOR_LOGS, f"a {type(model).__name__}")
    return sumout.read_sequences(files, like=model, **reading)


def log_in(files: list[str] | None) -> str | list[str]:
    return files[0] if files and len(files) == 1 else files or []


def log_options(reading: Keywords, method: Keywords | None = None) -> Keywords:
    """The keyword arguments with which a dynamic network answers about a log."""
    refuse(reading.keys() & _FOR_SEQUENCES, "a dynamic network")
    return reading | ({"method": sumout.Particles(**method)} if method else {})


def flattened(frame: Any) -> Any:
    """With its index as its first columns."""
    names = [f"{name} index" if name in frame.columns else name for name in frame.index.names]
    return frame.reset_index(names=names)


def show_rows(title: str, frame: Any, output: str | None) -> None:
    """Write a table whole, or print its first rows."""
    if output:
        sumout.write_table(frame, destination(output))
    elif len(frame):
        print_lines(table_lines(title, list(frame.columns), frame[:_MOST_ROWS].itertuples(index=False)))
        if len(frame) > _MOST_ROWS:
            print(f"  and {len(frame) - _MOST_ROWS:,} more; --output writes them all")
    else:
        print(f"{title}: there are none")
