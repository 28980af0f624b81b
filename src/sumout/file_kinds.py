"""What a file is, told by how it starts, so that a reader of tables or of models can name one that is not for it."""

import re
from typing import Literal, NamedTuple

START = 1 << 16
"""How many bytes of a file are enough to tell its kind."""


class FileKind(NamedTuple):
    name: str
    description: str
    """Completes "This is"."""
    holds: Literal["table", "model"] | None = None
    advice: str = ""
    """What to do, for a user who was right about what it holds."""

    def refusal(self, wanted: Literal["table", "model"]) -> str:
        """Why a reader that wants a table, or a model, cannot take such a file. It follows the file's name and "is"."""
        if self.advice and self.holds in (wanted, None):
            return f"{self.description}. {self.advice}"
        return f"{self.description}, not a {wanted}. {_MISTAKEN[wanted, self.holds == _OTHER[wanted]]}"


_OTHER = {"table": "model", "model": "table"}
_MISTAKEN = {
    ("table", True): "Open it with load; in a command, the model comes before the table",
    ("table", False): "Give the rows as CSV, Parquet or a workbook",
    ("model", True): "A model can be learned from its rows, or fitted to them. Given both, the model comes first",
    ("model", False): "Give the file that the modelling tool saved, such as a .bif, .xdsl, .net, .dne or .json",
}

_C_GAP = r"(?is)(?:\s|//[^\n]*|/\*.*?\*/)*+"
_HASH_GAP = r"(?i)(?:\s|#.*)*+"
_XML_GAP = r"(?is)(?:\s|<!--.*?-->|<[?!](?!--)[^<>]*+>?|\]\s*>)*+"

_MODEL_OPENINGS = {
    "dsc": _C_GAP + r'(?:\w+[ \t]+network\s*"|network\s*"[^"]*"\s*(?:\{[^{}]*+\}\s*)?(?:node|properties)\b)',
    "bif": _C_GAP + r'(?:(?:network|variable)\b(?!\s*(?:-+>|<-|,))\s*+(?:"[^"]*+"|[^{\n])*+\s*+(?:\{|/[/*])'
    r"|probability\s*\([^()]*+\)\s*[{/])",
    "xmlbif": _XML_GAP + r"<(?:\w+:)?BIF\b",
    "net": r"(?i)(?:\s|%.*)*+(?:net|(?:class|node)\s+\w+)\s*\{",
    "xdsl": _XML_GAP + r"<smile\b",
    "dne": _C_GAP + r"bnet\s+\w+\s*\{",
    "uai": _HASH_GAP + r"(?:BAYES|MARKOV)\s+[0-9#]",
    "json": r'\s*\{\s*"format"\s*:\s*"sumout"',
    "dot": _C_GAP + r"(?:strict\s+)?digraph\b",
    "dag": _HASH_GAP + r"dag\s*\{",
}
"""How a file starts in each format of model that sumout reads. The first that matches is taken."""

_EXPORT = "Save it as CSV or Parquet"
_UNPACK = "Unpack it first"
_FROM_AGRUM = "In pyAgrum, save it as .bif"

