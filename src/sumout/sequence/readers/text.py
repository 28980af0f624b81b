"""Sequences in text, and as a user types them."""

import io
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import regex

from sumout.errors import DataError, Message, Remedy, listing
from sumout.labels import Label, Labels
from sumout.memory import require
from sumout.remedies import OTHER_ENCODING
from sumout.sequence.readers.letters import format_of, is_bare_letters, is_wrapped, letter_sequences, letters_in
from sumout.sequence.readers.recipe import FASTA_LETTERS, ReadRequest, Recipe, Sequences, likely_unit
from sumout.tables.readers.encoding import decode
from sumout.tables.readers.source import ByteSource

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_WORD = regex.compile(
    rf"[\w--[{_UNSPACED}]]+(?:(?:['-]|(?<=\d)[.,:](?=\d))[\w--[{_UNSPACED}]]+)*|(?=\S)\X", regex.VERSION1
)
_RUN = re.compile(r"[A-Za-z0-9\n]++")
_FENCED = re.compile(r"\s*+```[\w-]*+[ \t]*+\n((?:(?!```).*+\n)++)```\s*+")
_BLOCK = 1 << 24


def file_sequences(path: str, request: ReadRequest, encoding: str | None, insisted: bool) -> Sequences:
    """The sequences in text or in records of letters. Where the user `insisted` on a unit, looks do not matter."""
    file, unit, lines, states = ByteSource(path), request.unit, bool(request.lines), request.states
    if unit == "bytes":
        data = _read_bytes(file).decode(errors="surrogateescape")
        return _text_sequences(data, Recipe(unit, lines), file.title)
    text = read_text(file, encoding)
    kind = None if insisted else format_of(text, file.title)
    capitals = all(isinstance(state, str) and len(state) == 1 and state.isupper() for state in states)
    if unit in FASTA_LETTERS or (unit is None and (kind or (capitals and is_bare_letters(text)))):
        return letter_sequences(text, file.title, unit, lines and not (kind and "lines" in request.inherited))
    if kind:
        raise DataError(f"{file.title} is {kind}, but the {unit} of a text are wanted")
    unit = unit or (likely_unit(states) if states else "characters")
    if unit == "characters" and not (insisted or lines or "\n" in states) and _RUN.fullmatch(text):
        text = text.replace("\n", "") if is_wrapped(text.split("\n")) else text
    return _text_sequences(text, Recipe(unit, lines), file.title)


def _read_bytes(source: ByteSource) -> bytes:
    """The content of a file, unpacked if it is gzipped."""
    blocks: list[bytes] = []
    with source.opened() as file:
        while block := file.read(_BLOCK):
            blocks.append(block)
            require(12.0 * max(file.tell(), source.size), f"Reading {source.title}")
    return b"".join(blocks)


def read_text(source: ByteSource, encoding: str | None) -> str:
    """Every line end becomes a line feed, and those at the end of the file are dropped."""
    try:
        text = decode(_read_bytes(source), encoding)
    except (UnicodeError, LookupError) as error:
        raise DataError(Message(f"{source.title} cannot be read as text ({error})", OTHER_ENCODING)) from None
    if "\0" in text:
        raise DataError(
            Message(
                f"{source.title} holds NUL characters, so it is not text", Remedy("read its bytes", "unit", "bytes")
            )
        )
    if not (text := unfenced(io.StringIO(text, None).read()).rstrip("\n")):
        raise DataError(f"{source.title} is empty")
    return unicodedata.normalize("NFC", text)


def unfenced(text: str) -> str:
    """What is inside, if the whole text is one code block of Markdown, as when it was copied from a page or a chat."""
    return found[1] if (found := _FENCED.fullmatch(text)) else text


def _text_sequences(text: str, recipe: Recipe, title: str) -> Sequences:
    """One sequence, or one for each line that is not empty."""
    lines = enumerate(text.split("\n") if recipe.lines else (), 1)
    parts = {f"line {number}": line for number, line in lines if line.strip()} if recipe.lines else {title: text}
    return Sequences((_symbols_in(part, recipe.unit, title) for part in parts.values()), recipe, parts)


def parse(
    text: str | Iterable[str], unit: str, recorded: bool, states: tuple[Label, ...], gaps: Iterable[Label]
) -> Any:
    """The sequence that is typed for a model: text, or else a step in each word, with `?` for a missing one.

    The unit was `recorded` when the model's files were read, or else is a guess from its states.
    """
    words = text.split() if isinstance(text, str) else list(text)
    if unit == "records":
        return [[None if part.strip() in ("", "?") else part.strip() for part in word.split(",")] for word in words]
    if unit == "numbers":
        try:
            return [[None if part.strip() in ("", "?") else float(part) for part in word.split(",")] for word in words]
        except ValueError:
            raise DataError(
                f"Each step is a number such as 1.5, or 1.5,2 for a vector; found {listing(words)}"
            ) from None
    if unit == "events" or (unit == "words" and not recorded):
        known = Labels([*states, *gaps], "state", "the model")
        steps = (None if word == "?" and word not in states else word for word in words)
        return [known.values[found[0]] if len(found := known.fits(step)) == 1 else step for step in steps]
    return _symbols_in(text if isinstance(text, str) else " ".join(words), unit, "The context")


def _symbols_in(text: str, unit: str, place: str) -> Any:
    """The sequence that some text spells: a string if that has no gaps and its symbols are characters."""
    if unit == "characters":
        return text
    if unit == "bytes":
        return text.encode(errors="surrogateescape")
    if unit == "words":
        require(16.0 * len(text), f"The words of {place}")
        known: dict[str, str] = {}  # one string for each word, however often it comes
        lines = io.StringIO(text.replace("’", "'"))
        return [known.setdefault(word, word) for line in lines for word in _WORD.findall(line)]
    return letters_in(text, unit, place)
