"""Numbers that came as text. One `-` makes text of a whole column of a frame, whose values are still no states."""

from collections import Counter
from dataclasses import replace

from sumout.data.summary import FEW, NUMBER, TEXT, ColumnSummary, Key, key_of, spelled, stray_words
from sumout.errors import DataError, Message, Remedy, listing
from sumout.labels import Label
from sumout.remedies import as_kind, as_missing, as_missing_in
from sumout.tables.markers import is_marker


def as_numbers(summary: ColumnSummary) -> ColumnSummary:
    """The summary with each numeral as its number, and without the markers of a missing value."""
    counts = Counter[Key]()
    for (_, value), count in summary.counts.items():
        if not is_marker(value):
            counts[key_of(spelled(value))] += count
    many = summary.many_numbers or summary.many_texts
    return replace(summary, counts=counts, many_numbers=many, many_texts=False).trimmed()


def holds_numerals(summary: ColumnSummary, marked: bool = False) -> bool:
    """Whether a column's text is there only by accident: it is numerals and markers, or measurements with a stray word.

    Numerals with nothing to explain why they are text are labels, such as postcodes, unless they are many fractions.
    `marked` says that markers may have been taken out already.
    """
    texts = summary.of_type(TEXT)
    numerals = {text: number for text in texts if (number := spelled(text)) is not text}
    numbers = {*summary.of_type(NUMBER), *numerals.values()}
    if summary.requested or not texts or not numbers:
        return False
    words = [value for kind, value in summary.counts if kind != NUMBER and value not in numerals]
    if others := [word for word in words if not is_marker(word)]:
        return stray_words(others, numbers, written=not summary.of_type(NUMBER))
    fractions, many = [number for number in numerals.values() if isinstance(number, float)], len(numbers) > FEW
    if not many and len(set(fractions)) < len(fractions):  # 1.1 beside 1.10 are versions
        return False
    if words or summary.blank or summary.of_type(NUMBER):
        return True
    return bool((many or fractions) if marked else (many and fractions))


def numbers_in(name: Label, summary: ColumnSummary, marked: bool = False) -> ColumnSummary:
    """The summary `as_numbers` if it `holds_numerals`, and otherwise as it is. A stray word is an error."""
    if not holds_numerals(summary, marked):
        return summary
    read = as_numbers(summary)
    if words := sorted((value for kind, value in read.counts if kind != NUMBER), key=str):
        others = f". The same goes for {listing(words[1:])}" if words[1:] else ""
        problem = f"{words[0]!r} stands among the numbers of column {name!r}{others}"
        raise DataError(Message(problem, as_missing(*words), as_missing_in(name, *words), as_kind("discrete", name)))
    fractions = (text for text in summary.of_type(TEXT) if isinstance(spelled(text), float))
    if len(by_mark := {"," if text.rfind(",") > text.rfind(".") else ".": text for text in fractions}) > 1:
        raise DataError(
            Message(
                f"Column {name!r} holds both {by_mark['.']!r} and {by_mark[',']!r}, so its decimal mark is not known. "
                "Make it a column of numbers",
                Remedy("state the mark of a file", "decimal", choices=(".", ",")),
            )
        )
    return read
