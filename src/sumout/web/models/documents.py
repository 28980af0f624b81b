"""The models that are open, each with its history of edits. Findings are no part of them."""

import os
import re
import secrets
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import sumout
from sumout import DynamicNetwork, ModelError, Network, SumoutError
from sumout.web import limits
from sumout.web.editing.edits import Edit, as_edit, edited
from sumout.web.editing.revisions import Revision
from sumout.web.problems import Refusal, Shelf, problems_of
from sumout.web.slices.edits import edited_slices
from sumout.web.slices.revision import Slices
from sumout.web.storage.journal import Journal, JournalHeader
from sumout.web.storage.names import file_name
from sumout.web.storage.saving import ModelBytes, OpenedFile, model_for, written


class History(NamedTuple):
    """Replaced as a whole, so that a question reads it without a lock."""

    revisions: tuple[Revision, ...]
    at: int = 0
    number: int = 0
    """Rises with every edit, undo and redo."""

    @property
    def current(self) -> Revision:
        return self.revisions[self.at]

    def after(self, edit: Edit) -> "History":
        old = self.current
        new = edited_slices(old, edit) if isinstance(old, Slices) else edited(old, edit)
        revisions = (*self.revisions[: self.at + 1][-limits.UNDO_STEPS :], new)
        return History(revisions, len(revisions) - 1, self.number + 1)

    def stepped(self, by: int) -> "History":
        if not 0 <= self.at + by < len(self.revisions):
            raise Refusal(409, "Conflict", f"There is nothing to {'undo' if by < 0 else 'redo'}")
        return History(self.revisions, self.at + by, self.number + 1)


class Document:
    """An open model. While it is on a shelf of `Documents` and has unsaved changes, it has a journal on disk."""

    def __init__(
        self,
        name: str,
        net: Network | DynamicNetwork,
        file: OpenedFile | None = None,
        notices: Iterable[str] = (),
        kept: bool = True,
        source: ModelBytes | None = None,
    ) -> None:
        """`kept` says that the network can be had again from elsewhere. `source` is the file that it was read from."""
        self.id = secrets.token_hex(6)
        self.label, self.file, self.notices = name, file, problems_of(notices)
        self.history = History((Slices.of(net) if isinstance(net, DynamicNetwork) else Revision.first(net),))
        self.saved = self.history.current if kept else None
        self.journal_fault: str | None = None
        """Why the unsaved changes would not survive a crash."""
        self._first, self._source, self._journal, self._lock = net, source, Journal(), threading.Lock()
        self._left_out: list[str] = []
        self._folder: Path | None = None
        with suppress(SumoutError, OSError):  # now, so that no edit waits for it. If it fails, an edit will tell
            self._base()

    @property
    def name(self) -> str:
        """That of its file. Without one, any title that the user has given it."""
        if self.file:
            return self.file.path.name
        title = self.history.current.net.title
        return title if title and title != self._first.title else self.label

    @property
    def format(self) -> str:
        """Its own: that of its file, or of the one that it came from."""
        own = self.file or self._source
        return own.format if own and own.format else "json"

    @property
    def unsaved(self) -> bool:
        return self.history.current is not self.saved

    @property
    def header(self) -> JournalHeader:
        file, source = self.file, self._source or ModelBytes(b"", None)
        name, path, digest = (self.name, str(file.path), file.digest) if file else (self.label, None, None)
        notices = [*self.notices, *(f"This was restored from a copy in JSON. {loss}" for loss in self._left_out)]
        return JournalHeader(name, source.format, path, digest or source.digest, str(self._folder), notices)

    def edit(self, edit: Edit, seen: int | None) -> None:
        with self._changing(seen) as history:
            self.history = history.after(edit)
            self._journal.add(edit=edit.model_dump(exclude_unset=True, by_alias=True))

    def step(self, by: int, seen: int | None) -> None:
        """Undo with -1, and redo with 1."""
        with self._changing(seen) as history:
            self.history = history.stepped(by)
            self._journal.add(step=by)

    def replay(self, record: Mapping[str, Any]) -> None:
        """Repeat what a record of a journal tells of."""
        if "edit" in record:
            self.edit(as_edit(record["edit"]), None)
        elif "step" in record:
            self.step(record["step"], None)

    def save(self, seen: int | None, confirmed: bool, other: OpenedFile | None = None) -> str | None:
        """Write its file, or an `other` that then becomes its file. Give the name of any copy of the old one."""
        with self._changing(seen) as history:
            file = self.file if other is None or (self.file and self.file.path == other.path) else other
            if file is None:
                raise Refusal(409, "Conflict", "This model has no file on the server yet; give it a name")
            copy = file.overwrite(history.current, confirmed)
            self.file, self.saved = file, history.current
            return copy

    def download(self, name: str, format: str) -> bytes:
        """A complete copy counts as saved, unless the model has a file, which would still lack the changes."""
        revision = self.history.current
        data, losses = written(model_for(revision, format), name, format)
        with self._changing(None):
            if not losses and self.file is None:
                self.saved = revision
        return data

    def begin_journal(self, folder: Path) -> None:
        with self._changing(None):
            self._folder = folder

    def end_journal(self, keep: bool) -> None:
        with self._lock:
            if keep:
                self._write_journal()  # there may be room for it by now
            (self._journal.release if keep else self._journal.remove)()
            self._folder = None

    def rescue(self) -> Path:
        """For want of a journal, write it in a new temporary folder: as JSON, and in its own format for the rest."""
        folder, revision = Path(tempfile.mkdtemp(prefix="sumout-unsaved-")), self.history.current

        def keep(format: str) -> None:
            name = file_name(self.name, format)
            (folder / name).write_bytes(written(model_for(revision, format), name, format)[0])

        keep("json")
        if self.format != "json":
            with suppress(SumoutError):
                keep(self.format)
        return folder

    @contextmanager
    def _changing(self, seen: int | None) -> Iterator[History]:
        with self._lock:
            if seen not in (None, self.history.number):
                raise Refusal(409, "Stale", "The model was changed in another window. Check it, and try again")
            name = self.name
            yield self.history
            if self.name != name:
                self._journal.add(name=self.name)
            self._write_journal()

    def _write_journal(self) -> None:
        fault = None
        if not self.unsaved:
            self._journal.remove()
        elif self._folder:
            try:
                base = self._base()
                self._journal.write(self.header, base.data)
            except OSError as error:
                fault = f"their journal cannot be written ({error.strerror or error})"
            except SumoutError:  # such as for a kind of node that has no codec
                fault = "no file can hold this model"
        self.journal_fault = fault

    def _base(self) -> ModelBytes:
        """What the journal's changes start from: the file that the model was read from, or else a copy in JSON."""
        if self._source is None:
            data, self._left_out = written(self._first, "", "json")
            self._source = ModelBytes(data, "json")
        return self._source


