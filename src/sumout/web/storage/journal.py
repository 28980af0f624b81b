"""The journal of a model with unsaved changes: a file in the user's state folder, from which it can be made again.

A journal is a line of JSON, the bytes of the model as it was opened, and then a line of JSON for each change. So it
needs nothing but itself, whatever has become of the model's own file. Its server holds a lock beside it, which the
system releases however that server ends.
"""

import json
import os
import secrets
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from filelock import BaseFileLock, FileLock
from platformdirs import user_state_dir

_VERSION = 1
_CLAIMING = threading.Lock()  # or a request would take a journal that another is reading for a live server's


def journal_folder() -> Path:
    return Path(os.environ.get("SUMOUT_STATE") or user_state_dir("sumout", appauthor=False), "unsaved").absolute()


class JournalHeader(NamedTuple):
    name: str
    format: str | None
    """Of the model that follows."""
    path: str | None
    """The file that Save would write."""
    digest: str
    """Of that file as it was last read or written, or without one of the model that follows."""
    folder: str
    """Where its server saves new files."""
    notices: list[str]


class Journal:
    """All records stay in memory, so that the file can be written afresh after a save, or once there is room again."""

    def __init__(self) -> None:
        self._lines: list[bytes] = []
        self._held: tuple[Path, BaseFileLock] | None = None
        self._size = self._n_written = 0

    def add(self, **record: object) -> None:
        self._lines.append(_line(record))

    def write(self, header: JournalHeader, model: bytes) -> None:
        """Put on the disk whatever is not yet there."""
        if not (self._held and self._held[0].exists()):  # someone may have cleared the folder
            self.remove()
            folder = journal_folder()
            folder.mkdir(0o700, parents=True, exist_ok=True)
            path = folder / f"{secrets.token_hex(8)}.journal"
            self._held, self._size, self._n_written = (path, _locked(path, 0)), 0, 0
        path, first = self._held[0], {"version": _VERSION, "size": len(model), **header._asdict()}
        try:
            with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.truncate(self._size)  # what a failed write has left
                parts = [*([] if self._size else [_line(first), model]), *self._lines[self._n_written :]]
                file.writelines(parts)
                file.flush()
                os.fsync(file.fileno())
        except OSError:
            if not self._size:
                self.remove()
            raise
        self._size, self._n_written = self._size + sum(map(len, parts)), len(self._lines)

    def remove(self) -> None:
        if self._held:
            path, lock = self._held
            with suppress(OSError):  # at worst, work that was saved is offered again
                path.unlink(missing_ok=True)
            _unlock(path, lock)
            self._held = None

    def release(self) -> None:
        """Leave the file for another server to offer."""
        if self._held:
            _unlock(*self._held)
            self._held = None


class LeftJournal(NamedTuple):
    """One whose server has ended."""

    path: Path
    header: JournalHeader
    model_at: slice
    lines: list[bytes]
    """A last one that is torn is left out: its change was never acknowledged."""
    modified: float

    @classmethod
    def read(cls, path: Path) -> Self:
        with path.open("rb") as file:
            first = json.loads(file.readline())
            status, start = os.fstat(file.fileno()), file.tell()
            version, end = first.pop("version"), start + first.pop("size")
            if version != _VERSION or end > status.st_size:
                raise ValueError("This is not a whole journal of this version")
            file.seek(end)
            return cls(path, JournalHeader(**first), slice(start, end), file.read().split(b"\n")[:-1], status.st_mtime)

    @property
    def model(self) -> bytes:
        return self.path.read_bytes()[self.model_at]

    @property
    def name(self) -> str:
        """The latest that the model had."""
        with suppress(StopIteration, ValueError):
            return str(json.loads(next(line for line in reversed(self.lines) if line.startswith(b'{"name"')))["name"])
        return self.header.name

    def records(self) -> Iterator[dict[str, Any]]:
        return map(json.loads, self.lines)


@contextmanager
def claimed(path: Path, patience: float = 0) -> Iterator[LeftJournal | None]:
    """Yield a journal that no other server can take meanwhile, or None if one has it or it cannot be read."""
    with _CLAIMING, ExitStack() as held:
        found = None
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):  # a timeout is an OSError
            held.callback(_unlock, path, _locked(path, patience))
            found = LeftJournal.read(path)
        yield found


def _locked(path: Path, patience: float) -> BaseFileLock:
    lock = FileLock(path.with_suffix(".lock"), patience, mode=0o600, thread_local=False)
    lock.acquire()
    return lock


def _unlock(path: Path, lock: BaseFileLock) -> None:
    """The lock's own file goes once the journal has, whose name is never used again."""
    lock.release()
    with suppress(OSError):
        if not path.exists():
            os.unlink(lock.lock_file)


def _line(record: dict[str, object]) -> bytes:
    return json.dumps(record).encode() + b"\n"
