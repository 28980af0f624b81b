"""CSV and its relatives, compressed or not. Arrow parses a block of whole rows at a time, and every cell is text.

Arrow takes a padded quote for text, drops a stray one, and lets one that is never closed swallow the rest of the
file. Users are promised the right cells or the line at fault, so quotes are checked here before it sees them.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from sumout.errors import DataError, Message, Remedy, notice
from sumout.remedies import NO_HEADER, OTHER_ENCODING
from sumout.tables.form import TableForm
from sumout.tables.notation import restore
from sumout.tables.readers.case_files import counts_named, implied_options, missing_cells
from sumout.tables.readers.decimal_marks import may_vary
from sumout.tables.readers.dialect import SEPARATORS, report_empty, sniff, split, squeezed
from sumout.tables.readers.faulty_rows import MISSHAPEN, UNREADABLE
from sumout.tables.readers.margins import SAMPLE_ROWS, Record, report_margin, table_bottom
from sumout.tables.readers.source import LONGEST_LINE, DecodedText, Scratch
from sumout.tables.table import TEXT, Chunk, Table, TableOptions, column_names

_COPIED_BYTES = 1 << 24
_BLOCK_LENGTH = 4  # million characters
_TAIL = 1 << 16  # characters at the end of a file, among which notes are looked for
_QUOTED = '(?:"[^"]*+")++'  # a cell, in which a quote is doubled
_UNIT = "\x1f"  # stands in for a separator that is not ASCII, which Arrow refuses
_PLAIN_QUOTES = Remedy("read quotes as ordinary characters", "quotes", False)
_FURTHER_DOWN = Remedy("start the table further down", "skip")


class _StrayQuote(DataError):
    """A cell starts with a quote, but is not a quoted cell."""


class DelimitedTable(Table):
    """A large file is read where it lies, unless it is compressed or its quotes need tidying; others from a copy."""

    def __init__(self, text: DecodedText, options: TableOptions) -> None:
        self.title = text.title
        self._text = text
        self._counted: int | None = None
        self._copy: Scratch | None = None
        self._dialect = sniff(text.sample, self.title, implied_options(text, options))
        self._quoted = options.get("quotes") is not False
        self._keep_empty = options.get("keep_empty")
        self._missing = missing_cells(text, self._dialect)
        self._options = options
        self._below: Sequence[Record] = ()
        self._check_header_kept()
        if not self._readable_in_place():
            # Many programs write TSV with no quoting at all. One that quotes all text starts with a quote.
            uncertain = self._dialect.separator == "\t" and not options.get("quotes") and text.sample[0] != '"'
            try:
                self._make_copy(uncertain)
            except _StrayQuote:
                if not uncertain:
                    raise
                self._dialect = sniff(text.sample, self.title, options | {"quotes": False, "separator": "\t"})
                self._quoted = False
                self._make_copy()
                notice(f"The quotes in {self.title} do not enclose cells, so they are kept as part of the text")
        names = restore(pa.array(counts_named(text, self._dialect.names), TEXT)).to_pylist()
        self.names = column_names(names, self.title)
        self.notation = self._dialect.notation
        self.form = TableForm(separator=self._dialect.separator, encoding=str(text.encoding))
        self.marks_vary |= not self.notation.decimal
        report_margin(self._below, "below", self._dialect.separator, self.title)

    @property
    def _width(self) -> int:
        return max(len(self._dialect.names), self._dialect.width)

    def __len__(self) -> int:
        if self._counted is None:
            self._counted = sum(chunk.stop - chunk.start for chunk in self.chunks([], self._lines + 1))
        return self._counted

    def expected_rows(self) -> int:
        return self._lines if self._counted is None else self._counted

    def chunks(self, positions: Sequence[int], size: int) -> Iterator[Chunk]:
        start = held = left_out = headers = 0  # `held` empty rows have come since the last row with something in it
        for columns, filled in self._batches(size):
            if self._dialect.drops_headers:
                kept = reduce(pc.or_, map(pc.not_equal, columns, self._dialect.names))
                columns, filled = [column.filter(kept) for column in columns], filled.filter(kept)
                headers += kept.false_count
            n = pc.indices_nonzero(filled)[-1].as_py() + 1 if filled.true_count else 0
            if n:
                if self._keep_empty:
                    for first in range(start, start + held, size):
                        stop = min(first + size, start + held)
                        yield Chunk(first, stop, [pa.nulls(stop - first, TEXT)] * len(positions))
                    start, columns = start + held, [column[:n] for column in columns]
                else:
                    left_out += held + n - filled.true_count
                    columns = [column.filter(filled) for column in columns] if filled.false_count else columns
                yield Chunk(start, start + len(columns[0]), [_cleaned(columns[at], self._missing) for at in positions])
                start, held = start + len(columns[0]), 0
            held += len(filled) - n
        if self._counted is None:
            report_empty(left_out, self.title)
            self._text.faulty.report(headers)
            if held and len(self.names) > 1:
                notice(f"Left out {held:,} empty row(s) at the end of {self.title}; put ? in a row to keep it")
        self._counted = start

    def _check_header_kept(self) -> None:
        """If a line that was left out above the names was the header, a case has taken its place."""
        above = range((self._options.get("skip") or 0) + 1, self._dialect.first_line + 1)
        lost = [line for line in above if line in self._text.faulty.lines.get(UNREADABLE, ())]
        if lost and self._options.get("header") is not False:
            problem = f"In {self.title}, line {lost[0]:,} may be the header, but cannot be read"
            raise DataError(Message(problem, OTHER_ENCODING, NO_HEADER, _FURTHER_DOWN))

    def _readable_in_place(self) -> bool:
        if self._text.source.size < _COPIED_BYTES or self._text.source.packed:
            return False
        self._lines = 0
        for block in self._blocks():
            if self._quoted and not _is_tidy(block, self._dialect.separator):
                return False
            self._take_stock(block)
        return True

    def _make_copy(self, uncertain: bool = False) -> None:
        blocks, copy = self._blocks(), Scratch()
        if self._quoted:
            blocks = _tidied(blocks, self._dialect.separator, self.title, self._dialect.first_line + 1, uncertain)
        self._lines, self._block_lengths = 0, []
        with open(copy.path, "w", encoding="utf-8", newline="") as file:
            for block in blocks:
                self._block_lengths.append(file.write(block))
                self._take_stock(block)
        self._copy = copy

    def _take_stock(self, block: str) -> None:
        self._lines += block.count("\n")
        self.marks_vary = self.marks_vary or may_vary(block, self._dialect.separator)

    def _blocks(self) -> Iterator[str]:
        """The text between the header and any notes."""
        if self._copy:
            with open(self._copy.path, encoding="utf-8", newline="") as file:
                yield from map(file.read, self._block_lengths)
            return
        first, blocks = self._dialect.first_line, self._text.blocks(_BLOCK_LENGTH)
        if self._dialect.aligned:
            blocks = map(squeezed, blocks)
        last = "".join(next(blocks).split("\n", first)[first:])
        for block in blocks:
            if len(block) < _TAIL:
                last += block
            else:
                yield last
                last = block
        yield self._above_notes(last)

    def _above_notes(self, block: str) -> str:
        """The last block of the file, without the notes and totals at its end."""
        lines = block[block.rfind("\n", 0, -_TAIL) + 1 :].split("\n")[-SAMPLE_ROWS:]
        records = split("\n".join(lines), self._dialect.separator, {"quotes": self._quoted})
        bottom = table_bottom(records, self._width, self._dialect.names, self._options)
        notes = "\n".join(lines[records[bottom - 1].stop :]) if bottom < len(records) else ""
        if not notes or (self._quoted and notes.count('"') % 2):  # which is the end of a cell of several lines
            return block
        self._below = records[bottom:]
        return block.removesuffix(notes)

    def _batches(self, size: int) -> Iterator[tuple[list[Any], Any]]:
        """The trimmed columns of at most `size` rows at a time, and whether each row has something in it."""
        line = self._dialect.first_line + 1
        for block in self._blocks():
            rows = self._rows(block, line)
            line += block.count("\n")
            parts = -(-len(rows) // size)
            for batch in rows.to_batches(-(-len(rows) // parts)) if parts else ():
                columns = [pc.utf8_trim_whitespace(column) for column in batch.columns]
                filled = pc.greater(pc.max_element_wise(*map(pc.binary_length, columns)), 0)
                if self._width == 1:  # an empty line is an empty row, but "" is a missing value
                    filled = pc.or_(filled, pc.equal(batch.column(0), ""))
                yield columns, filled.fill_null(False)

    def _rows(self, block: str, line: int) -> Any:
        """An Arrow table of the named columns. `line` is the number of the block's first line."""
        named = range(len(self.names))
        with suppress(pa.ArrowInvalid):
            rows = self._parsed(block)
            unnamed = map(pc.utf8_trim_whitespace, rows.columns[len(named) :])
            if not any(pc.any(pc.not_equal(column, "")).as_py() for column in unnamed):
                return rows.select(named)
        return self._parsed("".join(self._evened(block, line))).select(named)

    def _parsed(self, block: str) -> Any:
        """An Arrow table of rows that all have the usual width. The empty lines of a lone column are null."""
        separator, names = self._dialect.separator, list(map(str, range(self._width)))
        swaps = [] if separator.isascii() else [(_UNIT, "\0"), (separator, _UNIT)]
        for old, new in swaps:
            block = block.replace(old, new)
        data = pa.scalar("\n" + block, TEXT).as_buffer()  # so that it is never empty, and starts with no mark
        rows = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=data.size + 1, skip_rows=1, column_names=names),
            csv.ParseOptions(
                delimiter=_UNIT if swaps else separator,
                quote_char=self._quoted and '"',
                newlines_in_values=True,
                ignore_empty_lines=self._width > 1,
            ),
            csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, TEXT),
                null_values=[""],
                strings_can_be_null=self._width == 1,
                quoted_strings_can_be_null=False,
            ),
        )
        for old, new in swaps[::-1]:
            rows = pa.table([pc.replace_substring(column, new, old) for column in rows.columns], names)
        return rows

    def _evened(self, block: str, line: int) -> Iterator[str]:
        """The rows at the usual width. Arrow can only drop or refuse a row that differs just in empty cells."""
        separator, n = re.escape(self._dialect.separator), len(self.names)
        cell, empty = f"[^{separator}\\n]*+", rf"[^\S{separator}\n]*+"
        if self._quoted and '"' in block:
            cell, empty = f"(?>{_QUOTED}|{cell})", rf'(?>"\s*+"|{empty})'
        named, padding = f"(?:{cell}{separator}){{{n - 1}}}{cell}", f"(?:{separator}{empty})*+"
        usual = f"(?:{named}(?:{separator}{empty}){{{self._width - n}}}\\n|\\n)++"  # a whole run of them, for speed
        other, counted = f"((?:{cell}{separator})*+{cell}(?=\\n)|.+)", 0
        others = tuple(name for name, mark in SEPARATORS.items() if mark != self._dialect.separator)
        for found in re.finditer(f"({usual})|({named}){padding}\\n|{empty}{padding}\\n|{other}", block):
            run, row, wrong = found.groups()
            if wrong:
                line, counted = line + block.count("\n", counted, found.start()), found.start()
                amount = "more" if re.compile(named).match(block, found.start()) else "fewer"
                self._text.faulty.meet(
                    line,
                    MISSHAPEN,
                    f"In {self.title}, line {line:,} has {amount} cells than the {n} column(s): {wrong[:80]!r}. "
                    "Mend the row or its quotes",
                    Remedy("part the cells by another mark", "separator", choices=others),
                    _FURTHER_DOWN,
                )
            elif run:
                yield run
            elif row is not None:  # or else it is a line with only a few empty cells, which is no row
                yield row + self._dialect.separator * (self._width - n) + "\n"