class Documents(Shelf[Document]):
    def __init__(self) -> None:
        super().__init__("model")
        self.folder = Path.cwd().resolve()
        """Where models that are given a name are saved: beside the opened file, or where the server was started."""
        self.shared = False
        """Whether other machines can reach the server."""
        self._lock = threading.Lock()

    def add(self, document: Document) -> Document:
        with self._lock:
            if len(self) >= limits.OPEN_MODELS and document.id not in self:
                raise Refusal(429, "Busy", f"{limits.OPEN_MODELS} models are open, which is the limit; close one")
            self[document.id] = document
        document.begin_journal(self.folder)
        return document

    def close(self, id: str) -> None:
        if id == "main":
            raise Refusal(409, "Conflict", "The model that the server was started with stays open")
        self[id].end_journal(keep=False)
        self.pop(id, None)

    def open_main(self, model: str | os.PathLike[str] | Network | DynamicNetwork) -> Document:
        """The model that the server starts with."""
        if isinstance(model, str | os.PathLike):
            path = Path(model).expanduser()
            net = as_network(loaded := sumout.load(model))
            source = ModelBytes.read(path) if path.is_file() else None
            file = OpenedFile.holding(path, source) if source and net is loaded else None
            document = Document(path.name, net, file, source=source)
            self.folder = path.parent.resolve() if source else self.folder
        else:
            document = Document("Untitled", as_network(model))
        document.id = "main"
        return self.add(document)


def as_network(model: object) -> Network | DynamicNetwork:
    if isinstance(model, sumout.Gaussian | sumout.Joint):
        return model.to_network()
    if not isinstance(model, Network | DynamicNetwork):
        kind = re.sub("(?<=[a-z])(?=[A-Z])", " ", type(model).__name__)
        raise ModelError(f"This holds another kind of model ({kind}), and the workbench opens Bayesian networks")
    return model
