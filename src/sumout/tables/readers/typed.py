"""From the cells of a file to values, in flat memory.

`StatedTable` applies the options that mean the same for every kind of table: `missing`, `text` and `dates`.
`TypedTable` gives the columns of a text file their types, which the whole file decides.
"""

import copy
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sumout.arguments import listed
from sumout.cluster.pieces import Pieces
from sumout.errors import DataError, Message, listing, prefixed
from sumout.labels import Labels
from sumout.remedies import AS_HEADER, NO_HEADER, SKIP_FAULTY, SKIP_HEADERS, as_missing, as_missing_in, as_text
from sumout.tables.form import decimal_mark
from sumout.tables.markers import is_marker
from sumout.tables.notation import MISSING_MARKS, Notation, is_missing_text
from sumout.tables.readers.decimal_marks import column_notations
from sumout.tables.readers.margins import TOTAL, is_number
from sumout.tables.readers.mended import require_own_names
from sumout.tables.table import TEXT, Cells, Chunk, Distinct, Frame, Table, TableOptions, View, distinct

_FEW = 20
"""A column with no more than this many different numbers may well hold labels."""

_STRAYS = 3
_SURVEY_ROWS = 1 << 16
_LONG_NAME = 60


class TypedTable(View):
    """A column is surveyed when it is first asked for, so one that is never used can hold anything."""

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self.notation = None
        self._divided = table.partitioned  # then a piece must never judge types by its own rows
        self._types = dict.fromkeys(self.textual, TEXT)
        require_own_names(self.names, self.title)
        if numbers := [name for name in self.names if is_number(str(name))]:
            self._question_header(f"holds numbers ({listing(numbers, 4)})")

    def chunks(self, positions: Sequence[int], size: int) -> Iterator[Chunk]:
        if not self._divided:
            self.survey(positions)
        return super().chunks(positions, size)

    def pieces(self, positions: Sequence[int] = ()) -> Pieces[Table]:
        if self._divided:
            self.survey(positions)
        return super().pieces(positions)

    def answer(self, work: Callable[[Table], Frame]) -> Frame:
        self.survey(range(len(self.names)))
        return super().answer(work)

    def written_in(self, position: int) -> Notation:
        return self._table.notation_at(position) or Notation()

    def survey(self, positions: Sequence[int]) -> None:
        """Decide the types of these columns in one pass."""
        if not (wanted := [at for at in dict.fromkeys(positions) if at not in self._types]):
            return

        def surveyed(table: Table) -> dict[int, _Survey]:
            surveys = {at: _Survey(str(self.names[at]), self.written_in(at)) for at in wanted}
            for start, _, columns in table.chunks(wanted, _SURVEY_ROWS):
                for at, cells in zip(wanted, columns, strict=True):
                    surveys[at].add(cells, partial(_place, table, at, start, cells))
            return surveys

        surveys = self._table.pieces(wanted).merged(surveyed, lambda a, b: {at: a[at].merge(b[at]) for at in a})
        echoed = [survey.name for survey in surveys.values() if survey.echoes]
        if echoed and sum(s.echoes > 0 or len(s.name) > _LONG_NAME for s in surveys.values()) == len(self.names) > 1:
            are_whole_rows = len({survey.echoes for survey in surveys.values()}) == 1
            self._question_header(f"({listing(echoed, 4)}) comes again among the cells", are_whole_rows)
        self._types |= {position: survey.verdict() for position, survey in surveys.items()}

    def changed(self, position: int, start: int, cells: Cells) -> Cells:
        if position in self.declared:
            states = pa.array(self.declared[position], TEXT)
            return pa.DictionaryArray.from_arrays(pc.index_in(cells, states), states)
        if position in self.textual:
            return cells
        kind = self._types[position]
        if kind == TEXT:
            missing = pc.is_in(cells, pa.array(MISSING_MARKS, TEXT))
            return pc.if_else(missing, None, cells) if missing.true_count else cells
        encoded = cells.dictionary_encode()
        texts, notation = encoded.dictionary, self.written_in(position)
        plain = _is_plain(texts, notation)
        numbers = pc.replace_substring(pc.if_else(plain, texts, None), ",", ".").cast(kind)
        others = [notation.number(text) for text in texts.filter(pc.invert(plain)).to_pylist()]
        if kind == pa.float64():
            others = [None if number is None else float(number) for number in others]
        return pc.replace_with_mask(numbers, pc.invert(plain), pa.array(others, kind)).take(encoded.indices)

    def _question_header(self, cause: str, is_repeated: bool = False) -> None:
        if not self.header_known:
            named = [SKIP_HEADERS, AS_HEADER._replace(purpose="keep them as cases")] if is_repeated else [AS_HEADER]
            raise DataError(Message(f"The first row of {self.title} {cause}", *named, NO_HEADER))


