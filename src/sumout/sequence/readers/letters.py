"""DNA, RNA and proteins: FASTA, FASTQ, GenBank and EMBL files, and bare letters that are wrapped or numbered."""

import io
import re
from collections import Counter

from sumout.errors import DataError, Message, Remedy, listing
from sumout.memory import require
from sumout.sequence.readers.recipe import FASTA_LETTERS, Recipe, Sequences

_STARTS = {
    "FASTQ": r"\s*+@.*+\n(?:[A-Za-z.]++[ \t]*+\n)++\+",
    "GenBank": r"\s*+LOCUS {2,}\S",
    "EMBL": r"\s*+ID {3}\S.*+\n(?:XX|AC)",
    "FASTA": r"\s*+(?:;.*+\s*+)*+>.*+\s++(?:[>;].*+\s++)*+[A-Za-z*.-]++[ \t]*+$",
}
_FASTA_NAME = re.compile(r"\.(fa|fas|fasta|fna|ffn|faa|frn)(\.gz)?\Z", re.IGNORECASE)
_NUMBERING = re.compile(r"^[ \t]*+(?:ORIGIN\b.*|//|\d++)|[ \t]\d++[ \t]*+$", re.MULTILINE)
_BARE = re.compile(r"[A-Za-z*.\s-]++")
_BLOCKS = re.compile(r"(?:\S{10} ++)*+\S{1,10}|\S++")
_BASES, _UNSURE_BASES = FASTA_LETTERS["nucleotides"]
_ALIGNMENT = str.maketrans("", "", "-.")
_SAMPLE = 1 << 16
_FEWEST_BASES, _FEWEST_RESIDUES, _NARROWEST = 20, 50, 30
_SHORTEST = 8  # on average, for the cells of a table. Codons and short motifs are events


def format_of(text: str, title: str) -> str | None:
    """The name of the format, if the text is in one of those for records of letters."""
    found = (name for name, start in _STARTS.items() if re.match(start, text, re.MULTILINE))
    return next(found, "FASTA" if _FASTA_NAME.search(title) else None)


def is_bare_letters(text: str) -> bool:
    """Whether text without a header is plainly nucleotides or a protein, and so no prose."""
    if not _BARE.fullmatch(text := _NUMBERING.sub("", text[:_SAMPLE])):
        return False
    counts = Counter(letters := "".join(text.upper().translate(_ALIGNMENT).split()))
    if set(counts) <= set(_BASES + _UNSURE_BASES) and _are_nucleotides(letters):
        broken = is_wrapped(text.split("\n"), 4) and " " not in text
        return (broken or len(letters) >= _FEWEST_BASES) and len(counts) > 2
    lines = [line for line in map(str.strip, text.split("\n")) if line]
    unspaced = all(map(_BLOCKS.fullmatch, lines)) and len(letters) >= _NARROWEST * (len(lines) - 1)
    rare = sum(counts[letter] for letter in "BJOUZ")  # a tenth of English, and hardly in proteins
    return unspaced and rare <= 0.02 * len(letters) and len(letters) >= _FEWEST_RESIDUES and len(counts) >= 12


def are_records(cells: list[object]) -> bool:
    """Whether each of these cells of a table plainly spells DNA or a protein, and so is no event."""
    texts = [cell for cell in cells if isinstance(cell, str) and " " not in cell and (cell.isupper() or cell.islower())]
    letters = "".join(texts)
    return len(texts) == len(cells) and len(letters) >= _SHORTEST * len(texts) > 0 and is_bare_letters("\n".join(texts))


def is_wrapped(lines: list[str], narrowest: int = _NARROWEST) -> bool:
    """Whether lines were broken at a fixed width."""
    return len(lines) > 1 and len(set(map(len, lines[:-1]))) == 1 and len(lines[0]) >= max(narrowest, len(lines[-1]))


