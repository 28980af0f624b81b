"""The bytes of a table and its text, to be read any number of times, wherever they come from."""

import bz2
import codecs
import functools
import gzip
import io
import lzma
import os
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

from sumout.errors import DataError, Message, TooLarge
from sumout.file_kinds import START, FileKind, kind_of
from sumout.remedies import OTHER_ENCODING
from sumout.tables.readers.encoding import encoding_of
from sumout.tables.readers.faulty_rows import UNREADABLE, FaultyRows
from sumout.tables.table import TableOptions

LONGEST_LINE = 2_000_000
_IF_NO_TEXT = "If the file is not text, save it as CSV, Parquet or .xlsx"
_MOST_EXPANSION = 500
"""How many times its own size a packed file may unpack to, once that is past `FREE_BYTES`."""

FREE_BYTES = 1 << 28
_BLOCK = 1 << 20

# A decoding error tells no place in a stream, so its bytes become a NUL, which is then refused with its line.
codecs.register_error("sumout.nul", lambda error: ("\0", error.end))


class Scratch:
    """The path of a private file, which is removed when the last reference to this goes."""

    def __init__(self) -> None:
        folder = tempfile.mkdtemp(prefix="sumout-")
        self.path = os.path.join(folder, "rows")
        weakref.finalize(self, _remove, folder, os.getpid())

    def __getstate__(self) -> tuple[bytes]:
        """A copy gets a file of its own, since it may outlive this one."""
        return (Path(self.path).read_bytes(),)

    def __setstate__(self, state: tuple[bytes]) -> None:
        Scratch.__init__(self)
        Path(self.path).write_bytes(*state)


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # a forked process must leave it to its parent
        shutil.rmtree(folder, ignore_errors=True)


class ByteSource:
    """A local file. A pipe, or standard input for `-`, can be read only once, so it is copied first."""

    def __init__(self, path: str) -> None:
        self.title = "standard input" if path == "-" else path
        self._copy = None
        try:
            if path == "-":
                self._copy = _standard_input(sys.stdin)
            elif not os.path.isfile(path):
                with open(path, "rb") as pipe:
                    self._copy = _copied(pipe)
            self._path = self._copy.path if self._copy else os.path.abspath(path)
            with open(self._path, "rb") as file:
                self._kind = kind_of(file.read(START), path)
            self._version = version_of(self._path)
        except OSError as error:
            raise DataError(f"{self.title}: {error.strerror}") from None
        self.size = self._version[0]
        name = self._kind.name if self._kind else ""
        self.packed = name if name in _UNPACKERS and (name != "zip" or len(_members(self._path)) == 1) else None
        """The name of its compression. A zip archive counts as one if it holds a single file."""

    def kind(self) -> FileKind | None:
        """What it holds, once it is unpacked."""
        if not self.packed:
            return self._kind
        with self.opened() as file:
            return kind_of(file.read(START), os.path.splitext(self.title)[0])

    def path(self) -> str:
        """Where the bytes are, provided that they are still the same."""
        check_unchanged(self._path, self._version, self.title)
        return self._path

    @contextmanager
    def opened(self) -> Iterator[Any]:
        """A binary file, unpacked if it is compressed, to be read once from its start."""
        with io.BufferedReader(_Unpacked(self), _BLOCK) if self.packed else open(self.path(), "rb") as file:
            yield file

    def check_unpacked(self, size: int, advice: str) -> None:
        if size > max(FREE_BYTES, _MOST_EXPANSION * self.size):
            raise TooLarge(f"{self.title} unpacks to over {_MOST_EXPANSION} times its size; {advice}")


