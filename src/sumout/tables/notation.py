"""How cells are written in text files: numbers, missing values, and text that a spreadsheet must not run."""

import re
from typing import Any, NamedTuple

import pyarrow.compute as pc

from sumout.errors import DataError, Message, Remedy

_ERROR_VALUES = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#NV")
MISSING_MARKS = frozenset({"", "?", *_ERROR_VALUES})
"""They mean a missing value in any column. A spreadsheet shows the error values where a formula has no result."""

MISSING_WORDS = frozenset({"na", "n/a", "nan", "null"})
"""In lower case. They mean a missing value unless they can be a label."""

# A leading zero, as in 07, makes a code and not a number.
_WHOLE = re.compile(r"[+-]?(0|[1-9]\d{0,99})", re.ASCII)
_FRACTION = re.compile(r"[+-]?((0|[1-9]\d*)([.,]\d*)?|[.,]\d+)([eE][+-]?\d{1,3})?", re.ASCII)
_GROUPED = re.compile(  # in threes or, as in India, 12,34,567
    r"[+-]?[1-9]\d{0,2}([.,'’ \xa0\u2009\u202f])((?:\d{3}\1)*|(?<=,)(?:\d\d,)+)\d{3}((?!\1)[.,]\d+)?", re.ASCII
)
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
# As accounts write a debit. (10,20) is an interval, and 2- a grade.
_DEBIT = re.compile(r"\((?!\d+,(?:\d\d?|\d{4,})\))(\d[^()]*)\)|(\d.*\d)-", re.ASCII)
_DIGITS = "０１２３４５６７８９٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹"
_LOOKALIKES = str.maketrans("−–－＋．，٫٬" + _DIGITS, "---+.,.'" + "0123456789" * 3)

# Text that already starts with apostrophes gets one more, so that taking one off always restores it.
_FORMULA = r"'*(\s*[=+\-@][\s\S]|[\t\r])"
_SIGNED = r"^[+-][\d.,]+([eE][+-]?\d+)?$"


class Notation(NamedTuple):
    """A column's decimal mark, if any, and whether that is certain. It matters only for a number such as 1,234."""

    decimal: str = "."
    stated: bool = False

    def number(self, text: str) -> int | float | None:
        """The number that a text is, if any."""
        if not text.isascii():
            text = text.translate(_LOOKALIKES)
        if text.endswith((")", "-")) and (debit := _DEBIT.fullmatch(text)):
            text = f"-{debit[1] or debit[2]}"
        if _WHOLE.fullmatch(text):
            return int(text)
        either = _EITHER.fullmatch(text)
        if either and either[1] != self.decimal:
            if not self.stated:
                raise DataError(_unclear(text, either[1]))
        elif _FRACTION.fullmatch(text):
            return float(text.replace(",", "."))
        if grouped := _GROUPED.fullmatch(text):
            digits = text.replace(grouped[1], "").replace(",", ".")
            return float(digits) if grouped[3] or len(digits) > 100 else int(digits)
        return None


def _unclear(text: str, mark: str) -> Message:
    small, large = text.replace(",", "."), text.replace(mark, "")
    return Message(
        f"{text!r} could be {small} or {large}",
        Remedy(f"read {text} as {large}", "decimal", "." if mark == "," else ","),
        Remedy(f"read {text} as {small}" if mark == "," else f"read {text} as a fraction", "decimal", mark),
    )


def is_missing_text(text: str) -> bool:
    """Whether a stripped text stands for a missing value where it cannot be a label."""
    return text in MISSING_MARKS or text.lower() in MISSING_WORDS


def number_text(number: float) -> str:
    """The shortest text of a number from a file that stores whole numbers as floats."""
    return repr(number).removesuffix(".0")


def protect(texts: Any) -> Any:
    """An Arrow text array as it is to be written, with an apostrophe before what a spreadsheet would run."""
    risky = pc.match_substring_regex(texts, f"^{_FORMULA}")
    if not pc.any(risky).as_py():
        return texts
    risky = pc.and_not(risky, pc.match_substring_regex(texts, _SIGNED))
    return pc.if_else(risky, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)


def restore(texts: Any) -> Any:
    """The inverse of `protect`."""
    if not pc.any(pc.starts_with(texts, "'")).as_py():
        return texts
    return pc.replace_substring_regex(texts, f"^'({_FORMULA})", r"\1", max_replacements=1)