def letter_sequences(text: str, title: str, unit: str | None, lines: bool) -> Sequences:
    """The records of a file in any of these forms. With `lines`, each line of bare letters is one."""
    if (kind := format_of(text, title)) is None and text.lstrip().startswith(">"):
        kind = "FASTA"
    if kind and lines:
        raise DataError(
            Message(
                f"{kind} has a sequence for each record, and not for each line",
                Remedy("read it so", "lines", unset=True),
            )
        )
    found = _records(text, title, kind) if kind else _bare_records(text, title, lines)
    if kind == "FASTQ":  # there a stop is a base that was not called
        found = [(heading, letters.replace(".", "N")) for heading, letters in found]
    records = [((heading.split() or [title])[0] if kind else heading, letters) for heading, letters in found]
    return record_sequences(records, title, unit, lines)


def record_sequences(records: list[tuple[str, str]], title: str, unit: str | None, lines: bool = False) -> Sequences:
    """The sequences that some named records spell."""
    letters = "".join(sequence for _, sequence in records).upper().translate(_ALIGNMENT)
    nucleotides = _are_nucleotides(letters)
    if unit == "residues" and nucleotides and len(letters) > 100:
        raise DataError(f"{title} holds nucleotides, and not the residues of proteins")
    if unit == "nucleotides" and sum(map(letters.count, _BASES + _UNSURE_BASES)) < 0.9 * len(letters):
        raise DataError(f"{title} does not hold nucleotides")
    unit = unit or ("nucleotides" if nucleotides else "residues")
    sequences = (letters_in(sequence, unit, f"The record {name!r} of {title}") for name, sequence in records)
    return Sequences(sequences, Recipe(unit, lines), (name for name, _ in records))


def letters_in(text: str, unit: str, place: str) -> str | list[str | None]:
    """The sequence that some letters spell: a string unless it has gaps."""
    letters = "".join(text.upper().translate(_ALIGNMENT).split())
    known_letters, gaps = FASTA_LETTERS[unit]
    if strange := letters.translate(str.maketrans("", "", known_letters + gaps)):
        raise DataError(f"{place} holds {listing(sorted(set(strange)), 6)}, which is not among the letters of {unit}")
    if not any(gap in letters for gap in gaps):
        return letters
    require(16.0 * len(letters), place)
    return list(map({letter: letter for letter in known_letters}.get, letters))


def _are_nucleotides(letters: str) -> bool:
    return sum(map(letters.count, f"{_BASES}N")) >= 0.9 * len(letters)


def _records(text: str, title: str, kind: str) -> list[tuple[str, str]]:
    """The heading and the letters of each."""
    from Bio import SeqIO
    from Bio.SeqIO.FastaIO import SimpleFastaParser
    from Bio.SeqIO.QualityIO import FastqGeneralIterator

    if kind == "FASTA":
        lines = [line for line in map(str.strip, io.StringIO(text)) if line and not line.startswith(";")]
        untitled = [] if lines and lines[0].startswith(">") else [">"]  # the parser skips what stands before a title
        return list(SimpleFastaParser(iter(untitled + lines)))
    file = io.StringIO(text.lstrip() + "\n")
    try:
        if kind == "FASTQ":
            return [(heading, letters) for heading, letters, _ in FastqGeneralIterator(file)]
        return [(record.id, str(record.seq)) for record in SeqIO.parse(file, kind.lower())]
    except ValueError as error:
        raise DataError(f"{title} cannot be read as {kind}: {error}") from None


def _bare_records(text: str, title: str, each_line: bool) -> list[tuple[str, str]]:
    """An empty line ends a record. So does every line, where the lines are neither numbered nor of one width."""
    plain, numbered = _NUMBERING.subn("", text) if re.search(r"\d", text) else (text, 0)
    records: list[tuple[str, str]] = []
    number = 1
    blocks = [plain] if numbered and "//" not in text else re.split(r"\n[ \t]*(?=\n)", plain)
    for block in blocks:
        rows = {f"line {n}": "".join(line.split()) for n, line in enumerate(block.split("\n"), number) if line.strip()}
        number += block.count("\n") + 1
        if rows and not each_line and (numbered or is_wrapped(list(rows.values()), 0)):
            rows = {next(iter(rows)): "".join(rows.values())}
        records += rows.items()
    return [(title, records[0][1])] if len(records) == 1 else records