# The patterns are for a file's bytes, read as Latin-1.
_BY_START = {
    r"PAR1[\x00-\x08\x0e-\x1f]": FileKind("parquet", "a Parquet table", "table"),
    r"(?s)PK\x03\x04.*?word/": FileKind("docx", "a Word document"),
    r"(?s)PK\x03\x04.*?(?:xl/|\[Content_Types\]|docProps/|_rels/|opendocument\.spreadsheet)": FileKind(
        "workbook", "a workbook", "table"
    ),
    r"PK\x03\x04": FileKind("zip", "a zip archive", None, _UNPACK),
    r"\xd0\xcf\x11\xe0": FileKind(
        "xls", "an old Office file, such as an .xls, or one with a password", "table", "Save it as .xlsx without one"
    ),
    r"(?i)(?:\s|%.*)*+@relation\b": FileKind("arff", "an ARFF table", "table"),
    r"ARROW1\0|FEA1\0": FileKind("feather", "an Arrow (Feather) table", "table", _EXPORT),
    r"\$FL[23]@": FileKind("spss", "an SPSS table", "table", _EXPORT),
    r"<stata_dta>": FileKind("stata", "a Stata table", "table", _EXPORT),
    r"\0{12}\xc2\xea\x81\x60": FileKind("sas", "a SAS table", "table", _EXPORT),
    r"\x93NUMPY": FileKind("npy", "a NumPy array", "table", _EXPORT),
    r"\x89HDF\r\n": FileKind("hdf5", "an HDF5 file", "table", _EXPORT),
    r"SQLite format 3\0": FileKind("sqlite", "an SQLite database"),
    r"\x80[\x02-\x05][\x95c(}\]]": FileKind(
        "pickle", "a Python pickle", None, "Load it in Python, and save a model as .bif or a table as Parquet"
    ),
    r"(?:RD[XA][23]\n)?X\n\0\0\0": FileKind(
        "rdata", "a file of R objects", None, "In R, save a network with write.bif or a table with write.csv"
    ),
    r"\x1f\x8b": FileKind("gzip", "a gzip file", None, _UNPACK),
    r"BZh[1-9]1AY&SY": FileKind("bzip2", "a bzip2 file", None, _UNPACK),
    r"\xfd7zXZ\0": FileKind("xz", "an xz file", None, _UNPACK),
    r"\x28\xb5\x2f\xfd": FileKind("zstd", "a Zstandard file", None, _UNPACK),
    r"(?s)7z\xbc\xaf\x27\x1c|Rar!\x1a\x07|.{257}ustar(?:\0|  \0)": FileKind("archive", "an archive", None, _UNPACK),
    r"%PDF-\d": FileKind("pdf", "a PDF document"),
    r"\{\\rtf1": FileKind("rtf", "an RTF document", None, "Save it as plain text"),
    r"(?s)\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF.{4}WEBP|BM.{4}\0{4}|\0.{3}ftyp(?:heic|avif)": FileKind(
        "image", "an image"
    ),
    _XML_GAP + r"<svg\b": FileKind("image", "an image"),
    _XML_GAP + r"<html\b": FileKind(
        "html", "a web page, which starts with <html>", None, "Download the file itself, not the page that shows it"
    ),
    r"version https://git-lfs\.": FileKind("lfs", "a Git LFS pointer", None, "Fetch the file with git lfs pull"),
    r'(?s)\s*\{.{0,200}"GumJsonVersion"': FileKind("jgum", "aGrUM's own JSON (.jgum)", "model", _FROM_AGRUM),
    r"(?s).{0,40}\xaeGumJsonVersion": FileKind("bgum", "aGrUM's own binary format (.bgum)", "model", _FROM_AGRUM),
    r"\s*class\s+\w+\s*\{\s*(?:labels|int|real)\s*\(": FileKind("o3prm", "aGrUM's O3PRM", "model", _FROM_AGRUM),
    _C_GAP + r"net\s+\w+\s*\{": FileKind("dsl", "GeNIe's old DSL format", "model", "Save it as .xdsl or .bif"),
    _XML_GAP + r"<ANALYSISNOTEBOOK\b": FileKind("xbn", "Microsoft's XBN format", "model", "Save it as .dsc or .bif"),
    _XML_GAP + r"<pomdpx\b": FileKind("pomdpx", "a POMDP in PomdpX", "model", "Save a Bayesian network as .bif"),
    _XML_GAP + r"<ProbModelXML\b": FileKind("pgmx", "OpenMarkov's ProbModelXML", "model", "Save it as .xmlbif"),
}

# These have no published signature.
_BY_ENDING = {
    ".neta": FileKind("neta", "Netica's binary format (.neta)", "model", "In Netica, save it as .dne"),
    ".hkb": FileKind("hkb", "Hugin's binary format (.hkb)", "model", "In Hugin, save it as .net"),
    ".xbl": FileKind("xbl", "BayesiaLab's own format (.xbl)", "model", "In BayesiaLab, export it as .bif or .net"),
}
_TEXT_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson")


def kind_of(start: bytes, path: str = "") -> FileKind | None:
    """The kind of a file, from its first `START` bytes or, where they tell nothing, its name.

    Text of no known kind is "text" if it is named like a table. A model in a format that sumout reads is "model".
    """
    text, name = start[:START].removeprefix(b"\xef\xbb\xbf").decode("latin-1"), path.lower().removesuffix(".gz")
    if kind := next((kind for opening, kind in _BY_START.items() if re.match(opening, text)), None):
        return kind
    if name.endswith(_TEXT_TABLES):  # whose first heading may be any word that starts a model
        return FileKind("text", "a table", "table")
    if model_format(text):
        return FileKind("model", "a model file", "model")
    return next((kind for ending, kind in _BY_ENDING.items() if name.endswith(ending)), None)


def model_format(text: str) -> str | None:
    """The name of the format of model that a text starts in, beyond doubt."""
    return next((name for name, opening in _MODEL_OPENINGS.items() if re.match(opening, text)), None)