def _cleaned(column: Any, missing: list[str]) -> Any:
    empty = pc.is_in(column, pa.array(["", *missing], TEXT)) if missing else pc.equal(pc.binary_length(column), 0)
    return restore(pc.if_else(empty, None, column) if empty.true_count else column)


def _is_tidy(block: str, separator: str) -> bool:
    """Whether in these whole lines each quoted cell is unpadded and ends on its own line."""
    if '"' not in block:
        return True
    end = f"\\x{{{ord(separator):x}}}\\n"
    cell = f'"([^"\\n]|"")*"| *([^" {end}][^{end}]*)?'
    return bool(pc.match_substring_regex(pa.scalar(block), f"^(({cell})[{end}])*$").as_py())


def _tidied(blocks: Iterable[str], separator: str, title: str, line: int, uncertain: bool) -> Iterator[str]:
    """Blocks of whole rows, without padding around their quoted cells. `line` is the number of its first line.

    Where it is `uncertain` that the file quotes at all, two stray quotes must not swallow the rows between them.
    """
    end, pad = re.escape(separator) + "\\n", "" if separator == " " else " *+" if separator == "\t" else "[ \\t]*+"
    quoted = re.compile(f'(?<![^{end}]){pad}("(?:[^"]++|"")*+)("?){pad}([^{end}]?)')
    any_cell = f"(?:{_QUOTED}|[^{end}]*+)"
    whole_rows = re.compile(f"(?:(?:{any_cell}{re.escape(separator)})*+{any_cell}\\n)*+")
    unclosed = begun = ""  # a quoted cell that runs past the end of a block, and its row so far

    def stray(text: str, at: int, fault: str) -> _StrayQuote:
        number, shown = line + text.count("\n", 0, at), text[at : at + 60].partition("\n")[0]
        return _StrayQuote(Message(f"In {title}, line {number:,} has a quote that {fault}: {shown!r}", _PLAIN_QUOTES))

    def unpadded(cell: re.Match[str]) -> str:
        nonlocal unclosed
        if cell[3]:
            raise stray(cell.string, cell.start(), "is closed before its cell ends")
        if not cell[2]:
            unclosed = cell[1]
            return ""
        if uncertain and "\n" in cell[1] and separator in cell[1]:
            number = line + cell.string.count("\n", 0, cell.start())
            raise DataError(
                Message(
                    f"In {title}, a quote in line {number:,} may open a cell of several lines, or be an ordinary "
                    "character",
                    Remedy("let quotes enclose cells", "quotes", True),
                    _PLAIN_QUOTES,
                )
            )
        return cell[1] + cell[2]

    for block in blocks:
        if unclosed or not _is_tidy(block, separator):
            block, begun, unclosed = begun + unclosed + block, "", ""
            block = quoted.sub(unpadded, block)
        if unclosed and (rows := whole_rows.match(block)):
            block, begun = rows[0], block[rows.end() :]
        yield block
        line += block.count("\n")
        if len(unclosed) > LONGEST_LINE:
            break
    if unclosed:
        raise stray(begun + unclosed, len(begun), "is never closed")
