"""Results on standard output, and messages and progress on standard error, as plain text for any terminal."""

import itertools
import json
import math
import sys
import unicodedata
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from sumout.cli.remedies import worded

if TYPE_CHECKING:
    import pandas as pd

_BAR_WIDTH = 30
_WIDEST_ALIGNED = 40
_SMALL = 0.01
_ROUNDING = 1e-12


class Report(NamedTuple):
    """What a command has found: a JSON document for a program, and lines for a person.

    Only one of the two is printed, so long lists in either may be left as generators.
    """

    document: object
    lines: Iterable[str]

    def print(self, as_json: bool) -> None:
        """The JSON is strict, so an infinite number in it is the text "inf" or "-inf"."""
        if as_json:
            print(json.dumps(_finite(self.document), indent=2, allow_nan=False))
        else:
            print_lines(self.lines)


def shown(label: object) -> str:
    """A user's text, with escapes for control characters and for what standard output cannot encode."""
    if not (text := str(label)).isprintable():
        text = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def print_lines(lines: Iterable[str], file: IO[str] | None = None) -> None:
    """Lines quote users' text, whose control characters must not reach the terminal."""
    for line in lines:
        print(shown(line), file=file)


def tell(message: str) -> None:
    print_lines(message.split("\n"), sys.stderr)


def note(message: str | Exception) -> None:
    tell(f"note: {worded(message)}")


def quoted(labels: Iterable[object], most: int = 12) -> str:
    texts = list(map(repr, labels))
    return ", ".join(texts[:most]) + f" and {len(texts) - most:,} more" * (len(texts) > most)


def destination(output: str | None) -> str | IO[bytes]:
    """Where a table goes: to a file, or to standard output."""
    return output if output and output != "-" else sys.stdout.buffer


@contextmanager
def progress_bar(writing: object = None) -> Iterator[Callable[[str, int, int | None], None]]:
    """Yield a function to call with a stage, the work done and the work expected. Only a terminal gets the bar.

    `writing` is the `destination` of a table that is written meanwhile, whose rows the bar must not mix with.
    """
    if not sys.stderr.isatty() or (sys.stdout.isatty() and writing is sys.stdout.buffer):
        yield lambda stage, done, total: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Working", total=None)

        def progress(stage: str, done: int, total: int | None) -> None:
            if stage != bar.tasks[0].description:
                bar.reset(task, description=stage)
            bar.update(task, completed=done, total=max(done, total or done + 1))

        yield progress


def _finite(value: object) -> object:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple | Iterator):
        return [_finite(item) for item in value]
    return str(value) if isinstance(value, float) and math.isinf(value) else value


def bar_lines(sections: Iterable[tuple[str, Mapping[Any, float]]]) -> Iterator[str]:
    """Each heading, and under it a line with a bar for each state or tuple of states."""
    sections = list(sections)
    width = min(_WIDEST_ALIGNED, max((_width(_label(state)) for _, found in sections for state in found), default=0))
    block = "█" if shown("█") == "█" else "#"
    for heading, marginal in sections:
        yield heading
        errors = getattr(marginal, "stderr", None)  # a plain mapping has none
        in_doubt = sum(p > 0 for p in marginal.values()) > 1
        for state, p in marginal.items():
            label, error = _padded(_label(state), width), f" +/- {errors[state]:<7.2g}" if errors else ""
            text = f"~{p:g}" if errors and errors[state] and p in (0, 1) else probability_text(p, in_doubt)
            yield f"  {label}  {text:>8}{error}  {block * round(p * _BAR_WIDTH)}".rstrip()


def _label(state: object) -> str:
    return shown(", ".join(map(str, state)) if isinstance(state, tuple) else state)


def probability_text(p: float, in_doubt: bool = False) -> str:
    """Four decimals, or three significant digits if it is small, and 1.0000 only for what is certain.

    A probability within rounding error of 1 counts as certain, unless the caller knows it to be `in_doubt`.
    """
    if p > 0.9999 and (in_doubt or p < 1 - _ROUNDING):
        return ">0.9999"
    return f"{p:#.3g}" if 0 < p < _SMALL else f"{p:.4f}"


def figure_text(value: float, form: str = ".4g") -> str:
    """A number in a format, but with three significant digits if it is small, and never rounded to 1 or -1."""
    sign = "+" * form.startswith("+")
    if form.endswith("f") and _ROUNDING < abs(value) < _SMALL:
        return f"{value:{sign}#.3g}"
    text = format(value, form)
    if _ROUNDING < (gap := 1 - abs(value)) < 0.1 and abs(float(text.replace(",", ""))) == 1:
        return f"{value:{sign}.{math.ceil(round(-math.log10(gap), 3))}f}"
    return text


def p_value_text(p: float) -> str:
    """A p-value of 0 is one that underflowed."""
    return figure_text(p, ".3g") if p else "<1e-300"


def _width(text: str) -> int:
    """The columns that a terminal gives to a text."""
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text if not unicodedata.combining(c))


def _padded(text: str, width: int) -> str:
    return text + " " * (width - _width(text))


def from_logarithm(logarithm: float) -> str:
    """A number that may lie beyond the range of a float, from its natural logarithm."""
    if abs(logarithm) < 700:
        return figure_text(math.exp(logarithm))
    return f"{Decimal(logarithm).exp(Context(Emin=MIN_EMIN, Emax=MAX_EMAX)):.3e}"


def marginal_fields(marginal: Any) -> dict[str, float]:
    """A marginal for JSON: each state's probability, or a continuous variable's mean and sd."""
    if isinstance(marginal, Mapping):
        return {str(state): p for state, p in marginal.items()}
    return {"mean": marginal.mean, "sd": marginal.sd}


def marginals_fields(marginals: Mapping[Any, Any]) -> dict[str, dict[str, float]]:
    return {str(name): marginal_fields(found) for name, found in marginals.items()}


def error_fields(stderr: object) -> object:
    return {"mean": stderr} if isinstance(stderr, float) else marginal_fields(stderr)


def marginal_lines(marginals: Mapping[Any, Any], given: Container[Any] = ()) -> Iterator[str]:
    """Bars for each discrete variable, and the mean and sd of each continuous one."""
    headed = ((f"{name}{' (given)' * (name in given)}", found) for name, found in marginals.items())
    for discrete, run in itertools.groupby(headed, lambda pair: isinstance(pair[1], Mapping)):
        if discrete:
            yield from bar_lines(run)
            continue
        for heading, found in run:
            error = f" +/- {found.stderr:.2g}" if found.stderr else ""
            spread = f", sd {found.sd:.6g}" if found.sd else ""
            yield from (heading, f"  mean {found.mean:.6g}{error}{spread}")


def records(table: "pd.DataFrame") -> list[dict[Any, Any]]:
    """A frame's rows for JSON, with None for a missing value."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def table_lines(title: str, header: Sequence[object], rows: Iterable[Iterable[object]]) -> list[str]:
    """Aligned columns under a title, with numbers to four digits."""
    cells = [[_cell(value) for value in row] for row in (header, *rows)]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    return [title, *("  ".join(["", *map(_padded, row, widths)]).rstrip() for row in cells)]


def _cell(value: object) -> str:
    return "" if value is None else figure_text(value) if isinstance(value, float) else shown(value)