def version_of(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def check_unchanged(path: str, version: tuple[int, int], title: str) -> None:
    if not os.path.exists(path) or version_of(path) != version:
        raise DataError(f"{title} has changed since it was opened; open it again")


@functools.lru_cache(maxsize=1)
def _standard_input(stream: Any) -> Scratch:
    if stream is None or stream.isatty():
        raise DataError("- stands for standard input, but nothing is piped in")
    return _copied(stream.buffer)


def _copied(stream: IO[bytes]) -> Scratch:
    copy = Scratch()
    with open(copy.path, "wb") as file:
        shutil.copyfileobj(stream, file)
    return copy


def _members(path: str) -> list[str]:
    """The files in a zip archive, without the copies of their attributes that macOS adds."""
    with suppress(*_DAMAGE), ZipFile(path) as archive:
        return [name for name in archive.namelist() if not (name.endswith("/") or name.startswith("__MACOSX/"))]
    return []


def _open_zip(path: str) -> IO[bytes]:
    with ZipFile(path) as archive:  # which stays open for as long as its member does
        return archive.open(_members(path)[0])


def _open_zstd(path: str) -> Any:
    import pyarrow as pa

    return pa.CompressedInputStream(pa.OSFile(path), "zstd")


_UNPACKERS: dict[str, Callable[[str], Any]] = {
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
    "zstd": _open_zstd,
    "zip": _open_zip,
}
_DAMAGE = (EOFError, OSError, RuntimeError, zlib.error, lzma.LZMAError, BadZipFile)


class _Unpacked(io.RawIOBase):
    """A compressed file that stops at the limit, whoever reads it."""

    def __init__(self, source: ByteSource) -> None:
        self._source, self._position = source, 0
        self._file: Any = None

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        source = self._source
        try:
            self._file = self._file or _UNPACKERS[str(source.packed)](source.path())
            count: int = self._file.readinto(buffer)
        except _DAMAGE as error:
            raise DataError(f"{source.title} is not a whole {source.packed} file: {error}") from None
        self._position += count
        source.check_unpacked(self._position, "unpack it first")
        return count

    def close(self) -> None:
        if self._file:
            self._file.close()
        super().close()


class DecodedText:
    """The text in a source, compressed or not, with every line ending in a line feed."""

    def __init__(self, source: ByteSource, options: TableOptions) -> None:
        self.source = source
        self.title = source.title
        self.encoding = options.get("encoding")
        self.faulty = FaultyRows(self.title, options)
        self.sample = next(self.blocks(), "")

    def blocks(self, length: int = 1) -> Iterator[str]:
        """Whole lines, about `length` million characters at a time."""
        try:
            if not self.encoding:
                with self.source.opened() as file:
                    self.encoding = encoding_of(file)
            with self.source.opened() as file:
                text, line = io.TextIOWrapper(file, self.encoding, "sumout.nul"), 1
                while block := self._block(text, length, line):
                    yield block if block.endswith("\n") else block + "\n"
                    line += block.count("\n")
        except (UnicodeError, LookupError) as error:
            raise DataError(
                Message(f"{self.title} cannot be read as text ({error}). {_IF_NO_TEXT}", OTHER_ENCODING)
            ) from None

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line that is not empty, stripped, with its number."""
        lines = (line.strip() for block in self.blocks() for line in block[:-1].split("\n"))
        return ((number, line) for number, line in enumerate(lines, 1) if line)

    def _block(self, text: IO[str], length: int, line: int) -> str:
        block = text.read(length * _BLOCK) + (rest := text.readline(LONGEST_LINE))
        if "\0" in block:
            block = "".join(self._if_readable(*each) for each in enumerate(io.StringIO(block), line))
        if len(rest) == LONGEST_LINE:
            raise TooLarge(f"{self.title} has a line of over {LONGEST_LINE:,} characters, which is the limit")
        return block.removeprefix("\ufeff") if line == 1 else block

    def _if_readable(self, number: int, line: str) -> str:
        """One that is left out becomes empty, so that the others keep their numbers."""
        if "\0" not in line:
            return line
        problem = f"In {self.title}, line {number:,} holds NUL characters or bytes that are not {self.encoding}"
        self.faulty.meet(number, UNREADABLE, Message(problem, "Mend the line", _IF_NO_TEXT), OTHER_ENCODING)
        return "\n"
