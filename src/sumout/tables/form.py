"""How a table's file is written, so that it can be described, and answers can be written in the same way."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sumout.errors import notice
from sumout.tables.notation import Notation

_SUFFIXES = {"workbook": ".xlsx", "parquet": ".parquet"}


class TableForm(NamedTuple):
    """How a file is written, as it was told from the file or stated. `Table.form` gives it.

    Attributes:
        kind: "text" for CSV and its relatives, "workbook", "parquet", "arff", "json", or "frame" if there is no file.
        separator: The character between cells.
        decimal: The decimal mark.
        encoding: The name of the codec.
        sheet: The sheet that is read.
        sheets: All the sheets of the workbook.
        typed: The positions of the sheet's columns that hold numbers or dates as such, and not as text.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("doses.csv").write_text("Town;Dose\\nOslo;1,5\\n")
        >>> form = sumout.open_table("doses.csv").form
        >>> form.separator, form.decimal, form.suffix
        (';', ',', '.csv')
    """

    kind: str = "text"
    separator: str = ","
    decimal: str = "."
    encoding: str = "utf-8"
    sheet: str = "Sheet1"
    sheets: tuple[str, ...] = ()
    typed: frozenset[int] = frozenset()

    @property
    def suffix(self) -> str:
        """The ending for a file that is written in this form."""
        return _SUFFIXES.get(self.kind, ".tsv" if self.separator == "\t" else ".csv")

    def holding(self, texts: Iterable[str]) -> "TableForm":
        """The same form, but in Unicode if its own encoding lacks a letter of these texts.

        :meta private:
        """
        try:
            "".join(texts).encode(self.encoding)
        except UnicodeEncodeError as error:
            if self.encoding != "ascii":
                notice(f"The answers are written in UTF-8, since {self.encoding} has no {error.object[error.start]!r}")
            return self._replace(encoding="utf-8-sig")  # without the mark, a spreadsheet takes it for a code page
        return self


def decimal_mark(notations: Collection[Notation], separator: str) -> str:
    """The one mark for a file whose columns have these notations. Where they disagree, the separator decides."""
    # Between commas, a quoted "1,2" may as well be a list.
    marks = {mark for mark, stated in notations if stated or mark == "." or (mark and separator != ",")}
    return marks.pop() if len(marks) == 1 else "," if separator == ";" else "."
