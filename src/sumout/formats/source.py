"""The content of a model file, the limits on it, and errors that point into it."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Protocol, TypeAlias

from sumout import memory
from sumout.errors import FormatError, Message, ModelError, Remedy, TooLarge, collect_notices, notice, prefixed
from sumout.file_kinds import kind_of
from sumout.files import PathLike
from sumout.tables.readers.encoding import decode, encoding_of

MAX_BYTES = 512 << 20
"""The most that a file may hold, before or after decompression."""

WRITERS = ("standard", "agrum", "pgmpy")
"""The orders in which tools write a CPT in the same format."""

_CHUNK = 1 << 20
_PARSING_BYTES = 12  # memory taken for each byte of a file while it is parsed
# Tools declare the Western and Unicode encodings whatever they write, so only the others are taken at their word.
_DECLARED_ENCODING = re.compile(
    rb"""(?i)<\?xml[^>]{0,99}encoding=["'](?!utf|(?:us-)?ascii|iso-8859-1\b|windows-1252)([\w-]{1,40})["']"""
)


class InvalidModel(FormatError, ModelError):
    """A file is well formed, but the model in it is not valid."""


class MissingFile(FormatError, FileNotFoundError):
    """There is no model file at a path."""


class Located(Protocol):
    """An element of XML or a field of JSON, which can find its own line."""

    @property
    def sourceline(self) -> int | None: ...


Place: TypeAlias = int | Located
"""A place in a file, always called `at`. A number is an offset into its text."""


class ModelFile:
    """A file's decompressed bytes, and which of the `WRITERS` wrote it, if the user has said."""

    def __init__(self, path: str, data: bytes, writer: str | None = None) -> None:
        self.path = path
        self.data = data
        self.writer = writer

    @cached_property
    def encoding(self) -> str:
        if declared := _DECLARED_ENCODING.match(self.data):
            return declared[1].decode()
        # Most models are ASCII, and importing chardet to say so adds up to a fifth to a program that only loads one.
        if self.data.isascii() and b"\0" not in self.data:
            return "ascii"
        with collect_notices() as guesses:
            encoding = encoding_of(io.BytesIO(self.data))
        for guess in guesses:
            notice(Message(guess).problem)  # its remedy is an option of tables only
        return encoding

    @cached_property
    def text(self) -> str:
        """The content, with every line ending in a line feed."""
        try:
            text = decode(self.data, self.encoding)
        except (UnicodeError, LookupError) as error:
            line = self.data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            advice = "Save the model in a text format, as UTF-8"
            raise FormatError(f"This is not text in an encoding that sumout knows. {advice}", self.path, line) from None
        return text.replace("\r\n", "\n").replace("\r", "\n")

    def line(self, at: Place) -> int:
        """The line of a place. The end of the file counts as its last line that is not blank."""
        if not isinstance(at, int):
            return at.sourceline or 1
        return self.text.count("\n", 0, min(at, len(self.text.rstrip()))) + 1

    def error(self, message: str, at: Place) -> FormatError:
        return FormatError(shortened(message), self.path, self.line(at))

    def invalid(self, message: str, at: Place) -> InvalidModel:
        return InvalidModel(shortened(message), self.path, self.line(at))

    def too_large(self, message: str, at: Place) -> TooLarge:
        return TooLarge(str(self.error(message, at)))

    def unexpected(self, what: str, token: str, at: Place) -> FormatError:
        found = f"found {token[:40]!r}" if token else "the file ends here; it may have been cut short"
        return self.error(f"Expected {what}, but {found}", at)

    def unknown_writer(self, doubt: str, writer: str, at: Place) -> FormatError:
        theirs = Remedy(f"read it in the order of {'pgmpy' if writer == 'pgmpy' else 'aGrUM'}", "writer", writer)
        standard = Remedy("read it in the format's own order", "writer", "standard")
        return self.error(Message(f"{doubt}, and the two orders give different networks", theirs, standard), at)

    @contextmanager
    def blamed(self, at: Place) -> Iterator[None]:
        """Give this place to a `ModelError` that has none, such as a constructor raises."""
        try:
            yield
        except FormatError:
            raise
        except ModelError as error:
            raise self.invalid(Message(error), at) from None

    def notice(self, message: str) -> None:
        notice(prefixed(f"{self.path}: ", shortened(message)))


class FormatModule(Protocol):
    """What the module of a format defines. `write` gives the lines of a file, without their ends."""

    def read(self, source: ModelFile) -> object: ...
    def write(self, model: object) -> Iterable[str]: ...


def text_of(module: FormatModule, model: object) -> str:
    return "\n".join([*module.write(model), ""])


def shortened(message: str) -> str:
    """A message with the middle cut out of any very long label, and of the whole if it is still very long."""
    whole = Message(message)
    problem = re.sub(r"'[^']*+'", lambda label: _cut(label[0], 160), whole.problem)
    return Message(_cut(problem, 2000), *whole.remedies)


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}...{text[-most // 4 :]}"


def path_text(path: object) -> str:
    if not isinstance(path, str | os.PathLike):
        raise FormatError(f"Expected a path, not a {type(path).__name__}; call load(path) or save(model, path)")
    return os.path.expanduser(os.fsdecode(path))


def read_source(path: PathLike, writer: str | None = None) -> ModelFile:
    """Read a file or pipe, which is gzipped if it starts as gzip does, whatever its name."""
    path = path_text(path)
    if not os.path.exists(path):
        raise MissingFile("There is no such file", path)
    with open(path, "rb") as file:
        _admit(path, os.fstat(file.fileno()).st_size)
        buffer = io.BytesIO()
        while chunk := file.read(_CHUNK):
            buffer.write(chunk)
            _admit(path, buffer.tell())
    data = buffer.getvalue()
    data = _decompressed(path, data) if data.startswith(b"\x1f\x8b") else data
    if (kind := kind_of(data, path)) and kind.name not in ("model", "text"):  # a list of edges is text
        raise FormatError(f"This is {kind.refusal('model')}", path, 1)
    return ModelFile(path, data, writer)


def check_size(path: str, n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise TooLarge(f"{path}: a model file may hold at most {memory.size_text(MAX_BYTES)}, uncompressed")


def _admit(path: str, n_bytes: int) -> None:
    check_size(path, n_bytes)
    memory.require(_PARSING_BYTES * n_bytes, f"Reading {path}")


def _decompressed(path: str, data: bytes) -> bytes:
    """The first pass only measures, because the size that a gzip file declares cannot be trusted."""
    size, line = 0, 1
    with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
        try:
            while chunk := file.read1(_CHUNK):
                size += len(chunk)
                line += chunk.count(b"\n")
                check_size(path, size)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise FormatError(f"The gzip data is cut short or damaged ({error})", path, line) from None
        _admit(path, size)
        file.seek(0)
        return file.read()