def _place(table: Table, position: int, start: int, cells: Any, text: str) -> str:
    return table.place(start + cells.index(text).as_py(), position)


def _is_plain(texts: Any, notation: Notation) -> Any:
    """Which texts Arrow reads as the number that `notation` does, once a decimal comma is a point."""
    fraction = rf"([{notation.decimal}]\d+)?" if notation.decimal else ""
    return pc.match_substring_regex(texts, rf"^-?(0|[1-9]\d{{0,17}}){fraction}([eE][+-]?\d\d?)?$")


class _Survey:
    """What the cells of one column have shown so far."""

    def __init__(self, name: str, notation: Notation) -> None:
        self.name = name
        self.echoes = 0  # the cells that hold its name
        self._notation = notation
        self._lenient = notation._replace(stated=True)
        self._rows = self._word_cells = 0
        self._numbers: set[str] = set()  # no longer grows once there are more than a few
        self._words: dict[str, str] = {}  # with the first place of each
        self._fractions = self._huge = False
        self._ambiguous = ""  # the error for the first number whose decimal mark is unclear

    def add(self, cells: Any, place: Callable[[str], str]) -> None:
        self._rows += len(cells)
        self.echoes += pc.equal(cells, self.name).true_count
        if len(self._words) > _STRAYS:
            return
        texts = pc.unique(cells).drop_null()
        plain = _is_plain(texts, self._notation)
        numbers = texts.filter(plain)
        self._fractions = self._fractions or bool(pc.match_substring_regex(numbers, "[.,eE]").true_count)
        if len(self._numbers) <= _FEW:
            self._numbers.update(numbers[: _FEW + 1].to_pylist())
        for text in texts.filter(pc.invert(plain)).to_pylist():
            if (number := self._lenient.number(text)) is not None:
                self._add_number(text, number, place)
            elif not (is_missing_text(text) or is_marker(text)):
                self._words.setdefault(text, place(text))
                self._word_cells += pc.equal(cells, text).true_count
                if len(self._words) > _STRAYS:
                    return

    def merge(self, later: "_Survey") -> "_Survey":
        both = copy.copy(self)
        both.echoes, both._ambiguous = self.echoes + later.echoes, self._ambiguous or later._ambiguous
        both._rows, both._word_cells = self._rows + later._rows, self._word_cells + later._word_cells
        both._fractions, both._huge = self._fractions or later._fractions, self._huge or later._huge
        both._numbers = self._numbers if len(self._numbers) > _FEW else self._numbers | later._numbers
        both._words = self._words if len(self._words) > _STRAYS else self._words | later._words | self._words
        return both

    def _add_number(self, text: str, number: float, place: Callable[[str], str]) -> None:
        if len(self._numbers) <= _FEW:
            self._numbers.add(text)
        self._fractions |= isinstance(number, float)
        self._huge |= (isinstance(number, int) or text.isdecimal()) and abs(number) >= 1 << 63
        if isinstance(number, int) and not self._ambiguous:
            try:
                self._notation.number(text)
            except DataError as error:
                self._ambiguous = prefixed(f"{place(text)}: ", error)

    def verdict(self) -> Any:
        """The column's Arrow type."""
        many = len(self._numbers) > _FEW
        if self._words:
            stray = many and len(self._words) <= _STRAYS and self._word_cells <= max(1, self._rows // 20)
            if stray and not any(word.lstrip("+-").startswith("0") for word in self._words):
                word, place = next(iter(self._words.items()))
                remedies = as_missing(*self._words), as_missing_in(self.name, *self._words), as_text(self.name)
                raise DataError(Message(f"{place}: {word!r} stands among numbers", *remedies))
            return TEXT
        # 1.1 beside 1.10 are versions, and a very long number is a code: as numbers they would lose something.
        # Brackets or a last dash make a debit, unless each of a few has them, as in the answers (1) to (5).
        fractions = [number for number in map(self._lenient.number, self._numbers) if isinstance(number, float)]
        labels = len(set(fractions)) < len(fractions) or all(text.endswith((")", "-")) for text in self._numbers)
        if self._huge or (labels and not many):
            return TEXT
        if self._ambiguous:
            raise DataError(self._ambiguous)
        return pa.float64() if self._fractions else pa.int64()


class StatedTable(View):
    """Also settles each column's decimal mark, and refuses a last row that may be one of totals."""

    def __init__(self, table: Table, options: TableOptions) -> None:
        super().__init__(table)
        self.date_order = options.get("dates") or table.date_order
        self.header_known |= options.get("header") is not None
        markers = [str(marker).strip() for marker in listed(options.get("missing"))]
        wanted = [str(name).strip() for name in listed(options.get("text"))]
        lists = {name: [*table.stated.get(name, ()), *new] for name, new in (("missing", markers), ("text", wanted))}
        self.stated = {name: value for name, value in {**lists, "dates": self.date_order}.items() if value}
        if options.get("missing") is not None or "missing" in table.stated:  # an empty list makes NA a state
            self.stated = {**self.stated, "missing": lists["missing"]}
        self._marker = "|".join(map(_pattern, markers))
        if wanted:
            names = Labels(dict.fromkeys(table.names), "column", table.title)
            kept = {names.match(name, DataError) for name in wanted}
            self.textual |= {position for position, name in enumerate(table.names) if name in kept}
        if self._marker:
            self.has_changed_cells = True
            self.declared = {at: [s for s in states if not self._is_marker(s)] for at, states in self.declared.items()}
        if self.marks_vary and self.notation and not self.notation.stated:
            self.notations, self.marks_vary = column_notations(self, self.notation), False
        if self.notation:
            mark = decimal_mark([*self.notations.values()] or [self.notation], self.form.separator)
            self.form = self.form._replace(decimal=mark)

    def typed(self) -> Table:
        return TypedTable(self) if self.notation else self

    def chunks(self, positions: Sequence[int], size: int) -> Iterator[Chunk]:
        if not self.notation or 0 in self.textual:
            yield from super().chunks(positions, size)
            return
        rows, totals, last = 0, 0, None  # of one file; `last` is its last row so far, if that is named like a total
        for start, stop, (*columns, first) in super().chunks([*positions, 0], size):
            if self._table.starts_file(start):
                self._refuse_totals(rows, totals, last)
                rows = totals = 0
            label = first[-1].as_py() or ""
            last = (stop - 1, label) if re.match(TOTAL, label) else None
            rows, totals = rows + stop - start, totals + pc.match_substring_regex(first, TOTAL).true_count
            yield Chunk(start, stop, columns)
        self._refuse_totals(rows, totals, last)

    def _refuse_totals(self, rows: int, totals: int, last: tuple[int, str] | None) -> None:
        if last and rows > 2 and totals == 1:
            raise DataError(
                Message(
                    f"{self.place(last[0], 0)}: {last[1]!r} looks like a row of totals, but the rows above do not add "
                    "up to it",
                    SKIP_FAULTY._replace(purpose="leave it out"),
                    as_text(self.names[0])._replace(purpose="keep it as a case"),
                )
            )

    def changed(self, position: int, start: int, cells: Cells) -> Cells:
        if not self._marker:
            return cells
        if isinstance(cells, pa.Array) and not pa.types.is_dictionary(cells.type):
            try:
                texts = cells.cast(TEXT)
            except pa.ArrowException:
                return cells
            marked = pc.match_substring_regex(texts, rf"^\s*(?:{self._marker})\s*$").fill_null(False)
            rows = pa.array(np.arange(len(cells)), mask=marked.to_numpy(zero_copy_only=False))
            return cells.take(rows) if marked.true_count else cells
        # A marker leaves the categories too, or it would be learned as a state that never occurs.
        values, indices = distinct(cells)
        kept = np.array([not self._is_marker(value) for value in values], bool)
        indices = np.append(np.where(kept, kept.cumsum() - 1, -1), -1)[indices]
        if not isinstance(cells, pa.Array):
            return Distinct([value for value, keep in zip(values, kept, strict=True) if keep], indices)
        codes = pa.array(indices, cells.type.index_type, mask=indices < 0)
        return pa.DictionaryArray.from_arrays(codes, cells.dictionary.filter(kept), ordered=cells.type.ordered)

    def _is_marker(self, value: object) -> bool:
        return bool(re.fullmatch(self._marker, str(value).strip()))


def _pattern(marker: str) -> str:
    """-99 and -99.0 are one marker."""
    whole = re.fullmatch(r"(-?\d+)(\.0+)?", marker)
    return f"{whole[1]}(?:[.,]0+)?" if whole else re.sub(r"[^\w\s\x80-\U0010ffff]", r"\\\g<0>", marker) or "(?:)"
