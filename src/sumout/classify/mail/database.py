"""The SQLite file. It keeps each trained message's feature numbers, so that training can be undone exactly."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import ClassVar
from weakref import WeakSet

from sumout.classify.mail.features import SOURCE_SHIFT, Features
from sumout.classify.mail.votes import SpamTotals, VoteWeights
from sumout.errors import FormatError
from sumout.files import PathLike

VERSION = 1
CHANGE_BITS = 14
"""For a change to one count, in the integer that `add_counts` takes."""

_APPLICATION = int.from_bytes(b"sumo")
_BUSY_TIMEOUT = 600  # seconds that one trainer waits for another; readers never wait for a trainer
_SCHEMA = (
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {VERSION}",
    "CREATE TABLE features (number INTEGER PRIMARY KEY, ham INTEGER NOT NULL, spam INTEGER NOT NULL)",
    "CREATE TABLE messages (digest BLOB NOT NULL UNIQUE, spam INTEGER NOT NULL, numbers BLOB NOT NULL)",
    "CREATE INDEX messages_by_class ON messages (spam, digest)",
    "CREATE TABLE summary (ham INTEGER NOT NULL, spam INTEGER NOT NULL, bias REAL NOT NULL, weights TEXT NOT NULL)",
    f"INSERT INTO summary VALUES (0, 0, 0, '{json.dumps([0.0] * len(Features._fields))}')",
)


class Database:
    """Every use is inside `reading` or `writing`, which see one state of the file and change it all at once or not."""

    connected: ClassVar[WeakSet["Database"]] = WeakSet()
    """While one is, a forked process must open none: it would inherit SQLite's record of locks, but not the locks."""

    def __init__(self, path: PathLike | None, create: bool) -> None:
        self.title = "the spam database" if path is None else os.fspath(path)
        if path is not None and create:
            with suppress(FileExistsError):
                Path(path).touch(0o600, exist_ok=False)  # what is in someone's mail is theirs alone
        if path is not None and not os.path.isfile(path):
            raise FormatError("There is no such spam database; train a filter to make one", self.title)
        self._path = None if path is None else Path(path).resolve()
        with self._as_format_errors():
            self._connect()
            if create and self._is_empty():
                self._sql.execute("PRAGMA journal_mode = WAL")
                with self.writing():
                    for statement in _SCHEMA if self._is_empty() else ():
                        self._sql.execute(statement)
            self._check()

    def close(self) -> None:
        self._sql.close()
        self.connected.discard(self)

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self._transaction("BEGIN"):
            yield
        if self._stamp and self._stamp != _stamp(self._path):
            raise FormatError("The read-only spam database changed while it was read; try again", self.title)

    def writing(self) -> AbstractContextManager[None]:
        return self._transaction("BEGIN IMMEDIATE")

    def summary(self) -> tuple[SpamTotals, VoteWeights]:
        ham, spam, bias, weights = self._sql.execute("SELECT * FROM summary").fetchone()
        return SpamTotals(ham, spam), VoteWeights(bias, json.loads(weights))

    def set_summary(self, totals: SpamTotals, weights: VoteWeights) -> None:
        values = (*totals, weights.bias, json.dumps(weights.sources))
        self._sql.execute("UPDATE summary SET ham = ?, spam = ?, bias = ?, weights = ?", values)

    def counts(self, numbers: list[int]) -> list[tuple[int, int, int]]:
        """(number, ham, spam) for each of the features that is known."""
        query = "SELECT number, ham, spam FROM json_each(?) CROSS JOIN features ON number = value"
        return self._sql.execute(query, [json.dumps(numbers)]).fetchall()

    def source_counts(self, source: int, checksums: list[int], base: int) -> list[str]:
        """`ham * base + spam` for each known one of a source's features. One text is cheaper than a row for each."""
        query = "SELECT group_concat(ham * ? + spam) FROM json_each(?) CROSS JOIN features ON number = value + ?"
        (found,) = self._sql.execute(query, [base, json.dumps(checksums), source << SOURCE_SHIFT]).fetchone()
        return found.split(",") if found else []

    def has_features(self) -> bool:
        return self._sql.execute("SELECT 1 FROM features").fetchone() is not None

    def add_counts(self, changes: list[int]) -> None:
        """Each change is a feature's number, then what to add to its ham and to its spam count in two's complement.

        Packed so and sorted, they are written in one pass over the table, without a call from Python for each.
        """
        self._sql.execute(
            "INSERT INTO features SELECT value >> 2 * ?1, value << 64 - 2 * ?1 >> 64 - ?1, value << 64 - ?1 >> 64 - ?1"
            " FROM json_each(?2) WHERE true"
            " ON CONFLICT (number) DO UPDATE SET ham = ham + excluded.ham, spam = spam + excluded.spam",
            (CHANGE_BITS, json.dumps(changes)),
        )

    def drop_unused(self, numbers: list[int]) -> None:
        """Delete those of some features that no message has any more."""
        query = "DELETE FROM features WHERE number IN (SELECT value FROM json_each(?)) AND ham + spam = 0"
        self._sql.execute(query, [json.dumps(numbers)])

    def message(self, digest: bytes) -> tuple[bool, bytes] | None:
        """Whether a trained message is spam, and its packed feature numbers."""
        row = self._sql.execute("SELECT spam, numbers FROM messages WHERE digest = ?", [digest]).fetchone()
        return (bool(row[0]), row[1]) if row else None

    def knows(self, digest: bytes, spam: bool) -> bool:
        query = "SELECT 1 FROM messages WHERE spam = ? AND digest = ?"
        return self._sql.execute(query, (spam, digest)).fetchone() is not None

    def put_message(self, digest: bytes, spam: bool, numbers: bytes) -> None:
        self._sql.execute("INSERT OR REPLACE INTO messages VALUES (?, ?, ?)", (digest, spam, numbers))

    def drop_message(self, digest: bytes) -> None:
        self._sql.execute("DELETE FROM messages WHERE digest = ?", [digest])

    def some_messages(self, spam: bool, most: int) -> Iterable[bytes]:
        """The packed numbers of a sample of one class, which depends on what was trained but not on its order."""
        query = "SELECT numbers FROM messages WHERE spam = ? ORDER BY digest LIMIT ?"
        return (numbers for (numbers,) in self._sql.execute(query, (spam, most)))

    def _connect(self) -> None:
        """A file that we may not write is read without locks, unless a trainer has it open.

        Locks need two files beside it, which we either could not make or would leave behind read-only.
        """
        self._stamp = _stamp(self._path) if _is_read_only(self._path) else None
        address = ":memory:" if self._path is None else self._path.as_uri() + "?immutable=1" * bool(self._stamp)
        self._sql = sqlite3.connect(address, timeout=_BUSY_TIMEOUT, isolation_level=None, uri=True)
        self.connected.add(self)
        self._sql.execute("PRAGMA trusted_schema = OFF")
        self._sql.execute("PRAGMA cache_size = -65536")

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        with self._as_format_errors():
            if self._stamp and (self._stamp != _stamp(self._path) or not _is_read_only(self._path)):
                self.close()  # without locks, SQLite does not notice a change
                self._connect()
            with self._sql:
                self._sql.execute(begin)
                yield

    def _is_empty(self) -> bool:
        return not self._sql.execute("SELECT 1 FROM sqlite_master").fetchone()

    def _check(self) -> None:
        application, version = self._sql.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
        if application != _APPLICATION:
            raise FormatError("This is not a sumout spam database", self.title)
        if version > VERSION:
            raise FormatError(f"This database has format {version}, and needs a newer sumout", self.title)

    @contextmanager
    def _as_format_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise FormatError(f"The spam database cannot be used: {error}", self.title) from None


def _is_read_only(path: Path | None) -> bool:
    if path is None or (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
        return False
    return not os.path.exists(f"{path}-wal")


def _stamp(path: Path | None) -> tuple[int, int, int] | None:
    return None if path is None else ((found := path.stat()).st_ino, found.st_size, found.st_mtime_ns)
